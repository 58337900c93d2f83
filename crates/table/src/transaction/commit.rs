//! Committing. Locks are held until the commit is visible, whether or not anyone still waits for it.

use bennu_types::Result;

use super::Transaction;
use crate::{error::FromStore, run_to_end::RunToEnd};

impl Transaction {
    /// Checks deferred constraints, then makes every write durable and visible. If the future is
    /// dropped, the transaction either commits wholly or rolls back.
    pub async fn commit(mut self) -> Result<()> {
        if self.awaits_checks() {
            Box::pin(self.check_before_commit()).await?;
        }
        // The store may drop the versions that this commit replaces as soon as it has them.
        (self.reader, self.snapshot) = (None, None);
        self.commit_writes(true).await
    }

    /// Whether the commit begins with checks, which [`Self::check_before_commit`] runs ahead of it.
    pub fn awaits_checks(&self) -> bool {
        !self.events.is_empty() || !self.deferred.is_empty()
    }

    /// Whether the commit will go to the store.
    pub fn has_writes(&self) -> bool {
        self.draft.is_some() || self.changes.is_some()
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
        let outcome = RunToEnd::new(work, &self.tables.0.runtime).await;
        self.locker = kept;
        outcome
    }
}
