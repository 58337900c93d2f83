//! The ways into a table, and what a statement asks of them.

use bennu_kv::Direction;
use bennu_types::{NullsOrder, SortOrder};

use crate::{Condition, KeyColumn, Term, ValueSet};

/// The table's own place in a list of paths.
pub const TABLE: usize = 0;

/// The table or one of its indexes, as one statement sees it.
#[derive(Clone, Debug)]
pub struct Path {
    /// The columns by which entries sort. Together they identify a row.
    pub key: Vec<KeyColumn>,
    /// How many of them a span may bound.
    pub searchable: usize,
    /// Whether no two entries share searchable columns that are not NULL.
    pub is_unique: bool,
    /// What the rows of a partial index satisfy.
    pub predicate: Option<Condition>,
    /// Whether entries hold all that the scan must return.
    pub covers_output: bool,
    /// For each conjunct, whether entries hold what it tests.
    pub covers_conjunct: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderKey {
    pub term: Term,
    pub order: SortOrder,
    pub nulls: NullsOrder,
}

/// Which kinds of path the settings favour. The others are a last resort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enabled {
    pub full_scans: bool,
    pub spans: bool,
    pub covering_scans: bool,
    pub unions: bool,
}

impl Default for Enabled {
    fn default() -> Self {
        Self { full_scans: true, spans: true, covering_scans: true, unions: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Paths of which one is to be taken if it can be.
    pub paths: Vec<usize>,
    pub spans: Option<SpanHint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanHint {
    Skip,
    Range,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The table first.
    pub paths: &'a [Path],
    pub conjuncts: &'a [Condition],
    /// The order that would save a sort.
    pub order: &'a [OrderKey],
    /// How many rows are wanted, counted in that order.
    pub limit: Option<u64>,
    pub enabled: Enabled,
    pub hints: &'a Hints,
}

impl Path {
    /// The direction in which this path yields the rows that satisfy `conjuncts` in `order`.
    pub fn direction_for(&self, order: &[OrderKey], conjuncts: &[Condition]) -> Option<Direction> {
        let is_fixed = |term| conjuncts.iter().any(|conjunct| conjunct.fixes(term));
        let is_never_null = |term| {
            let not_null = Condition::Within(term, ValueSet::not_null());
            conjuncts.iter().any(|conjunct| conjunct.implies(&not_null))
        };
        let mut columns = self.key.iter().filter(|column| !is_fixed(column.term));
        let mut direction = None;
        for (position, wanted) in order.iter().enumerate() {
            let is_repeat = order[..position].iter().any(|earlier| earlier.term == wanted.term);
            if is_repeat || is_fixed(wanted.term) {
                continue;
            }
            // Past the whole key there are no ties left to break.
            let Some(KeyColumn { term, part }) = columns.next() else { break };
            let is_forward = part.order == wanted.order;
            let nulls_agree = part.nulls.is_none_or(|nulls| (nulls == wanted.nulls) == is_forward);
            let needed = if is_forward { Direction::Forward } else { Direction::Reverse };
            if *term != wanted.term
                || *direction.get_or_insert(needed) != needed
                || !(nulls_agree || is_never_null(*term))
            {
                return None;
            }
        }
        Some(direction.unwrap_or_default())
    }

    /// Whether the path holds every row that satisfies `conjuncts`.
    pub fn holds_all(&self, conjuncts: &[Condition]) -> bool {
        self.predicate
            .as_ref()
            .is_none_or(|predicate| Condition::all(conjuncts.iter().cloned()).implies(predicate))
    }
}
