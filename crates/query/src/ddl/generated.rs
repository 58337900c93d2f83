//! Stored generated columns. The `table` crate computes them whenever it stores a row.

use bennu_binder::{Purpose, bind_expression};
use bennu_syntax::Written;
use bennu_table::{Action, Column, ForeignKey, Table};
use bennu_types::{Result, SqlError, SqlState};
use sqlparser::ast::Expr;

use super::Context;
use super::context::fail;

impl Context<'_> {
    pub(super) fn give_generation(
        &self,
        table: &mut Table,
        position: usize,
        expression: &Written<Expr>,
    ) -> Result<()> {
        let column = &table.columns[position];
        let purpose = Purpose::Generation { column: &column.name, ty: column.ty };
        let bound = bind_expression(&self.names(), &expression.ast, Some(table), purpose)?;
        table.columns[position].generation = Some(bound.stored(&expression.text));
        let mut generated = table.columns.iter().filter(|column| column.generation.is_some());
        match generated.find(|column| generated_from(table, column).is_some()) {
            Some(Column { name, .. }) => Err(SqlError::new(
                SqlState::INVALID_OBJECT_DEFINITION,
                format!("cannot use generated column \"{name}\" in column generation expression"),
            )
            .with_detail("A generated column cannot reference another generated column.")),
            None => Ok(()),
        }
    }

    /// Stores the rows again, after a column has been given another expression.
    pub(super) async fn regenerate(&mut self, table: Table, position: usize) -> Result<()> {
        let keys = self.affected_foreign_keys(&table, &[table.columns[position].number]).await?;
        self.rewrite(table, |_, _| Ok(())).await?;
        for (child, key) in keys {
            self.transaction.validate_foreign_key(child, key).await?;
        }
        Ok(())
    }
}

fn reads(table: &Table, column: &Column, source: &Column) -> bool {
    let mut used = column.generation.iter().flat_map(|sql| sql.columns_used(table.oid));
    used.any(|number| number == source.number)
}

/// The first column that is computed from `source`.
fn generated_from<'a>(table: &'a Table, source: &Column) -> Option<&'a Column> {
    table.columns.iter().find(|column| reads(table, column, source))
}

pub(super) fn require_not_a_source(table: &Table, column: &Column) -> Result<()> {
    let Some(generated) = generated_from(table, column) else { return Ok(()) };
    let message = "cannot alter type of a column used by a generated column";
    Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_detail(format!(
        "Column \"{}\" is used by generated column \"{}\".",
        column.name, generated.name
    )))
}

/// No action of a foreign key may write a generated column.
pub(super) fn require_writable_key(table: &Table, key: &ForeignKey) -> Result<()> {
    let mut columns = key.columns.iter().filter_map(|&number| table.column(number));
    let event = match (key.on_update, key.on_delete) {
        _ if columns.all(|column| column.generation.is_none()) => return Ok(()),
        (Action::Cascade | Action::SetNull | Action::SetDefault, _) => "UPDATE",
        (_, Action::SetNull | Action::SetDefault) => "DELETE",
        _ => return Ok(()),
    };
    fail(
        SqlState::SYNTAX_ERROR,
        format!("invalid ON {event} action for foreign key constraint containing generated column"),
    )
}
