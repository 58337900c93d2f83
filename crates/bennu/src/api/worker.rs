//! The thread that holds a connection's session and runs its calls.
//!
//! Statements recurse deeply and wait on a runtime, and the caller's thread may have room for
//! neither. So the caller only hands over a job and waits for its result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use bennu_query::STACK_BYTES;
use bennu_query::verbs::RowScan;
use bennu_query::{Canceller, Session};
use bennu_types::{SqlError, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::sql::Query;
use crate::{Error, Result};

/// A statement forgets a cancel that came before it began, so one is sent again this often.
const CANCEL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Worker {
    pub query: Option<Query>,
    pub scan: Option<RowScan>,
    pub session: Session,
}

impl Worker {
    /// Ends the query or scan that is being read, if there is one.
    pub async fn end_stream(&mut self) -> bennu_types::Result<()> {
        self.scan = None;
        match self.query.take() {
            Some(mut query) => query.end(&mut self.session).await,
            None => Ok(()),
        }
    }
}

type Job = Box<dyn FnOnce(&mut Worker, &Handle) + Send>;

/// The caller's end of a worker. The database has it too, to stop the worker when it closes.
pub struct Link {
    jobs: Mutex<Option<Sender<Job>>>,
    canceller: Canceller,
    /// Hangs up once the session is gone.
    alive: Mutex<Receiver<()>>,
}

impl Link {
    pub fn start(session: Session, runtime: Handle) -> Result<Self> {
        let ((jobs, queue), (living, alive)) = (mpsc::channel::<Job>(), mpsc::channel());
        let canceller = session.canceller();
        let work = move || {
            let _entered = runtime.enter();
            let mut worker = Worker { query: None, scan: None, session };
            queue.into_iter().for_each(|job| job(&mut worker, &runtime));
            drop(worker);
            drop(living);
        };
        let thread = thread::Builder::new().name("bennu-session".into()).stack_size(STACK_BYTES);
        thread.spawn(work).map_err(|error| Error::system("start a thread", error))?;
        Ok(Self { jobs: Mutex::new(Some(jobs)), canceller, alive: Mutex::new(alive) })
    }

    /// Runs a new statement. A stream that was leaked, not dropped, is ended first.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Worker) -> bennu_types::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.resume(async |worker| {
            worker.end_stream().await?;
            work(worker).await
        })
    }

    /// Runs a step of the statement under way, which is undone if the step fails.
    pub fn resume<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Worker) -> bennu_types::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = mpsc::sync_channel(1);
        let job: Job = Box::new(move |worker, runtime| {
            let result = catch_unwind(AssertUnwindSafe(|| runtime.block_on(work(worker))));
            let result = result.unwrap_or_else(|_| {
                Err(SqlError::internal("the statement or its filter panicked, and was rolled back"))
            });
            if result.is_err() {
                (worker.query, worker.scan) = (None, None);
                worker.session.fail();
            }
            // The caller is waiting, so this cannot fail.
            let _ = reply.send(result);
        });
        // A job that no worker takes is dropped, and its reply with it.
        let _ = self.jobs.lock().as_ref().map(move |jobs| jobs.send(job));
        let closed = |_| Error::new(SqlState::ADMIN_SHUTDOWN, "the database is closed");
        answer.recv().map_err(closed)?.map_err(Error)
    }

    /// Refuses further calls, and cancels the one under way.
    pub fn hang_up(&self) {
        self.jobs.lock().take();
        self.canceller.cancel();
    }

    /// Returns once the session is rolled back and gone.
    pub fn stop(&self) {
        self.hang_up();
        while self.alive.lock().recv_timeout(CANCEL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            self.canceller.cancel();
        }
    }
}
