//! Sorting rows in memory. Rows that tie keep their order.

use std::cmp::Ordering;

use bennu_types::{NullsOrder, SortOrder, Value};

use super::{Flow, MORE, Rows, Sink, evaluate_all, flow, for_each};
use crate::decision::Decision;
use crate::execution::Frame;
use crate::memory::{Charge, row_weight};
use crate::node::{Count, SortKey};

/// Under a limit, this many surplus rows are gathered before the worst are dropped.
const SURPLUS_ROWS: usize = 1024;

pub(super) fn run(
    keys: &[SortKey],
    limit: Option<&Count>,
    decision: &Decision,
    frame: &mut Frame,
    sink: Sink,
) -> Flow {
    let outputs = &decision.node.outputs;
    let kept = match limit.map(|limit| limit.evaluate(frame)).transpose()? {
        Some((skip, Some(fetch))) => skip.saturating_add(fetch) as usize,
        _ => usize::MAX,
    };
    let width = keys.len() + outputs.len();
    let (mut rows, mut charge) = (Rows::new(width), Charge::default());
    for_each(&decision.inputs[0], frame, |frame| {
        let key = evaluate_all(keys.iter().map(|key| &key.value), frame)?;
        rows.push(key.into_iter().chain(frame.row(outputs)));
        charge.add(row_weight(rows.get(rows.len() - 1)), &frame.execution)?;
        if rows.len() > kept.saturating_mul(2).saturating_add(SURPLUS_ROWS) {
            rows = Rows::of(
                width,
                sorted(keys, &rows).into_iter().take(kept).map(|row| row.iter().cloned()),
            );
            charge = Charge::default();
            charge.add(rows.iter().map(row_weight).sum(), &frame.execution)?;
        }
        Ok(())
    })?;
    for row in sorted(keys, &rows) {
        frame.load(outputs, &row[keys.len()..]);
        flow!(sink(frame));
    }
    MORE
}

/// The rows, which begin with the values of the keys, in order.
pub(super) fn sorted<'a>(keys: &[SortKey], rows: &'a Rows) -> Vec<&'a [Value]> {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by(|a, b| {
        let mut orders = keys.iter().zip(a.iter().zip(*b)).map(|(key, (a, b))| compare(key, a, b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    rows
}

pub(super) fn compare(key: &SortKey, a: &Value, b: &Value) -> Ordering {
    let is_reversed = match a.is_null() || b.is_null() {
        true => key.nulls == NullsOrder::First,
        false => key.order == SortOrder::Descending,
    };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}
