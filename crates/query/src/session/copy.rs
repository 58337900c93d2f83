//! What a COPY reads or writes, and whether the role may. The formats are in `crate::copy`.

use bennu_syntax::{Copy, CopyDirection, CopyEndpoint, DataStatement, Name, parse_query};
use bennu_table::{Relation, Rights, TableLock, Wait};
use bennu_types::{Privileges, Result, SqlError, SqlState, quote_identifier};

use super::Session;
use super::data::Text;
use super::dispatch::without_place;
use crate::client::{Client, Tag};
use crate::copy::{self, CopyOut, ServerFile};
use crate::statement::Outcome;

impl Session {
    pub(super) async fn copy(&mut self, copy: &Copy, client: &mut dyn Client) -> Result<Tag> {
        if copy.endpoint != CopyEndpoint::Client {
            self.start_utility().await?;
            let allowed =
                self.context().rights().require_superuser("COPY with a file or a program");
            allowed.map_err(|error| {
                error.with_hint(
                    "psql's \\copy reads and writes the client's files, and works for anyone.",
                )
            })?;
        }
        match &copy.endpoint {
            CopyEndpoint::Client => self.transfer(copy, client).await,
            CopyEndpoint::Program => Err(SqlError::unsupported("COPY with a program")),
            CopyEndpoint::File(path) => {
                let mut file = ServerFile::new(path, &copy.direction, client)?;
                let tag = self.transfer(copy, &mut file).await?;
                file.finish().await.map(|()| tag)
            }
        }
    }

    async fn transfer(&mut self, copy: &Copy, client: &mut dyn Client) -> Result<Tag> {
        let whole_table;
        let query = match &copy.direction {
            CopyDirection::In { table, columns } => {
                self.open().modes.require_writable("COPY FROM")?;
                self.start_statement().await?;
                let allowed = |rights: &Rights, table| rights.require(table, Privileges::INSERT);
                let table = self
                    .find_and_lock(table, TableLock::RowExclusive, Wait::Block, allowed)
                    .await?;
                let context = self.context();
                let transaction = &mut self.open().transaction;
                return copy::copy_in(transaction, &table, columns, copy, &context, client).await;
            }
            CopyDirection::Out { table, columns } => {
                self.start_statement().await?;
                whole_table = self.select_columns(table, columns)?;
                self.warn_of_dynamic_cells(table).await?;
                &whole_table
            }
            CopyDirection::QueryOut(query) => query,
        };
        let (compiled, execution) = self.ready(Text::Parsed(query), Vec::new(), true).await?;
        let no_rows = || {
            SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "COPY query must have a RETURNING clause",
            )
        };
        let columns = compiled.bound.columns.clone().ok_or_else(no_rows)?;
        let Outcome::Rows(mut results) = self.run_ready(&compiled, execution).await? else {
            return Err(no_rows());
        };
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let context = self.context();
        let table = match &copy.direction {
            CopyDirection::Out { table, .. } => Some(context.names().table(table)?.oid),
            _ => None,
        };
        let mut out = CopyOut::start(&copy.options, &names, table, &context, client)?;
        while let Some(row) = results.rows.next().await? {
            out.row(row, client)?;
            if client.is_full() {
                client.flush().await?;
            }
        }
        Ok(out.finish(client))
    }

    fn select_columns(&mut self, table: &Name, columns: &[String]) -> Result<DataStatement> {
        let context = self.context();
        let names = context.names();
        let kind = match names.find_relation(table)? {
            Some(Relation::View(_)) => Some("view"),
            Some(Relation::Table(table)) if table.is_foreign() => Some("foreign table"),
            _ => None,
        };
        if let Some(kind) = kind {
            let message = format!("cannot copy from {kind} \"{}\"", table.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
                .with_hint(format!("COPY (SELECT * FROM {table}) TO STDOUT copies its rows.")));
        }
        let table = names.table(table).map_err(without_place)?;
        names.rights().require(table.oid, Privileges::SELECT)?;
        let listed = copy::positions(table, columns)?
            .into_iter()
            .map(|at| quote_identifier(&table.columns[at].name));
        let text = format!(
            "SELECT {} FROM {}",
            listed.collect::<Vec<_>>().join(", "),
            context.name_of(table)
        );
        Ok(parse_query(&text)?.into())
    }
}
