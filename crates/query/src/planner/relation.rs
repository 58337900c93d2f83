//! Planning scans, and the operators that have one input or stack their inputs.

use std::sync::Arc;

use bennu_binder::{Expand, Expansion, LockRows, Source};
use bennu_types::{Result, SqlError};
use datafusion_expr::{self as logical, Expr, JoinType, LogicalPlan};

use super::expression::chain;
use super::{Planner, Want, can_restate, restate};
use crate::node::{Combination, Count, Lock, Node, Operation, SetCall, SortKey};
use crate::scalar::{Scalar, Variable, Variables};
use crate::scan::{CellScan, ScanRequest, TableScan};
use crate::system::SystemScan;

/// The projections that a limit moves under. Unbounded, a stack of limits would take cubic time.
const MAX_PASSED: usize = 32;

impl Planner {
    pub(super) fn plan(&mut self, plan: &LogicalPlan, mut want: Want) -> Result<Arc<Node>> {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(plan, scan, want),
            LogicalPlan::Filter(filter) => self.filter(&filter.predicate, &filter.input, want),
            LogicalPlan::Projection(projection) => self.project(plan, projection, want),
            LogicalPlan::Join(join) => self.join(plan, join, want),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(plan, aggregate, want),
            LogicalPlan::Sort(sort) => self.sort(sort, want),
            LogicalPlan::Union(union) => self.union(plan, union, want),
            LogicalPlan::Subquery(lateral) => self.plan(&lateral.subquery, want),
            _ => {
                let above = want.hold_back(|_| true);
                Ok(above.over(self.barrier(plan, want)?))
            }
        }
    }

    /// Plans a node below which no condition may be moved.
    fn barrier(&mut self, plan: &LogicalPlan, want: Want) -> Result<Arc<Node>> {
        let columns = self.columns(plan)?;
        let (operation, inputs) = match plan {
            LogicalPlan::Limit(limit) => return self.limit(limit, want.needed),
            LogicalPlan::Window(window) => return self.window(plan, window, want.needed),
            LogicalPlan::Values(values) => {
                let rows =
                    values.values.iter().map(|row| self.scalars(row)).collect::<Result<_>>()?;
                (Operation::Values { columns, rows }, Vec::new())
            }
            LogicalPlan::EmptyRelation(empty) => {
                let rows = vec![Vec::new(); usize::from(empty.produce_one_row)];
                (Operation::Values { columns, rows }, Vec::new())
            }
            LogicalPlan::RecursiveQuery(query) => {
                self.work_tables.push(query.name.clone());
                let number = self.work_tables.len() - 1;
                let (mut inputs, mut sources) = (Vec::new(), Vec::new());
                for term in [&query.static_term, &query.recursive_term] {
                    let source = self.columns(term)?;
                    inputs.push(self.plan(term, Want::only(source.iter().copied()))?);
                    sources.push(source);
                }
                let combination = Combination { columns, sources };
                (
                    Operation::Recursive { number, combination, is_distinct: query.is_distinct },
                    inputs,
                )
            }
            _ => {
                let (operation, input) = self.extension(plan)?;
                let mut below = Want::only(want.needed.iter().copied());
                below.need(operation.scalars());
                if let Operation::Lock(lock) = &operation {
                    below.needed.extend(lock.targets.iter().flat_map(|(_, row)| row));
                    below.limit = want.limit.filter(|_| want.order.is_empty());
                } else if can_sort_before(&operation, &want.order) {
                    below.limit = want.limit;
                    let sorted = self.sorted(input, want.order, below)?;
                    let node = Node::new(operation, vec![sorted], &want.needed);
                    return Ok(Arc::new(node.passing_order(true)));
                }
                (operation, vec![self.plan(input, below)?])
            }
        };
        Ok(Arc::new(Node::new(operation, inputs, &want.needed)))
    }

    fn extension<'a>(&mut self, plan: &'a LogicalPlan) -> Result<(Operation, &'a LogicalPlan)> {
        if let Some(Expand { input, calls, ordinality, .. }) = Expand::of(plan) {
            let ordinality = ordinality.as_ref().map(|name| self.variable(name)).transpose()?;
            let calls = calls.iter().map(|Expansion { function, arguments, column }| {
                Ok(SetCall {
                    result: self.variable(column)?,
                    function: function.clone(),
                    arguments: self.scalars(arguments)?,
                })
            });
            return Ok((
                Operation::Expand { calls: calls.collect::<Result<_>>()?, ordinality },
                input,
            ));
        }
        let Some(LockRows { input, targets, condition, lock, wait }) = LockRows::of(plan) else {
            return Err(SqlError::internal(format!("the planner cannot run {}", plan.display())));
        };
        self.locked_tables.extend(targets.iter().map(|(table, _)| table.oid));
        let targets = targets.iter().map(|(table, row)| Ok((table.clone(), self.named(row)?)));
        let targets = targets.collect::<Result<_>>()?;
        let condition = self.optional(condition.as_ref())?;
        let mut from = &**input;
        while let [below] = from.inputs()[..] {
            from = below;
        }
        let outer_joins = self.outer_joins(from)?;
        let lock = Lock { targets, outer_joins, condition, lock: *lock, wait: *wait };
        Ok((Operation::Lock(lock), input))
    }

    /// The outer joins of a FROM clause whose preserved sides can hold locked rows, inmost first.
    fn outer_joins(&mut self, from: &LogicalPlan) -> Result<Vec<(Scalar, Vec<Variable>)>> {
        let LogicalPlan::Join(join) = from else { return Ok(Vec::new()) };
        let (preserved, nullable) = match join.join_type {
            JoinType::Left => (&join.left, &join.right),
            JoinType::Right => (&join.right, &join.left),
            JoinType::Inner => {
                return Ok([self.outer_joins(&join.left)?, self.outer_joins(&join.right)?].concat());
            }
            _ => return Ok(Vec::new()),
        };
        let mut joins = self.outer_joins(preserved)?;
        if let Some(on) = self.optional(join.filter.as_ref())? {
            joins.push((on, self.columns(nullable)?));
        }
        Ok(joins)
    }

    fn scan(
        &mut self,
        plan: &LogicalPlan,
        scan: &logical::TableScan,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let columns = self.columns(plan)?;
        let unknown = || SqlError::internal(format!("the planner cannot read {}", scan.table_name));
        let operation = match Source::of(scan).ok_or_else(unknown)? {
            Source::Table { table, alias, hints, as_of } => {
                let Want { conditions, needed, order, limit, .. } = want;
                let request = ScanRequest {
                    table,
                    alias: alias.as_deref(),
                    hints: hints.as_deref(),
                    as_of: self.optional(as_of.as_ref())?,
                    columns,
                    conditions,
                    needed: &needed,
                    order,
                    limit,
                };
                let scan = TableScan::new(request, &self.frame.execution.context)?;
                self.warnings.extend_from_slice(&scan.faulty_hints);
                for name in TableScan::tables_in_hints(hints.as_deref().unwrap_or_default()) {
                    let is_this = scan.is_called(&name);
                    *self.hinted_tables.entry(name).or_default() |= is_this;
                }
                let node = Node::new(Operation::Scan(Arc::new(scan)), Vec::new(), &needed);
                return Ok(Arc::new(node.passing_order(true)));
            }
            Source::Cells { table, arguments } => {
                let mut scalars = [const { None }; 4];
                for (scalar, argument) in scalars.iter_mut().zip(&**arguments) {
                    *scalar = self.optional(argument.as_ref())?;
                }
                let scan =
                    CellScan::new(table.clone(), columns, scalars, want.conditions, &want.order);
                return Ok(Arc::new(Node::new(
                    Operation::Cells(Box::new(scan)),
                    Vec::new(),
                    &want.needed,
                )));
            }
            Source::System(view) => {
                let mut read = want.clone();
                read.need(&want.conditions);
                Operation::System(SystemScan::new(view, &columns, &read.needed, &want.conditions))
            }
            Source::Step { id } => Operation::Step { number: *id, columns },
            Source::WorkTable { name } => {
                let number = self.work_tables.iter().rposition(|table| table == name);
                Operation::WorkTable { number: number.ok_or_else(unknown)?, columns }
            }
        };
        let above = want.hold_back(|_| true);
        Ok(above.over(Node::new(operation, Vec::new(), &want.needed)))
    }

    pub(super) fn filter(
        &mut self,
        predicate: &Expr,
        input: &LogicalPlan,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let (mut semi_joins, mut plain) = (Vec::new(), Vec::new());
        for conjunct in chain(predicate, logical::Operator::And) {
            match self.semi_join(conjunct)? {
                Some(join) => semi_joins.push(join),
                None => plain.push(conjunct),
            }
        }
        let (volatile, own): (Vec<_>, Vec<_>) =
            self.conjuncts(plain)?.into_iter().partition(Scalar::is_volatile);
        // A condition from above must not keep a volatile one from being evaluated for a row.
        let above = if volatile.is_empty() {
            want.conditions.splice(..0, own);
            want.leave_above(volatile)
        } else {
            let from_above = std::mem::replace(&mut want.conditions, own);
            want.leave_above([volatile, from_above].concat())
        };
        Ok(above.over(self.with_semi_joins(input, &semi_joins, want)?))
    }

    fn project(
        &mut self,
        plan: &LogicalPlan,
        projection: &logical::Projection,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let mut computed = Vec::new();
        for (variable, expr) in self.columns(plan)?.into_iter().zip(&projection.expr) {
            let definition = self.scalar(expr)?;
            if definition != variable.into() {
                computed.push((variable, definition));
            }
        }
        let above = want.hold_back(|condition| !can_restate(condition, &computed));
        let passes_order = want.order.iter().all(|key| can_restate(&key.value, &computed));
        if !passes_order {
            want.drop_order();
        }
        for scalar in
            want.conditions.iter_mut().chain(want.order.iter_mut().map(|key| &mut key.value))
        {
            *scalar = restate(scalar, &computed);
        }
        computed.retain(|(variable, definition)| {
            want.needed.contains(variable) || definition.is_volatile()
        });
        let needed = want.needed.clone();
        want.need(computed.iter().map(|(_, definition)| definition));
        let input = self.plan(&projection.input, want)?;
        if computed.is_empty() && passes_order {
            return Ok(above.over(input));
        }
        let node = Node::new(Operation::Project(computed), vec![input], &needed);
        Ok(above.over(node.passing_order(passes_order)))
    }

    fn sort(&mut self, sort: &logical::Sort, mut want: Want) -> Result<Arc<Node>> {
        let keys = self.sort_keys(&sort.expr)?;
        want.drop_order();
        self.sorted(&sort.input, keys, want)
    }

    pub(super) fn sorted(
        &mut self,
        input: &LogicalPlan,
        keys: Vec<SortKey>,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let needed = want.needed.clone();
        let limit = want.limit.clone().filter(|_| want.is_limit_firm);
        let mut key_variables = Variables::new();
        keys.iter().for_each(|key| key.value.add_variables(&mut key_variables));
        want.needed.extend(&key_variables);
        want.order = keys.clone();
        // The input cannot stop early unless it gives the order, which it may fail to do.
        want.is_limit_firm = false;
        let input = self.plan(input, want)?;
        let is_key = |variable: &Variable| key_variables.contains(variable);
        let sort = Operation::Sort { keys, limit };
        Ok(below_projection(sort, input, &needed, is_key, 1))
    }

    fn limit(&mut self, limit: &logical::Limit, needed: Variables) -> Result<Arc<Node>> {
        let count = Count {
            skip: self.optional(limit.skip.as_deref())?,
            fetch: self.optional(limit.fetch.as_deref())?,
        };
        let is_settled = |scalar: &Scalar| !scalar.is_volatile() && !scalar.has_subquery();
        let hint =
            (count.fetch.is_some() && count.scalars().all(is_settled)).then(|| count.clone());
        let want = Want { limit: hint, is_limit_firm: true, ..Want::only(needed.iter().copied()) };
        let input = self.plan(&limit.input, want)?;
        Ok(below_projection(Operation::Limit(count), input, &needed, |_| false, MAX_PASSED))
    }

    fn union(
        &mut self,
        plan: &LogicalPlan,
        union: &logical::Union,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        let above = want.hold_back(Scalar::has_subquery);
        want.drop_order();
        let all_columns = self.columns(plan)?;
        let kept = |variables: Vec<Variable>| -> Vec<Variable> {
            let pairs = variables.into_iter().zip(&all_columns);
            pairs.filter(|(_, column)| want.needed.contains(column)).map(|(own, _)| own).collect()
        };
        let (mut inputs, mut sources) = (Vec::new(), Vec::new());
        for input in &union.inputs {
            let own = self.columns(input)?;
            let renamed: Vec<_> =
                all_columns.iter().copied().zip(own.iter().map(|&own| own.into())).collect();
            let conditions =
                want.conditions.iter().map(|condition| restate(condition, &renamed)).collect();
            let source = kept(own);
            let needed = source.iter().copied().collect();
            inputs.push(self.plan(input, Want { conditions, needed, ..want.clone() })?);
            sources.push(source);
        }
        let combination = Combination { columns: kept(all_columns.clone()), sources };
        Ok(above.over(Node::new(Operation::Union(combination), inputs, &want.needed)))
    }
}

/// Whether rows can be sorted before each becomes a set of them, which keeps each set in order.
fn can_sort_before(expand: &Operation, order: &[SortKey]) -> bool {
    let made: Variables = expand.defined().into_iter().collect();
    !order.is_empty()
        && order.iter().all(|key| !key.value.mentions(&made) && !key.value.is_volatile())
}

/// Applies a sort or a limit before what `input` computes and `is_used` does not ask for, so that
/// an expression is evaluated in the final order, and only for rows that are returned. It passes at
/// most `depth` projections.
fn below_projection(
    operation: Operation,
    input: Arc<Node>,
    needed: &Variables,
    is_used: impl Fn(&Variable) -> bool,
    depth: usize,
) -> Arc<Node> {
    let (Operation::Project(computed), 1..) = (&input.operation, depth) else {
        return Arc::new(Node::new(operation, vec![input], needed));
    };
    // A subquery's volatile values depend on how many were drawn before, and in which order.
    let is_sort = matches!(operation, Operation::Sort { .. });
    let skips = matches!(&operation, Operation::Limit(count) if count.skip.is_some());
    let (early, late): (Vec<_>, Vec<_>) = (computed.iter().cloned())
        .partition(|(variable, it)| is_used(variable) || ((is_sort || skips) && it.is_volatile()));
    if late.is_empty() || !(is_sort || early.is_empty()) {
        return Arc::new(Node::new(operation, vec![input], needed));
    }
    let mut carried = needed.clone();
    late.iter().for_each(|(_, definition)| definition.add_variables(&mut carried));
    let moved = if is_sort {
        let provided = carried.iter().chain(&input.outputs).copied().collect();
        let early = Node::new(Operation::Project(early), input.inputs.clone(), &provided);
        Arc::new(Node::new(
            operation,
            vec![Arc::new(early.passing_order(input.passes_order))],
            &carried,
        ))
    } else {
        below_projection(operation, input.inputs[0].clone(), &carried, is_used, depth - 1)
    };
    Arc::new(Node::new(Operation::Project(late), vec![moved], needed))
}
