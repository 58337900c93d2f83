//! The client as a running statement sees it.

use async_trait::async_trait;
use bennu_query::{Client, CopyProgress, Format, OutputColumn, Tag};
use bennu_types::{Notice, Result, SqlError, SqlState, Style, Value};

use crate::link::Link;
use crate::reply::{Replies, Signal};
use crate::request::{Body, violation};

/// Results are sent in pieces of about this size.
const FULL_BYTES: usize = 64 << 10;

pub(crate) struct Wire {
    pub link: Link,
    pub replies: Replies,
}

impl Wire {
    /// As [`Client::flush`], without a boxed future.
    pub async fn send(&mut self) -> Result<()> {
        while !self.replies.unsent().is_empty() {
            let written = self.link.write(self.replies.unsent()).await?;
            self.replies.mark_sent(written);
        }
        self.link.flush().await
    }
}

#[async_trait]
impl Client for Wire {
    fn describe(&mut self, columns: &[OutputColumn], formats: &[Format]) {
        self.replies.columns(Some(columns), formats);
    }

    fn row(&mut self, values: &[Value], formats: &[Format], style: &Style) {
        self.replies.row(values, formats, style);
    }

    fn is_full(&self) -> bool {
        self.replies.unsent().len() >= FULL_BYTES
    }

    async fn flush(&mut self) -> Result<()> {
        self.send().await
    }

    fn complete(&mut self, tag: &Tag) {
        self.replies.complete(tag);
    }

    fn empty_query(&mut self) {
        self.replies.signal(Signal::EmptyQuery);
    }

    fn suspended(&mut self) {
        self.replies.signal(Signal::PortalSuspended);
    }

    fn notice(&mut self, notice: &Notice) {
        self.replies.notice(notice.severity.as_str(), &notice.report);
    }

    fn parameter_status(&mut self, name: &str, value: &str) {
        self.replies.parameter_status(name, value);
    }

    async fn start_copy_in(&mut self, columns: usize, format: Format) -> Result<()> {
        self.replies.start_copy_in(columns, format);
        self.send().await
    }

    /// Takes every message that has come, since some clients send one for each row.
    async fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<CopyProgress> {
        let mut next = Some(self.link.receive().await?);
        while let Some(message) = next {
            match message.kind {
                b'd' => data.extend_from_slice(&message.body?),
                b'c' => return Ok(CopyProgress::Done),
                b'f' => {
                    let body = message.body?;
                    let reason = Body::new(&body).string()?;
                    let message = format!("COPY from stdin failed: {reason}");
                    return Err(SqlError::new(SqlState::QUERY_CANCELED, message));
                }
                // Drivers send these after every Execute, not knowing that it starts a COPY.
                b'H' | b'S' => {}
                kind => {
                    let what =
                        format!("unexpected message type 0x{kind:02X} during COPY from stdin");
                    return Err(self.link.break_off(violation(what)));
                }
            }
            next = self.link.buffered()?;
        }
        Ok(CopyProgress::More)
    }

    fn start_copy_out(&mut self, columns: usize, format: Format) {
        self.replies.start_copy_out(columns, format);
    }

    fn copy_line(&mut self, line: &[u8]) {
        self.replies.copy_data(line);
    }

    fn finish_copy_out(&mut self) {
        self.replies.signal(Signal::CopyDone);
    }
}
