//! What a client sends, at first and after its login. The messages do not depend on where the stream
//! is cut, a refusal blames the client, and a request that is accepted has lost none of its bytes.

#![no_main]
#![allow(dead_code)]

#[path = "../../../crates/server/src/allowance.rs"]
mod allowance;
#[path = "../../../crates/server/src/frames.rs"]
mod frames;
#[path = "../../../crates/server/src/request.rs"]
mod request;
#[path = "../../../crates/server/src/startup.rs"]
mod startup;

// What those files use of the rest of the server.
extern crate self as bennu_query;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Binary,
}

mod link {
    pub fn lost() -> bennu_types::SqlError {
        bennu_types::SqlError::new(bennu_types::SqlState::CONNECTION_FAILURE, "lost")
    }
}

use bennu_types::{Result, SqlError};
use bytes::{Bytes, BytesMut};

use crate::allowance::Allowance;
use crate::frames::{Frames, Message};
use crate::request::{Bind, Request, Target};
use crate::startup::Opening;

/// Zeros that follow the input, so that a long message can end.
const PADDING_BYTES: usize = 600 << 10;
/// Less than that, so that one can be refused too.
const ALLOWANCE_BYTES: usize = 512 << 10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_opening(input);
    if let Err(error) = frames(input).sasl_response() {
        check_refusal(&error);
    }
    let padding = vec![0; if input.ends_with(b"...") { PADDING_BYTES } else { 0 }];
    let whole = messages([&[input, &padding].concat()[..]].into_iter());
    assert!(messages(input.chunks(3).chain(padding.chunks(100_000))) == whole);
    for (kind, body) in whole.0 {
        let message = Message { kind, body };
        match Request::read(&message) {
            Ok(request) => check_request(&request, message.body.as_ref().unwrap()),
            Err(error) => check_refusal(&error),
        }
    }
    whole.1.iter().for_each(check_refusal);
});

fn frames(input: &[u8]) -> Frames {
    Frames::new(BytesMut::from(input), Allowance::new(ALLOWANCE_BYTES))
}

fn check_refusal(error: &SqlError) {
    assert!(!error.state.as_str().starts_with("XX"), "{error}");
    assert!(!error.message.contains('\0'), "a zero would end the field of the reply: {error}");
}

fn check_opening(input: &[u8]) {
    let packet = match frames(input).packet() {
        Ok(Some(packet)) => packet,
        Ok(None) => return,
        Err(error) => return check_refusal(&error),
    };
    match Opening::read(&packet) {
        Ok(Opening::Startup(startup)) => {
            for name in [startup.user, startup.database] {
                assert!((1..=bennu_syntax::MAX_NAME_BYTES).contains(&name.len()), "{name}");
            }
        }
        Ok(Opening::Cancel { secret, .. }) => assert_eq!(secret, packet[8..]),
        Err(error) => check_refusal(&error),
    }
}

type Messages = (Vec<(u8, Result<Bytes>)>, Option<SqlError>);

/// With the error that ended the stream.
fn messages<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Messages {
    let (mut frames, mut found) = (frames(&[]), Vec::new());
    for piece in pieces {
        frames.input.extend_from_slice(piece);
        while let Some(next) = frames.message().transpose() {
            match next {
                Ok(Message { kind, body }) => found.push((kind, body)),
                Err(error) => return (found, Some(error)),
            }
        }
    }
    (found, None)
}

fn check_request(request: &Request, body: &[u8]) {
    let string = |text: &str| [text.as_bytes(), &[0]].concat();
    let list =
        |items: Vec<Vec<u8>>| [&(items.len() as u16).to_be_bytes(), &*items.concat()].concat();
    let formats = |formats: &[Format]| list(formats.iter().map(|&it| vec![0, it as u8]).collect());
    let value = |value: &Option<Bytes>| match value {
        Some(bytes) => [&(bytes.len() as u32).to_be_bytes(), &bytes[..]].concat(),
        None => vec![0xFF; 4],
    };
    let fields = match request {
        Request::Query(sql) => vec![string(sql)],
        Request::Parse { name, sql, types } => {
            let types = types.iter().map(|oid| oid.to_be_bytes().into()).collect();
            vec![string(name), string(sql), list(types)]
        }
        Request::Bind(Bind { portal, statement, formats: given, values, result_formats }) => {
            let values = list(values.iter().map(value).collect());
            vec![string(portal), string(statement), formats(given), values, formats(result_formats)]
        }
        Request::Describe(target) | Request::Close(target) => match target {
            Target::Statement(name) => vec![vec![b'S'], string(name)],
            Target::Portal(name) => vec![vec![b'P'], string(name)],
        },
        Request::Execute { portal, max_rows } => {
            let count = i32::from_be_bytes(*body.last_chunk().unwrap());
            assert_eq!(*max_rows, (count > 0).then_some(count as u64));
            vec![string(portal), count.to_be_bytes().into()]
        }
        Request::Sync => Vec::new(),
    };
    assert_eq!(fields.concat(), body);
}
