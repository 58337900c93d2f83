//! Running `cells()`.
//!
//! Conditions of WHERE narrow the scan only where that cannot change what the call's own filter
//! counts, and are tested on every cell all the same.

use std::sync::Arc;

use bennu_filters::{Comparator, CompareOp, Filter, Options, Rows, Scanner, Step};
use bennu_kv::Span;
use bennu_plan::{Actual, Comparison, Condition, Explained, ScanKind, Term};
use bennu_table::{CellRequest, CellRows, ForeignCells, ForeignReader, Table, Waiter, shown_bytes};
use bennu_types::{
    NullsOrder, Result, SortOrder, SqlError, SqlState, Timestamp, Value, quote_identifier, utf8,
};

use super::predicate::{Predicate, Terms};
use crate::context::Context;
use crate::decision::Deciding;
use crate::execution::Frame;
use crate::node::SortKey;
use crate::profile::Part;
use crate::rows::{Flow, MORE, Sink, flow};
use crate::scalar::{Operator, Printer, Scalar, Variable};

const ROW_KEY: Term = 0;
const FAMILY: Term = 1;
const QUALIFIER: Term = 2;

/// The order in which cells come, by column.
const ORDER: [SortOrder; 4] =
    [SortOrder::Ascending, SortOrder::Ascending, SortOrder::Ascending, SortOrder::Descending];

#[derive(Debug)]
pub(crate) struct CellScan {
    table: Arc<Table>,
    pub columns: Vec<Variable>,
    /// The filter, the versions, and the first row and the one after the last.
    arguments: [Option<Scalar>; 4],
    conditions: Vec<(Scalar, Predicate)>,
    terms: Terms,
    /// Whether cells come in the order that is wanted.
    pub is_ordered: bool,
}

/// What one execution reads.
struct Request {
    filter: Option<Filter>,
    cells: CellRequest,
}

impl Waiter for &Context {
    fn wait<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        Context::wait(self, read)?
    }
}

/// The bytes that a condition leaves to a column. `None` for all.
fn spans_of(condition: &Condition, terms: &Terms, column: Term) -> Option<Vec<Span>> {
    match condition {
        Condition::Constant(false) => Some(Vec::new()),
        Condition::Within(term, set) if *term == column => set.stored_spans(terms.ty(column)),
        Condition::And(parts) => {
            let each = parts.iter().filter_map(|part| spans_of(part, terms, column));
            each.reduce(|one, other| Span::intersection(&one, &other))
        }
        Condition::Or(parts) => {
            let each = parts.iter().map(|part| spans_of(part, terms, column));
            Some(Span::union(each.collect::<Option<Vec<_>>>()?.concat()))
        }
        _ => None,
    }
}

type Compare = fn(CompareOp, Comparator) -> Filter;

/// Keeps the cells whose family or qualifier lies in the spans, and past a few spans some more.
fn within(spans: &[Span], compare: Compare) -> Option<Filter> {
    const MAX_RANGES: usize = 256;
    let ranges = spans.chunks(spans.len().div_ceil(MAX_RANGES).max(1)).map(|spans| {
        let from = compare(CompareOp::GreaterOrEqual, Comparator::binary(spans[0].start.clone()));
        let end = spans.last().and_then(|last| last.end.clone());
        end.map(|end| compare(CompareOp::Less, Comparator::binary(end)))
            .into_iter()
            .fold(from, Filter::and)
    });
    ranges.reduce(Filter::or)
}

fn parse_filter(text: &str) -> Result<Filter> {
    const SHOWN_AROUND: usize = 40;
    Filter::parse(text).map_err(|fault| {
        let state = if fault.is_too_complex {
            SqlState::STATEMENT_TOO_COMPLEX
        } else {
            SqlState::SYNTAX_ERROR
        };
        let first = fault.position.saturating_sub(SHOWN_AROUND);
        let near = text.chars().skip(first).take(2 * SHOWN_AROUND);
        let near: String =
            near.map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
        let message =
            format!("invalid filter at character {}: {}", fault.position + 1, fault.message);
        let pointer = " ".repeat(fault.position - first);
        SqlError::new(state, message)
            .with_detail(format!("The place is marked here:\n{near}\n{pointer}^"))
    })
}

impl CellScan {
    pub fn new(
        table: Arc<Table>,
        columns: Vec<Variable>,
        arguments: [Option<Scalar>; 4],
        conditions: Vec<Scalar>,
        order: &[SortKey],
    ) -> Self {
        let mut terms = Terms::new(&columns);
        let is_fixed = |column: &Variable| {
            conditions.iter().any(|condition| match condition {
                Scalar::Apply(Operator::Compare(Comparison::Equal), sides) => {
                    sides.contains(&(*column).into())
                        && sides.iter().any(|side| !terms.mentions_row(side))
                }
                _ => false,
            })
        };
        let is_varying =
            |key: &&SortKey| !columns.iter().any(|it| key.value == (*it).into() && is_fixed(it));
        let mut given = columns.iter().zip(ORDER).filter(|(column, _)| !is_fixed(column));
        let is_ordered = order.iter().filter(is_varying).all(|key| {
            given.next().is_some_and(|(column, order)| {
                // A foreign cell's version is NULL if it is too large, so those come first.
                let may_be_null = table.is_foreign() && order == SortOrder::Descending;
                key.value == (*column).into()
                    && key.order == order
                    && (!may_be_null || key.nulls == NullsOrder::First)
            })
        });
        let conditions = conditions.into_iter().map(|test| (terms.predicate(&test), test));
        let conditions = conditions.map(|(predicate, test)| (test, predicate)).collect();
        Self { table, columns, arguments, conditions, terms, is_ordered }
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.arguments.iter().flatten().chain(self.tests())
    }

    fn tests(&self) -> impl Iterator<Item = &Scalar> {
        self.conditions.iter().map(|(test, _)| test)
    }

    /// An argument that is NULL, or not known yet, counts as not given.
    fn request(&self, frame: &mut Frame, deciding: Deciding) -> Result<Request> {
        let mut values = [const { Value::Null }; 4];
        for (value, argument) in values.iter_mut().zip(&self.arguments) {
            let is_known =
                |it: &&Scalar| !deciding.is_estimate || deciding.knows(it) && !it.is_volatile();
            if let Some(argument) = argument.as_ref().filter(is_known) {
                *value = argument.evaluate(frame)?;
            }
        }
        let [filter, versions, start, stop] = values;
        let versions =
            usize::try_from(versions.as_i64().unwrap_or(1)).ok().filter(|&count| count > 0);
        let too_few =
            || SqlError::new(SqlState::INVALID_PARAMETER_VALUE, "versions must be at least 1");
        let bytes = |value| if let Value::Bytes(bytes) = value { bytes } else { Vec::new() };
        // As in HBase, an empty stop row leaves the scan open.
        let range =
            Span { start: bytes(start), end: Some(bytes(stop)).filter(|end| !end.is_empty()) };
        let own = filter.as_str().map(parse_filter).transpose()?;

        let resolve = |(_, it): &(_, Predicate)| it.resolve(&self.terms, frame, Some(deciding));
        let condition = Condition::all(self.conditions.iter().map(resolve));
        let spans_of = |column| spans_of(&condition, &self.terms, column);
        let mut spans = vec![range];
        if let Some(own) = &own {
            spans = Span::intersection(&spans, &own.key_spans(false));
        }
        if let Some(mut wanted) = spans_of(ROW_KEY) {
            if own.as_ref().is_some_and(|own| !own.judges_rows_alone()) {
                wanted = wanted
                    .pop()
                    .map(|last| Span { start: Vec::new(), ..last })
                    .into_iter()
                    .collect();
            }
            spans = Span::intersection(&spans, &wanted);
        }
        let names = [(FAMILY, Filter::family as Compare), (QUALIFIER, Filter::qualifier)];
        let names = names.map(|(column, compare)| within(&spans_of(column)?, compare));
        let filter = [own].into_iter().chain(names).flatten().reduce(Filter::and);
        let cells = CellRequest {
            spans,
            is_reverse: false,
            versions: versions.ok_or_else(too_few)?,
            times: None,
        };
        Ok(Request { filter, cells })
    }

    pub fn estimate(&self, frame: &mut Frame) -> f64 {
        let Ok(Request { cells, .. }) = self.request(frame, Deciding::ESTIMATE) else { return 1.0 };
        let rows = match self.table.is_foreign() {
            true => ForeignReader::guess_rows(&cells.spans),
            false => {
                CellRows::new(&self.table, frame.execution.reader.clone(), cells, ()).estimate()
            }
        };
        rows as f64 * self.table.visible_columns().len() as f64
    }

    pub fn run(&self, frame: &mut Frame, sink: Sink) -> Flow {
        let (Request { filter, cells }, execution) =
            (self.request(frame, Deciding::NOW)?, frame.execution.clone());
        let options = Options {
            is_reverse: false,
            seeks: execution.context.settings.enable_indexscan,
            versions: cells.versions,
        };
        let (context, filter) = (&*execution.context, filter.as_ref());
        if self.table.is_foreign() {
            let reader = execution.foreign_reader(&self.table)?;
            let rows = ForeignCells::new(reader, cells.spans, cells.versions, context);
            return self.scan(
                Scanner::new(rows, filter, options),
                ForeignCells::examined,
                frame,
                sink,
            );
        }
        let rows = CellRows::new(&self.table, execution.reader.clone(), cells, context);
        self.scan(Scanner::new(rows, filter, options), CellRows::examined, frame, sink)
    }

    fn scan<R: Rows<Error = SqlError>>(
        &self,
        mut scanner: Scanner<R>,
        examined: fn(&R) -> u64,
        frame: &mut Frame,
        sink: Sink,
    ) -> Flow {
        let flow = self.feed(&mut scanner, examined, frame, sink);
        if let Some(profile) = &frame.execution.profile {
            let read = examined(scanner.rows());
            profile.add(self, Part::Lookup, Actual { read, ..Actual::default() });
        }
        flow
    }

    fn feed<R: Rows<Error = SqlError>>(
        &self,
        scanner: &mut Scanner<R>,
        examined: fn(&R) -> u64,
        frame: &mut Frame,
        sink: Sink,
    ) -> Flow {
        let mut spent = 0;
        loop {
            let cell = match scanner.step()? {
                Step::Cell(cell) => cell,
                Step::End => return MORE,
                Step::Pause => {
                    let examined = examined(scanner.rows());
                    frame
                        .execution
                        .spend((examined - std::mem::replace(&mut spent, examined)) as usize + 1)?;
                    continue;
                }
            };
            let micros = i64::try_from(cell.version).map(|it| it + Timestamp::UNIX_EPOCH.micros());
            let time = micros.ok().and_then(Timestamp::from_micros);
            let name = |bytes| {
                utf8(bytes).map(Value::text).map_err(|error| {
                    let [row, family, qualifier] =
                        [scanner.key(), &cell.family, &cell.qualifier].map(shown_bytes);
                    error.with_detail(format!("Row \"{row}\" has a cell \"{family}:{qualifier}\"."))
                })
            };
            let row = [
                Value::Bytes(scanner.key().to_vec()),
                name(&cell.family)?,
                name(&cell.qualifier)?,
                time.map_or(Value::Null, Value::TimestampTz),
                Value::Bytes(cell.value),
            ];
            self.columns.iter().zip(row).for_each(|(&column, value)| frame.set(column, value));
            frame.tick()?;
            if Scalar::all_hold(self.tests(), frame)? {
                flow!(sink(frame));
            }
        }
    }

    /// `whole` is what the scan did as a node, if it has been run.
    pub fn explain(&self, whole: Option<Actual>, printer: Printer, frame: &mut Frame) -> Explained {
        let spans = self.request(frame, Deciding::ESTIMATE).map(|request| request.cells.spans);
        let kind = match spans.as_deref() {
            Ok([]) => "EMPTY SCAN",
            Ok([only]) if *only == Span::all() => ScanKind::Full.words(),
            Ok([only]) if *only == Span::only(only.start.clone()) => ScanKind::Point.words(),
            Ok([_]) => ScanKind::Range.words(),
            Ok(_) => ScanKind::Skip.words(),
            Err(_) => ScanKind::Full.words(),
        };
        let mut line =
            Explained::new(kind, format!("OVER {} (CELLS)", quote_identifier(&self.table.name)));
        for (label, argument) in
            ["CELL FILTER", "VERSIONS", "START ROW", "STOP ROW"].into_iter().zip(&self.arguments)
        {
            line.detail(label, argument.as_ref().map(|it| printer.print(it)).unwrap_or_default());
        }
        line.detail("SERVER FILTER BY", printer.conjunction(self.tests()));
        let read =
            frame.execution.profile.as_ref().map(|profile| profile.get(self, Part::Lookup).read);
        Explained { actual: whole.zip(read).map(|(whole, read)| Actual { read, ..whole }), ..line }
    }
}
