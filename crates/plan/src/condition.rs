//! What a WHERE clause says about a row, once its constants are known.
//!
//! A condition is true or not true of a row: it has no negation, so SQL's unknown counts as false.

use std::collections::BTreeMap;

use bennu_kv::Filter;

use crate::ValueSet;

/// A column, or an expression over columns, numbered by the caller.
pub type Term = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Constant(bool),
    Within(Term, ValueSet),
    /// A comparison with a value that will be known when the scan runs, as in a lookup join.
    Pending(Term, Awaited),
    /// Something that only evaluation can decide. Equal numbers stand for equal expressions.
    Opaque(Option<usize>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Range,
    /// Two bounds on one term, which in a join are mostly close together.
    Band,
    List,
    Value,
}

impl Condition {
    pub fn within(term: Term, set: ValueSet) -> Self {
        if set.is_empty() { Self::Constant(false) } else { Self::Within(term, set) }
    }

    /// The conjunction, with one set for each term.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = Vec::new();
        // The further sets of a term, by the place of its first.
        let mut further: BTreeMap<usize, Vec<ValueSet>> = BTreeMap::new();
        for condition in conditions {
            let nested = if let Self::And(nested) = condition { nested } else { vec![condition] };
            for condition in nested {
                match condition {
                    Self::Constant(true) => {}
                    Self::Constant(false) => return condition,
                    Self::Within(term, set) => match place_of(&parts, term) {
                        Some(place) => further.entry(place).or_default().push(set),
                        None => parts.push(Self::Within(term, set)),
                    },
                    other => parts.push(other),
                }
            }
        }
        for (place, sets) in further {
            if let Self::Within(_, first) = &mut parts[place] {
                *first = first.intersection(&common_part(sets));
                if first.is_empty() {
                    return Self::Constant(false);
                }
            }
        }
        if parts.len() > 1 { Self::And(parts) } else { parts.pop().unwrap_or(Self::Constant(true)) }
    }

    /// The disjunction, with one set for each term.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut sets: Vec<(Term, Vec<ValueSet>)> = Vec::new();
        let mut others = Vec::new();
        for condition in conditions {
            let nested = if let Self::Or(nested) = condition { nested } else { vec![condition] };
            for condition in nested {
                match condition {
                    Self::Constant(false) => {}
                    Self::Constant(true) => return condition,
                    Self::Within(term, set) => match sets.iter_mut().find(|(t, _)| *t == term) {
                        Some((_, earlier)) => earlier.push(set),
                        None => sets.push((term, vec![set])),
                    },
                    other => others.push(other),
                }
            }
        }
        let united = sets.into_iter().map(|(term, sets)| Self::Within(term, ValueSet::union(sets)));
        let mut parts: Vec<Self> = united.chain(others).collect();
        if parts.len() > 1 { Self::Or(parts) } else { parts.pop().unwrap_or(Self::Constant(false)) }
    }

    /// Whether every row that satisfies this satisfies `other`. False is always a safe answer.
    pub fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Constant(false), _) | (_, Self::Constant(true)) => true,
            (_, Self::And(needed)) => needed.iter().all(|part| self.implies(part)),
            (Self::Or(cases), _) => cases.iter().all(|case| case.implies(other)),
            (_, Self::Or(options)) if options.iter().any(|option| self.implies(option)) => true,
            (Self::And(facts), _) => facts.iter().any(|fact| fact.implies(other)),
            (Self::Within(term, set), Self::Within(other_term, other_set)) => {
                term == other_term && set.is_subset_of(other_set)
            }
            (Self::Pending(term, _), Self::Within(other_term, other_set)) => {
                term == other_term && ValueSet::not_null().is_subset_of(other_set)
            }
            (Self::Opaque(Some(number)), Self::Opaque(Some(other))) => number == other,
            _ => false,
        }
    }

    /// Whether all rows that satisfy this have one value of `term`.
    pub(crate) fn fixes(&self, term: Term) -> bool {
        match self {
            Self::Within(own, set) => *own == term && set.point_count() == Some(1),
            Self::Pending(own, awaited) => *own == term && *awaited == Awaited::Value,
            Self::And(parts) => parts.iter().any(|part| part.fixes(term)),
            _ => false,
        }
    }

    /// Whether this might hold for only some values of `term`.
    pub(crate) fn narrows(&self, term: Term) -> bool {
        match self {
            Self::Within(own, _) | Self::Pending(own, _) => *own == term,
            Self::And(parts) => parts.iter().any(|part| part.narrows(term)),
            Self::Or(parts) => parts.iter().all(|part| part.narrows(term)),
            Self::Constant(_) | Self::Opaque(_) => false,
        }
    }

    /// A guess at the share of rows that satisfy this, for where the store has no estimate.
    pub(crate) fn share(&self) -> f64 {
        const ONE_VALUE: f64 = 0.05;
        const RANGE: f64 = 0.3;
        match self {
            Self::Constant(truth) => f64::from(u8::from(*truth)),
            Self::Within(_, set) => match set.point_count() {
                Some(count) => (count as f64 * ONE_VALUE).min(0.5),
                None if set.is_nearly_everything() => 0.9,
                None => RANGE,
            },
            Self::Pending(_, Awaited::Value) => ONE_VALUE,
            Self::Pending(..) | Self::Opaque(_) => RANGE,
            Self::And(parts) => parts.iter().map(Self::share).product(),
            Self::Or(parts) => 1.0 - parts.iter().map(|part| 1.0 - part.share()).product::<f64>(),
        }
    }

    /// A filter that passes exactly the same rows, given one for each set that a store can test.
    pub fn to_filter(&self, of_set: &impl Fn(Term, &ValueSet) -> Option<Filter>) -> Option<Filter> {
        let each = |parts: &[Self]| parts.iter().map(|part| part.to_filter(of_set)).collect();
        match self {
            Self::Constant(true) => Some(Filter::And(Vec::new())),
            Self::Constant(false) => Some(Filter::Or(Vec::new())),
            Self::Within(term, set) => of_set(*term, set),
            Self::Pending(..) | Self::Opaque(_) => None,
            Self::And(parts) => Option::map(each(parts), Filter::And),
            Self::Or(parts) => Option::map(each(parts), Filter::Or),
        }
    }
}

fn place_of(conditions: &[Condition], term: Term) -> Option<usize> {
    conditions.iter().position(|each| matches!(each, Condition::Within(own, _) if *own == term))
}

/// Of one set or more, by halves: one after another, a run of `<>` would copy a growing set.
fn common_part(mut sets: Vec<ValueSet>) -> ValueSet {
    if sets.len() <= 1 {
        return sets.pop().unwrap_or_default();
    }
    let later = sets.split_off(sets.len() / 2);
    common_part(sets).intersection(&common_part(later))
}
