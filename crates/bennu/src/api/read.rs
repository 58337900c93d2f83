//! The verbs that read, and the rows that they give.

use std::ops::Range;

use bennu_query::verbs::{self, Read};

use crate::{Cell, Connection, Filter, Result};

/// A read of one row: by default, the newest version of all its cells.
#[derive(Clone, Debug)]
#[must_use]
pub struct Get(pub(super) Read);

/// A read of a range of rows: by default, the newest version of all cells of the table.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scan(pub(super) Read);

macro_rules! choices_of_cells {
    ($($verb:ident),*) => {$(
        impl $verb {
            /// Reads this family, beside any other families and columns that are named.
            pub fn family(mut self, family: &str) -> Self {
                self.0.columns.push((family.to_owned(), None));
                self
            }

            /// Reads this column, beside any other families and columns that are named.
            pub fn column(mut self, family: &str, qualifier: &str) -> Self {
                self.0.columns.push((family.to_owned(), Some(qualifier.to_owned())));
                self
            }

            /// Reads up to this many versions of each column, of those that `VERSIONS` keeps.
            pub fn versions(mut self, count: usize) -> Self {
                self.0.versions = count;
                self
            }

            /// Reads only the versions in a range of microseconds since 1970.
            pub fn time_range(mut self, micros: Range<u64>) -> Self {
                self.0.times = Some(micros);
                self
            }

            /// Keeps the cells that a filter does. It is ANDed after the choice of columns, and
            /// after any filter given before.
            pub fn filter(mut self, filter: Filter) -> Self {
                self.0.filter = self.0.filter.into_iter().chain([filter]).reduce(Filter::and);
                self
            }
        }
    )*};
}

choices_of_cells!(Get, Scan);

impl Get {
    /// Of the row with this key.
    pub fn new(row: impl AsRef<[u8]>) -> Self {
        Self(Read::of_row(row.as_ref().to_vec()))
    }
}

impl Scan {
    /// Of the whole table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the lower bound: keys at or above this one, in either direction.
    pub fn keys_from(mut self, key: impl AsRef<[u8]>) -> Self {
        self.0.start_at(key.as_ref());
        self
    }

    /// Sets the lower bound: keys above this one, in either direction.
    pub fn keys_after(mut self, key: impl AsRef<[u8]>) -> Self {
        self.0.start_after(key.as_ref());
        self
    }

    /// Sets the upper bound: keys below this one, in either direction.
    pub fn keys_before(mut self, key: impl AsRef<[u8]>) -> Self {
        self.0.end_before(key.as_ref());
        self
    }

    /// Gives the greatest key first. A row's cells keep their order.
    pub fn reverse(mut self) -> Self {
        self.0.is_reverse = true;
        self
    }

    /// Ends after this many rows.
    pub fn limit(mut self, rows: u64) -> Self {
        self.0.limit = Some(rows);
        self
    }

    /// Gives a wider row as several, each with its key and at most this many cells, so that it
    /// need not fit in memory. They count as one for the limit.
    pub fn pieces_of(mut self, cells: usize) -> Self {
        self.0.piece_cells = cells;
        self
    }
}

/// The cells that a read found in one row. Key columns and NULLs are not cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    key: Vec<u8>,
    cells: Vec<Cell>,
}

impl Row {
    pub(super) fn new((key, cells): verbs::Row) -> Self {
        Self { key, cells }
    }

    /// Its key, without any salt.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// One at least, by family, qualifier and then newest first.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// The newest cell of a column.
    pub fn cell(&self, family: &str, qualifier: &str) -> Option<&Cell> {
        let wanted = (family.as_bytes(), qualifier.as_bytes());
        let order = |cell: &Cell| (&cell.family[..], &cell.qualifier[..]).cmp(&wanted);
        let first = self.cells.partition_point(|cell| order(cell).is_lt());
        self.cells.get(first).filter(|cell| order(cell).is_eq())
    }
}

/// The rows of a [`Scan`], read a page ahead. It ends after an error, and dropping it ends the scan.
#[derive(Debug)]
#[must_use]
pub struct Rows<'a> {
    connection: &'a mut Connection,
    page: std::vec::IntoIter<verbs::Row>,
    has_ended: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(connection: &'a mut Connection) -> Self {
        Self { connection, page: Default::default(), has_ended: false }
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        if self.page.len() == 0 && !self.has_ended {
            let page = self.connection.link.resume(async |worker| match &mut worker.scan {
                Some(scan) => worker.session.next_rows(scan),
                None => Ok(Vec::new()),
            });
            self.has_ended = !page.as_ref().is_ok_and(|rows| !rows.is_empty());
            match page {
                Ok(rows) => self.page = rows.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.page.next().map(Row::new).map(Ok)
    }
}

impl Drop for Rows<'_> {
    fn drop(&mut self) {
        // This only frees the snapshot, which a closed database has done already.
        let _ = self.connection.end_stream();
    }
}
