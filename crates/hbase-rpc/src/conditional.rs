//! Writes that depend on a cell of their row.
//!
//! A try without a reply may have been applied, and then makes the next try's condition fail. So
//! [`Checked::Refused`] is given only if no try with that condition is unaccounted for, in this
//! call or in an earlier one that failed or was dropped.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
};

use parking_lot::Mutex;

use crate::{
    Client, Error, Mutations, Op, Result, TableName,
    batch::{Actions, Parcel, check},
    failure::Tried,
    frame::Reply,
    locator::Target,
    messages::{self, MultiResponse},
    read::whole,
    retry::Budget,
};

const MAX_UNSETTLED: usize = 1024;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Condition<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    /// Empty means absent.
    pub equals: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    Applied,
    /// The condition did not hold, and nothing was changed.
    Refused,
    /// The condition did not hold, but an earlier try had no reply and may be why.
    RefusedAfterResend,
}

/// Hashes of the latest conditions whose calls ended in doubt.
#[derive(Default)]
pub(crate) struct Unsettled {
    hasher: RandomState,
    hashes: Mutex<VecDeque<u64>>,
}

/// Whether a try may have been applied unseen. It passes that on to the next call when dropped.
struct Doubt<'a> {
    unsettled: &'a Unsettled,
    hash: u64,
    exists: bool,
}

impl Unsettled {
    fn resume(&self, table: &TableName, condition: Condition<'_>) -> Doubt<'_> {
        let hash = self.hasher.hash_one((table, condition));
        let mut hashes = self.hashes.lock();
        let place = hashes.iter().position(|&held| held == hash);
        Doubt { unsettled: self, hash, exists: place.and_then(|at| hashes.remove(at)).is_some() }
    }
}

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        if self.exists {
            let mut hashes = self.unsettled.hashes.lock();
            hashes.truncate(MAX_UNSETTLED - 1);
            hashes.push_front(self.hash);
        }
    }
}

impl Client {
    /// All of the mutations, which must be of the condition's row, or none.
    ///
    /// After an error other than [`Error::Unavailable`], nothing was changed.
    pub async fn check_and_mutate(
        &self,
        table: &TableName,
        condition: Condition<'_>,
        mutations: &Mutations,
    ) -> Result<Checked> {
        mutations.check()?;
        // Given no mutation, HBase reports success without testing the condition.
        if mutations.is_empty() || (0..mutations.len()).any(|i| mutations.key(i) != condition.row) {
            return Err(Error::Refused("a condition needs mutations, all of its own row".into()));
        }
        let message = messages::Condition {
            row: condition.row.into(),
            family: condition.family.into(),
            qualifier: condition.qualifier.into(),
            op: Op::Equal.number(),
            comparator: whole(condition.equals),
        };
        let mut doubt = self.shared.unsettled.resume(table, condition);
        let mut budget = Budget::new(self);
        loop {
            let tried = self.try_checked(table, &message, mutations, &budget, &mut doubt).await;
            let error = match tried {
                Ok(is_applied) => {
                    return Ok(match (is_applied, std::mem::take(&mut doubt.exists)) {
                        (true, _) => Checked::Applied,
                        (false, false) => Checked::Refused,
                        (false, true) => Checked::RefusedAfterResend,
                    });
                }
                Err(failure) => budget.recover(failure).await.err(),
            };
            match error {
                None => {}
                // No write outlasts its table.
                Some(error @ (Error::Unavailable(_) | Error::NoSuchTable(_))) => return Err(error),
                Some(error) if doubt.exists => {
                    return Err(Error::Unavailable(format!(
                        "after a try without a reply, {error}"
                    )));
                }
                Some(error) => return Err(error),
            }
        }
    }

    async fn try_checked(
        &self,
        table: &TableName,
        condition: &messages::Condition,
        mutations: &Mutations,
        budget: &Budget<'_>,
        doubt: &mut Doubt<'_>,
    ) -> Tried<bool> {
        let location = self.locate(table, Target::Holding(&condition.row), budget).await?;
        let mut parcel = Parcel::default();
        for action in 0..mutations.len() {
            parcel.add(&location, action, mutations.cells(action).len());
        }
        // Set while waiting, in case the call is dropped.
        let existed = std::mem::replace(&mut doubt.exists, true);
        let sent = self.send_parcel(&parcel, mutations, Some(condition), budget.timeout());
        let verdict = sent.reply().await.and_then(|reply| verdict_of(&reply));
        doubt.exists = existed || verdict.as_ref().is_err_and(|failure| failure.leaves_doubt());
        verdict.inspect_err(|failure| self.shared.locations.report(table, &location, failure))
    }
}

pub(crate) fn verdict_of(reply: &Reply) -> Tried<bool> {
    let unclear = || Error::malformed("a conditional write has no verdict");
    let response: MultiResponse = reply.decode()?;
    let [region] = &response.regions[..] else { return Err(unclear().into()) };
    check(region.exception.as_ref())?;
    region.actions.iter().try_for_each(|action| check(action.exception.as_ref()))?;
    Ok(region.is_processed.ok_or_else(unclear)?)
}
