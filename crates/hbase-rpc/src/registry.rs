//! Finds the master and `hbase:meta`, by asking servers that the client knows of.
//!
//! Every master and region server can tell. Those met on the way are remembered, so the client
//! outlives its seeds.

use std::{collections::VecDeque, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use prost::Message;

use crate::{
    Client,
    failure::{Failure, Remedy, Tried},
    frame::Service,
    messages::{
        ClusterStatus, Empty, GetActiveMasterResponse, GetClusterStatusRequest,
        GetClusterStatusResponse, GetMetaRegionLocationsResponse,
    },
};

const MAX_REMEMBERED: usize = 32;
/// How many of them are asked beside the seeds, so that a silent one delays nothing.
const ASKED_AT_ONCE: usize = 2;
const STATUS_VERSION: i32 = 0;
const STATUS_SERVERS: i32 = 10;

pub struct Registry {
    seeds: Vec<String>,
    /// The next to be asked are in front.
    remembered: Mutex<VecDeque<String>>,
}

impl Registry {
    pub fn new(seeds: &[String]) -> Self {
        Self { seeds: seeds.to_vec(), remembered: Mutex::default() }
    }

    pub fn remember(&self, server: &str) {
        let mut remembered = self.remembered.lock();
        if !self.seeds.iter().chain(&*remembered).any(|known| known == server) {
            remembered.truncate(MAX_REMEMBERED - 1);
            remembered.push_front(server.to_owned());
        }
    }

    fn next_to_ask(&self) -> Vec<String> {
        let mut remembered = self.remembered.lock();
        let count = ASKED_AT_ONCE.min(remembered.len());
        let servers = self.seeds.iter().chain(remembered.range(..count)).cloned().collect();
        remembered.rotate_left(count);
        servers
    }
}

impl Client {
    pub(crate) async fn find_meta(&self, timeout: Duration) -> Tried<String> {
        let pick = |reply: GetMetaRegionLocationsResponse| {
            let primary = reply.locations.into_iter().find(|at| at.region.replica == 0)?;
            Some(primary.server?.address())
        };
        self.find("hbase:meta", "GetMetaRegionLocations", pick, timeout).await
    }

    /// One try of a call to the active master.
    pub(crate) async fn ask_master<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        timeout: Duration,
    ) -> Tried<R> {
        let pick = |reply: GetActiveMasterResponse| Some(reply.server?.address());
        let master = self.find("the master", "GetActiveMaster", pick, timeout).await?;
        self.shared.transport.ask(&master, (Service::Master, method), request, timeout).await
    }

    /// The version and the live region servers.
    pub(crate) async fn cluster_status(&self, timeout: Duration) -> Tried<ClusterStatus> {
        let request = GetClusterStatusRequest { options: vec![STATUS_VERSION, STATUS_SERVERS] };
        let GetClusterStatusResponse { status } =
            self.ask_master("GetClusterStatus", &request, timeout).await?;
        for server in status.servers.iter().take(MAX_REMEMBERED) {
            self.shared.registry.remember(&server.address());
        }
        Ok(status)
    }

    /// The first address that any of a few servers gives.
    async fn find<R: Message + Default>(
        &self,
        what: &str,
        method: &'static str,
        pick: fn(R) -> Option<String>,
        timeout: Duration,
    ) -> Tried<String> {
        let ask = |server: String| async move {
            let method = (Service::Registry, method);
            let reply = self.shared.transport.ask(&server, method, &Empty {}, timeout).await?;
            pick(reply).ok_or_else(|| Failure::Unsent(format!("{server} cannot find {what}")))
        };
        let mut answers: FuturesUnordered<_> =
            self.shared.registry.next_to_ask().into_iter().map(ask).collect();
        let mut failures = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(address) => {
                    self.shared.registry.remember(&address);
                    return Ok(address);
                }
                Err(failure) => failures.push(failure),
            }
        }
        if let Some(last_word) = failures.iter().find(|f| f.remedy() == Remedy::GiveUp) {
            return Err(last_word.clone());
        }
        let reasons: Vec<_> = failures.iter().map(Failure::to_string).collect();
        Err(Failure::Unsent(reasons.join("; ")))
    }
}
