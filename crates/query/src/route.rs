//! Starting a program on the short or the long route, and the stream of rows that either gives.
//!
//! The short route runs on the connection's thread, to the end. If that turns out to be long work,
//! it is given up and begun again on the long route, unless it could have had side effects. The
//! long route runs on a worker and is held back by its reader.

use std::sync::Arc;

use bennu_types::{Result, SqlError, Value};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::decision::{Deciding, Decision, decide};
use crate::execution::{Execution, Frame};
use crate::node::Operation;
use crate::planner::{Plan, Program};
use crate::rows::{self, ENOUGH, MORE, Rows, weight};

/// The rows that the short route may handle before it gives up.
const SHORT_BUDGET: i64 = 50_000;
const CHUNK_BYTES: usize = 128 << 10;

/// Some rows, and what came after them if it was the end.
struct Chunk {
    rows: Rows,
    end: Option<Result<()>>,
}

pub(crate) struct RowStream {
    chunk: Chunk,
    position: usize,
    producer: Option<Producer>,
}

struct Producer {
    chunks: mpsc::Receiver<Chunk>,
    execution: Arc<Execution>,
}

impl Drop for RowStream {
    fn drop(&mut self) {
        if let Some(producer) = self.producer.as_ref().filter(|_| self.chunk.end.is_none()) {
            producer.execution.abandon();
        }
    }
}

impl From<Rows> for RowStream {
    fn from(rows: Rows) -> Self {
        Self { chunk: Chunk { rows, end: Some(Ok(())) }, position: 0, producer: None }
    }
}

impl RowStream {
    /// The next row, whose values may be taken.
    pub async fn next(&mut self) -> Result<Option<&mut [Value]>> {
        if self.position == self.chunk.rows.len() {
            self.fill().await?;
        }
        Ok(self.next_at_hand())
    }

    /// The next row, unless it has to be waited for.
    #[inline]
    pub fn next_at_hand(&mut self) -> Option<&mut [Value]> {
        let row = Some(self.position).filter(|&row| row < self.chunk.rows.len())?;
        self.position += 1;
        Some(self.chunk.rows.get_mut(row))
    }

    /// Waits for a row, or for the end.
    async fn fill(&mut self) -> Result<()> {
        while self.position == self.chunk.rows.len() {
            if let Some(end) = &self.chunk.end {
                return end.clone();
            }
            let next = match &mut self.producer {
                Some(producer) => producer.chunks.recv().await,
                None => None,
            };
            self.chunk = next.ok_or_else(|| SqlError::internal("the query ended unexpectedly"))?;
            self.position = 0;
        }
        Ok(())
    }

    /// The number of rows left, if they all fit in the first chunk.
    pub async fn known_length(&mut self) -> Result<Option<usize>> {
        self.fill().await?;
        Ok(self.chunk.end.is_some().then(|| self.chunk.rows.len() - self.position))
    }

    /// Reads all that is left into memory, so that no snapshot or thread is needed any longer.
    pub async fn settle(&mut self, width: usize) -> Result<()> {
        if self.producer.is_some() || !matches!(self.chunk.end, Some(Ok(()))) {
            *self = self.collect(width).await?.into();
        }
        Ok(())
    }

    pub async fn collect(&mut self, width: usize) -> Result<Rows> {
        let mut rows = Rows::new(width);
        while let Some(row) = self.next().await? {
            rows.push(row.iter_mut().map(std::mem::take));
        }
        Ok(rows)
    }
}

pub(crate) fn deciding(execution: &Execution) -> Deciding {
    Deciding { is_estimate: false, vectorises_all: !execution.context.settings.short_route }
}

/// Starts the source of a program. Its errors come out of the stream, after the rows before them.
pub(crate) fn start(program: &Program, plan: &Plan, execution: &Arc<Execution>) -> RowStream {
    let mut frame = Frame::new(execution.clone(), plan.labels.len());
    let mut deciding = deciding(execution);
    let locks_rows = !plan.locked_tables.is_empty();
    if plan.is_volatile || locks_rows || execution.profile.is_some() {
        let mut decide = || decide(&program.source, &mut frame, deciding);
        let decision = if plan.subqueries.is_empty() { decide() } else { block_in_place(decide) };
        if let Some(profile) = &execution.profile {
            profile.add_decision(&decision);
        }
        let may_be_endless =
            decision.any(&|part| matches!(part.node.operation, Operation::Recursive { .. }));
        return if decision.is_short() && !may_be_endless && plan.subqueries.is_empty() {
            run_here(program, &decision, &mut frame)
        } else if locks_rows {
            // A worker could still be taking locks after the transaction had ended.
            block_in_place(|| run_here(program, &decision, &mut frame))
        } else {
            run_apart(program, frame, move |_| decision)
        };
    }
    if !deciding.vectorises_all {
        let attempt = execution.within_budget(SHORT_BUDGET, || {
            let decision = decide(&program.source, &mut frame, deciding);
            if decision.is_short() {
                Ok(run_here(program, &decision, &mut frame))
            } else {
                Err(decision)
            }
        });
        match attempt {
            Some(Ok(rows)) => return rows,
            Some(Err(decision)) => return run_apart(program, frame, move |_| decision),
            None => deciding.vectorises_all = true,
        }
    }
    let source = program.source.clone();
    run_apart(program, frame, move |frame| decide(&source, frame, deciding))
}

fn run_here(program: &Program, decision: &Decision, frame: &mut Frame) -> RowStream {
    let mut rows = Rows::with_capacity(program.columns.len(), decision.rows.min(256.0) as usize);
    let end = rows::collect(decision, &program.columns, frame, &mut rows);
    RowStream { chunk: Chunk { rows, end: Some(end) }, position: 0, producer: None }
}

fn run_apart(
    program: &Program,
    mut frame: Frame,
    decide: impl FnOnce(&mut Frame) -> Decision + Send + 'static,
) -> RowStream {
    let (sender, chunks) = mpsc::channel(2);
    let (columns, execution) = (program.columns.clone(), frame.execution.clone());
    execution.context.session.instance.workers.runtime().spawn_blocking(move || {
        let (mut rows, mut bytes) = (Rows::new(columns.len()), 0);
        let flow = rows::run(&decide(&mut frame), &mut frame, &mut |frame| {
            rows.push(frame.row(&columns));
            bytes += 1 + rows.get(rows.len() - 1).iter().map(weight).sum::<usize>();
            if bytes < CHUNK_BYTES {
                return MORE;
            }
            bytes = 0;
            let chunk = Chunk { rows: rows.take(), end: None };
            if block_in_place(|| sender.blocking_send(chunk)).is_ok() { MORE } else { ENOUGH }
        });
        let _ = sender.blocking_send(Chunk { rows, end: Some(flow.map(drop)) });
    });
    let producer = Some(Producer { chunks, execution });
    RowStream { chunk: Chunk { rows: Rows::default(), end: None }, position: 0, producer }
}
