//! Window functions over sorted rows, a few whole partitions at a time.
//!
//! A partition that outgrows its share of memory is streamed, if all of the functions allow that.
//! Otherwise it may take the whole pool, and fails beyond it.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{concat, partition};
use datafusion_common::Result;
use datafusion_execution::memory_pool::MemoryReservation;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion_physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, InputOrderMode, WindowExpr,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::expression::Expression;
use super::size::{BATCH_BYTES, Size};
use super::streams::{self, Batches, holding};
use crate::execution::Execution;

struct Windows {
    calls: Vec<Arc<dyn WindowExpr>>,
    keys: Vec<Expression>,
    can_stream: bool,
    input: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
    /// `None` at the end.
    rest: Option<SendableRecordBatchStream>,
    /// They begin where a partition does.
    held: Vec<RecordBatch>,
    memory: MemoryReservation,
}

/// `input` is sorted by the `keys` of the partitions first.
pub(super) fn windows(
    calls: Vec<Arc<dyn WindowExpr>>,
    keys: Vec<Expression>,
    input: Arc<dyn ExecutionPlan>,
    execution: &Execution,
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = WindowAggExec::try_new(calls.clone(), input.clone(), false)?.schema();
    let pool = execution.pool().clone();
    let all = streams::start(move |task| {
        let can_stream = calls.iter().all(|call| call.uses_bounded_memory());
        let memory = if can_stream { pool.spillable() } else { pool.unspillable() };
        let rest = Some(input.execute(0, task.clone())?);
        let windows = Windows { calls, keys, can_stream, input, task, rest, held: vec![], memory };
        let next = |mut windows: Windows| async move {
            Result::<_>::Ok(windows.next().await?.map(|batches| (batches, windows)))
        };
        Ok(stream::try_unfold(windows, next).try_flatten())
    });
    streams::operator(schema, vec![all])
}

impl Windows {
    /// The results for some more partitions.
    async fn next(&mut self) -> Result<Option<Batches>> {
        let Some(mut rest) = self.rest.take() else { return Ok(None) };
        let mut bytes: usize = self.held.iter().map(|batch| Size::of(batch).bytes).sum();
        while let Some(batch) = rest.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            bytes += Size::of(&batch).bytes + batch.num_rows() * size_of::<u64>();
            if bytes >= BATCH_BYTES
                && let Some(start) = self.start_of_last_partition(&batch)?
            {
                self.held.push(batch.slice(0, start));
                let results = self.evaluate_held();
                (self.held, self.rest) =
                    (vec![batch.slice(start, batch.num_rows() - start)], Some(rest));
                return results.map(Some);
            }
            self.held.push(batch);
            // The batches are copied into one.
            if let Err(refusal) = self.memory.try_resize(2 * bytes) {
                return if self.can_stream { self.stream(rest).map(Some) } else { Err(refusal) };
            }
        }
        self.evaluate_held().map(Some)
    }

    /// `None` if all of the batch goes on with the last held row's partition.
    fn start_of_last_partition(&self, batch: &RecordBatch) -> Result<Option<usize>> {
        let Some(before) = self.held.last().filter(|_| !self.keys.is_empty()) else {
            return Ok(None);
        };
        let before = before.slice(before.num_rows() - 1, 1);
        let column = |key: &Expression| -> Result<ArrayRef> {
            let of = |rows: &RecordBatch| key.evaluate(rows)?.into_array(rows.num_rows());
            Ok(concat(&[&of(&before)?, &of(batch)?])?)
        };
        let partitions = partition(&self.keys.iter().map(column).collect::<Result<Vec<_>>>()?)?;
        Ok(partitions.ranges().last().and_then(|last| last.start.checked_sub(1)))
    }

    fn take_held(&mut self, rest: Batches) -> Result<Arc<dyn ExecutionPlan>> {
        let batches = stream::iter(std::mem::take(&mut self.held)).map(Ok).chain(rest);
        streams::source(self.input.schema(), batches, self.input.output_ordering().cloned())
    }

    fn evaluate_held(&mut self) -> Result<Batches> {
        let rows = self.take_held(stream::empty().boxed())?;
        let plan = WindowAggExec::try_new(self.calls.clone(), rows, false)?;
        Ok(holding(plan.execute(0, self.task.clone())?, self.memory.take()))
    }

    fn stream(&mut self, rest: SendableRecordBatchStream) -> Result<Batches> {
        let rows = self.take_held(rest.boxed())?;
        let plan =
            BoundedWindowAggExec::try_new(self.calls.clone(), rows, InputOrderMode::Sorted, false)?;
        self.memory.free();
        Ok(plan.execute(0, self.task.clone())?.boxed())
    }
}
