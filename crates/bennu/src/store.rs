//! The embedded store, and a store's share of the memory.
//!
//! The program and the library each compile this file, so that the library need not export it.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bennu_engine::Engine;
use bennu_query::Instance;
use bennu_types::{Result, SqlError, SqlState};
use rlimit::Resource;

pub const LEAST_BYTES: usize = 32 << 20;

/// The default where the machine does not tell its size.
const USUAL_BYTES: usize = 1 << 30;

/// Opens a data folder, which is made if it is missing. Only one process can have it open.
/// `explain` words a refusal of the engine's.
pub async fn open(
    folder: &Path,
    total_bytes: usize,
    explain: fn(bennu_kv::Error) -> SqlError,
) -> Result<Arc<Instance>> {
    let query_bytes = query_bytes(total_bytes);
    let options =
        bennu_engine::Options { memory_bytes: total_bytes - query_bytes, ..Default::default() };
    let engine = Engine::open(folder, options).map_err(explain)?;

    // The folder is ours now, so whatever was spilled belongs to a process that crashed.
    let spill_folder = folder.join("bennu-spill");
    let emptied = match fs::remove_dir_all(&spill_folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(&spill_folder),
    };
    emptied.map_err(|error| {
        SqlError::new(SqlState::IO_ERROR, format!("could not empty {spill_folder:?}: {error}"))
    })?;

    let options = bennu_query::Options { memory_bytes: query_bytes, spill_folder };
    Instance::open(Arc::new(engine), options).await
}

/// The rest is the store's.
pub fn query_bytes(total_bytes: usize) -> usize {
    total_bytes / 3
}

pub fn default_bytes() -> usize {
    installed().map_or(USUAL_BYTES, |bytes| (bytes / 4).max(LEAST_BYTES))
}

/// The machine's memory, or the limit of this process or of its control group if that is less.
fn installed() -> Option<usize> {
    let first_number = |path| {
        fs::read_to_string(path)
            .ok()?
            .split_whitespace()
            .find_map(|word| word.parse::<usize>().ok())
    };
    let machine = first_number("/proc/meminfo").map(|kilobytes| kilobytes << 10);
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let caps = [Resource::AS, Resource::DATA]
        .into_iter()
        .filter_map(|it| it.get_soft().ok()?.try_into().ok());
    Some(limits.into_iter().filter_map(first_number).chain(caps).fold(machine?, usize::min))
}
