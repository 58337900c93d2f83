//! The plainest possible [`Store`]: one persistent map in memory.
//!
//! It is the definition that real stores are tested against, so it prefers being obviously right
//! to being fast.

use std::{collections::VecDeque, ops::Bound, sync::Arc};

use async_trait::async_trait;
use imbl::OrdMap;
use parking_lot::Mutex;

use crate::{
    Batch, Cursor, Direction, Draft, Error, Export, Filter, Mark, Projection, Reader, Result, Row,
    RowBuffer, RowRef, Scan, Snapshot, SpaceId, SpaceTest, Span, StorageId, Store, StoredRow,
    Version, check_sizes,
};

type Address = (SpaceId, Vec<u8>);
type Rows = OrdMap<Address, StoredRow>;

#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    version: Version,
    rows: Rows,
    closed: bool,
}

fn rows_at(snapshot: &Snapshot) -> &Rows {
    snapshot.pin().downcast_ref().expect("a snapshot is used with the store that made it")
}

#[async_trait]
impl Store for MemoryStore {
    fn snapshot(&self) -> Snapshot {
        let state = self.0.lock();
        Snapshot::new(state.version, Arc::new(state.rows.clone()))
    }

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        Arc::new(MemoryReader(rows_at(snapshot).clone()))
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::new(MemoryDraft {
            store: self.clone(),
            changes: Changes::default(),
            marks: Vec::new(),
        })
    }

    fn export(&self, snapshot: &Snapshot, is_wanted: SpaceTest) -> Box<dyn Export> {
        let rows = rows_at(snapshot).clone().into_iter().filter(|((id, _), _)| is_wanted(*id));
        Box::new(MemoryExport { version: snapshot.version(), rows: rows.collect() })
    }

    async fn flush(&self, _: &[StorageId]) -> Result<()> {
        Ok(())
    }

    async fn compact(&self, _: &[StorageId]) -> Result<()> {
        Ok(())
    }

    async fn checkpoint(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        self.0.lock().closed = true;
        Ok(())
    }
}

struct MemoryExport {
    version: Version,
    rows: VecDeque<(Address, StoredRow)>,
}

#[async_trait]
impl Export for MemoryExport {
    fn version(&self) -> Version {
        self.version
    }

    async fn next(&mut self) -> Result<Option<(SpaceId, RowBuffer)>> {
        Ok(self.rows.pop_front().map(|((space, key), StoredRow { version, row })| {
            let mut rows = RowBuffer::default();
            rows.push(&key, Some(row.as_ref()), version.0);
            (space, rows)
        }))
    }
}

struct MemoryReader(Rows);

impl MemoryReader {
    fn within<'a>(
        &'a self,
        space: SpaceId,
        span: &'a Span,
    ) -> impl Iterator<Item = (&'a Vec<u8>, &'a Row)> {
        self.0
            .range((Bound::Included((space, span.start.clone())), Bound::Unbounded))
            .take_while(move |((found, key), _)| *found == space && !span.ends_before(key))
            .map(|((_, key), stored)| (key, &stored.row))
    }
}

#[async_trait]
impl Reader for MemoryReader {
    async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        Ok(self.0.get(&(space, key.to_vec())).cloned())
    }

    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> Result<(Batch, Vec<u32>)> {
        let (mut batch, mut found) = (Batch::new(projection), Vec::new());
        for (index, key) in keys.iter().enumerate() {
            if let Some(stored) = self.0.get(&(space, key.to_vec()))
                && filter.is_none_or(|filter| filter.matches(stored.row.as_ref()))
            {
                batch.push(projection, key, stored.row.as_ref());
                found.push(index as u32);
            }
        }
        Ok((batch, found))
    }

    fn scan(&self, scan: Scan) -> Box<dyn Cursor> {
        let rows = scan.spans.iter().flat_map(|span| self.within(scan.space, span));
        let mut rows: Vec<_> = rows.map(|(key, row)| (key.clone(), row.clone())).collect();
        if scan.direction == Direction::Reverse {
            rows.reverse();
        }
        Box::new(MemoryCursor {
            rows: rows.into(),
            wanted: scan.limit.unwrap_or(usize::MAX),
            scan,
            examined: 0,
        })
    }

    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        spans.iter().map(|span| self.within(space, span).count() as u64).sum()
    }

    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        let rows = self.within(space, span).count().div_ceil(parts.max(1)).max(1);
        self.within(space, span).step_by(rows).skip(1).map(|(key, _)| key.clone()).collect()
    }
}

struct MemoryCursor {
    rows: VecDeque<(Vec<u8>, Row)>,
    scan: Scan,
    wanted: usize,
    examined: u64,
}

#[async_trait]
impl Cursor for MemoryCursor {
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        if self.rows.is_empty() || self.wanted == 0 {
            return Ok(None);
        }
        let mut batch = Batch::new(&self.scan.projection);
        while batch.rows < max_rows.min(self.wanted)
            && let Some((key, row)) = self.rows.pop_front()
        {
            self.examined += 1;
            if self.scan.filter.as_ref().is_none_or(|filter| filter.matches(row.as_ref())) {
                batch.push(&self.scan.projection, &key, row.as_ref());
            }
        }
        self.wanted -= batch.rows;
        Ok(Some(batch))
    }

    fn examined(&self) -> u64 {
        self.examined
    }
}

#[derive(Clone, Default)]
struct Changes {
    writes: OrdMap<Address, Option<Row>>,
    discards: Vec<(StorageId, Option<u32>)>,
}

impl Changes {
    fn write_to(&self, rows: &mut Rows, version: Version) {
        for (address, row) in &self.writes {
            match row {
                Some(row) => rows.insert(address.clone(), StoredRow { version, row: row.clone() }),
                None => rows.remove(address),
            };
        }
    }

    fn discard_from(&self, rows: &mut Rows) {
        for &(storage, space) in &self.discards {
            let is_discarded =
                |id: &SpaceId| id.storage == storage && space.is_none_or(|space| id.space == space);
            *rows =
                std::mem::take(rows).into_iter().filter(|((id, _), _)| !is_discarded(id)).collect();
        }
    }
}

struct MemoryDraft {
    store: MemoryStore,
    changes: Changes,
    marks: Vec<Changes>,
}

#[async_trait]
impl Draft for MemoryDraft {
    fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) -> Result<()> {
        check_sizes(key, row)?;
        self.changes.writes.insert((space, key.to_vec()), row.map(RowRef::to_row));
        Ok(())
    }

    async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()> {
        assert!(
            (1..rows.len()).all(|index| rows.key(index - 1) < rows.key(index)),
            "loaded keys rise strictly"
        );
        (0..rows.len()).try_for_each(|index| self.write(space, rows.key(index), rows.row(index)))
    }

    async fn spill_if_large(&mut self) -> Result<()> {
        Ok(())
    }

    fn discard(&mut self, storage: StorageId, space: Option<u32>) {
        self.changes.discards.push((storage, space));
    }

    fn mark(&mut self) -> Mark {
        self.marks.push(self.changes.clone());
        Mark(self.marks.len() as u64 - 1)
    }

    fn roll_back_to(&mut self, mark: Mark) {
        self.marks.truncate(mark.0 as usize + 1);
        self.changes = self.marks[mark.0 as usize].clone();
    }

    fn reader(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        let mut rows = rows_at(snapshot).clone();
        self.changes.write_to(&mut rows, StoredRow::UNCOMMITTED);
        Arc::new(MemoryReader(rows))
    }

    async fn get(
        &self,
        snapshot: &Snapshot,
        space: SpaceId,
        key: &[u8],
    ) -> Result<Option<StoredRow>> {
        let address = (space, key.to_vec());
        Ok(match self.changes.writes.get(&address) {
            Some(row) => row.clone().map(|row| StoredRow { version: StoredRow::UNCOMMITTED, row }),
            None => rows_at(snapshot).get(&address).cloned(),
        })
    }

    async fn commit(self: Box<Self>) -> Result<Version> {
        let mut state = self.store.0.lock();
        if state.closed {
            return Err(Error::Stopped { reason: "it was closed".into() });
        }
        let version = Version(state.version.0 + 1);
        state.version = version;
        self.changes.write_to(&mut state.rows, version);
        self.changes.discard_from(&mut state.rows);
        Ok(version)
    }
}
