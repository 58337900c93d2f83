//! A block: up to a thousand rising rows, with keys, versions and each column in a chunk apart.
//!
//! The header alone says which rows are tombstones, which have each column, and between which
//! bounds its values lie. A chunk is read and decoded when something first needs it.

mod builder;
mod chunk;
mod encode;
mod filter;
mod keys;
mod lanes;
mod mask;
mod open;
mod picked;

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bennu_kv::ColumnId;
pub use builder::{BlockBuilder, fetch};
use chunk::Chunk;
pub use chunk::decode_strings;
pub use encode::write_strings;
pub use keys::{Keys, compare, word_at};
pub use mask::Mask;
pub use open::{Caching, OpenBlock};
pub use picked::Picked;

use crate::codec::{Extent, Input};

pub const MAX_BLOCK_ROWS: usize = 1024;
/// A column's bounds are cut to this length.
const BOUND_BYTES: usize = 32;

#[inline]
pub fn key_hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// A place in the header.
type Place = Range<u32>;

pub struct Block {
    pub rows: usize,
    header: Vec<u8>,
    first: Place,
    last: Place,
    tombstones: Option<Box<Mask>>,
    bloom: Stored<sbbf_rs_safe::Filter>,
    keys: Stored<Keys>,
    versions: Stored<Chunk>,
    /// Those of `columns`, kept together for the search.
    ids: Vec<ColumnId>,
    /// Rising; only those that some row has.
    columns: Vec<Column>,
    decoded_bytes: AtomicUsize,
}

struct Column {
    id: ColumnId,
    least: Place,
    greatest: Place,
    /// `None` if every row has a cell.
    present: Option<Box<Mask>>,
    chunk: Stored<Chunk>,
}

impl Column {
    #[inline]
    fn has(&self, row: usize) -> bool {
        self.present.as_ref().is_none_or(|present| present.contains(row))
    }
}

/// A chunk on disk, and what it decodes to once it has been read.
struct Stored<T> {
    extent: Extent,
    /// Zero unless the chunk is compressed.
    expands_to: u32,
    decoded: OnceLock<T>,
}

impl<T> Default for Stored<T> {
    fn default() -> Self {
        Self { extent: Extent::default(), expands_to: 0, decoded: OnceLock::new() }
    }
}

impl<T> Stored<T> {
    fn decode(input: &mut Input<'_>) -> Option<Self> {
        let extent = Extent::decode(input)?;
        // LZ4 cannot do better than 255 to 1.
        let expands_to = input.number().filter(|size| size / 256 <= extent.length)?;
        Some(Self { extent, expands_to, decoded: OnceLock::new() })
    }
}

impl Block {
    pub fn decode(header: Vec<u8>) -> Option<Self> {
        let input = &mut Input(&header);
        let rows = input.number().filter(|rows| (1..=MAX_BLOCK_ROWS).contains(rows))?;
        let place = |input: &mut Input<'_>| {
            let length = input.bytes()?.len();
            let end = header.len() - input.0.len();
            Some((end - length) as u32..end as u32)
        };
        let mask = |input: &mut Input<'_>| match input.byte()? {
            0 => Some(None),
            _ => Mask::decode(input, rows).map(Some),
        };
        let (first, last, tombstones) = (place(input)?, place(input)?, mask(input)?);
        let (bloom, keys) = (Stored::decode(input)?, Stored::decode(input)?);
        let versions = Stored::decode(input)?;
        let columns = input.list(|input| {
            Some(Column {
                id: ColumnId { family: input.byte()?, qualifier: input.number()? },
                least: place(input)?,
                greatest: place(input)?,
                present: mask(input)?,
                chunk: Stored::decode(input)?,
            })
        })?;
        let key = |place: &Place| &header[place.start as usize..place.end as usize];
        let is_sorted = columns.is_sorted_by(|a, b| a.id < b.id);
        (is_sorted && key(&first).cmp(key(&last)) == 1.cmp(&rows)).then_some(())?;
        let masks = columns.iter().filter(|column| column.present.is_some()).count();
        let bytes = header.len() + size_of_val(&*columns) + masks * size_of::<Mask>();
        Some(Self {
            rows,
            first,
            last,
            tombstones,
            bloom,
            keys,
            versions,
            ids: columns.iter().map(|column| column.id).collect(),
            columns,
            header,
            decoded_bytes: AtomicUsize::new(size_of::<Self>() + bytes),
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.decoded_bytes.load(Relaxed)
    }

    #[inline]
    fn at(&self, place: &Place) -> &[u8] {
        &self.header[place.start as usize..place.end as usize]
    }

    #[inline]
    pub fn first_key(&self) -> &[u8] {
        self.at(&self.first)
    }

    #[inline]
    pub fn last_key(&self) -> &[u8] {
        self.at(&self.last)
    }

    #[inline]
    pub fn is_tombstone(&self, row: usize) -> bool {
        self.tombstones.as_ref().is_some_and(|tombstones| tombstones.contains(row))
    }

    /// Those of `rows` that are not tombstones.
    #[inline]
    pub fn live(&self, rows: &Range<usize>) -> Mask {
        let mut live = Mask::of(rows);
        if let Some(tombstones) = &self.tombstones {
            live -= tombstones;
        }
        live
    }

    #[inline]
    pub fn count_live(&self, rows: &Range<usize>) -> usize {
        rows.len() - self.tombstones.as_ref().map_or(0, |tombstones| tombstones.count(rows))
    }

    #[inline]
    fn column(&self, id: ColumnId) -> Option<&Column> {
        self.ids.binary_search(&id).ok().map(|index| &self.columns[index])
    }
}
