//! Finding the correlated subqueries that only ask whether a row is among some others.

use bennu_plan::Comparison;
use bennu_types::Result;
use datafusion_expr::{self as logical, Expr, LogicalPlan};

use super::expression::chain;
use super::join::{contains, is_subquery, is_volatile, plan_contains};
use super::{Planner, Want};
use crate::node::JoinKey;
use crate::scalar::{Membership, Operator, Scalar, Variables};

impl Planner {
    /// For `EXISTS (plan)`, if only equalities in its WHERE refer to the outer query.
    pub(super) fn existence_as_membership(
        &mut self,
        mut plan: &LogicalPlan,
    ) -> Result<Option<Membership>> {
        while let LogicalPlan::Projection(projection) = plan {
            plan = &projection.input;
        }
        let LogicalPlan::Filter(filter) = plan else { return Ok(None) };
        let conjuncts = chain(&filter.predicate, logical::Operator::And);
        let (correlated, own) = conjuncts.into_iter().partition(|each| contains(each, is_outer));
        self.membership(&filter.input, correlated, own)
    }

    /// For `true = ANY (plan)`, which is how the IN of a row is bound.
    pub(super) fn row_test_as_membership(
        &mut self,
        plan: &LogicalPlan,
    ) -> Result<Option<Membership>> {
        let LogicalPlan::Projection(projection) = plan else { return Ok(None) };
        let [Expr::Alias(test)] = &projection.expr[..] else { return Ok(None) };
        self.membership(&projection.input, chain(&test.expr, logical::Operator::And), Vec::new())
    }

    fn membership(
        &mut self,
        input: &LogicalPlan,
        equalities: Vec<&Expr>,
        conditions: Vec<&Expr>,
    ) -> Result<Option<Membership>> {
        // A subquery within would be planned twice at each level of nesting.
        let is_hard = |expr: &Expr| is_subquery(expr) || is_volatile(expr);
        if !equalities.iter().any(|each| contains(each, is_outer))
            || equalities.iter().chain(&conditions).any(|each| contains(each, is_hard))
            || plan_contains(input, |expr| is_outer(expr) || is_hard(expr))
        {
            return Ok(None);
        }
        let own: Variables = self.columns(input)?.into_iter().collect();
        let mut keys = Vec::new();
        for equality in equalities {
            let Some(key) = self.scalar(equality).ok().and_then(|it| key_of(it, &own)) else {
                return Ok(None);
            };
            keys.push(key);
        }
        let Ok(conditions) = self.conjuncts(conditions) else { return Ok(None) };
        let mut want = Want { conditions, ..Want::default() };
        want.need(keys.iter().map(|key| &key.right));
        Ok(Some(Membership { node: self.plan(input, want)?, keys }))
    }
}

fn is_outer(expr: &Expr) -> bool {
    matches!(expr, Expr::OuterReferenceColumn(..))
}

fn key_of(condition: Scalar, own: &Variables) -> Option<JoinKey> {
    let Scalar::Apply(Operator::Compare(Comparison::Equal), operands) = condition else {
        return None;
    };
    let [a, b] = &operands[..] else { return None };
    let (outer, inner) = [(a, b), (b, a)]
        .into_iter()
        .find(|(outer, inner)| !outer.mentions(own) && inner.variables().is_subset(own))?;
    Some(JoinKey { left: outer.clone(), right: inner.clone(), matches_nulls: false })
}
