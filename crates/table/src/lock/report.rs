//! Who holds and awaits what, in PostgreSQL's terms, for `pg_locks` and its relatives.
//!
//! Each report is of one moment. Of the locks on keys, which may be very many, it has only those
//! that someone waits for.

use bennu_types::Timestamp;
use foldhash::HashMap;

use super::mode::{KeyLock, RowLock, TableLock};
use super::state::{Owner, State};
use super::{AdvisoryLocks, Ordering, Resource};
use crate::{Oid, Tables};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockable {
    Relation(Oid),
    /// One key of a table, or all of them.
    Keys(Oid),
    /// An object's definition, or else a name.
    Object(Option<Oid>),
    /// The end of a transaction.
    Transaction(u64),
    Advisory {
        database: Oid,
        key: u64,
        is_pair: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct LockStatus {
    pub target: Lockable,
    pub mode: TableLock,
    /// None for the server's own work.
    pub session: Option<i32>,
    /// The number of the transaction or, for an advisory lock, of the session's locks.
    pub owner: u64,
    /// None once it is granted.
    pub waits_since: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct LockWait {
    pub session: i32,
    pub target: Lockable,
    /// Those that hold the lock, and those ahead in its queue.
    pub blockers: Vec<Option<i32>>,
}

const TABLE_LOCKS: [TableLock; 8] = [
    TableLock::AccessShare,
    TableLock::RowShare,
    TableLock::RowExclusive,
    TableLock::ShareUpdateExclusive,
    TableLock::Share,
    TableLock::ShareRowExclusive,
    TableLock::Exclusive,
    TableLock::AccessExclusive,
];

/// Each with the table lock that conflicts as it does.
const KEY_LOCKS: [(KeyLock, TableLock); 5] = [
    (KeyLock::Row(RowLock::KeyShare), TableLock::AccessShare),
    (KeyLock::Row(RowLock::Share), TableLock::RowShare),
    (KeyLock::Row(RowLock::NoKeyUpdate), TableLock::Exclusive),
    (KeyLock::Row(RowLock::Update), TableLock::AccessExclusive),
    (KeyLock::Claim, TableLock::Exclusive),
];

impl Tables {
    /// `sessions` are the open ones, each with its process id.
    pub fn locks(&self, sessions: &[(i32, &AdvisoryLocks)]) -> Vec<LockStatus> {
        let state = self.0.locks.state.lock();
        let (owners, mut all) = (owners(sessions, &state), Vec::new());
        let is_listed = |resource, is_awaited| is_awaited || !matches!(resource, Resource::Key(..));
        for (resource, owner, bits, waits_since) in state.requests(is_listed) {
            let session = owners.get(&owner).copied();
            let modes = modes(resource, bits, waits_since.is_some());
            all.extend(modes.map(|(target, mode)| LockStatus {
                target,
                mode,
                session,
                owner,
                waits_since,
            }));
        }
        all
    }

    pub fn lock_waits(&self, sessions: &[(i32, &AdvisoryLocks)]) -> Vec<LockWait> {
        let state = self.0.locks.state.lock();
        let owners = owners(sessions, &state);
        let waits = owners.iter().flat_map(|(&owner, &session)| {
            let owners = &owners;
            state.waits_of(owner).filter_map(move |(resource, bit, blockers)| {
                let blockers = blockers.map(|blocker| owners.get(&blocker).copied()).collect();
                Some(LockWait { session, target: modes(resource, bit, true).next()?.0, blockers })
            })
        });
        waits.collect()
    }
}

/// Asked under the state's mutex, since a transaction pairs with its session before its first lock.
fn owners(sessions: &[(i32, &AdvisoryLocks)], _: &State) -> HashMap<Owner, i32> {
    let of_session = |&(id, AdvisoryLocks { locker, .. }): &(i32, &AdvisoryLocks)| {
        [(locker.owner, id), (locker.partner.load(Ordering::Relaxed), id)]
    };
    sessions.iter().flat_map(of_session).collect()
}

fn modes(
    resource: Resource,
    bits: u32,
    is_awaited: bool,
) -> impl Iterator<Item = (Lockable, TableLock)> {
    let (whole, keys) = match resource {
        Resource::Table(table) => (Some(Lockable::Relation(table)), Some(Lockable::Keys(table))),
        Resource::Key(table, _) => (None, Some(Lockable::Keys(table))),
        Resource::Definition(object) => (None, Some(Lockable::Object(Some(object)))),
        Resource::Name(_) => (None, Some(Lockable::Object(None))),
        Resource::Transaction(owner) => (None, Some(Lockable::Transaction(owner))),
        Resource::Advisory(database, key) | Resource::AdvisoryPair(database, key) => {
            let is_pair = matches!(resource, Resource::AdvisoryPair(..));
            (Some(Lockable::Advisory { database, key, is_pair }), None)
        }
    };
    let bit_of = move |lock: KeyLock| match resource {
        // The mark that some keys are locked matters only to one who cannot get it.
        Resource::Table(_) if is_awaited => lock.on_all_keys().bit | lock.on_some_keys().bit,
        Resource::Table(_) => lock.on_all_keys().bit,
        _ => lock.mode().bit,
    };
    let of_whole = TABLE_LOCKS.into_iter().filter(move |lock| bits & lock.mode().bit != 0);
    let of_keys = KEY_LOCKS.into_iter().filter(move |(lock, _)| bits & bit_of(*lock) != 0);
    let of_whole = of_whole.filter_map(move |mode| Some((whole?, mode)));
    of_whole.chain(of_keys.filter_map(move |(_, mode)| Some((keys?, mode))))
}
