//! One foreign key between its two tables: finding the parent of a key, and the children of keys.
//!
//! The two sides' columns may differ in type. Keys are compared in the parent's types.

use std::sync::Arc;

use bennu_kv::{Filter, Projection, Snapshot, Span, StoredRow};
use bennu_types::{Category, Fit, Nearest, Result, SqlError, Style, Type, Value, cast};
use foldhash::HashSet;

use super::events::{Constraint, Key};
use crate::{
    Catalog, Field, ForeignKey, IndexState, Layout, RowKey, RowLock, Table, TableLock, Transaction,
    WARM_ROWS,
    error::{concurrent, concurrent_definition},
    layout::position,
    scan::{BATCH_ROWS, Sweep},
    violation::Violations,
    write::{Locked, LockedRow, Seen, decode, row_request},
};

pub(super) struct Link {
    pub catalog: Catalog,
    pub child: Arc<Table>,
    pub parent: Arc<Table>,
    place: usize,
    pub child_positions: Vec<usize>,
    parent_positions: Vec<usize>,
}

/// The value of `ty` that equals `value`, if there is one.
fn exactly(value: &Value, from: Type, ty: Type) -> Option<Value> {
    let plain = match (value, from) {
        (Value::Text(text), Type::Char(_)) => &Value::text(text.trim_end_matches(' ')),
        _ => value,
    };
    match ty.nearest(plain) {
        Some(Nearest::Exact(value)) => Some(value),
        Some(Nearest::Between { .. }) => None,
        None => cast::cast(value, from, ty, Fit::Assignment, &Style::default()).ok(),
    }
}

/// Whether each value of the parent's type is equal to at most one key of the child's.
fn matches_one_key(child: Type, parent: Type) -> bool {
    let is_string = |ty: Type| ty.category() == Category::String;
    child.unconstrained() == parent.unconstrained()
        || (child.is_integer() && parent.is_integer())
        || (is_string(child) && is_string(parent) && !matches!(parent, Type::Char(_)))
}

impl Link {
    /// Locks both tables. `None` if the foreign key has been dropped.
    pub async fn open(
        transaction: &mut Transaction,
        constraint: Constraint,
        child_lock: TableLock,
    ) -> Result<Option<Self>> {
        let Some((_, child)) = transaction.lock_newest(constraint.table, child_lock).await? else {
            return Ok(None);
        };
        let Some(place) = child.foreign_keys.iter().position(|key| key.oid == constraint.key)
        else {
            return Ok(None);
        };
        let key = &child.foreign_keys[place];
        let parent = transaction.lock_newest(key.parent, TableLock::RowShare).await?;
        let (catalog, parent) = parent.ok_or_else(concurrent_definition)?;
        Ok(Some(Self {
            child_positions: key.columns.iter().map(|&number| position(&child, number)).collect(),
            parent_positions: key.parent_columns.iter().map(|&n| position(&parent, n)).collect(),
            catalog,
            child,
            parent,
            place,
        }))
    }

    pub fn key(&self) -> &ForeignKey {
        &self.child.foreign_keys[self.place]
    }

    pub fn violations(&self) -> Violations<'_> {
        Violations::of_write(&self.catalog, &self.child)
    }

    /// The child's and the parent's type of one of the key's columns.
    pub fn types(&self, place: usize) -> (Type, Type) {
        let child = self.child.columns[self.child_positions[place]].ty;
        (child, self.parent.columns[self.parent_positions[place]].ty)
    }

    /// A child's key in the parent's types. `None` if no parent can have it.
    pub fn in_parent_types(&self, key: &[Value]) -> Option<Key> {
        let convert = |(place, value)| exactly(value, self.types(place).0, self.types(place).1);
        key.iter().enumerate().map(convert).collect()
    }

    /// What a child's key is compared by. Keys that no parent can have stand for themselves.
    pub fn identity(&self, key: &[Value]) -> Key {
        unpadded(self.in_parent_types(key).unwrap_or_else(|| key.to_vec()), self)
    }

    /// What a parent's key is compared by.
    pub fn parent_identity(&self, key: &[Value]) -> Key {
        unpadded(key.to_vec(), self)
    }

    pub fn child_key(&self, row: &[Value]) -> Key {
        self.child_positions.iter().map(|&position| row[position].clone()).collect()
    }

    pub fn parent_layout(&self) -> Result<&Arc<Layout>> {
        let (oid, layouts) = (self.key().parent_key, self.parent.layouts());
        if self.parent.primary_key.as_ref().is_some_and(|key| key.oid == oid) {
            return Ok(&layouts.rows);
        }
        let mut indexes = self.parent.indexes.iter().zip(&layouts.indexes);
        let found = indexes.find(|(index, _)| index.oid == oid && index.state.is_whole());
        found.map(|found| found.1).ok_or_else(|| SqlError::internal("a foreign key lost its index"))
    }

    /// Where the parent with this key, which is in the parent's types, has its row or its entry.
    pub fn parent_address(&self, layout: &Layout, key: &[Value]) -> RowKey {
        let mut bytes = Vec::with_capacity(16);
        for part in layout.key() {
            let is_part = |&position: &usize| part.field == Field::Column(position);
            if let Some(place) = self.parent_positions.iter().position(is_part) {
                part.part.encode(&key[place], &mut bytes);
            }
        }
        RowKey { space: layout.space_for(&bytes, 0), bytes }
    }

    /// Whether a parent has the key, which is in the parent's types. If so, it is kept from losing
    /// the key until the transaction ends.
    pub async fn hold_parent(&self, transaction: &mut Transaction, key: &[Value]) -> Result<bool> {
        let layout = self.parent_layout()?;
        let address = self.parent_address(layout, key);
        let fixed = transaction.fixed_snapshot().cloned();
        if fixed.is_some() && self.index_is_newer_than_snapshot(transaction) {
            return Err(concurrent_definition());
        }
        let store = transaction.tables.store().clone();
        let mut snapshot = fixed.clone().unwrap_or_else(|| store.snapshot());
        let mut found = find(transaction, &snapshot, layout, &address).await?;
        while let Some((row, is_own)) = found {
            if is_own {
                return Ok(true);
            }
            transaction.lock_key(row_request(self.parent.oid, &row, RowLock::KeyShare)).await?;
            let before = std::mem::replace(&mut snapshot, store.snapshot());
            if before.version() == snapshot.version() {
                return Ok(true);
            }
            found = find(transaction, &snapshot, layout, &address).await?;
            if found.as_ref().is_some_and(|now| now.0 == row) {
                return Ok(true);
            }
            if fixed.is_some() {
                return Err(concurrent(if found.is_some() { "update" } else { "delete" }));
            }
        }
        Ok(false)
    }

    fn index_is_newer_than_snapshot(&self, transaction: &Transaction) -> bool {
        let parent = transaction.catalog().table(self.parent.oid);
        let index = parent.and_then(|parent| parent.index(self.key().parent_key));
        index.is_some_and(|index| index.state == IndexState::NewerThanSnapshot)
    }

    /// Locks and returns a child that has one of the keys, which are identities.
    pub async fn any_child(
        &self,
        transaction: &mut Transaction,
        keys: &HashSet<Key>,
    ) -> Result<Option<Key>> {
        // A child that went while its lock was awaited may have moved to another row key.
        let mut gone = HashSet::default();
        while let Some(row) = self.children(transaction, keys, &gone, 1).await?.pop() {
            transaction.lock_key(row_request(self.child.oid, &row, RowLock::KeyShare)).await?;
            if let Some(stored) = transaction.get_newest(row.space, &row.bytes).await? {
                let key = self.identity(&self.child_key(&decode(&self.child, &row, &stored)?));
                if keys.contains(&key) {
                    return Ok(Some(key));
                }
            }
            gone.insert(row);
        }
        Ok(None)
    }

    /// Locks every child that has one of the keys. No new one can come while their parents are
    /// locked, so it is enough to look again until nothing has moved.
    pub async fn lock_children(
        &self,
        transaction: &mut Transaction,
        keys: &HashSet<Key>,
        lock: RowLock,
    ) -> Result<Vec<RowKey>> {
        let mut gone = HashSet::default();
        loop {
            let version = transaction.tables.store().snapshot().version();
            let rows = self.children(transaction, keys, &gone, usize::MAX).await?;
            for row in &rows {
                transaction.lock_key(row_request(self.child.oid, row, lock)).await?;
            }
            let gone_before = gone.len();
            if transaction.tables.store().snapshot().version() != version {
                for (place, row) in rows.iter().enumerate() {
                    if place % WARM_ROWS == 0 && transaction.tables.store().is_remote() {
                        let coming = rows[place..].iter().take(WARM_ROWS).cloned().collect();
                        transaction.warm(coming).await?;
                    }
                    if transaction.get_newest(row.space, &row.bytes).await?.is_none() {
                        gone.insert(row.clone());
                    }
                }
            }
            if gone.len() == gone_before {
                return Ok(rows);
            }
        }
    }

    /// Reads a child that `lock_children` has locked.
    pub async fn read_child(
        &self,
        transaction: &mut Transaction,
        row: &RowKey,
        lock: RowLock,
    ) -> Result<Option<LockedRow>> {
        let stored = transaction.get_newest(row.space, &row.bytes).await?;
        Ok(match Seen::by(transaction).judge(&self.child, row, stored, lock)? {
            Locked::Unchanged(row) | Locked::Changed(row) => Some(row),
            Locked::Gone | Locked::AlreadyWritten => None,
        })
    }

    async fn children(
        &self,
        transaction: &mut Transaction,
        keys: &HashSet<Key>,
        except: &HashSet<RowKey>,
        limit: usize,
    ) -> Result<Vec<RowKey>> {
        let fields: Vec<_> = self.child_positions.iter().copied().map(Field::Column).collect();
        let (layout, leading) = self.best_path(&fields);
        let (spans, filter) = match leading.is_empty() {
            true => (vec![Span::all()], self.filter(layout, keys)),
            false => (self.spans(layout, &leading, keys), None),
        };
        let (decoder, row_keys) = layout.row_keys(&fields);
        let reader = transaction.newest_reader();
        let mut sweep = Sweep::within(reader, layout, decoder.projection(), spans, filter);
        let (mut found, mut key, mut batch_rows) = (Vec::new(), Vec::new(), 16);
        while let Some((_, batch)) = sweep.next(batch_rows).await? {
            for row in 0..batch.rows {
                key.clear();
                decoder.values(&batch, row, &mut key)?;
                if !key.iter().any(Value::is_null) && keys.contains(&self.identity(&key)) {
                    found.extend(
                        Some(row_keys.of_batch(&batch, row)?).filter(|row| !except.contains(row)),
                    );
                    if found.len() == limit {
                        return Ok(found);
                    }
                }
            }
            batch_rows = BATCH_ROWS.min(batch_rows * 8);
        }
        Ok(found)
    }

    /// The child's layout whose key begins with the most columns of the foreign key, and the place
    /// in the foreign key of each of those.
    fn best_path(&self, fields: &[Field]) -> (&Arc<Layout>, Vec<usize>) {
        let layouts = self.child.layouts();
        let indexes = self.child.indexes.iter().zip(&layouts.indexes).filter(|(index, layout)| {
            let is_complete = index.state.is_whole() && index.predicate.is_none();
            is_complete && fields.iter().all(|&field| layout.yields(field))
        });
        let leading = |layout: &Layout| -> Vec<usize> {
            let places = layout.key().iter().map(|key| fields.iter().position(|f| *f == key.field));
            let is_seekable =
                |&place: &usize| matches_one_key(self.types(place).0, self.types(place).1);
            places.map_while(|place| place.filter(is_seekable)).collect()
        };
        let paths = indexes.map(|index| index.1).chain([&layouts.rows]);
        let paths = paths.map(|layout| (layout, leading(layout)));
        paths.max_by_key(|path| path.1.len()).unwrap_or((&layouts.rows, Vec::new()))
    }

    fn in_child_type(&self, key: &Key, place: usize) -> Option<Value> {
        exactly(&key[place], key[place].natural_type(), self.types(place).0)
    }

    fn spans(&self, layout: &Layout, leading: &[usize], keys: &HashSet<Key>) -> Vec<Span> {
        let prefix = |key| {
            let values: Option<Vec<_>> =
                leading.iter().map(|&place| self.in_child_type(key, place)).collect();
            values.map(|values| layout.key_prefix(&values))
        };
        let mut prefixes: Vec<_> = keys.iter().filter_map(prefix).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        prefixes.into_iter().map(Span::prefix).collect()
    }

    /// Lets the store thin a full scan by the key's first column.
    fn filter(&self, layout: &Layout, keys: &HashSet<Key>) -> Option<Filter> {
        let (child, parent) = self.types(0);
        let cell = layout.cell_filter(Field::Column(self.child_positions[0]))?;
        let values = keys.iter().filter_map(|key| self.in_child_type(key, 0));
        let ranges =
            matches_one_key(child, parent).then(|| values.map(|v| child.stored_range(&v)))?;
        let mut ranges: Vec<_> = ranges.collect::<Option<_>>()?;
        ranges.sort_unstable();
        ranges.dedup();
        Some(cell.within(
            ranges.into_iter().map(|(start, end)| Span { start, end: Some(end) }).collect(),
        ))
    }
}

/// `char` ignores its padding, which [`Value`]'s equality does not.
fn unpadded(mut key: Key, link: &Link) -> Key {
    for (place, value) in key.iter_mut().enumerate() {
        if let (Value::Text(text), Type::Char(_)) = (value, link.types(place).1) {
            text.truncate(text.trim_end_matches(' ').len());
        }
    }
    key
}

/// The row that is stored at `address`, or that the entry there points to, and whether this
/// transaction wrote what is there.
async fn find(
    transaction: &Transaction,
    snapshot: &Snapshot,
    layout: &Arc<Layout>,
    address: &RowKey,
) -> Result<Option<(RowKey, bool)>> {
    let stored = transaction.get_at(snapshot, address.space, &address.bytes).await?;
    let Some(stored) = stored else { return Ok(None) };
    let row_keys = layout.row_keys_adding_to(&mut Projection::default());
    let row = row_keys.of_stored(&address.bytes, stored.row.as_ref())?;
    Ok(Some((row, stored.version == StoredRow::UNCOMMITTED)))
}
