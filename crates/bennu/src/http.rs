//! The `--http` option of `bennu serve`.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use bennu_query::Instance;
use bennu_status::Server;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

#[derive(clap::Args)]
pub struct Http {
    /// Serve a status page, /metrics and /health here; beyond loopback it needs --auth scram
    #[arg(long, env = "BENNU_HTTP", value_name = "HOST:PORT", value_parser = resolve)]
    http: Option<SocketAddr>,
}

/// The socket, if the option was given.
pub struct Bound(Option<Server>);

/// Dropping it stops the serving.
#[must_use]
pub struct Serving {
    _task: JoinSet<std::convert::Infallible>,
}

impl Http {
    /// With `tls` it speaks only HTTPS.
    pub fn bind(&self, asks_password: bool, tls: Option<TlsAcceptor>) -> io::Result<Bound> {
        let server = self.http.map(|address| Server::bind(address, asks_password, tls));
        server.transpose().map(Bound).map_err(io::Error::other)
    }
}

impl Bound {
    /// A line to print ahead of the psql command, with its end; or nothing.
    pub fn greeting(&self) -> String {
        self.0.iter().map(|server| format!("The status page is at {}\n", server.url())).collect()
    }

    pub fn serve(self, instance: &Arc<Instance>) -> Serving {
        Serving { _task: self.0.into_iter().map(|server| server.serve(instance.clone())).collect() }
    }
}

fn resolve(address: &str) -> io::Result<SocketAddr> {
    let found = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| io::Error::other("the host has no address"))
}
