//! The public face of a filter: one constructor for each of HBase's, over a tree that stays private
//! so that it can change.

use std::ops::RangeBounds;

use crate::cell::Column;
use crate::comparator::Comparison;
use crate::custom::Prototype;
use crate::fuzzy::Pattern;
use crate::tree::{CellRule, Count, KeyRule, Lookup, Range, Shown, Tree};
use crate::{Comparator, CompareOp, CustomFilter};

/// A choice of cells, written in HBase's filter language or built from its parts.
///
/// Chains of [`and`](Self::and) or of [`or`](Self::or) may have any length. Other nesting uses the
/// stack, and only [`parse`](Self::parse) bounds it.
#[derive(Clone, Debug)]
pub struct Filter(pub(crate) Tree);

impl Filter {
    /// `AND`: the cells that both keep. Counting filters in `other` count what `self` kept.
    pub fn and(self, other: Filter) -> Filter {
        let parts = |tree| if let Tree::All(parts) = tree { parts } else { vec![tree] };
        let mut all = parts(self.0);
        all.extend(parts(other.0));
        Filter(Tree::All(all))
    }

    /// `OR`: the cells that either keeps.
    pub fn or(self, other: Filter) -> Filter {
        let parts = |tree| if let Tree::Any(parts) = tree { parts } else { vec![tree] };
        let mut any = parts(self.0);
        any.extend(parts(other.0));
        Filter(Tree::Any(any))
    }

    /// `SKIP`: the rows of which `filter` keeps every cell.
    pub fn skip(filter: Filter) -> Filter {
        filter.wrap(Tree::Skip)
    }

    /// `WHILE`: the cells before the first that `filter` drops.
    pub fn while_match(filter: Filter) -> Filter {
        filter.wrap(Tree::While)
    }

    /// A page is already whole rows and a start of the scan. Left bare, it still counts what the
    /// filters before it kept, which is what HBase's idiom `WHILE PageFilter(n)` expects.
    fn wrap(self, wrapper: fn(Box<Tree>) -> Tree) -> Filter {
        match self.0 {
            Tree::Count(Count::Page(_)) => self,
            tree => Filter(wrapper(Box::new(tree))),
        }
    }

    /// A filter of the caller's own.
    pub fn custom(filter: impl CustomFilter + Clone) -> Filter {
        Filter(Tree::Custom(Prototype::new(filter)))
    }

    /// `RowFilter`: the rows whose key compares so.
    pub fn row(op: CompareOp, comparator: Comparator) -> Filter {
        Filter(Tree::Key(KeyRule::Compare(Comparison { op, comparator })))
    }

    /// `PrefixFilter`: the rows whose key begins with `prefix`.
    pub fn prefix(prefix: impl Into<Vec<u8>>) -> Filter {
        Filter(Tree::Key(KeyRule::Prefix(prefix.into())))
    }

    /// `InclusiveStopFilter`: the rows up to and including `key`, in the scan's direction.
    pub fn inclusive_stop(key: impl Into<Vec<u8>>) -> Filter {
        Filter(Tree::Key(KeyRule::InclusiveStop(key.into())))
    }

    /// `MultiRowRangeFilter`: the rows in any of `ranges`, which may overlap.
    pub fn row_ranges(ranges: impl IntoIterator<Item = impl RangeBounds<Vec<u8>>>) -> Filter {
        Filter(Tree::Key(KeyRule::Ranges(ranges.into_iter().map(owned_range).collect())))
    }

    /// `FuzzyRowFilter`: the rows whose key fits any of `patterns`, in which `None` is any byte.
    /// A key is compared on as many bytes as both it and the pattern have.
    pub fn fuzzy_row(patterns: impl IntoIterator<Item = Vec<Option<u8>>>) -> Filter {
        Filter(Tree::Key(KeyRule::Fuzzy(patterns.into_iter().map(Pattern).collect())))
    }

    /// `RandomRowFilter`: each row with a `chance` from 0 to 1, drawn anew by every scan.
    pub fn random_row(chance: f64) -> Filter {
        Filter(Tree::Key(KeyRule::Random(if chance > 0.0 { chance.min(1.0) } else { 0.0 })))
    }

    /// `FamilyFilter`: the cells whose family compares so.
    pub fn family(op: CompareOp, comparator: Comparator) -> Filter {
        Filter(Tree::Cell(CellRule::Family(Comparison { op, comparator })))
    }

    /// `QualifierFilter`: the cells whose qualifier compares so.
    pub fn qualifier(op: CompareOp, comparator: Comparator) -> Filter {
        Filter(Tree::Cell(CellRule::Qualifier(Comparison { op, comparator })))
    }

    /// `ValueFilter`: the cells whose value compares so.
    pub fn value(op: CompareOp, comparator: Comparator) -> Filter {
        Filter(Tree::Cell(CellRule::Value(Comparison { op, comparator })))
    }

    /// `ColumnValueFilter`: the cells of one column whose value compares so.
    pub fn column_value(
        family: impl Into<Vec<u8>>,
        qualifier: impl Into<Vec<u8>>,
        op: CompareOp,
        comparator: Comparator,
    ) -> Filter {
        let column = Column::new(family, qualifier);
        Filter(Tree::Cell(CellRule::ColumnValue(column, Comparison { op, comparator })))
    }

    /// `ColumnPrefixFilter`: the cells whose qualifier begins with `prefix`.
    pub fn column_prefix(prefix: impl Into<Vec<u8>>) -> Filter {
        Filter::column_prefixes([prefix])
    }

    /// `MultipleColumnPrefixFilter`: the cells whose qualifier begins with any of `prefixes`.
    /// As in HBase, an empty list keeps every cell.
    pub fn column_prefixes(prefixes: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Filter {
        let mut prefixes: Vec<Vec<u8>> = prefixes.into_iter().map(Into::into).collect();
        prefixes.sort();
        prefixes.dedup();
        if prefixes.is_empty() {
            prefixes.push(Vec::new());
        }
        Filter(Tree::Cell(CellRule::Prefixes(prefixes)))
    }

    /// `ColumnRangeFilter`: the cells whose qualifier is in `range`.
    pub fn column_range(range: impl RangeBounds<Vec<u8>>) -> Filter {
        Filter(Tree::Cell(CellRule::Range(owned_range(range))))
    }

    /// `TimestampsFilter`: the cells written in any of these milliseconds since 1970.
    pub fn timestamps(milliseconds: impl IntoIterator<Item = u64>) -> Filter {
        let mut milliseconds = Vec::from_iter(milliseconds);
        milliseconds.sort_unstable();
        Filter(Tree::Cell(CellRule::Timestamps(milliseconds)))
    }

    /// `SingleColumnValueFilter` and `SingleColumnValueExcludeFilter`: the rows that pass `test`.
    pub fn single_column_value(test: ColumnTest) -> Filter {
        Filter(Tree::Lookup(Box::new(Lookup::Value(test))))
    }

    /// `DependentColumnFilter`: the cells that share a version with a cell of the given column
    /// whose value passes `comparison`, if there is one.
    pub fn dependent_column(
        family: impl Into<Vec<u8>>,
        qualifier: impl Into<Vec<u8>>,
        excludes_column: bool,
        comparison: Option<(CompareOp, Comparator)>,
    ) -> Filter {
        Filter(Tree::Lookup(Box::new(Lookup::Dependent {
            column: Column::new(family, qualifier),
            excludes_column,
            comparison: comparison.map(|(op, comparator)| Comparison { op, comparator }),
        })))
    }

    /// `PageFilter`: the first `rows` rows of the scan.
    pub fn page(rows: u64) -> Filter {
        Filter(Tree::Count(Count::Page(rows)))
    }

    /// `FirstKeyOnlyFilter`: the first cell of each row.
    pub fn first_key_only() -> Filter {
        Filter(Tree::Count(Count::FirstKey))
    }

    /// `ColumnPaginationFilter`: the newest cells of `limit` columns of each row, after `offset`.
    pub fn column_pagination(limit: u64, offset: u64) -> Filter {
        Filter(Tree::Count(Count::Columns { limit, offset }))
    }

    /// `ColumnCountGetFilter`: the newest cells of each row's first `limit` columns, and nothing
    /// after the first row that has more.
    pub fn column_count_get(limit: u64) -> Filter {
        Filter(Tree::Count(Count::ColumnsOrEnd(limit)))
    }

    /// `KeyOnlyFilter()`: every cell, with an empty value.
    pub fn key_only() -> Filter {
        Filter(Tree::KeyOnly(Shown::Nothing))
    }

    /// `KeyOnlyFilter(true)`: every cell, with its value's length as four big-endian bytes.
    pub fn key_and_length() -> Filter {
        Filter(Tree::KeyOnly(Shown::Length))
    }
}

fn owned_range(range: impl RangeBounds<Vec<u8>>) -> Range {
    (range.start_bound().cloned(), range.end_bound().cloned())
}

/// A test of a row by one column's value, for [`Filter::single_column_value`].
#[derive(Clone, Debug)]
pub struct ColumnTest {
    pub(crate) column: Column,
    pub(crate) comparison: Comparison,
    pub(crate) drops_if_missing: bool,
    pub(crate) is_latest_only: bool,
    pub(crate) excludes_column: bool,
}

impl ColumnTest {
    /// Passes a row if the column's newest value compares so, or if the row lacks the column.
    pub fn new(
        family: impl Into<Vec<u8>>,
        qualifier: impl Into<Vec<u8>>,
        op: CompareOp,
        comparator: Comparator,
    ) -> Self {
        Self {
            column: Column::new(family, qualifier),
            comparison: Comparison { op, comparator },
            drops_if_missing: false,
            is_latest_only: true,
            excludes_column: false,
        }
    }

    /// Fails a row that lacks the column.
    pub fn drop_if_missing(self) -> Self {
        Self { drops_if_missing: true, ..self }
    }

    /// Passes a row if any version of the column compares so.
    pub fn any_version(self) -> Self {
        Self { is_latest_only: false, ..self }
    }

    /// Leaves the tested column out of the result.
    pub fn exclude_column(self) -> Self {
        Self { excludes_column: true, ..self }
    }
}
