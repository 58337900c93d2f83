//! The uncommitted writes of one transaction.
//!
//! The first few writes are only appended to the commit's record, which is all that a short
//! statement needs. Further ones go to a memtable for each space, and from there, like loads, to
//! runs that the commit links. Writes, loads and discards are numbered, and a mark is a number.

mod overlay;
mod part;

use std::{
    collections::VecDeque,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
};

use async_trait::async_trait;
use bennu_kv::{
    Draft, Mark, Reader, Result, RowBuffer, RowRef, Snapshot, SpaceId, StorageId, StoredRow,
    Version, check_sizes,
};
pub use overlay::Overlay;
use part::{Part, Unwritten};
use tokio::sync::oneshot;

use crate::{
    background,
    commit::{Commit, Writes},
    compaction::Backlog,
    memtable,
    run_writer::Output,
    shared::Shared,
    tree::Discard,
    view::View,
};

/// So few writes are found faster by walking them than by indexing them.
const MAX_UNINDEXED_WRITES: u64 = 16;
const MAX_BACKGROUND_JOBS: usize = 4;

pub struct EngineDraft {
    shared: Arc<Shared>,
    overlay: Overlay,
    /// Writes that are not in the overlay. If there are any, they are all that the draft has.
    unindexed: Writes,
    unindexed_count: u64,
    /// Rising.
    marks: Vec<u64>,
    discards: Vec<(u64, Discard)>,
    /// What the writes in memory weigh, and how much of that the shared count includes.
    bytes: usize,
    counted_bytes: usize,
    output: Option<Arc<Output>>,
    jobs: VecDeque<Job>,
}

/// Parts that a background thread is writing.
struct Job {
    done: oneshot::Receiver<Result<()>>,
    last_write: u64,
    bytes: usize,
}

impl EngineDraft {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            overlay: Overlay::default(),
            unindexed: Writes::default(),
            unindexed_count: 0,
            marks: Vec::new(),
            discards: Vec::new(),
            bytes: 0,
            counted_bytes: 0,
            output: None,
            jobs: VecDeque::new(),
        }
    }

    fn index(&mut self) {
        self.unindexed_count = 0;
        for (space, key, row) in std::mem::take(&mut self.unindexed).iter() {
            self.overlay.insert(space, key, row);
        }
    }

    fn add_part(&mut self, space: SpaceId, first_write: u64, unwritten: Unwritten) -> Weak<Part> {
        let output = self.output.get_or_insert_with(|| Arc::new(Output::new(&self.shared.folder)));
        let writes = first_write..=self.overlay.writes;
        let part = Arc::new(Part::new(space, writes, unwritten, output.clone()));
        Arc::make_mut(&mut self.overlay.spaces.entry(space).or_default().parts).push(part.clone());
        Arc::downgrade(&part)
    }

    fn spill(&mut self, space: SpaceId) -> Option<Weak<Part>> {
        let (first_write, memtable) = self.overlay.spaces.get_mut(&space)?.active.take()?;
        self.bytes -= memtable.read().bytes();
        let next_mark = self.marks.get(self.marks.partition_point(|&mark| mark < first_write));
        let has_mark = next_mark.is_some_and(|&mark| mark < self.overlay.writes);
        Some(self.add_part(space, first_write, Unwritten::Spilled { memtable, has_mark }))
    }

    fn spill_all(&mut self) -> Vec<Weak<Part>> {
        self.index();
        let spaces: Vec<SpaceId> = self.overlay.spaces.keys().copied().collect();
        spaces.into_iter().filter_map(|space| self.spill(space)).collect()
    }

    /// Tells the store what this draft holds in memory, and returns what all drafts do.
    fn count_bytes(&mut self) -> usize {
        let held = self.bytes + self.jobs.iter().map(|job| job.bytes).sum::<usize>();
        let change = held.wrapping_sub(std::mem::replace(&mut self.counted_bytes, held));
        self.shared.draft_bytes.fetch_add(change, Relaxed).wrapping_add(change)
    }

    /// Starts on these parts, and waits for earlier jobs while too many are under way.
    async fn write_in_background(&mut self, parts: Vec<Weak<Part>>, bytes: usize) -> Result<()> {
        let done = background::start("bennu-load", move || {
            parts.iter().filter_map(Weak::upgrade).try_for_each(|part| part.level().map(drop))
        })?;
        self.jobs.push_back(Job { done, last_write: self.overlay.writes, bytes });
        let budget = self.shared.folder.limits.all_drafts_bytes / 2;
        while self.jobs.len() > MAX_BACKGROUND_JOBS || self.count_bytes() > budget {
            let Some(oldest) = self.jobs.front_mut() else { break };
            let outcome = background::answer(&mut oldest.done).await;
            self.jobs.pop_front();
            outcome?;
        }
        self.merge_parts().await
    }

    /// Keeps the parts few in the spaces that the transaction reads. Those of the others are left
    /// to compaction, which the transaction need not wait for.
    async fn merge_parts(&mut self) -> Result<()> {
        let last_mark = self.marks.last().copied().unwrap_or(0);
        for (_, space) in self.overlay.spaces.iter_mut() {
            while let Some(start) = space.first_to_merge(last_mark) {
                let (parts, shared) = (space.parts[start..].to_vec(), self.shared.clone());
                let mut done =
                    background::start("bennu-load", move || Part::merge(&parts, &shared))?;
                let merged = Arc::new(background::answer(&mut done).await?);
                Arc::make_mut(&mut space.parts).splice(start.., [merged]);
            }
        }
        Ok(())
    }

    /// Makes the runs durable. This blocks if there are any.
    fn prepare(&mut self) -> Result<Commit> {
        self.overlay.check()?;
        let (mut links, mut writes) = (Vec::new(), std::mem::take(&mut self.unindexed));
        for (&id, space) in &self.overlay.spaces {
            links.extend(space.levels(|_| true)?.into_iter().map(|level| (id, level)));
            if let Some((_, memtable)) = &space.active {
                memtable.read().newest().for_each(|(key, entry)| writes.push(id, key, entry.row()));
            }
        }
        if let Some(output) = &self.output {
            output.sync(links.iter().flat_map(|(_, level)| level.runs()))?;
        }
        let discards = self.discards.iter().map(|(_, discard)| *discard).collect();
        Ok(Commit { links, writes, discards })
    }
}

impl Drop for EngineDraft {
    fn drop(&mut self) {
        if self.counted_bytes > 0 {
            self.shared.draft_bytes.fetch_sub(self.counted_bytes, Relaxed);
        }
    }
}

#[async_trait]
impl Draft for EngineDraft {
    fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) -> Result<()> {
        check_sizes(key, row)?;
        self.bytes += memtable::weight(key, row);
        if self.overlay.writes == 0 && self.unindexed_count < MAX_UNINDEXED_WRITES {
            self.unindexed.push(space, key, row);
            self.unindexed_count += 1;
        } else {
            self.index();
            self.overlay.insert(space, key, row);
        }
        Ok(())
    }

    async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()> {
        let mut bytes = 0;
        for index in 0..rows.len() {
            check_sizes(rows.key(index), rows.row(index))?;
            bytes += memtable::weight(rows.key(index), rows.row(index));
        }
        // Linking runs takes several syncs and a flush, so a modest draft is better off in the log.
        let limits = &self.shared.folder.limits;
        let fits_log = self.output.is_none() && self.bytes + bytes < limits.logged_commit_bytes / 2;
        if fits_log || bytes < limits.least_load_bytes {
            for index in 0..rows.len() {
                self.write(space, rows.key(index), rows.row(index))?;
            }
            return self.spill_if_large().await;
        }
        self.index();
        let bytes_before = self.bytes + rows.memory_bytes();
        let mut parts = Vec::from_iter(self.spill(space));
        self.overlay.writes += 1;
        parts.push(self.add_part(space, self.overlay.writes, Unwritten::Loaded(rows)));
        self.write_in_background(parts, bytes_before - self.bytes).await
    }

    async fn spill_if_large(&mut self) -> Result<()> {
        let (limits, bytes) = (self.shared.folder.limits, self.bytes);
        if bytes < limits.least_load_bytes {
            return Ok(());
        }
        let is_crowded = self.count_bytes() > limits.all_drafts_bytes;
        if bytes < if is_crowded { limits.draft_bytes / 16 } else { limits.draft_bytes } {
            return Ok(());
        }
        let parts = self.spill_all();
        self.write_in_background(parts, bytes).await
    }

    fn discard(&mut self, storage: StorageId, space: Option<u32>) {
        self.index();
        self.overlay.writes += 1;
        self.discards.push((self.overlay.writes, Discard { storage, space }));
    }

    fn mark(&mut self) -> Mark {
        let last_write = self.overlay.writes + self.unindexed_count;
        if last_write > self.marks.last().copied().unwrap_or(0) {
            self.marks.push(last_write);
        }
        Mark(last_write)
    }

    fn roll_back_to(&mut self, Mark(last_write): Mark) {
        if last_write >= self.overlay.writes + self.unindexed_count {
            return;
        }
        self.index();
        self.overlay.roll_back_to(last_write);
        self.marks.truncate(self.marks.partition_point(|&mark| mark <= last_write));
        self.discards.retain(|(number, _)| *number <= last_write);
        self.jobs.retain(|job| job.last_write <= last_write);
        self.bytes = self.overlay.bytes();
        self.count_bytes();
    }

    fn reader(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        self.index();
        let View { version, tree, .. } = View::of(snapshot);
        Arc::new(View {
            version: *version,
            tree: tree.clone(),
            overlay: Some(self.overlay.clone()),
        })
    }

    async fn get(
        &self,
        snapshot: &Snapshot,
        space: SpaceId,
        key: &[u8],
    ) -> Result<Option<StoredRow>> {
        let own = self.unindexed.iter().filter(|write| write.0 == space && write.1 == key).last();
        if let Some((_, _, row)) = own {
            return Ok(
                row.map(|row| StoredRow { version: StoredRow::UNCOMMITTED, row: row.to_row() })
            );
        }
        match self.overlay.get(space, key)? {
            Some(row) => Ok(row),
            None => View::of(snapshot).get_committed(space, key),
        }
    }

    async fn commit(mut self: Box<Self>) -> Result<Version> {
        let (reply, mut answer) = oneshot::channel();
        let is_large = self.bytes > self.shared.folder.limits.logged_commit_bytes;
        if !is_large && self.output.is_none() {
            let commit = self.prepare()?;
            self.shared.queue.submit(commit, reply);
            drop(self);
        } else {
            background::spawn("bennu-load", move || {
                if is_large {
                    self.marks.clear();
                    self.spill_all();
                }
                self.shared.work_off_backlog(Backlog::All);
                match self.prepare() {
                    Ok(commit) => self.shared.queue.submit(commit, reply),
                    Err(error) => drop(reply.send(Err(error))),
                }
            })?;
        }
        background::answer(&mut answer).await
    }
}
