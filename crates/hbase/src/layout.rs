//! The two tables of a namespace, and the keys of their rows.
//!
//! Every space of every storage lies in the one data table, so HBase may split it anywhere.

use bennu_hbase_rpc::{Client, FamilySchema, KeyRange, TableName, TableSchema};
use bennu_kv::{Error, Result, SpaceId, Span, StorageId};

use crate::error::FromRpc;

/// Raised whenever the layout changes.
pub const FORMAT_VERSION: u32 = 1;
/// Marks a table as one that bennu made.
const OWNER_ATTRIBUTE: &str = "bennu.role";

/// The only family of the data table.
pub const DATA_FAMILY: &[u8] = b"d";
/// Of the log table: small cells that are read while the writer runs.
pub const HEAD_FAMILY: &[u8] = b"h";
/// Of the log table: commits, which only a takeover reads.
pub const COMMIT_FAMILY: &[u8] = b"c";

pub const LOG_ROW: &[u8] = b"log";
pub const CENSUS_ROWS: u8 = b'n';
pub const STAGED_ROWS: u8 = b's';

#[derive(Clone)]
pub struct Tables {
    pub namespace: String,
    pub log: TableName,
    pub data: TableName,
}

impl Tables {
    pub fn new(namespace: &str) -> Result<Self> {
        let name = |name| TableName::new(namespace, name).or_store();
        Ok(Self { namespace: namespace.to_owned(), log: name("log")?, data: name("data")? })
    }

    pub async fn exist(&self, client: &Client) -> Result<bool> {
        let found = tokio::try_join!(client.has_table(&self.log), client.has_table(&self.data));
        Ok(found.or_store()? == (true, true))
    }

    /// Makes what is missing, unless a table of one of these names is another application's.
    pub async fn create(&self, client: &Client) -> Result<()> {
        for table in [&self.log, &self.data] {
            if client.has_table(table).await.or_store()? && !is_ours(client, table).await? {
                let reason = format!("bennu did not make \"{table}\"; choose another namespace");
                return Err(Error::Refused { reason });
            }
        }
        client.create_namespace(&self.namespace).await.or_store()?;
        let log = schema("log", [HEAD_FAMILY, COMMIT_FAMILY].map(|name| family(name, &[])).into());
        let settings = [("VERSIONS", "2147483647"), ("DATA_BLOCK_ENCODING", "ROW_INDEX_V1")];
        let data = schema("data", vec![family(DATA_FAMILY, &settings)]);
        let (log, data) =
            (client.create_table(&self.log, &log), client.create_table(&self.data, &data));
        tokio::try_join!(log, data).or_store().map(drop)
    }
}

async fn is_ours(client: &Client, table: &TableName) -> Result<bool> {
    let schema = client.describe_table(table).await.or_store()?;
    Ok(schema.attributes.iter().any(|(name, _)| name == OWNER_ATTRIBUTE))
}

fn owned(settings: &[(&str, &str)]) -> Vec<(String, String)> {
    settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn family(name: &[u8], settings: &[(&str, &str)]) -> FamilySchema {
    FamilySchema { name: name.to_vec(), attributes: owned(settings) }
}

/// A cluster's own settings could refuse large cells, or take our microseconds for the far future.
fn schema(role: &str, families: Vec<FamilySchema>) -> TableSchema {
    let attributes = owned(&[
        (OWNER_ATTRIBUTE, role),
        ("hbase.server.keyvalue.maxsize", "0"),
        ("hbase.hregion.keyvalue.timestamp.slop.millisecs", "9223372036854775807"),
        ("hbase.hstore.time.to.purge.deletes", "0"),
    ]);
    TableSchema { attributes, families }
}

/// What the data table's keys of one space begin with. None begins another, and they sort as ids do.
#[derive(Clone)]
pub struct Prefix(Vec<u8>);

impl Prefix {
    pub fn of(space: SpaceId) -> Self {
        let mut bytes = Vec::with_capacity(16);
        for number in [space.storage.0, space.region.into(), space.space.into()] {
            let zeros = number.leading_zeros() as usize / 8;
            bytes.push(8 - zeros as u8);
            bytes.extend_from_slice(&number.to_be_bytes()[zeros..]);
        }
        Self(bytes)
    }

    /// The space of a key of the data table, unless it is none of ours.
    pub fn space_of(key: &[u8]) -> Option<SpaceId> {
        let mut rest = key;
        let mut number = || {
            let length = rest.split_off_first().filter(|&&length| length <= 8)?;
            let bytes = rest.split_off(..usize::from(*length))?;
            Some(bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
        };
        let (storage, region) = (StorageId(number()?), number()?.try_into().ok()?);
        let space = SpaceId { storage, region, space: number()?.try_into().ok()? };
        key.starts_with(Self::of(space).bytes()).then_some(space)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn before(&self, key: &[u8]) -> Vec<u8> {
        [&self.0, key].concat()
    }

    pub fn range(&self, span: &Span) -> KeyRange {
        let end = span.end.as_ref().map(|end| self.before(end));
        KeyRange {
            start: self.before(&span.start),
            end: end.or_else(|| Span::after_prefix(&self.0)),
        }
    }
}

/// The rows of the log table that are of one kind.
pub fn rows_of_kind(kind: u8) -> KeyRange {
    KeyRange { start: vec![kind], end: Some(vec![kind + 1]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_have_disjoint_ranges_in_the_order_of_their_ids() {
        let mut ranges = Vec::new();
        for storage in [0, 1, 255, 256, u64::MAX].map(StorageId) {
            for region in [0, 255, 256, u16::MAX] {
                for space in [0, 1, 255, 70_000, u32::MAX] {
                    let id = SpaceId { storage, region, space };
                    assert_eq!(Prefix::space_of(&Prefix::of(id).before(b"key")), Some(id));
                    ranges.push(Prefix::of(id).range(&Span::all()));
                }
            }
        }
        assert!(ranges.is_sorted_by(|a, b| a.end.as_ref().is_some_and(|end| *end <= b.start)));
    }
}
