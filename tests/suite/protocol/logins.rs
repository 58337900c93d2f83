//! Clients that log in badly or never.

use std::io::Write;
use std::net::SocketAddr;

use libtest_mimic::Trial;
use tokio::net::TcpSocket;

use super::bystander::Watched;
use crate::chance::{Seed, rounds};
use crate::credentials::{
    Certificates, SCRAM, Scram, attempt, initial_response, log_in, mechanisms,
};
use crate::server::Server;
use crate::wire::{CANCEL_REQUEST, Connection, PROTOCOL_3_0, SSL_REQUEST};

const GUARDED: [&str; 3] = ["--auth", "scram", "BENNU_PASSWORD=secret"];

pub fn trials() -> Vec<Trial> {
    trials![
        a_bad_first_packet_is_refused_with_its_reason,
        a_bad_sasl_message_is_refused_with_its_reason,
        garbled_logins_let_nobody_in,
        broken_tls_ends_only_its_connection,
        a_login_has_a_deadline_at_every_stage,
        stalled_logins_shut_nobody_out,
    ]
}

fn a_bad_first_packet_is_refused_with_its_reason() {
    let mut watched = Watched::start(&[]);
    let packet = |code: i32, rest: &[u8]| {
        [&(rest.len() as u32 + 8).to_be_bytes()[..], &code.to_be_bytes(), rest].concat()
    };
    let whole = packet(PROTOCOL_3_0, b"user\0postgres\0\0");
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "08P01", "10000 bytes"),
        (b"\0\0\x27\x15\0\x03\0\0".to_vec(), "08P01", "10000 bytes"),
        (b"\0\0\0\0\0\x03\0\0".to_vec(), "08P01", "length"),
        (b"\0\0\0\x05\0\x03\0\0".to_vec(), "08P01", "insufficient data"),
        (packet(2 << 16, b"\0"), "0A000", "protocol 2.0"),
        (packet(-1, b"\0"), "0A000", "protocol 65535.65535"),
        (packet(PROTOCOL_3_0, b"user\0postgres"), "08P01", "invalid string"),
        (packet(PROTOCOL_3_0, b"user\0postgres\0"), "08P01", "invalid string"),
        (packet(PROTOCOL_3_0, b"user\0postgres\0\0more"), "08P01", "format"),
        (packet(PROTOCOL_3_0, b"user\0caf\xE9\0\0"), "22021", "0xe9"),
        (packet(CANCEL_REQUEST, b"\0"), "08P01", "insufficient data"),
    ];
    for (bytes, state, reason) in cases {
        let answer = watched.open().raw(&bytes).answer();
        assert_eq!((answer.kinds.as_str(), answer.state()), ("E", state), "{bytes:?}");
        assert!(answer.error.unwrap().lines().concat().contains(reason), "{bytes:?}");
    }
    for length in 0..whole.len() {
        assert_eq!(watched.open().raw(&whole[..length]).cut_off().answer().state(), "08006");
    }
    assert_eq!(watched.open().raw(&whole).answer().status, Some('I'));
    watched.check();
}

/// Leaves the client where the server waits for its first or its last SCRAM message.
fn asked(watched: &Watched, is_last: bool) -> Connection {
    let mut client = watched.open();
    mechanisms(&mut client, "postgres");
    if is_last {
        Scram::begin(&mut client, SCRAM, "n").unwrap();
    }
    client
}

fn a_bad_sasl_message_is_refused_with_its_reason() {
    let mut watched = Watched::start(&GUARDED);
    let frames: [&[u8]; 6] = [
        b"Q\0\0\0\x16DROP TABLE checks\0",
        b"Q\x0F\0\0\0",
        b"p\0\0\x27\x15",
        b"p\0\0\0\0",
        b"p\0\0\0\x04",
        b"p\0\0\0\x0Bsecret\0",
    ];
    for (frame, is_last) in frames.into_iter().flat_map(|frame| [(frame, false), (frame, true)]) {
        let answer = asked(&watched, is_last).raw(frame).answer();
        assert_eq!((answer.kinds.as_str(), answer.state()), ("E", "08P01"), "{frame:?}");
        let answer = asked(&watched, is_last).raw(&frame[..4]).cut_off().answer();
        assert_eq!((answer.kinds.as_str(), answer.state()), ("E", "08006"));
    }
    let firsts: [&[u8]; 5] = [b"", b"n,,", b"n,a=x,n=,r=x", b"n,,m=x,n=,r=x", b"n,,n=,r=\xFF"];
    let lengths = [-1, -2, i32::MAX].map(|n| [SCRAM.as_bytes(), &[0], &n.to_be_bytes()].concat());
    for body in firsts.map(|first| initial_response(SCRAM, first)).into_iter().chain(lengths) {
        let answer = asked(&watched, false).message(b'p', &body).answer();
        assert_eq!((answer.kinds.as_str(), answer.state()), ("E", "08P01"), "{body:?}");
    }
    watched.check();
}

fn garbled_logins_let_nobody_in() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let mut watched = Watched::start(&GUARDED);
    for _ in 0..rounds(60) {
        let mut client = asked(&watched, false);
        let scram = Scram::begin(&mut client, SCRAM, "n").unwrap();
        let mut last = scram.proofs("secret", &[]).0.into_bytes();
        let at = random.usize(..last.len());
        match random.bool() {
            true => last.truncate(at),
            false => last[at] ^= random.u8(1..),
        }
        let answer = client.message(b'p', &last).answer();
        assert!(answer.kinds == "E" && answer.state() != "XX000", "{answer:?}");
    }
    watched.check();
}

fn broken_tls_ends_only_its_connection() {
    let certificates = Certificates::new();
    let mut watched = Watched::start(&certificates.flags());
    let mut hello = Vec::new();
    certificates.client(&["postgresql"]).write_tls(&mut hello).unwrap();
    let handshakes: [&[u8]; 4] = [
        &hello[..hello.len() / 2],
        b"\x16\x03\x01\xFF\xFF",
        b"\x16\x03\x01\0\x04\x01\xFF\xFF\xFF",
        b"\x16 is not TLS",
    ];
    for (bytes, asks_first) in handshakes.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut client = watched.open();
        if asks_first {
            assert_eq!(client.untyped(&SSL_REQUEST.to_be_bytes()).read_byte(), b'S');
        }
        // The server hangs up after a TLS alert at most.
        let mut reply = Vec::new();
        let _ = std::io::copy(&mut client.raw(bytes).cut_off().socket(), &mut reply);
        assert!(matches!(reply[..], [] | [0x15, _, _, 0, 2, _, _]), "{reply:?}");
    }

    let mut client = certificates.open(watched.server.address);
    client.start_up(PROTOCOL_3_0, &[("user", "postgres")]);
    client.lines("BEGIN; LOCK TABLE checks");
    client.socket().write_all(b"\x17\x03\x03\0\x14not a genuine record").unwrap();
    assert_eq!(client.answer().status, None);
    watched.check();
}

fn a_login_has_a_deadline_at_every_stage() {
    let certificates = Certificates::new();
    let flags = [&GUARDED[..], &certificates.flags(), &["--login-timeout", "5"]].concat();
    let mut watched = Watched::start(&flags);
    let (silent, mut handshaking, mut halfway) = (watched.open(), watched.open(), watched.open());
    assert_eq!(handshaking.untyped(&SSL_REQUEST.to_be_bytes()).read_byte(), b'S');
    halfway.raw(b"\0\0\x20\0\0\x03\0\0user").send();
    let encrypted = certificates.open(watched.server.address);
    for mut client in [halfway, encrypted, asked(&watched, false), asked(&watched, true)] {
        let answer = client.answer();
        assert_eq!((answer.state(), answer.status), ("57014", None));
    }
    for mut client in [silent, handshaking] {
        assert_eq!(client.answer().kinds, "");
    }
    // The bystander came before them all.
    watched.check();
}

/// Connects from another of loopback's addresses.
fn from_elsewhere(server: &Server) -> Connection {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let socket = runtime.block_on(async {
        let socket = TcpSocket::new_v4()?;
        socket.bind(SocketAddr::from(([127, 0, 0, 2], 0)))?;
        socket.connect(server.address).await?.into_std()
    });
    let socket = socket.unwrap();
    socket.set_nonblocking(false).unwrap();
    Connection::over(socket).unwrap()
}

fn stalled_logins_shut_nobody_out() {
    let limits = ["--max-connections", "3", "--login-timeout", "600"];
    let mut watched = Watched::start(&[&GUARDED[..], &limits].concat());
    let mut distant = from_elsewhere(&watched.server);
    let mut stalled: Vec<_> = (0..300).map(|_| asked(&watched, false)).collect();

    let mut near = log_in(watched.server.address, "postgres", "secret");
    assert_eq!(attempt(&mut distant, "postgres", "secret").status, Some('I'));
    assert_eq!([near.lines("SELECT 1"), distant.lines("SELECT 1")], [["1"]; 2]);
    for client in &mut stalled[..300 - 67] {
        let error = client.answer().error.unwrap();
        assert_eq!(error.lines(), ["FATAL: too many logins at once: the limit is 67"]);
    }
    watched.check();
}
