//! Finding the row that an index entry belongs to.

use std::sync::Arc;

use bennu_kv::{Batch, ColumnId, Projection, RowRef, SpaceId};
use bennu_types::{KeyPart, Result, SqlError, SqlState, Value};

use super::{
    Decoder, Field, Layout,
    decoder::{Source, short_key},
};

/// Where a row or an entry is stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    pub space: SpaceId,
    pub bytes: Vec<u8>,
}

/// Makes the table's keys from what a scan of the table or of an index returns.
#[derive(Clone, Debug)]
pub struct RowKeys {
    rows: Arc<Layout>,
    /// Each part of the table's key, and where an entry has it. Empty for the table itself.
    parts: Vec<(KeyPart, Source)>,
}

impl Layout {
    /// The place of a table's row, given values for the parts of its key, none of them NULL.
    pub fn row_key(&self, key_values: &[Value]) -> RowKey {
        let bytes = self.key_prefix(key_values);
        RowKey { space: self.space_for(&bytes, 0), bytes }
    }

    pub(crate) fn key_prefix(&self, values: &[Value]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(32);
        for (key, value) in self.key.iter().zip(values) {
            key.part.encode(value, &mut bytes);
        }
        bytes
    }

    /// A decoder for `fields` whose batches also tell where their rows are in the table.
    pub fn row_keys(self: &Arc<Self>, fields: &[Field]) -> (Decoder, RowKeys) {
        let mut projection = Projection { keys: true, columns: Vec::new() };
        let keys = self.row_keys_adding_to(&mut projection);
        (self.decoder_adding_to(projection, fields), keys)
    }

    pub(crate) fn row_keys_adding_to(self: &Arc<Self>, projection: &mut Projection) -> RowKeys {
        let Some(rows) = &self.rows else {
            return RowKeys { rows: self.clone(), parts: Vec::new() };
        };
        let parts = rows.key.iter().map(|key| match self.key_place(key.field) {
            Some(place) => (key.part, Source::Key(place)),
            None => (key.part, self.source(key.field, projection)),
        });
        RowKeys { rows: rows.clone(), parts: parts.collect() }
    }
}

impl RowKeys {
    /// Appends the table's key for one row of a batch, and returns the space that it is in.
    #[inline]
    pub fn append(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) -> Result<SpaceId> {
        let key = batch.keys.get(row).unwrap_or_default();
        self.build(key, |_, slot| batch.columns[slot].get(row), out)
    }

    pub fn of_batch(&self, batch: &Batch, row: usize) -> Result<RowKey> {
        let mut bytes = Vec::new();
        Ok(RowKey { space: self.append(batch, row, &mut bytes)?, bytes })
    }

    /// For an entry that a get returned.
    pub fn of_stored(&self, key: &[u8], entry: RowRef<'_>) -> Result<RowKey> {
        let mut bytes = Vec::new();
        Ok(RowKey { space: self.build(key, |id, _| entry.get(id), &mut bytes)?, bytes })
    }

    #[inline]
    fn build<'a>(
        &self,
        key: &[u8],
        stored: impl Fn(ColumnId, usize) -> Option<&'a [u8]>,
        out: &mut Vec<u8>,
    ) -> Result<SpaceId> {
        let start = out.len();
        if self.parts.is_empty() {
            out.extend_from_slice(key);
        }
        for (part, source) in &self.parts {
            match source {
                Source::Key(place) if place.part == *part => {
                    let rest = place.find(key)?;
                    out.extend_from_slice(rest.get(..part.length(rest)?).ok_or_else(short_key)?);
                }
                Source::Key(place) => match place.value(key)? {
                    Value::Null => return Err(no_row_key()),
                    value => part.encode(&value, out),
                },
                Source::Cell { cell, slot, .. } => {
                    part.encode_stored(Some(stored(cell.id, *slot).ok_or_else(no_row_key)?), out)?;
                }
            }
        }
        Ok(self.rows.space_for(&out[start..], 0))
    }
}

fn no_row_key() -> SqlError {
    SqlError::new(SqlState::INDEX_CORRUPTED, "an index entry lacks the key of its row")
}
