//! Planning joins whose sides cannot be reordered: outer, lateral and semi joins.

use std::sync::Arc;

use bennu_binder::Source;
use bennu_functions::{Function, Volatility};
use bennu_plan::Comparison;
use bennu_types::{Result, SqlError};
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{self as logical, Expr, JoinType, LogicalPlan};

use super::expression::chain;
use super::{Planner, Want};
use crate::node::{Count, Join, JoinKey, JoinKind, Node, Operation};
use crate::scalar::{Operator, Scalar, Variables};

/// One side of a join.
#[derive(Clone)]
pub(super) struct Side<'a> {
    pub plan: &'a LogicalPlan,
    pub variables: Variables,
    /// Those that concern this side alone.
    pub conditions: Vec<Scalar>,
}

/// An EXISTS or NOT EXISTS whose only references to the outer query are in its WHERE.
pub(super) struct SemiJoin<'a> {
    kind: JoinKind,
    right: &'a LogicalPlan,
    conditions: Vec<Scalar>,
}

impl Planner {
    pub(super) fn join(
        &mut self,
        plan: &LogicalPlan,
        join: &logical::Join,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        if is_reorderable(join) {
            return self.inner_joins(plan, want);
        }
        let (mut left, mut right) = (self.side(&join.left)?, self.side(&join.right)?);
        let mut on = self.join_conditions(join)?;
        let keeps_unmatched = |other: &Side| {
            !want.conditions.iter().any(|condition| condition.rejects_nulls_of(&other.variables))
        };
        let kept = match join.join_type {
            JoinType::Left | JoinType::Right | JoinType::Full | JoinType::Inner => (
                matches!(join.join_type, JoinType::Left | JoinType::Full)
                    && keeps_unmatched(&right),
                matches!(join.join_type, JoinType::Right | JoinType::Full)
                    && keeps_unmatched(&left),
            ),
            _ => (false, false),
        };
        let kind = match (join.join_type, kept) {
            (JoinType::LeftSemi, _) => JoinKind::Semi,
            (JoinType::LeftAnti, _) => JoinKind::Anti,
            (_, (true, true)) => JoinKind::Full,
            (_, (true, false)) => JoinKind::Left,
            (_, (false, true)) => {
                std::mem::swap(&mut left, &mut right);
                JoinKind::Left
            }
            (JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full, _) => {
                JoinKind::Inner
            }
            (other, _) => {
                return Err(SqlError::internal(format!("the planner cannot run a {other} join")));
            }
        };
        if kind == JoinKind::Inner {
            if !is_lateral(right.plan) {
                return self.ordered_joins(vec![left, right], on, want);
            }
            on.extend(
                want.conditions.extract_if(.., |condition| condition.mentions(&right.variables)),
            );
        }
        let above = want
            .hold_back(|condition| kind == JoinKind::Full || condition.mentions(&right.variables));
        let node = self.fixed_join(
            kind,
            right,
            on,
            want,
            |planner, want| planner.plan(left.plan, want),
            &left.variables,
        )?;
        Ok(above.over(node))
    }

    pub(super) fn side<'a>(&self, plan: &'a LogicalPlan) -> Result<Side<'a>> {
        Ok(Side {
            plan,
            variables: self.columns(plan)?.into_iter().collect(),
            conditions: Vec::new(),
        })
    }

    pub(super) fn join_conditions(&mut self, join: &logical::Join) -> Result<Vec<Scalar>> {
        self.conjuncts(join.filter.iter().flat_map(|filter| chain(filter, logical::Operator::And)))
    }

    /// Joins `right` to the node that `plan_left` makes. The wanted conditions are the left's.
    fn fixed_join(
        &mut self,
        kind: JoinKind,
        mut right: Side,
        mut on: Vec<Scalar>,
        mut want: Want,
        plan_left: impl FnOnce(&mut Self, Want) -> Result<Arc<Node>>,
        left_variables: &Variables,
    ) -> Result<Node> {
        let needed = want.needed.clone();
        let passes_order = kind != JoinKind::Full
            && want.order.iter().all(|key| !key.value.mentions(&right.variables));
        if !passes_order {
            want.drop_order();
        }
        want.is_limit_firm = false;
        let limit = want.limit.clone();
        if is_lateral(right.plan) {
            let right = self.enforcing(&right, on, &needed, kind)?;
            want.needed.extend(right.outer_variables());
            let join =
                Join { kind, keys: Vec::new(), residual: Vec::new(), is_lateral: true, limit };
            let inputs = vec![plan_left(self, want)?, right];
            return Ok(
                Node::new(Operation::Join(join), inputs, &needed).passing_order(passes_order)
            );
        }
        if kind != JoinKind::Full {
            right.conditions = on
                .extract_if(.., |each| !each.mentions(left_variables) && !each.is_volatile())
                .collect();
        }
        want.need(&on);
        let alone = self.plan(
            right.plan,
            Want { conditions: right.conditions.clone(), ..Want::only(want.needed.clone()) },
        )?;
        let sides = [plan_left(self, want)?, alone];
        Ok(self.join_node(kind, sides, &right, on, &needed, limit)?.passing_order(passes_order))
    }

    /// A join of two planned sides, with the lookup that may replace the second.
    pub(super) fn join_node(
        &mut self,
        kind: JoinKind,
        sides: [Arc<Node>; 2],
        right: &Side,
        on: Vec<Scalar>,
        needed: &Variables,
        limit: Option<Count>,
    ) -> Result<Node> {
        let left_variables: Variables = sides[0].outputs.iter().copied().collect();
        let mut inputs = Vec::from(sides);
        if kind != JoinKind::Full && !on.is_empty() && is_plain_table(right.plan) {
            inputs.push(self.enforcing(right, on.clone(), needed, kind)?);
        }
        let (mut keys, mut residual) = (Vec::new(), Vec::new());
        for condition in on {
            match join_key(&condition, &left_variables, &right.variables) {
                Some(key) => keys.push(key),
                None => residual.push(condition),
            }
        }
        Ok(Node::new(
            Operation::Join(Join { kind, keys, residual, is_lateral: false, limit }),
            inputs,
            needed,
        ))
    }

    /// The rows of `right` that match the current left row.
    fn enforcing(
        &mut self,
        right: &Side,
        on: Vec<Scalar>,
        needed: &Variables,
        kind: JoinKind,
    ) -> Result<Arc<Node>> {
        let limit = matches!(kind, JoinKind::Semi | JoinKind::Anti).then(|| Count::constant(1));
        let conditions = [right.conditions.clone(), on].concat();
        let mut want = Want { conditions, limit, ..Want::only(needed.iter().copied()) };
        let above = want.hold_back(Scalar::is_volatile);
        Ok(above.over(self.plan(right.plan, want)?))
    }

    pub(super) fn semi_join<'a>(&mut self, conjunct: &'a Expr) -> Result<Option<SemiJoin<'a>>> {
        let (exists, is_negated) = match conjunct {
            Expr::Exists(exists) => (exists, exists.negated),
            Expr::Not(inner) => match &**inner {
                Expr::Exists(exists) => (exists, !exists.negated),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let mut plan = &*exists.subquery.subquery;
        while let LogicalPlan::Projection(projection) = plan {
            plan = &projection.input;
        }
        let LogicalPlan::Filter(filter) = plan else { return Ok(None) };
        let is_outer = |expr: &Expr| matches!(expr, Expr::OuterReferenceColumn(..));
        let is_hard = |expr: &Expr| is_subquery(expr) || is_volatile(expr);
        if !contains(&filter.predicate, is_outer)
            || contains(&filter.predicate, is_hard)
            || plan_contains(&filter.input, |expr| is_outer(expr) || is_volatile(expr))
        {
            return Ok(None);
        }
        self.declare_plan(plan)?;
        let conditions = self.conjuncts(chain(&filter.predicate, logical::Operator::And))?;
        let kind = if is_negated { JoinKind::Anti } else { JoinKind::Semi };
        Ok(Some(SemiJoin { kind, right: &filter.input, conditions }))
    }

    pub(super) fn with_semi_joins(
        &mut self,
        input: &LogicalPlan,
        joins: &[SemiJoin],
        want: Want,
    ) -> Result<Arc<Node>> {
        let Some((last, earlier)) = joins.split_last() else { return self.plan(input, want) };
        let (left, right) = (self.side(input)?, self.side(last.right)?);
        let plan_left = |planner: &mut Self, want| planner.with_semi_joins(input, earlier, want);
        Ok(Arc::new(self.fixed_join(
            last.kind,
            right,
            last.conditions.clone(),
            want,
            plan_left,
            &left.variables,
        )?))
    }
}

pub(super) fn is_reorderable(join: &logical::Join) -> bool {
    join.join_type == JoinType::Inner && !is_lateral(&join.right)
}

fn is_lateral(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Subquery(_))
}

/// Whether a plan only filters and computes over one table, so that it is cheap to plan again and
/// gives the same rows however often it runs.
pub(super) fn is_plain_table(plan: &LogicalPlan) -> bool {
    let is_plain = |expr: &Expr| !contains(expr, |part| is_subquery(part) || is_volatile(part));
    match plan {
        LogicalPlan::TableScan(scan) => {
            matches!(Source::of(scan), Some(Source::Table { as_of, .. }) if as_of.iter().all(is_plain))
        }
        LogicalPlan::Filter(filter) => is_plain(&filter.predicate) && is_plain_table(&filter.input),
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().all(is_plain) && is_plain_table(&projection.input)
        }
        _ => false,
    }
}

fn join_key(condition: &Scalar, left: &Variables, right: &Variables) -> Option<JoinKey> {
    let Scalar::Apply(operator, operands) = condition else { return None };
    let matches_nulls = match operator {
        Operator::Compare(Comparison::Equal) => false,
        Operator::IsNotDistinct => true,
        _ => return None,
    };
    let is_of = |scalar: &Scalar, own, other| scalar.mentions(own) && !scalar.mentions(other);
    let [a, b] = &operands[..] else { return None };
    let (a, b) = [(a, b), (b, a)]
        .into_iter()
        .find(|(a, b)| is_of(a, left, right) && is_of(b, right, left))?;
    (!condition.is_volatile()).then(|| JoinKey { left: a.clone(), right: b.clone(), matches_nulls })
}

pub(super) fn is_subquery(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_)
    )
}

pub(super) fn is_volatile(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    Function::of(&call.func).is_none_or(|function| function.volatility() == Volatility::Volatile)
}

pub(super) fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(true)
}

/// Looks inside subqueries too.
pub(super) fn plan_contains(plan: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> bool {
    let stop_if =
        |found| Ok(if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    let walked = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| stop_if(contains(expr, &test)))
    });
    !matches!(walked, Ok(TreeNodeRecursion::Continue))
}
