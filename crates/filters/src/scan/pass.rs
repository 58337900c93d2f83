//! Walks one row's cells in batches, so that no row is held whole.
//!
//! Batches start small after a seek and double, so a pass reads at most about twice the columns
//! that it needs. Whatever was read is judged: a seek is considered only between batches.

use super::node::Node;
use super::reach::Next;
use crate::cell::Column;
use crate::{Cell, Rows};

/// The first batch of a pass that will want the whole row, which most rows fit.
const WHOLE_ROW_BATCH: usize = 64;
const MAX_BATCH: usize = 1024;
/// How often to show a row or a cell to one part of a filter between pauses.
const WORK_PER_STEP: usize = 4096;

/// The rows, and what all passes over the current one share.
pub(super) struct Reader<R> {
    pub rows: R,
    pub key: Vec<u8>,
    seeks: bool,
    filter_size: usize,
    work: usize,
}

impl<R: Rows> Reader<R> {
    pub fn new(rows: R, seeks: bool, filter_size: usize) -> Self {
        Self { rows, key: Vec::new(), seeks, filter_size, work: 0 }
    }

    pub fn next_row(&mut self, seek: Option<&[u8]>) -> Result<bool, R::Error> {
        self.work += self.filter_size;
        Ok(self.rows.next_row(seek)?.map(|key| self.key = key).is_some())
    }

    pub fn seen<'a>(&'a self, cell: &'a Cell, column: u64) -> Seen<'a> {
        Seen { key: &self.key, cell, column }
    }

    pub fn must_pause(&self) -> bool {
        self.work >= WORK_PER_STEP
    }

    pub fn resume(&mut self) {
        self.work = 0;
    }
}

/// A cell as it is put to a filter.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub key: &'a [u8],
    pub cell: &'a Cell,
    /// A number that the versions of one column share, and no other column of the pass.
    pub column: u64,
}

pub(super) struct Pass {
    batch: std::vec::IntoIter<Cell>,
    /// Where the next batch starts, unless the row has ended.
    unread: Option<Column>,
    batch_columns: usize,
    column: u64,
}

impl Pass {
    pub fn new(may_stop_short: bool) -> Self {
        Self {
            batch: Vec::new().into_iter(),
            unread: Some(Column::default()),
            batch_columns: if may_stop_short { 1 } else { WHOLE_ROW_BATCH },
            column: 0,
        }
    }

    /// The next cell and its column's number. Cells that `guide` has no use for may be left out.
    pub fn next<R: Rows>(
        &mut self,
        reader: &mut Reader<R>,
        guide: Option<&Node>,
    ) -> Result<Option<(Cell, u64)>, R::Error> {
        if self.batch.as_slice().is_empty() {
            self.read_batch(&mut reader.rows, guide.filter(|_| reader.seeks))?;
        }
        let Some(cell) = self.batch.next() else { return Ok(None) };
        reader.work += reader.filter_size;
        let column = self.column;
        if self.batch.as_slice().first().is_none_or(|next| next.column() != cell.column()) {
            self.column += 1;
        }
        Ok(Some((cell, column)))
    }

    fn read_batch<R: Rows>(&mut self, rows: &mut R, guide: Option<&Node>) -> Result<(), R::Error> {
        let Some(mut from) = self.unread.take() else { return Ok(()) };
        match guide.map_or(Next::Here, |guide| guide.reach_columns(&from, Next::Here).first()) {
            Next::Here => {}
            Next::At(column) => (from, self.batch_columns) = (column, 1),
            Next::Never => return Ok(()),
        }
        let cells = rows.cells(&from.family, &from.qualifier, self.batch_columns)?;
        if cells.chunk_by(|a, b| a.column() == b.column()).count() >= self.batch_columns {
            self.unread = cells.last().map(Column::after);
        }
        self.batch = cells.into_iter();
        self.batch_columns = MAX_BATCH.min(self.batch_columns * 2);
        Ok(())
    }
}
