//! What of a filter HBase can test on the slots of a packed cell.
//!
//! The result only thins a scan. It keeps every row that the filter keeps, and the caller tests again.

use std::cmp::Reverse;

use bennu_hbase_rpc::{Filter as Pushed, Op};
use bennu_kv::{ColumnId, Filter, Span};

use crate::{
    layout::DATA_FAMILY,
    packing::{ABSENT, offset_of, slot_of, start_of},
};

/// HBase tries each in turn on every row, so of more spans than this only their hull is pushed.
const MAX_SPANS: usize = 8;
/// Further tests would cost more than the rows that they save.
const MAX_TESTS: usize = 64;
/// HBase nests its messages only so deep.
const MAX_DEPTH: usize = 4;

pub fn push_down(filter: &Filter) -> Option<Pushed> {
    translate(filter, MAX_DEPTH).filter(|pushed| tests(pushed) <= MAX_TESTS)
}

fn tests(filter: &Pushed) -> usize {
    match filter {
        Pushed::And(parts) | Pushed::Or(parts) => parts.iter().map(tests).sum(),
        _ => 1,
    }
}

/// `None` keeps every row.
fn translate(filter: &Filter, depth: usize) -> Option<Pushed> {
    let each = |filter| translate(filter, depth.checked_sub(1)?);
    match filter {
        Filter::Absent(_) => None,
        Filter::Within(column, spans) => within(*column, spans),
        Filter::And(parts) => all(parts.iter().filter_map(each)),
        Filter::Or(parts) => join(parts.iter().map(each).collect::<Option<_>>()?, Pushed::Or),
    }
}

/// The tests of counts come first, since they guard the others. A family needs only its greatest.
fn all(parts: impl IntoIterator<Item = Pushed>) -> Option<Pushed> {
    let flat = |part| if let Pushed::And(inner) = part { inner } else { vec![part] };
    let count_of = |part: &Pushed| match part {
        Pushed::Column { qualifier, offset: None, value, .. } => Some((qualifier[0], value[0])),
        _ => None,
    };
    let mut parts: Vec<_> = parts.into_iter().flat_map(flat).collect();
    parts.sort_by_key(|part| Reverse(count_of(part)));
    parts.dedup_by(|a, b| count_of(a).zip(count_of(b)).is_some_and(|(a, b)| a.0 == b.0));
    join(parts, Pushed::And)
}

fn join(mut parts: Vec<Pushed>, list: fn(Vec<Pushed>) -> Pushed) -> Option<Pushed> {
    if parts.len() > 1 { Some(list(parts)) } else { parts.pop() }
}

fn within(column: ColumnId, spans: &[Span]) -> Option<Pushed> {
    let slot = slot_of(column.qualifier)?;
    let test = |op, offset: Option<usize>, value: &[u8]| Pushed::Column {
        family: DATA_FAMILY.to_vec(),
        qualifier: vec![column.family],
        op,
        offset: offset.map(|offset| offset as u32),
        value: value.to_vec(),
    };
    let (tag, start) = (Some(offset_of(slot)), Some(offset_of(slot) + 1));
    let one_span = |span: &Span| {
        let (least, greatest) = (start_of(&span.start), span.end.as_deref().map(start_of));
        if greatest == Some(least) {
            return Some(test(Op::Equal, start, &least));
        }
        let lower = match span.start.is_empty() {
            true => test(Op::AtLeast, tag, &[ABSENT + 1]),
            false => test(Op::AtLeast, start, &least),
        };
        all([lower].into_iter().chain(greatest.map(|it| test(Op::AtMost, start, &it))))
    };
    let value = match spans {
        [first, .., last] if spans.len() > MAX_SPANS => {
            one_span(&Span { start: first.start.clone(), end: last.end.clone() })
        }
        _ => join(spans.iter().map(one_span).collect::<Option<_>>()?, Pushed::Or),
    };
    // A comparison at an offset checks no bounds, so the count of slots is tested first.
    all([test(Op::AtLeast, None, &[slot as u8 + 1])].into_iter().chain(value))
}
