//! Running operators in DataFusion, on batches and in parallel.
//!
//! A decision becomes DataFusion's physical operators directly, with no further optimising. The
//! columns of a lowered node are its outputs, in order, and its rows are those of its partitions
//! one after another, so that a parallel scan keeps its key order.

mod expression;
mod join;
mod keyed_join;
mod operators;
mod size;
mod sort;
mod streams;
mod width;
mod window;

use std::sync::Arc;

use bennu_functions::{from_datafusion, to_datafusion};
use bennu_types::column::Values;
use datafusion_common::Result;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::limit::GlobalLimitExec;
use futures::StreamExt;

use crate::decision::{Decision, Method};
use crate::execution::Frame;
use crate::node::Operation;
use crate::rows::{Flow, MORE, Sink, flow};
use crate::scalar::{Meter, Scalar, Variable};

/// An operator, and the variables that its first columns are.
#[derive(Clone)]
struct Lowered {
    plan: Arc<dyn ExecutionPlan>,
    variables: Vec<Variable>,
}

/// Runs a vectorised node and gives its rows to a sink, blocking while DataFusion works.
pub(crate) fn run(decision: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    frame.execution.refuse_if_budgeted()?;
    let context = frame.execution.context.clone();
    let workers = &context.session.instance.workers;
    let lowered = lower(decision, &Arc::new(frame.clone())).and_then(Lowered::gathered);
    let lowered = lowered.map_err(from_datafusion)?;
    let mut stream = {
        let _inside = workers.runtime().enter();
        lowered.plan.execute(0, workers.task.clone()).map_err(from_datafusion)?
    };
    while let Some(batch) = context.session.interrupt.block_on(stream.next(), workers.runtime())? {
        let batch = batch.map_err(from_datafusion)?;
        let columns = batch.columns().iter().map(|column| Values::new(column.as_ref()));
        let columns = columns.collect::<bennu_types::Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let mut meter = Meter::new(columns.len());
            for (&variable, column) in lowered.variables.iter().zip(&columns) {
                let value = column.get(row)?;
                meter.add(&value)?;
                frame.set(variable, value);
            }
            flow!(sink(frame));
        }
    }
    MORE
}

/// The operators share the frame, which is as large as the statement, and copy it only to run.
fn lower(decision: &Decision, frame: &Arc<Frame>) -> Result<Lowered> {
    if !decision.is_vectorised {
        return streams::from_rows(decision, frame);
    }
    let node = &decision.node;
    let first = |frame| lower(&decision.inputs[0], frame);
    let lowered = match (&node.operation, &decision.method) {
        (Operation::Scan(scan), Method::Scan(chosen)) => {
            streams::scan(scan, chosen, &node.outputs, frame)?
        }
        (Operation::Filter(conjuncts), _) => first(frame)?.filtered(conjuncts, false, frame)?,
        (Operation::Project(computed), _) => {
            let definition =
                |variable: &Variable| match computed.iter().find(|(own, _)| own == variable) {
                    Some((_, definition)) => (*variable, definition.clone()),
                    None => (*variable, Scalar::from(*variable)),
                };
            let unread = computed.iter().filter(|(variable, _)| !node.outputs.contains(variable));
            let columns: Vec<_> =
                node.outputs.iter().map(definition).chain(unread.cloned()).collect();
            first(frame)?.projected(&columns, frame)?
        }
        (Operation::Join(join), Method::Hold(held)) => {
            let (left, right) = (first(frame)?, lower(&decision.inputs[1], frame)?);
            streams::observed(join::lower(join, *held, left, right, frame)?, None, frame)?
        }
        (Operation::Aggregate { keys, calls }, _) => {
            first(frame)?.aggregated(keys, calls, frame)?
        }
        (Operation::Window(window), _) => first(frame)?.windowed(window, frame)?,
        (Operation::Sort { .. }, Method::AlreadySorted) => first(frame)?,
        (Operation::Sort { keys, limit }, _) => {
            let counts = limit
                .as_ref()
                .map(|limit| limit.evaluate(&mut Frame::clone(frame)))
                .transpose()
                .map_err(to_datafusion)?;
            let kept = counts.and_then(|(skip, fetch)| Some(skip.saturating_add(fetch?) as usize));
            first(frame)?.sorted(keys, kept.filter(|&kept| kept > 0), frame)?.0
        }
        (Operation::Limit(count), _) => {
            let (skip, fetch) = count.evaluate(&mut Frame::clone(frame)).map_err(to_datafusion)?;
            let Lowered { plan, variables } = first(frame)?.gathered()?;
            let limit =
                GlobalLimitExec::new(plan, skip as usize, fetch.map(|fetch| fetch as usize));
            Lowered { plan: Arc::new(limit), variables }
        }
        (Operation::Union(combination), _) => {
            let mut inputs = Vec::new();
            for (input, source) in decision.inputs.iter().zip(&combination.sources) {
                let renamed = combination
                    .columns
                    .iter()
                    .zip(source)
                    .map(|(&column, &own)| (column, own.into()));
                inputs.push(lower(input, frame)?.projected(&renamed.collect::<Vec<_>>(), frame)?);
            }
            streams::concatenated(&combination.columns, inputs)?
        }
        _ => return datafusion_common::internal_err!("a node was given the wrong route"),
    };
    let lowered = lowered.narrowed(&node.outputs, frame)?;
    match frame.execution.profile {
        Some(_) => streams::observed(lowered, Some(node), frame),
        None => Ok(lowered),
    }
}
