//! Giving objects to another role, and doing away with all that a role has.

use bennu_syntax::{self as syntax, DropBehavior};
use bennu_table::{Grant, Object, Oid, Relation, Role, TableLock, denied};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::context::{fail, vanished};
use super::dependency::Item;
use super::grant::Ledger;

impl Context<'_> {
    /// For a relation that the statement has locked as its owner.
    pub(super) async fn give_relation(&mut self, oid: Oid, role: &syntax::Role) -> Result<()> {
        let (catalog, owner) = (self.catalog(), self.resolve(role)?.oid);
        match catalog.relation(oid).ok_or_else(vanished)? {
            index @ (Relation::Index(table, _) | Relation::PrimaryKey(table)) => {
                if table.access.owner != owner {
                    let message = format!("cannot change owner of index \"{}\"", index.name());
                    self.warn(SqlState::WRONG_OBJECT_TYPE, message);
                }
                Ok(())
            }
            Relation::Sequence(sequence)
                if sequence.access.owner != owner && sequence.owner.is_some() =>
            {
                let message = format!("cannot change owner of sequence \"{}\"", sequence.name);
                Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                    .with_detail("It belongs to a table, and has that table's owner."))
            }
            _ => self.give(oid, role).await,
        }
    }

    /// Nobody but a superuser can give a role what it could not have made.
    pub(super) async fn give(&mut self, oid: Oid, role: &syntax::Role) -> Result<()> {
        let owner = self.resolve(role)?.oid;
        if self.catalog().object(oid).is_some_and(|object| object.owner() == owner) {
            return Ok(());
        }
        self.rights().require_owner(oid)?;
        self.transaction.lock_definition(oid).await?;
        {
            let (catalog, rights, database) = (self.catalog(), self.rights(), self.names.database);
            rights.require_owner(oid)?;
            rights.require_may_become(owner)?;
            match catalog.object(oid).ok_or_else(vanished)? {
                _ if rights.is_superuser() => {}
                Object::Database(_) if rights.has_attribute(|own| own.creates_databases) => {}
                Object::Database(_) => {
                    return Err(denied("permission denied to change owner of database"));
                }
                Object::Schema(_) => rights.require(database, Privileges::CREATE)?,
                relation => catalog
                    .rights(owner, database)
                    .require(relation.parent(), Privileges::CREATE)?,
            }
        }
        self.hand_over(oid, owner).await
    }

    /// A table takes its sequences along.
    async fn hand_over(&mut self, oid: Oid, owner: Oid) -> Result<()> {
        let is_table = self.catalog().table(oid).is_some();
        let sequences = if is_table { self.owned_sequences(oid) } else { Vec::new() };
        for oid in [oid].into_iter().chain(sequences.iter().map(|sequence| sequence.oid)) {
            if self.catalog().relation(oid).is_some() {
                self.lock(oid, TableLock::AccessExclusive).await?;
            }
            self.edit(oid, |object| {
                object.access_mut().into_iter().for_each(|it| it.give_to(owner))
            })
            .await?;
        }
        Ok(())
    }

    /// The roles of a `DROP OWNED` or a `REASSIGN OWNED`.
    fn dispossessed(&self, roles: &[syntax::Role], action: &str) -> Result<Vec<Oid>> {
        let check = |role: &syntax::Role| {
            let role = self.resolve(role)?;
            self.require_rights_of(&role, action)?;
            if role.oid == Role::FIRST || role.name.starts_with("pg_") {
                let reason = "because they are required by the database system";
                let message =
                    format!("cannot {action} objects owned by role {} {reason}", role.name);
                return fail(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
            }
            Ok(role.oid)
        };
        roles.iter().map(check).collect()
    }

    fn require_rights_of(&self, role: &Role, action: &str) -> Result<()> {
        if self.rights().has_rights_of(role.oid) {
            return Ok(());
        }
        Err(denied(format!("permission denied to {action} objects"))
            .with_detail(format!("It takes the privileges of role \"{}\".", role.name)))
    }

    /// The objects of this database, and those that all share, that name a role.
    fn tied_to(&self, role: Oid) -> Vec<Object> {
        let names = self.names();
        let is_near = |object: &&Object| match object {
            Object::Database(_) | Object::Role(_) => true,
            Object::Schema(schema) => schema.database == names.database,
            relation => names.schema_name(relation.parent()).is_some(),
        };
        names.catalog.dependents(role).filter(is_near).cloned().collect()
    }

    pub(super) async fn reassign_owned(
        &mut self,
        roles: &[syntax::Role],
        to: &syntax::Role,
    ) -> Result<()> {
        let (roles, heir) = (self.dispossessed(roles, "reassign")?, self.resolve(to)?);
        self.require_rights_of(&heir, "reassign")?;
        for role in roles {
            for object in self.tied_to(role).iter().filter(|object| object.owner() == role) {
                match object {
                    Object::Database(_) | Object::Schema(_) => self.give(object.oid(), to).await?,
                    // It goes with its table.
                    Object::Sequence(sequence) if sequence.owner.is_some() => {}
                    relation => {
                        self.lock(relation.oid(), TableLock::AccessExclusive).await?;
                        if self
                            .catalog()
                            .object(relation.oid())
                            .is_some_and(|it| it.owner() == role)
                        {
                            self.hand_over(relation.oid(), heir.oid).await?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) async fn drop_owned(
        &mut self,
        roles: &[syntax::Role],
        behavior: DropBehavior,
    ) -> Result<()> {
        let mut doomed = Vec::new();
        for role in self.dispossessed(roles, "drop")? {
            for object in self.tied_to(role) {
                match object {
                    Object::Role(member) => {
                        for granted in member.memberships.iter().filter(|it| it.grantor == role) {
                            self.lock_roles().await?;
                            let options = syntax::MembershipOptions::default();
                            self.revoke_role(
                                granted.role,
                                member.oid,
                                role,
                                options,
                                DropBehavior::Cascade,
                            )
                            .await?;
                        }
                    }
                    _ if object.owner() != role => self.revoke_all(object.oid(), role).await?,
                    Object::Database(_) => {}
                    Object::Schema(schema) => doomed.push(Item::Schema(schema.oid)),
                    Object::Sequence(sequence) if sequence.owner.is_some() => {}
                    relation => doomed.push(Item::Relation(relation.oid())),
                }
            }
        }
        self.drop_items(&doomed, behavior).await
    }

    /// Takes from a role what was granted by those whose rights the current role has.
    async fn revoke_all(&mut self, oid: Oid, role: Oid) -> Result<()> {
        self.lock_access(oid).await?;
        let catalog = self.catalog();
        let Some(object) = catalog.object(oid) else { return Ok(()) };
        let mut ledger = Ledger::new(&catalog, self.names.database, object);
        let is_meant = |it: &Grant| it.grantee == role && self.rights().has_rights_of(it.grantor);
        for grant in object.grants().filter(is_meant).collect::<Vec<_>>() {
            ledger.revoke(grant, DropBehavior::Cascade)?;
        }
        self.store_grants(oid, ledger.grants).await
    }
}
