//! The cache of decoded chunks.
//!
//! An entry is a block with whichever of its chunks have been asked for, so that reading a whole
//! row costs one lookup. The entry is weighed again each time that it grows.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bennu_kv::Counter;
use quick_cache::Weighter;

use crate::block::Block;

const TYPICAL_ENTRY_BYTES: usize = 32 << 10;

pub struct Cache {
    blocks: quick_cache::sync::Cache<u64, (Arc<Block>, usize), ByRecordedWeight>,
    next_key: AtomicU64,
    pub hits: Counter,
    pub misses: Counter,
}

#[derive(Clone)]
struct ByRecordedWeight;

impl Weighter<u64, (Arc<Block>, usize)> for ByRecordedWeight {
    fn weight(&self, _: &u64, (_, bytes): &(Arc<Block>, usize)) -> u64 {
        *bytes as u64
    }
}

impl Cache {
    pub fn new(bytes: usize) -> Self {
        let entries = (bytes / TYPICAL_ENTRY_BYTES).clamp(16, 1 << 20);
        Self {
            blocks: quick_cache::sync::Cache::with_weighter(
                entries,
                bytes as u64,
                ByRecordedWeight,
            ),
            next_key: AtomicU64::new(0),
            hits: Counter::default(),
            misses: Counter::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.blocks.weight()
    }

    /// The first of `count` keys that nobody else uses.
    pub fn reserve_keys(&self, count: usize) -> u64 {
        self.next_key.fetch_add(count as u64, Relaxed)
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<Arc<Block>> {
        let found = self.blocks.get(&key).map(|(block, _)| block);
        (if found.is_some() { &self.hits } else { &self.misses }).add(1);
        found
    }

    pub fn insert(&self, key: u64, block: &Arc<Block>) {
        self.blocks.insert(key, (block.clone(), block.memory_bytes()));
    }

    /// Records that a block has grown, which does not count as another use of it.
    pub fn reweigh(&self, key: u64, block: &Arc<Block>) {
        self.blocks.replace(key, (block.clone(), block.memory_bytes()), true).ok();
    }

    pub fn remove(&self, key: u64) {
        self.blocks.remove(&key);
    }
}
