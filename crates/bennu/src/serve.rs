//! `bennu serve`. Whatever can be refused without the database is refused before that is opened.

mod access;

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use bennu_server::{Server, Tls};

use self::access::Access;
use crate::Error;
use crate::database::Database;
use crate::http::{self, Http};
use crate::memory::Memory;
use crate::remote::Remote;

#[derive(clap::Args)]
pub struct Arguments {
    /// The data folder, which is made if it is missing; with --store it gets only spill files
    #[arg(long, env = "BENNU_DATA", value_name = "DIR", default_value = "bennu-data")]
    data: PathBuf,
    /// Where clients connect; beyond loopback only with --auth scram. Port 0 picks a free port
    #[arg(long, env = "BENNU_LISTEN", value_name = "HOST:PORT", value_parser = resolve)]
    #[arg(default_value = "127.0.0.1:5433")]
    listen: SocketAddr,
    /// Log each statement that takes this long, with its plan, unless a role or session sets another time
    #[arg(long, env = "BENNU_LOG_MIN_DURATION_STATEMENT", value_name = "MILLISECONDS")]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    log_min_duration_statement: Option<i32>,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    http: Http,
    #[command(flatten)]
    access: Access,
}

pub async fn run(arguments: Arguments, stop: impl Future<Output = ()>) -> Result<ExitCode, Error> {
    let Arguments { data, listen, memory, remote, http, access, .. } = &arguments;
    let mut stop = pin!(stop);
    let options = access.options(memory.bytes())?;
    let tls = options.tls.as_ref().map(Tls::acceptor);
    let is_exposed = tls.is_none() && !listen.ip().to_canonical().is_loopback();
    let bound = match Server::bind(*listen, options) {
        Err(error @ bennu_server::Error::NotLoopback(_)) => return Err(error.into()),
        // A server that cannot listen must not depose one that does.
        Err(error) if remote.store.is_some() => return Err(error.into()),
        Err(error) => Err(error),
        Ok(server) => Ok((server, http.bind(access.asks_for_password(), tls)?)),
    };
    // A second server finds both its port and its folder taken, and the folder matters more.
    let database = Database::open(data, remote, memory, &mut stop).await?;
    let served = async {
        let (server, page) = bound?;
        access.settle_password(&database.instance, !remote.read_only).await?;
        if let Some(milliseconds) = arguments.log_min_duration_statement {
            database.instance.slow_statements.get_or_init(|| milliseconds);
        }
        if is_exposed {
            tracing::warn!("statements and rows cross the network in the clear; add --tls-cert");
        }
        greet(&arguments, server.address(), &page);
        let _page = page.serve(&database.instance);
        server.serve(database.instance.clone(), stop).await;
        tracing::info!("stopping");
        Ok(ExitCode::SUCCESS)
    }
    .await;
    database.instance.close().await?;
    served
}

fn greet(Arguments { data, remote, .. }: &Arguments, address: SocketAddr, page: &http::Bound) {
    let subject = match &remote.store {
        Some(url) if remote.read_only => {
            format!("HBase's namespace {:?}, read-only", url.namespace)
        }
        Some(url) => format!("HBase's namespace {:?}", url.namespace),
        None => format!("{data:?}"),
    };
    let (host, port) = (reachable(address.ip()), address.port());
    // Nobody need be reading.
    let _ = writeln!(
        io::stdout(),
        "{}bennu is serving {subject}. Connect with:\n\n    psql -h {host} -p {port} -U postgres\n",
        page.greeting()
    );
}

/// One can listen on every address, but must connect to one.
fn reachable(host: IpAddr) -> IpAddr {
    match host {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        host => host,
    }
}

/// Prefers IPv4, which every client tries.
fn resolve(address: &str) -> io::Result<SocketAddr> {
    let found = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| io::Error::other("the host has no address"))
}
