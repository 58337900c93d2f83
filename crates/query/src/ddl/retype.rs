//! Changing the types of columns, all in one rewrite so that each `USING` sees the old row.

use std::sync::Arc;

use bennu_binder::{Purpose, bind_default, bind_expression, bind_stored};
use bennu_functions::Volatility;
use bennu_syntax::{ColumnAction, SequenceOptions, TableAction, Written, parse_expression};
use bennu_table::{
    Column, ColumnNumber, Index, Object, Oid, PartSource, Regions, RowExpression, StoredSql, Table,
    TableLock,
};
use bennu_types::cast::cast;
use bennu_types::{Fit, PhoenixType, Result, SqlError, SqlState, Type, Value, quote_identifier};
use sqlparser::ast::{self, Expr};

use super::Context;
use super::column::{check_column_type, require_identity_type, written};
use super::context::{column_position, fail, first_repeated};
use super::dependency::Item;
use super::foreign_key::require_comparable;
use super::generated::require_not_a_source;
use super::index::require_order;
use crate::system::{ClassFit, class_fit};

pub(super) struct NewType<'a> {
    column: &'a str,
    ty: Type,
    narrowed: Option<PhoenixType>,
    using: Option<&'a Written<Expr>>,
}

impl<'a> NewType<'a> {
    pub fn of(action: &'a TableAction) -> Option<Self> {
        let TableAction::AlterColumn {
            name,
            action: ColumnAction::SetType { ty, narrowed, using },
        } = action
        else {
            return None;
        };
        Some(NewType { column: name, ty: *ty, narrowed: *narrowed, using: using.as_ref() })
    }
}

/// Whether every value of one type is, with the same bytes, a value of the other.
fn only_widens(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Varchar(Some(old)), Type::Varchar(Some(new))) => old <= new,
        (Type::Varchar(_) | Type::Text, Type::Varchar(None) | Type::Text) => true,
        _ => from == to,
    }
}

/// An operator class goes if it does not suit its part's new type.
fn check_key_types(table: &mut Table) -> Result<()> {
    let retyped = table.clone();
    let key = retyped.key_as_index();
    let mut parts = key.iter().chain(&retyped.indexes).flat_map(|index| &index.parts);
    parts.try_for_each(|part| require_order(retyped.type_of(part)))?;
    for Index { operator_classes, parts, .. } in &mut table.indexes {
        operator_classes.retain(|(position, name)| {
            matches!(class_fit(name, retyped.type_of(&parts[*position])), ClassFit::Alternative)
        });
    }
    Ok(())
}

fn cast_text(expression: &str, ty: Type) -> String {
    format!("CAST(({expression}) AS {})", plain_name(ty))
}

/// A name that implies no length.
fn plain_name(ty: Type) -> String {
    format!("\"{}\"{}", ty.scalar().internal_name(), if ty.is_array() { "[]" } else { "" })
}

impl Context<'_> {
    pub(super) async fn retype(&mut self, oid: Oid, changes: &[NewType<'_>]) -> Result<()> {
        if let Some(name) = first_repeated(changes.iter().map(|change| change.column)) {
            return fail(
                SqlState::FEATURE_NOT_SUPPORTED,
                format!("cannot alter type of column \"{name}\" twice"),
            );
        }
        let old = self.table(oid)?;
        let mut table = Table::clone(&old);
        let (mut changed, mut conversions) = (Vec::new(), Vec::new());
        for change in changes {
            let position = column_position(&old, change.column)?;
            let column = &old.columns[position];
            check_column_type(&column.name, change.ty)?;
            require_not_a_source(&old, column)?;
            if column.generation.is_some() && change.using.is_some() {
                let message = "cannot specify USING when altering type of generated column";
                return fail(SqlState::INVALID_COLUMN_DEFINITION, message);
            }
            let conversion = self.conversion(&old, column, change)?;
            self.require_no_view_of(oid, column)?;
            if let Some(identity) = column.identity {
                require_identity_type(change.ty)?;
                let options = SequenceOptions { ty: Some(change.ty), ..SequenceOptions::default() };
                self.change_sequence(identity.sequence, &options).await?;
            }
            self.retype_column(&old, &mut table.columns[position], change.ty)?;
            table.columns[position].narrowed = change.narrowed;
            changed.push(column.number);
            let narrows = change.narrowed.is_some_and(|new| Some(new) != column.narrowed);
            if change.using.is_some() || narrows || !only_widens(column.ty, change.ty) {
                conversions.push((position, change.ty, conversion));
            }
        }
        let reads_expressions = self.rebind_expressions(&mut table, &changed)?;
        check_key_types(&mut table)?;
        let foreign_keys = self.affected_foreign_keys(&table, &changed).await?;
        if conversions.is_empty() && !reads_expressions {
            return self.transaction.put(table).await;
        }
        self.convert_split_points(&old, &mut table)?;
        let convert = |old_row: &[Value], row: &mut [Value]| {
            conversions.iter().try_for_each(|(position, ty, conversion)| {
                row[*position] = ty.fit(conversion.evaluate(old_row)?, Fit::Assignment)?;
                Ok(())
            })
        };
        self.rewrite(table, convert).await?;
        for (child, key) in foreign_keys {
            self.transaction.validate_foreign_key(child, key).await?;
        }
        Ok(())
    }

    /// Yields values of the new type that have yet to be fitted to its length or precision.
    fn conversion(
        &self,
        table: &Table,
        column: &Column,
        change: &NewType<'_>,
    ) -> Result<Arc<dyn RowExpression>> {
        let names = self.names();
        let name = quote_identifier(&column.name);
        let source = change.using.cloned().map_or_else(|| written(name.to_string()), Ok)?;
        let target = change.ty.unconstrained();
        let purpose = Purpose::Transform { column: &column.name, ty: target };
        bind_expression(&names, &source.ast, Some(table), purpose).map_err(|error| match change
            .using
        {
            None if error.state == SqlState::DATATYPE_MISMATCH => {
                let message = format!(
                    "column \"{}\" cannot be cast automatically to type {target}",
                    column.name
                );
                SqlError::new(error.state, message).with_hint(format!(
                    "You might need to specify \"USING {name}::{}\".",
                    change.ty
                ))
            }
            _ => error,
        })?;
        let explicit = written(cast_text(&source.text, target))?;
        let bound = bind_expression(&names, &explicit.ast, Some(table), purpose)?;
        self.evaluator.expression(&bound.stored(&explicit.text), table)
    }

    fn require_no_view_of(&self, table: Oid, column: &Column) -> Result<()> {
        let names = self.names();
        let reads_it = |object: &&Object| matches!(object, Object::View(view) if view.query.columns_used(table).any(|used| used == column.number));
        let Some(view) = names.catalog.dependents(table).find(reads_it) else { return Ok(()) };
        let detail = format!(
            "rule _RETURN on {} depends on column \"{}\"",
            Item::Relation(view.oid()).describe(&names),
            column.name
        );
        Err(SqlError::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            "cannot alter type of a column used by a view or rule",
        )
        .with_detail(detail))
    }

    fn retype_column(&self, table: &Table, column: &mut Column, ty: Type) -> Result<()> {
        let old_type = std::mem::replace(&mut column.ty, ty);
        let Some(default) = &mut column.default else { return Ok(()) };
        // A bare string was read as the old type, and must not be read anew as another.
        if matches!(parse_expression(&default.text)?, Expr::Value(literal) if matches!(literal.value, ast::Value::SingleQuotedString(_)))
        {
            default.text = format!("{}::{}", default.text, plain_name(old_type));
        }
        bind_default(&self.catalog(), column, table).map(drop).map_err(|error| {
            let message = format!(
                "default for column \"{}\" cannot be cast automatically to type {}",
                column.name,
                ty.unconstrained()
            );
            SqlError::new(error.state, message)
        })
    }

    /// Binds the table's checks and indexes to the new types. True if any reads a changed column.
    fn rebind_expressions(&self, table: &mut Table, changed: &[ColumnNumber]) -> Result<bool> {
        let (catalog, retyped) = (self.catalog(), table.clone());
        let immutable =
            |sql: &StoredSql, ty, place: &str| match bind_stored(&catalog, sql, &retyped, ty)? {
                bound if bound.volatility == Volatility::Immutable => Ok(bound.ty),
                _ => fail(
                    SqlState::INVALID_OBJECT_DEFINITION,
                    format!("functions in index {place} must be marked IMMUTABLE"),
                ),
            };
        for check in &table.checks {
            bind_stored(&catalog, &check.condition, &retyped, Some(Type::Bool))?;
        }
        for index in &mut table.indexes {
            for part in &mut index.parts {
                if let PartSource::Expression { sql, ty } = &mut part.source {
                    *ty = immutable(sql, None, "expression")?;
                }
            }
            if let Some(predicate) = &index.predicate {
                immutable(predicate, Some(Type::Bool), "predicate")?;
            }
        }
        Ok(table
            .stored_sql()
            .flat_map(|sql| sql.columns_used(retyped.oid))
            .any(|used| changed.contains(&used)))
    }

    /// Checks the types of the foreign keys on either side, and lists those to validate again.
    pub(super) async fn affected_foreign_keys(
        &mut self,
        table: &Table,
        changed: &[ColumnNumber],
    ) -> Result<Vec<(Oid, Oid)>> {
        let touches =
            |columns: &[ColumnNumber]| columns.iter().any(|column| changed.contains(column));
        let outgoing = table.foreign_keys.iter().filter(|key| touches(&key.columns));
        let mut keys: Vec<_> = outgoing.map(|key| (table.oid, key.clone())).collect();
        let catalog = self.catalog();
        let incoming =
            catalog.foreign_keys_to(table.oid).filter(|(_, key)| touches(&key.parent_columns));
        keys.extend(incoming.map(|(child, key)| (child.oid, key.clone())));
        for (child, key) in &keys {
            self.lock(
                if *child == table.oid { key.parent } else { *child },
                TableLock::AccessExclusive,
            )
            .await?;
            let newest = |oid| if oid == table.oid { Ok(table.clone()) } else { self.draft(oid) };
            require_comparable(&newest(*child)?, key, &newest(key.parent)?)?;
        }
        Ok(keys
            .into_iter()
            .filter(|(_, key)| key.validated)
            .map(|(child, key)| (child, key.oid))
            .collect())
    }

    /// A point that has no value in the new types is left out, which joins two regions.
    fn convert_split_points(&self, old: &Table, new: &mut Table) -> Result<()> {
        if !matches!(old.regions, Regions::Split(_)) {
            return Ok(());
        }
        let convert = |point: &Vec<Value>| -> Option<Vec<Value>> {
            let values = point.iter().zip(&old.key).map(|(value, part)| {
                let (from, to) = (old.column(part.column)?.ty, new.column(part.column)?.ty);
                cast(value, from, to, Fit::Assignment, &self.names.style).ok()
            });
            values.collect()
        };
        let points: Vec<_> = old.split_points()?.iter().filter_map(convert).collect();
        new.split_on(&points)
    }
}
