//! What all transactions over one store share: the committed catalog, the locks and the counters.
//!
//! The store makes a commit visible a moment before its new catalog can be published here. For
//! that moment both catalogs are on offer, and a snapshot is asked which one is its own. On a
//! store that another process writes, nothing is published, and a [`Follower`] has the catalog.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicU32, Ordering},
};

use arc_swap::ArcSwap;
use bennu_kv::{Direction, Draft, Error, Snapshot, Span, Store};
use bennu_types::{Result, SqlError, SqlState};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;

use crate::{
    Catalog, Clock, Isolation, Oid, Sequences, Table, Transaction,
    build::Progress,
    catalog::stored::{self, Head},
    error::{FromStore, store_error},
    follower::Follower,
    lock::Locks,
    scan::end_key,
    transaction::Changes,
};

/// Bounds on what one transaction keeps in memory.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many keys of one table it locks singly before it tries to lock them all.
    pub key_locks: usize,
    /// How many bytes a bulk write gathers before it sorts them. It uses a few times that.
    pub batch_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { key_locks: 100_000, batch_bytes: 64 << 20 }
    }
}

#[derive(Clone)]
pub struct Tables(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub locks: Arc<Locks>,
    pub limits: Limits,
    pub runtime: Handle,
    pub builds: Mutex<Vec<Arc<Progress>>>,
    /// Lets one table be reclaimed at a time, so that the horizon of its history only rises.
    pub reclaiming: tokio::sync::Mutex<()>,
    clock: Clock,
    follower: Option<Follower>,
    published: ArcSwap<Published>,
    /// Lets one change of the catalog commit at a time.
    publishing: tokio::sync::Mutex<()>,
    next_oid: AtomicU32,
    sequences: Sequences,
    /// The next row id of each storage that has been written to since the start.
    row_ids: RwLock<HashMap<Oid, Arc<AtomicI64>>>,
}

struct Published {
    catalog: Catalog,
    generation: u64,
    /// The next generation, while its commit is under way or its outcome unknown.
    committing: Option<Catalog>,
}

impl Tables {
    pub async fn open(store: Arc<dyn Store>) -> Result<Self> {
        Self::open_with(store, Limits::default()).await
    }

    pub async fn open_with(store: Arc<dyn Store>, limits: Limits) -> Result<Self> {
        let (follower, (mut head, catalog)) = match store.is_read_only() {
            true => (Some(Follower::open(&*store).await?), (Head::first(), Catalog::default())),
            false => (None, read_or_initialize(&*store).await?),
        };
        let published = Published { generation: head.generation, committing: None, catalog };
        let tables = Self(Arc::new(Shared {
            sequences: Sequences::open(store.clone(), &published.catalog, &mut head.next_oid)
                .await?,
            store,
            locks: Locks::new(limits.key_locks),
            limits,
            runtime: Handle::current(),
            builds: Mutex::default(),
            reclaiming: tokio::sync::Mutex::new(()),
            clock: Clock::default(),
            follower,
            published: ArcSwap::from_pointee(published),
            publishing: tokio::sync::Mutex::new(()),
            next_oid: AtomicU32::new(head.next_oid),
            row_ids: RwLock::default(),
        }));
        if tables.0.follower.is_none() {
            tables.disable_interrupted_builds().await;
        }
        Ok(tables)
    }

    /// Stores what is kept only in memory. Call it when all sessions have ended, before the store
    /// is closed.
    pub async fn close(&self) -> Result<()> {
        self.0.sequences.close().await
    }

    pub fn begin(&self, isolation: Isolation) -> Transaction {
        Transaction::new(self.clone(), isolation)
    }

    /// The newest committed catalog.
    pub fn catalog(&self) -> Catalog {
        match &self.0.follower {
            Some(follower) => follower.catalog(),
            None => self.0.published.load().catalog.clone(),
        }
    }

    /// On a store that another process writes, brings [`Self::catalog`] up to the newest snapshot,
    /// as the start of any statement does.
    pub async fn follow(&self) -> Result<()> {
        self.newest().await.map(drop)
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub fn sequences(&self) -> &Sequences {
        &self.0.sequences
    }

    pub(crate) fn catalog_version(&self) -> u64 {
        match &self.0.follower {
            Some(follower) => follower.catalog().version(),
            None => self.0.published.load().catalog.version(),
        }
    }

    /// The newest snapshot, and the catalog that it holds.
    pub(crate) async fn newest(&self) -> Result<(Snapshot, Catalog)> {
        if let Some(follower) = &self.0.follower {
            let newest = Box::pin(follower.newest(&*self.0.store)).await?;
            self.0.clock.catch_up_with(newest.0.version());
            return Ok(newest);
        }
        let (snapshot, published) = loop {
            let before = self.0.published.load();
            let snapshot = self.0.store.snapshot();
            if !Arc::ptr_eq(&before, &self.0.published.load()) {
                continue;
            }
            if before.committing.is_none() {
                return Ok((snapshot, before.catalog.clone()));
            }
            break (snapshot, Arc::clone(&before));
        };
        let head = Head::read(&*self.0.store.reader(&snapshot)).await?;
        let has_next = head.is_some_and(|head| head.generation > published.generation);
        let next = published.committing.as_ref().filter(|_| has_next);
        Ok((snapshot, next.unwrap_or(&published.catalog).clone()))
    }

    /// Commits a draft together with changes of the catalog. It must be run to its end.
    pub(crate) async fn publish(&self, mut draft: Box<dyn Draft>, changes: Changes) -> Result<()> {
        let _turn = self.0.publishing.lock().await;
        let before = self.0.published.load_full();
        if before.committing.is_some() {
            let reason = "it is unknown whether an earlier schema change committed".to_owned();
            return Err(store_error(Error::Stopped { reason }));
        }
        let catalog = before.catalog.with_changes(&changes);
        for (&oid, object) in &changes {
            if object.is_none()
                && let Some(dependent) = catalog.dependents(oid).next()
            {
                let message = format!("cannot drop an object that \"{}\" needs", dependent.name());
                return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
            }
            stored::write_object(&mut *draft, oid, object.as_ref())?;
        }
        let generation = before.generation + 1;
        Head::new(generation, self.0.next_oid.load(Ordering::Relaxed)).write(&mut *draft)?;
        self.0.published.store(Arc::new(Published {
            catalog: before.catalog.clone(),
            generation: before.generation,
            committing: Some(catalog.clone()),
        }));
        let outcome = match draft.commit().await {
            // Both catalogs stay on offer, and snapshots go on being asked.
            Err(error @ Error::OutcomeUnknown { .. }) => return Err(store_error(error)),
            outcome => outcome.or_sql(),
        };
        if outcome.is_ok() {
            let storage_in = |catalog: &Catalog, oid| catalog.table(oid).map(|table| table.storage);
            for &oid in changes.keys() {
                if let Some(old) = storage_in(&before.catalog, oid)
                    && storage_in(&catalog, oid) != Some(old)
                {
                    self.0.row_ids.write().remove(&old);
                }
            }
        }
        // A fresh allocation even on failure, since `newest` tells states apart by address.
        let (catalog, generation) = match outcome {
            Ok(_) => (catalog, generation),
            Err(_) => (before.catalog.clone(), before.generation),
        };
        self.0.published.store(Arc::new(Published { catalog, generation, committing: None }));
        outcome.map(drop)
    }

    /// An id that nothing committed has ever had. The counter is stored with each change of the
    /// catalog; ids given out since then have left nothing in the store.
    pub(crate) fn new_oid(&self) -> Oid {
        Oid(self.0.next_oid.fetch_add(1, Ordering::Relaxed))
    }

    /// The counter of a table's row ids. Every writer asks for it before its first write, so it
    /// starts above every id that a snapshot of this process can hold.
    pub(crate) async fn row_ids(&self, table: &Table) -> Result<Arc<AtomicI64>> {
        if let Some(counter) = self.0.row_ids.read().get(&table.storage) {
            return Ok(counter.clone());
        }
        let (reader, layout) =
            (self.0.store.reader(&self.0.store.snapshot()), &table.layouts().rows);
        let mut last = 0;
        for space in layout.spaces() {
            if let Some(key) = end_key(&*reader, space, Span::all(), Direction::Reverse).await? {
                last = last.max(layout.key()[0].part.decode(&mut &key[..])?.as_i64().unwrap_or(0));
            }
        }
        let mut counters = self.0.row_ids.write();
        Ok(counters.entry(table.storage).or_insert_with(|| Arc::new((last + 1).into())).clone())
    }
}

async fn read_or_initialize(store: &dyn Store) -> Result<(Head, Catalog)> {
    let reader = store.reader(&store.snapshot());
    if let Some(head) = Head::read(&*reader).await? {
        return Ok((head, stored::read_catalog(&*reader).await?));
    }
    let (head, catalog, mut draft) = (Head::first(), Catalog::initial(), store.draft());
    head.write(&mut *draft)?;
    for object in catalog.objects() {
        stored::write_object(&mut *draft, object.oid(), Some(object))?;
    }
    draft.commit().await.or_sql()?;
    Ok((head, catalog))
}
