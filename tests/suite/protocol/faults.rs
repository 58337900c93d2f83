//! Messages that a broken client might send. None may harm the server or another session.

use libtest_mimic::Trial;

use crate::chance::{Seed, rounds};
use crate::server::{Database, Server};
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![invalid_utf8_is_refused, a_malformed_body_is_an_ordinary_error]
}

pub fn particular_trials() -> Vec<Trial> {
    trials![a_broken_frame_ends_the_connection_with_a_reason, garbled_messages_are_answered]
}

fn invalid_utf8_is_refused() {
    let database = Database::fresh();
    let mut client = database.connect();
    assert_eq!(client.message(b'Q', b"SELECT 'caf\xE9'\0").answer().state(), "22021");
    assert_eq!(client.message(b'P', b"\0SELECT '\xFF'\0\0\0").sync().state(), "22021");
    for (format, value) in [(0, &b"\xC3"[..]), (1, b"\xC3"), (0, b"a\0b"), (1, b"a\0b")] {
        client.parse("", "SELECT $1::text", &[]);
        let answer = client.bind_formats("", "", &[format], &[Some(value)], &[]).sync();
        assert_eq!(answer.state(), "22021", "{value:?} in format {format}");
    }
    assert_eq!(client.lines("SELECT 1"), ["1"]);
}

fn a_malformed_body_is_an_ordinary_error() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.parse("s", "SELECT $1::int", &[]).sync();
    let messages: [(u8, &[u8]); 7] = [
        (b'P', b"unterminated"),
        (b'P', b"\0SELECT 1\0\0\x09"),
        (b'B', b"\0s\0\0\0\0\x01\x7F\xFF\xFF\xFF"),
        (b'B', b"\0s\0\0\0\0\x01\xFF\xFF\xFF\xFE\0\0"),
        (b'D', b"Xs\0"),
        (b'C', b"Ss\0trailing"),
        (b'E', b"\0"),
    ];
    for (kind, body) in messages {
        client.lines("BEGIN");
        let answer = client.message(kind, body).sync();
        assert_eq!((answer.state(), answer.status), ("08P01", Some('E')), "{body:?}");
        client.lines("ROLLBACK");
    }
}

fn a_broken_frame_ends_the_connection_with_a_reason() {
    let server = Server::start();
    for frame in [b"?\0\0\0\x04", b"Q\0\0\0\x03", b"Q\x7F\xFF\xFF\xFF", b"E\0\x01\0\0"] {
        let answer = server.connect().raw(frame).answer();
        assert_eq!((answer.state(), answer.status), ("08P01", None), "{frame:?}");
    }
    let mut browser = Connection::open(server.address).unwrap();
    assert_eq!(browser.raw(b"GET / HTTP/1.1\r\n\r\n").answer().state(), "08P01");
    assert_eq!(server.connect().lines("SELECT 1"), ["1"]);
}

fn garbled_messages_are_answered() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let server = Server::start();
    let mut client = server.connect();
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
}
