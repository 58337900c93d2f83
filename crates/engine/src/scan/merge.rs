//! Combines the layers of a space into one sequence of rows, a window of keys at a time.
//!
//! A window ends where the first of the sources' current blocks does. If only one source has rows
//! in it, its keys are never looked at. Otherwise the keys of the smaller parts are looked up in
//! the largest, whose selection mask loses the rows that they supersede, whether or not the newer
//! rows pass the filter. Cells are not touched until the caller gathers them.

use std::ops::Range;

use bennu_kv::{Direction, Filter, Result, Span};
use smallvec::SmallVec;

use super::source::{Request, Source};
use crate::block::{Mask, OpenBlock, Picked, compare};

/// Which of the rows that no newer layer supersedes are wanted.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Live(Option<&'a Filter>),
    TombstonesToo,
}

pub struct Merge {
    /// Newest first.
    sources: SmallVec<[Source; 3]>,
    pub request: Request,
    picks: Picks,
}

/// The wanted rows of the current window, in the order of the scan.
#[derive(Default)]
struct Picks {
    rows: Vec<u16>,
    /// A source, and how many of the next `rows` are its.
    stretches: SmallVec<[(usize, usize); 4]>,
    next_row: usize,
    next_stretch: usize,
}

impl Picks {
    /// Gives the rows from `start` on to a source.
    #[inline]
    fn end_stretch(&mut self, source: usize, start: usize) {
        let count = self.rows.len() - start;
        match self.stretches.last_mut() {
            Some((last, length)) if *last == source => *length += count,
            _ if count == 0 => {}
            _ => self.stretches.push((source, count)),
        }
    }

    #[inline]
    fn add(&mut self, part: &Part<'_>, rows: Range<usize>) {
        let start = self.rows.len();
        part.wanted.list(&rows, &mut self.rows);
        self.end_stretch(part.source, start);
    }
}

/// Sources by number, each with its rows of a window.
type Taken = SmallVec<[(usize, Range<usize>); 4]>;

/// The rows that one source has in the window.
struct Part<'a> {
    source: usize,
    block: &'a OpenBlock,
    rows: Range<usize>,
    wanted: Mask,
    /// False if the block's header ruled it out.
    is_examined: bool,
}

/// What the making of one window took.
pub struct Effort {
    /// Rows of all sources, dead or alive.
    pub rows: usize,
    pub live_rows_examined: usize,
}

impl Merge {
    pub fn new(sources: impl Iterator<Item = Source>, request: Request) -> Self {
        Self { sources: sources.collect(), request, picks: Picks::default() }
    }

    pub fn begin_span(&mut self) {
        self.sources.iter_mut().for_each(Source::begin_span);
    }

    /// The next rows of the window, about a block's worth at most, unless it is used up.
    #[inline]
    pub fn take(&mut self, max_rows: usize) -> Option<Picked<'_>> {
        /// Fewer stretches than this are faster copied one by one.
        const MANY: usize = 12;
        /// Bounds the bytes of one take, even if each block has one huge row among small ones.
        const MAX_MIXED_SOURCES: usize = 64;
        let Picks { rows, stretches, next_row, next_stretch } = &mut self.picks;
        let (rows, sources) = (&*rows, &self.sources);
        let is_mixed = max_rows.min(stretches.len() - *next_stretch) >= MANY
            && sources.len() <= MAX_MIXED_SOURCES;
        let mut next = |max_rows: usize| {
            let (source, left) = stretches.get_mut(*next_stretch)?;
            let count = max_rows.min(*left);
            *left -= count;
            *next_stretch += usize::from(*left == 0);
            *next_row += count;
            Some((sources[*source].block.as_ref()?, &rows[*next_row - count..*next_row]))
        };
        if !is_mixed {
            return next(max_rows).map(|(block, rows)| Picked::One(block, rows));
        }
        let (mut taken, mut rows_left, mut blocks_worth) = (Vec::new(), max_rows, 0.0);
        while rows_left > 0
            && blocks_worth < 1.5
            && let Some((block, rows)) = next(rows_left)
        {
            rows_left -= rows.len();
            blocks_worth += rows.len() as f32 / block.rows as f32;
            taken.push((block, rows));
        }
        Some(Picked::mix(&taken))
    }

    /// Makes the next window, of at most `step` rows from each source, or finds the span's end.
    pub fn advance(
        &mut self,
        span: &Span,
        step: usize,
        wanted: Wanted<'_>,
    ) -> Result<Option<Effort>> {
        for source in &mut self.sources {
            source.fill(span, step, &self.request)?;
        }
        let taken = self.consume_window(step)?;
        if taken.is_empty() {
            return Ok(None);
        }
        let rows = taken.iter().map(|(_, rows)| rows.len()).sum();

        let mut parts = SmallVec::<[Part<'_>; 2]>::new();
        for (source, rows) in taken {
            let Some(block) = &self.sources[source].block else { continue };
            let (mask, is_examined) = match wanted {
                Wanted::TombstonesToo => (Mask::of(&rows), true),
                Wanted::Live(None) => (block.live(&rows), true),
                Wanted::Live(Some(filter)) if block.may_match(filter) => {
                    let mut mask = block.live(&rows);
                    block.retain(filter, &rows, &mut mask)?;
                    (mask, true)
                }
                Wanted::Live(Some(_)) => (Mask::default(), false),
            };
            parts.push(Part { source, block, rows, wanted: mask, is_examined });
        }
        // What is ruled out matters only for what it supersedes.
        while parts.last().is_some_and(|part| !part.is_examined) {
            parts.pop();
        }

        let picks = &mut self.picks;
        picks.rows.clear();
        picks.rows.reserve(rows);
        picks.stretches.clear();
        (picks.next_row, picks.next_stretch) = (0, 0);
        let live_rows_examined = match &mut *parts {
            [] => 0,
            [part] => {
                picks.add(part, part.rows.clone());
                part.block.count_live(&part.rows)
            }
            parts => interleave(parts, picks)?,
        };
        if self.request.direction == Direction::Reverse {
            picks.rows.reverse();
            picks.stretches.reverse();
        }
        Ok(Some(Effort { rows, live_rows_examined }))
    }

    /// Takes from each source its rows of the next window.
    fn consume_window(&mut self, step: usize) -> Result<Taken> {
        let is_forward = self.request.direction == Direction::Forward;
        let active = || {
            let sources = self.sources.iter().enumerate().filter(|(_, s)| !s.rows.is_empty());
            sources.filter_map(|(index, source)| Some((index, source, source.block.as_ref()?)))
        };
        let is_alone = active().nth(1).is_none();
        let mut edge: Option<&[u8]> = None;
        for (_, source, block) in active().filter(|_| !is_alone) {
            let rows = &source.rows;
            if rows.len() > step || !source.is_on_last_block() {
                let count = rows.len().min(step);
                let key = block.key(if is_forward {
                    rows.start + count - 1
                } else {
                    rows.end - count
                })?;
                if edge.is_none_or(|edge| compare(key, edge).is_lt() == is_forward) {
                    edge = Some(key);
                }
            }
        }
        let mut taken = Taken::new();
        for (index, source, block) in active() {
            let Range { start, end } = source.rows;
            let rows = match (edge.map(|edge| block.position(edge)).transpose()?, is_forward) {
                (None, true) => start..end.min(start + step),
                (None, false) => start.max(end.saturating_sub(step))..end,
                (Some(Ok(row)), true) => start..end.min(row + 1),
                (Some(Err(row)), true) => start..end.min(row),
                (Some(Ok(row) | Err(row)), false) => start.max(row)..end,
            };
            if !rows.is_empty() {
                taken.push((index, rows));
            }
        }
        for (index, rows) in &taken {
            let left = &mut self.sources[*index].rows;
            *left = if is_forward { rows.end..left.end } else { left.start..rows.start };
        }
        Ok(taken)
    }
}

/// Picks the wanted rows of several parts in rising order, and counts the live rows examined.
fn interleave(parts: &mut [Part<'_>], picks: &mut Picks) -> Result<usize> {
    let largest = (0..parts.len()).max_by_key(|&index| parts[index].rows.len()).unwrap_or(0);
    let all_rows: usize = parts.iter().map(|part| part.rows.len()).sum();
    let mut others = Vec::with_capacity(all_rows - parts[largest].rows.len());
    for (index, part) in parts.iter().enumerate().filter(|(index, _)| *index != largest) {
        let keys = part.block.keys()?;
        others.extend(part.rows.clone().map(|row| (keys.get(row), index as u32, row as u16)));
    }
    if parts.len() > 2 {
        // The sort is stable, so the newest of equal keys comes first and stays.
        others.sort_by(|a, b| compare(a.0, b.0));
        others.dedup_by(|a, b| compare(a.0, b.0).is_eq());
    }

    let (block, rows) = (parts[largest].block, parts[largest].rows.clone());
    let keys = block.keys()?;
    let (mut next_row, mut own_live, mut other_live) = (rows.start, block.count_live(&rows), 0);
    for (key, index, row) in others {
        let (index, row) = (index as usize, usize::from(row));
        let place = match keys.find(key) {
            Ok(_) if index > largest => continue,
            Ok(place) => {
                parts[largest].wanted.remove(place);
                own_live -= usize::from(!block.is_tombstone(place));
                place
            }
            Err(place) => place,
        };
        let part = &parts[index];
        other_live += usize::from(part.is_examined && !part.block.is_tombstone(row));
        if part.wanted.contains(row) {
            picks.add(&parts[largest], next_row..place);
            next_row = place;
            picks.rows.push(row as u16);
            picks.end_stretch(part.source, picks.rows.len() - 1);
        }
    }
    picks.add(&parts[largest], next_row..rows.end);
    Ok(other_live + if parts[largest].is_examined { own_live } else { 0 })
}
