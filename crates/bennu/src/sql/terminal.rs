//! The client of `bennu sql`: results go to standard output, and messages to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use async_trait::async_trait;
use bennu_query::{Client, CopyProgress, Format, OutputColumn, Tag};
use bennu_types::{Notice, Report, Result, SqlError, SqlState, Style, Value};
use unicode_width::UnicodeWidthStr;

use super::script::Script;
use super::table::{Table, printable};

const FULL_BYTES: usize = 64 << 10;

/// How many characters of a long line are shown on each side of a fault.
const CONTEXT_CHARACTERS: usize = 60;

pub struct Terminal {
    pub script: Script,
    output: Vec<u8>,
    /// Held back until its last row, which may be the widest.
    table: Option<Table>,
    is_copying_out: bool,
}

impl Terminal {
    pub fn new(script: Script) -> Terminal {
        Terminal { script, output: Vec::new(), table: None, is_copying_out: false }
    }

    pub fn print(&mut self, text: impl Display) {
        self.output.extend(format!("{text}\n").into_bytes());
    }

    /// `sql` is the text that the report's position counts in.
    pub fn report(&self, severity: &str, report: &Report, sql: &str) {
        let mut text = format!("{}{severity}:  {}\n", self.script.place(), report.message);
        text.extend(report.position.and_then(|position| point_at(sql, position)));
        let parts =
            [("DETAIL", &report.detail), ("HINT", &report.hint), ("CONTEXT", &report.context)];
        for (label, part) in parts {
            text.extend(part.iter().map(|part| format!("{label}:  {part}\n")));
        }
        eprint!("{}", printable(&text));
    }

    fn write_out(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&self.output)?;
        self.output.clear();
        stdout.flush()
    }
}

/// The line that holds a position, with a caret under it.
fn point_at(sql: &str, position: u32) -> Option<String> {
    let at = sql.char_indices().nth(position.checked_sub(1)? as usize);
    let (before, after) = sql.split_at(at.map_or(sql.trim_end().len(), |(at, _)| at));
    let (number, before) = (1..).zip(before.split('\n')).last()?;
    let cut = before.char_indices().nth_back(CONTEXT_CHARACTERS).map(|(at, _)| &before[at..]);
    let before = cut.map_or(before.to_owned(), |rest| format!("...{rest}"));
    let after: String =
        after.lines().next().unwrap_or("").chars().take(CONTEXT_CHARACTERS).collect();
    let start = printable(&format!("LINE {number}: {before}"));
    Some(format!("{start}{after}\n{}^\n", " ".repeat(start.width())))
}

#[async_trait]
impl Client for Terminal {
    fn describe(&mut self, columns: &[OutputColumn], _: &[Format]) {
        self.table = Some(Table::new(columns));
    }

    fn row(&mut self, values: &[Value], _: &[Format], style: &Style) {
        if let Some(table) = &mut self.table {
            table.push(values, style);
        }
    }

    fn is_full(&self) -> bool {
        self.output.len() >= FULL_BYTES
    }

    async fn flush(&mut self) -> Result<()> {
        self.write_out().map_err(|error| {
            SqlError::new(SqlState::IO_ERROR, format!("could not write the results: {error}"))
        })
    }

    /// Rows stand in for the tag, except those that a write returns.
    fn complete(&mut self, tag: &Tag) {
        let had_rows = self.table.take().map(|table| self.print(table)).is_some();
        let was_copying_out = std::mem::take(&mut self.is_copying_out);
        let is_write = matches!(tag, Tag::Insert(_) | Tag::Update(_) | Tag::Delete(_));
        if is_write || !(had_rows || was_copying_out) {
            self.print(tag);
        }
    }

    fn empty_query(&mut self) {}

    fn suspended(&mut self) {}

    fn notice(&mut self, notice: &Notice) {
        // Earlier results come first. If they cannot be written, the next flush says so.
        let _ = self.write_out();
        self.report(notice.severity.as_str(), &notice.report, "");
    }

    fn parameter_status(&mut self, _: &str, _: &str) {}

    async fn start_copy_in(&mut self, _: usize, _: Format) -> Result<()> {
        self.flush().await
    }

    async fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<CopyProgress> {
        self.script.read_copy_data(data).await
    }

    fn start_copy_out(&mut self, _: usize, _: Format) {
        self.is_copying_out = true;
    }

    fn copy_line(&mut self, line: &[u8]) {
        self.output.extend_from_slice(line);
    }

    fn finish_copy_out(&mut self) {}
}
