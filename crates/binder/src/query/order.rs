//! ORDER BY and DISTINCT.
//!
//! These clauses and GROUP BY refer to entries of the select list. An expression that the list
//! lacks is added to it as a hidden entry, so that each value is computed once.

use bennu_functions::resolve_window;
use bennu_syntax::identifier;
use bennu_types::{Location, Result, SqlError, Type};
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Expr, LogicalPlan, SortExpr, WindowFunctionDefinition};
use sqlparser::ast::{self, LimitClause, OrderBySort};

use super::Target;
use super::group::Groups;
use super::select::check_target_count;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, refuse, start};
use crate::expression::{Typed, WindowCall, label, row_fields, signed_number, unparenthesized};
use crate::plans;

/// The clauses that follow a query's body.
#[derive(Clone, Default)]
pub(crate) struct Tail<'q> {
    pub order_by: &'q [ast::OrderByExpr],
    pub limit: Option<Count<'q>>,
    pub with_ties: bool,
    pub offset: Option<&'q ast::Expr>,
    pub locks: Vec<&'q ast::LockClause>,
}

#[derive(Clone, Copy)]
pub(crate) enum Count<'q> {
    Written(&'q ast::Expr),
    /// `FETCH FIRST ROW ONLY`.
    One,
}

pub(super) struct SelectList {
    pub targets: Vec<Target>,
    /// The entries after this many are hidden.
    pub visible: usize,
}

/// `Value` is an expression, or a position in the select list.
#[derive(Clone)]
pub(crate) struct SortKey<Value = Typed> {
    pub value: Value,
    pub descending: bool,
    nulls_first: bool,
}

pub(super) enum Distinct {
    Rows,
    /// DISTINCT ON so many leading keys of the order.
    On(usize),
}

fn only_one<T>(outer: Option<T>, own: Option<T>, clause: &str) -> Result<Option<T>> {
    match (outer, own) {
        (Some(_), Some(_)) => Err(error!(SYNTAX_ERROR, "multiple {clause} clauses not allowed")),
        (outer, own) => Ok(outer.or(own)),
    }
}

impl<'q> Tail<'q> {
    /// Adds the query's own clauses.
    pub fn merge(mut self, query: &'q ast::Query) -> Result<Self> {
        let ast::Query {
            with: _,
            body: _,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse([
            (for_clause.is_some(), "FOR XML or FOR JSON"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "a pipe operator"),
        ])?;
        match order_by {
            None => {}
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => {
                only_one(self.order_by.first(), keys.first(), "ORDER BY")?;
                self.order_by = keys;
            }
            Some(_) => return Err(SqlError::unsupported("this form of ORDER BY")),
        }
        match limit_clause {
            None => {}
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse([(!limit_by.is_empty(), "LIMIT BY")])?;
                let count = limit.as_ref().map(|count| self.read_count(count));
                self.limit = only_one(self.limit, count, "LIMIT")?;
                self.offset = only_one(self.offset, offset.as_ref().map(|it| &it.value), "OFFSET")?;
            }
            Some(LimitClause::OffsetCommaLimit { .. }) => {
                return Err(error!(SYNTAX_ERROR, "LIMIT #,# syntax is not supported")
                    .with_hint("Use separate LIMIT and OFFSET clauses."));
            }
        }
        if let Some(ast::Fetch { with_ties, percent, quantity }) = fetch {
            refuse([(*percent, "FETCH PERCENT")])?;
            self.with_ties |= *with_ties;
            let count = quantity.as_ref().map_or(Count::One, Count::Written);
            self.limit = only_one(self.limit, Some(count), "LIMIT")?;
        }
        self.locks.extend(locks);
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        let Tail { order_by, limit, with_ties: _, offset, locks } = self;
        order_by.is_empty() && limit.is_none() && offset.is_none() && locks.is_empty()
    }
}

impl SelectList {
    pub fn new(targets: Vec<Target>) -> SelectList {
        SelectList { visible: targets.len(), targets }
    }

    pub fn into_visible(mut self) -> Vec<Target> {
        self.targets.truncate(self.visible);
        self.targets
    }

    fn by_label(&self, word: &ast::Ident, construct: &str) -> Result<Option<usize>> {
        let name = identifier(word);
        let mut matches = (0..self.visible).filter(|&at| self.targets[at].label == name);
        let Some(first) = matches.next() else { return Ok(None) };
        if matches.any(|other| self.targets[other].value.expr != self.targets[first].value.expr) {
            let error = error!(AMBIGUOUS_COLUMN, "{construct} \"{name}\" is ambiguous");
            return Err(error.at(start(word.span)));
        }
        Ok(Some(first))
    }

    fn by_ordinal(
        &self,
        number: Option<i32>,
        construct: &str,
        location: Location,
    ) -> Result<usize> {
        let Some(number) = number else {
            return Err(error!(SYNTAX_ERROR, "non-integer constant in {construct}").at(location));
        };
        match usize::try_from(number) {
            Ok(ordinal) if (1..=self.visible).contains(&ordinal) => Ok(ordinal - 1),
            _ => Err(error!(
                INVALID_COLUMN_REFERENCE,
                "{construct} position {number} is not in select list"
            )
            .at(location)),
        }
    }
}

/// For a constant, its value if that is an integer, and its place.
fn constant(ast: &ast::Expr) -> Option<(Option<i32>, Location)> {
    if let Some((digits, location)) = signed_number(ast) {
        return Some((digits.parse().ok(), location));
    }
    let ast::Expr::Value(ast::ValueWithSpan { value, span }) = unparenthesized(ast) else {
        return None;
    };
    let is_expression =
        matches!(value, ast::Value::Placeholder(_) | ast::Value::NationalStringLiteral(_));
    (!is_expression).then(|| (None, start(*span)))
}

/// Whether computing the expression a second time would be slow, or could give another value.
fn must_run_once(expr: &Expr) -> bool {
    let has_subquery = expr.exists(|part| Ok(super::group::subquery_in(part).is_some()));
    expr.is_volatile() || has_subquery.unwrap_or(true)
}

impl Binder<'_> {
    /// The entry that an item of ORDER BY, GROUP BY or DISTINCT ON means.
    pub(super) fn entry(
        &mut self,
        list: &mut SelectList,
        ast: &ast::Expr,
        construct: &str,
    ) -> Result<usize> {
        let position = self.find_entry(list, ast, construct)?;
        let value = &mut list.targets[position].value;
        if value.ty == Type::Unknown {
            *value = self.settle(value.clone())?;
        }
        Ok(position)
    }

    fn find_entry(
        &mut self,
        list: &mut SelectList,
        ast: &ast::Expr,
        construct: &str,
    ) -> Result<usize> {
        // GROUP BY prefers a column of FROM to a result column. The others do the opposite.
        if let ast::Expr::Identifier(word) = unparenthesized(ast)
            && !(self.level().clause == Clause::GroupBy && self.has_own_column(&identifier(word)))
            && let Some(position) = list.by_label(word, construct)?
        {
            return Ok(position);
        }
        if let Some((number, location)) = constant(ast) {
            return list.by_ordinal(number, construct, location);
        }
        self.computed_entry(list, ast)
    }

    /// The entry for an expression over the columns of FROM.
    fn computed_entry(&mut self, list: &mut SelectList, ast: &ast::Expr) -> Result<usize> {
        let value = self.expression(ast)?;
        let is_same = |it: &Target| it.value.expr == value.expr && it.value.ty == value.ty;
        if let Some(position) = list.targets.iter().position(is_same) {
            return Ok(position);
        }
        list.targets.push(Target::new(label(ast), value));
        check_target_count(list.targets.len())?;
        Ok(list.targets.len() - 1)
    }

    pub fn sort_key<Value>(&self, value: Value, key: &ast::OrderByExpr) -> Result<SortKey<Value>> {
        let ast::OrderByExpr {
            expr: _,
            options: ast::OrderByOptions { sort, nulls_first },
            with_fill,
        } = key;
        refuse([(with_fill.is_some(), "WITH FILL")])?;
        let descending = match sort {
            None | Some(OrderBySort::Asc) => false,
            Some(OrderBySort::Desc) => true,
            Some(OrderBySort::Using(operator)) => match operator.to_string().as_str() {
                "<" => false,
                ">" => true,
                other => {
                    let message = format!("operator {other} is not a valid ordering operator");
                    return Err(error!(WRONG_OBJECT_TYPE, "{message}"));
                }
            },
        };
        Ok(SortKey { value, descending, nulls_first: nulls_first.unwrap_or(descending) })
    }

    pub fn sort_expr(&mut self, key: SortKey) -> Result<SortExpr> {
        key.value.require_order()?;
        Ok(SortExpr::new(self.comparable(key.value)?.expr, !key.descending, key.nulls_first))
    }

    pub(super) fn order_by(
        &mut self,
        list: &mut SelectList,
        keys: &[ast::OrderByExpr],
    ) -> Result<Vec<SortKey<usize>>> {
        let mut order: Vec<SortKey<usize>> = Vec::with_capacity(keys.len());
        for key in keys {
            let fields = row_fields(&key.expr);
            for ast in fields.unwrap_or(std::slice::from_ref(&key.expr)) {
                let position = match fields {
                    Some(_) => self.computed_entry(list, ast)?,
                    None => self.entry(list, ast, "ORDER BY")?,
                };
                let mut key = self.sort_key(position, key)?;
                // NULLS FIRST or LAST is about the row, which is never NULL, not about its fields.
                if fields.is_some() {
                    key.nulls_first = key.descending;
                }
                if order.iter().all(|earlier| earlier.value != position) {
                    order.push(key);
                }
            }
        }
        Ok(order)
    }

    /// Checks DISTINCT against the order, and completes the order with the keys of DISTINCT ON.
    pub(super) fn distinct_keys(
        &mut self,
        list: &mut SelectList,
        distinct: Option<&ast::Distinct>,
        order: &mut Vec<SortKey<usize>>,
    ) -> Result<Option<Distinct>> {
        let Some(distinct) = distinct else { return Ok(None) };
        let ast::Distinct::On(asts) = distinct else {
            let Some(stray) = order.iter().find(|key| key.value >= list.visible) else {
                return Ok(Some(Distinct::Rows));
            };
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            let location = list.targets[stray.value].value.location;
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message}").at(location));
        };
        let mut keys = Vec::with_capacity(asts.len());
        for ast in asts {
            let position = self.entry(list, ast, "DISTINCT ON")?;
            if !keys.contains(&position) {
                keys.push(position);
            }
        }
        if let Some(stray) =
            order.iter().take(keys.len()).position(|key| !keys.contains(&key.value))
        {
            let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
            let is_late = |key: &usize| order[..stray].iter().all(|early| early.value != *key);
            let late = keys.iter().position(is_late).unwrap_or_default();
            let location = crate::errors::start(ast::Spanned::span(&asts[late]));
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message}").at(location));
        }
        for &value in &keys {
            if order.iter().all(|key| key.value != value) {
                order.push(SortKey { value, descending: false, nulls_first: false });
            }
        }
        Ok(Some(Distinct::On(keys.len())))
    }

    pub(super) fn distinct(
        &mut self,
        input: LogicalPlan,
        list: &mut SelectList,
        distinct: Distinct,
        order: &[SortKey<usize>],
    ) -> Result<LogicalPlan> {
        let Distinct::On(count) = distinct else {
            list.targets.truncate(list.visible);
            return self.group_targets(Groups::new(input), &mut list.targets)?.into_plan();
        };
        let input = self.compute_once(input, list, order)?;
        let mut partition_by = self.sort_exprs(list, order)?;
        let order_by = partition_by.split_off(count);
        let partition_by = partition_by.into_iter().map(|key| key.expr).collect();
        let (plan, number) = self.number_rows(input, "row_number", partition_by, order_by)?;
        Ok(plans::filter(plan, Some(plans::column(&number).eq(plans::bigint(1)))))
    }

    /// Adds a column that counts the rows of each partition from 1, by the window function `name`.
    pub(super) fn number_rows(
        &mut self,
        input: LogicalPlan,
        name: &str,
        partition_by: Vec<Expr>,
        order_by: Vec<SortExpr>,
    ) -> Result<(LogicalPlan, arrow::datatypes::FieldRef)> {
        let function = WindowFunctionDefinition::WindowUDF(resolve_window(name, &[])?.udf());
        let field = self.new_field(name, Type::Int8);
        let call = WindowCall::new(function, partition_by, order_by, field.clone());
        Ok((plans::window(input, vec![call.into_output()])?, field))
    }

    pub(super) fn sort(
        &mut self,
        input: LogicalPlan,
        list: &mut SelectList,
        order: &[SortKey<usize>],
    ) -> Result<LogicalPlan> {
        let input = self.compute_once(input, list, order)?;
        let mut keys = self.sort_exprs(list, order)?;
        keys.retain(|key| !matches!(key.expr, Expr::Literal(..)));
        Ok(plans::sort(input, keys))
    }

    pub(super) fn sort_exprs(
        &mut self,
        list: &SelectList,
        order: &[SortKey<usize>],
    ) -> Result<Vec<SortExpr>> {
        let sort_expr = |&SortKey { value, descending, nulls_first }: &SortKey<usize>| {
            let value = list.targets[value].value.clone();
            self.sort_expr(SortKey { value, descending, nulls_first })
        };
        order.iter().map(sort_expr).collect()
    }

    /// Makes columns of the keys that must not be computed again for the result. The others stay
    /// expressions, in which the planner can recognise the order of an index.
    pub(super) fn compute_once(
        &mut self,
        input: LogicalPlan,
        list: &mut SelectList,
        order: &[SortKey<usize>],
    ) -> Result<LogicalPlan> {
        let mut added = Vec::new();
        for key in order {
            let Target { label, value, .. } = &mut list.targets[key.value];
            if must_run_once(&value.expr) {
                let field = self.new_field(label, value.ty);
                added.push((std::mem::replace(&mut value.expr, plans::column(&field)), field));
            }
        }
        plans::extend(input, added)
    }
}
