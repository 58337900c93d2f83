//! A client's byte stream, cut into messages.
//!
//! A running statement uses the stream for COPY and for its results, while the connection watches
//! it for the client's going away. Both are polled by one task, so the lock that lets them share it
//! is never contended. Every future here may be dropped without losing a byte.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bennu_types::{Result, SqlError, SqlState};
use bytes::{Buf, Bytes, BytesMut};
use parking_lot::Mutex;
use pgwire::tokio::server::MaybeTls;
use tokio::io::{AsyncReadExt, AsyncWrite};

use crate::request::violation;

/// For the messages that carry SQL, parameters or COPY data.
const MAX_LARGE_MESSAGE_BYTES: usize = 256 << 20;
const MAX_SMALL_MESSAGE_BYTES: usize = 10_000;

/// The type byte and the length.
const HEAD_BYTES: usize = 5;

/// A connection's buffer starts small, and grows to the larger size while reads fill it.
const LEAST_READ_BYTES: usize = 4 << 10;
const MOST_READ_BYTES: usize = 256 << 10;

/// A client may send its last statements and hang up without waiting. They get this long to end.
const GRACE: Duration = Duration::from_millis(200);

pub(crate) struct Message {
    pub kind: u8,
    pub body: Bytes,
}

pub(crate) struct Link(Mutex<State>);

struct State {
    stream: MaybeTls,
    input: BytesMut,
    read_bytes: usize,
    is_at_end: bool,
    /// Set once nothing more can be understood or sent.
    fault: Option<SqlError>,
}

impl Link {
    /// `input` is what has been read from the stream and not yet used.
    pub fn new(stream: MaybeTls, input: BytesMut) -> Link {
        let read_bytes = LEAST_READ_BYTES;
        Link(Mutex::new(State { stream, input, read_bytes, is_at_end: false, fault: None }))
    }

    /// The next message, if all of it has come already.
    pub fn buffered(&self) -> Result<Option<Message>> {
        self.0.lock().take_message()
    }

    pub async fn receive(&self) -> Result<Message> {
        poll_fn(|context| {
            let mut state = self.0.lock();
            loop {
                if let Some(message) = state.take_message()? {
                    return Poll::Ready(Ok(message));
                }
                if state.is_at_end {
                    return Poll::Ready(Err(state.break_off(lost())));
                }
                ready!(state.poll_read(context));
            }
        })
        .await
    }

    /// Writes a part of `bytes`, and returns its length.
    pub async fn write(&self, bytes: &[u8]) -> Result<usize> {
        poll_fn(|context| {
            let mut state = self.0.lock();
            Poll::Ready(match ready!(Pin::new(&mut state.stream).poll_write(context, bytes)) {
                Ok(0) | Err(_) => Err(state.break_off(lost())),
                Ok(written) => Ok(written),
            })
        })
        .await
    }

    /// Empties whatever buffer the stream has of its own, as TLS does.
    pub async fn flush(&self) -> Result<()> {
        let flushed = poll_fn(|context| Pin::new(&mut self.0.lock().stream).poll_flush(context));
        flushed.await.map_err(|_| self.break_off(lost()))
    }

    /// Marks the connection as beyond repair.
    pub fn break_off(&self, fault: SqlError) -> SqlError {
        self.0.lock().break_off(fault)
    }

    pub fn fault(&self) -> Option<SqlError> {
        self.0.lock().fault.clone()
    }

    /// Waits until the client has gone. The end of a stream shows only behind its data, so this
    /// reads ahead, within a bound.
    pub async fn gone(&self) -> SqlError {
        poll_fn(|context| {
            let mut state = self.0.lock();
            if state.is_at_end {
                return Poll::Ready(());
            }
            if state.input.len() < MOST_READ_BYTES && state.poll_read(context).is_ready() {
                // The statement may have been waiting for these very bytes.
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
        tokio::time::sleep(GRACE).await;
        self.break_off(lost())
    }
}

impl State {
    fn break_off(&mut self, fault: SqlError) -> SqlError {
        self.fault.get_or_insert(fault).clone()
    }

    fn take_message(&mut self) -> Result<Option<Message>> {
        let Some(&[kind, length @ ..]) = self.input.first_chunk::<HEAD_BYTES>() else {
            return Ok(None);
        };
        let limit = match kind {
            b'B' | b'F' | b'P' | b'Q' | b'd' => MAX_LARGE_MESSAGE_BYTES,
            b'C' | b'D' | b'E' | b'H' | b'S' | b'X' | b'c' | b'f' => MAX_SMALL_MESSAGE_BYTES,
            _ => {
                let fault = violation(format!("invalid frontend message type {kind}"));
                return Err(self.break_off(fault));
            }
        };
        let length = (u32::from_be_bytes(length) as usize).checked_sub(size_of::<u32>());
        let Some(length) = length.filter(|&length| length <= limit) else {
            let detail = format!("A message of this type may have up to {limit} bytes.");
            return Err(self.break_off(violation("invalid message length").with_detail(detail)));
        };
        if self.input.len() < HEAD_BYTES + length {
            return Ok(None);
        }
        self.input.advance(HEAD_BYTES);
        let body = self.input.split_to(length).freeze();
        if length > MOST_READ_BYTES {
            // The buffer that grew for this message then goes with it.
            self.input = BytesMut::from(&self.input[..]);
        }
        Ok(Some(Message { kind, body }))
    }

    /// Memory is reserved as bytes come, never on the word of a length field.
    fn poll_read(&mut self, context: &mut Context) -> Poll<()> {
        self.input.reserve(self.read_bytes);
        let read = ready!(std::pin::pin!(self.stream.read_buf(&mut self.input)).poll(context));
        match read {
            Ok(0) | Err(_) => self.is_at_end = true,
            Ok(count) => self.read_bytes = (2 * count).clamp(LEAST_READ_BYTES, MOST_READ_BYTES),
        }
        Poll::Ready(())
    }
}

fn lost() -> SqlError {
    SqlError::new(SqlState::CONNECTION_FAILURE, "connection to client lost")
}
