//! The state that readers, drafts and the engine's threads share.
//!
//! Locks are taken in the order of the fields that hold them. Reading takes none of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
};

use arc_swap::ArcSwap;
use bennu_kv::{Error, Result, SpaceId, Version};
use foldhash::HashSet;
use parking_lot::Mutex;

use crate::{
    background::Signal,
    committer::Queue,
    figures::Counts,
    folder::{Folder, closed},
    log::Log,
    manifest::{LogStart, Manifest},
    recovery::Recovered,
    tree::Tree,
    view::View,
};

pub struct Shared {
    pub folder: Arc<Folder>,
    /// The last published commit.
    pub view: ArcSwap<View>,
    /// Held by whoever compacts. It names the spaces that are left alone for being damaged.
    pub compacting: Mutex<HashSet<SpaceId>>,
    pub flushing: Mutex<()>,
    /// Held from the writing of a group until its publication.
    pub log: Mutex<Log>,
    manifest: Mutex<Manifest>,
    editing: Mutex<()>,
    /// Why the log has no room, while that lasts.
    pub shortage: Mutex<Option<Error>>,
    pub queue: Queue,
    /// As the durable manifest has it.
    first_segment: AtomicU64,
    pub unflushed_bytes: AtomicUsize,
    pub draft_bytes: AtomicUsize,
    pub flush_wanted: Signal,
    pub compaction_wanted: Signal,
    pub counts: Counts,
    is_closing: AtomicBool,
}

impl Shared {
    pub fn new(folder: Arc<Folder>, recovered: Recovered) -> Self {
        let Recovered { manifest, log, version, tree, unflushed_bytes, .. } = recovered;
        Self {
            folder,
            view: ArcSwap::from_pointee(View { version, tree, overlay: None }),
            compacting: Mutex::default(),
            flushing: Mutex::default(),
            first_segment: manifest.log.segment.into(),
            manifest: Mutex::new(manifest),
            log: Mutex::new(log),
            editing: Mutex::default(),
            shortage: Mutex::default(),
            queue: Queue::default(),
            unflushed_bytes: unflushed_bytes.into(),
            draft_bytes: 0.into(),
            flush_wanted: Signal::default(),
            compaction_wanted: Signal::default(),
            counts: Counts::default(),
            is_closing: false.into(),
        }
    }

    pub fn first_segment(&self) -> u64 {
        self.first_segment.load(SeqCst)
    }

    pub fn log_start(&self) -> LogStart {
        self.manifest.lock().log
    }

    /// Publishes a changed tree, at the same or a later version.
    pub fn edit(&self, change: impl FnOnce(&mut Tree, &mut Version)) {
        let editing = self.editing.lock();
        let old = self.view.load_full();
        let mut view = View { version: old.version, tree: old.tree.clone(), overlay: None };
        change(&mut view.tree, &mut view.version);
        self.view.store(Arc::new(view));
        // The old view may be the last user of memtables and files, which take a while to free.
        drop(editing);
    }

    /// Makes the settled part of the tree durable, and moves the start of the log if one is given.
    pub fn write_manifest(&self, log: Option<LogStart>) -> Result<()> {
        let mut manifest = self.manifest.lock();
        let (view, log) = (self.view.load_full(), log.unwrap_or(manifest.log));
        *manifest = Manifest::write(&self.folder, log, view.version, &view.tree)?;
        self.first_segment.store(log.segment, SeqCst);
        Ok(())
    }

    /// Refuses further commits and tells the threads to end. False if that was done before.
    pub fn begin_closing(&self) -> bool {
        let was_closing = self.is_closing.swap(true, SeqCst);
        self.queue.close();
        self.flush_wanted.raise();
        self.compaction_wanted.raise();
        !was_closing
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_closing.load(SeqCst) { Err(closed()) } else { self.folder.check_writable() }
    }
}
