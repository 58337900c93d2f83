//! What sessions are doing and have done: the figures behind the statistics views and the metrics.
//!
//! Invariants:
//! - A statement counts into its own session's tally, so sessions never contend to be counted.
//! - Whoever reads the totals first collects every session's tally, so no figure lags.
//! - Everything here is bounded, and lost when the process ends.

mod activity;
mod control;
mod survey;
mod tally;
mod totals;

use bennu_table::{AdvisoryLocks, LockStatus, LockWait, Lockable};
use bennu_types::Timestamp;
use foldhash::HashMap;
use parking_lot::MutexGuard;

pub(crate) use self::activity::{Activity, Doing};
pub use self::survey::{
    Build, FullScanSummary, IndexSummary, Load, Place, Running, Size, Survey, TableSummary, Top,
};
pub(crate) use self::tally::{Advice, Calls, Digest, FullScans, Scans, StatementKey, Tally, Usage};
pub use self::tally::{Counters, LATENCY_BOUNDS, Latencies};
pub(crate) use self::totals::Totals;
use crate::Instance;

impl Instance {
    pub(crate) fn totals(&self) -> MutexGuard<'_, Totals> {
        self.sessions().iter().for_each(|session| session.activity.hand_over());
        self.totals.lock()
    }

    pub(crate) fn locks(&self) -> Vec<LockStatus> {
        self.with_lockers(|sessions| self.tables.locks(sessions))
    }

    /// By process id.
    pub(crate) fn lock_waits(&self) -> HashMap<i32, LockWait> {
        let waits = self.with_lockers(|sessions| self.tables.lock_waits(sessions));
        waits.into_iter().map(|wait| (wait.session, wait)).collect()
    }

    fn with_lockers<T>(&self, report: impl FnOnce(&[(i32, &AdvisoryLocks)]) -> T) -> T {
        let sessions = self.sessions();
        report(&sessions.iter().map(|it| (it.process_id, &*it.advisory_locks)).collect::<Vec<_>>())
    }
}

/// As `pg_locks` words it.
pub(crate) fn lock_type(target: Lockable) -> &'static str {
    match target {
        Lockable::Relation(_) => "relation",
        Lockable::Keys(_) => "tuple",
        Lockable::Object(_) => "object",
        Lockable::Transaction(_) => "virtualxid",
        Lockable::Advisory { .. } => "advisory",
    }
}

/// Zero if the clock has been set back.
#[inline]
pub(crate) fn micros_between(start: Timestamp, end: Timestamp) -> u64 {
    u64::try_from(end.micros() - start.micros()).unwrap_or(0)
}
