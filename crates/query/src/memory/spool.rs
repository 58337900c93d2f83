//! Rows that are kept to be read later: in memory while the pool allows, and then in a file.
//!
//! The file has no name, so it goes with the spool or with the process.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bennu_types::{Result, SqlError, SqlState, Value};
use datafusion_execution::memory_pool::MemoryReservation;

use super::{Pool, row_weight};
use crate::rows::Rows;

/// Rows are charged for, written and passed between threads in pieces of about this size.
pub(crate) const PAGE_BYTES: usize = 128 << 10;
/// A spool may lie idle for long, as a cursor's does, so it takes only this fraction of the pool.
const POOL_DIVISOR: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Spool {
    full: Option<Box<FullPages>>,
    last: Rows,
    last_bytes: usize,
}

#[derive(Debug)]
struct FullPages {
    /// Each with the number of rows up to its end.
    pages: Vec<(usize, Page)>,
    memory: MemoryReservation,
    file: Option<Arc<File>>,
    file_bytes: u64,
}

#[derive(Debug)]
enum Page {
    Held(Rows),
    Written { file: Arc<File>, offset: u64, length: usize },
}

impl From<Rows> for Spool {
    fn from(last: Rows) -> Self {
        Self { full: None, last, last_bytes: 0 }
    }
}

impl Spool {
    pub fn new(width: usize) -> Self {
        Rows::new(width).into()
    }

    pub fn len(&self) -> usize {
        self.rows_before(self.full_pages().len()) + self.last.len()
    }

    #[inline]
    pub fn push(&mut self, row: impl IntoIterator<Item = Value>, pool: &Arc<Pool>) -> Result<()> {
        self.last.push(row);
        self.last_bytes += row_weight(self.last.get(self.last.len() - 1));
        if self.last_bytes < PAGE_BYTES { Ok(()) } else { self.end_page(pool) }
    }

    /// For adding about a batch of rows at once.
    #[inline]
    pub fn extend(
        &mut self,
        add: impl FnOnce(&mut Rows) -> Result<()>,
        pool: &Arc<Pool>,
    ) -> Result<()> {
        let before = self.last.len();
        add(&mut self.last)?;
        let added = (before..self.last.len()).map(|row| row_weight(self.last.get(row)));
        self.last_bytes += added.sum::<usize>();
        if self.last_bytes < PAGE_BYTES { Ok(()) } else { self.end_page(pool) }
    }

    #[cold]
    fn end_page(&mut self, pool: &Arc<Pool>) -> Result<()> {
        let end = self.len();
        let full = self.full.get_or_insert_with(|| {
            let memory = pool.spillable();
            Box::new(FullPages { pages: Vec::new(), memory, file: None, file_bytes: 0 })
        });
        let bytes = std::mem::take(&mut self.last_bytes);
        let fits = full.memory.size() + bytes <= pool.bytes / POOL_DIVISOR
            && full.memory.try_grow(bytes).is_ok();
        let written = (!fits).then(|| full.write(&self.last, pool)).transpose();
        let (written, mut rows) = (written.map_err(file_error)?, self.last.take());
        rows.shrink_to_fit();
        full.pages.push((end, written.unwrap_or(Page::Held(rows))));
        Ok(())
    }

    fn full_pages(&self) -> &[(usize, Page)] {
        self.full.as_ref().map_or(&[], |full| &full.pages)
    }

    fn rows_before(&self, page: usize) -> usize {
        page.checked_sub(1).map_or(0, |previous| self.full_pages()[previous].0)
    }

    /// At least one.
    pub fn pages(&self) -> usize {
        self.full_pages().len() + 1
    }

    pub fn page(&self, number: usize) -> Result<Cow<'_, Rows>> {
        match self.full_pages().get(number) {
            None => Ok(Cow::Borrowed(&self.last)),
            Some((_, Page::Held(rows))) => Ok(Cow::Borrowed(rows)),
            Some((end, Page::Written { file, offset, length })) => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset).map_err(file_error)?;
                let (width, count) = (self.last.width(), end - self.rows_before(number));
                let (mut rows, mut row) = (Rows::with_capacity(width, count), Vec::new());
                let input = &mut &bytes[..];
                for _ in 0..count {
                    for _ in 0..width {
                        row.push(Value::read_tagged(input)?);
                    }
                    rows.push(row.drain(..));
                }
                Ok(Cow::Owned(rows))
            }
        }
    }

    /// Its rows, if they make only one page.
    pub fn into_rows(self) -> Result<Rows, Self> {
        if self.full.is_none() { Ok(self.last) } else { Err(self) }
    }
}

impl FullPages {
    fn write(&mut self, rows: &Rows, pool: &Pool) -> io::Result<Page> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(tempfile::tempfile_in(&pool.spill_folder)?.into()).clone(),
        };
        let (offset, mut bytes) = (self.file_bytes, Vec::new());
        rows.iter().flatten().for_each(|value| value.write_tagged(&mut bytes));
        file.write_all_at(&bytes, offset)?;
        self.file_bytes += bytes.len() as u64;
        Ok(Page::Written { file, offset, length: bytes.len() })
    }
}

fn file_error(error: io::Error) -> SqlError {
    let is_full = bennu_kv::is_out_of_room(&error);
    let state = if is_full { SqlState::DISK_FULL } else { SqlState::IO_ERROR };
    SqlError::new(state, format!("could not use a temporary file: {error}"))
}

/// Reads a spool's rows in any order, and keeps the page that it last had from the file.
#[derive(Default)]
pub(crate) struct SpoolReader(Option<(usize, Rows)>);

impl SpoolReader {
    pub fn row<'a>(&'a mut self, spool: &'a Spool, row: usize) -> Result<&'a [Value]> {
        let number = spool.full_pages().partition_point(|(end, _)| *end <= row);
        let row = row - spool.rows_before(number);
        let rows = match self.0.take().filter(|(kept, _)| *kept == number) {
            Some((_, rows)) => rows,
            None => match spool.page(number)? {
                Cow::Borrowed(rows) => return Ok(rows.get(row)),
                Cow::Owned(rows) => rows,
            },
        };
        Ok(self.0.insert((number, rows)).1.get(row))
    }
}
