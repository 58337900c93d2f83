//! Reading a whole table or index, region after region, for this crate's own work.

use std::sync::Arc;

use bennu_kv::{Batch, Cursor, Direction, Filter, Projection, Reader, Scan, SpaceId, Span};
use bennu_types::Result;

use crate::{Layout, error::FromStore};

pub(crate) const BATCH_ROWS: usize = 8192;

pub(crate) struct Sweep {
    reader: Arc<dyn Reader>,
    /// The spaces still to read, the next one last.
    spaces: Vec<SpaceId>,
    spans: Vec<Span>,
    projection: Arc<Projection>,
    filter: Option<Filter>,
    cursor: Option<(SpaceId, Box<dyn Cursor>)>,
}

impl Sweep {
    pub fn new(reader: Arc<dyn Reader>, layout: &Layout, projection: &Arc<Projection>) -> Self {
        Self::within(reader, layout, projection, vec![Span::all()], None)
    }

    pub fn within(
        reader: Arc<dyn Reader>,
        layout: &Layout,
        projection: &Arc<Projection>,
        spans: Vec<Span>,
        filter: Option<Filter>,
    ) -> Self {
        let regions = layout.regions_for(&spans).into_iter().rev();
        let spaces = regions.map(|region| layout.space(region)).collect();
        Self { reader, spaces, spans, projection: projection.clone(), filter, cursor: None }
    }

    /// The next rows and their space. It lets other tasks run, and a cancellation take effect.
    pub async fn next(&mut self, max_rows: usize) -> Result<Option<(SpaceId, Batch)>> {
        loop {
            if let Some((space, cursor)) = &mut self.cursor
                && let Some(batch) = cursor.next(max_rows).await.or_sql()?
            {
                if batch.rows == 0 || batch.rows > 64 {
                    tokio::task::yield_now().await;
                }
                if batch.rows > 0 {
                    return Ok(Some((*space, batch)));
                }
                continue;
            }
            let Some(space) = self.spaces.pop() else { return Ok(None) };
            let scan = Scan {
                space,
                spans: self.spans.clone(),
                projection: self.projection.clone(),
                filter: self.filter.clone(),
                direction: Direction::Forward,
                limit: None,
            };
            self.cursor = Some((space, self.reader.scan(scan)));
        }
    }
}

/// The first or last key within a span.
pub(crate) async fn end_key(
    reader: &dyn Reader,
    space: SpaceId,
    span: Span,
    direction: Direction,
) -> Result<Option<Vec<u8>>> {
    let projection = Arc::new(Projection { keys: true, columns: Vec::new() });
    let scan =
        Scan { space, spans: vec![span], projection, filter: None, direction, limit: Some(1) };
    let mut cursor = reader.scan(scan);
    while let Some(batch) = cursor.next(1).await.or_sql()? {
        if batch.rows > 0 {
            return Ok(batch.keys.get(0).map(<[u8]>::to_vec));
        }
    }
    Ok(None)
}
