//! The threads on which long statements run, apart from those that serve connections, so that a
//! scan never holds up a point query.

use std::sync::Arc;

use bennu_functions::from_datafusion;
use bennu_types::{Result, SqlError, SqlState};
use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::UnboundedMemoryPool;
use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::Options;
use crate::memory::Pool;

/// Enough for the deepest statement that the binder lets through. Unused stack costs no memory, but
/// counts towards a limit on address space.
pub const STACK_BYTES: usize = if cfg!(debug_assertions) { 256 << 20 } else { 64 << 20 };
/// Each open cursor over a long query may keep a thread waiting.
const MAX_WAITING_THREADS: usize = 8192;

pub(crate) struct Workers {
    /// Taken when dropped.
    owned: Option<Runtime>,
    handle: Handle,
    pub threads: usize,
    pub pool: Arc<Pool>,
    pub task: Arc<TaskContext>,
    /// For operators whose memory their caller has already taken from the pool.
    pub unmetered: Arc<RuntimeEnv>,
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
        let disk = DiskManagerBuilder::default().with_mode(spill);
        let pool = Arc::new(Pool::new(options.memory_bytes, options.spill_folder.clone()));
        let metered = RuntimeEnvBuilder::new()
            .with_memory_pool(pool.clone())
            .with_disk_manager_builder(disk.with_max_temp_directory_size(u64::MAX))
            .build_arc()
            .map_err(from_datafusion)?;
        let memory_pool = Arc::new(UnboundedMemoryPool::default());
        Ok(Self {
            handle: runtime.handle().clone(),
            owned: Some(runtime),
            threads,
            pool,
            unmetered: Arc::new(RuntimeEnv { memory_pool, ..RuntimeEnv::clone(&metered) }),
            task: Arc::new(TaskContext::default().with_runtime(metered)),
        })
    }

    pub fn task(&self, batch_rows: usize) -> Arc<TaskContext> {
        task(self.task.runtime_env(), batch_rows)
    }

    pub fn unmetered_task(&self, batch_rows: usize) -> Arc<TaskContext> {
        task(self.unmetered.clone(), batch_rows)
    }

    pub fn runtime(&self) -> &Handle {
        &self.handle
    }
}

fn task(resources: Arc<RuntimeEnv>, batch_rows: usize) -> Arc<TaskContext> {
    let config = SessionConfig::new().with_batch_size(batch_rows);
    Arc::new(TaskContext::default().with_runtime(resources).with_session_config(config))
}

impl Drop for Workers {
    fn drop(&mut self) {
        // The last owner may be a task, which must not wait for a runtime to end.
        if let Some(runtime) = self.owned.take() {
            runtime.shutdown_background();
        }
    }
}
