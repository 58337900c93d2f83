//! What the one writer of a namespace has besides, and the waits for its background work.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, Instant},
};

use bennu_kv::{Error, Result, Version};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{
    committer::Queue,
    error::closed,
    lease::PATIENCE,
    records::{Claim, Head},
    shared::Shared,
    staging::Stages,
};

/// How long each step of a clean stop may take. Nothing is lost if one is cut short.
const CLOSING_STEP: Duration = Duration::from_secs(2);

pub struct Writer {
    pub shared: Arc<Shared>,
    pub claim: Claim,
    /// The last head that HBase has confirmed.
    pub logged: watch::Sender<Head>,
    pub wanted_floor: AtomicU64,
    /// How many commits this writer has logged.
    pub commits: AtomicU64,
    pub queue: Mutex<Queue>,
    pub stages: Mutex<Stages>,
    /// When the applier's oldest unanswered request was sent.
    pub applying_since: Mutex<Option<Instant>>,
    pub wake_committer: Notify,
    pub wake_applier: Notify,
    /// Ends the applier's wait for more commits.
    pub hurry_applier: Notify,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, claim: Claim, head: Head) -> Arc<Self> {
        Arc::new(Self {
            shared,
            claim,
            logged: watch::Sender::new(head),
            wanted_floor: AtomicU64::new(head.floor),
            commits: AtomicU64::new(0),
            queue: Mutex::default(),
            stages: Mutex::default(),
            applying_since: Mutex::default(),
            wake_committer: Notify::new(),
            wake_applier: Notify::new(),
            hurry_applier: Notify::new(),
        })
    }

    /// For how long the log or the data table has taken nothing, though it was asked to.
    pub fn stalled_for(&self) -> Duration {
        let applying = self.applying_since.lock().map(|since| since.elapsed());
        applying.unwrap_or_default().max(self.shared.lease.lapsed_for())
    }

    pub fn stalled(&self) -> Error {
        match self.shared.lease.lapsed_for().is_zero() {
            true => Error::Unavailable {
                reason: format!("a region of \"{}\" takes no writes", self.shared.tables.data),
            },
            false => self.shared.lease.unavailable(),
        }
    }

    /// Waits until HBase has confirmed such a head, for as long as there is progress.
    pub async fn await_head(&self, is_wanted: impl Fn(&Head) -> bool) -> Result<()> {
        let (lease, mut logged, started) =
            (&self.shared.lease, self.logged.subscribe(), Instant::now());
        let wait = async {
            while started.elapsed().min(self.stalled_for()) < PATIENCE {
                tokio::select! {
                    () = async { _ = logged.wait_for(&is_wanted).await } => return Ok(()),
                    () = lease.sleep(Duration::from_secs(1)) => {}
                }
            }
            Err(self.stalled())
        };
        lease.guard(wait).await
    }

    /// Waits until the commits so far are in the data table, and readers can know it.
    pub async fn drain(&self) -> Result<()> {
        let Version(last) = self.shared.overlay.view().version;
        self.hurry_applier.notify_one();
        self.await_head(|head| head.applied >= last).await
    }

    pub async fn close(&self) {
        let lease = &self.shared.lease;
        if lease.check().is_err() {
            return;
        }
        self.queue.lock().refusal.get_or_insert(closed());
        let tidy = async {
            self.drain().await?;
            self.shared.save_census(Duration::ZERO).await
        };
        tokio::select! {
            _ = tidy => {}
            () = lease.sleep(CLOSING_STEP) => {}
        }
        self.queue.lock().is_closing = true;
        self.wake_committer.notify_one();
        let mut logged = self.logged.subscribe();
        let released = async { _ = logged.wait_for(|head| head.is_released).await };
        tokio::select! {
            () = released => {}
            () = lease.sleep(CLOSING_STEP) => {}
        }
        lease.end(closed());
    }
}
