//! The reading that must be done before any cell of a row can be judged.
//!
//! A lookup fetches its column. SKIP makes a pass of its own, which costs a second reading of the
//! rows that it keeps but holds none of them.
//!
//! Invariant: preparing can pause and be called again, and then repeats no read.

use std::cmp::Reverse;
use std::task::Poll;

use super::custom::Custom;
use super::node::{Kind, Node};
use super::pass::{Pass, Reader};
use super::reach::{Next, Reach};
use crate::cell::Column;
use crate::tree::Shown;
use crate::{Cell, Rows};

type Progress<R> = Result<Poll<()>, <R as Rows>::Error>;

const READY: Poll<()> = Poll::Ready(());

impl Node {
    /// Unless `is_offered`, the node will be offered no cell of this row, or none that matters.
    pub fn prepare<R: Rows>(&mut self, is_offered: bool, reader: &mut Reader<R>) -> Progress<R> {
        if !self.traits.prepares {
            return Ok(READY);
        }
        let is_chain = matches!(self.kind, Kind::All(_));
        // A key may rule the row out from anywhere in the chain.
        let mut is_offered =
            is_offered && !(is_chain && self.reach_from_row_start().first() == Next::Never);
        match &mut self.kind {
            Kind::All(parts) => {
                for part in parts {
                    if part.prepare(is_offered, reader)?.is_pending() {
                        return Ok(Poll::Pending);
                    }
                    is_offered = is_offered && part.reach_from_row_start().kept != Next::Never;
                }
            }
            Kind::Any(parts) => {
                let mut is_row_kept = false;
                for part in parts {
                    let is_moot = is_row_kept && !part.traits.has_effects;
                    if part.prepare(is_offered && !is_moot, reader)?.is_pending() {
                        return Ok(Poll::Pending);
                    }
                    is_row_kept = is_row_kept || part.keeps_whole_row();
                }
            }
            Kind::Skip(skip) => return skip.prepare(is_offered, reader),
            Kind::While { inner, has_ended: false } => return inner.prepare(true, reader),
            Kind::Lookup(lookup) => lookup.prepare(is_offered, &mut reader.rows)?,
            Kind::WholeRow(whole_row) => return whole_row.prepare(is_offered, reader),
            _ => {}
        }
        Ok(READY)
    }
}

enum Stage {
    Waiting,
    Reading(Pass),
    Decided,
}

pub(super) struct Skip {
    pub inner: Node,
    stage: Stage,
    /// `None` once a cell of this row has failed.
    pub shown: Option<Shown>,
}

impl Skip {
    pub fn new(inner: Node) -> Box<Self> {
        Box::new(Self { inner, stage: Stage::Waiting, shown: None })
    }

    pub fn begin_row(&mut self, key: &[u8]) {
        self.inner.begin_row(key);
        (self.stage, self.shown) = (Stage::Waiting, Some(Shown::Value));
    }

    pub fn has_passed(&self) -> bool {
        matches!(self.stage, Stage::Decided) && self.shown.is_some()
    }

    fn prepare<R: Rows>(&mut self, is_offered: bool, reader: &mut Reader<R>) -> Progress<R> {
        let is_lasting = self.inner.traits.is_lasting;
        if let Stage::Waiting = self.stage {
            let is_wanted = is_offered || is_lasting;
            if is_wanted && self.inner.prepare(true, reader)?.is_pending() {
                return Ok(Poll::Pending);
            }
            if !is_wanted || self.inner.reach_from_row_start().kept == Next::Never {
                self.shown = None;
            }
            let is_settled = self.inner.keeps_whole_row();
            self.stage = if is_settled { Stage::Decided } else { Stage::Reading(Pass::new(true)) };
        }
        while let Stage::Reading(pass) = &mut self.stage
            && (self.shown.is_some() || is_lasting)
        {
            if reader.must_pause() {
                return Ok(Poll::Pending);
            }
            // Until one fails, every cell counts, above all those that the operand would pass over.
            let guide = self.shown.is_none().then_some(&self.inner);
            let Some((cell, column)) = pass.next(reader, guide)? else { break };
            self.shown =
                Shown::both(self.shown, self.inner.judge(reader.seen(&cell, column), true));
        }
        self.stage = Stage::Decided;
        Ok(READY)
    }
}

/// A custom filter that judges whole rows.
pub(super) struct WholeRow {
    /// Always a `Kind::Custom`.
    pub inner: Node,
    stage: Stage,
    /// The cells of this row that it keeps, in order.
    kept: Vec<Cell>,
}

impl WholeRow {
    pub fn new(custom: Custom) -> Box<Self> {
        let inner = Node::of(Kind::Custom(custom));
        Box::new(Self { inner, stage: Stage::Waiting, kept: Vec::new() })
    }

    pub fn begin_row(&mut self, key: &[u8]) {
        self.inner.begin_row(key);
        (self.stage, self.kept) = (Stage::Waiting, Vec::new());
    }

    pub fn keeps(&self, cell: &Cell) -> bool {
        let place = (cell.column(), Reverse(cell.version));
        self.kept
            .binary_search_by_key(&place, |kept| (kept.column(), Reverse(kept.version)))
            .is_ok()
    }

    pub fn reach_columns(&self, here: &Column, offered: Next<Column>) -> Reach<Column> {
        match self.stage {
            Stage::Waiting => self.inner.reach_columns(here, offered),
            Stage::Reading(_) => Reach::counting(offered, true),
            Stage::Decided => Reach::stateless(offered.advance(here, |from| {
                let next = self.kept.partition_point(|cell| cell.column() < from.parts());
                self.kept.get(next).map(|cell| Column::new(&*cell.family, &*cell.qualifier))
            })),
        }
    }

    fn prepare<R: Rows>(&mut self, is_offered: bool, reader: &mut Reader<R>) -> Progress<R> {
        if let Stage::Waiting = self.stage {
            self.stage = if is_offered { Stage::Reading(Pass::new(true)) } else { Stage::Decided };
        }
        let Stage::Reading(pass) = &mut self.stage else { return Ok(READY) };
        loop {
            if reader.must_pause() {
                return Ok(Poll::Pending);
            }
            let Some((cell, column)) = pass.next(reader, Some(&self.inner))? else { break };
            if self.inner.judge(reader.seen(&cell, column), true).is_some() {
                self.kept.push(cell);
            }
        }
        if let Kind::Custom(custom) = &mut self.inner.kind
            && !self.kept.is_empty()
            && !custom.filter.judge_row(&reader.key, &self.kept)
        {
            self.kept.clear();
        }
        self.stage = Stage::Decided;
        Ok(READY)
    }
}
