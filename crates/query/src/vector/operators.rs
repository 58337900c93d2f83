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
use datafusion_physical_plan::windows::{WindowAggExec, create_window_expr};
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::expression::{Expression, Lowering, column_name};
use super::{Lowered, streams};
use crate::execution::Frame;
use crate::node::{AggregateCall, SortKey, Window};
use crate::scalar::{Scalar, Variable};

impl Lowered {
    pub fn expression(&self, scalar: &Scalar, frame: &Frame) -> Result<Expression> {
        Lowering { variables: &self.variables, frame }.lower(scalar)
    }

    pub fn expressions<'a>(
        &self,
        scalars: impl IntoIterator<Item = &'a Scalar>,
        frame: &Frame,
    ) -> Result<Vec<Expression>> {
        scalars.into_iter().map(|scalar| self.expression(scalar, frame)).collect()
    }

    fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }

    fn with(self, plan: impl ExecutionPlan + 'static) -> Self {
        Self { plan: Arc::new(plan), variables: self.variables }
    }

    /// In one partition.
    pub fn gathered(self) -> Result<Self> {
        if self.partitions() == 1 {
            return Ok(self);
        }
        Ok(Self { plan: streams::gather(self.plan)?, variables: self.variables })
    }

    pub fn filtered(mut self, conjuncts: &[Scalar], frame: &Frame) -> Result<Self> {
        for conjunct in conjuncts {
            let filter = FilterExec::try_new(self.expression(conjunct, frame)?, self.plan.clone())?;
            self = self.with(filter);
        }
        Ok(self)
    }

    pub fn projected(self, columns: &[(Variable, Scalar)], frame: &Frame) -> Result<Self> {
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
    pub fn narrowed(self, outputs: &[Variable], frame: &Frame) -> Result<Self> {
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
        frame: &Frame,
    ) -> Result<(Self, Vec<PhysicalSortExpr>)> {
        // Keys are computed once, since merging would evaluate them again and they may be volatile.
        let own = self
            .variables
            .iter()
            .enumerate()
            .map(|(place, &variable)| column(&column_name(variable), place));
        let mut columns: Vec<_> = own.collect();
        let mut ordering = Vec::new();
        for (number, key) in keys.iter().enumerate() {
            let name = format!("key{number}");
            ordering.push(PhysicalSortExpr::new(column(&name, columns.len()).0, sort_options(key)));
            columns.push((self.expression(&key.value, frame)?, name));
        }
        self.plan = Arc::new(ProjectionExec::try_new(columns, self.plan)?);
        let Some(order) = LexOrdering::new(ordering.clone()) else {
            return Ok((self.gathered()?, ordering));
        };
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
        self,
        keys: &[(Variable, Scalar)],
        calls: &[AggregateCall],
        frame: &Frame,
    ) -> Result<Self> {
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

    pub fn windowed(self, window: &Window, frame: &Frame) -> Result<Self> {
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
                &input.expressions(&call.arguments, frame)?,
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
        let plan = Arc::new(WindowAggExec::try_new(calls, input.plan, false)?);
        let results = window.calls.iter().map(|call| call.result).zip(width..);
        let (variables, columns): (Vec<_>, Vec<_>) =
            (input.variables.into_iter().zip(0..).chain(results))
                .map(|(variable, place)| (variable, column(&column_name(variable), place)))
                .unzip();
        Ok(Self { plan: Arc::new(ProjectionExec::try_new(columns, plan)?), variables })
    }
}

fn column(name: &str, place: usize) -> (Arc<dyn PhysicalExpr>, String) {
    (Arc::new(Column::new(name, place)), name.to_owned())
}

fn sort_options(key: &SortKey) -> SortOptions {
    SortOptions {
        descending: key.order == SortOrder::Descending,
        nulls_first: key.nulls == NullsOrder::First,
    }
}
