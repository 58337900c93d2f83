//! Window functions over frames that DataFusion cannot find: those whose offsets are no literals,
//! or need SQL's own arithmetic, and those with EXCLUDE.

use std::ops::Range;

use bennu_binder::COMPUTED_OFFSET;
use bennu_functions::{Aggregate, Sliding};
use bennu_syntax::Exclusion;
use bennu_types::{NullsOrder, Result, SortOrder, SqlError, SqlState, Value};
use datafusion_expr::{
    WindowFrameBound as Bound, WindowFrameUnits as Units, WindowFunctionDefinition,
};

use super::sort::{compare, sorted};
use super::{Flow, MORE, Rows, Sink, evaluate_all, flow, for_each};
use crate::decision::Decision;
use crate::execution::Frame;
use crate::memory::{Charge, row_weight};
use crate::node::{SortKey, Window, WindowCall};
use crate::scalar::{Scalar, Variable};

/// One end of a frame.
enum Edge<'a> {
    Unbounded,
    /// So many rows or groups of peers after the current one.
    Steps(i128),
    /// Where the sort key has this value.
    Key(&'a Scalar),
}

struct Call<'a> {
    call: &'a WindowCall,
    arguments: &'a [Scalar],
    edges: [Edge<'a>; 2],
}

struct Partition<'a> {
    window: &'a Window,
    /// Each has the keys of the partition and of the order, and then `carried`.
    rows: &'a [&'a [Value]],
    carried: &'a [Variable],
    /// Where each group of peers begins, and where the last ends.
    groups: Vec<usize>,
}

fn is_computed(bound: &Bound) -> bool {
    matches!(bound, Bound::Preceding(offset) | Bound::Following(offset) if *offset == COMPUTED_OFFSET)
}

impl WindowCall {
    pub fn has_computed_frame(&self) -> bool {
        self.exclusion.is_some()
            || is_computed(&self.frame.start_bound)
            || is_computed(&self.frame.end_bound)
    }
}

pub(super) fn run(window: &Window, input: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    let calls =
        window.calls.iter().map(|call| Call::new(call, frame)).collect::<Result<Vec<_>>>()?;
    let ascending = |value: &Scalar| SortKey {
        value: value.clone(),
        order: SortOrder::Ascending,
        nulls: NullsOrder::Last,
    };
    let keys: Vec<_> =
        window.partition.iter().map(ascending).chain(window.order.iter().cloned()).collect();
    let carried = &input.node.outputs;
    let (mut rows, mut charge) = (Rows::new(keys.len() + carried.len()), Charge::default());
    for_each(input, frame, |frame| {
        let key = evaluate_all(keys.iter().map(|key| &key.value), frame)?;
        rows.push(key.into_iter().chain(frame.row(carried)));
        // A call keeps its arguments and results, which take about as much again.
        charge.add(2 * row_weight(rows.get(rows.len() - 1)), &frame.execution)
    })?;
    let width = window.partition.len();
    for rows in sorted(&keys, &rows).chunk_by(|a, b| a[..width] == b[..width]) {
        let begins_group = |&row: &usize| {
            row == 0 || row == rows.len() || rows[row - 1][..keys.len()] != rows[row][..keys.len()]
        };
        let partition = Partition {
            window,
            rows,
            carried,
            groups: (0..=rows.len()).filter(begins_group).collect(),
        };
        let mut results =
            calls.iter().map(|call| call.results(&partition, frame)).collect::<Result<Vec<_>>>()?;
        for row in 0..rows.len() {
            partition.load(row, frame);
            for (call, results) in window.calls.iter().zip(&mut results) {
                frame.set(call.result, std::mem::take(&mut results[row]));
            }
            flow!(sink(frame));
        }
    }
    MORE
}

impl<'a> Call<'a> {
    fn new(call: &'a WindowCall, frame: &mut Frame) -> Result<Self> {
        let bounds = [&call.frame.start_bound, &call.frame.end_bound];
        let width = if call.frame.units == Units::Range { 2 } else { 1 };
        let added = width * bounds.into_iter().filter(|bound| is_computed(bound)).count();
        let (arguments, operands) = call.arguments.split_at(call.arguments.len() - added);
        let mut operands = operands.chunks(width);
        let mut edge = |bound: &Bound, end: &str| {
            let Some(operands) = is_computed(bound).then(|| operands.next()).flatten() else {
                return Ok(if *bound == Bound::CurrentRow {
                    Edge::Steps(0)
                } else {
                    Edge::Unbounded
                });
            };
            let offset = operands[0].evaluate(frame)?;
            check_offset(&offset, call.frame.units, end)?;
            let steps = i128::from(offset.as_i64().unwrap_or_default());
            Ok::<_, SqlError>(match (operands.get(1), bound) {
                (Some(limit), _) => Edge::Key(limit),
                (None, Bound::Preceding(_)) => Edge::Steps(-steps),
                (None, _) => Edge::Steps(steps),
            })
        };
        Ok(Self {
            call,
            arguments,
            edges: [edge(bounds[0], "starting")?, edge(bounds[1], "ending")?],
        })
    }

    fn results(&self, partition: &Partition, frame: &mut Frame) -> Result<Vec<Value>> {
        // A row that FILTER leaves out has no arguments.
        let (mut arguments, mut spans) = (Vec::new(), Vec::<Range<usize>>::new());
        for row in 0..partition.rows.len() {
            partition.load(row, frame);
            let counts = Scalar::all_hold(&self.call.filter, frame)?;
            arguments.push(counts.then(|| evaluate_all(self.arguments, frame)).transpose()?);
            let mut place = |side: usize| {
                partition.place(&self.edges[side], side, self.call.frame.units, row, frame)
            };
            // As in PostgreSQL no end moves back, though a month before 30 March may precede a
            // month before 29 March.
            let last = spans.last().cloned().unwrap_or_default();
            let start = place(0)?.max(last.start);
            spans.push(start..place(1)?.max(last.end).max(start));
        }
        let rows_of = |row: usize| {
            let parts = partition.without(self.call.exclusion, row, &spans[row]);
            parts.into_iter().flat_map(|part| &arguments[part]).flatten()
        };
        let WindowFunctionDefinition::AggregateUDF(function) = &self.call.function else {
            let each = arguments.iter().flatten().enumerate();
            return each.map(|(row, own)| self.pick(rows_of(row), own)).collect();
        };
        let function = Aggregate::of(function)
            .ok_or_else(|| SqlError::internal("an aggregate is not ours"))?;
        let function = function.in_style(&frame.execution.context.settings.style);
        if self.call.exclusion.is_some() {
            let afresh = |row: usize| {
                let mut fold = function.start();
                rows_of(row).try_for_each(|row| fold.add(row).and_then(|()| frame.tick()))?;
                fold.finish()
            };
            return (0..spans.len()).map(afresh).collect();
        }
        let (mut sliding, mut held) = (Sliding::new(function), 0..0);
        let result = |span: Range<usize>| {
            arguments[held.end..span.end].iter().flatten().for_each(|row| sliding.push(row));
            for _ in arguments[held.start..span.start].iter().flatten() {
                sliding.drop_oldest()?;
            }
            held = span;
            frame.tick()?;
            sliding.result()
        };
        spans.into_iter().map(result).collect()
    }

    /// `first_value`, `last_value` or `nth_value`, given the arguments of the current row.
    fn pick<'r>(
        &self,
        mut rows: impl DoubleEndedIterator<Item = &'r Vec<Value>>,
        own: &[Value],
    ) -> Result<Value> {
        let picked = match own.get(1).map(Value::as_i64) {
            None if self.call.function.name() == "last_value" => rows.next_back(),
            None => rows.next(),
            Some(None) => None,
            Some(Some(place @ 1..)) => rows.nth(place as usize - 1),
            Some(Some(_)) => {
                let state = SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION;
                return Err(SqlError::new(
                    state,
                    "argument of nth_value must be greater than zero",
                ));
            }
        };
        Ok(picked.and_then(|row| row.first()).cloned().unwrap_or_default())
    }
}

impl Partition<'_> {
    fn load(&self, row: usize, frame: &mut Frame) {
        frame.load(
            self.carried,
            &self.rows[row][self.window.partition.len() + self.window.order.len()..],
        );
    }

    fn group_of(&self, row: usize) -> usize {
        self.groups.partition_point(|&start| start <= row) - 1
    }

    /// What is left of the frame of `row`: the rows before those excluded, itself, and those after.
    fn without(
        &self,
        exclusion: Option<Exclusion>,
        row: usize,
        span: &Range<usize>,
    ) -> [Range<usize>; 3] {
        let group = self.group_of(row);
        let (from, to) = match exclusion {
            None => (row, row),
            Some(Exclusion::CurrentRow) => (row, row + 1),
            Some(Exclusion::Group | Exclusion::Ties) => {
                (self.groups[group], self.groups[group + 1])
            }
        };
        let keeps_itself = exclusion == Some(Exclusion::Ties);
        let within = |row: usize| row.clamp(span.start, span.end);
        [
            span.start..within(from),
            within(row)..within(row + usize::from(keeps_itself)),
            within(to)..span.end,
        ]
    }

    /// For side 0 the first row of the frame of `row`, and for side 1 the row after its last.
    fn place(
        &self,
        edge: &Edge,
        side: usize,
        units: Units,
        row: usize,
        frame: &mut Frame,
    ) -> Result<usize> {
        let moved = |from: usize, steps: i128, most: usize| {
            ((from + side) as i128 + steps).clamp(0, most as i128) as usize
        };
        let group = self.group_of(row);
        Ok(match edge {
            Edge::Unbounded => side * self.rows.len(),
            Edge::Steps(steps) if units == Units::Rows => moved(row, *steps, self.rows.len()),
            Edge::Steps(steps) => self.groups[moved(group, *steps, self.groups.len() - 1)],
            Edge::Key(limit) => match limit.evaluate(frame)? {
                Value::Null => self.groups[group + side],
                limit => self.rows.partition_point(|other| {
                    let order =
                        compare(&self.window.order[0], &other[self.window.partition.len()], &limit);
                    order.is_lt() || order.is_eq() && side == 1
                }),
            },
        })
    }
}

fn check_offset(offset: &Value, units: Units, end: &str) -> Result<()> {
    let (is_invalid, is_infinite) = match offset {
        Value::Null => {
            let message = format!("frame {end} offset must not be null");
            return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        Value::Float8(number) => (number.is_nan() || *number < 0.0, number.is_infinite()),
        Value::Numeric(number) => (number.is_nan() || number.is_negative(), number.is_infinite()),
        Value::Interval(span) => (span.span() < 0, !span.is_finite()),
        count => (count.as_i64().is_none_or(|count| count < 0), false),
    };
    let message = match units {
        _ if !is_invalid && !is_infinite => return Ok(()),
        _ if !is_invalid => return Err(SqlError::unsupported("an infinite frame offset")),
        Units::Range => "invalid preceding or following size in window function".to_owned(),
        _ => format!("frame {end} offset must not be negative"),
    };
    Err(SqlError::new(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, message))
}
