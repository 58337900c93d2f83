//! Changing the catalog within a transaction.
//!
//! Callers take the table locks that their statement needs. The locks here only keep the catalog
//! sound whatever they do: an object has one editor at a time, a name has one taker, and what an
//! object needs cannot be removed from under it. Each may move the statement to a newer catalog.

use std::sync::Arc;

use bennu_kv::StorageId;
use bennu_types::{Result, SqlError, SqlState};

use super::Transaction;
use crate::{
    IndexKind, IndexState, Object, Oid, Regions, RowLock, Table, TableLock,
    error::concurrent_definition, lock::Resource,
};

impl Transaction {
    pub fn new_oid(&self) -> Oid {
        self.tables.new_oid()
    }

    /// Makes this transaction the object's only editor. Call it before reading a definition in
    /// order to change it, unless a table lock keeps other editors out already.
    pub async fn lock_definition(&mut self, oid: Oid) -> Result<()> {
        self.lock_in_catalog(Resource::Definition(oid), RowLock::NoKeyUpdate).await
    }

    /// Keeps others from putting anything into an object or making anything depend on it. Call it
    /// before listing the dependents of what is to be dropped.
    pub async fn lock_for_removal(&mut self, oid: Oid) -> Result<()> {
        self.lock_in_catalog(Resource::Definition(oid), RowLock::Update).await
    }

    /// Waits for any other transaction that is taking or giving up the name. `parent` is `None` for
    /// a database.
    pub async fn lock_name(&mut self, parent: impl Into<Option<Oid>>, name: &str) -> Result<()> {
        let resource = Resource::name(parent.into().unwrap_or(crate::catalog::ROOT), name);
        self.lock_in_catalog(resource, RowLock::Update).await
    }

    async fn lock_in_catalog(&mut self, resource: Resource, lock: RowLock) -> Result<()> {
        let patience = self.patience();
        self.locker().lock(resource, lock.mode(), patience).await?;
        if self.is_behind() {
            self.refresh().await?;
        }
        Ok(())
    }

    /// Adds an object, or replaces the one with its id. Of a table's stored data it only discards
    /// the indexes that are gone: the caller builds, rewrites or validates what the change needs.
    pub async fn put(&mut self, object: impl Into<Object>) -> Result<()> {
        self.require_writable()?;
        let mut object = object.into();
        let oid = object.oid();
        let seen = self.catalog.object(oid).cloned();
        self.lock_definition(oid).await?;
        let old = self.catalog.object(oid).cloned();
        if old != seen {
            return Err(concurrent_definition());
        }
        if let Object::Table(table) = &mut object {
            *table = Arc::new(self.next_revision(table)?);
            if old.is_none() {
                // Nobody else can see it yet, and the lock spares its writes all key locks.
                self.lock_newest(oid, TableLock::AccessExclusive).await?;
            }
        }
        let needed_before = old.as_ref().map(Object::references).unwrap_or_default();
        for needed in object.references().into_iter().filter(|oid| !needed_before.contains(oid)) {
            let existed = self.catalog.object(needed).is_some();
            self.lock_in_catalog(Resource::Definition(needed), RowLock::KeyShare).await?;
            // An id that is not known yet is one that this transaction is about to store.
            if existed && self.catalog.object(needed).is_none() {
                return Err(concurrent_definition());
            }
        }
        self.take_names(old.as_ref(), &object).await?;
        self.record(oid, old.as_ref(), Some(object));
        Ok(())
    }

    /// Removes an object, with a table's rows and indexes. By the commit, whatever depends on it
    /// must be gone too.
    pub async fn remove(&mut self, oid: Oid) -> Result<()> {
        self.require_writable()?;
        if self.catalog.table(oid).is_some() {
            self.lock_newest(oid, TableLock::AccessExclusive).await?;
        }
        self.lock_for_removal(oid).await?;
        let Some(old) = self.catalog.object(oid).cloned() else { return Ok(()) };
        for (name, _) in old.names() {
            self.lock_name(old.parent(), name).await?;
        }
        self.record(oid, Some(&old), None);
        Ok(())
    }

    fn next_revision(&self, table: &Table) -> Result<Table> {
        self.require_current(table.oid)?;
        let revision = self.committed.table(table.oid).map_or(0, |committed| committed.revision);
        let was_dropped = table.revision > 0 && self.catalog.table(table.oid).is_none();
        if table.revision < revision || was_dropped {
            return Err(concurrent_definition());
        }
        let mut table = Table { revision: revision + 1, ..table.clone() };
        for index in &mut table.indexes {
            if index.state == IndexState::NewerThanSnapshot {
                index.state = IndexState::Ready;
            }
        }
        table.forget_dropped();
        check_soundness(&table)?;
        Ok(table)
    }

    async fn take_names(&mut self, old: Option<&Object>, new: &Object) -> Result<()> {
        let names_of = |object: &Object| -> Vec<(Oid, String, Oid)> {
            let names = object.names().into_iter();
            names.map(|(name, oid)| (object.parent(), name.to_owned(), oid)).collect()
        };
        let (before, after) = (old.map(names_of).unwrap_or_default(), names_of(new));
        for (parent, name, _) in before.iter().filter(|name| !after.contains(name)) {
            self.lock_name(*parent, name).await?;
        }
        for (parent, name, oid) in after.iter().filter(|name| !before.contains(name)) {
            self.lock_name(*parent, name).await?;
            let is_another_s = |holder| before.iter().all(|own| own.2 != holder);
            if self.catalog.find(*parent, name).is_some_and(is_another_s)
                || after.iter().any(|own| own.1 == *name && own.2 != *oid)
            {
                let (state, kind) = match new {
                    Object::Database(_) => (SqlState::DUPLICATE_DATABASE, "database"),
                    Object::Schema(_) => (SqlState::DUPLICATE_SCHEMA, "schema"),
                    Object::Role(_) => (SqlState::DUPLICATE_OBJECT, "role"),
                    _ => (SqlState::DUPLICATE_TABLE, "relation"),
                };
                return Err(SqlError::new(state, format!("{kind} \"{name}\" already exists")));
            }
        }
        Ok(())
    }

    fn record(&mut self, oid: Oid, old: Option<&Object>, new: Option<Object>) {
        let kept = new.as_ref().map(spaces).unwrap_or_default();
        for (storage, space) in old.map(spaces).unwrap_or_default() {
            let goes_with_its_table = space.is_some() && !kept.contains(&(storage, None));
            if !kept.contains(&(storage, space)) && !goes_with_its_table {
                self.draft().discard(storage, space);
            }
        }
        self.reader = None;
        self.changes.get_or_insert_default().insert(oid, new.clone());
        self.catalog.set(oid, new);
        self.fit_catalog_to_snapshot();
    }
}

/// The storages of an object, and the spaces of its local indexes.
fn spaces(object: &Object) -> Vec<(StorageId, Option<u32>)> {
    let Object::Table(table) = object else { return Vec::new() };
    let storages = table.storages();
    let local = table.indexes.iter().filter(|index| index.kind == IndexKind::Local);
    let local = local.map(|index| (storages[0], Some(index.storage.0)));
    storages.iter().map(|&storage| (storage, None)).chain(local).collect()
}

/// Refuses a definition that the rest of this crate could not work with.
pub(crate) fn check_soundness(table: &Table) -> Result<()> {
    let key = table.key.iter().map(|key| key.column);
    let indexed = table.indexes.iter().flat_map(|index| index.columns_used(table.oid));
    let referring = table.foreign_keys.iter().flat_map(|key| key.columns.iter().copied());
    let mut regions = table.indexes.iter().map(|index| &index.regions).chain([&table.regions]);
    let fault = if key.chain(indexed).chain(referring).any(|number| table.column(number).is_none())
    {
        "refers to a column that it does not have"
    } else if table.key.iter().any(|key| table.column(key.column).is_some_and(|c| !c.not_null)) {
        "has a nullable key"
    } else if table.indexes.iter().any(|index| index.unique && index.kind == IndexKind::Local) {
        "has a local index that is unique"
    } else if regions.any(|regions| *regions == Regions::Salted(0)) {
        "has no salt buckets"
    } else {
        return Ok(());
    };
    Err(SqlError::internal(format_args!("the definition of \"{}\" {fault}", table.name)))
}
