//! Rows that expire.
//!
//! A row and each of its index entries hold the time of its last write, and every reader that a
//! transaction hands out tests that against one instant. So they vanish together, long before they
//! are deleted. The instant is read after the snapshot and never goes back: whoever sees that an
//! expired row's key was taken also sees that row as expired.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use bennu_kv::{
    Batch, ColumnId, Cursor, Filter, Projection, Reader, Scan, SpaceId, Span, StoredRow, Version,
    check_sizes,
};
use bennu_types::{Result, Timestamp, Type, Value};

use super::{CELLS, Marks, OLD_CELLS};
use crate::{
    Catalog, RowKey, RowLock, Table, Transaction,
    catalog::LAST_WRITE,
    entries::Entry,
    lock::{Outcome, Patience},
    write::{Rules, decode, row_request},
};

const LAST_WRITE_CELL: ColumnId = ColumnId { family: 0, qualifier: LAST_WRITE as u32 * 2 };

/// The time by which rows expire, in microseconds since 1970.
#[derive(Default)]
pub struct Clock {
    lead: OnceLock<Box<dyn Fn() -> Duration + Send + Sync>>,
    latest: AtomicI64,
}

impl Clock {
    /// Lets a test move it on. Only the first call counts.
    pub fn run_ahead_by(&self, lead: impl Fn() -> Duration + Send + Sync + 'static) {
        self.lead.get_or_init(|| Box::new(lead));
    }

    /// Keeps it from lagging the clock of another machine, which made a commit at this time.
    pub(crate) fn catch_up_with(&self, commit: Version) {
        self.latest.fetch_max(commit.0 as i64, Ordering::AcqRel);
    }

    pub(crate) fn now(&self) -> i64 {
        let now = system_time() + self.lead.get().map_or(0, |lead| lead().as_micros() as i64);
        self.latest.fetch_max(now, Ordering::AcqRel).max(now)
    }
}

pub(super) fn system_time() -> i64 {
    Timestamp::now().micros() - Timestamp::UNIX_EPOCH.micros()
}

/// The stored form of the earliest last write that a row can have and be alive.
fn earliest_write(ttl: u32, now: i64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of::<i64>());
    let earliest = now.saturating_sub(i64::from(ttl) * 1_000_000) + 1;
    Type::Int8.encode_stored(&Value::Int8(earliest), &mut bytes);
    bytes
}

fn alive(ttl: u32, now: i64) -> Filter {
    Filter::Within(LAST_WRITE_CELL, vec![Span { start: earliest_write(ttl, now), end: None }])
}

pub(super) fn expired(ttl: u32, now: i64) -> Filter {
    let span = Span { start: Vec::new(), end: Some(earliest_write(ttl, now)) };
    Filter::Within(LAST_WRITE_CELL, vec![span])
}

impl Transaction {
    /// Whether a row of the table, or an entry of one of its indexes, has expired.
    #[inline]
    pub(crate) fn has_expired(&mut self, table: &Table, stored: &StoredRow) -> bool {
        table.retention.ttl.is_some_and(|ttl| expired(ttl, self.now()).matches(stored.row.as_ref()))
    }
}

/// Deletes a row if it has expired, with its entries and dynamic cells, and says whether it is gone.
///
/// Another row may have taken one of its unique keys meanwhile, and keeps it.
pub(crate) async fn evict(
    transaction: &mut Transaction,
    rules: &Rules,
    key: &RowKey,
    patience: Patience,
) -> Result<bool> {
    let table = &rules.table;
    let lock = row_request(table.oid, key, RowLock::Update);
    if transaction.locker().lock_key(lock, patience).await? == Outcome::Busy {
        return Ok(false);
    }
    let Some(stored) = transaction.get_newest(key.space, &key.bytes).await? else {
        return Ok(true);
    };
    if !transaction.has_expired(table, &stored) {
        return Ok(false);
    }
    let (values, mut entries) = (decode(table, key, &stored)?, Vec::new());
    for indexer in &rules.indexers {
        let mut entry = Entry::default();
        // An index built after the row expired may be one that it could have had no entry in.
        let has_entry = indexer.entry((&values, key.space.region), &mut entry).unwrap_or(false);
        if !has_entry || check_sizes(&entry.key, None).is_err() {
            continue;
        }
        if entry.is_exclusive {
            let claim = entry.claim(table.oid);
            if transaction.locker().lock_key(claim, patience).await? == Outcome::Busy {
                return Ok(false);
            }
            let Some(held) = transaction.get_newest(entry.space, &entry.key).await? else {
                continue;
            };
            let row_keys = indexer.layout.row_keys_adding_to(&mut Projection::default());
            if row_keys.of_stored(&entry.key, held.row.as_ref())? != *key {
                continue;
            }
        }
        entries.push(entry);
    }
    entries.iter().try_for_each(|entry| transaction.write(entry.space, &entry.key, None))?;
    transaction.write(key.space, &key.bytes, None)?;
    if table.keeps_old_versions() {
        transaction.keep_version(key.space, &key.bytes, &stored)?;
    }
    if Marks::of(&stored).has_cells {
        transaction.vacate_cells(table, key, None).await?;
    }
    transaction.pause_if_due().await.map(|()| true)
}

/// A reader without the rows and entries that have expired.
pub(crate) struct Unexpired {
    pub stored: Arc<dyn Reader>,
    pub catalog: Catalog,
    pub now: i64,
}

impl Unexpired {
    fn filter(&self, space: SpaceId) -> Option<Filter> {
        let holds_rows_or_entries = !(CELLS..=OLD_CELLS).contains(&space.space);
        let ttl = self.catalog.ttl_of(space.storage).filter(|_| holds_rows_or_entries)?;
        Some(alive(ttl, self.now))
    }
}

fn both(one: Option<Filter>, other: Option<Filter>) -> Option<Filter> {
    match (one, other) {
        (Some(one), Some(other)) => Some(Filter::And(vec![one, other])),
        (one, other) => one.or(other),
    }
}

#[async_trait]
impl Reader for Unexpired {
    async fn get(&self, space: SpaceId, key: &[u8]) -> bennu_kv::Result<Option<StoredRow>> {
        let is_alive =
            |it: &StoredRow| self.filter(space).is_none_or(|f| f.matches(it.row.as_ref()));
        Ok(self.stored.get(space, key).await?.filter(is_alive))
    }

    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> bennu_kv::Result<(Batch, Vec<u32>)> {
        let alive = self.filter(space).and_then(|alive| both(filter.cloned(), Some(alive)));
        self.stored.multi_get(space, keys, projection, alive.as_ref().or(filter)).await
    }

    fn scan(&self, scan: Scan) -> Box<dyn Cursor> {
        let alive = self.filter(scan.space);
        self.stored.scan(Scan { filter: both(scan.filter, alive), ..scan })
    }

    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        self.stored.estimate(space, spans)
    }

    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        self.stored.split_points(space, span, parts)
    }

    fn is_remote(&self) -> bool {
        self.stored.is_remote()
    }

    fn keeps_fetched_rows(&self) -> bool {
        self.stored.keeps_fetched_rows()
    }
}
