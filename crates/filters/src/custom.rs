//! The trait behind a user's own filter.
//!
//! Invariant: the value given to a [`Filter`](crate::Filter) is only ever cloned, so scans share
//! no state.

use std::fmt;
use std::sync::Arc;

use crate::Cell;

/// A filter written in Rust, for [`Filter::custom`](crate::Filter::custom). Every scan works on a
/// clone of its own. Each method keeps everything unless it is overridden.
///
/// Like the counting filters, it is asked about the cells that the filters ANDed before it kept,
/// so put those that narrow the scan first.
#[allow(unused_variables)]
pub trait CustomFilter: Send + Sync + 'static {
    /// Whether to look at the row's cells. This opens each row, so it is the place to reset what
    /// is kept per row. It is no place to count rows: the row may be empty, or dropped by another
    /// filter.
    fn judge_key(&mut self, key: &[u8]) -> bool {
        true
    }

    /// Whether to keep a cell, and where to go on. Cells come by family, qualifier and then newest
    /// first.
    fn judge_cell(&mut self, key: &[u8], cell: &Cell) -> Verdict {
        Verdict::Include
    }

    /// Whether [`judge_row`](Self::judge_row) is to be called, at the cost of holding a row in
    /// memory. Such a filter is also asked about the cells that other filters drop from the row.
    fn judges_rows(&self) -> bool {
        false
    }

    /// Whether to keep a row, given the cells, one at least, that
    /// [`judge_cell`](Self::judge_cell) included.
    fn judge_row(&mut self, key: &[u8], cells: &[Cell]) -> bool {
        true
    }

    /// Whether the filter will keep no more than it has included so far. That ends the scan,
    /// unless a filter ORed with this one goes on.
    fn is_done(&self) -> bool {
        false
    }
}

/// What a [`CustomFilter`] makes of a cell. All but `Include` drop it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Keeps the cell.
    Include,
    /// Drops this cell alone.
    Skip,
    /// Also drops the column's older versions.
    NextColumn,
    /// Also drops the rest of the row.
    NextRow,
    /// Also drops the row's cells before a column. A scan never moves back.
    SeekColumn {
        /// The family at which to go on.
        family: Vec<u8>,
        /// The qualifier at which to go on.
        qualifier: Vec<u8>,
    },
    /// Also drops the rest of the row, and the rows that the scan would meet before this key.
    SeekRow(Vec<u8>),
}

/// A custom filter in the state in which every scan starts it.
#[derive(Clone)]
pub(crate) struct Prototype {
    name: &'static str,
    clone: Arc<dyn Fn() -> Box<dyn CustomFilter> + Send + Sync>,
}

impl Prototype {
    pub fn new<F: CustomFilter + Clone>(filter: F) -> Self {
        Self { name: std::any::type_name::<F>(), clone: Arc::new(move || Box::new(filter.clone())) }
    }

    pub fn start(&self) -> Box<dyn CustomFilter> {
        (self.clone)()
    }
}

impl fmt::Debug for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
