//! Splitting, moving and compacting regions. Each starts from meta, never from the cache.

use std::time::Duration;

use prost::Message;

use crate::{
    Client, Error, Result, TableName,
    admin::POLL_INTERVAL,
    failure::{Failure, Tried},
    frame::Service,
    locator::{Location, Target},
    messages::{
        CompactRegionRequest, Empty, FlushRegionRequest, GetRegionInfoRequest,
        GetRegionInfoResponse, GetRegionLoadResponse, MoveRegionRequest, RegionLoad,
        SplitTableRegionRequest, TableRequest,
    },
    retry::Budget,
};

const NOT_COMPACTING: i32 = 0;

impl Client {
    /// Asks once for a split at this key, and waits for it. A region that cannot split now is
    /// `Refused`. It is no error if a region starts there already.
    pub async fn split(&self, table: &TableName, key: &[u8]) -> Result<()> {
        let region = self.region_now(table, key).await?.info;
        if region.start == key {
            return Ok(());
        }
        let request = SplitTableRegionRequest { region, key: key.into() };
        let outcome = self.run_procedure("SplitRegion", &request, &[]).await;
        // Meta has the last word: a procedure that finds its region busy ends well without
        // splitting it, and a request that was sent twice is refused because it did.
        if matches!(outcome, Ok(()) | Err(Error::Refused(_)))
            && self.region_now(table, key).await?.info.start == key
        {
            return Ok(());
        }
        outcome.and(Err(Error::Refused("the region cannot split now".into())))
    }

    /// Moves the region that holds this key to another server.
    pub async fn move_region(&self, table: &TableName, key: &[u8]) -> Result<()> {
        let origin = self.region_now(table, key).await?.server;
        let mut budget = Budget::new(self);
        while let Err(failure) = self.try_move(table, key, &origin, &budget).await {
            budget.recover(failure).await?;
        }
        Ok(())
    }

    /// Flushes every region, and returns once a major compaction of each has ended.
    pub async fn compact(&self, table: &TableName) -> Result<()> {
        let mut key = Vec::new();
        let mut budget = Budget::new(self);
        loop {
            match self.try_compact(table, &key, &budget).await {
                Ok(location) if location.is(Target::Last) => return Ok(()),
                Ok(location) => {
                    key = location.info.end;
                    budget.renew();
                }
                Err(failure) => budget.recover(failure).await?,
            }
        }
    }

    async fn region_now(&self, table: &TableName, key: &[u8]) -> Result<Location> {
        let mut budget = Budget::new(self);
        loop {
            match self.look_up(table, Target::Holding(key), &budget).await {
                Ok(location) => return Ok(location),
                Err(failure) => budget.recover(failure).await?,
            }
        }
    }

    async fn try_move(
        &self,
        table: &TableName,
        key: &[u8],
        origin: &str,
        budget: &Budget<'_>,
    ) -> Tried<()> {
        let location = self.look_up(table, Target::Holding(key), budget).await?;
        if location.server != origin {
            return Ok(());
        }
        let mut others = self.cluster_status(budget.timeout()).await?.servers;
        others.retain(|server| server.address() != origin);
        let destination = fastrand::choice(others)
            .ok_or_else(|| Error::Refused("there is no other region server".into()))?;
        let request = MoveRegionRequest { region: location.hash(), destination };
        let Empty {} = self.ask_master("MoveRegion", &request, budget.timeout()).await?;
        if self.look_up(table, Target::Holding(key), budget).await?.server == origin {
            return Err(Failure::Unsent("the region has not moved".into()));
        }
        Ok(())
    }

    async fn try_compact(
        &self,
        table: &TableName,
        key: &[u8],
        budget: &Budget<'_>,
    ) -> Tried<Location> {
        let location = self.look_up(table, Target::Holding(key), budget).await?;
        let host = Host { client: self, location: &location, timeout: budget.full_timeout() };
        let region = location.specifier.clone();
        let Empty {} =
            host.ask("FlushRegion", &FlushRegionRequest { region: region.clone() }).await?;
        // A compaction leaves out the files that another is working on, and is then not major.
        host.await_calm().await?;
        let before = host.load(table).await?;
        if before.files > 0 {
            let request = CompactRegionRequest { region, is_major: true };
            let Empty {} = host.ask("CompactRegion", &request).await?;
            host.await_calm().await?;
            let after = host.load(table).await?;
            if after.files > 0 && after.last_major_compaction <= before.last_major_compaction {
                return Err(Failure::Unsent(format!("a region of \"{table}\" does not compact")));
            }
        }
        Ok(location)
    }
}

/// The server of one region.
struct Host<'a> {
    client: &'a Client,
    location: &'a Location,
    timeout: Duration,
}

impl Host<'_> {
    async fn ask<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Tried<R> {
        let transport = &self.client.shared.transport;
        transport.ask(&self.location.server, (Service::Admin, method), request, self.timeout).await
    }

    async fn await_calm(&self) -> Tried<()> {
        let region = self.location.specifier.clone();
        let request = GetRegionInfoRequest { region, wants_compaction_state: true };
        loop {
            let reply: GetRegionInfoResponse = self.ask("GetRegionInfo", &request).await?;
            if reply.compaction_state == NOT_COMPACTING {
                return Ok(());
            }
            self.client.shared.transport.sleep(POLL_INTERVAL).await;
        }
    }

    async fn load(&self, table: &TableName) -> Tried<RegionLoad> {
        let request = TableRequest { table: table.message() };
        let reply: GetRegionLoadResponse = self.ask("GetRegionLoad", &request).await?;
        let load = reply.regions.into_iter().find(|load| load.region == self.location.specifier);
        load.ok_or_else(|| Failure::Unsent(format!("a region of \"{table}\" has moved")))
    }
}
