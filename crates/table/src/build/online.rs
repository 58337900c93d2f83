//! Building an index while the table is being written.
//!
//! 1. The index is committed as `Building`, and the writers that do not know it are outwaited.
//! 2. The entries of one snapshot are loaded. That commit overrides what writers did meanwhile, so
//!    the rows that they touched may now be wrong in the index.
//! 3. The writers from before the load are outwaited. No later one can make a right row wrong.
//! 4. The checker lists what is wrong, and each such row is put right under its locks. A duplicate
//!    shows itself here as a row whose key truly belongs to another.
//!
//! The build holds few locks, briefly, and never waits while it holds one.

use std::{
    num::NonZeroU64,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bennu_kv::{Projection, Span};
use bennu_types::Result;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{
    Entries,
    check::{Fault, compare},
    index_rules, table_of,
};
use crate::{
    Evaluator, Index, IndexState, Isolation, Object, Oid, RowLock, Table, TableLock, Tables,
    Transaction,
    bulk::{Duplicates, Loader},
    entries::Entry,
    error::concurrent_definition,
    lock::{KeyLock, KeyRequest, Outcome, Patience},
    scan::BATCH_ROWS,
    write::{Rules, decode, holder_of, row_request},
};

/// How many rows are put right in one commit, which is how long their writers wait.
const REPAIRS_PER_COMMIT: usize = 256;
/// A throttled build reads a batch this many times a second.
const BATCHES_PER_SECOND: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildPhase {
    WaitingBeforeBuild,
    Scanning,
    WaitingBeforeValidation,
    Validating,
}

impl BuildPhase {
    /// As `pg_stat_progress_create_index` words it.
    pub fn label(self) -> &'static str {
        match self {
            Self::WaitingBeforeBuild => "waiting for writers before build",
            Self::Scanning => "building index: scanning table",
            Self::WaitingBeforeValidation => "waiting for writers before validation",
            Self::Validating => "index validation: scanning table",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BuildStatus {
    pub table: Oid,
    pub index: Oid,
    pub phase: BuildPhase,
    /// An estimate.
    pub rows_total: u64,
    pub rows_done: u64,
}

pub(crate) struct Progress {
    table: Oid,
    index: Oid,
    phase: Mutex<BuildPhase>,
    rows_total: AtomicU64,
    rows_done: AtomicU64,
}

/// Lists a build while it runs, and disables its index if it is cancelled.
struct Running<'a> {
    tables: &'a Tables,
    progress: Arc<Progress>,
    has_ended: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.tables.0.builds.lock().retain(|build| !Arc::ptr_eq(build, &self.progress));
        if !self.has_ended {
            let (tables, index) = (self.tables.clone(), self.progress.index);
            let is_left = |state| state == IndexState::Building { resumes: false };
            self.tables.0.runtime.spawn(async move { tables.disable(index, is_left).await });
        }
    }
}

impl Tables {
    /// Makes a committed index whole and `Ready`, in transactions of its own. The caller must hold no
    /// lock on the table. An index that is whole already stays in use while it is checked and
    /// repaired. One whose build fails or is cancelled is left `Disabled`.
    pub async fn build_index_online(
        &self,
        index: Oid,
        evaluator: &dyn Evaluator,
        rows_per_second: Option<NonZeroU64>,
    ) -> Result<()> {
        let progress = Arc::new(Progress {
            table: table_of(&self.catalog(), index)?,
            index,
            phase: Mutex::new(BuildPhase::WaitingBeforeBuild),
            rows_total: AtomicU64::new(0),
            rows_done: AtomicU64::new(0),
        });
        self.0.builds.lock().push(progress.clone());
        let mut running = Running { tables: self, progress, has_ended: false };
        let transaction = self.begin(Isolation::ReadCommitted);
        let outcome = build(transaction, &running.progress, evaluator, rows_per_second).await;
        if outcome.is_err() {
            self.disable(index, |state| matches!(state, IndexState::Building { .. })).await;
        }
        running.has_ended = true;
        outcome
    }

    /// The online builds that are running.
    pub fn builds(&self) -> Vec<BuildStatus> {
        let status = |build: &Arc<Progress>| BuildStatus {
            table: build.table,
            index: build.index,
            phase: *build.phase.lock(),
            rows_total: build.rows_total.load(Relaxed),
            rows_done: build.rows_done.load(Relaxed),
        };
        self.0.builds.lock().iter().map(status).collect()
    }

    /// The indexes whose builds should be started again after a restart.
    pub fn unfinished_builds(&self) -> Vec<Oid> {
        self.indexes_in(IndexState::Building { resumes: true })
    }

    pub(crate) async fn disable_interrupted_builds(&self) {
        for index in self.indexes_in(IndexState::Building { resumes: false }) {
            self.disable(index, |_| true).await;
        }
    }

    fn indexes_in(&self, state: IndexState) -> Vec<Oid> {
        let catalog = self.catalog();
        let indexes = catalog.objects().flat_map(|object| match object {
            Object::Table(table) => &table.indexes[..],
            _ => &[],
        });
        indexes.filter(|index| index.state == state).map(|index| index.oid).collect()
    }

    /// A failure is only logged: an index that stays `Building` costs writes, but is never read.
    async fn disable(&self, index: Oid, is_left: impl Fn(IndexState) -> bool) {
        let Ok(table) = table_of(&self.catalog(), index) else { return };
        let mut transaction = self.begin(Isolation::ReadCommitted);
        let disable = async {
            // The lock waits out a build that was started anew meanwhile.
            transaction.lock_newest(table, TableLock::ShareUpdateExclusive).await?;
            let change = |index: &mut Index| {
                if is_left(index.state) {
                    index.state = IndexState::Disabled;
                }
            };
            transaction.change_index(table, index, change).await?;
            transaction.commit().await
        };
        if let Err(error) = disable.await {
            tracing::warn!(%error, index = index.0, "could not disable an unfinished index");
        }
    }
}

impl Transaction {
    pub(crate) async fn change_index(
        &mut self,
        table: Oid,
        index: Oid,
        change: impl FnOnce(&mut Index),
    ) -> Result<()> {
        self.lock_definition(table).await?;
        let old = self.catalog().table(table).cloned().ok_or_else(concurrent_definition)?;
        let mut new = Table::clone(&old);
        change(new.index_mut(index).ok_or_else(concurrent_definition)?);
        if new == *old { Ok(()) } else { self.put(new).await }
    }
}

async fn build(
    mut transaction: Transaction,
    progress: &Progress,
    evaluator: &dyn Evaluator,
    rows_per_second: Option<NonZeroU64>,
) -> Result<()> {
    let Progress { table, index, .. } = *progress;
    transaction.lock_newest(table, TableLock::ShareUpdateExclusive).await?;
    let (mark, storage) = (transaction.locker().mark(), transaction.new_oid());
    let revive = |index: &mut Index| {
        if index.state == IndexState::Disabled {
            (index.state, index.storage) = (IndexState::Building { resumes: false }, storage);
        }
    };
    transaction.change_index(table, index, revive).await?;
    transaction.commit_step(mark).await?;
    let catalog = transaction.catalog().clone();
    let definition = catalog.table(table).cloned().ok_or_else(concurrent_definition)?;
    let rules = index_rules(catalog, definition, index, evaluator)?;

    if !rules.index(&rules.indexers[0]).state.is_whole() {
        transaction.locker().outwait_writers(table).await?;
        *progress.phase.lock() = BuildPhase::Scanning;
        load(&mut transaction, &rules, progress, rows_per_second).await?;
        transaction.commit_step(mark).await?;
        *progress.phase.lock() = BuildPhase::WaitingBeforeValidation;
        transaction.locker().outwait_writers(table).await?;
    }

    *progress.phase.lock() = BuildPhase::Validating;
    let mut faults = Vec::new();
    compare(transaction.newest_reader(), &rules, |fault| faults.push(fault)).await?;
    for faults in faults.chunks(REPAIRS_PER_COMMIT) {
        let keys = faults.iter().flat_map(|fault| [&fault.row, &fault.stray]).flatten().cloned();
        let keys = keys.collect();
        transaction.warm(keys).await?;
        for fault in faults {
            while let Some(busy) = repair(&mut transaction, &rules, fault).await? {
                transaction.commit_step(mark).await?;
                transaction.lock_key(busy).await?;
            }
        }
        transaction.commit_step(mark).await?;
    }
    let publish = |index: &mut Index| index.state = IndexState::Ready;
    transaction.change_index(table, index, publish).await?;
    transaction.commit().await
}

async fn load(
    transaction: &mut Transaction,
    rules: &Rules,
    progress: &Progress,
    rows_per_second: Option<NonZeroU64>,
) -> Result<()> {
    let reader = transaction.newest_reader();
    let total = rules.rows().spaces().map(|space| reader.estimate(space, &[Span::all()])).sum();
    progress.rows_total.store(total, Relaxed);
    let batch_rows = rows_per_second.map_or(BATCH_ROWS, |rate| {
        (rate.get() / BATCHES_PER_SECOND).clamp(1, BATCH_ROWS as u64) as usize
    });
    let mut entries = Entries::new(reader, rules.clone());
    let mut loader = Loader::new(entries.encoder.clone(), Duplicates::CheckedLater);
    let (start, mut done) = (Instant::now(), 0);
    while let Some(chunk) = entries.next(batch_rows).await? {
        done += chunk.len() as u64;
        loader.add(transaction, chunk).await?;
        progress.rows_done.store(done, Relaxed);
        progress.rows_total.fetch_max(done, Relaxed);
        if let Some(rate) = rows_per_second {
            sleep_until(start + Duration::from_secs_f64(done as f64 / rate.get() as f64)).await;
        }
    }
    Ok(loader.flush(transaction).await?)
}

/// Puts one fault right, or else returns the lock that it would have had to wait for.
async fn repair(
    transaction: &mut Transaction,
    rules: &Rules,
    fault: &Fault,
) -> Result<Option<KeyRequest>> {
    let (table, indexer) = (rules.table.oid, &rules.indexers[0]);
    let (mut entry, mut has_entry) = (Entry::default(), false);
    if let Some(row) = &fault.row {
        // The claim keeps the row from being inserted, if it is not there now.
        let claim = KeyRequest::new(table, row.space, &row.bytes, KeyLock::Claim);
        for request in [row_request(table, row, RowLock::Share), claim] {
            if is_busy(transaction, request).await? {
                return Ok(Some(request));
            }
        }
        if let Some(stored) = transaction.get_newest(row.space, &row.bytes).await?
            && !transaction.has_expired(&rules.table, &stored)
        {
            let values = decode(&rules.table, row, &stored)?;
            has_entry = indexer.entry((&values, row.space.region), &mut entry)?;
        }
    }
    if let Some(stray) = &fault.stray {
        let claim = KeyRequest::new(table, stray.space, &stray.bytes, KeyLock::Claim);
        if is_busy(transaction, claim).await? {
            return Ok(Some(claim));
        }
        let is_wanted = has_entry && entry.space == stray.space && entry.key == stray.bytes;
        if !is_wanted
            && let Some(stored) = transaction.get_newest(stray.space, &stray.bytes).await?
        {
            let row_keys = indexer.layout.row_keys_adding_to(&mut Projection::default());
            if row_keys.of_stored(&stray.bytes, stored.row.as_ref()).ok() == fault.row {
                transaction.write(stray.space, &stray.bytes, None)?;
            }
        }
    } else if has_entry {
        if entry.is_exclusive {
            if is_busy(transaction, entry.claim(table)).await? {
                return Ok(Some(entry.claim(table)));
            }
            let holder = holder_of(transaction, rules, Some(indexer), entry.space, &entry.key);
            if holder.await?.is_some_and(|holder| Some(&holder) != fault.row.as_ref()) {
                return Err(rules.duplicate(Some(indexer), &entry.key, entry.cells.row()));
            }
        }
        transaction.write(entry.space, &entry.key, Some(entry.cells.row()))?;
    }
    Ok(None)
}

async fn is_busy(transaction: &mut Transaction, request: KeyRequest) -> Result<bool> {
    Ok(transaction.locker().lock_key(request, Patience::None).await? == Outcome::Busy)
}
