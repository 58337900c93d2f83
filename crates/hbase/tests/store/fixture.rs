//! A namespace that is deleted after its test, and short ways to write and read one column.

use std::{
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use bennu_hbase::{Options, Url, open_with};
use bennu_hbase_rpc::{self as rpc, Client, KeyRange, Read, TableName};
use bennu_kv::{
    ColumnId, Direction, Projection, Reader, Result, RowBuilder, Scan, SpaceId, Span, StorageId,
    Store, Version,
};
pub use futures::executor::block_on;
use tempfile::TempDir;

use crate::proxy::Proxy;

pub const SPACE: SpaceId = SpaceId { storage: StorageId(7), region: 0, space: 0 };
pub const COLUMN: ColumnId = ColumnId { family: 0, qualifier: 0 };

pub struct Namespace {
    pub client: Client,
    pub name: String,
    seeds: Vec<String>,
    folder: TempDir,
}

impl Namespace {
    pub fn new() -> Self {
        let Url { seeds, .. } = std::env::var("HBASE_URL").unwrap().parse().unwrap();
        let client = block_on(Client::connect(&seeds, rpc::Options::default())).unwrap();
        let name = format!("test_{:x}", fastrand::u64(..));
        Self { client, name, seeds, folder: tempfile::tempdir().unwrap() }
    }

    pub fn table(&self, name: &str) -> TableName {
        TableName::new(&self.name, name).unwrap()
    }

    pub fn options(&self) -> Options {
        Options {
            memory_bytes: 64 << 20,
            spill_folder: self.folder.path().join(fastrand::u64(..).to_string()),
            is_read_only: false,
            purge_delay: Duration::from_secs(3600),
        }
    }

    pub async fn open(&self, options: Options) -> Result<Arc<dyn Store>> {
        open_with(self.client.clone(), &self.name, options).await
    }

    pub async fn writer(&self) -> Arc<dyn Store> {
        self.open(self.options()).await.unwrap()
    }

    pub async fn reader(&self) -> Arc<dyn Store> {
        self.open(Options { is_read_only: true, ..self.options() }).await.unwrap()
    }

    pub async fn open_through(&self, proxy: &Proxy, options: Options) -> Arc<dyn Store> {
        let route = rpc::Options { reroute: Some(proxy.reroute()), ..Default::default() };
        let client = Client::connect(&self.seeds, route).await.unwrap();
        open_with(client, &self.name, options).await.unwrap()
    }

    /// How many cells a table has in all its versions, and the bytes of their values.
    pub async fn stored(&self, table: &str) -> (usize, usize) {
        let read = Read { versions: Some(i32::MAX as u32), ..Read::default() };
        let (mut rest, mut sum) = (Some(KeyRange::default()), (0, 0));
        while let Some(range) = rest {
            let page = self.client.scan(&self.table(table), range, false, 4096, &read).await;
            let page = page.unwrap();
            for cell in (0..page.rows.len()).flat_map(|row| page.rows.cells(row)) {
                sum = (sum.0 + 1, sum.1 + cell.value.len());
            }
            rest = page.rest;
        }
        sum
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let outcome = block_on(self.client.delete_namespace(&self.name));
        assert!(outcome.is_ok() || std::thread::panicking(), "{outcome:?}");
    }
}

pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    number("SEED").map_or(0..usual * number("EFFORT").unwrap_or(1), |seed| seed..seed + 1)
}

/// Commits values for keys, and deletes the keys that have none.
pub async fn write(
    store: &dyn Store,
    space: SpaceId,
    rows: impl IntoIterator<Item = (u32, Option<i64>)>,
) -> Result<Version> {
    let mut draft = store.draft();
    for (key, value) in rows {
        let mut row = RowBuilder::default();
        value.iter().for_each(|value| row.push(COLUMN, &value.to_be_bytes()));
        draft.write(space, &key.to_be_bytes(), value.map(|_| row.row()))?;
        draft.spill_if_large().await?;
    }
    draft.commit().await
}

pub async fn set(store: &dyn Store, key: u32, value: i64) -> Result<Version> {
    write(store, SPACE, [(key, Some(value))]).await
}

pub fn now(store: &dyn Store) -> Arc<dyn Reader> {
    store.reader(&store.snapshot())
}

pub async fn rows(reader: &dyn Reader) -> Result<Vec<(u32, i64)>> {
    let projection = Arc::new(Projection { keys: true, columns: vec![COLUMN] });
    let (spans, direction) = (vec![Span::all()], Direction::Forward);
    let scan = Scan { space: SPACE, spans, projection, filter: None, direction, limit: None };
    let (mut cursor, mut rows) = (reader.scan(scan), Vec::new());
    while let Some(batch) = cursor.next(4096).await? {
        for (key, value) in batch.keys.iter().flatten().zip(batch.columns[0].iter().flatten()) {
            let (key, value) = (key.try_into().unwrap(), value.try_into().unwrap());
            rows.push((u32::from_be_bytes(key), i64::from_be_bytes(value)));
        }
    }
    Ok(rows)
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < Duration::from_secs(90), "never: {what}");
        sleep(Duration::from_millis(100));
    }
}
