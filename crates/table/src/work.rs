//! Running long work off the threads that serve connections.

use std::sync::LazyLock;

use bennu_types::{Result, SqlError};
use tokio::task::JoinHandle;

/// How many pieces of one job are worth running at once.
pub(crate) static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

pub(crate) enum Work<T> {
    Done(Result<T>),
    Running(JoinHandle<Result<T>>),
}

impl<T: Send + 'static> Work<T> {
    /// Starts the work on another thread or, if it is too small to be worth waking one, does it.
    pub fn start(is_small: bool, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        if is_small { Self::Done(work()) } else { Self::Running(tokio::task::spawn_blocking(work)) }
    }

    pub async fn finish(self) -> Result<T> {
        match self {
            Self::Done(outcome) => outcome,
            Self::Running(task) => task.await.map_err(SqlError::internal)?,
        }
    }
}
