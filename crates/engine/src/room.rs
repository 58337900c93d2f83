//! Life on a full disk: the store starts and reads, and writes again once there is room.
//!
//! The log's segment is made by the first write that can, if the start could not.

use bennu_kv::{Error, Result};
use parking_lot::MutexGuard;

use crate::{log::Log, manifest::LogStart, shared::Shared};

impl Shared {
    /// Locks the log, whose segment then exists and is known to the manifest.
    pub fn begun_log(&self) -> Result<MutexGuard<'_, Log>> {
        let mut log = self.log.lock();
        if !log.is_begun() {
            let begun = log.begin(&self.folder)?;
            // No flush can be moving the start, since it would have begun the log.
            let start = self.log_start();
            if !start.exists {
                self.write_manifest(Some(LogStart { exists: true, ..start }))?;
            }
            *log = begun;
        }
        Ok(log)
    }

    /// Remembers whether the log has just lacked room, and tells the operator of a change.
    pub fn note_room(&self, failure: Option<&Error>) {
        if failure.is_some_and(|error| !error.is_out_of_room()) {
            return;
        }
        match (std::mem::replace(&mut *self.shortage.lock(), failure.cloned()), failure) {
            (None, Some(error)) => tracing::error!("writes fail until there is room: {error}"),
            (Some(_), None) => tracing::info!("there is room for writes again"),
            _ => {}
        }
    }

    /// Ends a shortage that is over, so that the store counts as healthy before anyone writes.
    pub fn look_for_room(&self) {
        if self.shortage.lock().is_some() {
            self.note_room(self.begun_log().and_then(|mut log| log.probe()).err().as_ref());
        }
    }

    pub fn health(&self) -> Result<()> {
        self.check_open()?;
        self.shortage.lock().clone().map_or(Ok(()), Err)
    }
}
