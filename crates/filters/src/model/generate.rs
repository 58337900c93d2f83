//! Writes random filters out of a table's own keys, columns and values, so that most keep some of
//! its cells and drop others.
//!
//! Invariant: the text always parses, holds no NUL, and gives the same result on every scan.

use fastrand::Rng;

use crate::display::Quoted;
use crate::{Cell, CompareOp};

/// The text of a random filter tree that suits `rows`.
pub fn random_filter(rng: &mut Rng, rows: &[(Vec<u8>, Vec<Cell>)]) -> String {
    let depth = rng.usize(0..=3);
    Generator { rng, rows }.tree(depth)
}

struct Generator<'a> {
    rng: &'a mut Rng,
    rows: &'a [(Vec<u8>, Vec<Cell>)],
}

impl Generator<'_> {
    fn tree(&mut self, depth: usize) -> String {
        match if depth == 0 { 0 } else { self.rng.u8(0..12) } {
            0..=2 => self.leaf(),
            3 => format!("SKIP ({})", self.tree(depth - 1)),
            4 => format!("WHILE ({})", self.tree(depth - 1)),
            5..=7 => format!("({})", self.several(2, " OR ", |this| this.tree(depth - 1))),
            _ => self.several(2, " AND ", |this| this.tree(depth - 1)),
        }
    }

    fn several(&mut self, least: usize, glue: &str, one: impl Fn(&mut Self) -> String) -> String {
        (0..self.rng.usize(least..=3)).map(|_| one(self)).collect::<Vec<_>>().join(glue)
    }

    fn leaf(&mut self) -> String {
        let (key, cell) = (self.key(), self.cell());
        let column = format!("{}, {}", quote(&text(&cell.family)), quote(&text(&cell.qualifier)));
        let (flag, other_flag) = (self.rng.bool(), self.rng.bool());
        match self.rng.u8(0..25) {
            0 | 1 => format!("RowFilter({})", self.comparison(&key)),
            2 => format!("PrefixFilter({})", quote(&self.prefix(&key))),
            3 => format!("InclusiveStopFilter({})", quote(&text(&key))),
            4 => format!("MultiRowRangeFilter({})", self.several(1, ", ", Self::row_range)),
            5 => format!("FuzzyRowFilter({})", self.several(1, ", ", Self::fuzzy_pattern)),
            6 => format!("FamilyFilter({})", self.comparison(&cell.family)),
            7 => format!("QualifierFilter({})", self.comparison(&cell.qualifier)),
            8 | 9 => format!("ValueFilter({})", self.comparison(&cell.value)),
            10 => format!("ColumnValueFilter({column}, {})", self.comparison(&cell.value)),
            11 => format!("ColumnPrefixFilter({})", quote(&self.prefix(&cell.qualifier))),
            12 => {
                let qualifiers = [cell.qualifier, self.cell().qualifier, self.cell().qualifier];
                let mut prefixes = qualifiers.map(|name| quote(&self.prefix(&name))).to_vec();
                prefixes.sort();
                prefixes.dedup();
                format!("MultipleColumnPrefixFilter({})", prefixes.join(", "))
            }
            13 => {
                let other = self.cell().qualifier;
                format!("ColumnRangeFilter({})", self.range(&cell.qualifier, &other))
            }
            14 => {
                let times = self.several(1, ", ", |this| (this.cell().version / 1000).to_string());
                format!("TimestampsFilter({times})")
            }
            kind @ 15..=17 => {
                let exclude = if kind == 17 { "Exclude" } else { "" };
                let comparison = self.comparison(&cell.value);
                let flags = self.maybe(format!(", {flag}, {other_flag}"));
                format!("SingleColumnValue{exclude}Filter({column}, {comparison}{flags})")
            }
            18 => {
                let comparison = format!(", {}", self.comparison(&cell.value));
                let rest = format!(", {flag}{}", self.maybe(comparison));
                format!("DependentColumnFilter({column}{})", self.maybe(rest))
            }
            19 | 20 => format!("PageFilter({})", self.rng.usize(0..=self.rows.len().min(20))),
            21 => "FirstKeyOnlyFilter()".to_owned(),
            22 => format!("ColumnPaginationFilter({}, {})", self.rng.u8(0..5), self.rng.u8(0..4)),
            23 => format!("ColumnCountGetFilter({})", self.rng.u8(0..8)),
            _ => format!("KeyOnlyFilter({})", self.maybe(flag.to_string())),
        }
    }

    fn comparison(&mut self, bytes: &[u8]) -> String {
        let any_op = CompareOp::ALL[self.rng.usize(..CompareOp::ALL.len())].symbol();
        let equality = if self.rng.bool() { "=" } else { "!=" };
        let prefix = self.prefix(bytes);
        let (op, comparator) = match self.rng.u8(0..8) {
            0..=2 => (any_op, format!("binary:{}", text(bytes))),
            3 | 4 => (any_op, format!("binaryprefix:{prefix}")),
            5 => (equality, format!("substring:{}", prefix.to_uppercase())),
            6 => (equality, format!("regexstring:^{}.", regex::escape(&prefix))),
            _ => (equality, format!("regexstringnocase:{}$", regex::escape(&prefix))),
        };
        format!("{op}, {}", quote(&comparator))
    }

    fn row_range(&mut self) -> String {
        let (one, other) = (self.key(), self.key());
        self.range(&one, &other)
    }

    /// A range that holds at least one string.
    fn range(&mut self, one: &[u8], other: &[u8]) -> String {
        let mut ends = [text(one), text(other)];
        ends.sort();
        let is_point = ends[0] == ends[1];
        let ends = ends.map(|end| {
            let end = if self.rng.u8(0..8) == 0 { "" } else { &end };
            format!("{}, {}", quote(end), is_point || self.rng.bool())
        });
        ends.join(", ")
    }

    fn fuzzy_pattern(&mut self) -> String {
        let key = text(&self.key());
        // Whole characters are masked, so that the filter prints as text again.
        let mut digits = |c: char| if self.rng.bool() { "0" } else { "1" }.repeat(c.len_utf8());
        format!("{}, '{}'", quote(&key), key.chars().map(&mut digits).collect::<String>())
    }

    fn prefix(&mut self, bytes: &[u8]) -> String {
        let text = text(bytes);
        text.chars().take(self.rng.usize(1..=text.len().clamp(1, 20))).collect()
    }

    fn maybe(&mut self, text: String) -> String {
        if self.rng.u8(0..3) > 0 { text } else { String::new() }
    }

    fn key(&mut self) -> Vec<u8> {
        self.rng.choice(self.rows).map(|(key, _)| key.clone()).unwrap_or_default()
    }

    fn cell(&mut self) -> Cell {
        let cell = self.rng.choice(self.rows).and_then(|(_, cells)| self.rng.choice(cells));
        cell.cloned().unwrap_or_else(|| Cell {
            family: b"0".to_vec(),
            qualifier: b"absent".to_vec(),
            version: 0,
            value: Vec::new(),
        })
    }
}

/// As much of the start of `bytes` as an SQL string can hold.
fn text(bytes: &[u8]) -> String {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.chars().take_while(|&c| c != '\0').collect()
}

fn quote(text: &str) -> String {
    Quoted(text.as_bytes()).to_string()
}
