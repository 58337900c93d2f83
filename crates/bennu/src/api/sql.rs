//! SQL through the steps of the extended protocol, so that it means what it does over the wire.
//!
//! A query is a portal, which is run for a page of rows whenever the caller wants more.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bennu_query::{Client, CopyProgress, Format, OutputColumn, Session, Tag};
use bennu_types::{Notice, Result, SqlError, SqlState, Style, Value};

use super::batch::BatchBuilder;
use super::worker::Worker;
use crate::Connection;

const PAGE_ROWS: u64 = 2048;
/// The statement and the portal that have no name.
const UNNAMED: &str = "";

/// The rows of a query, in Arrow's standard types. It ends after an error.
///
/// | SQL | Arrow |
/// |---|---|
/// | `boolean`, integers, floats, `bytea`, `oid` | `Boolean`, `Int16` to `Int64`, `Float32`, `Float64`, `Binary`, `UInt32` |
/// | `numeric(p, s)` with `0 <= s <= p <= 38` | `Decimal128` |
/// | `date`, `time`, `timestamp`, `timestamptz` | `Date32`, and `Time64` and `Timestamp` in microseconds; the zone is `+00:00` |
/// | `interval` | `Interval(MonthDayNano)` |
/// | arrays | `List` |
/// | strings, other numerics, `uuid`, JSON and the rest | `Utf8`, as SQL prints them |
///
/// An infinite date or timestamp is the greatest or least integer. A value that its Arrow type
/// cannot hold, such as NaN in a `Decimal128`, is an error; cast it to `text`.
///
/// Outside a transaction the statement commits when its last page is fetched, or else when this
/// is dropped. A commit can fail, so [`close`](Self::close) the unread result of a write.
#[derive(Debug)]
#[must_use]
pub struct Batches<'a> {
    connection: &'a mut Connection,
    page: Page,
}

#[derive(Debug)]
pub struct Page {
    schema: SchemaRef,
    batches: std::vec::IntoIter<RecordBatch>,
    is_last: bool,
}

impl<'a> Batches<'a> {
    pub(super) fn new(connection: &'a mut Connection, page: Page) -> Self {
        Self { connection, page }
    }

    /// The columns of every batch. A statement that gives no rows has none.
    pub fn schema(&self) -> SchemaRef {
        self.page.schema.clone()
    }

    /// Ends the statement without reading on.
    pub fn close(mut self) -> crate::Result<()> {
        self.end()
    }

    fn end(&mut self) -> crate::Result<()> {
        match std::mem::replace(&mut self.page.is_last, true) {
            true => Ok(()),
            false => self.connection.end_stream(),
        }
    }
}

impl Iterator for Batches<'_> {
    type Item = crate::Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.page.batches.len() == 0 && !self.page.is_last {
            self.page.is_last = true;
            match self.connection.link.resume(async |worker| next_page(worker).await) {
                Ok(page) => self.page = page,
                Err(error) => return Some(Err(error)),
            }
        }
        self.page.batches.next().map(Ok)
    }
}

impl Drop for Batches<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!(%error, "could not end a statement whose rows were not all read");
        }
    }
}

/// A bound portal, and what takes its output.
pub struct Query(Receiver);

impl Query {
    pub fn start(session: &mut Session, sql: &str, parameters: Vec<Value>) -> Result<Self> {
        bind(session, sql, parameters)?;
        let columns = session.describe_portal(UNNAMED)?.0.unwrap_or_default();
        Ok(Self(Receiver { builder: Some(BatchBuilder::new(&columns)), ..Receiver::default() }))
    }

    async fn run(&mut self, session: &mut Session, rows: Option<u64>) -> Result<()> {
        self.0.is_suspended = false;
        session.execute(UNNAMED, rows, &mut self.0).await?;
        self.0.flush().await
    }

    pub async fn end(&mut self, session: &mut Session) -> Result<()> {
        session.close_portal(UNNAMED);
        session.sync(&mut self.0).await
    }
}

fn bind(session: &mut Session, sql: &str, parameters: Vec<Value>) -> Result<()> {
    let (mut types, mut formats, mut sent) = (Vec::new(), Vec::new(), Vec::new());
    for value in parameters {
        // As with literals, text and NULL take the type that their place needs.
        let (ty, format, bytes) = match value {
            Value::Null => (0, Format::Text, None),
            Value::Text(text) => (0, Format::Text, Some(text.as_bytes().to_vec())),
            value => {
                let mut bytes = Vec::new();
                value.write_binary(&mut bytes);
                (value.natural_type().oid(), Format::Binary, Some(bytes))
            }
        };
        types.push(ty);
        formats.push(format);
        sent.push(bytes.map(Into::into));
    }
    session.parse(UNNAMED, sql, &types)?;
    let (needed, given) = (session.describe_statement(UNNAMED)?.0.len(), sent.len());
    if needed != given {
        let message = format!("the statement has {needed} parameters, but {given} were given");
        return Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message));
    }
    session.bind(UNNAMED, UNNAMED, &formats, &sent, Vec::new())
}

pub async fn execute(session: &mut Session, sql: &str, parameters: Vec<Value>) -> Result<u64> {
    bind(session, sql, parameters)?;
    let mut query = Query(Receiver::default());
    query.run(session, None).await?;
    query.end(session).await.map(|()| query.0.count)
}

pub async fn execute_script(session: &mut Session, sql: &str) -> Result<()> {
    session.simple_query(sql, &mut Receiver::default()).await
}

pub async fn next_page(worker: &mut Worker) -> Result<Page> {
    let ended = || SqlError::internal("the query has ended");
    let query = worker.query.as_mut().ok_or_else(ended)?;
    query.run(&mut worker.session, Some(PAGE_ROWS)).await?;
    let (is_last, builder) = (!query.0.is_suspended, query.0.builder.as_mut().ok_or_else(ended)?);
    let page = Page { schema: builder.schema(), batches: builder.take()?.into_iter(), is_last };
    if is_last {
        worker.end_stream().await?;
    }
    Ok(page)
}

#[derive(Default)]
struct Receiver {
    /// Without one, rows are dropped.
    builder: Option<BatchBuilder>,
    /// Output cannot fail, so its error waits for the flush that being full brings on.
    fault: Option<SqlError>,
    count: u64,
    is_suspended: bool,
}

fn no_copy() -> SqlError {
    SqlError::unsupported("COPY with STDIN or STDOUT through the library")
}

#[async_trait]
impl Client for Receiver {
    fn describe(&mut self, _: &[OutputColumn], _: &[Format]) {}

    fn row(&mut self, values: &[Value], _: &[Format], style: &Style) {
        if let (Some(builder), None) = (&mut self.builder, &self.fault) {
            self.fault = builder.push(values, style).err();
        }
    }

    fn is_full(&self) -> bool {
        self.fault.is_some()
    }

    async fn flush(&mut self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    fn complete(&mut self, tag: &Tag) {
        self.count = match *tag {
            Tag::Insert(rows) | Tag::Update(rows) | Tag::Delete(rows) | Tag::Copy(rows) => rows,
            Tag::Select(rows) | Tag::Fetch(rows) | Tag::Move(rows) => rows,
            Tag::Plain(_) => 0,
        };
    }

    fn empty_query(&mut self) {}

    fn suspended(&mut self) {
        self.is_suspended = true;
    }

    fn notice(&mut self, notice: &Notice) {
        tracing::info!(severity = notice.severity.as_str(), "{}", notice.report);
    }

    fn parameter_status(&mut self, _: &str, _: &str) {}

    async fn start_copy_in(&mut self, _: usize, _: Format) -> Result<()> {
        Err(no_copy())
    }

    async fn read_copy_data(&mut self, _: &mut Vec<u8>) -> Result<CopyProgress> {
        Err(no_copy())
    }

    fn start_copy_out(&mut self, _: usize, _: Format) {
        self.fault = Some(no_copy());
    }

    fn copy_line(&mut self, _: &[u8]) {}

    fn finish_copy_out(&mut self) {}
}
