//! The positions of sequences, which ignore rollback.
//!
//! No value is handed out until the store durably holds a position at or past it, so none is handed
//! out twice, even across a crash. Positions are stored some way ahead, further the faster a
//! sequence is used; a crash skips what was reserved, and a clean stop gives it back.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bennu_kv::Store;
use bennu_types::{Result, SqlError, SqlState};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, sync::OwnedMutexGuard};

use crate::{
    Catalog, Object, Oid, Sequence,
    catalog::stored::{self, COUNTERS},
    error::FromStore,
    run_to_end::RunToEnd,
};

const SMALLEST_RESERVATION: u64 = 32;
const LARGEST_RESERVATION: u64 = 1 << 18;
/// A reservation used up within this time is followed by a larger one.
const BRISK: Duration = Duration::from_secs(1);

/// What PostgreSQL shows as `last_value` and `is_called`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub value: i64,
    /// Whether `value` has been handed out.
    pub called: bool,
}

/// A call is ready at its first poll unless it has to write, or to wait for another's write.
#[derive(Clone)]
pub struct Sequences(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    runtime: Handle,
    counters: RwLock<HashMap<Oid, Arc<Counter>>>,
}

struct Counter {
    /// Never held across a write. There is no reservation during one, so it stands still.
    state: Mutex<State>,
    /// Held until a write has ended, even if nobody waits for it, so that none overtakes another.
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct State {
    position: Position,
    reservation: Option<Reservation>,
}

struct Reservation {
    /// The increment and bounds under which the stored position is `left` values ahead.
    steps: (i64, i64, i64),
    left: u64,
    size: u64,
    made: Instant,
}

impl Sequences {
    /// Also deletes the counters that no sequence uses, before their ids can be given out again.
    /// Where there is no room for that, it raises `next_oid` past them.
    pub(crate) async fn open(
        store: Arc<dyn Store>,
        catalog: &Catalog,
        next_oid: &mut u32,
    ) -> Result<Self> {
        let mut unused = HashMap::<Oid, Position>::default();
        if !store.is_read_only() {
            let reader = store.reader(&store.snapshot());
            unused.extend(stored::read_all(&*reader, COUNTERS).await?);
        }
        let mut counters = HashMap::default();
        for object in catalog.objects() {
            if let Object::Sequence(sequence) = object
                && let Some(position) = unused.remove(&sequence.counter.id)
            {
                counters.insert(sequence.counter.id, Counter::at(position));
            }
        }
        let shared = Shared { store, runtime: Handle::current(), counters: RwLock::new(counters) };
        match shared.store_all(unused.keys().map(|&id| (id, None)).collect()).await {
            Err(error) if error.state == SqlState::DISK_FULL => {
                *next_oid = unused.keys().map(|id| id.0 + 1).fold(*next_oid, u32::max);
            }
            outcome => outcome?,
        }
        Ok(Self(Arc::new(shared)))
    }

    /// `nextval`.
    pub async fn next(&self, sequence: &Sequence) -> Result<i64> {
        self.take(sequence, 1).await.map(|(value, _)| value)
    }

    /// The first and the last of `count` successive values, or none if they do not all fit.
    pub async fn take(&self, sequence: &Sequence, count: i64) -> Result<(i64, i64)> {
        let counter = self.counter(sequence);
        let (values, is_taken) = counter.state.lock().take_if_reserved(sequence, count)?;
        if is_taken {
            return Ok(values);
        }
        Box::pin(self.reserve_and_take(&counter, sequence, count)).await
    }

    async fn reserve_and_take(
        &self,
        counter: &Arc<Counter>,
        sequence: &Sequence,
        count: i64,
    ) -> Result<(i64, i64)> {
        let turn = counter.turn.clone().lock_owned().await;
        let ((first, value), size) = {
            let mut state = counter.state.lock();
            let (values, is_taken) = state.take_if_reserved(sequence, count)?;
            if is_taken {
                return Ok(values);
            }
            let size = match state.reservation.take() {
                Some(last) if last.made.elapsed() < BRISK => last.size * 4,
                _ => SMALLEST_RESERVATION,
            };
            (values, size.min(LARGEST_RESERVATION))
        };
        let (left, last) = reach(sequence, value, size);
        let reservation = Reservation { steps: steps(sequence), left, size, made: Instant::now() };
        let next =
            State { position: Position { value, called: true }, reservation: Some(reservation) };
        let stored = Position { value: last, called: true };
        self.store(sequence, counter, turn, stored, next).await.map(|()| (first, value))
    }

    /// `setval`.
    pub async fn set(&self, sequence: &Sequence, value: i64, called: bool) -> Result<()> {
        let Sequence { name, minimum, maximum, .. } = sequence;
        if !(*minimum..=*maximum).contains(&value) {
            let message = format!(
                "setval: value {value} is out of bounds for sequence \"{name}\" ({minimum}..{maximum})"
            );
            return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
        }
        let (counter, position) = (self.counter(sequence), Position { value, called });
        let turn = counter.turn.clone().lock_owned().await;
        counter.state.lock().reservation = None;
        self.store(sequence, &counter, turn, position, State { position, reservation: None }).await
    }

    /// On a store that another process writes, it is as far ahead as that has reserved.
    pub async fn position(&self, sequence: &Sequence) -> Result<Position> {
        let store = &self.0.store;
        if !store.is_read_only() {
            return Ok(self.counter(sequence).state.lock().position);
        }
        let reader = store.reader(&store.snapshot());
        let stored = stored::read(&*reader, COUNTERS, sequence.counter.id).await?;
        Ok(stored.unwrap_or(Position::first(sequence)))
    }

    /// The exact position of each counter that this process has used or found stored.
    pub(crate) fn positions(&self) -> HashMap<Oid, Position> {
        let counters = self.0.counters.read();
        counters.iter().map(|(&id, counter)| (id, counter.state.lock().position)).collect()
    }

    /// Stores exact positions, so that the next start skips nothing. No sequence may be in use.
    pub(crate) async fn close(&self) -> Result<()> {
        let positions = self
            .0
            .counters
            .read()
            .iter()
            .filter_map(|(&id, counter)| {
                let mut state = counter.state.lock();
                state.reservation.take().map(|_| (id, Some(state.position)))
            })
            .collect();
        match self.0.store_all(positions).await {
            // The values that were reserved are skipped, as after a crash.
            Err(error) if error.state == SqlState::DISK_FULL => Ok(()),
            outcome => outcome,
        }
    }

    fn counter(&self, sequence: &Sequence) -> Arc<Counter> {
        let id = sequence.counter.id;
        if let Some(counter) = self.0.counters.read().get(&id) {
            return counter.clone();
        }
        let first = || Counter::at(Position::first(sequence));
        self.0.counters.write().entry(id).or_insert_with(first).clone()
    }

    /// Stores a position and then, unless that fails, gives the counter its next state.
    fn store(
        &self,
        sequence: &Sequence,
        counter: &Arc<Counter>,
        turn: OwnedMutexGuard<()>,
        position: Position,
        next: State,
    ) -> RunToEnd<'_> {
        let (shared, counter, id) = (self.0.clone(), counter.clone(), sequence.counter.id);
        let work = async move {
            let _turn = turn;
            shared.store_all(vec![(id, Some(position))]).await?;
            *counter.state.lock() = next;
            Ok(())
        };
        RunToEnd::new(Box::pin(work), &self.0.runtime)
    }
}

impl Shared {
    async fn store_all(&self, positions: Vec<(Oid, Option<Position>)>) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let mut draft = self.store.draft();
        for (id, position) in positions {
            stored::write(&mut *draft, COUNTERS, id, position.as_ref())?;
        }
        draft.commit().await.or_sql().map(drop)
    }
}

impl Position {
    fn first(sequence: &Sequence) -> Self {
        Self { value: sequence.counter.first, called: false }
    }
}

impl Counter {
    fn at(position: Position) -> Arc<Self> {
        let state = Mutex::new(State { position, reservation: None });
        Arc::new(Self { state, turn: Arc::default() })
    }
}

impl State {
    /// The first and the last of the next `count` values, and whether they have been taken.
    fn take_if_reserved(&mut self, sequence: &Sequence, count: i64) -> Result<((i64, i64), bool)> {
        let first = following(sequence, self.position)?;
        let value = if count > 1 { last_of(sequence, first, count)? } else { first };
        let count = count.max(1).unsigned_abs();
        match &mut self.reservation {
            Some(reserved) if reserved.left >= count && reserved.steps == steps(sequence) => {
                reserved.left -= count;
                self.position = Position { value, called: true };
                Ok(((first, value), true))
            }
            _ => Ok(((first, value), false)),
        }
    }
}

fn steps(sequence: &Sequence) -> (i64, i64, i64) {
    (sequence.increment, sequence.minimum, sequence.maximum)
}

fn following(sequence: &Sequence, position: Position) -> Result<i64> {
    let Sequence { name, increment, minimum, maximum, cycle, .. } = sequence;
    if !position.called {
        return Ok(position.value);
    }
    let (end, limit, restart) =
        if *increment > 0 { ("maximum", maximum, minimum) } else { ("minimum", minimum, maximum) };
    match position.value.checked_add(*increment) {
        Some(value) if value == *limit || (value < *limit) == (*increment > 0) => Ok(value),
        _ if *cycle => Ok(*restart),
        _ => Err(SqlError::new(
            SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
            format!("nextval: reached {end} value of sequence \"{name}\" ({limit})"),
        )),
    }
}

fn last_of(sequence: &Sequence, first: i64, count: i64) -> Result<i64> {
    let Sequence { name, increment, minimum, maximum, cycle, .. } = sequence;
    if *cycle {
        let message =
            format!("cannot take several values at once from cycling sequence \"{name}\"");
        return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
    }
    let last = i128::from(first) + i128::from(count - 1) * i128::from(*increment);
    i64::try_from(last).ok().filter(|last| (minimum..=maximum).contains(&last)).ok_or_else(|| {
        let message = format!("sequence \"{name}\" has fewer than {count} values left");
        SqlError::new(SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED, message)
    })
}

/// How many steps past `value` to reserve, and the value that they reach. Past the smallest
/// reservation it takes a small share of what is left, so that a crash cannot exhaust a sequence.
fn reach(sequence: &Sequence, value: i64, wanted: u64) -> (u64, i64) {
    let limit = if sequence.increment > 0 { sequence.maximum } else { sequence.minimum };
    let increment = i128::from(sequence.increment);
    let room = (i128::from(limit) - i128::from(value)).checked_div(increment).unwrap_or(0).max(0);
    let steps = room.min(i128::from(wanted)).min((room / 64).max(SMALLEST_RESERVATION.into()));
    (steps as u64, (i128::from(value) + steps * increment) as i64)
}
