//! Group commit: one thread writes whatever has queued up, syncs once, publishes and answers.
//!
//! A commit costs two hops, to this thread and back, and under load both are shared with its
//! group. No thread of the caller's ever waits for the disk.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{SystemTime, UNIX_EPOCH},
};

use bennu_kv::{Result, Version};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{
    background::thread_failed,
    commit::{Commit, Effects},
    folder::closed,
    shared::Shared,
};

pub type Reply = oneshot::Sender<Result<Version>>;

#[derive(Default)]
pub struct Queue {
    state: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    commits: Vec<(Commit, Reply)>,
    is_closed: bool,
}

impl Queue {
    pub fn submit(&self, commit: Commit, reply: Reply) {
        let mut waiting = self.state.lock();
        if waiting.is_closed {
            reply.send(Err(closed())).ok();
            return;
        }
        waiting.commits.push((commit, reply));
        drop(waiting);
        self.changed.notify_one();
    }

    /// What has been submitted is still committed.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// Waits for commits and moves them to the empty `group`. False at the end.
    fn take(&self, group: &mut Vec<(Commit, Reply)>) -> bool {
        let mut waiting = self.state.lock();
        self.changed.wait_while(&mut waiting, |now| now.commits.is_empty() && !now.is_closed);
        std::mem::swap(&mut waiting.commits, group);
        !group.is_empty()
    }
}

/// Should the thread panic, those who wait for it get an error instead of waiting for ever.
struct CloseOnExit<'a>(&'a Shared);

impl Drop for CloseOnExit<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // A commit may be half applied, and must not be flushed.
            self.0.folder.stop(&thread_failed());
        }
        *self.0.queue.state.lock() = Waiting { commits: Vec::new(), is_closed: true };
    }
}

pub fn run(shared: &Shared) {
    let _guard = CloseOnExit(shared);
    let mut group = Vec::new();
    while shared.queue.take(&mut group) {
        let outcome = shared.make_room().and_then(|()| commit_group(shared, &group));
        shared.note_room(outcome.as_ref().err());
        for (index, (_, reply)) in group.drain(..).enumerate() {
            reply.send(outcome.clone().map(|first| Version(first + index as u64))).ok();
        }
    }
}

/// Returns the version of the first commit; the others follow it.
fn commit_group(shared: &Shared, group: &[(Commit, Reply)]) -> Result<u64> {
    let mut log = shared.begun_log()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
    let first = now.max(shared.view.load().version.0 + 1);
    let versioned = || group.iter().map(|(commit, _)| commit).zip((first..).map(Version));
    log.append(&shared.folder, |out| {
        versioned().for_each(|(commit, version)| commit.encode(version, out));
    })?;

    let mut effects = Effects::default();
    shared.edit(|tree, published| {
        for (commit, version) in versioned() {
            commit.apply(tree, version, log.segment, &mut effects);
            *published = version;
        }
    });
    shared.counts.commits.fetch_add(group.len() as u64, Relaxed);
    let before = shared.unflushed_bytes.fetch_add(effects.bytes, Relaxed);
    let threshold = shared.folder.limits.flush_bytes;
    if effects.changed_runs || (before..before + effects.bytes).contains(&threshold) {
        shared.flush_wanted.raise();
    }
    Ok(first)
}
