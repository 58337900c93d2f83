//! Chooses what to compact.
//!
//! The levels of a space should grow geometrically from the newest to the oldest, which bounds
//! both their number and the share of superseded rows. Neighbours that break the rule are merged.

use std::{ops::Range, sync::Arc};

use bennu_kv::SpaceId;
use foldhash::HashMap;

use crate::{level::Level, options::Limits, run::Run, tree::Tree};

/// A merge holds a decoded block of each level.
pub const MAX_MERGED_LEVELS: usize = 64;
/// How many runs' worth one job takes from the upper levels, so that others do not wait long.
const MAX_UPPER_RUNS: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Busy,
    Idle,
}

impl Pace {
    /// How much larger a level must be than those above it to be left alone.
    fn ratio(self) -> u64 {
        match self {
            Self::Busy => 4,
            Self::Idle => 40,
        }
    }
}

/// Moves runs of consecutive levels into the last of them.
pub struct Job {
    pub space: SpaceId,
    /// Newest first, each with the runs that it gives. The last gives all.
    pub levels: Vec<(Level, Range<usize>)>,
    pub reaches_oldest: bool,
    pub also_rewrite: Rewrite,
}

/// Which runs are rewritten even though they overlap no other.
pub enum Rewrite {
    Nothing,
    InFiles(Vec<u64>),
    Everything,
}

impl Job {
    pub fn whole(space: SpaceId, levels: &[&Level], merged: Range<usize>, also: Rewrite) -> Self {
        let reaches_oldest = merged.end == levels.len();
        let whole = |level: &&Level| ((*level).clone(), 0..level.runs().len());
        Self {
            space,
            levels: levels[merged].iter().map(whole).collect(),
            reaches_oldest,
            also_rewrite: also,
        }
    }

    pub fn bytes(&self) -> u64 {
        let runs = self.levels.iter().flat_map(|(level, taken)| &level.runs()[taken.clone()]);
        runs.map(|run| run.bytes()).sum()
    }
}

/// `levels` are the settled ones, newest first.
///
/// Of the neighbours that are out of shape, it takes those that do away with a level for the fewest
/// bytes. Going by age instead would rewrite a large level once for each small one beneath it.
pub fn restore_shape(
    space: SpaceId,
    levels: &[&Level],
    pace: Pace,
    limits: &Limits,
) -> Option<Job> {
    let upper_limit = MAX_UPPER_RUNS * limits.run_bytes as u64;
    let sizes: Vec<(u64, u64)> = levels.iter().map(|level| (level.rows(), level.bytes())).collect();
    let candidate = |start: usize| {
        let ((mut rows, mut bytes), mut end) = (sizes[start], start + 1);
        while let Some((lower_rows, lower_bytes)) = sizes.get(end)
            && *lower_rows <= pace.ratio() * rows.max(limits.block_rows as u64)
            && (end == start + 1 || bytes <= upper_limit)
            && end - start < MAX_MERGED_LEVELS
        {
            (rows, bytes, end) = (rows + lower_rows, bytes + lower_bytes, end + 1);
        }
        bytes.checked_div((end - start - 1) as u64).map(|cost| (cost, start, end))
    };
    let (_, start, end) = (0..levels.len()).filter_map(candidate).min()?;
    let mut job = Job::whole(space, levels, start..end, Rewrite::Nothing);
    if sizes[start].1 > upper_limit {
        let cheapest = cheapest_to_move(levels[start], levels[start + 1]);
        job.levels[0].1 = cheapest..cheapest + 1;
    }
    Some(job)
}

/// The run of `upper` that overlaps the least of `lower`, for its size.
fn cheapest_to_move(upper: &Level, lower: &Level) -> usize {
    let cost = |run: &Arc<Run>| {
        let from_first = lower.runs()[lower.run_reaching(&run.summary.first)..].iter();
        let overlapping = from_first.take_while(|other| other.summary.first <= run.summary.last);
        overlapping.map(|other| other.summary.rows).sum::<u64>() * 1024 / run.summary.rows
    };
    (0..upper.runs().len()).min_by_key(|&index| cost(&upper.runs()[index])).unwrap_or(0)
}

/// The files in which a few runs keep much dead space from being given back.
pub fn sparse_files(tree: &Tree, limits: &Limits) -> Vec<u64> {
    let mut waste: HashMap<u64, (u64, u64)> = HashMap::default();
    for run in tree.runs() {
        let (_, dead) = waste.entry(run.file.number).or_insert((run.file.size(), run.file.size()));
        *dead = dead.saturating_sub(run.bytes());
    }
    waste.retain(|_, (size, dead)| *dead > *size / 4 && *dead > limits.run_bytes as u64 / 64);
    waste.into_keys().collect()
}

pub fn vacate(space: SpaceId, levels: &[&Level], files: &[u64]) -> Option<Job> {
    let is_in_files = |run: &Arc<Run>| files.contains(&run.file.number);
    let index = levels.iter().position(|level| level.runs().iter().any(is_in_files))?;
    Some(Job::whole(space, levels, index..index + 1, Rewrite::InFiles(files.to_vec())))
}
