//! Locking a row that a statement has found, and learning what has become of it since.

use std::sync::Arc;

use bennu_kv::{Reader, Store, StoredRow, Version};
use bennu_types::{Result, SqlError, SqlState, Value};

use crate::{
    Oid, RowKey, RowLock, Table, TableLock, Transaction, Wait,
    error::{FromStore, concurrent, concurrent_definition},
    lock::{KeyLock, KeyRequest, Locker, Outcome, Patience},
};

/// The newest version of a row that the transaction has locked.
#[derive(Clone, Debug)]
pub struct LockedRow {
    pub key: RowKey,
    /// A value for each of the table's columns.
    pub values: Vec<Value>,
    pub(crate) lock: RowLock,
    pub(crate) stored: StoredRow,
}

#[derive(Clone, Debug)]
pub enum Locked {
    /// As the statement's snapshot has it.
    Unchanged(LockedRow),
    /// Another transaction has written it since, so the statement must test it again.
    Changed(LockedRow),
    /// It has been deleted, or has moved to another key. Also a row that SKIP LOCKED skips.
    Gone,
    /// This statement has written it, and must not write it again.
    AlreadyWritten,
}

/// What a statement has seen, against which a locked row counts as changed.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    version: Version,
    is_fixed: bool,
}

impl Seen {
    pub fn by(transaction: &mut Transaction) -> Self {
        let is_fixed = transaction.fixed_snapshot().is_some();
        Self { version: transaction.snapshot().version(), is_fixed }
    }

    /// Whether the row is newer than the snapshot, which is an error if that cannot move.
    pub fn is_changed(self, stored: &StoredRow) -> Result<bool> {
        let is_changed = stored.version > self.version && stored.version != StoredRow::UNCOMMITTED;
        if is_changed && self.is_fixed { Err(concurrent("update")) } else { Ok(is_changed) }
    }

    pub fn judge(
        self,
        table: &Table,
        key: &RowKey,
        stored: Option<StoredRow>,
        lock: RowLock,
    ) -> Result<Locked> {
        let Some(stored) = stored else {
            return if self.is_fixed { Err(concurrent("delete")) } else { Ok(Locked::Gone) };
        };
        let is_changed = self.is_changed(&stored)?;
        let values = decode(table, key, &stored)?;
        let row = LockedRow { values, key: key.clone(), lock, stored };
        Ok(if is_changed { Locked::Changed(row) } else { Locked::Unchanged(row) })
    }
}

pub(crate) fn decode(table: &Table, key: &RowKey, stored: &StoredRow) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    table.layouts().whole_row.stored_values(&key.bytes, stored.row.as_ref(), &mut values)?;
    Ok(values)
}

pub(crate) fn row_request(table: Oid, key: &RowKey, lock: RowLock) -> KeyRequest {
    KeyRequest::new(table, key.space, &key.bytes, KeyLock::Row(lock))
}

/// Locks rows of one table for SELECT FOR UPDATE and its kin, from any task, during one statement.
#[derive(Clone)]
pub struct RowLocker {
    table: Arc<Table>,
    locker: Arc<Locker>,
    patience: Patience,
    store: Arc<dyn Store>,
    statement: Arc<dyn Reader>,
    seen: Seen,
}

impl Transaction {
    /// Takes the table's ROW SHARE lock unless the caller has. Call it before the statement writes.
    pub async fn row_locker(&mut self, table: Oid) -> Result<RowLocker> {
        self.require_writable()?;
        Ok(RowLocker {
            table: self.lock_as_seen(table, TableLock::RowShare).await?.1,
            locker: self.locker().clone(),
            patience: self.patience(),
            store: self.tables.store().clone(),
            statement: self.reader(),
            seen: Seen::by(self),
        })
    }

    /// As `lock_newest`, for a table whose rows the caller has laid out by the statement's catalog.
    pub(super) async fn lock_as_seen(
        &mut self,
        table: Oid,
        lock: TableLock,
    ) -> Result<(crate::Catalog, Arc<Table>)> {
        let seen = self.catalog().table(table).cloned();
        let newest = self.lock_newest(table, lock).await?;
        let is_as_seen = |newest: &Arc<Table>| {
            seen.is_some_and(|seen| {
                Arc::ptr_eq(&seen, newest)
                    || (seen.storage == newest.storage && seen.columns == newest.columns)
            })
        };
        newest.filter(|newest| is_as_seen(&newest.1)).ok_or_else(concurrent_definition)
    }
}

impl RowLocker {
    /// For a row that the statement's reader holds. Never [`Locked::AlreadyWritten`].
    pub async fn lock(&self, key: &RowKey, lock: RowLock, wait: Wait) -> Result<Locked> {
        let patience = if wait == Wait::Block { self.patience } else { Patience::None };
        let request = row_request(self.table.oid, key, lock);
        match self.locker.lock_key(request, patience).await? {
            Outcome::Busy if wait == Wait::SkipLocked => return Ok(Locked::Gone),
            Outcome::Busy => {
                let message =
                    format!("could not obtain lock on row in relation \"{}\"", self.table.name);
                return Err(SqlError::new(SqlState::LOCK_NOT_AVAILABLE, message));
            }
            _ => {}
        }
        let mut stored = self.statement.get(key.space, &key.bytes).await.or_sql()?;
        let newest = self.store.snapshot();
        let is_own = stored.as_ref().is_some_and(|row| row.version == StoredRow::UNCOMMITTED);
        if !is_own && newest.version() != self.seen.version {
            stored = self.store.reader(&newest).get(key.space, &key.bytes).await.or_sql()?;
        }
        self.seen.judge(&self.table, key, stored, lock)
    }
}
