//! The state of one run of a plan: shared by its threads in an [`Execution`], private in a [`Frame`].

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use bennu_binder::CellRead;
use bennu_functions::Environment;
use bennu_kv::{Error, Reader};
use bennu_table::{ForeignReader, Layout, Oid, RowLocker, Table, store_error};
use bennu_types::{Notice, Result, SqlError, SqlState, Timestamp, Value};
use parking_lot::Mutex;

use crate::context::Context;
use crate::memory::{Charge, Pool, Spool};
use crate::profile::Profile;
use crate::rows;
use crate::scalar::{Answer, Scope, Subquery, Variable};
use crate::scan::ScanReader;

pub(crate) struct Execution {
    pub context: Arc<Context>,
    pub reader: Arc<dyn Reader>,
    /// If `reader` hides expired rows, one that does not.
    pub with_expired: Option<Arc<dyn Reader>>,
    /// When the reader's snapshot was taken, if that may have been before the statement.
    pub snapshot_time: Option<Timestamp>,
    pub parameters: Vec<Value>,
    pub profile: Option<Profile>,
    /// The statement that its scans count towards, even if they end after the next has begun.
    pub query_id: i64,
    /// For the tables whose rows the statement locks.
    pub lockers: Mutex<Vec<(Oid, RowLocker)>>,
    /// The system relations that it has read.
    pub listings: crate::system::Listings,
    /// It refers back to the execution, so whoever leaves one here also sees that it goes.
    pub read_ahead: Mutex<Option<Box<ScanReader>>>,
    foreign: Mutex<Vec<(Oid, ForeignReader)>>,
    steps: Mutex<Vec<Arc<Spool>>>,
    /// Of subqueries with no outer variables, which run at most once, and the sets of the others.
    answers: Mutex<Vec<SharedAnswer>>,
    /// For those answers.
    charges: Mutex<Vec<Charge>>,
    /// What each correlated subquery's runs have cost, and the price of its set once that is known.
    accounts: Mutex<Vec<(f64, Option<f64>)>>,
    /// How many more rows may be handled before the work must move off this thread.
    budget: AtomicI64,
    is_abandoned: AtomicBool,
    /// Once a read has outwaited an outage, no other does, even if the planner let that one pass.
    outage: OnceLock<Box<Error>>,
    warnings: Mutex<Vec<String>>,
}

type SharedAnswer = Arc<Mutex<Option<Result<Answer>>>>;

impl Execution {
    pub fn new(context: Arc<Context>, reader: Arc<dyn Reader>, parameters: Vec<Value>) -> Self {
        Self {
            query_id: context.session.activity.query_id(),
            context,
            reader,
            with_expired: None,
            snapshot_time: None,
            parameters,
            profile: None,
            lockers: Mutex::default(),
            listings: Default::default(),
            read_ahead: Mutex::default(),
            foreign: Mutex::default(),
            steps: Mutex::default(),
            answers: Mutex::default(),
            charges: Mutex::default(),
            accounts: Mutex::default(),
            budget: i64::MAX.into(),
            is_abandoned: false.into(),
            outage: OnceLock::new(),
            warnings: Mutex::default(),
        }
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.context.session.instance.workers.pool
    }

    /// The statement's one reader of a foreign table.
    pub fn foreign_reader(&self, table: &Arc<Table>) -> Result<ForeignReader> {
        let mut readers = self.foreign.lock();
        if let Some((_, reader)) = readers.iter().find(|(oid, _)| *oid == table.oid) {
            return Ok(reader.clone());
        }
        let reader = ForeignReader::new(table, &**self.context.session.instance.tables.store())?;
        readers.push((table.oid, reader.clone()));
        Ok(reader)
    }

    /// Holds memory until the statement ends.
    pub fn keep(&self, charge: Charge) {
        if !charge.is_negligible() {
            self.charges.lock().push(charge);
        }
    }

    pub fn step(&self, number: usize) -> Option<Arc<Spool>> {
        self.steps.lock().get(number).cloned()
    }

    pub fn add_step(&self, rows: Spool) {
        self.steps.lock().push(Arc::new(rows));
    }

    /// Runs `work` unless it handles more than `rows` rows, in which case it is stopped.
    pub fn within_budget<T>(&self, rows: i64, work: impl FnOnce() -> T) -> Option<T> {
        self.budget.store(rows, Ordering::Relaxed);
        let result = work();
        (self.budget.swap(i64::MAX, Ordering::Relaxed) >= 0).then_some(result)
    }

    /// Falls by the number of rows that are handled.
    pub fn budget(&self) -> i64 {
        self.budget.load(Ordering::Relaxed)
    }

    /// Accounts for work, and fails if the statement should not go on.
    pub fn spend(&self, rows: usize) -> Result<()> {
        let is_over_budget = self.budget.fetch_sub(rows as i64, Ordering::Relaxed) < rows as i64;
        if is_over_budget || self.is_abandoned.load(Ordering::Relaxed) {
            return Err(SqlError::new(SqlState::QUERY_CANCELED, "the query was abandoned"));
        }
        self.context.session.interrupt.check()
    }

    /// Gives up work that has a budget, before it would block.
    pub fn refuse_if_budgeted(&self) -> Result<()> {
        let budget = self.budget.load(Ordering::Relaxed);
        self.spend(if budget < i64::MAX / 2 { budget.max(0) as usize + 1 } else { 0 })
    }

    /// Stops its background work, since nobody will read the result.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn read<T>(&self, read: impl Future<Output = bennu_kv::Result<T>>) -> Result<T> {
        if let Some(error) = self.outage.get() {
            return Err(store_error(Error::clone(error)));
        }
        self.context.wait(read)?.map_err(|error| {
            if let Error::Unavailable { .. } = error {
                self.outage.get_or_init(|| Box::new(error.clone()));
            }
            store_error(error)
        })
    }

    pub fn warn_once(&self, message: String) {
        let mut warnings = self.warnings.lock();
        if !warnings.contains(&message) {
            self.context.session.notify(Notice::warning(SqlState::WARNING, &message));
            warnings.push(message);
        }
    }

    pub fn pay(&self, subquery: usize, cost: f64) {
        slot_of(&mut self.accounts.lock(), subquery).0 += cost;
    }

    /// Whether a subquery's runs have cost more than `price`, which is asked once, after the first.
    pub fn has_paid(&self, subquery: usize, price: impl FnOnce() -> f64) -> bool {
        let (paid, known) = *slot_of(&mut self.accounts.lock(), subquery);
        let ask = || {
            let price = price();
            *slot_of(&mut self.accounts.lock(), subquery).1.get_or_insert(price)
        };
        paid > 0.0 && paid > known.unwrap_or_else(ask)
    }

    pub fn answer_once(
        &self,
        number: usize,
        run: impl FnOnce() -> Result<Answer>,
    ) -> Result<Answer> {
        let slot = slot_of(&mut self.answers.lock(), number).clone();
        // The thread that holds the slot may need this one's runtime to finish.
        let mut known =
            slot.try_lock().unwrap_or_else(|| tokio::task::block_in_place(|| slot.lock()));
        let answer = known.take().unwrap_or_else(run);
        let was_stopped =
            answer.as_ref().is_err_and(|error| error.state == SqlState::QUERY_CANCELED);
        *known = (!was_stopped).then(|| answer.clone());
        answer
    }
}

/// The current value of every variable, on one thread.
#[derive(Clone)]
pub(crate) struct Frame {
    pub execution: Arc<Execution>,
    values: Vec<Value>,
    work_tables: Vec<Option<Arc<Spool>>>,
    /// Each subquery's last answer, with the values of its outer variables at the time.
    answers: Vec<Option<(Vec<Value>, Answer)>>,
    rows_unspent: usize,
}

impl Frame {
    pub fn new(execution: Arc<Execution>, variables: usize) -> Self {
        let values = vec![Value::Null; variables];
        Self { execution, values, work_tables: Vec::new(), answers: Vec::new(), rows_unspent: 0 }
    }

    #[inline]
    pub fn get(&self, variable: Variable) -> &Value {
        &self.values[variable.slot]
    }

    #[inline]
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.values[variable.slot] = value;
    }

    #[inline]
    pub fn load(&mut self, variables: &[Variable], row: &[Value]) {
        for (variable, value) in variables.iter().zip(row) {
            self.values[variable.slot].clone_from(value);
        }
    }

    pub fn row<'a>(&'a self, variables: &'a [Variable]) -> impl Iterator<Item = Value> + 'a {
        variables.iter().map(|&variable| self.get(variable).clone())
    }

    pub fn set_null(&mut self, variables: &[Variable]) {
        variables.iter().for_each(|&variable| self.set(variable, Value::Null));
    }

    pub fn work_table(&self, number: usize) -> Option<Arc<Spool>> {
        self.work_tables.get(number).cloned().flatten()
    }

    pub fn set_work_table(&mut self, number: usize, rows: Spool) {
        *slot_of(&mut self.work_tables, number) = Some(Arc::new(rows));
    }

    /// Counts a row that no scan has accounted for.
    #[inline]
    pub fn tick(&mut self) -> Result<()> {
        self.rows_unspent += 1;
        if self.rows_unspent < 256 {
            return Ok(());
        }
        self.execution.spend(std::mem::take(&mut self.rows_unspent))
    }
}

impl Scope for Frame {
    #[inline]
    fn variable(&self, slot: usize) -> &Value {
        &self.values[slot]
    }

    #[inline]
    fn parameter(&self, position: usize) -> &Value {
        &self.execution.parameters[position]
    }

    fn environment(&self) -> &dyn Environment {
        &*self.execution.context
    }

    fn cell(&self, CellRead { table, column }: &CellRead, arguments: &[Value]) -> Result<Value> {
        let (key, time) = arguments.split_at(table.key.len());
        if key.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let (row, Execution { context, reader, .. }) =
            (Layout::of_table(table).row_key(key), &*self.execution);
        match time {
            [Value::TimestampTz(time)] => {
                context.wait(column.read_as_of(&**reader, &row, *time))?
            }
            _ => context.wait(column.read(&**reader, &row))?,
        }
    }

    fn answer(&mut self, subquery: &Subquery) -> Result<Answer> {
        if let Some(Some((outer, answer))) = self.answers.get(subquery.number)
            && outer
                .iter()
                .zip(&subquery.outer)
                .all(|(then, &now)| then.is_identical(self.get(now)))
        {
            return Ok(answer.clone());
        }
        let answer = if subquery.outer.is_empty() {
            self.execution.clone().answer_once(subquery.number, || rows::answer(subquery, self))?
        } else {
            rows::answer(subquery, self)?
        };
        if subquery.outer.is_empty() || !subquery.is_volatile {
            let outer = self.row(&subquery.outer).collect();
            *slot_of(&mut self.answers, subquery.number) = Some((outer, answer.clone()));
        }
        Ok(answer)
    }
}

fn slot_of<T: Default>(slots: &mut Vec<T>, number: usize) -> &mut T {
    if slots.len() <= number {
        slots.resize_with(number + 1, T::default);
    }
    &mut slots[number]
}
