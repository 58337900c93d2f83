//! `GRANT` and `REVOKE` of privileges.
//!
//! A statement acts in the name of one grantor, and changes only what that one has granted.

use bennu_binder::SYSTEM_SCHEMAS;
use bennu_syntax::{self as syntax, DropBehavior, Name, PrivilegeChange, RelationKind, Secured};
use bennu_table::{Catalog, Grant, Object, Oid, Relation, Role, TableLock};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::context::{absent_schema, fail, vanished};
use crate::session::without_place;

pub(super) fn dependent_privileges() -> SqlError {
    SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist")
        .with_hint("Use CASCADE to revoke them too.")
}

/// One object's grants while they are being changed.
pub(super) struct Ledger<'a> {
    catalog: &'a Catalog,
    database: Oid,
    object: &'a Object,
    pub grants: Vec<Grant>,
}

impl<'a> Ledger<'a> {
    pub fn new(catalog: &'a Catalog, database: Oid, object: &'a Object) -> Self {
        Self { catalog, database, object, grants: object.grants().collect() }
    }

    /// Being a superuser is no ground for a grant, as that can end without a REVOKE.
    fn grantable(&self, role: Oid) -> Privileges {
        self.catalog
            .granted_rights(role, self.database)
            .grantable(self.object, self.grants.iter().copied())
    }

    /// Takes from one grantor's entry for one grantee, and then whatever rested on that.
    pub fn revoke(&mut self, taken: Grant, behavior: DropBehavior) -> Result<()> {
        let mut pending = vec![taken];
        while let Some(Grant { grantee, grantor, privileges, grantable }) = pending.pop() {
            let entry =
                self.grants.iter_mut().find(|it| (it.grantee, it.grantor) == (grantee, grantor));
            let Some(entry) = entry else { continue };
            let lost = entry.grantable & (grantable | privileges);
            (entry.privileges, entry.grantable) =
                (entry.privileges - privileges, entry.grantable - lost);
            self.grants.retain(|it| !it.privileges.is_empty());
            let lost = lost - self.grantable(grantee);
            for passed in self
                .grants
                .iter()
                .filter(|it| it.grantor == grantee && it.privileges.intersects(lost))
            {
                if behavior == DropBehavior::Restrict {
                    return Err(dependent_privileges());
                }
                pending.push(Grant::new(passed.grantee, grantee, lost));
            }
        }
        Ok(())
    }

    fn grant(&mut self, given: Grant) -> Result<()> {
        if !given.grantable.is_empty() && given.grantor != self.object.owner() {
            let mut without = Self { grants: self.grants.clone(), ..*self };
            for own in self.grants.iter().filter(|it| it.grantee == given.grantee) {
                without.revoke(*own, DropBehavior::Cascade)?;
            }
            if !without.grantable(given.grantor).contains(given.grantable) {
                let message = "grant options cannot be granted back to your own grantor";
                return fail(SqlState::INVALID_GRANT_OPERATION, message);
            }
        }
        given.add_to(&mut self.grants);
        Ok(())
    }
}

/// `None` for ALL.
fn named_privileges(change: &PrivilegeChange) -> Result<Option<Privileges>> {
    let (noun, possible) = match change.objects {
        Secured::Tables(_) | Secured::AllTables(_) => {
            ("relation", Privileges::ALL_OF_TABLE | Privileges::USAGE)
        }
        Secured::Sequences(_) | Secured::AllSequences(_) => {
            ("sequence", Privileges::ALL_OF_SEQUENCE)
        }
        Secured::Schemas(_) => ("schema", Privileges::ALL_OF_SCHEMA),
        Secured::Databases(_) => ("database", Privileges::ALL_OF_DATABASE),
    };
    let add = |all, word: &String| match Privileges::named(word) {
        Some(privilege) if possible.contains(privilege) => Ok(all | privilege),
        Some(_) => Err(invalid_for(&word.to_uppercase(), noun)),
        None => fail(SqlState::SYNTAX_ERROR, format!("unrecognized privilege type \"{word}\"")),
    };
    change.privileges.as_ref().map(|words| words.iter().try_fold(Privileges::NONE, add)).transpose()
}

fn invalid_for(privilege: &str, noun: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_GRANT_OPERATION,
        format!("invalid privilege type {privilege} for {noun}"),
    )
}

impl Context<'_> {
    pub(super) async fn change_privileges(&mut self, change: &PrivilegeChange) -> Result<()> {
        if let Some(grantor) = &change.grantor
            && self.resolve(grantor)?.oid != self.names.role
        {
            return fail(SqlState::FEATURE_NOT_SUPPORTED, "grantor must be current user");
        }
        let objects = self.secured(&change.objects)?;
        let grantees = change.grantees.iter().map(|role| match role {
            syntax::Role::Public => Ok(Role::PUBLIC),
            role => self.resolve(role).map(|role| role.oid),
        });
        let (grantees, named) = (grantees.collect::<Result<Vec<_>>>()?, named_privileges(change)?);
        if change.revokes.is_none() && change.names_option && grantees.contains(&Role::PUBLIC) {
            return fail(
                SqlState::INVALID_GRANT_OPERATION,
                "grant options can only be granted to roles",
            );
        }
        for oid in objects {
            // Who can change nothing takes no lock.
            let (.., allowed) = self.authority(oid, named)?;
            if !allowed.is_empty() {
                self.lock_access(oid).await?;
            }
            self.change_grants(oid, change, named, &grantees).await?;
        }
        Ok(())
    }

    /// Keeps out other changes of an object, but neither its readers nor its writers.
    pub(super) async fn lock_access(&mut self, oid: Oid) -> Result<()> {
        if self.catalog().relation(oid).is_some() {
            self.lock(oid, TableLock::ShareUpdateExclusive).await?;
        }
        self.transaction.lock_definition(oid).await
    }

    /// The grantor, what it is asked to grant or revoke, and how much of that it can.
    fn authority(
        &self,
        oid: Oid,
        named: Option<Privileges>,
    ) -> Result<(Oid, Privileges, Privileges)> {
        let (catalog, rights) = (self.catalog(), self.rights());
        let object = catalog.object(oid).ok_or_else(vanished)?;
        let all = object.all_privileges();
        if named.is_some_and(|named| named.contains(Privileges::USAGE))
            && !all.contains(Privileges::USAGE)
        {
            return Err(invalid_for("USAGE", "table"));
        }
        let wanted = named.unwrap_or(all) & all;
        let (grantor, allowed) = rights.grantor(object, wanted);
        if !rights.owns(object) {
            rights.require_any(oid, all)?;
        }
        Ok((grantor, wanted, allowed))
    }

    async fn change_grants(
        &mut self,
        oid: Oid,
        change: &PrivilegeChange,
        named: Option<Privileges>,
        grantees: &[Oid],
    ) -> Result<()> {
        let (grantor, wanted, allowed) = self.authority(oid, named)?;
        let catalog = self.catalog();
        let object = catalog.object(oid).ok_or_else(vanished)?;
        if named.is_some_and(|named| named != wanted) {
            let message = "only supports USAGE, SELECT, and UPDATE privileges";
            self.warn(
                SqlState::INVALID_GRANT_OPERATION,
                format!("sequence \"{}\" {message}", object.name()),
            );
        }
        if allowed.is_empty() || (named.is_some() && allowed != wanted) {
            let share = if allowed.is_empty() { "no" } else { "not all" };
            let (state, outcome) = match change.revokes {
                None => (SqlState::PRIVILEGE_NOT_GRANTED, "were granted"),
                Some(_) => (SqlState::PRIVILEGE_NOT_REVOKED, "could be revoked"),
            };
            self.warn(state, format!("{share} privileges {outcome} for \"{}\"", object.name()));
        }
        if allowed.is_empty() {
            return Ok(());
        }
        let mut ledger = Ledger::new(&catalog, self.names.database, object);
        let grantable = if change.names_option { allowed } else { Privileges::NONE };
        for &grantee in grantees {
            let entry = Grant { grantee, grantor, privileges: allowed, grantable };
            match change.revokes {
                None => ledger.grant(entry)?,
                Some(behavior) => {
                    ledger.revoke(Grant { privileges: allowed - grantable, ..entry }, behavior)?
                }
            }
        }
        self.store_grants(oid, ledger.grants).await
    }

    pub(super) async fn store_grants(&mut self, oid: Oid, grants: Vec<Grant>) -> Result<()> {
        self.edit(oid, |object| {
            if let Some(access) = object.access_mut() {
                access.grants = Some(grants);
            }
        })
        .await
    }

    fn secured(&self, secured: &Secured) -> Result<Vec<Oid>> {
        let catalog = self.catalog();
        let all_in = |schemas: &[String], is_meant: fn(&Relation) -> bool| {
            let mut found = Vec::new();
            for name in schemas {
                let schema = self.secured_schema(name)?;
                self.rights().require(schema, Privileges::USAGE)?;
                found.extend(catalog.relations(schema).filter(is_meant).map(Relation::oid));
            }
            Ok(found)
        };
        match secured {
            Secured::Tables(names) => {
                names.iter().map(|name| self.secured_relation(name)).collect()
            }
            Secured::Sequences(names) => {
                let sequence = |oid| self.require_kind(oid, RelationKind::Sequence).map(|()| oid);
                names.iter().map(|name| sequence(self.secured_relation(name)?)).collect()
            }
            Secured::Schemas(names) => names.iter().map(|name| self.secured_schema(name)).collect(),
            Secured::Databases(names) => {
                names.iter().map(|name| self.find_database(name)).collect()
            }
            Secured::AllTables(schemas) => {
                all_in(schemas, |it| matches!(it, Relation::Table(_) | Relation::View(_)))
            }
            Secured::AllSequences(schemas) => {
                all_in(schemas, |it| matches!(it, Relation::Sequence(_)))
            }
        }
    }

    fn secured_schema(&self, name: &str) -> Result<Oid> {
        if SYSTEM_SCHEMAS.iter().any(|(_, own)| *own == name) {
            return Err(SqlError::unsupported(format_args!(
                "a privilege on the system schema {name}"
            )));
        }
        self.find_schema(name).ok_or_else(|| absent_schema(name))
    }

    fn secured_relation(&self, name: &Name) -> Result<Oid> {
        if let Some(schema) = &name.schema {
            self.secured_schema(schema)?;
        }
        match self.names().relation(name).map_err(without_place)? {
            Relation::Index(..) | Relation::PrimaryKey(_) => {
                fail(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is an index", name.name))
            }
            relation => Ok(relation.oid()),
        }
    }
}
