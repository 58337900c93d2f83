//! The counters of the last few minutes, as the rates that the page charts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bennu_query::Counters;

pub(crate) const INTERVAL: Duration = Duration::from_secs(2);
/// Five minutes, with both ends.
const SAMPLES: usize = 151;

pub(crate) struct History {
    started: Instant,
    samples: VecDeque<(Instant, Counters)>,
}

pub(crate) struct Trend {
    pub uptime: Duration,
    /// What the points cover together.
    pub span: Duration,
    /// Oldest first.
    pub points: Vec<Point>,
}

/// One interval. All but the time are rates a second.
pub(crate) struct Point {
    pub statements: f64,
    /// In seconds; zero if there was no statement.
    pub mean_time: f64,
    pub rows_read: f64,
    pub rows_written: f64,
}

impl History {
    pub fn new() -> Self {
        Self { started: Instant::now(), samples: VecDeque::with_capacity(SAMPLES) }
    }

    pub fn add(&mut self, counters: Counters) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back((Instant::now(), counters));
    }

    pub fn trend(&self) -> Trend {
        let ends = self.samples.front().zip(self.samples.back());
        let intervals = self.samples.iter().zip(self.samples.iter().skip(1));
        let points = intervals.map(|((start, before), (end, after))| {
            let seconds = (*end - *start).max(Duration::from_millis(1)).as_secs_f64();
            let growth = |count: fn(&Counters) -> u64| (count(after) - count(before)) as f64;
            let statements = growth(|it| it.statements.count());
            let time = after.statements.total - before.statements.total;
            let written = growth(|it| it.writes.inserted + it.writes.updated + it.writes.deleted);
            Point {
                statements: statements / seconds,
                mean_time: time.as_secs_f64() / statements.max(1.0),
                rows_read: growth(|it| it.rows_read) / seconds,
                rows_written: written / seconds,
            }
        });
        Trend {
            uptime: self.started.elapsed(),
            span: ends.map_or(Duration::ZERO, |(first, last)| last.0 - first.0),
            points: points.collect(),
        }
    }
}
