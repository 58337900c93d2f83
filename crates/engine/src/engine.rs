//! The engine as a [`Store`]: opening, the threads' lives, and closing.

use std::{path::Path, sync::Arc, thread::JoinHandle};

use async_trait::async_trait;
use bennu_kv::{Draft, Export, Figures, Reader, Result, Snapshot, SpaceTest, StorageId, Store};
use parking_lot::Mutex;

use crate::{
    Options, background, committer,
    disk::{Directory, Disk},
    draft::EngineDraft,
    export::ViewExport,
    folder::{Folder, io_error},
    options::Limits,
    recovery::{Access, recover},
    shared::Shared,
    view::View,
};

/// Dropping an engine without [`Store::close`] loses nothing; the next start replays the log.
pub struct Engine {
    shared: Arc<Shared>,
    /// Held for the whole of a stop, so that a second one waits for the first.
    threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
    access: Access,
}

impl Engine {
    /// Opens the store in a folder, or makes a new one there. One process at a time can.
    pub fn open(dir: &Path, options: Options) -> Result<Self> {
        let failed = |error| io_error("create the folder", dir.display().to_string(), error);
        Self::open_on(Arc::new(Directory::new(dir).map_err(failed)?), options)
    }

    /// Opens a stopped store as a start would find it, and changes nothing in its folder. A run file
    /// that is missing fails only its reads.
    pub fn open_read_only(dir: &Path, options: Options) -> Result<Self> {
        let failed = |error| io_error("open the folder", dir.display().to_string(), error);
        Self::open_read_only_on(Arc::new(Directory::read_only(dir).map_err(failed)?), options)
    }

    pub fn open_read_only_on(disk: Arc<dyn Disk>, options: Options) -> Result<Self> {
        let engine = Self::recover(disk, &options, Access::ReadOnly)?;
        engine.shared.begin_closing();
        engine.shared.folder.refuse_changes();
        Ok(engine)
    }

    fn recover(disk: Arc<dyn Disk>, options: &Options, access: Access) -> Result<Self> {
        let (folder, names) = Folder::claim(disk, Limits::new(options))?;
        let recovered = recover(&folder, &names, access)?;
        Ok(Self {
            shared: Arc::new(Shared::new(folder, recovered)),
            threads: Arc::default(),
            access,
        })
    }

    pub fn open_on(disk: Arc<dyn Disk>, options: Options) -> Result<Self> {
        let engine = Self::recover(disk, &options, Access::Write)?;
        match engine.shared.begun_log() {
            Err(error) if error.is_out_of_room() => engine.shared.note_room(Some(&error)),
            begun => drop(begun?),
        }
        engine.shared.folder.end_recovery();
        engine.spawn("bennu-log", committer::run)?;
        if options.background_upkeep {
            // Settles whatever was replayed.
            engine.shared.flush_wanted.raise();
            engine.spawn("bennu-flush", background::flush_continually)?;
            engine.spawn("bennu-compact", background::compact_continually)?;
        }
        Ok(engine)
    }

    fn spawn(&self, name: &str, work: fn(&Shared)) -> Result<()> {
        let shared = self.shared.clone();
        self.threads.lock().push(background::spawn(name, move || work(&shared))?);
        Ok(())
    }

    async fn upkeep(
        &self,
        work: impl FnOnce(&Shared) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let shared = self.shared.clone();
        background::answer(&mut background::start("bennu-upkeep", move || work(&shared))?).await
    }
}

/// Returns false if the engine had been stopped before.
fn stop_threads(shared: &Shared, threads: &mut Vec<JoinHandle<()>>) -> bool {
    let was_open = shared.begin_closing();
    for thread in threads.drain(..) {
        // A thread that panicked has said so itself.
        thread.join().ok();
    }
    was_open
}

impl Drop for Engine {
    fn drop(&mut self) {
        stop_threads(&self.shared, &mut self.threads.lock());
        self.shared.folder.release();
    }
}

#[async_trait]
impl Store for Engine {
    fn snapshot(&self) -> Snapshot {
        let view = self.shared.view.load_full();
        Snapshot::new(view.version, view)
    }

    fn reader(&self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        View::shared(snapshot)
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::new(EngineDraft::new(self.shared.clone()))
    }

    fn export(&self, snapshot: &Snapshot, is_wanted: SpaceTest) -> Box<dyn Export> {
        Box::new(ViewExport::new(View::shared(snapshot), is_wanted))
    }

    async fn flush(&self, storages: &[StorageId]) -> Result<()> {
        let (first_segment, view) = (self.shared.first_segment(), self.shared.view.load_full());
        let is_in_log = view.tree.spaces().iter().any(|(space, layers)| {
            storages.contains(&space.storage) && layers[0].segment >= first_segment
        });
        drop(view);
        if is_in_log { self.checkpoint().await } else { Ok(()) }
    }

    async fn compact(&self, storages: &[StorageId]) -> Result<()> {
        self.shared.check_open()?;
        let storages = storages.to_vec();
        self.upkeep(move |shared| shared.compact_fully(&storages)).await
    }

    async fn checkpoint(&self) -> Result<()> {
        self.shared.check_open()?;
        self.upkeep(Shared::flush).await
    }

    async fn close(&self) -> Result<()> {
        let threads = self.threads.clone();
        self.upkeep(move |shared| {
            let mut threads = threads.lock();
            if stop_threads(shared, &mut threads) { shared.flush_and_release() } else { Ok(()) }
        })
        .await
    }

    fn is_read_only(&self) -> bool {
        self.access == Access::ReadOnly
    }

    fn figures(&self) -> Figures {
        self.shared.figures()
    }

    fn health(&self) -> Result<()> {
        self.shared.health()
    }
}
