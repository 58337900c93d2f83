//! The rules of filters in their plainest form, for tests to hold a scan against.
//!
//! The model sees the whole table at once and never seeks. It shares with the scan only the tree
//! and the comparators.

mod generate;

use std::ops::RangeBounds;

pub use generate::random_filter;

use crate::tree::{CellRule, Count, KeyRule, Lookup, Shown, Tree};
use crate::{Cell, CustomFilter, Filter, Options, Verdict};

/// The cells that a scan gives, each with its row's key. Whatever the scan's direction, `rows`
/// ascend by key, and their cells by family, qualifier and then newest first.
pub fn scan(
    rows: &[(Vec<u8>, Vec<Cell>)],
    filter: Option<&Filter>,
    options: Options,
) -> Vec<(Vec<u8>, Cell)> {
    let mut table = Table { rows: rows.iter().collect(), is_reverse: options.is_reverse };
    if options.is_reverse {
        table.rows.reverse();
    }
    let everything = table.everything();
    let kept = filter.map_or(everything.clone(), |filter| table.kept(&filter.0, &everything));
    let mut result = Vec::new();
    for ((key, cells), kept) in table.rows.iter().zip(kept) {
        let kept: Vec<_> = cells.iter().zip(kept).filter_map(|(c, k)| Some((c, k?))).collect();
        for versions in kept.chunk_by(|a, b| a.0.column() == b.0.column()) {
            for &(cell, shown) in versions.iter().take(options.versions) {
                let mut cell = cell.clone();
                shown.apply(&mut cell.value);
                result.push((key.clone(), cell));
            }
        }
    }
    result
}

/// A set of cells: for each cell of each row, what it shows if it is in the set.
type Set = Vec<Vec<Option<Shown>>>;

struct Table<'a> {
    /// In the scan's order.
    rows: Vec<&'a (Vec<u8>, Vec<Cell>)>,
    is_reverse: bool,
}

impl Table<'_> {
    fn everything(&self) -> Set {
        self.select(|_, _, _| true)
    }

    /// The cells that pass `test`, which is given a row's number, its cells and one's index.
    fn select(&self, mut test: impl FnMut(usize, &[Cell], usize) -> bool) -> Set {
        let of_row = |(row, (_, cells)): (usize, &&(Vec<u8>, Vec<Cell>))| {
            (0..cells.len()).map(|at| test(row, cells, at).then_some(Shown::Value)).collect()
        };
        self.rows.iter().enumerate().map(of_row).collect()
    }

    /// What `tree` keeps of `offered`, the cells that the filters ANDed before it kept.
    fn kept(&self, tree: &Tree, offered: &Set) -> Set {
        let own = match tree {
            Tree::All(parts) => parts.iter().fold(offered.clone(), |set, p| self.kept(p, &set)),
            Tree::Any(parts) => parts.iter().fold(self.select(|_, _, _| false), |set, part| {
                combine(&set, &self.kept(part, offered), Option::max)
            }),
            Tree::Skip(inner) => {
                let mut set = self.kept(inner, &self.everything());
                for row in &mut set {
                    let shown = row.iter().copied().reduce(Shown::both).flatten();
                    row.fill(shown);
                }
                set
            }
            Tree::While(inner) => {
                let mut set = self.kept(inner, &self.everything());
                let from_failure = set.iter_mut().flatten().skip_while(|shown| shown.is_some());
                from_failure.for_each(|shown| *shown = None);
                set
            }
            Tree::Key(rule) => {
                let passes: Vec<_> = self.rows.iter().map(|r| self.passes(rule, &r.0)).collect();
                self.select(|row, _, _| passes[row])
            }
            Tree::Cell(rule) => self.select(|_, cells, at| cell_passes(rule, &cells[at])),
            Tree::Lookup(lookup) => {
                self.select(|_, cells, at| lookup_passes(lookup, cells, &cells[at]))
            }
            Tree::Count(count) => self.counted(*count, offered),
            Tree::KeyOnly(shown) => {
                self.rows.iter().map(|(_, cells)| vec![Some(*shown); cells.len()]).collect()
            }
            Tree::Custom(prototype) => self.judged(&mut *prototype.start(), offered),
        };
        combine(offered, &own, Shown::both)
    }

    fn passes(&self, rule: &KeyRule, key: &Vec<u8>) -> bool {
        match rule {
            KeyRule::Compare(comparison) => comparison.holds(key),
            KeyRule::Prefix(prefix) => key.starts_with(prefix),
            KeyRule::InclusiveStop(stop) => !self.comes_before(stop, key),
            KeyRule::Ranges(ranges) => ranges.iter().any(|range| range.contains(key)),
            KeyRule::Fuzzy(patterns) => patterns.iter().any(|pattern| {
                pattern.0.iter().zip(key).all(|(wanted, byte)| wanted.is_none_or(|w| w == *byte))
            }),
            KeyRule::Random(chance) => fastrand::f64() < *chance,
        }
    }

    fn comes_before(&self, key: &[u8], other: &[u8]) -> bool {
        if self.is_reverse { key > other } else { key < other }
    }

    fn counted(&self, count: Count, offered: &Set) -> Set {
        // For each row, the index of the newest offered cell of each column.
        let mut columns: Vec<Vec<usize>> = Vec::new();
        for ((_, cells), offered) in self.rows.iter().zip(offered) {
            let mut newest: Vec<_> = (0..cells.len()).filter(|&at| offered[at].is_some()).collect();
            newest.dedup_by_key(|at| cells[*at].column());
            columns.push(newest);
        }
        self.select(|row, _, at| {
            let mut earlier = columns[..row].iter().map(|row| row.len() as u64);
            let rank = columns[row].binary_search(&at).ok().map(|rank| rank as u64);
            match count {
                Count::Page(limit) => (earlier.filter(|&width| width > 0).count() as u64) < limit,
                Count::FirstKey => rank == Some(0),
                Count::Columns { limit, offset } => {
                    rank.is_some_and(|rank| rank >= offset && rank - offset < limit)
                }
                Count::ColumnsOrEnd(limit) => {
                    rank.is_some_and(|rank| rank < limit) && earlier.all(|width| width <= limit)
                }
            }
        })
    }

    fn judged(&self, filter: &mut dyn CustomFilter, offered: &Set) -> Set {
        let mut set = self.select(|_, _, _| false);
        let mut sought_row: Option<Vec<u8>> = None;
        for (row, (key, cells)) in self.rows.iter().enumerate() {
            let is_passed_over = sought_row.as_ref().is_some_and(|to| self.comes_before(key, to));
            if is_passed_over || filter.is_done() || !filter.judge_key(key) {
                continue;
            }
            let (mut included, mut next) = (Vec::new(), 0);
            while next < cells.len() && !filter.is_done() {
                let (at, cell) = (next, &cells[next]);
                next += 1;
                if offered[row][at].is_none() && !filter.judges_rows() {
                    continue;
                }
                match filter.judge_cell(key, cell) {
                    Verdict::Include => {
                        set[row][at] = Some(Shown::Value);
                        included.push(cell.clone());
                    }
                    Verdict::Skip => {}
                    Verdict::NextColumn => {
                        next = cells.partition_point(|other| other.column() <= cell.column());
                    }
                    Verdict::NextRow => break,
                    Verdict::SeekColumn { family, qualifier } => {
                        let sought = (&*family, &*qualifier);
                        next = next.max(cells.partition_point(|other| other.column() < sought));
                    }
                    Verdict::SeekRow(key) => (sought_row, next) = (Some(key), cells.len()),
                }
            }
            if filter.judges_rows() && !included.is_empty() && !filter.judge_row(key, &included) {
                set[row].fill(None);
            }
        }
        set
    }
}

fn combine(one: &Set, other: &Set, with: fn(Option<Shown>, Option<Shown>) -> Option<Shown>) -> Set {
    let rows = one.iter().zip(other);
    rows.map(|(one, other)| one.iter().zip(other).map(|(a, b)| with(*a, *b)).collect()).collect()
}

fn cell_passes(rule: &CellRule, cell: &Cell) -> bool {
    match rule {
        CellRule::Family(comparison) => comparison.holds(&cell.family),
        CellRule::Qualifier(comparison) => comparison.holds(&cell.qualifier),
        CellRule::Value(comparison) => comparison.holds(&cell.value),
        CellRule::ColumnValue(column, test) => column.holds(cell) && test.holds(&cell.value),
        CellRule::Prefixes(prefixes) => prefixes.iter().any(|p| cell.qualifier.starts_with(p)),
        CellRule::Range(range) => range.contains(&cell.qualifier),
        CellRule::Timestamps(milliseconds) => milliseconds.contains(&(cell.version / 1000)),
    }
}

fn lookup_passes(lookup: &Lookup, row: &[Cell], cell: &Cell) -> bool {
    match lookup {
        Lookup::Value(test) => {
            let versions = row.iter().filter(|other| test.column.holds(other));
            let results: Vec<_> = versions.map(|v| test.comparison.holds(&v.value)).collect();
            let row_passes = match results.first() {
                None => !test.drops_if_missing,
                Some(&newest) if test.is_latest_only => newest,
                Some(_) => results.contains(&true),
            };
            row_passes && !(test.excludes_column && test.column.holds(cell))
        }
        Lookup::Dependent { column, excludes_column, comparison } => {
            let vouches = |other: &Cell| {
                column.holds(other)
                    && other.version == cell.version
                    && comparison.as_ref().is_none_or(|test| test.holds(&other.value))
            };
            row.iter().any(vouches) && !(*excludes_column && column.holds(cell))
        }
    }
}
