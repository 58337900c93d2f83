//! The other application: it writes tables with the RPC client, in a namespace of its own.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use bennu_hbase_rpc::{Cell, Client, FamilySchema, Mutations, TableName, TableSchema};
use futures::executor::block_on;

use crate::hbase::client;

/// A row's key, and its cells by `family:qualifier`.
pub type Row<'a> = (&'a [u8], &'a [(&'a str, &'a [u8])]);

pub struct Legacy {
    client: &'static Client,
    namespace: String,
    /// The timestamp of the last write. Each is a second later than the one before.
    clock: AtomicU64,
}

impl Legacy {
    /// 2024-01-01 00:00:00.123 UTC.
    const FIRST_WRITE: u64 = 1_704_067_200_123;

    pub fn new() -> Legacy {
        let (client, namespace) = (client(), format!("legacy_{:016x}", fastrand::u64(..)));
        block_on(client.create_namespace(&namespace)).unwrap();
        Legacy { client, namespace, clock: AtomicU64::new(Self::FIRST_WRITE - 1000) }
    }

    fn name(&self, table: &str) -> TableName {
        TableName::new(&self.namespace, table).unwrap()
    }

    /// What follows the columns in `CREATE FOREIGN TABLE`.
    pub fn server(&self, table: &str) -> String {
        format!("SERVER hbase OPTIONS (table '{}')", self.name(table))
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Each family keeps three versions.
    pub fn create(&self, table: &str, families: &[&str]) {
        let family = |&name: &&str| FamilySchema {
            name: name.into(),
            attributes: vec![("VERSIONS".to_owned(), "3".to_owned())],
        };
        let schema =
            TableSchema { attributes: Vec::new(), families: families.iter().map(family).collect() };
        block_on(self.client.create_table(&self.name(table), &schema)).unwrap();
    }

    pub fn drop_tables(&self) {
        block_on(self.client.delete_namespace(&self.namespace)).unwrap();
        block_on(self.client.create_namespace(&self.namespace)).unwrap();
    }

    /// Returns once a region begins at the key.
    pub fn split(&self, table: &str, key: &[u8]) {
        let (table, started) = (self.name(table), Instant::now());
        let regions = || block_on(self.client.regions(&table)).unwrap_or_default();
        while regions().iter().all(|region| region.start != key) {
            let asked = block_on(self.client.split(&table, key));
            assert!(started.elapsed() < Duration::from_secs(120), "no split: {asked:?}");
            thread::sleep(Duration::from_millis(500));
        }
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1000, Ordering::Relaxed) + 1000
    }

    pub fn put(&self, table: &str, rows: &[Row]) {
        self.put_at(table, self.tick(), rows);
    }

    pub fn put_at(&self, table: &str, timestamp: u64, rows: &[Row]) {
        let mut mutations = Mutations::default();
        for (key, cells) in rows {
            let cells = cells.iter().map(|&(name, value)| {
                let (family, qualifier) = name.split_once(':').unwrap();
                Cell {
                    family: family.as_bytes(),
                    qualifier: qualifier.as_bytes(),
                    timestamp,
                    value,
                }
            });
            mutations.put(key, cells);
        }
        block_on(self.client.mutate(&self.name(table), &mutations)).unwrap();
    }

    pub fn delete<'a>(&self, table: &str, keys: impl Iterator<Item = &'a [u8]>, families: &[&str]) {
        let (mut mutations, through) = (Mutations::default(), self.tick());
        for key in keys {
            families.iter().for_each(|it| mutations.delete_family(key, it.as_bytes(), through));
        }
        block_on(self.client.mutate(&self.name(table), &mutations)).unwrap();
    }
}

impl Drop for Legacy {
    fn drop(&mut self) {
        let deleted = block_on(self.client.delete_namespace(&self.namespace));
        assert!(deleted.is_ok() || thread::panicking(), "{deleted:?}");
    }
}
