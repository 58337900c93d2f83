//! What filters judge, and the seam through which a scan reads it.

/// One version of one column of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The column's family.
    pub family: Vec<u8>,
    /// The column's name within its family.
    pub qualifier: Vec<u8>,
    /// When the value was written, in microseconds since 1970.
    pub version: u64,
    /// The value's bytes.
    pub value: Vec<u8>,
}

impl Cell {
    pub(crate) fn column(&self) -> (&[u8], &[u8]) {
        (&self.family, &self.qualifier)
    }
}

/// A place within a row, which need not hold a cell. Columns sort as a row's cells do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Column {
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
}

impl Column {
    pub fn new(family: impl Into<Vec<u8>>, qualifier: impl Into<Vec<u8>>) -> Self {
        Self { family: family.into(), qualifier: qualifier.into() }
    }

    /// The least column after that of `cell`.
    pub fn after(cell: &Cell) -> Self {
        Self::new(&*cell.family, bennu_kv::Span::after(&cell.qualifier))
    }

    pub fn parts(&self) -> (&[u8], &[u8]) {
        (&self.family, &self.qualifier)
    }

    pub fn holds(&self, cell: &Cell) -> bool {
        self.parts() == cell.column()
    }
}

/// What a scan reads from.
pub trait Rows {
    /// Why a read failed.
    type Error;

    /// Moves to the next row in the scan's direction and gives its key. With `seek`, which only
    /// forward scans pass, moves to the first further row whose key is at least `seek`.
    fn next_row(&mut self, seek: Option<&[u8]>) -> Result<Option<Vec<u8>>, Self::Error>;

    /// The current row's cells at or after a column, by family, qualifier and then newest first:
    /// at most `columns` columns, each with all its versions. Fewer means that the row ends.
    /// It may be called any number of times, at any position.
    fn cells(
        &mut self,
        family: &[u8],
        qualifier: &[u8],
        columns: usize,
    ) -> Result<Vec<Cell>, Self::Error>;
}
