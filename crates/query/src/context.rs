//! What a running statement may know of its session, from any thread.
//!
//! A [`Context`] is fixed when its statement starts. It serves functions as their environment, and
//! the `table` crate as the evaluator of defaults, checks and index expressions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bennu_binder::{BoundExpression, Names, bind_default, bind_stored};
use bennu_functions::{Advisory, Environment};
use bennu_syntax::{IsolationLevel, Name, parse_name};
use bennu_table::{
    AdvisoryLocks, Catalog, Column, Evaluator, Isolation, Object, Oid, Relation, Rights,
    RowExpression, Sequence, StoredSql, Table, denied,
};
use bennu_types::{
    Notice, Privileges, Result, SqlError, SqlState, Style, Timestamp, Type, Value, quote_identifier,
};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::execution::Execution;
use crate::holdings::Holdings;
use crate::instance::Instance;
use crate::interrupt::Interrupt;
use crate::planner::Planner;
use crate::scalar::{RowScope, Scalar};
use crate::settings::{Scope, Settings, Values};
use crate::system;

/// The part of a session that its statements can reach.
pub(crate) struct Shared {
    pub instance: Arc<Instance>,
    pub interrupt: Arc<Interrupt>,
    pub process_id: i32,
    pub database: Oid,
    pub database_name: String,
    pub settings: Mutex<Settings>,
    pub advisory_locks: Arc<AdvisoryLocks>,
    pub drawn: Mutex<Drawn>,
    pub holdings: Holdings,
    pub activity: crate::statistics::Activity,
    pub notices: Mutex<Vec<Notice>>,
}

/// The values that a session has last had from sequences.
#[derive(Default)]
pub(crate) struct Drawn {
    values: HashMap<Oid, i64>,
    last: Option<Oid>,
}

/// The characteristics of a transaction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Modes {
    pub isolation: IsolationLevel,
    pub is_read_only: bool,
    pub is_deferrable: bool,
}

#[derive(Clone)]
pub(crate) struct Context {
    pub session: Arc<Shared>,
    pub settings: Arc<Values>,
    pub catalog: Catalog,
    pub modes: Modes,
    pub transaction_time: Timestamp,
    pub statement_time: Timestamp,
    pub draws: Draws,
}

/// For each call of `RAND(seed)`, its last seed and how many numbers it has drawn from that.
#[derive(Default)]
pub(crate) struct Draws(Mutex<Vec<(usize, i64, u64)>>);

impl Clone for Draws {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

/// The catalog's version, the table, and the text with the type that it is assigned to, or else the
/// column whose default it is.
pub(crate) type StoredKey = (u64, Oid, Result<(String, Option<Type>), u16>);

impl Shared {
    pub fn notify(&self, notice: Notice) {
        self.notices.lock().push(notice);
    }

    /// Waits on this thread, unless the statement is interrupted.
    #[inline]
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.interrupt.wait(work, self.instance.workers.runtime())
    }

    /// Whose session it is to others, whatever role it has taken on since.
    pub fn login_role(&self) -> Oid {
        self.settings.lock().current().roles.login
    }

    pub fn names(&self, catalog: &Catalog, settings: &Values) -> Names {
        let role = settings.roles.current;
        let own = |schema: &String| match schema.as_str() {
            "$user" => catalog.role_name(role).to_owned(),
            _ => schema.clone(),
        };
        Names {
            catalog: catalog.clone(),
            database: self.database,
            role,
            search_path: settings.search_path.iter().map(own).collect(),
            style: settings.style.clone(),
            system_views: &system::VIEWS,
        }
    }
}

impl Modes {
    pub fn by_default(settings: &Values) -> Self {
        let isolation = match settings.default_isolation {
            Isolation::ReadCommitted => IsolationLevel::ReadCommitted,
            Isolation::RepeatableRead => IsolationLevel::RepeatableRead,
        };
        let is_read_only = settings.default_read_only || settings.is_standby;
        Self { isolation, is_read_only, is_deferrable: false }
    }

    /// The value of one of the settings that stand for the current transaction's modes.
    pub fn setting(&self, name: &str) -> Option<&'static str> {
        let switch = |is_on| if is_on { "on" } else { "off" };
        Some(match name.to_ascii_lowercase().as_str() {
            "transaction_isolation" => match self.isolation {
                IsolationLevel::ReadUncommitted => "read uncommitted",
                IsolationLevel::ReadCommitted => "read committed",
                IsolationLevel::RepeatableRead => "repeatable read",
                IsolationLevel::Serializable => "serializable",
            },
            "transaction_read_only" => switch(self.is_read_only),
            "transaction_deferrable" => switch(self.is_deferrable),
            _ => return None,
        })
    }

    pub fn require_writable(&self, command: &str) -> Result<()> {
        if self.is_read_only {
            let message = format!("cannot execute {command} in a read-only transaction");
            return Err(SqlError::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }
}

impl Context {
    /// For work outside any transaction.
    pub fn idle(session: Arc<Shared>) -> Self {
        let (settings, now) = (session.settings.lock().current().clone(), Timestamp::now());
        let (catalog, modes) = (session.instance.tables.catalog(), Modes::by_default(&settings));
        let (transaction_time, statement_time, draws) = (now, now, Draws::default());
        Self { session, settings, catalog, modes, transaction_time, statement_time, draws }
    }

    pub fn names(&self) -> Names {
        self.session.names(&self.catalog, &self.settings)
    }

    /// The current role.
    pub fn role(&self) -> Oid {
        self.settings.roles.current
    }

    pub fn rights(&self) -> Rights<'_> {
        self.catalog.rights(self.role(), self.session.database)
    }

    #[inline]
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.session.wait(work)
    }

    /// The shortest name by which this session's SQL reaches a table.
    pub fn name_of(&self, table: &Table) -> String {
        let names = self.names();
        let found = names.find_relation(&Name { name: table.name.clone(), ..Name::default() });
        if matches!(found, Ok(Some(relation)) if relation.oid() == table.oid) {
            return quote_identifier(&table.name).into_owned();
        }
        self.qualified(table.schema, &table.name)
    }

    fn qualified(&self, schema: Oid, name: &str) -> String {
        let schema = self.catalog.schema(schema).map_or("", |schema| &schema.name);
        format!("{}.{}", quote_identifier(schema), quote_identifier(name))
    }

    /// A kept expression, whose variables are the positions of the table's columns.
    pub fn stored_scalar(
        &self,
        sql: &StoredSql,
        table: &Table,
        ty: Option<Type>,
    ) -> Result<Arc<Scalar>> {
        let key = (self.catalog.version(), table.oid, Ok((sql.text.clone(), ty)));
        self.cached_scalar(key, table, || bind_stored(&self.catalog, sql, table, ty))
    }

    fn cached_scalar(
        &self,
        key: StoredKey,
        table: &Table,
        bind: impl FnOnce() -> Result<BoundExpression>,
    ) -> Result<Arc<Scalar>> {
        let plan = || self.scalar(&bind()?, Some(table)).map(Arc::new);
        // DDL also asks about definitions that it has edited and not yet stored.
        let is_stored =
            self.catalog.table(table.oid).is_some_and(|stored| std::ptr::eq(&**stored, table));
        if is_stored {
            self.session.instance.stored_scalars.get_or_insert_with(&key, plan)
        } else {
            plan()
        }
    }

    /// Plans an expression that has no subquery.
    pub fn scalar(&self, bound: &BoundExpression, table: Option<&Table>) -> Result<Scalar> {
        let store = self.session.instance.tables.store();
        let execution =
            Execution::new(Arc::new(self.clone()), store.reader(&store.snapshot()), Vec::new());
        Planner::plan_expression(
            &bound.expr,
            table.map(|table| (table, &bound.row[..])),
            &Arc::new(execution),
        )
    }

    pub fn row_expression(&self, scalar: Arc<Scalar>) -> Arc<dyn RowExpression> {
        let context = self.clone();
        Arc::new(move |row: &[Value]| scalar.evaluate(&mut RowScope { row, environment: &context }))
    }

    /// A sequence on which the role has any of these privileges.
    fn allowed_sequence(&self, text: &str, any_of: Privileges) -> Result<Arc<Sequence>> {
        let (sequence, rights) = (self.sequence(text)?, self.rights());
        if rights.is_superuser()
            || rights.privileges(&Object::Sequence(sequence.clone())).intersects(any_of)
        {
            return Ok(sequence);
        }
        Err(denied(format!("permission denied for sequence {}", sequence.name)))
    }

    fn draw(&self, sequence: &Sequence, count: i64) -> Result<i64> {
        self.modes.require_writable("nextval()")?;
        let sequences = self.session.instance.tables.sequences();
        let (first, last) = self.wait(sequences.take(sequence, count))??;
        let mut drawn = self.session.drawn.lock();
        drawn.values.insert(sequence.oid, last);
        drawn.last = Some(sequence.oid);
        Ok(first)
    }

    fn sequence(&self, text: &str) -> Result<Arc<Sequence>> {
        if let Ok(number) = text.parse() {
            // A default may name a sequence that is younger than a writer's snapshot.
            let newest = || self.session.instance.tables.catalog().sequence(Oid(number)).cloned();
            let missing = || {
                SqlError::new(
                    SqlState::UNDEFINED_TABLE,
                    format!("relation with OID {number} does not exist"),
                )
            };
            return self.catalog.sequence(Oid(number)).cloned().or_else(newest).ok_or_else(missing);
        }
        match self.names().relation(&Name { location: None, ..parse_name(text)? })? {
            Relation::Sequence(sequence) => Ok(sequence.clone()),
            other => {
                let message = format!("cannot open relation \"{}\"", other.name());
                Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
                    .with_detail("It is not a sequence."))
            }
        }
    }
}

impl Evaluator for Context {
    fn expression(&self, sql: &StoredSql, table: &Table) -> Result<Arc<dyn RowExpression>> {
        Ok(self.row_expression(self.stored_scalar(sql, table, None)?))
    }

    fn default(&self, column: &Column, table: &Table) -> Result<Arc<dyn RowExpression>> {
        let key = (self.catalog.version(), table.oid, Err(column.number));
        Ok(self.row_expression(
            self.cached_scalar(key, table, || bind_default(&self.catalog, column, table))?,
        ))
    }

    fn count_writes(&self, table: Oid, counts: bennu_table::WriteCounts) {
        self.session.activity.update(|_, tally| {
            tally.counters.writes += counts;
            tally.relations.entry(table).or_default().writes += counts;
        });
    }
}

impl Environment for Context {
    fn style(&self) -> &Style {
        &self.settings.style
    }

    fn transaction_time(&self) -> Timestamp {
        self.transaction_time
    }

    fn statement_time(&self) -> Timestamp {
        self.statement_time
    }

    fn database(&self) -> &str {
        &self.session.database_name
    }

    fn user(&self) -> &str {
        self.catalog.role_name(self.role())
    }

    fn session_user(&self) -> &str {
        self.catalog.role_name(self.settings.roles.session)
    }

    fn search_path(&self) -> Vec<String> {
        let mut schemas = Vec::new();
        for schema in self.names().searched_schemas() {
            if !schemas.contains(&schema.name) {
                schemas.push(schema.name.clone());
            }
        }
        schemas
    }

    fn backend_pid(&self) -> i32 {
        self.session.process_id
    }

    fn setting(&self, name: &str) -> Result<String> {
        match self.modes.setting(name) {
            Some(value) => Ok(value.to_owned()),
            None => Ok(self.session.settings.lock().show(name)?.1),
        }
    }

    fn set_setting(&self, name: &str, value: &str, local: bool) -> Result<String> {
        if self.modes.setting(name).is_some() {
            return Err(SqlError::unsupported(format_args!("set_config of {name}"))
                .with_hint("Use SET TRANSACTION."));
        }
        self.session.settings.lock().set_text(
            name,
            value,
            if local { Scope::Local } else { Scope::Session },
            &self.catalog,
        )?;
        self.setting(name)
    }

    fn next_values(&self, sequence: &str, count: i64) -> Result<i64> {
        self.draw(&*self.allowed_sequence(sequence, Privileges::USAGE | Privileges::UPDATE)?, count)
    }

    fn next_identity(&self, sequence: &str) -> Result<i64> {
        self.draw(&*self.sequence(sequence)?, 1)
    }

    fn current_value(&self, sequence: &str) -> Result<i64> {
        let sequence = self.allowed_sequence(sequence, Privileges::USAGE | Privileges::SELECT)?;
        let value = self.session.drawn.lock().values.get(&sequence.oid).copied();
        value
            .ok_or_else(|| undefined_yet(format_args!("currval of sequence \"{}\"", sequence.name)))
    }

    fn last_value(&self) -> Result<i64> {
        let last = self.session.drawn.lock().last.filter(|&it| self.catalog.sequence(it).is_some());
        self.current_value(&last.ok_or_else(|| undefined_yet("lastval"))?.0.to_string())
    }

    fn set_value(&self, sequence: &str, value: i64, called: bool) -> Result<()> {
        let sequence = self.allowed_sequence(sequence, Privileges::UPDATE)?;
        self.modes.require_writable("setval()")?;
        self.wait(self.session.instance.tables.sequences().set(&sequence, value, called))??;
        if called {
            self.session.drawn.lock().values.insert(sequence.oid, value);
        }
        Ok(())
    }

    fn serial_sequence(&self, table: &str, column: &str) -> Result<Option<String>> {
        let names = self.names();
        let table = names.table(&Name { location: None, ..parse_name(table)? })?;
        let Some(position) = table.position_of(column) else {
            let message =
                format!("column \"{column}\" of relation \"{}\" does not exist", table.name);
            return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
        };
        let owner = Some((table.oid, table.columns[position].number));
        Ok(self.catalog.relations(table.schema).find_map(|relation| match relation {
            Relation::Sequence(sequence) if sequence.owner == owner => {
                Some(self.qualified(sequence.schema, &sequence.name))
            }
            _ => None,
        }))
    }

    fn count_draw(&self, place: usize, seed: i64) -> u64 {
        let mut draws = self.draws.0.lock();
        let last = draws.iter().position(|draw| draw.0 == place).map(|at| draws.swap_remove(at));
        let earlier = last.filter(|last| last.1 == seed).map_or(0, |last| last.2);
        draws.push((place, seed, earlier + 1));
        earlier
    }

    fn advise(&self, request: Advisory) -> Result<bool> {
        crate::advisory::advise(request, self)
    }

    fn catalog(&self) -> Result<&dyn bennu_functions::CatalogReader> {
        Ok(self)
    }

    fn monitor(&self) -> Result<&dyn bennu_functions::Monitor> {
        Ok(self)
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        let runtime = self.session.instance.workers.runtime();
        self.session.interrupt.block_on(async { tokio::time::sleep(duration).await }, runtime)
    }

    fn check_interrupt(&self) -> Result<()> {
        self.session.interrupt.check()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.session.process_id).finish()
    }
}

fn undefined_yet(what: impl fmt::Display) -> SqlError {
    SqlError::new(
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("{what} is not yet defined in this session"),
    )
}
