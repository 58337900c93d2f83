//! A client's session: its transaction, settings, prepared statements and portals.
//!
//! Every statement runs in a transaction. One that no BEGIN opened ends with its simple query, or
//! at the next Sync. After any error the caller calls [`Session::fail`], which undoes the statement.

mod access;
mod calls;
mod copy;
mod cursor;
mod data;
mod dispatch;
mod extended;
mod phoenix;
mod prepared;
mod remote_commit;
mod transaction;
mod upkeep;
mod variables;
pub mod verbs;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bennu_syntax::parse;
use bennu_types::Result;
use foldhash::HashMap;

use self::calls::Call;
use self::cursor::{Cursor, Portal};
use self::data::Text;
pub(crate) use self::dispatch::without_place;
use self::prepared::Named;
use self::transaction::{Block, Open};
use crate::cache::Scratch;
use crate::client::{Client, Format, Tag};
use crate::context::{Context, Shared};
use crate::interrupt::Canceller;
use crate::login::Seat;
use crate::settings::Values;
use crate::statement::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    InTransaction,
    Failed,
}

/// Dropping it rolls its transaction back.
pub struct Session {
    shared: Arc<Shared>,
    portals: HashMap<String, Portal>,
    open: Option<Open>,
    prepared: HashMap<String, Named>,
    /// How many portals have been made, by which a rollback tells those that it closes.
    portals_made: u64,
    /// Whether the running statement came with others, so that they form a block.
    is_one_of_several: bool,
    scratch: Scratch,
    _seat: Seat,
    call: Call,
}

impl Session {
    pub(crate) fn new(shared: Arc<Shared>, seat: Seat) -> Self {
        Self {
            shared,
            portals: HashMap::default(),
            open: None,
            prepared: HashMap::default(),
            portals_made: 0,
            is_one_of_several: false,
            scratch: Scratch::default(),
            _seat: seat,
            call: Call::default(),
        }
    }

    pub fn process_id(&self) -> i32 {
        self.shared.process_id
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(self.shared.interrupt.clone())
    }

    /// Ready once `pg_terminate_backend` or a forced DROP DATABASE has asked for the session's end.
    /// Its owner must then drop it; until then its statements fail with 57P01.
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<> {
        self.shared.interrupt.terminated()
    }

    /// Says where the client is, for `pg_stat_activity`.
    pub fn set_peer(&self, peer: SocketAddr) {
        self.shared.activity.set_peer(peer);
    }

    pub fn status(&self) -> Status {
        match self.open.as_ref().map(|open| open.block) {
            None | Some(Block::Implicit) => Status::Idle,
            Some(Block::Explicit) => Status::InTransaction,
            Some(Block::Failed) => Status::Failed,
        }
    }

    /// How long the session may now wait for its client.
    pub fn idle_timeout(&self) -> Option<Duration> {
        (self.status() != Status::Idle)
            .then(|| self.settings().idle_in_transaction_session_timeout)?
    }

    /// The settings that a client is told of when it connects.
    pub fn reported_settings(&self) -> Vec<(&'static str, String)> {
        self.shared.settings.lock().reported()
    }

    /// Tells the client of those that have changed.
    pub fn report_settings(&mut self, client: &mut dyn Client) {
        let changes = self.shared.settings.lock().take_changes();
        changes.iter().for_each(|(name, value)| client.parameter_status(name, value));
    }

    /// Runs the statements of a simple query, up to the first that fails.
    pub async fn simple_query(&mut self, sql: &str, client: &mut dyn Client) -> Result<()> {
        self.close_statement("");
        self.close_portal("");
        let result = self.run_text(sql, client).await;
        self.finish_call(result, client).map_err(|error| error.locate(sql))
    }

    async fn run_text(&mut self, sql: &str, client: &mut dyn Client) -> Result<()> {
        self.is_one_of_several = false;
        let interrupt = self.shared.interrupt.clone();
        if self.status() != Status::Failed && self.scratch.read(sql) {
            self.start_call(sql)?;
            let outcome =
                interrupt.guard(pin!(self.run_data(Text::Shaped(sql), Vec::new()))).await?;
            let tag = interrupt.guard(pin!(self.send_all(outcome, client))).await?;
            return self.complete(tag, true, client).await.map(|()| self.end_call(sql, true));
        }
        let shown = bennu_syntax::without_passwords(sql);
        self.start_call(&shown)?;
        self.shared.notices.lock().extend(bennu_syntax::truncations(sql));
        let statements = parse(sql)?;
        if statements.is_empty() {
            client.empty_query();
            return self.end_implicit().await.map(|()| self.rest(false));
        }
        self.is_one_of_several = statements.len() > 1;
        let mut statements = statements.into_iter().peekable();
        while let Some(parsed) = statements.next() {
            let (own, is_last) = (&sql[parsed.text.clone()], statements.peek().is_none());
            match self.is_one_of_several {
                true => self.start_uncached_call(own)?,
                false => self.digest_call(&shown),
            }
            // Statements without rows have replies too, which must not pile up.
            if client.is_full() {
                interrupt.guard(pin!(client.flush())).await?;
            }
            let outcome =
                Box::pin(self.run_statement(&parsed.statement, sql, None, client)).await?;
            let tag = interrupt.guard(pin!(self.send_all(outcome, client))).await?;
            self.complete(tag, is_last, client).await?;
            self.end_call(own, is_last);
        }
        Ok(())
    }

    /// A client must not hear of success before the commit that could still fail.
    async fn complete(&mut self, tag: Tag, is_last: bool, client: &mut dyn Client) -> Result<()> {
        self.call.note_tag(tag);
        self.call.explain_if_slow();
        if let Some(open) = &mut self.open {
            open.transaction.end_statement();
        }
        if is_last {
            self.end_implicit().await?;
        }
        self.send_notices(client);
        client.complete(&tag);
        Ok(())
    }

    async fn send_all(&mut self, outcome: Outcome, client: &mut dyn Client) -> Result<Tag> {
        let results = match outcome {
            Outcome::Done(tag) => return Ok(tag),
            Outcome::Rows(results) => results,
        };
        self.send_notices(client);
        let formats = [if results.is_binary { Format::Binary } else { Format::Text }];
        client.describe(&results.columns, &formats);
        let mut cursor = Cursor::forward_only(results);
        let sent = cursor.send(u64::MAX, &formats, &self.settings().style, client).await?;
        Ok(cursor.tag(sent))
    }

    fn start_clock(&self) {
        self.shared.interrupt.reset(self.settings().statement_timeout);
    }

    fn finish_call<T>(&mut self, result: Result<T>, client: &mut dyn Client) -> Result<T> {
        self.shared.interrupt.reset(None);
        self.send_notices(client);
        result.map_err(|error| self.as_shown(error))
    }

    fn send_notices(&self, client: &mut dyn Client) {
        let notices = std::mem::take(&mut *self.shared.notices.lock());
        for notice in notices.iter().filter(|notice| self.settings().sends(notice.severity)) {
            client.notice(notice);
        }
    }

    fn settings(&self) -> Arc<Values> {
        self.shared.settings.lock().current().clone()
    }

    /// For the statement that the open transaction has started.
    fn context(&mut self) -> Context {
        let (session, settings) = (self.shared.clone(), self.settings());
        let Open { transaction, modes, started, statement_started, .. } = self.open();
        let (transaction_time, statement_time) = (*started, *statement_started);
        Context {
            session,
            settings,
            catalog: transaction.catalog().clone(),
            modes: *modes,
            transaction_time,
            statement_time,
            draws: Default::default(),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Stops whatever a worker is still doing for this session.
        self.canceller().cancel();
        self.shared.advisory_locks.release_to(0);
        self.shared.advisory_locks.unlock_all();
        self.portals.clear();
        self.shared.activity.hand_over();
        self.shared.instance.disconnect(self.shared.process_id);
    }
}
