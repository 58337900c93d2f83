//! How long a statement without a timeout waits while a remote store makes no progress.
//!
//! The store limits its own reads. This also ends the waits for commits, and for the locks that they hold.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bennu_kv::Store;
use tokio::time::sleep;

const LIMIT: Duration = Duration::from_secs(60);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct OutageWatch(Arc<dyn Store>);

impl OutageWatch {
    /// `None` for a store that has no outages.
    pub fn of(store: &Arc<dyn Store>) -> Option<Self> {
        store.is_remote().then(|| Self(store.clone()))
    }

    /// Ends, with the reason, once the caller has waited for the limit and the store has stood still
    /// for as long. It lets the store's own error come first, which says more.
    pub async fn outlasted(&self) -> String {
        sleep(LIMIT + CHECK_INTERVAL).await;
        while self.0.stalled_for() < LIMIT {
            sleep(CHECK_INTERVAL).await;
        }
        format!("the store has made no progress for {} seconds", LIMIT.as_secs())
    }
}

impl fmt::Debug for OutageWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OutageWatch")
    }
}
