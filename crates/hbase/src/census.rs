//! A tally for each space: a sample of its keys, since HBase estimates no rows, and its need of a sweep.
//!
//! Tallies are held in memory and saved to the log table when they have changed much, or some time
//! ago. So a crash may skew one a little, which changes no answer.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use bennu_hbase_rpc::{Cell, Mutations, Read};
use bennu_kv::{Result, SpaceId, Span, StorageId, Version};
use parking_lot::RwLock;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    error::FromRpc,
    layout::{CENSUS_ROWS, HEAD_FAMILY, Prefix, rows_of_kind},
    records::{Discard, Piece, Space, Tally, decode},
    shared::{Shared, tick_after},
};

pub const SAVE_PERIOD: Duration = Duration::from_secs(10);
const MAX_SAMPLE: usize = 4096;
const MAX_SAMPLED_KEY_BYTES: usize = 128;
/// A sweep is due after this many writes, or after half as many as the space has rows if that is more.
const LEAST_CHURN: u64 = 1000;

#[derive(Default)]
pub struct Census {
    state: RwLock<State>,
    saved_at: AtomicU64,
    /// Held across a save, with the last timestamp that one has used.
    saving: tokio::sync::Mutex<u64>,
}

#[derive(Default)]
struct State {
    tallies: BTreeMap<SpaceId, Tally>,
    unsaved: BTreeMap<SpaceId, Unsaved>,
}

struct Unsaved {
    since: Instant,
    /// How many keys the sample has gained or lost.
    changes: usize,
}

const URGENT: usize = usize::MAX;

impl State {
    fn touch(&mut self, space: SpaceId, changes: usize) {
        let fresh = || Unsaved { since: Instant::now(), changes: 0 };
        let unsaved = self.unsaved.entry(space).or_insert_with(fresh);
        unsaved.changes = unsaved.changes.saturating_add(changes);
    }

    fn change_each(&mut self, storage: StorageId, change: impl Fn(&mut Tally)) {
        let last = SpaceId { storage, region: u16::MAX, space: u32::MAX };
        let mut spaces = Vec::new();
        for (&space, tally) in self.tallies.range_mut(SpaceId::rows(storage)..=last) {
            change(tally);
            spaces.push(space);
        }
        spaces.into_iter().for_each(|space| self.touch(space, URGENT));
    }
}

/// A long key is cut, and ends in its hash so that it stays distinct.
fn shortened(key: &[u8]) -> Cow<'_, [u8]> {
    match key.len() > MAX_SAMPLED_KEY_BYTES {
        true => [&key[..MAX_SAMPLED_KEY_BYTES], &xxh3_64(key).to_be_bytes()].concat().into(),
        false => key.into(),
    }
}

fn is_sampled(key: &[u8], rarity: u32) -> bool {
    xxh3_64(key).trailing_zeros() >= rarity
}

impl Tally {
    fn rows(&self) -> u64 {
        (self.sample.len() as u64) << self.rarity
    }

    fn within(&self, span: &Span) -> &[Vec<u8>] {
        let from = &self.sample[self.sample.partition_point(|key| *key < span.start)..];
        &from[..from.partition_point(|key| !span.ends_before(key))]
    }

    /// Returns whether the sample changed.
    pub fn note(&mut self, key: &[u8], is_live: bool) -> bool {
        let key = shortened(key);
        if !is_sampled(&key, self.rarity) {
            return false;
        }
        match (self.sample.binary_search_by(|it| it[..].cmp(&key)), is_live) {
            (Ok(place), false) => drop(self.sample.remove(place)),
            (Err(place), true) => self.sample.insert(place, key.into_owned()),
            _ => return false,
        }
        if self.sample.is_empty() {
            self.rarity = 0;
        } else if self.sample.len() > MAX_SAMPLE {
            self.rarity += 1;
            self.sample.retain(|key| is_sampled(key, self.rarity));
        }
        true
    }

    fn consider_sweep(&mut self, version: Version) {
        if self.due.is_none() && self.churn >= LEAST_CHURN.max(self.rows() / 2) {
            (self.due, self.churn) = (Some(version.0), 0);
        }
    }
}

impl Census {
    pub fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        let state = self.state.read();
        let Some(tally) = state.tallies.get(&space) else { return 0 };
        let sampled: u64 = spans.iter().map(|span| tally.within(span).len() as u64).sum();
        match (sampled, tally.rarity) {
            (_, 0) => sampled,
            // Spans that meet one key of the sample or none are mostly far smaller than its gaps.
            (0 | 1, rarity) => ((1 + sampled) << rarity >> 3).max(spans.len() as u64),
            (_, rarity) => sampled << rarity,
        }
    }

    pub fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        let state = self.state.read();
        let keys = state.tallies.get(&space).map_or(&[][..], |tally| tally.within(span));
        keys.iter().step_by(keys.len().div_ceil(parts.max(1)).max(1)).skip(1).cloned().collect()
    }

    pub fn note(&self, piece: &Piece) {
        let (mut state, space) = (self.state.write(), piece.space.id());
        let mut changes = if state.tallies.contains_key(&space) { 0 } else { URGENT };
        let fresh = || Tally { space: Space::of(space), ..Tally::default() };
        let tally = state.tallies.entry(space).or_insert_with(fresh);
        for write in &piece.writes {
            changes = changes.saturating_add(tally.note(&write.key, write.row.is_some()).into());
        }
        if changes > 0 {
            state.touch(space, changes);
        }
    }

    pub fn add_churn(&self, space: SpaceId, writes: u64, version: Version) {
        let mut state = self.state.write();
        if let Some(tally) = state.tallies.get_mut(&space) {
            // The count is worth a save only once it has doubled.
            let before = (tally.churn.checked_ilog2(), tally.due);
            tally.churn = tally.churn.saturating_add(writes);
            tally.consider_sweep(version);
            if before != (tally.churn.checked_ilog2(), tally.due) {
                state.touch(space, 0);
            }
        }
    }

    pub fn discard(&self, discard: &Discard, version: Version) {
        self.state.write().change_each(StorageId(discard.storage), |tally| {
            if discard.covers(tally.space.id()) && !tally.is_discarded {
                (tally.is_discarded, tally.due, tally.sample) = (true, Some(version.0), Vec::new());
            }
        });
    }

    pub fn demand_sweep(&self, storage: StorageId, version: Version) {
        self.state.write().change_each(storage, |tally| {
            // If a sweep is due already, this brings on another after it.
            tally.churn = u64::MAX;
            tally.consider_sweep(version);
        });
    }

    /// The spaces that a sweep at this floor should visit, and whether each is discarded.
    pub fn due(&self, floor: Version) -> Vec<(SpaceId, bool)> {
        let state = self.state.read();
        let due = state.tallies.iter().filter(|(_, it)| it.due.is_some_and(|due| due <= floor.0));
        due.map(|(&space, tally)| (space, tally.is_discarded)).collect()
    }

    pub fn note_swept(&self, space: SpaceId, was_discarded: bool, now: Version) {
        let mut state = self.state.write();
        if was_discarded {
            state.tallies.remove(&space);
        } else if let Some(tally) = state.tallies.get_mut(&space).filter(|it| !it.is_discarded) {
            tally.due = None;
            tally.consider_sweep(now);
        }
        state.touch(space, URGENT);
    }

    /// The first spaces of the regions, other than a storage's first, that have this many rows.
    pub fn large_regions(&self, rows: u64) -> BTreeSet<SpaceId> {
        let state = self.state.read();
        let large = state.tallies.iter().filter(|(id, it)| id.region > 0 && it.rows() >= rows);
        large.map(|(&id, _)| SpaceId { space: 0, ..id }).collect()
    }

    fn take_unsaved(&self, age: Duration) -> Vec<SpaceId> {
        let State { tallies, unsaved } = &mut *self.state.write();
        let is_due = |space: &SpaceId, unsaved: &mut Unsaved| {
            let is_much = |tally: &Tally| unsaved.changes >= 64 + tally.sample.len() / 8;
            unsaved.since.elapsed() >= age || tallies.get(space).is_none_or(is_much)
        };
        unsaved.extract_if(.., is_due).map(|(space, _)| space).collect()
    }

    /// Every save up to this timestamp is whole.
    pub fn saved_at(&self) -> u64 {
        self.saved_at.load(Relaxed)
    }
}

/// `None` deletes it.
pub fn put_tally(change: &mut Mutations, space: SpaceId, tally: Option<&Tally>, timestamp: u64) {
    let row = [&[CENSUS_ROWS], Prefix::of(space).bytes()].concat();
    match &tally.map(Message::encode_to_vec) {
        Some(value) => {
            change.put(&row, [Cell { family: HEAD_FAMILY, qualifier: &[], timestamp, value }])
        }
        None => change.delete_family(&row, HEAD_FAMILY, timestamp),
    }
}

impl Shared {
    /// Saves the tallies that have changed much, or first changed at least `age` ago.
    pub async fn save_census(&self, age: Duration) -> Result<()> {
        let mut last = self.census.saving.lock().await;
        let timestamp = tick_after(*last);
        // A timestamp from within the lease is older than any that a later writer uses.
        self.lease.confirm(Version(u64::MAX)).await?;
        let (mut change, saved) = (Mutations::default(), self.census.take_unsaved(age));
        for &space in &saved {
            put_tally(&mut change, space, self.census.state.read().tallies.get(&space), timestamp);
        }
        if saved.is_empty() {
            return Ok(());
        }
        *last = timestamp;
        let outcome = self.client.mutate(&self.tables.log, &change).await.or_store();
        match outcome {
            Ok(()) => self.census.saved_at.store(timestamp, Relaxed),
            Err(_) => saved.iter().for_each(|&it| self.census.state.write().touch(it, URGENT)),
        }
        outcome
    }

    /// Takes in the tallies that were saved within these times.
    pub async fn load_census(&self, times: Option<Range<u64>>) -> Result<()> {
        let (table, mut last) = (&self.tables.log, self.census.saving.lock().await);
        let (read, mut rest) = (Read { times, ..Read::default() }, Some(rows_of_kind(CENSUS_ROWS)));
        while let Some(range) = rest {
            let page = self.client.scan(table, range, false, 1024, &read).await.or_store()?;
            for cell in (0..page.rows.len()).flat_map(|index| page.rows.cells(index)) {
                let tally: Tally = decode(table, cell.value)?;
                *last = cell.timestamp.max(*last);
                self.census.state.write().tallies.insert(tally.space.id(), tally);
            }
            rest = page.rest;
        }
        self.census.saved_at.store(*last, Relaxed);
        Ok(())
    }
}
