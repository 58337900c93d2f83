//! Foreign keys.
//!
//! A statement's writes leave [`Events`]. At its end the actions run, until they cause no more, and
//! what remains are debts: keys for which it must hold that a parent has them or no child does. The
//! same test settles a child's debt and a parent's, at once or, if it is deferred, at the commit.
//!
//! A child holds its parent with a KEY SHARE lock, and a parent gives up a key only under an UPDATE
//! lock, so the two never pass each other unseen.

mod actions;
mod events;
mod link;

use std::sync::Arc;

use bennu_kv::Projection;
use bennu_types::{Result, SqlError, SqlState, Value};
use foldhash::HashSet;

use events::{Constraint, Key};
pub(crate) use events::{Events, Watch};
use link::Link;

use crate::{
    Deferral, Evaluator, Field, Oid, TableLock, Transaction, WARM_ROWS,
    error::FromStore,
    scan::{BATCH_ROWS, Sweep},
};

struct Debt {
    constraint: Constraint,
    side: Side,
    /// In the types of that side.
    keys: Vec<Key>,
}

/// Whose write caused a debt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Child,
    Parent,
}

/// The debts that wait for the commit, and what SET CONSTRAINTS has said.
#[derive(Clone, Default)]
pub(crate) struct Deferred {
    /// Persistent, so that a savepoint can keep a copy.
    debts: Option<imbl::Vector<Arc<Debt>>>,
    all: Option<bool>,
    named: Vec<(Oid, bool)>,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.debts.as_ref().is_none_or(imbl::Vector::is_empty)
    }
}

impl Transaction {
    /// SET CONSTRAINTS, for the foreign keys with these ids or else for all. Those that become
    /// immediate are checked now.
    pub async fn set_constraints(&mut self, keys: Option<&[Oid]>, deferred: bool) -> Result<()> {
        match keys {
            Some(keys) => self.deferred.named.extend(keys.iter().map(|&key| (key, deferred))),
            None => (self.deferred.all, self.deferred.named) = (Some(deferred), Vec::new()),
        }
        for debt in self.deferred.debts.take().unwrap_or_default() {
            self.settle_or_defer(debt).await?;
        }
        Ok(())
    }

    /// Refuses `command`, such as "ALTER TABLE", while writes to the table await a deferred check.
    pub fn require_no_pending_checks(&self, table: Oid, command: &str) -> Result<()> {
        let catalog = self.catalog();
        let written_table = |debt: &Arc<Debt>| {
            let child = catalog.table(debt.constraint.table)?;
            let key = child.foreign_keys.iter().find(|key| key.oid == debt.constraint.key)?;
            Some(if debt.side == Side::Child { child.oid } else { key.parent })
        };
        if self.deferred.debts.iter().flatten().any(|debt| written_table(debt) == Some(table)) {
            let name = catalog.table(table).map_or("", |table| &table.name);
            let message =
                format!("cannot {command} \"{name}\" because it has pending trigger events");
            return Err(SqlError::new(SqlState::OBJECT_IN_USE, message));
        }
        Ok(())
    }

    /// Tests every row against a foreign key that has been stored.
    pub async fn validate_foreign_key(&mut self, table: Oid, key: Oid) -> Result<()> {
        let link = Link::open(self, Constraint { table, key }, TableLock::RowShare).await?;
        let link = link.ok_or_else(|| SqlError::internal("no such foreign key to validate"))?;
        let (reader, parents, nothing) =
            (self.newest_reader(), link.parent_layout()?, Projection::default());
        let fields: Vec<_> = link.child_positions.iter().copied().map(Field::Column).collect();
        let rows = &link.child.layouts().rows;
        let decoder = rows.decoder(&fields);
        let mut sweep = Sweep::new(reader.clone(), rows, decoder.projection());
        while let Some((_, batch)) = sweep.next(BATCH_ROWS).await? {
            let key_of = |row| {
                let mut key = Vec::new();
                decoder.values(&batch, row, &mut key).map(|()| key)
            };
            let (mut wanted, mut orphans) = (Vec::new(), Vec::new());
            for row in 0..batch.rows {
                let key = key_of(row)?;
                if !key.iter().any(Value::is_null) {
                    match link.in_parent_types(&key) {
                        Some(key) => wanted.push((link.parent_address(parents, &key), row)),
                        None => orphans.push(row),
                    }
                } else if link.key().match_full && !key.iter().all(Value::is_null) {
                    return Err(link.violations().partly_null(link.key()));
                }
            }
            wanted.sort_unstable();
            wanted.dedup_by(|later, first| later.0 == first.0);
            for group in wanted.chunk_by(|a, b| a.0.space == b.0.space) {
                let keys: Vec<_> = group.iter().map(|wanted| &wanted.0.bytes[..]).collect();
                let found = reader.multi_get(group[0].0.space, &keys, &nothing, None).await;
                let mut found = found.or_sql()?.1.into_iter().peekable();
                let absent =
                    (0..).zip(group).filter(|(place, _)| found.next_if_eq(place).is_none());
                orphans.extend(absent.map(|(_, wanted)| wanted.1));
            }
            if let Some(row) = orphans.into_iter().min() {
                return Err(link.violations().no_parent(link.key(), &link.parent, &key_of(row)?));
            }
        }
        Ok(())
    }

    pub(crate) async fn settle_references(&mut self, evaluator: &dyn Evaluator) -> Result<()> {
        let mut debts = Vec::new();
        while !self.events.losses.is_empty() {
            for (constraint, losses) in std::mem::take(&mut self.events.losses) {
                self.act(constraint, losses, evaluator, &mut debts).await?;
            }
        }
        let references = self.events.take_references().into_iter();
        debts.extend(references.map(|(constraint, keys)| Debt {
            constraint,
            side: Side::Child,
            keys,
        }));
        for debt in debts {
            self.settle_or_defer(Arc::new(debt)).await?;
        }
        Ok(())
    }

    /// Settles the references that already have a parent, to make room.
    pub(crate) async fn thin_events(&mut self) -> Result<()> {
        for (constraint, keys) in self.events.take_references() {
            let Some(link) = Link::open(self, constraint, TableLock::RowShare).await? else {
                continue;
            };
            let orphans = self.without_parent(&link, Side::Child, &keys).await?;
            self.events.keep(constraint, &orphans);
        }
        Ok(())
    }

    pub async fn check_before_commit(&mut self) -> Result<()> {
        if !self.events.is_empty() {
            return Err(SqlError::internal("a statement's writes were not finished"));
        }
        self.set_constraints(None, false).await
    }

    async fn settle_or_defer(&mut self, debt: Arc<Debt>) -> Result<()> {
        if self.is_deferred(debt.constraint) {
            self.deferred.debts.get_or_insert_default().push_back(debt);
            return Ok(());
        }
        let Some(link) = Link::open(self, debt.constraint, TableLock::RowShare).await? else {
            return Ok(());
        };
        let orphans = self.without_parent(&link, debt.side, &debt.keys).await?;
        if orphans.is_empty() {
            return Ok(());
        }
        let identity = |key: &Key| match debt.side {
            Side::Child => link.identity(key),
            Side::Parent => link.parent_identity(key),
        };
        // The first orphan is tried alone, so that the error names the key that PostgreSQL would.
        for keys in [&orphans[..1], &orphans[1..]].into_iter().filter(|keys| !keys.is_empty()) {
            let identities: HashSet<_> = keys.iter().map(identity).collect();
            if let Some(found) = link.any_child(self, &identities).await? {
                let shown = keys.iter().find(|key| identity(key) == found).unwrap_or(&found);
                let (violations, key) = (link.violations(), link.key());
                return Err(match debt.side {
                    Side::Child => violations.no_parent(key, &link.parent, shown),
                    Side::Parent => violations.still_referenced(key, &link.parent, shown),
                });
            }
        }
        Ok(())
    }

    fn is_deferred(&self, constraint: Constraint) -> bool {
        let catalog = self.newest_catalog();
        let mut keys = catalog.table(constraint.table).into_iter().flat_map(|t| &t.foreign_keys);
        keys.find(|key| key.oid == constraint.key).is_some_and(|key| {
            let named = self.deferred.named.iter().rfind(|named| named.0 == key.oid);
            let chosen = named.map(|named| named.1).or(self.deferred.all);
            key.deferral != Deferral::NotDeferrable
                && chosen.unwrap_or(key.deferral == Deferral::InitiallyDeferred)
        })
    }

    /// Those of the keys that no parent has. The parents of the others are locked.
    async fn without_parent(&mut self, link: &Link, side: Side, keys: &[Key]) -> Result<Vec<Key>> {
        let wanted = |key: &Key| match side {
            Side::Child => link.in_parent_types(key),
            Side::Parent => Some(key.clone()),
        };
        let mut orphans = Vec::new();
        for keys in keys.chunks(WARM_ROWS) {
            if keys.len() > 1 && self.tables.store().is_remote() {
                let layout = link.parent_layout()?;
                let address = |key| Some(link.parent_address(layout, &wanted(key)?));
                let addresses = keys.iter().filter_map(address).collect();
                self.warm(addresses).await?;
            }
            for key in keys {
                let has_parent = match wanted(key) {
                    Some(wanted) => link.hold_parent(self, &wanted).await?,
                    None => false,
                };
                if !has_parent {
                    orphans.push(key.clone());
                }
            }
            if keys.len() == WARM_ROWS {
                tokio::task::yield_now().await;
            }
        }
        Ok(orphans)
    }
}
