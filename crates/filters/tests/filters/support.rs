//! Rows in memory that count what is read from them, and seeds for the random tests.

use bennu_filters::{Cell, Filter, Options, Rows, Scanner, Step};
use bennu_kv::Span;
use std::convert::Infallible;

pub type Row = (Vec<u8>, Vec<Cell>);

/// `usual` seeds times the `EFFORT` in the environment, or only its `SEED`.
pub fn seeds(usual: u64) -> Vec<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    match number("SEED") {
        Some(seed) => vec![seed],
        None => (0..usual * number("EFFORT").unwrap_or(1)).collect(),
    }
}

pub fn cell(family: &str, qualifier: &str, version: u64, value: impl Into<Vec<u8>>) -> Cell {
    Cell { family: family.into(), qualifier: qualifier.into(), version, value: value.into() }
}

pub fn parse(text: &str) -> Filter {
    Filter::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub struct Memory<'a> {
    /// The rows to come, with the next one last.
    ahead: Vec<&'a Row>,
    current: &'a [Cell],
    is_reverse: bool,
    rows_read: usize,
    cells_read: usize,
}

impl Rows for Memory<'_> {
    type Error = Infallible;

    fn next_row(&mut self, seek: Option<&[u8]>) -> Result<Option<Vec<u8>>, Infallible> {
        assert!(seek.is_none() || !self.is_reverse);
        let mut rows = std::iter::from_fn(|| self.ahead.pop());
        Ok(rows.find(|(key, _)| seek.is_none_or(|seek| **key >= *seek)).map(|(key, cells)| {
            self.current = cells;
            self.rows_read += 1;
            key.clone()
        }))
    }

    fn cells(&mut self, family: &[u8], name: &[u8], most: usize) -> Result<Vec<Cell>, Infallible> {
        let first = self.current.partition_point(|c| (&*c.family, &*c.qualifier) < (family, name));
        let columns = self.current[first..]
            .chunk_by(|a, b| a.family == b.family && a.qualifier == b.qualifier);
        let cells: Vec<Cell> = columns.take(most).flatten().cloned().collect();
        self.cells_read += cells.len();
        Ok(cells)
    }
}

#[derive(Default)]
pub struct Outcome {
    pub cells: Vec<(Vec<u8>, Cell)>,
    pub rows_read: usize,
    pub cells_read: usize,
    pub pauses: usize,
}

pub fn run(rows: &[Row], filter: &Filter, options: Options) -> Outcome {
    run_within(rows, &[Span::all()], Some(filter), options)
}

pub fn run_within(
    rows: &[Row],
    spans: &[Span],
    filter: Option<&Filter>,
    options: Options,
) -> Outcome {
    let mut ahead: Vec<&Row> =
        rows.iter().filter(|row| Span::any_contains(spans, &row.0)).collect();
    if !options.is_reverse {
        ahead.reverse();
    }
    let is_reverse = options.is_reverse;
    let memory = Memory { ahead, current: &[], is_reverse, rows_read: 0, cells_read: 0 };
    let mut scanner = sendable(Scanner::new(memory, filter, options));
    let mut outcome = Outcome::default();
    loop {
        let Ok(step) = scanner.step();
        match step {
            Step::Cell(cell) => outcome.cells.push((scanner.key().to_vec(), cell)),
            Step::Pause => outcome.pauses += 1,
            Step::End => break,
        }
    }
    assert_eq!(scanner.step(), Ok(Step::End));
    let Memory { rows_read, cells_read, .. } = *scanner.rows();
    Outcome { rows_read, cells_read, ..outcome }
}

fn sendable<T: Send>(value: T) -> T {
    value
}
