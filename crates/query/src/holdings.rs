//! What `pg_cursors` and `pg_prepared_statements` show of a session.
//!
//! A statement cannot reach its session's portals, so each named one leaves a description here,
//! which lasts as long as the portal holds on to it.

use std::sync::{Arc, Weak};

use bennu_binder::OutputColumn;
use bennu_types::{Timestamp, Type};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Holdings {
    pub cursors: Roster<HeldCursor>,
    pub statements: Roster<HeldStatement>,
}

pub(crate) struct HeldCursor {
    pub name: String,
    pub sql: String,
    pub made: Timestamp,
    pub is_holdable: bool,
    pub is_binary: bool,
    pub is_scrollable: bool,
}

pub(crate) struct HeldStatement {
    pub name: String,
    pub sql: String,
    pub made: Timestamp,
    pub parameters: Vec<Type>,
    pub columns: Option<Arc<[OutputColumn]>>,
    pub is_from_sql: bool,
}

pub(crate) struct Roster<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Roster<T> {
    /// Lists the entry until the result is dropped.
    pub fn enrol(&self, entry: T) -> Arc<T> {
        let (entry, mut entries) = (Arc::new(entry), self.0.lock());
        if entries.len() == entries.capacity() {
            entries.retain(|entry| entry.strong_count() > 0);
            // The room keeps the next sweep as far off as this one was long.
            let living = entries.len();
            entries.reserve(living);
        }
        entries.push(Arc::downgrade(&entry));
        entry
    }

    pub fn current(&self) -> Vec<Arc<T>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}
