//! Tests a filter on a block: first against the header, and on column vectors only if need be.

use std::ops::Range;

use bennu_kv::{Filter, Result, Span};

use super::{BOUND_BYTES, Block, Column, Mask, OpenBlock, compare};

impl Block {
    /// False if the header alone proves that no row passes.
    pub fn may_match(&self, filter: &Filter) -> bool {
        match filter {
            Filter::Absent(id) => self.column(*id).is_none_or(|column| column.present.is_some()),
            Filter::Within(id, spans) => {
                self.column(*id).is_some_and(|column| !self.overlapping(column, spans).is_empty())
            }
            Filter::And(filters) => filters.iter().all(|filter| self.may_match(filter)),
            Filter::Or(filters) => filters.iter().any(|filter| self.may_match(filter)),
        }
    }

    /// The spans that may hold a value of the column.
    fn overlapping<'a>(&self, column: &Column, spans: &'a [Span]) -> &'a [Span] {
        let (least, greatest) = (self.at(&column.least), self.at(&column.greatest));
        let spans = &spans[spans.partition_point(|span| span.ends_before(least))..];
        let starts_in_time = |span: &Span| compare(cut(&span.start), greatest).is_le();
        &spans[..spans.partition_point(starts_in_time)]
    }

    /// Whether the span surely holds every value of the column.
    fn covers(&self, column: &Column, span: &Span) -> bool {
        let (least, greatest) = (self.at(&column.least), self.at(&column.greatest));
        compare(&span.start, least).is_le()
            && span.end.as_ref().is_none_or(|end| compare(greatest, cut(end)).is_lt())
    }
}

/// A bound may have been cut short, so it is only comparable with what has been cut likewise.
fn cut(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(BOUND_BYTES)]
}

impl OpenBlock {
    /// Removes from `mask`, which lies within `rows`, the rows that fail the filter.
    pub fn retain(&self, filter: &Filter, rows: &Range<usize>, mask: &mut Mask) -> Result<()> {
        match filter {
            Filter::Absent(id) => match self.column(*id).map(|column| &column.present) {
                None => {}
                Some(None) => *mask = Mask::default(),
                Some(Some(present)) => *mask -= present,
            },
            Filter::Within(id, spans) => {
                let Some(column) = self.column(*id) else {
                    *mask = Mask::default();
                    return Ok(());
                };
                if let Some(present) = &column.present {
                    *mask &= present;
                }
                match self.overlapping(column, spans) {
                    [] => *mask = Mask::default(),
                    [span] if self.covers(column, span) => {}
                    _ if mask.is_empty() => {}
                    spans => *mask = self.chunk(column)?.select(spans, rows, mask),
                }
            }
            Filter::And(filters) => {
                for filter in filters {
                    self.retain(filter, rows, mask)?;
                }
            }
            Filter::Or(filters) => {
                let mut undecided = std::mem::take(mask);
                for filter in filters {
                    let mut passed = undecided;
                    self.retain(filter, rows, &mut passed)?;
                    *mask |= &passed;
                    undecided -= &passed;
                }
            }
        }
        Ok(())
    }
}
