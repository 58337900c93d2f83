//! How far each running COPY has come, for `pg_stat_progress_copy`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bennu_table::Oid;
use parking_lot::Mutex;

use super::options::Direction;
use crate::context::Shared;

/// The COPY statements that are running in an instance.
#[derive(Default)]
pub(crate) struct Copies(Mutex<Vec<Arc<Progress>>>);

impl Copies {
    pub fn running(&self) -> Vec<Arc<Progress>> {
        self.0.lock().clone()
    }
}

pub(crate) struct Progress {
    pub process_id: i32,
    pub database: Oid,
    pub database_name: String,
    /// None for a query.
    pub table: Option<Oid>,
    pub command: &'static str,
    pub bytes: Counter,
    pub rows: Counter,
    /// By `WHERE`.
    pub excluded: Counter,
    /// By `ON_ERROR ignore`.
    pub skipped: Counter,
}

/// Only its statement adds to it.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(super) fn add(&self, more: usize) {
        self.0.store(self.get() + more as u64, Relaxed);
    }
}

/// Keeps a COPY listed until it is dropped.
pub(super) struct Listing {
    session: Arc<Shared>,
    pub progress: Arc<Progress>,
}

impl Listing {
    pub fn new(session: &Arc<Shared>, table: Option<Oid>, direction: Direction) -> Listing {
        let progress = Arc::new(Progress {
            process_id: session.process_id,
            database: session.database,
            database_name: session.database_name.clone(),
            table,
            command: if direction == Direction::In { "COPY FROM" } else { "COPY TO" },
            bytes: Counter::default(),
            rows: Counter::default(),
            excluded: Counter::default(),
            skipped: Counter::default(),
        });
        session.instance.copies.0.lock().push(progress.clone());
        Listing { session: session.clone(), progress }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.session.instance.copies.0.lock().retain(|other| !Arc::ptr_eq(other, &self.progress));
    }
}
