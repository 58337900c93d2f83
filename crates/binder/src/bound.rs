//! What binding yields: a statement in which every name, type and cast is settled.

use std::sync::Arc;

use bennu_table::{ColumnNumber, DynamicColumn, Oid, Table};
use bennu_types::{SqlError, Type};
use datafusion_expr::{Expr, LogicalPlan};

/// Which parameters a statement may mention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameters {
    /// Only those whose types were given.
    Fixed,
    /// Further ones too, whose types are inferred.
    Open,
}

#[derive(Clone, Debug)]
pub struct Bound {
    /// To be run before the body, in order, and their rows kept.
    pub steps: Vec<Step>,
    pub body: Body,
    pub parameters: Vec<Type>,
    /// None for a write without RETURNING.
    pub columns: Option<Arc<[OutputColumn]>>,
    /// The tables that any part of the statement writes or locks rows of.
    pub tables: Vec<(Arc<Table>, TableUse)>,
    /// To be given whenever the statement runs.
    pub warnings: Vec<String>,
    /// Why the role for which it was bound may not run it, if so. Callers must raise this.
    pub refusal: Option<SqlError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableUse {
    LockRows,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputColumn {
    pub name: String,
    /// As PostgreSQL reports it. The plan may hold a computed numeric in a narrower Arrow form.
    pub ty: Type,
    /// The column of a table or view that this one shows unchanged.
    pub origin: Option<(Oid, ColumnNumber)>,
}

/// A WITH item that must run exactly once: a write, or a volatile or materialized query.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its place in [`Bound::steps`], by which scans refer to it.
    pub id: usize,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Query(LogicalPlan),
    Insert(Box<Insert>),
    Update(Update),
    Delete(Delete),
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: Arc<Table>,
    /// Has a column for each of the table's, of its type, with defaults filled in and NULL for the
    /// hidden ones, and then one for each of `dynamic`.
    pub source: LogicalPlan,
    /// Wherever a write has a row or a position, these follow the table's columns.
    pub dynamic: Vec<DynamicColumn>,
    /// For an UPSERT through a view, its name and what the stored row must satisfy to be in it.
    pub view: Option<(String, Expr)>,
    /// Whether a row that is replaced must have been in that view, as the role has no other way to it.
    pub is_confined: bool,
    pub on_conflict: OnConflict,
    /// What `returning` and `on_conflict` call the columns of the stored row.
    pub row: Vec<String>,
    pub returning: Vec<Expr>,
    /// What `returning` calls the columns of the row that was overwritten, if it uses them.
    pub old_row: Vec<String>,
}

/// Columns are given by their positions in the table. An arbiter is a unique index or the
/// primary key.
#[derive(Clone, Debug)]
pub enum OnConflict {
    Fail,
    /// Overwrites the named columns of the row with the same primary key.
    Upsert {
        named: Vec<usize>,
    },
    /// `ON DUPLICATE KEY`. With no assignments, the row with the same primary key is left alone.
    Duplicate {
        assignments: Vec<(usize, Expr)>,
        /// False for `UPDATE_ONLY`.
        inserts: bool,
    },
    Nothing {
        arbiters: Vec<Oid>,
    },
    Update {
        arbiters: Vec<Oid>,
        /// What the expressions call the columns of the row that was to be inserted.
        excluded: Vec<String>,
        assignments: Vec<(usize, Expr)>,
        condition: Option<Expr>,
    },
}

/// Its expressions are over the columns of `source`.
#[derive(Clone, Debug)]
pub struct Update {
    pub table: Arc<Table>,
    /// The table joined with FROM. WHERE is kept apart, since a row that has changed by the time
    /// it is locked must be tested again.
    pub source: LogicalPlan,
    pub dynamic: Vec<DynamicColumn>,
    /// The names in `source` of the table's columns. In `returning` they mean the new values.
    pub row: Vec<String>,
    pub condition: Option<Expr>,
    /// New values, by position in the table.
    pub assignments: Vec<(usize, Expr)>,
    pub returning: Vec<Expr>,
    /// What `returning` calls the old values, if it uses them.
    pub old_row: Vec<String>,
}

/// As [`Update`], without assignments.
#[derive(Clone, Debug)]
pub struct Delete {
    pub table: Arc<Table>,
    pub source: LogicalPlan,
    /// Whether `source` has applied the condition already, before ORDER BY and LIMIT.
    pub is_filtered: bool,
    pub dynamic: Vec<DynamicColumn>,
    pub row: Vec<String>,
    pub condition: Option<Expr>,
    pub returning: Vec<Expr>,
    /// What `returning` calls the new values, which are NULL, if it uses them.
    pub new_row: Vec<String>,
}
