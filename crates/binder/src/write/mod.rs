//! INSERT, UPSERT, UPDATE and DELETE: what they share.

mod assignment;
mod change;
mod conflict;
mod insert;
mod target;

use bennu_types::{Result, SqlError};
use datafusion_expr::Expr;
use sqlparser::ast;

pub(crate) use self::target::WriteTarget;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::error;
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

fn generated_always(message: String, column: &bennu_table::Column) -> SqlError {
    let kind = match column.generation {
        Some(_) => "a generated column",
        None => "an identity column defined as GENERATED ALWAYS",
    };
    error!(GENERATED_ALWAYS, "{message}")
        .with_detail(format!("Column \"{}\" is {kind}.", column.name))
}

impl Binder<'_> {
    pub fn write(&mut self, statement: &ast::Statement) -> Result<Outcome> {
        match statement {
            ast::Statement::Insert(insert) => self.insert(insert),
            ast::Statement::Update(update) => self.in_level(Clause::From, |it| it.update(update)),
            ast::Statement::Delete(delete) => self.in_level(Clause::From, |it| it.delete(delete)),
            ast::Statement::Merge(_) => Err(SqlError::unsupported("MERGE")),
            _ => Err(SqlError::unsupported("this kind of statement")),
        }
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
        let own = self.row_like(own, true)?;
        let other = Item { nullable: true, ..self.row_like(other, false)? };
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
        } else if let Some(column) = self.level().items[0].row().first() {
            self.needs.note_read(column);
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
