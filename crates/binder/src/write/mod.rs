//! INSERT, UPSERT, UPDATE and DELETE: what they share.

mod assignment;
mod change;
mod conflict;
mod insert;

use std::sync::Arc;

use bennu_syntax::{Name, identifier};
use bennu_table::{Relation, Table};
use bennu_types::{Location, Result, SqlError};
use datafusion_expr::Expr;
use sqlparser::ast;

use crate::TableUse;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, start};
use crate::names::current_columns;
use crate::scope::{Attribute, Item};
use crate::statement::Outcome;

/// The expressions of RETURNING, and the columns that they make.
#[derive(Default)]
struct Returning {
    exprs: Vec<Expr>,
    attributes: Option<Vec<Attribute>>,
    /// Empty unless the expressions use it.
    other_row: Vec<String>,
}

/// The position of a column that a write names, and the place of the name.
fn written_column(table: &Table, name: &ast::ObjectName) -> Result<(usize, Location)> {
    let mut parts = name.0.iter().filter_map(|part| part.as_ident());
    let first = parts.next().ok_or_else(|| SqlError::unsupported("a computed name"))?;
    let (column, location) = (identifier(first), start(first.span));
    let error = match (table.position_of(&column), parts.next().map(identifier)) {
        (Some(position), None) => return Ok((position, location)),
        (None, _) => {
            error!(
                UNDEFINED_COLUMN,
                "column \"{column}\" of relation \"{}\" does not exist", table.name
            )
        }
        (Some(position), Some(field)) => error!(
            DATATYPE_MISMATCH,
            "cannot assign to field \"{field}\" of column \"{column}\" because its type {} is not a composite type",
            table.columns[position].ty
        ),
    };
    Err(error.at(location))
}

fn generated_always(message: String, column: &bennu_table::Column) -> SqlError {
    let kind = match column.generation {
        Some(_) => "a generated column",
        None => "an identity column defined as GENERATED ALWAYS",
    };
    error!(GENERATED_ALWAYS, "{message}")
        .with_detail(format!("Column \"{}\" is {kind}.", column.name))
}

impl Binder<'_> {
    pub fn write(&mut self, statement: &ast::Statement, upsert: bool) -> Result<Outcome> {
        match statement {
            ast::Statement::Insert(insert) => self.insert(insert, upsert),
            ast::Statement::Update(update) => self.in_level(Clause::From, |it| it.update(update)),
            ast::Statement::Delete(delete) => self.in_level(Clause::From, |it| it.delete(delete)),
            ast::Statement::Merge(_) => Err(SqlError::unsupported("MERGE")),
            _ => Err(SqlError::unsupported("this kind of statement")),
        }
    }

    /// The table that a statement writes. A WITH item of the same name does not hide it.
    fn written_table(
        &mut self,
        name: &ast::ObjectName,
        alias: Option<&ast::Ident>,
    ) -> Result<(Arc<Table>, Item)> {
        let name = Name::from_ast(name)?;
        let error = match self.relation(&name)? {
            (Relation::Table(table), columns) => {
                self.note_table(table, TableUse::Write);
                let item = self.table_item(table, name.name, alias.map(identifier), columns);
                return Ok((Arc::clone(table), item));
            }
            (Relation::View(_), _) => SqlError::unsupported("writing to a view"),
            (Relation::Sequence(_), _) => {
                error!(WRONG_OBJECT_TYPE, "cannot change sequence \"{}\"", name.name)
            }
            (Relation::Index(..) | Relation::PrimaryKey(_), _) => {
                error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", name.name)
                    .with_detail("This operation is not supported for indexes.")
            }
        };
        Err(error.at(name.location.unwrap_or(NOWHERE)))
    }

    /// The table is the level's first item. `own` and `other` are `old` and `new` in some order: the
    /// first is a second name for the row that the table's name means.
    fn returning(
        &mut self,
        items: Option<&[ast::SelectItem]>,
        [own, other]: [&str; 2],
    ) -> Result<Returning> {
        let Some(items) = items else { return Ok(Returning::default()) };
        let (count, mark) = (self.level().items.len(), self.mark());
        let (table, fields) = self.level().items[0]
            .table()
            .ok_or_else(|| SqlError::internal("a write has no table"))?;
        let (table, fields) = (Arc::clone(table), fields.to_vec());
        let columns = current_columns(Relation::Table(&table));
        let own = Item::of_table(&table, fields, own.to_owned(), None, columns.clone());
        let other =
            Item { nullable: true, ..self.table_item(&table, other.to_owned(), None, columns) };
        let mut other_row = other.row();
        for version in [own, other] {
            if self.level().items.iter().all(|item| item.name != version.name) {
                let version = Item {
                    relation: None,
                    columns_visible: false,
                    is_row_version: true,
                    ..version
                };
                self.level_mut().items.push(version);
            }
        }
        let targets = self.in_clause(Clause::Returning, |binder| binder.select_list(items))?;
        self.level_mut().items.truncate(count);
        if !self.references_since(mark).any(|used| other_row.contains(used.field.name())) {
            other_row.clear();
        }
        if targets.is_empty() {
            return Err(error!(SYNTAX_ERROR, "RETURNING must have at least one column"));
        }
        let (mut exprs, mut attributes) = (Vec::new(), Vec::new());
        for mut target in targets {
            target.value = self.settle(target.value)?;
            attributes.push(target.attribute(self.new_field(&target.label, target.value.ty)));
            exprs.push(target.value.expr);
        }
        Ok(Returning { exprs, attributes: Some(attributes), other_row })
    }
}
