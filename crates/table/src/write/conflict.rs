//! Finding the row that holds a unique key, for ON CONFLICT and UPSERT as well as for the error.

use bennu_kv::{Projection, SpaceId};
use bennu_types::{Result, SqlError, SqlState, Value};
use smallvec::SmallVec;

use super::{Locked, LockedRow, Rules, Writer, decode, row_request};
use crate::{
    Field, Oid, RowKey, RowLock, Transaction,
    entries::{Entry, Indexer},
    error::concurrent,
    wide::evict,
};

/// The keys on which an insert yields to an existing row. On any other it fails.
#[derive(Clone, Copy, Debug)]
pub enum Arbiters<'a> {
    All,
    /// Ids of unique indexes, or of the primary key, for which the table's id may stand.
    Only(&'a [Oid]),
}

/// The row that now has a key of a unique index or, without one, of the table. The caller holds
/// the key's claim. An expired row has no key, and is deleted if it is in the way.
pub(crate) async fn holder_of(
    transaction: &mut Transaction,
    rules: &Rules,
    indexer: Option<&Indexer>,
    space: SpaceId,
    key: &[u8],
) -> Result<Option<RowKey>> {
    let Some(stored) = transaction.get_newest(space, key).await? else {
        // A row of ours under this key would hide one that the fixed snapshot must go on showing.
        if let Some(snapshot) = transaction.fixed_snapshot()
            && let Some(shown) = transaction.get_at(snapshot, space, key).await?
            && !transaction.has_expired(&rules.table, &shown)
        {
            return Err(concurrent("delete"));
        }
        return Ok(None);
    };
    let has_expired = transaction.has_expired(&rules.table, &stored);
    let Some(indexer) = indexer else {
        let (row, patience) = (RowKey { space, bytes: key.to_vec() }, transaction.patience());
        let is_gone = has_expired && Box::pin(evict(transaction, rules, &row, patience)).await?;
        return Ok((!is_gone).then_some(row));
    };
    if has_expired {
        return Ok(None);
    }
    let row_keys = indexer.layout.row_keys_adding_to(&mut Projection::default());
    let holder = row_keys.of_stored(key, stored.row.as_ref())?;
    if rules.index(indexer).state.is_whole() {
        return Ok(Some(holder));
    }
    // An index that is being built may have entries that their rows have left.
    let Some(row) = transaction.get_newest(holder.space, &holder.bytes).await? else {
        return Ok(None);
    };
    let (values, mut entry) = (decode(&rules.table, &holder, &row)?, Entry::default());
    let is_true = indexer.entry((&values, holder.space.region), &mut entry)? && entry.key == key;
    Ok(is_true.then_some(holder))
}

impl Writer<'_> {
    /// ON CONFLICT DO NOTHING. Returns whether the row was inserted.
    pub async fn insert_unless_conflict(
        &mut self,
        row: &mut [Value],
        arbiters: Arbiters<'_>,
    ) -> Result<bool> {
        self.prepare_insert(row)?;
        let Some(holder) = self.find_conflict(arbiters).await? else {
            self.apply(None, Some(row)).await?;
            return Ok(true);
        };
        if self.transaction.fixed_snapshot().is_some()
            && let Some(stored) = self.transaction.get_newest(holder.space, &holder.bytes).await?
        {
            self.seen.is_changed(&stored)?;
        }
        Ok(false)
    }

    /// ON CONFLICT DO UPDATE. Inserts the row, or else locks and returns the one that is in its way.
    pub async fn insert_or_lock(
        &mut self,
        row: &mut [Value],
        arbiters: Arbiters<'_>,
    ) -> Result<Option<LockedRow>> {
        self.prepare_insert(row)?;
        let Some(holder) = self.lock_conflict(arbiters).await? else {
            self.apply(None, Some(row)).await?;
            self.remember(None, true);
            return Ok(None);
        };
        if self.has_written(&holder.key).await? {
            let message = "ON CONFLICT DO UPDATE command cannot affect row a second time";
            return Err(SqlError::new(SqlState::CARDINALITY_VIOLATION, message).with_hint(
                "Ensure that no rows proposed for insertion within the same command have \
                 duplicate constrained values.",
            ));
        }
        Ok(Some(holder))
    }

    /// UPSERT. Locks and returns the row with the primary key of `row`, whose other values serve only
    /// to generate that key. If there is none, the key is kept free for the insert that should follow.
    pub async fn lock_or_reserve(&mut self, row: &mut [Value]) -> Result<Option<LockedRow>> {
        if self.rules.table.primary_key.is_some() {
            self.rules.complete_key(row)?;
        }
        self.lock_or_reserve_as_keyed(row).await
    }

    /// The same for a row that has its whole key already, the generated columns included.
    pub async fn lock_or_reserve_as_keyed(&mut self, row: &[Value]) -> Result<Option<LockedRow>> {
        let Some(primary_key) = &self.rules.table.primary_key else { return Ok(None) };
        let (arbiters, layout) = ([primary_key.oid], self.rules.rows());
        for key in layout.key() {
            if let Field::Column(position) = key.field
                && row[position].is_null()
            {
                return Err(self.rules.violations().not_null(&self.table().columns[position], row));
            }
        }
        self.row.key.clear();
        layout.encode_key(row, &[], &mut self.row.key);
        self.row.space = layout.space_for(&self.row.key, 0);
        self.lock_conflict(Arbiters::Only(&arbiters)).await
    }

    /// No claim is held while a row lock is awaited, since the row's deleter needs that claim.
    async fn lock_conflict(&mut self, arbiters: Arbiters<'_>) -> Result<Option<LockedRow>> {
        let lock = RowLock::NoKeyUpdate;
        let mut conflict = self.find_conflict(arbiters).await?;
        while let Some(holder) = conflict {
            let request = row_request(self.rules.table.oid, &holder, lock);
            let outcome = self.transaction.lock_key(request).await?;
            let stored = self.transaction.get_newest(holder.space, &holder.bytes).await?;
            // A row keeps its primary key while it exists, but may have given up any other.
            let is_certain =
                stored.is_some() && self.row.is_at(&holder) && self.is_arbiter(None, arbiters);
            conflict = if is_certain { None } else { self.find_conflict(arbiters).await? };
            if (is_certain || (stored.is_some() && conflict.as_ref() == Some(&holder)))
                && let Locked::Unchanged(row) | Locked::Changed(row) =
                    self.seen.judge(&self.rules.table, &holder, stored, lock)?
            {
                return Ok(Some(row));
            }
            if outcome.is_new() {
                self.transaction.locker().unlock_key(request);
            }
        }
        Ok(None)
    }

    fn is_arbiter(&self, indexer: Option<&Indexer>, arbiters: Arbiters<'_>) -> bool {
        let is_named = |oid| match arbiters {
            Arbiters::All => true,
            Arbiters::Only(oids) => oids.contains(&oid),
        };
        let table = &self.rules.table;
        match (indexer, &table.primary_key) {
            (Some(indexer), _) => is_named(self.rules.index(indexer).oid),
            (None, Some(key)) => is_named(key.oid) || is_named(table.oid),
            (None, None) => false,
        }
    }

    /// Claims the prepared row's keys. If one is taken, gives the claims back and says by which row.
    async fn find_conflict(&mut self, arbiters: Arbiters<'_>) -> Result<Option<RowKey>> {
        let mut keys: SmallVec<[_; 2]> = SmallVec::new();
        keys.push((None, &self.row));
        for (indexer, change) in self.rules.indexers.iter().zip(&self.changes) {
            if change.takes_key && change.new.is_exclusive {
                keys.push((Some(indexer), &change.new));
            }
        }
        keys.retain(|key| self.is_arbiter(key.0, arbiters));
        let mut claimed: SmallVec<[_; 2]> = SmallVec::new();
        for (indexer, entry) in keys {
            let claim = entry.claim(self.rules.table.oid);
            if self.transaction.lock_key(claim).await?.is_new() {
                claimed.push(claim);
            }
            let holder = holder_of(self.transaction, &self.rules, indexer, entry.space, &entry.key);
            if let Some(holder) = holder.await? {
                claimed.into_iter().for_each(|claim| self.transaction.locker().unlock_key(claim));
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }
}
