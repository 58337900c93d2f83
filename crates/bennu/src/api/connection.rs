//! A session, and all that can be asked of it.

use std::fmt;
use std::sync::Arc;

use bennu_query::verbs::Mutation as Change;
use bennu_types::Value;

use super::codec::Codec;
use super::sql::{self, Query};
use super::value::values;
use super::worker::Link;
use crate::{Append, Batches, Check, Delete, Get, Increment, Mutation, Put, Result};
use crate::{Row, Rows, Scan, ToValue};

/// A session with its own settings and transaction, like a client's of the server.
///
/// Each call is a transaction of its own, unless `BEGIN` has opened one. Then an error fails that
/// transaction until `ROLLBACK`. Dropping the connection rolls it back.
///
/// A verb's `table` is read as SQL reads a name, as in `people` or `crm."People"`. Families and
/// qualifiers are taken as they are, so those declared without quotes are in lower case.
pub struct Connection {
    pub(super) link: Arc<Link>,
}

impl Connection {
    /// Runs one statement, with `parameters` for `$1`, `$2` and so on. Returns how many rows it
    /// wrote or, for a query, found.
    pub fn execute(&mut self, sql: &str, parameters: &[&dyn ToValue]) -> Result<u64> {
        let (sql, parameters) = (sql.to_owned(), values(parameters));
        self.link.call(async move |it| sql::execute(&mut it.session, &sql, parameters).await)
    }

    /// Runs statements with semicolons between them. They are one transaction, unless they say
    /// otherwise.
    pub fn execute_script(&mut self, sql: &str) -> Result<()> {
        let sql = sql.to_owned();
        self.link.call(async move |it| sql::execute_script(&mut it.session, &sql).await)
    }

    /// Runs one statement, and gives its rows as they are asked for.
    pub fn query(&mut self, sql: &str, parameters: &[&dyn ToValue]) -> Result<Batches<'_>> {
        let (sql, parameters) = (sql.to_owned(), values(parameters));
        let first = self.link.call(async move |worker| {
            worker.query = Some(Query::start(&mut worker.session, &sql, parameters)?);
            sql::next_page(worker).await
        })?;
        Ok(Batches::new(self, first))
    }

    /// Writes cells of a row, which is made if it is missing.
    pub fn put(&mut self, table: &str, put: Put) -> Result<()> {
        self.mutate(table, Mutation::from(put).0).map(drop)
    }

    /// Tests a cell of the put's row under the row's lock, and writes only if the test holds.
    /// Returns whether it did.
    pub fn check_and_put(&mut self, table: &str, check: Check, put: Put) -> Result<bool> {
        let change = Change { condition: Some(check.0), ..Mutation::from(put).0 };
        Ok(self.mutate(table, change)?.is_some())
    }

    /// Deletes a row or some of its cells. What is missing already is no error.
    pub fn delete(&mut self, table: &str, delete: Delete) -> Result<()> {
        self.mutate(table, Mutation::from(delete).0).map(drop)
    }

    /// Adds to counters, and returns their new values in the order in which they were named.
    pub fn increment(&mut self, table: &str, increment: Increment) -> Result<Vec<i64>> {
        let sums = self.mutate(table, Mutation::from(increment).0)?;
        Ok(sums.iter().flatten().filter_map(Value::as_i64).collect())
    }

    /// Appends to cells, and returns their new bytes in the order in which they were named.
    pub fn append(&mut self, table: &str, append: Append) -> Result<Vec<Vec<u8>>> {
        let bytes = |value| if let Value::Bytes(bytes) = value { Some(bytes) } else { None };
        let cells = self.mutate(table, Mutation::from(append).0)?;
        Ok(cells.into_iter().flatten().filter_map(bytes).collect())
    }

    /// Applies mutations of any rows in order: all of them, or none.
    pub fn batch(
        &mut self,
        table: &str,
        mutations: impl IntoIterator<Item = impl Into<Mutation>>,
    ) -> Result<()> {
        self.mutate_all(table, mutations.into_iter().map(|it| it.into().0).collect()).map(drop)
    }

    fn mutate(&mut self, table: &str, change: Change) -> Result<Option<Vec<Value>>> {
        Ok(self.mutate_all(table, vec![change])?.pop().flatten())
    }

    fn mutate_all(&mut self, table: &str, changes: Vec<Change>) -> Result<Vec<Option<Vec<Value>>>> {
        let table = table.to_owned();
        self.link.call(async move |worker| worker.session.mutate(&table, changes).await)
    }

    /// Reads a row. `None` means that it has none of the cells asked for, or is missing.
    pub fn get(&mut self, table: &str, get: Get) -> Result<Option<Row>> {
        Ok(self.multi_get(table, [get])?.pop().flatten())
    }

    /// Reads rows from one snapshot, with a result for each of `gets`.
    pub fn multi_get(
        &mut self,
        table: &str,
        gets: impl IntoIterator<Item = Get>,
    ) -> Result<Vec<Option<Row>>> {
        let (table, reads) = (table.to_owned(), gets.into_iter().map(|get| get.0).collect());
        let rows = self.link.call(async move |worker| worker.session.get(&table, reads).await)?;
        Ok(rows.into_iter().map(|row| row.map(Row::new)).collect())
    }

    /// Reads rows from one snapshot in the order of their keys, as they are asked for.
    pub fn scan(&mut self, table: &str, scan: Scan) -> Result<Rows<'_>> {
        let table = table.to_owned();
        self.link.call(async move |worker| {
            worker.scan = Some(worker.session.scan(&table, scan.0).await?);
            Ok(())
        })?;
        Ok(Rows::new(self))
    }

    /// What converts between values and the bytes of a table's row keys and cells.
    pub fn codec(&mut self, table: &str) -> Result<Codec> {
        let table = table.to_owned();
        self.link.call(async move |worker| worker.session.codec(&table).await).map(Codec)
    }

    pub(super) fn end_stream(&mut self) -> Result<()> {
        self.link.resume(async |worker| worker.end_stream().await)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.stop();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
