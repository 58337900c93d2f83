//! Getting a query or write ready to run: bound to the statement's catalog, with its tables locked.

use std::sync::Arc;

use bennu_binder::{Parameters, TableUse};
use bennu_syntax::{DataStatement, ExplainOptions, Statement, parse};
use bennu_table::{TableLock, Wait};
use bennu_types::{Result, SqlError, Value};

use super::Session;
use super::prepared::Prepared;
use crate::cache::Compiled;
use crate::context::Context;
use crate::execution::Execution;
use crate::explain;
use crate::statement::{self, Outcome};

/// Where a query or write comes from.
#[derive(Clone, Copy)]
pub(super) enum Text<'a> {
    /// The simple query that the session's scratch has just read.
    Shaped(&'a str),
    Parsed(&'a DataStatement),
    Prepared(&'a Prepared),
}

impl Session {
    pub(super) async fn run_data(&mut self, text: Text<'_>, values: Vec<Value>) -> Result<Outcome> {
        let (compiled, mut execution) = self.ready(text, values, true).await?;
        let is_whole_call = self.identify_call(&compiled, text, &mut execution);
        let outcome = self.run_ready(&compiled, execution).await;
        if is_whole_call {
            self.keep_identity(compiled);
        }
        outcome
    }

    pub(super) async fn run_ready(
        &mut self,
        compiled: &Compiled,
        execution: Execution,
    ) -> Result<Outcome> {
        let execution = Arc::new(execution);
        let plan = statement::plan(compiled, &execution)?;
        self.call.note_run(&plan, &execution);
        statement::run(compiled, &plan, &execution, &mut self.open().transaction).await
    }

    pub(super) async fn explain(
        &mut self,
        text: Text<'_>,
        values: Vec<Value>,
        options: ExplainOptions,
    ) -> Result<Outcome> {
        let (compiled, execution) = self.ready(text, values, options.analyze).await?;
        explain::run(&compiled, options, execution, &mut self.open().transaction).await
    }

    /// Starts a statement. Waiting for a lock may bring a newer catalog, and then it binds again.
    pub(super) async fn ready(
        &mut self,
        text: Text<'_>,
        mut values: Vec<Value>,
        will_run: bool,
    ) -> Result<(Arc<Compiled>, Execution)> {
        self.start_statement().await?;
        loop {
            let context = self.context();
            let compiled = self.compile(text, &mut values, &context)?;
            if let Some(refusal) = &compiled.bound.refusal {
                return Err(refusal.clone());
            }
            let transaction = &mut self.open().transaction;
            for (table, usage) in compiled.bound.tables.iter().filter(|_| will_run) {
                context.modes.require_writable(statement::command(&compiled))?;
                let lock = if *usage == TableUse::Write {
                    TableLock::RowExclusive
                } else {
                    TableLock::RowShare
                };
                Box::pin(transaction.lock_table(table.oid, lock, Wait::Block)).await?;
                if transaction.catalog().version() != context.catalog.version() {
                    break;
                }
            }
            if transaction.catalog().version() == context.catalog.version() {
                let mut execution = Execution::new(Arc::new(context), transaction.reader(), values);
                execution.with_expired = transaction.reader_with_expired();
                execution.snapshot_time = transaction.snapshot_time();
                return Ok((compiled, execution));
            }
        }
    }

    /// For a shaped text, also sets `values` to its literals.
    fn compile(
        &mut self,
        text: Text<'_>,
        values: &mut Vec<Value>,
        context: &Context,
    ) -> Result<Arc<Compiled>> {
        let statement = match text {
            Text::Prepared(prepared) => return prepared.compiled(context),
            Text::Parsed(statement) => statement.clone(),
            Text::Shaped(sql) => {
                let cache = &self.shared.instance.statements;
                if let Some((compiled, literals)) =
                    cache.with_literals(sql, &mut self.scratch, context)
                {
                    *values = literals;
                    return Ok(compiled);
                }
                match parse(sql)?.pop().map(|parsed| parsed.statement) {
                    Some(Statement::Data(statement)) => statement,
                    _ => return Err(SqlError::internal("a statement was mistaken for a query")),
                }
            }
        };
        Compiled::new(Arc::new(statement), &[], Parameters::Fixed, context)
    }
}
