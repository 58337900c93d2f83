//! Keys, checks and `NOT NULL`, as constraints of a table.

use bennu_binder::{Purpose, bind_expression};
use bennu_syntax::{ColumnAction, Constraint, ConstraintKind, DropBehavior, OrderedColumn};
use bennu_table::{Check, Column, Index, IndexPart, KeyColumn, Oid, PrimaryKey, Relation, Table};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::context::{column_position, fail, find_column, first_repeated, placed};
use super::dependency::Item;
use super::index::{check_width, require_order, salted};
use super::naming::{
    constraint_name, find_constraint, relation_name, require_free_constraint_name,
};

/// Enough for one on each column of the widest table.
const MAX_CHECKS: usize = 2000;

pub(super) fn multiple_primary_keys(table: &Table) -> SqlError {
    let message = format!("multiple primary keys for table \"{}\" are not allowed", table.name);
    SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message)
}

pub(super) fn absent_constraint(table: &Table, name: &str) -> SqlError {
    SqlError::new(
        SqlState::UNDEFINED_OBJECT,
        format!("constraint \"{name}\" of relation \"{}\" does not exist", table.name),
    )
}

fn key_column<'a>(table: &'a Table, name: &str) -> Result<&'a Column> {
    find_column(table, name).ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" named in key does not exist"),
        )
    })
}

fn key_columns(table: &Table, columns: &[OrderedColumn], kind: &str) -> Result<Vec<KeyColumn>> {
    check_width(columns.len())?;
    if let Some(name) = first_repeated(columns.iter().map(|column| &*column.name)) {
        return fail(
            SqlState::DUPLICATE_COLUMN,
            format!("column \"{name}\" appears twice in {kind} constraint"),
        );
    }
    columns
        .iter()
        .map(|part| {
            let column = key_column(table, &part.name)?;
            require_order(column.ty)
                .map(|()| KeyColumn { column: column.number, order: part.order })
        })
        .collect()
}

impl Context<'_> {
    /// Writes a constraint into a definition. Foreign keys are left for when that is stored.
    pub(super) fn define_constraint(
        &self,
        table: &mut Table,
        constraint: &Constraint,
    ) -> Result<()> {
        let located = |error| placed(error, constraint.location);
        let (catalog, given) = (self.catalog(), constraint.name.clone());
        if let (Some(name), false) =
            (&given, matches!(constraint.kind, ConstraintKind::ForeignKey(_)))
        {
            require_free_constraint_name(table, name)?;
        }
        match &constraint.kind {
            ConstraintKind::PrimaryKey(_) if table.primary_key.is_some() => {
                return Err(located(multiple_primary_keys(table)));
            }
            ConstraintKind::PrimaryKey(columns) => {
                let key = key_columns(table, columns, "primary key").map_err(located)?;
                // In Phoenix the name is the table's own affair, and most tables use the same.
                let is_another_key = |name: &String| {
                    let holder = catalog.find_relation(table.schema, name);
                    matches!(holder, Some(Relation::PrimaryKey(other)) if other.oid != table.oid)
                };
                let name = given.filter(|name| !is_another_key(name));
                let name = name.unwrap_or_else(|| relation_name(&catalog, table, &[], "pkey"));
                self.give_key(table, PrimaryKey { oid: self.transaction.new_oid(), name }, key)?;
            }
            ConstraintKind::Unique { columns, include, nulls_not_distinct, salt_buckets } => {
                check_width(columns.len() + include.len())?;
                let parts = key_columns(table, columns, "unique")
                    .map_err(located)?
                    .into_iter()
                    .map(|part| IndexPart::ordered(part.column, part.order));
                let labels: Vec<&str> = columns
                    .iter()
                    .map(|column| &column.name)
                    .chain(include)
                    .map(String::as_str)
                    .collect();
                let name = given.unwrap_or_else(|| relation_name(&catalog, table, &labels, "key"));
                let mut index = Index::new(self.transaction.new_oid(), name, parts.collect());
                (index.unique, index.is_constraint, index.nulls_not_distinct) =
                    (true, true, *nulls_not_distinct);
                index.regions = salted(table, *salt_buckets);
                for name in include {
                    index.include.push(key_column(table, name).map_err(located)?.number);
                }
                table.indexes.push(index);
            }
            ConstraintKind::Check(condition) => {
                let bound =
                    bind_expression(&self.names(), &condition.ast, Some(table), Purpose::Check)?;
                let condition = bound.stored(&condition.text);
                let used = table.columns.iter().filter(|column| {
                    condition.columns_used(table.oid).any(|used| used == column.number)
                });
                let used: Vec<&str> = used.map(|column| &*column.name).collect();
                if table.checks.len() >= MAX_CHECKS {
                    let message =
                        format!("a table can have at most {MAX_CHECKS} check constraints");
                    return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
                }
                let labels = if used.len() == 1 { &used[..] } else { &[] };
                let name =
                    given.unwrap_or_else(|| constraint_name(&catalog, table, labels, "check"));
                table.checks.push(Check {
                    oid: self.transaction.new_oid(),
                    name,
                    condition,
                    validated: true,
                });
                // Of several checks that a row breaks, PostgreSQL reports the first by name.
                table.checks.sort_by(|one, other| one.name.cmp(&other.name));
            }
            ConstraintKind::NotNull(column) => {
                let position = column_position(table, column)?;
                let own = &mut table.columns[position];
                if let (Some(given), Some(_)) = (&given, &own.not_null_name) {
                    let subject =
                        format!("\"{given}\" on column \"{column}\" of table \"{}\"", table.name);
                    let message = format!("cannot create not-null constraint {subject}");
                    return fail(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
                }
                (own.not_null, own.not_null_name) = (true, given.or(own.not_null_name.take()));
            }
            ConstraintKind::ForeignKey(_) => {}
        }
        Ok(())
    }

    /// Adds a constraint to a table that may have rows.
    pub(super) async fn add_constraint(&mut self, oid: Oid, constraint: &Constraint) -> Result<()> {
        let old = self.table(oid)?;
        let mut table = Table::clone(&old);
        self.define_constraint(&mut table, constraint)?;
        match &constraint.kind {
            ConstraintKind::PrimaryKey(_) => self.rewrite(table, |_, _| Ok(())).await,
            ConstraintKind::Unique { .. } => {
                let index = table.indexes[old.indexes.len()].oid;
                self.transaction.put(table).await?;
                self.transaction.build_index(index, &*self.evaluator).await
            }
            ConstraintKind::Check(_) if constraint.not_valid => {
                for check in table
                    .checks
                    .iter_mut()
                    .filter(|check| find_constraint(&old, &check.name).is_none())
                {
                    check.validated = false;
                }
                self.transaction.put(table).await
            }
            ConstraintKind::Check(_) | ConstraintKind::NotNull(_) => {
                self.transaction.put(table).await?;
                self.validate_rows(oid).await
            }
            ConstraintKind::ForeignKey(key) => {
                let key = self
                    .define_foreign_key(oid, constraint.name.as_deref(), key, !constraint.not_valid)
                    .await?;
                if constraint.not_valid {
                    Ok(())
                } else {
                    self.transaction.validate_foreign_key(oid, key).await
                }
            }
        }
    }

    pub(super) async fn drop_constraint(
        &mut self,
        oid: Oid,
        name: &str,
        if_exists: bool,
        behavior: DropBehavior,
    ) -> Result<()> {
        let table = self.table(oid)?;
        match table.find_constraint(name) {
            Some(bennu_table::Constraint::NotNull(column, _)) => {
                self.alter_column(oid, &column.name, &ColumnAction::DropNotNull).await
            }
            Some(other) => self.drop_items(&[Item::Member(oid, other.oid())], behavior).await,
            None => self.skip_if(if_exists, absent_constraint(&table, name)),
        }
    }

    pub(super) async fn validate_constraint(&mut self, oid: Oid, name: &str) -> Result<()> {
        let mut table = self.draft(oid)?;
        let constraint =
            find_constraint(&table, name).ok_or_else(|| absent_constraint(&table, name))?;
        if let Some(check) = table.checks.iter_mut().find(|check| check.oid == constraint) {
            check.validated = true;
            self.transaction.put(table).await?;
            self.validate_rows(oid).await
        } else if let Some(key) = table.foreign_keys.iter_mut().find(|key| key.oid == constraint) {
            key.validated = true;
            self.transaction.put(table).await?;
            self.transaction.validate_foreign_key(oid, constraint).await
        } else if table.columns.iter().any(|column| column.oid == constraint) {
            Ok(())
        } else {
            fail(
                SqlState::WRONG_OBJECT_TYPE,
                format!("cannot validate constraint \"{name}\" of relation \"{}\"", table.name),
            )
        }
    }
}
