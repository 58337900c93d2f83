//! The keys of a scan one at a time, for readers that then fetch whole rows with their versions.

use std::sync::Arc;

use bennu_kv::{Batch, Cursor, Direction, Filter, Projection, Reader, Result, Scan, SpaceId, Span};

use crate::{RowKey, warm::warm_space};

/// Batches start small, since many readers want one key, and grow to this.
const MAX_BATCH_ROWS: usize = 1024;
/// Across a network, these cost little more than one.
const FIRST_REMOTE_ROWS: usize = 32;

pub(super) struct Keys {
    cursor: Option<Box<dyn Cursor>>,
    batch: Batch,
    row: usize,
    batch_rows: usize,
    space: SpaceId,
    /// Whether the rows of this batch have been fetched ahead.
    is_warm: bool,
}

impl Keys {
    pub fn rising(reader: &dyn Reader, space: SpaceId, span: Span) -> Self {
        Self::new(reader, space, vec![span], Direction::Forward, None)
    }

    pub fn new(
        reader: &dyn Reader,
        space: SpaceId,
        spans: Vec<Span>,
        direction: Direction,
        filter: Option<Filter>,
    ) -> Self {
        let projection = Arc::new(Projection { keys: true, columns: Vec::new() });
        let scan = Scan { space, spans, projection, filter, direction, limit: None };
        let batch_rows = if reader.is_remote() { FIRST_REMOTE_ROWS / 4 } else { 1 };
        let cursor = Some(reader.scan(scan));
        Self { cursor, batch: Batch::default(), row: 0, batch_rows, space, is_warm: false }
    }

    pub async fn peek(&mut self) -> Result<Option<&[u8]>> {
        while self.row == self.batch.rows {
            let Some(cursor) = &mut self.cursor else { return Ok(None) };
            self.batch_rows = (self.batch_rows * 4).min(MAX_BATCH_ROWS);
            match cursor.next(self.batch_rows).await? {
                Some(batch) => (self.batch, self.row, self.is_warm) = (batch, 0, false),
                None => self.cursor = None,
            }
        }
        Ok(self.head())
    }

    /// What the last `peek` gave.
    pub fn head(&self) -> Option<&[u8]> {
        (self.row < self.batch.rows).then(|| self.batch.keys.get(self.row))?
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let key = self.peek().await?.map(<[u8]>::to_vec);
        self.row += usize::from(key.is_some());
        Ok(key)
    }

    /// Call it before getting the last key's row. A remote store fetches its whole batch at once.
    pub async fn warm(&mut self, reader: &dyn Reader) -> Result<()> {
        if !self.turns_warm(reader) {
            return Ok(());
        }
        let keys: Vec<_> = self.batch.keys.iter().flatten().collect();
        warm_space(reader, self.space, &keys).await
    }

    /// The same for a caller that does the fetching: the keys of the batch, once.
    pub fn take_cold(&mut self, reader: &dyn Reader) -> Option<Vec<RowKey>> {
        let space = self.space;
        let whole = |bytes: &[u8]| RowKey { space, bytes: bytes.to_vec() };
        self.turns_warm(reader).then(|| self.batch.keys.iter().flatten().map(whole).collect())
    }

    fn turns_warm(&mut self, reader: &dyn Reader) -> bool {
        !std::mem::replace(&mut self.is_warm, true)
            && self.batch.rows > 1
            && reader.keeps_fetched_rows()
    }
}
