//! Becoming the writer of a namespace, whether it is new, was left cleanly, or has a writer now.

use std::sync::Arc;

use bennu_kv::{Error, Result, Version};
use tokio::time::Instant;

use crate::{
    error::{FromRpc, damaged},
    lease::LEASE,
    log::Log,
    overlay::Large,
    records::Head,
    shared::Shared,
    writer::Writer,
};

pub async fn take_over(shared: Arc<Shared>) -> Result<Arc<Writer>> {
    create_if_new(shared.log()).await?;
    let claim = shared.log().claim().await?;
    let lease_ends = Instant::now() + LEASE;
    // From here on only this server can change the log.
    let contents = shared.log().read_all().await?;
    if contents.claim != Some(claim) {
        return Err(Error::Deposed { place: shared.tables.namespace.clone() });
    }
    let head = contents.head.unwrap_or(Head { is_released: true, ..Head::default() });
    if contents.commits.last().map_or(head.applied, |commit| commit.version) != head.last {
        return Err(damaged(&shared.tables.log, "its last commit is missing"));
    }
    shared.load_census(None).await?;
    shared.overlay.note_applied(Version(head.applied));
    let writer = Writer::new(shared.clone(), claim, Head { is_released: false, ..head });
    for commit in contents.commits {
        let large = match commit.stage {
            Some(stage) => Some(Large::new(writer.read_stage(stage).await?)),
            None => None,
        };
        writer.publish([(commit, large)].into_iter());
    }
    if !head.is_released {
        tracing::info!(epoch = claim.epoch, "waiting for the last writer's lease to end");
        shared.lease.sleep(lease_ends - Instant::now()).await;
    }

    let runtime = shared.client.runtime();
    runtime.spawn(writer.clone().commit_continually());
    shared.spawn_apart(writer.clone().apply_continually());
    let janitor = writer.clone();
    runtime.spawn_blocking(|| janitor.tidy_continually());
    Ok(writer)
}

/// A namespace that is in use needs no master for this.
pub async fn create_if_new(log: Log<'_>) -> Result<()> {
    let Log { client, tables } = log;
    let has_log = client.has_table(&tables.log).await.or_store()?;
    // A log table that is another application's lacks our family, which `create` will explain.
    match if has_log { Some(log.read_head().await) } else { None } {
        Some(Ok(contents)) if contents.claim.is_some() => match tables.exist(client).await? {
            true => Ok(()),
            false => Err(damaged(&tables.data, "the table is missing")),
        },
        Some(Err(error)) if !matches!(error, Error::Refused { .. }) => Err(error),
        _ => tables.create(client).await,
    }
}
