//! Writes rising rows as runs of capped size, and finds the files for them.
//!
//! A run is built in memory and appended in one piece. Small runs of any spaces share a file, so
//! that a thousand small tables cost one file and one sync.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use bennu_kv::{Result, RowRef, SpaceId};
use parking_lot::Mutex;

use crate::{
    block::{BlockBuilder, Picked, compare, write_strings},
    codec::{Extent, FORMAT_VERSION, Put},
    folder::{Folder, RunFile},
    run::{Run, Summary},
};

/// The files of one flush, compaction or draft. A file lives only as long as its runs do.
pub struct Output {
    pub folder: Arc<Folder>,
    open: Mutex<BTreeMap<Purpose, Weak<RunFile>>>,
}

/// What shares a file should become obsolete at about the same time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    SmallRuns,
    RunsOf(SpaceId),
    /// What a draft needs only until it ends.
    Scratch,
}

impl Output {
    pub fn new(folder: &Arc<Folder>) -> Self {
        Self { folder: folder.clone(), open: Mutex::default() }
    }

    /// Returns the file and the offset in it.
    pub fn append(&self, purpose: Purpose, bytes: &[u8]) -> Result<(Arc<RunFile>, u64)> {
        let run_bytes = self.folder.limits.run_bytes;
        let mut open = self.open.lock();
        let slot = open.entry(purpose).or_default();
        let file = match slot.upgrade().filter(|file| file.size() < run_bytes as u64 / 2) {
            Some(file) => file,
            None => RunFile::create(&self.folder)?,
        };
        *slot = Arc::downgrade(&file);
        drop(open);
        let offset = file.append(bytes)?;
        Ok((file, offset))
    }

    /// Makes these runs, which were written here, and the names of their files durable.
    pub fn sync<'a>(&self, runs: impl Iterator<Item = &'a Arc<Run>>) -> Result<()> {
        let files: BTreeMap<u64, &RunFile> =
            runs.map(|run| (run.file.number, &*run.file)).collect();
        for file in files.values() {
            file.file()?.sync()?;
        }
        if files.is_empty() { Ok(()) } else { self.folder.sync() }
    }
}

pub struct RunWriter<'a> {
    output: &'a Output,
    space: SpaceId,
    block_rows: usize,
    block: BlockBuilder,
    /// The blocks of the current run.
    bytes: Vec<u8>,
    /// Each block's entry in the index, and its last key.
    entries: Vec<u8>,
    last_keys: Vec<Vec<u8>>,
    summary: Summary,
    finished: Vec<Arc<Run>>,
}

impl<'a> RunWriter<'a> {
    pub fn new(output: &'a Output, space: SpaceId) -> Self {
        Self {
            output,
            space,
            block_rows: output.folder.limits.block_rows,
            block: BlockBuilder::default(),
            bytes: Vec::new(),
            entries: Vec::new(),
            last_keys: Vec::new(),
            summary: Summary::default(),
            finished: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], version: u64, row: Option<RowRef<'_>>) -> Result<()> {
        self.block.push(key, version, row);
        self.end_block_if_full()
    }

    pub fn room_in_block(&self) -> usize {
        self.block_rows - self.block.rows()
    }

    /// Copies at most [`RunWriter::room_in_block`] rows.
    pub fn copy(&mut self, picked: &Picked<'_>) -> Result<()> {
        self.block.copy(picked)?;
        self.end_block_if_full()
    }

    #[inline]
    fn end_block_if_full(&mut self) -> Result<()> {
        if self.room_in_block() == 0 || self.block.has_enough_bytes() {
            self.end_block();
            if self.bytes.len() >= self.output.folder.limits.run_bytes {
                self.end_run()?;
            }
        }
        Ok(())
    }

    fn end_block(&mut self) {
        let (rows, tombstones) = (self.block.rows(), self.block.tombstones());
        if rows == 0 {
            return;
        }
        // A run out of order would give wrong answers for good; this fails only its writer.
        let keys = self.last_keys.last().map(Vec::as_slice).into_iter();
        let keys = keys.chain((0..rows).map(|row| self.block.key(row)));
        assert!(keys.is_sorted_by(|a, b| compare(a, b).is_lt()), "the keys of a run rise strictly");
        if self.last_keys.is_empty() {
            self.summary.first = self.block.key(0).to_vec();
        }
        self.last_keys.push(self.block.key(rows - 1).to_vec());
        self.summary.rows += rows as u64;
        self.summary.tombstones += tombstones as u64;
        self.block.write(&mut self.bytes).encode(&mut self.entries);
        self.entries.put_size(rows - tombstones);
    }

    fn end_run(&mut self) -> Result<()> {
        let Some(last) = self.last_keys.last().cloned() else { return Ok(()) };
        let index_start = self.bytes.len();
        self.bytes.put_u32(FORMAT_VERSION);
        self.bytes.put_size(self.last_keys.len());
        self.bytes.append(&mut self.entries);
        let keys = self.last_keys.iter().map(Vec::as_slice);
        write_strings(keys, &mut Vec::new(), &mut Vec::new(), &mut self.bytes);

        let index = Extent::of_tail(&self.bytes, index_start);
        let is_small = self.bytes.len() < self.output.folder.limits.run_bytes / 64;
        let purpose = if is_small { Purpose::SmallRuns } else { Purpose::RunsOf(self.space) };
        let (file, offset) = self.output.append(purpose, &self.bytes)?;
        let summary = Summary { offset, index, last, ..std::mem::take(&mut self.summary) };
        self.finished.push(Arc::new(Run::new(file, summary)));
        self.bytes.clear();
        self.last_keys.clear();
        Ok(())
    }

    /// The runs, rising and not yet synced.
    pub fn finish(mut self) -> Result<Vec<Arc<Run>>> {
        self.end_block();
        self.end_run()?;
        Ok(self.finished)
    }
}
