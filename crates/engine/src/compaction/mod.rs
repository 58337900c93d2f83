//! Compaction: merges settled levels, keeping the newest version of each key.
//!
//! Snapshots keep the runs that they read, so none needs an older version kept for it here. Runs
//! that overlap nothing change levels without being rewritten. What is rewritten is read from the
//! file and verified, so damage fails the job and stays where it is.

mod plan;

use std::{
    cmp::Reverse,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bennu_kv::{Error, Result, SpaceId, Span, StorageId};
pub use plan::Pace;
use plan::{Job, MAX_MERGED_LEVELS, Rewrite};

use crate::{
    block::MAX_BLOCK_ROWS,
    level::Level,
    run::Run,
    run_writer::{Output, RunWriter},
    scan::{Merge, Request, Source, Wanted},
    shared::Shared,
    tree::Content,
};

/// With more settled levels than this in one space, writers wait for compaction.
const BACKLOG_LEVELS: usize = 24;

/// Which levels a writer waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    All,
    /// Not those that a large commit left, which are no fault of the small ones after it.
    Flushed,
}

/// A run, and the place of its level among those of the job.
type Ranked<'a> = (usize, &'a Arc<Run>);

/// A finished job: the runs that now make up its last level.
struct Outcome {
    job: Job,
    kept: Vec<Arc<Run>>,
    written: Vec<Arc<Run>>,
}

impl Shared {
    /// Does the most urgent jobs, and says whether there were any.
    pub fn compact_some(&self, pace: Pace) -> Result<bool> {
        self.compact_spaces_with(1, pace)
    }

    /// Returns when no space has too many levels, or when nothing can be done about it.
    pub fn work_off_backlog(&self, backlog: Backlog) {
        let counts =
            |level: &&&Level| backlog == Backlog::All || level.runs()[0].linked_version().is_none();
        let has_backlog = || {
            let (first_segment, view) = (self.first_segment(), self.view.load_full());
            let spaces = view.tree.settled(first_segment);
            spaces.iter().any(|(_, levels)| levels.iter().filter(counts).count() > BACKLOG_LEVELS)
        };
        while has_backlog() && self.compact_spaces_with(BACKLOG_LEVELS, Pace::Busy).unwrap_or(false)
        {
        }
    }

    fn compact_spaces_with(&self, least_levels: usize, pace: Pace) -> Result<bool> {
        let mut damaged = self.compacting.lock();
        self.check_open()?;
        let limits = &self.folder.limits;
        let jobs: Vec<Job> = {
            // In this order, no memtable of the view can be taken for settled.
            let (first_segment, view) = (self.first_segment(), self.view.load_full());
            let sparse = plan::sparse_files(&view.tree, limits);
            let mut spaces = view.tree.settled(first_segment);
            spaces
                .retain(|(space, levels)| levels.len() >= least_levels && !damaged.contains(space));
            spaces.sort_by_key(|(_, levels)| Reverse(levels.len()));
            let jobs = spaces.iter().filter_map(|(space, levels)| {
                let job = plan::restore_shape(*space, levels, pace, limits);
                job.or_else(|| plan::vacate(*space, levels, &sparse))
            });
            // Small jobs go together, to share a file and a manifest.
            let mut bytes = 0;
            let has_room = |job: &Job| {
                bytes += job.bytes();
                bytes - job.bytes() < limits.run_bytes as u64
            };
            jobs.take_while(has_room).collect()
        };
        if jobs.is_empty() {
            return Ok(false);
        }
        let (output, mut outcomes) = (Output::new(&self.folder), Vec::new());
        for job in jobs {
            let space = job.space;
            match self.execute(job, &output) {
                Err(error @ (Error::Damaged { .. } | Error::UnknownFormat { .. })) => {
                    tracing::error!("storage {} is no longer compacted: {error}", space.storage.0);
                    damaged.insert(space);
                }
                outcome => outcomes.push(outcome?),
            }
        }
        self.install(outcomes, &output)?;
        Ok(true)
    }

    /// Rewrites each space of these storages as one level.
    pub fn compact_fully(&self, storages: &[StorageId]) -> Result<()> {
        self.flush()?;
        let _compacting = self.compacting.lock();
        let first_segment = self.first_segment();
        let mut is_first_round = true;
        loop {
            let (view, output) = (self.view.load_full(), Output::new(&self.folder));
            let mut outcomes = Vec::new();
            for (space, levels) in view.tree.settled(first_segment) {
                if storages.contains(&space.storage) && (is_first_round || levels.len() > 1) {
                    let merged = 0..levels.len().min(MAX_MERGED_LEVELS);
                    let job = Job::whole(space, &levels, merged, Rewrite::Everything);
                    outcomes.push(self.execute(job, &output)?);
                }
            }
            if outcomes.is_empty() {
                return Ok(());
            }
            self.install(outcomes, &output)?;
            is_first_round = false;
        }
    }

    fn execute(&self, job: Job, output: &Output) -> Result<Outcome> {
        let mut runs: Vec<Ranked<'_>> = Vec::new();
        for (rank, (level, taken)) in job.levels.iter().enumerate() {
            runs.extend(level.runs()[taken.clone()].iter().map(|run| (rank, run)));
        }
        runs.sort_by_key(|(_, run)| &run.summary.first);

        // Between two runs that stay as they are, all others are merged in one go.
        let (mut kept, mut written, mut start) = (Vec::new(), Vec::new(), 0);
        let mut reach: Option<&[u8]> = None;
        for (index, &(_, run)) in runs.iter().enumerate() {
            let (first, last) = (&*run.summary.first, &*run.summary.last);
            let is_apart = reach.is_none_or(|reach| reach < first)
                && runs.get(index + 1).is_none_or(|(_, next)| last < &*next.summary.first);
            reach = reach.max(Some(last));
            if is_apart && !self.gains_by_rewrite(run, &job) {
                written.extend(self.merge(&runs[start..index], &job, output)?);
                kept.push(run.clone());
                start = index + 1;
            }
        }
        written.extend(self.merge(&runs[start..], &job, output)?);
        Ok(Outcome { job, kept, written })
    }

    fn gains_by_rewrite(&self, run: &Run, job: &Job) -> bool {
        let limits = &self.folder.limits;
        let is_small = run.summary.rows < 8 * limits.block_rows as u64
            && run.bytes() < limits.run_bytes as u64 / 16;
        let is_asked_for = match &job.also_rewrite {
            Rewrite::Nothing => false,
            Rewrite::InFiles(files) => files.contains(&run.file.number),
            Rewrite::Everything => true,
        };
        is_small || is_asked_for || (job.reaches_oldest && run.summary.tombstones > 0)
    }

    fn merge(&self, runs: &[Ranked<'_>], job: &Job, output: &Output) -> Result<Vec<Arc<Run>>> {
        let levels = (0..job.levels.len()).filter_map(|wanted| {
            let runs = runs.iter().filter(|(rank, _)| *rank == wanted);
            Level::new(runs.map(|(_, run)| Arc::clone(run)).collect())
        });
        let wanted = if job.reaches_oldest { Wanted::Live(None) } else { Wanted::TombstonesToo };
        self.merge_levels(job.space, levels, wanted, output)
    }

    /// `levels` come newest first.
    pub fn merge_levels(
        &self,
        space: SpaceId,
        levels: impl Iterator<Item = Level>,
        wanted: Wanted<'_>,
        output: &Output,
    ) -> Result<Vec<Arc<Run>>> {
        let sources = levels.map(|level| Source::new(Content::Runs(level), 0));
        let mut merge = Merge::new(sources, Request::WHOLE_ROWS);
        let mut writer = RunWriter::new(output, space);
        merge.begin_span();
        while merge.advance(&Span::all(), MAX_BLOCK_ROWS, wanted)?.is_some() {
            self.check_open()?;
            while let Some(picked) = merge.take(writer.room_in_block()) {
                writer.copy(&picked)?;
            }
        }
        writer.finish()
    }

    fn install(&self, outcomes: Vec<Outcome>, output: &Output) -> Result<()> {
        output.sync(outcomes.iter().flat_map(|outcome| &outcome.written))?;
        self.edit(|tree, _| {
            for Outcome { job, kept, written } in &outcomes {
                for (rank, (level, taken)) in job.levels.iter().enumerate() {
                    let runs = if rank + 1 == job.levels.len() {
                        [&kept[..], written].concat()
                    } else {
                        [&level.runs()[..taken.start], &level.runs()[taken.end..]].concat()
                    };
                    tree.replace(job.space, &Content::Runs(level.clone()), Level::new(runs));
                }
            }
        });
        self.write_manifest(None)?;
        let written = outcomes.iter().flat_map(|outcome| &outcome.written).map(|run| run.bytes());
        self.counts.compacted_bytes.fetch_add(written.sum(), Relaxed);
        self.counts.compactions.fetch_add(outcomes.len() as u64, Relaxed);
        Ok(())
    }
}
