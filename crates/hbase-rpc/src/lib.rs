//! A client for Apache HBase's native RPC. It knows nothing of bennu's layout.
#![allow(unused)]

use std::{ops::Range, sync::Arc, time::Duration};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Retries went on until the deadline. A write may or may not have been done.
    #[error("{0}")]
    Unavailable(String),
    /// An HBase version that is not supported, or a demand for authentication.
    #[error("{0}")]
    Unsupported(String),
    #[error("HBase has no table \"{0}\"")]
    NoSuchTable(String),
    /// An exception that a retry would not cure.
    #[error("HBase refused the request: {0}")]
    Refused(String),
    #[error("HBase sent a reply that cannot be read: {0}")]
    Malformed(String),
}

#[derive(Clone, Debug)]
pub struct Options {
    /// How long a call goes on retrying. 60 seconds by default.
    pub deadline: Duration,
}

/// Cheap to clone. Displays as `namespace:name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName(Arc<(String, String)>);

impl TableName {
    /// Refuses the names that HBase would.
    pub fn new(namespace: &str, name: &str) -> Result<Self> { todo!() }
    /// `namespace:name`, or a bare name in `default`.
    pub fn parse(text: &str) -> Result<Self> { todo!() }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableSchema {
    pub attributes: Vec<(String, String)>,
    pub families: Vec<FamilySchema>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FamilySchema {
    pub name: Vec<u8>,
    pub attributes: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Vec<u8>,
    /// Empty for the last.
    pub end: Vec<u8>,
    /// `host:port`.
    pub server: String,
}

/// What a read wants of each row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Read {
    /// Families, each with its qualifiers. An empty list means all.
    pub columns: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    pub times: Option<Range<u64>>,
    /// The newest alone if `None`.
    pub versions: Option<u32>,
    pub filter: Option<Filter>,
    /// Keeps the blocks out of the server's cache.
    pub skips_cache: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    And(Vec<Filter>),
    Or(Vec<Filter>),
    /// Keeps the rows whose newest such cell exists and is `op` to `value`, the cell on the left.
    /// With an offset, only as many bytes as `value` has are compared, and they must be there.
    Column { family: Vec<u8>, qualifier: Vec<u8>, op: Op, offset: Option<u32>, value: Vec<u8> },
    /// Replaces each value by its length, in four big-endian bytes.
    LengthsOnly,
    /// The first cell of each row.
    FirstCell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op { Less, AtMost, Equal, AtLeast, Greater }

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: u64,
    pub value: &'a [u8],
}

/// Whole rows, which borrow from the replies that they came in.
#[derive(Clone, Debug, Default)]
pub struct Rows;

impl Rows {
    pub fn len(&self) -> usize { todo!() }
    pub fn is_empty(&self) -> bool { todo!() }
    /// Empty for a row that a get did not find.
    pub fn key(&self, row: usize) -> &[u8] { todo!() }
    /// By family, qualifier and then newest first. None for a row that a get did not find.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = Cell<'_>> + Clone { std::iter::empty() }
}

/// The keys from `start` up to, and not including, `end`, in either direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct Page {
    /// May be empty though there is a rest.
    pub rows: Rows,
    /// What is left of the range, or `None` if nothing is.
    pub rest: Option<KeyRange>,
    /// How many rows the filter dropped.
    pub filtered: u64,
}

/// Puts and deletes of any rows, in one allocation. Each call adds one that is atomic by itself.
#[derive(Clone, Debug, Default)]
pub struct Mutations;

impl Mutations {
    pub fn put<'a>(&mut self, row: &[u8], cells: impl IntoIterator<Item = Cell<'a>>) { todo!() }
    /// Deletes a family's cells up to and including a timestamp.
    pub fn delete_family(&mut self, row: &[u8], family: &[u8], through: u64) { todo!() }
    pub fn len(&self) -> usize { todo!() }
    pub fn is_empty(&self) -> bool { todo!() }
    pub fn bytes(&self) -> usize { todo!() }
}

#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    /// Empty means absent.
    pub equals: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    Applied,
    /// The condition did not hold, and nothing was changed.
    Refused,
    /// The condition did not hold, but an earlier try had no reply and may be why.
    RefusedAfterResend,
}

/// Cheap to clone. Its calls are `Send`, may be polled on any thread with or without a runtime,
/// and may be dropped at any time.
#[derive(Clone)]
pub struct Client;

impl Client {
    /// `seeds` are masters or region servers, as `host:port`. Fails within seconds.
    pub async fn connect(seeds: &[String], options: Options) -> Result<Self> { todo!() }
    /// The client's own threads, which last until the last clone is dropped.
    pub fn runtime(&self) -> &tokio::runtime::Handle { todo!() }
    /// A clone whose calls retry for this long.
    pub fn with_deadline(&self, deadline: Duration) -> Self { todo!() }

    /// One row of the result for each key, in their order. Keys may repeat.
    pub async fn get(&self, table: &TableName, keys: &[&[u8]], read: &Read) -> Result<Rows> { todo!() }

    /// The first rows of a range, or the last in falling order: at most `max_rows`, and a few
    /// megabytes. No scanner stays open, and every page makes progress.
    pub async fn scan(&self, table: &TableName, range: KeyRange, is_reverse: bool, max_rows: usize, read: &Read) -> Result<Page> { todo!() }

    /// Sends them to all their servers at once, in no order, and again until each has been done.
    pub async fn mutate(&self, table: &TableName, mutations: &Mutations) -> Result<()> { todo!() }

    /// All of the mutations, which must be of the condition's row, or none.
    pub async fn check_and_mutate(&self, table: &TableName, condition: Condition<'_>, mutations: &Mutations) -> Result<Checked> { todo!() }

    /// It is no error if it exists.
    pub async fn create_namespace(&self, name: &str) -> Result<()> { todo!() }
    /// It is no error if it exists, or another client is making it. Returns once it can be used.
    pub async fn create_table(&self, table: &TableName, schema: &TableSchema) -> Result<()> { todo!() }
    /// Asks `hbase:meta`, so it needs no master.
    pub async fn has_table(&self, table: &TableName) -> Result<bool> { todo!() }
    pub async fn describe_table(&self, table: &TableName) -> Result<TableSchema> { todo!() }
    /// With all its tables.
    pub async fn delete_namespace(&self, name: &str) -> Result<()> { todo!() }
    /// Rising, and fresh from `hbase:meta`.
    pub async fn regions(&self, table: &TableName) -> Result<Vec<Region>> { todo!() }
    /// Asks once for a split at this key. A region that cannot split now is `Refused`.
    pub async fn split(&self, table: &TableName, key: &[u8]) -> Result<()> { todo!() }
    /// Moves the region that holds this key to another server.
    pub async fn move_region(&self, table: &TableName, key: &[u8]) -> Result<()> { todo!() }
    /// Flushes every region, and returns once a major compaction of each has ended.
    pub async fn compact(&self, table: &TableName) -> Result<()> { todo!() }
}
