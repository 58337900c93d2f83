//! The functions that stop other sessions, and that start the statistics afresh.

use std::time::Duration;

use bennu_types::{Result, SqlError, SqlState, Timestamp};

use crate::declare::{Instant, List, Oid, Optional, overloads};

/// The server's sessions and statistics, as one statement may act on them.
pub trait Monitor {
    /// False if there is no such session.
    fn cancel(&self, process_id: i32) -> Result<bool>;
    /// False also if the session outlasts a `patience` that is not zero.
    fn terminate(&self, process_id: i32, patience: Duration) -> Result<bool>;
    /// The sessions for whose locks this one waits. Zero stands for the server's own work.
    fn blockers(&self, process_id: i32) -> Vec<i32>;
    /// Of the current database's tables and indexes.
    fn reset_tables(&self) -> Result<()>;
    fn reset_statements(&self, which: StatementReset) -> Result<Timestamp>;
}

/// An id of zero stands for all.
#[derive(Clone, Copy, Debug)]
pub struct StatementReset {
    pub role: u32,
    pub database: u32,
    pub query: i64,
    /// Whether only the least and greatest times are forgotten.
    pub extremes_only: bool,
}

overloads! { call;
    "pg_cancel_backend"(pid: i32) -> bool [volatile] = call.session.monitor()?.cancel(pid)?;
    "pg_terminate_backend"(pid: i32, timeout: Optional<i64>) -> bool [volatile] = {
        let timeout = u64::try_from(timeout.or(0))
            .map_err(|_| invalid_timeout())?;
        call.session.monitor()?.terminate(pid, Duration::from_millis(timeout))?
    };
    "pg_blocking_pids"(pid: i32) -> List<i32> [volatile] =
        List(call.session.monitor()?.blockers(pid));
    "pg_stat_reset"() -> () [volatile] = call.session.monitor()?.reset_tables()?;
    "pg_stat_statements_reset"(
        role: Optional<Oid>, database: Optional<Oid>, query: Optional<i64>, extremes: Optional<bool>
    ) -> Instant [volatile] =
        Instant(call.session.monitor()?.reset_statements(StatementReset {
            role: role.or(Oid(0)).0,
            database: database.or(Oid(0)).0,
            query: query.or(0),
            extremes_only: extremes.or(false),
        })?);
    // Counts are never held back or cached, so these have nothing to do.
    "pg_stat_force_next_flush" | "pg_stat_clear_snapshot"() -> () [volatile] = ();
}

fn invalid_timeout() -> SqlError {
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "\"timeout\" must not be negative")
}
