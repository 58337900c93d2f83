//! The background task that deletes expired rows and old versions, for compaction to free.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bennu_table::{Object, Oid};
use bennu_types::Result;

use crate::context::Context;
use crate::instance::Instance;

const LEAST_PAUSE: Duration = Duration::from_secs(10);
/// A round reads whole tables, so the pause after it is this many times as long as it was.
const PAUSE_PER_WORK: u32 = 20;

pub(crate) async fn run(instance: Weak<Instance>) {
    let mut pause = LEAST_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        let (Some(instance), started) = (instance.upgrade(), Instant::now()) else { return };
        let catalog = instance.tables.catalog();
        for object in catalog.objects() {
            if matches!(object, Object::Table(table) if table.outgrows_its_limits())
                && let Err(error) = instance.reclaim(object.oid()).await
            {
                tracing::warn!(%error, table = object.name(), "could not delete expired data");
            }
        }
        pause = LEAST_PAUSE.max(started.elapsed() * PAUSE_PER_WORK);
    }
}

impl Instance {
    pub(crate) async fn reclaim(self: &Arc<Self>, table: Oid) -> Result<()> {
        self.tables.reclaim(table, &Context::idle(self.own_session()?)).await
    }
}
