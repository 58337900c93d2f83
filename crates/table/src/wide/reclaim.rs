//! Deleting expired rows and the versions that nobody may read, and changing what a table keeps.
//!
//! Reclaiming changes no answer, so it gives way to everyone: it never waits for a lock, commits
//! often, and leaves what it cannot get for the next time.

use std::sync::Arc;

use bennu_kv::{Direction, Reader, SpaceId, Span, StoredRow, Version};
use bennu_types::{Result, Value};

use super::{
    CELLS, Marks, beside, evict,
    expiry::{expired, system_time},
    history::{horizon, old_versions, split_old_key},
    keys::Keys,
    version_of,
};
use crate::{
    Evaluator, Isolation, Oid, Retention, RowKey, Table, TableLock, Tables, Transaction,
    catalog::LAST_WRITE,
    entries::Entry,
    error::{FromStore, concurrent_definition},
    lock::{Outcome, Patience, Resource},
    violation::Occasion,
    warm::warm_space,
    write::{Rules, decode},
};

/// How many deletions one commit takes, which is how long a schema change waits.
const KEYS_PER_COMMIT: usize = 1024;

impl Tables {
    /// Deletes what the table's options no longer keep. Compaction then frees the space.
    pub async fn reclaim(&self, table: Oid, evaluator: &dyn Evaluator) -> Result<()> {
        let _turn = self.0.reclaiming.lock().await;
        if let Some((table, reader)) = self.newest_of(table).await?
            && let Some(ttl) = table.retention.ttl
        {
            for space in table.layouts().rows.spaces() {
                let keys = expired_keys(&*reader, space, ttl, self.clock().now());
                self.evict_all(&table, &*reader, space, keys, evaluator).await?;
            }
        }
        // Only a later snapshot shows that the evicted rows need their versions no more.
        if let Some((table, reader)) = self.newest_of(table).await? {
            for space in table.layouts().rows.spaces() {
                self.trim(&table, &*reader, space).await?;
                self.trim(&table, &*reader, beside(space, CELLS)).await?;
            }
        }
        Ok(())
    }

    async fn newest_of(&self, table: Oid) -> Result<Option<(Arc<Table>, Arc<dyn Reader>)>> {
        let (snapshot, catalog) = self.newest().await?;
        Ok(catalog.table(table).map(|table| (table.clone(), self.store().reader(&snapshot))))
    }

    /// A transaction that may write the table, unless that is busy or no longer what it was.
    async fn begin_reclaiming(&self, table: &Table) -> Result<Option<(Transaction, Arc<Table>)>> {
        let mut transaction = self.begin(Isolation::ReadCommitted);
        let (resource, mode) = (Resource::Table(table.oid), TableLock::RowExclusive.mode());
        if transaction.locker().lock(resource, mode, Patience::None).await? == Outcome::Busy {
            return Ok(None);
        }
        transaction.refresh().await?;
        let is_alike = |now: &&Arc<Table>| {
            (now.storage, now.retention, now.most_versions())
                == (table.storage, table.retention, table.most_versions())
        };
        let now = transaction.catalog().table(table.oid).filter(is_alike).cloned();
        Ok(now.map(|now| (transaction, now)))
    }

    async fn evict_all(
        &self,
        table: &Table,
        reader: &dyn Reader,
        space: SpaceId,
        mut keys: Keys,
        evaluator: &dyn Evaluator,
    ) -> Result<()> {
        while keys.peek().await.or_sql()?.is_some()
            && let Some((mut transaction, table)) = self.begin_reclaiming(table).await?
        {
            let rules = transaction.eviction_rules(table, evaluator)?;
            for _ in 0..KEYS_PER_COMMIT {
                let Some(bytes) = keys.next().await.or_sql()? else { break };
                if let Some(coming) = keys.take_cold(reader) {
                    transaction.warm_rows(&rules, &coming).await?;
                }
                evict(&mut transaction, &rules, &RowKey { space, bytes }, Patience::None).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }

    /// Deletes the old versions of one space that neither `VERSIONS` nor `HISTORY` needs.
    async fn trim(&self, table: &Table, reader: &dyn Reader, space: SpaceId) -> Result<()> {
        let (versions, history) = (table.most_versions(), table.retention.history);
        let window = history.map(|history| Version((system_time() as u64).saturating_sub(history)));
        let old_space = old_versions(space);
        let mut keys = Keys::rising(reader, old_space, Span::all());
        // The version before which the next one must have been replaced, and how many more to keep.
        let (mut owner, mut newer, mut room) = (Vec::new(), None, 0);
        let (mut doomed, follows) = (Vec::new(), |it: &StoredRow| Marks::of(it).follows);
        while let Some(key) = keys.next().await.or_sql()? {
            if let Some(coming) = keys.take_cold(reader) {
                warm_with_owners(reader, space, &coming).await?;
            }
            let Some((own, since)) = split_old_key(&key) else { continue };
            if owner != own {
                newer =
                    reader.get(space, own).await.or_sql()?.filter(follows).as_ref().map(version_of);
                (owner, room) = (own.to_vec(), versions - 1);
            }
            let old = reader.get(old_space, &key).await.or_sql()?;
            let until = old.as_ref().map(|old| old.version);
            if room > 0 && until == newer {
                (newer, room) = (old.filter(follows).map(|_| since), room - 1);
            } else if window.is_none() || until <= window {
                doomed.push(key);
            }
            if doomed.len() == KEYS_PER_COMMIT {
                self.delete_versions(table, old_space, std::mem::take(&mut doomed), window).await?;
            }
            tokio::task::consume_budget().await;
        }
        self.delete_versions(table, old_space, doomed, window).await
    }

    async fn delete_versions(
        &self,
        table: &Table,
        space: SpaceId,
        keys: Vec<Vec<u8>>,
        window: Option<Version>,
    ) -> Result<()> {
        if !keys.is_empty()
            && let Some((mut transaction, table)) = self.begin_reclaiming(table).await?
        {
            keys.iter().try_for_each(|key| transaction.write(space, key, None))?;
            let known = horizon(&*transaction.stored_reader(), &table).await?;
            transaction.move_horizon(&table, window.max(Some(known)))?;
            transaction.commit().await?;
        }
        Ok(())
    }
}

/// Fetches ahead some old versions of a space, and the rows or cells that they are versions of.
async fn warm_with_owners(reader: &dyn Reader, space: SpaceId, old: &[RowKey]) -> Result<()> {
    let keys: Vec<_> = old.iter().map(|key| &key.bytes[..]).collect();
    let mut owners: Vec<_> = keys.iter().filter_map(|key| Some(split_old_key(key)?.0)).collect();
    owners.dedup();
    warm_space(reader, old_versions(space), &keys).await.or_sql()?;
    warm_space(reader, space, &owners).await.or_sql()
}

fn expired_keys(reader: &dyn Reader, space: SpaceId, ttl: u32, now: i64) -> Keys {
    Keys::new(reader, space, vec![Span::all()], Direction::Forward, Some(expired(ttl, now)))
}

impl Transaction {
    fn eviction_rules(&self, table: Arc<Table>, evaluator: &dyn Evaluator) -> Result<Rules> {
        let rules = Rules::bare(self.catalog().clone(), table, Occasion::Write);
        rules.with_indexes(evaluator, |index| index.state.is_kept())
    }

    /// Changes what a table keeps. What has expired stays expired, and under a first TTL a row
    /// counts from its last commit. A change of the TTL builds the table's indexes anew, and
    /// begins its history anew, since the past is read under today's TTL.
    pub async fn set_retention(
        &mut self,
        table: Oid,
        retention: Retention,
        evaluator: &dyn Evaluator,
    ) -> Result<()> {
        let (_, old) = self.lock_for_change(table, TableLock::AccessExclusive).await?;
        let mut new = Table::clone(&old);
        new.set_retention(retention);
        let changes_ttl = old.retention.ttl != retention.ttl;
        match old.retention.ttl {
            Some(ttl) if changes_ttl => self.evict_expired(&old, ttl, evaluator).await?,
            None if changes_ttl => self.date_rows(&old, &new).await?,
            _ => {}
        }
        if old.retention.history.is_none() || changes_ttl {
            self.move_horizon(&new, None)?;
        }
        self.put(new).await?;
        for index in old.indexes.iter().filter(|index| changes_ttl && index.state.is_kept()) {
            self.build_index(index.oid, evaluator).await?;
            if index.state == crate::IndexState::Unusable {
                self.change_index(table, index.oid, |own| own.state = index.state).await?;
            }
        }
        Ok(())
    }

    async fn evict_expired(
        &mut self,
        table: &Arc<Table>,
        ttl: u32,
        evaluator: &dyn Evaluator,
    ) -> Result<()> {
        let (rules, reader) =
            (self.eviction_rules(table.clone(), evaluator)?, self.stored_reader());
        for space in table.layouts().rows.spaces() {
            let mut keys = expired_keys(&*reader, space, ttl, self.now());
            while let Some(bytes) = keys.next().await.or_sql()? {
                if let Some(coming) = keys.take_cold(&*reader) {
                    self.warm_rows(&rules, &coming).await?;
                }
                evict(self, &rules, &RowKey { space, bytes }, self.patience()).await?;
            }
        }
        Ok(())
    }

    /// Stores each row again with the time of its last write, which `new` has a column for.
    async fn date_rows(&mut self, old: &Table, new: &Table) -> Result<()> {
        let position = new.position(LAST_WRITE).ok_or_else(concurrent_definition)?;
        let (reader, mut entry) = (self.stored_reader(), Entry::default());
        for space in old.layouts().rows.spaces() {
            let mut keys = Keys::rising(&*reader, space, Span::all());
            while let Some(bytes) = keys.next().await.or_sql()? {
                keys.warm(&*reader).await.or_sql()?;
                let Some(stored) = reader.get(space, &bytes).await.or_sql()? else { continue };
                let mut values = decode(old, &RowKey { space, bytes }, &stored)?;
                let written = match version_of(&stored) {
                    StoredRow::UNCOMMITTED => self.now(),
                    version => version.0 as i64,
                };
                values.insert(position, Value::Int8(written));
                entry.set_to_row(&new.layouts().rows, &values);
                Marks::keeping_version(&stored).append_to(&mut entry.cells);
                self.write(space, &entry.key, Some(entry.cells.row()))?;
                self.pause_if_due().await?;
            }
        }
        Ok(())
    }
}
