//! A disk in memory that is as hostile as the engine's assumptions allow.
//!
//! A sector is written whole or not at all. After a power cut each unsynced sector holds any one
//! of the contents it had since the last sync, and each unsynced change of names is kept or lost
//! on its own. A failed sync forgets what it had to write, as Linux does.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    sync::{Arc, Weak},
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{Disk, File};

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One operation fails, a write perhaps half way.
    Once,
    /// Every operation fails from then on, as if the machine had stopped.
    Halt,
    /// No file can be made or grown from then on.
    Full,
    /// One operation lacks room though it may grow nothing, as where files are copied on write.
    Tight,
}

/// Clones share one disk.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

struct State {
    random: fastrand::Rng,
    files: Vec<Content>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    operations: u64,
    fault: Option<(u64, Fault)>,
    lock: Weak<()>,
}

#[derive(Clone, Default)]
struct Content {
    current: Vec<u8>,
    durable: Vec<u8>,
    /// Offsets and contents of sectors, in the order written.
    unsynced: Vec<(usize, Vec<u8>)>,
}

struct NameChange {
    removed: Option<String>,
    added: Option<(String, usize)>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }
}

fn write_into(content: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if end > content.len() {
        content.extend_from_slice(&vec![0; end - content.len()]);
    }
    content[offset..end].copy_from_slice(bytes);
}

impl State {
    fn begin_operation(&mut self, needs_space: bool) -> io::Result<()> {
        let number = self.operations;
        self.operations += 1;
        match self.fault {
            Some((at, Fault::Once)) if number == at => Err(io::Error::other("injected fault")),
            Some((at, Fault::Halt)) if number >= at => Err(io::Error::other("injected halt")),
            Some((at, Fault::Full)) if number >= at && needs_space => {
                Err(ErrorKind::StorageFull.into())
            }
            Some((at, Fault::Tight)) if number == at => Err(ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }

    /// Whether the operation begun last is the one at which the fault set in.
    fn fault_just_began(&self) -> bool {
        self.fault.is_some_and(|(at, _)| at + 1 == self.operations)
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn change_names(&mut self, removed: Option<&str>, added: Option<(&str, usize)>) {
        let added = added.map(|(name, file)| (name.to_owned(), file));
        let change = NameChange { removed: removed.map(str::to_owned), added };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: fastrand::Rng::with_seed(seed),
            files: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            operations: 0,
            fault: None,
            lock: Weak::new(),
        })))
    }

    /// How many operations have been tried.
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    /// Lets `count` more operations succeed, and then the fault set in.
    pub fn fail_after(&self, count: u64, fault: Fault) {
        let mut state = self.0.lock();
        state.fault = Some((state.operations + count, fault));
    }

    pub fn mend(&self) {
        self.0.lock().fault = None;
    }

    /// A new disk with what this one might hold if the power went now.
    pub fn after_power_cut(&self) -> Self {
        let state = &mut *self.0.lock();
        let disk = Self::new(state.random.u64(..));
        let percent_kept = [0, 50, 50, 90, 100][state.random.usize(..5)];
        let mut is_kept = || state.random.usize(..100) < percent_kept;
        let mut names = state.durable_names.clone();
        for change in state.unsynced_names.iter().filter(|_| is_kept()) {
            change.apply(&mut names);
        }
        for (name, file) in names {
            let mut bytes = state.files[file].durable.clone();
            for (offset, sector) in state.files[file].unsynced.iter().filter(|_| is_kept()) {
                write_into(&mut bytes, *offset, sector);
            }
            disk.set_file(&name, bytes);
        }
        disk
    }

    /// The name and content of every file.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.0.lock();
        let content = |file: usize| state.files[file].current.clone();
        state.names.iter().map(|(name, &file)| (name.clone(), content(file))).collect()
    }

    /// Puts a durable file in place behind the back of whoever uses the disk.
    pub fn set_file(&self, name: &str, bytes: Vec<u8>) {
        let mut state = self.0.lock();
        let file = state.files.len();
        state.files.push(Content { current: bytes.clone(), durable: bytes, unsynced: Vec::new() });
        state.names.insert(name.to_owned(), file);
        state.durable_names.insert(name.to_owned(), file);
    }

    fn begin_operation(&self, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.begin_operation(needs_space)?;
        Ok(state)
    }
}

impl Disk for SimulatedDisk {
    fn describe(&self, name: &str) -> String {
        format!("simulated/{name}")
    }

    fn lock(&self) -> io::Result<Box<dyn Send + Sync>> {
        let mut state = self.begin_operation(false)?;
        if state.lock.strong_count() > 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let guard = Arc::new(());
        state.lock = Arc::downgrade(&guard);
        Ok(Box::new(guard))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.begin_operation(false)?.names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut state = self.begin_operation(true)?;
        if state.names.contains_key(name) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let file = state.files.len();
        state.files.push(Content::default());
        state.change_names(None, Some((name, file)));
        Ok(Box::new(Handle { disk: self.clone(), file }))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        let file = self.begin_operation(false)?.find(name)?;
        Ok(Box::new(Handle { disk: self.clone(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.begin_operation(false)?;
        let file = state.find(from)?;
        state.change_names(Some(from), Some((to, file)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.begin_operation(false)?;
        state.find(name)?;
        state.change_names(Some(name), None);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.begin_operation(false)?;
        state.durable_names = state.names.clone();
        state.unsynced_names.clear();
        Ok(())
    }
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
}

impl Handle {
    fn begin_read(&self) -> io::Result<MappedMutexGuard<'_, Vec<u8>>> {
        let state = self.disk.begin_operation(false)?;
        Ok(MutexGuard::map(state, |state| &mut state.files[self.file].current))
    }
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.begin_read()?.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let content = self.begin_read()?;
        let bytes = content.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let (state, offset) = (&mut *self.disk.0.lock(), offset as usize);
        let grows = offset + bytes.len() > state.files[self.file].current.len();
        let outcome = state.begin_operation(grows);
        if outcome.is_err() {
            if !state.fault_just_began() {
                return outcome;
            }
            bytes = &bytes[..state.random.usize(..=bytes.len())];
        }
        let content = &mut state.files[self.file];
        write_into(&mut content.current, offset, bytes);
        for start in (offset - offset % SECTOR..offset + bytes.len()).step_by(SECTOR) {
            let end = content.current.len().min(start + SECTOR);
            content.unsynced.push((start, content.current[start..end].to_vec()));
        }
        outcome
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.0.lock();
        let outcome = state.begin_operation(false);
        if outcome.is_err() && !matches!(state.fault, Some((_, Fault::Once))) {
            return outcome;
        }
        let content = &mut state.files[self.file];
        for (offset, sector) in content.unsynced.drain(..) {
            if outcome.is_ok() || state.random.bool() {
                write_into(&mut content.durable, offset, &sector);
            }
        }
        outcome
    }
}
