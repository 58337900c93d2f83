//! Collects rising rows as columns, and turns them into a block on disk or in memory.

use std::sync::OnceLock;

use bennu_kv::{Cells, ColumnId, Result, RowRef};
use smallvec::SmallVec;

use super::{
    BOUND_BYTES, Block, Column, Keys, Mask, OpenBlock, Picked, Stored, chunk::Chunk,
    encode::Encoder, key_hash,
};
use crate::codec::{Extent, Put};

/// A block of wide rows ends early, so that reading one row does not decode megabytes.
const BLOCK_BYTES: usize = 128 << 10;
const BLOOM_BITS_PER_KEY: usize = 10;

/// Brings scattered rows into the processor's cache before they are pushed. Touched in a tight
/// loop, they are all fetched at once.
#[inline]
pub fn fetch<'a>(rows: impl Iterator<Item = &'a [u8]>) {
    for bytes in rows {
        std::hint::black_box((bytes.first().copied(), bytes.last().copied()));
    }
}

#[derive(Default)]
pub struct BlockBuilder {
    keys: Cells,
    versions: Cells,
    tombstones: Mask,
    /// Rising. A column's cells may end before the last row.
    columns: Vec<(ColumnId, Cells)>,
    bytes: usize,
    encoder: Encoder,
    encoded: Vec<u8>,
}

impl BlockBuilder {
    pub fn rows(&self) -> usize {
        self.keys.len()
    }

    pub fn has_enough_bytes(&self) -> bool {
        self.bytes >= BLOCK_BYTES
    }

    pub fn tombstones(&self) -> usize {
        self.tombstones.count(&(0..self.rows()))
    }

    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.get(row).unwrap_or_default()
    }

    /// The cells of a column, padded to `rows`. Columns before `*next` are known to be lesser.
    #[inline]
    fn column(&mut self, id: ColumnId, rows: usize, next: &mut usize) -> &mut Cells {
        while self.columns.get(*next).is_some_and(|(other, _)| *other < id) {
            *next += 1;
        }
        if self.columns.get(*next).is_none_or(|(other, _)| *other != id) {
            self.columns.insert(*next, (id, Cells::default()));
        }
        let cells = &mut self.columns[*next].1;
        *next += 1;
        if cells.len() < rows {
            cells.extend_absent(rows - cells.len());
        }
        cells
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], version: u64, row: Option<RowRef<'_>>) {
        self.versions.push(Some(&version.to_be_bytes()));
        self.push_cells(key, row.map(RowRef::cells));
    }

    /// Adds a row, or a tombstone, without the version that only [`BlockBuilder::write`] needs.
    #[inline]
    pub fn push_cells<'a>(
        &mut self,
        key: &[u8],
        cells: Option<impl Iterator<Item = (ColumnId, &'a [u8])>>,
    ) {
        let (position, mut next) = (self.rows(), 0);
        self.keys.push(Some(key));
        self.bytes += key.len();
        let Some(cells) = cells else { return self.tombstones.insert(position) };
        for (id, value) in cells {
            self.column(id, position, &mut next).push(Some(value));
            self.bytes += value.len();
        }
    }

    /// Copies rows of other blocks, a column at a time.
    pub fn copy(&mut self, picked: &Picked<'_>) -> Result<()> {
        let (position, mut next) = (self.rows(), 0);
        let mut ids: SmallVec<[ColumnId; 16]> =
            picked.blocks().flat_map(|block| block.ids.iter().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        for id in ids {
            let cells = self.column(id, position, &mut next);
            picked.copy(cells, |block, rows, out| block.gather_column(id, rows, out))?;
        }
        if picked.blocks().any(|block| block.tombstones.is_some()) {
            let mut tombstones = Cells::default();
            picked.copy(&mut tombstones, OpenBlock::gather_tombstones)?;
            let rows = (position..).zip(tombstones.iter()).filter(|(_, cell)| cell.is_some());
            rows.for_each(|(row, _)| self.tombstones.insert(row));
        }
        picked.copy(&mut self.keys, OpenBlock::gather_keys)?;
        let columns = self.columns.iter().map(|(_, cells)| cells.data().len());
        self.bytes = self.keys.data().len() + columns.sum::<usize>();
        picked.copy(&mut self.versions, OpenBlock::gather_versions)
    }

    fn complete_columns(&mut self) {
        let rows = self.rows();
        self.columns.retain_mut(|(_, cells)| {
            cells.extend_absent(rows - cells.len());
            cells.presence().is_none_or(|present| present.contains(&true))
        });
    }

    /// Appends the chunks and then the header to a run, and returns the extent of the header.
    pub fn write(&mut self, run: &mut Vec<u8>) -> Extent {
        self.complete_columns();
        let (rows, mut header) = (self.rows(), Vec::new());
        header.put_size(rows);
        header.put_bytes(self.key(0));
        header.put_bytes(self.key(rows - 1));
        let Self { keys, versions, tombstones, columns, encoder, encoded, .. } = self;
        put_mask(Some(&*tombstones).filter(|mask| !mask.is_empty()), rows, &mut header);

        let mut bloom = sbbf_rs_safe::Filter::new(BLOOM_BITS_PER_KEY, rows);
        for key in keys.iter().flatten() {
            bloom.insert_hash(key_hash(key));
        }
        put_chunk(bloom.as_bytes(), None, run, &mut header);
        encoder.encode_keys(keys, encoded);
        compress_chunk(encoded, run, &mut header);
        encoder.encode(versions, encoded);
        compress_chunk(encoded, run, &mut header);

        header.put_size(columns.len());
        for (id, cells) in columns {
            header.push(id.family);
            header.put_number(id.qualifier.into());
            for bound in encoder.encode(cells, encoded) {
                header.put_bytes(&bound[..bound.len().min(BOUND_BYTES)]);
            }
            put_mask(cells.presence().map(Mask::from_flags).as_ref(), rows, &mut header);
            compress_chunk(encoded, run, &mut header);
            cells.clear();
        }
        keys.clear();
        versions.clear();
        (self.tombstones, self.bytes) = (Mask::default(), 0);

        let start = run.len();
        run.extend_from_slice(&header);
        Extent::of_tail(run, start)
    }

    /// A block that has no file behind it, so that a memtable is scanned like a run.
    pub fn into_block(mut self) -> Block {
        self.complete_columns();
        let rows = self.rows();
        let (first, last) = (self.key(0), self.key(rows - 1));
        let header = [first, last, &[u8::MAX; BOUND_BYTES]].concat();
        let (first_end, last_end) = (first.len() as u32, (first.len() + last.len()) as u32);
        let column = |(id, cells): (ColumnId, Cells)| Column {
            id,
            least: 0..0,
            greatest: last_end..header.len() as u32,
            present: cells.presence().map(|flags| Box::new(Mask::from_flags(flags))),
            chunk: Stored { decoded: OnceLock::from(Chunk::Strings(cells)), ..Stored::default() },
        };
        Block {
            rows,
            first: 0..first_end,
            last: first_end..last_end,
            tombstones: (!self.tombstones.is_empty()).then(|| Box::new(self.tombstones)),
            bloom: Stored::default(),
            keys: Stored { decoded: OnceLock::from(Keys::new(self.keys)), ..Stored::default() },
            versions: match self.versions.len() == rows {
                true => {
                    Stored { decoded: Chunk::Strings(self.versions).into(), ..Stored::default() }
                }
                false => Stored::default(),
            },
            ids: self.columns.iter().map(|(id, _)| *id).collect(),
            columns: self.columns.into_iter().map(column).collect(),
            header,
            decoded_bytes: 0.into(),
        }
    }
}

fn put_mask(mask: Option<&Mask>, rows: usize, header: &mut Vec<u8>) {
    header.push(mask.is_some().into());
    if let Some(mask) = mask {
        mask.encode(rows, header);
    }
}

fn put_chunk(bytes: &[u8], expands_to: Option<usize>, run: &mut Vec<u8>, header: &mut Vec<u8>) {
    let start = run.len();
    run.extend_from_slice(bytes);
    Extent::of_tail(run, start).encode(header);
    header.put_size(expands_to.unwrap_or(0));
}

/// Stores a chunk through LZ4 if that saves an eighth, and empties `encoded`.
fn compress_chunk(encoded: &mut Vec<u8>, run: &mut Vec<u8>, header: &mut Vec<u8>) {
    let compressed = (encoded.len() >= 64).then(|| lz4_flex::block::compress(encoded));
    match compressed.filter(|compressed| compressed.len() <= encoded.len() / 8 * 7) {
        Some(compressed) => put_chunk(&compressed, Some(encoded.len()), run, header),
        None => put_chunk(encoded, None, run, header),
    }
    encoded.clear();
}
