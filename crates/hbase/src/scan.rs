//! A scan: the merge of a draft, the overlay's layers and the data table, of which the newest wins.
//!
//! The filter is tested after the merge, so that a newer row hides an older one that would pass.

use std::{cmp::Ordering, ops::ControlFlow, sync::Arc};

use async_trait::async_trait;
use bennu_kv::{Batch, Cursor, Direction, Result, RowBuffer, RowRef, Scan};

use crate::{overlay::View, shared::Shared};

pub const MAX_PAGE_ROWS: usize = 8192;

/// Rows and tombstones of one source, in the scan's order, each tagged with its version.
#[async_trait]
pub trait Feed: Send {
    /// About as many rows at most, and perhaps none though more will come.
    async fn next(&mut self, max_rows: usize) -> Result<RowBuffer>;

    fn has_ended(&self) -> bool;

    /// How many rows it has dropped by the scan's filter.
    fn filtered(&self) -> u64 {
        0
    }
}

struct Source {
    feed: Box<dyn Feed>,
    rows: RowBuffer,
    next: usize,
    /// Doubles with each page, so that a short scan reads little and a long one asks seldom.
    page_rows: usize,
}

impl Source {
    fn key(&self) -> Option<&[u8]> {
        (self.next < self.rows.len()).then(|| self.rows.key(self.next))
    }

    fn is_dry(&self) -> bool {
        self.key().is_none() && !self.feed.has_ended()
    }
}

/// The live rows of several feeds.
pub struct Merge {
    shared: Arc<Shared>,
    view: Arc<View>,
    direction: Direction,
    /// Newest first.
    sources: Vec<Source>,
}

impl Merge {
    pub fn new(
        shared: Arc<Shared>,
        view: Arc<View>,
        direction: Direction,
        feeds: impl Iterator<Item = Box<dyn Feed>>,
    ) -> Self {
        let source = |feed| Source { feed, rows: RowBuffer::default(), next: 0, page_rows: 0 };
        Self { shared, view, direction, sources: feeds.map(source).collect() }
    }

    /// Reads on in the sources that have run dry. False at the end.
    pub async fn fill(&mut self, max_rows: usize) -> Result<bool> {
        for source in self.sources.iter_mut().filter(|source| source.is_dry()) {
            source.page_rows = max_rows.max(2 * source.page_rows).min(MAX_PAGE_ROWS);
            (source.rows, source.next) = (source.feed.next(source.page_rows).await?, 0);
        }
        self.shared.lease.confirm(self.view.version).await?;
        Ok(self.sources.iter().any(|source| source.key().is_some() || !source.feed.has_ended()))
    }

    /// The newest of the sources whose key comes next, unless one that has run dry may precede it.
    fn leader(&self) -> Option<usize> {
        let earlier = match self.direction {
            Direction::Forward => Ordering::Less,
            Direction::Reverse => Ordering::Greater,
        };
        let mut leader: Option<(usize, &[u8])> = None;
        for (place, source) in self.sources.iter().enumerate() {
            match source.key() {
                None if source.is_dry() => return None,
                Some(key) if leader.is_none_or(|(_, best)| key.cmp(best) == earlier) => {
                    leader = Some((place, key));
                }
                _ => {}
            }
        }
        leader.map(|(place, _)| place)
    }

    /// Gives `take` each key, row and version at hand, until it says that it has enough.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(&[u8], RowRef, u64) -> ControlFlow<()>) {
        while let Some(leader) = self.leader()
            && let [source, older @ ..] = &mut self.sources[leader..]
        {
            let (rows, place) = (&source.rows, source.next);
            let key = rows.key(place);
            for other in older {
                other.next += usize::from(other.key() == Some(key));
            }
            source.next += 1;
            if rows.row(place).is_some_and(|row| take(key, row, rows.tag(place)).is_break()) {
                return;
            }
        }
    }
}

pub struct MergeCursor {
    merge: Merge,
    scan: Scan,
    wanted: usize,
    examined: u64,
}

impl MergeCursor {
    pub fn new(merge: Merge, scan: Scan) -> Self {
        Self { merge, wanted: scan.limit.unwrap_or(usize::MAX), scan, examined: 0 }
    }
}

#[async_trait]
impl Cursor for MergeCursor {
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        if self.wanted == 0 {
            return Ok(None);
        }
        let max_rows = max_rows.clamp(1, self.wanted);
        if !self.merge.fill(max_rows).await? {
            return Ok(None);
        }
        let Scan { projection, filter, .. } = &self.scan;
        let mut batch = Batch::new(projection);
        self.merge.drain(|key, row, _| {
            self.examined += 1;
            if filter.as_ref().is_none_or(|filter| filter.matches(row)) {
                batch.push(projection, key, row);
            }
            if batch.rows < max_rows { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        self.wanted -= batch.rows;
        Ok(Some(batch))
    }

    fn examined(&self) -> u64 {
        self.examined + self.merge.sources.iter().map(|source| source.feed.filtered()).sum::<u64>()
    }
}
