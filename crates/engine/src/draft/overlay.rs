//! A draft's writes as layers that can be read. A copy is cheap and sees no later writes.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bennu_kv::{Error, Result, RowRef, SpaceId, StoredRow};

use super::part::Part;
use crate::{
    level::Level,
    memtable::Memtable,
    tree::{Content, SpaceMap},
    view::{Found, get_from_level, get_from_memtable},
};

/// This many parts of one tier are merged into one of the next.
const MERGED_PARTS: usize = 8;

#[derive(Clone, Default)]
pub struct Overlay {
    pub(super) spaces: SpaceMap<Space>,
    /// The number of the last write that is seen. The first is 1.
    pub writes: u64,
    /// Set if a rollback could not read back what it had to keep.
    failure: Option<Error>,
}

#[derive(Clone, Default)]
pub(super) struct Space {
    /// Oldest first.
    pub parts: Arc<Vec<Arc<Part>>>,
    /// Newer than all parts, with the number of its first write.
    pub active: Option<(u64, Arc<Memtable>)>,
}

impl Space {
    /// Oldest first.
    pub fn levels(&self, is_wanted: impl Fn(&Part) -> bool) -> Result<Vec<Level>> {
        let levels = self.parts.iter().filter(|part| is_wanted(part)).map(|part| part.level());
        Ok(Level::coalesce(levels.collect::<Result<Vec<_>>>()?.into_iter().flatten()))
    }

    /// Where the newest parts begin, if they are due for a merge. A rollback cannot take a merged
    /// part apart, so they must all follow the last mark.
    pub fn first_to_merge(&self, last_mark: u64) -> Option<usize> {
        let start = self.parts.len().checked_sub(MERGED_PARTS)?;
        let parts = &self.parts[start..];
        let is_due = *parts[0].writes.start() > last_mark
            && parts.iter().all(|part| part.tier == parts[0].tier)
            && parts.iter().any(|part| part.is_in_use.load(Relaxed));
        is_due.then_some(start)
    }

    fn note_use(&self) {
        if let Some(newest) = self.parts.last() {
            newest.is_in_use.store(true, Relaxed);
        }
    }

    fn roll_back_to(&mut self, last: u64) -> Result<()> {
        self.active.take_if(|(first, _)| *first > last);
        if let Some((_, memtable)) = &self.active {
            memtable.write().undo_after(last);
        }
        while let Some(part) = self.parts.last().filter(|part| *part.writes.end() > last).cloned() {
            Arc::make_mut(&mut self.parts).pop();
            if *part.writes.start() <= last {
                self.active = Some((*part.writes.start(), Arc::new(part.restore(last)?)));
            }
        }
        Ok(())
    }
}

impl Overlay {
    pub(super) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn insert(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) {
        self.writes += 1;
        if let Some((_, memtable)) = self.spaces.get(&space).and_then(|space| space.active.as_ref())
        {
            return memtable.write().insert(key, self.writes, row);
        }
        let memtable = Arc::new(Memtable::undoable());
        memtable.write().insert(key, self.writes, row);
        self.spaces.entry(space).or_default().active = Some((self.writes, memtable));
    }

    pub(super) fn roll_back_to(&mut self, last: u64) {
        for (_, space) in self.spaces.iter_mut() {
            if let Err(error) = space.roll_back_to(last) {
                self.failure = Some(error);
            }
        }
        self.writes = last;
    }

    /// What the active memtables weigh.
    pub(super) fn bytes(&self) -> usize {
        let active = self.spaces.values().filter_map(|space| space.active.as_ref());
        active.map(|(_, memtable)| memtable.read().bytes()).sum()
    }

    /// The layers that may have keys within the bounds, newest first.
    pub fn layers(
        &self,
        space: SpaceId,
        least: &[u8],
        greatest: Option<&[u8]>,
    ) -> Result<Vec<Content>> {
        self.check()?;
        let Some(space) = self.spaces.get(&space) else { return Ok(Vec::new()) };
        space.note_use();
        let levels = space.levels(|part| part.overlaps(least, greatest))?;
        let active = space.active.iter().map(|(_, memtable)| Content::Memory(memtable.clone()));
        Ok(active.chain(levels.into_iter().rev().map(Content::Runs)).collect())
    }

    pub fn get(&self, space: SpaceId, key: &[u8]) -> Result<Found> {
        self.check()?;
        let Some(space) = self.spaces.get(&space) else { return Ok(None) };
        space.note_use();
        let mut found = space
            .active
            .as_ref()
            .and_then(|(_, memtable)| get_from_memtable(memtable, self.writes, key));
        let mut parts = space.parts.iter().rev().filter(|part| part.overlaps(key, Some(key)));
        while found.is_none()
            && let Some(part) = parts.next()
        {
            found = part.level()?.map_or(Ok(None), |level| get_from_level(level, key, false))?;
        }
        Ok(found.map(|row| row.map(|row| StoredRow { version: StoredRow::UNCOMMITTED, ..row })))
    }
}
