//! Spreads many actions over the servers of their rows, and repeats those that fail.
//!
//! A round sends one `Multi` to each server, or several if it would be large. Actions must be
//! safe to repeat, and have no order.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use prost::Message;

use crate::{
    Client, Error, Result, Rows, TableName,
    connection::Sent,
    failure::{Exception, Failure, Remedy, Tried},
    frame::{Reply, Request, Service},
    locator::{Location, Target},
    messages::{MultiResponse, Named, RegionAction, RowResult, put_bytes, put_number},
    retry::Budget,
    rows::Cutter,
};

/// Servers log a warning from 5,000 on.
const MAX_ACTIONS: usize = 2000;
const MAX_BYTES: usize = 4 << 20;
const IN_FLIGHT_PER_SERVER: usize = 3;
/// A request gets one more timeout for each so many bytes.
const BYTES_PER_TIMEOUT: usize = 16 << 20;

/// Gets or mutations, known by their positions.
pub trait Actions: Sync {
    fn key(&self, action: usize) -> &[u8];
    /// What it adds to the request's cell block.
    fn cells(&self, action: usize) -> &[u8];
    /// Appends its field of an `Action` message. `scratch` is empty.
    fn encode(&self, action: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>);
}

/// The actions of one request, by region.
#[derive(Default)]
pub struct Parcel {
    regions: Vec<(Arc<Location>, Vec<usize>)>,
    count: usize,
    bytes: usize,
}

/// What a round leaves undone.
#[derive(Default)]
pub struct Undone {
    actions: Vec<usize>,
    /// The gravest.
    failure: Option<Failure>,
}

impl Undone {
    fn add(&mut self, actions: &[usize], failure: &Failure) {
        self.actions.extend_from_slice(actions);
        let rank = |failure: &Failure| match failure.remedy() {
            Remedy::GiveUp => 3,
            _ if matches!(failure, Failure::TimedOut(_)) => 2,
            Remedy::Wait | Remedy::Relocate => 1,
            Remedy::Resend => 0,
        };
        if self.failure.as_ref().is_none_or(|held| rank(held) < rank(failure)) {
            self.failure = Some(failure.clone());
        }
    }
}

impl Client {
    /// Does the `pending` actions. Gets put what they find in `rows`, at their own positions.
    pub(crate) async fn run_batch(
        &self,
        table: &TableName,
        actions: &impl Actions,
        mut pending: Vec<usize>,
        mut rows: Option<&mut Rows>,
    ) -> Result<()> {
        let mut budget = Budget::new(self);
        loop {
            let mut undone = Undone::default();
            let mut waiting = self.pack(table, actions, &pending, &budget, &mut undone).await;
            let mut in_flight = VecDeque::new();
            for _ in 0..IN_FLIGHT_PER_SERVER {
                for (server, parcels) in waiting.iter_mut().enumerate() {
                    if let Some(parcel) = parcels.pop_front() {
                        let sent = self.send_parcel(&parcel, actions, None, budget.timeout());
                        in_flight.push_back((server, parcel, sent));
                    }
                }
            }
            while let Some((server, parcel, sent)) = in_flight.pop_front() {
                let undone_before = undone.actions.len();
                let mut fail = |location: &Arc<Location>, actions: &[usize], failure: &Failure| {
                    self.shared.locations.report(table, location, failure);
                    undone.add(actions, failure);
                };
                let settled = (sent.reply().await)
                    .and_then(|reply| Ok(parcel.settle(&reply, rows.as_deref_mut(), &mut fail)?));
                if let Err(failure) = settled {
                    // The server's other parcels would fare no better in this round.
                    for parcel in waiting[server].drain(..).chain([parcel]) {
                        parcel.regions.iter().for_each(|(at, actions)| fail(at, actions, &failure));
                    }
                    continue;
                }
                if undone.actions.len() - undone_before < parcel.count {
                    budget.renew();
                }
                if let Some(parcel) = waiting[server].pop_front() {
                    let sent = self.send_parcel(&parcel, actions, None, budget.timeout());
                    in_flight.push_back((server, parcel, sent));
                }
            }
            let Some(failure) = undone.failure else { return Ok(()) };
            if failure.remedy() != Remedy::Resend || undone.actions.len() == pending.len() {
                budget.recover(failure).await?;
            }
            pending = undone.actions;
        }
    }

    /// The parcels for each server.
    async fn pack(
        &self,
        table: &TableName,
        actions: &impl Actions,
        pending: &[usize],
        budget: &Budget<'_>,
        undone: &mut Undone,
    ) -> Vec<VecDeque<Parcel>> {
        // By start key. Neighbouring actions tend to share a region, but need not.
        let mut regions: Vec<(Arc<Location>, Vec<usize>)> = Vec::new();
        for &action in pending {
            let key = actions.key(action);
            let target = Target::Holding(key);
            let above = regions.partition_point(|(location, _)| *location.info.start <= *key);
            if let Some((_, held)) = regions[..above].last_mut().filter(|(at, _)| at.is(target)) {
                held.push(action);
                continue;
            }
            let located = match &undone.failure {
                None => self.locate(table, target, budget).await,
                // One failed lookup in a round is enough.
                Some(failure) => {
                    self.shared.locations.cached(table, target).ok_or_else(|| failure.clone())
                }
            };
            match located {
                Ok(location) => {
                    let start = &location.info.start;
                    let place = regions.partition_point(|(other, _)| other.info.start <= *start);
                    regions.insert(place, (location, vec![action]));
                }
                Err(failure) => undone.add(&[action], &failure),
            }
        }

        regions.sort_by(|(a, _), (b, _)| a.server.cmp(&b.server));
        let servers = regions.chunk_by(|(a, _), (b, _)| a.server == b.server);
        let parcels_of = |regions: &[(Arc<Location>, Vec<usize>)]| {
            let mut parcels = VecDeque::new();
            let mut parcel = Parcel::default();
            for (location, held) in regions {
                for &action in held {
                    let bytes = actions.cells(action).len().max(actions.key(action).len());
                    let is_full = parcel.count == MAX_ACTIONS || parcel.bytes + bytes > MAX_BYTES;
                    if is_full && parcel.count > 0 {
                        parcels.push_back(std::mem::take(&mut parcel));
                    }
                    parcel.add(location, action, bytes);
                }
            }
            parcels.push_back(parcel);
            parcels
        };
        servers.map(parcels_of).collect()
    }

    /// With a condition, the actions of a region are atomic. The parcel is not empty.
    pub(crate) fn send_parcel(
        &self,
        parcel: &Parcel,
        actions: &impl Actions,
        condition: Option<&crate::messages::Condition>,
        timeout: Duration,
    ) -> Sent {
        let (mut body, mut action, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
        let mut cells = Vec::with_capacity(parcel.count);
        for (location, held) in &parcel.regions {
            let mut region = RegionAction {
                region: location.specifier.clone(),
                is_atomic: condition.map(|_| true),
                condition: condition.cloned(),
            }
            .encode_to_vec();
            for (index, &position) in held.iter().enumerate() {
                action.clear();
                scratch.clear();
                put_number(&mut action, 1, index);
                actions.encode(position, &mut scratch, &mut action);
                put_bytes(&mut region, 3, &action);
                cells.push(actions.cells(position));
            }
            put_bytes(&mut body, 1, &region);
        }
        let timeout = timeout.saturating_mul(1 + (parcel.bytes / BYTES_PER_TIMEOUT) as u32);
        let request = Request::new(Service::Data, "Multi", &body, timeout);
        let server = &parcel.regions[0].0.server;
        self.shared.transport.send(server, &Request { cells: &cells, ..request })
    }
}

impl Parcel {
    pub fn add(&mut self, location: &Arc<Location>, action: usize, bytes: usize) {
        match self.regions.last_mut() {
            Some((last, held)) if Arc::ptr_eq(last, location) => held.push(action),
            _ => self.regions.push((location.clone(), vec![action])),
        }
        self.count += 1;
        self.bytes += bytes;
    }

    /// Reads the reply: each action is either done or passed to `fail`.
    pub fn settle(
        &self,
        reply: &Reply,
        rows: Option<&mut Rows>,
        fail: &mut impl FnMut(&Arc<Location>, &[usize], &Failure),
    ) -> Result<()> {
        let mismatch = || Error::malformed("the results of a batch do not match its actions");
        let response: MultiResponse = reply.decode()?;
        if response.regions.len() != self.regions.len() {
            return Err(mismatch());
        }
        let mut found = rows.map(|rows| (rows.hold(reply.cells.clone()), rows));
        let mut cutter = Cutter::new(&reply.cells);
        for ((location, held), region) in self.regions.iter().zip(&response.regions) {
            if let Err(failure) = check(region.exception.as_ref()) {
                fail(location, held, &failure);
                continue;
            }
            let mut is_answered = vec![false; held.len()];
            for result in &region.actions {
                let index = result.index as usize;
                *is_answered.get_mut(index).ok_or_else(mismatch)? = true;
                if let Err(failure) = check(result.exception.as_ref()) {
                    fail(location, &held[index..=index], &failure);
                } else if let Some((block, rows)) = &mut found {
                    let cells = cutter.cut(cell_count(result.result.as_ref())?)?;
                    rows.set(held[index], *block, cells);
                }
            }
            if region.actions.len() != held.len() || is_answered.contains(&false) {
                return Err(mismatch());
            }
        }
        cutter.finish()
    }
}

/// The exception of an action or a region, if there is one.
pub fn check(exception: Option<&Named>) -> Tried<()> {
    exception.map_or(Ok(()), |e| Err(Failure::Thrown(Exception::new(&e.class, &e.state, false))))
}

/// How many cells of the block are a get's.
pub fn cell_count(result: Option<&RowResult>) -> Result<u32> {
    let result = result.filter(|result| result.inline_cells.is_empty());
    Ok(result.ok_or_else(|| Error::malformed("a get's row is not in the cell block"))?.cell_count)
}
