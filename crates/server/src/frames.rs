//! Cutting a client's bytes into messages, and the limits on their lengths.
//!
//! A length is judged as soon as it has come, and memory follows the bytes that arrive, never the
//! length. An error from here means that the next message cannot be found. A large message for
//! which there is no room is not such an error: its bytes are dropped, and it fails alone.

use std::sync::Arc;

use bennu_types::{Result, SqlError};
use bytes::{Buf, Bytes, BytesMut};

use crate::allowance::{Allowance, Hoard};
use crate::link::lost;
use crate::request::violation;

/// For the messages that carry SQL, parameters or COPY data.
pub(crate) const MAX_LARGE_MESSAGE_BYTES: usize = 256 << 20;

/// For all others, and for everything that comes before a login.
const MAX_SMALL_MESSAGE_BYTES: usize = 10_000;

/// A longer message is gathered outside the connection's buffer, out of the allowance.
const MOST_BUFFERED_BYTES: usize = 256 << 10;

const LENGTH_BYTES: usize = size_of::<u32>();

/// The type byte and the length.
const HEAD_BYTES: usize = 1 + LENGTH_BYTES;

pub(crate) struct Message {
    pub kind: u8,
    /// An error if there was no room for it.
    pub body: Result<Bytes>,
}

pub(crate) struct Frames {
    /// What has been read and not yet cut.
    pub input: BytesMut,
    large: Option<Large>,
    allowance: Arc<Allowance>,
}

/// A large message of which a part has come.
struct Large {
    kind: u8,
    missing_bytes: usize,
    body: Result<Hoard>,
}

impl Frames {
    pub fn new(input: BytesMut, allowance: Arc<Allowance>) -> Frames {
        Frames { input, large: None, allowance }
    }

    /// A connection's first packet, which has no type byte.
    pub fn packet(&mut self) -> Result<Option<Bytes>> {
        let Some(&length) = self.input.first_chunk() else { return Ok(None) };
        let length = body_length(length, MAX_SMALL_MESSAGE_BYTES).ok_or_else(|| {
            violation("invalid length of startup packet").with_detail(format!(
                "The server speaks PostgreSQL's protocol, whose first packet may have up to \
                 {MAX_SMALL_MESSAGE_BYTES} bytes."
            ))
        })?;
        Ok(self.cut(LENGTH_BYTES, length))
    }

    /// The only message that a client may send while it proves who it is.
    pub fn sasl_response(&mut self) -> Result<Option<Bytes>> {
        let head = self.head(|kind| match kind {
            b'p' => Ok(MAX_SMALL_MESSAGE_BYTES),
            b'X' => Err(lost()),
            _ => Err(violation(format!("expected SASL response, got message type {kind}"))),
        })?;
        Ok(head.and_then(|(_, length)| self.cut(HEAD_BYTES, length)))
    }

    /// A message of a client that has logged in.
    pub fn message(&mut self) -> Result<Option<Message>> {
        if self.large.is_none() {
            let head = self.head(|kind| match kind {
                b'B' | b'F' | b'P' | b'Q' | b'd' => Ok(MAX_LARGE_MESSAGE_BYTES),
                b'C' | b'D' | b'E' | b'H' | b'S' | b'X' | b'c' | b'f' => {
                    Ok(MAX_SMALL_MESSAGE_BYTES)
                }
                _ => Err(violation(format!("invalid frontend message type {kind}"))),
            })?;
            let Some((kind, length)) = head else { return Ok(None) };
            if length <= MOST_BUFFERED_BYTES {
                let body = self.cut(HEAD_BYTES, length);
                return Ok(body.map(|body| Message { kind, body: Ok(body) }));
            }
            self.input.advance(HEAD_BYTES);
            let body = Ok(Hoard::new(self.allowance.clone(), length));
            self.large = Some(Large { kind, missing_bytes: length, body });
        }
        Ok(self.gather())
    }

    /// The type of the next message and the length of its body.
    fn head(&self, limit_of: impl Fn(u8) -> Result<usize>) -> Result<Option<(u8, usize)>> {
        let Some(&[kind, length @ ..]) = self.input.first_chunk::<HEAD_BYTES>() else {
            return Ok(None);
        };
        let limit = limit_of(kind)?;
        let length = body_length(length, limit).ok_or_else(|| too_long(limit))?;
        Ok(Some((kind, length)))
    }

    fn cut(&mut self, head_bytes: usize, length: usize) -> Option<Bytes> {
        (self.input.len() >= head_bytes + length).then(|| {
            self.input.advance(head_bytes);
            self.input.split_to(length).freeze()
        })
    }

    #[cold]
    fn gather(&mut self) -> Option<Message> {
        let large = self.large.as_mut()?;
        let count = large.missing_bytes.min(self.input.len());
        if let Ok(hoard) = &mut large.body
            && let Err(refusal) = hoard.extend(&self.input[..count])
        {
            large.body = Err(refusal);
        }
        self.input.advance(count);
        large.missing_bytes -= count;
        let Large { kind, body, .. } = self.large.take_if(|large| large.missing_bytes == 0)?;
        // The buffer that grew for this message goes with it.
        self.input = BytesMut::from(&self.input[..]);
        Some(Message { kind, body: body.map(Bytes::from_owner) })
    }
}

/// A length field counts itself.
fn body_length(field: [u8; LENGTH_BYTES], limit: usize) -> Option<usize> {
    let length = (u32::from_be_bytes(field) as usize).checked_sub(LENGTH_BYTES);
    length.filter(|&length| length <= limit)
}

#[cold]
fn too_long(limit: usize) -> SqlError {
    violation("invalid message length")
        .with_detail(format!("A message of this type may have up to {limit} bytes."))
}
