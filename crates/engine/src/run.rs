//! A run: an immutable sequence of blocks of one space, with one version of each key.
//!
//! The manifest describes a run well enough to place it; its block index is read on first use, so
//! that opening a store reads no run at all.

use std::sync::{Arc, OnceLock};

use bennu_kv::{Result, Version};
use foldhash::HashMap;

use crate::{
    block::{Block, Caching, Keys, OpenBlock, decode_strings},
    cache::Cache,
    codec::{Extent, Input, Put},
    folder::{Folder, RunFile},
};

pub struct Run {
    pub file: Arc<RunFile>,
    pub summary: Summary,
    /// The version of every row, if the run was written before its commit had one.
    linked: OnceLock<Version>,
    index: OnceLock<Index>,
}

#[derive(Default)]
pub struct Summary {
    /// Where the run begins in its file. Extents within the run count from here.
    pub offset: u64,
    /// The last part of the run.
    pub index: Extent,
    /// Tombstones included.
    pub rows: u64,
    pub tombstones: u64,
    pub first: Vec<u8>,
    pub last: Vec<u8>,
}

pub struct Index {
    pub last_keys: Keys,
    blocks: Vec<Entry>,
    first_cache_key: u64,
}

struct Entry {
    header: Extent,
    live_before: u64,
}

impl Index {
    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }
}

/// Opens each run file once, however many runs lie in it.
pub struct OpenFiles {
    pub folder: Arc<Folder>,
    pub files: HashMap<u64, Arc<RunFile>>,
}

impl Run {
    pub fn new(file: Arc<RunFile>, summary: Summary) -> Self {
        Self { file, summary, linked: OnceLock::new(), index: OnceLock::new() }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let Summary { offset, index, rows, tombstones, first, last } = &self.summary;
        out.put_number(self.file.number);
        out.put_number(*offset);
        index.encode(out);
        out.put_number(*rows);
        out.put_number(*tombstones);
        out.put_bytes(first);
        out.put_bytes(last);
        out.put_number(self.linked_version().unwrap_or_default().0);
    }

    pub fn decode_summary(input: &mut Input<'_>, files: &mut OpenFiles) -> Option<Arc<Self>> {
        let number = input.quantity()?;
        let file =
            files.files.entry(number).or_insert_with(|| RunFile::open(&files.folder, number));
        let summary = Summary {
            offset: input.quantity()?,
            index: Extent::decode(input)?,
            rows: input.quantity()?,
            tombstones: input.quantity()?,
            first: input.bytes()?.to_vec(),
            last: input.bytes()?.to_vec(),
        };
        (summary.tombstones <= summary.rows && summary.first <= summary.last).then_some(())?;
        let run = Self::new(file.clone(), summary);
        match input.quantity()? {
            0 => {}
            version => run.link(Version(version)),
        }
        Some(Arc::new(run))
    }

    pub fn link(&self, version: Version) {
        self.linked.get_or_init(|| version);
    }

    pub fn linked_version(&self) -> Option<Version> {
        self.linked.get().copied()
    }

    pub fn bytes(&self) -> u64 {
        self.summary.index.offset + u64::from(self.summary.index.length)
    }

    pub fn live_rows(&self) -> u64 {
        self.summary.rows - self.summary.tombstones
    }

    pub fn cache(&self) -> &Cache {
        &self.file.folder.cache
    }

    /// Reads, verifies and decodes a part of the run.
    pub fn decode<T>(
        &self,
        extent: Extent,
        decode: impl FnOnce(Vec<u8>) -> Option<T>,
    ) -> Result<T> {
        self.file.decode(self.summary.offset, extent, decode)
    }

    #[inline]
    pub fn index(&self) -> Result<&Index> {
        self.index.get().map_or_else(|| self.read_index(), Ok)
    }

    #[cold]
    fn read_index(&self) -> Result<&Index> {
        let file = self.file.file()?;
        let index = self.decode(self.summary.index, |bytes| {
            let input = &mut Input(&bytes);
            if let Err(error) = file.check_format(input.u32()?) {
                return Some(Err(error));
            }
            let mut live = 0;
            let blocks = input.list(|input| {
                let entry = Entry { header: Extent::decode(input)?, live_before: live };
                live += u64::from(input.number::<u16>()?);
                Some(entry)
            });
            let blocks = blocks.filter(|blocks| !blocks.is_empty())?;
            let last_keys = Keys::checked(decode_strings(input, blocks.len(), None)?)?;
            let Summary { first, last, .. } = &self.summary;
            let ends_agree =
                **first <= *last_keys.get(0) && last == last_keys.get(blocks.len() - 1);
            (ends_agree && live == self.live_rows()).then_some(())?;
            let first_cache_key = self.cache().reserve_keys(blocks.len());
            Some(Ok(Index { last_keys, blocks, first_cache_key }))
        })??;
        Ok(self.index.get_or_init(|| index))
    }

    /// The live rows in the blocks before `block`, which may be one past the last.
    pub fn live_before(&self, block: usize) -> Result<u64> {
        Ok(self.index()?.blocks.get(block).map_or(self.live_rows(), |entry| entry.live_before))
    }

    #[inline]
    pub fn open_block(self: &Arc<Self>, number: usize, caching: Caching) -> Result<OpenBlock> {
        let index = self.index()?;
        let key = (caching == Caching::Use).then_some(index.first_cache_key + number as u64);
        let block = match key.and_then(|key| self.cache().get(key)) {
            Some(block) => block,
            None => {
                let block = Arc::new(self.decode(index.blocks[number].header, |header| {
                    Block::decode(header).filter(|block| self.is_in_place(block, index, number))
                })?);
                if let Some(key) = key {
                    self.cache().insert(key, &block);
                }
                block
            }
        };
        Ok(OpenBlock::of_run(block, self.clone(), key))
    }

    /// Searches and merges rely on a block's being where the index says.
    fn is_in_place(&self, block: &Block, index: &Index, number: usize) -> bool {
        let begins_well = match number.checked_sub(1) {
            None => block.first_key() == self.summary.first,
            Some(before) => block.first_key() > index.last_keys.get(before),
        };
        begins_well && block.last_key() == index.last_keys.get(number)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if let Some(index) = self.index.get() {
            let keys = index.first_cache_key..;
            keys.take(index.blocks()).for_each(|key| self.cache().remove(key));
        }
    }
}
