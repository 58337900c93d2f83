//! The command line: its commands, how they are stopped, and how a failure is told.

mod advice;
mod check;
mod database;
mod http;
mod logging;
mod memory;
mod remote;
mod restore;
mod scratch;
mod serve;
mod sql;
mod stopped;
mod store;
mod variables;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::LevelFilter;

use crate::logging::Logging;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  bennu serve --data shop                                  serve a folder, for psql and drivers
  bennu serve --store hbase://master:16000/shop            serve a namespace of HBase
  bennu sql --data shop -c \"BACKUP TO 'copy'\"              run a statement, here a backup
  bennu check --data copy                                  verify it
  bennu restore --from copy --store hbase://master:16000/new

Each flag can also be given as the BENNU_* variable that its help names. The flag wins.";

#[derive(Parser)]
#[command(version, about, propagate_version = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve a data folder, or a namespace of HBase, to PostgreSQL's clients
    Serve(serve::Arguments),
    /// Run SQL without a server, and stop at the first error
    Sql(sql::Arguments),
    /// Verify every checksum and index of a stopped data folder or a backup, and change nothing
    Check(check::Arguments),
    /// Fill an empty namespace of HBase, or an empty folder, from a backup
    Restore(restore::Arguments),
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sql(#[from] bennu_types::SqlError),
    #[error(transparent)]
    Server(#[from] bennu_server::Error),
    #[error("could not {action} {path:?}: {source}")]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{problem}")]
    Unsound { problem: String, advice: &'static str },
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Error {
    /// What to do about it.
    fn hint(&self) -> Option<&str> {
        match self {
            Self::Sql(error) => error.hint.as_deref(),
            Self::Unsound { advice, .. } => Some(advice),
            _ => None,
        }
    }
}

fn main() -> ExitCode {
    let matches = variables::settle(Arguments::command()).get_matches();
    let Arguments { command, logging } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    logging.start(if let Command::Serve(_) = command {
        LevelFilter::INFO
    } else {
        LevelFilter::WARN
    });
    run(command).unwrap_or_else(|error| {
        logging.report(&error.to_string(), error.hint());
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode, Error> {
    // Each connection and each sorted run holds a file descriptor.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "could not raise the limit on open files");
    }
    memory::require_address_space()?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(bennu_query::STACK_BYTES)
        .build()?;
    // Spawned, since the main thread's stack is small.
    let outcome = runtime.block_on(runtime.spawn(async {
        let stop = stop_signal()?;
        // Once this is caught, a write past the limit on file size fails as on a full disk.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        match command {
            Command::Serve(arguments) => serve::run(arguments, stop).await,
            Command::Sql(arguments) => sql::run(arguments, stop).await,
            Command::Check(arguments) => check::run(arguments, stop).await,
            Command::Restore(arguments) => restore::run(arguments, stop).await,
        }
    }));
    // A read of standard input may still be waiting.
    runtime.shutdown_background();
    outcome.map_err(io::Error::from)?
}

/// Starts catching SIGINT and SIGTERM, and returns a wait for the first of them.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
