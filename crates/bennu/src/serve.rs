//! `bennu serve`.

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use bennu_server::Server;

use crate::Error;
use crate::database::Database;
use crate::memory::Memory;
use crate::remote::Remote;

#[derive(clap::Args)]
pub struct Arguments {
    /// The data folder, which is made if it is missing; with --store it gets only spill files
    #[arg(long, value_name = "DIR", default_value = "bennu-data")]
    data: PathBuf,
    /// A loopback address; port 0 picks a free port
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:5433", value_parser = resolve)]
    listen: SocketAddr,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(arguments: Arguments, stop: impl Future<Output = ()>) -> Result<ExitCode, Error> {
    let (Arguments { data, memory, remote, .. }, mut stop) = (&arguments, pin!(stop));
    let bound = match Server::bind(arguments.listen) {
        Err(error @ bennu_server::Error::NotLoopback(_)) => return Err(error.into()),
        // A server that cannot listen must not depose one that does.
        Err(error) if remote.store.is_some() => return Err(error.into()),
        bound => bound,
    };
    // A second server finds both its port and its folder taken, and the folder matters more.
    let database = Database::open(data, remote, memory, &mut stop).await?;
    let served = match bound {
        Ok(server) => {
            let (host, port) = (server.address().ip(), server.address().port());
            let subject = match &remote.store {
                Some(url) if remote.read_only => {
                    format!("HBase's namespace {:?}, read-only", url.namespace)
                }
                Some(url) => format!("HBase's namespace {:?}", url.namespace),
                None => format!("{data:?}"),
            };
            // Nobody need be reading.
            let _ = writeln!(
                io::stdout(),
                "bennu is serving {subject}. Connect with:\n\n    psql -h {host} -p {port} -U postgres\n"
            );
            server.serve(database.instance.clone(), stop).await;
            tracing::info!("stopping");
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => Err(error.into()),
    };
    database.instance.close().await?;
    served
}

/// Prefers IPv4, which every client tries.
fn resolve(address: &str) -> io::Result<SocketAddr> {
    let found = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| io::Error::other("the host has no address"))
}
