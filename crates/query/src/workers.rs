//! The threads on which long statements run, apart from those that serve connections, so that a
//! scan never holds up a point query.

use std::sync::Arc;

use bennu_functions::from_datafusion;
use bennu_types::{Result, SqlError, SqlState};
use datafusion_execution::TaskContext;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::FairSpillPool;
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::Options;

/// Enough for the deepest statement that the parser lets through. Unused stack costs no memory.
const STACK_BYTES: usize = 256 << 20;
/// Each open cursor over a long query may keep a thread waiting.
const MAX_WAITING_THREADS: usize = 8192;

pub(crate) struct Workers {
    /// Taken when dropped.
    owned: Option<Runtime>,
    handle: Handle,
    pub threads: usize,
    pub task: Arc<TaskContext>,
}

impl Workers {
    pub fn start(options: &Options) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .max_blocking_threads(MAX_WAITING_THREADS)
            .thread_name("bennu-query")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(|error| {
                SqlError::new(SqlState::IO_ERROR, format!("could not start threads: {error}"))
            })?;
        let spill = DiskManagerMode::Directories(vec![options.spill_folder.clone()]);
        let resources = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(options.memory_bytes)))
            .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(spill))
            .build_arc();
        let task =
            Arc::new(TaskContext::default().with_runtime(resources.map_err(from_datafusion)?));
        Ok(Self { handle: runtime.handle().clone(), owned: Some(runtime), threads, task })
    }

    pub fn runtime(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // The last owner may be a task, which must not wait for a runtime to end.
        if let Some(runtime) = self.owned.take() {
            runtime.shutdown_background();
        }
    }
}
