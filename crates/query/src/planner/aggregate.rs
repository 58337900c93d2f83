//! Planning aggregates and window functions.

use std::sync::Arc;

use bennu_functions::Aggregate;
use bennu_types::{NullsOrder, Result, SortOrder, Value};
use datafusion_expr::{self as logical, Expr, LogicalPlan};

use super::expression::unexpected;
use super::join::is_plain_table;
use super::{Planner, Want, can_restate, restate};
use crate::decision::Method;
use crate::node::{
    AggregateCall, Combination, Count, Node, Operation, SortKey, Window, WindowCall,
};
use crate::scalar::{Operator, Scalar, Variable, Variables};

impl Planner {
    pub(super) fn aggregate(
        &mut self,
        plan: &LogicalPlan,
        aggregate: &logical::Aggregate,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let mut columns = self.columns(plan)?.into_iter();
        let keys: Vec<_> = self
            .scalars(&aggregate.group_expr)?
            .into_iter()
            .zip(&mut columns)
            .map(|(key, variable)| (variable, key))
            .collect();
        let calls = aggregate
            .aggr_expr
            .iter()
            .zip(columns)
            .map(|(expr, result)| self.aggregate_call(expr, result));
        let calls = calls.collect::<Result<Vec<_>>>()?;

        let of_groups: Variables = calls.iter().map(|call| call.result).collect();
        let above = want.hold_back(|each| {
            keys.is_empty() || each.mentions(&of_groups) || !can_restate(each, &keys)
        });
        let conditions =
            want.conditions.iter().map(|condition| restate(condition, &keys)).collect();
        let mut below = Want { conditions, ..Want::default() };
        below.need(
            keys.iter().map(|(_, key)| key).chain(calls.iter().flat_map(AggregateCall::scalars)),
        );

        let ends = if keys.is_empty() {
            self.ends(&aggregate.input, &calls, &below.needed)?
        } else {
            None
        };
        let input = match ends {
            Some(ends) => ends,
            None => self.plan(&aggregate.input, below)?,
        };
        Ok(above.over(Node::new(Operation::Aggregate { keys, calls }, vec![input], &want.needed)))
    }

    fn aggregate_call(&mut self, expr: &Expr, result: Variable) -> Result<AggregateCall> {
        let Expr::AggregateFunction(call) = unaliased(expr) else { return Err(unexpected(expr)) };
        Ok(AggregateCall {
            result,
            function: Aggregate::of(&call.func).ok_or_else(|| unexpected(expr))?.clone(),
            arguments: self.scalars(&call.params.args)?,
            is_distinct: call.params.distinct,
            filter: self.optional(call.params.filter.as_deref())?,
            order: self.sort_keys(&call.params.order_by)?,
        })
    }

    /// For nothing but min and max, the first row in each one's order, if keys give those orders.
    fn ends(
        &mut self,
        input: &LogicalPlan,
        calls: &[AggregateCall],
        needed: &Variables,
    ) -> Result<Option<Arc<Node>>> {
        let orders: Option<Vec<SortKey>> = calls.iter().map(end_of).collect();
        let Some(orders) = orders.filter(|orders| !orders.is_empty() && is_plain_table(input))
        else {
            return Ok(None);
        };
        let mut inputs = Vec::new();
        for order in orders {
            let is_known = Scalar::Apply(Operator::IsNull, vec![order.value.clone()]).negated();
            let want = Want {
                conditions: vec![is_known],
                limit: Some(Count::constant(1)),
                is_limit_firm: true,
                ..Want::only(needed.iter().copied())
            };
            let sorted = self.sorted(input, vec![order], want)?;
            if !matches!(self.estimate(&sorted).method, Method::AlreadySorted) {
                return Ok(None);
            }
            inputs.push(Arc::new(Node::new(
                Operation::Limit(Count::constant(1)),
                vec![sorted],
                needed,
            )));
        }
        if inputs.len() == 1 {
            return Ok(inputs.pop());
        }
        let columns = inputs[0].outputs.clone();
        let combination = Combination { sources: vec![columns.clone(); inputs.len()], columns };
        Ok(Some(Arc::new(Node::new(Operation::Union(combination), inputs, needed))))
    }

    pub(super) fn window(
        &mut self,
        plan: &LogicalPlan,
        window: &logical::Window,
        needed: Variables,
    ) -> Result<Arc<Node>> {
        let results = self.columns(plan)?.into_iter().skip(window.input.schema().fields().len());
        let mut windows: Vec<Window> = Vec::new();
        for (expr, result) in window.window_expr.iter().zip(results) {
            let Expr::WindowFunction(call) = unaliased(expr) else { return Err(unexpected(expr)) };
            let (partition, order) =
                (self.scalars(&call.params.partition_by)?, self.sort_keys(&call.params.order_by)?);
            let filter = self.optional(call.params.filter.as_deref())?;
            let (arguments, exclusion) = bennu_binder::split_exclusion(&call.params.args);
            let arguments = self.scalars(arguments)?;
            let mut call = WindowCall {
                result,
                function: call.fun.clone(),
                arguments,
                filter,
                frame: Arc::new(call.params.window_frame.clone()),
                exclusion,
            };
            // A computed frame needs its operands for every row, and tests FILTER before the rest.
            if !call.has_computed_frame() {
                let arguments = call.arguments.drain(..);
                call.arguments =
                    arguments.map(|each| guarded(each, call.filter.as_ref())).collect();
            }
            match windows.iter_mut().find(|window| {
                let runs_alike = window.calls[0].has_computed_frame() == call.has_computed_frame();
                runs_alike && window.partition == partition && window.order == order
            }) {
                Some(window) => window.calls.push(call),
                None => windows.push(Window { partition, order, calls: vec![call] }),
            }
        }
        // Windows without an order come last, so that they see the order of the others.
        windows.sort_by_key(|window| window.partition.is_empty() && window.order.is_empty());
        let operations: Vec<_> = windows.into_iter().map(Operation::Window).collect();
        let mut want = Want::only(needed);
        want.need(operations.iter().flat_map(Operation::scalars));
        let carried = want.needed.clone();
        let input = self.plan(&window.input, want)?;
        Ok(operations
            .into_iter()
            .fold(input, |input, window| Arc::new(Node::new(window, vec![input], &carried))))
    }
}

/// The order whose first row decides a call of min or max.
fn end_of(call: &AggregateCall) -> Option<SortKey> {
    let order = match call.function.name() {
        "min" => SortOrder::Ascending,
        "max" => SortOrder::Descending,
        _ => return None,
    };
    let [value] = &call.arguments[..] else { return None };
    if call.filter.is_some() || value.is_volatile() || value.has_subquery() {
        return None;
    }
    let value = match bennu_functions::comparable(*call.function.arguments().first()?) {
        Some(stand_in) => Scalar::Apply(Operator::Call(stand_in), vec![value.clone()]),
        None => value.clone(),
    };
    Some(SortKey { value, order, nulls: NullsOrder::Last })
}

/// A window's arguments are computed for all rows, but must not fail on those that FILTER drops.
fn guarded(argument: Scalar, filter: Option<&Scalar>) -> Scalar {
    match filter.filter(|filter| argument.can_fail() && !filter.is_volatile()) {
        Some(filter) => {
            let null = Scalar::constant(Value::Null, argument.ty());
            Scalar::Apply(Operator::Case, vec![filter.clone(), argument, null])
        }
        None => argument,
    }
}

fn unaliased(expr: &Expr) -> &Expr {
    if let Expr::Alias(alias) = expr { unaliased(&alias.expr) } else { expr }
}
