//! Renaming and moving. Stored SQL remembers what its names meant, so none of it is touched.

use bennu_syntax::{AlterRelation, NameChange, RelationKind};
use bennu_table::{Object, Oid, Relation, Sequence, Table, TableLock, View};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::column::{check_column_name, duplicate_column};
use super::context::{absent_schema, fail, vanished};
use super::naming::{find_constraint, require_free_constraint_name};

impl Context<'_> {
    pub(super) async fn rename(&mut self, statement: &AlterRelation) -> Result<()> {
        let Some(oid) =
            self.open(&statement.name, statement.if_exists, TableLock::AccessExclusive).await?
        else {
            return Ok(());
        };
        // As in PostgreSQL, ALTER TABLE and ALTER INDEX rename relations of any kind.
        if !matches!(statement.kind, RelationKind::Table | RelationKind::Index) {
            self.require_kind(oid, statement.kind)?;
        }
        match &statement.change {
            NameChange::Relation(name) => self.rename_relation(oid, name).await,
            NameChange::Column { from, to } => self.rename_column(oid, from, to).await,
            NameChange::Constraint { from, to } => self.rename_constraint(oid, from, to).await,
            NameChange::Schema(schema) => self.move_relation(oid, schema).await,
            NameChange::Owner(role) => super::namespace::require_owner(role),
        }
    }

    async fn rename_relation(&mut self, oid: Oid, name: &str) -> Result<()> {
        let schema = self.catalog().relation(oid).ok_or_else(vanished)?.schema();
        self.claim_name(schema, name, false).await?;
        let (catalog, name) = (self.catalog(), name.to_owned());
        let renamed: Object = match catalog.relation(oid).ok_or_else(vanished)? {
            Relation::View(view) => View { name, ..View::clone(view) }.into(),
            Relation::Sequence(sequence) => Sequence { name, ..Sequence::clone(sequence) }.into(),
            Relation::Table(table) => {
                let mut table = Table::clone(table);
                table.name = name;
                table.into()
            }
            Relation::Index(table, _) | Relation::PrimaryKey(table) => {
                with_member_renamed(table, oid, name)?.into()
            }
        };
        self.transaction.put(renamed).await
    }

    async fn rename_constraint(&mut self, oid: Oid, from: &str, to: &str) -> Result<()> {
        self.require_kind(oid, RelationKind::Table)?;
        let table = self.table(oid)?;
        let Some(constraint) = find_constraint(&table, from) else {
            return fail(
                SqlState::UNDEFINED_OBJECT,
                format!("constraint \"{from}\" for table \"{}\" does not exist", table.name),
            );
        };
        if self.catalog().relation(constraint).is_some() {
            return self.rename_relation(constraint, to).await;
        }
        self.transaction.put(with_member_renamed(&table, constraint, to.to_owned())?).await
    }

    async fn rename_column(&mut self, oid: Oid, from: &str, to: &str) -> Result<()> {
        let (catalog, relation) = (self.catalog(), self.relation_name(oid));
        let rename = |mut names: Vec<&mut String>| {
            let Some(position) = names.iter().position(|name| *name == from) else {
                return fail(
                    SqlState::UNDEFINED_COLUMN,
                    format!("column \"{from}\" does not exist"),
                );
            };
            if names.iter().any(|name| *name == to) {
                return Err(duplicate_column(&relation, to));
            }
            to.clone_into(names[position]);
            Ok(())
        };
        let renamed: Object = if let Some(view) = catalog.view(oid) {
            let mut view = View::clone(view);
            rename(view.columns.iter_mut().map(|column| &mut column.name).collect())?;
            view.into()
        } else {
            // The name of a foreign table's column is its qualifier.
            catalog.table(oid).map_or(Ok(()), |it| it.require_own("renaming a column of"))?;
            self.require_kind(oid, RelationKind::Table)?;
            let mut table = self.draft(oid)?;
            rename(
                table
                    .columns
                    .iter_mut()
                    .filter(|column| !column.hidden)
                    .map(|column| &mut column.name)
                    .collect(),
            )?;
            check_column_name(to)?;
            table.into()
        };
        self.transaction.put(renamed).await?;
        if catalog.table(oid).is_some() { self.adopt_cells(oid, to).await } else { Ok(()) }
    }

    async fn move_relation(&mut self, oid: Oid, schema_name: &str) -> Result<()> {
        let schema = self.find_schema(schema_name).ok_or_else(|| absent_schema(schema_name))?;
        let catalog = self.catalog();
        let moved: Object = match catalog.relation(oid).ok_or_else(vanished)? {
            Relation::View(view) => View { schema, ..View::clone(view) }.into(),
            Relation::Sequence(sequence) if sequence.owner.is_some() => {
                return fail(
                    SqlState::FEATURE_NOT_SUPPORTED,
                    "cannot move an owned sequence into another schema",
                );
            }
            Relation::Sequence(sequence) => Sequence { schema, ..Sequence::clone(sequence) }.into(),
            Relation::Table(table) => {
                let mut table = Table::clone(table);
                table.schema = schema;
                table.into()
            }
            index => {
                return fail(
                    SqlState::WRONG_OBJECT_TYPE,
                    format!("cannot change schema of index \"{}\"", index.name()),
                );
            }
        };
        let in_schema = |error: SqlError| match error.state {
            SqlState::DUPLICATE_TABLE => {
                SqlError::new(error.state, format!("{} in schema \"{schema_name}\"", error.message))
            }
            _ => error,
        };
        self.transaction.put(moved).await.map_err(in_schema)?;
        for owned in self.owned_sequences(oid) {
            self.lock(owned.oid, TableLock::AccessExclusive).await?;
            let sequence =
                Sequence::clone(self.catalog().sequence(owned.oid).ok_or_else(vanished)?);
            self.transaction.put(Sequence { schema, ..sequence }).await.map_err(in_schema)?;
        }
        Ok(())
    }
}

/// The table with an index or a constraint renamed.
fn with_member_renamed(table: &Table, member: Oid, name: String) -> Result<Table> {
    if table.constraint(member).is_some() {
        require_free_constraint_name(table, &name)?;
    }
    let mut table = table.clone();
    let mut members = (table.primary_key.iter_mut().map(|key| (key.oid, &mut key.name)))
        .chain(table.indexes.iter_mut().map(|index| (index.oid, &mut index.name)))
        .chain(table.columns.iter_mut().filter_map(|it| Some((it.oid, it.not_null_name.as_mut()?))))
        .chain(table.checks.iter_mut().map(|check| (check.oid, &mut check.name)))
        .chain(table.foreign_keys.iter_mut().map(|key| (key.oid, &mut key.name)));
    *members.find(|(oid, _)| *oid == member).ok_or_else(vanished)?.1 = name;
    table.checks.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(table)
}
