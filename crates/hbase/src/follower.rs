//! A read-only server's view: the applied version, as the log's head last gave it.
//!
//! That is always the end of a commit, and the data table has everything up to it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bennu_kv::{Error, Result, Version};

use crate::{lease::LEASE, log::Log, records::Head, shared::Shared};

const POLL_PERIOD: Duration = Duration::from_millis(100);

pub async fn follow(shared: Arc<Shared>) -> Result<()> {
    let has_tables = shared.tables.exist(&shared.client).await?;
    if !has_tables || poll(&shared, shared.log()).await?.is_none() {
        let namespace = &shared.tables.namespace;
        let reason = format!("\"{namespace}\" has no database yet; start its writer first");
        return Err(Error::Refused { reason });
    }
    shared.load_census(None).await?;
    let runtime = shared.client.runtime().clone();
    runtime.spawn(async move { shared.lease.guard::<()>(poll_continually(&shared)).await });
    Ok(())
}

async fn poll(shared: &Shared, log: Log<'_>) -> Result<Option<Head>> {
    let asked = Instant::now();
    let head = log.read_head().await?.head;
    if let Some(head) = head {
        if Version(head.applied) > shared.overlay.applied() {
            shared.overlay.note_applied(Version(head.applied));
        }
        shared.lease.renew(asked, Version(head.floor));
    }
    Ok(head)
}

async fn poll_continually(shared: &Shared) -> Result<()> {
    let client = shared.client.with_deadline(LEASE);
    let mut loaded = shared.census.saved_at();
    loop {
        tokio::time::sleep(POLL_PERIOD).await;
        match poll(shared, Log { client: &client, ..shared.log() }).await {
            Ok(Some(Head { census, .. })) if census > loaded => {
                if shared.load_census(Some(loaded + 1..census + 1)).await.is_ok() {
                    loaded = census;
                }
            }
            Ok(Some(_)) => {}
            Ok(None) => shared.lease.report("the log has lost its head".into()),
            Err(Error::Unavailable { reason }) => shared.lease.report(reason),
            Err(error) => shared.lease.report(error.to_string()),
        }
    }
}
