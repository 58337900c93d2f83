//! DataFusion's operators with one input.

use std::sync::Arc;

use arrow::compute::SortOptions;
use bennu_functions::Aggregate;
use bennu_types::{NullsOrder, SortOrder};
use datafusion_common::Result;
use datafusion_physical_expr::aggregate::AggregateExprBuilder;
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr};
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion_physical_plan::filter::FilterExec;
use datafusion_physical_plan::projection::ProjectionExec;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion_physical_plan::windows::create_window_expr;
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::expression::{Expression, Lowering, column_name};
use super::size::{MOST_BATCH_ROWS, Size};
use super::width::added_bytes;
use super::{Lowered, sort, streams, window};
use crate::execution::Frame;
use crate::node::{AggregateCall, SortKey, Window};
use crate::scalar::{Operator, Scalar, Variable};

/// Under a larger limit than this, a sort goes the way that can spill.
const MOST_ROWS_IN_HEAP: usize = 10_000;
/// A filter gathers what passes into batches of this many rows, however wide, unless more pass
/// from one.
const LEAST_FILTERED_ROWS: usize = 64;
/// Each filter is an operator around the one before, so further conjuncts share one.
const MOST_FILTERS: usize = 16;
/// What computing a batch may add to it.
const MOST_ADDED_BYTES: usize = 8 << 20;

impl Lowered {
    pub fn expression(&self, scalar: &Scalar, frame: &Arc<Frame>) -> Result<Expression> {
        Lowering { variables: &self.variables, frame }.lower(scalar)
    }

    pub fn expressions<'a>(
        &self,
        scalars: impl IntoIterator<Item = &'a Scalar>,
        frame: &Arc<Frame>,
    ) -> Result<Vec<Expression>> {
        scalars.into_iter().map(|scalar| self.expression(scalar, frame)).collect()
    }

    fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }

    fn with(self, plan: impl ExecutionPlan + 'static) -> Self {
        Self { plan: Arc::new(plan), variables: self.variables }
    }

    /// In batches that are small enough for these to be computed from.
    fn sliced_for<'a>(
        mut self,
        scalars: impl IntoIterator<Item = &'a Scalar>,
        frame: &Frame,
    ) -> Result<Self> {
        let each = scalars.into_iter().map(|scalar| added_bytes(scalar, &self.variables, frame));
        let rows = Size::batch_rows(each.fold(0, usize::saturating_add), MOST_ADDED_BYTES);
        if rows < MOST_BATCH_ROWS {
            self.plan = streams::sliced(self.plan, rows)?;
        }
        Ok(self)
    }

    /// In one partition.
    pub fn gathered(self) -> Result<Self> {
        if self.partitions() == 1 {
            return Ok(self);
        }
        Ok(Self { plan: streams::gather(self.plan)?, variables: self.variables })
    }

    /// Under a limit no row waits for others, since looking for those may take long.
    pub fn filtered(
        mut self,
        conjuncts: &[Scalar],
        is_limited: bool,
        frame: &Arc<Frame>,
    ) -> Result<Self> {
        let least_rows = if is_limited { 1 } else { LEAST_FILTERED_ROWS };
        let (first, further) = conjuncts.split_at(conjuncts.len().min(MOST_FILTERS));
        // A row for which one is unknown must not reach the next, which might fail.
        let is_true = |conjunct: &Scalar| {
            Scalar::Apply(Operator::IsNotDistinct, vec![conjunct.clone(), Scalar::boolean(true)])
        };
        let further = (!further.is_empty())
            .then(|| Scalar::connect(Operator::And, further.iter().map(is_true).collect()));
        for conjunct in first.iter().chain(&further) {
            self = self.sliced_for([conjunct], frame)?;
            let filter = FilterExec::try_new(self.expression(conjunct, frame)?, self.plan.clone())?;
            self = self.with(filter.with_batch_size(least_rows)?);
        }
        Ok(self)
    }

    pub fn projected(mut self, columns: &[(Variable, Scalar)], frame: &Arc<Frame>) -> Result<Self> {
        self = self.sliced_for(columns.iter().map(|(_, scalar)| scalar), frame)?;
        let named = columns.iter().map(|(variable, scalar)| {
            Ok((self.expression(scalar, frame)?, column_name(*variable)))
        });
        let projection =
            ProjectionExec::try_new(named.collect::<Result<Vec<_>>>()?, self.plan.clone())?;
        Ok(Self {
            plan: Arc::new(projection),
            variables: columns.iter().map(|(variable, _)| *variable).collect(),
        })
    }

    /// With exactly these columns.
    pub fn narrowed(self, outputs: &[Variable], frame: &Arc<Frame>) -> Result<Self> {
        if self.variables == outputs && self.plan.schema().fields().len() == outputs.len() {
            return Ok(self);
        }
        self.projected(
            &outputs.iter().map(|&variable| (variable, variable.into())).collect::<Vec<_>>(),
            frame,
        )
    }

    /// Sorts into one partition, and returns the keys as columns of the result.
    pub fn sorted(
        mut self,
        keys: &[SortKey],
        kept: Option<usize>,
        frame: &Arc<Frame>,
    ) -> Result<(Self, Vec<PhysicalSortExpr>)> {
        self = self.sliced_for(keys.iter().map(|key| &key.value), frame)?;
        let values = self.expressions(keys.iter().map(|key| &key.value), frame)?;
        let (plan, columns) = with_key_columns(self.plan, values)?;
        self.plan = plan;
        let ordering: Vec<_> = (columns.into_iter().zip(keys))
            .map(|(column, key)| PhysicalSortExpr::new(column, sort_options(key)))
            .collect();
        let Some(order) = LexOrdering::new(ordering.clone()) else {
            return Ok((self.gathered()?, ordering));
        };
        if kept.is_none_or(|kept| kept > MOST_ROWS_IN_HEAP) {
            self.plan = sort::sort(self.plan, order, &frame.execution)?;
            return Ok((self, ordering));
        }
        let sort = SortExec::new(order.clone(), self.plan.clone())
            .with_preserve_partitioning(true)
            .with_fetch(kept);
        self = self.with(sort);
        if self.partitions() > 1 {
            let merge = SortPreservingMergeExec::new(order, self.plan.clone()).with_fetch(kept);
            self = self.with(merge.with_round_robin_repartition(false));
        }
        Ok((self, ordering))
    }

    pub fn aggregated(
        mut self,
        keys: &[(Variable, Scalar)],
        calls: &[AggregateCall],
        frame: &Arc<Frame>,
    ) -> Result<Self> {
        if let [call] = calls
            && let [counted] = &call.arguments[..]
            && call.is_distinct
            && call.function.name() == "count"
            && call.scalars().count() == 1
            && counted.ty().compares_natively()
        {
            return self.counted_distinct(keys, call, frame);
        }
        let arguments = calls.iter().flat_map(AggregateCall::scalars);
        self = self.sliced_for(keys.iter().map(|(_, key)| key).chain(arguments), frame)?;
        let schema = self.plan.schema();
        let groups = keys
            .iter()
            .map(|(variable, key)| Ok((self.expression(key, frame)?, column_name(*variable))));
        let groups = PhysicalGroupBy::new_single(groups.collect::<Result<_>>()?);
        let (mut aggregates, mut filters) = (Vec::new(), Vec::new());
        for call in calls {
            let order = call.order.iter().map(|key| {
                Ok(PhysicalSortExpr::new(self.expression(&key.value, frame)?, sort_options(key)))
            });
            let aggregate = AggregateExprBuilder::new(
                call.function.in_style(&frame.execution.context.settings.style).udf(),
                self.expressions(&call.arguments, frame)?,
            )
            .schema(schema.clone())
            .alias(column_name(call.result))
            .order_by(order.collect::<Result<_>>()?)
            .with_distinct(call.is_distinct);
            aggregates.push(Arc::new(aggregate.build()?));
            filters.push(self.expressions(&call.filter, frame)?.pop());
        }
        let aggregate = |mode, groups, filters: Vec<_>, input| {
            AggregateExec::try_new(mode, groups, aggregates.clone(), filters, input, schema.clone())
                .map(Arc::new)
        };
        let plan = if self.partitions() == 1 {
            aggregate(AggregateMode::Single, groups, filters, self.plan)?
        } else {
            let partial = aggregate(AggregateMode::Partial, groups.clone(), filters, self.plan)?;
            aggregate(
                AggregateMode::Final,
                groups.as_final(),
                vec![None; calls.len()],
                streams::gather(partial)?,
            )?
        };
        let variables =
            keys.iter().map(|(variable, _)| *variable).chain(calls.iter().map(|call| call.result));
        Ok(Self { plan, variables: variables.collect() })
    }

    /// Groups twice, since groups can spill and one group's set of values cannot.
    fn counted_distinct(
        self,
        keys: &[(Variable, Scalar)],
        call: &AggregateCall,
        frame: &Arc<Frame>,
    ) -> Result<Self> {
        let counted = Variable { ty: call.arguments[0].ty(), ..call.result };
        let inner_keys = [keys, &[(counted, call.arguments[0].clone())]].concat();
        let outer_keys: Vec<_> = keys.iter().map(|&(key, _)| (key, key.into())).collect();
        let count = AggregateCall {
            result: call.result,
            function: call.function.clone(),
            arguments: vec![counted.into()],
            is_distinct: false,
            filter: None,
            order: Vec::new(),
        };
        self.aggregated(&inner_keys, &[], frame)?.aggregated(&outer_keys, &[count], frame)
    }

    /// A window gathers batches again, so cutting them would not help. DataFusion panics if a
    /// constant overflows a column, and building that ourselves makes it an error.
    fn window_arguments(&self, scalars: &[Scalar], frame: &Arc<Frame>) -> Result<Vec<Expression>> {
        let lowering = Lowering { variables: &self.variables, frame };
        let lower = |scalar| match added_bytes(scalar, &self.variables, frame) {
            bytes if bytes > MOST_ADDED_BYTES / MOST_BATCH_ROWS => lowering.row_by_row(scalar),
            _ => lowering.lower(scalar),
        };
        scalars.iter().map(lower).collect()
    }

    pub fn windowed(self, window: &Window, frame: &Arc<Frame>) -> Result<Self> {
        let ascending = |value: &Scalar| SortKey {
            value: value.clone(),
            order: SortOrder::Ascending,
            nulls: NullsOrder::Last,
        };
        let keys: Vec<_> =
            window.partition.iter().map(ascending).chain(window.order.iter().cloned()).collect();
        let (input, ordering) = self.sorted(&keys, None, frame)?;
        let (partition, order) = ordering.split_at(window.partition.len());
        let partition: Vec<_> = partition.iter().map(|key| key.expr.clone()).collect();
        let mut calls = Vec::new();
        for call in &window.calls {
            calls.push(create_window_expr(
                &Aggregate::window_in_style(
                    &call.function,
                    &frame.execution.context.settings.style,
                ),
                column_name(call.result),
                &input.window_arguments(&call.arguments, frame)?,
                &partition,
                order,
                call.frame.clone(),
                input.plan.schema(),
                false,
                false,
                input.expressions(&call.filter, frame)?.pop(),
            )?);
        }
        let width = input.plan.schema().fields().len();
        let plan = window::windows(calls, partition, input.plan, &frame.execution)?;
        let results = window.calls.iter().map(|call| call.result).zip(width..);
        let (variables, columns): (Vec<_>, Vec<_>) =
            (input.variables.into_iter().zip(0..).chain(results))
                .map(|(variable, place)| (variable, column(&column_name(variable), place)))
                .unzip();
        Ok(Self { plan: Arc::new(ProjectionExec::try_new(columns, plan)?), variables })
    }
}

/// Makes each key a column of its own, since merging evaluates keys again and they may be volatile.
pub(super) fn with_key_columns(
    plan: Arc<dyn ExecutionPlan>,
    mut keys: Vec<Expression>,
) -> Result<(Arc<dyn ExecutionPlan>, Vec<Expression>)> {
    let schema = plan.schema();
    let own = schema.fields().iter().enumerate().map(|(place, field)| column(field.name(), place));
    let mut columns: Vec<_> = own.collect();
    for number in 0..keys.len() {
        if !keys[number].is::<Column>() || keys[..number].contains(&keys[number]) {
            let (own, name) = column(&format!("key{number}"), columns.len());
            columns.push((std::mem::replace(&mut keys[number], own), name));
        }
    }
    Ok((Arc::new(ProjectionExec::try_new(columns, plan)?), keys))
}

pub(super) fn column(name: &str, place: usize) -> (Arc<dyn PhysicalExpr>, String) {
    (Arc::new(Column::new(name, place)), name.to_owned())
}

fn sort_options(key: &SortKey) -> SortOptions {
    SortOptions {
        descending: key.order == SortOrder::Descending,
        nulls_first: key.nulls == NullsOrder::First,
    }
}
