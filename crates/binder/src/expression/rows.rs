//! Comparisons of row values, which become comparisons of their fields.

use bennu_types::{Result, SqlError};
use datafusion_expr::{Expr, Operator};
use sqlparser::ast::{self, Spanned};

use super::Typed;
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, refuse, start};
use crate::plans;
use crate::query::MAX_TARGETS;

pub(crate) fn unparenthesized(mut ast: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = ast {
        ast = inner;
    }
    ast
}

/// The fields of `(a, b)` or `ROW(a, b)`.
pub(crate) fn row_fields(ast: &ast::Expr) -> Option<&[ast::Expr]> {
    match unparenthesized(ast) {
        ast::Expr::Tuple(fields) => Some(fields),
        _ => None,
    }
}

/// Compares two rows of `width` fields, given a way to compare one pair of their fields.
pub(super) fn compare_fields(
    width: usize,
    operator: Operator,
    mut compare: impl FnMut(usize, Operator) -> Result<Expr>,
) -> Result<Expr> {
    let Some(last) = width.checked_sub(1) else {
        return Err(error!(FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length"));
    };
    if width > MAX_TARGETS {
        let message = format!("ROW expressions can have at most {MAX_TARGETS} entries");
        return Err(error!(TOO_MANY_COLUMNS, "{message}"));
    }
    let mut all = |connective| {
        let tests = (0..width).map(|position| compare(position, operator));
        Ok(plans::connect(tests.collect::<Result<_>>()?, connective))
    };
    let strict = match operator {
        Operator::Eq | Operator::IsNotDistinctFrom => return all(Operator::And),
        Operator::NotEq | Operator::IsDistinctFrom => return all(Operator::Or),
        Operator::Lt | Operator::LtEq => Operator::Lt,
        _ => Operator::Gt,
    };
    (0..last).rev().try_fold(compare(last, operator)?, |rest, position| {
        Ok(compare(position, strict)?.or(compare(position, Operator::Eq)?.and(rest)))
    })
}

impl Binder<'_> {
    pub(super) fn row_comparison(
        &mut self,
        left: &[ast::Expr],
        operator: Operator,
        right: &ast::Expr,
    ) -> Result<Typed> {
        let right = match unparenthesized(right) {
            ast::Expr::Tuple(fields) => fields,
            ast::Expr::Subquery(query) => return self.row_against_subquery(left, operator, query),
            _ => return Err(SqlError::unsupported("comparing a row with a single value")),
        };
        if left.len() != right.len() {
            let location = left.first().map_or(NOWHERE, |first| start(first.span()));
            return Err(
                error!(SYNTAX_ERROR, "unequal number of entries in row expressions").at(location)
            );
        }
        let effects = self.effects;
        let is_ordering =
            matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        let expr = self.repeated(|binder| {
            compare_fields(left.len(), operator, |position, operator| {
                Ok(binder.comparison(&left[position], operator, &right[position])?.expr)
            })
        })?;
        refuse([(
            is_ordering && self.effects > effects,
            "ordering rows that call volatile functions",
        )])?;
        Ok(Typed::boolean(expr, NOWHERE))
    }
}
