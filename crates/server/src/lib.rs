//! PostgreSQL's wire protocol, versions 3.0 and 3.2, in front of `bennu_query`'s sessions.
//!
//! pgwire negotiates a connection and decodes its start, which is where TLS and SCRAM belong. The
//! messages after that are read in place and written straight into one buffer, since pgwire's own
//! types allocate for each field and replace invalid UTF-8. A round trip costs one read and one
//! write, and the statement runs on the task that read it.

mod connection;
mod lanes;
mod link;
mod registry;
mod reply;
mod request;
mod startup;
mod vigil;
mod wire;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bennu_query::Instance;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use self::lanes::Lanes;
pub use self::lanes::STACK_BYTES;
use self::registry::Registry;

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// The pause after a failed accept, as when there are no file descriptors left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a loopback address, and bennu has no passwords or TLS to protect another")]
    NotLoopback(SocketAddr),
    #[error("could not listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
}

/// A bound socket. Clients that connect wait until it is served.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    lanes: Lanes,
}

impl Server {
    /// Must be called inside a tokio runtime.
    pub fn bind(address: SocketAddr) -> Result<Server, Error> {
        if !address.ip().to_canonical().is_loopback() {
            return Err(Error::NotLoopback(address));
        }
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let (address, lanes) = (socket.local_addr()?, Lanes::start()?);
            Ok(Server { address, listener: socket.listen(BACKLOG)?, lanes })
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
        let registry = Arc::new(Registry::default());
        let mut connections = JoinSet::new();
        tokio::pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => {
                    let serve = |socket, vigil| connection::run(socket, instance.clone(), registry.clone(), vigil);
                    let spawn = |(socket, _)| self.lanes.spawn(&mut connections, socket, serve);
                    if let Err(error) = accepted.and_then(spawn) {
                        tracing::warn!(%error, "could not accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        }
        drop(self.listener);
        registry.stop_all();
        while connections.join_next().await.is_some() {}
    }
}
