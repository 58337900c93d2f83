//! Turning what the store returns into Arrow arrays, or into values for short statements.

use arrow::array::ArrayRef;
use bennu_kv::{Batch, Cells, ColumnId, Projection, RowRef};
use bennu_types::{KeyPart, Result, SqlError, SqlState, Value, column};
use std::sync::Arc;

use super::{Cell, Field, Layout};

/// Reads chosen fields of one layout. Make it once for a plan; using it changes nothing.
#[derive(Clone, Debug)]
pub struct Decoder {
    projection: Arc<Projection>,
    sources: Vec<Source>,
    /// The ids of the cells that are read, rising, each with its place in `sources`.
    cell_order: Vec<(ColumnId, usize)>,
}

/// Where one field comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Key(KeyPlace),
    /// `slot` and `marker_slot` are places in the projection.
    Cell {
        cell: Cell,
        slot: usize,
        marker_slot: Option<usize>,
    },
}

/// How to find one part in a key.
#[derive(Clone, Debug)]
pub(super) struct KeyPlace {
    pub part: KeyPart,
    /// The width of the leading parts that have a fixed one.
    offset: usize,
    /// The parts between those and this one.
    skipped: Vec<KeyPart>,
}

impl KeyPlace {
    /// The key from this part on.
    #[inline]
    pub fn find<'a>(&self, key: &'a [u8]) -> Result<&'a [u8]> {
        let mut rest = key.get(self.offset..).ok_or_else(short_key)?;
        for part in &self.skipped {
            rest = rest.get(part.length(rest)?..).ok_or_else(short_key)?;
        }
        Ok(rest)
    }

    #[inline]
    pub fn value(&self, key: &[u8]) -> Result<Value> {
        self.part.decode(&mut self.find(key)?)
    }

    fn array(&self, keys: &Cells) -> Result<ArrayRef> {
        if let (Some(stride), Some(width)) = (keys.fixed_width(), self.part.fixed_width())
            && self.skipped.is_empty()
            && self.offset + width <= stride
        {
            return column::from_keys(&self.part, keys.len(), keys.data(), stride, self.offset);
        }
        let mut builder = column::Builder::new(self.part.ty, keys.len());
        for key in keys.iter() {
            builder.push_key(&self.part, &mut self.find(key.unwrap_or_default())?)?;
        }
        Ok(builder.finish())
    }
}

pub(super) fn short_key() -> SqlError {
    SqlError::new(SqlState::DATA_CORRUPTED, "a stored key is shorter than its definition")
}

impl Layout {
    /// # Panics
    /// Unless the layout [yields](Layout::yields) every field.
    pub fn decoder(&self, fields: &[Field]) -> Decoder {
        self.decoder_adding_to(Projection::default(), fields)
    }

    pub(super) fn decoder_adding_to(
        &self,
        mut projection: Projection,
        fields: &[Field],
    ) -> Decoder {
        let sources: Vec<_> =
            fields.iter().map(|&field| self.source(field, &mut projection)).collect();
        let mut cell_order = Vec::new();
        for (place, source) in sources.iter().enumerate() {
            if let Source::Cell { cell, marker_slot, .. } = source {
                cell_order.push((cell.id, place));
                cell_order.extend(marker_slot.map(|_| (cell.null_marker(), place)));
            }
        }
        cell_order.sort_unstable();
        Decoder { projection: Arc::new(projection), sources, cell_order }
    }

    /// Adds to the projection what the field needs.
    pub(super) fn source(&self, field: Field, projection: &mut Projection) -> Source {
        if let Some(cell) = self.cell_filter(field) {
            let slot = slot_of(cell.id, projection);
            let marker_slot =
                cell.backfill.as_ref().map(|_| slot_of(cell.null_marker(), projection));
            return Source::Cell { cell: cell.clone(), slot, marker_slot };
        }
        projection.keys = true;
        Source::Key(self.key_place(field).expect("the layout yields the field"))
    }

    pub(super) fn key_place(&self, field: Field) -> Option<KeyPlace> {
        let place = self.key.iter().position(|key| key.field == field)?;
        let before = self.key[..place].iter().map(|key| key.part);
        Some(KeyPlace {
            part: self.key[place].part,
            offset: before.clone().map_while(|part| part.fixed_width()).sum(),
            skipped: before.skip_while(|part| part.fixed_width().is_some()).collect(),
        })
    }
}

fn slot_of(id: ColumnId, projection: &mut Projection) -> usize {
    projection.columns.iter().position(|&known| known == id).unwrap_or_else(|| {
        projection.columns.push(id);
        projection.columns.len() - 1
    })
}

impl Decoder {
    /// What to ask the store for.
    pub fn projection(&self) -> &Arc<Projection> {
        &self.projection
    }

    /// Also asks the store for keys, as a merge of regions needs.
    #[must_use]
    pub fn with_keys(mut self) -> Self {
        Arc::make_mut(&mut self.projection).keys = true;
        self
    }

    /// An array for each field.
    pub fn arrays(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        (0..self.sources.len()).map(|place| self.array(batch, place)).collect()
    }

    /// The array of one field, by its place among those that the decoder was made for.
    pub fn array(&self, batch: &Batch, place: usize) -> Result<ArrayRef> {
        match &self.sources[place] {
            Source::Key(key) => key.array(&batch.keys),
            Source::Cell { cell, slot, marker_slot } => {
                let cells = &batch.columns[*slot];
                if marker_slot.is_none() || cells.presence().is_none() {
                    let (data, ends) = (cells.data(), cells.ends());
                    return column::from_stored(cell.ty, batch.rows, data, ends, cells.presence());
                }
                let mut builder = column::Builder::new(cell.ty, batch.rows);
                for row in 0..batch.rows {
                    builder.push_stored(stored(cell, cells, *marker_slot, batch, row))?;
                }
                Ok(builder.finish())
            }
        }
    }

    /// One field of one row of a batch.
    #[inline]
    pub fn value(&self, batch: &Batch, row: usize, place: usize) -> Result<Value> {
        match &self.sources[place] {
            Source::Key(key) => key.value(batch.keys.get(row).unwrap_or_default()),
            Source::Cell { cell, slot, marker_slot } => {
                let bytes = stored(cell, &batch.columns[*slot], *marker_slot, batch, row);
                bytes.map_or(Ok(Value::Null), |bytes| cell.ty.decode_stored(bytes))
            }
        }
    }

    /// Appends the fields of one row of a batch.
    pub fn values(&self, batch: &Batch, row: usize, out: &mut Vec<Value>) -> Result<()> {
        out.reserve(self.sources.len());
        for place in 0..self.sources.len() {
            out.push(self.value(batch, row, place)?);
        }
        Ok(())
    }

    /// Appends the fields of a row that a get returned.
    pub fn stored_values(&self, key: &[u8], row: RowRef<'_>, out: &mut Vec<Value>) -> Result<()> {
        let first = out.len();
        out.reserve(self.sources.len());
        for source in &self.sources {
            out.push(match source {
                Source::Key(place) => place.value(key)?,
                Source::Cell { cell: Cell { ty, backfill: Some(bytes), .. }, .. } => {
                    ty.decode_stored(bytes)?
                }
                Source::Cell { .. } => Value::Null,
            });
        }
        let mut wanted = self.cell_order.iter().peekable();
        for (id, bytes) in row.cells() {
            while let Some(&(wanted_id, place)) = wanted.next_if(|(wanted_id, _)| *wanted_id <= id)
            {
                if let Source::Cell { cell, .. } = &self.sources[place]
                    && wanted_id == id
                {
                    let is_marker = id != cell.id;
                    out[first + place] =
                        if is_marker { Value::Null } else { cell.ty.decode_stored(bytes)? };
                }
            }
            if wanted.peek().is_none() {
                break;
            }
        }
        Ok(())
    }
}

#[inline]
fn stored<'a>(
    cell: &'a Cell,
    cells: &'a Cells,
    marker_slot: Option<usize>,
    batch: &Batch,
    row: usize,
) -> Option<&'a [u8]> {
    cells.get(row).or_else(|| {
        let is_older_than_column = batch.columns[marker_slot?].get(row).is_none();
        cell.backfill.as_deref().filter(|_| is_older_than_column)
    })
}
