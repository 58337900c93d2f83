//! Writing rows one at a time, each with its index entries, under its locks and constraints.
//!
//! Invariants:
//! - A row is changed only under its row lock, from its newest version.
//! - A primary or unique key is taken or given up only under its claim, and tested against the
//!   newest commit, not the snapshot.
//! - Values given to a writer are already of their columns' types, and fitted to them.

mod conflict;
mod counts;
mod row_lock;
mod rules;

use bennu_types::{Result, Value};

pub use conflict::Arbiters;
pub(crate) use conflict::holder_of;
use counts::Meter;
pub use counts::WriteCounts;
pub use row_lock::{Locked, LockedRow, RowLocker};
pub(crate) use row_lock::{Seen, decode, row_request};
pub(crate) use rules::Rules;

use crate::{
    CellName, CellWrite, Evaluator, Oid, RowKey, RowLock, Table, TableLock, Transaction,
    bulk::Loader,
    catalog::LAST_WRITE,
    entries::{Change, Entry},
    lock::{KeyLock, KeyRequest},
    references::Watch,
    violation::Occasion,
    wide::{Marks, check_key_size},
};

/// One statement's writes to one table. It must end with [`Writer::finish`].
pub struct Writer<'a> {
    pub(crate) transaction: &'a mut Transaction,
    pub(crate) rules: Rules,
    pub(crate) loader: Option<Box<Loader>>,
    pub(crate) meter: Meter<'a>,
    evaluator: &'a dyn Evaluator,
    seen: Seen,
    targets_are_distinct: bool,
    /// The foreign keys to this table, found at the first update or delete.
    watch: Option<Watch>,
    row: Entry,
    /// The dynamic cells that go with the next row to be stored.
    cells: Vec<CellWrite>,
    /// Whether the update under way leaves the row its version.
    keeps_version: bool,
    /// One for each of the rules' indexers.
    changes: Vec<Change>,
}

impl Transaction {
    /// Takes the table's ROW EXCLUSIVE lock unless the caller has.
    pub async fn writer<'a>(
        &'a mut self,
        table: Oid,
        evaluator: &'a dyn Evaluator,
    ) -> Result<Writer<'a>> {
        self.require_writable()?;
        let (catalog, table) = self.lock_as_seen(table, TableLock::RowExclusive).await?;
        Writer::new(self, Rules::bare(catalog, table, Occasion::Write), evaluator).await
    }
}

impl<'a> Writer<'a> {
    pub(crate) async fn new(
        transaction: &'a mut Transaction,
        rules: Rules,
        evaluator: &'a dyn Evaluator,
    ) -> Result<Self> {
        let rules = rules.with_generated_columns(evaluator)?.with_checks(evaluator, |_| true)?;
        let mut rules = rules.with_indexes(evaluator, |index| index.state.is_kept())?;
        if rules.table.has_row_id() {
            rules.row_ids = Some(transaction.tables.row_ids(&rules.table).await?);
        }
        if rules.table.retention.ttl.is_some() {
            rules.last_write = rules.table.position(LAST_WRITE).zip(Some(transaction.now()));
        }
        Ok(Self {
            seen: Seen::by(transaction),
            transaction,
            meter: Meter::new(rules.table.oid, evaluator),
            changes: rules.indexers.iter().map(|_| Change::default()).collect(),
            rules,
            loader: None,
            evaluator,
            targets_are_distinct: false,
            watch: None,
            row: Entry::default(),
            cells: Vec::new(),
            keeps_version: false,
        })
    }

    pub fn table(&self) -> &Table {
        &self.rules.table
    }

    /// Promises that the statement comes to no row twice, as a plain UPDATE or DELETE does not.
    /// Written rows then need not be remembered.
    pub fn targets_are_distinct(&mut self) {
        self.targets_are_distinct = true;
    }

    /// Sets the dynamic cells that the next row to be inserted or updated gets or loses, in place
    /// of any that were staged and not stored. None may have the name of a declared column.
    pub fn stage_cells(&mut self, cells: Vec<CellWrite>) {
        self.cells = cells;
    }

    /// The newest bytes of one of the row's dynamic cells.
    pub async fn cell(&self, row: &LockedRow, name: &CellName) -> Result<Option<Vec<u8>>> {
        self.transaction.newest_cell(&row.key, name).await
    }

    /// Deletes a family's dynamic cells, a few at a time. An update of the row must follow.
    pub async fn delete_family_cells(&mut self, row: &LockedRow, family: &str) -> Result<()> {
        self.transaction.delete_family_cells(&self.rules.table, &row.key, family).await
    }

    /// Stores the staged cells. It is a write of the row for its TTL and for rival transactions,
    /// but makes no new version of its declared columns.
    pub async fn update_cells(&mut self, old: &LockedRow) -> Result<()> {
        self.keeps_version = true;
        let updated = self.update(old, &mut old.values.clone()).await;
        self.keeps_version = false;
        updated
    }

    /// Fills in the generated columns, and the row id if the table has one.
    pub async fn insert(&mut self, row: &mut [Value]) -> Result<()> {
        self.prepare_insert(row)?;
        self.apply(None, Some(row)).await
    }

    /// Locks a row that the statement's reader holds, and reads its newest version. Take
    /// `NoKeyUpdate` for an update and `Update` for a delete.
    pub async fn lock_row(&mut self, key: &RowKey, lock: RowLock) -> Result<Locked> {
        if self.has_written(key).await? {
            return Ok(Locked::AlreadyWritten);
        }
        let request = row_request(self.rules.table.oid, key, lock);
        let outcome = self.transaction.lock_key(request).await?;
        let stored = self.transaction.get_newest(key.space, &key.bytes).await?;
        if stored.is_none() && outcome.is_new() {
            self.transaction.locker().unlock_key(request);
        }
        self.seen.judge(&self.rules.table, key, stored, lock)
    }

    /// `new` keeps the old row id, if the table has one. Its key may differ.
    pub async fn update(&mut self, old: &LockedRow, new: &mut [Value]) -> Result<()> {
        self.read_clock();
        self.rules.complete(new)?;
        self.row.set_to_row(self.rules.rows(), new);
        self.find_changes(Some(old), Some(new))?;
        self.apply(Some(old), Some(new)).await?;
        self.remember(Some(old), true);
        Ok(())
    }

    pub async fn delete(&mut self, old: &LockedRow) -> Result<()> {
        self.find_changes(Some(old), None)?;
        self.apply(Some(old), None).await?;
        self.remember(Some(old), false);
        Ok(())
    }

    /// Ends the statement's writes: runs the actions of foreign keys, and checks those that are not
    /// deferred.
    pub async fn finish(mut self) -> Result<()> {
        if self.loader.is_some() {
            Box::pin(self.flush()).await?;
        }
        if self.transaction.events.is_empty() {
            return Ok(());
        }
        Box::pin(self.transaction.settle_references(self.evaluator)).await
    }

    /// Ends this writer, but leaves its foreign keys to a later writer of the same statement.
    pub async fn finish_part(mut self) -> Result<()> {
        Ok(self.flush().await?)
    }

    fn prepare_insert(&mut self, row: &mut [Value]) -> Result<()> {
        if let (Some(id), Some(place)) = (self.rules.reserve_row_ids(1), row.last_mut()) {
            *place = Value::Int8(id);
        }
        self.read_clock();
        self.rules.complete(row)?;
        self.row.set_to_row(self.rules.rows(), row);
        self.find_changes(None, Some(row))
    }

    /// Dates the next row. The statement may have waited for a rival that wrote it more lately.
    #[inline]
    fn read_clock(&mut self) {
        if let Some((_, time)) = &mut self.rules.last_write {
            *time = self.transaction.tables.clock().now();
        }
    }

    /// `self.row` must hold `new`.
    fn find_changes(&mut self, old: Option<&LockedRow>, new: Option<&[Value]>) -> Result<()> {
        let old = old.map(|old| (&old.values[..], old.key.space.region));
        let new = new.map(|new| (new, self.row.space.region));
        for (indexer, change) in self.rules.indexers.iter().zip(&mut self.changes) {
            indexer.change(old, new, change)?;
        }
        Ok(())
    }

    /// Writes the row and the changes that have been worked out for it.
    async fn apply(&mut self, old: Option<&LockedRow>, new: Option<&[Value]>) -> Result<()> {
        let stays = new.is_some() && old.is_some_and(|old| self.row.is_at(&old.key));
        let vacated = old.filter(|_| !stays);
        if let Some(old) = old {
            self.give_up_keys(old, !stays).await?;
        }
        if new.is_some() {
            check_key_size(&self.row.key)?;
            self.take_keys(old, !stays).await?;
        }
        let marks = self.marks(old, stays);
        if marks.has_cells {
            Box::pin(self.apply_cells(vacated, new.is_some())).await?;
        }
        marks.append_to(&mut self.row.cells);
        let transaction = &mut *self.transaction;
        if self.rules.table.keeps_old_versions()
            && let Some(old) = old.filter(|_| !self.keeps_version)
        {
            transaction.keep_version(old.key.space, &old.key.bytes, &old.stored)?;
        }
        if let Some(old) = vacated {
            transaction.write(old.key.space, &old.key.bytes, None)?;
        }
        if new.is_some() {
            transaction.write(self.row.space, &self.row.key, Some(self.row.cells.row()))?;
        }
        let counts = &mut self.meter.counts;
        *match (old, new) {
            (None, _) => &mut counts.inserted,
            (_, None) => &mut counts.deleted,
            _ => &mut counts.updated,
        } += 1;
        for Change { old, new, removes, stores, .. } in &self.changes {
            counts.index_entries += u64::from(*removes) + u64::from(*stores);
            if *removes {
                transaction.write(old.space, &old.key, None)?;
            }
            if *stores {
                transaction.write(new.space, &new.key, Some(new.cells.row()))?;
            }
        }
        let old = old.map(|old| &old.values[..]);
        if let Some(new) = new {
            transaction.events.note_child(&self.rules, old, new)?;
        }
        if let Some(old) = old {
            let watch = self.watch.get_or_insert_with(|| Watch::new(&self.rules));
            transaction.events.note_parent(watch, old, new);
        }
        transaction.pause_if_due().await?;
        if transaction.events.are_many() {
            Box::pin(transaction.thin_events()).await?;
        }
        Ok(())
    }

    fn marks(&self, old: Option<&LockedRow>, stays: bool) -> Marks {
        let marks = match old {
            Some(old) if self.keeps_version => Marks::keeping_version(&old.stored),
            Some(old) => Marks::replacing(&old.stored, stays && self.table().keeps_old_versions()),
            None => Marks::default(),
        };
        Marks { has_cells: marks.has_cells || !self.cells.is_empty(), ..marks }
    }

    /// Dynamic cells follow their row to a new key, or go with it.
    async fn apply_cells(&mut self, vacated: Option<&LockedRow>, has_new: bool) -> Result<()> {
        let (table, place) = (&self.rules.table, has_new.then(|| self.row.place()));
        if let Some(old) = vacated {
            self.transaction.vacate_cells(table, &old.key, place.as_ref()).await?;
        }
        let cells = std::mem::take(&mut self.cells);
        match place {
            Some(place) => self.transaction.write_cells(table, &place, cells).await,
            None => Ok(()),
        }
    }

    async fn give_up_keys(&mut self, old: &LockedRow, leaves_its_key: bool) -> Result<()> {
        let table = self.rules.table.oid;
        let frees_key = |change: &Change| change.removes && change.old.is_exclusive;
        // Only a change of a key keeps out the transactions that refer to the row.
        let changes_key = leaves_its_key || self.changes.iter().any(frees_key);
        let needed = if changes_key { RowLock::Update } else { RowLock::NoKeyUpdate };
        if old.lock < needed {
            self.transaction.lock_key(row_request(table, &old.key, needed)).await?;
        }
        if leaves_its_key && !self.rules.table.has_row_id() {
            let claim = KeyRequest::new(table, old.key.space, &old.key.bytes, KeyLock::Claim);
            self.transaction.lock_key(claim).await?;
        }
        for (indexer, change) in self.rules.indexers.iter().zip(&mut self.changes) {
            if !frees_key(change) {
                continue;
            }
            self.transaction.lock_key(change.old.claim(table)).await?;
            if self.rules.may_lack_entries(indexer) {
                let (space, key) = (change.old.space, &change.old.key);
                let holder = holder_of(self.transaction, &self.rules, Some(indexer), space, key);
                change.removes = holder.await?.is_none_or(|holder| holder == old.key);
            }
        }
        Ok(())
    }

    async fn take_keys(&mut self, old: Option<&LockedRow>, has_new_key: bool) -> Result<()> {
        let rules = &self.rules;
        let own = (has_new_key && !rules.table.has_row_id()).then_some((None, &self.row));
        let mut next = own;
        let mut indexes = rules.indexers.iter().zip(&self.changes);
        loop {
            if let Some((indexer, entry)) = next {
                self.transaction.lock_key(entry.claim(rules.table.oid)).await?;
                let holder = holder_of(self.transaction, rules, indexer, entry.space, &entry.key);
                if holder.await?.is_some_and(|holder| old.is_none_or(|old| holder != old.key)) {
                    return Err(rules.duplicate(indexer, &entry.key, entry.cells.row()));
                }
            }
            let Some((indexer, change)) = indexes.next() else { return Ok(()) };
            let is_unproven = change.stores && rules.may_lack_entries(indexer);
            let needs_test = (change.takes_key || is_unproven) && change.new.is_exclusive;
            next = needs_test.then_some((Some(indexer), &change.new));
        }
    }

    fn has_written<'k>(&'k self, key: &'k RowKey) -> impl Future<Output = Result<bool>> + 'k {
        let Transaction { written, tables, .. } = &*self.transaction;
        written.contains(key.space.storage.0, &key.bytes, tables)
    }

    /// A row that moves is always remembered, since it may land on a key that is still to come.
    fn remember(&mut self, old: Option<&LockedRow>, has_new: bool) {
        let storage = u64::from(self.rules.table.storage.0);
        if let Some(old) = old.filter(|_| !self.targets_are_distinct) {
            self.transaction.written.insert(storage, &old.key.bytes);
        }
        if has_new && old.is_none_or(|old| !self.row.is_at(&old.key)) {
            self.transaction.written.insert(storage, &self.row.key);
        }
    }
}

impl Entry {
    pub(crate) fn claim(&self, table: Oid) -> KeyRequest {
        KeyRequest::new(table, self.space, &self.key, KeyLock::Claim)
    }

    pub(crate) fn place(&self) -> RowKey {
        RowKey { space: self.space, bytes: self.key.clone() }
    }

    fn is_at(&self, key: &RowKey) -> bool {
        self.space == key.space && self.key == key.bytes
    }
}
