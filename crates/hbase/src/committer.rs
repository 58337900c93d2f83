//! The one task that writes the log: a group of commits at a time, or else a heartbeat.
//!
//! An append is sent again until HBase says whether it happened, and its commits get no answer
//! before that. Their callers hold locks, and a rival must not read a row whose fate is open.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use bennu_hbase_rpc::{Checked, Mutations};
use bennu_kv::{Error, Result, Version};
use tokio::sync::oneshot;

use crate::{
    error::closed,
    lease::{LEASE, Moment, PATIENCE},
    log,
    overlay::Large,
    records::{Commit, Group, Head},
    shared::tick_after,
    writer::Writer,
};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A commit that was never sent fails just before its client would be told that nobody knows.
const QUEUE_PATIENCE: Duration = PATIENCE.saturating_sub(Duration::from_secs(10));

type Reply = oneshot::Sender<Result<Version>>;

pub struct Submission {
    commit: Commit,
    large: Option<Arc<Large>>,
    bytes: usize,
    reply: Reply,
    since: Instant,
}

impl Submission {
    pub fn new(commit: Commit, large: Option<Arc<Large>>, bytes: usize, reply: Reply) -> Self {
        Self { commit, large, bytes, reply, since: Instant::now() }
    }
}

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Submission>,
    /// Why no more are taken.
    pub refusal: Option<Error>,
    pub is_closing: bool,
}

impl Writer {
    pub fn submit(&self, submission: Submission) {
        let mut queue = self.queue.lock();
        match queue.refusal.clone() {
            Some(refusal) => self.refuse(submission, refusal),
            None => queue.waiting.push_back(submission),
        }
        drop(queue);
        self.wake_committer.notify_one();
    }

    fn refuse(&self, submission: Submission, error: Error) {
        submission.commit.stage.into_iter().for_each(|stage| self.stages.lock().abandon(stage));
        submission.reply.send(Err(error)).ok();
    }

    fn refuse_overdue(&self) {
        if self.stalled_for() >= QUEUE_PATIENCE {
            let mut queue = self.queue.lock();
            let overdue = queue.waiting.partition_point(|it| it.since.elapsed() >= QUEUE_PATIENCE);
            queue.waiting.drain(..overdue).for_each(|it| self.refuse(it, self.stalled()));
        }
    }

    fn next_group(&self) -> Vec<Submission> {
        let (mut group, mut bytes) = (Vec::new(), 0);
        if self.shared.overlay.is_full() {
            self.refuse_overdue();
            return group;
        }
        let mut queue = self.queue.lock();
        while bytes < self.shared.options.layer_bytes()
            && let Some(submission) = queue.waiting.pop_front()
        {
            bytes += submission.bytes;
            group.push(submission);
        }
        group
    }

    /// Shows commits that the log has to new snapshots.
    pub fn publish(&self, commits: impl Iterator<Item = (Commit, Option<Arc<Large>>)>) {
        let census = &self.shared.census;
        let note = |(commit, large): (Commit, _)| {
            let version = Version(commit.version);
            commit.pieces.iter().for_each(|piece| census.note(piece));
            commit.discards.iter().for_each(|discard| census.discard(discard, version));
            if let Some(stage) = commit.stage {
                self.stages.lock().keep_until_applied(stage, version);
            }
            (version, commit.pieces, large)
        };
        self.shared.overlay.publish(commits.map(note).collect());
        self.wake_applier.notify_one();
    }

    pub async fn commit_continually(self: Arc<Self>) {
        let (lease, mut is_closing) = (&self.shared.lease, false);
        // The first append is due at once, and takes the lease.
        let mut due = Instant::now();
        let reason = loop {
            let (group, old) = (self.next_group(), *self.logged.borrow());
            let head = Head {
                applied: self.shared.overlay.applied().0,
                floor: self.wanted_floor.load(Relaxed),
                census: self.shared.census.saved_at(),
                ..old
            };
            if group.is_empty() && self.queue.lock().is_closing {
                is_closing = true;
                break closed();
            }
            let pause = due.saturating_duration_since(Instant::now());
            let outcome = if group.is_empty() && head == old && !pause.is_zero() {
                let woken = tokio::time::timeout(pause, self.wake_committer.notified());
                lease.guard(async { Ok(woken.await) }).await.map(drop)
            } else {
                due = Instant::now() + HEARTBEAT;
                self.commit(group, &old, head).await
            };
            if let Err(reason) = outcome {
                break reason;
            }
        };
        if matches!(reason, Error::Deposed { .. }) {
            tracing::error!("{reason}, so it commits and reads nothing more");
        }
        lease.end(reason.clone());
        let waiting = {
            let mut queue = self.queue.lock();
            queue.refusal = Some(reason.clone());
            std::mem::take(&mut queue.waiting)
        };
        waiting.into_iter().for_each(|submission| self.refuse(submission, reason.clone()));
        if is_closing {
            self.release().await;
        }
    }

    /// An error ends this writer.
    async fn commit(&self, group: Vec<Submission>, old: &Head, mut head: Head) -> Result<()> {
        let (mut record, mut larges, mut replies) = (Group::default(), Vec::new(), Vec::new());
        for Submission { commit, large, reply, .. } in group {
            head.last = tick_after(head.last);
            record.commits.push(Commit { version: head.last, ..commit });
            larges.push(large);
            replies.push((Version(head.last), reply));
        }
        (head.tick, head.is_released) = (tick_after(old.tick), false);
        let (lease, asked) = (&self.shared.lease, Moment::now());
        let checked = tokio::select! {
            checked = lease.guard(self.append(log::append(old, &head, &record))) => checked,
            never = self.watch_queue() => match never {},
        };
        let deposed = || Error::Deposed { place: self.shared.tables.namespace.clone() };
        let unknown = |cause: &Error| Error::OutcomeUnknown { reason: cause.to_string() };
        let (answer, reason) = match checked {
            Ok(Checked::Applied) => {
                if !replies.is_empty() {
                    self.publish(record.commits.into_iter().zip(larges));
                }
                self.commits.fetch_add(replies.len() as u64, Relaxed);
                lease.renew(asked, Version(head.floor));
                self.logged.send_replace(head);
                replies.into_iter().for_each(|(version, reply)| drop(reply.send(Ok(version))));
                return Ok(());
            }
            Ok(Checked::Refused) => (deposed(), deposed()),
            Ok(Checked::RefusedAfterResend) => (unknown(&deposed()), deposed()),
            Err(reason) => (unknown(&reason), reason),
        };
        // Before any lock is released.
        lease.end(reason.clone());
        replies.into_iter().for_each(|(_, reply)| drop(reply.send(Err(answer.clone()))));
        Err(reason)
    }

    async fn watch_queue(&self) -> Infallible {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            self.refuse_overdue();
        }
    }

    async fn append(&self, change: Mutations) -> Result<Checked> {
        let mut deadline = LEASE;
        loop {
            let client = self.shared.client.with_deadline(deadline);
            let log = log::Log { client: &client, ..self.shared.log() };
            match log.change(Some(self.claim), &change).await {
                Ok(Checked::Refused) if deadline > LEASE => return Ok(Checked::RefusedAfterResend),
                Ok(checked) => return Ok(checked),
                Err(error) => self.shared.lease.report(error.to_string()),
            }
            // The first failure is reported soon, but a slow link must get its time.
            deadline = PATIENCE.min(2 * deadline);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Tells the next writer that this one has stopped reading.
    async fn release(&self) {
        let (old, census) = (*self.logged.borrow(), self.shared.census.saved_at());
        let head = Head { tick: tick_after(old.tick), census, is_released: true, ..old };
        let change = log::append(&old, &head, &Group::default());
        let client = self.shared.client.with_deadline(LEASE);
        let log = log::Log { client: &client, ..self.shared.log() };
        // If this fails, the next writer waits out the lease.
        log.change(Some(self.claim), &change).await.ok();
        self.logged.send_replace(head);
    }
}
