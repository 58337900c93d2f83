//! What a user may set, and the limits that follow from the one memory budget.

use crate::block::MAX_BLOCK_ROWS;

#[derive(Clone, Debug)]
pub struct Options {
    /// Shared by the cache, the memtables and uncommitted writes.
    pub memory_bytes: usize,
    /// The most rows in a block, up to 1024.
    pub block_rows: usize,
    /// Whether threads flush and compact unasked. Without them that work is done on request and
    /// by stalled writers, so that a simulation repeats.
    pub background_upkeep: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, block_rows: MAX_BLOCK_ROWS, background_upkeep: true }
    }
}

/// Half of the budget goes to the cache, a quarter to memtables and a quarter to drafts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub block_rows: usize,
    pub cache_bytes: usize,
    /// Memtables of this size are flushed; at twice the size writers stall. The cap bounds the
    /// time that recovery takes.
    pub flush_bytes: usize,
    /// What all drafts together may hold before even modest ones spill.
    pub all_drafts_bytes: usize,
    /// What one draft may hold before it spills.
    pub draft_bytes: usize,
    /// A larger draft is committed as runs, so that it does not hold up the log.
    pub logged_commit_bytes: usize,
    /// Less than this is not worth a run of its own.
    pub least_load_bytes: usize,
    /// A run ends at the first block past this size.
    pub run_bytes: usize,
}

impl Limits {
    pub fn new(options: &Options) -> Self {
        let share = |divisor: usize, cap: usize| (options.memory_bytes / divisor).clamp(1, cap);
        Self {
            block_rows: options.block_rows.clamp(1, MAX_BLOCK_ROWS),
            cache_bytes: options.memory_bytes / 2,
            flush_bytes: share(8, 96 << 20),
            all_drafts_bytes: options.memory_bytes / 4,
            draft_bytes: share(16, 64 << 20),
            logged_commit_bytes: share(32, 4 << 20),
            least_load_bytes: share(256, 128 << 10),
            run_bytes: share(32, 16 << 20),
        }
    }
}
