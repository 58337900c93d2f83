//! Expressions and queries that stand alone, most of which the catalog keeps as text.
//!
//! Such text is bound once as it is written, which checks it and records what its names mean, and
//! again at each use, through that record.

use std::sync::Arc;

use bennu_functions::{Volatility, next_identity};
use bennu_syntax::{Name, parse_expression, parse_query};
use bennu_table::{
    Catalog, Column, ColumnNumber, Oid, Relation, RelationUse, Role, StoredSql, Table, View,
};
use bennu_types::{Result, Style, Type};
use datafusion_expr::{Expr, lit};
use sqlparser::ast;

use crate::binder::{Binder, Context, Dependencies};
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, type_name, unlocated};
use crate::expression::{Destination, Typed, label, null};
use crate::names::current_columns;
use crate::parameters::ParameterTypes;
use crate::query::{Position, Tail};
use crate::scope::Item;
use crate::spelling::Spellings;
use crate::{Names, OutputColumn};

/// What an expression is for, which settles its type and what it may contain.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    Default {
        column: &'a str,
        ty: Type,
    },
    Generation {
        column: &'a str,
        ty: Type,
    },
    Check,
    IndexExpression,
    IndexPredicate,
    /// The `WHERE` of a `COPY FROM`.
    CopyCondition,
    /// The new value of a column whose type changes.
    Transform {
        column: &'a str,
        ty: Type,
    },
    /// A value for the parameter `$number` of a prepared statement.
    Argument {
        number: usize,
        ty: Type,
    },
}

#[derive(Clone, Debug)]
pub struct BoundExpression {
    pub expr: Expr,
    /// The type of `expr`. A computed numeric may have a precision that PostgreSQL does not report.
    pub ty: Type,
    /// What the expression would be called as a result column.
    pub name: String,
    /// What `expr` calls each of the table's columns.
    pub row: Vec<String>,
    pub volatility: Volatility,
    /// The table's columns that it reads, in rising order.
    pub columns: Vec<ColumnNumber>,
    /// The table, and the sequences that it names.
    pub relations: Vec<RelationUse>,
    spellings: Spellings,
}

#[derive(Clone, Debug)]
pub struct BoundView {
    pub columns: Vec<OutputColumn>,
    pub relations: Vec<RelationUse>,
    spellings: Spellings,
}

impl BoundExpression {
    /// What the catalog keeps of it; `text` parses to the expression that was bound.
    pub fn stored(&self, text: impl Into<String>) -> StoredSql {
        StoredSql { text: self.spellings.apply(text.into()), relations: self.relations.clone() }
    }
}

impl BoundView {
    /// What the catalog keeps of it; `text` parses to the query that was bound.
    pub fn stored(&self, text: impl Into<String>) -> StoredSql {
        StoredSql { text: self.spellings.apply(text.into()), relations: self.relations.clone() }
    }
}

/// Binds an expression as it is written. `table` need not be in the catalog yet.
pub fn bind_expression(
    names: &Names,
    ast: &ast::Expr,
    table: Option<&Table>,
    purpose: Purpose,
) -> Result<BoundExpression> {
    let mut binder = recording(names);
    if matches!(purpose, Purpose::Argument { .. }) {
        binder.dependencies = None;
    }
    let table = table.filter(|_| !matches!(purpose, Purpose::Default { .. }));
    let table = table.map(|table| Arc::new(table.clone()));
    let own = table.as_ref().map(|table| {
        let columns = current_columns(Relation::Table(table));
        let name = Name { name: table.name.clone(), ..Name::default() };
        binder.note_relation(table.oid, &name, &columns);
        binder.table_item(table, name.name, None, columns)
    });
    let row = own.as_ref().map(Item::row).unwrap_or_default();
    let value = binder.in_level(purpose.clause(), |binder| {
        binder.level_mut().items.extend(own);
        binder.for_purpose(ast, purpose)
    })?;
    Ok(binder.into_expression(value, label(ast), row, table.map(|table| table.oid)))
}

/// Binds a kept expression over a row of `table`, and converts it to `ty` as on assignment.
pub fn bind_stored(
    catalog: &Catalog,
    sql: &StoredSql,
    table: &Table,
    ty: Option<Type>,
) -> Result<BoundExpression> {
    let names = session_free(catalog, table);
    let mut binder = recording(&names);
    let table = Arc::new(table.clone());
    let mut own = binder.table_item(&table, table.name.clone(), None, Vec::new());
    own.name_visible = false;
    let value = binder.stored_expression(sql, Some(&own))?;
    let value = match ty {
        Some(ty) => binder.coerce(value, ty)?,
        None => binder.settle(value)?,
    };
    let bound = binder.into_expression(value, String::new(), own.row(), None);
    let columns = sql.columns_used(table.oid).collect();
    Ok(BoundExpression { columns, relations: sql.relations.clone(), ..bound })
}

/// What a column gets when a write gives it no value. Only a generated column reads the row.
pub fn bind_default(catalog: &Catalog, column: &Column, table: &Table) -> Result<BoundExpression> {
    if let Some(generation) = &column.generation {
        return bind_stored(catalog, generation, table, Some(column.ty));
    }
    let names = session_free(catalog, table);
    let mut binder = recording(&names);
    let value = Typed::new(binder.default_value(column)?, column.ty, NOWHERE);
    Ok(binder.into_expression(value, column.name.clone(), Vec::new(), None))
}

/// Binds the query of a view as it is written.
pub fn bind_view(names: &Names, query: &ast::Query) -> Result<BoundView> {
    let mut binder = recording(names);
    let rows = binder.query_at(query, Position::View, Tail::default())?;
    let columns = binder.finish(rows)?.attributes.into_iter().map(OutputColumn::from).collect();
    let widenings = binder.widenings();
    let (mut relations, spellings) = binder.dependencies.unwrap_or_default().into_parts();
    relations.extend(widenings);
    Ok(BoundView { columns, relations, spellings })
}

/// A view's kept query, with the declared columns that its dynamic ones mean by now.
pub fn rebind_view(names: &Names, view: &View) -> Result<StoredSql> {
    let (mut binder, mut sql) = (Binder::new(names, ParameterTypes::none()), view.query.clone());
    let rows = binder.in_stored(&sql, |binder| binder.query(&parse_query(&sql.text)?))?;
    if rows.targets.len() < view.columns.len() {
        return Err(error!(DUPLICATE_COLUMN, "two of its columns would be the same one"));
    }
    sql.relations.retain(|used| !used.is_widening());
    sql.relations.extend(binder.widenings());
    Ok(sql)
}

fn recording(names: &Names) -> Binder<'_> {
    let mut binder = Binder::new(names, ParameterTypes::none());
    binder.dependencies = Some(Dependencies::default());
    binder
}

/// Kept text needs no search path, and must mean the same to every session.
fn session_free(catalog: &Catalog, table: &Table) -> Names {
    Names {
        catalog: catalog.clone(),
        database: catalog.schema(table.schema).map_or(Oid(0), |schema| schema.database),
        role: Role::FIRST,
        search_path: Arc::default(),
        style: Style::default(),
        system_views: &[],
    }
}

impl Dependencies {
    fn into_parts(self) -> (Vec<RelationUse>, Spellings) {
        let used = |oid| self.uses.get(&oid).into_iter().flatten().copied().collect();
        let referents = self.referents.into_iter();
        let complete = |referent: RelationUse| {
            let needs_key = self.keys.contains(&referent.oid);
            RelationUse { used: used(referent.oid), needs_key, ..referent }
        };
        (referents.map(complete).collect(), self.spellings)
    }
}

impl Purpose<'_> {
    fn clause(self) -> Clause {
        match self {
            Purpose::Default { .. } => Clause::Default,
            Purpose::Generation { .. } => Clause::Generation,
            Purpose::Check => Clause::Check,
            Purpose::IndexExpression => Clause::IndexExpression,
            Purpose::IndexPredicate => Clause::IndexPredicate,
            Purpose::CopyCondition => Clause::CopyCondition,
            Purpose::Transform { .. } => Clause::Transform,
            Purpose::Argument { .. } => Clause::Argument,
        }
    }
}

impl Binder<'_> {
    fn widenings(&self) -> Vec<RelationUse> {
        let widened = self.widened.iter();
        widened
            .map(|(oid, own)| RelationUse::widening(*oid, own.iter().copied().collect()))
            .collect()
    }

    fn for_purpose(&mut self, ast: &ast::Expr, purpose: Purpose) -> Result<Typed> {
        let value = self.expression(ast)?;
        let (from, location) = (type_name(value.ty), value.location);
        match purpose {
            Purpose::Default { column, ty } => {
                self.assign(value, Destination { column, ty }, "default expression")
            }
            Purpose::Generation { column, ty } => {
                let value = self.assign(value, Destination { column, ty }, "default expression")?;
                if self.volatility != Volatility::Immutable {
                    let message = "generation expression is not immutable";
                    return Err(error!(INVALID_OBJECT_DEFINITION, "{message}"));
                }
                Ok(value)
            }
            Purpose::Check => self.require(value, Type::Bool, "CHECK"),
            Purpose::CopyCondition => self.require(value, Type::Bool, "WHERE"),
            Purpose::IndexExpression => {
                self.require_immutable("index expression")?;
                self.settle(value)
            }
            Purpose::IndexPredicate => {
                self.require_immutable("index predicate")?;
                self.require(value, Type::Bool, "WHERE")
            }
            Purpose::Transform { column, ty } => self.try_assign(value, ty)?.ok_or_else(|| {
                let (what, to) =
                    (format!("result of USING clause for column \"{column}\""), type_name(ty));
                error!(DATATYPE_MISMATCH, "{what} cannot be cast automatically to type {to}")
                    .with_hint("You might need to add an explicit cast.")
            }),
            Purpose::Argument { number, ty } => self.try_assign(value, ty)?.ok_or_else(|| {
                let (what, to) = (format!("parameter ${number} of type {from}"), type_name(ty));
                error!(DATATYPE_MISMATCH, "{what} cannot be coerced to the expected type {to}")
                    .with_hint("You will need to rewrite or cast the expression.")
                    .at(location)
            }),
        }
    }

    fn require_immutable(&self, place: &str) -> Result<()> {
        if self.volatility == Volatility::Immutable {
            return Ok(());
        }
        Err(error!(INVALID_OBJECT_DEFINITION, "functions in {place} must be marked IMMUTABLE"))
    }

    fn into_expression(
        self,
        value: Typed,
        name: String,
        row: Vec<String>,
        table: Option<Oid>,
    ) -> BoundExpression {
        let (relations, spellings) = self.dependencies.unwrap_or_default().into_parts();
        let own = relations.iter().find(|relation| Some(relation.oid) == table);
        let columns = own.map(|own| own.used.clone()).unwrap_or_default();
        let (Typed { expr, ty, .. }, volatility) = (value, self.volatility);
        BoundExpression { expr, ty, name, row, volatility, columns, relations, spellings }
    }

    /// Binds kept text, which sees nothing of the statement that uses it.
    pub fn in_stored<T>(
        &mut self,
        sql: &StoredSql,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let context =
            Context { is_kept: true, referents: sql.relations.clone(), ..Context::default() };
        let outer = (std::mem::replace(&mut self.context, context), self.dependencies.take());
        let bound = self.repeated(bind);
        (self.context, self.dependencies) = outer;
        bound.map_err(unlocated)
    }

    /// A kept expression, over the same row as `own`, which is a table.
    pub fn stored_expression(&mut self, sql: &StoredSql, own: Option<&Item>) -> Result<Typed> {
        let item = own.and_then(|own| {
            let (table, fields) = own.table()?;
            let referent = sql.relations.iter().find(|referent| referent.oid == table.oid)?;
            let name = referent.written.last()?.clone();
            Some(Item::of_table(table, fields.to_vec(), name, None, referent.columns.clone()))
        });
        let value = self.in_stored(sql, |binder| {
            binder.in_level(Clause::Check, |binder| {
                binder.level_mut().items.extend(item);
                binder.expression(&parse_expression(&sql.text)?)
            })
        })?;
        Ok(Typed { location: NOWHERE, ..value })
    }

    /// The column's default, the next value of its identity, or NULL.
    pub fn default_value(&mut self, column: &Column) -> Result<Expr> {
        let destination = Destination { column: &column.name, ty: column.ty };
        let assign = |binder: &mut Self, value| {
            Ok(binder.assign(value, destination, "default expression")?.expr)
        };
        match (&column.identity, &column.default) {
            (Some(identity), _) => {
                let next = next_identity();
                self.note_volatility(next.volatility());
                let sequence = lit(identity.sequence.0.to_string());
                assign(self, Typed::new(next.expr(vec![sequence]), next.returns(), NOWHERE))
            }
            (None, Some(sql)) => {
                let value = self.stored_expression(sql, None)?;
                // A bare literal is only read now, and must not be read in the session's style.
                self.in_stored(sql, |binder| assign(binder, value))
            }
            (None, None) => null(column.ty),
        }
    }
}
