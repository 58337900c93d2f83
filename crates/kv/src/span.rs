//! Half-open ranges of byte strings, which bound both the keys of a scan and the cells of a filter.

/// The byte strings from `start` up to, and not including, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Vec<u8>,
    /// `None` leaves the span open at the top.
    pub end: Option<Vec<u8>>,
}

impl Span {
    pub fn all() -> Self {
        Self::default()
    }

    /// Exactly `bytes`.
    pub fn only(bytes: Vec<u8>) -> Self {
        Self { end: Some(Self::after(&bytes)), start: bytes }
    }

    /// Everything that begins with `prefix`.
    pub fn prefix(prefix: Vec<u8>) -> Self {
        Self { end: Self::after_prefix(&prefix), start: prefix }
    }

    /// The least string greater than `bytes`.
    pub fn after(bytes: &[u8]) -> Vec<u8> {
        [bytes, &[0]].concat()
    }

    /// The least string greater than all that begin with `prefix`; there is none after `FF FF …`.
    pub fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
        let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
        let mut end = prefix[..=last].to_vec();
        end[last] += 1;
        Some(end)
    }

    pub fn is_empty(&self) -> bool {
        self.ends_before(&self.start)
    }

    pub fn contains(&self, bytes: &[u8]) -> bool {
        *self.start <= *bytes && !self.ends_before(bytes)
    }

    /// Whether every string of the span is less than `bytes`.
    pub fn ends_before(&self, bytes: &[u8]) -> bool {
        self.end.as_deref().is_some_and(|end| end <= bytes)
    }

    /// What both lists hold. They, like the result, are sorted and disjoint.
    pub fn intersection(one: &[Span], other: &[Span]) -> Vec<Span> {
        let mut common = Vec::new();
        for own in one {
            let reaching = &other[other.partition_point(|span| span.ends_before(&own.start))..];
            for span in reaching.iter().take_while(|span| !own.ends_before(&span.start)) {
                let end = own.end.iter().chain(&span.end).min().cloned();
                common.push(Span { start: (&own.start).max(&span.start).clone(), end });
            }
        }
        common.retain(|span| !span.is_empty());
        common
    }

    /// What any of them holds, as sorted and disjoint spans.
    pub fn union(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by(|a, b| a.start.cmp(&b.start));
        spans.dedup_by(|later, kept| {
            let touches = kept.end.as_ref().is_none_or(|end| *end >= later.start);
            if touches {
                kept.end = kept.end.take().zip(later.end.take()).map(|(a, b)| a.max(b));
            }
            touches
        });
        spans
    }

    /// Whether one of `spans`, which are sorted and disjoint, holds `bytes`.
    pub fn any_contains(spans: &[Span], bytes: &[u8]) -> bool {
        let first = spans.partition_point(|span| span.ends_before(bytes));
        spans.get(first).is_some_and(|span| *span.start <= *bytes)
    }
}
