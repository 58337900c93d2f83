//! What a user may set, and the limits that follow from the one memory budget.

use std::{path::PathBuf, time::Duration};

#[derive(Clone, Debug)]
pub struct Options {
    /// Half is for the row cache. The rest is for writes that are not committed, or not yet applied.
    pub memory_bytes: usize,
    /// An empty folder of the store's own, for writes that outgrow memory.
    pub spill_folder: PathBuf,
    pub is_read_only: bool,
    /// How long old versions outlive their successors, for readers and against late Puts.
    pub purge_delay: Duration,
}

impl Options {
    /// The size of a layer of the overlay, and of the largest commit that the log holds itself.
    pub(crate) fn layer_bytes(&self) -> usize {
        (self.memory_bytes / 128).clamp(1, 2 << 20)
    }
}
