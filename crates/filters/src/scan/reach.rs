//! How far a scan may jump, among rows or among one row's columns.
//!
//! A jump must pass no cell that would be kept, and none that a filter needs for its state.
//! Invariant: both are lower bounds that hold whichever cells come next. So a node that was starved
//! of cells, because nothing could be kept anyway, cannot come to keep one by mistake.

use super::node::{Kind, Node};
use crate::cell::Column;

/// A place in a scan, from where the scan stands.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next<Place> {
    Here,
    /// Strictly ahead.
    At(Place),
    /// Not in this scan, among rows; not in this row, among columns.
    Never,
}

impl<Place: Ord> Next<Place> {
    /// Moves on to what `advance` gives for this place, which is no earlier.
    pub fn advance(self, here: &Place, advance: impl Fn(&Place) -> Option<Place>) -> Self {
        let place = match &self {
            Next::Here => advance(here),
            Next::At(place) => advance(place),
            Next::Never => None,
        };
        place.map_or(Next::Never, |place| if place > *here { Next::At(place) } else { Next::Here })
    }

    pub fn only_if(self, is_possible: bool) -> Self {
        if is_possible { self } else { Next::Never }
    }
}

/// Where a scan stands between rows.
pub(super) enum RowCursor<'a> {
    /// A forward scan's next key is at least this.
    From(Vec<u8>),
    /// A reverse scan's next key is less than this, if it has begun. It can end, but not seek.
    Below(Option<&'a [u8]>),
}

pub(super) struct Reach<Place> {
    /// The first place at which an offered cell may be kept.
    pub kept: Next<Place>,
    /// The first place at which a cell may change the node's state.
    needed: Next<Place>,
    /// Whether that state matters beyond `Never`, as a page's count outlasts a row.
    is_lasting: bool,
}

impl<Place: Ord + Clone> Reach<Place> {
    pub fn stateless(kept: Next<Place>) -> Self {
        Self { kept, needed: Next::Never, is_lasting: false }
    }

    pub fn stateful(kept: Next<Place>, needed: Next<Place>, is_lasting: bool) -> Self {
        Self { kept, is_lasting: is_lasting && needed != Next::Never, needed }
    }

    /// Of a node that needs every cell that it might keep.
    pub fn counting(kept: Next<Place>, is_lasting: bool) -> Self {
        Self::stateful(kept.clone(), kept, is_lasting)
    }

    /// The first place that must be read.
    pub fn first(self) -> Next<Place> {
        self.kept.min(self.needed)
    }

    fn all(parts: &[Node], offered: Next<Place>, of: impl Fn(&Node, Next<Place>) -> Self) -> Self {
        let all = parts.iter().fold(Self::stateless(offered), |all, part| {
            let part = of(part, all.kept);
            Self::stateful(part.kept, all.needed.min(part.needed), all.is_lasting | part.is_lasting)
        });
        if all.kept == Next::Never && !all.is_lasting { Self::stateless(Next::Never) } else { all }
    }

    fn any(parts: &[Node], offered: Next<Place>, of: impl Fn(&Node, Next<Place>) -> Self) -> Self {
        parts.iter().fold(Self::stateless(Next::Never), |any, part| {
            let part = of(part, offered.clone());
            let is_lasting = any.is_lasting | part.is_lasting;
            Self::stateful(any.kept.min(part.kept), any.needed.min(part.needed), is_lasting)
        })
    }
}

impl Node {
    /// Among the rows to come, given that no cell is offered before `offered`.
    pub fn reach_rows(&self, cursor: &RowCursor<'_>, offered: Next<Vec<u8>>) -> Reach<Vec<u8>> {
        let of = |part: &Node, offered| part.reach_rows(cursor, offered);
        match &self.kind {
            Kind::All(parts) => Reach::all(parts, offered, of),
            Kind::Any(parts) => Reach::any(parts, offered, of),
            Kind::Skip(skip) => {
                let inner = of(&skip.inner, Next::Here);
                Reach { kept: offered.max(inner.kept), ..inner }
            }
            Kind::While { has_ended: true, .. } => Reach::stateless(Next::Never),
            Kind::While { inner, .. } => {
                Reach::stateful(offered.max(of(inner, Next::Here).kept), Next::Here, false)
            }
            Kind::Key(test) => Reach::stateless(test.next_row(cursor, offered)),
            Kind::Count(counter) => counter.reach_rows(offered),
            Kind::Custom(custom) => Reach::counting(custom.next_row(cursor, offered), false),
            Kind::WholeRow(whole_row) => of(&whole_row.inner, offered),
            Kind::Cell(_) | Kind::Lookup(_) | Kind::KeyOnly(_) => Reach::stateless(offered),
        }
    }

    /// Among this row's columns from `here`, given that no cell is offered before `offered`.
    pub fn reach_columns(&self, here: &Column, offered: Next<Column>) -> Reach<Column> {
        let of = |part: &Node, offered| part.reach_columns(here, offered);
        match &self.kind {
            Kind::All(parts) => Reach::all(parts, offered, of),
            Kind::Any(parts) => Reach::any(parts, offered, of),
            Kind::Skip(skip) => Reach::stateless(offered.only_if(skip.shown.is_some())),
            Kind::While { has_ended: true, .. } => Reach::stateless(Next::Never),
            Kind::While { inner, .. } => {
                Reach::stateful(offered, Next::Here.only_if(!inner.keeps_whole_row()), true)
            }
            Kind::Key(test) => Reach::stateless(offered.only_if(test.holds)),
            Kind::Cell(test) => {
                Reach::stateless(offered.advance(here, |from| test.next_column(from)))
            }
            Kind::Lookup(lookup) => Reach::stateless(offered.only_if(!lookup.drops_row())),
            Kind::Count(counter) => counter.reach_columns(offered),
            Kind::KeyOnly(_) => Reach::stateless(offered),
            Kind::Custom(custom) => Reach::counting(custom.next_column(here, offered), true),
            Kind::WholeRow(whole_row) => whole_row.reach_columns(here, offered),
        }
    }

    pub fn reach_from_row_start(&self) -> Reach<Column> {
        self.reach_columns(&Column::default(), Next::Here)
    }
}
