//! Why a full scan passed over an index, and which index would have served.

use std::fmt;

use crate::{Awaited, Condition, OrderKey, Path, Term};

/// Why an index was not used. The names in it are already quoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    NoCondition {
        first_column: String,
    },
    /// The first column is only mentioned inside `expression`.
    Wrapped {
        first_column: String,
        expression: String,
    },
    /// The first column is mentioned, but not in a way that bounds it.
    Unbounded {
        first_column: String,
    },
    PredicateNotImplied {
        predicate: String,
    },
    TooManyRows {
        matching: u64,
        of: u64,
    },
    Overridden,
    Disabled,
    Unusable,
    Building,
    NewerThanSnapshot,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCondition { first_column } => {
                write!(f, "no condition on its first column, {first_column}")
            }
            Self::Wrapped { first_column, expression } => {
                write!(
                    f,
                    "a cast or function hides its first column, {first_column}, in {expression}"
                )
            }
            Self::Unbounded { first_column } => {
                write!(f, "no condition gives a range of its first column, {first_column}")
            }
            Self::PredicateNotImplied { predicate } => {
                write!(f, "its predicate is not implied by the query: {predicate}")
            }
            Self::TooManyRows { matching, of } => {
                write!(f, "too many rows match, about {matching} of {of}")
            }
            Self::Overridden => f.write_str("a hint or setting rules it out"),
            Self::Disabled => f.write_str("it is disabled"),
            Self::Unusable => f.write_str("it is marked unusable"),
            Self::Building => f.write_str("it is still building"),
            Self::NewerThanSnapshot => f.write_str("it is newer than this transaction's snapshot"),
        }
    }
}

/// The key of an index that would turn a full scan into a range scan: the terms that are held to
/// a value or a list, then one that has a range, or else those of the wanted order.
///
/// There is none if a path already begins with those terms, since that one was not worth using.
pub fn suggest(conjuncts: &[Condition], order: &[OrderKey], paths: &[Path]) -> Option<Vec<Term>> {
    let (mut key, mut range) = (Vec::new(), None);
    let merged = Condition::all(conjuncts.iter().cloned());
    let parts = if let Condition::And(parts) = &merged {
        &parts[..]
    } else {
        std::slice::from_ref(&merged)
    };
    for part in parts {
        match part {
            Condition::Within(term, set) if set.point_count().is_some() => key.push(*term),
            Condition::Within(term, set) if !set.is_nearly_everything() => {
                _ = range.get_or_insert(*term)
            }
            Condition::Pending(term, Awaited::Range) => _ = range.get_or_insert(*term),
            Condition::Pending(term, _) if !key.contains(term) => key.push(*term),
            _ => {}
        }
    }
    if key.is_empty() && range.is_none() {
        return None;
    }
    let following: Vec<Term> = match range {
        Some(term) => vec![term],
        None => order.iter().map(|key| key.term).collect(),
    };
    let bounded = key.len() + usize::from(range.is_some_and(|term| !key.contains(&term)));
    for term in following {
        if !key.contains(&term) {
            key.push(term);
        }
    }
    let exists = paths.iter().filter(|path| path.holds_all(conjuncts)).any(|path| {
        let leading = path.key.get(..bounded).unwrap_or_default();
        key[..bounded].iter().all(|term| leading.iter().any(|column| column.term == *term))
    });
    (!exists).then_some(key)
}
