//! The only way in which the engine touches files, so that a test can put a faulty disk under it.
//!
//! Nothing written to a file is durable before [`File::sync`], and no change of names before
//! [`Disk::sync`].

mod real;
mod simulated;

use std::io;

pub use real::Directory;
pub use simulated::{Fault, SimulatedDisk};

/// One flat folder.
pub trait Disk: Send + Sync + 'static {
    /// How messages name a file, or the folder itself for `""`.
    fn describe(&self, name: &str) -> String;

    /// Claims the folder until the guard is dropped. Fails with `WouldBlock` if it is taken.
    fn lock(&self) -> io::Result<Box<dyn Send + Sync>>;

    fn list(&self) -> io::Result<Vec<String>>;

    /// Fails if the file exists.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;

    fn open(&self, name: &str) -> io::Result<Box<dyn File>>;

    /// Replaces `to` in one step.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Open handles of the file stay usable.
    fn remove(&self, name: &str) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills the buffer, or fails with `UnexpectedEof`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes the content and the size durable.
    fn sync(&self) -> io::Result<()>;
}
