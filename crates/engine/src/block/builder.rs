//! Collects rising rows as columns, and turns them into a block on disk or in memory.

use std::sync::OnceLock;

use bennu_kv::{Cells, ColumnId, Result, RowRef};

use super::{
    BOUND_BYTES, Block, Column, Keys, Mask, OpenBlock, Stored, chunk::Chunk, encode::Encoder,
    key_hash,
};
use crate::codec::{Extent, Put};

/// A block of wide rows ends early, so that reading one row does not decode megabytes.
const BLOCK_BYTES: usize = 128 << 10;
const BLOOM_BITS_PER_KEY: usize = 10;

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
        self.push_only(key, row, |_| true);
    }

    /// Adds a row for [`BlockBuilder::into_block`], without its version or unwanted cells.
    #[inline]
    pub fn push_only(
        &mut self,
        key: &[u8],
        row: Option<RowRef<'_>>,
        is_wanted: impl Fn(ColumnId) -> bool,
    ) {
        let (position, mut next) = (self.rows(), 0);
        if row.is_none() {
            self.tombstones.insert(position);
        }
        for (id, value) in row.unwrap_or_default().cells().filter(|(id, _)| is_wanted(*id)) {
            self.column(id, position, &mut next).push(Some(value));
            self.bytes += value.len();
        }
        self.keys.push(Some(key));
        self.bytes += key.len();
    }

    /// Copies rows of another block, a column at a time.
    pub fn copy(&mut self, block: &OpenBlock, rows: &[u16]) -> Result<()> {
        let (position, mut next) = (self.rows(), 0);
        for column in &block.columns {
            let cells = self.column(column.id, position, &mut next);
            let before = cells.data().len();
            block.gather_column(column, rows, cells)?;
            self.bytes += cells.data().len().saturating_sub(before);
        }
        for (index, &row) in rows.iter().enumerate() {
            if block.is_tombstone(row.into()) {
                self.tombstones.insert(position + index);
            }
        }
        let before = self.keys.data().len();
        block.gather_keys(rows, &mut self.keys)?;
        self.bytes += self.keys.data().len() - before;
        block.gather_versions(rows, &mut self.versions)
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
            versions: Stored::default(),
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
