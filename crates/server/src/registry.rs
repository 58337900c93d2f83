//! The live sessions, so that they can be counted, cancelled and ended from outside.
//!
//! A statement that is just starting forgets a cancel, so whoever ends a session does so again until
//! it has gone.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bennu_query::{Canceller, Session};
use bennu_types::{Result, SqlError, SqlState};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

use crate::link::lost;

/// The last places are kept so that an operator can get in, though never more than half of them.
const SUPERUSER_PLACES: usize = 3;

pub(crate) struct Registry {
    sessions: Mutex<HashMap<i32, Entry>>,
    places: usize,
}

struct Entry {
    secret: Vec<u8>,
    canceller: Canceller,
    pulse: Arc<Pulse>,
    ender: Option<oneshot::Sender<SqlError>>,
}

/// What a connection and the registry tell each other without a lock.
#[derive(Default)]
pub(crate) struct Pulse {
    messages: AtomicU64,
    fate: OnceLock<SqlError>,
}

/// A session's place in the registry, which it keeps until this is dropped.
pub(crate) struct Membership<'a> {
    registry: &'a Registry,
    process_id: i32,
    pub pulse: Arc<Pulse>,
    /// Ready when the session must end, with the reason. Polling it takes no shared lock.
    pub ended: oneshot::Receiver<SqlError>,
}

impl Registry {
    pub fn new(places: usize) -> Registry {
        Registry { sessions: Mutex::default(), places }
    }

    pub fn join(&self, session: &Session, secret: Vec<u8>) -> Result<Membership<'_>> {
        let kept = if session.is_superuser() { 0 } else { SUPERUSER_PLACES.min(self.places / 2) };
        let mut sessions = self.sessions.lock();
        if sessions.len() + kept >= self.places {
            return Err(self.refusal(sessions.len()));
        }
        let (process_id, canceller) = (session.process_id(), session.canceller());
        let (pulse, (ender, ended)) = (Arc::<Pulse>::default(), oneshot::channel());
        let entry = Entry { secret, canceller, pulse: pulse.clone(), ender: Some(ender) };
        sessions.insert(process_id, entry);
        Ok(Membership { registry: self, process_id, pulse, ended })
    }

    /// A wrong key is ignored without a word, as the protocol asks.
    pub fn cancel(&self, process_id: i32, secret: &[u8]) {
        if let Some(entry) = self.sessions.lock().get(&process_id)
            && entry.secret.ct_eq(secret).into()
        {
            entry.canceller.cancel();
        }
    }

    pub fn end_all(&self) {
        self.sessions.lock().values_mut().for_each(|entry| entry.end(administrator_command()));
    }

    /// Returns how many messages the session has begun, and ends it if that is still `earlier`.
    /// `None` if it has gone.
    pub fn end_if_stuck(&self, process_id: i32, earlier: Option<u64>) -> Option<u64> {
        let mut sessions = self.sessions.lock();
        let entry = sessions.get_mut(&process_id)?;
        let messages = Some(entry.pulse.messages.load(Relaxed));
        if messages == earlier {
            entry.end(lost());
        }
        messages
    }

    fn refusal(&self, taken: usize) -> SqlError {
        let reason = match taken < self.places {
            true => "remaining connection slots are reserved for superusers",
            false => "sorry, too many clients already",
        };
        let message = format!("{reason}: the limit is {} connections", self.places);
        SqlError::new(SqlState::TOO_MANY_CONNECTIONS, message)
            .with_hint("Close some, or start the server with a higher --max-connections.")
    }
}

impl Entry {
    fn end(&mut self, reason: SqlError) {
        let reason = self.pulse.fate.get_or_init(|| reason);
        if let Some(ender) = self.ender.take() {
            let _ = ender.send(reason.clone());
        }
        // This also reaches work that a statement does without yielding.
        self.canceller.cancel();
    }
}

impl Pulse {
    /// Only the connection writes the count, so it needs no atomic addition.
    pub fn note_message(&self) {
        self.messages.store(self.messages.load(Relaxed) + 1, Relaxed);
    }

    /// Why the session must end, if it must.
    pub fn fate(&self) -> Option<SqlError> {
        self.fate.get().cloned()
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        self.registry.sessions.lock().remove(&self.process_id);
    }
}

pub(crate) fn administrator_command() -> SqlError {
    SqlError::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}
