//! Prints a filter in the filter language.
//!
//! Invariant: a filter that was parsed prints as text that parses to the same filter. What only
//! Rust can build prints as `<...>`, or as `x'...'` for bytes that no string can give, and the
//! parser refuses both.

use std::fmt::{self, Display, Formatter};
use std::ops::Bound;

use crate::Filter;
use crate::cell::Column;
use crate::fuzzy::Pattern;
use crate::tree::{CellRule, Count, KeyRule, Lookup, Range, Shown, Tree};

impl Display for Filter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for Tree {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Tree::All(parts) => separated(f, " AND ", parts.iter().map(Operand)),
            Tree::Any(parts) => separated(f, " OR ", parts),
            Tree::Skip(inner) => write!(f, "SKIP {}", Operand(inner)),
            Tree::While(inner) => write!(f, "WHILE {}", Operand(inner)),
            Tree::Key(rule) => rule.fmt(f),
            Tree::Cell(rule) => rule.fmt(f),
            Tree::Lookup(lookup) => lookup.fmt(f),
            Tree::Count(Count::Page(rows)) => write!(f, "PageFilter({rows})"),
            Tree::Count(Count::FirstKey) => f.write_str("FirstKeyOnlyFilter()"),
            Tree::Count(Count::Columns { limit, offset }) => {
                write!(f, "ColumnPaginationFilter({limit}, {offset})")
            }
            Tree::Count(Count::ColumnsOrEnd(limit)) => write!(f, "ColumnCountGetFilter({limit})"),
            Tree::KeyOnly(Shown::Length) => f.write_str("KeyOnlyFilter(true)"),
            Tree::KeyOnly(_) => f.write_str("KeyOnlyFilter()"),
            Tree::Custom(prototype) => write!(f, "<{prototype:?}>"),
        }
    }
}

impl Display for KeyRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            KeyRule::Compare(comparison) => write!(f, "RowFilter({comparison})"),
            KeyRule::Prefix(prefix) => write!(f, "PrefixFilter({})", Quoted(prefix)),
            KeyRule::InclusiveStop(key) => write!(f, "InclusiveStopFilter({})", Quoted(key)),
            KeyRule::Ranges(ranges) => call(f, "MultiRowRangeFilter", ranges.iter().map(Ends)),
            KeyRule::Fuzzy(patterns) => call(f, "FuzzyRowFilter", patterns),
            KeyRule::Random(chance) => write!(f, "RandomRowFilter({chance})"),
        }
    }
}

impl Display for CellRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            CellRule::Family(comparison) => write!(f, "FamilyFilter({comparison})"),
            CellRule::Qualifier(comparison) => write!(f, "QualifierFilter({comparison})"),
            CellRule::Value(comparison) => write!(f, "ValueFilter({comparison})"),
            CellRule::ColumnValue(column, comparison) => {
                write!(f, "ColumnValueFilter({column}, {comparison})")
            }
            CellRule::Prefixes(prefixes) => {
                let is_one = prefixes.len() == 1;
                let name = if is_one { "ColumnPrefixFilter" } else { "MultipleColumnPrefixFilter" };
                call(f, name, prefixes.iter().map(|prefix| Quoted(prefix)))
            }
            CellRule::Range(range) => write!(f, "ColumnRangeFilter({})", Ends(range)),
            CellRule::Timestamps(milliseconds) => call(f, "TimestampsFilter", milliseconds),
        }
    }
}

impl Display for Lookup {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Lookup::Value(test) => {
                let exclude = if test.excludes_column { "Exclude" } else { "" };
                write!(f, "SingleColumnValue{exclude}Filter({}, {}", test.column, test.comparison)?;
                if test.drops_if_missing || !test.is_latest_only {
                    write!(f, ", {}, {}", test.drops_if_missing, test.is_latest_only)?;
                }
            }
            Lookup::Dependent { column, excludes_column, comparison } => {
                write!(f, "DependentColumnFilter({column}, {excludes_column}")?;
                if let Some(comparison) = comparison {
                    write!(f, ", {comparison}")?;
                }
            }
        }
        f.write_str(")")
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", Quoted(&self.family), Quoted(&self.qualifier))
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let key: Vec<u8> = self.0.iter().map(|byte| byte.unwrap_or(b'?')).collect();
        let mask: String = self.0.iter().map(|b| if b.is_some() { '0' } else { '1' }).collect();
        write!(f, "{}, '{mask}'", Quoted(&key))
    }
}

/// What AND, SKIP and WHILE apply to, in brackets if it is a chain.
struct Operand<'a>(&'a Tree);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Tree::All(_) | Tree::Any(_) => write!(f, "({})", self.0),
            tree => tree.fmt(f),
        }
    }
}

struct Ends<'a>(&'a Range);

impl Display for Ends<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ends = [&self.0.0, &self.0.1].map(|end| {
            let is_included = matches!(end, Bound::Included(_));
            match end {
                Bound::Unbounded => "'', true".to_owned(),
                // An empty string would read as an open end.
                Bound::Included(bytes) | Bound::Excluded(bytes) if bytes.is_empty() => {
                    format!("x'', {is_included}")
                }
                Bound::Included(bytes) | Bound::Excluded(bytes) => {
                    format!("{}, {is_included}", Quoted(bytes))
                }
            }
        });
        separated(f, ", ", ends)
    }
}

pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Ok(text) = str::from_utf8(self.0) {
            return write!(f, "'{}'", text.replace('\'', "''"));
        }
        f.write_str("x'")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        f.write_str("'")
    }
}

fn call(f: &mut Formatter<'_>, name: &str, items: impl IntoIterator<Item: Display>) -> fmt::Result {
    write!(f, "{name}(")?;
    separated(f, ", ", items)?;
    f.write_str(")")
}

fn separated(
    f: &mut Formatter<'_>,
    separator: &str,
    items: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    Ok(())
}
