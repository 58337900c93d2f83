//! Statements that act on tables and change no row: upkeep, LOCK TABLE and SET CONSTRAINTS.

use std::sync::Arc;

use bennu_kv::StorageId;
use bennu_syntax::{Lock, LockMode, Name, Upkeep, UpkeepTarget};
use bennu_table::{
    Constraint, Deferral, Oid, Relation, Rights, Table, TableLock, Wait, store_error,
};
use bennu_types::{Result, SqlError, SqlState};

use super::Session;
use super::access::{may_maintain, privileges_for};
use crate::copy;

impl Session {
    /// Plans need no statistics and compaction frees space unasked, so ANALYZE only checks its
    /// names, and a plain VACUUM only deletes what has expired.
    pub(super) async fn upkeep(&mut self, upkeep: &Upkeep) -> Result<&'static str> {
        match upkeep {
            Upkeep::Checkpoint if self.settings().is_standby => return Ok("CHECKPOINT"),
            Upkeep::Checkpoint => {}
            // The copy would lack the transaction's own writes.
            Upkeep::Backup(_) => self.refuse_in_block("BACKUP")?,
            Upkeep::Flush(_) => self.refuse_on_standby("FLUSH TABLE")?,
            Upkeep::Compact(_) => self.refuse_on_standby("COMPACT TABLE")?,
            Upkeep::Vacuum { .. } => self.refuse_on_standby("VACUUM")?,
            Upkeep::Analyze(_) => self.refuse_on_standby("ANALYZE")?,
        }
        self.start_utility().await?;
        let permitted = self.permitted_upkeep(upkeep)?;
        let Some(upkeep) = &permitted else {
            return Ok(if matches!(upkeep, Upkeep::Analyze(_)) { "ANALYZE" } else { "VACUUM" });
        };
        // A snapshot of ours would keep the very versions that compaction is to drop.
        self.open().transaction.end_statement();
        let store = self.shared.instance.tables.store().clone();
        if let Upkeep::Flush(name) | Upkeep::Compact(name) = upkeep
            && let Ok(Some(Relation::Table(table))) = self.context().names().find_relation(name)
            && table.is_foreign()
        {
            return Err(not_for_foreign("flush or compact", table));
        }
        if let Upkeep::Compact(table) = upkeep {
            self.reclaim(&[UpkeepTarget { table: table.clone(), columns: Vec::new() }]).await?;
        } else if let Upkeep::Vacuum { targets, .. } = upkeep {
            self.reclaim(targets).await?;
        }
        let mut of_table = |table: &Name| {
            self.storages(&[UpkeepTarget { table: table.clone(), columns: Vec::new() }])
        };
        let (done, tag) = match upkeep {
            Upkeep::Flush(table) => (store.flush(&of_table(table)?).await, "FLUSH TABLE"),
            Upkeep::Compact(table) => (store.compact(&of_table(table)?).await, "COMPACT TABLE"),
            Upkeep::Checkpoint => (store.checkpoint().await, "CHECKPOINT"),
            Upkeep::Backup(folder) => {
                return self.shared.instance.back_up(folder).await.map(|()| "BACKUP");
            }
            Upkeep::Vacuum { targets, full: true } => {
                (store.compact(&self.storages(targets)?).await, "VACUUM")
            }
            Upkeep::Vacuum { targets, .. } => return self.storages(targets).map(|_| "VACUUM"),
            Upkeep::Analyze(targets) => return self.storages(targets).map(|_| "ANALYZE"),
        };
        done.map(|()| tag).map_err(store_error)
    }

    /// For what a read-only transaction may do, but a read-only server may not.
    pub(super) fn refuse_on_standby(&self, command: &str) -> Result<()> {
        if self.settings().is_standby {
            let message = format!("cannot execute {command} on a read-only server");
            return Err(SqlError::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    async fn reclaim(&mut self, targets: &[UpkeepTarget]) -> Result<()> {
        for table in self.tables(targets)? {
            self.shared.instance.reclaim(table.oid).await?;
        }
        Ok(())
    }

    /// Of the tables and their indexes.
    fn storages(&mut self, targets: &[UpkeepTarget]) -> Result<Vec<StorageId>> {
        Ok(self.tables(targets)?.iter().flat_map(|table| table.storages()).collect())
    }

    /// No targets means the whole database.
    fn tables(&mut self, targets: &[UpkeepTarget]) -> Result<Vec<Arc<Table>>> {
        let names = self.context().names();
        let mut tables = Vec::new();
        // vacuumdb names the system tables too, which are not stored.
        for target in targets.iter().filter(|target| names.system_view(&target.table).is_none()) {
            let table = names.table(&Name { location: None, ..target.table.clone() })?;
            copy::listed_positions(table, &target.columns)?;
            tables.push(table.clone());
        }
        let schemas = names.catalog.schemas(names.database).filter(|_| targets.is_empty());
        for relation in schemas.flat_map(|schema| names.catalog.relations(schema.oid)) {
            if let Relation::Table(table) = relation
                && may_maintain(&names, table)
            {
                tables.push(table.clone());
            }
        }
        Ok(tables)
    }

    pub(super) async fn lock_tables(&mut self, statement: &Lock) -> Result<()> {
        self.require_block("LOCK TABLE")?;
        self.start_utility().await?;
        let lock = match statement.mode {
            LockMode::AccessShare => TableLock::AccessShare,
            LockMode::RowShare => TableLock::RowShare,
            LockMode::RowExclusive => TableLock::RowExclusive,
            LockMode::ShareUpdateExclusive => TableLock::ShareUpdateExclusive,
            LockMode::Share => TableLock::Share,
            LockMode::ShareRowExclusive => TableLock::ShareRowExclusive,
            LockMode::Exclusive => TableLock::Exclusive,
            LockMode::AccessExclusive => TableLock::AccessExclusive,
        };
        // These would promise to keep writers out, and the writers are another server's.
        if !matches!(lock, TableLock::AccessShare | TableLock::RowShare | TableLock::RowExclusive) {
            self.refuse_on_standby("LOCK TABLE in this mode")?;
        }
        let wait = if statement.nowait { Wait::NoWait } else { Wait::Block };
        for name in &statement.tables {
            match self.context().names().find_relation(name)? {
                Some(Relation::View(view)) => self.lock_view(view.oid, lock, wait).await?,
                Some(Relation::Table(table)) if table.is_foreign() => {
                    return Err(not_for_foreign("lock", table));
                }
                _ => {
                    let allowed =
                        |rights: &Rights, table| rights.require_any(table, privileges_for(lock));
                    self.find_and_lock(name, lock, wait, allowed).await?;
                }
            }
        }
        Ok(())
    }

    /// Locks a view, and the tables and views beneath it.
    async fn lock_view(&mut self, view: Oid, lock: TableLock, wait: Wait) -> Result<()> {
        let (role, database) = (self.settings().roles.current, self.shared.database);
        let (mut pending, mut locked) = (vec![(role, view)], foldhash::HashSet::default());
        while let Some((role, oid)) = pending.pop() {
            let transaction = &mut self.open().transaction;
            let is_lockable = matches!(
                transaction.catalog().relation(oid),
                Some(Relation::Table(_) | Relation::View(_))
            );
            if is_lockable && locked.insert((role, oid)) {
                transaction
                    .catalog()
                    .rights(role, database)
                    .require_any(oid, privileges_for(lock))?;
                transaction.lock_table(oid, lock, wait).await?;
                if let Some(view) = transaction.catalog().view(oid) {
                    pending.extend(
                        view.query.relations.iter().map(|used| (view.access.owner, used.oid)),
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) async fn set_constraints(
        &mut self,
        names: &[Name],
        is_deferred: bool,
    ) -> Result<()> {
        self.start_utility().await?;
        let context = self.context();
        let known = context.names();
        let mut keys = Vec::new();
        for name in names {
            let schemas = match &name.schema {
                Some(schema) => vec![known.schema(schema)?],
                None => known
                    .search_path
                    .iter()
                    .filter_map(|schema| known.schema(schema).ok())
                    .collect(),
            };
            let found = schemas
                .into_iter()
                .map(|schema| constraints_named(&known.catalog, schema.oid, &name.name))
                .find(|found| !found.is_empty());
            let missing = || {
                SqlError::new(
                    SqlState::UNDEFINED_OBJECT,
                    format!("constraint \"{}\" does not exist", name.name),
                )
            };
            for deferrable in found.ok_or_else(missing)? {
                if deferrable.is_none() && is_deferred {
                    let message = format!("constraint \"{}\" is not deferrable", name.name);
                    return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
                }
                keys.extend(deferrable);
            }
        }
        self.open()
            .transaction
            .set_constraints((!names.is_empty()).then_some(&keys[..]), is_deferred)
            .await
    }
}

fn not_for_foreign(action: &str, table: &Table) -> SqlError {
    let message = format!("cannot {action} relation \"{}\"", table.name);
    SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
        .with_detail("This operation is not supported for foreign tables.")
}

/// For each constraint of that name in a schema, its id if it is deferrable.
fn constraints_named(catalog: &bennu_table::Catalog, schema: Oid, name: &str) -> Vec<Option<Oid>> {
    let tables = catalog.relations(schema).filter_map(|relation| catalog.table(relation.oid()));
    let deferrable = |constraint| match constraint {
        Constraint::ForeignKey(key) if key.deferral != Deferral::NotDeferrable => Some(key.oid),
        _ => None,
    };
    tables.filter_map(|table| table.find_constraint(name)).map(deferrable).collect()
}
