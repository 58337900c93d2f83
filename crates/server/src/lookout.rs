//! Noticing that a client has hung up while its statement runs.
//!
//! The connection's own task cannot: a statement may compute or block without returning to it, and
//! the end of a stream is read only behind its data. So each socket is also in a second poll set,
//! which nobody waits on and which is asked a few times a second.

use std::collections::HashMap;
use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use parking_lot::Mutex;

use crate::registry::Registry;

/// A client may send its last statements and hang up without waiting. Each gets this long to end.
pub(crate) const ROUND: Duration = Duration::from_millis(200);

/// Further events keep until the next round.
const EVENTS_PER_ROUND: usize = 4096;

pub(crate) struct Lookout(Mutex<State>);

struct State {
    poll: Poll,
    events: Events,
    /// The sessions whose clients have gone, with how many messages each had begun a round ago.
    abandoned: HashMap<i32, Option<u64>>,
}

impl Lookout {
    pub fn new() -> io::Result<Lookout> {
        let (poll, events) = (Poll::new()?, Events::with_capacity(EVENTS_PER_ROUND));
        Ok(Lookout(Mutex::new(State { poll, events, abandoned: HashMap::new() })))
    }

    /// The socket leaves the set when it is closed.
    pub fn watch(&self, socket: RawFd, process_id: i32) {
        let (source, token) = (&mut SourceFd(&socket), Token(process_id as usize));
        if let Err(error) =
            self.0.lock().poll.registry().register(source, token, Interest::READABLE)
        {
            tracing::warn!(%error, "could not watch a connection for its client's hanging up");
        }
    }

    /// Ends each session that has no client and is still at the message of a round ago.
    pub fn make_round(&self, registry: &Registry) {
        let State { poll, events, abandoned } = &mut *self.0.lock();
        if poll.poll(events, Some(Duration::ZERO)).is_ok() {
            for event in events.iter().filter(|event| event.is_read_closed()) {
                abandoned.entry(event.token().0 as i32).or_default();
            }
        }
        abandoned.retain(|&process_id, progress| {
            *progress = registry.end_if_stuck(process_id, *progress);
            progress.is_some()
        });
    }
}
