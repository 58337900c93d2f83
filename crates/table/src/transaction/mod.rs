//! One transaction: its snapshot, its catalog, its uncommitted writes and its locks.
//!
//! Invariants:
//! - [`Transaction::catalog`] and [`Transaction::reader`] always agree: every storage and every
//!   readable index that the one names is whole in the other.
//! - Any future here may be dropped. The transaction must then be rolled back, wholly or to a
//!   savepoint from before the statement, as after an error.

mod commit;
mod define;
mod pinned;
mod written;

use std::{sync::Arc, time::Duration};

use bennu_kv::{Draft, Mark, Reader, RowRef, Snapshot, SpaceId, StoredRow};
use bennu_types::{Result, SqlError, SqlState, Timestamp};
use imbl::OrdMap;

pub(crate) use define::check_soundness;
use pinned::Pinned;
use written::Written;

use crate::{
    Catalog, Object, Oid, Table, TableLock, Tables, Wait,
    error::{FromStore, concurrent_definition},
    lock::{AdvisoryLocks, KeyRequest, Locker, Outcome, Patience, Resource},
    references::{Deferred, Events},
    wide::Unexpired,
};

/// How much may be written between chances to spill and to be cancelled.
const BYTES_BETWEEN_PAUSES: usize = 256 << 10;
/// What a write counts for beside its row, so that small ones lead to a pause too.
const WRITE_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    #[default]
    ReadCommitted,
    RepeatableRead,
}

/// The objects that a transaction has stored or, as `None`, removed.
pub(crate) type Changes = OrdMap<Oid, Option<Object>>;

/// Dropping it rolls it back.
pub struct Transaction {
    pub(crate) tables: Tables,
    isolation: Isolation,
    read_only: bool,
    lock_timeout: Option<Duration>,
    snapshot: Option<Snapshot>,
    /// Under REPEATABLE READ, from the first query on.
    pinned: Option<Box<Pinned>>,
    /// The committed catalog that `catalog` was made from.
    committed: Catalog,
    /// With the transaction's own changes.
    catalog: Catalog,
    changes: Option<Changes>,
    reader: Option<Arc<dyn Reader>>,
    /// The instant by which the statement's rows expire, once it has been needed.
    now: Option<i64>,
    draft: Option<Box<dyn Draft>>,
    bytes_since_pause: usize,
    pub(crate) written: Written,
    pub(crate) events: Events,
    pub(crate) deferred: Deferred,
    locker: Option<Arc<Locker>>,
    pub(crate) session: Option<Arc<AdvisoryLocks>>,
}

/// A point to which a transaction can be rolled back, any number of times. Forget it to release it.
pub struct Savepoint {
    mark: Option<Mark>,
    locks: usize,
    changes: Option<Changes>,
    deferred: Deferred,
}

impl Transaction {
    pub(crate) fn new(tables: Tables, isolation: Isolation) -> Self {
        let catalog = tables.catalog();
        Self {
            tables,
            isolation,
            read_only: false,
            lock_timeout: None,
            snapshot: None,
            pinned: None,
            committed: catalog.clone(),
            catalog,
            changes: None,
            reader: None,
            now: None,
            draft: None,
            bytes_since_pause: 0,
            written: Written::default(),
            events: Events::default(),
            deferred: Deferred::default(),
            locker: None,
            session: None,
        }
    }

    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// The caller refuses a change after the first query.
    pub fn set_isolation(&mut self, isolation: Isolation) {
        self.isolation = isolation;
    }

    pub fn set_read_only(&mut self, read_only: bool) {
        self.read_only = read_only;
    }

    pub fn set_lock_timeout(&mut self, limit: Option<Duration>) {
        self.lock_timeout = limit;
    }

    /// Takes the statement's snapshot and catalog. Under REPEATABLE READ the first call fixes the
    /// snapshot.
    pub async fn start_statement(&mut self) -> Result<()> {
        if self.pinned.is_none() && self.tables.store().is_remote() {
            self.tables.store().await_current().await.or_sql()?;
        }
        let pins = self.isolation == Isolation::RepeatableRead && self.pinned.is_none();
        let time = pins.then(Timestamp::now);
        self.start_utility().await?;
        if let Some(time) = time {
            self.pinned = Some(Box::new(Pinned::new(self.committed.clone(), time)));
        }
        Ok(())
    }

    /// When the snapshot was taken, if it is the whole transaction's.
    pub fn snapshot_time(&self) -> Option<Timestamp> {
        self.pinned.as_ref().map(|pinned| pinned.time)
    }

    /// For a statement that reads no rows, such as LOCK TABLE, and so fixes no snapshot.
    pub async fn start_utility(&mut self) -> Result<()> {
        self.forget_written();
        self.refresh().await
    }

    fn forget_written(&mut self) {
        if !self.written.is_empty() {
            self.written = Written::default();
        }
    }

    /// Lets go of what only the statement needed, so that an idle transaction holds no old data.
    pub fn end_statement(&mut self) {
        self.reader = None;
        self.forget_written();
        if self.pinned.is_none() {
            self.snapshot = None;
        }
    }

    pub(crate) async fn refresh(&mut self) -> Result<()> {
        (self.reader, self.now) = (None, None);
        let committed = if self.pinned.is_some() {
            self.tables.catalog()
        } else {
            let (snapshot, committed) = self.tables.newest().await?;
            self.snapshot = Some(snapshot);
            committed
        };
        if committed.version() != self.committed.version() {
            self.committed = committed;
            self.derive_catalog();
        }
        Ok(())
    }

    fn derive_catalog(&mut self) {
        self.catalog = self.over(&self.committed);
        self.fit_catalog_to_snapshot();
    }

    fn fit_catalog_to_snapshot(&mut self) {
        if let Some(pinned) = &mut self.pinned {
            pinned.fit(&self.committed, &self.catalog);
        }
    }

    pub(crate) fn over(&self, committed: &Catalog) -> Catalog {
        self.changes.as_ref().map_or_else(|| committed.clone(), |own| committed.with_changes(own))
    }

    /// The statement's catalog, with the transaction's own changes.
    pub fn catalog(&self) -> &Catalog {
        self.pinned.as_ref().and_then(|pinned| pinned.catalog()).unwrap_or(&self.catalog)
    }

    /// The statement's snapshot under the transaction's earlier writes. Ask for it before the
    /// statement's first write; it sees none that follow.
    pub fn reader(&mut self) -> Arc<dyn Reader> {
        if let Some(reader) = &self.reader {
            return reader.clone();
        }
        let snapshot = self.snapshot().clone();
        let mut reader = self.reader_at(&snapshot);
        if self.catalog().has_ttls() {
            reader = self.unexpired(reader, self.catalog().clone());
        }
        self.reader.insert(reader).clone()
    }

    /// As [`Self::reader`], but with the expired rows, if there can be any. The past may have them.
    pub fn reader_with_expired(&mut self) -> Option<Arc<dyn Reader>> {
        let snapshot = self.catalog().has_ttls().then(|| self.snapshot().clone())?;
        Some(self.reader_at(&snapshot))
    }

    pub(crate) fn now(&mut self) -> i64 {
        *self.now.get_or_insert_with(|| self.tables.clock().now())
    }

    pub(crate) fn unexpired(
        &mut self,
        stored: Arc<dyn Reader>,
        catalog: Catalog,
    ) -> Arc<dyn Reader> {
        if catalog.has_ttls() {
            Arc::new(Unexpired { stored, catalog, now: self.now() })
        } else {
            stored
        }
    }

    /// Locks a table, or any other object, until the transaction ends.
    ///
    /// Call it before the statement reads: it may move the statement to a newer snapshot and
    /// catalog. If the catalog's version has changed, names must be looked up again.
    pub async fn lock_table(&mut self, table: Oid, lock: TableLock, wait: Wait) -> Result<()> {
        let patience = if wait == Wait::NoWait { Patience::None } else { self.patience() };
        let outcome = self.locker().lock(Resource::Table(table), lock.mode(), patience).await?;
        if outcome == Outcome::Busy {
            let name = self.catalog().object(table).map_or("", Object::name);
            let message = format!("could not obtain lock on relation \"{name}\"");
            return Err(SqlError::new(SqlState::LOCK_NOT_AVAILABLE, message));
        }
        if outcome == Outcome::GrantedAfterWait || (outcome.is_new() && self.is_behind()) {
            self.refresh().await?;
        }
        if lock != TableLock::AccessShare {
            self.require_current(table)?;
        }
        Ok(())
    }

    pub fn savepoint(&mut self) -> Savepoint {
        Savepoint {
            mark: self.draft.as_mut().map(|draft| draft.mark()),
            locks: self.locker.as_ref().map_or(0, |locker| locker.mark()),
            changes: self.changes.clone(),
            deferred: self.deferred.clone(),
        }
    }

    /// Undoes the writes and releases the locks since the savepoint. Later savepoints, and readers
    /// made since this one, must not be used again.
    pub fn roll_back_to(&mut self, savepoint: &Savepoint) {
        self.reader = None;
        match (&mut self.draft, savepoint.mark) {
            (Some(draft), Some(mark)) => draft.roll_back_to(mark),
            (draft, _) => *draft = None,
        }
        if self.changes.is_some() {
            self.changes = savepoint.changes.clone();
            self.derive_catalog();
        }
        self.events = Events::default();
        self.deferred = savepoint.deferred.clone();
        if let Some(locker) = &self.locker {
            locker.release_to(savepoint.locks);
        }
    }

    fn is_behind(&self) -> bool {
        self.tables.catalog_version() != self.committed.version()
    }

    /// The newest catalog, which is what writes obey whatever the statement's snapshot.
    pub(crate) fn newest_catalog(&self) -> Catalog {
        if self.is_behind() { self.over(&self.tables.catalog()) } else { self.catalog.clone() }
    }

    /// Locks a table in mid-statement, leaving the snapshot alone, and gives its newest definition
    /// with the catalog that it is in. `None` if it has been dropped.
    pub(crate) async fn lock_newest(
        &mut self,
        table: Oid,
        lock: TableLock,
    ) -> Result<Option<(Catalog, Arc<Table>)>> {
        let patience = self.patience();
        self.locker().lock(Resource::Table(table), lock.mode(), patience).await?;
        let catalog = self.newest_catalog();
        let Some(definition) = catalog.table(table).cloned() else { return Ok(None) };
        if self.pinned.is_some() {
            if self.is_behind() {
                self.committed = self.tables.catalog();
                self.derive_catalog();
            }
            self.require_current(table)?;
        }
        Ok(Some((catalog, definition)))
    }

    /// Fails if the snapshot can show the table only as it was before a rewrite.
    fn require_current(&self, table: Oid) -> Result<()> {
        match &self.pinned {
            Some(pinned) if pinned.is_outdated(table) => Err(concurrent_definition()),
            _ => Ok(()),
        }
    }

    pub(crate) fn require_writable(&self) -> Result<()> {
        if self.read_only || self.tables.store().is_read_only() {
            let message = "cannot write in a read-only transaction";
            return Err(SqlError::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub(crate) fn snapshot(&mut self) -> &Snapshot {
        self.snapshot.get_or_insert_with(|| self.tables.store().snapshot())
    }

    /// The snapshot, if it is the whole transaction's.
    pub(crate) fn fixed_snapshot(&self) -> Option<&Snapshot> {
        self.pinned.as_ref().and(self.snapshot.as_ref())
    }

    /// Notes that an index was filled from rows that a fixed snapshot may not hold.
    pub(crate) fn note_build(&mut self, storage: Oid, source: &Snapshot) {
        if self.fixed_snapshot().is_some_and(|fixed| fixed.version() != source.version())
            && let Some(pinned) = &mut self.pinned
        {
            pinned.hide(storage);
        }
    }

    /// Shows expired rows too.
    pub(crate) fn reader_at(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        match &mut self.draft {
            Some(draft) => draft.reader(snapshot),
            None => self.tables.store().reader(snapshot),
        }
    }

    /// Everything committed by now, under all of the transaction's writes.
    pub(crate) fn newest_reader(&mut self) -> Arc<dyn Reader> {
        let stored = self.stored_reader();
        self.unexpired(stored, self.newest_catalog())
    }

    /// The same, with expired rows.
    pub(crate) fn stored_reader(&mut self) -> Arc<dyn Reader> {
        self.reader_at(&self.tables.store().snapshot())
    }

    pub(crate) async fn get_at(
        &self,
        snapshot: &Snapshot,
        space: SpaceId,
        key: &[u8],
    ) -> Result<Option<StoredRow>> {
        match &self.draft {
            Some(draft) => draft.get(snapshot, space, key).await.or_sql(),
            None => self.tables.store().reader(snapshot).get(space, key).await.or_sql(),
        }
    }

    pub(crate) async fn get_newest(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        self.get_at(&self.tables.store().snapshot(), space, key).await
    }

    pub(crate) fn draft(&mut self) -> &mut dyn Draft {
        &mut **self.draft.get_or_insert_with(|| self.tables.store().draft())
    }

    #[inline]
    pub(crate) fn write(
        &mut self,
        space: SpaceId,
        key: &[u8],
        row: Option<RowRef<'_>>,
    ) -> Result<()> {
        self.bytes_since_pause += WRITE_BYTES + row.unwrap_or_default().bytes().len();
        self.draft().write(space, key, row).or_sql()
    }

    /// After many writes, lets the draft spill and other tasks run.
    pub(crate) async fn pause_if_due(&mut self) -> Result<()> {
        if self.bytes_since_pause >= BYTES_BETWEEN_PAUSES {
            self.bytes_since_pause = 0;
            Box::pin(self.written.spill_if_large(&self.tables)).await?;
            self.draft().spill_if_large().await.or_sql()?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub(crate) fn locker(&mut self) -> &Arc<Locker> {
        self.locker.get_or_insert_with(|| {
            let locker = self.tables.0.locks.locker();
            if let Some(session) = &self.session {
                locker.pair_with(&session.locker);
            }
            Arc::new(locker)
        })
    }

    pub(crate) fn patience(&self) -> Patience {
        Patience::Timeout(self.lock_timeout)
    }

    pub(crate) async fn lock_key(&mut self, request: KeyRequest) -> Result<Outcome> {
        let patience = self.patience();
        self.locker().lock_key(request, patience).await
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A row locker may outlive its transaction, and must not keep the locks alive.
        if let Some(locker) = self.locker.take().filter(|locker| Arc::strong_count(locker) > 1) {
            locker.release_all();
        }
    }
}

impl Catalog {
    pub(crate) fn with_changes(&self, changes: &Changes) -> Self {
        let mut catalog = self.clone();
        for (&oid, object) in changes {
            catalog.set(oid, object.clone());
        }
        catalog
    }
}
