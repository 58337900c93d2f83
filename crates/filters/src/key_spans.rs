//! Works out, before a scan starts, which rows it has to be given.
//!
//! A row matters if the filter may keep a cell of it, or if it may change what the filter keeps
//! later: a page counts it, or it ends a WHILE. Too wide an answer only costs time.

use bennu_kv::Span;

use crate::Filter;
use crate::spans::everything;
use crate::tree::{Count, Tree};

/// The spans to handle before giving up, as a long chain can make the work quadratic.
const MAX_WORK: usize = 1 << 20;

impl Tree {
    fn judges_rows_alone(&self) -> bool {
        match self {
            Tree::All(parts) | Tree::Any(parts) => parts.iter().all(Tree::judges_rows_alone),
            Tree::Skip(inner) => inner.judges_rows_alone(),
            Tree::While(_)
            | Tree::Count(Count::Page(_) | Count::ColumnsOrEnd(_))
            | Tree::Custom(_) => false,
            Tree::Key(_) | Tree::Cell(_) | Tree::Lookup(_) | Tree::Count(_) | Tree::KeyOnly(_) => {
                true
            }
        }
    }
}

impl Filter {
    /// Whether what it keeps of a row is the same whichever rows came before.
    #[doc(hidden)]
    pub fn judges_rows_alone(&self) -> bool {
        self.0.judges_rows_alone()
    }

    /// Sorted, disjoint ranges of keys, outside which no row can change the result.
    #[doc(hidden)]
    pub fn key_spans(&self, is_reverse: bool) -> Vec<Span> {
        let mut analysis = Analysis { is_reverse, needed: Vec::new(), work: 0 };
        let Some(kept) = analysis.kept(&self.0, &everything()) else { return everything() };
        let (Some(first), Some(last)) = (kept.first(), kept.last()) else { return kept };
        // What comes after the last row that can be kept changes nothing.
        let until_last_kept = match is_reverse {
            true => Span { start: first.start.clone(), end: None },
            false => Span { start: Vec::new(), end: last.end.clone() },
        };
        let needed = Span::intersection(&Span::union(analysis.needed), &[until_last_kept]);
        Span::union(kept.into_iter().chain(needed))
    }
}

struct Analysis {
    is_reverse: bool,
    /// The rows that change some filter's state.
    needed: Vec<Span>,
    work: usize,
}

impl Analysis {
    /// Where, within `offered`, `tree` may keep a cell. `None` gives up.
    fn kept(&mut self, tree: &Tree, offered: &[Span]) -> Option<Vec<Span>> {
        let kept = match tree {
            Tree::All(parts) => {
                parts.iter().try_fold(offered.to_vec(), |kept, part| self.kept(part, &kept))?
            }
            Tree::Any(parts) => {
                let kept: Option<Vec<_>> =
                    parts.iter().map(|part| self.kept(part, offered)).collect();
                Span::union(kept?.into_iter().flatten())
            }
            Tree::Skip(inner) => Span::intersection(&self.kept(inner, &everything())?, offered),
            Tree::While(inner) => {
                self.needed.push(Span::all());
                Span::intersection(&self.kept(inner, &everything())?, offered)
            }
            Tree::Key(rule) => Span::intersection(&rule.spans(self.is_reverse), offered),
            Tree::Count(Count::Page(_) | Count::ColumnsOrEnd(_)) | Tree::Custom(_) => {
                self.needed.extend_from_slice(offered);
                offered.to_vec()
            }
            Tree::Cell(_) | Tree::Lookup(_) | Tree::Count(_) | Tree::KeyOnly(_) => offered.to_vec(),
        };
        self.work += kept.len();
        (self.work <= MAX_WORK).then_some(kept)
    }
}
