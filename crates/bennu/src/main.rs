//! The command line: `bennu serve` and `bennu sql`.

mod database;
mod memory;
mod remote;
mod scratch;
mod serve;
mod sql;
mod store;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Serve a data folder, or a namespace of HBase, to PostgreSQL's clients
    Serve(serve::Arguments),
    /// Run SQL without a server, and stop at the first error
    Sql(sql::Arguments),
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sql(#[from] bennu_types::SqlError),
    #[error(transparent)]
    Server(#[from] bennu_server::Error),
    #[error("could not {action} {path:?}: {source}")]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    System(#[from] io::Error),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let level = match command {
        Command::Serve(_) => LevelFilter::INFO,
        Command::Sql(_) => LevelFilter::WARN,
    };
    let filter =
        EnvFilter::builder().with_default_directive(level.into()).with_env_var("BENNU_LOG");
    tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    run(command).unwrap_or_else(|error| {
        eprintln!("bennu: {error}");
        if let Error::Sql(error) = &error
            && let Some(hint) = &error.hint
        {
            eprintln!("{hint}");
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode, Error> {
    // Each connection and each sorted run holds a file descriptor.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "could not raise the limit on open files");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(bennu_server::STACK_BYTES)
        .build()?;
    // Spawned, since the main thread's stack is small.
    let outcome = runtime.block_on(runtime.spawn(async {
        let stop = stop_signal()?;
        match command {
            Command::Serve(arguments) => serve::run(arguments, stop).await,
            Command::Sql(arguments) => sql::run(arguments, stop).await,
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
