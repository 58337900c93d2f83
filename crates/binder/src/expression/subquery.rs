//! Subqueries in expressions.
//!
//! DataFusion's subquery expressions compare one value. To compare a row, the comparison is moved
//! into the subquery, where the row's columns are outer references.

use bennu_functions::{Quantifier, from_datafusion};
use bennu_types::{Location, Result, Type};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion_expr::{Expr, LogicalPlan, Operator, Subquery};
use sqlparser::ast::{self, BinaryOperator, Spanned};

use super::rows::compare_fields;
use super::{Typed, compare, keyword_location, row_fields, symbol, unparenthesized};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, refuse, start};
use crate::plans;
use crate::query::{Rows, Target};

pub(super) const ANY: SetQuantifier = SetQuantifier::Any;
pub(super) const ALL: SetQuantifier = SetQuantifier::All;

fn check_width(found: usize, wanted: usize) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    let amount = if found > wanted { "many" } else { "few" };
    Err(error!(SYNTAX_ERROR, "subquery has too {amount} columns"))
}

/// Where the bracket before a subquery is taken to stand.
fn opening(query: &ast::Query) -> Location {
    let first = match (&query.with, &*query.body) {
        (Some(with), _) => start(with.with_token.0.span),
        (None, ast::SetExpr::Select(select)) => start(select.select_token.0.span),
        _ => start(query.span()),
    };
    Location { column: first.column.saturating_sub(1).max(1), ..first }
}

/// `= ANY` is IN, and `<> ALL` is NOT IN.
fn quantify(expr: Expr, op: Operator, quantifier: SetQuantifier, subquery: Subquery) -> Expr {
    let expr = Box::new(expr);
    match (op, quantifier) {
        (Operator::Eq, ANY) => Expr::InSubquery(InSubquery::new(expr, subquery, false)),
        (Operator::NotEq, ALL) => Expr::InSubquery(InSubquery::new(expr, subquery, true)),
        _ => Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }),
    }
}

impl Binder<'_> {
    pub fn inner_query(&mut self, query: &ast::Query) -> Result<Rows> {
        self.level().clause.allow_subquery().map_err(|error| error.at(start(query.span())))?;
        let rows = self.query(query)?;
        self.settle_rows(rows)
    }

    /// The subquery that was bound since `mark`, yielding one value.
    pub fn subquery_of(
        &mut self,
        input: LogicalPlan,
        value: Target,
        mark: usize,
    ) -> Result<Subquery> {
        let plan = self.finish(Rows { input, targets: vec![value] })?.plan;
        Ok(self.enclose(plan, mark))
    }

    fn enclose(&self, plan: LogicalPlan, mark: usize) -> Subquery {
        plans::subquery(plan, self.references_since(mark).map(|reference| &reference.field))
    }

    pub(super) fn exists(&mut self, query: &ast::Query, negated: bool) -> Result<Typed> {
        let mark = self.mark();
        let Rows { input, targets: _ } = self.inner_query(query)?;
        let subquery = self.enclose(input, mark);
        Ok(Typed::boolean(Expr::Exists(Exists { subquery, negated }), NOWHERE))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        Ok(self.labelled_subquery(query)?.value)
    }

    /// A scalar subquery, with the name of its column.
    pub fn labelled_subquery(&mut self, query: &ast::Query) -> Result<Target> {
        let mark = self.mark();
        let Rows { input, mut targets } = self.one_column_query(query)?;
        let target = targets.swap_remove(0);
        let Target { label, value, origin: _ } = target.clone();
        let expr = Expr::ScalarSubquery(self.subquery_of(input, target, mark)?);
        Ok(Target::new(label, Typed { expr, location: opening(query), ..value }))
    }

    pub(super) fn one_column_query(&mut self, query: &ast::Query) -> Result<Rows> {
        let rows = self.inner_query(query)?;
        if rows.targets.len() == 1 {
            return Ok(rows);
        }
        Err(error!(SYNTAX_ERROR, "subquery must return only one column").at(start(query.span())))
    }

    pub(super) fn in_subquery(
        &mut self,
        operand: &ast::Expr,
        query: &ast::Query,
        negated: bool,
    ) -> Result<Typed> {
        let mut found = self.against_all_rows(operand, Operator::Eq, ANY, query)?;
        if let Expr::InSubquery(test) = &mut found.expr {
            test.negated = negated;
        }
        Ok(found)
    }

    pub(super) fn quantified(
        &mut self,
        operand: &ast::Expr,
        op: &BinaryOperator,
        quantifier: SetQuantifier,
        set: &ast::Expr,
    ) -> Result<Typed> {
        let symbol = symbol(op)?;
        let (left, array) = match (unparenthesized(set), compare::operator(&symbol)) {
            (ast::Expr::Subquery(query), Some(operator)) => {
                return self.against_all_rows(operand, operator, quantifier, query);
            }
            (ast::Expr::Subquery(query), None) => {
                (self.expression(operand)?, self.array_subquery(query)?)
            }
            _ => (self.expression(operand)?, self.expression(set)?),
        };
        let quantifier = if quantifier == ALL { Quantifier::All } else { Quantifier::Any };
        self.against_items(left, &symbol, quantifier, array)
            .map_err(|error| error.at(keyword_location(operand)))
    }

    fn against_all_rows(
        &mut self,
        operand: &ast::Expr,
        operator: Operator,
        quantifier: SetQuantifier,
        query: &ast::Query,
    ) -> Result<Typed> {
        if let Some(fields) = row_fields(operand) {
            // As NOT IN, it can be answered from a set of the rows.
            let is_not_in = (operator, quantifier) == (Operator::NotEq, ALL);
            let (operator, quantifier) =
                if is_not_in { (Operator::Eq, ANY) } else { (operator, quantifier) };
            let subquery = self.row_tests(fields, operator, query)?;
            let expr = quantify(plans::boolean(true), Operator::Eq, quantifier, subquery);
            return Ok(Typed::boolean(expr, NOWHERE).negated_if(is_not_in));
        }
        let (written, operand) = (operand, self.expression(operand)?);
        let (location, mark) = (operand.location, self.mark());
        let Rows { input, mut targets } = self.inner_query(query)?;
        check_width(targets.len(), 1).map_err(|error| error.at(keyword_location(written)))?;
        let Target { label, value, origin: _ } = targets.swap_remove(0);
        let (operand, value) = self
            .operands(operand, operator, value)
            .map_err(|error| error.at(keyword_location(written)))?;
        let subquery = self.subquery_of(input, Target::new(label, value), mark)?;
        Ok(Typed::boolean(quantify(operand.expr, operator, quantifier, subquery), location))
    }

    pub(super) fn row_against_subquery(
        &mut self,
        fields: &[ast::Expr],
        operator: Operator,
        query: &ast::Query,
    ) -> Result<Typed> {
        let by_distinctness =
            matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
        refuse([(by_distinctness, "IS DISTINCT FROM between a row and a subquery")])?;
        Ok(Typed::boolean(Expr::ScalarSubquery(self.row_tests(fields, operator, query)?), NOWHERE))
    }

    /// A row's IN where NULL counts as false, which makes it an EXISTS that can run as a join.
    pub(super) fn row_exists_in(&mut self, row: &ast::Expr, query: &ast::Query) -> Result<Expr> {
        let mark = self.mark();
        let (plan, test) =
            self.row_test(row_fields(row).unwrap_or_default(), Operator::Eq, query)?;
        let subquery = self.enclose(plans::filter(plan, Some(test)), mark);
        Ok(Expr::Exists(Exists { subquery, negated: false }))
    }

    /// A subquery that yields, for each row of `query`, how the given row compares with it.
    fn row_tests(
        &mut self,
        fields: &[ast::Expr],
        operator: Operator,
        query: &ast::Query,
    ) -> Result<Subquery> {
        let mark = self.mark();
        let (plan, test) = self.row_test(fields, operator, query)?;
        let test = Target::new("matches".to_owned(), Typed::new(test, Type::Bool, NOWHERE));
        self.subquery_of(plan, test, mark)
    }

    fn row_test(
        &mut self,
        fields: &[ast::Expr],
        operator: Operator,
        query: &ast::Query,
    ) -> Result<(LogicalPlan, Expr)> {
        let rows = self.inner_query(query)?;
        check_width(rows.targets.len(), fields.len())
            .map_err(|error| error.at(start(query.span())))?;
        let Rows { input, targets } = self.finish(rows)?.into_rows();
        let effects = self.effects;
        let test = compare_fields(fields.len(), operator, |position, operator| {
            let mark = self.mark();
            let field = self.again(&fields[position])?;
            let field = Typed { expr: self.seen_from_within(field.expr, mark)?, ..field };
            let location = field.location;
            self.compare(field, operator, targets[position].value.clone())
                .map_err(|error| error.at(location))
        })?;
        refuse([(self.effects > effects, "comparing a subquery with a row of volatile values")])?;
        Ok((input, test))
    }

    /// An expression that was bound since `mark`, as a subquery must spell it.
    fn seen_from_within(&self, expr: Expr, mark: usize) -> Result<Expr> {
        let rewritten = expr.transform_up(|expr| {
            let Expr::Column(column) = &expr else { return Ok(Transformed::no(expr)) };
            let mut fields = self.references_since(mark).map(|reference| &reference.field);
            Ok(match fields.find(|field| *field.name() == column.name) {
                Some(field) => Transformed::yes(plans::outer_column(field)),
                None => Transformed::no(expr),
            })
        });
        Ok(rewritten.map_err(from_datafusion)?.data)
    }
}
