//! The rows that a statement has written and might meet again, as hashes of their keys.
//!
//! Past a limit they move to a draft that is never committed, which the store spills like any other.

use bennu_kv::{Draft, RowBuffer, RowRef, SpaceId, StorageId};
use bennu_types::Result;
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::{Tables, error::FromStore};

/// No commit writes to this storage.
const SCRATCH: SpaceId = SpaceId { storage: StorageId(0), region: 0, space: 0 };
/// What a hash takes in the set, and then on its way to the draft.
const HASH_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Written {
    recent: HashSet<u128>,
    earlier: Option<Box<dyn Draft>>,
}

impl Written {
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.earlier.is_none()
    }

    pub fn insert(&mut self, storage: u64, key: &[u8]) {
        self.recent.insert(xxh3_128_with_seed(key, storage));
    }

    pub async fn contains(&self, storage: u64, key: &[u8], tables: &Tables) -> Result<bool> {
        if self.is_empty() {
            return Ok(false);
        }
        let hash = xxh3_128_with_seed(key, storage);
        match &self.earlier {
            Some(draft) if !self.recent.contains(&hash) => {
                let snapshot = tables.store().snapshot();
                Ok(draft.get(&snapshot, SCRATCH, &hash.to_be_bytes()).await.or_sql()?.is_some())
            }
            _ => Ok(self.recent.contains(&hash)),
        }
    }

    pub async fn spill_if_large(&mut self, tables: &Tables) -> Result<()> {
        if self.recent.len() * HASH_BYTES <= tables.0.limits.batch_bytes {
            return Ok(());
        }
        let mut rows = RowBuffer::default();
        for hash in self.recent.drain() {
            rows.push(&hash.to_be_bytes(), Some(RowRef::default()), 0);
        }
        rows.sort();
        let draft = self.earlier.get_or_insert_with(|| tables.store().draft());
        draft.load(SCRATCH, rows).await.or_sql()
    }
}
