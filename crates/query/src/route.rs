//! Starting a program on the short or the long route, and the stream of rows that either gives.
//!
//! The short route runs on the connection's thread, to the end. If that turns out to be long work,
//! it is given up and begun again on the long route, unless it could have had side effects. The
//! long route runs on a worker and is held back by its reader.

use std::sync::Arc;

use bennu_types::{Result, SqlError, Value};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::decision::{Deciding, Decision, Method, decide};
use crate::execution::{Execution, Frame};
use crate::memory::{PAGE_BYTES, Pool, Spool, row_weight};
use crate::node::Operation;
use crate::planner::{Plan, Program};
use crate::rows::{self, ENOUGH, MORE, Rows};
use crate::scan::ScanReader;

/// The rows that the short route may handle before it gives up.
const SHORT_BUDGET: i64 = 50_000;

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

enum Producer {
    Running { chunks: mpsc::Receiver<Chunk>, execution: Arc<Execution> },
    Ended { rows: Box<Spool>, next_page: usize, end: Result<()> },
}

impl Drop for RowStream {
    fn drop(&mut self) {
        if let (Some(Producer::Running { execution, .. }), None) = (&self.producer, &self.chunk.end)
        {
            execution.abandon();
        }
    }
}

impl From<Spool> for RowStream {
    fn from(rows: Spool) -> Self {
        Self::ended(rows, Ok(()))
    }
}

impl From<Rows> for RowStream {
    fn from(rows: Rows) -> Self {
        Self { chunk: Chunk { rows, end: Some(Ok(())) }, position: 0, producer: None }
    }
}

impl RowStream {
    fn ended(rows: Spool, end: Result<()>) -> Self {
        match rows.into_rows() {
            Ok(rows) => Self { chunk: Chunk { rows, end: Some(end) }, position: 0, producer: None },
            Err(rows) => Self::produced(Producer::Ended { rows: rows.into(), next_page: 0, end }),
        }
    }

    fn produced(producer: Producer) -> Self {
        let chunk = Chunk { rows: Rows::default(), end: None };
        Self { chunk, position: 0, producer: Some(producer) }
    }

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

    /// Some of the next rows, which are left where they are. None only at the end.
    pub async fn coming(&mut self, at_most: usize) -> Result<Vec<&[Value]>> {
        self.fill().await?;
        let rows = &self.chunk.rows;
        Ok((self.position..rows.len()).take(at_most).map(|row| rows.get(row)).collect())
    }

    /// Waits for a row, or for the end.
    async fn fill(&mut self) -> Result<()> {
        while self.position == self.chunk.rows.len() {
            if let Some(end) = &self.chunk.end {
                return end.clone();
            }
            let next = match &mut self.producer {
                Some(Producer::Running { chunks, .. }) => chunks.recv().await,
                Some(Producer::Ended { rows, next_page, end }) => {
                    let page = rows.page(*next_page)?.into_owned();
                    *next_page += 1;
                    Some(Chunk {
                        rows: page,
                        end: (*next_page == rows.pages()).then(|| end.clone()),
                    })
                }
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

    /// Reads all that is left, so that no snapshot or thread is needed any longer.
    pub async fn settle(&mut self, width: usize, pool: &Arc<Pool>) -> Result<()> {
        let is_settled = match &self.producer {
            Some(Producer::Running { .. }) => false,
            Some(Producer::Ended { end, .. }) => end.is_ok(),
            None => matches!(self.chunk.end, Some(Ok(()))),
        };
        if !is_settled {
            *self = self.collect(width, pool).await?.into();
        }
        Ok(())
    }

    pub async fn collect(&mut self, width: usize, pool: &Arc<Pool>) -> Result<Spool> {
        let mut rows = Spool::new(width);
        while let Some(row) = self.next().await? {
            rows.push(row.iter_mut().map(std::mem::take), pool)?;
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
    let deciding = deciding(execution);
    let locks_rows = !plan.locked_tables.is_empty();
    if plan.is_volatile || locks_rows || execution.profile.is_some() {
        let mut decide = || decide(&program.source, &mut frame, deciding);
        let decision = if plan.subqueries.is_empty() { decide() } else { block_in_place(decide) };
        if let Some(profile) = &execution.profile {
            profile.add_decision(&decision);
        }
        let may_be_endless = decision.any(&|part| {
            matches!(part.node.operation, Operation::Recursive { .. } | Operation::Expand { .. })
        });
        return if decision.is_short() && !may_be_endless && plan.subqueries.is_empty() {
            run_here(program, &decision, &mut frame)
        } else if locks_rows {
            // A worker could still be taking locks after the transaction had ended.
            block_in_place(|| run_here(program, &decision, &mut frame))
        } else {
            run_apart(program, frame, move |_| decision)
        };
    }
    if deciding.vectorises_all {
        return run_vectorised(program, frame);
    }
    try_short(program, frame, |frame| decide(&program.source, frame, deciding))
}

/// As [`start`], for a remote store. A short query awaits its first rows before it takes the thread,
/// since to block in it means to hand the lane to another, which costs more than the query does.
pub(crate) async fn start_remote(
    program: &Program,
    plan: &Plan,
    execution: &Arc<Execution>,
) -> Result<RowStream> {
    let deciding = deciding(execution);
    let is_plain = !plan.is_volatile && plan.locked_tables.is_empty() && plan.subqueries.is_empty();
    if !is_plain || deciding.vectorises_all || execution.profile.is_some() {
        return Ok(start(program, plan, execution));
    }
    let mut frame = Frame::new(execution.clone(), plan.labels.len());
    let decision = decide(&program.source, &mut frame, deciding);
    let mut first = &decision;
    while let ([input], _) | ([input, _], Method::Repeat) = (&first.inputs[..], &first.method) {
        first = input;
    }
    if let (Operation::Scan(scan), Method::Scan(chosen)) = (&first.node.operation, &first.method)
        && decision.is_short()
    {
        let ahead = ScanReader::ahead(scan, chosen, execution).await?;
        *execution.read_ahead.lock() = ahead;
    }
    let rows = try_short(program, frame, |_| decision);
    drop(execution.read_ahead.lock().take());
    Ok(rows)
}

fn try_short(
    program: &Program,
    mut frame: Frame,
    decide: impl FnOnce(&mut Frame) -> Decision,
) -> RowStream {
    let attempt = frame.execution.clone().within_budget(SHORT_BUDGET, || {
        let decision = decide(&mut frame);
        if decision.is_short() {
            Ok(run_here(program, &decision, &mut frame))
        } else {
            Err(decision)
        }
    });
    match attempt {
        Some(Ok(rows)) => rows,
        Some(Err(decision)) => run_apart(program, frame, move |_| decision),
        None => run_vectorised(program, frame),
    }
}

fn run_vectorised(program: &Program, frame: Frame) -> RowStream {
    let (source, deciding) =
        (program.source.clone(), Deciding { is_estimate: false, vectorises_all: true });
    run_apart(program, frame, move |frame| decide(&source, frame, deciding))
}

fn run_here(program: &Program, decision: &Decision, frame: &mut Frame) -> RowStream {
    let expected = decision.rows.min(256.0) as usize;
    let mut rows = Spool::from(Rows::with_capacity(program.columns.len(), expected));
    let end = rows::collect(decision, &program.columns, frame, &mut rows);
    RowStream::ended(rows, end)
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
            bytes += row_weight(rows.get(rows.len() - 1));
            if bytes < PAGE_BYTES {
                return MORE;
            }
            bytes = 0;
            let chunk = Chunk { rows: rows.take(), end: None };
            if block_in_place(|| sender.blocking_send(chunk)).is_ok() { MORE } else { ENOUGH }
        });
        let _ = sender.blocking_send(Chunk { rows, end: Some(flow.map(drop)) });
    });
    RowStream::produced(Producer::Running { chunks, execution })
}
