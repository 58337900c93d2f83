//! A foreign table's cells as they are, declared or not, for filters to run on.

use std::collections::VecDeque;

use bennu_filters::{Cell, Rows};
use bennu_kv::{Direction, MappedCell, MappedRead, Span};
use bennu_types::{Result, SqlError};

use super::{ForeignReader, form::MICROS_PER_MILLI};
use crate::{Waiter, error::FromStore};

/// Pages grow from the first size to the second, as long as no seek wastes them.
const FIRST_PAGE_ROWS: usize = 32;
const PAGE_ROWS: usize = 2048;

/// Rows in rising order.
pub struct ForeignCells<W> {
    reader: ForeignReader,
    waiter: W,
    read: MappedRead,
    /// Of foreign keys: what has not been fetched.
    spans: VecDeque<Span>,
    fetched: VecDeque<(Vec<u8>, Vec<Cell>)>,
    current: Vec<Cell>,
    page_rows: usize,
    examined: u64,
}

fn own_cell(MappedCell { family, qualifier, timestamp, value }: MappedCell) -> Cell {
    let version = timestamp.saturating_mul(MICROS_PER_MILLI as u64);
    Cell { family: family.to_vec(), qualifier: qualifier.to_vec(), version, value: value.to_vec() }
}

impl<W> ForeignCells<W> {
    /// The spans are sorted and disjoint.
    pub fn new(reader: ForeignReader, spans: Vec<Span>, versions: usize, waiter: W) -> Self {
        Self {
            reader,
            waiter,
            read: MappedRead::Rows { versions: versions.min(i32::MAX as usize) as u32 },
            spans: spans.into(),
            fetched: VecDeque::new(),
            current: Vec::new(),
            page_rows: FIRST_PAGE_ROWS,
            examined: 0,
        }
    }

    /// How many rows it has come to.
    pub fn examined(&self) -> u64 {
        self.examined
    }

    fn seek(&mut self, target: &[u8]) {
        self.fetched.drain(..self.fetched.partition_point(|(key, _)| **key < *target));
        self.spans.drain(..self.spans.partition_point(|span| span.ends_before(target)));
        if let Some(first) = self.spans.front_mut().filter(|first| *first.start < *target) {
            first.start = target.to_vec();
            self.page_rows = FIRST_PAGE_ROWS;
        }
    }
}

impl<W: Waiter> Rows for ForeignCells<W> {
    type Error = SqlError;

    fn next_row(&mut self, seek: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        if let Some(target) = seek {
            self.seek(target);
        }
        loop {
            if let Some((key, cells)) = self.fetched.pop_front() {
                self.current = cells;
                self.examined += 1;
                return Ok(Some(key));
            }
            let Some(span) = self.spans.pop_front() else { return Ok(None) };
            let page = self.reader.page(&span, Direction::Forward, self.page_rows, &self.read);
            let page = self.waiter.wait(async { page.await.or_sql() })?;
            page.rest.into_iter().for_each(|rest| self.spans.push_front(rest));
            self.fetched.extend((0..page.rows.count()).map(|row| {
                let cells = page.rows.cells(row).into_iter().map(own_cell);
                (page.rows.key(row).to_vec(), cells.collect())
            }));
            self.page_rows = (self.page_rows * 4).min(PAGE_ROWS);
        }
    }

    fn cells(&mut self, family: &[u8], qualifier: &[u8], columns: usize) -> Result<Vec<Cell>> {
        let is_before = |it: &Cell| (&*it.family, &*it.qualifier) < (family, qualifier);
        let rest = &self.current[self.current.partition_point(is_before)..];
        let by_column = rest.chunk_by(|a, b| a.qualifier == b.qualifier && a.family == b.family);
        Ok(by_column.take(columns).flatten().cloned().collect())
    }
}
