//! A block in use: it knows its run, and so can read the chunks that are still missing.
//!
//! The cache holds bare blocks, so that being cached keeps no file alive.

use std::{
    cmp::Ordering,
    hint::black_box,
    ops::Deref,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bennu_kv::{Cells, ColumnId, Result, RowBuilder, StoredRow, Version};
use smallvec::SmallVec;

use super::{
    Block, Column, Keys, Stored,
    chunk::{Chunk, MAX_NUMBER_WIDTH},
    compare, key_hash,
    keys::word_at,
};
use crate::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    Use,
    /// For compaction, which must not push out what readers need, and must check the file itself.
    Bypass,
}

pub struct OpenBlock {
    block: Arc<Block>,
    /// `None` for a block made from a memtable, which has all that will be asked of it.
    run: Option<Arc<Run>>,
    cache_key: Option<u64>,
}

impl Deref for OpenBlock {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        &self.block
    }
}

impl OpenBlock {
    pub fn of_run(block: Arc<Block>, run: Arc<Run>, cache_key: Option<u64>) -> Self {
        Self { block, run: Some(run), cache_key }
    }

    pub fn in_memory(block: Block) -> Self {
        Self { block: Arc::new(block), run: None, cache_key: None }
    }

    /// `decode` also returns how much memory its result takes.
    #[cold]
    fn read<'a, T>(
        &self,
        stored: &'a Stored<T>,
        decode: impl FnOnce(&[u8]) -> Option<(usize, T)>,
    ) -> Result<&'a T> {
        let run = self.run.as_ref().expect("a block in memory has its chunks");
        let (size, value) = run.decode(stored.extent, |bytes| match stored.expands_to {
            0 => decode(&bytes),
            length => decode(&lz4_flex::block::decompress(&bytes, length as usize).ok()?),
        })?;
        let value = stored.decoded.get_or_init(|| {
            self.decoded_bytes.fetch_add(size, Relaxed);
            value
        });
        if let Some(key) = self.cache_key {
            run.cache().reweigh(key, &self.block);
        }
        Ok(value)
    }

    #[inline]
    pub fn keys(&self) -> Result<&Keys> {
        if let Some(keys) = self.block.keys.decoded.get() {
            return Ok(keys);
        }
        self.read(&self.block.keys, |bytes| {
            let cells = match Chunk::decode(bytes, self.rows, None)? {
                Chunk::Strings(cells) => cells,
                chunk => {
                    let mut cells = Cells::default();
                    chunk.gather(&Vec::from_iter(0..self.rows as u16), None, &mut cells);
                    cells
                }
            };
            let (size, keys) = (cells.memory_bytes(), Keys::checked(cells)?);
            let ends = [keys.get(0), keys.get(self.rows - 1)];
            (ends == [self.first_key(), self.last_key()]).then_some((size, keys))
        })
    }

    #[inline]
    fn decoded<'a>(&self, stored: &'a Stored<Chunk>, column: Option<&Column>) -> Result<&'a Chunk> {
        if let Some(chunk) = stored.decoded.get() {
            return Ok(chunk);
        }
        let present = column.and_then(|column| column.present.as_deref());
        self.read(stored, |bytes| {
            Chunk::decode(bytes, self.rows, present).map(|chunk| (chunk.memory_bytes(), chunk))
        })
    }

    #[inline]
    pub(super) fn chunk<'a>(&self, column: &'a Column) -> Result<&'a Chunk> {
        self.decoded(&column.chunk, Some(column))
    }

    /// The key of a row. The first and the last cost no chunk.
    #[inline]
    pub fn key(&self, row: usize) -> Result<&[u8]> {
        Ok(match row {
            0 => self.first_key(),
            _ if row + 1 == self.rows => self.last_key(),
            _ => self.keys()?.get(row),
        })
    }

    /// Where `key` is, or else where it would go. A key outside the block costs no chunk.
    #[inline]
    pub fn position(&self, key: &[u8]) -> Result<Result<usize, usize>> {
        Ok(match (compare(key, self.first_key()), compare(key, self.last_key())) {
            (Ordering::Less, _) => Err(0),
            (Ordering::Equal, _) => Ok(0),
            (_, Ordering::Greater) => Err(self.rows),
            (_, Ordering::Equal) => Ok(self.rows - 1),
            _ => self.keys()?.find(key),
        })
    }

    #[inline]
    pub fn count_before(&self, key: &[u8]) -> Result<usize> {
        Ok(self.position(key)?.unwrap_or_else(|row| row))
    }

    /// The row of `key`. Where it is `likely` to be here and the keys are at hand, the Bloom
    /// filter would only be in the way.
    #[inline]
    pub fn find(&self, key: &[u8], likely: bool) -> Result<Option<usize>> {
        let asks_bloom = !likely || self.block.keys.decoded.get().is_none();
        if asks_bloom && !self.bloom()?.contains_hash(key_hash(key)) {
            return Ok(None);
        }
        Ok(self.keys()?.find(key).ok())
    }

    #[inline]
    fn bloom(&self) -> Result<&sbbf_rs_safe::Filter> {
        if let Some(bloom) = self.block.bloom.decoded.get() {
            return Ok(bloom);
        }
        self.read(&self.block.bloom, |bytes| {
            Some((bytes.len(), sbbf_rs_safe::Filter::from_bytes(bytes)?))
        })
    }

    /// Reads, verifies and decodes every chunk.
    pub fn read_whole(&self) -> Result<()> {
        self.bloom()?;
        self.keys()?;
        self.decoded(&self.versions, None)?;
        self.columns.iter().try_for_each(|column| self.chunk(column).map(drop))
    }

    /// Reads from about where `key` would be, for the sake of the read alone.
    #[inline]
    pub fn touch_key(&self, key: &[u8]) -> u8 {
        let near = self.block.keys.decoded.get().map(|keys| keys.get(keys.guess(key)));
        near.and_then(<[u8]>::last).copied().unwrap_or_default()
    }

    fn linked_version(&self) -> Option<Version> {
        self.run.as_ref().and_then(|run| run.linked_version())
    }

    /// The whole of a row that is not a tombstone.
    pub fn row(&self, row: usize) -> Result<StoredRow> {
        let buffer = &mut [0; MAX_NUMBER_WIDTH];
        let mut builder = RowBuilder::with_capacity(16 * self.columns.len());
        for column in self.columns.iter().filter(|column| column.has(row)) {
            builder.push(column.id, self.chunk(column)?.value(row, buffer));
        }
        let version = match self.linked_version() {
            Some(version) => version,
            None => Version(word_at(self.decoded(&self.versions, None)?.value(row, buffer), 0)),
        };
        Ok(StoredRow { version, row: builder.finish() })
    }

    #[inline]
    pub(super) fn gather_keys(&self, rows: &[u16], out: &mut Cells) -> Result<()> {
        out.extend_from(self.keys()?.cells(), rows.len(), |index| rows[index].into());
        Ok(())
    }

    #[inline]
    pub fn gather_column(&self, id: ColumnId, rows: &[u16], out: &mut Cells) -> Result<()> {
        let Some(column) = self.column(id) else {
            out.extend_absent(rows.len());
            return Ok(());
        };
        let chunk = self.chunk(column)?;
        if let &[row] = rows {
            let (row, buffer) = (row.into(), &mut [0; MAX_NUMBER_WIDTH]);
            out.push(column.has(row).then_some(chunk.value(row, buffer)));
        } else {
            chunk.gather(rows, column.present.as_deref(), out);
        }
        Ok(())
    }

    /// Starts to bring one cell of each of these rows into the processor's cache.
    #[inline]
    pub fn warm<'a>(id: ColumnId, rows: impl Iterator<Item = (&'a Self, u16)>) {
        let chunk =
            |(block, row): (&'a Self, u16)| Some((block.column(id)?.chunk.decoded.get()?, row));
        let chunks: SmallVec<[_; 32]> = rows.filter_map(chunk).collect();
        black_box(chunks.iter().fold(0, |sum, &(chunk, row)| sum ^ chunk.touch(row.into())));
    }

    /// An empty cell for each tombstone.
    pub(super) fn gather_tombstones(&self, rows: &[u16], out: &mut Cells) -> Result<()> {
        rows.iter().for_each(|&row| out.push(self.is_tombstone(row.into()).then_some(&[])));
        Ok(())
    }

    pub(super) fn gather_versions(&self, rows: &[u16], out: &mut Cells) -> Result<()> {
        match self.linked_version() {
            Some(version) => out.extend_fixed(8, rows.len(), None::<fn(usize) -> bool>, |out| {
                out.as_chunks_mut().0.fill(version.0.to_be_bytes());
            }),
            None => self.decoded(&self.versions, None)?.gather(rows, None, out),
        }
        Ok(())
    }
}
