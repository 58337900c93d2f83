//! Secure logins as libpq makes them. Without `PG_BIN`, these tests are listed as ignored.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{PASSWORD, guarded};
use crate::credentials::{Certificates, log_in};
use crate::programs::{needing_programs, program};
use crate::server::Server;

pub fn trials() -> Vec<Trial> {
    needing_programs(trials![
        psql_verifies_the_server_and_binds_its_password,
        psql_logs_in_with_each_kind_of_certificate,
        psql_cancels_over_tls,
        the_manuals_example_works,
    ])
}

/// Later settings override the usual ones.
fn psql(server: &Server, certificates: &Certificates, settings: &str, sql: &str) -> Command {
    let (port, authority) = (server.address.port(), &certificates.authority);
    let target = format!(
        "host=127.0.0.1 port={port} user=postgres password='{PASSWORD}' \
         sslmode=verify-full sslrootcert={authority} {settings}"
    );
    let mut command = program("psql");
    command.args(["-XAtw", "-c", sql, &target]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn printed(output: Output) -> String {
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn psql_verifies_the_server_and_binds_its_password() {
    let (certificates, strangers) = (Certificates::new(), Certificates::new());
    let server = guarded(&[&certificates.flags()[..], &["--require-tls"]].concat());
    let cases = [
        ("channel_binding=require", "42\n"),
        ("channel_binding=disable", "42\n"),
        ("channel_binding=require sslnegotiation=direct", "42\n"),
        ("channel_binding=require ssl_max_protocol_version=TLSv1.2", "42\n"),
        ("max_protocol_version=3.2", "42\n"),
        ("password=wrong", "password authentication failed"),
        ("sslmode=disable", "only connections that use TLS"),
        ("hostaddr=127.0.0.1 host=another.invalid", "does not match host name"),
        (&format!("sslrootcert={}", strangers.authority), "certificate verify failed"),
    ];
    for (settings, expected) in cases {
        let text =
            printed(psql(&server, &certificates, settings, "SELECT 6 * 7").output().unwrap());
        assert!(
            text == expected || !expected.ends_with('\n') && text.contains(expected),
            "{settings}: {text}"
        );
    }
}

fn psql_logs_in_with_each_kind_of_certificate() {
    for (algorithm, settings) in [
        (&rcgen::PKCS_ECDSA_P384_SHA384, "channel_binding=require"),
        (&rcgen::PKCS_ED25519, "channel_binding=prefer"),
    ] {
        let certificates = Certificates::signed_by(algorithm);
        let server = guarded(&certificates.flags());
        let output = psql(&server, &certificates, settings, "SELECT 1").output().unwrap();
        assert_eq!(printed(output), "1\n");
    }
}

fn psql_cancels_over_tls() {
    let certificates = Certificates::new();
    let server = guarded(&certificates.flags());
    let sql = "SELECT pg_advisory_lock(1), pg_sleep(1000)";
    let sleeper = psql(&server, &certificates, "", sql).spawn().unwrap();
    let mut watcher = log_in(server.address, "postgres", PASSWORD);
    while watcher.lines("SELECT pg_try_advisory_xact_lock(1)") == ["t"] {
        thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&sleeper), Signal::INT).unwrap();
    let text = printed(sleeper.wait_with_output().unwrap());
    assert!(text.contains("canceling statement due to user request"), "{text}");
}

/// The page's three commands, with a port that the server picks.
fn the_manuals_example_works() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/access.md"));
    let page = page.unwrap().replace("\\\n", "");
    let command = |part: &str| page.lines().find(|line| line.contains(part)).unwrap();
    let folder = TempDir::new().unwrap();
    let shell = |command: &str| {
        let path = format!("{}:{}", env::var("PG_BIN").unwrap(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).envs([("PATH", path.as_str()), ("PGHOSTADDR", "127.0.0.1")]);
        let output = shell.env("PSQLRC", "none").current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", printed(output));
        printed(output)
    };
    shell(command("openssl req"));
    let serve = command("bennu serve --auth").replace("bennu serve", "");
    let serve = serve.replace("server.", &format!("{}/server.", folder.path().display()));
    let server = Server::with(&serve.split_whitespace().collect::<Vec<_>>());
    let psql = command("psql \"").replace("5433", &server.address.port().to_string());
    assert!(shell(&format!("{psql} -c '\\conninfo'")).contains("TLSv1.3"));
}
