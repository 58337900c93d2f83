//! A row's cells packed into one byte string, as writes carry them.
//!
//! Each cell is a varint of `family << 32 | qualifier`, so that the first family costs nothing, then
//! a varint length and the value. Cells are in `ColumnId` order. A row with no cells is still a row.

use crate::ColumnId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row(Vec<u8>);

impl Row {
    pub fn as_ref(&self) -> RowRef<'_> {
        RowRef(&self.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowRef<'a>(&'a [u8]);

impl<'a> RowRef<'a> {
    /// `bytes` must have come from [`RowRef::bytes`]; anything else reads as a shorter row.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn to_row(self) -> Row {
        Row(self.0.to_vec())
    }

    pub fn get(self, column: ColumnId) -> Option<&'a [u8]> {
        self.cells()
            .find(|(id, _)| *id >= column)
            .filter(|(id, _)| *id == column)
            .map(|(_, value)| value)
    }

    #[inline]
    pub fn cells(self) -> impl Iterator<Item = (ColumnId, &'a [u8])> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let id = take_varint(&mut rest)?;
            let length = take_varint(&mut rest)?;
            let value = rest.split_off(..length as usize)?;
            Some((ColumnId { family: (id >> 32) as u8, qualifier: id as u32 }, value))
        })
    }
}

/// Builds rows one after another in the same allocation.
#[derive(Debug, Default)]
pub struct RowBuilder(Vec<u8>);

impl RowBuilder {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Cells must be pushed in `ColumnId` order.
    #[inline]
    pub fn push(&mut self, column: ColumnId, value: &[u8]) {
        put_varint(&mut self.0, u64::from(column.family) << 32 | u64::from(column.qualifier));
        put_varint(&mut self.0, value.len() as u64);
        self.0.extend_from_slice(value);
    }

    pub fn row(&self) -> RowRef<'_> {
        RowRef(&self.0)
    }

    pub fn finish(self) -> Row {
        Row(self.0)
    }
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
