//! Showing, timing and counting a session's statements, and logging the slow ones.
//!
//! A cached query pays for two readings of the clock, one of which its transaction would have
//! needed anyway, and for its session's own mutex. Its digest was made when it was first run.

use std::sync::Arc;
use std::time::Duration;

use bennu_syntax::without_passwords;
use bennu_table::Oid;
use bennu_types::{Result, Timestamp};

use super::cursor::Portal;
use super::data::Text;
use super::{Session, Status};
use crate::cache::Compiled;
use crate::client::Tag;
use crate::context::Shared;
use crate::execution::Execution;
use crate::explain;
use crate::planner::Plan;
use crate::statistics::{Calls, Digest, StatementKey, Tally, micros_between};

/// How much of a slow statement, and of its plan, is logged.
const LOGGED_BYTES: usize = 16 << 10;

/// The running statement.
#[derive(Default)]
pub(super) struct Call {
    /// None between statements.
    started: Option<Timestamp>,
    /// The same, until it has served as the statement's time.
    arrival: Option<Timestamp>,
    /// When the last one ended, unless the session has done more since.
    pub ended: Option<Timestamp>,
    role: Oid,
    source: Option<Source>,
    pub rows: u64,
    /// From which time on it is logged.
    slow: Option<Duration>,
    /// Kept only if it may be logged.
    run: Option<(Arc<Plan>, Arc<Execution>)>,
    plan: Option<String>,
}

/// Where a statement's digest is. Cloning it out of a shared plan would make sessions contend.
enum Source {
    Compiled(Arc<Compiled>),
    Own(Arc<Digest>),
}

/// A call whose rows are fetched in several steps. It is counted when its portal lets go of it.
pub(super) struct Suspended {
    session: Arc<Shared>,
    finished: Finished,
}

struct Finished {
    source: Source,
    role: Oid,
    micros: u64,
    rows: u64,
    time: Timestamp,
}

impl Finished {
    #[inline]
    fn count(&self, database: Oid, tally: &mut Tally) {
        let digest = match &self.source {
            Source::Compiled(compiled) => compiled.digest.get(),
            Source::Own(digest) => Some(digest),
        };
        let Some(digest) = digest else { return };
        tally.counters.statements.note(self.micros);
        let entry =
            tally.statements.entry(StatementKey { role: self.role, database, id: digest.id });
        let calls = entry.or_insert_with(|| Calls::new(digest.clone(), self.time));
        calls.note(self.micros, self.rows, self.time);
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        self.session.activity.update(|_, tally| self.finished.count(self.session.database, tally));
    }
}

impl Call {
    /// The time of a statement or a transaction that begins now.
    #[inline]
    pub fn take_time(&mut self) -> Timestamp {
        self.arrival.take().unwrap_or_else(Timestamp::now)
    }

    pub fn note_tag(&mut self, tag: Tag) {
        self.rows = match tag {
            Tag::Select(rows) | Tag::Insert(rows) | Tag::Update(rows) | Tag::Delete(rows) => rows,
            Tag::Copy(rows) | Tag::Fetch(rows) | Tag::Move(rows) => rows,
            Tag::Plain(_) => 0,
        };
    }

    #[inline]
    pub fn note_run(&mut self, plan: &Arc<Plan>, execution: &Arc<Execution>) {
        if self.slow.is_some() {
            self.run = Some((plan.clone(), execution.clone()));
        }
    }

    /// Must come before the commit, after which the statement's reader is of no use.
    #[inline]
    pub fn explain_if_slow(&mut self) {
        if let Some((plan, execution)) = self.run.take()
            && self.started.is_some_and(|it| self.is_slow(micros_between(it, Timestamp::now())))
        {
            self.plan = Some(explain::lines(&plan, &execution).join("\n"));
        }
    }

    fn is_slow(&self, micros: u64) -> bool {
        self.slow.is_some_and(|slow| Duration::from_micros(micros) >= slow)
    }
}

impl Session {
    /// Starts a statement and its clock. If `sql` is no query or write, it must have no password.
    #[inline]
    pub(super) fn start_call(&mut self, sql: &str) -> Result<()> {
        let (timeout, slow, role) = {
            let settings = self.shared.settings.lock();
            let settings = settings.current();
            (settings.statement_timeout, settings.log_min_duration, settings.roles.current)
        };
        self.shared.interrupt.reset(timeout);
        let now = Timestamp::now();
        self.call = Call { started: Some(now), arrival: Some(now), role, slow, ..Call::default() };
        self.shared.activity.start(sql, self.open.as_ref().map_or(now, |open| open.started), now);
        self.shared.interrupt.refuse_if_terminated()
    }

    /// The same for a statement that has no cached plan to keep its digest.
    pub(super) fn start_uncached_call(&mut self, sql: &str) -> Result<()> {
        let sql = without_passwords(sql);
        self.start_call(&sql).map(|()| self.digest_call(&sql))
    }

    pub(super) fn digest_call(&mut self, sql: &str) {
        let digest = Digest::of(sql);
        self.shared.activity.set_query_id(digest.id);
        self.call.source = Some(Source::Own(digest));
    }

    /// Names the call after a query or write. False if that is only a part of it.
    #[inline]
    pub(super) fn identify_call(
        &self,
        compiled: &Compiled,
        text: Text,
        execution: &mut Execution,
    ) -> bool {
        let sql = match (text, &self.call.source) {
            (Text::Shaped(sql), None) => sql,
            (Text::Prepared(prepared), None) => &prepared.sql,
            _ => return false,
        };
        let digest = compiled.digest.get_or_init(|| Digest::of(&without_passwords(sql)));
        self.shared.activity.set_query_id(digest.id);
        execution.query_id = digest.id;
        true
    }

    #[inline]
    pub(super) fn keep_identity(&mut self, compiled: Arc<Compiled>) {
        self.call.source = Some(Source::Compiled(compiled));
    }

    /// Counts a statement that has succeeded. With `rests`, the session now waits for its client.
    #[inline]
    pub(super) fn end_call(&mut self, sql: &str, rests: bool) {
        let (now, micros) = self.stop_clock(sql);
        let (finished, (status, since)) = (self.finished(micros, now), self.standing());
        self.shared.activity.update(|doing, tally| {
            finished.iter().for_each(|finished| finished.count(self.shared.database, tally));
            if rests {
                doing.rest(status, since, now);
            }
        });
    }

    /// The same for a portal that has been run before, or will be run again.
    pub(super) fn end_step(&mut self, sql: &str, portal: &str, is_last: bool) {
        let (now, micros) = self.stop_clock(sql);
        let first = self.finished(micros, now);
        let Some(Portal { suspended, .. }) = self.portals.get_mut(portal) else { return };
        if let Some(finished) = first {
            *suspended = Some(Box::new(Suspended { session: self.shared.clone(), finished }));
        } else if let Some(earlier) = suspended {
            earlier.finished.micros += micros;
            earlier.finished.rows += self.call.rows;
        }
        suspended.take_if(|_| is_last);
    }

    /// Shows that the session waits for its client.
    #[inline]
    pub(super) fn rest(&mut self, has_failed: bool) {
        let ended = self.call.ended.filter(|_| !has_failed);
        let (now, (status, since)) = (ended.unwrap_or_else(Timestamp::now), self.standing());
        self.call = Call::default();
        self.shared.activity.update(|doing, tally| {
            tally.counters.errors += u64::from(has_failed);
            if doing.rest != Some(status) {
                doing.rest(status, since, now);
            }
        });
    }

    pub(super) fn count_commit(&mut self, started: Timestamp) {
        let now = Timestamp::now();
        self.call.ended = Some(now);
        let micros = micros_between(started, now);
        self.shared.activity.update(|_, tally| tally.counters.commits.note(micros));
    }

    fn standing(&self) -> (Status, Option<Timestamp>) {
        let status = self.status();
        let open = self.open.as_ref().filter(|_| status == Status::InTransaction);
        (status, open.map(|open| open.started))
    }

    #[inline]
    fn finished(&mut self, micros: u64, time: Timestamp) -> Option<Finished> {
        let Call { source, role, rows, .. } = &mut self.call;
        Some(Finished { source: source.take()?, role: *role, micros, rows: *rows, time })
    }

    #[inline]
    fn stop_clock(&mut self, sql: &str) -> (Timestamp, u64) {
        self.call.explain_if_slow();
        let now = Timestamp::now();
        let micros = self.call.started.take().map_or(0, |started| micros_between(started, now));
        (self.call.arrival, self.call.ended) = (None, Some(now));
        if self.call.is_slow(micros) {
            self.log_call(sql, micros);
        }
        (now, micros)
    }

    #[cold]
    fn log_call(&self, sql: &str, micros: u64) {
        fn cut(text: &str) -> &str {
            &text[..text.floor_char_boundary(LOGGED_BYTES)]
        }
        // As strings, the fields are quoted and escaped in every format of the log.
        tracing::info!(
            duration_ms = micros as f64 / 1000.0,
            pid = self.shared.process_id,
            user = self.shared.instance.tables.catalog().role_name(self.shared.login_role()),
            database = self.shared.database_name.as_str(),
            statement = cut(&without_passwords(sql)),
            plan = self.call.plan.as_deref().map(cut),
            "a slow statement"
        );
    }
}
