//! Writes of a draft that are on their way to runs, or have arrived: one load, one spill, or
//! a merge of several.
//!
//! A background thread writes a part, unless a reader that needs it gets there first.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use bennu_kv::{Result, RowBuffer, SpaceId};
use parking_lot::Mutex;

use crate::{
    background::thread_failed,
    block::fetch,
    codec::{Extent, Input, Put},
    commit::{put_write, take_write},
    flush::write_out,
    folder::RunFile,
    level::Level,
    memtable::Memtable,
    run_writer::{Output, Purpose, RunWriter},
    scan::Wanted,
    shared::Shared,
};

const FETCH_AHEAD: usize = 128;

pub enum Unwritten {
    Loaded(RowBuffer),
    /// `has_mark` if a rollback may have to undo some of the writes and not others.
    Spilled {
        memtable: Arc<Memtable>,
        has_mark: bool,
    },
}

pub struct Part {
    space: SpaceId,
    /// The numbers, within the draft, between which its writes lie.
    pub writes: RangeInclusive<u64>,
    /// How many merges its rows have been through.
    pub tier: u8,
    /// Whether its space was read while it was the newest part.
    pub is_in_use: AtomicBool,
    least: Vec<u8>,
    greatest: Vec<u8>,
    output: Arc<Output>,
    unwritten: Mutex<Option<Unwritten>>,
    written: OnceLock<Result<Written>>,
}

struct Written {
    level: Option<Level>,
    /// Every single write, where runs have only the last to each key.
    history: Vec<(Arc<RunFile>, Extent)>,
}

impl Part {
    pub fn new(
        space: SpaceId,
        writes: RangeInclusive<u64>,
        unwritten: Unwritten,
        output: Arc<Output>,
    ) -> Self {
        let [least, greatest] = match &unwritten {
            Unwritten::Loaded(rows) => [0, rows.len() - 1].map(|index| rows.key(index).to_vec()),
            Unwritten::Spilled { memtable, .. } => {
                let rows = memtable.read();
                let ends = [rows.newest().next(), rows.newest().next_back()];
                ends.map(|end| end.map(|(key, _)| key.to_vec()).unwrap_or_default())
            }
        };
        let unwritten = Mutex::new(Some(unwritten));
        Self {
            space,
            writes,
            tier: 0,
            is_in_use: false.into(),
            least,
            greatest,
            output,
            unwritten,
            written: OnceLock::new(),
        }
    }

    /// One part for several of a space, oldest first. Rows are rewritten only if they interleave.
    pub fn merge(parts: &[Arc<Self>], shared: &Shared) -> Result<Self> {
        let (oldest, newest) = (&parts[0], &parts[parts.len() - 1]);
        let levels = parts.iter().map(|part| part.level()).collect::<Result<Vec<_>>>()?;
        let mut levels = Level::coalesce(levels.into_iter().flatten());
        let level = if levels.len() > 1 {
            let (levels, wanted) = (levels.into_iter().rev(), Wanted::TombstonesToo);
            Level::new(shared.merge_levels(oldest.space, levels, wanted, &oldest.output)?)
        } else {
            levels.pop()
        };
        Ok(Self {
            space: oldest.space,
            writes: *oldest.writes.start()..=*newest.writes.end(),
            tier: oldest.tier + 1,
            is_in_use: true.into(),
            least: level.as_ref().map_or(&[][..], Level::first_key).to_vec(),
            greatest: level.as_ref().map_or(&[][..], Level::last_key).to_vec(),
            output: oldest.output.clone(),
            unwritten: Mutex::default(),
            written: Ok(Written { level, history: Vec::new() }).into(),
        })
    }

    pub fn overlaps(&self, least: &[u8], greatest: Option<&[u8]>) -> bool {
        *least <= *self.greatest && greatest.is_none_or(|greatest| *self.least <= *greatest)
    }

    /// Blocks until the part is written.
    pub fn level(&self) -> Result<Option<&Level>> {
        Ok(self.written()?.level.as_ref())
    }

    fn written(&self) -> Result<&Written> {
        self.written.get_or_init(|| self.write()).as_ref().map_err(Clone::clone)
    }

    fn write(&self) -> Result<Written> {
        let unwritten = self.unwritten.lock().take();
        // It is gone only if an earlier attempt panicked.
        match unwritten.ok_or_else(thread_failed)? {
            Unwritten::Loaded(rows) => {
                let mut writer = RunWriter::new(&self.output, self.space);
                for index in 0..rows.len() {
                    if index % FETCH_AHEAD == 0 {
                        fetch((index..rows.len()).take(FETCH_AHEAD).map(|ahead| rows.key(ahead)));
                    }
                    writer.push(rows.key(index), 0, rows.row(index))?;
                }
                Ok(Written { level: Level::new(writer.finish()?), history: Vec::new() })
            }
            Unwritten::Spilled { memtable, has_mark } => Ok(Written {
                level: write_out(&memtable, self.space, false, &self.output)?,
                history: if has_mark { self.write_history(&memtable)? } else { Vec::new() },
            }),
        }
    }

    fn write_history(&self, memtable: &Memtable) -> Result<Vec<(Arc<RunFile>, Extent)>> {
        let rows = memtable.read();
        let mut writes: Vec<_> = rows.history().collect();
        writes.sort_unstable_by_key(|(_, entry)| entry.version);
        let (mut pieces, mut bytes) = (Vec::new(), Vec::new());
        for (index, (key, entry)) in writes.iter().enumerate() {
            bytes.put_number(entry.version);
            put_write(&mut bytes, key, entry.row());
            if bytes.len() >= self.output.folder.limits.run_bytes || index + 1 == writes.len() {
                let (file, offset) = self.output.append(Purpose::Scratch, &bytes)?;
                pieces.push((file, Extent { offset, ..Extent::of_tail(&bytes, 0) }));
                bytes.clear();
            }
        }
        Ok(pieces)
    }

    /// The memtable as it was after the write `last`, which must be where a mark was set.
    pub fn restore(&self, last: u64) -> Result<Memtable> {
        let memtable = Memtable::undoable();
        for (file, extent) in &self.written()?.history {
            file.decode(0, *extent, |bytes| {
                let (input, mut rows) = (&mut Input(&bytes), memtable.write());
                while !input.0.is_empty() {
                    let (number, (key, row)) = (input.number()?, take_write(input)?);
                    if number <= last {
                        rows.insert(key, number, row);
                    }
                }
                Some(())
            })?;
        }
        Ok(memtable)
    }
}
