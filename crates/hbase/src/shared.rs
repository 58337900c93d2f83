//! What a writer and a read-only server both have, and their reads of the data table by key.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use bennu_hbase_rpc::{Client, Filter, Read};
use bennu_kv::{Result, RowBuilder, SpaceId, Span, StoredRow};
use parking_lot::RwLock;

use crate::{
    Options,
    cache::Cache,
    census::Census,
    error::FromRpc,
    layout::{Prefix, Tables},
    lease::Lease,
    log::Log,
    overlay::{Overlay, View},
    packing::unpack,
    remote::{foreign_row, read_at},
    scratch::{Found, Scratch},
};

pub struct Shared {
    pub client: Client,
    pub tables: Tables,
    pub options: Options,
    pub lease: Lease,
    pub overlay: Overlay,
    pub census: Census,
    pub scratch: Arc<Scratch>,
    /// Only the writer learns of every commit, so only it can have one.
    pub cache: Option<Cache>,
    /// The spaces in which a scan has met a second family.
    pub with_families: RwLock<HashSet<SpaceId>>,
}

/// The time in microseconds since 1970, or just after `last` if the clock is behind.
pub fn tick_after(last: u64) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (now.as_micros() as u64).max(last + 1)
}

impl Shared {
    pub fn new(client: Client, tables: Tables, options: Options) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            lease: Lease::expired(client.runtime().clone()),
            overlay: Overlay::new(options.layer_bytes()),
            census: Census::default(),
            scratch: Scratch::open(&options)?,
            cache: (!options.is_read_only).then(|| Cache::new(options.memory_bytes / 2)),
            with_families: RwLock::default(),
            client,
            tables,
            options,
        }))
    }

    pub fn log(&self) -> Log<'_> {
        Log { client: &self.client, tables: &self.tables }
    }

    /// Runs work that computes much on a thread of its own, so that the client's stay free.
    pub fn spawn_apart(&self, work: impl Future<Output = ()> + Send + 'static) {
        let runtime = self.client.runtime().clone();
        self.client.runtime().spawn_blocking(move || runtime.block_on(work));
    }

    /// False spares the read of an empty space, and the check of a rising key for a duplicate.
    pub fn may_have_keys_from(self: &Arc<Self>, space: SpaceId, key: &[u8]) -> bool {
        let Some(cache) = &self.cache else { return true };
        cache.reaches(space, key).unwrap_or_else(|| {
            if cache.start_probe(space) {
                let shared = self.clone();
                self.client.runtime().spawn(async move {
                    let greatest = shared.lease.guard(shared.greatest_key(space)).await;
                    shared.cache.as_ref().map(|cache| cache.end_probe(space, greatest))
                });
            }
            true
        })
    }

    async fn greatest_key(&self, space: SpaceId) -> Result<Option<Vec<u8>>> {
        let prefix = Prefix::of(space);
        let read = Read { filter: Some(Filter::LengthsOnly), ..Read::default() };
        let mut rest = Some(prefix.range(&Span::all()));
        while let Some(range) = rest {
            let page =
                self.client.scan(&self.tables.data, range, true, 1, &read).await.or_store()?;
            if !page.rows.is_empty() {
                return Ok(page.rows.key(0).strip_prefix(prefix.bytes()).map(<[u8]>::to_vec));
            }
            rest = page.rest;
        }
        Ok(None)
    }

    /// Looks up the keys for which nothing is found yet, with one request for all that need one.
    pub async fn find(
        self: &Arc<Self>,
        view: &View,
        space: SpaceId,
        keys: &[&[u8]],
        found: &mut [Found],
    ) -> Result<()> {
        let (prefix, mut missing) = (Prefix::of(space), Vec::new());
        for (key, found) in keys.iter().zip(found) {
            let mut layers = view.layers.iter();
            while found.is_none()
                && let Some(layer) = layers.next()
            {
                *found = layer.get(space, key).await?;
            }
            if found.is_some() {
                continue;
            }
            let address = prefix.before(key);
            *found = self.cache.as_ref().and_then(|cache| cache.get(&address, view.version));
            if found.is_none() {
                self.cache.iter().for_each(|cache| cache.note_read_by_key(space));
                match self.may_have_keys_from(space, key) {
                    true => missing.push((address, found)),
                    false => *found = Some(None),
                }
            }
        }
        if !missing.is_empty() {
            Box::pin(self.fetch(view, missing)).await?;
        }
        self.lease.confirm(view.version).await
    }

    async fn fetch(&self, view: &View, missing: Vec<(Vec<u8>, &mut Found)>) -> Result<()> {
        let keys: Vec<&[u8]> = missing.iter().map(|(key, _)| &key[..]).collect();
        let (read, mut builder) = (read_at(view.version), RowBuilder::default());
        let rows = self.client.get(&self.tables.data, &keys, &read).await.or_store()?;
        for (index, (key, found)) in missing.into_iter().enumerate() {
            let unpacked = unpack(rows.cells(index), &mut builder);
            let (version, row) = unpacked.ok_or_else(|| foreign_row(self, &key))?;
            *found = Some(row.map(|row| StoredRow { version, row: row.to_row() }));
            if let Some(cache) = &self.cache {
                cache.fill(key, version, row, view.version);
            }
        }
        Ok(())
    }
}
