//! The traits that a store implements.
//!
//! A store does not lock and detects no conflicts: of two commits that write one key, the later
//! wins. Keeping rival writers apart is the caller's job.

use std::{any::Any, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{
    Batch, ColumnId, Export, Figures, Filter, Mapped, Result, Row, RowBuffer, RowRef, SpaceId,
    SpaceTest, Span, StorageId, Version,
};

#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The last published commit. It includes every commit that has been acknowledged.
    fn snapshot(&self) -> Snapshot;

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader>;

    /// An empty set of uncommitted writes. Dropping it discards them.
    fn draft(&self) -> Box<dyn Draft>;

    /// Keeps the snapshot alive, and leaves the store's caches alone.
    fn export(&self, snapshot: &Snapshot, is_wanted: SpaceTest) -> Box<dyn Export>;

    /// Moves what is committed to these storages out of the log.
    async fn flush(&self, storages: &[StorageId]) -> Result<()>;

    /// Flushes these storages and rewrites them without the versions that no snapshot needs.
    async fn compact(&self, storages: &[StorageId]) -> Result<()>;

    /// Flushes every storage.
    async fn checkpoint(&self) -> Result<()>;

    /// Flushes everything and stops background work. Later commits fail.
    async fn close(&self) -> Result<()>;

    /// Whether commits fail. Another process may write the store, so that snapshots advance unasked.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Whether reads and commits cross a network. Such a commit waits for as long as its outcome is
    /// unknown, so a caller that must answer sooner leaves it running.
    fn is_remote(&self) -> bool {
        false
    }

    /// For how long a remote store has made no progress. A large commit may take long without that.
    fn stalled_for(&self) -> Duration {
        Duration::ZERO
    }

    /// Waits until a remote store is in touch again. A snapshot from before that may lack what was
    /// committed meanwhile.
    async fn await_current(&self) -> Result<()> {
        Ok(())
    }

    fn figures(&self) -> Figures {
        Figures::default()
    }

    /// Why the store cannot do its job now, if it cannot. It answers at once.
    fn health(&self) -> Result<()> {
        Ok(())
    }

    /// The tables that other applications keep in the same place, if there can be any.
    fn mapped(&self) -> Option<Arc<dyn Mapped>> {
        None
    }
}

/// A version that stays readable, across flushes, compactions and drops, while a clone is alive.
#[derive(Clone)]
pub struct Snapshot {
    version: Version,
    pin: Arc<dyn Any + Send + Sync>,
}

impl Snapshot {
    /// `pin` is whatever the store needs kept alive.
    pub fn new(version: Version, pin: Arc<dyn Any + Send + Sync>) -> Self {
        Self { version, pin }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn pin(&self) -> &Arc<dyn Any + Send + Sync> {
        &self.pin
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.version.0).finish()
    }
}

/// An unchanging view of the store. It and its cursors keep their snapshot alive.
#[async_trait]
pub trait Reader: Send + Sync + 'static {
    /// The whole row.
    async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>>;

    /// Those of `keys` that exist and pass the filter, in the order given, with the index in `keys`
    /// of each. Keys may repeat; sorted keys are the fastest.
    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> Result<(Batch, Vec<u32>)>;

    fn scan(&self, scan: Scan) -> Box<dyn Cursor>;

    /// About how many rows the spans hold. Cheap enough to ask for every statement.
    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64;

    /// Rising keys that cut `span` into at most `parts` pieces of about equal size.
    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>>;

    /// As [`Store::is_remote`]. Reads are then best made many at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether it is remote, and spares a later `get` its call once `multi_get` has fetched the row.
    fn keeps_fetched_rows(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRow {
    /// [`StoredRow::UNCOMMITTED`] for a draft's own write.
    pub version: Version,
    pub row: Row,
}

impl StoredRow {
    pub const UNCOMMITTED: Version = Version(u64::MAX);
}

/// What a read returns of each row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Projection {
    pub keys: bool,
    /// Distinct, in any order.
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Forward,
    Reverse,
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub space: SpaceId,
    /// Sorted, disjoint and rising, whatever the direction.
    pub spans: Vec<Span>,
    pub projection: Arc<Projection>,
    pub filter: Option<Filter>,
    pub direction: Direction,
    /// The most rows to return, counted after the filter.
    pub limit: Option<usize>,
}

#[async_trait]
pub trait Cursor: Send {
    /// At most `max_rows` further rows in key order, or `None` at the end.
    ///
    /// The work of one call is bounded, so that the caller can yield or cancel: under a filter that
    /// few rows pass, a batch may be empty.
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>>;

    /// How many live rows of the spans have been examined so far, whether or not they passed the
    /// filter. Rows of blocks that were ruled out unread do not count.
    fn examined(&self) -> u64;
}

/// A point in a draft to which it can be rolled back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(pub u64);

/// The uncommitted writes of one transaction. Of two writes to one key, the later wins.
#[async_trait]
pub trait Draft: Send + Sync {
    /// Stores a whole row, or a tombstone for `None`.
    fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) -> Result<()>;

    /// Many writes at once, past the log. The keys of `rows` must rise strictly.
    ///
    /// The work may go on in the background, in which case a later call reports its failure.
    async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()>;

    /// Moves earlier writes out of memory if there are too many. Call it between batches of writes.
    async fn spill_if_large(&mut self) -> Result<()>;

    /// Discards, with the commit, one space of every region of a storage, or all of its spaces.
    /// Older snapshots go on reading them; nothing else reads or writes them again.
    fn discard(&mut self, storage: StorageId, space: Option<u32>);

    fn mark(&mut self) -> Mark;

    /// Undoes everything since `mark`, which stays valid. Readers made since then must not be used.
    fn roll_back_to(&mut self, mark: Mark);

    /// The writes made so far, laid over `snapshot`. It does not see later writes.
    fn reader(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader>;

    /// The row as `reader(snapshot)` would give it, without the cost of making a reader.
    async fn get(
        &self,
        snapshot: &Snapshot,
        space: SpaceId,
        key: &[u8],
    ) -> Result<Option<StoredRow>>;

    /// Makes the writes durable, then visible, all or none. It runs to its end even if the caller
    /// stops waiting.
    async fn commit(self: Box<Self>) -> Result<Version>;
}
