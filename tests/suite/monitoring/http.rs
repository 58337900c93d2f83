//! The routes of `--http`, and who is let in.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use tokio_rustls::rustls::StreamOwned;

use super::await_row;
use crate::credentials::Certificates;
use crate::hbase::{self, Namespace};
use crate::server::Server;

pub(super) const HTTP: &str = "--http=127.0.0.1:0";
const SCRAM: [&str; 3] = [HTTP, "--auth=scram", "BENNU_PASSWORD=open: sesame"];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        metrics_count_what_was_done,
        a_store_that_cannot_write_is_unhealthy,
        only_loopback_names_are_served_without_a_password,
        a_superuser_must_give_a_password,
        with_a_certificate_it_speaks_https,
        bad_requests_harm_nobody,
        the_page_lists_the_largest_of_many_tables,
        a_suggestion_goes_once_it_is_followed,
    ]
}

pub(super) fn url(server: &Server) -> &str {
    let mut words = server.greeting.split_whitespace();
    words.find(|word| word.starts_with("http")).expect(&server.greeting)
}

fn open(server: &Server) -> TcpStream {
    let address: SocketAddr = url(server).split('/').nth(2).unwrap().parse().unwrap();
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket
}

/// The server may hang up before it has read everything.
fn exchange(mut stream: impl Read + Write, request: &str) -> String {
    let mut response = Vec::new();
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.read_to_end(&mut response);
    String::from_utf8_lossy(&response).into_owned()
}

fn request(path: &str, credentials: Option<&str>) -> String {
    let header = |pair| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair));
    format!(
        "GET {path} HTTP/1.1\r\nHost: localhost\r\n{}\r\n",
        credentials.map(header).unwrap_or_default()
    )
}

fn status(response: &str) -> &str {
    response.split(' ').nth(1).unwrap_or_default()
}

#[track_caller]
pub(super) fn get(server: &Server, path: &str) -> String {
    let response = exchange(open(server), &request(path, None));
    assert_eq!(status(&response), "200", "{response}");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

fn metrics_count_what_was_done() {
    let server = Server::with(&["BENNU_HTTP=127.0.0.1:0"]);
    assert_eq!(get(&server, "/health"), "ok\n");
    let (mut client, mut waiter) = (server.connect(), server.connect());
    for statement in [
        "CREATE TABLE t (k int PRIMARY KEY, v int, w int)",
        "CREATE INDEX ON t (v)",
        "INSERT INTO t SELECT n, n, n % 10 FROM generate_series(1, 100) n",
        "SELECT * FROM t WHERE w = 3",
        "SELECT * FROM t WHERE k BETWEEN 1 AND 5",
        "UPDATE t SET v = 0 WHERE k = 1",
        "DELETE FROM t WHERE k = 2",
        "SELECT pg_stat_reset(), pg_stat_statements_reset()",
    ] {
        client.lines(statement);
    }
    assert_eq!(client.run("SELECT 1 / 0").state(), "22012");
    let expect = |lines: &[&str]| {
        let metrics = get(&server, "/metrics");
        assert!(metrics.contains("# TYPE bennu_scans_total counter\n"));
        assert!(metrics.lines().all(|line| line.starts_with("bennu_") || line.starts_with("# ")));
        for line in lines {
            assert!(metrics.contains(&format!("\nbennu_{line}\n")), "no {line} in {metrics}");
        }
        metrics
    };
    let metrics = expect(&[
        "healthy 1",
        "statement_duration_seconds_count 8",
        "statement_duration_seconds_bucket{le=\"+Inf\"} 8",
        "commit_duration_seconds_count 5",
        "errors_total 1",
        "scans_total{kind=\"point\"} 2",
        "scans_total{kind=\"range\"} 1",
        "scans_total{kind=\"skip\"} 0",
        "scans_total{kind=\"full\"} 1",
        "rows_written_total{operation=\"insert\"} 100",
        "rows_written_total{operation=\"update\"} 1",
        "rows_written_total{operation=\"delete\"} 1",
        "index_writes_total 103",
        "sessions{state=\"idle\"} 2",
    ]);
    let value = |name: &str| -> u64 {
        let line = metrics.lines().find_map(|line| line.strip_prefix(name));
        line.unwrap().trim().parse().unwrap()
    };
    // HBase may filter its own copy of a row that the server still holds too.
    let filtered = value("bennu_rows_filtered_total");
    assert!((90..=if hbase::url().is_some() { 180 } else { 90 }).contains(&filtered), "{filtered}");
    assert_eq!(value("bennu_rows_read_total") - filtered, 17);
    assert!(value("bennu_commits_total") >= 5);
    let manual = include_str!("../../../docs/monitoring.md");
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE bennu_")) {
        assert!(manual.contains(&format!("`{}`", name.split(' ').next().unwrap())), "{name}");
    }

    client.lines("BEGIN; LOCK t");
    waiter.query("DELETE FROM t").send();
    await_row(&mut client, "SELECT count(*) FROM pg_locks WHERE NOT granted", "1");
    expect(&[
        "lock_waits 1",
        "sessions{state=\"active\"} 1",
        "sessions{state=\"idle_in_transaction\"} 1",
    ]);
}

/// On HBase another writer takes over. Otherwise a limit on files stands in for a full disk.
fn a_store_that_cannot_write_is_unhealthy() {
    let namespace = Namespace::fresh();
    let server =
        namespace.as_ref().map_or_else(|| Server::with(&[HTTP]), |it| Server::on(it, &[HTTP]));
    let mut client = server.connect();
    client.lines("CREATE TABLE orders (k int)");
    let _successor = namespace.as_ref().map(|namespace| Server::on(namespace, &[]));
    if namespace.is_none() {
        let limit = Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) };
        prlimit(Some(server.pid()), Resource::Fsize, limit).unwrap();
    }
    assert!(client.run("INSERT INTO orders VALUES (1)").error.is_some());
    assert_eq!(status(&exchange(open(&server), &request("/health", None))), "503");
    assert!(get(&server, "/metrics").contains("\nbennu_healthy 0\n"));
    let page = get(&server, "/");
    assert!(page.contains(">Unavailable<") && page.contains(">orders<"), "{page}");
}

fn only_loopback_names_are_served_without_a_password() {
    let server = Server::with(&[HTTP]);
    let ask = |target: &str, headers: &str| {
        status(&exchange(open(&server), &format!("GET {target} HTTP/1.1\r\n{headers}\r\n")))
            .to_owned()
    };
    for path in ["/", "/metrics", "/health"] {
        for host in ["localhost", "LocalHost:80", "127.0.0.1:1", "[::1]:80"] {
            assert_eq!(ask(path, &format!("Host: {host}\r\n")), "200", "{host}");
        }
        for host in
            ["a.invalid", "localhost.a.invalid", "127.0.0.1.a.invalid", "localhost@a.invalid", ""]
        {
            assert_eq!(ask(path, &format!("Host: {host}\r\n")), "403", "{host}");
        }
    }
    assert_eq!(ask("/", ""), "403");
    assert_eq!(ask("/", "Host: localhost\r\nHost: a.invalid\r\n"), "403");
    assert_eq!(ask("http://a.invalid/", "Host: localhost\r\n"), "403");
    assert!(Server::refusal(&["--http=0.0.0.0:0"]).contains("--auth scram"));
}

fn a_superuser_must_give_a_password() {
    let mut server = Server::with(&[HTTP]);
    server.connect().lines(
        "CREATE ROLE plain LOGIN PASSWORD 'p'; CREATE ROLE barred SUPERUSER PASSWORD 'p'; \
         CREATE ROLE second SUPERUSER LOGIN PASSWORD 'p'",
    );
    server.set_variable("BENNU_AUTH=scram");
    server.set_variable(SCRAM[2]);
    server.crash_and_restart();
    let ask = |path, credentials| exchange(open(&server), &request(path, credentials));
    for path in ["/", "/metrics"] {
        let strangers =
            ["postgres:wrong", "postgres:", "postgres", "nobody:p", "plain:p", "barred:p"];
        for credentials in strangers.map(Some).into_iter().chain([None]) {
            let response = ask(path, credentials);
            assert_eq!(status(&response), "401", "{credentials:?}");
            assert!(response.contains("www-authenticate: Basic") && !response.contains("bennu_"));
        }
        for credentials in ["postgres:open: sesame", "second:p"] {
            assert_eq!(status(&ask(path, Some(credentials))), "200", "{credentials}");
        }
    }
    let by_another_name = "GET /health HTTP/1.1\r\nHost: a.invalid\r\n\r\n";
    assert_eq!(status(&exchange(open(&server), by_another_name)), "200");
    assert!(!server.log().contains("sesame"));
}

fn with_a_certificate_it_speaks_https() {
    let certificates = Certificates::new();
    let server = Server::with(&[&SCRAM[..], &certificates.flags()].concat());
    assert!(url(&server).starts_with("https://"));
    let tls = certificates.client(&["h2", "http/1.1"]);
    let request = request("/metrics", Some("postgres:open: sesame"));
    assert!(exchange(StreamOwned::new(tls, open(&server)), &request).contains("bennu_healthy 1"));
    assert!(!exchange(open(&server), &request).contains("HTTP"));
}

fn bad_requests_harm_nobody() {
    let server = Server::with(&[HTTP]);
    let mut silent: Vec<_> = (0..20).map(|_| open(&server)).collect();
    silent[0].write_all(b"GET / HTTP/1.1\r\nHost: loc").unwrap();
    let long = format!("GET / HTTP/1.1\r\nHost: localhost\r\nX: {}\r\n\r\n", "x".repeat(40_000));
    for (request, expected) in [
        ("\0\u{1}\u{ff} nonsense\r\n\r\n", "400"),
        ("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n", "405"),
        ("GET /../metrics HTTP/1.1\r\nHost: localhost\r\n\r\n", "404"),
        ("HEAD /?a=b HTTP/1.1\r\nHost: localhost\r\n\r\n", "200"),
        (&long, "431"),
    ] {
        assert_eq!(status(&exchange(open(&server), request)), expected, "{:.40}", request);
    }
    for mut socket in silent {
        socket.read_to_end(&mut Vec::new()).expect("a silent client is hung up on");
    }
    assert_eq!(get(&server, "/health"), "ok\n");
}

fn the_page_lists_the_largest_of_many_tables() {
    let server = Server::with(&[HTTP]);
    let mut client = server.connect();
    client.lines(&(0..1000).map(|it| format!("CREATE TABLE t{it} (k int);")).collect::<String>());
    client.lines("INSERT INTO t777 SELECT generate_series(1, 10)");
    let page = get(&server, "/");
    assert!(page.contains("50 of 1000") && page.contains(">t777<") && !page.contains(">t778<"));
}

fn a_suggestion_goes_once_it_is_followed() {
    let server = Server::with(&[HTTP]);
    let mut client = server.connect();
    client.lines(
        "CREATE SCHEMA \"S\"; SET search_path = \"S\"; CREATE TABLE t (k int PRIMARY KEY, \"V\" text); \
         INSERT INTO t SELECT n, n FROM generate_series(1, 1000) n",
    );
    let query = "SELECT k FROM t x WHERE lower(x.\"V\") = '7'";
    client.lines(query);
    let suggestion = "CREATE INDEX ON \"S\".t (lower(\"V\"))";
    assert!(get(&server, "/").contains(&suggestion.replace('"', "&quot;")));
    server.connect().lines(suggestion);
    let page = get(&server, "/");
    assert!(!page.contains("CREATE INDEX ON") && !page.contains("Every index has been scanned"));
    client.lines(query);
    assert!(get(&server, "/").contains("Every index has been scanned"));
}
