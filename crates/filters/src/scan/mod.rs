//! Runs a filter over rows, reading as little of them as it can.
//!
//! Each row goes through three stages. Its key is judged (`node`). Filters that judge a row by its
//! contents read what they need (`prepare`). Then one pass over its cells gives the result (`pass`).
//! Before every read, the filter is asked how far ahead the next cell of interest is (`reach`).
//!
//! Invariant: judging alone decides the result. It is right whether or not a seek was taken.

mod counter;
mod custom;
mod leaves;
mod node;
mod pass;
mod prepare;
mod reach;

use bennu_kv::Span;

use crate::{Cell, Filter, Rows};
use node::Node;
use pass::{Pass, Reader};
use reach::{Next, RowCursor};

/// How a [`Scanner`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Whether rows come in descending order. A row's cells always ascend.
    pub is_reverse: bool,
    /// Whether to skip ahead and stop early. The result is the same either way.
    pub seeks: bool,
    /// The most versions of a column to return, of those that the filter keeps.
    pub versions: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { is_reverse: false, seeks: true, versions: 1 }
    }
}

/// What [`Scanner::step`] came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The next cell of the result.
    Cell(Cell),
    /// A bounded amount of work found no cell. Call again, or cancel.
    Pause,
    /// The result is complete.
    End,
}

/// The cells that a filter keeps of some [`Rows`], one at a time.
pub struct Scanner<R: Rows> {
    reader: Reader<R>,
    root: Node,
    options: Options,
    stage: Stage,
    /// The number of the column that last gave a cell, and how many versions it has given.
    given: (u64, usize),
}

enum Stage {
    Start,
    Preparing,
    Reading(Pass),
    RowEnded,
    Ended,
}

impl<R: Rows> Scanner<R> {
    /// Reads nothing yet. Without a filter, every cell is kept.
    pub fn new(rows: R, filter: Option<&Filter>, options: Options) -> Self {
        let root = filter.map_or_else(Node::everything, |f| Node::new(&f.0, options.is_reverse));
        let reader = Reader::new(rows, options.seeks, root.traits.size);
        Self { reader, root, options, stage: Stage::Start, given: (0, 0) }
    }

    /// Goes on to the next cell. After an error, the scan must not be used again.
    pub fn step(&mut self) -> Result<Step, R::Error> {
        self.reader.resume();
        loop {
            match &mut self.stage {
                Stage::Ended => return Ok(Step::End),
                _ if self.reader.must_pause() => return Ok(Step::Pause),
                Stage::Start | Stage::RowEnded => self.stage = self.next_row()?,
                Stage::Preparing => {
                    if self.root.prepare(true, &mut self.reader)?.is_pending() {
                        return Ok(Step::Pause);
                    }
                    self.stage = Stage::Reading(Pass::new(self.root.traits.stops_short));
                    self.given = (0, 0);
                }
                Stage::Reading(pass) => match pass.next(&mut self.reader, Some(&self.root))? {
                    Some((cell, column)) => {
                        if let Some(cell) = self.keep(cell, column) {
                            return Ok(Step::Cell(cell));
                        }
                    }
                    None => self.stage = Stage::RowEnded,
                },
            }
        }
    }

    /// The key of the row of the cell that [`step`](Self::step) has just given.
    pub fn key(&self) -> &[u8] {
        &self.reader.key
    }

    /// What the scan reads from.
    pub fn rows(&self) -> &R {
        &self.reader.rows
    }

    fn next_row(&mut self) -> Result<Stage, R::Error> {
        let seek = match self.next_row_of_interest() {
            Next::Here => None,
            Next::At(key) => Some(key),
            Next::Never => return Ok(Stage::Ended),
        };
        if !self.reader.next_row(seek.as_deref())? {
            return Ok(Stage::Ended);
        }
        self.root.begin_row(&self.reader.key);
        Ok(Stage::Preparing)
    }

    fn next_row_of_interest(&self) -> Next<Vec<u8>> {
        if !self.options.seeks {
            return Next::Here;
        }
        let last_key = matches!(self.stage, Stage::RowEnded).then(|| self.key());
        let cursor = match self.options.is_reverse {
            true => RowCursor::Below(last_key),
            false => RowCursor::From(last_key.map_or_else(Vec::new, Span::after)),
        };
        let reach = self.root.reach_rows(&cursor, Next::Here);
        if reach.kept == Next::Never { Next::Never } else { reach.first() }
    }

    fn keep(&mut self, mut cell: Cell, column: u64) -> Option<Cell> {
        let shown = self.root.judge(self.reader.seen(&cell, column), true)?;
        let versions = if self.given.0 == column { self.given.1 + 1 } else { 1 };
        self.given = (column, versions);
        (versions <= self.options.versions).then(|| {
            shown.apply(&mut cell.value);
            cell
        })
    }
}
