//! Cells as `KeyValueCodec` lays them out, and rows that are read in place from a reply.
//!
//! A cell is: u32 length of the rest, u32 key length, u32 value length, the key, the value. The key
//! is: u16 row length, row, u8 family length, family, qualifier, u64 timestamp, u8 type.
//! Every cell of a [`Rows`] was checked when its reply came.

use std::ops::Range;

use bytes::Bytes;

use crate::{Error, Result};

/// The bytes of a key that are not its row, family or qualifier.
const KEY_OVERHEAD: usize = 2 + 1 + 8 + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: u64,
    pub value: &'a [u8],
}

impl<'a> Cell<'a> {
    /// The caller has checked that the lengths fit their fields.
    pub(crate) fn encode(&self, row: &[u8], kind: u8, out: &mut Vec<u8>) {
        let key = KEY_OVERHEAD + row.len() + self.family.len() + self.qualifier.len();
        let total = 8 + key + self.value.len();
        out.reserve(4 + total);
        for length in [total, key, self.value.len()] {
            out.extend_from_slice(&(length as u32).to_be_bytes());
        }
        out.extend_from_slice(&(row.len() as u16).to_be_bytes());
        out.extend_from_slice(row);
        out.push(self.family.len() as u8);
        out.extend_from_slice(self.family);
        out.extend_from_slice(self.qualifier);
        out.extend_from_slice(&self.timestamp.to_be_bytes());
        out.push(kind);
        out.extend_from_slice(self.value);
    }

    /// Takes the first cell off a block, and gives it with its row's key.
    #[inline]
    pub(crate) fn take(block: &mut &'a [u8]) -> Option<(&'a [u8], Self)> {
        let (total, rest) = block.split_first_chunk()?;
        let (cell, following) = rest.split_at_checked(u32::from_be_bytes(*total) as usize)?;
        let (key_length, rest) = cell.split_first_chunk()?;
        let (value_length, rest) = rest.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u32::from_be_bytes(*key_length) as usize)?;
        let value = rest.get(..u32::from_be_bytes(*value_length) as usize)?;
        let (row_length, rest) = key.split_first_chunk()?;
        let (row, rest) = rest.split_at_checked(u16::from_be_bytes(*row_length).into())?;
        let (family_length, rest) = rest.split_first()?;
        let (family, rest) = rest.split_at_checked((*family_length).into())?;
        let (_kind, rest) = rest.split_last()?;
        let (qualifier, timestamp) = rest.split_last_chunk()?;
        *block = following;
        Some((row, Self { family, qualifier, timestamp: u64::from_be_bytes(*timestamp), value }))
    }
}

/// The row key of the first of these cells, or nothing.
#[inline]
pub(crate) fn key_of(mut cells: &[u8]) -> &[u8] {
    Cell::take(&mut cells).map_or(&[], |(key, _)| key)
}

/// Cuts a reply's cell block into rows.
pub(crate) struct Cutter<'a> {
    block: &'a [u8],
    position: usize,
}

impl<'a> Cutter<'a> {
    pub fn new(block: &'a [u8]) -> Self {
        Self { block, position: 0 }
    }

    /// Checks the next `count` cells, and says where they are.
    pub fn cut(&mut self, count: u32) -> Result<Range<usize>> {
        let mut rest = &self.block[self.position..];
        for _ in 0..count {
            Cell::take(&mut rest).ok_or_else(|| Error::malformed("a cell is cut short"))?;
        }
        let start = self.position;
        self.position = self.block.len() - rest.len();
        Ok(start..self.position)
    }

    pub fn finish(self) -> Result<()> {
        if self.position < self.block.len() {
            return Err(Error::malformed("cells that belong to no row"));
        }
        Ok(())
    }
}

/// Whole rows, which borrow from the replies that they came in.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    blocks: Vec<Bytes>,
    places: Vec<Place>,
}

#[derive(Clone, Debug, Default)]
struct Place {
    block: usize,
    /// Empty for a row that was not found, which has no block.
    bytes: Range<usize>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Empty for a row that a get did not find.
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        key_of(self.bytes(row))
    }

    /// By family, qualifier and then newest first. None for a row that a get did not find.
    #[inline]
    pub fn cells(&self, row: usize) -> impl Iterator<Item = Cell<'_>> + Clone {
        let mut rest = self.bytes(row);
        std::iter::from_fn(move || Cell::take(&mut rest).map(|(_, cell)| cell))
    }

    #[inline]
    fn bytes(&self, row: usize) -> &[u8] {
        let place = &self.places[row];
        self.blocks.get(place.block).map_or(&[], |block| &block[place.bytes.clone()])
    }

    /// So many rows, of which none is found yet.
    pub(crate) fn missing(count: usize) -> Self {
        Self { blocks: Vec::new(), places: vec![Place::default(); count] }
    }

    pub(crate) fn reserve(&mut self, rows: usize) {
        self.places.reserve(rows);
    }

    /// Keeps a block, and gives the number by which rows refer to it.
    pub(crate) fn hold(&mut self, block: Bytes) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub(crate) fn push(&mut self, block: usize, bytes: Range<usize>) {
        self.places.push(Place { block, bytes });
    }

    pub(crate) fn set(&mut self, row: usize, block: usize, bytes: Range<usize>) {
        self.places[row] = Place { block, bytes };
    }
}
