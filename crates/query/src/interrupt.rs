//! Stopping a statement: cancel requests, termination, statement_timeout, and outages of the store.
//!
//! Code that computes calls [`Interrupt::check`] between batches; code that waits races its future
//! against [`Interrupt::raised`]. A statement that never has to wait arms no timer.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bennu_table::store_error;
use bennu_types::{Result, SqlError, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use crate::outage::OutageWatch;

#[derive(Debug)]
pub(crate) struct Interrupt {
    is_cancelled: AtomicBool,
    /// Unlike a cancel request, it is never forgotten.
    is_terminated: AtomicBool,
    /// In microseconds after `origin`; zero for none.
    deadline: AtomicU64,
    origin: Instant,
    changed: Notify,
    /// Those who wait for termination. They poll for each message, which on these takes no lock.
    watchers: Mutex<Vec<oneshot::Sender<()>>>,
    outages: Option<OutageWatch>,
}

/// Cancels whatever statement a session is running, from any thread.
#[derive(Clone, Debug)]
pub struct Canceller(pub(crate) Arc<Interrupt>);

impl Canceller {
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Release);
        self.0.changed.notify_waiters();
    }
}

impl Interrupt {
    pub fn new(outages: Option<OutageWatch>) -> Self {
        Self {
            is_cancelled: false.into(),
            is_terminated: false.into(),
            watchers: Mutex::default(),
            deadline: 0.into(),
            origin: Instant::now(),
            changed: Notify::new(),
            outages,
        }
    }

    /// Forgets a request that came between statements, and starts the clock.
    pub fn reset(&self, timeout: Option<Duration>) {
        let deadline =
            timeout.map_or(0, |timeout| (self.origin.elapsed() + timeout).as_micros() as u64);
        self.deadline.store(deadline, Ordering::Relaxed);
        self.is_cancelled.store(false, Ordering::Relaxed);
    }

    /// Stops this statement and every later one, and asks the session's owner to drop it.
    pub fn terminate(&self) {
        self.is_terminated.store(true, Ordering::Release);
        for watcher in std::mem::take(&mut *self.watchers.lock()) {
            let _ = watcher.send(());
        }
        self.changed.notify_waiters();
    }

    pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<> {
        let (watcher, told) = oneshot::channel();
        let mut watchers = self.watchers.lock();
        watchers.retain(|watcher| !watcher.is_closed());
        match self.is_terminated.load(Ordering::Acquire) {
            true => _ = watcher.send(()),
            false => watchers.push(watcher),
        }
        async {
            if told.await.is_err() {
                pending().await
            }
        }
    }

    #[inline]
    pub fn refuse_if_terminated(&self) -> Result<()> {
        if self.is_terminated.load(Ordering::Acquire) {
            let message = "terminating connection due to administrator command";
            return Err(SqlError::new(SqlState::ADMIN_SHUTDOWN, message));
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        let micros = self.deadline.load(Ordering::Relaxed);
        (micros > 0).then(|| self.origin + Duration::from_micros(micros))
    }

    pub fn check(&self) -> Result<()> {
        self.refuse_if_terminated()?;
        let cause = if self.is_cancelled.load(Ordering::Acquire) {
            "user request"
        } else if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            "statement timeout"
        } else {
            return Ok(());
        };
        Err(SqlError::new(SqlState::QUERY_CANCELED, format!("canceling statement due to {cause}")))
    }

    /// Waits for a cancel request or termination, whatever the deadline.
    pub async fn cancelled(&self) {
        loop {
            let changed = self.changed.notified();
            if self.is_cancelled.load(Ordering::Acquire) || self.refuse_if_terminated().is_err() {
                return;
            }
            changed.await;
        }
    }

    /// Waits until an outage has lasted too long, and says so.
    pub async fn outage(&self) -> String {
        match &self.outages {
            Some(outages) => outages.outlasted().await,
            None => pending().await,
        }
    }

    async fn raised(&self) -> SqlError {
        loop {
            let changed = self.changed.notified();
            if let Err(error) = self.check() {
                return error;
            }
            match self.deadline() {
                Some(deadline) => _ = tokio::time::timeout_at(deadline.into(), changed).await,
                None => tokio::select! {
                    biased;
                    () = changed => {}
                    reason = self.outage() => {
                        return store_error(bennu_kv::Error::Unavailable { reason });
                    }
                },
            }
        }
    }

    /// Runs `work`, and gives it up if the statement is interrupted while it waits. It is passed
    /// pinned because statements' futures are large, and dear to move.
    pub async fn guard<T>(&self, mut work: Pin<&mut impl Future<Output = Result<T>>>) -> Result<T> {
        let mut raised = None;
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Pending => raised
                .get_or_insert_with(|| Box::pin(self.raised()))
                .as_mut()
                .poll(context)
                .map(Err),
            done => done,
        })
        .await
    }

    /// The same for synchronous code. What is ready at once, as a cached read is, costs one poll.
    #[inline]
    pub fn wait<T>(&self, work: impl Future<Output = T>, runtime: &Handle) -> Result<T> {
        let mut work = pin!(work);
        match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => Ok(result),
            Poll::Pending => self.block_on(work, runtime),
        }
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>, runtime: &Handle) -> Result<T> {
        tokio::task::block_in_place(|| runtime.block_on(self.guard(pin!(async { Ok(work.await) }))))
    }
}
