//! A scan: the merge of a draft, the overlay's layers and the data table, of which the newest wins.
//!
//! The filter is tested after the merge, so that a newer row hides an older one that would pass.

use std::{cmp::Ordering, sync::Arc};

use async_trait::async_trait;
use bennu_kv::{Batch, Cursor, Direction, Result, RowBuffer, Scan};

use crate::{overlay::View, shared::Shared};

pub const MAX_PAGE_ROWS: usize = 8192;

/// Rows and tombstones of one source, in the scan's order.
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

pub struct Merge {
    shared: Arc<Shared>,
    view: Arc<View>,
    scan: Scan,
    /// Newest first.
    sources: Vec<Source>,
    wanted: usize,
    examined: u64,
}

impl Merge {
    pub fn new(
        shared: Arc<Shared>,
        view: Arc<View>,
        scan: Scan,
        feeds: impl Iterator<Item = Box<dyn Feed>>,
    ) -> Self {
        let source = |feed| Source { feed, rows: RowBuffer::default(), next: 0, page_rows: 0 };
        let (sources, wanted) = (feeds.map(source).collect(), scan.limit.unwrap_or(usize::MAX));
        Self { shared, view, scan, sources, wanted, examined: 0 }
    }

    /// The newest of the sources whose key comes next, unless one that has run dry may precede it.
    fn leader(&self) -> Option<usize> {
        let earlier = match self.scan.direction {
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

    fn merge(&mut self, max_rows: usize) -> Batch {
        let mut batch = Batch::new(&self.scan.projection);
        while batch.rows < max_rows
            && let Some(leader) = self.leader()
            && let [source, older @ ..] = &mut self.sources[leader..]
        {
            let key = source.rows.key(source.next);
            for other in older {
                other.next += usize::from(other.key() == Some(key));
            }
            if let Some(row) = source.rows.row(source.next) {
                self.examined += 1;
                if self.scan.filter.as_ref().is_none_or(|filter| filter.matches(row)) {
                    batch.push(&self.scan.projection, key, row);
                }
            }
            source.next += 1;
        }
        batch
    }
}

#[async_trait]
impl Cursor for Merge {
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        if self.wanted == 0 {
            return Ok(None);
        }
        let max_rows = max_rows.clamp(1, self.wanted);
        for source in self.sources.iter_mut().filter(|source| source.is_dry()) {
            source.page_rows = max_rows.max(2 * source.page_rows).min(MAX_PAGE_ROWS);
            (source.rows, source.next) = (source.feed.next(source.page_rows).await?, 0);
        }
        self.shared.lease.confirm(self.view.version).await?;
        if self.sources.iter().all(|source| source.key().is_none() && source.feed.has_ended()) {
            return Ok(None);
        }
        let batch = self.merge(max_rows);
        self.wanted -= batch.rows;
        Ok(Some(batch))
    }

    fn examined(&self) -> u64 {
        self.examined + self.sources.iter().map(|source| source.feed.filtered()).sum::<u64>()
    }
}
