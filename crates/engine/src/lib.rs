//! The embedded store: log, memtables, sorted runs of column blocks.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use bennu_kv::{Draft, Reader, Result, Snapshot, StorageId, Store, model::MemoryStore};

#[derive(Clone, Debug)]
pub struct Options {
    /// Shared by the cache, the memtables and uncommitted writes.
    pub memory_bytes: usize,
    /// The most rows in a block.
    pub block_rows: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, block_rows: 1024 }
    }
}

/// Keeps nothing on disk yet.
pub struct Engine(MemoryStore);

impl Engine {
    pub fn open(_dir: &Path, _options: Options) -> Result<Self> {
        Ok(Self(MemoryStore::default()))
    }
}

#[async_trait]
impl Store for Engine {
    fn snapshot(&self) -> Snapshot {
        self.0.snapshot()
    }

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        self.0.reader(snapshot)
    }

    fn draft(&self) -> Box<dyn Draft> {
        self.0.draft()
    }

    async fn flush(&self, storages: &[StorageId]) -> Result<()> {
        self.0.flush(storages).await
    }

    async fn compact(&self, storages: &[StorageId]) -> Result<()> {
        self.0.compact(storages).await
    }

    async fn checkpoint(&self) -> Result<()> {
        self.0.checkpoint().await
    }

    async fn close(&self) -> Result<()> {
        self.0.close().await
    }
}
