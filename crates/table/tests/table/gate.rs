//! A store whose commits can be held just before, or just after, they become visible.

use std::sync::Arc;

use async_trait::async_trait;
use bennu_kv::{Export, SpaceTest, model::MemoryStore, *};
use tokio::sync::RwLock;

/// Commits pass each gate unless someone holds its write lock.
#[derive(Clone, Default)]
pub struct GatedStore {
    store: MemoryStore,
    pub before: Arc<RwLock<()>>,
    pub after: Arc<RwLock<()>>,
}

struct GatedDraft(Box<dyn Draft>, GatedStore);

#[async_trait]
impl Store for GatedStore {
    fn snapshot(&self) -> Snapshot {
        self.store.snapshot()
    }

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        self.store.reader(snapshot)
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::new(GatedDraft(self.store.draft(), self.clone()))
    }

    fn export(&self, snapshot: &Snapshot, is_wanted: SpaceTest) -> Box<dyn Export> {
        self.store.export(snapshot, is_wanted)
    }

    async fn flush(&self, storages: &[StorageId]) -> Result<()> {
        self.store.flush(storages).await
    }

    async fn compact(&self, storages: &[StorageId]) -> Result<()> {
        self.store.compact(storages).await
    }

    async fn checkpoint(&self) -> Result<()> {
        self.store.checkpoint().await
    }

    async fn close(&self) -> Result<()> {
        self.store.close().await
    }
}

#[async_trait]
impl Draft for GatedDraft {
    fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) -> Result<()> {
        self.0.write(space, key, row)
    }

    async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()> {
        self.0.load(space, rows).await
    }

    async fn spill_if_large(&mut self) -> Result<()> {
        self.0.spill_if_large().await
    }

    fn discard(&mut self, storage: StorageId, space: Option<u32>) {
        self.0.discard(storage, space);
    }

    fn mark(&mut self) -> Mark {
        self.0.mark()
    }

    fn roll_back_to(&mut self, mark: Mark) {
        self.0.roll_back_to(mark);
    }

    fn reader(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        self.0.reader(snapshot)
    }

    async fn get(&self, at: &Snapshot, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        self.0.get(at, space, key).await
    }

    async fn commit(self: Box<Self>) -> Result<Version> {
        drop(self.1.before.read().await);
        let outcome = self.0.commit().await;
        drop(self.1.after.read().await);
        outcome
    }
}
