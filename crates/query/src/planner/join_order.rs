//! Ordering inner joins by cost.
//!
//! From a first side, the order grows greedily by the connected side that adds least. Every first
//! side is tried for a few tables; for more, the smallest and the one that could give the order.

use std::sync::Arc;

use bennu_types::{Result, SqlError};
use datafusion_expr::LogicalPlan;

use super::join::{Side, is_plain_table, is_reorderable};
use super::{Planner, Want};
use crate::decision::{self, Deciding, Decision, ROW_COST};
use crate::node::{JoinKind, Node};
use crate::scalar::{Scalar, Variables};

const MAX_SIDES_TRIED_FIRST: usize = 4;
/// Each step tries this many sides, shared out among the steps, but at least the smallest two. So
/// all are tried in a join of up to 32.
const SIDES_TRIED: usize = 1024;

/// The sides of a run of inner joins, each planned on its own.
struct Sides<'a> {
    sides: Vec<Side<'a>>,
    alone: Vec<Decision>,
    /// Each with the sides that it mentions.
    conditions: Vec<(Scalar, Vec<usize>)>,
}

impl Planner {
    pub(super) fn inner_joins(&mut self, plan: &LogicalPlan, want: Want) -> Result<Arc<Node>> {
        let (mut sides, mut on) = (Vec::new(), Vec::new());
        self.collect_sides(plan, &mut sides, &mut on)?;
        self.ordered_joins(sides, on, want)
    }

    fn collect_sides<'a>(
        &mut self,
        plan: &'a LogicalPlan,
        sides: &mut Vec<Side<'a>>,
        on: &mut Vec<Scalar>,
    ) -> Result<()> {
        match plan {
            LogicalPlan::Join(join) if is_reorderable(join) => {
                self.collect_sides(&join.left, sides, on)?;
                self.collect_sides(&join.right, sides, on)?;
                on.extend(self.join_conditions(join)?);
            }
            _ => sides.push(self.side(plan)?),
        }
        Ok(())
    }

    pub(super) fn ordered_joins(
        &mut self,
        mut sides: Vec<Side>,
        on: Vec<Scalar>,
        mut want: Want,
    ) -> Result<Arc<Node>> {
        self.has_join_order = true;
        want.conditions.splice(..0, on);
        let above = want.hold_back(Scalar::is_volatile);
        let mut conditions = Vec::new();
        let mut carried = want.needed.clone();
        for condition in std::mem::take(&mut want.conditions) {
            let mentioned: Vec<_> = (0..sides.len())
                .filter(|&side| condition.mentions(&sides[side].variables))
                .collect();
            if mentioned.len() > 1 {
                condition.add_variables(&mut carried);
                conditions.push((condition, mentioned));
            } else {
                sides[mentioned.first().copied().unwrap_or(0)].conditions.push(condition);
            }
        }
        let want_of = |side: &Side| Want {
            conditions: side.conditions.clone(),
            ..Want::only(carried.iter().copied())
        };
        let mut alone = Vec::new();
        for side in &sides {
            let node = self.plan(side.plan, want_of(side))?;
            alone.push(self.estimate(&node));
        }

        let mut firsts: Vec<_> =
            alone.iter().cloned().enumerate().map(|(side, first)| (side, first, false)).collect();
        firsts.sort_by(|a, b| a.1.rows.total_cmp(&b.1.rows));
        if sides.len() > MAX_SIDES_TRIED_FIRST {
            firsts.truncate(1);
        }
        let could_give_order = |side: &Side| {
            want.order.iter().all(|key| key.value.variables().is_subset(&side.variables))
        };
        if let Some(side) = sides.iter().position(|side| {
            !want.order.is_empty() && could_give_order(side) && is_plain_table(side.plan)
        }) {
            let ordered = Want {
                order: want.order.clone(),
                limit: want.limit.clone(),
                ..want_of(&sides[side])
            };
            let node = self.plan(sides[side].plan, ordered)?;
            firsts.push((side, self.estimate(&node), true));
        }

        let sides = Sides { sides, alone, conditions };
        let mut best: Option<(f64, Arc<Node>)> = None;
        for (side, first, passes_order) in firsts {
            let joined = self.grow(&sides, side, first, &want, passes_order)?;
            let is_sorted = want.order.is_empty() || joined.is_ordered;
            let cost = joined.cost + if is_sorted { 0.0 } else { joined.rows * ROW_COST };
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, joined.node));
            }
        }
        let (_, node) = best.ok_or_else(|| SqlError::internal("a join has no sides"))?;
        Ok(above.over(node))
    }

    fn grow(
        &mut self,
        all: &Sides,
        first: usize,
        mut joined: Decision,
        want: &Want,
        passes_order: bool,
    ) -> Result<Decision> {
        let mut is_joined = vec![false; all.sides.len()];
        is_joined[first] = true;
        let limit = want.limit.clone().filter(|_| passes_order || want.order.is_empty());
        loop {
            self.frame.execution.spend(0)?;
            let is_settled_by = |side, mentioned: &[usize]| {
                mentioned.iter().all(|&each| is_joined[each] || each == side)
            };
            let mut candidates: Vec<usize> = Vec::new();
            for (_, mentioned) in &all.conditions {
                let mut lacking = mentioned.iter().filter(|&&side| !is_joined[side]);
                if let (Some(&only), None) = (lacking.next(), lacking.next()) {
                    candidates.push(only);
                }
            }
            let by_rows = |&a: &usize, &b: &usize| all.alone[a].rows.total_cmp(&all.alone[b].rows);
            if candidates.is_empty() {
                candidates
                    .extend((0..all.sides.len()).filter(|&side| !is_joined[side]).min_by(by_rows));
            }
            candidates.sort_unstable_by(|a, b| by_rows(a, b).then(a.cmp(b)));
            candidates.dedup();
            candidates.truncate((SIDES_TRIED / all.sides.len()).max(2));
            // Of equals, the one that was written first wins.
            candidates.sort_unstable();
            let mut best: Option<(usize, Decision)> = None;
            for side in candidates {
                let (mut on, mut needed): (_, Variables) = (Vec::new(), want.needed.clone());
                for (condition, mentioned) in &all.conditions {
                    if !is_settled_by(side, mentioned) {
                        condition.add_variables(&mut needed);
                    } else if mentioned.contains(&side) {
                        on.push(condition.clone());
                    }
                }
                let inputs = [joined.node.clone(), all.alone[side].node.clone()];
                let node = self.join_node(
                    JoinKind::Inner,
                    inputs,
                    &all.sides[side],
                    on,
                    &needed,
                    limit.clone(),
                )?;
                let node = Arc::new(node.passing_order(passes_order));
                let next = decision::decide_join(
                    &node,
                    joined.clone(),
                    &mut self.frame,
                    Deciding::ESTIMATE,
                );
                let weight = |decision: &Decision| decision.cost + decision.rows * ROW_COST;
                if best.as_ref().is_none_or(|(_, best)| weight(&next) < weight(best)) {
                    best = Some((side, next));
                }
            }
            let Some((side, next)) = best else { return Ok(joined) };
            (is_joined[side], joined) = (true, next);
        }
    }

    pub(super) fn estimate(&mut self, node: &Arc<Node>) -> Decision {
        decision::decide(node, &mut self.frame, Deciding::ESTIMATE)
    }
}
