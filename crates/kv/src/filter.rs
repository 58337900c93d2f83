//! Conditions on cells that a store tests inside its scan.
//!
//! Filters compare bytes and have no negation: the caller turns NOT into the complementary spans,
//! so SQL's three-valued logic never reaches a store.

use crate::{ColumnId, RowRef, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The row has no such cell.
    Absent(ColumnId),
    /// The row has the cell, and its value lies in one of the spans, which are sorted and disjoint.
    Within(ColumnId, Vec<Span>),
    /// True when empty.
    And(Vec<Filter>),
    /// False when empty.
    Or(Vec<Filter>),
}

impl Filter {
    /// The row has the cell, whatever its value.
    pub fn present(column: ColumnId) -> Self {
        Self::Within(column, vec![Span::all()])
    }

    pub fn matches(&self, row: RowRef<'_>) -> bool {
        match self {
            Self::Absent(column) => row.get(*column).is_none(),
            Self::Within(column, spans) => {
                row.get(*column).is_some_and(|cell| Span::any_contains(spans, cell))
            }
            Self::And(filters) => filters.iter().all(|filter| filter.matches(row)),
            Self::Or(filters) => filters.iter().any(|filter| filter.matches(row)),
        }
    }
}
