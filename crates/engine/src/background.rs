//! The threads that flush and compact unasked, and a way to wait for blocking work.
//!
//! The engine's threads are its own, so it runs under any executor.

use std::{
    sync::atomic::Ordering::Relaxed,
    thread::{self, JoinHandle},
    time::Duration,
};

use bennu_kv::{Error, Result, Version};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{
    compaction::{Backlog, Pace},
    folder::io_error,
    shared::Shared,
};

/// A store with no commit for this long is idle.
const TICK: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// An idle store flushes memtables from this fraction of the usual size on, as runs scan faster.
const IDLE_FLUSH_DIVISOR: usize = 32;

#[derive(Default)]
pub struct Signal {
    is_raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.is_raised.lock() = true;
        self.changed.notify_one();
    }

    /// Lowers the signal, and says whether it was raised in time.
    fn wait(&self, timeout: Duration) -> bool {
        let mut is_raised = self.is_raised.lock();
        self.changed.wait_while_for(&mut is_raised, |is_raised| !*is_raised, timeout);
        std::mem::take(&mut is_raised)
    }
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = thread::Builder::new().name(name.to_owned()).spawn(work);
    thread.map_err(|error| io_error("start the thread", name.to_owned(), error))
}

pub fn thread_failed() -> Error {
    Error::Stopped { reason: "one of its threads failed".into() }
}

/// The answer of another thread.
pub async fn answer<T>(receiver: &mut oneshot::Receiver<Result<T>>) -> Result<T> {
    receiver.await.map_err(|_| thread_failed())?
}

/// Starts `work` on a thread of its own, where it runs to its end whether or not anyone waits.
pub fn start<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<oneshot::Receiver<Result<T>>> {
    let (sender, receiver) = oneshot::channel();
    spawn(name, move || drop(sender.send(work())))?;
    Ok(receiver)
}

/// Waits for a signal or a tick. Returns whether the one came, and whether the store is idle.
fn wait(shared: &Shared, signal: &Signal, timeout: Duration) -> (bool, bool) {
    let version = || -> Version { shared.view.load().version };
    let before = version();
    let is_raised = signal.wait(timeout);
    (is_raised, !is_raised && version() == before)
}

pub fn flush_continually(shared: &Shared) {
    let threshold = shared.folder.limits.flush_bytes;
    let mut has_failed = false;
    loop {
        let timeout = if has_failed { PAUSE_AFTER_FAILURE } else { TICK };
        let (is_raised, is_idle) = wait(shared, &shared.flush_wanted, timeout);
        let bytes = shared.unflushed_bytes.load(Relaxed);
        if bytes >= threshold {
            shared.work_off_backlog(Backlog::Flushed);
        }
        if shared.check_open().is_err() {
            return;
        }
        let is_worth_it = bytes >= if is_idle { threshold / IDLE_FLUSH_DIVISOR } else { threshold };
        if is_raised || has_failed || is_worth_it {
            has_failed =
                shared.flush().inspect_err(|e| tracing::warn!("flush failed: {e}")).is_err();
        }
        if !has_failed {
            shared.look_for_room();
        }
    }
}

pub fn compact_continually(shared: &Shared) {
    // The pace at which nothing was left to do, when last looked.
    let (mut done, mut timeout) = (None, Duration::ZERO);
    loop {
        let (is_raised, is_idle) = wait(shared, &shared.compaction_wanted, timeout);
        if is_raised {
            done = None;
        }
        let pace = match done {
            None => Pace::Busy,
            Some(Pace::Busy) if is_idle => Pace::Idle,
            Some(_) if shared.check_open().is_err() => return,
            Some(_) => continue,
        };
        let version = shared.view.load().version;
        let outcome = loop {
            match shared.compact_some(pace) {
                Ok(true) if pace == Pace::Busy || shared.view.load().version == version => {}
                outcome => break outcome,
            }
        };
        timeout = TICK;
        match outcome {
            Ok(false) => done = Some(pace),
            Ok(true) => {}
            Err(_) if shared.check_open().is_err() => return,
            Err(error) => {
                tracing::warn!("compaction failed: {error}");
                timeout = PAUSE_AFTER_FAILURE;
            }
        }
    }
}
