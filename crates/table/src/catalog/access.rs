//! Who owns an object, and what has been granted on it.
//!
//! Every grant by another than the owner rests on a grant option that its grantor still holds.

use std::sync::Arc;

use bennu_types::Privileges;
use serde::{Deserialize, Serialize};

use super::{Object, Oid, Role};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub owner: Oid,
    /// `None` until the first GRANT or REVOKE, for what such an object starts with.
    pub grants: Option<Vec<Grant>>,
}

/// All that one role has given another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: Oid,
    pub grantor: Oid,
    pub privileges: Privileges,
    /// Those of them that the grantee may pass on.
    pub grantable: Privileges,
}

impl Grant {
    pub fn new(grantee: Oid, grantor: Oid, privileges: Privileges) -> Self {
        Self { grantee, grantor, privileges, grantable: Privileges::NONE }
    }

    /// Adds it to a list that has one entry for a grantor and a grantee.
    pub fn add_to(self, grants: &mut Vec<Grant>) {
        let pair = (self.grantee, self.grantor);
        match grants.iter_mut().find(|own| (own.grantee, own.grantor) == pair) {
            Some(own) => {
                own.privileges |= self.privileges;
                own.grantable |= self.grantable;
            }
            None if self.privileges.is_empty() => {}
            None => grants.push(self),
        }
    }
}

impl Access {
    pub fn of(owner: Oid) -> Self {
        Self { owner, grants: None }
    }

    /// For a schema that everybody may look into.
    pub fn usable_by_all(owner: Oid) -> Self {
        let own = Grant::new(owner, owner, Privileges::ALL_OF_SCHEMA);
        Self { owner, grants: Some(vec![own, Grant::new(Role::PUBLIC, owner, Privileges::USAGE)]) }
    }

    /// The new owner takes the old one's place in every grant.
    pub fn give_to(&mut self, owner: Oid) {
        let old = std::mem::replace(&mut self.owner, owner);
        let replace = |role| if role == old { owner } else { role };
        if let Some(grants) = &mut self.grants {
            for grant in std::mem::take(grants) {
                let (grantee, grantor) = (replace(grant.grantee), replace(grant.grantor));
                Grant { grantee, grantor, ..grant }.add_to(grants);
            }
        }
    }

    pub(super) fn roles(&self) -> impl Iterator<Item = Oid> {
        let parties = self.grants.iter().flatten().flat_map(|it| [it.grantee, it.grantor]);
        parties.chain([self.owner])
    }
}

impl Default for Access {
    fn default() -> Self {
        Self::of(Role::FIRST)
    }
}

impl Object {
    /// A role has none.
    pub fn access(&self) -> Option<&Access> {
        Some(match self {
            Self::Database(database) => &database.access,
            Self::Schema(schema) => &schema.access,
            Self::Table(table) => &table.access,
            Self::View(view) => &view.access,
            Self::Sequence(sequence) => &sequence.access,
            Self::Role(_) => return None,
        })
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        Some(match self {
            Self::Database(database) => &mut Arc::make_mut(database).access,
            Self::Schema(schema) => &mut Arc::make_mut(schema).access,
            Self::Table(table) => &mut Arc::make_mut(table).access,
            Self::View(view) => &mut Arc::make_mut(view).access,
            Self::Sequence(sequence) => &mut Arc::make_mut(sequence).access,
            Self::Role(_) => return None,
        })
    }

    pub fn owner(&self) -> Oid {
        self.access().map_or(Role::FIRST, |access| access.owner)
    }

    /// The privileges that an object of its kind can have.
    pub fn all_privileges(&self) -> Privileges {
        match self {
            Self::Database(_) => Privileges::ALL_OF_DATABASE,
            Self::Schema(_) => Privileges::ALL_OF_SCHEMA,
            Self::Table(_) | Self::View(_) => Privileges::ALL_OF_TABLE,
            Self::Sequence(_) => Privileges::ALL_OF_SEQUENCE,
            Self::Role(_) => Privileges::NONE,
        }
    }

    /// The grants in force, written or not.
    pub fn grants(&self) -> impl Iterator<Item = Grant> {
        let (owner, written) = (self.owner(), self.access().and_then(|it| it.grants.as_ref()));
        let public = matches!(self, Self::Database(_))
            .then(|| Grant::new(Role::PUBLIC, owner, Privileges::TEMPORARY | Privileges::CONNECT));
        let initial = public.into_iter().chain([Grant::new(owner, owner, self.all_privileges())]);
        let initial = initial.filter(move |_| written.is_none());
        written.into_iter().flatten().copied().chain(initial)
    }

    /// What messages call its kind.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Database(_) => "database",
            Self::Schema(_) => "schema",
            Self::Table(table) if table.is_foreign() => "foreign table",
            Self::Table(_) => "table",
            Self::View(_) => "view",
            Self::Sequence(_) => "sequence",
            Self::Role(_) => "role",
        }
    }
}
