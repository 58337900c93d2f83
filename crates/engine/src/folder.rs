//! The data folder: what its files are called, errors that name them, and when they are deleted.
//!
//! A run file is deleted when its last user lets go of it. The durable manifest counts as a user,
//! and once it is unknown what is durable, nothing is deleted any more.

use std::{
    io::{self, ErrorKind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use bennu_kv::{Error, Result};
use parking_lot::RwLock;

use crate::{
    cache::Cache,
    codec::{Extent, FORMAT_VERSION, checksum},
    disk::{Disk, File},
    options::Limits,
};

/// The file on which the folder's lock is held.
pub const LOCK: &str = "LOCK";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// Marks a copy that is being made.
    Unfinished,
    Manifest,
    NewManifest,
    Log(u64),
    NewLog,
    Runs(u64),
}

impl Name {
    pub fn text(self) -> String {
        match self {
            Self::Unfinished => "UNFINISHED".into(),
            Self::Manifest => "MANIFEST".into(),
            Self::NewManifest => "MANIFEST.new".into(),
            Self::Log(number) => format!("{number:08}.log"),
            Self::NewLog => "log.new".into(),
            Self::Runs(number) => format!("{number:08}.runs"),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let number = text.split('.').next().and_then(|stem| stem.parse().ok()).unwrap_or(0);
        [Self::Unfinished, Self::Manifest, Self::NewManifest, Self::NewLog]
            .into_iter()
            .chain([Self::Log(number), Self::Runs(number)])
            .find(|name| name.text() == text)
    }
}

pub struct Folder {
    disk: Arc<dyn Disk>,
    /// Held for reading while a name is made or removed, so that none is after the release.
    lock: RwLock<Option<Box<dyn Send + Sync>>>,
    stopped: OnceLock<String>,
    /// Until then files are let go of because the start has failed, not because they are obsolete.
    is_recovered: AtomicBool,
    next_file: AtomicU64,
    pub limits: Limits,
    pub cache: Cache,
}

pub fn io_error(action: &'static str, place: String, source: io::Error) -> Error {
    Error::Io { action, place, source: Arc::new(source) }
}

pub fn closed() -> Error {
    Error::Stopped { reason: "it was closed".into() }
}

impl Folder {
    /// Locks the folder and lists the engine's own files in it, in order.
    pub fn claim(disk: Arc<dyn Disk>, limits: Limits) -> Result<(Arc<Self>, Vec<Name>)> {
        let place = || disk.describe("");
        let lock = disk.lock().map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => Error::InUse { place: place() },
            _ => io_error("lock", place(), error),
        })?;
        // A killed process may have left names that are visible but not yet durable.
        disk.sync().map_err(|error| io_error("sync", place(), error))?;
        let listed = disk.list().map_err(|error| io_error("list", place(), error))?;
        let mut names: Vec<Name> = listed.iter().filter_map(|text| Name::parse(text)).collect();
        names.sort();
        let last_file = if let Some(Name::Runs(number)) = names.last() { *number } else { 0 };
        let folder = Self {
            disk,
            lock: RwLock::new(Some(lock)),
            stopped: OnceLock::new(),
            is_recovered: AtomicBool::new(false),
            next_file: AtomicU64::new(last_file + 1),
            limits,
            cache: Cache::new(limits.cache_bytes),
        };
        Ok((Arc::new(folder), names))
    }

    /// From now on a run file that nobody uses is deleted, until the folder is released.
    pub fn end_recovery(&self) {
        self.is_recovered.store(true, Relaxed);
    }

    /// Hands the folder over to the next process. Open files stay readable.
    pub fn release(&self) {
        self.lock.write().take();
    }

    /// Refuses all further writes, because `cause` has left it unknown what is durable.
    pub fn stop(&self, cause: &Error) {
        if self.stopped.set(cause.to_string()).is_ok() {
            tracing::error!("the store takes no more writes: {cause}");
        }
    }

    pub fn refuse_changes(&self) {
        self.stopped.get_or_init(|| "it was opened only to be read".into());
    }

    pub fn check_writable(&self) -> Result<()> {
        self.stopped.get().map_or(Ok(()), |reason| Err(Error::Stopped { reason: reason.clone() }))
    }

    pub fn place(&self) -> String {
        self.disk.describe("")
    }

    pub fn damaged(&self, name: Name, reason: impl Into<String>) -> Error {
        Error::Damaged { place: self.disk.describe(&name.text()), reason: reason.into() }
    }

    pub fn open(&self, name: Name) -> Result<NamedFile> {
        let place = self.disk.describe(&name.text());
        match self.disk.open(&name.text()) {
            Ok(file) => Ok(NamedFile { file, place }),
            Err(error) => Err(io_error("open", place, error)),
        }
    }

    fn change_names<T>(
        &self,
        action: &'static str,
        name: Name,
        change: impl FnOnce(&str) -> io::Result<T>,
    ) -> Result<T> {
        self.check_writable()?;
        let lock = self.lock.read();
        lock.as_ref().ok_or_else(closed)?;
        let name = name.text();
        change(&name).map_err(|error| io_error(action, self.disk.describe(&name), error))
    }

    fn create(&self, name: Name) -> Result<NamedFile> {
        let file = self.change_names("create", name, |name| self.disk.create(name))?;
        Ok(NamedFile { file, place: self.disk.describe(&name.text()) })
    }

    /// A file that stays behind does no harm, and the next start removes it.
    pub fn remove(&self, name: Name) {
        if let Err(error @ Error::Io { .. }) =
            self.change_names("remove", name, |name| self.disk.remove(name))
        {
            tracing::warn!("{error}");
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.sync().map_err(|error| io_error("sync", self.disk.describe(""), error))
    }

    /// Makes `name` hold `bytes`, durably and in one step, by way of the file `temporary`.
    pub fn put_in_place(&self, temporary: Name, name: Name, bytes: &[u8]) -> Result<NamedFile> {
        // An earlier attempt may have left the file; if it cannot go, creating it fails.
        self.change_names("remove", temporary, |name| self.disk.remove(name)).ok();
        let mut file = self.create(temporary)?;
        file.write_at(0, bytes)?;
        file.sync()?;
        self.change_names("rename", temporary, |from| self.disk.rename(from, &name.text()))
            .and_then(|()| self.sync())
            .inspect_err(|error| self.stop(error))?;
        file.place = self.disk.describe(&name.text());
        Ok(file)
    }
}

/// An open file whose errors name it.
pub struct NamedFile {
    file: Box<dyn File>,
    place: String,
}

impl NamedFile {
    pub fn damaged(&self, reason: impl Into<String>) -> Error {
        Error::Damaged { place: self.place.clone(), reason: reason.into() }
    }

    pub fn check_format(&self, found: u32) -> Result<()> {
        if found == FORMAT_VERSION {
            return Ok(());
        }
        Err(Error::UnknownFormat { place: self.place.clone(), found, supported: FORMAT_VERSION })
    }

    fn failed(&self, action: &'static str, error: io::Error) -> Error {
        io_error(action, self.place.clone(), error)
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(|error| self.failed("measure", error))
    }

    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_at(offset, &mut bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged("it is cut short"),
            _ => self.failed("read", error),
        })?;
        Ok(bytes)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read_at(0, self.size()? as usize)
    }

    /// Reads and verifies an extent whose offset counts from `base`.
    pub fn read_extent(&self, base: u64, extent: Extent) -> Result<Vec<u8>> {
        /// A larger length is not believed until the file has been measured.
        const TRUSTED_BYTES: u32 = 16 << 20;
        let offset = base + extent.offset;
        if extent.length > TRUSTED_BYTES && u64::from(extent.length) > self.size()? {
            return Err(self.damaged("it is cut short"));
        }
        let bytes = self.read_at(offset, extent.length as usize)?;
        if checksum(&bytes) != extent.checksum {
            return Err(self.damaged(format!("wrong checksum at offset {offset}")));
        }
        Ok(bytes)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(|error| self.failed("write", error))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync().map_err(|error| self.failed("sync", error))
    }
}

/// A file of runs, back to back, perhaps of many spaces.
pub struct RunFile {
    pub folder: Arc<Folder>,
    pub number: u64,
    /// An error if the file is gone, which is in order if the log goes on to discard its runs.
    file: Result<NamedFile>,
    size: AtomicU64,
}

impl RunFile {
    pub fn create(folder: &Arc<Folder>) -> Result<Arc<Self>> {
        let number = folder.next_file.fetch_add(1, Relaxed);
        let file = Ok(folder.create(Name::Runs(number))?);
        Ok(Arc::new(Self { folder: folder.clone(), number, file, size: AtomicU64::new(0) }))
    }

    pub fn open(folder: &Arc<Folder>, number: u64) -> Arc<Self> {
        folder.next_file.fetch_max(number + 1, Relaxed);
        let opened = folder.open(Name::Runs(number)).and_then(|file| Ok((file.size()?, file)));
        let size = AtomicU64::new(opened.as_ref().map_or(0, |(size, _)| *size));
        Arc::new(Self { folder: folder.clone(), number, file: opened.map(|(_, file)| file), size })
    }

    pub fn file(&self) -> Result<&NamedFile> {
        self.file.as_ref().map_err(Error::clone)
    }

    pub fn size(&self) -> u64 {
        self.size.load(Relaxed)
    }

    /// Returns the offset. Several threads may append at once.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.size.fetch_add(bytes.len() as u64, Relaxed);
        self.file()?.write_at(offset, bytes)?;
        Ok(offset)
    }

    /// Reads and verifies an extent whose offset counts from `base`, and decodes it.
    pub fn decode<T>(
        &self,
        base: u64,
        extent: Extent,
        decode: impl FnOnce(Vec<u8>) -> Option<T>,
    ) -> Result<T> {
        let file = self.file()?;
        decode(file.read_extent(base, extent)?)
            .ok_or_else(|| file.damaged(format!("malformed at offset {}", base + extent.offset)))
    }
}

impl Drop for RunFile {
    fn drop(&mut self) {
        if self.file.is_ok() && self.folder.is_recovered.load(Relaxed) {
            self.folder.remove(Name::Runs(self.number));
        }
    }
}
