//! The writer's upkeep, none of which a commit or a read ever waits for.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bennu_kv::{Result, SpaceId};
use tokio::time::sleep;

use crate::{census::SAVE_PERIOD, error::FromRpc, layout::Prefix, purge::Trail, writer::Writer};

const PERIOD: Duration = Duration::from_secs(1);
const SPLIT_PERIOD: Duration = Duration::from_secs(10);
/// A region of ours with fewer rows is not worth one of HBase's.
const SPLIT_ROWS: u64 = 100_000;

async fn repeat(what: &str, period: Duration, mut chore: impl AsyncFnMut() -> Result<()>) {
    let mut is_reported = false;
    loop {
        match chore().await {
            Err(error) if !is_reported => {
                tracing::warn!(%error, "could not {what}, and will keep trying");
                is_reported = true;
            }
            outcome => is_reported = outcome.is_err(),
        }
        sleep(period).await;
    }
}

impl Writer {
    /// Blocks until the lease ends.
    pub fn tidy_continually(self: Arc<Self>) {
        let (mut trail, mut split) = (Trail::default(), BTreeSet::new());
        let chores = async {
            tokio::join!(
                repeat("purge old versions", PERIOD, async || self.purge(&mut trail).await),
                repeat("delete staged commits", PERIOD, async || self.tidy_stages().await),
                repeat("save estimates", PERIOD, async || self
                    .shared
                    .save_census(SAVE_PERIOD)
                    .await),
                repeat("split regions", SPLIT_PERIOD, async || self.split_one(&mut split).await),
            );
            Ok(())
        };
        self.shared.client.runtime().block_on(self.shared.lease.guard(chores)).ok();
    }

    /// Asks HBase to begin a region where a large one of ours begins, so that they can spread.
    async fn split_one(&self, done: &mut BTreeSet<SpaceId>) -> Result<()> {
        let (client, table) = (&self.shared.client, &self.shared.tables.data);
        let mut wanted = &self.shared.census.large_regions(SPLIT_ROWS) - done;
        if wanted.is_empty() {
            return Ok(());
        }
        let regions = client.regions(table).await.or_store()?;
        let begins_one = |space| regions.iter().any(|it| it.start == Prefix::of(space).bytes());
        done.extend(wanted.extract_if(.., |&space| begins_one(space)));
        // A region cannot split again until it is compacted, so a refusal is usual.
        if let Some(space) = fastrand::choice(wanted)
            && let Err(error) = client.split(table, Prefix::of(space).bytes()).await
        {
            tracing::debug!(%error, "HBase declined a split");
        }
        Ok(())
    }
}
