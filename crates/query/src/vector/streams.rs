//! Our own operators inside DataFusion, each a closure that makes the stream of one partition.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use bennu_functions::to_datafusion;
use bennu_plan::Actual;
use bennu_types::column::Builder;
use datafusion_common::{Result, internal_datafusion_err};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::Lowered;
use super::expression::schema_of;
use super::size::BATCH_BYTES;
use crate::decision::Decision;
use crate::execution::Frame;
use crate::memory::weight;
use crate::node::Node;
use crate::profile::Part;
use crate::rows::{self, ENOUGH, MORE};
use crate::scalar::Variable;
use crate::scan::{ScanDecision, ScanReader, TableScan};

/// How far a partition may run ahead of its reader.
const BUFFERED_BATCHES: usize = 8;
const BATCH_ROWS: usize = 4096;

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;
pub(super) type Start = Box<dyn FnOnce(Arc<TaskContext>) -> Result<Batches> + Send>;

struct Partition {
    schema: SchemaRef,
    start: Mutex<Option<Start>>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let start = self
            .start
            .lock()
            .take()
            .ok_or_else(|| internal_datafusion_err!("a partition was run twice"));
        let batches = stream::once(async move { start?(task) }).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Partition")
    }
}

pub(super) fn start<S>(start: impl FnOnce(Arc<TaskContext>) -> Result<S> + Send + 'static) -> Start
where
    S: Stream<Item = Result<RecordBatch>> + Send + 'static,
{
    Box::new(|task| Ok(start(task)?.boxed()))
}

/// For a partition that has to wait before it has its stream.
pub(super) fn start_later<F>(begin: impl FnOnce(Arc<TaskContext>) -> F + Send + 'static) -> Start
where
    F: Future<Output = Result<Batches>> + Send + 'static,
{
    start(|task| Ok(stream::once(begin(task)).try_flatten()))
}

/// Keeps something, such as a share of the pool, until the stream ends or is dropped.
pub(super) fn holding(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    held: impl Send + 'static,
) -> Batches {
    let release = stream::once(async move { drop(held) });
    batches.chain(release.filter_map(|()| async { None })).boxed()
}

/// A stream as an operator with one partition.
pub(super) fn source(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    order: Option<LexOrdering>,
) -> Result<Arc<dyn ExecutionPlan>> {
    ordered_operator(schema, vec![start(|_| Ok(batches))], order)
}

pub(super) fn operator(schema: SchemaRef, starts: Vec<Start>) -> Result<Arc<dyn ExecutionPlan>> {
    ordered_operator(schema, starts, None)
}

pub(super) fn ordered_operator(
    schema: SchemaRef,
    mut starts: Vec<Start>,
    order: Option<LexOrdering>,
) -> Result<Arc<dyn ExecutionPlan>> {
    if starts.is_empty() {
        starts.push(start(|_| Ok(stream::empty())));
    }
    let partition =
        |start| Arc::new(Partition { schema: schema.clone(), start: Mutex::new(Some(start)) }) as _;
    let partitions = starts.into_iter().map(partition).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, order, false, None)?))
}

fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub(super) fn scan(
    scan: &Arc<TableScan>,
    decision: &Arc<ScanDecision>,
    outputs: &[Variable],
    frame: &Arc<Frame>,
) -> Result<Lowered> {
    let threads = frame.execution.context.session.instance.workers.threads;
    let readers = ScanReader::open(scan, decision, &frame.execution, threads);
    let variables = readers.first().map_or(outputs, |reader| &reader.decoding().variables).to_vec();
    let tests: Vec<_> = readers.iter().take(1).flat_map(|reader| reader.tests().cloned()).collect();
    let schema = schema_of(&variables);
    let partition = |reader: ScanReader| {
        let next = |(mut reader, mut frame, schema): (ScanReader, Frame, SchemaRef)| async move {
            loop {
                // Other queries share these threads, and a filter may pass nothing for long.
                tokio::task::coop::consume_budget().await;
                let Some(rows) = reader.next(&mut frame).map_err(to_datafusion)? else {
                    return Ok(None);
                };
                if rows.rows > 0 {
                    let columns = reader.decoding().decoder.arrays(&rows).map_err(to_datafusion)?;
                    return Ok(Some((
                        batch(&schema, columns, rows.rows)?,
                        (reader, frame, schema),
                    )));
                }
            }
        };
        let (frame, schema) = (frame.clone(), schema.clone());
        start(move |_| Ok(stream::try_unfold((reader, Frame::clone(&frame), schema), next)))
    };
    let plan = operator(schema.clone(), readers.into_iter().map(partition).collect())?;
    Lowered { plan, variables }.filtered(&tests, decision.limit.is_some(), frame)
}

/// Runs a node that is not vectorised on a thread of its own.
pub(super) fn from_rows(decision: &Decision, frame: &Arc<Frame>) -> Result<Lowered> {
    let variables = decision.node.outputs.clone();
    let schema = schema_of(&variables);
    let (decision, frame) = (decision.clone(), frame.clone());
    let mut receiver = RecordBatchReceiverStream::builder(schema.clone(), 2);
    let (sender, own_schema) = (receiver.tx(), schema.clone());
    let produce = move || {
        let outputs = &decision.node.outputs;
        let mut columns: Vec<_> =
            outputs.iter().map(|variable| Builder::new(variable.ty, 0)).collect();
        let send = |columns: &mut [Builder], rows: usize| {
            let batch = batch(&own_schema, columns.iter_mut().map(Builder::finish).collect(), rows);
            if sender.blocking_send(batch).is_ok() { MORE } else { ENOUGH }
        };
        let (mut rows, mut bytes) = (0, 0);
        let flow = rows::run(&decision, &mut Frame::clone(&frame), &mut |frame| {
            for (column, &variable) in columns.iter_mut().zip(outputs) {
                bytes += weight(frame.get(variable));
                column.push(frame.get(variable))?;
            }
            rows += 1;
            if rows < BATCH_ROWS && bytes < BATCH_BYTES {
                return MORE;
            }
            bytes = 0;
            send(&mut columns, std::mem::take(&mut rows))
        });
        flow.and_then(|_| if rows > 0 { send(&mut columns, rows) } else { MORE })
            .map(drop)
            .map_err(to_datafusion)
    };
    let partition = start(move |_| {
        receiver.spawn_blocking(produce);
        Ok(receiver.build())
    });
    Ok(Lowered { plan: operator(schema, vec![partition])?, variables })
}

/// Runs all partitions at once, and yields their rows in turn.
pub(super) fn gather(input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = input.schema();
    let all = start(move |task| {
        let running = |partition| {
            let mut receiver = RecordBatchReceiverStream::builder(input.schema(), BUFFERED_BATCHES);
            let (sender, mut batches) = (receiver.tx(), input.execute(partition, task.clone())?);
            receiver.spawn(async move {
                while let Some(batch) = batches.next().await.transpose()? {
                    if sender.send(Ok(batch)).await.is_err() {
                        break;
                    }
                }
                Ok(())
            });
            Ok(receiver.build())
        };
        let partitions = (0..input.output_partitioning().partition_count()).map(running);
        Ok(stream::iter(partitions.collect::<Result<Vec<_>>>()?).flatten())
    });
    operator(schema, vec![all])
}

/// The rows of each input in turn. An input starts when the one before it has ended.
pub(super) fn concatenated(columns: &[Variable], inputs: Vec<Lowered>) -> Result<Lowered> {
    let schema = schema_of(columns);
    let inputs = inputs.into_iter().map(Lowered::gathered).collect::<Result<Vec<_>>>()?;
    let own_schema = schema.clone();
    let all = start(move |task| {
        let batches = stream::iter(inputs)
            .map(move |input| input.plan.execute(0, task.clone()))
            .try_flatten();
        Ok(batches.map(move |rows| {
            rows.and_then(|rows| batch(&own_schema, rows.columns().to_vec(), rows.num_rows()))
        }))
    });
    Ok(Lowered { plan: operator(schema, vec![all])?, variables: columns.to_vec() })
}

/// The same rows, in batches of at most `most_rows`.
pub(super) fn sliced(
    plan: Arc<dyn ExecutionPlan>,
    most_rows: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let slices = move |whole: RecordBatch| {
        let rows = whole.num_rows();
        let slice = move |first| Ok(whole.slice(first, most_rows.min(rows - first)));
        stream::iter((0..rows).step_by(most_rows).map(slice))
    };
    let partition = |number: usize| {
        let plan = plan.clone();
        start(move |task| Ok(plan.execute(number, task)?.map_ok(slices).try_flatten()))
    };
    let partitions = (0..plan.output_partitioning().partition_count()).map(partition).collect();
    operator(plan.schema(), partitions)
}

/// Checks between batches that the statement should go on, and profiles them as `node`'s.
pub(super) fn observed(
    input: Lowered,
    node: Option<&Arc<Node>>,
    frame: &Arc<Frame>,
) -> Result<Lowered> {
    let Lowered { plan, variables } = input;
    let partition = |number: usize| {
        let (plan, node, execution) = (plan.clone(), node.cloned(), frame.execution.clone());
        start(move |task| {
            let mut batches = plan.execute(number, task)?;
            // Partitions run side by side, so the first one's time stands for all.
            let mut loops = u64::from(number == 0);
            Ok(stream::poll_fn(move |waker| {
                execution.spend(0).map_err(to_datafusion)?;
                let started = Instant::now();
                let polled = batches.poll_next_unpin(waker);
                if let Some((profile, node)) = execution.profile.as_ref().zip(node.as_ref()) {
                    let returned = match &polled {
                        std::task::Poll::Ready(Some(Ok(batch))) => batch.num_rows() as u64,
                        _ => 0,
                    };
                    let time = (number == 0).then(|| started.elapsed());
                    profile.add(
                        &**node,
                        Part::Whole,
                        Actual { read: 0, returned, loops: std::mem::take(&mut loops), time },
                    );
                }
                polled
            }))
        })
    };
    let partitions = (0..plan.output_partitioning().partition_count()).map(partition).collect();
    Ok(Lowered { plan: operator(plan.schema(), partitions)?, variables })
}
