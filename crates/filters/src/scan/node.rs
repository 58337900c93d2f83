//! A filter with the state of one scan, and how it judges keys and cells.
//!
//! A cell is *offered* to a node if the filters ANDed before it kept the cell. A node keeps only
//! what it is offered, and counts only that. SKIP and WHILE offer their operand every cell, since
//! the set that they keep does not depend on their neighbours.

use super::counter::Counter;
use super::custom::Custom;
use super::leaves::{CellTest, ColumnLookup, KeyTest};
use super::pass::Seen;
use super::prepare::{Skip, WholeRow};
use crate::tree::{CellRule, Shown, Tree};

pub(super) struct Node {
    pub kind: Kind,
    pub traits: Traits,
}

pub(super) enum Kind {
    All(Vec<Node>),
    Any(Vec<Node>),
    Skip(Box<Skip>),
    While { inner: Box<Node>, has_ended: bool },
    Key(KeyTest),
    Cell(CellTest),
    Lookup(ColumnLookup),
    Count(Counter),
    KeyOnly(Shown),
    Custom(Custom),
    WholeRow(Box<WholeRow>),
}

/// What holds of a node or of any node below it.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub size: usize,
    /// It has state or changes values, so it must be asked even if a cell is already kept.
    pub has_effects: bool,
    /// One row can change what it keeps of a later one.
    pub is_lasting: bool,
    /// It must see even the cells that it is not offered.
    pub watches: bool,
    /// It reads from a row before the row's cells are judged.
    pub prepares: bool,
    /// It may have no use for the rest of a row.
    pub stops_short: bool,
}

impl Traits {
    fn with(self, other: Traits) -> Traits {
        Traits {
            size: self.size + other.size,
            has_effects: self.has_effects || other.has_effects,
            is_lasting: self.is_lasting || other.is_lasting,
            watches: self.watches || other.watches,
            prepares: self.prepares || other.prepares,
            stops_short: self.stops_short || other.stops_short,
        }
    }

    fn of(kind: &Kind) -> Traits {
        let plain = Traits { size: 1, ..Traits::default() };
        let stateful = Traits { has_effects: true, is_lasting: true, stops_short: true, ..plain };
        match kind {
            Kind::All(parts) | Kind::Any(parts) => {
                parts.iter().fold(plain, |traits, part| traits.with(part.traits))
            }
            Kind::Skip(skip) => {
                Traits { prepares: true, watches: false, ..plain.with(skip.inner.traits) }
            }
            Kind::While { inner, .. } => Traits { watches: true, ..stateful.with(inner.traits) },
            Kind::Key(_) => plain,
            Kind::Cell(test) => {
                let is_anywhere = matches!(test.rule, CellRule::Value(_) | CellRule::Timestamps(_));
                Traits { stops_short: !is_anywhere, ..plain }
            }
            Kind::Lookup(_) => Traits { prepares: true, ..plain },
            Kind::Count(counter) => Traits {
                is_lasting: counter.is_lasting(),
                stops_short: counter.counts_columns(),
                ..stateful
            },
            Kind::KeyOnly(_) => Traits { has_effects: true, ..plain },
            Kind::Custom(_) => stateful,
            Kind::WholeRow(_) => Traits { prepares: true, ..stateful },
        }
    }
}

impl Node {
    pub fn new(tree: &Tree, is_reverse: bool) -> Node {
        let node = |tree: &Tree| Node::new(tree, is_reverse);
        Node::of(match tree {
            Tree::All(parts) => Kind::All(parts.iter().map(node).collect()),
            Tree::Any(parts) => Kind::Any(parts.iter().map(node).collect()),
            Tree::Skip(inner) => Kind::Skip(Skip::new(node(inner))),
            Tree::While(inner) => Kind::While { inner: Box::new(node(inner)), has_ended: false },
            Tree::Key(rule) => Kind::Key(KeyTest::new(rule, is_reverse)),
            Tree::Cell(rule) => Kind::Cell(CellTest::new(rule)),
            Tree::Lookup(lookup) => Kind::Lookup(ColumnLookup::new(lookup)),
            Tree::Count(count) => Kind::Count(Counter::new(*count)),
            Tree::KeyOnly(shown) => Kind::KeyOnly(*shown),
            Tree::Custom(prototype) => match Custom::new(prototype.start(), is_reverse) {
                custom if custom.filter.judges_rows() => Kind::WholeRow(WholeRow::new(custom)),
                custom => Kind::Custom(custom),
            },
        })
    }

    pub fn everything() -> Node {
        Node::of(Kind::All(Vec::new()))
    }

    pub fn of(kind: Kind) -> Node {
        Node { traits: Traits::of(&kind), kind }
    }

    pub fn begin_row(&mut self, key: &[u8]) {
        match &mut self.kind {
            Kind::All(parts) | Kind::Any(parts) => {
                parts.iter_mut().for_each(|part| part.begin_row(key));
            }
            Kind::Skip(skip) => skip.begin_row(key),
            Kind::While { inner, has_ended: false } => inner.begin_row(key),
            Kind::Key(test) => test.begin_row(key),
            Kind::Lookup(lookup) => lookup.begin_row(),
            Kind::Count(counter) => counter.begin_row(),
            Kind::Custom(custom) => custom.begin_row(key),
            Kind::WholeRow(whole_row) => whole_row.begin_row(key),
            Kind::While { .. } | Kind::Cell(_) | Kind::KeyOnly(_) => {}
        }
    }

    /// What to show of the cell, or `None` to drop it.
    pub fn judge(&mut self, seen: Seen<'_>, is_offered: bool) -> Option<Shown> {
        if !is_offered && !self.traits.watches {
            return None;
        }
        let as_it_is = |is_kept: bool| is_kept.then_some(Shown::Value);
        match &mut self.kind {
            Kind::All(parts) => parts.iter_mut().fold(as_it_is(is_offered), |shown, part| {
                Shown::both(shown, part.judge(seen, shown.is_some()))
            }),
            Kind::Any(parts) => parts.iter_mut().fold(None, |shown, part| {
                let is_moot = shown.is_some() && !part.traits.has_effects;
                if is_moot { shown } else { shown.max(part.judge(seen, is_offered)) }
            }),
            Kind::Skip(skip) => skip.shown,
            Kind::While { has_ended: true, .. } => None,
            Kind::While { inner, has_ended } => {
                let shown = inner.judge(seen, true);
                *has_ended = shown.is_none();
                shown.filter(|_| is_offered)
            }
            Kind::Key(test) => as_it_is(test.holds),
            Kind::Cell(test) => as_it_is(test.keeps(seen.cell)),
            Kind::Lookup(lookup) => as_it_is(lookup.keeps(seen.cell)),
            Kind::Count(counter) => as_it_is(counter.keeps(seen.column)),
            Kind::KeyOnly(shown) => Some(*shown),
            Kind::Custom(custom) => as_it_is(custom.keeps(seen)),
            Kind::WholeRow(whole_row) => as_it_is(whole_row.keeps(seen.cell)),
        }
    }

    /// Whether it is known to keep all of this row unchanged, with no need to see any of it.
    pub fn keeps_whole_row(&self) -> bool {
        !self.traits.has_effects
            && match &self.kind {
                Kind::All(parts) => parts.iter().all(Node::keeps_whole_row),
                Kind::Any(parts) => parts.iter().any(Node::keeps_whole_row),
                Kind::Skip(skip) => skip.has_passed(),
                Kind::Key(test) => test.holds,
                Kind::Lookup(lookup) => lookup.keeps_whole_row(),
                _ => false,
            }
    }
}
