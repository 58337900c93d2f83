//! A file on the server, standing in for the client at the other end of a COPY.
//!
//! It is opened only when the COPY has passed its checks, so one that is refused changes no file.

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use bennu_binder::OutputColumn;
use bennu_syntax::CopyDirection;
use bennu_types::{Notice, Result, SqlError, SqlState, Style, Value};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::client::{Client, CopyProgress, Format, Tag};

const PIECE_BYTES: usize = 1 << 20;

pub(crate) struct ServerFile<'a> {
    path: PathBuf,
    is_written: bool,
    file: Option<File>,
    unwritten: Vec<u8>,
    /// It still gets the notices.
    client: &'a mut dyn Client,
}

impl<'a> ServerFile<'a> {
    pub fn new(path: &str, direction: &CopyDirection, client: &'a mut dyn Client) -> Result<Self> {
        let (path, is_written) =
            (PathBuf::from(path), !matches!(direction, CopyDirection::In { .. }));
        if is_written && path.is_relative() {
            let message = "relative path not allowed for COPY to file";
            return Err(SqlError::new(SqlState::INVALID_NAME, message));
        }
        Ok(Self { path, is_written, file: None, unwritten: Vec::new(), client })
    }

    pub async fn finish(mut self) -> Result<()> {
        self.flush().await
    }

    async fn write_out(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::create(&self.path).await?),
        };
        file.write_all(&self.unwritten).await?;
        self.unwritten.clear();
        file.flush().await
    }

    async fn read_more(&mut self, data: &mut Vec<u8>) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::open(&self.path).await?),
        };
        data.reserve(PIECE_BYTES);
        file.read_buf(data).await
    }

    fn failed(&self, error: &io::Error) -> SqlError {
        let state = match error.kind() {
            io::ErrorKind::NotFound => SqlState::UNDEFINED_FILE,
            io::ErrorKind::PermissionDenied => SqlState::INSUFFICIENT_PRIVILEGE,
            io::ErrorKind::IsADirectory => SqlState::WRONG_OBJECT_TYPE,
            _ if bennu_kv::is_out_of_room(error) => SqlState::DISK_FULL,
            _ => SqlState::IO_ERROR,
        };
        let action = if self.is_written { "write" } else { "read" };
        SqlError::new(state, format!("could not {action} file {:?}: {error}", self.path)).with_hint(
            "The file is the server's. psql's \\copy reads and writes the client's files.",
        )
    }
}

#[async_trait]
impl Client for ServerFile<'_> {
    fn describe(&mut self, columns: &[OutputColumn], formats: &[Format]) {
        self.client.describe(columns, formats);
    }

    fn row(&mut self, values: &[Value], formats: &[Format], style: &Style) {
        self.client.row(values, formats, style);
    }

    fn is_full(&self) -> bool {
        self.unwritten.len() >= PIECE_BYTES || self.client.is_full()
    }

    async fn flush(&mut self) -> Result<()> {
        if self.is_written {
            self.write_out().await.map_err(|error| self.failed(&error))?;
        }
        if self.client.is_full() { self.client.flush().await } else { Ok(()) }
    }

    fn complete(&mut self, tag: &Tag) {
        self.client.complete(tag);
    }

    fn empty_query(&mut self) {
        self.client.empty_query();
    }

    fn suspended(&mut self) {
        self.client.suspended();
    }

    fn notice(&mut self, notice: &Notice) {
        self.client.notice(notice);
    }

    fn parameter_status(&mut self, name: &str, value: &str) {
        self.client.parameter_status(name, value);
    }

    async fn start_copy_in(&mut self, _: usize, _: Format) -> Result<()> {
        Ok(())
    }

    async fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<CopyProgress> {
        let read = self.read_more(data).await.map_err(|error| self.failed(&error))?;
        Ok(if read == 0 { CopyProgress::Done } else { CopyProgress::More })
    }

    fn start_copy_out(&mut self, _: usize, _: Format) {}

    fn copy_line(&mut self, line: &[u8]) {
        self.unwritten.extend_from_slice(line);
    }

    fn finish_copy_out(&mut self) {}
}
