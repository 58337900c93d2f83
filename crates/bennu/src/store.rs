//! The choice of store, and its share of the memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use bennu_engine::Engine;
use bennu_query::Instance;

use crate::Error;
use crate::memory::Memory;

/// Opens a data folder, which is made if it is missing. Only one process can have it open.
///
/// For tests, `BENNU_TEST_CLOCK` names a file that says how many seconds early rows expire.
pub async fn open(folder: &Path, memory: &Memory) -> Result<Arc<Instance>, Error> {
    memory.limit_allocator();
    let total_bytes = memory.bytes();
    let query_bytes = total_bytes / 3;
    let options =
        bennu_engine::Options { memory_bytes: total_bytes - query_bytes, ..Default::default() };
    let engine = Engine::open(folder, options)?;

    // The folder is ours now, so whatever was spilled belongs to a process that crashed.
    let spill_folder = folder.join("bennu-spill");
    let emptied = match fs::remove_dir_all(&spill_folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(&spill_folder),
    };
    emptied.map_err(|source| Error::File {
        action: "empty",
        path: spill_folder.clone(),
        source,
    })?;

    let options = bennu_query::Options { memory_bytes: query_bytes, spill_folder };
    let instance = Instance::open(Arc::new(engine), options).await?;
    if let Some(file) = std::env::var_os("BENNU_TEST_CLOCK") {
        let seconds = move || fs::read_to_string(&file).ok()?.trim().parse().ok();
        instance.clock().run_ahead_by(move || Duration::from_secs(seconds().unwrap_or(0)));
    }
    Ok(instance)
}
