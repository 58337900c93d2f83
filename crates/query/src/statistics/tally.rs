//! Counts that add up: a session's since they were last collected, or the whole server's.

use std::sync::Arc;
use std::time::Duration;

use bennu_table::{Oid, WriteCounts};
use bennu_types::Timestamp;
use foldhash::HashMap;

/// The longest text of a statement that is kept with its counts.
const DIGEST_BYTES: usize = 4096;

/// In microseconds: the longest time that each bucket of a histogram takes, but for the last.
pub const LATENCY_BOUNDS: [u64; 19] = [
    10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000,
    500_000, 1_000_000, 2_500_000, 10_000_000, 60_000_000,
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Latencies {
    pub buckets: [u64; LATENCY_BOUNDS.len() + 1],
    pub total: Duration,
}

/// What the server has done since it started. No reset touches these.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// Of those that succeeded.
    pub statements: Latencies,
    pub errors: u64,
    /// Of those that had something to write.
    pub commits: Latencies,
    /// Point lookups, and range, skip and full scans.
    pub scans: [u64; 4],
    pub rows_read: u64,
    pub rows_filtered: u64,
    pub writes: WriteCounts,
}

/// A statement without its constants.
#[derive(Debug)]
pub(crate) struct Digest {
    pub id: i64,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StatementKey {
    pub role: Oid,
    pub database: Oid,
    pub id: i64,
}

/// The calls of one statement. Times are in microseconds.
#[derive(Clone, Debug)]
pub(crate) struct Calls {
    pub digest: Arc<Digest>,
    pub count: u64,
    pub rows: u64,
    pub time: u64,
    squares: u128,
    /// The least and the greatest time.
    pub extremes: Option<(u64, u64)>,
    pub since: Timestamp,
    pub extremes_since: Timestamp,
    pub last: Timestamp,
}

/// Scans of an index or of a primary key or, under a table's own id, full scans of its rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scans {
    pub count: u64,
    pub read: u64,
    /// The rows that were then taken from the table.
    pub fetched: u64,
    pub last: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub scans: Scans,
    pub writes: WriteCounts,
}

/// What does not change between the full scans that one plan makes of a table.
#[derive(Debug)]
pub(crate) struct Advice {
    pub suggestion: Option<String>,
    /// The indexes that the plan could have read.
    pub indexes: Vec<Oid>,
}

/// One statement's full scans of one table.
#[derive(Clone, Debug)]
pub(crate) struct FullScans {
    pub advice: Arc<Advice>,
    pub scans: Scans,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub counters: Counters,
    pub statements: HashMap<StatementKey, Calls>,
    pub relations: HashMap<Oid, Usage>,
    /// By the table, and the statement's id.
    pub full_scans: HashMap<(Oid, i64), FullScans>,
}

impl Latencies {
    #[inline]
    pub(crate) fn note(&mut self, micros: u64) {
        self.buckets[LATENCY_BOUNDS.partition_point(|&bound| bound < micros)] += 1;
        self.total += Duration::from_micros(micros);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    fn add(&mut self, more: &Self) {
        add_each(&mut self.buckets, &more.buckets);
        self.total += more.total;
    }
}

fn add_each(sums: &mut [u64], more: &[u64]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

impl Digest {
    pub fn of(sql: &str) -> Arc<Self> {
        let bennu_syntax::NormalForm { id, text } = bennu_syntax::normal_form(sql);
        let text = text[..text.floor_char_boundary(DIGEST_BYTES)].to_owned();
        // Zero stands for none, and to a reset for all.
        Arc::new(Self { id: id.max(1).cast_signed(), text })
    }
}

impl Calls {
    pub fn new(digest: Arc<Digest>, now: Timestamp) -> Self {
        let (since, extremes_since, last) = (now, now, now);
        let (count, rows, time, squares, extremes) = (0, 0, 0, 0, None);
        Self { digest, count, rows, time, squares, extremes, since, extremes_since, last }
    }

    #[inline]
    pub fn note(&mut self, micros: u64, rows: u64, now: Timestamp) {
        self.count += 1;
        self.rows += rows;
        self.time += micros;
        self.squares += u128::from(micros).pow(2);
        self.widen((micros, micros));
        self.last = now;
    }

    fn widen(&mut self, (least, most): (u64, u64)) {
        let own = self.extremes.unwrap_or((least, most));
        self.extremes = Some((own.0.min(least), own.1.max(most)));
    }

    pub fn mean(&self) -> f64 {
        self.time as f64 / self.count as f64
    }

    pub fn deviation(&self) -> f64 {
        (self.squares as f64 / self.count as f64 - self.mean().powi(2)).max(0.0).sqrt()
    }

    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.rows += more.rows;
        self.time += more.time;
        self.squares += more.squares;
        more.extremes.into_iter().for_each(|extremes| self.widen(extremes));
        self.since = self.since.min(more.since);
        self.last = self.last.max(more.last);
    }
}

impl Scans {
    #[inline]
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.read += more.read;
        self.fetched += more.fetched;
        self.last = self.last.max(more.last);
    }
}

impl FullScans {
    fn add(&mut self, more: Self) {
        if more.scans.last >= self.scans.last {
            self.advice = more.advice;
        }
        self.scans.add(more.scans);
    }
}

impl Tally {
    pub fn entries(&self) -> usize {
        self.statements.len() + self.relations.len() + self.full_scans.len()
    }

    /// Leaves `more` empty, but with its room, so that its session need not allocate again.
    pub fn take_from(&mut self, more: &mut Tally) {
        let (own, counters) = (&mut self.counters, std::mem::take(&mut more.counters));
        own.statements.add(&counters.statements);
        own.errors += counters.errors;
        own.commits.add(&counters.commits);
        add_each(&mut own.scans, &counters.scans);
        own.rows_read += counters.rows_read;
        own.rows_filtered += counters.rows_filtered;
        own.writes += counters.writes;
        merge(&mut self.statements, &mut more.statements, Calls::add);
        merge(&mut self.full_scans, &mut more.full_scans, FullScans::add);
        merge(&mut self.relations, &mut more.relations, |own, more| {
            own.scans.add(more.scans);
            own.writes += more.writes;
        });
    }
}

fn merge<K: Eq + std::hash::Hash, V>(
    sums: &mut HashMap<K, V>,
    more: &mut HashMap<K, V>,
    add: impl Fn(&mut V, V),
) {
    for (key, more) in more.drain() {
        match sums.get_mut(&key) {
            Some(sum) => add(sum, more),
            None => _ = sums.insert(key, more),
        }
    }
}
