//! What a store tells an operator of its own work. Counts run from the start of the process.

/// A figure that has no meaning for a store is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub commits: u64,
    pub cache_bytes: u64,
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub memtable_bytes: u64,
    /// The size of the files that hold rows.
    pub run_bytes: u64,
    pub flushes: u64,
    pub compactions: u64,
    /// What compactions have written.
    pub compacted_bytes: u64,
    /// Commits that a remote store has logged and not yet applied.
    pub backlog_commits: u64,
    pub backlog_bytes: u64,
}
