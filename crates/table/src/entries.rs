//! The one place that says which entry a row has in an index.
//!
//! Writes, builds and the checker all ask [`Indexer::entry`], so they cannot disagree.

use std::sync::Arc;

use bennu_kv::{RowBuilder, SpaceId, StorageId};
use bennu_types::{Result, Value};

use crate::{
    Evaluator, Index, Layout, PartSource, RowExpression, Table, catalog::LAST_WRITE,
    layout::position,
};

/// An index with its expressions ready to run.
#[derive(Clone)]
pub(crate) struct Indexer {
    /// Its place in [`Table::indexes`].
    pub place: usize,
    pub layout: Arc<Layout>,
    unique: bool,
    nulls_are_distinct: bool,
    /// Each with its place among the index's parts.
    expressions: Vec<(usize, Arc<dyn RowExpression>)>,
    predicate: Option<Arc<dyn RowExpression>>,
}

/// An encoded row or index entry, in buffers that serve for one after another.
pub(crate) struct Entry {
    pub space: SpaceId,
    pub key: Vec<u8>,
    pub cells: RowBuilder,
    /// Whether no other row may have an entry with this key.
    pub is_exclusive: bool,
    computed: Vec<Value>,
    scratch: Vec<u8>,
}

/// A row, and the region that it is in.
pub(crate) type Placed<'a> = (&'a [Value], u16);

/// What a write does to one index.
#[derive(Default)]
pub(crate) struct Change {
    pub old: Entry,
    pub new: Entry,
    /// Whether `old` is to be deleted.
    pub removes: bool,
    /// Whether `new` is to be stored.
    pub stores: bool,
    /// Whether `new` has a key that the row did not have before.
    pub takes_key: bool,
}

impl Default for Entry {
    fn default() -> Self {
        Self {
            space: SpaceId::rows(StorageId(0)),
            key: Vec::new(),
            cells: RowBuilder::default(),
            is_exclusive: false,
            computed: Vec::new(),
            scratch: Vec::new(),
        }
    }
}

impl Entry {
    /// Becomes the row itself, as its table stores it.
    #[inline]
    pub fn set_to_row(&mut self, layout: &Layout, row: &[Value]) {
        self.encode(layout, row, 0);
    }

    /// Returns whether a part of the key is NULL.
    #[inline]
    fn encode(&mut self, layout: &Layout, row: &[Value], row_region: u16) -> bool {
        if self.key.capacity() == 0 {
            // A short statement would otherwise grow each buffer several times.
            (self.key, self.scratch) = (Vec::with_capacity(32), Vec::with_capacity(32));
            self.cells = RowBuilder::with_capacity(128);
        }
        self.key.clear();
        let has_null = layout.encode_key(row, &self.computed, &mut self.key);
        self.space = layout.space_for(&self.key, row_region);
        layout.encode_cells(row, &self.computed, &mut self.scratch, &mut self.cells);
        has_null
    }

    pub fn has_place_of(&self, other: &Self) -> bool {
        self.space == other.space && self.key == other.key
    }
}

impl Indexer {
    pub fn new(table: &Table, place: usize, evaluator: &dyn Evaluator) -> Result<Self> {
        let index = &table.indexes[place];
        let mut expressions = Vec::new();
        for (place, part) in index.parts.iter().enumerate() {
            if let PartSource::Expression { sql, .. } = &part.source {
                expressions.push((place, evaluator.expression(sql, table)?));
            }
        }
        let predicate = index.predicate.as_ref().map(|sql| evaluator.expression(sql, table));
        Ok(Self {
            place,
            layout: table.layouts().indexes[place].clone(),
            unique: index.unique,
            nulls_are_distinct: !index.nulls_not_distinct,
            expressions,
            predicate: predicate.transpose()?,
        })
    }

    /// Fills `out` with the row's entry. False if the index leaves the row out.
    #[inline]
    pub fn entry(&self, (row, region): Placed<'_>, out: &mut Entry) -> Result<bool> {
        if let Some(predicate) = &self.predicate
            && predicate.evaluate(row)?.as_bool() != Some(true)
        {
            return Ok(false);
        }
        for (place, expression) in &self.expressions {
            if out.computed.len() <= *place {
                out.computed.resize(place + 1, Value::Null);
            }
            out.computed[*place] = expression.evaluate(row)?;
        }
        let has_null = out.encode(&self.layout, row, region);
        out.is_exclusive = self.unique && !(has_null && self.nulls_are_distinct);
        Ok(true)
    }

    /// Works out the entry to remove and the entry to store when `old` becomes `new`.
    pub fn change(
        &self,
        old: Option<Placed<'_>>,
        new: Option<Placed<'_>>,
        out: &mut Change,
    ) -> Result<()> {
        (out.removes, out.stores, out.takes_key) = (false, false, false);
        if let (Some(old), Some(new)) = (old, new)
            && self.expressions.is_empty()
            && self.predicate.is_none()
            && self.layout.columns().all(|column| old.0[column].is_identical(&new.0[column]))
        {
            return Ok(());
        }
        let had = old.map_or(Ok(false), |old| self.entry(old, &mut out.old))?;
        let has = new.map_or(Ok(false), |new| self.entry(new, &mut out.new))?;
        let stays = had && has && out.old.has_place_of(&out.new);
        out.removes = had && !stays;
        out.takes_key = has && !stays;
        out.stores = out.takes_key || (stays && out.old.cells.row() != out.new.cells.row());
        Ok(())
    }
}

/// The positions of the columns that an index's entries depend on.
pub(crate) fn columns_needed(table: &Table, index: &Index) -> Vec<usize> {
    let key = table.key.iter().map(|key| key.column);
    let numbers = key.chain(index.columns_used(table.oid));
    let numbers = numbers.chain(table.retention.ttl.map(|_| LAST_WRITE));
    let mut positions: Vec<_> = numbers.map(|number| position(table, number)).collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}
