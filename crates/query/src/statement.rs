//! Running a bound query or write in a transaction whose tables are already locked.

use std::sync::Arc;

use bennu_binder::{Body, OutputColumn, TableUse};
use bennu_table::Transaction;
use bennu_types::Result;

use crate::cache::Compiled;
use crate::client::Tag;
use crate::decision::{Deciding, decide};
use crate::execution::{Execution, Frame};
use crate::planner::{Plan, Planner, Program};
use crate::route::{self, RowStream};
use crate::write;

/// A plan whose joins were ordered for a cost this many times smaller is made again.
const COST_DRIFT: f64 = 4.0;
const NEGLIGIBLE_COST: f64 = 1000.0;

/// What a statement has to tell its client.
pub(crate) enum Outcome {
    Done(Tag),
    Rows(Results),
}

pub(crate) struct Results {
    pub columns: Arc<[OutputColumn]>,
    pub rows: RowStream,
    /// `None` for SELECT's tag, with the number of rows sent.
    pub tag: Option<Tag>,
    /// Whether a simple query sends them in binary, as it does from a BINARY cursor.
    pub is_binary: bool,
}

impl Results {
    pub fn new(columns: Arc<[OutputColumn]>, rows: RowStream, tag: Option<Tag>) -> Self {
        Self { columns, rows, tag, is_binary: false }
    }
}

/// What the statement is called when a read-only transaction refuses it.
pub(crate) fn command(compiled: &Compiled) -> &'static str {
    match &compiled.bound.body {
        Body::Insert(_) => "INSERT",
        Body::Update(_) => "UPDATE",
        Body::Delete(_) => "DELETE",
        Body::Query(_)
            if compiled.bound.tables.iter().any(|(_, usage)| *usage == TableUse::Write) =>
        {
            "SELECT"
        }
        Body::Query(_) => "SELECT FOR UPDATE",
    }
}

/// The cached plan, unless the parameters or the data call for another order of joins.
pub(crate) fn plan(compiled: &Compiled, execution: &Arc<Execution>) -> Result<Arc<Plan>> {
    let is_fit = |plan: &Arc<Plan>| {
        plan.planned_cost.is_none_or(|planned| {
            let now = decide(
                &plan.body.source,
                &mut Frame::new(execution.clone(), 0),
                Deciding::ESTIMATE,
            );
            now.is_short() && now.cost <= planned * COST_DRIFT + NEGLIGIBLE_COST
        })
    };
    let cached = compiled.plan.lock().clone();
    if let Some(plan) = cached.filter(is_fit) {
        return Ok(plan);
    }
    let plan = Arc::new(Planner::plan_statement(&compiled.bound, execution)?);
    *compiled.plan.lock() = Some(plan.clone());
    Ok(plan)
}

pub(crate) async fn run(
    compiled: &Compiled,
    plan: &Plan,
    execution: &Arc<Execution>,
    transaction: &mut Transaction,
) -> Result<Outcome> {
    for warning in &plan.warnings {
        execution.warn_once(warning.clone());
    }
    for &table in &plan.locked_tables {
        let locker = Box::pin(transaction.row_locker(table)).await?;
        execution.lockers.lock().push((table, locker));
    }
    for step in &plan.steps {
        let width = step.write.as_ref().map_or(step.columns.len(), |write| write.returning.len());
        let (mut rows, _) = Box::pin(run_program(step, plan, execution, transaction)).await?;
        execution.add_step(rows.collect(width, execution.pool()).await?);
    }
    let (rows, tag) = run_program(&plan.body, plan, execution, transaction).await?;
    Ok(match (&compiled.bound.columns, tag) {
        (None, Some(tag)) => Outcome::Done(tag),
        (columns, tag) => {
            Outcome::Rows(Results::new(columns.clone().unwrap_or_default(), rows, tag))
        }
    })
}

async fn run_program(
    program: &Program,
    plan: &Plan,
    execution: &Arc<Execution>,
    transaction: &mut Transaction,
) -> Result<(RowStream, Option<Tag>)> {
    let source = match execution.reader.is_remote() {
        true => Box::pin(route::start_remote(program, plan, execution)).await?,
        false => route::start(program, plan, execution),
    };
    let Some(write) = &program.write else { return Ok((source, None)) };
    let frame = Frame::new(execution.clone(), plan.labels.len());
    let mut writes =
        plan.steps.iter().chain([&plan.body]).filter(|program| program.write.is_some());
    let is_last = writes.next_back().is_some_and(|last| std::ptr::eq(last, program));
    let place = write::Place {
        is_last,
        meets_rows_once: is_last && writes.next().is_none() && write.has_one_table,
    };
    let (returned, tag) =
        Box::pin(write::run(write, place, &program.columns, source, frame, transaction)).await?;
    Ok((returned.into(), Some(tag)))
}
