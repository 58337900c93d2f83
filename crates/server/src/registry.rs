//! The live sessions, so that a cancel request or a shutdown can reach them.

use std::collections::HashMap;

use bennu_query::Canceller;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

#[derive(Default)]
pub(crate) struct Registry {
    sessions: Mutex<HashMap<i32, Entry>>,
    is_stopping: watch::Sender<bool>,
}

struct Entry {
    secret: Vec<u8>,
    canceller: Canceller,
    /// Dropped to end the session.
    _life: oneshot::Sender<()>,
}

/// A session's place in the registry, which it keeps until this is dropped.
pub(crate) struct Membership<'a> {
    registry: &'a Registry,
    process_id: i32,
    /// Ready when the session must end. Unlike the registry's own signal, it takes no shared lock
    /// each time that it is polled.
    pub ended: oneshot::Receiver<()>,
}

impl Registry {
    pub fn join(&self, process_id: i32, secret: Vec<u8>, canceller: Canceller) -> Membership<'_> {
        let (life, ended) = oneshot::channel();
        let mut sessions = self.sessions.lock();
        if !*self.is_stopping.borrow() {
            sessions.insert(process_id, Entry { secret, canceller, _life: life });
        }
        Membership { registry: self, process_id, ended }
    }

    /// A wrong key is ignored without a word, as the protocol asks.
    pub fn cancel(&self, process_id: i32, secret: &[u8]) {
        let sessions = self.sessions.lock();
        if let Some(entry) = sessions.get(&process_id).filter(|entry| entry.secret == secret) {
            entry.canceller.cancel();
        }
    }

    /// Ends every session, also those that are yet to join.
    pub fn stop_all(&self) {
        self.is_stopping.send_replace(true);
        let entries = std::mem::take(&mut *self.sessions.lock());
        for Entry { canceller, _life: life, .. } in entries.into_values() {
            drop(life);
            // This also reaches work that a statement does without yielding.
            canceller.cancel();
        }
    }

    pub async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        self.registry.sessions.lock().remove(&self.process_id);
    }
}
