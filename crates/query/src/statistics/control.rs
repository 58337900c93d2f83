//! Stopping other sessions and resetting counts, for those who may.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu_functions::{Environment, Monitor, StatementReset};
use bennu_table::{Oid, Role, denied};
use bennu_types::{Notice, Result, SqlState, Timestamp};

use super::StatementKey;
use crate::context::{Context, Shared};
use crate::interrupt::Canceller;

const CHECK_INTERVAL: Duration = Duration::from_millis(10);

impl Context {
    /// Whether what this role runs is the current role's business.
    pub fn may_watch(&self) -> impl Fn(Oid) -> bool {
        let rights = self.rights();
        let sees_all = rights.has_rights_of(Role::READ_ALL_STATS);
        move |role| sees_all || rights.has_rights_of(role)
    }

    /// `action` completes "permission denied to".
    pub fn require_right_to_stop(&self, other: &Shared, action: &str) -> Result<()> {
        let (rights, role) = (self.rights(), other.login_role());
        let detail = if rights.is_superuser() {
            return Ok(());
        } else if self.catalog.role(role).is_none_or(|role| role.is_superuser) {
            "It takes a superuser to stop a superuser's session."
        } else if rights.has_rights_of(role) || rights.has_rights_of(Role::SIGNAL_BACKEND) {
            return Ok(());
        } else {
            "It takes the rights of the session's own role, or those of \"pg_signal_backend\"."
        };
        Err(denied(format!("permission denied to {action}")).with_detail(detail))
    }

    fn stoppable(&self, process_id: i32, action: &str) -> Result<Option<Arc<Shared>>> {
        let Some(other) = self.session.instance.session(process_id) else {
            self.warn(format!("PID {process_id} is not a PostgreSQL backend process"));
            return Ok(None);
        };
        self.require_right_to_stop(&other, action).map(|()| Some(other))
    }

    fn require_superuser_to_call(&self, function: &str) -> Result<()> {
        match self.rights().is_superuser() {
            true => Ok(()),
            false => Err(denied(format!("permission denied for function {function}"))),
        }
    }

    fn warn(&self, message: String) {
        self.session.notify(Notice::warning(SqlState::WARNING, message));
    }
}

impl Monitor for Context {
    fn cancel(&self, process_id: i32) -> Result<bool> {
        let Some(other) = self.stoppable(process_id, "cancel query")? else { return Ok(false) };
        Canceller(other.interrupt.clone()).cancel();
        // It may have been this one.
        self.check_interrupt().map(|()| true)
    }

    fn terminate(&self, process_id: i32, patience: Duration) -> Result<bool> {
        let Some(other) = self.stoppable(process_id, "terminate process")? else {
            return Ok(false);
        };
        other.interrupt.terminate();
        self.check_interrupt()?;
        let started = Instant::now();
        while !patience.is_zero() && self.session.instance.session(process_id).is_some() {
            if started.elapsed() >= patience {
                let waited = patience.as_millis();
                self.warn(format!("session {process_id} has not ended within {waited} ms"));
                return Ok(false);
            }
            self.sleep(CHECK_INTERVAL)?;
        }
        Ok(true)
    }

    fn blockers(&self, process_id: i32) -> Vec<i32> {
        let waits = self.session.instance.lock_waits().remove(&process_id);
        let blockers = waits.into_iter().flat_map(|wait| wait.blockers);
        let mut blockers: Vec<_> = blockers.map(Option::unwrap_or_default).collect();
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    fn reset_tables(&self) -> Result<()> {
        self.require_superuser_to_call("pg_stat_reset")?;
        let is_elsewhere = |oid| {
            let schema = self.catalog.relation(oid).and_then(|it| self.catalog.schema(it.schema()));
            schema.is_none_or(|schema| schema.database != self.session.database)
        };
        let tally = &mut self.session.instance.totals().tally;
        tally.relations.retain(|oid, _| is_elsewhere(*oid));
        tally.full_scans.retain(|(table, _), _| is_elsewhere(*table));
        Ok(())
    }

    fn reset_statements(&self, which: StatementReset) -> Result<Timestamp> {
        self.require_superuser_to_call("pg_stat_statements_reset")?;
        let StatementReset { role, database, query, extremes_only } = which;
        let is_meant = |key: &StatementKey| {
            [0, key.role.0].contains(&role)
                && [0, key.database.0].contains(&database)
                && [0, key.id].contains(&query)
        };
        let (mut totals, now) = (self.session.instance.totals(), Timestamp::now());
        if extremes_only {
            for (_, calls) in totals.tally.statements.iter_mut().filter(|(key, _)| is_meant(key)) {
                (calls.extremes, calls.extremes_since) = (None, now);
            }
            return Ok(now);
        }
        totals.tally.statements.retain(|key, _| !is_meant(key));
        if (role, database, query) == (0, 0, 0) {
            (totals.evictions, totals.statements_reset) = (0, now);
        }
        Ok(now)
    }
}
