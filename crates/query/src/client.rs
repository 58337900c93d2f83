//! What a session talks to. The wire server and `bennu sql` each implement [`Client`].
//!
//! Output is buffered and cannot fail; only the calls that wait can, when the client has gone.
//! Every future here may be dropped at any point without losing or repeating a byte.

use std::fmt;

use async_trait::async_trait;
use bennu_binder::OutputColumn;
use bennu_types::{Notice, Result, Style, Value};

/// The message with which a prepared statement fails once its columns have changed.
pub const STALE_STATEMENT: &str = "cached plan must not change result type";

/// The receiver of a statement's results, and the source of its COPY data.
#[async_trait]
pub trait Client: Send {
    /// Announces the columns of the rows that follow. The extended protocol describes a portal
    /// on request instead, so only the simple protocol calls this.
    fn describe(&mut self, columns: &[OutputColumn], formats: &[Format]);

    /// Buffers a row. See [`Format::of_column`] for the meaning of `formats`.
    fn row(&mut self, values: &[Value], formats: &[Format], style: &Style);

    /// Whether enough is buffered that the sender should [`flush`](Self::flush) before going on.
    fn is_full(&self) -> bool;

    /// Waits until the client has taken what is buffered.
    async fn flush(&mut self) -> Result<()>;

    /// Ends a statement that succeeded.
    fn complete(&mut self, tag: &Tag);

    /// Ends a query that held no statement.
    fn empty_query(&mut self);

    /// Ends a run of a portal that stopped at its row limit.
    fn suspended(&mut self);

    fn notice(&mut self, notice: &Notice);

    /// Reports the new value of a setting that clients keep track of.
    fn parameter_status(&mut self, name: &str, value: &str);

    /// Asks for the data of a `COPY FROM STDIN`.
    async fn start_copy_in(&mut self, columns: usize, format: Format) -> Result<()>;

    /// Appends more COPY data to `data`, cut anywhere.
    async fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<CopyProgress>;

    fn start_copy_out(&mut self, columns: usize, format: Format);

    /// Buffers one row of a `COPY TO STDOUT`, with its line end if it is text.
    fn copy_line(&mut self, line: &[u8]);

    fn finish_copy_out(&mut self);
}

/// Whether a client has sent all of its COPY data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyProgress {
    More,
    Done,
}

/// How a value travels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Binary,
}

impl Format {
    /// Reads a list of formats as the protocol does: none means text, and one stands for all.
    pub fn of_column(formats: &[Format], column: usize) -> Format {
        match formats {
            [all] => *all,
            each => each.get(column).copied().unwrap_or_default(),
        }
    }
}

/// A command tag: what a statement did, and to how many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Select(u64),
    Insert(u64),
    Update(u64),
    Delete(u64),
    Copy(u64),
    Fetch(u64),
    Move(u64),
    /// A tag with no count, such as `CREATE TABLE`.
    Plain(&'static str),
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (command, rows) = match *self {
            Tag::Select(rows) => ("SELECT", rows),
            Tag::Insert(rows) => ("INSERT 0", rows),
            Tag::Update(rows) => ("UPDATE", rows),
            Tag::Delete(rows) => ("DELETE", rows),
            Tag::Copy(rows) => ("COPY", rows),
            Tag::Fetch(rows) => ("FETCH", rows),
            Tag::Move(rows) => ("MOVE", rows),
            Tag::Plain(command) => return f.write_str(command),
        };
        write!(f, "{command} {rows}")
    }
}
