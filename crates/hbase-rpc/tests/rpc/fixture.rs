//! A table of a test's own, and short ways to write and read it.

use std::time::Duration;

use bennu_hbase_rpc::{
    Cell, Client, FamilySchema, Filter, KeyRange, Mutations, Op, Options, Read, Rows, TableName,
    TableSchema,
};

use crate::proxy::Proxy;

/// A time in microseconds, which HBase would take for one far in the future.
pub const NOW: u64 = 1_800_000_000_000_000;

pub fn seeds() -> Option<Vec<String>> {
    let url = std::env::var("HBASE_URL").ok().filter(|url| !url.is_empty())?;
    let servers = url.strip_prefix("hbase://").expect("HBASE_URL starts with hbase://");
    Some(servers.split('/').next()?.split(',').map(str::to_owned).collect())
}

pub async fn connect(options: Options) -> Client {
    Client::connect(&seeds().expect("HBASE_URL is set"), options).await.unwrap()
}

/// A client whose every connection passes the proxy, and that soon gives up on a reply.
pub async fn connect_through(proxy: &Proxy) -> Client {
    let (reroute, try_timeout) = (Some(proxy.reroute()), Duration::from_secs(2));
    connect(Options { reroute, try_timeout, ..Options::default() }).await
}

/// The families `a` and `b`, with all versions and cells of any size.
pub fn schema() -> TableSchema {
    let pair = |name: &str, value: &str| vec![(name.to_owned(), value.to_owned())];
    let family =
        |name: &[u8]| FamilySchema { name: name.into(), attributes: pair("VERSIONS", "1000000") };
    TableSchema {
        attributes: pair("hbase.server.keyvalue.maxsize", "0"),
        families: vec![family(b"a"), family(b"b")],
    }
}

/// Deletes its namespace when dropped.
pub struct Fixture {
    pub client: Client,
    pub table: TableName,
}

impl Fixture {
    pub async fn new() -> Self {
        let client = connect(Options::default()).await;
        let namespace = format!("rpc_test_{:016x}", fastrand::u64(..));
        client.create_namespace(&namespace).await.unwrap();
        let fixture = Self { client, table: TableName::new(&namespace, "t").unwrap() };
        fixture.client.create_table(&fixture.table, &schema()).await.unwrap();
        fixture
    }

    /// Writes `a:q` of each row.
    pub async fn put(&self, timestamp: u64, rows: &[(&[u8], &[u8])]) {
        let mut mutations = Mutations::default();
        for (key, value) in rows {
            mutations.put(key, [cell(timestamp, value)]);
        }
        self.client.mutate(&self.table, &mutations).await.unwrap();
    }

    /// The value of `a:q`.
    pub async fn value(&self, key: &[u8]) -> Option<Vec<u8>> {
        let rows = self.client.get(&self.table, &[key], &Read::default()).await.unwrap();
        rows.cells(0).next().map(|cell| cell.value.to_vec())
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let deletion = self.client.delete_namespace(self.table.namespace());
        // One `block_on` cannot run inside another.
        let delete = || futures::executor::block_on(deletion);
        let outcome = std::thread::scope(|scope| scope.spawn(delete).join().unwrap());
        assert!(outcome.is_ok() || std::thread::panicking(), "{outcome:?}");
    }
}

pub fn cell(timestamp: u64, value: &[u8]) -> Cell<'_> {
    Cell { family: b"a", qualifier: b"q", timestamp, value }
}

/// A test of `a:q`.
pub fn test(op: Op, offset: Option<u32>, value: &[u8]) -> Filter {
    Filter::Column { family: b"a".into(), qualifier: b"q".into(), op, offset, value: value.into() }
}

pub fn filtered(filter: Filter) -> Read {
    Read { filter: Some(filter), ..Read::default() }
}

/// Family, qualifier, timestamp and value.
pub type OwnedCell = (Vec<u8>, Vec<u8>, u64, Vec<u8>);
pub type OwnedRow = (Vec<u8>, Vec<OwnedCell>);

pub fn owned(rows: &Rows) -> Vec<OwnedRow> {
    let own = |c: Cell<'_>| (c.family.into(), c.qualifier.into(), c.timestamp, c.value.into());
    (0..rows.len()).map(|row| (rows.key(row).into(), rows.cells(row).map(own).collect())).collect()
}

/// All pages of a scan, each of which must keep to its size and make progress.
pub async fn scan_all(
    client: &Client,
    table: &TableName,
    range: KeyRange,
    is_reverse: bool,
    max_rows: usize,
    read: &Read,
) -> Vec<OwnedRow> {
    let mut rows = Vec::new();
    let mut rest = Some(range);
    while let Some(range) = rest {
        let page = client.scan(table, range.clone(), is_reverse, max_rows, read).await.unwrap();
        assert!(page.rows.len() <= max_rows);
        assert_ne!(page.rest.as_ref(), Some(&range));
        rows.extend(owned(&page.rows));
        rest = page.rest;
    }
    rows
}
