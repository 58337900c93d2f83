//! PostgreSQL's wire protocol, versions 3.0 and 3.2, in front of `bennu_query`'s sessions.
//!
//! pgwire negotiates TLS and computes SCRAM. Messages are read in place and written straight into
//! one buffer, since pgwire's own types allocate for each field and replace invalid UTF-8. A round
//! trip costs one read and one write, and the statement runs on the task that read it.

mod allowance;
mod connection;
mod frames;
mod lanes;
mod link;
mod lobby;
mod login;
mod lookout;
mod registry;
mod reply;
mod request;
mod scram;
mod startup;
mod tls;
mod vigil;
mod wire;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bennu_query::Instance;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use self::allowance::Allowance;
use self::frames::MAX_LARGE_MESSAGE_BYTES;
use self::lanes::Lanes;
use self::lobby::Lobby;
use self::lookout::{Lookout, ROUND};
use self::registry::Registry;
pub use self::tls::{Tls, TlsError};

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// The pause after a failed accept, as when there are no file descriptors left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is not a loopback address, and the server asks for no password; add --auth scram, \
         with the superuser's first password in BENNU_PASSWORD"
    )]
    NotLoopback(SocketAddr),
    #[error("could not listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Tls(#[from] TlsError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authentication {
    /// A client is whoever it says that it is.
    Trust,
    Scram,
}

#[derive(Clone)]
pub struct Options {
    pub authentication: Authentication,
    pub tls: Option<Tls>,
    pub requires_tls: bool,
    /// Sessions, with those of superusers.
    pub max_connections: usize,
    /// Connections that have yet to log in.
    pub max_logins: usize,
    pub login_timeout: Duration,
    /// For the large messages of all connections. There is always room for one of the largest.
    pub message_bytes: usize,
}

/// What the connections share.
struct Service {
    instance: Arc<Instance>,
    options: Options,
    registry: Registry,
    lookout: Lookout,
    allowance: Arc<Allowance>,
}

/// A bound socket. Clients that connect wait until it is served.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    lanes: Lanes,
    lookout: Lookout,
    options: Options,
}

impl Server {
    /// Must be called inside a tokio runtime.
    pub fn bind(address: SocketAddr, options: Options) -> Result<Server, Error> {
        let is_loopback = address.ip().to_canonical().is_loopback();
        if !is_loopback && options.authentication == Authentication::Trust {
            return Err(Error::NotLoopback(address));
        }
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let (address, lanes, lookout) =
                (socket.local_addr()?, Lanes::start()?, Lookout::new()?);
            Ok(Server { address, listener: socket.listen(BACKLOG)?, lanes, lookout, options })
        };
        listen().map_err(|error| Error::Listen(address, error))
    }

    /// With the port that the system chose, if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is ready. Then it rolls back every session, tells its client, and
    /// returns when all are gone.
    pub async fn serve(self, instance: Arc<Instance>, stop: impl Future<Output = ()>) {
        instance.max_connections.get_or_init(|| self.options.max_connections);
        let Server { listener, lanes, lookout, options, .. } = self;
        let lobby = Lobby::new(options.max_logins, options.login_timeout);
        let service = Arc::new(Service {
            instance,
            lookout,
            registry: Registry::new(options.max_connections),
            allowance: Allowance::new(options.message_bytes.max(MAX_LARGE_MESSAGE_BYTES)),
            options,
        });
        let mut connections = JoinSet::new();
        let mut rounds = interval(ROUND);
        // Two rounds in quick succession would leave a statement no time.
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        tokio::pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                _ = rounds.tick() => service.lookout.make_round(&service.registry),
                accepted = listener.accept() => {
                    let spawned = accepted.and_then(|(socket, peer)| {
                        let (ticket, service) = (lobby.enter(peer), service.clone());
                        let serve = |socket, vigil| connection::run(socket, ticket, service, vigil);
                        lanes.spawn(&mut connections, socket, serve)
                    });
                    if let Err(error) = spawned {
                        tracing::warn!(%error, "could not accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        }
        drop(listener);
        lobby.close();
        rounds.reset_immediately();
        while !connections.is_empty() {
            tokio::select! {
                _ = connections.join_next() => {}
                _ = rounds.tick() => service.registry.end_all(),
            }
        }
    }
}
