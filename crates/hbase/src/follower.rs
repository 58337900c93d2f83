//! A read-only server's view: the applied version, as the log's head last gave it.
//!
//! That is always the end of a commit, and the data table has everything up to it.

use std::{sync::Arc, time::Duration};

use bennu_kv::{Error, Result, Version};
use tokio::sync::watch;

use crate::{
    lease::{LEASE, Moment},
    log::Log,
    records::Head,
    shared::Shared,
};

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
    runtime.spawn(async move {
        let saved = watch::Sender::new(shared.census.saved_at());
        let both = async {
            tokio::join!(poll_continually(&shared, &saved), follow_census(&shared, &saved));
            Ok(())
        };
        shared.lease.guard(both).await
    });
    Ok(())
}

async fn poll(shared: &Shared, log: Log<'_>) -> Result<Option<Head>> {
    let asked = Moment::now();
    let head = log.read_finished_head().await?.head;
    if let Some(head) = head {
        if Version(head.applied) > shared.overlay.applied() {
            shared.overlay.note_applied(Version(head.applied));
        }
        shared.lease.renew(asked, Version(head.floor));
    }
    Ok(head)
}

/// Apart from the polls, which must not wait for it.
async fn follow_census(shared: &Shared, saved: &watch::Sender<u64>) {
    let (mut saved, mut loaded) = (saved.subscribe(), shared.census.saved_at());
    while let Ok(last) = saved.wait_for(|&last| last > loaded).await.map(|last| *last) {
        match shared.load_census(Some(loaded + 1..last + 1)).await {
            Ok(()) => loaded = last,
            Err(_) => tokio::time::sleep(LEASE).await,
        }
    }
}

async fn poll_continually(shared: &Shared, saved: &watch::Sender<u64>) {
    let client = shared.client.with_deadline(LEASE);
    loop {
        tokio::time::sleep(POLL_PERIOD).await;
        match poll(shared, Log { client: &client, ..shared.log() }).await {
            Ok(Some(head)) => drop(saved.send_replace(head.census)),
            Ok(None) => shared.lease.report("the log has lost its head".into()),
            Err(Error::Unavailable { reason }) => shared.lease.report(reason),
            Err(error) => shared.lease.report(error.to_string()),
        }
    }
}
