//! The keys of a scan one at a time, for readers that then fetch whole rows with their versions.

use std::sync::Arc;

use bennu_kv::{Batch, Cursor, Direction, Filter, Projection, Reader, Result, Scan, SpaceId, Span};

/// Batches start small, since many readers want one key, and grow to this.
const MAX_BATCH_ROWS: usize = 1024;

pub(super) struct Keys {
    cursor: Option<Box<dyn Cursor>>,
    batch: Batch,
    row: usize,
    batch_rows: usize,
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
        Self { cursor: Some(reader.scan(scan)), batch: Batch::default(), row: 0, batch_rows: 1 }
    }

    pub async fn peek(&mut self) -> Result<Option<&[u8]>> {
        while self.row == self.batch.rows {
            let Some(cursor) = &mut self.cursor else { return Ok(None) };
            self.batch_rows = (self.batch_rows * 4).min(MAX_BATCH_ROWS);
            match cursor.next(self.batch_rows).await? {
                Some(batch) => (self.batch, self.row) = (batch, 0),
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
}
