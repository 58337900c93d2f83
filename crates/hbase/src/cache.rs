//! What the writer remembers of the data table, to spare a round trip.
//!
//! A cached row is the newest that has been applied. The applier brings the cache up to date before
//! it drops a layer, and a read consults its overlay first, so an entry no newer than a snapshot is
//! right for it. A read fills the cache only if nothing newer than its snapshot may have been applied.

use bennu_kv::{Counter, Row, RowRef, SpaceId, StoredRow, Version};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use quick_cache::Weighter;
use xxhash_rust::xxh3::xxh3_64;

use crate::{overlay::weight, scratch::Found};

const STRIPES: usize = 1024;
const USUAL_ROW_BYTES: usize = 256;

type Cached = (Version, Option<Row>);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Vec<u8>, Cached> for ByBytes {
    fn weight(&self, key: &Vec<u8>, (_, row): &Cached) -> u64 {
        weight(key, row.as_ref().map_or(&[], |row| row.as_ref().bytes())) as u64
    }
}

/// Rows go by their keys in the data table.
pub struct Cache {
    rows: quick_cache::sync::Cache<Vec<u8>, Cached, ByBytes>,
    /// For each, the last version applied to any of its keys. Its lock orders their updates.
    stripes: Vec<Mutex<Version>>,
    spaces: RwLock<HashMap<SpaceId, Space>>,
    pub hits: Counter,
    pub misses: Counter,
}

#[derive(Default)]
struct Space {
    /// The greatest key that was applied here or, once the space is probed, ever.
    ceiling: Option<Vec<u8>>,
    probe: Probe,
    is_read_by_key: bool,
}

#[derive(Default, PartialEq)]
enum Probe {
    #[default]
    Wanted,
    Running,
    Done,
}

impl Space {
    fn raise(&mut self, key: Option<&[u8]>) {
        if key > self.ceiling.as_deref() {
            self.ceiling = key.map(<[u8]>::to_vec);
        }
    }
}

impl Cache {
    pub fn new(bytes: usize) -> Self {
        let items = (bytes / USUAL_ROW_BYTES).min(1 << 20);
        Self {
            rows: quick_cache::sync::Cache::with_weighter(items, bytes as u64, ByBytes),
            stripes: (0..STRIPES).map(|_| Mutex::default()).collect(),
            spaces: RwLock::default(),
            hits: Counter::default(),
            misses: Counter::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.rows.weight()
    }

    fn stripe(&self, key: &[u8]) -> &Mutex<Version> {
        &self.stripes[xxh3_64(key) as usize % STRIPES]
    }

    pub fn get(&self, key: &[u8], snapshot: Version) -> Found {
        let found = self.rows.get(key).filter(|(version, _)| *version <= snapshot);
        (if found.is_some() { &self.hits } else { &self.misses }).add(1);
        found.map(|(version, row)| row.map(|row| StoredRow { version, row }))
    }

    pub fn fill(&self, key: Vec<u8>, version: Version, row: Option<RowRef>, snapshot: Version) {
        let applied = self.stripe(&key).lock();
        if *applied <= snapshot {
            self.rows.insert(key, (version, row.map(RowRef::to_row)));
        }
    }

    /// Replaces the row if it is cached, and otherwise adds it if it is wanted.
    pub fn update(&self, key: &[u8], version: Version, row: Option<RowRef>, is_wanted: bool) {
        let mut applied = self.stripe(key).lock();
        *applied = version.max(*applied);
        // An insert may be declined, which must not leave the old row behind.
        if self.rows.remove(key).is_some() || is_wanted {
            self.rows.insert(key.to_vec(), (version, row.map(RowRef::to_row)));
        }
    }

    /// Whether its new rows are likely to be asked for. Those of most indexes are only scanned.
    pub fn is_read_by_key(&self, space: SpaceId) -> bool {
        self.spaces.read().get(&space).is_some_and(|space| space.is_read_by_key)
    }

    pub fn note_read_by_key(&self, space: SpaceId) {
        if !self.is_read_by_key(space) {
            self.spaces.write().entry(space).or_default().is_read_by_key = true;
        }
    }

    pub fn raise_ceiling(&self, space: SpaceId, key: &[u8]) {
        self.spaces.write().entry(space).or_default().raise(Some(key));
    }

    /// Whether the data table may have this key of the space or a greater one, if that is known.
    pub fn reaches(&self, space: SpaceId, key: &[u8]) -> Option<bool> {
        let spaces = self.spaces.read();
        let space = spaces.get(&space).filter(|space| space.probe == Probe::Done)?;
        Some(Some(key) <= space.ceiling.as_deref())
    }

    /// Returns whether the caller is to find the space's greatest key, and then end the probe.
    pub fn start_probe(&self, space: SpaceId) -> bool {
        let mut spaces = self.spaces.write();
        let probe = &mut spaces.entry(space).or_default().probe;
        *probe == Probe::Wanted && std::mem::replace(probe, Probe::Running) == Probe::Wanted
    }

    pub fn end_probe(&self, space: SpaceId, greatest: bennu_kv::Result<Option<Vec<u8>>>) {
        if let Some(space) = self.spaces.write().get_mut(&space) {
            space.probe = if greatest.is_ok() { Probe::Done } else { Probe::Wanted };
            space.raise(greatest.ok().flatten().as_deref());
        }
    }

    pub fn forget(&self, space: SpaceId) {
        self.spaces.write().remove(&space);
    }
}
