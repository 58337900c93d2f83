//! Flushing: the log moves to a new segment, and all memtables of the old ones become runs.
//!
//! All spaces are flushed together. That keeps one point in the log from which recovery starts,
//! and lets small spaces share a file.

use std::sync::atomic::Ordering::Relaxed;

use bennu_kv::{Result, SpaceId};

use crate::{
    compaction::Backlog,
    folder::Name,
    level::Level,
    manifest::LogStart,
    memtable::Memtable,
    run_writer::{Output, RunWriter},
    shared::Shared,
};

impl Shared {
    /// Settles everything that was committed before the call.
    pub fn flush(&self) -> Result<()> {
        self.flush_from(0)
    }

    /// Stalls the committer while the memtables are full, by making it wait for a flush or do one.
    pub fn make_room(&self) -> Result<()> {
        let full = 2 * self.folder.limits.flush_bytes;
        if self.unflushed_bytes.load(Relaxed) < full {
            return Ok(());
        }
        self.work_off_backlog(Backlog::Flushed);
        self.flush_from(full)
    }

    /// Flushes unless, once an earlier flush has ended, there is less than this to flush.
    fn flush_from(&self, least_bytes: usize) -> Result<()> {
        let _flushing = self.flushing.lock();
        let mut log = self.begun_log()?;
        let bytes = self.unflushed_bytes.load(Relaxed);
        if bytes < least_bytes {
            return Ok(());
        }
        self.folder.check_writable()?;
        log.rotate(&self.folder)?;
        let segment = log.segment;
        drop(log);
        if segment > self.first_segment() {
            self.settle(LogStart { segment, exists: true })?;
            self.unflushed_bytes.fetch_sub(bytes, Relaxed);
            self.counts.flushes.fetch_add(1, Relaxed);
            self.compaction_wanted.raise();
        }
        Ok(())
    }

    /// Leaves no log, if there is room for that, and releases the folder. The committer must have ended.
    pub fn flush_and_release(&self) -> Result<()> {
        let _locks = (self.compacting.lock(), self.flushing.lock());
        let segment = self.log.lock().end();
        let outcome = self.folder.check_writable();
        let outcome = outcome.and_then(|()| self.settle(LogStart { segment, exists: false }));
        self.folder.release();
        match outcome {
            Err(error) if error.is_out_of_room() => {
                tracing::warn!("the last commits stay in the log, for the next start: {error}");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Does away with the segments before `log`, to which nothing is written any more.
    fn settle(&self, log: LogStart) -> Result<()> {
        let (view, output) = (self.view.load_full(), Output::new(&self.folder));
        let mut flushed = Vec::new();
        for (space, layers) in view.tree.spaces() {
            for (index, layer) in layers.iter().enumerate() {
                if let Some(memtable) = layer.memtable().filter(|_| layer.segment < log.segment) {
                    let level = write_out(memtable, space, index + 1 == layers.len(), &output)?;
                    flushed.push((space, &layer.content, level));
                }
            }
        }
        output.sync(flushed.iter().flat_map(|(_, _, level)| level).flat_map(Level::runs))?;
        self.edit(|tree, _| {
            flushed.into_iter().for_each(|(space, old, level)| tree.replace(space, old, level));
        });
        let obsolete = self.first_segment()..log.segment;
        self.write_manifest(Some(log))?;
        obsolete.for_each(|segment| self.folder.remove(Name::Log(segment)));
        Ok(())
    }
}

/// In the oldest layer, a tombstone has nothing to hide and is left out.
pub fn write_out(
    memtable: &Memtable,
    space: SpaceId,
    is_oldest: bool,
    output: &Output,
) -> Result<Option<Level>> {
    let mut writer = RunWriter::new(output, space);
    for (key, entry) in memtable.read().newest() {
        if entry.row().is_some() || !is_oldest {
            writer.push(key, entry.version, entry.row())?;
        }
    }
    writer.finish().map(Level::new)
}
