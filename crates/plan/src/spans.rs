//! From conditions to the key spans that hold every row satisfying them.
//!
//! The conditions become a union of boxes, each a set of values for every key column. A box yields
//! a span for each combination of its leading lists and each range of the column after those.
//! Whatever is dropped on the way only widens the spans, and leaves its conjunct to be tested.

use std::borrow::Cow;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bennu_kv::Span;
use bennu_types::{KeyPart, SortOrder, Value};
use smallvec::{SmallVec, smallvec};

use crate::values::Range;
use crate::{Awaited, Condition, Term, ValueSet};

/// Past this many boxes, or spans from combining lists, further conditions are left to the filter.
pub const MAX_COMBINATIONS: usize = 20_000;

/// Once so many boxes and ranges have been gone through, likewise. Each condition is applied to
/// every box, so many conditions would otherwise take the square of their number.
const MAX_WORK: usize = 2_000_000;

#[derive(Clone, Copy, Debug)]
pub struct KeyColumn {
    pub term: Term,
    pub part: KeyPart,
}

/// What the spans do for one conjunct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Unused,
    /// It narrows the spans, and must be tested too.
    Narrows,
    /// Every key in the spans satisfies it.
    Enforced,
}

#[derive(Clone, Debug)]
pub struct KeySpans {
    /// Sorted and disjoint. Where values are awaited, they end before the first such column.
    pub spans: Vec<Span>,
    /// One for each conjunct.
    pub roles: SmallVec<[Role; 8]>,
    /// How many leading columns every span narrows.
    pub narrowed: usize,
    /// How many leading columns are a single value, not NULL, in every span.
    pub pinned: usize,
    /// How many leading columns are a single value or NULL in every span.
    pub(crate) listed: usize,
    /// The narrowest comparison with an awaited value that the spans will gain.
    pub awaited: Option<Awaited>,
}

#[derive(Clone, Default)]
struct Side<'a> {
    set: Option<Cow<'a, ValueSet>>,
    awaited: Option<Awaited>,
}

impl Side<'_> {
    fn is_free(&self) -> bool {
        self.set.is_none() && self.awaited.is_none()
    }
}

/// A side for each key column.
type KeyBox<'a> = SmallVec<[Side<'a>; 3]>;

/// How much of a conjunct its boxes express.
#[derive(Clone, Copy)]
struct Reach {
    is_whole: bool,
    first_column: usize,
    columns: usize,
}

impl KeySpans {
    pub(crate) fn everything(conjuncts: usize) -> Self {
        Self {
            spans: vec![Span::all()],
            roles: smallvec![Role::Unused; conjuncts],
            narrowed: 0,
            pinned: 0,
            listed: 0,
            awaited: None,
        }
    }

    pub fn build(key: &[KeyColumn], conjuncts: &[Condition]) -> Self {
        let mut boxes: Vec<KeyBox> = vec![smallvec![Side::default(); key.len()]];
        let mut reaches: SmallVec<[Reach; 8]> = SmallVec::new();
        let mut work = 0;
        for conjunct in conjuncts {
            let mut reach = Reach { is_whole: true, first_column: usize::MAX, columns: 0 };
            restrict(&mut boxes, conjunct, key, &mut reach, &mut work);
            reaches.push(reach);
        }

        let mut built = Self::everything(0);
        built.spans.clear();
        (built.narrowed, built.pinned, built.listed) = (key.len(), key.len(), key.len());
        // The fewest columns enforced in a box that also says something of later ones.
        let mut loosest = usize::MAX;
        let mut deepest = 0;
        let allowance = MAX_COMBINATIONS / boxes.len().max(1);
        for sides in &boxes {
            let enforced = built.add_box(key, sides, allowance);
            deepest = deepest.max(enforced);
            if !sides[enforced..].iter().all(Side::is_free) {
                loosest = loosest.min(enforced);
            }
        }
        if built.narrowed == 0 && !boxes.is_empty() {
            return Self::everything(conjuncts.len());
        }
        merge_overlaps(&mut built.spans);
        built.roles.extend(reaches.iter().map(|reach| {
            if reach.is_whole && reach.columns <= loosest && reach.columns > 0 {
                Role::Enforced
            } else if reach.first_column < deepest {
                Role::Narrows
            } else {
                Role::Unused
            }
        }));
        built
    }

    /// Whether a scan must skip from span to span. Ranges that touch are one range.
    pub(crate) fn has_gaps(&self) -> bool {
        let touch = |pair: &[Span]| pair[0].end.as_ref() == Some(&pair[1].start);
        self.spans.len() > 1 && (self.listed > 0 || !self.spans.windows(2).all(touch))
    }

    /// Replaces the spans with one that holds them all.
    pub(crate) fn widen_to_one(&mut self) {
        if let [first, .., last] = &mut self.spans[..] {
            first.end = last.end.take();
            self.spans.truncate(1);
            (self.pinned, self.listed) = (0, 0);
            for role in self.roles.iter_mut().filter(|role| **role == Role::Enforced) {
                *role = Role::Narrows;
            }
        }
    }

    /// Adds a box's spans, and returns how many leading columns they enforce.
    fn add_box(&mut self, key: &[KeyColumn], sides: &[Side], allowance: usize) -> usize {
        let mut prefixes: SmallVec<[Vec<u8>; 1]> = smallvec![Vec::with_capacity(24)];
        let (mut enforced, mut listed, mut pinned) = (0, 0, 0);
        let mut awaited = None;
        for (KeyColumn { part, .. }, side) in key.iter().zip(sides) {
            let is_list = match (&side.set, side.awaited) {
                (None, None) => break,
                (Some(set), None) if awaited.is_none() => {
                    if enforced > 0
                        && prefixes.len() * set.ranges.len() > allowance.max(prefixes.len())
                    {
                        break;
                    }
                    let is_list = set.point_count().is_some();
                    if is_list {
                        prefixes = extend_prefixes(prefixes, part, set);
                    } else {
                        for prefix in prefixes.drain(..) {
                            add_ranges(&mut self.spans, &prefix, part, set);
                        }
                    }
                    is_list
                }
                (set, comparison) => {
                    awaited = awaited.max(comparison);
                    comparison > Some(Awaited::Band)
                        || set.as_ref().is_some_and(|set| set.point_count().is_some())
                }
            };
            enforced += 1;
            if !is_list {
                break;
            }
            let has_null = side.awaited.is_none() && side.set.as_ref().is_some_and(|set| set.null);
            pinned += usize::from(pinned == listed && !has_null);
            listed += 1;
        }
        self.spans.extend(prefixes.into_iter().map(Span::prefix));
        self.narrowed = self.narrowed.min(enforced);
        self.listed = self.listed.min(listed);
        self.pinned = self.pinned.min(pinned);
        self.awaited = self.awaited.max(awaited);
        enforced
    }
}

/// Cuts the boxes down to a condition, as far as the key's columns can express it.
fn restrict<'a>(
    boxes: &mut Vec<KeyBox<'a>>,
    condition: &'a Condition,
    key: &[KeyColumn],
    reach: &mut Reach,
    work: &mut usize,
) {
    match condition {
        Condition::Constant(true) => {}
        Condition::Constant(false) => boxes.clear(),
        Condition::Opaque(_) => reach.is_whole = false,
        _ if *work > MAX_WORK => reach.is_whole = false,
        Condition::Within(term, _) | Condition::Pending(term, _) => {
            let Some(column) = key.iter().position(|column| column.term == *term) else {
                reach.is_whole = false;
                return;
            };
            reach.first_column = reach.first_column.min(column);
            reach.columns = reach.columns.max(column + 1);
            let own = if let Condition::Within(_, set) = condition { set.ranges.len() } else { 0 };
            boxes.retain_mut(|sides| {
                let earlier = sides[column].set.as_ref();
                *work += 1 + earlier.map_or(0, |set| set.ranges.len() + own);
                restrict_side(&mut sides[column], condition)
            });
        }
        Condition::And(parts) => {
            parts.iter().for_each(|part| restrict(boxes, part, key, reach, work))
        }
        Condition::Or(cases) => {
            if !key.iter().any(|column| condition.narrows(column.term)) {
                reach.is_whole = false;
                return;
            }
            let (mut united, mut reach_of_cases) = (Vec::new(), *reach);
            for case in cases {
                let mut narrowed = boxes.clone();
                restrict(&mut narrowed, case, key, &mut reach_of_cases, work);
                united.append(&mut narrowed);
                if united.len() > MAX_COMBINATIONS
                    || *work > MAX_WORK
                    || boxes.len() * cases.len() > 4 * MAX_COMBINATIONS
                {
                    reach.is_whole = false;
                    return;
                }
            }
            (*boxes, *reach) = (united, reach_of_cases);
        }
    }
}

/// Returns whether any value is left.
fn restrict_side<'a>(side: &mut Side<'a>, condition: &'a Condition) -> bool {
    match condition {
        Condition::Within(_, set) => {
            side.set = Some(match &side.set {
                Some(earlier) => Cow::Owned(earlier.intersection(set)),
                None => Cow::Borrowed(set),
            });
        }
        Condition::Pending(_, Awaited::Range) if side.awaited == Some(Awaited::Range) => {
            side.awaited = Some(Awaited::Band)
        }
        Condition::Pending(_, awaited) => side.awaited = side.awaited.max(Some(*awaited)),
        _ => {}
    }
    side.set.as_ref().is_none_or(|set| !set.is_empty())
}

fn extend_prefixes(
    mut prefixes: SmallVec<[Vec<u8>; 1]>,
    part: &KeyPart,
    list: &ValueSet,
) -> SmallVec<[Vec<u8>; 1]> {
    let null = (list.null && part.nulls.is_some()).then_some(&Value::Null);
    let values: SmallVec<[&Value; 1]> =
        list.ranges.iter().filter_map(Range::as_point).chain(null).collect();
    if let [only] = values[..] {
        prefixes.iter_mut().for_each(|prefix| part.encode(only, prefix));
        return prefixes;
    }
    let each = |prefix| values.iter().map(move |value| with_value(prefix, part, value));
    prefixes.iter().map(Vec::as_slice).flat_map(each).collect()
}

fn with_value(prefix: &[u8], part: &KeyPart, value: &Value) -> Vec<u8> {
    let mut key = Vec::with_capacity(prefix.len() + 16);
    key.extend_from_slice(prefix);
    part.encode(value, &mut key);
    key
}

fn add_ranges(spans: &mut Vec<Span>, prefix: &[u8], part: &KeyPart, set: &ValueSet) {
    if set.null && part.nulls.is_some() {
        spans.push(Span::prefix(with_value(prefix, part, &Value::Null)));
    }
    let bytes = |bound: &Bound<Value>| match bound {
        Included(value) | Excluded(value) => with_value(prefix, part, value),
        Unbounded => {
            let mut present = prefix.to_vec();
            part.present_prefix(&mut present);
            present
        }
    };
    for Range { low, high } in &set.ranges {
        let (first, last) = match part.order {
            SortOrder::Ascending => (low, high),
            SortOrder::Descending => (high, low),
        };
        let start = match first {
            Excluded(_) => Span::after_prefix(&bytes(first)),
            _ => Some(bytes(first)),
        };
        let end = match last {
            Excluded(_) => Some(bytes(last)),
            _ => Span::after_prefix(&bytes(last)),
        };
        spans.extend(start.map(|start| Span { start, end }).filter(|span| !span.is_empty()));
    }
}

/// Sorts spans and unites those that overlap. Those that only touch stay apart, so that each point
/// keeps a span of its own.
fn merge_overlaps(spans: &mut Vec<Span>) {
    spans.sort_unstable_by(|a, b| a.start.cmp(&b.start));
    spans.dedup_by(|next, kept| {
        let overlaps = !kept.ends_before(&next.start);
        if overlaps {
            kept.end = kept.end.take().zip(next.end.take()).map(|(a, b)| a.max(b));
        }
        overlaps
    });
}
