//! Spill folders for processes whose data is elsewhere, any number of which may share a data folder.
//!
//! Each has a folder of its own under `bennu-scratch`, and holds a lock on it while it lives. One
//! that nobody has locked was left by a crash. Nothing outside `bennu-scratch` is touched.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// Its folder is removed when it is dropped.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn claim(data: &Path) -> io::Result<Self> {
        let parent = data.join("bennu-scratch");
        fs::create_dir_all(&parent)?;
        // Otherwise a folder could be taken for abandoned between its making and its locking.
        let turn = File::open(&parent)?;
        turn.lock()?;
        for entry in fs::read_dir(&parent)? {
            let path = entry?.path();
            if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
                && let Err(error) = fs::remove_dir_all(&path)
            {
                tracing::warn!(%error, ?path, "could not remove old spill files");
            }
        }
        let folder = tempfile::Builder::new().prefix("process-").tempdir_in(&parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    /// Makes an empty folder.
    pub fn part(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::create_dir(&path).map(|()| path)
    }
}
