//! Refuses, on the finished tree, what `sqlparser` accepts and PostgreSQL does not.

use std::ops::ControlFlow;

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, Delete, Distinct, Expr, FromTable, FunctionArgumentClause,
    FunctionArguments, Ident, JoinConstraint, JoinOperator, LimitClause, ObjectNamePart, Query,
    Select, SetExpr, Spanned, Statement, TableFactor, TableWithJoins, UpdateTableFromKind, Value,
    ValueWithSpan, Visit, Visitor,
};
use sqlparser::tokenizer::Span;

use crate::name::located;
use crate::{is_bare_function, location};

pub(crate) fn audit(tree: &impl Visit) -> Result<()> {
    tree.visit(&mut Audit).break_value().map_or(Ok(()), Err)
}

type Verdict = ControlFlow<SqlError>;

const FINE: Verdict = ControlFlow::Continue(());

fn misplaced(near: &str, span: Span) -> Verdict {
    let error =
        SqlError::new(SqlState::SYNTAX_ERROR, format!("syntax error at or near \"{near}\""));
    ControlFlow::Break(located(error, location(span)))
}

fn missing(feature: &str) -> Verdict {
    ControlFlow::Break(SqlError::unsupported(feature))
}

fn is_comparison(op: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

fn joins(item: &TableWithJoins) -> Verdict {
    use JoinOperator::*;
    for join in &item.joins {
        if let Join(how) | Inner(how) | Left(how) | LeftOuter(how) | Right(how) | RightOuter(how)
        | FullOuter(how) = &join.join_operator
            && *how == JoinConstraint::None
        {
            let error =
                SqlError::new(SqlState::SYNTAX_ERROR, "syntax error: JOIN needs ON or USING");
            return ControlFlow::Break(located(error, location(join.relation.span())));
        }
    }
    FINE
}

/// The target of a write is one plain table.
fn target(item: &TableWithJoins) -> Verdict {
    match (&item.relation, item.joins.first()) {
        (_, Some(join)) => misplaced("JOIN", join.relation.span()),
        (TableFactor::Table { name, .. }, None) if matches!(&name.0[..], [ObjectNamePart::Identifier(word)] if is_bare_function(word)) => {
            misplaced(&name.to_string(), name.span())
        }
        (TableFactor::Table { args: None, alias, .. }, None)
            if alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) =>
        {
            FINE
        }
        (other, None) => misplaced("(", other.span()),
    }
}

fn delete(delete: &Delete) -> Verdict {
    let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
    if let Some(table) = delete.tables.first() {
        return misplaced(&table.to_string(), table.span());
    }
    if let Some(second) = from.get(1) {
        return misplaced(",", second.span());
    }
    from.iter().try_for_each(target)?;
    delete.using.iter().flatten().try_for_each(joins)
}

struct Audit;

impl Visitor for Audit {
    type Break = SqlError;

    fn pre_visit_statement(&mut self, statement: &Statement) -> Verdict {
        match statement {
            Statement::Insert(insert) => match &insert.table_alias {
                _ if !insert.into => misplaced(&insert.table.to_string(), insert.table.span()),
                _ if insert.has_table_keyword => misplaced("TABLE", insert.table.span()),
                Some(alias) if !alias.explicit => misplaced(&alias.alias.value, alias.alias.span),
                _ => FINE,
            },
            Statement::Update(update) => {
                target(&update.table)?;
                match (&update.limit, &update.from) {
                    (Some(limit), _) => misplaced("LIMIT", limit.span()),
                    (_, Some(before @ UpdateTableFromKind::BeforeSet(_))) => {
                        misplaced("FROM", before.span())
                    }
                    (_, Some(UpdateTableFromKind::AfterSet(from))) => {
                        from.iter().try_for_each(joins)
                    }
                    (None, None) => FINE,
                }
            }
            Statement::Delete(statement) => delete(statement),
            _ => FINE,
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> Verdict {
        if let (Some(LimitClause::LimitOffset { limit: Some(limit), .. }), Some(_)) =
            (&query.limit_clause, &query.fetch)
        {
            return misplaced("FETCH", limit.span());
        }
        match &*query.body {
            SetExpr::Values(values) if values.explicit_row => misplaced("ROW", values.span()),
            _ => FINE,
        }
    }

    fn pre_visit_select(&mut self, select: &Select) -> Verdict {
        if let Some(into) = &select.into {
            let error =
                SqlError::new(SqlState::SYNTAX_ERROR, "SELECT ... INTO is not allowed here");
            return ControlFlow::Break(located(error, location(into.span())));
        }
        match &select.distinct {
            Some(Distinct::On(keys)) if keys.is_empty() => {
                misplaced(")", select.select_token.0.span)
            }
            Some(Distinct::On(_) | Distinct::Distinct) if select.projection.is_empty() => {
                misplaced("FROM", select.select_token.0.span)
            }
            _ => select.from.iter().try_for_each(joins),
        }
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Verdict {
        match factor {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => missing("TABLESAMPLE"),
            TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => {
                misplaced("WITH", with_hints[0].span())
            }
            TableFactor::TableFunction { expr, .. } => misplaced("TABLE", expr.span()),
            TableFactor::NestedJoin { table_with_joins, .. } => joins(table_with_joins),
            _ => FINE,
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Verdict {
        match expr {
            Expr::BinaryOp { left, op, right }
                if is_comparison(op)
                    && matches!(&**left, Expr::BinaryOp { op, .. } if is_comparison(op)) =>
            {
                misplaced(&op.to_string(), right.span())
            }
            Expr::CompoundFieldAccess { root, access_chain } => match &**root {
                Expr::Identifier(_) | Expr::Nested(_) | Expr::Subquery(_) => FINE,
                Expr::Value(ValueWithSpan { value: Value::Placeholder(_), .. }) => FINE,
                _ if matches!(access_chain[..], [AccessExpr::Dot(_), ..]) => {
                    misplaced(".", access_chain[0].span())
                }
                // Phoenix needs no brackets around these before a subscript.
                Expr::Function(call) if call.args != FunctionArguments::None => FINE,
                Expr::Array(_) | Expr::Case { .. } | Expr::Cast { .. } => FINE,
                _ => misplaced("[", access_chain.first().map_or(Span::empty(), Spanned::span)),
            },
            Expr::Function(function) => {
                let FunctionArguments::List(arguments) = &function.args else { return FINE };
                arguments.clauses.iter().try_for_each(|clause| match clause {
                    FunctionArgumentClause::OrderBy(_) => FINE,
                    other => {
                        let text = other.to_string();
                        misplaced(text.split(' ').next().unwrap_or_default(), function.name.span())
                    }
                })
            }
            _ => FINE,
        }
    }

    fn pre_visit_ident(&mut self, ident: &Ident) -> Verdict {
        match ident.quote_style {
            Some('\'') => misplaced(&ident.to_string(), ident.span),
            _ => FINE,
        }
    }
}
