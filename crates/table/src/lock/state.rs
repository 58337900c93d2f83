//! Who holds and who awaits each lock. Nothing here waits; it all runs under one mutex.
//!
//! Invariants:
//! - Requests are granted in the order made. A request passes those before it only if they wait for
//!   its own transaction anyway.
//! - Each grant is in its owner's log, so that releasing back to a length undoes a savepoint.

use std::collections::VecDeque;

use bennu_types::Timestamp;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::mode::Mode;
use crate::Oid;

pub(super) type Owner = u64;

/// Keys and names are known by a hash. Two that collide can make one wait for the other, no worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Resource {
    Table(Oid),
    /// A key of the table or of one of its unique indexes.
    Key(Oid, u64),
    /// An object's row in the catalog.
    Definition(Oid),
    Name(u64),
    /// Held by a transaction so that another can wait for its end.
    Transaction(Owner),
    /// An application's key in a database.
    Advisory(Oid, u64),
    AdvisoryPair(Oid, u64),
}

#[derive(Default)]
pub(super) struct State {
    locks: HashMap<Resource, Lock>,
    owners: HashMap<Owner, Holdings>,
    /// The owners that wait only in that another of their session does, with its request.
    stalled: HashMap<Owner, (Resource, u64)>,
    last_ticket: u64,
}

#[derive(Default)]
struct Lock {
    holders: SmallVec<[(Owner, u32); 1]>,
    /// Boxed because there may be a great many locks, and few have a queue.
    #[allow(clippy::box_collection)]
    queue: Option<Box<VecDeque<Waiter>>>,
}

struct Waiter {
    ticket: u64,
    owner: Owner,
    partner: Option<Owner>,
    mode: Mode,
    since: Timestamp,
    granted: oneshot::Sender<()>,
}

#[derive(Default)]
struct Holdings {
    log: SmallVec<[(Resource, u32); 4]>,
    key_counts: SmallVec<[KeyCount; 1]>,
    /// The requests that can be part of a deadlock.
    waits: Vec<(Resource, u64)>,
}

/// How many keys of a table an owner has locked one by one.
pub(super) struct KeyCount {
    table: Oid,
    pub held: usize,
    /// Raised when locking all keys at once has failed, to put off the next try.
    pub next_try: usize,
}

impl Lock {
    fn held_by(&self, owner: Owner) -> u32 {
        self.holders.iter().find(|holder| holder.0 == owner).map_or(0, |holder| holder.1)
    }

    fn rivals(&self, owner: Owner, mode: Mode) -> impl Iterator<Item = Owner> {
        let rivals = self
            .holders
            .iter()
            .filter(move |(holder, modes)| *holder != owner && modes & mode.conflicts != 0);
        rivals.map(|holder| holder.0)
    }

    fn waiters(&self) -> impl Iterator<Item = &Waiter> {
        self.queue.iter().flat_map(|queue| queue.iter())
    }

    /// Those among the first `place` waiters whose turn comes first.
    fn ahead(&self, owner: Owner, mode: Mode, place: usize) -> impl Iterator<Item = Owner> {
        let held = self.held_by(owner);
        self.waiters()
            .take(place)
            .take_while(move |waiter| waiter.mode.conflicts & held == 0)
            .filter(move |waiter| waiter.owner != owner && waiter.mode.bit & mode.conflicts != 0)
            .map(|waiter| waiter.owner)
    }

    fn is_free_for(&self, owner: Owner, mode: Mode, place: usize) -> bool {
        self.rivals(owner, mode).next().is_none() && self.ahead(owner, mode, place).next().is_none()
    }

    fn grant(&mut self, resource: Resource, owner: Owner, bit: u32, holdings: &mut Holdings) {
        match self.holders.iter_mut().find(|holder| holder.0 == owner) {
            Some(holder) if holder.1 & bit != 0 => return,
            Some(holder) => holder.1 |= bit,
            None => self.holders.push((owner, bit)),
        }
        holdings.log.push((resource, bit));
        if let Resource::Key(table, _) = resource {
            holdings.key_count(table).held += 1;
        }
    }
}

impl Holdings {
    fn key_count(&mut self, table: Oid) -> &mut KeyCount {
        let place = self.key_counts.iter().position(|count| count.table == table);
        let place = place.unwrap_or_else(|| {
            self.key_counts.push(KeyCount { table, held: 0, next_try: 0 });
            self.key_counts.len() - 1
        });
        &mut self.key_counts[place]
    }
}

/// The outcome of asking without waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attempt {
    AlreadyHeld,
    Granted,
    Busy,
}

impl State {
    pub fn modes(&self, owner: Owner, resource: Resource) -> u32 {
        self.locks.get(&resource).map_or(0, |lock| lock.held_by(owner))
    }

    pub fn holders(&self, resource: Resource, bit: u32) -> Vec<Owner> {
        let holders = self.locks.get(&resource).into_iter().flat_map(|lock| &lock.holders);
        holders.filter(|holder| holder.1 & bit != 0).map(|holder| holder.0).collect()
    }

    /// The modes that each owner holds, and those that it has awaited since some time. `is_wanted`
    /// is told whether anyone waits for the resource.
    pub fn requests(
        &self,
        is_wanted: impl Fn(Resource, bool) -> bool,
    ) -> impl Iterator<Item = (Resource, Owner, u32, Option<Timestamp>)> {
        let locks = self.locks.iter();
        let locks =
            locks.filter(move |(it, lock)| is_wanted(**it, lock.waiters().next().is_some()));
        locks.flat_map(|(&resource, lock)| {
            let held = lock.holders.iter().map(move |&(owner, bits)| (resource, owner, bits, None));
            held.chain(
                lock.waiters().map(move |it| (resource, it.owner, it.mode.bit, Some(it.since))),
            )
        })
    }

    /// What an owner waits for, in which mode, and who is in its way.
    pub fn waits_of(
        &self,
        owner: Owner,
    ) -> impl Iterator<Item = (Resource, u32, impl Iterator<Item = Owner>)> {
        let waits = self.owners.get(&owner).into_iter().flat_map(|holdings| &holdings.waits);
        waits.filter_map(move |&(resource, ticket)| {
            let (lock, place, &Waiter { mode, .. }) = self.waiter(resource, ticket)?;
            Some((
                resource,
                mode.bit,
                lock.rivals(owner, mode).chain(lock.ahead(owner, mode, place)),
            ))
        })
    }

    pub fn key_count(&mut self, owner: Owner, table: Oid) -> &mut KeyCount {
        self.owners.entry(owner).or_default().key_count(table)
    }

    pub fn log_length(&self, owner: Owner) -> usize {
        self.owners.get(&owner).map_or(0, |holdings| holdings.log.len())
    }

    pub fn attempt(&mut self, owner: Owner, resource: Resource, mode: Mode) -> Attempt {
        let lock = self.locks.entry(resource).or_default();
        if lock.held_by(owner) & mode.bit != 0 {
            return Attempt::AlreadyHeld;
        }
        if !lock.is_free_for(owner, mode, usize::MAX) {
            return Attempt::Busy;
        }
        lock.grant(resource, owner, mode.bit, self.owners.entry(owner).or_default());
        Attempt::Granted
    }

    /// Joins the queue of a busy lock. A request that will soon give up cannot deadlock.
    pub fn enqueue(
        &mut self,
        owner: Owner,
        resource: Resource,
        mode: Mode,
        can_deadlock: bool,
    ) -> (u64, oneshot::Receiver<()>) {
        self.last_ticket += 1;
        let (ticket, (granted, receiver)) = (self.last_ticket, oneshot::channel());
        let queue = self.locks.entry(resource).or_default().queue.get_or_insert_default();
        queue.push_back(Waiter {
            ticket,
            owner,
            partner: None,
            mode,
            since: Timestamp::now(),
            granted,
        });
        if can_deadlock {
            self.owners.entry(owner).or_default().waits.push((resource, ticket));
        }
        (ticket, receiver)
    }

    /// Counts the request that has just been queued as a wait of `partner` too.
    pub fn stall(&mut self, partner: Owner, resource: Resource, ticket: u64) {
        let queue = self.locks.get_mut(&resource).and_then(|lock| lock.queue.as_mut());
        if let Some(waiter) = queue.and_then(|queue| queue.back_mut()) {
            waiter.partner = Some(partner);
            self.stalled.insert(partner, (resource, ticket));
        }
    }

    /// Leaves a queue. False if the request was granted meanwhile.
    pub fn withdraw(&mut self, resource: Resource, ticket: u64) -> bool {
        let was_waiting = self.dequeue(resource, ticket).is_some();
        if was_waiting {
            self.serve(resource);
        }
        was_waiting
    }

    /// Releases one lock that was taken since the last savepoint.
    pub fn release(&mut self, owner: Owner, resource: Resource, bit: u32) {
        let Some(holdings) = self.owners.get_mut(&owner) else { return };
        if let Some(place) = holdings.log.iter().rposition(|&entry| entry == (resource, bit)) {
            holdings.log.remove(place);
            if let Resource::Key(table, _) = resource {
                holdings.key_count(table).held -= 1;
            }
            self.clear(owner, resource, bit);
        }
    }

    pub fn release_to(&mut self, owner: Owner, length: usize) {
        while let Some(holdings) = self.owners.get(&owner)
            && let Some(&(resource, bit)) = holdings.log.get(length..).and_then(<[_]>::last)
        {
            self.release(owner, resource, bit);
        }
    }

    pub fn release_all(&mut self, owner: Owner) {
        let Some(holdings) = self.owners.remove(&owner) else { return };
        for (resource, bit) in holdings.log.into_iter().rev() {
            self.clear(owner, resource, bit);
        }
        if self.locks.capacity() > 1 << 14 && self.locks.len() < 1 << 10 {
            self.locks.shrink_to(1 << 11);
        }
    }

    /// Whether the request is part of a deadlock. If it is in a cycle only through the order of a
    /// queue, it is granted out of turn instead.
    pub fn is_deadlocked(&mut self, resource: Resource, ticket: u64) -> bool {
        let Some((lock, _, waiter)) = self.waiter(resource, ticket) else { return false };
        if lock.rivals(waiter.owner, waiter.mode).next().is_some() {
            return self.waits_for_itself(waiter.owner, false);
        }
        if self.waits_for_itself(waiter.owner, true) {
            self.admit(resource, ticket);
        }
        false
    }

    fn waits_for_itself(&self, start: Owner, counting_queues: bool) -> bool {
        let (mut seen, mut unexplored) = (HashSet::default(), vec![start]);
        while let Some(owner) = unexplored.pop() {
            let waits = self.owners.get(&owner).into_iter().flat_map(|holdings| &holdings.waits);
            let waits = waits.chain(self.stalled.get(&owner));
            for (lock, place, waiter) in waits.filter_map(|wait| self.waiter(wait.0, wait.1)) {
                if owner != start && waiter.owner == start {
                    return true;
                }
                let owner = waiter.owner;
                let ahead = lock.ahead(owner, waiter.mode, if counting_queues { place } else { 0 });
                for awaited in lock.rivals(owner, waiter.mode).chain(ahead) {
                    if awaited == start {
                        return true;
                    }
                    if seen.insert(awaited) {
                        unexplored.push(awaited);
                    }
                }
            }
        }
        false
    }

    fn waiter(&self, resource: Resource, ticket: u64) -> Option<(&Lock, usize, &Waiter)> {
        let lock = self.locks.get(&resource)?;
        let queue = lock.queue.as_ref()?;
        let place = queue.binary_search_by_key(&ticket, |waiter| waiter.ticket).ok()?;
        Some((lock, place, &queue[place]))
    }

    fn dequeue(&mut self, resource: Resource, ticket: u64) -> Option<Waiter> {
        let (_, place, _) = self.waiter(resource, ticket)?;
        let waiter = self.locks.get_mut(&resource)?.queue.as_mut()?.remove(place)?;
        if let Some(holdings) = self.owners.get_mut(&waiter.owner) {
            holdings.waits.retain(|wait| wait.1 != ticket);
        }
        if let Some(partner) = waiter.partner {
            self.stalled.remove(&partner);
        }
        Some(waiter)
    }

    fn admit(&mut self, resource: Resource, ticket: u64) {
        if let Some(waiter) = self.dequeue(resource, ticket)
            && let Some(lock) = self.locks.get_mut(&resource)
        {
            let holdings = self.owners.entry(waiter.owner).or_default();
            lock.grant(resource, waiter.owner, waiter.mode.bit, holdings);
            // A waiter that has just left finds the lock in its log, and frees it with the rest.
            let _ = waiter.granted.send(());
        }
    }

    fn clear(&mut self, owner: Owner, resource: Resource, bit: u32) {
        let Some(lock) = self.locks.get_mut(&resource) else { return };
        lock.holders.retain(|holder| {
            if holder.0 == owner {
                holder.1 &= !bit;
            }
            holder.1 != 0
        });
        self.serve(resource);
    }

    /// Grants every request whose turn has come, and forgets a lock that nobody wants.
    fn serve(&mut self, resource: Resource) {
        let mut place = 0;
        while let Some(lock) = self.locks.get(&resource) {
            match lock.queue.as_ref().and_then(|queue| queue.get(place)) {
                Some(waiter) if lock.is_free_for(waiter.owner, waiter.mode, place) => {
                    self.admit(resource, waiter.ticket);
                }
                Some(_) => place += 1,
                None => {
                    if place == 0 && lock.holders.is_empty() {
                        self.locks.remove(&resource);
                    }
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TableLock::{self, *};

    const MODES: [TableLock; 8] = [
        AccessShare,
        RowShare,
        RowExclusive,
        ShareUpdateExclusive,
        Share,
        ShareRowExclusive,
        Exclusive,
        AccessExclusive,
    ];

    #[test]
    fn conflicts_go_both_ways() {
        use crate::{RowLock, lock::KeyLock};
        let rows = [RowLock::KeyShare, RowLock::Share, RowLock::NoKeyUpdate, RowLock::Update];
        let keys = || rows.map(KeyLock::Row).into_iter().chain([KeyLock::Claim]);
        let of_table = MODES.map(TableLock::mode).into_iter();
        let of_table =
            of_table.chain(keys().flat_map(|key| [key.on_some_keys(), key.on_all_keys()]));
        for modes in [of_table.collect::<Vec<_>>(), keys().map(KeyLock::mode).collect()] {
            for (a, b) in modes.iter().flat_map(|a| modes.iter().map(move |b| (a, b))) {
                assert_eq!(a.conflicts & b.bit != 0, b.conflicts & a.bit != 0, "{a:?} {b:?}");
            }
        }
    }

    /// Owners ask for random locks and end at random. Whatever happens, holders never conflict, and
    /// when all of them wait, the deadlock check frees one.
    #[test]
    fn random_requests_never_conflict_or_stall() {
        for seed in 0..200 {
            let (mut random, mut state) = (fastrand::Rng::with_seed(seed), State::default());
            let mut waits: [Option<(Resource, u64)>; 4] = [None; 4];
            for _ in 0..100 {
                for wait in &mut waits {
                    *wait = wait.filter(|wait| state.waiter(wait.0, wait.1).is_some());
                }
                let running: Vec<_> = (0..4).filter(|&owner| waits[owner].is_none()).collect();
                let Some(owner) = random.choice(running) else {
                    let frees_one = (0..).zip(waits.into_iter().flatten()).any(|(owner, wait)| {
                        if state.is_deadlocked(wait.0, wait.1) {
                            state.withdraw(wait.0, wait.1);
                            state.release_all(owner);
                        }
                        state.waiter(wait.0, wait.1).is_none()
                    });
                    assert!(frees_one, "seed {seed}");
                    continue;
                };
                let resource = Resource::Table(Oid(random.u32(0..3)));
                let mode = MODES[random.usize(..8)].mode();
                match random.u8(0..8) {
                    0 => state.release_all(owner as Owner),
                    1 => state.release_to(owner as Owner, random.usize(0..3)),
                    _ if state.attempt(owner as Owner, resource, mode) == Attempt::Busy => {
                        let (ticket, _) = state.enqueue(owner as Owner, resource, mode, true);
                        waits[owner] = Some((resource, ticket));
                    }
                    _ => {}
                }
                for lock in state.locks.values() {
                    for (&(owner, held), mode) in
                        lock.holders.iter().flat_map(|holder| MODES.map(|m| (holder, m.mode())))
                    {
                        assert!(held & mode.bit == 0 || lock.rivals(owner, mode).next().is_none());
                    }
                }
            }
            for (resource, ticket) in waits.into_iter().flatten() {
                state.withdraw(resource, ticket);
            }
            (0..4).for_each(|owner| state.release_all(owner));
            assert!(state.locks.is_empty() && state.owners.is_empty(), "seed {seed}");
        }
    }
}
