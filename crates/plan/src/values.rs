//! Sets of one type's values, as a condition on a single column describes them.
//!
//! A set's ranges are sorted, disjoint and not empty, and their bounds are values of the column's
//! own type. A constant of a wider type is placed among those values, never rounded to one.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bennu_kv::{Filter, Span};
use bennu_types::{Nearest, Type, Value};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The comparison that says the same with its operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: Bound<Value>,
    pub high: Bound<Value>,
}

/// A place between values, by which lower and upper bounds compare with each other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cut<'a> {
    First,
    Beside(&'a Value, Side),
    Last,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Below,
    Above,
}

impl Range {
    fn point(value: Value) -> Self {
        Self { low: Included(value.clone()), high: Included(value) }
    }

    fn start(&self) -> Cut<'_> {
        match &self.low {
            Unbounded => Cut::First,
            Included(value) => Cut::Beside(value, Side::Below),
            Excluded(value) => Cut::Beside(value, Side::Above),
        }
    }

    fn end(&self) -> Cut<'_> {
        match &self.high {
            Unbounded => Cut::Last,
            Included(value) => Cut::Beside(value, Side::Above),
            Excluded(value) => Cut::Beside(value, Side::Below),
        }
    }

    pub(crate) fn as_point(&self) -> Option<&Value> {
        match (&self.low, &self.high) {
            (Included(low), Included(high)) if low == high => Some(low),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ValueSet {
    pub(crate) ranges: SmallVec<[Range; 1]>,
    pub(crate) null: bool,
}

impl ValueSet {
    pub fn null() -> Self {
        Self { ranges: SmallVec::new(), null: true }
    }

    pub fn not_null() -> Self {
        Self::between(Unbounded, Unbounded)
    }

    fn between(low: Bound<Value>, high: Bound<Value>) -> Self {
        Self { ranges: smallvec![Range { low, high }], null: false }
    }

    /// The values of `ty` for which `value <comparison> constant` is true, or `None` if the
    /// constant has no place among them.
    pub fn compared(ty: Type, comparison: Comparison, constant: &Value) -> Option<Self> {
        if constant.is_null() {
            return Some(Self::default());
        }
        let up_to = |high| Self::between(Unbounded, high);
        let from = |low| Self::between(low, Unbounded);
        Some(match place(ty, constant)? {
            Nearest::Exact(value) => match comparison {
                Comparison::Equal => Self { ranges: smallvec![Range::point(value)], null: false },
                Comparison::NotEqual => Self::of([value]).other_values(),
                Comparison::Less => up_to(Excluded(value)),
                Comparison::LessOrEqual => up_to(Included(value)),
                Comparison::Greater => from(Excluded(value)),
                Comparison::GreaterOrEqual => from(Included(value)),
            },
            Nearest::Between { below, above } => match comparison {
                Comparison::Equal => Self::default(),
                Comparison::NotEqual => Self::not_null(),
                Comparison::Less | Comparison::LessOrEqual => {
                    below.map(Included).map(up_to).unwrap_or_default()
                }
                Comparison::Greater | Comparison::GreaterOrEqual => {
                    above.map(Included).map(from).unwrap_or_default()
                }
            },
        })
    }

    /// The values of `ty` that equal one of the constants.
    pub fn among<'a>(ty: Type, constants: impl IntoIterator<Item = &'a Value>) -> Option<Self> {
        let mut values = Vec::new();
        for constant in constants.into_iter().filter(|constant| !constant.is_null()) {
            if let Nearest::Exact(value) = place(ty, constant)? {
                values.push(value);
            }
        }
        Some(Self::of(values))
    }

    /// Exactly these values, which a column of type `ty` holds.
    pub fn of_column(ty: Type, values: impl IntoIterator<Item = Value>) -> Self {
        Self::of(values.into_iter().map(|value| unpadded(ty, value)))
    }

    fn of(values: impl IntoIterator<Item = Value>) -> Self {
        let mut values: Vec<Value> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        let null = values.pop_if(|last| last.is_null()).is_some();
        Self { ranges: values.into_iter().map(Range::point).collect(), null }
    }

    /// The strings or byte strings that begin with `prefix`.
    pub fn starting_with(prefix: Value) -> Self {
        let after = match &prefix {
            Value::Text(text) => after_text_prefix(text).map(Value::text),
            Value::Bytes(bytes) => Span::after_prefix(bytes).map(Value::Bytes),
            _ => None,
        };
        Self::between(Included(prefix), after.map_or(Unbounded, Excluded))
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.null
    }

    /// The number of values, NULL included, if the set is a list of them.
    pub(crate) fn point_count(&self) -> Option<usize> {
        let all_points = self.ranges.iter().all(|range| range.as_point().is_some());
        all_points.then_some(self.ranges.len() + usize::from(self.null))
    }

    /// Its values, if it is a list of them without NULL.
    pub fn points(&self) -> Option<Vec<&Value>> {
        self.ranges.iter().map(Range::as_point).collect::<Option<_>>().filter(|_| !self.null)
    }

    /// Whether the set leaves out NULL and single values at most, and so narrows a scan very little.
    pub(crate) fn is_nearly_everything(&self) -> bool {
        self.other_values().point_count().is_some()
    }

    /// The values that are neither in the set nor NULL.
    pub fn other_values(&self) -> Self {
        let flip = |bound: &Bound<Value>| match bound {
            Included(value) => Some(Excluded(value.clone())),
            Excluded(value) => Some(Included(value.clone())),
            Unbounded => None,
        };
        let mut ranges = SmallVec::new();
        let mut gap_start = Some(Unbounded);
        for range in &self.ranges {
            if let (Some(low), Some(high)) = (gap_start, flip(&range.low)) {
                ranges.push(Range { low, high });
            }
            gap_start = flip(&range.high);
        }
        ranges.extend(gap_start.map(|low| Range { low, high: Unbounded }));
        Self { ranges, null: false }
    }

    pub fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        let mut united = Self::default();
        let mut ranges = Vec::new();
        for set in sets {
            united.null |= set.null;
            ranges.extend(set.ranges);
        }
        ranges.sort_unstable_by(|a, b| a.start().cmp(&b.start()));
        for range in ranges {
            match united.ranges.last_mut() {
                Some(last) if range.end() <= last.end() => {}
                Some(last) if range.start() <= last.end() => last.high = range.high,
                _ => united.ranges.push(range),
            }
        }
        united
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let mut ranges = SmallVec::new();
        let (mut ours, mut theirs) = (self.ranges.as_slice(), other.ranges.as_slice());
        while let (Some(a), Some(b)) = (ours.first(), theirs.first()) {
            let starts_last = if a.start() >= b.start() { a } else { b };
            let ends_first = if a.end() <= b.end() {
                ours = &ours[1..];
                a
            } else {
                theirs = &theirs[1..];
                b
            };
            if starts_last.start() < ends_first.end() {
                ranges.push(Range { low: starts_last.low.clone(), high: ends_first.high.clone() });
            }
        }
        Self { ranges, null: self.null && other.null }
    }

    pub(crate) fn is_subset_of(&self, other: &Self) -> bool {
        self.intersection(other) == *self
    }

    /// A filter for this set on a cell of type `ty`, given the cell's filters for spans of stored
    /// forms and for NULL.
    pub fn to_filter(
        &self,
        ty: Type,
        within: impl FnOnce(Vec<Span>) -> Filter,
        is_null: impl FnOnce() -> Filter,
    ) -> Option<Filter> {
        Some(match (self.null, self.ranges.is_empty()) {
            (true, true) => is_null(),
            (true, false) => Filter::Or(vec![is_null(), within(self.stored_spans(ty)?)]),
            (false, _) => within(self.stored_spans(ty)?),
        })
    }

    /// The stored forms of its values. NULL is left out.
    pub fn stored_spans(&self, ty: Type) -> Option<Vec<Span>> {
        let mut spans = Vec::with_capacity(self.ranges.len());
        for range in &self.ranges {
            let start = match &range.low {
                Unbounded => Vec::new(),
                Included(value) => ty.stored_range(value)?.0,
                Excluded(value) => ty.stored_range(value)?.1,
            };
            let end = match &range.high {
                Unbounded => None,
                Included(value) => Some(ty.stored_range(value)?.1),
                Excluded(value) => Some(ty.stored_range(value)?.0),
            };
            spans.extend(Some(Span { start, end }).filter(|span| !span.is_empty()));
        }
        Some(spans)
    }
}

fn place(ty: Type, constant: &Value) -> Option<Nearest> {
    Some(match ty.nearest(constant)? {
        Nearest::Exact(value) => Nearest::Exact(unpadded(ty, value)),
        between => between,
    })
}

/// Only without its padding does a `char(n)` sort as it does in SQL and in the store.
fn unpadded(ty: Type, value: Value) -> Value {
    match (ty, value) {
        (Type::Char(_), Value::Text(text)) => Value::text(text.trim_end_matches(' ')),
        (_, value) => value,
    }
}

/// The least string greater than all that begin with `prefix`. UTF-8 sorts as code points do.
fn after_text_prefix(prefix: &str) -> Option<String> {
    let mut text = prefix.trim_end_matches(char::MAX).to_owned();
    let last = text.pop()?;
    text.extend((last..=char::MAX).nth(1));
    Some(text)
}
