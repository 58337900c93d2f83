//! What a role may do, by PostgreSQL's rules. Every check of a privilege comes here.
//!
//! A role that has been dropped keeps only what everybody has.

use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::role::RoleSet;
use super::{Catalog, Grant, Object, Oid, Role};

/// One role's standing in one database.
pub struct Rights<'a> {
    catalog: &'a Catalog,
    role: Oid,
    database: Oid,
    is_superuser: bool,
    /// The roles whose privileges it has, itself first. Not worked out for a superuser.
    inherited: RoleSet,
}

impl Catalog {
    pub fn rights(&self, role: Oid, database: Oid) -> Rights<'_> {
        let is_superuser = role == Role::FIRST || self.role(role).is_some_and(|it| it.is_superuser);
        match is_superuser {
            true => {
                Rights { catalog: self, role, database, is_superuser, inherited: RoleSet::new() }
            }
            false => self.granted_rights(role, database),
        }
    }

    /// Those that the role would have if it were no superuser.
    pub fn granted_rights(&self, role: Oid, database: Oid) -> Rights<'_> {
        let inherited = self.reach(role, database, |membership| membership.inherits);
        Rights { catalog: self, role, database, is_superuser: false, inherited }
    }
}

impl Rights<'_> {
    pub fn is_superuser(&self) -> bool {
        self.is_superuser
    }

    /// Whether it has one of the attributes, such as CREATEDB, that are never inherited.
    pub fn has_attribute(&self, attribute: impl FnOnce(&Role) -> bool) -> bool {
        self.is_superuser || self.catalog.role(self.role).is_some_and(|role| attribute(role))
    }

    pub fn has_rights_of(&self, role: Oid) -> bool {
        self.is_superuser || self.inherited.contains(&role)
    }

    pub fn is_member_of(&self, role: Oid) -> bool {
        self.is_superuser || self.catalog.is_member(self.role, role, self.database)
    }

    /// Whether SET ROLE can lead there.
    pub fn may_become(&self, role: Oid) -> bool {
        self.is_superuser
            || self.catalog.reach(self.role, self.database, |it| it.may_set).contains(&role)
    }

    /// The role in whose name it can grant membership of `role`, if there is one.
    pub fn admin_of(&self, role: Oid) -> Option<Oid> {
        let is_admin = |own: &Oid| {
            let mut memberships =
                self.catalog.role(*own).into_iter().flat_map(|it| &it.memberships);
            memberships.any(|membership| membership.role == role && membership.is_admin)
        };
        self.is_superuser
            .then_some(Role::FIRST)
            .or_else(|| self.inherited.iter().copied().find(is_admin))
    }

    pub fn owns(&self, object: &Object) -> bool {
        self.has_rights_of(object.owner())
    }

    pub fn privileges(&self, object: &Object) -> Privileges {
        if self.is_superuser {
            return object.all_privileges();
        }
        let (reading, writing, upkeep) = match object {
            Object::Schema(_) => (Privileges::USAGE, Privileges::USAGE, Privileges::NONE),
            _ => (
                Privileges::SELECT,
                Privileges::INSERT | Privileges::UPDATE | Privileges::DELETE,
                Privileges::MAINTAIN,
            ),
        };
        let everywhere = [
            (Role::READ_ALL_DATA, reading),
            (Role::WRITE_ALL_DATA, writing),
            (Role::MAINTAIN, upkeep),
        ];
        let granted = object.grants().map(|grant| (grant.grantee, grant.privileges));
        let held = granted
            .chain(everywhere)
            .filter(|(to, _)| *to == Role::PUBLIC || self.has_rights_of(*to));
        held.fold(Privileges::NONE, |all, (_, more)| all | more) & object.all_privileges()
    }

    /// Which privileges it may pass on, were these the object's grants.
    pub fn grantable(
        &self,
        object: &Object,
        grants: impl IntoIterator<Item = Grant>,
    ) -> Privileges {
        if self.owns(object) {
            return object.all_privileges();
        }
        let own = grants.into_iter().filter(|grant| self.has_rights_of(grant.grantee));
        own.fold(Privileges::NONE, |all, grant| all | grant.grantable)
    }

    /// The one role in whose name it can grant the most of `wanted`, and which of them those are.
    pub fn grantor(&self, object: &Object, wanted: Privileges) -> (Oid, Privileges) {
        if self.is_superuser {
            return (object.owner(), wanted);
        }
        let options = self.inherited.iter().rev().map(|&role| {
            let own = object.grants().filter(|grant| grant.grantee == role);
            let held = own.fold(Privileges::NONE, |all, grant| all | grant.grantable);
            (role, if role == object.owner() { wanted } else { held & wanted })
        });
        options.max_by_key(|(_, held)| held.each().count()).unwrap_or((self.role, Privileges::NONE))
    }

    /// Whether it has any of `wanted` on the object with this id.
    pub fn has_any(&self, oid: Oid, wanted: Privileges) -> bool {
        self.is_superuser
            || self.catalog.object(oid).is_some_and(|it| self.privileges(it).intersects(wanted))
    }

    /// Fails unless it has all of `wanted` on the object with this id.
    pub fn require(&self, oid: Oid, wanted: Privileges) -> Result<()> {
        wanted.each().try_for_each(|(privilege, ..)| self.require_any(oid, privilege))
    }

    pub fn require_any(&self, oid: Oid, wanted: Privileges) -> Result<()> {
        if self.has_any(oid, wanted) {
            return Ok(());
        }
        Err(denied(format!("permission denied for {}", self.describe(oid))))
    }

    /// An index belongs to the owner of its table.
    pub fn require_owner(&self, oid: Oid) -> Result<()> {
        let holder = self.catalog.table_of(oid).map_or(oid, |table| table.oid);
        if self.is_superuser || self.catalog.object(holder).is_some_and(|it| self.owns(it)) {
            return Ok(());
        }
        Err(denied(format!("must be owner of {}", self.describe(oid))))
    }

    /// For what reaches past the database, where no privilege on an object could guard it.
    pub fn require_superuser(&self, action: &str) -> Result<()> {
        if self.is_superuser {
            Ok(())
        } else {
            Err(denied(format!("must be superuser to {action}")))
        }
    }

    /// For making `role` the owner of something.
    pub fn require_may_become(&self, role: Oid) -> Result<()> {
        if self.may_become(role) {
            return Ok(());
        }
        Err(denied(format!("must be able to SET ROLE \"{}\"", self.catalog.role_name(role))))
    }

    fn describe(&self, oid: Oid) -> String {
        match (self.catalog.object(oid), self.catalog.relation(oid)) {
            (Some(object), _) => format!("{} {}", object.noun(), object.name()),
            (None, Some(index)) => format!("index {}", index.name()),
            (None, None) => format!("object {}", oid.0),
        }
    }
}

pub fn denied(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}
