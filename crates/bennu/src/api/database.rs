//! An open data folder, and the threads that serve it.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::{fmt, thread};

use bennu_query::Instance;
use bennu_query::STACK_BYTES;
use bennu_table::store_error;
use bennu_types::SqlState;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::worker::Link;
use crate::{Connection, Error, Result, store};

/// The only role, and the database that every folder starts with.
const POSTGRES: &str = "postgres";

/// How to open a [`Database`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    memory_bytes: Option<usize>,
}

impl Options {
    /// The memory for the cache, writes and queries together: 32 MB at least, and by default a
    /// quarter of the machine's or the container's.
    #[must_use]
    pub fn memory_bytes(self, bytes: usize) -> Self {
        Self { memory_bytes: Some(bytes) }
    }
}

/// A data folder, open in this process. Threads can share it.
///
/// Dropping it is [`close`](Self::close), without a word of any error.
pub struct Database {
    /// Taken by closing.
    running: Option<(Arc<Instance>, Runtime)>,
    links: Mutex<Vec<Weak<Link>>>,
    temporary: Option<TempDir>,
}

/// Runs work on a thread that has a large stack, and is inside no runtime of the caller's.
fn apart<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let outcome = thread.map_err(|error| Error::system("start a thread", error))?.join();
        outcome.map_err(|_| Error::new(SqlState::INTERNAL_ERROR, "the store panicked"))?
    })
}

impl Database {
    /// Opens a folder, which is made if it is missing. It is the same as `bennu serve --data`
    /// takes, and only one of them can have it open at a time.
    pub fn open(folder: impl AsRef<Path>, options: Options) -> Result<Self> {
        let (folder, bytes) =
            (folder.as_ref(), options.memory_bytes.unwrap_or_else(store::default_bytes));
        if bytes < store::LEAST_BYTES {
            let message = format!("bennu needs at least {}MB", store::LEAST_BYTES >> 20);
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        let running = apart(|| {
            let mut builder = Builder::new_multi_thread();
            builder.enable_all().thread_name("bennu").thread_stack_size(STACK_BYTES);
            let runtime = builder.build().map_err(|error| Error::system("start threads", error))?;
            Ok((runtime.block_on(store::open(folder, bytes, store_error)).map_err(Error)?, runtime))
        })?;
        Ok(Self { running: Some(running), links: Mutex::default(), temporary: None })
    }

    /// Opens a new folder in the system's place for temporary files, which closing deletes.
    pub fn temporary(options: Options) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("bennu-").tempdir();
        let folder = folder.map_err(|error| Error::system("make a temporary folder", error))?;
        let mut database = Self::open(folder.path(), options)?;
        database.temporary = Some(folder);
        Ok(database)
    }

    /// Starts a session in the database `postgres`.
    pub fn connect(&self) -> Result<Connection> {
        self.connect_to(POSTGRES)
    }

    /// Starts a session in one that `CREATE DATABASE` has made.
    pub fn connect_to(&self, name: &str) -> Result<Connection> {
        let closed = || Error::new(SqlState::ADMIN_SHUTDOWN, "the database is closed");
        let (instance, runtime) = self.running.as_ref().ok_or_else(closed)?;
        let session = instance.connect_as_owner(name).map_err(Error)?;
        let link = Arc::new(Link::start(session, runtime.handle().clone())?);
        let mut links = self.links.lock();
        links.retain(|link| link.strong_count() > 0);
        links.push(Arc::downgrade(&link));
        Ok(Connection { link })
    }

    /// Cancels what is running, rolls back open transactions and frees the folder. Calls on the
    /// connections that remain fail with `57P01`.
    pub fn close(mut self) -> Result<()> {
        self.stop()
    }

    fn stop(&mut self) -> Result<()> {
        let links: Vec<_> = self.links.get_mut().iter().filter_map(Weak::upgrade).collect();
        links.iter().for_each(|link| link.hang_up());
        links.iter().for_each(|link| link.stop());
        let Some((instance, runtime)) = self.running.take() else { return Ok(()) };
        let closed = apart(|| {
            let instance = instance;
            runtime.block_on(instance.close()).map_err(Error)
        });
        // To wait for its threads would panic inside the caller's runtime.
        runtime.shutdown_background();
        closed
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::warn!(%error, "could not close the database");
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}
