//! The catalog of a REPEATABLE READ transaction, whose rows are older than its definitions.
//!
//! It sees the newest definitions, as in PostgreSQL, except where they would misdescribe the rows
//! of its snapshot. An index built since then is marked as not to be read. A table rewritten since
//! then keeps its old definition, under which it can be read but not written.

use std::sync::Arc;

use bennu_types::Timestamp;

use crate::{Catalog, Index, IndexState, Object, Oid, Table};

pub(super) struct Pinned {
    /// The committed catalog that the snapshot holds.
    original: Catalog,
    /// When the snapshot was taken.
    pub time: Timestamp,
    /// What statements see, unless that is just the newest catalog.
    fitted: Option<Catalog>,
    outdated: Vec<Oid>,
    /// The storages of the transaction's own indexes that were built from newer rows.
    hidden: Vec<Oid>,
}

impl Pinned {
    pub fn new(original: Catalog, time: Timestamp) -> Self {
        Self { original, time, fitted: None, outdated: Vec::new(), hidden: Vec::new() }
    }

    pub fn catalog(&self) -> Option<&Catalog> {
        self.fitted.as_ref()
    }

    pub fn is_outdated(&self, table: Oid) -> bool {
        self.outdated.contains(&table)
    }

    pub fn hide(&mut self, storage: Oid) {
        self.hidden.push(storage);
    }

    /// `newest` is `committed` with the transaction's own changes.
    pub fn fit(&mut self, committed: &Catalog, newest: &Catalog) {
        (self.fitted, self.outdated) = (None, Vec::new());
        if committed.version() == self.original.version() && self.hidden.is_empty() {
            return;
        }
        for object in newest.objects() {
            let Object::Table(table) = object else { continue };
            let history = self.original.table(table.oid).zip(committed.table(table.oid));
            let history = history.filter(|(then, now)| !Arc::ptr_eq(then, now));
            let replacement = match history {
                Some((then, now)) if !describes_rows_of(now, then) => {
                    self.outdated.push(table.oid);
                    // A REVOKE holds at once, whatever the snapshot.
                    Some(Arc::new(Table { access: table.access.clone(), ..Table::clone(then) }))
                }
                _ => self.without_newer_indexes(table, history),
            };
            if let Some(table) = replacement {
                let fitted = self.fitted.get_or_insert_with(|| newest.clone());
                fitted.set(table.oid, Some(Object::Table(table)));
            }
        }
    }

    fn without_newer_indexes(
        &self,
        table: &Table,
        history: Option<(&Arc<Table>, &Arc<Table>)>,
    ) -> Option<Arc<Table>> {
        let is_newer = |index: &Index| {
            let is_whole_in = |table: &Table| {
                table.indexes.iter().any(|own| own.storage == index.storage && own.state.is_whole())
            };
            let is_another_s =
                history.is_some_and(|(then, now)| is_whole_in(now) && !is_whole_in(then));
            index.state.is_readable() && (is_another_s || self.hidden.contains(&index.storage))
        };
        table.indexes.iter().any(is_newer).then(|| {
            let mut table = table.clone();
            for index in table.indexes.iter_mut().filter(|index| is_newer(index)) {
                index.state = IndexState::NewerThanSnapshot;
            }
            Arc::new(table)
        })
    }
}

/// Whether all that `now` says is also true of the rows that were stored under `then`.
fn describes_rows_of(now: &Table, then: &Table) -> bool {
    now.storage == then.storage
        && now.retention == then.retention
        && now.adoptions == then.adoptions
        && now.columns.iter().filter(|column| column.not_null).all(|column| {
            then.column(column.number).map_or(column.backfill.is_some(), |old| old.not_null)
        })
}
