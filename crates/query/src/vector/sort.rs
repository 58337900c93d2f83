//! Sorting more rows than fit in memory.
//!
//! DataFusion sorts and merges, but what fits and how large a batch is are decided here: its own
//! spilling counts batches in rows, and fails when other queries hold the pool.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bennu_functions::to_datafusion;
use datafusion_common::{DataFusionError, Result};
use datafusion_execution::SendableRecordBatchStream;
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::common::spawn_buffered;
use datafusion_physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, SpillMetrics};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties, SpillManager};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;

use super::size::{BATCH_BYTES, Size};
use super::streams::{self, holding};
use crate::execution::Execution;
use crate::workers::Workers;

/// Small, since a merge holds a few batches of each run.
const RUN_BATCH_BYTES: usize = 128 << 10;
const BATCHES_PER_RUN: usize = 3;

/// Sorted rows, in memory or in a file that goes with the stream.
struct Run {
    batches: SendableRecordBatchStream,
    size: Size,
}

struct Sorter {
    schema: SchemaRef,
    order: LexOrdering,
    execution: Arc<Execution>,
}

/// Sorts all partitions at once, into one.
pub(super) fn sort(
    input: Arc<dyn ExecutionPlan>,
    order: LexOrdering,
    execution: &Arc<Execution>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = input.schema();
    let sorter =
        Sorter { schema: schema.clone(), order: order.clone(), execution: execution.clone() };
    let all = streams::start_later(|_| Arc::new(sorter).sort(input));
    streams::ordered_operator(schema, vec![all], Some(order))
}

impl Sorter {
    fn workers(&self) -> &Workers {
        &self.execution.context.session.instance.workers
    }

    async fn sort(self: Arc<Self>, input: Arc<dyn ExecutionPlan>) -> Result<streams::Batches> {
        let mut tasks = JoinSet::new();
        for partition in 0..input.output_partitioning().partition_count() {
            let batches = input.execute(partition, self.workers().task.clone())?;
            let (sorter, memory) = (self.clone(), self.workers().pool.spillable());
            tasks.spawn(async move { (partition, sorter.cut_into_runs(batches, memory).await) });
        }
        let mut partitions = Vec::new();
        while let Some(ended) = tasks.join_next().await {
            let (partition, runs) = ended.map_err(|e| DataFusionError::ExecutionJoin(e.into()))?;
            partitions.push((partition, runs?));
        }
        partitions.sort_by_key(|(partition, _)| *partition);
        let mut runs: VecDeque<Run> = partitions.into_iter().flat_map(|(_, runs)| runs).collect();
        let widest = runs.iter().map(|run| run.size.row_bytes()).max();
        let Some(widest) = widest else { return Ok(stream::empty().boxed()) };

        let memory = self.workers().pool.spillable();
        let (each, mut at_once) = (BATCHES_PER_RUN * widest.max(RUN_BATCH_BYTES), runs.len());
        while at_once > 2 && memory.try_resize(at_once * each).is_err() {
            at_once = at_once * 3 / 4;
        }
        while runs.len() > at_once {
            let count = at_once.min(runs.len() - at_once + 1);
            let merged = self.merge(runs.drain(..count).collect(), RUN_BATCH_BYTES)?;
            runs.push_back(self.write(merged).await?);
        }
        Ok(holding(self.merge(runs.into(), BATCH_BYTES)?.batches, memory))
    }

    async fn cut_into_runs(
        &self,
        mut input: SendableRecordBatchStream,
        memory: MemoryReservation,
    ) -> Result<Vec<Run>> {
        let (mut runs, mut held, mut size) = (Vec::new(), Vec::new(), Size::default());
        while let Some(batch) = input.try_next().await? {
            size += Size::of(&batch);
            held.push(batch);
            // Rows are there twice while they are put in order.
            if memory.try_resize(2 * size.bytes).is_err() {
                let (held, size) = (std::mem::take(&mut held), std::mem::take(&mut size));
                runs.push(self.write(self.in_memory(held, size, RUN_BATCH_BYTES)?).await?);
                memory.free();
            }
        }
        if size.rows == 0 {
            return Ok(runs);
        }
        if !runs.is_empty() {
            runs.push(self.write(self.in_memory(held, size, RUN_BATCH_BYTES)?).await?);
            return Ok(runs);
        }
        let batches = holding(self.in_memory(held, size, BATCH_BYTES)?.batches, memory);
        let batches = Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches));
        Ok(vec![Run { batches: spawn_buffered(batches, 1), size }])
    }

    fn in_memory(&self, held: Vec<RecordBatch>, size: Size, batch_bytes: usize) -> Result<Run> {
        let input = streams::source(self.schema.clone(), stream::iter(held).map(Ok), None)?;
        let task = self.workers().unmetered_task(Size::batch_rows(size.row_bytes(), batch_bytes));
        Ok(Run { batches: SortExec::new(self.order.clone(), input).execute(0, task)?, size })
    }

    fn merge(&self, runs: Vec<Run>, batch_bytes: usize) -> Result<Run> {
        let runs = match <[Run; 1]>::try_from(runs) {
            Ok([only]) => return Ok(only),
            Err(runs) => runs,
        };
        let mut size = Size::default();
        runs.iter().for_each(|run| size += run.size);
        let unmetered = MemoryConsumer::new("").register(&self.workers().unmetered.memory_pool);
        let batches = StreamingMergeBuilder::new()
            .with_streams(runs.into_iter().map(|run| run.batches).collect())
            .with_schema(self.schema.clone())
            .with_expressions(&self.order)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(Size::batch_rows(size.row_bytes(), batch_bytes))
            .with_reservation(unmetered)
            .with_round_robin_tie_breaker(false)
            .build()?;
        Ok(Run { batches, size })
    }

    async fn write(&self, Run { mut batches, size }: Run) -> Result<Run> {
        let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
        let files =
            SpillManager::new(self.workers().unmetered.clone(), metrics, self.schema.clone());
        let mut writer = files.create_in_progress_file("sorting")?;
        while let Some(batch) = batches.try_next().await? {
            self.execution.spend(0).map_err(to_datafusion)?;
            writer.append_batch(&batch)?;
            tokio::task::yield_now().await;
        }
        let read = |file| files.read_spill_as_stream_unbuffered(file, None);
        Ok(Run { batches: writer.finish()?.map_or(Ok(batches), read)?, size })
    }
}
