//! What an operator sees over HTTP: metrics, health and the status page.
//!
//! Invariants:
//! - Nothing here changes the database, and nothing runs on the threads that serve queries.
//! - A connection carries one request, and is bounded in size and time, as their number is.
//! - `/health` and `/metrics` read nothing from the store, so they answer while it does not.

mod access;
mod history;
mod metrics;
mod page;
mod routes;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bennu_query::Instance;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use self::routes::Site;

/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEADER_BYTES: usize = 16 << 10;
/// For the TLS handshake, and again for the request.
const REQUEST_TIME: Duration = Duration::from_secs(5);
const CONNECTION_TIME: Duration = Duration::from_secs(30);
/// The pause after a failed accept, as when there are no file descriptors left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is not a loopback address; to serve HTTP there, ask for passwords with --auth scram"
    )]
    NotLoopback(SocketAddr),
    #[error(
        "could not listen for HTTP on {0}: {1}; give --http another address, or port 0 for a free one"
    )]
    Listen(SocketAddr, io::Error),
}

/// A bound socket. Clients that connect wait until it is served.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    asks_password: bool,
    tls: Option<TlsAcceptor>,
}

impl Server {
    /// With `tls` it speaks only HTTPS. Must be called inside a tokio runtime.
    pub fn bind(
        address: SocketAddr,
        asks_password: bool,
        tls: Option<TlsAcceptor>,
    ) -> Result<Self, Error> {
        if !asks_password && !address.ip().to_canonical().is_loopback() {
            return Err(Error::NotLoopback(address));
        }
        // The acceptor may have been set up to insist on another protocol.
        let tls = tls.map(|acceptor| {
            let mut config = ServerConfig::clone(acceptor.config());
            config.alpn_protocols = vec![b"http/1.1".to_vec()];
            TlsAcceptor::from(Arc::new(config))
        });
        let listen = || {
            let listener = std::net::TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            let (address, listener) = (listener.local_addr()?, TcpListener::from_std(listener)?);
            Ok(Self { listener, address, asks_password, tls })
        };
        listen().map_err(|error| Error::Listen(address, error))
    }

    /// Of the status page, with the port that the system chose if port 0 was asked for.
    pub fn url(&self) -> String {
        format!("{}://{}/", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Serves until it is dropped, which ends its connections too.
    pub async fn serve(self, instance: Arc<Instance>) -> Infallible {
        let site = Arc::new(Site::new(instance, self.asks_password));
        let (mut connections, mut samples) = (JoinSet::new(), interval(history::INTERVAL));
        samples.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = samples.tick() => site.sample(),
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    match accepted {
                        Ok((socket, _)) => {
                            let serve = connect(socket, self.tls.clone(), site.clone());
                            connections.spawn(timeout(CONNECTION_TIME, serve));
                        }
                        Err(error) => {
                            tracing::warn!(%error, "could not accept an HTTP connection");
                            sleep(ACCEPT_PAUSE).await;
                        }
                    }
                }
            }
        }
    }
}

async fn connect(socket: TcpStream, tls: Option<TlsAcceptor>, site: Arc<Site>) {
    let Some(tls) = tls else { return converse(socket, &site).await };
    match timeout(REQUEST_TIME, tls.accept(socket)).await.unwrap_or_else(|late| Err(late.into())) {
        Ok(stream) => converse(stream, &site).await,
        Err(error) => tracing::debug!(%error, "an HTTPS handshake failed"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, site: &Arc<Site>) {
    let answer = |request: hyper::Request<_>| async move {
        Ok::<_, Infallible>(site.answer(&request.into_parts().0).await)
    };
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIME)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service_fn(answer));
    if let Err(error) = served.await {
        tracing::debug!(%error, "an HTTP connection failed");
    }
}
