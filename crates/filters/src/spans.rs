//! Sets of byte strings as lists of spans, and the set outside which each rule keeps nothing.
//!
//! Invariant: a list that leaves this module is sorted, and its spans are neither empty nor touch.

use std::cmp::Ordering;
use std::ops::Bound;

use bennu_kv::Span;

use crate::comparator::{Comparison, Operand};
use crate::fuzzy::Pattern;
use crate::tree::{CellRule, KeyRule, Range};

pub(crate) fn everything() -> Vec<Span> {
    vec![Span::all()]
}

/// The least string in `spans` that is no less than `from`.
pub(crate) fn next_within<'a>(spans: &'a [Span], from: &'a [u8]) -> Option<&'a [u8]> {
    let span = spans.get(spans.partition_point(|span| span.ends_before(from)))?;
    Some(from.max(&span.start))
}

pub(crate) fn of_range((start, end): &Range) -> Span {
    Span {
        start: match start {
            Bound::Included(start) => start.clone(),
            Bound::Excluded(start) => Span::after(start),
            Bound::Unbounded => Vec::new(),
        },
        end: match end {
            Bound::Included(end) => Some(Span::after(end)),
            Bound::Excluded(end) => Some(end.clone()),
            Bound::Unbounded => None,
        },
    }
}

fn of_comparison(comparison: &Comparison) -> Vec<Span> {
    let equal = match &comparison.comparator.0 {
        Operand::Binary(bytes) => Span::only(bytes.clone()),
        Operand::Prefix(bytes) | Operand::Component { bytes, offset: 0 } => {
            Span::prefix(bytes.clone())
        }
        _ => return everything(),
    };
    let less = Span { start: Vec::new(), end: Some(equal.start.clone()) };
    let greater = equal.end.clone().map(|start| Span { start, end: None });
    let parts = [
        (Ordering::Less, Some(less)),
        (Ordering::Equal, Some(equal)),
        (Ordering::Greater, greater),
    ];
    Span::union(
        parts.into_iter().filter(|part| comparison.op.accepts(part.0)).filter_map(|part| part.1),
    )
}

impl KeyRule {
    /// Exact for a prefix, a stop and ranges.
    pub fn spans(&self, is_reverse: bool) -> Vec<Span> {
        match self {
            KeyRule::Compare(comparison) => of_comparison(comparison),
            KeyRule::Prefix(prefix) => vec![Span::prefix(prefix.clone())],
            KeyRule::InclusiveStop(key) if is_reverse => {
                vec![Span { start: key.clone(), end: None }]
            }
            KeyRule::InclusiveStop(key) => {
                vec![Span { start: Vec::new(), end: Some(Span::after(key)) }]
            }
            KeyRule::Ranges(ranges) => Span::union(ranges.iter().map(of_range)),
            KeyRule::Fuzzy(patterns) => Span::union(patterns.iter().flat_map(Pattern::spans)),
            KeyRule::Random(_) => everything(),
        }
    }
}

impl CellRule {
    pub fn family_spans(&self) -> Vec<Span> {
        match self {
            CellRule::Family(comparison) => of_comparison(comparison),
            CellRule::ColumnValue(column, _) => vec![Span::only(column.family.clone())],
            _ => everything(),
        }
    }

    /// Exact for prefixes and a range.
    pub fn qualifier_spans(&self) -> Vec<Span> {
        match self {
            CellRule::Qualifier(comparison) => of_comparison(comparison),
            CellRule::ColumnValue(column, _) => vec![Span::only(column.qualifier.clone())],
            CellRule::Prefixes(prefixes) => Span::union(prefixes.iter().cloned().map(Span::prefix)),
            CellRule::Range(range) => Span::union([of_range(range)]),
            _ => everything(),
        }
    }
}
