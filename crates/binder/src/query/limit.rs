//! OFFSET, LIMIT and FETCH.

use std::sync::Arc;

use bennu_syntax::Marker;
use bennu_types::{Result, Type};
use datafusion_expr::expr::Case;
use datafusion_expr::{Expr, Limit, LogicalPlan};
use sqlparser::ast;

use super::order::{Count, SelectList};
use super::{SortKey, Tail};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse};
use crate::expression::Typed;
use crate::plans;

impl<'q> Tail<'q> {
    /// A count in brackets before `WITH TIES` arrives as a marked LIMIT.
    pub(super) fn read_count(&mut self, count: &'q ast::Expr) -> Count<'q> {
        let marked = Marker::WithTies.inside(count);
        self.with_ties |= marked.is_some();
        Count::Written(marked.unwrap_or(count))
    }
}

impl Binder<'_> {
    /// For `WITH TIES`, keeps the rows that fewer than OFFSET and the count come strictly before.
    pub(super) fn keep_ties(
        &mut self,
        input: LogicalPlan,
        list: &mut SelectList,
        order: &[SortKey<usize>],
        tail: &Tail,
    ) -> Result<LogicalPlan> {
        if !tail.with_ties {
            return Ok(input);
        }
        if order.is_empty() {
            return Err(error!(
                SYNTAX_ERROR,
                "WITH TIES cannot be specified without ORDER BY clause"
            ));
        } else if tail.locks.iter().any(|lock| lock.nonblock == Some(ast::NonBlock::SkipLocked)) {
            return Err(error!(
                SYNTAX_ERROR,
                "SKIP LOCKED and WITH TIES options cannot be used together"
            ));
        }
        let effects = self.effects;
        let [skip, fetch] = self.repeated(|binder| binder.counts_of(tail))?;
        refuse([(self.effects > effects, "WITH TIES with a volatile count")])?;
        let Some(fetch) =
            fetch.filter(|fetch| !matches!(&**fetch, Expr::Literal(count, _) if count.is_null()))
        else {
            let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
            return Err(error!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "{message}"));
        };
        let input = self.compute_once(input, list, order)?;
        let keys = self.sort_exprs(list, order)?;
        let (ranked, rank) = self.number_rows(input, "rank", Vec::new(), keys)?;
        let bigint = |expr| Typed::new(expr, Type::Int8, NOWHERE);
        let mut rank = bigint(plans::column(&rank));
        if let Some(skip) = skip {
            let skip = self.scalar_call(
                "coalesce",
                vec![bigint(*skip), bigint(plans::bigint(0))],
                NOWHERE,
            )?;
            rank = self.operate("-", rank, skip)?;
        }
        Ok(plans::filter(ranked, Some(rank.expr.lt_eq((*fetch).clone()).or(fetch.is_null()))))
    }

    pub fn limit(&mut self, input: LogicalPlan, tail: &Tail) -> Result<LogicalPlan> {
        let [skip, mut fetch] = self.counts_of(tail)?;
        // The ties have been chosen. What is left of the count is to return nothing, or to fail.
        if let Some(count) = fetch.as_mut().filter(|_| tail.with_ties) {
            let is_void = Box::new((**count).clone().lt_eq(plans::bigint(0)));
            **count = Expr::Case(Case::new(None, vec![(is_void, count.clone())], None));
        }
        if skip.is_none() && fetch.is_none() {
            return Ok(input);
        }
        Ok(LogicalPlan::Limit(Limit { skip, fetch, input: Arc::new(input) }))
    }

    fn counts_of(&mut self, tail: &Tail) -> Result<[Option<Box<Expr>>; 2]> {
        let skip =
            tail.offset.map(|ast| self.row_count(ast, Clause::Offset, "OFFSET")).transpose()?;
        let fetch = tail.limit.map(|count| match count {
            Count::Written(ast) => self.row_count(ast, Clause::Limit, "LIMIT"),
            Count::One => Ok(Box::new(plans::bigint(1))),
        });
        Ok([skip, fetch.transpose()?])
    }

    fn row_count(&mut self, ast: &ast::Expr, clause: Clause, construct: &str) -> Result<Box<Expr>> {
        let mark = self.mark();
        let count = self.in_clause(clause, |binder| binder.expression(ast))?;
        let count = self.require(count, Type::Int8, construct)?;
        match self.own_reference_since(mark) {
            None => Ok(Box::new(count.expr)),
            Some(column) => Err(error!(
                INVALID_COLUMN_REFERENCE,
                "argument of {construct} must not contain variables"
            )
            .at(column.location)),
        }
    }
}
