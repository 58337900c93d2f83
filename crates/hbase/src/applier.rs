//! Moves the overlay's layers into the data table, oldest first.
//!
//! A Put carries its commit's version, so sending it twice, late or from a deposed writer changes
//! nothing. A layer is dropped only once all of it is in HBase and the cache knows of it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bennu_hbase_rpc::Mutations;
use bennu_kv::{Result, RowRef, SpaceId, Version};
use futures::{StreamExt, future::BoxFuture, stream::FuturesOrdered};

use crate::{
    census::SAVE_PERIOD,
    error::FromRpc,
    layout::Prefix,
    overlay::{Content, Layer},
    packing::Packer,
    staging::Pieces,
    writer::Writer,
};

/// Commits gather this long, since HBase takes many Puts in one request for far less.
const LINGER: Duration = Duration::from_millis(50);
pub const REQUEST_ROWS: usize = 4096;
pub const REQUEST_BYTES: usize = 1 << 20;
pub const REQUESTS_IN_FLIGHT: usize = 2;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Writer {
    pub async fn apply_continually(self: Arc<Self>) {
        let overlay = &self.shared.overlay;
        let work = async {
            loop {
                if overlay.layers() == 0 {
                    self.wake_applier.notified().await;
                }
                if overlay.layers() == 1 {
                    tokio::time::timeout(LINGER, self.hurry_applier.notified()).await.ok();
                }
                let Some(layer) = overlay.seal_oldest() else { continue };
                let (mut is_reported, mut furthest) = (false, 0);
                while let Err(error) = self.apply(&layer, &mut furthest).await {
                    if !std::mem::replace(&mut is_reported, true) {
                        tracing::warn!(%error, "cannot apply commits yet; they are safe in the log");
                    }
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                *self.applying_since.lock() = None;
                overlay.note_applied(layer.version);
                self.wake_committer.notify_one();
            }
        };
        self.shared.lease.guard::<()>(work).await.ok();
    }

    async fn apply(&self, layer: &Layer, furthest: &mut usize) -> Result<()> {
        self.applying_since.lock().get_or_insert_with(Instant::now);
        let mut puts = Puts::new(self, layer.version, furthest);
        match &layer.content {
            Content::Small(spaces) => {
                for (&space, entries) in spaces {
                    let writes = entries.iter().map(|(key, it)| (&key[..], it.version, it.row()));
                    puts.add(space, writes.collect(), true).await?;
                }
            }
            Content::Large(large) => {
                let mut pieces = Pieces::new(large.rows.clone());
                while let Some(piece) = pieces.next().await? {
                    let writes = piece.writes.iter();
                    let writes = writes.map(|it| (&it.key[..], layer.version, it.row_ref()));
                    puts.add(piece.space.id(), writes.collect(), false).await?;
                }
            }
        }
        puts.send(0).await?;
        // No later writer would learn of this layer's new and discarded spaces from the log.
        self.shared.save_census(SAVE_PERIOD).await
    }
}

struct Puts<'a> {
    writer: &'a Writer,
    /// The layer's.
    version: Version,
    packer: Packer,
    unsent: Mutations,
    in_flight: FuturesOrdered<BoxFuture<'a, Result<()>>>,
    answered: usize,
    /// The most requests that any try at this layer has had answered. Only more are progress.
    furthest: &'a mut usize,
}

impl<'a> Puts<'a> {
    fn new(writer: &'a Writer, version: Version, furthest: &'a mut usize) -> Self {
        let (packer, unsent) = Default::default();
        Self {
            writer,
            version,
            packer,
            unsent,
            in_flight: FuturesOrdered::new(),
            answered: 0,
            furthest,
        }
    }

    /// The keys rise.
    async fn add(
        &mut self,
        space: SpaceId,
        writes: Vec<(&[u8], Version, Option<RowRef<'_>>)>,
        may_cache: bool,
    ) -> Result<()> {
        let shared = &self.writer.shared;
        let cache = shared.cache.as_ref().expect("a writer has a cache");
        let is_wanted = may_cache && cache.is_read_by_key(space);
        writes.last().into_iter().for_each(|(key, ..)| cache.raise_ceiling(space, key));
        shared.census.add_churn(space, writes.len() as u64, self.version);
        let mut address = Prefix::of(space).bytes().to_vec();
        let prefix_bytes = address.len();
        for (key, version, row) in writes {
            address.truncate(prefix_bytes);
            address.extend_from_slice(key);
            cache.update(&address, version, row, is_wanted);
            self.packer.put(&mut self.unsent, &address, version, row);
            if self.unsent.len() == REQUEST_ROWS || self.unsent.bytes() >= REQUEST_BYTES {
                self.send(REQUESTS_IN_FLIGHT - 1).await?;
            }
        }
        Ok(())
    }

    /// Returns once no more than `unanswered` requests are left.
    async fn send(&mut self, unanswered: usize) -> Result<()> {
        let (shared, puts) = (&self.writer.shared, std::mem::take(&mut self.unsent));
        if !puts.is_empty() {
            shared.lease.confirm(self.version).await?;
            let request = async move { shared.client.mutate(&shared.tables.data, &puts).await };
            self.in_flight.push_back(Box::pin(async move { request.await.or_store() }));
        }
        while self.in_flight.len() > unanswered {
            self.in_flight.next().await.transpose()?;
            self.answered += 1;
            if self.answered > *self.furthest {
                *self.furthest = self.answered;
                *self.writer.applying_since.lock() = Some(Instant::now());
            }
        }
        Ok(())
    }
}
