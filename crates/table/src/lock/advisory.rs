//! Locks whose meaning is up to applications.
//!
//! They belong to a session, and may outlive its transactions. Those that end with a transaction
//! have the same owner as the others, so that a session never waits for itself.

use std::sync::Arc;
use std::time::Duration;

use bennu_types::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Locker, Outcome, Patience, Resource, TableLock};
use crate::{Oid, Tables, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AdvisoryLock {
    pub database: Oid,
    pub key: u64,
    /// A key that was given as two halves is apart from one that was given whole.
    pub is_pair: bool,
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// Until it is unlocked as often as it was locked.
    Session,
    Transaction,
}

/// The advisory locks of one session. Dropping it releases them.
pub struct AdvisoryLocks {
    pub(crate) locker: Locker,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    counts: HashMap<AdvisoryLock, Counts>,
    /// Those of the transaction, in the order in which it took them.
    log: Vec<AdvisoryLock>,
}

#[derive(Default)]
struct Counts {
    for_session: u64,
    is_for_transaction: bool,
}

impl AdvisoryLock {
    fn resource(self) -> Resource {
        if self.is_pair {
            Resource::AdvisoryPair(self.database, self.key)
        } else {
            Resource::Advisory(self.database, self.key)
        }
    }

    fn strength(self) -> TableLock {
        if self.is_shared { TableLock::Share } else { TableLock::Exclusive }
    }
}

impl AdvisoryLocks {
    pub fn new(tables: &Tables) -> Arc<Self> {
        Arc::new(Self { locker: tables.0.locks.locker(), held: Mutex::default() })
    }

    /// Lets the search for deadlocks know that the transaction is this session's.
    pub fn adopt(self: &Arc<Self>, transaction: &mut Transaction) {
        transaction.session = Some(self.clone());
    }

    pub async fn lock(
        &self,
        lock: AdvisoryLock,
        tenure: Tenure,
        timeout: Option<Duration>,
    ) -> Result<()> {
        self.acquire(lock, tenure, Patience::Timeout(timeout)).await.map(drop)
    }

    /// False if the lock is busy.
    pub async fn try_lock(&self, lock: AdvisoryLock, tenure: Tenure) -> Result<bool> {
        self.acquire(lock, tenure, Patience::None).await
    }

    async fn acquire(&self, lock: AdvisoryLock, tenure: Tenure, wait: Patience) -> Result<bool> {
        let _request = Request { locks: self, lock };
        if self.locker.lock(lock.resource(), lock.strength().mode(), wait).await? == Outcome::Busy {
            return Ok(false);
        }
        let Held { counts, log } = &mut *self.held.lock();
        let counts = counts.entry(lock).or_default();
        match tenure {
            Tenure::Session => counts.for_session += 1,
            Tenure::Transaction if counts.is_for_transaction => {}
            Tenure::Transaction => {
                counts.is_for_transaction = true;
                log.push(lock);
            }
        }
        Ok(true)
    }

    /// False if the session did not hold it, or only for its transaction.
    pub fn unlock(&self, lock: AdvisoryLock) -> bool {
        let mut held = self.held.lock();
        let Some(counts) = held.counts.get_mut(&lock).filter(|counts| counts.for_session > 0)
        else {
            return false;
        };
        counts.for_session -= 1;
        self.release_if_unwanted(&mut held, lock);
        true
    }

    /// Leaves those of the transaction.
    pub fn unlock_all(&self) {
        let mut held = self.held.lock();
        held.counts.values_mut().for_each(|counts| counts.for_session = 0);
        for lock in held.counts.keys().copied().collect::<Vec<_>>() {
            self.release_if_unwanted(&mut held, lock);
        }
    }

    /// A point in the transaction to which [`Self::release_to`] can go back. Its start is 0.
    pub fn mark(&self) -> usize {
        self.held.lock().log.len()
    }

    pub fn release_to(&self, mark: usize) {
        let mut held = self.held.lock();
        while held.log.len() > mark
            && let Some(lock) = held.log.pop()
        {
            held.counts.entry(lock).or_default().is_for_transaction = false;
            self.release_if_unwanted(&mut held, lock);
        }
    }

    fn release_if_unwanted(&self, held: &mut Held, lock: AdvisoryLock) {
        let is_wanted = |counts: &Counts| counts.for_session > 0 || counts.is_for_transaction;
        if !held.counts.get(&lock).is_some_and(is_wanted) {
            held.counts.remove(&lock);
            let (Locker { locks, owner, .. }, bit) = (&self.locker, lock.strength().mode().bit);
            locks.state.lock().release(*owner, lock.resource(), bit);
        }
    }
}

/// Gives back a lock that was granted just as its wait failed or was dropped.
struct Request<'a> {
    locks: &'a AdvisoryLocks,
    lock: AdvisoryLock,
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.locks.release_if_unwanted(&mut self.locks.held.lock(), self.lock);
    }
}
