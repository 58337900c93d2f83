//! Joining a row at a time: by running the right side again, or by holding one side in memory.

use bennu_types::{Result, Value};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::{ENOUGH, ENTRY_BYTES, Flow, MORE, Rows, Sink, flow, for_each};
use crate::decision::{Deciding, Decision, Held, Method, decide};
use crate::execution::Frame;
use crate::memory::{Charge, row_weight};
use crate::node::{Join, JoinKind};
use crate::scalar::{Scalar, Variable};

/// What a probe counts for in a short statement's budget of rows.
const ROWS_PER_PROBE: usize = 8;

type Key = SmallVec<[Value; 1]>;

pub(super) fn run(join: &Join, decision: &Decision, frame: &mut Frame, sink: Sink) -> Flow {
    let (left, right) = (&decision.inputs[0], &decision.inputs[1]);
    let Method::Hold(held) = decision.method else {
        return super::run(left, frame, &mut |frame| {
            frame.execution.spend(ROWS_PER_PROBE)?;
            let matching = decide(&right.node, frame, Deciding::NOW);
            emit(join.kind, &right.node.outputs, frame, sink, |frame, sink| {
                super::run(&matching, frame, sink)
            })
        });
    };
    let (stored, streamed, other) = match held {
        Held::Left => (left, right, Held::Right),
        Held::Right => (right, left, Held::Left),
    };
    let columns = &stored.node.outputs;
    let mut rows = Rows::new(columns.len());
    let mut by_key: HashMap<Key, SmallVec<[usize; 2]>> = HashMap::default();
    let mut charge = Charge::default();
    for_each(stored, frame, |frame| {
        if let Some(key) = key(join, held, frame)? {
            let key_bytes = ENTRY_BYTES + row_weight(&key);
            by_key.entry(key).or_default().push(rows.len());
            rows.push(frame.row(columns));
            charge.add(key_bytes + row_weight(rows.get(rows.len() - 1)), &frame.execution)?;
        }
        Ok(())
    })?;
    if by_key.is_empty() && matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        return MORE;
    }
    super::run(streamed, frame, &mut |frame| {
        let candidates = key(join, other, frame)?.and_then(|key| by_key.get(&key));
        emit(join.kind, columns, frame, sink, |frame, sink| {
            for &row in candidates.into_iter().flatten() {
                frame.load(columns, rows.get(row));
                frame.tick()?;
                if Scalar::all_hold(&join.residual, frame)? {
                    flow!(sink(frame));
                }
            }
            MORE
        })
    })
}

/// The current row's key on one side, unless a NULL keeps it from matching anything.
fn key(join: &Join, side: Held, frame: &mut Frame) -> Result<Option<Key>> {
    let mut values = Key::new();
    for key in &join.keys {
        let value = if side == Held::Left { &key.left } else { &key.right }.evaluate(frame)?;
        if value.is_null() && !key.matches_nulls {
            return Ok(None);
        }
        values.push(value);
    }
    Ok(Some(values))
}

/// Gives the sink what the join makes of one row and its matches.
fn emit(
    kind: JoinKind,
    matched_columns: &[Variable],
    frame: &mut Frame,
    sink: Sink,
    matches: impl FnOnce(&mut Frame, Sink) -> Flow,
) -> Flow {
    if let JoinKind::Semi | JoinKind::Anti = kind {
        let has_match = matches(frame, &mut |_| ENOUGH)?.is_break();
        return if has_match == (kind == JoinKind::Semi) { sink(frame) } else { MORE };
    }
    let mut has_match = false;
    flow!(matches(frame, &mut |frame| {
        has_match = true;
        sink(frame)
    }));
    if has_match || kind == JoinKind::Inner {
        return MORE;
    }
    frame.set_null(matched_columns);
    sink(frame)
}
