//! Throwaway servers and databases. Each is gone when its value is dropped.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::hbase::Namespace;
use crate::wire::{Connection, PROTOCOL_3_0};

/// The file that says how many seconds the expiry clock runs ahead.
const CLOCK: &str = "clock";

pub fn bennu() -> Command {
    Command::new(env::var_os("BENNU_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_bennu").into()))
}

/// A `bennu serve` with a folder of its own and, under `HBASE_URL`, a namespace.
pub struct Server {
    process: Child,
    pub address: SocketAddr,
    home: TempDir,
    /// What it printed up to the psql command.
    pub greeting: String,
    arguments: Vec<String>,
    namespace: Option<Arc<Namespace>>,
}

impl Server {
    pub fn start() -> Server {
        Server::with_memory("256MB")
    }

    pub fn with_memory(memory: &'static str) -> Server {
        Server::launch(Namespace::fresh(), &["--memory", memory])
    }

    /// With further flags. An argument such as `BENNU_PASSWORD=x` sets that variable.
    pub fn with(arguments: &[&str]) -> Server {
        Server::launch(Namespace::fresh(), &[&["--memory", "256MB"], arguments].concat())
    }

    /// On the embedded store, in a folder that the caller owns.
    pub fn in_folder(folder: &Path) -> Server {
        Server::launch(None, &["--memory", "256MB", "--data", folder.to_str().unwrap()])
    }

    /// One of the servers of a namespace.
    pub fn on(namespace: &Arc<Namespace>, arguments: &[&str]) -> Server {
        Server::launch(Some(namespace.clone()), &[&["--memory", "256MB"], arguments].concat())
    }

    /// What a server prints that must refuse to start with these flags and variables.
    #[track_caller]
    pub fn refusal(arguments: &[&str]) -> String {
        let arguments = [&["--memory", "256MB"], arguments].concat();
        let Err(printed) = Server::attempt(Namespace::fresh(), &arguments) else {
            panic!("the server started with {arguments:?}");
        };
        assert!(!printed.contains("panicked"), "{printed}");
        printed
    }

    fn launch(namespace: Option<Arc<Namespace>>, arguments: &[&str]) -> Server {
        Server::attempt(namespace, arguments).unwrap_or_else(|log| panic!("no start: {log}"))
    }

    fn attempt(namespace: Option<Arc<Namespace>>, arguments: &[&str]) -> Result<Server, String> {
        let mut arguments: Vec<_> = arguments.iter().map(|&it| it.to_owned()).collect();
        arguments.extend(namespace.iter().map(|namespace| format!("--store={}", namespace.url())));
        let home = TempDir::new().unwrap();
        let (process, address, greeting) = spawn(&home, &arguments)?;
        Ok(Server { process, address, home, greeting, arguments, namespace })
    }

    pub fn spill_folder(&self) -> PathBuf {
        self.data().join(if self.namespace.is_some() { "bennu-scratch" } else { "bennu-spill" })
    }

    pub fn log(&self) -> String {
        log(&self.home)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    pub fn connect(&self) -> Connection {
        connect(self.address, "postgres", "")
    }

    /// Moves the clock by which rows expire, for this process and for later ones.
    pub fn advance_clock(&self, seconds: u64) {
        let (clock, next) = (self.home.path().join(CLOCK), self.home.path().join("next-clock"));
        let lead: u64 = fs::read_to_string(&clock).map_or(0, |text| text.parse().unwrap());
        fs::write(&next, (lead + seconds).to_string()).unwrap();
        fs::rename(next, clock).unwrap();
    }

    /// Sends a signal and waits for the process to end.
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.process.wait().unwrap()
    }

    /// Starts a stopped server again. The error is what it printed.
    pub fn start_again(&mut self) -> Result<(), String> {
        (self.process, self.address, self.greeting) = spawn(&self.home, &self.arguments)?;
        Ok(())
    }

    /// Changes a variable for the next start, as in `BENNU_PASSWORD=x`.
    pub fn set_variable(&mut self, assignment: &str) {
        self.arguments.push(assignment.to_owned());
    }

    pub fn crash_and_restart(&mut self) {
        self.stop(Signal::KILL);
        self.start_again().unwrap_or_else(|log| panic!("no restart: {log}"));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let log = log(&self.home);
        if thread::panicking() {
            eprint!("{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

fn log(home: &TempDir) -> String {
    fs::read_to_string(home.path().join("log")).unwrap_or_default()
}

/// The server picks its port, and names it in the psql command that it prints.
fn spawn(home: &TempDir, arguments: &[String]) -> Result<(Child, SocketAddr, String), String> {
    let (variables, flags): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|argument| argument.starts_with("BENNU_"));
    let lacks = |wanted: &str| flags.iter().all(|flag| *flag != wanted);
    let mut process = bennu()
        .arg("serve")
        .args(lacks("--listen").then_some("--listen=127.0.0.1:0"))
        .args(lacks("--data").then_some("--data=data"))
        .args(flags)
        .envs(variables.iter().filter_map(|variable| variable.split_once('=')))
        .env("BENNU_TEST_CLOCK", home.path().join(CLOCK))
        .current_dir(home)
        .stdout(Stdio::piped())
        .stderr(File::options().create(true).append(true).open(home.path().join("log")).unwrap())
        .spawn()
        .unwrap();
    let lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
    let mut greeting = String::new();
    let port = lines.map_while(Result::ok).find_map(|line| {
        greeting.extend([line.as_str(), "\n"]);
        let (_, rest) = line.split_once("psql -h 127.0.0.1 -p ")?;
        rest.split(' ').next()?.parse().ok()
    });
    match port {
        Some(port) => Ok((process, SocketAddr::from(([127, 0, 0, 1], port)), greeting)),
        None => Err(format!("{}\n{}", process.wait().unwrap(), log(home))),
    }
}

/// `options` is the start-up parameter of that name, such as `-c search_path=a`.
#[track_caller]
pub fn connect(address: SocketAddr, database: &str, options: &str) -> Connection {
    let mut connection = Connection::open(address).unwrap();
    let parameters =
        [("user", "postgres"), ("database", database), ("TimeZone", "UTC"), ("options", options)];
    let answer = connection.start_up(PROTOCOL_3_0, &parameters);
    assert_eq!(answer.status, Some('I'), "{answer:?}");
    connection
}

/// The PostgreSQL that stands in for bennu in this run, if one does.
pub fn postgres() -> Option<SocketAddr> {
    env::var("POSTGRES").ok().map(|address| address.parse().expect("POSTGRES is IP:PORT"))
}

/// An empty database, for tests whose expectations hold for PostgreSQL too.
pub enum Database {
    Bennu(Server),
    Postgres(SocketAddr, String),
}

impl Database {
    pub fn fresh() -> Database {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let Some(address) = postgres() else { return Database::Bennu(Server::start()) };
        let name = format!("suite_{}_{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        connect(address, "postgres", "")
            .lines(&format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING UTF8 LOCALE 'C'"));
        Database::Postgres(address, name)
    }

    pub fn address(&self) -> SocketAddr {
        match self {
            Database::Bennu(server) => server.address,
            Database::Postgres(address, _) => *address,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Database::Bennu(_) => "postgres",
            Database::Postgres(_, name) => name,
        }
    }

    pub fn connect(&self) -> Connection {
        connect(self.address(), self.name(), "")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Database::Postgres(address, name) = self {
            connect(*address, "postgres", "").run(&format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}
