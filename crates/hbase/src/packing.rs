//! A row as HBase's cells: one for each of our families, whose number is its qualifier.
//!
//! ```text
//! cell = count:u8 slot* rest
//! slot = tag:u8 start:8 bytes     the value's first bytes, padded with zeros
//! ```
//!
//! The first even qualifiers have a slot at a fixed place, where HBase's own filters can test them.
//! `rest` is a row of the values that have no slot or are too long for theirs. Family 0 is always
//! written, and is empty for a tombstone. A cell older than it belongs to an earlier version.

use std::ops::Range;

use bennu_hbase_rpc::{Cell, Mutations};
use bennu_kv::{ColumnId, RowBuilder, RowRef, Version};

use crate::layout::DATA_FAMILY;

const SLOTS: u32 = 32;
pub const START_BYTES: usize = 8;
const SLOT_BYTES: usize = 1 + START_BYTES;
/// The tags between these two are one more than the length of the value.
pub const ABSENT: u8 = 0;
const LONG: u8 = START_BYTES as u8 + 2;

pub fn slot_of(qualifier: u32) -> Option<usize> {
    (qualifier.is_multiple_of(2) && qualifier / 2 < SLOTS).then_some(qualifier as usize / 2)
}

/// Where a slot's tag is in its cell.
pub fn offset_of(slot: usize) -> usize {
    1 + slot * SLOT_BYTES
}

/// Of two values, the greater never has the lesser start.
pub fn start_of(value: &[u8]) -> [u8; START_BYTES] {
    let (mut start, length) = ([0; START_BYTES], value.len().min(START_BYTES));
    start[..length].copy_from_slice(&value[..length]);
    start
}

/// Holds its buffers from row to row.
#[derive(Default)]
pub struct Packer {
    bytes: Vec<u8>,
    families: Vec<([u8; 1], Range<usize>)>,
    rest: RowBuilder,
}

impl Packer {
    pub fn put(&mut self, out: &mut Mutations, key: &[u8], version: Version, row: Option<RowRef>) {
        out.put(key, self.cells(version, row));
    }

    fn cells(&mut self, version: Version, row: Option<RowRef>) -> impl Iterator<Item = Cell<'_>> {
        self.bytes.clear();
        self.families.clear();
        match row {
            None => self.families.push(([0], 0..0)),
            Some(row) => {
                let (mut cells, mut next) = (row.cells().peekable(), Some(0));
                while let Some(family) = next {
                    let own = std::iter::from_fn(|| cells.next_if(|(id, _)| id.family == family));
                    self.pack_family(family, own);
                    next = cells.peek().map(|(id, _)| id.family);
                }
            }
        }
        let bytes = &self.bytes;
        self.families.iter().map(move |(qualifier, place)| Cell {
            family: DATA_FAMILY,
            qualifier,
            timestamp: version.0,
            value: &bytes[place.clone()],
        })
    }

    fn pack_family<'a>(&mut self, family: u8, cells: impl Iterator<Item = (ColumnId, &'a [u8])>) {
        let first = self.bytes.len();
        self.bytes.push(0);
        self.rest.clear();
        for (ColumnId { qualifier, .. }, value) in cells {
            let (slot, is_long) = (slot_of(qualifier), value.len() > START_BYTES);
            if let Some(slot) = slot {
                self.bytes[first] = slot as u8 + 1;
                self.bytes.resize(first + offset_of(slot), ABSENT);
                self.bytes.push(if is_long { LONG } else { value.len() as u8 + 1 });
                self.bytes.extend_from_slice(&start_of(value));
            }
            if slot.is_none() || is_long {
                self.rest.push(ColumnId { family: 0, qualifier }, value);
            }
        }
        self.bytes.extend_from_slice(self.rest.row().bytes());
        self.families.push(([family], first..self.bytes.len()));
    }
}

/// The version of a row, and the row unless it is deleted. One that HBase lacks has version 0.
/// `None` means that the cells are not ours.
pub fn unpack<'a, 'b>(
    mut cells: impl Iterator<Item = Cell<'a>>,
    out: &'b mut RowBuilder,
) -> Option<(Version, Option<RowRef<'b>>)> {
    let Some(first) = cells.next() else { return Some((Version(0), None)) };
    let version = (first.qualifier == [0]).then_some(Version(first.timestamp))?;
    if first.value.is_empty() {
        return Some((version, None));
    }
    out.clear();
    unpack_family(0, first.value, out)?;
    let mut previous = 0;
    for cell in cells.filter(|cell| cell.timestamp == version.0) {
        let &[family] = cell.qualifier else { return None };
        (family > std::mem::replace(&mut previous, family)).then_some(())?;
        unpack_family(family, cell.value, out)?;
    }
    Some((version, Some(out.row())))
}

fn unpack_family(family: u8, cell: &[u8], out: &mut RowBuilder) -> Option<()> {
    let (&count, cell) = cell.split_first()?;
    let (slots, rest) = cell.split_at_checked(usize::from(count) * SLOT_BYTES)?;
    let mut rest = RowRef::from_bytes(rest).cells().peekable();
    let mut least = 0;
    let mut push = |qualifier: u32, value| {
        let is_rising = std::mem::replace(&mut least, u64::from(qualifier) + 1) <= qualifier.into();
        is_rising.then(|| out.push(ColumnId { family, qualifier }, value))
    };
    for (slot, bytes) in slots.chunks_exact(SLOT_BYTES).enumerate() {
        let qualifier = slot as u32 * 2;
        while let Some((id, value)) = rest.next_if(|(id, _)| id.qualifier < qualifier) {
            push(id.qualifier, value)?;
        }
        let value = match bytes[0] {
            ABSENT => continue,
            LONG => rest.next_if(|(id, _)| id.qualifier == qualifier)?.1,
            tag => bytes.get(1..tag.into())?,
        };
        push(qualifier, value)?;
    }
    rest.try_for_each(|(id, value)| push(id.qualifier, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_that_do_not_rise_are_not_ours() {
        let cell = |qualifier, value| Cell { family: DATA_FAMILY, qualifier, timestamp: 1, value };
        let is_ours = |cells: &[_]| unpack(cells.iter().copied(), &mut <_>::default()).is_some();
        assert!(is_ours(&[cell(&[0], &[0, 1, 0, 3, 0]), cell(&[1], &[0])]));
        assert!(!is_ours(&[cell(&[0], &[0, 1, 0, 1, 0])]));
        assert!(!is_ours(&[cell(&[0], &[0]), cell(&[0], &[0])]));
    }

    #[test]
    fn rows_come_back_whole_and_damaged_cells_never_panic() {
        let (mut packer, mut out) = (Packer::default(), RowBuilder::default());
        for seed in 0..2000 {
            let (mut random, mut row) = (fastrand::Rng::with_seed(seed), RowBuilder::default());
            for family in [0, 1, 255] {
                for qualifier in [0, 1, 2, 6, 7, 62, 64, u32::MAX] {
                    if random.u8(..4) == 0 {
                        let value = vec![random.u8(..2); random.usize(..12)];
                        row.push(ColumnId { family, qualifier }, &value);
                    }
                }
            }
            let row = (seed % 10 > 0).then(|| row.row());
            let cells: Vec<_> = packer.cells(Version(7), row).collect();
            assert_eq!(unpack(cells.iter().copied(), &mut out), Some((Version(7), row)), "{seed}");

            let mut value = cells[0].value.to_vec();
            value.insert(random.usize(..=value.len()), random.u8(..));
            unpack([Cell { value: &value, ..cells[0] }].into_iter(), &mut out);
        }
    }
}
