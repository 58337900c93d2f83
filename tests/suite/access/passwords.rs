//! SCRAM, and the superuser's first password.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libtest_mimic::Trial;
use rustix::process::Signal;
use tempfile::TempDir;

use super::{PASSWORD, guarded};
use crate::credentials::{SCRAM, Scram, attempt, log_in, mechanisms};
use crate::server::{Server, bennu};
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![
        the_first_password_is_kept_and_only_the_first,
        a_server_that_nobody_could_enter_does_not_start,
        every_failure_looks_the_same,
        a_proof_serves_once,
        a_changed_password_stops_a_login_under_way,
        a_password_is_nowhere_in_clear,
        a_refusal_is_logged_as_one_line,
        a_driver_logs_in,
    ]
}

fn open(server: &Server) -> Connection {
    Connection::open(server.address).unwrap()
}

fn challenged(server: &Server, user: &str) -> (Connection, Scram) {
    let mut client = open(server);
    assert_eq!(mechanisms(&mut client, user), [SCRAM]);
    let scram = Scram::begin(&mut client, SCRAM, "n").unwrap();
    (client, scram)
}

fn the_first_password_is_kept_and_only_the_first() {
    let mut server = guarded(&[]);
    for later in ["BENNU_PASSWORD=another", "BENNU_PASSWORD="] {
        server.set_variable(later);
        server.crash_and_restart();
        assert_eq!(attempt(&mut open(&server), "postgres", "another").state(), "28P01");
        let mut client = log_in(server.address, "postgres", PASSWORD);
        assert_eq!(client.lines("SELECT current_user"), ["postgres"]);
    }
}

fn a_server_that_nobody_could_enter_does_not_start() {
    for arguments in [&["--auth", "scram"][..], &["--auth", "scram", "BENNU_PASSWORD="]] {
        let printed = Server::refusal(arguments);
        assert!(printed.contains("in the variable BENNU_PASSWORD"), "{printed}");
    }
}

fn every_failure_looks_the_same() {
    let mut server = guarded(&[]);
    log_in(server.address, "postgres", PASSWORD).lines(&format!(
        "CREATE ROLE bare LOGIN; CREATE ROLE late LOGIN PASSWORD '{PASSWORD}' VALID UNTIL '2001-01-01'"
    ));
    let cases = [("postgres", "wrong"), ("nobody", PASSWORD), ("bare", ""), ("late", PASSWORD)];
    let salts = |server: &Server| {
        cases.map(|(user, password)| {
            let (mut client, scram) = challenged(server, user);
            assert_eq!((scram.attribute('i'), scram.attribute('s').len()), ("4096", 24), "{user}");
            let answer = scram.finish(&mut client, password, &[]);
            assert_eq!((answer.kinds.as_str(), answer.state()), ("E", "28P01"), "{user}");
            let message = format!("FATAL: password authentication failed for user \"{user}\"");
            assert_eq!(answer.error.unwrap().lines(), [message]);
            scram.attribute('s').to_owned()
        })
    };
    // A salt that changed, or that two names shared, would give a missing role away.
    let first = salts(&server);
    server.crash_and_restart();
    assert_eq!(salts(&server), first);
    assert!(first.iter().all(|salt| first.iter().filter(|other| *other == salt).count() == 1));
}

fn a_proof_serves_once() {
    let server = guarded(&[]);
    let (mut client, scram) = challenged(&server, "postgres");
    assert_eq!(scram.finish(&mut client, PASSWORD, &[]).status, Some('I'));
    let (mut replayer, _) = challenged(&server, "postgres");
    let answer = scram.finish(&mut replayer, PASSWORD, &[]);
    assert_eq!((answer.state(), answer.status), ("08P01", None));
}

fn a_changed_password_stops_a_login_under_way() {
    let server = guarded(&[]);
    let (mut slow, scram) = challenged(&server, "postgres");
    log_in(server.address, "postgres", PASSWORD).lines("ALTER ROLE postgres PASSWORD 'new'");
    assert_eq!(scram.finish(&mut slow, PASSWORD, &[]).state(), "28P01");
    log_in(server.address, "postgres", "new");
}

fn contents(path: &Path) -> Vec<u8> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => fs::read(path).unwrap(),
    }
}

fn a_password_is_nowhere_in_clear() {
    let mut server = guarded(&["BENNU_LOG=trace"]);
    log_in(server.address, "postgres", PASSWORD);
    // A client that takes SCRAM for a plain exchange.
    let (mut client, _) = challenged(&server, "postgres");
    let refusal = client.message(b'p', PASSWORD.as_bytes()).answer().error.unwrap();
    server.stop(Signal::KILL);

    let folder = TempDir::new().unwrap();
    let printed = |arguments: &[&str], password: &[u8]| {
        let mut command = bennu();
        command.args(arguments).env("BENNU_PASSWORD", OsStr::from_bytes(password));
        let output = command.current_dir(&folder).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let latin = [PASSWORD.as_bytes(), b"\xE9"].concat();
    let places = [
        ("malformed SCRAM", refusal.lines().concat()),
        ("logged in", server.log()),
        ("psql", server.greeting.clone()),
        ("", String::from_utf8_lossy(&contents(&server.data())).into_owned()),
        ("BENNU_PASSWORD", printed(&["serve", "--help"], PASSWORD.as_bytes())),
        ("not valid UTF-8", printed(&["serve", "--listen", "127.0.0.1:0"], &latin)),
    ];
    for (expected, text) in places {
        assert!(text.contains(expected) && !text.contains(PASSWORD), "{expected}: {text}");
    }
}

fn a_refusal_is_logged_as_one_line() {
    let server = guarded(&[]);
    assert_eq!(attempt(&mut open(&server), "eve\nforged \x1B[2J", "").state(), "28P01");
    let log = server.log();
    let line = log.lines().find(|line| line.contains("refused a login")).unwrap();
    assert!(["127.0.0.1", "eve", "forged"].iter().all(|word| line.contains(word)), "{log}");
    assert!(!log.contains('\x1B'));
}

/// The ligature and the soft hyphen show that both sides normalise a password alike.
fn a_driver_logs_in() {
    let password = "\u{FB01}ne\u{AD} é";
    let server = guarded(&[&format!("BENNU_PASSWORD={password}")]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let connect = |password: &str| {
        let url = format!("postgresql://postgres@{}/postgres", server.address);
        let mut config: tokio_postgres::Config = url.parse().unwrap();
        runtime.block_on(config.password(password).connect(tokio_postgres::NoTls)).map(drop)
    };
    connect(password).unwrap();
    connect("fine é").unwrap();
    assert_eq!(connect("fine e").unwrap_err().code().unwrap().code(), "28P01");
}
