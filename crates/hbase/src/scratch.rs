//! Writes that are not in HBase yet, and may outgrow memory.
//!
//! They are kept as a draft of an empty embedded engine, which is never committed and already sorts,
//! spills and rolls back. Its readers hide tombstones, so one is stored as a row with a reserved cell.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use bennu_engine::Engine;
use bennu_kv::{
    ColumnId, Cursor, Direction, Draft, Mark, Projection, Reader, Result, Row, RowBuffer,
    RowBuilder, RowRef, Scan, Snapshot, SpaceId, Span, Store, StoredRow, Version,
};

use crate::{Options, overlay::weight, scan::Feed};

const TOMBSTONE: ColumnId = ColumnId { family: u8::MAX, qualifier: u32::MAX };

/// What one source has for a key: nothing, a tombstone, or a row.
pub type Found = Option<Option<StoredRow>>;

/// For each space written, the columns that its rows have, sorted.
type Columns = Arc<BTreeMap<SpaceId, Vec<ColumnId>>>;

pub struct Scratch {
    engine: Engine,
    empty: Snapshot,
    tombstone: Row,
}

impl Scratch {
    pub fn open(options: &Options) -> Result<Arc<Self>> {
        let memory_bytes = options.memory_bytes / 2;
        let settings =
            bennu_engine::Options { memory_bytes, background_upkeep: false, ..Default::default() };
        let engine = Engine::open(&options.spill_folder, settings)?;
        let mut tombstone = RowBuilder::default();
        tombstone.push(TOMBSTONE, &[]);
        Ok(Arc::new(Self { empty: engine.snapshot(), engine, tombstone: tombstone.finish() }))
    }
}

pub struct Writes {
    draft: Box<dyn Draft>,
    scratch: Arc<Scratch>,
    columns: Columns,
    /// Includes what was overwritten or rolled back.
    bytes: usize,
}

fn note_columns(columns: &mut Columns, space: SpaceId, row: RowRef) {
    if let Some(known) = columns.get(&space)
        && row.cells().all(|(id, _)| known.binary_search(&id).is_ok())
    {
        return;
    }
    let known = Arc::make_mut(columns).entry(space).or_default();
    known.extend(row.cells().map(|(id, _)| id));
    known.sort_unstable();
    known.dedup();
}

fn unmark(stored: StoredRow) -> Option<StoredRow> {
    stored.row.as_ref().get(TOMBSTONE).is_none().then_some(stored)
}

impl Writes {
    pub fn new(scratch: Arc<Scratch>) -> Self {
        Self { draft: scratch.engine.draft(), scratch, columns: Columns::default(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef>) -> Result<()> {
        let row = row.unwrap_or(self.scratch.tombstone.as_ref());
        self.draft.write(space, key, Some(row))?;
        note_columns(&mut self.columns, space, row);
        self.bytes += weight(key, row.bytes());
        Ok(())
    }

    pub async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()> {
        let mut marked = RowBuffer::with_capacity(rows.len(), rows.memory_bytes());
        for index in 0..rows.len() {
            let row = rows.row(index).unwrap_or(self.scratch.tombstone.as_ref());
            marked.push(rows.key(index), Some(row), 0);
            note_columns(&mut self.columns, space, row);
            self.bytes += weight(rows.key(index), row.bytes());
        }
        drop(rows);
        self.draft.load(space, marked).await
    }

    pub async fn spill_if_large(&mut self) -> Result<()> {
        self.draft.spill_if_large().await
    }

    pub fn mark(&mut self) -> Mark {
        self.draft.mark()
    }

    pub fn roll_back_to(&mut self, mark: Mark) {
        self.draft.roll_back_to(mark);
    }

    pub async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Found> {
        Ok(self.draft.get(&self.scratch.empty, space, key).await?.map(unmark))
    }

    /// The writes so far.
    pub fn freeze(&mut self) -> Frozen {
        Frozen { reader: self.draft.reader(&self.scratch.empty), columns: self.columns.clone() }
    }
}

#[derive(Clone)]
pub struct Frozen {
    reader: Arc<dyn Reader>,
    columns: Columns,
}

impl Frozen {
    pub fn spaces(&self) -> Vec<SpaceId> {
        self.columns.keys().copied().collect()
    }

    pub async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Found> {
        if !self.columns.contains_key(&space) {
            return Ok(None);
        }
        Ok(self.reader.get(space, key).await?.map(unmark))
    }

    /// Tombstones count too.
    pub fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        self.reader.estimate(space, spans)
    }

    pub fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        self.reader.split_points(space, span, parts)
    }

    pub fn feed(&self, space: SpaceId, spans: &[Span], direction: Direction) -> Option<FrozenFeed> {
        let columns = self.columns.get(&space)?.clone();
        let (projection, spans) = (Arc::new(Projection { keys: true, columns }), spans.to_vec());
        let scan = Scan {
            space,
            spans,
            projection: projection.clone(),
            filter: None,
            direction,
            limit: None,
        };
        let cursor = Some(self.reader.scan(scan));
        Some(FrozenFeed { cursor, projection, version: StoredRow::UNCOMMITTED })
    }

    pub fn feed_all(&self, space: SpaceId) -> Option<FrozenFeed> {
        self.feed(space, &[Span::all()], Direction::Forward)
    }
}

pub struct FrozenFeed {
    cursor: Option<Box<dyn Cursor>>,
    projection: Arc<Projection>,
    version: Version,
}

impl FrozenFeed {
    /// For writes that have been committed.
    pub fn at(self, version: Version) -> Self {
        Self { version, ..self }
    }
}

#[async_trait]
impl Feed for FrozenFeed {
    async fn next(&mut self, max_rows: usize) -> Result<RowBuffer> {
        let Some(cursor) = &mut self.cursor else { return Ok(RowBuffer::default()) };
        let Some(batch) = cursor.next(max_rows).await? else {
            self.cursor = None;
            return Ok(RowBuffer::default());
        };
        let mut rows = RowBuffer::with_capacity(batch.rows, batch.data_bytes());
        let mut row = RowBuilder::default();
        for index in 0..batch.rows {
            let mut is_live = true;
            row.clear();
            for (&id, cells) in self.projection.columns.iter().zip(&batch.columns) {
                if let Some(value) = cells.get(index) {
                    is_live &= id != TOMBSTONE;
                    row.push(id, value);
                }
            }
            let key = batch.keys.get(index).unwrap_or_default();
            rows.push(key, is_live.then(|| row.row()), self.version.0);
        }
        Ok(rows)
    }

    fn has_ended(&self) -> bool {
        self.cursor.is_none()
    }
}
