//! How much a writer has written, which its evaluator is told however the statement ends.

use crate::{Evaluator, Oid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Stored or removed.
    pub index_entries: u64,
}

impl std::ops::AddAssign for WriteCounts {
    fn add_assign(&mut self, more: Self) {
        self.inserted += more.inserted;
        self.updated += more.updated;
        self.deleted += more.deleted;
        self.index_entries += more.index_entries;
    }
}

pub(crate) struct Meter<'a> {
    pub counts: WriteCounts,
    table: Oid,
    evaluator: &'a dyn Evaluator,
}

impl<'a> Meter<'a> {
    pub fn new(table: Oid, evaluator: &'a dyn Evaluator) -> Self {
        Self { counts: WriteCounts::default(), table, evaluator }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if self.counts != WriteCounts::default() {
            self.evaluator.count_writes(self.table, self.counts);
        }
    }
}
