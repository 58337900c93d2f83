//! HBase's verbs, each run as a statement of a session.
//!
//! As with SQL, a verb joins the open transaction or else has its own, and after an error the
//! caller calls [`Session::fail`].

mod codec;
mod mutate;
mod read;

use std::pin::pin;
use std::sync::Arc;

use bennu_syntax::{Name, parse_name};
use bennu_table::{Rights, Table, TableLock, Wait};
use bennu_types::{Privileges, Result};

pub use self::codec::Codec;
pub use self::mutate::{Change, Condition, Edit, Mutation};
pub use self::read::{Read, Row, RowScan};
use super::Session;

fn table_name(text: &str) -> Result<Name> {
    Ok(Name { location: None, ..parse_name(text)? })
}

impl Session {
    /// Applies the mutations in order, or none. For each it gives the new values of what it added or
    /// appended to, or `None` if its condition did not hold.
    pub async fn mutate(
        &mut self,
        table: &str,
        mutations: Vec<Mutation>,
    ) -> Result<Vec<Option<Vec<bennu_types::Value>>>> {
        self.run_verb(async |session| {
            let (name, mut outcomes) = (table_name(table)?, Vec::new());
            session.open().modes.require_writable("a write of cells")?;
            // Each is a statement, so that it sees what the foreign keys of the last have done.
            for mutation in mutations {
                session.shared.interrupt.check()?;
                session.start_statement().await?;
                let (lock, needed) = (TableLock::RowExclusive, mutation.privileges());
                let allowed = |rights: &Rights, table| rights.require(table, needed);
                let table = session.find_and_lock(&name, lock, Wait::Block, allowed).await?;
                let context = session.context();
                let transaction = &mut session.open().transaction;
                outcomes.push(mutation.apply(&table, &context, transaction).await?);
            }
            Ok(outcomes)
        })
        .await
    }

    /// The first row of each read, all from one snapshot.
    pub async fn get(&mut self, table: &str, reads: Vec<Read>) -> Result<Vec<Option<Row>>> {
        self.run_verb(async |session| {
            let table = session.start_reading(table).await?;
            let (context, reader) =
                (Arc::new(session.context()), session.open().transaction.reader());
            let get = |read| RowScan::new(&table, reader.clone(), context.clone(), read)?.first();
            reads.into_iter().map(get).collect()
        })
        .await
    }

    /// The scan keeps its snapshot. It must be dropped before the session's next statement.
    pub async fn scan(&mut self, table: &str, read: Read) -> Result<RowScan> {
        self.run_verb(async |session| {
            let table = session.start_reading(table).await?;
            let context = Arc::new(session.context());
            RowScan::new(&table, session.open().transaction.reader(), context, read)
        })
        .await
    }

    /// Some more rows of a scan, or none at its end. `statement_timeout` limits each call.
    pub fn next_rows(&mut self, scan: &mut RowScan) -> Result<Vec<Row>> {
        self.start_clock();
        let rows = scan.page();
        self.shared.interrupt.reset(None);
        rows
    }

    /// For the table as it is defined now.
    pub async fn codec(&mut self, table: &str) -> Result<Codec> {
        self.run_verb(async |session| {
            session.start_utility().await?;
            let context = session.context();
            let table = context.names().table(&table_name(table)?)?.clone();
            table.require_own("a codec for")?;
            Ok(Codec::new(table, context.settings.style.clone()))
        })
        .await
    }

    async fn start_reading(&mut self, table: &str) -> Result<Arc<Table>> {
        self.start_statement().await?;
        let names = self.context().names();
        let table = names.table(&table_name(table)?)?.clone();
        names.rights().require(table.oid, Privileges::SELECT)?;
        table.require_own("a get or a scan of").map(|()| table)
    }

    async fn run_verb<T>(&mut self, verb: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.refuse_if_failed()?;
        self.start_clock();
        let interrupt = self.shared.interrupt.clone();
        let mut result = interrupt.guard(pin!(verb(self))).await;
        if result.is_ok() {
            self.open().transaction.end_statement();
            result = self.end_implicit().await.and(result);
        }
        interrupt.reset(None);
        self.shared.notices.lock().clear();
        result.map_err(|error| self.as_shown(error))
    }
}
