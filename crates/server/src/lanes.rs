//! The threads that serve connections: one for each core, each with sockets of its own.
//!
//! Threads that share sockets must wake each other to pass work on, which costs more than a short
//! statement does. Long work leaves these threads, so little is lost by not balancing them.

use std::io;
use std::sync::Arc;

use bennu_query::STACK_BYTES;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::vigil::Vigil;

/// A statement that waits for a remote store takes a thread, and in an outage they all wait.
const MAX_WAITING_THREADS: usize = 8192;

/// Each runtime with its vigil, of which each of its connections holds a clone.
pub(crate) struct Lanes(Vec<(Runtime, Arc<Vigil>)>);

impl Lanes {
    pub fn start() -> io::Result<Self> {
        let mut lanes = Self(Vec::new());
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            // Of the multi-threaded kind, which replaces its thread while a statement blocks it.
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).thread_name("bennu-lane").thread_stack_size(STACK_BYTES);
            builder.max_blocking_threads(MAX_WAITING_THREADS);
            lanes.0.push((builder.enable_all().build()?, Arc::new(Vigil::new())));
        }
        Ok(lanes)
    }

    /// Moves a socket to the lane that has the fewest, and serves it there.
    pub fn spawn<Serving: Future<Output = ()> + Send + 'static>(
        &self,
        tasks: &mut JoinSet<()>,
        socket: TcpStream,
        serve: impl FnOnce(TcpStream, Arc<Vigil>) -> Serving,
    ) -> io::Result<()> {
        let emptiest = self.0.iter().min_by_key(|(_, vigil)| Arc::strong_count(vigil));
        let (runtime, vigil) = emptiest.ok_or(io::ErrorKind::NotFound)?;
        let socket = socket.into_std()?;
        let _inside = runtime.enter();
        tasks.spawn(serve(TcpStream::from_std(socket)?, vigil.clone()));
        Ok(())
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        // A task must not wait for a runtime to end.
        self.0.drain(..).for_each(|(runtime, _)| runtime.shutdown_background());
    }
}
