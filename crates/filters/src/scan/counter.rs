//! The filters that count the rows or the columns that they are offered.
//!
//! Those that count columns keep one cell of each: the newest that they are offered.

use super::reach::{Next, Reach};
use crate::cell::Column;
use crate::tree::Count;

pub(super) struct Counter {
    count: Count,
    /// The rows offered so far, this one included once it has offered a cell.
    rows: u64,
    /// The columns of this row offered so far.
    columns: u64,
    last_column: Option<u64>,
    /// Whether a row has had more columns than ColumnCountGetFilter allows.
    has_overflowed: bool,
}

impl Counter {
    pub fn new(count: Count) -> Self {
        Self { count, rows: 0, columns: 0, last_column: None, has_overflowed: false }
    }

    pub fn is_lasting(&self) -> bool {
        matches!(self.count, Count::Page(_) | Count::ColumnsOrEnd(_))
    }

    pub fn counts_columns(&self) -> bool {
        !matches!(self.count, Count::Page(_))
    }

    pub fn begin_row(&mut self) {
        (self.columns, self.last_column) = (0, None);
    }

    pub fn keeps(&mut self, column: u64) -> bool {
        self.rows += u64::from(self.columns == 0);
        let is_newest = self.last_column.replace(column) != Some(column);
        self.columns += u64::from(is_newest);
        match self.count {
            Count::Page(limit) => self.rows <= limit,
            Count::FirstKey => is_newest && self.columns == 1,
            Count::Columns { limit, offset } => {
                is_newest && self.columns > offset && self.columns - offset <= limit
            }
            Count::ColumnsOrEnd(limit) => {
                self.has_overflowed |= self.columns > limit;
                is_newest && !self.has_overflowed
            }
        }
    }

    pub fn reach_rows(&self, offered: Next<Vec<u8>>) -> Reach<Vec<u8>> {
        let kept = offered.only_if(self.takes_another_row());
        if self.is_lasting() { Reach::counting(kept, false) } else { Reach::stateless(kept) }
    }

    pub fn reach_columns(&self, offered: Next<Column>) -> Reach<Column> {
        let takes_more = match self.count {
            Count::Page(limit) if self.columns > 0 => {
                return Reach::stateless(offered.only_if(self.rows <= limit));
            }
            // A full row is still read on, as one more column would end the filter.
            Count::Page(_) | Count::ColumnsOrEnd(_) => self.takes_another_row(),
            Count::FirstKey => self.columns == 0,
            Count::Columns { limit, offset } => self.columns.saturating_sub(offset) < limit,
        };
        Reach::counting(offered.only_if(takes_more), self.is_lasting())
    }

    fn takes_another_row(&self) -> bool {
        match self.count {
            Count::Page(limit) => self.rows < limit,
            Count::FirstKey => true,
            Count::Columns { limit, .. } | Count::ColumnsOrEnd(limit) => {
                limit > 0 && !self.has_overflowed
            }
        }
    }
}
