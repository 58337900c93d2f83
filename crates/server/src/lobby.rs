//! The connections that have yet to log in.
//!
//! They take no session's place, and each has a deadline. When there are too many, a newcomer is
//! still let in, and the oldest from the address that has the most is sent away. So connections
//! that stall cannot shut out one that does not, and a flood from one host displaces only itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bennu_types::{Result, SqlError, SqlState};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use crate::registry::administrator_command;

pub(crate) struct Lobby {
    places: usize,
    patience: Duration,
    guests: Mutex<Guests>,
}

#[derive(Default)]
struct Guests {
    /// In the order of their arrival. No address has an empty list.
    by_address: HashMap<IpAddr, BTreeMap<u64, oneshot::Sender<SqlError>>>,
    count: usize,
    last_number: u64,
}

/// A connection's place, which it keeps until this is dropped.
pub(crate) struct Ticket {
    pub peer: SocketAddr,
    number: u64,
    deadline: Instant,
    dismissal: oneshot::Receiver<SqlError>,
    lobby: Arc<Lobby>,
}

impl Lobby {
    pub fn new(places: usize, patience: Duration) -> Arc<Lobby> {
        Arc::new(Lobby { places, patience, guests: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, peer: SocketAddr) -> Ticket {
        let (dismisser, dismissal) = oneshot::channel();
        let mut guests = self.guests.lock();
        if guests.count >= self.places
            && let Some(dismisser) = guests.remove_most_suspect()
        {
            let message = format!("too many logins at once: the limit is {}", self.places);
            let _ = dismisser.send(SqlError::new(SqlState::TOO_MANY_CONNECTIONS, message));
        }
        guests.count += 1;
        guests.last_number += 1;
        let number = guests.last_number;
        guests.by_address.entry(peer.ip()).or_default().insert(number, dismisser);
        let deadline = Instant::now() + self.patience;
        Ticket { peer, number, deadline, dismissal, lobby: self.clone() }
    }

    /// Sends everyone away, because the server is stopping.
    pub fn close(&self) {
        let mut guests = self.guests.lock();
        guests.by_address.clear();
        guests.count = 0;
    }
}

impl Guests {
    fn remove_most_suspect(&mut self) -> Option<oneshot::Sender<SqlError>> {
        let oldest_of_each = self.by_address.iter().filter_map(|(address, list)| {
            Some((list.len(), Reverse(*list.first_key_value()?.0), *address))
        });
        let (_, Reverse(number), address) = oldest_of_each.max()?;
        self.remove(address, number)
    }

    fn remove(&mut self, address: IpAddr, number: u64) -> Option<oneshot::Sender<SqlError>> {
        let list = self.by_address.get_mut(&address)?;
        let dismisser = list.remove(&number)?;
        if list.is_empty() {
            self.by_address.remove(&address);
        }
        self.count -= 1;
        Some(dismisser)
    }
}

impl Ticket {
    /// Runs a step of the login, unless the connection must go first. No step may follow an error.
    pub async fn allow<T>(&mut self, step: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            reason = &mut self.dismissal => Err(reason.unwrap_or_else(|_| administrator_command())),
            () = sleep_until(self.deadline) => {
                let seconds = self.lobby.patience.as_secs();
                let message = format!("canceling authentication due to timeout: the limit is {seconds} s");
                Err(SqlError::new(SqlState::QUERY_CANCELED, message))
            }
            outcome = step => Ok(outcome),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.lobby.guests.lock().remove(self.peer.ip(), self.number);
    }
}
