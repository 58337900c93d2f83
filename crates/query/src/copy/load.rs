//! `COPY FROM STDIN` as a pipeline: this task receives and cuts the data, other threads read the
//! blocks, and this task writes their rows in the file's order.
//!
//! Only a few blocks are under way at once, so memory is bounded and a fast client waits. Whatever
//! the threads' timing, the error reported is that of the earliest line.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use bennu_syntax::Copy;
use bennu_table::{RowError, Table, Transaction, Writer};
use bennu_types::{Notice, Result, SqlError, SqlState};
use tokio::task::JoinHandle;

use super::binary::RowSplitter;
use super::lines::{Block, Splitter};
use super::options::{Direction, Options, Verbosity};
use super::progress::{Listing, Progress};
use super::rows::{RowReader, Rows, Skipped};
use crate::client::{Client, CopyProgress, Format, Tag};
use crate::context::Context;
use crate::settings::Values;

/// Large enough to make a thread hop cheap, and small enough to stay in a core's cache.
const BLOCK_BYTES: usize = 512 << 10;

/// One for each core up to the number that one writer can keep busy, and one waiting.
static BLOCKS_UNDER_WAY: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(8) + 1);

const INCOMPATIBLE: &str = "due to data type incompatibility";

/// Loads the client's data into a table that the transaction has locked. After an error, the
/// caller must roll the statement back.
pub(crate) async fn copy_in(
    transaction: &mut Transaction,
    table: &Arc<Table>,
    columns: &[String],
    statement: &Copy,
    context: &Context,
    client: &mut dyn Client,
) -> Result<Tag> {
    let positions = super::positions(table, columns)?;
    let names: Vec<_> = positions.iter().map(|&at| table.columns[at].name.as_str()).collect();
    let options = Options::new(&statement.options, Direction::In, &names)?;
    let reader = Arc::new(RowReader::new(table.clone(), positions, options, statement, context)?);
    let writer = transaction.writer(table.oid, context).await?;
    let listing = Listing::new(&context.session, Some(table.oid), Direction::In);
    client.start_copy_in(reader.positions.len(), reader.options.format).await?;

    let (settings, progress) = (&context.settings, &*listing.progress);
    let mut load = Load { reader, writer, client, settings, progress };
    load.run().await?;
    load.report_skips();
    load.writer.finish().await?;
    Ok(Tag::Copy(progress.rows.get()))
}

struct Load<'a> {
    reader: Arc<RowReader>,
    writer: Writer<'a>,
    client: &'a mut dyn Client,
    settings: &'a Values,
    progress: &'a Progress,
}

/// What finds the rows in the stream.
enum Cutter {
    Text(Splitter),
    Binary(RowSplitter),
}

impl Cutter {
    fn input(&mut self) -> &mut Vec<u8> {
        match self {
            Cutter::Text(splitter) => splitter.input(),
            Cutter::Binary(splitter) => splitter.input(),
        }
    }

    fn backlog(&self) -> usize {
        match self {
            Cutter::Text(splitter) => splitter.backlog(),
            Cutter::Binary(splitter) => splitter.backlog(),
        }
    }

    fn split(&mut self, is_last: bool) -> (Block, Result<()>) {
        match self {
            Cutter::Text(splitter) => splitter.split(is_last),
            Cutter::Binary(splitter) => splitter.split(is_last),
        }
    }

    fn line_number(&self) -> Option<u64> {
        match self {
            Cutter::Text(splitter) => Some(splitter.line_number()),
            Cutter::Binary(splitter) => splitter.line_number(),
        }
    }
}

impl Load<'_> {
    async fn run(&mut self) -> Result<()> {
        let encoder = self.writer.encoder();
        let most_under_way = if self.reader.draws_numbers() { 1 } else { *BLOCKS_UNDER_WAY };
        let mut under_way = VecDeque::new();
        let mut splitter = match self.reader.options.format {
            Format::Text => Cutter::Text(Splitter::new(self.reader.options.dialect.csv)),
            Format::Binary => Cutter::Binary(RowSplitter::new(self.reader.positions.len())),
        };
        let mut header_left =
            usize::try_from(self.reader.options.header.lines()).unwrap_or(usize::MAX);
        let outcome = loop {
            let is_last = self.receive(&mut splitter).await? == CopyProgress::Done;
            let (block, outcome) = splitter.split(is_last);
            let header_lines = header_left.min(block.lines.len());
            header_left -= header_lines;

            let oldest = match under_way.len() {
                count if count < most_under_way => None,
                _ => next(&mut under_way).await?,
            };
            let (reader, chunk) = (self.reader.clone(), encoder.chunk(block.lines.len()));
            let read = move || reader.read(&block, header_lines, chunk);
            under_way.push_back(tokio::task::spawn_blocking(read));
            if let Some(rows) = oldest {
                self.write(rows).await?;
            }
            if is_last || outcome.is_err() {
                break outcome;
            }
        };
        while let Some(rows) = next(&mut under_way).await? {
            self.write(rows).await?;
        }
        self.flush().await?;
        outcome
            .map_err(|error| located(&self.reader, RowError { tag: splitter.line_number(), error }))
    }

    async fn receive(&mut self, splitter: &mut Cutter) -> Result<CopyProgress> {
        while splitter.backlog() < BLOCK_BYTES {
            let before = splitter.backlog();
            let progress = self.client.read_copy_data(splitter.input()).await?;
            self.progress.bytes.add(splitter.backlog() - before);
            if progress == CopyProgress::Done {
                return Ok(CopyProgress::Done);
            }
        }
        Ok(CopyProgress::More)
    }

    async fn write(&mut self, rows: Rows) -> Result<()> {
        self.progress.rows.add(rows.chunk.len());
        self.progress.excluded.add(rows.excluded);
        self.writer.write_chunk(rows.chunk).await.map_err(|fault| located(&self.reader, fault))?;
        let outcome = rows.skipped.into_iter().try_for_each(|row| self.skip(row)).and(rows.outcome);
        if outcome.is_err() {
            self.flush().await?;
        }
        if self.client.is_full() {
            self.client.flush().await?;
        }
        outcome
    }

    /// The writer holds rows back, and a fault among them comes before any later line's.
    async fn flush(&mut self) -> Result<()> {
        self.writer.flush().await.map_err(|fault| located(&self.reader, fault))
    }

    fn skip(&mut self, row: Skipped) -> Result<()> {
        let Some(tolerance) = self.reader.options.tolerance else { return Ok(()) };
        self.progress.skipped.add(1);
        if tolerance.verbosity == Verbosity::EachRow {
            let mut notice = notice(format!("skipping row {INCOMPATIBLE} at {}", row.place));
            notice.report.context = Some(format!("COPY {}", self.reader.table.name));
            self.notify(&notice);
        }
        let Some(limit) = tolerance.limit.filter(|&limit| self.progress.skipped.get() > limit)
        else {
            return Ok(());
        };
        let mut error = SqlError::new(
            SqlState::INVALID_TEXT_REPRESENTATION,
            format!("skipped more than REJECT_LIMIT ({limit}) rows {INCOMPATIBLE}"),
        );
        error.context = row.context;
        Err(error)
    }

    fn report_skips(&mut self) {
        let verbosity = self.reader.options.tolerance.map(|tolerance| tolerance.verbosity);
        let rows = match (self.progress.skipped.get(), verbosity) {
            (0, _) | (_, Some(Verbosity::Silent)) => return,
            (1, _) => "1 row was".to_owned(),
            (count, _) => format!("{count} rows were"),
        };
        self.notify(&notice(format!("{rows} skipped {INCOMPATIBLE}")));
    }

    fn notify(&mut self, notice: &Notice) {
        if self.settings.sends(notice.severity) {
            self.client.notice(notice);
        }
    }
}

fn notice(message: String) -> Notice {
    Notice::new(SqlState::SUCCESSFUL_COMPLETION, message)
}

async fn next(under_way: &mut VecDeque<JoinHandle<Rows>>) -> Result<Option<Rows>> {
    match under_way.pop_front() {
        Some(task) => task.await.map(Some).map_err(SqlError::internal),
        None => Ok(None),
    }
}

fn located(reader: &RowReader, fault: RowError) -> SqlError {
    match fault.tag {
        Some(line) => fault.error.with_context(reader.context(line)),
        None => fault.error,
    }
}
