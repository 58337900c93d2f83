//! The background task that deletes expired rows and old versions, for compaction to free.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bennu_table::{Object, Oid};
use bennu_types::{Result, SqlState};

use crate::context::Context;
use crate::instance::Instance;

const LEAST_PAUSE: Duration = Duration::from_secs(10);
/// A round reads whole tables, so the pause after it is this many times as long as it was.
const PAUSE_PER_WORK: u32 = 20;

pub(crate) async fn run(instance: Weak<Instance>) {
    let mut pause = LEAST_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        let Some(instance) = instance.upgrade() else { return };
        let (catalog, mut worked) = (instance.tables.catalog(), Duration::ZERO);
        for object in catalog.objects() {
            if !matches!(object, Object::Table(table) if table.outgrows_its_limits()) {
                continue;
            }
            let started = Instant::now();
            match instance.reclaim(object.oid()).await {
                // Time lost to an outage must not put off the next round.
                Ok(()) => worked += started.elapsed(),
                // Another writer has taken over, and does this work now.
                Err(error) if error.state == SqlState::READ_ONLY_SQL_TRANSACTION => return,
                Err(error) => {
                    tracing::warn!(%error, table = object.name(), "could not delete expired data");
                }
            }
        }
        pause = LEAST_PAUSE.max(worked * PAUSE_PER_WORK);
    }
}

impl Instance {
    pub(crate) async fn reclaim(self: &Arc<Self>, table: Oid) -> Result<()> {
        self.tables.reclaim(table, &Context::idle(self.own_session()?)).await
    }
}
