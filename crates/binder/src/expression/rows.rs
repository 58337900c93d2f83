//! Comparisons of row values, which become comparisons of their fields.

use bennu_types::{Location, Result, SqlError};
use datafusion_expr::{Expr, Operator};
use sqlparser::ast::{self, Spanned};

use super::{Typed, is_expansion};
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

/// The fields of `(a, b)` or `ROW(a, b)`, unless a `*` hides their number.
pub(crate) fn row_fields(ast: &ast::Expr) -> Option<&[ast::Expr]> {
    match unparenthesized(ast) {
        ast::Expr::Tuple(fields) if !fields.iter().any(is_expansion) => Some(fields),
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

fn unequal_rows(location: Location) -> SqlError {
    error!(SYNTAX_ERROR, "unequal number of entries in row expressions").at(location)
}

impl Binder<'_> {
    /// `(a, b) OVERLAPS (c, d)`.
    pub(super) fn overlaps(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Typed> {
        let mut ends = Vec::new();
        for (period, side) in [(left, "left"), (right, "right")] {
            let problem = match row_fields(period) {
                Some(fields @ [_, _]) => {
                    ends.extend(self.expressions(fields)?);
                    continue;
                }
                Some(_) => {
                    format!("wrong number of parameters on {side} side of OVERLAPS expression")
                }
                None => "syntax error at or near \"OVERLAPS\"".to_owned(),
            };
            return Err(error!(SYNTAX_ERROR, "{problem}").at(start(period.span())));
        }
        let location = ends[0].location;
        self.scalar_call("overlaps", ends, location).map_err(|error| error.at(location))
    }

    fn expanded_comparison(
        &mut self,
        left: &[ast::Expr],
        operator: Operator,
        right: &[ast::Expr],
    ) -> Result<Typed> {
        let effects = self.effects;
        let (left, right) = (self.row_values(left)?, self.row_values(right)?);
        refuse([(
            self.effects > effects,
            "comparing rows that have a * and call volatile functions",
        )])?;
        let location = left.first().map_or(NOWHERE, |first| first.location);
        if left.len() != right.len() {
            return Err(unequal_rows(location));
        }
        let expr = compare_fields(left.len(), operator, |position, operator| {
            self.compare(left[position].clone(), operator, right[position].clone())
        })?;
        Ok(Typed::boolean(expr, location))
    }

    pub(super) fn row_comparison(
        &mut self,
        left: &[ast::Expr],
        operator: Operator,
        right: &ast::Expr,
    ) -> Result<Typed> {
        let right = match unparenthesized(right) {
            ast::Expr::Tuple(fields) if left.iter().chain(fields).any(is_expansion) => {
                return self.expanded_comparison(left, operator, fields);
            }
            ast::Expr::Tuple(fields) => fields,
            ast::Expr::Subquery(query) if !left.iter().any(is_expansion) => {
                return self.row_against_subquery(left, operator, query);
            }
            ast::Expr::Subquery(_) => {
                return Err(SqlError::unsupported("comparing a subquery with a row that has a *"));
            }
            _ => {
                let (left, right) = (self.row(left)?, self.expression(right)?);
                let location = left.location;
                return Ok(Typed::boolean(
                    self.compare(left, operator, right).map_err(|error| error.at(location))?,
                    location,
                ));
            }
        };
        if left.len() != right.len() {
            return Err(unequal_rows(left.first().map_or(NOWHERE, |first| start(first.span()))));
        }
        let effects = self.effects;
        let is_ordering =
            matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        let bind = |binder: &mut Self| {
            compare_fields(left.len(), operator, |position, operator| {
                Ok(binder.comparison(&left[position], operator, &right[position])?.expr)
            })
        };
        // An IN list binds the left row again for each of its own, which for bare columns is no
        // more work than its text.
        let is_column = |field: &ast::Expr| {
            matches!(field, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))
        };
        let expr = match !is_ordering && left.iter().all(is_column) {
            true => bind(self)?,
            false => self.repeated(bind)?,
        };
        refuse([(
            is_ordering && self.effects > effects,
            "ordering rows that call volatile functions",
        )])?;
        Ok(Typed::boolean(expr, NOWHERE))
    }
}
