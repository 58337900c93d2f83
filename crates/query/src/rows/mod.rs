//! Running operators one row at a time, on the calling thread.
//!
//! This is all of the short route, and the part of any plan that DataFusion has no operator for. A
//! node sets its variables in the frame and calls its sink; it may not assume that they are
//! unchanged afterwards. A vectorised node is handed to [`crate::vector`], and its rows fed back.

mod aggregate;
mod buffer;
mod join;
mod lock;
mod membership;
mod sort;
mod window;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use bennu_plan::Actual;
use bennu_types::{Result, SqlError, SqlState, Value};
use foldhash::HashSet;

pub(crate) use self::buffer::Rows;
pub(crate) use self::membership::Members;
use crate::decision::{Deciding, Decision, Method, PROBE_COST, decide};
use crate::execution::Frame;
use crate::memory::{Charge, Spool, row_weight, weight};
use crate::node::{Combination, Operation, SetCall};
use crate::profile::Part;
use crate::scalar::{Answer, Meter, Scalar, Subquery, Variable, Wanted};
use crate::scan::ScanReader;
use crate::vector;

/// Whether the consumer wants more rows.
pub(crate) type Flow = Result<ControlFlow<()>>;
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&mut Frame) -> Flow;

pub(crate) const MORE: Flow = Ok(Continue(()));
pub(crate) const ENOUGH: Flow = Ok(Break(()));

/// About what a hash table takes for an entry, beside its values.
const ENTRY_BYTES: usize = 48;

/// Passes on an error, or the consumer's wish to stop.
macro_rules! flow {
    ($flow:expr) => {
        if $flow?.is_break() {
            return $crate::rows::ENOUGH;
        }
    };
}
pub(crate) use flow;

pub(crate) fn run(decision: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    if decision.is_vectorised {
        return vector::run(decision, frame, sink);
    }
    if frame.execution.profile.is_none() {
        return operate(decision, frame, sink);
    }
    let (started, mut in_sink, mut returned) = (Instant::now(), Duration::ZERO, 0);
    let flow = operate(decision, frame, &mut |frame| {
        let entered = Instant::now();
        let flow = sink(frame);
        (in_sink, returned) = (in_sink + entered.elapsed(), returned + 1);
        flow
    });
    if let Some(profile) = &frame.execution.profile {
        let time = Some(started.elapsed().saturating_sub(in_sink));
        profile.add(&*decision.node, Part::Whole, Actual { read: 0, returned, loops: 1, time });
    }
    flow
}

/// Runs a node to its end.
pub(crate) fn for_each(
    decision: &Decision,
    frame: &mut Frame,
    mut each: impl FnMut(&mut Frame) -> Result<()>,
) -> Result<()> {
    run(decision, frame, &mut |frame| each(frame).map(Continue)).map(drop)
}

/// Appends every row of a node. A scan that leaves nothing to test decodes straight into `rows`.
pub(crate) fn collect(
    decision: &Decision,
    columns: &[Variable],
    frame: &mut Frame,
    rows: &mut Spool,
) -> Result<()> {
    let is_plain = !decision.is_vectorised && frame.execution.profile.is_none();
    let (Operation::Scan(scan), Method::Scan(chosen), true) =
        (&decision.node.operation, &decision.method, is_plain)
    else {
        return for_each(decision, frame, |frame| {
            rows.push(frame.row(columns), frame.execution.pool())
        });
    };
    for reader in &mut ScanReader::alone(scan, chosen, &frame.execution) {
        while let Some(batch) = reader.next(frame)? {
            let decoding = reader.decoding();
            if reader.tests().next().is_none() {
                rows.extend(|rows| decoding.append(&batch, columns, rows), frame.execution.pool())?;
                continue;
            }
            for row in 0..batch.rows {
                decoding.load(&batch, row, frame)?;
                if Scalar::all_hold(reader.tests(), frame)? {
                    rows.push(frame.row(columns), frame.execution.pool())?;
                }
            }
        }
    }
    Ok(())
}

fn operate(decision: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    let inputs = &decision.inputs;
    match (&decision.node.operation, &decision.method) {
        (Operation::Scan(scan), Method::Scan(chosen)) => {
            for reader in &mut ScanReader::alone(scan, chosen, &frame.execution) {
                while let Some(batch) = reader.next(frame)? {
                    let decoding = reader.decoding();
                    for row in 0..batch.rows {
                        decoding.load(&batch, row, frame)?;
                        if Scalar::all_hold(reader.tests(), frame)? {
                            flow!(sink(frame));
                        }
                    }
                }
            }
            MORE
        }
        (Operation::Values { columns, rows }, _) => {
            for row in rows {
                assign(columns.iter().copied().zip(row), frame)?;
                frame.tick()?;
                flow!(sink(frame));
            }
            MORE
        }
        (Operation::Step { number, columns }, _) => {
            replay(frame.execution.step(*number).as_deref(), columns, frame, sink)
        }
        (Operation::WorkTable { number, columns }, _) => {
            replay(frame.work_table(*number).as_deref(), columns, frame, sink)
        }
        (Operation::Cells(scan), _) => scan.run(frame, sink),
        (Operation::System(scan), _) => scan.run(frame, sink),
        (Operation::Filter(conjuncts), _) => run(&inputs[0], frame, &mut |frame| {
            if Scalar::all_hold(conjuncts, frame)? { sink(frame) } else { MORE }
        }),
        (Operation::Project(computed), _) => run(&inputs[0], frame, &mut |frame| {
            assign(computed.iter().map(|(variable, scalar)| (*variable, scalar)), frame)?;
            sink(frame)
        }),
        (Operation::Join(join), _) => join::run(join, decision, frame, sink),
        (Operation::Aggregate { keys, calls }, _) => {
            aggregate::run(keys, calls, &inputs[0], frame, sink)
        }
        (Operation::Sort { .. }, Method::AlreadySorted) => run(&inputs[0], frame, sink),
        (Operation::Sort { keys, limit }, _) => {
            sort::run(keys, limit.as_ref(), decision, frame, sink)
        }
        (Operation::Limit(count), _) => {
            let (skip, fetch) = count.evaluate(frame)?;
            limit(skip, fetch.unwrap_or(u64::MAX), &inputs[0], frame, sink)
        }
        (Operation::Union(Combination { columns, sources }), _) => {
            let mut row = Vec::new();
            for (input, source) in inputs.iter().zip(sources) {
                flow!(run(input, frame, &mut |frame| {
                    row.clear();
                    row.extend(frame.row(source));
                    frame.load(columns, &row);
                    sink(frame)
                }));
            }
            MORE
        }
        (Operation::Recursive { number, combination, is_distinct }, _) => {
            recurse(*number, combination, *is_distinct, decision, frame, sink)
        }
        (Operation::Expand { calls, ordinality }, _) => {
            run(&inputs[0], frame, &mut |frame| expand(calls, *ordinality, frame, sink))
        }
        (Operation::Lock(lock), _) => run(&inputs[0], frame, &mut |frame| {
            if lock::acquire(lock, frame)? { sink(frame) } else { MORE }
        }),
        (Operation::Window(window), _) => window::run(window, &inputs[0], frame, sink),
        (Operation::Scan(_), _) => Err(SqlError::internal("a node was given the wrong route")),
    }
}

fn assign<'a>(
    computed: impl Iterator<Item = (Variable, &'a Scalar)>,
    frame: &mut Frame,
) -> Result<()> {
    let mut meter = Meter::new(computed.size_hint().0);
    for (variable, scalar) in computed {
        let value = scalar.evaluate(frame)?;
        meter.add(&value)?;
        frame.set(variable, value);
    }
    Ok(())
}

pub(crate) fn evaluate_all<'a>(
    scalars: impl IntoIterator<Item = &'a Scalar>,
    frame: &mut Frame,
) -> Result<Vec<Value>> {
    let scalars = scalars.into_iter();
    let mut meter = Meter::new(scalars.size_hint().0);
    let evaluate = |scalar: &Scalar| {
        let value = scalar.evaluate(frame)?;
        meter.add(&value).map(|()| value)
    };
    scalars.map(evaluate).collect()
}

fn expand(calls: &[SetCall], ordinality: Option<Variable>, frame: &mut Frame, sink: Sink) -> Flow {
    let mut sets = Vec::with_capacity(calls.len());
    for call in calls {
        let arguments = evaluate_all(&call.arguments, frame)?;
        sets.push(call.function.call(&arguments, &*frame.execution.context)?.fuse());
    }
    for step in 1..=i64::MAX {
        let mut has_row = false;
        for (call, set) in calls.iter().zip(&mut sets) {
            let value = set.next().transpose()?;
            has_row |= value.is_some();
            frame.set(call.result, value.unwrap_or_default());
        }
        if !has_row {
            break;
        }
        if let Some(ordinality) = ordinality {
            frame.set(ordinality, Value::Int8(step));
        }
        frame.tick()?;
        flow!(sink(frame));
    }
    MORE
}

fn replay(rows: Option<&Spool>, columns: &[Variable], frame: &mut Frame, sink: Sink) -> Flow {
    let rows = rows.ok_or_else(|| SqlError::internal("rows were read before they were made"))?;
    for page in 0..rows.pages() {
        for row in rows.page(page)?.iter() {
            frame.load(columns, row);
            frame.tick()?;
            flow!(sink(frame));
        }
    }
    MORE
}

fn limit(mut skip: u64, mut fetch: u64, input: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    let mut flow = Continue(());
    if fetch > 0 {
        let _ = run(input, frame, &mut |frame| {
            if skip > 0 {
                skip -= 1;
                return MORE;
            }
            (flow, fetch) = (sink(frame)?, fetch - 1);
            if fetch == 0 { ENOUGH } else { Ok(flow) }
        })?;
    }
    Ok(flow)
}

fn recurse(
    number: usize,
    combination: &Combination,
    is_distinct: bool,
    decision: &Decision,
    frame: &mut Frame,
    sink: Sink,
) -> Flow {
    let mut seen: HashSet<Vec<Value>> = HashSet::default();
    let mut charge = Charge::default();
    let (mut term, mut source) = (decision.inputs[0].clone(), &combination.sources[0]);
    loop {
        let mut round = Spool::new(source.len());
        flow!(run(&term, frame, &mut |frame| {
            let row: Vec<Value> = frame.row(source).collect();
            if is_distinct {
                if !seen.insert(row.clone()) {
                    return MORE;
                }
                charge.add(ENTRY_BYTES + row_weight(&row), &frame.execution)?;
            }
            frame.load(&combination.columns, &row);
            round.push(row, frame.execution.pool())?;
            sink(frame)
        }));
        if round.len() == 0 {
            return MORE;
        }
        frame.set_work_table(number, round);
        (term, source) =
            (decide(&decision.node.inputs[1], frame, Deciding::NOW), &combination.sources[1]);
    }
}

/// Runs a subquery for the current values of its outer variables.
pub(crate) fn answer(subquery: &Subquery, frame: &mut Frame) -> Result<Answer> {
    if let Some(answer) = membership::answer(subquery, frame)? {
        return Ok(answer);
    }
    let decision = decide(&subquery.node, frame, Deciding::NOW);
    if subquery.membership.is_some() {
        frame.execution.pay(subquery.number, PROBE_COST + decision.cost);
    }
    frame.execution.spend(8)?;
    match subquery.wanted {
        Wanted::Existence => {
            let budget = frame.execution.budget();
            let exists = run(&decision, frame, &mut |_| ENOUGH)?.is_break();
            // Its cost counted on an early match, and rows that cross a network are too dear to miss.
            if subquery.membership.is_some() && frame.execution.reader.is_remote() {
                let rows = budget.saturating_sub(frame.execution.budget()).max(0);
                frame.execution.pay(subquery.number, rows as f64);
            }
            Ok(Answer::Value(Value::Bool(exists)))
        }
        Wanted::Value(column) => {
            let mut only = None;
            for_each(&decision, frame, |frame| match only.replace(frame.get(column).clone()) {
                None => Ok(()),
                Some(_) => Err(SqlError::new(
                    SqlState::CARDINALITY_VIOLATION,
                    "more than one row returned by a subquery used as an expression",
                )),
            })?;
            Ok(Answer::Value(only.unwrap_or_default()))
        }
        Wanted::Set(column) => {
            let (mut distinct, mut charge) = (HashSet::default(), Charge::default());
            for_each(&decision, frame, |frame| {
                if distinct.insert(frame.get(column).clone()) {
                    charge.add(weight(frame.get(column)), &frame.execution)?;
                }
                Ok(())
            })?;
            if subquery.outer.is_empty() {
                frame.execution.keep(charge);
            }
            let mut values: Vec<Value> = distinct.into_iter().collect();
            values.sort_unstable();
            Ok(Answer::Set(values.into()))
        }
    }
}
