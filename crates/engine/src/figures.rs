//! The engine's count of its own work, and the sizes that an operator watches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bennu_kv::Figures;
use foldhash::HashMap;

use crate::shared::Shared;

/// Only work that succeeded counts.
#[derive(Default)]
pub struct Counts {
    pub commits: AtomicU64,
    pub flushes: AtomicU64,
    pub compactions: AtomicU64,
    pub compacted_bytes: AtomicU64,
}

impl Shared {
    pub fn figures(&self) -> Figures {
        let (view, cache, counts) = (self.view.load_full(), &self.folder.cache, &self.counts);
        let files: HashMap<u64, u64> =
            view.tree.runs().map(|run| (run.file.number, run.file.size())).collect();
        Figures {
            commits: counts.commits.load(Relaxed),
            cache_bytes: cache.bytes(),
            cache_hits: cache.hits.total(),
            cache_misses: cache.misses.total(),
            memtable_bytes: self.unflushed_bytes.load(Relaxed) as u64,
            run_bytes: files.values().sum(),
            flushes: counts.flushes.load(Relaxed),
            compactions: counts.compactions.load(Relaxed),
            compacted_bytes: counts.compacted_bytes.load(Relaxed),
            ..Figures::default()
        }
    }
}
