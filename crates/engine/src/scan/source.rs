//! One layer's part in a scan: the blocks of a span, one at a time, in either direction.

use std::ops::{Bound, Range};

use bennu_kv::{ColumnId, Direction, Result, Span};

use crate::{
    block::{BlockBuilder, Caching, OpenBlock, compare, fetch},
    level::{Level, Position},
    memtable::{Entry, Rows},
    tree::Content,
};

/// What stays the same for all sources of a scan.
pub struct Request {
    pub direction: Direction,
    pub caching: Caching,
    /// The cells to take from the rows of memtables, sorted. `None` takes all, and the versions.
    pub columns: Option<Vec<ColumnId>>,
}

impl Request {
    /// For rewriting rows elsewhere.
    pub const WHOLE_ROWS: Self =
        Self { direction: Direction::Forward, caching: Caching::Bypass, columns: None };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NotBegun,
    /// Further blocks may have rows of the span.
    Going,
    Done,
}

pub struct Source {
    content: Content,
    /// What a memtable has of later versions is passed over.
    version: u64,
    pub block: Option<OpenBlock>,
    /// Which block of a level that is.
    position: Option<Position>,
    /// The rows of the block that lie in the span and have not been consumed.
    pub rows: Range<usize>,
    progress: Progress,
}

impl Source {
    pub fn new(content: Content, version: u64) -> Self {
        Self { content, version, block: None, position: None, rows: 0..0, progress: Progress::Done }
    }

    pub fn begin_span(&mut self) {
        (self.rows, self.progress) = (0..0, Progress::NotBegun);
    }

    /// Whether the span has no rows here beyond those at hand.
    pub fn is_on_last_block(&self) -> bool {
        self.progress == Progress::Done
    }

    /// Sees to it that rows are at hand, if the span has any more. A memtable yields `step`.
    #[inline]
    pub fn fill(&mut self, span: &Span, step: usize, request: &Request) -> Result<()> {
        while self.rows.is_empty() && self.progress != Progress::Done {
            match &self.content {
                Content::Memory(memtable) => {
                    let (block, has_more) = self.copy_rows(&memtable.read(), span, step, request);
                    self.progress = if has_more { Progress::Going } else { Progress::Done };
                    self.rows = 0..block.as_ref().map_or(0, |block| block.rows);
                    self.block = block;
                }
                Content::Runs(level) => {
                    let next = match request.direction {
                        Direction::Forward => self.next_forward(level, span)?,
                        Direction::Reverse => self.next_in_reverse(level, span)?,
                    };
                    let Some(position) = next else {
                        self.progress = Progress::Done;
                        break;
                    };
                    let block = match self.block.take() {
                        Some(block) if self.position == next => block,
                        _ => level.open(position, request.caching)?,
                    };
                    let start = block.count_before(&span.start)?;
                    let end =
                        span.end.as_ref().map_or(Ok(block.rows), |end| block.count_before(end))?;
                    let is_last = match request.direction {
                        Direction::Forward => {
                            end < block.rows || block.last_key() == level.last_key()
                        }
                        Direction::Reverse => compare(block.first_key(), &span.start).is_le(),
                    };
                    self.progress = if is_last { Progress::Done } else { Progress::Going };
                    (self.block, self.position, self.rows) = (Some(block), next, start..end);
                }
            }
        }
        Ok(())
    }

    fn current_position(&self) -> Option<Position> {
        self.position.filter(|_| self.progress == Progress::Going)
    }

    fn next_forward(&self, level: &Level, span: &Span) -> Result<Option<Position>> {
        let number = match self.current_position() {
            None => level.run_reaching(&span.start),
            Some(position) if position == level.last_block_of(position.run)? => position.run + 1,
            Some(position) => return Ok(Some(Position { block: position.block + 1, ..position })),
        };
        let Some(run) =
            level.runs().get(number).filter(|run| !span.ends_before(&run.summary.first))
        else {
            return Ok(None);
        };
        let is_inside = compare(&run.summary.first, &span.start).is_lt();
        let block = if is_inside { run.index()?.last_keys.count_before(&span.start) } else { 0 };
        Ok(Some(Position { run: number, block }))
    }

    fn next_in_reverse(&self, level: &Level, span: &Span) -> Result<Option<Position>> {
        let runs_before = match (self.current_position(), &span.end) {
            (Some(Position { run, block: 0 }), _) => run,
            (Some(position), _) => {
                return Ok(Some(Position { block: position.block - 1, ..position }));
            }
            (None, None) => level.runs().len(),
            (None, Some(end)) => match level.block_for(end)? {
                None => level.run_reaching(end),
                position => return Ok(position),
            },
        };
        let run = runs_before.checked_sub(1);
        let run = run.filter(|&run| compare(&level.runs()[run].summary.last, &span.start).is_ge());
        run.map(|run| level.last_block_of(run)).transpose()
    }

    /// The next rows of a memtable as a block, and whether more follow.
    fn copy_rows(
        &self,
        rows: &Rows,
        span: &Span,
        step: usize,
        request: &Request,
    ) -> (Option<OpenBlock>, bool) {
        /// Bounds both the block and the time for which the memtable is locked.
        const MAX_BYTES: usize = 256 << 10;
        let previous = self.block.as_ref().filter(|_| self.progress == Progress::Going);
        let (mut start, mut end) = (Bound::Included(&*span.start), span.end.as_deref());
        match (previous, request.direction) {
            (None, _) => {}
            (Some(block), Direction::Forward) => start = Bound::Excluded(block.last_key()),
            (Some(block), Direction::Reverse) => end = Some(block.first_key()),
        }
        let mut range = rows.range(start, end, self.version);
        let mut next = || match request.direction {
            Direction::Forward => range.next(),
            Direction::Reverse => range.next_back(),
        };
        let (mut entries, mut bytes) = (Vec::<(&[u8], &Entry)>::new(), 0);
        let has_more = loop {
            let Some((key, entry)) = next() else { break false };
            if entries.len() == step || bytes >= MAX_BYTES {
                break true;
            }
            bytes += key.len() + entry.row().unwrap_or_default().bytes().len();
            entries.push((key, entry));
        };
        if entries.is_empty() {
            return (None, false);
        }
        if request.direction == Direction::Reverse {
            entries.reverse();
        }
        fetch(entries.iter().map(|(_, entry)| entry.row().unwrap_or_default().bytes()));
        let mut builder = BlockBuilder::default();
        for (key, entry) in entries {
            let Some(mut wanted) = request.columns.as_deref() else {
                builder.push(key, entry.version, entry.row());
                continue;
            };
            let cells = entry.row().map(|row| {
                let cells = row.cells().map_while(|cell| {
                    while *wanted.first()? < cell.0 {
                        wanted = &wanted[1..];
                    }
                    Some((wanted[0] == cell.0).then_some(cell))
                });
                cells.flatten()
            });
            builder.push_cells(key, cells);
        }
        (Some(OpenBlock::in_memory(builder.into_block())), has_more)
    }
}
