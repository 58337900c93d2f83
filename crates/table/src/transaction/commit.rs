//! Committing. Locks are held until the commit is visible, whether or not anyone still waits for it.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bennu_types::Result;
use futures::future::BoxFuture;

use super::Transaction;
use crate::{Tables, error::FromStore};

impl Transaction {
    /// Checks deferred constraints, then makes every write durable and visible. If the future is
    /// dropped, the transaction either commits wholly or rolls back.
    pub async fn commit(mut self) -> Result<()> {
        if !self.events.is_empty() || !self.deferred.is_empty() {
            Box::pin(self.check_before_commit()).await?;
        }
        // The store may drop the versions that this commit replaces as soon as it has them.
        (self.reader, self.snapshot) = (None, None);
        self.commit_writes(true).await
    }

    /// Commits what has been written, and releases the locks since `mark`. The transaction goes on
    /// under its other locks.
    pub(crate) async fn commit_step(&mut self, mark: usize) -> Result<()> {
        self.commit_writes(false).await?;
        self.locker().release_to(mark);
        self.refresh().await?;
        self.derive_catalog();
        Ok(())
    }

    async fn commit_writes(&mut self, is_last: bool) -> Result<()> {
        let changes = self.changes.take().filter(|changes| !changes.is_empty());
        if self.draft.is_none() && changes.is_none() {
            return Ok(());
        }
        let draft = self.draft.take().unwrap_or_else(|| self.tables.store().draft());
        let locker = self.locker.take();
        let kept = locker.clone().filter(|_| !is_last);
        let publication = changes.map(|changes| (self.tables.clone(), changes));
        let work = Box::pin(async move {
            let outcome = match publication {
                Some((tables, changes)) => Box::pin(tables.publish(draft, changes)).await,
                None => draft.commit().await.or_sql().map(drop),
            };
            if let Some(locker) = locker.filter(|_| is_last) {
                locker.release_all();
            }
            outcome
        });
        let outcome = RunToEnd { work: Some(work), tables: &self.tables }.await;
        self.locker = kept;
        outcome
    }
}

/// Runs in place while it is awaited, and moves to a task of its own if it is dropped.
struct RunToEnd<'a> {
    work: Option<BoxFuture<'static, Result<()>>>,
    tables: &'a Tables,
}

impl Future for RunToEnd<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let work = self.work.as_mut().expect("a finished future is not polled");
        let outcome = ready!(work.as_mut().poll(context));
        self.work = None;
        Poll::Ready(outcome)
    }
}

impl Drop for RunToEnd<'_> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take().filter(|_| !std::thread::panicking()) {
            self.tables.0.runtime.spawn(async {
                if let Err(error) = work.await {
                    tracing::warn!(%error, "a commit that nobody waited for failed");
                }
            });
        }
    }
}
