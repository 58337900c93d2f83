//! The filters that remember nothing from row to row: those on a key, a cell, or one column.

use bennu_kv::Span;

use super::reach::{Next, RowCursor};
use crate::cell::Column;
use crate::spans::next_within;
use crate::tree::{CellRule, KeyRule, Lookup};
use crate::{Cell, Rows};

pub(super) struct KeyTest {
    rule: KeyRule,
    spans: Vec<Span>,
    /// Whether the current row passes.
    pub holds: bool,
}

impl KeyTest {
    pub fn new(rule: &KeyRule, is_reverse: bool) -> Self {
        Self { rule: rule.clone(), spans: rule.spans(is_reverse), holds: false }
    }

    pub fn begin_row(&mut self, key: &[u8]) {
        self.holds = match &self.rule {
            KeyRule::Compare(comparison) => comparison.holds(key),
            KeyRule::Prefix(_) | KeyRule::InclusiveStop(_) | KeyRule::Ranges(_) => {
                Span::any_contains(&self.spans, key)
            }
            KeyRule::Fuzzy(patterns) => patterns.iter().any(|pattern| pattern.fits(key)),
            KeyRule::Random(chance) => fastrand::f64() < *chance,
        };
    }

    pub fn next_row(&self, cursor: &RowCursor<'_>, offered: Next<Vec<u8>>) -> Next<Vec<u8>> {
        match cursor {
            RowCursor::From(here) => offered.advance(here, |from| match &self.rule {
                KeyRule::Fuzzy(patterns) => {
                    patterns.iter().filter_map(|pattern| pattern.next_fit(from)).min()
                }
                _ => next_within(&self.spans, from).map(<[u8]>::to_vec),
            }),
            RowCursor::Below(last) => {
                let is_ahead = |lowest: &Span| last.is_none_or(|last| *lowest.start < *last);
                offered.only_if(self.spans.first().is_some_and(is_ahead))
            }
        }
    }
}

pub(super) struct CellTest {
    pub rule: CellRule,
    families: Vec<Span>,
    qualifiers: Vec<Span>,
}

impl CellTest {
    pub fn new(rule: &CellRule) -> Self {
        Self {
            families: rule.family_spans(),
            qualifiers: rule.qualifier_spans(),
            rule: rule.clone(),
        }
    }

    pub fn keeps(&self, cell: &Cell) -> bool {
        match &self.rule {
            CellRule::Family(comparison) => comparison.holds(&cell.family),
            CellRule::Qualifier(comparison) => comparison.holds(&cell.qualifier),
            CellRule::Value(comparison) => comparison.holds(&cell.value),
            CellRule::ColumnValue(column, comparison) => {
                column.holds(cell) && comparison.holds(&cell.value)
            }
            CellRule::Prefixes(_) | CellRule::Range(_) => {
                Span::any_contains(&self.qualifiers, &cell.qualifier)
            }
            CellRule::Timestamps(sorted) => sorted.binary_search(&(cell.version / 1000)).is_ok(),
        }
    }

    /// The least column, from `from` on, of which a cell may be kept.
    pub fn next_column(&self, from: &Column) -> Option<Column> {
        if Span::any_contains(&self.families, &from.family)
            && let Some(qualifier) = next_within(&self.qualifiers, &from.qualifier)
        {
            return Some(Column::new(&*from.family, qualifier));
        }
        let later_family = Span::after(&from.family);
        let family = next_within(&self.families, &later_family)?;
        Some(Column::new(family, &*self.qualifiers.first()?.start))
    }
}

pub(super) struct ColumnLookup {
    lookup: Box<Lookup>,
    /// What is kept of the current row, once its column has been fetched.
    kept: Option<Kept>,
}

#[derive(PartialEq)]
enum Kept {
    Nothing,
    Row,
    /// The cells with these versions, newest first.
    Versions(Vec<u64>),
}

impl ColumnLookup {
    pub fn new(lookup: &Lookup) -> Self {
        Self { lookup: Box::new(lookup.clone()), kept: None }
    }

    pub fn begin_row(&mut self) {
        self.kept = None;
    }

    pub fn prepare<R: Rows>(&mut self, is_offered: bool, rows: &mut R) -> Result<(), R::Error> {
        if self.kept.is_none() {
            self.kept = Some(if is_offered { self.fetch(rows)? } else { Kept::Nothing });
        }
        Ok(())
    }

    fn fetch<R: Rows>(&self, rows: &mut R) -> Result<Kept, R::Error> {
        let (column, _) = self.column_and_exclusion();
        let mut cells = rows.cells(&column.family, &column.qualifier, 1)?;
        cells.retain(|cell| column.holds(cell));
        Ok(match &*self.lookup {
            Lookup::Value(test) => {
                let tested = if test.is_latest_only { 1 } else { cells.len() };
                let passes = cells.iter().take(tested).any(|c| test.comparison.holds(&c.value));
                let is_excused = cells.is_empty() && !test.drops_if_missing;
                if passes || is_excused { Kept::Row } else { Kept::Nothing }
            }
            Lookup::Dependent { comparison, .. } => {
                cells.retain(|cell| comparison.as_ref().is_none_or(|c| c.holds(&cell.value)));
                let versions: Vec<u64> = cells.iter().map(|cell| cell.version).collect();
                if versions.is_empty() { Kept::Nothing } else { Kept::Versions(versions) }
            }
        })
    }

    pub fn keeps(&self, cell: &Cell) -> bool {
        let (column, is_excluded) = self.column_and_exclusion();
        !(is_excluded && column.holds(cell))
            && match &self.kept {
                Some(Kept::Row) => true,
                Some(Kept::Versions(all)) => all.binary_search_by(|v| cell.version.cmp(v)).is_ok(),
                Some(Kept::Nothing) | None => false,
            }
    }

    pub fn drops_row(&self) -> bool {
        self.kept == Some(Kept::Nothing)
    }

    pub fn keeps_whole_row(&self) -> bool {
        self.kept == Some(Kept::Row) && !self.column_and_exclusion().1
    }

    fn column_and_exclusion(&self) -> (&Column, bool) {
        match &*self.lookup {
            Lookup::Value(test) => (&test.column, test.excludes_column),
            Lookup::Dependent { column, excludes_column, .. } => (column, *excludes_column),
        }
    }
}
