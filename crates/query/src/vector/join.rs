//! Joins that hold one side, which is the first input of DataFusion's.

use std::sync::Arc;

use datafusion_common::{JoinSide, JoinType, NullEquality, Result};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::joins::NestedLoopJoinExec;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};

use super::Lowered;
use super::expression::{Lowering, schema_of};
use super::keyed_join::KeyedJoin;
use crate::decision::Held;
use crate::execution::Frame;
use crate::node::{Join, JoinKey, JoinKind};
use crate::scalar::{Operator, Scalar};

pub(super) fn lower(
    join: &Join,
    held: Held,
    left: Lowered,
    right: Lowered,
    frame: &Arc<Frame>,
) -> Result<Lowered> {
    let mut join_type = match join.kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
    };
    let only_left =
        matches!(join.kind, JoinKind::Semi | JoinKind::Anti).then(|| left.variables.clone());

    // One rule for NULLs serves all of a hash join's keys, so keys of the other kind are tested later.
    let matches_nulls = join.keys.iter().all(|key| key.matches_nulls);
    let (keys, others): (Vec<&JoinKey>, Vec<&JoinKey>) =
        join.keys.iter().partition(|key| key.matches_nulls == matches_nulls);
    let residual: Vec<Scalar> = others
        .into_iter()
        .map(JoinKey::as_condition)
        .chain(join.residual.iter().cloned())
        .collect();
    let pair = |key: &&JoinKey| {
        Ok((left.expression(&key.left, frame)?, right.expression(&key.right, frame)?))
    };
    let mut on = keys.iter().map(pair).collect::<Result<Vec<_>>>()?;

    let (mut stored, mut streamed) = (left, right);
    if held == Held::Right {
        (stored, streamed, join_type) = (streamed, stored, join_type.swap());
        on.iter_mut().for_each(|(left, right)| std::mem::swap(left, right));
    }
    let variables =
        only_left.unwrap_or_else(|| [&stored.variables[..], &streamed.variables].concat());
    let filter = (!residual.is_empty())
        .then(|| filter(Scalar::connect(Operator::And, residual), &stored, &streamed, frame));
    let (filter, stored) = (filter.transpose()?, stored.gathered()?.plan);
    let plan: Arc<dyn ExecutionPlan> = if on.is_empty() {
        Arc::new(NestedLoopJoinExec::try_new(stored, streamed.plan, filter, &join_type, None)?)
    } else {
        let nulls = if matches_nulls {
            NullEquality::NullEqualsNull
        } else {
            NullEquality::NullEqualsNothing
        };
        let execution = frame.execution.clone();
        KeyedJoin { on, filter, join_type, nulls, execution }.lower(stored, streamed.plan)?
    };
    Ok(Lowered { plan, variables })
}

fn filter(
    test: Scalar,
    stored: &Lowered,
    streamed: &Lowered,
    frame: &Arc<Frame>,
) -> Result<JoinFilter> {
    let used = test.variables();
    let (mut variables, mut places) = (Vec::new(), Vec::new());
    for (side, input) in [(JoinSide::Left, stored), (JoinSide::Right, streamed)] {
        for (index, variable) in
            input.variables.iter().enumerate().filter(|(_, variable)| used.contains(variable))
        {
            variables.push(*variable);
            places.push(ColumnIndex { index, side });
        }
    }
    let expression = Lowering { variables: &variables, frame }.lower(&test)?;
    Ok(JoinFilter::new(expression, places, schema_of(&variables)))
}
