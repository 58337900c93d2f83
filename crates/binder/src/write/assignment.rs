//! The SET list of UPDATE and of ON CONFLICT DO UPDATE.

use bennu_table::Column;
use bennu_types::{Location, Result, SqlError};
use datafusion_expr::Expr;
use sqlparser::ast::{self, AssignmentTarget, FunctionArg, FunctionArgExpr};

use super::generated_always;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse};
use crate::expression::{Destination, Typed, is_default, row_fields, unparenthesized};
use crate::plans;
use crate::query::Rows;

fn check_count(columns: usize, values: usize, location: Location) -> Result<()> {
    if columns == values {
        return Ok(());
    }
    Err(error!(SYNTAX_ERROR, "number of columns does not match number of values").at(location))
}

pub(super) fn part_set_to_default() -> SqlError {
    error!(FEATURE_NOT_SUPPORTED, "cannot set an array element to DEFAULT")
}

/// The subscripts after the column in the target of an assignment.
pub(super) fn subscripts(target: &ast::ObjectName) -> Option<&[ast::AccessExpr]> {
    let ast::ObjectNamePart::Function(marked) = target.0.last()? else { return None };
    match marked.args.first()? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::CompoundFieldAccess {
            access_chain,
            ..
        })) => Some(access_chain),
        _ => None,
    }
}

impl Binder<'_> {
    /// The new values, by position in the row of the level's first item.
    pub(super) fn assignments(&mut self, list: &[ast::Assignment]) -> Result<Vec<(usize, Expr)>> {
        let mut assignments: Vec<(usize, Expr)> = Vec::with_capacity(list.len());
        let mut set_in_parts = Vec::new();
        for ast::Assignment { target, value } in list {
            let names = match target {
                AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
                AssignmentTarget::Tuple(names) => names,
            };
            let columns =
                names.iter().map(|name| self.written_column(&self.level().items[0], name));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let location = columns.first().map_or(NOWHERE, |first| first.1);
            let values = self.in_clause(Clause::Set, |binder| match target {
                AssignmentTarget::ColumnName(_) => Ok(vec![binder.unless_default(value)?]),
                AssignmentTarget::Tuple(_) => binder.assigned_row(value, names.len(), location),
            })?;
            for (((position, location), name), mut value) in
                columns.into_iter().zip(names).zip(values)
            {
                let column = &self.level().items[0].column(position)?.into_owned();
                let path = subscripts(name);
                let earlier = assignments.iter().position(|(earlier, _)| *earlier == position);
                if earlier.is_some() && (path.is_none() || !set_in_parts.contains(&position)) {
                    let message =
                        format!("multiple assignments to same column \"{}\"", column.name);
                    return Err(error!(SYNTAX_ERROR, "{message}"));
                }
                if let Some(path) = path {
                    let part = value.ok_or_else(|| part_set_to_default().at(location))?;
                    let old = match earlier {
                        Some(earlier) => assignments.remove(earlier).1,
                        None => Expr::Column(datafusion_common::Column::new_unqualified(
                            self.level().items[0].row().swap_remove(position),
                        )),
                    };
                    let old = Typed::new(old, column.ty, location);
                    let new = self.in_clause(Clause::Set, |binder| {
                        binder.with_part_set(old, &column.name, path, part)
                    });
                    value = Some(new.map_err(|error| error.at(location))?);
                    set_in_parts.push(position);
                }
                assignments.push((position, self.new_value(column, value)?));
            }
        }
        Ok(assignments)
    }

    /// `None` for DEFAULT.
    pub(super) fn unless_default(&mut self, ast: &ast::Expr) -> Result<Option<Typed>> {
        if is_default(ast) { Ok(None) } else { self.expression(ast).map(Some) }
    }

    fn new_value(&mut self, column: &Column, value: Option<Typed>) -> Result<Expr> {
        let Some(value) = value else { return self.default_value(column) };
        let (name, ty) = (&column.name, column.ty);
        let value = self.assign(value, Destination { column: name, ty }, "expression")?;
        if column.generation.is_some() || column.identity.is_some_and(|identity| identity.always) {
            return Err(generated_always(
                format!("column \"{name}\" can only be updated to DEFAULT"),
                column,
            ));
        }
        Ok(value.expr)
    }

    fn assigned_row(
        &mut self,
        ast: &ast::Expr,
        width: usize,
        location: Location,
    ) -> Result<Vec<Option<Typed>>> {
        if let ast::Expr::Tuple(fields) = unparenthesized(ast)
            && row_fields(ast).is_none()
        {
            let values = self.row_values(fields)?;
            check_count(width, values.len(), location)?;
            return Ok(values.into_iter().map(Some).collect());
        }
        if let Some(fields) = row_fields(ast) {
            check_count(width, fields.len(), location)?;
            return fields.iter().map(|field| self.unless_default(field)).collect();
        }
        let ast::Expr::Subquery(query) = unparenthesized(ast) else {
            let message =
                "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}").at(location));
        };
        let effects = self.effects;
        let field = |position| {
            self.repeated(|binder| binder.subquery_field(query, position, width, location))
                .map(Some)
        };
        let fields = (0..width).map(field).collect::<Result<_>>()?;
        refuse([(
            width > 1 && self.effects > effects,
            "assigning a volatile subquery to several columns",
        )])?;
        Ok(fields)
    }

    /// One field of a subquery's only row, as a scalar subquery of its own.
    fn subquery_field(
        &mut self,
        query: &ast::Query,
        position: usize,
        width: usize,
        location: Location,
    ) -> Result<Typed> {
        let mark = self.mark();
        let rows = self.inner_query(query)?;
        check_count(width, rows.targets.len(), location)?;
        let Rows { mut input, mut targets } = self.finish(rows)?.into_rows();
        // Where a LIMIT leaves a choice of rows, all copies must make the same one. A test that is
        // always true keeps every column in each copy, so that they get the same plan.
        if query.limit_clause.is_some() || query.fetch.is_some() {
            let values = targets.iter().map(|target| target.value.clone()).collect();
            let nulls = self.scalar_call("num_nulls", values, location)?;
            input = plans::filter(input, Some(nulls.expr.gt_eq(datafusion_expr::lit(0_i32))));
        }
        let target = targets.swap_remove(position);
        let ty = target.value.ty;
        Ok(Typed::new(Expr::ScalarSubquery(self.subquery_of(input, target, mark)?), ty, location))
    }
}
