//! Sending each kind of statement to what runs it.

use std::pin::pin;
use std::sync::Arc;

use bennu_syntax::{CreateTableAs, Ddl, Discard, Name, Selection, Statement, TransactionControl};
use bennu_table::{Evaluator, Oid, Relation, Rights, Table, TableLock, Wait};
use bennu_types::{Notice, Result, SqlError, SqlState, Value};

use super::Session;
use super::data::Text;
use super::prepared::Prepared;
use crate::client::{Client, Tag};
use crate::rows::Rows;
use crate::statement::{Outcome, Results};
use crate::{ddl, settings, write};

/// The prepared statement that is being run, if any, and the values of its parameters.
type Given<'a> = Option<(&'a Prepared, Vec<Value>)>;

/// Whether a statement may run in a transaction that has failed.
pub(super) fn ends_failure(statement: &Statement) -> bool {
    use TransactionControl::{Commit, Rollback, RollbackTo};
    matches!(statement, Statement::Transaction(Commit { .. } | Rollback { .. } | RollbackTo(_)))
}

impl Session {
    /// `sql` is the text that the statement came in.
    pub(super) async fn run_statement(
        &mut self,
        statement: &Statement,
        sql: &str,
        given: Given<'_>,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        if !ends_failure(statement) {
            self.refuse_if_failed()?;
        }
        // A commit that was dropped might still succeed, so it is never interrupted.
        if let Statement::Transaction(control) = statement {
            return self.control(control).await.map(Outcome::Done);
        }
        let stands_alone = match statement {
            Statement::Ddl(ddl) => ddl.forbidden_in_block(),
            Statement::Upkeep(bennu_syntax::Upkeep::Vacuum { .. }) => Some("VACUUM"),
            Statement::Discard(Discard::All) => Some("DISCARD ALL"),
            _ => None,
        };
        stands_alone.map_or(Ok(()), |command| self.refuse_in_block(command))?;
        let outcome = self
            .shared
            .interrupt
            .clone()
            .guard(pin!(self.dispatch(statement, sql, given, client)))
            .await?;
        if stands_alone.is_some() {
            self.end_implicit().await?;
        }
        Ok(outcome)
    }

    async fn dispatch(
        &mut self,
        statement: &Statement,
        sql: &str,
        given: Given<'_>,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        let (prepared, values) =
            given.map_or((None, Vec::new()), |(prepared, values)| (Some(prepared), values));
        if let Statement::Set(bennu_syntax::Set { name, .. })
        | Statement::Reset(Selection::Named(name)) = statement
            && settings::needs_catalog(name)
        {
            self.start_utility().await?;
        }
        let text = |data| prepared.map_or(Text::Parsed(data), Text::Prepared);
        let tag = match statement {
            Statement::Data(data) => return self.run_data(text(data), values).await,
            Statement::Explain { options, statement } => {
                return match &**statement {
                    Statement::Data(data) => self.explain(text(data), values, *options).await,
                    Statement::Execute(execute) => {
                        let (prepared, values) = self.arguments(execute).await?;
                        self.explain(Text::Prepared(&prepared), values, *options).await
                    }
                    _ => Err(SqlError::unsupported("EXPLAIN of this statement")),
                };
            }
            Statement::Execute(execute) => {
                if execute.name == "upgrade" && self.find_prepared(&execute.name).is_err() {
                    return Err(SqlError::unsupported("EXECUTE UPGRADE"));
                }
                let (prepared, values) = self.arguments(execute).await?;
                // Its places are in the text of its PREPARE.
                return self
                    .run_data(Text::Prepared(&prepared), values)
                    .await
                    .map_err(without_place);
            }
            Statement::CreateTableAs(create) => {
                return self
                    .create_table_as(create, text(&create.query), values)
                    .await
                    .map(Outcome::Done);
            }
            Statement::Copy(copy) => return self.copy(copy, client).await.map(Outcome::Done),
            Statement::Fetch(fetch) => return self.fetch(fetch, true).await,
            Statement::Move(fetch) => return self.fetch(fetch, false).await,
            Statement::Show(selection) => return self.show(selection),
            Statement::ShowCreate(name) => return self.show_create(name).await,
            Statement::List(listing) => return self.list(listing).await,
            Statement::Check(target) => {
                self.start_statement().await?;
                let evaluator = Arc::new(self.context());
                let rows = self
                    .with_ddl(evaluator, async |context| ddl::check(context, target).await)
                    .await?;
                let columns = ddl::check_columns();
                let rows = Rows::of(columns.len(), rows).into();
                return Ok(Outcome::Rows(Results::new(columns, rows, None)));
            }
            Statement::Transaction(control) => {
                return self.control(control).await.map(Outcome::Done);
            }
            Statement::Ddl(ddl) => self.define(ddl).await.map(|()| ddl.tag())?,
            Statement::Upkeep(upkeep) => self.upkeep(upkeep).await?,
            Statement::Lock(lock) => self.lock_tables(lock).await.map(|()| "LOCK TABLE")?,
            Statement::Set(set) => self.set(set).map(|()| "SET")?,
            Statement::Reset(selection) => self.reset(selection).map(|()| "RESET")?,
            Statement::Declare(declare) => self
                .declare(declare, sql, text(&declare.query), values)
                .await
                .map(|()| "DECLARE CURSOR")?,
            Statement::Close(Selection::All) => {
                self.close_cursors(&Selection::All).map(|()| "CLOSE CURSOR ALL")?
            }
            Statement::Close(selection) => {
                self.close_cursors(selection).map(|()| "CLOSE CURSOR")?
            }
            Statement::Prepare(prepare) => self.prepare(prepare, sql).await.map(|()| "PREPARE")?,
            Statement::Deallocate(Selection::All) => {
                self.deallocate(&Selection::All).map(|()| "DEALLOCATE ALL")?
            }
            Statement::Deallocate(selection) => {
                self.deallocate(selection).map(|()| "DEALLOCATE")?
            }
            Statement::Use(schema) => self.use_schema(schema.as_ref()).await.map(|()| "SET")?,
            Statement::Open(cursor) => self.require_cursor(cursor).map(|()| "OPEN")?,
            // Drivers would look for a count in a tag that begins with UPDATE.
            Statement::UpdateStatistics(name) => {
                self.update_statistics(name).await.map(|()| "ANALYZE")?
            }
            Statement::Discard(discard) => self.discard(*discard)?,
            // LISTEN is refused, so there is never a channel to leave.
            Statement::Unlisten => "UNLISTEN",
            Statement::BuiltInExtension => "CREATE EXTENSION",
        };
        Ok(Outcome::Done(Tag::Plain(tag)))
    }

    fn discard(&mut self, discard: Discard) -> Result<&'static str> {
        if let Discard::All | Discard::Sequences = discard {
            *self.shared.drawn.lock() = Default::default();
        }
        Ok(match discard {
            Discard::All => {
                self.close_cursors(&Selection::All)?;
                self.deallocate(&Selection::All)?;
                self.shared.advisory_locks.unlock_all();
                self.open();
                self.shared.settings.lock().discard();
                "DISCARD ALL"
            }
            Discard::Sequences => "DISCARD SEQUENCES",
            // A cached plan is never out of date, and there are no temporary tables.
            Discard::Plans => "DISCARD PLANS",
            Discard::Temporary => "DISCARD TEMP",
        })
    }

    async fn define(&mut self, statement: &Ddl) -> Result<()> {
        self.open().modes.require_writable(statement.tag())?;
        self.start_statement().await?;
        let mut context = self.context();
        match statement {
            Ddl::DropDatabase { name, force, .. } => {
                let dropped = context
                    .catalog
                    .find_database(name)
                    .filter(|database| database.oid != self.shared.database);
                if let Some(database) = dropped {
                    context.rights().require_owner(database.oid)?;
                    let instance = &self.shared.instance;
                    match force {
                        true => instance.end_sessions(database, &context).await?,
                        false => instance.await_no_sessions(database).await?,
                    }
                }
            }
            // A build may outlive the session, whose end must not cancel it.
            Ddl::CreateIndex(_) | Ddl::AlterIndex(_) | Ddl::Reindex(_) => {
                context.session = self.shared.instance.own_session()?
            }
            _ => {}
        }
        self.with_ddl(Arc::new(context), async |context| ddl::run(context, statement).await).await
    }

    async fn with_ddl<T>(
        &mut self,
        evaluator: Arc<dyn Evaluator>,
        run: impl AsyncFnOnce(ddl::Context<'_>) -> Result<T>,
    ) -> Result<T> {
        let (shared, context) = (self.shared.clone(), self.context());
        let (open, mut notices) = (self.open(), Vec::<Notice>::new());
        let result = run(ddl::Context {
            transaction: &mut open.transaction,
            tables: &shared.instance.tables,
            session: &shared,
            names: context.names(),
            evaluator,
            settings: &context.settings,
            notices: &mut notices,
            builds: &mut open.builds,
        })
        .await;
        shared.notices.lock().append(&mut notices);
        result
    }

    async fn create_table_as(
        &mut self,
        create: &CreateTableAs,
        query: Text<'_>,
        values: Vec<Value>,
    ) -> Result<Tag> {
        self.open().modes.require_writable("CREATE TABLE AS")?;
        let (compiled, execution) = self.ready(query, values, create.with_data).await?;
        let (columns, context) =
            (compiled.bound.columns.clone().unwrap_or_default(), execution.context.clone());
        let table = self
            .with_ddl(context.clone(), async |context| {
                ddl::create_table_as(context, create, &columns).await
            })
            .await?;
        let Some(table) = table.filter(|_| create.with_data) else {
            return Ok(Tag::Plain("CREATE TABLE AS"));
        };
        let Outcome::Rows(mut results) = self.run_ready(&compiled, execution).await? else {
            return Ok(Tag::Select(0));
        };
        let mut writer = self.open().transaction.writer(table.oid, &*context).await?;
        let count = write::load(&mut writer, &mut results.rows).await?;
        writer.finish().await.map(|()| Tag::Select(count))
    }

    /// Locks what the name stands for once the lock is held. A role that is not `allowed` never waits
    /// for the lock, so it holds up nobody.
    pub(super) async fn find_and_lock(
        &mut self,
        name: &Name,
        lock: TableLock,
        wait: Wait,
        allowed: impl Fn(&Rights, Oid) -> Result<()>,
    ) -> Result<Arc<Table>> {
        let mut locked = None;
        loop {
            let table = match self.context().names().relation(name).map_err(without_place)? {
                Relation::Table(table) => {
                    table.require_own("writing to").map(|()| table.clone())?
                }
                Relation::View(_) => {
                    return Err(SqlError::unsupported(format_args!(
                        "this use of the view \"{name}\""
                    )));
                }
                _ => {
                    return Err(SqlError::new(
                        SqlState::WRONG_OBJECT_TYPE,
                        format!("\"{name}\" is not a table"),
                    ));
                }
            };
            allowed(&self.context().rights(), table.oid)?;
            if locked.replace(table.oid) == Some(table.oid) {
                return Ok(table);
            }
            self.open().transaction.lock_table(table.oid, lock, wait).await?;
        }
    }
}

pub(crate) fn without_place(mut error: SqlError) -> SqlError {
    error.location = None;
    error
}
