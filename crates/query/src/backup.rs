//! `BACKUP TO`: one snapshot of every database, written as a data folder of the embedded store.
//!
//! The copy is made on a thread of its own and takes no lock. A statement that is interrupted waits
//! until that thread has removed its files, so that the folder can be used again at once.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use bennu_table::store_error;
use bennu_types::{Result, SqlError, SqlState};
use tokio::sync::oneshot;

use crate::Instance;

impl Instance {
    pub(crate) async fn back_up(&self, folder: &str) -> Result<()> {
        if folder.is_empty() {
            let message = "BACKUP needs the name of a folder";
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        let (folder, mut export) = (PathBuf::from(folder), self.tables.export().await?);
        let ((mut sender, outcome), runtime) = (oneshot::channel(), self.workers.runtime().clone());
        let work = async move {
            let copied = tokio::select! {
                biased;
                () = sender.closed() => return,
                copied = bennu_engine::import(&folder, &mut *export) => copied,
            };
            if copied.is_ok() {
                tracing::info!(?folder, "made a backup");
            }
            sender.send(copied).ok();
        };
        let thread = thread::Builder::new().name("bennu-backup".into());
        let thread = thread.spawn(move || runtime.block_on(work)).map_err(|error| {
            SqlError::new(SqlState::IO_ERROR, format!("could not start a thread: {error}"))
        })?;
        let mut copying = Copying { outcome, thread: Some(thread) };
        (&mut copying.outcome).await.map_err(SqlError::internal)?.map_err(|error| match error {
            bennu_kv::Error::NotEmpty { .. } => {
                store_error(error).with_hint("BACKUP writes only into a new or empty folder.")
            }
            _ => store_error(error),
        })
    }
}

/// Dropping it ends the copy.
struct Copying {
    outcome: oneshot::Receiver<bennu_kv::Result<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Copying {
    fn drop(&mut self) {
        self.outcome.close();
        if let Some(thread) = self.thread.take() {
            // A thread that panicked has said so itself.
            tokio::task::block_in_place(|| thread.join().ok());
        }
    }
}
