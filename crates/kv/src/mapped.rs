//! Tables that other applications keep beside a store's own, read as they are.
//!
//! Such a table has a cell for each column, and no snapshot: each row is read whole, as it is at
//! that moment. A row exists while it has a cell. Tables go by their store's names for them.

use async_trait::async_trait;

use crate::{Direction, Result, Span};

#[async_trait]
pub trait Mapped: Send + Sync + 'static {
    /// Fails unless the table may be read and has these families.
    async fn check(&self, table: &str, families: &[Vec<u8>]) -> Result<()>;

    /// A row for each key, in their order. One that was not found has no cells.
    async fn get(
        &self,
        table: &str,
        keys: &[&[u8]],
        read: &MappedRead,
    ) -> Result<Box<dyn MappedRows>>;

    /// The first rows of a span, or its last in falling order: at most `max_rows`.
    async fn scan(
        &self,
        table: &str,
        span: &Span,
        direction: Direction,
        max_rows: usize,
        read: &MappedRead,
    ) -> Result<MappedPage>;

    /// The keys at which its regions begin, or none if they cannot be had at once.
    async fn region_starts(&self, table: &str) -> Vec<Vec<u8>>;
}

#[derive(Clone, Debug)]
pub enum MappedRead {
    /// Every row, with some cell of no meaning.
    Keys,
    /// Every row, with so many versions of each of its cells.
    Rows { versions: u32 },
    /// The newest cells of these columns, in the rows that have any. The filter names no others.
    Columns { columns: Vec<MappedColumn>, filter: Option<MappedFilter> },
}

#[derive(Clone, Debug)]
pub struct MappedColumn {
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
}

/// Only thins a read: rows that fail it may still come. No list is empty.
#[derive(Clone, Debug)]
pub enum MappedFilter {
    /// The row has the cell, and its newest value lies in the span.
    Within(MappedColumn, Span),
    And(Vec<MappedFilter>),
    Or(Vec<MappedFilter>),
}

pub struct MappedPage {
    /// May be none though there is a rest.
    pub rows: Box<dyn MappedRows>,
    /// What is left of the span.
    pub rest: Option<Span>,
    /// How many rows the filter dropped.
    pub filtered: u64,
}

pub trait MappedRows: Send + Sync {
    fn count(&self) -> usize;

    fn key(&self, row: usize) -> &[u8];

    /// By family, qualifier and then newest first.
    fn cells(&self, row: usize) -> Vec<MappedCell<'_>>;
}

#[derive(Clone, Copy, Debug)]
pub struct MappedCell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    /// In milliseconds since 1970, unless its writer chose another meaning.
    pub timestamp: u64,
    pub value: &'a [u8],
}

/// Why a table cannot be read in the way that was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MappingFault {
    InvalidName,
    Forbidden,
    NoTable,
    NoFamily,
    /// A key or a cell is no value of its column's type.
    Unreadable,
}
