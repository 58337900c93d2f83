//! Scans: the spans one after another, through a [`Merge`], into batches.

mod merge;
mod source;

use async_trait::async_trait;
use bennu_kv::{Batch, ColumnId, Cursor, Direction, Error, Filter, Result, Scan};
pub use merge::{Merge, Wanted};
pub use source::{Request, Source};

use crate::block::{Caching, MAX_BLOCK_ROWS};

/// A batch ends at the first block's worth of rows past this size.
const BATCH_BYTES: usize = 1 << 20;
/// How many rows one call may pass over before it returns what it has.
const EFFORT_PER_CALL: usize = 128 << 10;
/// What a window or a span costs beside its rows, counted in rows.
const FIXED_EFFORT: usize = 128;

pub struct ScanCursor {
    scan: Scan,
    merge: Merge,
    /// How many spans are finished, in the order of the scan.
    spans_done: usize,
    rows_left: usize,
    /// The size of the last window. Windows start small, in case the caller soon has enough.
    step: usize,
    examined: u64,
    /// The sizes of the last batch's columns, which the next is likely to need too.
    column_bytes: Vec<usize>,
    failure: Option<Error>,
}

fn columns_of(filter: &Filter, columns: &mut Vec<ColumnId>) {
    match filter {
        Filter::Absent(id) | Filter::Within(id, _) => columns.push(*id),
        Filter::And(filters) | Filter::Or(filters) => {
            filters.iter().for_each(|filter| columns_of(filter, columns));
        }
    }
}

impl ScanCursor {
    /// `sources` come newest first. The first call to `next` reports `failure`.
    pub fn new(
        mut scan: Scan,
        sources: impl Iterator<Item = Source>,
        has_memtable: bool,
        failure: Option<Error>,
    ) -> Self {
        let mut columns = Vec::new();
        if has_memtable {
            columns.clone_from(&scan.projection.columns);
            scan.filter.iter().for_each(|filter| columns_of(filter, &mut columns));
            columns.sort_unstable();
        }
        scan.spans.retain(|span| !span.is_empty());
        if scan.direction == Direction::Reverse {
            scan.spans.reverse();
        }
        let request =
            Request { direction: scan.direction, caching: Caching::Use, columns: Some(columns) };
        let mut merge = Merge::new(sources, request);
        merge.begin_span();
        let rows_left = scan.limit.unwrap_or(usize::MAX);
        Self {
            scan,
            merge,
            spans_done: 0,
            rows_left,
            step: 0,
            examined: 0,
            column_bytes: Vec::new(),
            failure,
        }
    }

    fn is_finished(&self) -> bool {
        self.rows_left == 0 || self.spans_done == self.scan.spans.len()
    }

    fn next_batch(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        if self.is_finished() {
            return Ok(None);
        }
        let Scan { projection, filter, spans, .. } = &self.scan;
        let (mut batch, mut effort) = (Batch::new(projection), 0);
        for (cells, bytes) in batch.columns.iter_mut().zip(self.column_bytes.drain(..)) {
            cells.reserve(bytes + bytes / 8);
        }
        let max_rows = max_rows.min(self.rows_left);
        while batch.rows < max_rows {
            if let Some(picked) = self.merge.take(max_rows - batch.rows) {
                picked.add_to(&mut batch, projection)?;
                if batch.data_bytes() >= BATCH_BYTES {
                    break;
                }
                continue;
            }
            let Some(span) = spans.get(self.spans_done).filter(|_| effort < EFFORT_PER_CALL) else {
                break;
            };
            // Under a limit, a smaller window overshoots by fewer rows.
            let widest =
                if self.scan.limit.is_some() { MAX_BLOCK_ROWS / 4 } else { MAX_BLOCK_ROWS };
            self.step = (self.step * 2).max(max_rows).min(widest);
            effort += FIXED_EFFORT;
            match self.merge.advance(span, self.step, Wanted::Live(filter.as_ref()))? {
                Some(window) => {
                    effort += window.rows;
                    self.examined +=
                        filter.as_ref().map_or(0, |_| window.live_rows_examined as u64);
                }
                None => {
                    self.spans_done += 1;
                    self.merge.begin_span();
                }
            }
        }
        if filter.is_none() {
            self.examined += batch.rows as u64;
        }
        self.rows_left -= batch.rows;
        if !self.is_finished() {
            self.column_bytes.extend(batch.columns.iter().map(|cells| cells.data().len()));
        }
        Ok((batch.rows > 0 || !self.is_finished()).then_some(batch))
    }
}

#[async_trait]
impl Cursor for ScanCursor {
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        // Going on after a failure would leave out the rows that could not be read.
        self.next_batch(max_rows).inspect_err(|failure| self.failure = Some(failure.clone()))
    }

    fn examined(&self) -> u64 {
        self.examined
    }
}
