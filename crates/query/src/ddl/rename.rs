//! Renaming and moving. Stored SQL remembers what its names meant, so none of it is touched.

use bennu_syntax::{AlterRelation, NameChange, RelationKind};
use bennu_table::{Object, Oid, Relation, Sequence, Table, TableLock, View};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::column::{check_column_name, duplicate_column};
use super::context::{absent_schema, column_position, fail, vanished};
use super::naming::{find_constraint, require_free_constraint_name};
use super::wide::settle_names;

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
            NameChange::Relation(name) => {
                let schema = self.catalog().relation(oid).ok_or_else(vanished)?.schema();
                self.rights().require(schema, Privileges::CREATE)?;
                self.rename_relation(oid, name).await
            }
            NameChange::Column { from, family, to } => match self.kind(oid)? {
                RelationKind::View => {
                    self.rename_view_column(oid, from, family.is_some(), to).await
                }
                _ => self.rename_column(oid, from, family.as_deref(), to).await,
            },
            NameChange::Constraint { from, to } => self.rename_constraint(oid, from, to).await,
            NameChange::Schema(schema) => self.move_relation(oid, schema).await,
            NameChange::Owner(role) => self.give_relation(oid, role).await,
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

    async fn rename_view_column(
        &mut self,
        oid: Oid,
        from: &str,
        names_family: bool,
        to: &str,
    ) -> Result<()> {
        let mut view = View::clone(self.catalog().view(oid).ok_or_else(vanished)?);
        let position = view.columns.iter().position(|column| column.name == from);
        let position = position.ok_or_else(|| absent_column(from))?;
        if names_family {
            return Err(SqlError::unsupported("a family in the new name of a view's column"));
        } else if view.columns.iter().any(|column| column.name == to) {
            return Err(duplicate_column(&view.name, to));
        }
        to.clone_into(&mut view.columns[position].name);
        self.transaction.put(view).await
    }

    async fn rename_column(
        &mut self,
        oid: Oid,
        from: &str,
        family: Option<&str>,
        to: &str,
    ) -> Result<()> {
        // The name of a foreign table's column is its qualifier.
        self.catalog().table(oid).map_or(Ok(()), |it| it.require_own("renaming a column of"))?;
        self.require_kind(oid, RelationKind::Table)?;
        let mut table = self.draft(oid)?;
        let position = column_position(&table, from).map_err(|error| match error.state {
            SqlState::UNDEFINED_COLUMN => absent_column(from),
            _ => error,
        })?;
        let column = &table.columns[position];
        let (number, own) = (column.number, table.family_of(column));
        if family.is_some_and(|family| family != own) {
            return Err(SqlError::unsupported("moving a column to another family"));
        } else if table.position_in(own, to).is_some() {
            return Err(duplicate_column(&table.name, to));
        }
        check_column_name(to)?;
        self.require_not_in_widening_view(oid, number)?;
        table.columns[position].name = table.full_name(column.family, to);
        settle_names(&mut table)?;
        self.transaction.put(table).await?;
        self.require_no_cells(oid, position).await?;
        self.rebind_widening_views(oid).await?;
        self.require_not_in_widening_view(oid, number)
    }

    async fn move_relation(&mut self, oid: Oid, schema_name: &str) -> Result<()> {
        let schema = self.find_schema(schema_name).ok_or_else(|| absent_schema(schema_name))?;
        self.rights().require(schema, Privileges::CREATE)?;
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

fn absent_column(name: &str) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist"))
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
