//! VALUES as a query.

use bennu_types::Result;
use sqlparser::ast;

use super::select::check_target_count;
use super::{Derived, Rows, Tail, Target};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, start};
use crate::scope::{Item, ItemKind, fields_of};

/// The length that all the rows have.
pub(crate) fn check_row_lengths(values: &ast::Values) -> Result<usize> {
    let width = values.rows.first().map_or(0, |row| row.content.len());
    let error = match values.rows.iter().find(|row| row.content.len() != width || width == 0) {
        None => return Ok(width),
        Some(row) if row.content.is_empty() => {
            error!(SYNTAX_ERROR, "syntax error at or near \")\"")
                .at(start(row.closing_token.0.span))
        }
        Some(row) => error!(SYNTAX_ERROR, "VALUES lists must all be the same length")
            .at(start(row.opening_token.0.span)),
    };
    Err(error)
}

impl Binder<'_> {
    pub(super) fn values(&mut self, values: &ast::Values, tail: &Tail) -> Result<Rows> {
        if let Some(lock) = tail.locks.first() {
            let strength = super::lock::spelling(lock);
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "FOR {strength} cannot be applied to VALUES"
            ));
        }
        self.in_level(Clause::Values, |binder| {
            let derived = binder.value_rows(values)?;
            if tail.is_empty() {
                return Ok(derived.into_rows());
            }
            let item = Item::new(Some("*VALUES*".to_owned()), ItemKind::Query, derived.attributes);
            binder.level_mut().items.push(item);
            binder.select_all(derived.plan, tail)
        })
    }

    fn value_rows(&mut self, values: &ast::Values) -> Result<Derived> {
        let (width, height) = (check_row_lengths(values)?, values.rows.len());
        check_target_count(width)?;
        let mark = self.mark();
        let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(height)).collect();
        for row in &values.rows {
            for (column, ast) in columns.iter_mut().zip(&row.content) {
                column.push(self.expression(ast)?);
            }
        }
        let mut rows: Vec<_> = (0..height).map(|_| Vec::with_capacity(width)).collect();
        let mut attributes = Vec::with_capacity(width);
        for (column, number) in columns.into_iter().zip(1..) {
            let column = self.unify("VALUES", column)?;
            let first = Target::new(format!("column{number}"), column[0].clone());
            attributes.push(first.attribute(self.new_field(&first.label, first.value.ty)));
            rows.iter_mut().zip(column).for_each(|(row, value)| row.push(value.expr));
        }
        let plan = self.values_plan(rows, fields_of(&attributes).collect(), mark)?;
        Ok(Derived { plan, attributes })
    }
}
