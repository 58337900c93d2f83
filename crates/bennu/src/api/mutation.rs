//! The verbs that write, as values to build.

use bennu_query::verbs::{self, Change, Condition, Edit};
use bennu_table::CellName;
use bennu_types::Value;

use crate::{Comparator, CompareOp, Filter, ToValue};

pub(super) fn cell_name(family: &str, qualifier: &str) -> CellName {
    CellName { family: family.to_owned(), qualifier: qualifier.to_owned() }
}

/// A [`Put`], [`Delete`], [`Increment`] or [`Append`], for [`Connection::batch`](crate::Connection::batch).
#[derive(Clone, Debug)]
pub struct Mutation(pub(super) verbs::Mutation);

impl Mutation {
    fn new(row: Vec<u8>, change: Change) -> Self {
        Self(verbs::Mutation { row, condition: None, change })
    }
}

macro_rules! edits_of_a_row {
    ($($(#[$doc:meta])* $verb:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $verb {
            row: Vec<u8>,
            edits: Vec<(CellName, Edit)>,
        }

        impl $verb {
            /// For the row with this key, and no cells yet.
            pub fn new(row: impl AsRef<[u8]>) -> Self {
                Self { row: row.as_ref().to_vec(), edits: Vec::new() }
            }

            fn with(mut self, family: &str, qualifier: &str, edit: Edit) -> Self {
                self.edits.push((cell_name(family, qualifier), edit));
                self
            }
        }

        impl From<$verb> for Mutation {
            fn from(verb: $verb) -> Self {
                Self::new(verb.row, Change::Edit(verb.edits))
            }
        }
    )*};
}

edits_of_a_row! {
    /// New values for cells of one row. In a new row, the other columns get their defaults.
    Put;
    /// Amounts to add to counters of one row. A missing cell counts as 0.
    Increment;
    /// Bytes to add to the ends of cells of one row. A missing cell counts as empty.
    Append;
}

impl Put {
    /// Sets a cell; `None` deletes it. For a declared column the value is cast to its type, and
    /// bytes must be that type's stored form. Any other qualifier is a dynamic cell.
    pub fn cell(self, family: &str, qualifier: &str, value: impl ToValue) -> Self {
        self.with(family, qualifier, Edit::Set(value.sql_value()))
    }
}

impl Increment {
    /// Adds to a declared integer column, or to a dynamic cell that SQL reads as `bigint`.
    /// A sum that does not fit is an error.
    pub fn cell(self, family: &str, qualifier: &str, amount: i64) -> Self {
        self.with(family, qualifier, Edit::Add(amount))
    }
}

impl Append {
    /// Appends to a declared text or `bytea` column, or to a dynamic cell.
    pub fn cell(self, family: &str, qualifier: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.with(family, qualifier, Edit::Append(bytes.as_ref().to_vec()))
    }
}

/// The deletion of a row, or of the families and columns that are named.
///
/// A declared column becomes NULL. A row that loses its last cell still exists for SQL.
#[derive(Clone, Debug)]
#[must_use]
pub struct Delete {
    row: Vec<u8>,
    families: Vec<String>,
    columns: Vec<CellName>,
}

impl Delete {
    /// Of the whole row, unless families or columns are then named.
    pub fn new(row: impl AsRef<[u8]>) -> Self {
        Self { row: row.as_ref().to_vec(), families: Vec::new(), columns: Vec::new() }
    }

    /// Names all cells of a family, declared and dynamic.
    pub fn family(mut self, family: &str) -> Self {
        self.families.push(family.to_owned());
        self
    }

    /// Names one column.
    pub fn column(mut self, family: &str, qualifier: &str) -> Self {
        self.columns.push(cell_name(family, qualifier));
        self
    }
}

impl From<Delete> for Mutation {
    fn from(Delete { row, families, columns }: Delete) -> Self {
        match families.is_empty() && columns.is_empty() {
            true => Self::new(row, Change::DeleteRow),
            false => Self::new(row, Change::DeleteCells { families, columns }),
        }
    }
}

/// A test of one cell, for [`Connection::check_and_put`](crate::Connection::check_and_put).
#[derive(Clone, Debug)]
#[must_use]
pub struct Check(pub(super) (CellName, Condition));

impl Check {
    /// Holds if the cell, or its row, is missing. An empty cell is not missing.
    pub fn absent(family: &str, qualifier: &str) -> Self {
        Self((cell_name(family, qualifier), Condition::Equals(Value::Null)))
    }

    /// Holds if the cell has the bytes that a [`Put`] of this value stores. `None` is
    /// [`absent`](Self::absent).
    pub fn equals(family: &str, qualifier: &str, value: impl ToValue) -> Self {
        Self((cell_name(family, qualifier), Condition::Equals(value.sql_value())))
    }

    /// Holds if the cell exists and compares so. As in a filter, the cell is on the left.
    pub fn compares(family: &str, qualifier: &str, op: CompareOp, comparator: Comparator) -> Self {
        Self((cell_name(family, qualifier), Condition::Passes(Filter::value(op, comparator))))
    }
}
