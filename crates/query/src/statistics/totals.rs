//! The server's counts, gathered from its sessions and kept within bounds.

use std::hash::Hash;

use bennu_table::{Oid, Tables};
use bennu_types::Timestamp;
use foldhash::{HashMap, HashSet};

use super::tally::Tally;

const MAX_STATEMENTS: usize = 5000;
const MAX_FULL_SCANS: usize = 1000;
/// With counts for fewer relations than this, none is searched for having been dropped.
const FEW_RELATIONS: usize = 1024;

pub(crate) struct Totals {
    pub tally: Tally,
    /// How often statements have been forgotten to make room.
    pub evictions: u64,
    pub statements_reset: Timestamp,
    tables: Tables,
    next_sweep: usize,
    /// The relations that the last sweep did not find. They may only have been uncommitted.
    missed: HashSet<Oid>,
}

impl Totals {
    pub fn new(tables: Tables) -> Self {
        Self {
            tally: Tally::default(),
            evictions: 0,
            statements_reset: Timestamp::now(),
            tables,
            next_sweep: FEW_RELATIONS,
            missed: HashSet::default(),
        }
    }

    pub(super) fn take_from(&mut self, session: &mut Tally) {
        self.tally.take_from(session);
        let Tally { statements, full_scans, relations, .. } = &mut self.tally;
        self.evictions += u64::from(evict(statements, MAX_STATEMENTS, |calls| calls.last));
        evict(full_scans, MAX_FULL_SCANS, |full| full.scans.last);
        if relations.len() > self.next_sweep {
            let (catalog, missed) = (self.tables.catalog(), std::mem::take(&mut self.missed));
            relations.retain(|oid, _| {
                catalog.relation(*oid).is_some()
                    || (!missed.contains(oid) && self.missed.insert(*oid))
            });
            self.next_sweep =
                relations.len() + FEW_RELATIONS.max(relations.len() - self.missed.len());
        }
    }
}

/// If there are too many, keeps the nine tenths of the bound that were used last.
fn evict<K: Copy + Eq + Hash, V, T: Copy + Ord>(
    entries: &mut HashMap<K, V>,
    bound: usize,
    last_use: impl Fn(&V) -> T,
) -> bool {
    if entries.len() <= bound {
        return false;
    }
    let mut uses: Vec<_> = entries.iter().map(|(key, entry)| (last_use(entry), *key)).collect();
    let (old, ..) = uses.select_nth_unstable_by_key(entries.len() - bound / 10 * 9, |it| it.0);
    old.iter().for_each(|(_, key)| _ = entries.remove(key));
    true
}
