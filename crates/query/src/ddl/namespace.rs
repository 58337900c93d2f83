//! Databases and schemas.

use bennu_syntax::DropBehavior;
use bennu_table::{Database, FIRST_SCHEMA, Schema};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::context::{absent_schema, fail};
use super::dependency::Item;

impl Context<'_> {
    pub(super) async fn create_database(&mut self, name: &str, if_not_exists: bool) -> Result<()> {
        self.transaction.lock_name(None, name).await?;
        if self.catalog().find_database(name).is_some() {
            let taken = SqlError::new(
                SqlState::DUPLICATE_DATABASE,
                format!("database \"{name}\" already exists"),
            );
            return self.skip_if(if_not_exists, taken);
        }
        let (database, schema) = (self.transaction.new_oid(), self.transaction.new_oid());
        self.transaction.put(Database { oid: database, name: name.into() }).await?;
        self.transaction.put(Schema { oid: schema, database, name: FIRST_SCHEMA.into() }).await
    }

    pub(super) async fn drop_database(&mut self, name: &str, if_exists: bool) -> Result<()> {
        self.transaction.lock_name(None, name).await?;
        let Some(database) = self.catalog().find_database(name).map(|database| database.oid) else {
            let absent = SqlError::new(
                SqlState::INVALID_CATALOG_NAME,
                format!("database \"{name}\" does not exist"),
            );
            return self.skip_if(if_exists, absent);
        };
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

    pub(super) async fn create_schema(&mut self, name: &str, if_not_exists: bool) -> Result<()> {
        if name.starts_with("pg_") {
            return Err(SqlError::new(
                SqlState::RESERVED_NAME,
                format!("unacceptable schema name \"{name}\""),
            )
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        let database = self.names.database;
        self.transaction.lock_name(database, name).await?;
        if name == "information_schema" || self.find_schema(name).is_some() {
            let taken = SqlError::new(
                SqlState::DUPLICATE_SCHEMA,
                format!("schema \"{name}\" already exists"),
            );
            return self.skip_if(if_not_exists, taken);
        }
        let oid = self.transaction.new_oid();
        self.transaction.put(Schema { oid, database, name: name.into() }).await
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
                Some(schema) => targets.push(Item::Schema(schema)),
                None => self.skip_if(if_exists, absent_schema(name))?,
            }
        }
        self.drop_items(&targets, behavior).await
    }
}
