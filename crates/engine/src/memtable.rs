//! The recent writes to one space, with every version of each key.
//!
//! A reader names the version up to which it sees, so later writes do not disturb it. In a draft,
//! the "version" is the number of the write. The lock is only ever held for a short piece of work.

use std::{
    collections::{BTreeMap, btree_map},
    ops::Bound,
};

use bennu_kv::{RowRef, Span};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use crate::block::{key_hash, word_at};

/// Each sample holds one key in this many of the sample before it.
const THINNING: u64 = 16;
const SAMPLES: usize = 3;
/// How many keys an estimate may walk before it turns to a thinner sample.
const WALK_LIMIT: usize = 256;

/// About how much memory a write takes in a memtable.
pub fn weight(key: &[u8], row: Option<RowRef<'_>>) -> usize {
    const OVERHEAD: usize = 160;
    OVERHEAD + key.len() + row.unwrap_or_default().bytes().len()
}

/// Sorts as its bytes do, and mostly by `head` alone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    head: (u64, u64),
    bytes: SmallVec<[u8; 24]>,
}

impl Key {
    #[inline]
    fn new(key: &[u8]) -> Self {
        Self { head: (word_at(key, 0), word_at(key, 8)), bytes: SmallVec::from_slice(key) }
    }
}

pub struct Entry {
    pub version: u64,
    row: Option<Box<[u8]>>,
}

impl Entry {
    /// `None` for a tombstone.
    #[inline]
    pub fn row(&self) -> Option<RowRef<'_>> {
        self.row.as_deref().map(RowRef::from_bytes)
    }
}

struct Versions {
    newest: Entry,
    /// Oldest first.
    older: Vec<Entry>,
}

impl Versions {
    #[inline]
    fn at(&self, version: u64) -> Option<&Entry> {
        if self.newest.version <= version {
            return Some(&self.newest);
        }
        self.older[..self.older.partition_point(|entry| entry.version <= version)].last()
    }
}

#[derive(Default)]
pub struct Memtable(RwLock<Rows>);

#[derive(Default)]
pub struct Rows {
    versions: BTreeMap<Key, Versions>,
    /// Ever thinner samples of the keys, and whether each is live, for counting.
    samples: [BTreeMap<Key, bool>; SAMPLES],
    /// How many keys are live in their newest version.
    live: usize,
    bytes: usize,
    /// The key of every write in order, if writes can be undone.
    journal: Option<Vec<Key>>,
}

impl Memtable {
    pub fn undoable() -> Self {
        Self(RwLock::new(Rows { journal: Some(Vec::new()), ..Rows::default() }))
    }

    #[inline]
    pub fn read(&self) -> RwLockReadGuard<'_, Rows> {
        self.0.read()
    }

    #[inline]
    pub fn write(&self) -> RwLockWriteGuard<'_, Rows> {
        self.0.write()
    }
}

fn bounds(start: Bound<&[u8]>, end: Option<&[u8]>) -> (Bound<Key>, Bound<Key>) {
    (start.map(Key::new), end.map_or(Bound::Unbounded, |end| Bound::Excluded(Key::new(end))))
}

fn bounds_of(span: &Span) -> (Bound<Key>, Bound<Key>) {
    bounds(Bound::Included(&span.start), span.end.as_deref())
}

impl Rows {
    /// The version must not be less than that of any earlier write.
    pub fn insert(&mut self, key: &[u8], version: u64, row: Option<RowRef<'_>>) {
        let entry = Entry { version, row: row.map(|row| row.bytes().into()) };
        let owned = Key::new(key);
        self.bytes += weight(key, row);
        if let Some(journal) = &mut self.journal {
            journal.push(owned.clone());
        }
        let was_live = match self.versions.entry(owned) {
            btree_map::Entry::Vacant(slot) => {
                slot.insert(Versions { newest: entry, older: Vec::new() });
                None
            }
            btree_map::Entry::Occupied(slot) => {
                let versions = slot.into_mut();
                let previous = std::mem::replace(&mut versions.newest, entry);
                let was_live = previous.row.is_some();
                if previous.version != version {
                    versions.older.push(previous);
                }
                Some(was_live)
            }
        };
        self.recount(key, was_live, Some(row.is_some()));
    }

    /// `before` and `after` say whether the key is live, or are `None` if it is not here at all.
    fn recount(&mut self, key: &[u8], before: Option<bool>, after: Option<bool>) {
        if before == after {
            return;
        }
        self.live =
            self.live + usize::from(after == Some(true)) - usize::from(before == Some(true));
        let depth = key_hash(key).trailing_zeros() / THINNING.ilog2();
        for sample in self.samples.iter_mut().take(depth as usize) {
            match after {
                Some(is_live) => sample.insert(Key::new(key), is_live),
                None => sample.remove(&Key::new(key)),
            };
        }
    }

    /// Undoes the writes later than `version`.
    pub fn undo_after(&mut self, version: u64) {
        let mut journal = self.journal.take().unwrap_or_default();
        while let Some(key) = journal.last()
            && let Some(versions) = self.versions.get_mut(key)
            && versions.newest.version > version
        {
            let row = versions.newest.row();
            self.bytes -= weight(&key.bytes, row);
            let before = Some(row.is_some());
            let previous = versions.older.pop();
            let after = previous.as_ref().map(|entry| entry.row.is_some());
            match previous {
                Some(previous) => versions.newest = previous,
                None => drop(self.versions.remove(key)),
            }
            self.recount(&key.bytes, before, after);
            journal.pop();
        }
        self.journal = Some(journal);
    }

    /// The weight of all writes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn get(&self, key: &[u8], version: u64) -> Option<&Entry> {
        self.versions.get(&Key::new(key))?.at(version)
    }

    /// What is visible at `version` from `start` up to `end`, which must not lie before it.
    pub fn range(
        &self,
        start: Bound<&[u8]>,
        end: Option<&[u8]>,
        version: u64,
    ) -> impl DoubleEndedIterator<Item = (&[u8], &Entry)> + use<'_> {
        let range = self.versions.range(bounds(start, end));
        range.filter_map(move |(key, versions)| Some((&*key.bytes, versions.at(version)?)))
    }

    /// The last write to each key, rising.
    pub fn newest(&self) -> impl DoubleEndedIterator<Item = (&[u8], &Entry)> {
        self.versions.iter().map(|(key, versions)| (&*key.bytes, &versions.newest))
    }

    /// All writes, with those to each key oldest first.
    pub fn history(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.versions.iter().flat_map(|(key, versions)| {
            versions.older.iter().chain([&versions.newest]).map(|entry| (&*key.bytes, entry))
        })
    }

    /// About how many live rows a span holds, which must not be empty.
    pub fn estimate(&self, span: &Span, version: u64) -> u64 {
        let bounds = bounds_of(span);
        let (mut walked, mut live) = (0, 0);
        for (_, versions) in self.versions.range(bounds.clone()).take(WALK_LIMIT) {
            walked += 1;
            live += u64::from(versions.at(version).is_some_and(|entry| entry.row.is_some()));
        }
        if walked < WALK_LIMIT {
            return live;
        }
        let holds =
            |entry: Option<(&Key, _)>| entry.is_some_and(|(key, _)| span.contains(&key.bytes));
        if holds(self.versions.first_key_value()) && holds(self.versions.last_key_value()) {
            return self.live as u64;
        }
        let mut scale = 1;
        for (depth, sample) in self.samples.iter().enumerate() {
            let limit = if depth + 1 == SAMPLES { usize::MAX } else { WALK_LIMIT };
            let flags = sample.range(bounds.clone()).take(limit).map(|(_, &is_live)| is_live);
            let (walked, sampled) =
                flags.fold((0, 0), |(all, live), is_live| (all + 1, live + u64::from(is_live)));
            scale *= THINNING;
            live = live.max(sampled * scale);
            if walked < limit {
                break;
            }
        }
        live.min(self.live as u64)
    }

    /// Evenly spread keys of a span, which must not be empty, and how many rows each stands for.
    pub fn landmarks(&self, span: &Span) -> (Vec<Vec<u8>>, u64) {
        let limit = WALK_LIMIT * THINNING as usize;
        let copy = |keys: &mut dyn Iterator<Item = &Key>| -> Vec<Vec<u8>> {
            keys.take(limit).map(|key| key.bytes.to_vec()).collect()
        };
        for (depth, sample) in self.samples.iter().enumerate().rev() {
            let keys = copy(&mut sample.range(bounds_of(span)).map(|(key, _)| key));
            if keys.len() >= WALK_LIMIT / 4 {
                return (keys, THINNING.pow(depth as u32 + 1));
            }
        }
        (copy(&mut self.versions.range(bounds_of(span)).map(|(key, _)| key)), 1)
    }
}
