//! Locks on tables, keys, definitions and names, with fair waiting and deadlock detection.
//!
//! A lock that is free costs one mutex and no await. A wait can be dropped at any time. Past a bound
//! a transaction locks all keys of a table at once, so that its memory stays bounded; that is only
//! ever tried, never insisted on, so it cannot itself be refused or deadlock.

mod advisory;
mod mode;
mod report;
mod state;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bennu_kv::SpaceId;
use bennu_types::{Result, SqlError, SqlState};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use advisory::{AdvisoryLock, AdvisoryLocks, Tenure};
pub(crate) use mode::{KeyLock, Mode};
pub use mode::{RowLock, TableLock, Wait};
pub use report::{LockStatus, LockWait, Lockable};
pub(crate) use state::{Attempt, Resource};
use state::{Owner, State};

use crate::Oid;

/// Most waits end sooner than this, and are spared the search for a cycle.
const FIRST_DEADLOCK_CHECK: Duration = Duration::from_millis(20);
const LATER_DEADLOCK_CHECKS: Duration = Duration::from_millis(500);
/// How long other writers may be held up by a try to lock all keys of a table.
const ESCALATION_PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct Locks {
    state: Mutex<State>,
    last_owner: AtomicU64,
    key_bound: usize,
}

/// The locks of one transaction. They are released when the last reference to it goes.
pub(crate) struct Locker {
    locks: Arc<Locks>,
    owner: Owner,
    /// The other owner of the same session, which stands still while this one waits; or zero.
    partner: AtomicU64,
}

/// How long a request may wait.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Patience {
    None,
    /// Fails after this long, if a limit is given.
    Timeout(Option<Duration>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    AlreadyHeld,
    Granted,
    GrantedAfterWait,
    /// Only for [`Patience::None`].
    Busy,
}

impl Outcome {
    pub fn is_new(self) -> bool {
        matches!(self, Self::Granted | Self::GrantedAfterWait)
    }
}

/// One lock on one key of a table or of its unique indexes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyRequest {
    table: Oid,
    hash: u64,
    lock: KeyLock,
}

impl KeyRequest {
    #[inline]
    pub fn new(table: Oid, space: SpaceId, key: &[u8], lock: KeyLock) -> Self {
        Self { table, hash: xxh3_64_with_seed(key, space.storage.0), lock }
    }

    fn resource(self) -> Resource {
        Resource::Key(self.table, self.hash)
    }
}

impl Resource {
    pub fn name(parent: Oid, name: &str) -> Self {
        Self::Name(xxh3_64_with_seed(name.as_bytes(), parent.0.into()))
    }
}

impl Locks {
    pub fn new(key_bound: usize) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), last_owner: AtomicU64::new(1), key_bound })
    }

    pub fn locker(self: &Arc<Self>) -> Locker {
        let owner = self.last_owner.fetch_add(1, Ordering::Relaxed);
        Locker { locks: self.clone(), owner, partner: AtomicU64::new(0) }
    }
}

/// Leaves the queue if a wait is dropped.
struct Queued<'a> {
    locks: &'a Locks,
    resource: Resource,
    ticket: u64,
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.locks.state.lock().withdraw(self.resource, self.ticket);
    }
}

impl Locker {
    pub fn pair_with(&self, other: &Locker) {
        self.partner.store(other.owner, Ordering::Relaxed);
        other.partner.store(self.owner, Ordering::Relaxed);
    }

    pub async fn lock(
        &self,
        resource: Resource,
        mode: Mode,
        patience: Patience,
    ) -> Result<Outcome> {
        let attempt = self.locks.state.lock().attempt(self.owner, resource, mode);
        match (attempt, patience) {
            (Attempt::AlreadyHeld, _) => Ok(Outcome::AlreadyHeld),
            (Attempt::Granted, _) => Ok(Outcome::Granted),
            (Attempt::Busy, Patience::None) => Ok(Outcome::Busy),
            // Boxed to keep the timers out of every writer's future.
            (Attempt::Busy, Patience::Timeout(limit)) => {
                Box::pin(self.wait(resource, mode, limit)).await?;
                Ok(Outcome::GrantedAfterWait)
            }
        }
    }

    pub async fn lock_key(&self, request: KeyRequest, patience: Patience) -> Result<Outcome> {
        let KeyRequest { table, lock, .. } = request;
        {
            let mut state = self.locks.state.lock();
            if self.is_covered(&state, table, lock) {
                return Ok(Outcome::AlreadyHeld);
            }
            if !self.is_past_bound(&mut state, table, 1)
                && state.attempt(self.owner, Resource::Table(table), lock.on_some_keys())
                    != Attempt::Busy
            {
                match state.attempt(self.owner, request.resource(), lock.mode()) {
                    Attempt::AlreadyHeld => return Ok(Outcome::AlreadyHeld),
                    Attempt::Granted => return Ok(Outcome::Granted),
                    Attempt::Busy => {}
                }
            }
        }
        Box::pin(self.lock_contended_key(request, patience)).await
    }

    async fn lock_contended_key(&self, request: KeyRequest, patience: Patience) -> Result<Outcome> {
        let KeyRequest { table, lock, .. } = request;
        if self.covers_keys(table, lock, 1).await {
            return Ok(Outcome::AlreadyHeld);
        }
        if self.lock(Resource::Table(table), lock.on_some_keys(), patience).await? == Outcome::Busy
        {
            return Ok(Outcome::Busy);
        }
        self.lock(request.resource(), lock.mode(), patience).await
    }

    /// Whether all keys of the table are locked so, after trying for that if `coming` more would
    /// pass the bound.
    pub async fn covers_keys(&self, table: Oid, lock: KeyLock, coming: usize) -> bool {
        let resource = Resource::Table(table);
        let (ticket, granted) = {
            let mut state = self.locks.state.lock();
            if self.is_covered(&state, table, lock) {
                return true;
            }
            if !self.is_past_bound(&mut state, table, coming) {
                return false;
            }
            if state.attempt(self.owner, resource, lock.on_all_keys()) != Attempt::Busy {
                return true;
            }
            state.enqueue(self.owner, resource, lock.on_all_keys(), false)
        };
        let queued = Queued { locks: &self.locks, resource, ticket };
        let _ = timeout(ESCALATION_PATIENCE, granted).await;
        drop(queued);
        let mut state = self.locks.state.lock();
        let is_covered = self.is_covered(&state, table, lock);
        if !is_covered {
            let count = state.key_count(self.owner, table);
            count.next_try = count.held + coming + self.locks.key_bound.max(count.held / 2);
        }
        is_covered
    }

    fn is_covered(&self, state: &State, table: Oid, lock: KeyLock) -> bool {
        state.modes(self.owner, Resource::Table(table)) & lock.covered_by() != 0
    }

    fn is_past_bound(&self, state: &mut State, table: Oid, coming: usize) -> bool {
        let count = state.key_count(self.owner, table);
        count.held + coming > self.locks.key_bound.max(count.next_try)
    }

    async fn wait(&self, resource: Resource, mode: Mode, limit: Option<Duration>) -> Result<()> {
        let (ticket, mut granted) = {
            let mut state = self.locks.state.lock();
            if state.attempt(self.owner, resource, mode) != Attempt::Busy {
                return Ok(());
            }
            let (ticket, granted) = state.enqueue(self.owner, resource, mode, true);
            match self.partner.load(Ordering::Relaxed) {
                0 => {}
                partner => state.stall(partner, resource, ticket),
            }
            (ticket, granted)
        };
        let _queued = Queued { locks: &self.locks, resource, ticket };
        let deadline = limit.map(|limit| Instant::now() + limit);
        let mut pause = FIRST_DEADLOCK_CHECK;
        loop {
            let next_check = Instant::now() + pause;
            let wake = deadline.map_or(next_check, |deadline| deadline.min(next_check));
            if timeout_at(wake, &mut granted).await.is_ok() {
                return Ok(());
            }
            if Some(wake) == deadline {
                let message = "canceling statement due to lock timeout";
                return Err(SqlError::new(SqlState::LOCK_NOT_AVAILABLE, message));
            }
            // Withdrawing under the same mutex breaks the cycle before anyone else can see it.
            let mut state = self.locks.state.lock();
            if state.is_deadlocked(resource, ticket) {
                state.withdraw(resource, ticket);
                return Err(SqlError::new(SqlState::DEADLOCK_DETECTED, "deadlock detected"));
            }
            pause = LATER_DEADLOCK_CHECKS;
        }
    }

    /// Waits until every transaction that may be writing to the table now has stopped, without
    /// holding up any that begins later.
    pub async fn outwait_writers(&self, table: Oid) -> Result<()> {
        let (resource, writing) = (Resource::Table(table), TableLock::RowExclusive.mode().bit);
        let (running, waiting) = (RowLock::Update.mode(), RowLock::KeyShare.mode());
        let writers = self.locks.state.lock().holders(resource, writing);
        for writer in writers.into_iter().filter(|&writer| writer != self.owner) {
            let end = Resource::Transaction(writer);
            // The writer's rollback to a savepoint releases its token too, so look again each time.
            loop {
                {
                    let mut state = self.locks.state.lock();
                    if state.modes(writer, resource) & writing == 0 {
                        break;
                    }
                    state.attempt(writer, end, running);
                }
                self.wait(end, waiting, None).await?;
                self.locks.state.lock().release(self.owner, end, waiting.bit);
            }
        }
        Ok(())
    }

    /// Gives back a key that was newly granted and turned out not to be needed.
    pub fn unlock_key(&self, request: KeyRequest) {
        self.locks.state.lock().release(self.owner, request.resource(), request.lock.mode().bit);
    }

    /// A point to which [`Locker::release_to`] can go back.
    pub fn mark(&self) -> usize {
        self.locks.state.lock().log_length(self.owner)
    }

    pub fn release_to(&self, mark: usize) {
        self.locks.state.lock().release_to(self.owner, mark);
    }

    pub fn release_all(&self) {
        self.locks.state.lock().release_all(self.owner);
    }
}

impl Drop for Locker {
    fn drop(&mut self) {
        self.release_all();
    }
}

impl RowLock {
    /// Definitions and names are locked as rows of the catalog.
    pub(crate) fn mode(self) -> Mode {
        KeyLock::Row(self).mode()
    }
}
