//! Fetching ahead, many to a call, the rows that a write will then ask a remote store for singly.
//!
//! It only fills the store's cache. It takes no lock and decides nothing, so a wrong guess, or a row
//! that changes meanwhile, costs time and no more. A row's own faults are left for its write to find.

use bennu_kv::{Projection, Reader, SpaceId, check_sizes};
use bennu_types::{Result, Value};
use futures::future::try_join_all;

use crate::{
    CellName, Field, RowKey, Transaction, Writer,
    entries::{Entry, Indexer},
    error::FromStore,
    write::{Rules, decode},
};

/// How many rows to fetch ahead: few enough that the cache still holds them when their turn comes.
pub const WARM_ROWS: usize = 1024;

pub(crate) async fn warm_space(
    reader: &dyn Reader,
    space: SpaceId,
    keys: &[&[u8]],
) -> bennu_kv::Result<()> {
    reader.multi_get(space, keys, &Projection::default(), None).await.map(drop)
}

impl Transaction {
    pub(crate) async fn warm(&self, mut keys: Vec<RowKey>) -> Result<()> {
        let store = self.tables.store();
        if !store.is_remote() {
            return Ok(());
        }
        keys.retain(|key| check_sizes(&key.bytes, None).is_ok());
        if keys.len() < 2 {
            return Ok(());
        }
        keys.sort_unstable();
        keys.dedup();
        let (reader, mut calls) = (store.reader(&store.snapshot()), Vec::new());
        for group in keys.chunk_by(|a, b| a.space == b.space) {
            let (reader, space) = (&*reader, group[0].space);
            let keys: Vec<_> = group.iter().map(|key| &key.bytes[..]).collect();
            calls.push(async move { warm_space(reader, space, &keys).await });
        }
        try_join_all(calls).await.map(drop).or_sql()
    }

    /// Rows that are to be changed, and those of their unique entries that may be another's.
    pub(crate) async fn warm_rows(&self, rules: &Rules, rows: &[RowKey]) -> Result<()> {
        if !self.tables.store().is_remote() {
            return Ok(());
        }
        self.warm(rows.to_vec()).await?;
        let is_doubted = |indexer: &Indexer| rules.may_lack_entries(indexer);
        if !rules.unique_indexers().any(is_doubted) {
            return Ok(());
        }
        let mut entries = Vec::new();
        for row in rows {
            if let Some(stored) = self.get_newest(row.space, &row.bytes).await? {
                let values = decode(&rules.table, row, &stored)?;
                for indexer in rules.unique_indexers().filter(|indexer| is_doubted(indexer)) {
                    entries.extend(exclusive_entry(indexer, &values, row));
                }
            }
        }
        self.warm(entries).await
    }
}

impl Writer<'_> {
    /// Whether it pays to say which rows are coming.
    pub fn reads_remotely(&self) -> bool {
        self.transaction.tables.store().is_remote()
    }

    /// Says that these rows, and these dynamic cells of each, are about to be locked and read.
    pub async fn expect_changes(&self, rows: &[RowKey], cells: &[CellName]) -> Result<()> {
        self.transaction.warm_rows(&self.rules, rows).await?;
        self.transaction.warm(cells_of(rows, cells)).await
    }

    /// The newest values of a row, which is not locked and may change.
    pub async fn glance_at(&self, row: &RowKey) -> Result<Option<Vec<Value>>> {
        let stored = self.transaction.get_newest(row.space, &row.bytes).await?;
        stored.map(|stored| decode(self.table(), row, &stored)).transpose()
    }

    /// Whether a change of the column at this position may give a row a key that must be tested.
    pub fn may_be_in_key(&self, position: usize) -> bool {
        let (table, column) = (self.table(), &self.table().columns[position]);
        let uses = |indexer| self.rules.index(indexer).columns_used(table.oid);
        let is_in_any_key = |column: &crate::Column| {
            let mut used = self.rules.unique_indexers().flat_map(uses);
            table.is_in_key(column) || used.any(|number| number == column.number)
        };
        let mut generated = table.columns.iter().filter(|column| column.generation.is_some());
        is_in_any_key(column) || generated.any(is_in_any_key)
    }

    /// Says that rows like these are about to be stored, so that their keys will be tested. With
    /// `meets_holders`, the rows that have those keys now will be read too.
    pub async fn expect_keys(
        &self,
        rows: Vec<Vec<Value>>,
        cells: &[CellName],
        meets_holders: bool,
    ) -> Result<()> {
        let (rules, mut places, mut entries) = (&self.rules, Vec::new(), Vec::new());
        for mut row in rows {
            let Some(place) = place_of(rules, &mut row) else { continue };
            for indexer in rules.unique_indexers() {
                entries.extend(exclusive_entry(indexer, &row, &place).map(|key| (indexer, key)));
            }
            places.extend((!rules.table.has_row_id()).then_some(place));
        }
        let mut keys = cells_of(&places, cells);
        keys.extend(places);
        keys.extend(entries.iter().map(|(_, key)| key.clone()));
        self.transaction.warm(keys).await?;
        if !meets_holders {
            return Ok(());
        }
        let mut holders = Vec::new();
        for (indexer, key) in &entries {
            if let Some(stored) = self.transaction.get_newest(key.space, &key.bytes).await? {
                let row_keys = indexer.layout.row_keys_adding_to(&mut Projection::default());
                holders.push(row_keys.of_stored(&key.bytes, stored.row.as_ref())?);
            }
        }
        self.expect_changes(&holders, cells).await
    }
}

/// Fills in what is generated, and says where the row would go.
fn place_of(rules: &Rules, row: &mut [Value]) -> Option<RowKey> {
    if rules.table.has_row_id() {
        *row.last_mut()? = Value::Int8(0);
    }
    rules.generate(row).ok()?;
    let layout = rules.rows();
    let is_null = |field| matches!(field, Field::Column(position) if row[position].is_null());
    if layout.key().iter().any(|key| is_null(key.field)) {
        return None;
    }
    let mut bytes = Vec::new();
    layout.encode_key(row, &[], &mut bytes);
    Some(RowKey { space: layout.space_for(&bytes, 0), bytes })
}

fn exclusive_entry(indexer: &Indexer, values: &[Value], row: &RowKey) -> Option<RowKey> {
    let mut entry = Entry::default();
    let has_entry = indexer.entry((values, row.space.region), &mut entry).ok()?;
    let is_storable = check_sizes(&entry.key, None).is_ok();
    (has_entry && entry.is_exclusive && is_storable).then(|| entry.place())
}

fn cells_of(rows: &[RowKey], cells: &[CellName]) -> Vec<RowKey> {
    rows.iter().flat_map(|row| cells.iter().map(move |cell| cell.under(row))).collect()
}
