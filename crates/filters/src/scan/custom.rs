//! Runs a user's filter, and holds it to its verdicts.
//!
//! Invariant: what a verdict skipped is dropped here without asking again, since the scan may read
//! it all the same, for a filter ORed with this one.

use super::pass::Seen;
use super::reach::{Next, RowCursor};
use crate::cell::Column;
use crate::{CustomFilter, Verdict};

pub(super) struct Custom {
    pub filter: Box<dyn CustomFilter>,
    is_reverse: bool,
    /// Rows that come before this key are dropped.
    sought_row: Option<Vec<u8>>,
    /// This row's cells before this column are dropped, and all of them if there is none.
    sought_column: Option<Column>,
}

impl Custom {
    pub fn new(filter: Box<dyn CustomFilter>, is_reverse: bool) -> Self {
        Self { filter, is_reverse, sought_row: None, sought_column: None }
    }

    pub fn begin_row(&mut self, key: &[u8]) {
        self.sought_row.take_if(|row| if self.is_reverse { *key <= **row } else { *key >= **row });
        let is_wanted =
            self.sought_row.is_none() && !self.filter.is_done() && self.filter.judge_key(key);
        self.sought_column = (is_wanted && !self.filter.is_done()).then(Column::default);
    }

    pub fn keeps(&mut self, Seen { key, cell, .. }: Seen<'_>) -> bool {
        if self.sought_column.as_ref().is_none_or(|sought| cell.column() < sought.parts()) {
            return false;
        }
        let verdict = self.filter.judge_cell(key, cell);
        let is_kept = verdict == Verdict::Include;
        match verdict {
            Verdict::Include | Verdict::Skip => {}
            Verdict::NextColumn => self.sought_column = Some(Column::after(cell)),
            Verdict::NextRow => self.sought_column = None,
            Verdict::SeekColumn { family, qualifier } => {
                self.sought_column = Some(Column { family, qualifier });
            }
            Verdict::SeekRow(key) => (self.sought_row, self.sought_column) = (Some(key), None),
        }
        if self.filter.is_done() {
            self.sought_column = None;
        }
        is_kept
    }

    pub fn next_row(&self, cursor: &RowCursor<'_>, offered: Next<Vec<u8>>) -> Next<Vec<u8>> {
        match (cursor, &self.sought_row) {
            _ if self.filter.is_done() => Next::Never,
            (RowCursor::From(here), Some(sought)) => {
                offered.advance(here, |from| Some(from.max(sought).clone()))
            }
            _ => offered,
        }
    }

    pub fn next_column(&self, here: &Column, offered: Next<Column>) -> Next<Column> {
        offered.advance(here, |from| Some(from.max(self.sought_column.as_ref()?).clone()))
    }
}
