//! A join on equal keys, whatever the size of its sides.
//!
//! It reads the held side for as long as the pool allows. If that is all of it, it is a hash join;
//! if not, both sides are sorted and merged. So no estimate decides whether it finishes.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion_common::{DataFusionError, JoinType, NullEquality, Result};
use datafusion_execution::memory_pool::MemoryReservation;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::joins::utils::JoinFilter;
use datafusion_physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use datafusion_physical_plan::projection::ProjectionExec;
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::oneshot;

use super::expression::Expression;
use super::operators::{column, with_key_columns};
use super::size::{BATCH_BYTES, Size};
use super::sort::sort;
use super::streams::{self, Batches, holding};
use crate::execution::Execution;
use crate::workers::Workers;

/// What a held row takes in the hash table.
const ENTRY_BYTES: usize = 32;

type Plan = Arc<dyn ExecutionPlan>;

pub(super) struct KeyedJoin {
    /// The held side's keys come first.
    pub on: Vec<(Expression, Expression)>,
    pub filter: Option<JoinFilter>,
    pub join_type: JoinType,
    pub nulls: NullEquality,
    pub execution: Arc<Execution>,
}

/// The held side, read as far as it fits.
#[derive(Clone)]
enum Reading {
    Whole {
        hash_join: Plan,
        size: Size,
        memory: Arc<MemoryReservation>,
    },
    /// All of its rows, those that were read and those that were not.
    TooLarge(Plan),
}

impl KeyedJoin {
    /// It has the partitions of `streamed`, though a merge puts all rows in the first.
    pub fn lower(self, held: Plan, streamed: Plan) -> Result<Plan> {
        // The size of the output's batches depends on the width of the streamed rows, so each
        // partition looks at its first batch before it hands its stream to the hash join.
        let (senders, handed): (Vec<_>, Vec<_>) = (0..streamed
            .output_partitioning()
            .partition_count())
            .map(|_| oneshot::channel::<Batches>())
            .map(|(sender, receiver)| {
                let receiver = receiver.map_err(|error| DataFusionError::External(error.into()));
                (sender, streams::start_later(|_| receiver))
            })
            .unzip();
        let handed = streams::operator(streamed.schema(), handed)?;
        let schema = self.hash_join(held.clone(), handed.clone())?.schema();
        let join = Arc::new(self);
        let reading = join.clone().read(held, handed).map_err(Arc::new).boxed().shared();
        let partition = |(number, sender): (usize, oneshot::Sender<Batches>)| {
            let (join, reading, streamed) = (join.clone(), reading.clone(), streamed.clone());
            streams::start_later(move |task| async move {
                match reading.await.map_err(DataFusionError::Shared)? {
                    Reading::TooLarge(held) if number == 0 => join.merge(held, streamed).await,
                    Reading::TooLarge(_) => Ok(stream::empty().boxed()),
                    Reading::Whole { size, .. } if size.rows == 0 && join.needs_held_rows() => {
                        Ok(stream::empty().boxed())
                    }
                    Reading::Whole { hash_join, size, memory } => {
                        let (width, batches) =
                            peek(streamed.execute(number, task)?.boxed()).await?;
                        drop(sender.send(batches));
                        let rows = Size::batch_rows(size.row_bytes() + width, BATCH_BYTES);
                        let task = join.workers().unmetered_task(rows);
                        Ok(holding(hash_join.execute(number, task)?, memory))
                    }
                }
            })
        };
        streams::operator(schema, senders.into_iter().enumerate().map(partition).collect())
    }

    fn workers(&self) -> &Workers {
        &self.execution.context.session.instance.workers
    }

    fn needs_held_rows(&self) -> bool {
        !matches!(self.join_type, JoinType::Right | JoinType::Full | JoinType::RightAnti)
    }

    async fn read(self: Arc<Self>, held: Plan, streamed: Plan) -> Result<Reading> {
        let mut rest = held.execute(0, self.workers().task.clone())?;
        let memory = self.workers().pool.spillable();
        let (mut batches, mut size) = (Vec::new(), Size::default());
        while let Some(batch) = rest.try_next().await? {
            size += Size::of(&batch);
            batches.push(Ok(batch));
            // The hash join copies the batches into one.
            if memory.try_resize(2 * size.bytes + ENTRY_BYTES * size.rows).is_err() {
                let all = holding(stream::iter(batches), memory).chain(rest);
                return Ok(Reading::TooLarge(streams::source(held.schema(), all, None)?));
            }
        }
        let held = streams::source(held.schema(), stream::iter(batches), None)?;
        Ok(Reading::Whole {
            hash_join: self.hash_join(held, streamed)?,
            size,
            memory: memory.into(),
        })
    }

    fn hash_join(&self, held: Plan, streamed: Plan) -> Result<Plan> {
        Ok(Arc::new(HashJoinExec::try_new(
            held,
            streamed,
            self.on.clone(),
            self.filter.clone(),
            &self.join_type,
            None,
            PartitionMode::CollectLeft,
            self.nulls,
            false,
        )?))
    }

    async fn merge(&self, held: Plan, streamed: Plan) -> Result<Batches> {
        let widths = [&held, &streamed].map(|side| side.schema().fields().len());
        let (held_keys, streamed_keys) = self.on.iter().cloned().unzip();
        let (held, held_keys, held_bytes) = self.sorted(held, held_keys).await?;
        let (streamed, streamed_keys, streamed_bytes) =
            self.sorted(streamed, streamed_keys).await?;
        let second = held.schema().fields().len();
        let places: Vec<_> = match self.join_type {
            JoinType::LeftSemi | JoinType::LeftAnti => (0..widths[0]).collect(),
            JoinType::RightSemi | JoinType::RightAnti => (0..widths[1]).collect(),
            _ => (0..widths[0]).chain(second..second + widths[1]).collect(),
        };
        let merge = SortMergeJoinExec::try_new(
            held,
            streamed,
            held_keys.into_iter().zip(streamed_keys).collect(),
            self.filter.clone(),
            self.join_type,
            vec![SortOptions::default(); self.on.len()],
            self.nulls,
        )?;
        let schema = merge.schema();
        let columns = places.into_iter().map(|place| column(schema.field(place).name(), place));
        let task = self.workers().task(Size::batch_rows(held_bytes + streamed_bytes, BATCH_BYTES));
        Ok(ProjectionExec::try_new(columns, Arc::new(merge))?.execute(0, task)?.boxed())
    }

    /// One side in the order of its keys, those as columns, and the width of its rows.
    async fn sorted(
        &self,
        side: Plan,
        keys: Vec<Expression>,
    ) -> Result<(Plan, Vec<Expression>, usize)> {
        let (side, keys) = with_key_columns(side, keys)?;
        let order = LexOrdering::new(keys.iter().cloned().map(PhysicalSortExpr::new_default));
        let Some(order) = order else {
            return datafusion_common::internal_err!("a join has no key");
        };
        let sorted = sort(side, order.clone(), &self.execution)?;
        let (width, batches) =
            peek(sorted.execute(0, self.workers().task.clone())?.boxed()).await?;
        Ok((streams::source(sorted.schema(), batches, Some(order))?, keys, width))
    }
}

/// The bytes in a row of the first batch, and the whole stream.
async fn peek(mut batches: Batches) -> Result<(usize, Batches)> {
    Ok(match batches.try_next().await? {
        Some(first) => {
            (Size::of(&first).row_bytes(), stream::iter([Ok(first)]).chain(batches).boxed())
        }
        None => (0, stream::empty().boxed()),
    })
}
