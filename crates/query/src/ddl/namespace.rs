//! Databases and schemas.

use bennu_binder::SYSTEM_SCHEMAS;
use bennu_syntax::{DropBehavior, Role, SchemaChange};
use bennu_table::{Access, Comments, Database, Oid, Schema, denied};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::context::{absent_schema, fail, vanished};
use super::dependency::Item;

fn absent_database(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist"))
}

impl Context<'_> {
    /// The id again, if the role owns what has it.
    pub(super) fn owned(&self, oid: Oid) -> Result<Oid> {
        self.rights().require_owner(oid).map(|()| oid)
    }

    pub(super) fn find_database(&self, name: &str) -> Result<Oid> {
        self.catalog().find_database(name).map(|it| it.oid).ok_or_else(|| absent_database(name))
    }

    pub(super) async fn create_database(
        &mut self,
        name: &str,
        if_not_exists: bool,
        owner: &Role,
    ) -> Result<()> {
        let owner = self.resolve(owner)?.oid;
        if !self.rights().has_attribute(|role| role.creates_databases) {
            return Err(denied("permission denied to create database"));
        }
        self.rights().require_may_become(owner)?;
        self.transaction.lock_name(None, name).await?;
        if self.catalog().find_database(name).is_some() {
            let taken = SqlError::new(
                SqlState::DUPLICATE_DATABASE,
                format!("database \"{name}\" already exists"),
            );
            return self.skip_if(if_not_exists, taken);
        }
        let (database, schema) = (self.transaction.new_oid(), self.transaction.new_oid());
        self.transaction.put(Database::new(database, name, owner)).await?;
        self.transaction.put(Schema::first(schema, database)).await
    }

    pub(super) async fn drop_database(&mut self, name: &str, if_exists: bool) -> Result<()> {
        self.transaction.lock_name(None, name).await?;
        let Some(database) = self.catalog().find_database(name).map(|database| database.oid) else {
            return self.skip_if(if_exists, absent_database(name));
        };
        self.rights().require_owner(database)?;
        if database == self.names.database {
            return fail(SqlState::OBJECT_IN_USE, "cannot drop the currently open database");
        }
        self.transaction.lock_for_removal(database).await?;
        let schemas: Vec<_> =
            self.catalog().schemas(database).map(|schema| Item::Schema(schema.oid)).collect();
        let doomed = self.lock_with_dependents(&schemas).await?;
        self.remove(&doomed).await?;
        self.transaction.remove(database).await
    }

    pub(super) async fn create_schema(
        &mut self,
        name: Option<&str>,
        if_not_exists: bool,
        owner: &Role,
    ) -> Result<()> {
        let owner = self.resolve(owner)?;
        let (name, access) = (name.unwrap_or(&owner.name), Access::of(owner.oid));
        self.rights().require(self.names.database, Privileges::CREATE)?;
        self.rights().require_may_become(owner.oid)?;
        if !self.claim_schema_name(name, if_not_exists).await? {
            return Ok(());
        }
        let (oid, database) = (self.transaction.new_oid(), self.names.database);
        self.transaction
            .put(Schema { oid, database, name: name.into(), access, comments: Comments::default() })
            .await
    }

    pub(super) async fn alter_schema(&mut self, name: &str, change: &SchemaChange) -> Result<()> {
        if SYSTEM_SCHEMAS.iter().any(|(_, own)| *own == name) {
            return Err(SqlError::unsupported(format_args!("altering the system schema {name}")));
        }
        self.transaction.lock_name(self.names.database, name).await?;
        let oid = self.find_schema(name).ok_or_else(|| absent_schema(name))?;
        match change {
            SchemaChange::Owner(role) => self.give(oid, role).await,
            SchemaChange::Name(name) => {
                self.rights().require_owner(oid)?;
                self.rights().require(self.names.database, Privileges::CREATE)?;
                self.claim_schema_name(name, false).await?;
                self.transaction.lock_definition(oid).await?;
                let old = self.catalog().schema(oid).cloned().ok_or_else(vanished)?;
                self.transaction.put(Schema { name: name.clone(), ..Schema::clone(&old) }).await
            }
        }
    }

    /// False if the name is taken and the statement says `IF NOT EXISTS`.
    async fn claim_schema_name(&mut self, name: &str, if_not_exists: bool) -> Result<bool> {
        if name.starts_with("pg_") {
            return Err(SqlError::new(
                SqlState::RESERVED_NAME,
                format!("unacceptable schema name \"{name}\""),
            )
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        self.transaction.lock_name(self.names.database, name).await?;
        if name == "information_schema" || self.find_schema(name).is_some() {
            let taken = SqlError::new(
                SqlState::DUPLICATE_SCHEMA,
                format!("schema \"{name}\" already exists"),
            );
            return self.skip_if(if_not_exists, taken).map(|()| false);
        }
        Ok(true)
    }

    pub(super) async fn drop_schemas(
        &mut self,
        names: &[String],
        if_exists: bool,
        behavior: DropBehavior,
    ) -> Result<()> {
        let mut targets = Vec::new();
        for name in names {
            if name == "pg_catalog" {
                let message =
                    "cannot drop schema pg_catalog because it is required by the database system";
                return fail(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
            }
            self.transaction.lock_name(self.names.database, name).await?;
            match self.find_schema(name) {
                Some(schema) => targets.push(Item::Schema(self.owned(schema)?)),
                None => self.skip_if(if_exists, absent_schema(name))?,
            }
        }
        self.drop_items(&targets, behavior).await
    }
}
