//! Answering a correlated subquery from a set of rows that is built once.
//!
//! Running the subquery for each outer row is best for a few rows, or over an index. So that is how
//! it begins, and the set is built when those runs have cost as much as the set would.

use std::sync::Arc;

use bennu_types::{Result, SqlState, Value};
use foldhash::HashSet;

use super::{ENTRY_BYTES, evaluate_all, for_each};
use crate::decision::{Deciding, decide};
use crate::execution::Frame;
use crate::memory::{Charge, row_weight};
use crate::scalar::{Answer, Membership, Subquery, Wanted};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Members {
    complete: HashSet<Vec<Value>>,
    with_nulls: HashSet<Vec<Value>>,
}

impl Members {
    /// Whether the row is new.
    pub fn insert(&mut self, row: Vec<Value>) -> bool {
        match row.iter().any(Value::is_null) {
            true => self.with_nulls.insert(row),
            false => self.complete.insert(row),
        }
    }

    pub fn count(&self) -> usize {
        self.complete.len() + self.with_nulls.len()
    }

    /// `row IN (members)`.
    pub fn contains(&self, row: &[Value]) -> Option<bool> {
        if self.complete.contains(row) {
            return Some(true);
        }
        let may_equal = |member: &Vec<Value>| {
            member.iter().zip(row).all(|(a, b)| a.is_null() || b.is_null() || a == b)
        };
        let is_unknown = self.with_nulls.iter().any(may_equal)
            || row.iter().any(Value::is_null) && self.complete.iter().any(may_equal);
        (!is_unknown).then_some(false)
    }
}

/// `None` if the subquery has to be run for this row.
pub(super) fn answer(subquery: &Subquery, frame: &mut Frame) -> Result<Option<Answer>> {
    let Some(membership) = &subquery.membership else { return Ok(None) };
    let execution = frame.execution.clone();
    let price = || decide(&membership.node, frame, Deciding::ESTIMATE).cost;
    if !execution.has_paid(subquery.number, price) {
        return Ok(None);
    }
    let members = match execution.answer_once(subquery.number, || build(membership, frame)) {
        Ok(Answer::Members(members)) => members,
        Err(error) if error.state == SqlState::QUERY_CANCELED => return Err(error),
        // The set may lack memory, or fail on a row that no run would reach.
        _ => return Ok(None),
    };
    let Ok(row) = evaluate_all(membership.keys.iter().map(|key| &key.left), frame) else {
        return Ok(None);
    };
    frame.tick()?;
    Ok(Some(match subquery.wanted {
        Wanted::Existence => Answer::Value(Value::Bool(members.complete.contains(&row))),
        _ => Answer::Set([members.contains(&row).map_or(Value::Null, Value::Bool)].into()),
    }))
}

fn build(membership: &Membership, frame: &mut Frame) -> Result<Answer> {
    let (mut members, mut charge) = (Members::default(), Charge::default());
    for_each(&decide(&membership.node, frame, Deciding::NOW), frame, |frame| {
        let row = evaluate_all(membership.keys.iter().map(|key| &key.right), frame)?;
        let bytes = ENTRY_BYTES + row_weight(&row);
        if members.insert(row) { charge.add(bytes, &frame.execution) } else { Ok(()) }
    })?;
    frame.execution.keep(charge);
    Ok(Answer::Members(Arc::new(members)))
}
