//! How this crate, which knows no SQL text, evaluates the expressions kept in the catalog.

use std::sync::Arc;

use bennu_types::{Result, Value};

use crate::{Column, Oid, StoredSql, Table, WriteCounts};

/// Asked once in each statement for each expression that it needs, so it should cache.
pub trait Evaluator: Send + Sync {
    /// A check, an index expression or a predicate, over a row of `table`.
    fn expression(&self, sql: &StoredSql, table: &Table) -> Result<Arc<dyn RowExpression>>;

    /// What a column gets when a write gives no value, as a value of its type: its default, the
    /// next value of its identity, what generates it, or NULL. Only a generated column looks at the row.
    fn default(&self, column: &Column, table: &Table) -> Result<Arc<dyn RowExpression>>;

    /// Hears what a writer that it served has written, whether or not that will be committed.
    fn count_writes(&self, _table: Oid, _counts: WriteCounts) {}
}

pub trait RowExpression: Send + Sync {
    /// `row` has a value for each of the table's columns.
    fn evaluate(&self, row: &[Value]) -> Result<Value>;
}

impl<F: Fn(&[Value]) -> Result<Value> + Send + Sync> RowExpression for F {
    fn evaluate(&self, row: &[Value]) -> Result<Value> {
        self(row)
    }
}
