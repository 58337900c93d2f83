//! Waiting for a commit that crosses a network, and so may last as long as an outage.
//!
//! The session stops waiting, but the commit goes on and keeps its locks until it has an outcome.

use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use bennu_table::Transaction;
use bennu_types::{Result, SqlError, SqlState};
use tokio::time::sleep;

use super::Session;
use crate::ddl::OnlineBuild;

/// An unknown outcome is a hard error to handle, so neither a short timeout nor a late cancel
/// request makes one of a commit that is merely under way.
const LEAST_WAIT: Duration = Duration::from_secs(1);

impl Session {
    pub(super) async fn commit_remotely(
        &self,
        mut transaction: Transaction,
        builds: &mut Vec<OnlineBuild>,
    ) -> Result<()> {
        let (interrupt, timeout) = (&self.shared.interrupt, self.settings().statement_timeout);
        if transaction.awaits_checks() {
            self.start_clock();
            interrupt.guard(pin!(transaction.check_before_commit())).await?;
        }
        let patience = async {
            sleep(LEAST_WAIT).await;
            let expiry = async {
                let Some(timeout) = timeout else { return interrupt.outage().await };
                sleep(timeout.saturating_sub(LEAST_WAIT)).await;
                "the store has not answered within the statement timeout".to_owned()
            };
            tokio::select! {
                reason = expiry => reason,
                () = interrupt.cancelled() => "the wait for the store was cancelled".to_owned(),
            }
        };
        let mut commit = Box::pin(transaction.commit());
        let reason = tokio::select! {
            biased;
            outcome = &mut commit => return outcome,
            reason = patience => reason,
        };
        // If it does commit, nobody else would fill the indexes that it made.
        let builds = take(builds);
        if !builds.is_empty() {
            tokio::spawn(async move {
                if commit.await.is_ok() {
                    builds.into_iter().for_each(OnlineBuild::spawn);
                }
            });
        }
        Err(unknown_outcome(&reason))
    }
}

fn unknown_outcome(reason: &str) -> SqlError {
    let message = format!("it is unknown whether the transaction committed: {reason}");
    SqlError::new(SqlState::TRANSACTION_RESOLUTION_UNKNOWN, message)
        .with_detail("The commit goes on, and its rows stay locked until it has an outcome.")
        .with_hint(
            "To learn the outcome, LOCK the tables that it wrote IN SHARE MODE, then read them.",
        )
}
