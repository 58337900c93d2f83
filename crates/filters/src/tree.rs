//! A filter as it was written, which is what gets printed, modelled and compiled for a scan.
//!
//! Invariant: `All` and `Any` have two children or more, and none of their own kind, so a long
//! chain is one level deep.

use std::ops::Bound;

use crate::cell::Column;
use crate::comparator::Comparison;
use crate::custom::Prototype;
use crate::filter::ColumnTest;
use crate::fuzzy::Pattern;

pub(crate) type Range = (Bound<Vec<u8>>, Bound<Vec<u8>>);

#[derive(Clone, Debug)]
pub(crate) enum Tree {
    All(Vec<Tree>),
    Any(Vec<Tree>),
    Skip(Box<Tree>),
    While(Box<Tree>),
    Key(KeyRule),
    Cell(CellRule),
    Lookup(Box<Lookup>),
    Count(Count),
    KeyOnly(Shown),
    Custom(Prototype),
}

/// Keeps or drops a row by its key alone.
#[derive(Clone, Debug)]
pub(crate) enum KeyRule {
    Compare(Comparison),
    Prefix(Vec<u8>),
    InclusiveStop(Vec<u8>),
    Ranges(Vec<Range>),
    Fuzzy(Vec<Pattern>),
    Random(f64),
}

/// Keeps or drops a cell by that cell alone.
#[derive(Clone, Debug)]
pub(crate) enum CellRule {
    Family(Comparison),
    Qualifier(Comparison),
    Value(Comparison),
    ColumnValue(Column, Comparison),
    Prefixes(Vec<Vec<u8>>),
    Range(Range),
    /// Milliseconds, sorted.
    Timestamps(Vec<u64>),
}

/// Judges a row's cells by one of its columns.
#[derive(Clone, Debug)]
pub(crate) enum Lookup {
    Value(ColumnTest),
    Dependent { column: Column, excludes_column: bool, comparison: Option<Comparison> },
}

/// Counts what the filters ANDed before it kept.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Page(u64),
    FirstKey,
    Columns { limit: u64, offset: u64 },
    ColumnsOrEnd(u64),
}

/// What a kept cell shows of its value. Where filters disagree, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shown {
    Value,
    Length,
    Nothing,
}

impl Shown {
    pub fn apply(self, value: &mut Vec<u8>) {
        match self {
            Shown::Value => {}
            Shown::Length => *value = (value.len() as u32).to_be_bytes().to_vec(),
            Shown::Nothing => *value = Vec::new(),
        }
    }

    /// The verdict of two filters that must both keep a cell.
    pub fn both(one: Option<Shown>, other: Option<Shown>) -> Option<Shown> {
        Some(one?.max(other?))
    }
}
