//! Grouping rows in memory. Groups come out in the order in which they first appeared.

use bennu_functions::Fold;
use bennu_types::{Result, Style, Value};
use foldhash::HashMap;

use super::sort::sorted;
use super::{ENTRY_BYTES, Flow, MORE, Rows, Sink, evaluate_all, flow, for_each};
use crate::decision::Decision;
use crate::execution::Frame;
use crate::memory::{Charge, row_weight};
use crate::node::AggregateCall;
use crate::scalar::{Scalar, Variable};

/// About what a fold takes while it holds no rows.
const PARTIAL_BYTES: usize = 128;

struct Partial {
    fold: Box<dyn Fold>,
    /// For a call with ORDER BY: the keys and arguments, which wait until all are there.
    unsorted: Rows,
}

pub(super) fn run(
    keys: &[(Variable, Scalar)],
    calls: &[AggregateCall],
    input: &Decision,
    frame: &mut Frame,
    sink: Sink,
) -> Flow {
    let context = frame.execution.context.clone();
    let start =
        || calls.iter().map(|call| Partial::new(call, &context.settings.style)).collect::<Vec<_>>();
    let mut groups: Vec<(Vec<Value>, Vec<Partial>)> = Vec::new();
    if keys.is_empty() {
        groups.push((Vec::new(), start()));
    }
    let mut places: HashMap<Vec<Value>, usize> = HashMap::default();
    let (mut arguments, mut charge) = (Vec::new(), Charge::default());
    for_each(input, frame, |frame| {
        let (mut place, mut bytes) = (0, 0);
        if !keys.is_empty() {
            let key = evaluate_all(keys.iter().map(|(_, key)| key), frame)?;
            place = *places.entry(key).or_insert_with_key(|key| {
                bytes = 2 * (ENTRY_BYTES + row_weight(key)) + calls.len() * PARTIAL_BYTES;
                groups.push((key.clone(), start()));
                groups.len() - 1
            });
        }
        for (partial, call) in groups[place].1.iter_mut().zip(calls) {
            bytes += partial.add(call, &mut arguments, frame)?;
        }
        charge.add(bytes, &frame.execution)
    })?;
    for (key, partials) in groups {
        for ((variable, _), value) in keys.iter().zip(key) {
            frame.set(*variable, value);
        }
        for (partial, call) in partials.into_iter().zip(calls) {
            frame.set(call.result, partial.finish(call)?);
        }
        flow!(sink(frame));
    }
    MORE
}

impl Partial {
    fn new(call: &AggregateCall, style: &Style) -> Self {
        let function = call.function.in_style(style);
        let fold = match (call.is_distinct, call.order.is_empty()) {
            (false, _) => function.start(),
            (true, true) => function.start_distinct(),
            (true, false) => function.start_distinct_in_order(),
        };
        Self { fold, unsorted: Rows::new(call.order.len() + call.arguments.len()) }
    }

    /// Returns how many more bytes it may hold.
    fn add(
        &mut self,
        call: &AggregateCall,
        values: &mut Vec<Value>,
        frame: &mut Frame,
    ) -> Result<usize> {
        if !Scalar::all_hold(&call.filter, frame)? {
            return Ok(0);
        }
        values.clear();
        for scalar in call.order.iter().map(|key| &key.value).chain(&call.arguments) {
            values.push(scalar.evaluate(frame)?);
        }
        if call.order.is_empty() {
            self.fold.add(values)?;
            return Ok(if call.is_distinct { row_weight(values) } else { 0 });
        }
        let bytes = row_weight(values);
        self.unsorted.push(values.drain(..));
        Ok(bytes)
    }

    fn finish(mut self, call: &AggregateCall) -> Result<Value> {
        for row in sorted(&call.order, &self.unsorted) {
            self.fold.add(&row[call.order.len()..])?;
        }
        self.fold.finish()
    }
}
