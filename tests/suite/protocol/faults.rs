//! Messages that a broken client might send. None may harm the server or another session.

use libtest_mimic::Trial;

use super::bystander::Watched;
use crate::chance::{Seed, rounds};
use crate::server::Database;
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![invalid_utf8_is_refused, a_malformed_body_is_an_ordinary_error, bad_binary_is_refused]
}

pub fn particular_trials() -> Vec<Trial> {
    trials![
        bad_contents_harm_nobody,
        a_broken_frame_ends_the_connection_with_a_reason,
        a_stream_cut_anywhere_changes_nothing,
        a_stray_message_ends_a_copy,
        garbled_messages_are_answered,
    ]
}

fn invalid_utf8_is_refused() {
    send_invalid_utf8(&mut Database::fresh().connect());
}

fn a_malformed_body_is_an_ordinary_error() {
    send_malformed_bodies(&mut Database::fresh().connect());
}

fn bad_binary_is_refused() {
    send_bad_binary(&mut Database::fresh().connect());
}

fn bad_contents_harm_nobody() {
    let mut watched = Watched::start(&[]);
    for send in [send_invalid_utf8, send_malformed_bodies, send_bad_binary] {
        send(&mut watched.connect());
        watched.check();
    }
}

fn send_invalid_utf8(client: &mut Connection) {
    assert_eq!(client.message(b'Q', b"SELECT 'caf\xE9'\0").answer().state(), "22021");
    assert_eq!(client.message(b'P', b"\0SELECT '\xFF'\0\0\0").sync().state(), "22021");
    for (format, value) in [(0, &b"\xC3"[..]), (1, b"\xC3"), (0, b"a\0b"), (1, b"a\0b")] {
        client.parse("", "SELECT $1::text", &[]);
        let answer = client.bind_formats("", "", &[format], &[Some(value)], &[]).sync();
        assert_eq!(answer.state(), "22021", "{value:?} in format {format}");
    }
    assert_eq!(client.lines("SELECT 1"), ["1"]);
}

fn send_malformed_bodies(client: &mut Connection) {
    client.parse("s", "SELECT $1::int", &[]).sync();
    let messages: [(u8, &[u8]); 9] = [
        (b'P', b"unterminated"),
        (b'P', b"\0SELECT 1\0\0\x09"),
        (b'B', b"\0s\0\0\0\0\x01\x7F\xFF\xFF\xFF"),
        (b'B', b"\0s\0\0\0\0\x01\xFF\xFF\xFF\xFE\0\0"),
        (b'D', b"Xs\0"),
        (b'C', b"Ss\0trailing"),
        (b'E', b"\0"),
        (b'P', b"\0SELECT 1\0 + 1\0\0\0"),
        (b'B', b"\0s\0\xFF\xFF"),
    ];
    for (kind, body) in messages {
        client.lines("BEGIN");
        let answer = client.message(kind, body).sync();
        assert_eq!((answer.state(), answer.status), ("08P01", Some('E')), "{body:?}");
        client.lines("ROLLBACK");
    }
}

/// The arrays and the number claim far more parts than they have.
fn send_bad_binary(client: &mut Connection) {
    let words = |words: &[i32]| words.iter().flat_map(|word| word.to_be_bytes()).collect();
    let cases: [(&str, Vec<u8>); 11] = [
        ("int", vec![1]),
        ("int", vec![0; 5]),
        ("boolean", vec![]),
        ("uuid", vec![0; 15]),
        ("date", words(&[i32::MAX - 1])),
        ("time", words(&[-1, 0])),
        ("numeric", words(&[0x7FFF_0000, 0])),
        ("int[]", words(&[i32::MAX, 0, 23])),
        ("int[]", words(&[1, 0, 23, 100_000_000, 1])),
        ("int[]", words(&[2, 0, 23, i32::MAX, 1, i32::MAX, 1])),
        ("text[]", words(&[1, 0, 25, 1, 1, i32::MAX])),
    ];
    for (ty, value) in cases {
        client.parse("", &format!("SELECT $1::{ty}"), &[]);
        let answer = client.bind_formats("", "", &[1], &[Some(&value)], &[]).sync();
        let is_refused = ["08", "0A", "22", "54"].contains(&&answer.state()[..2]);
        assert!(is_refused && answer.status == Some('I'), "{ty} {value:?}: {answer:?}");
    }
}

fn a_broken_frame_ends_the_connection_with_a_reason() {
    let mut watched = Watched::start(&[]);
    let cases = [
        (b"?\0\0\0\x04", "type 63"),
        (b"p\0\0\0\x04", "type 112"),
        (b"Q\0\0\0\x03", "length"),
        (b"Q\x10\0\0\x05", "268435456 bytes"),
        (b"B\x7F\xFF\xFF\xFF", "268435456 bytes"),
        (b"d\xFF\xFF\xFF\xFF", "268435456 bytes"),
        (b"E\0\x01\0\0", "10000 bytes"),
    ];
    for (frame, reason) in cases {
        let answer = watched.connect().raw(frame).answer();
        assert_eq!((answer.state(), answer.status), ("08P01", None), "{frame:?}");
        assert!(answer.error.unwrap().lines().concat().contains(reason), "{frame:?}");
        watched.check();
    }
}

/// Each exchange would commit with its last byte.
fn a_stream_cut_anywhere_changes_nothing() {
    let mut watched = Watched::start(&[]);
    let mut client = watched.connect();
    client.lines("CREATE TABLE t (a int PRIMARY KEY)");
    let exchanges: [&[(u8, &[u8])]; 3] = [
        &[(b'Q', b"INSERT INTO t VALUES (1)\0")],
        &[
            (b'P', b"\0INSERT INTO t VALUES ($1)\0\0\0"),
            (b'B', b"\0\0\0\0\0\x01\0\0\0\x011\0\0"),
            (b'E', b"\0\0\0\0\0"),
            (b'S', b""),
        ],
        &[(b'Q', b"COPY t FROM STDIN\0"), (b'd', b"1\n"), (b'c', b"")],
    ];
    for exchange in exchanges {
        let frame = |(kind, body): &(u8, &[u8])| {
            [&[*kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
        };
        let bytes: Vec<_> = exchange.iter().flat_map(frame).collect();
        for length in 0..bytes.len() {
            let answer = watched.connect().raw(&bytes[..length]).cut_off().answer();
            assert_eq!((answer.state(), answer.status), ("08006", None), "after {length} bytes");
        }
        assert_eq!(client.lines("SELECT count(*) FROM t"), ["0"]);
        assert_eq!(client.raw(&bytes).answer().state(), "00000");
        assert_eq!(client.lines("DELETE FROM t RETURNING a"), ["1"]);
        watched.check();
    }
}

fn a_stray_message_ends_a_copy() {
    let mut watched = Watched::start(&[]);
    let mut client = watched.connect();
    client.lines("CREATE TABLE t (a text PRIMARY KEY)");
    for frame in [&b"Q\0\0\0\x05\0"[..], b"d\x7F\xFF\xFF\xFF", b"?\0\0\0\x04"] {
        let mut loader = watched.connect();
        loader.query("COPY t FROM STDIN").answer_until(b'G');
        let answer = loader.message(b'd', b"1\n").raw(frame).answer();
        assert_eq!((answer.state(), answer.status), ("08P01", None), "{frame:?}");
    }
    for line in [&b"1\n\xFF\n"[..], b"1\na\0b\n"] {
        assert_eq!(client.copy("COPY t FROM STDIN", [line]).state(), "22021");
    }
    assert_eq!(client.lines("INSERT INTO t VALUES ('1'); TABLE t"), ["1"]);
    watched.check();
}

fn garbled_messages_are_answered() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let mut watched = Watched::start(&[]);
    let mut client = watched.connect();
    let exchange: [(u8, &[u8]); 5] = [
        (b'P', b"\0SELECT $1, $2\0\0\x02\0\0\x06\xA4\0\0\x04\x5A"),
        (b'B', b"\0\0\0\x02\0\x01\0\0\0\x02\0\0\0\x0A\0\x01\0\0\0\0\0\0\0\x07\0\0\0\x05epoch\0\x01\0\x01"),
        (b'D', b"P\0"),
        (b'E', b"\0\0\0\0\x01"),
        (b'C', b"S\0"),
    ];
    for _ in 0..rounds(1000) {
        let victim = random.usize(..exchange.len());
        for (index, (kind, body)) in exchange.into_iter().enumerate() {
            let mut body = body.to_vec();
            let at = random.usize(..body.len());
            match random.u8(..3) {
                _ if index != victim => {}
                0 => body.truncate(at),
                _ => body[at] = random.u8(..),
            }
            client.message(kind, &body);
        }
        let answer = client.sync();
        assert!(answer.status == Some('I') && answer.state() != "XX000", "{answer:?}");
    }
    watched.check();
}
