//! For how long this server may trust what it last learnt from the log's head.
//!
//! A new writer waits out a lease before it commits, so a deposed one that has not noticed gives no
//! stale answer. A sweep waits out a lease after it raises the floor, so a reader notices in time.

use std::time::{Duration, Instant, SystemTime};

use bennu_kv::{Error, Result, Version};
use tokio::{runtime::Handle, sync::watch, time::Sleep};

pub const LEASE: Duration = Duration::from_secs(3);
/// How long a statement waits for HBase.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// By both clocks, since the one may stand still while a machine is suspended and the other be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }
}

pub struct Lease {
    state: watch::Sender<State>,
    ending: watch::Sender<Option<Error>>,
    runtime: Handle,
}

struct State {
    until: Moment,
    floor: Version,
    /// Why the last try to renew it failed.
    trouble: Option<String>,
}

impl Lease {
    pub fn expired(runtime: Handle) -> Self {
        let state = State { until: Moment::now(), floor: Version(0), trouble: None };
        Self { state: watch::Sender::new(state), ending: watch::Sender::new(None), runtime }
    }

    /// `asked` is when the request was first sent, since HBase may have answered at once.
    pub fn renew(&self, asked: Moment, floor: Version) {
        let until = Moment(asked.0 + LEASE, asked.1 + LEASE);
        let old = self.state.send_replace(State { until, floor, trouble: None });
        if old.trouble.is_some() {
            tracing::info!("HBase answers again");
        }
    }

    pub fn report(&self, trouble: String) {
        self.state.send_modify(|state| {
            if state.trouble.is_none() {
                tracing::warn!(%trouble, "cannot reach the log in HBase, and will keep trying");
            }
            state.trouble = Some(trouble);
        });
    }

    /// Fails every later read and commit, for the first reason given.
    pub fn end(&self, reason: Error) {
        self.ending.send_modify(|ending| _ = ending.get_or_insert(reason));
    }

    pub fn check(&self) -> Result<()> {
        self.ending.borrow().clone().map_or(Ok(()), Err)
    }

    /// Runs work unless the lease ends first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut ending = self.ending.subscribe();
        let ended = async { ending.wait_for(Option::is_some).await.ok().and_then(|it| it.clone()) };
        tokio::select! {
            biased;
            Some(reason) = ended => Err(reason),
            outcome = work => outcome,
        }
    }

    pub fn lapsed_for(&self) -> Duration {
        self.state.borrow().until.0.elapsed()
    }

    pub fn unavailable(&self) -> Error {
        let trouble = self.state.borrow().trouble.clone();
        Error::Unavailable { reason: trouble.unwrap_or_else(|| "HBase does not answer".into()) }
    }

    /// A timer that works on any thread.
    pub fn sleep(&self, time: Duration) -> Sleep {
        let _entered = self.runtime.enter();
        tokio::time::sleep(time)
    }

    /// Waits until the lease holds. What was read at `snapshot` before this call is then right.
    pub async fn confirm(&self, snapshot: Version) -> Result<()> {
        self.check()?;
        if !self.state.borrow().holds() {
            Box::pin(self.guard(self.renewal())).await?;
        }
        if snapshot < self.state.borrow().floor { Err(Error::SnapshotTooOld) } else { Ok(()) }
    }

    async fn renewal(&self) -> Result<()> {
        let mut state = self.state.subscribe();
        tokio::select! {
            () = async { _ = state.wait_for(State::holds).await } => Ok(()),
            () = self.sleep(PATIENCE) => Err(self.unavailable()),
        }
    }
}

impl State {
    fn holds(&self) -> bool {
        Instant::now() < self.until.0 && SystemTime::now() < self.until.1
    }
}
