//! TLS, and binding a password to it.

use std::fs;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use libtest_mimic::Trial;
use tempfile::TempDir;

use super::{PASSWORD, guarded};
use crate::credentials::{Certificates, SCRAM, SCRAM_PLUS, Scram, attempt, mechanisms};
use crate::server::Server;
use crate::wire::{CANCEL_REQUEST, Connection, PROTOCOL_3_0, SSL_REQUEST};

const USER: &[(&str, &str)] = &[("user", "postgres")];

pub fn trials() -> Vec<Trial> {
    trials![
        tls_is_offered_and_carries_large_values,
        tls_can_be_required,
        direct_tls_must_name_the_protocol,
        a_cancel_comes_with_tls_or_without,
        what_was_sent_before_the_handshake_is_not_run,
        a_password_is_bound_to_the_channel,
        the_status_page_shares_the_certificate_and_the_passwords,
        bad_files_are_named_at_the_start,
    ]
}

fn tls_is_offered_and_carries_large_values() {
    let certificates = Certificates::new();
    let server = Server::with(&certificates.flags());
    let mut client = certificates.open(server.address);
    client.start_up(PROTOCOL_3_0, USER);
    let value = "é0123456789".repeat(300_000);
    client.parse("", "SELECT $1::text", &[]).bind("", "", &[&value]);
    assert!(client.execute("", 0).sync().lines() == [value]);
    assert_eq!(server.connect().lines("SELECT 1"), ["1"]);
}

fn tls_can_be_required() {
    let certificates = Certificates::new();
    let server = guarded(&[&certificates.flags()[..], &["--require-tls"]].concat());
    let answer = Connection::open(server.address).unwrap().start_up(PROTOCOL_3_0, USER);
    assert_eq!((answer.kinds.as_str(), answer.state()), ("E", "28000"));
    let answer = attempt(&mut certificates.open(server.address), "postgres", PASSWORD);
    assert_eq!(answer.status, Some('I'));
}

fn direct_tls_must_name_the_protocol() {
    let certificates = Certificates::new();
    let server = Server::with(&certificates.flags());
    let logs_in = |protocols: &[&str]| {
        let mut client = Connection::open(server.address).unwrap();
        client.encrypt(certificates.client(protocols)).is_ok()
            && client.start_up(PROTOCOL_3_0, USER).status.is_some()
    };
    assert_eq!([&["postgresql"][..], &["http/1.1"], &[]].map(logs_in), [true, false, false]);
}

fn a_cancel_comes_with_tls_or_without() {
    let certificates = Certificates::new();
    let server = Server::with(&[&certificates.flags()[..], &["--require-tls"]].concat());
    let mut client = certificates.open(server.address);
    client.start_up(PROTOCOL_3_0, USER);
    let request = [&CANCEL_REQUEST.to_be_bytes()[..], &client.cancel_key].concat();
    for is_encrypted in [true, false] {
        client.query("SELECT pg_sleep(1000)");
        while client.is_silent_for(Duration::from_millis(200)) {
            match is_encrypted {
                true => drop(certificates.open(server.address).untyped(&request).answer()),
                false => client.cancel(&client.cancel_key),
            }
        }
        assert_eq!(client.answer().state(), "57014");
    }
}

/// Anyone on the path could have put those bytes there.
fn what_was_sent_before_the_handshake_is_not_run() {
    let certificates = Certificates::new();
    let server = Server::with(&certificates.flags());
    let mut client = Connection::open(server.address).unwrap();
    client.untyped(&SSL_REQUEST.to_be_bytes()).first_packet(PROTOCOL_3_0, USER);
    assert_eq!(client.query("CREATE TABLE t (a int)").read_byte(), b'S');
    assert!(client.encrypt(certificates.client(&[])).is_err());
    assert_eq!(server.connect().run("TABLE t").state(), "42P01");
}

fn a_password_is_bound_to_the_channel() {
    const BINDS: &str = "p=tls-server-end-point";
    let certificates = Certificates::new();
    let server = guarded(&certificates.flags());
    let (own, relays) = (certificates.binding(), Certificates::new().binding());
    let cases: [(bool, &str, &str, &[u8], &str); 10] = [
        (true, SCRAM_PLUS, BINDS, &own, "00000"),
        (true, SCRAM, "n", &[], "00000"),
        (true, SCRAM_PLUS, BINDS, &relays, "28000"),
        // The client could have bound, so the offer was taken out on its way.
        (true, SCRAM, "y", &[], "28000"),
        (true, SCRAM_PLUS, "n", &[], "08P01"),
        (true, SCRAM, BINDS, &own, "08P01"),
        (true, SCRAM_PLUS, "p=tls-unique", &own, "08P01"),
        (false, SCRAM, "y", &[], "00000"),
        (false, SCRAM_PLUS, BINDS, &own, "08P01"),
        (false, "PLAIN", "n", &[], "08P01"),
    ];
    for (is_encrypted, mechanism, flag, binding, state) in cases {
        let (mut client, offer) = match is_encrypted {
            true => (certificates.open(server.address), &[SCRAM_PLUS, SCRAM][..]),
            false => (Connection::open(server.address).unwrap(), &[SCRAM][..]),
        };
        assert_eq!(mechanisms(&mut client, "postgres"), offer);
        let answer = match Scram::begin(&mut client, mechanism, flag) {
            Ok(scram) => scram.finish(&mut client, PASSWORD, binding),
            Err(refusal) => *refusal,
        };
        let outcome = (answer.state(), answer.status.is_some());
        assert_eq!(outcome, (state, state == "00000"), "{is_encrypted} {mechanism} {flag}");
    }
}

fn the_status_page_shares_the_certificate_and_the_passwords() {
    let certificates = Certificates::new();
    let server = guarded(&[&certificates.flags()[..], &["--http", "127.0.0.1:0"]].concat());
    let address = server.greeting.split_once("https://").unwrap().1.split_once('/').unwrap().0;
    let status = |password: &str| {
        let mut client = Connection::open(address.parse().unwrap()).unwrap();
        client.encrypt(certificates.client(&["http/1.1"])).unwrap();
        let login = BASE64_STANDARD.encode(format!("postgres:{password}"));
        let headers = format!("Host: {address}\r\nAuthorization: Basic {login}");
        client.raw(format!("GET /metrics HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes());
        (0..12).map(|_| char::from(client.read_byte())).collect::<String>()
    };
    assert_eq!([PASSWORD, "wrong"].map(status), ["HTTP/1.1 200", "HTTP/1.1 401"]);
}

fn bad_files_are_named_at_the_start() {
    let (own, other, folder) = (Certificates::new(), Certificates::new(), TempDir::new().unwrap());
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let (missing, damaged) = (path("missing"), path("damaged"));
    let section = |kind| format!("-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----\n");
    fs::write(&damaged, ["CERTIFICATE", "PRIVATE KEY"].map(section).concat()).unwrap();
    let cases = [
        (&missing, &own.key, format!("could not read {missing:?}")),
        (&own.certificate, &missing, format!("could not read {missing:?}")),
        (&own.key, &own.certificate, format!("{:?} holds no valid certificate", own.key)),
        (&damaged, &own.key, format!("{damaged:?} holds no valid certificate")),
        (&own.certificate, &own.authority, format!("{:?} holds no usable", own.authority)),
        (&own.certificate, &damaged, format!("{damaged:?} holds no usable private key")),
        (&own.certificate, &other.key, format!("the key in {:?} does not belong", other.key)),
    ];
    for (certificate, key, reason) in cases {
        let printed = Server::refusal(&["--tls-cert", certificate, "--tls-key", key]);
        assert!(printed.contains(&reason), "{printed}");
    }
    assert!(Server::refusal(&["--tls-cert", &own.certificate]).contains("--tls-key"));
    assert!(Server::refusal(&["--require-tls"]).contains("--tls-cert"));
}
