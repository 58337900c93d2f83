//! What one session is doing, and what it has counted since its counts were last collected.
//!
//! All of it is under a mutex of the session's own, which others take only to report. Whoever needs
//! both takes the totals' mutex first.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bennu_types::Timestamp;
use parking_lot::Mutex;

use super::tally::Tally;
use super::totals::Totals;
use crate::Status;

/// How much of a running statement's text is shown.
const TEXT_BYTES: usize = 1024;
/// A session that has counts for more things than this hands them over unasked.
const MAX_ENTRIES: usize = 100;

pub(crate) struct Activity {
    pub connected: Timestamp,
    /// Of the running or last statement, once that is known; or zero.
    query_id: AtomicI64,
    own: Mutex<(Doing, Tally)>,
    totals: Arc<Mutex<Totals>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Doing {
    pub peer: Option<SocketAddr>,
    /// None while a statement runs.
    pub rest: Option<Status>,
    pub changed: Timestamp,
    pub transaction_start: Option<Timestamp>,
    pub query_start: Option<Timestamp>,
    /// The start of the running or last statement.
    pub text: String,
}

impl Doing {
    pub fn state(&self) -> &'static str {
        match self.rest {
            None => "active",
            Some(Status::Idle) => "idle",
            Some(Status::InTransaction) => "idle in transaction",
            Some(Status::Failed) => "idle in transaction (aborted)",
        }
    }

    #[inline]
    pub fn rest(&mut self, status: Status, transaction_start: Option<Timestamp>, now: Timestamp) {
        (self.rest, self.transaction_start, self.changed) = (Some(status), transaction_start, now);
    }
}

impl Activity {
    pub fn new(totals: Arc<Mutex<Totals>>) -> Self {
        let connected = Timestamp::now();
        let doing = Doing {
            peer: None,
            rest: Some(Status::Idle),
            changed: connected,
            transaction_start: None,
            query_start: None,
            text: String::new(),
        };
        Self { connected, query_id: 0.into(), own: Mutex::new((doing, Tally::default())), totals }
    }

    pub fn set_peer(&self, peer: SocketAddr) {
        self.own.lock().0.peer = Some(peer);
    }

    #[inline]
    pub fn start(&self, sql: &str, transaction_start: Timestamp, now: Timestamp) {
        self.set_query_id(0);
        let doing = &mut self.own.lock().0;
        (doing.rest, doing.changed) = (None, now);
        (doing.transaction_start, doing.query_start) = (Some(transaction_start), Some(now));
        doing.text.clear();
        doing.text.push_str(&sql[..sql.floor_char_boundary(TEXT_BYTES)]);
    }

    pub fn query_id(&self) -> i64 {
        self.query_id.load(Relaxed)
    }

    pub fn set_query_id(&self, id: i64) {
        self.query_id.store(id, Relaxed);
    }

    #[inline]
    pub fn update(&self, change: impl FnOnce(&mut Doing, &mut Tally)) {
        let mut own = self.own.lock();
        let (doing, tally) = &mut *own;
        change(doing, tally);
        if tally.entries() > MAX_ENTRIES {
            drop(own);
            self.hand_over();
        }
    }

    pub fn doing(&self) -> Doing {
        let mut doing = self.own.lock().0.clone();
        doing.text = bennu_syntax::without_passwords(&doing.text).into_owned();
        doing
    }

    pub fn rest(&self) -> Option<Status> {
        self.own.lock().0.rest
    }

    #[cold]
    pub fn hand_over(&self) {
        let mut totals = self.totals.lock();
        totals.take_from(&mut self.own.lock().1);
    }
}

/// Work that outlives its session, or never had one, is counted too.
impl Drop for Activity {
    fn drop(&mut self) {
        self.hand_over();
    }
}
