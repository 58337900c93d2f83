//! `CREATE FOREIGN TABLE`, and what `ALTER` may do to one.
//!
//! A definition promises nothing about the rows that is not checked as they are read, so it has no
//! constraint but its key.

use std::sync::Arc;

use bennu_syntax::{
    ColumnAction, ColumnDefinition, ConstraintKind, CreateForeignTable, TableAction,
};
use bennu_table::{ForeignReader, Oid, Table, store_error};
use bennu_types::{Result, SortOrder, SqlError, SqlState, Value};

use super::Context;
use super::column::{check_new_column, declare};
use super::context::{column_position, fail, find_column, placed};
use super::naming::identify_columns;
use super::table::column_names;

/// The one server that there is: the cluster that holds the store.
pub(crate) const SERVER: &str = "hbase";

fn refused(what: &str) -> SqlError {
    SqlError::unsupported(format_args!("{what} in a foreign table"))
}

fn require_plain(definition: &ColumnDefinition) -> Result<()> {
    match (&definition.default, &definition.family) {
        (Some(_), _) => Err(refused("a default, an identity or a generated column")),
        // It would be taken for the name that tells two columns with one qualifier apart.
        (_, Some(family)) if definition.name.starts_with(&format!("{family}.")) => {
            Err(refused("a qualifier that begins with its family and a dot"))
        }
        _ => Ok(()),
    }
}

fn without_family(column: &str) -> SqlError {
    let message = format!("column \"{column}\" of a foreign table is in no column family");
    SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message)
        .with_hint("Write it as family.qualifier, or make it part of the primary key.")
}

impl Context<'_> {
    pub(super) async fn create_foreign_table(
        &mut self,
        statement: &CreateForeignTable,
    ) -> Result<()> {
        self.rights().require_superuser("create a foreign table")?;
        if statement.server != SERVER {
            let message = format!("server \"{}\" does not exist", statement.server);
            return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message)
                .with_hint(format!("The only server is \"{SERVER}\".")));
        }
        let schema = self.creation_schema(&statement.name)?;
        if !self.claim_name(schema, &statement.name.name, statement.if_not_exists).await? {
            return Ok(());
        }
        let mut table = Table::new(self.transaction.new_oid(), schema, &statement.name.name);
        table.access.owner = self.names.role;
        let Some(name) = &statement.table else {
            return fail(SqlState::FDW_OPTION_NAME_NOT_FOUND, "option \"table\" is required");
        };
        table.foreign_name = Some(name.clone());
        let mut has_family = Vec::new();
        for (definition, name) in
            statement.columns.iter().zip(column_names(&table, &statement.columns)?)
        {
            check_new_column(&table, definition)?;
            require_plain(definition)?;
            declare(&mut table, name, definition, &Value::Null)?;
            has_family.push(definition.family.is_some());
        }
        for (family, column) in &statement.families {
            let position = column_position(&table, column)?;
            if std::mem::replace(&mut has_family[position], true) {
                let message = format!("column \"{column}\" is given a column family twice");
                return fail(SqlState::INVALID_TABLE_DEFINITION, message);
            }
            table.columns[position].family = table.add_family(Some(family))?;
        }
        for constraint in &statement.constraints {
            let refusal = match &constraint.kind {
                ConstraintKind::PrimaryKey(key)
                    if key.iter().any(|part| part.order == SortOrder::Descending) =>
                {
                    "a descending key"
                }
                ConstraintKind::PrimaryKey(_) | ConstraintKind::NotNull(_) => {
                    self.define_constraint(&mut table, constraint)?;
                    continue;
                }
                ConstraintKind::Unique { .. } => "a unique constraint",
                ConstraintKind::Check(_) => "a check constraint",
                ConstraintKind::ForeignKey(_) => "a foreign key",
            };
            return Err(placed(refused(refusal), constraint.location));
        }
        if table.primary_key.take().is_none() {
            let message = "a foreign table needs a primary key, which stands for its row key";
            return fail(SqlState::INVALID_TABLE_DEFINITION, message);
        }
        for (column, has_family) in table.columns.iter().zip(has_family) {
            match (table.is_in_key(column), has_family) {
                (false, false) => return Err(without_family(&column.name)),
                (false, true) if column.not_null => {
                    return Err(refused("NOT NULL outside the key"));
                }
                _ => {}
            }
        }
        identify_columns(&mut table, || self.transaction.new_oid());
        let oid = table.oid;
        self.transaction.put(table).await?;
        self.require_readable(self.table(oid)?).await
    }

    async fn require_readable(&mut self, table: Arc<Table>) -> Result<()> {
        table.require_mappable()?;
        ForeignReader::new(&table, &**self.tables.store())?.check().await.map_err(store_error)
    }

    /// Columns outside the key can be added and dropped.
    pub(super) async fn alter_foreign_table(
        &mut self,
        oid: Oid,
        actions: &[TableAction],
    ) -> Result<()> {
        self.rights().require_superuser("alter a foreign table")?;
        self.transaction.lock_definition(oid).await?;
        let is_drop = |action: &&TableAction| matches!(action, TableAction::DropColumn { .. });
        let (drops, others): (Vec<_>, Vec<_>) = actions.iter().partition(is_drop);
        for action in drops.into_iter().chain(others) {
            require_possible(&*self.table(oid)?, action)?;
            self.apply(oid, action).await?;
        }
        let mut table = self.draft(oid)?;
        identify_columns(&mut table, || self.transaction.new_oid());
        self.transaction.put(table).await?;
        // A column whose family is gone can be dropped whatever else is missing.
        match actions.iter().all(|action| is_drop(&action)) {
            true => Ok(()),
            false => self.require_readable(self.table(oid)?).await,
        }
    }
}

fn require_possible(table: &Table, action: &TableAction) -> Result<()> {
    Err(refused(match action {
        TableAction::AddColumn { column, constraints, .. } => match &column.family {
            _ if !constraints.is_empty() => "adding a constraint",
            _ if column.not_null => "NOT NULL outside the key",
            None => return Err(without_family(&column.name)),
            Some(_) => return require_plain(column),
        },
        TableAction::DropColumn { name, .. } => match find_column(table, name) {
            Some(column) if table.is_in_key(column) => "dropping a column of the key",
            _ => return Ok(()),
        },
        TableAction::AlterColumn { action: ColumnAction::SetType { .. }, .. } => {
            "changing a column's type"
        }
        TableAction::AlterColumn { .. } => "altering a column",
        TableAction::AddConstraint(_) => "adding a constraint",
        TableAction::DropConstraint { .. }
        | TableAction::AlterConstraint { .. }
        | TableAction::ValidateConstraint(_) => "altering a constraint",
        TableAction::SetOptions(_) => "setting an option",
    }))
}
