//! What the log table's cells hold, as Protocol Buffers messages.

use bennu_hbase_rpc::TableName;
use bennu_kv::{Result, RowRef, SpaceId, StorageId};
use bytes::Bytes;
use prost::Message;

use crate::{error::damaged, layout::FORMAT_VERSION};

pub fn decode<T: Message + Default>(table: &TableName, bytes: &[u8]) -> Result<T> {
    T::decode(Bytes::copy_from_slice(bytes)).map_err(|error| damaged(table, error))
}

/// Who may write. Every write to the log's row is on the condition that this is unchanged.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Claim {
    #[prost(uint32, tag = 1)]
    pub format: u32,
    #[prost(uint64, tag = 2)]
    pub epoch: u64,
    /// Tells apart two servers that try for one epoch.
    #[prost(fixed64, tag = 3)]
    pub nonce: u64,
    /// The version of the copy with which the namespace is being filled. No server opens it meanwhile.
    #[prost(uint64, optional, tag = 4)]
    pub importing: Option<u64>,
}

impl Claim {
    pub fn after(held: Option<Self>) -> Self {
        let epoch = held.map_or(1, |claim| claim.epoch + 1);
        Self { format: FORMAT_VERSION, epoch, nonce: fastrand::u64(..), importing: None }
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Head {
    /// The timestamp of its cell. It rises, so a head that arrives late stays unseen.
    #[prost(uint64, tag = 1)]
    pub tick: u64,
    /// The version of the last commit.
    #[prost(uint64, tag = 2)]
    pub last: u64,
    /// The data table has every commit up to this version.
    #[prost(uint64, tag = 3)]
    pub applied: u64,
    /// Snapshots older than this may find rows missing.
    #[prost(uint64, tag = 4)]
    pub floor: u64,
    /// The timestamp of the last tallies that were saved.
    #[prost(uint64, tag = 5)]
    pub census: u64,
    /// The writer has stopped, so the next need not wait for its lease to end.
    #[prost(bool, tag = 6)]
    pub is_released: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Group {
    #[prost(message, repeated, tag = 1)]
    pub commits: Vec<Commit>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Commit {
    #[prost(uint64, tag = 1)]
    pub version: u64,
    #[prost(message, repeated, tag = 2)]
    pub pieces: Vec<Piece>,
    /// Where the pieces are instead, if they are too large for the log's row.
    #[prost(message, optional, tag = 3)]
    pub stage: Option<Stage>,
    #[prost(message, repeated, tag = 4)]
    pub discards: Vec<Discard>,
}

/// Writes to one space, in the order of their keys.
#[derive(Clone, PartialEq, Message)]
pub struct Piece {
    #[prost(message, required, tag = 1)]
    pub space: Space,
    #[prost(message, repeated, tag = 2)]
    pub writes: Vec<Write>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Write {
    #[prost(bytes = "bytes", tag = 1)]
    pub key: Bytes,
    /// `None` for a tombstone.
    #[prost(bytes = "bytes", optional, tag = 2)]
    pub row: Option<Bytes>,
}

impl Write {
    pub fn row_ref(&self) -> Option<RowRef<'_>> {
        self.row.as_deref().map(RowRef::from_bytes)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Stage {
    #[prost(uint64, tag = 1)]
    pub epoch: u64,
    #[prost(uint64, tag = 2)]
    pub number: u64,
    #[prost(uint64, tag = 3)]
    pub pieces: u64,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Discard {
    #[prost(uint64, tag = 1)]
    pub storage: u64,
    /// `None` for all.
    #[prost(uint32, optional, tag = 2)]
    pub space: Option<u32>,
}

impl Discard {
    pub fn covers(&self, id: SpaceId) -> bool {
        id.storage.0 == self.storage && self.space.is_none_or(|space| space == id.space)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Space {
    #[prost(uint64, tag = 1)]
    storage: u64,
    #[prost(uint32, tag = 2)]
    region: u32,
    #[prost(uint32, tag = 3)]
    space: u32,
}

impl Space {
    pub fn of(id: SpaceId) -> Self {
        Self { storage: id.storage.0, region: id.region.into(), space: id.space }
    }

    pub fn id(self) -> SpaceId {
        SpaceId { storage: StorageId(self.storage), region: self.region as u16, space: self.space }
    }
}

/// What is known of one space without reading it.
#[derive(Clone, PartialEq, Message)]
pub struct Tally {
    #[prost(message, required, tag = 1)]
    pub space: Space,
    /// The sample has the live keys whose hashes end in this many zero bits.
    #[prost(uint32, tag = 2)]
    pub rarity: u32,
    /// Sorted.
    #[prost(bytes = "vec", repeated, tag = 3)]
    pub sample: Vec<Vec<u8>>,
    /// The writes since a sweep last became due.
    #[prost(uint64, tag = 4)]
    pub churn: u64,
    /// A sweep is due once the floor can reach this version.
    #[prost(uint64, optional, tag = 5)]
    pub due: Option<u64>,
    #[prost(bool, tag = 6)]
    pub is_discarded: bool,
}
