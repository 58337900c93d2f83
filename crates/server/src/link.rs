//! A client's byte stream, plain or encrypted.
//!
//! Every future here may be dropped without losing a byte, as happens when a statement is cancelled.

use std::os::fd::{AsRawFd, RawFd};

use bennu_types::{Result, SqlError, SqlState};
use pgwire::tokio::server::MaybeTls;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::frames::{Frames, Message};

/// A connection's buffer starts small, and grows to the larger size while reads fill it.
const LEAST_READ_BYTES: usize = 4 << 10;
const MOST_READ_BYTES: usize = 256 << 10;

pub(crate) struct Link {
    stream: MaybeTls,
    frames: Frames,
    read_bytes: usize,
    /// Set once nothing more can be understood or sent.
    fault: Option<SqlError>,
}

impl Link {
    pub fn new(stream: MaybeTls, frames: Frames) -> Link {
        Link { stream, frames, read_bytes: LEAST_READ_BYTES, fault: None }
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, MaybeTls::Tls(_))
    }

    pub fn socket(&self) -> Option<RawFd> {
        match &self.stream {
            MaybeTls::Plain(socket) => Some(socket.as_raw_fd()),
            MaybeTls::Tls(stream) => Some(stream.as_raw_fd()),
            _ => None,
        }
    }

    /// The next message, if all of it has come already.
    pub fn buffered(&mut self) -> Result<Option<Message>> {
        self.frames.message().map_err(|fault| self.break_off(fault))
    }

    pub fn receive(&mut self) -> impl Future<Output = Result<Message>> {
        self.receive_by(Frames::message)
    }

    /// Reads until `cut` finds all of what it wants. Memory is reserved as bytes come, never on the
    /// word of a length field.
    pub async fn receive_by<T>(
        &mut self,
        cut: impl Fn(&mut Frames) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            if let Some(frame) = cut(&mut self.frames).map_err(|fault| self.break_off(fault))? {
                return Ok(frame);
            }
            self.frames.input.reserve(self.read_bytes);
            match self.stream.read_buf(&mut self.frames.input).await {
                Ok(0) | Err(_) => return Err(self.break_off(lost())),
                Ok(count) => self.read_bytes = (2 * count).clamp(LEAST_READ_BYTES, MOST_READ_BYTES),
            }
        }
    }

    /// Writes a part of `bytes`, and returns its length.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        match self.stream.write(bytes).await {
            Ok(0) | Err(_) => Err(self.break_off(lost())),
            Ok(written) => Ok(written),
        }
    }

    /// Empties whatever buffer the stream has of its own, as TLS does.
    pub async fn flush(&mut self) -> Result<()> {
        self.stream.flush().await.map_err(|_| self.break_off(lost()))
    }

    /// Ends the stream in good order, without which a TLS client reports it as cut off.
    pub async fn close(&mut self) -> Result<()> {
        self.stream.shutdown().await.map_err(|_| self.break_off(lost()))
    }

    /// Marks the connection as beyond repair.
    pub fn break_off(&mut self, fault: SqlError) -> SqlError {
        self.fault.get_or_insert(fault).clone()
    }

    pub fn fault(&self) -> Option<SqlError> {
        self.fault.clone()
    }
}

pub(crate) fn lost() -> SqlError {
    SqlError::new(SqlState::CONNECTION_FAILURE, "connection to client lost")
}
