//! What a store tells an operator of its own work. Counts run from the start of the process.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A figure that has no meaning for a store is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub commits: u64,
    pub cache_bytes: u64,
    /// The engine caches blocks, and the writer of a remote store rows.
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

const STRIPES: usize = 16;

/// A count that every read may raise. Threads have separate lines of the processor's cache.
#[derive(Default)]
pub struct Counter([Stripe; STRIPES]);

#[derive(Default)]
#[repr(align(128))]
struct Stripe(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, count: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed) % STRIPES);
        self.0[STRIPE.with(|stripe| *stripe)].0.fetch_add(count, Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|stripe| stripe.0.load(Relaxed)).sum()
    }
}
