//! A namespace as a [`Store`]: opening, as its writer or as a reader, and closing.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use bennu_hbase_rpc::{self as rpc, Client};
use bennu_kv::{
    Draft, Error, Export, Figures, Mapped, Reader, Result, Snapshot, SpaceTest, StorageId, Store,
    Version,
};

use crate::{
    Options, Url,
    cache::Cache,
    draft::HBaseDraft,
    error::{FromRpc, closed},
    export::ViewExport,
    follower::follow,
    layout::Tables,
    lease::{LEASE, PATIENCE},
    mapped::OtherTables,
    reader::{HBaseReader, view_of},
    shared::Shared,
    takeover::take_over,
    writer::Writer,
};

/// Dropping it without [`Store::close`] loses nothing; the next writer waits out its lease.
struct HBaseStore {
    shared: Arc<Shared>,
    writer: Option<Arc<Writer>>,
}

/// Unless it is read-only, this makes the namespace if it is missing, and deposes its writer.
pub async fn open(url: &Url, options: Options) -> Result<Arc<dyn Store>> {
    let client = Client::connect(&url.seeds, rpc::Options::default()).await.or_store()?;
    open_with(client, &url.namespace, options).await
}

pub async fn open_with(client: Client, name: &str, options: Options) -> Result<Arc<dyn Store>> {
    let shared = Shared::new(client.with_deadline(PATIENCE), Tables::new(name)?, options)?;
    let mut store = HBaseStore { shared: shared.clone(), writer: None };
    match shared.options.is_read_only {
        true => follow(shared.clone()).await?,
        false => store.writer = Some(take_over(shared.clone()).await?),
    }
    shared.lease.confirm(shared.overlay.view().version).await?;
    Ok(Arc::new(store))
}

impl Drop for HBaseStore {
    fn drop(&mut self) {
        self.shared.lease.end(closed());
    }
}

#[async_trait]
impl Store for HBaseStore {
    fn snapshot(&self) -> Snapshot {
        let view = self.shared.overlay.view();
        Snapshot::new(view.version, view)
    }

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        Arc::new(HBaseReader { shared: self.shared.clone(), view: view_of(snapshot), own: None })
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::new(HBaseDraft::new(self.shared.clone(), self.writer.clone()))
    }

    fn export(&self, snapshot: &Snapshot, is_wanted: SpaceTest) -> Box<dyn Export> {
        Box::new(ViewExport::new(self.shared.clone(), view_of(snapshot), is_wanted))
    }

    async fn flush(&self, _: &[StorageId]) -> Result<()> {
        self.checkpoint().await
    }

    /// Makes a sweep due, and waits neither for it nor for HBase's own compaction.
    async fn compact(&self, storages: &[StorageId]) -> Result<()> {
        let writer = self.writer.as_ref().ok_or(Error::ReadOnly)?;
        let version = self.shared.overlay.view().version;
        storages.iter().for_each(|&storage| self.shared.census.demand_sweep(storage, version));
        writer.drain().await
    }

    async fn checkpoint(&self) -> Result<()> {
        match &self.writer {
            Some(writer) => writer.drain().await,
            None => Ok(()),
        }
    }

    async fn close(&self) -> Result<()> {
        match &self.writer {
            Some(writer) => writer.close().await,
            None => self.shared.lease.end(closed()),
        }
        Ok(())
    }

    fn is_read_only(&self) -> bool {
        self.writer.is_none()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn mapped(&self) -> Option<Arc<dyn Mapped>> {
        Some(Arc::new(OtherTables::beside(&self.shared.tables, &self.shared.client)))
    }

    fn stalled_for(&self) -> Duration {
        self.writer.as_ref().map_or(self.shared.lease.lapsed_for(), |writer| writer.stalled_for())
    }

    fn figures(&self) -> Figures {
        let (view, cache) = (self.shared.overlay.view(), self.shared.cache.as_ref());
        Figures {
            commits: self.writer.as_ref().map_or(0, |writer| writer.commits.load(Relaxed)),
            cache_bytes: cache.map_or(0, Cache::bytes),
            cache_hits: cache.map_or(0, |cache| cache.hits.total()),
            cache_misses: cache.map_or(0, |cache| cache.misses.total()),
            backlog_commits: view.layers.iter().map(|layer| layer.commits).sum(),
            backlog_bytes: view.layers.iter().map(|layer| layer.bytes as u64).sum(),
            ..Figures::default()
        }
    }

    fn health(&self) -> Result<()> {
        let lease = &self.shared.lease;
        lease.check()?;
        match &self.writer {
            _ if !lease.lapsed_for().is_zero() => Err(lease.unavailable()),
            // A slow region alone holds up nothing until the overlay is full.
            Some(writer) if self.shared.overlay.is_full() && writer.stalled_for() > LEASE => {
                Err(writer.stalled())
            }
            _ => Ok(()),
        }
    }

    async fn await_current(&self) -> Result<()> {
        self.shared.lease.confirm(Version(u64::MAX)).await
    }
}
