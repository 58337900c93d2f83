//! What a statement's writes mean for foreign keys, noted as they happen and dealt with at its end.
//!
//! Events hold the values of keys, not rows, so they stay true however the rows change afterwards.

use bennu_types::{Result, Value};
use hashbrown::{HashMap, hash_map::EntryRef};
use smallvec::SmallVec;

use crate::{Oid, layout::position, write::Rules};

/// Past this many new references, those that have a parent are settled early to bound memory.
const MANY_REFERENCES: usize = 1 << 18;

/// The values of a foreign key's columns, in their order.
pub(super) type Key = Vec<Value>;

/// A key that a parent row has lost, and its successor unless the row was deleted.
pub(super) type Loss = (Key, Option<Key>);

/// A foreign key, with the table that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Constraint {
    pub table: Oid,
    pub key: Oid,
}

#[derive(Default)]
pub(crate) struct Events {
    /// The distinct keys that child rows have been given, each with its rank in time.
    references: Vec<(Constraint, HashMap<Key, usize>)>,
    pub(super) losses: Vec<(Constraint, Vec<Loss>)>,
    new_references: usize,
    /// How many references could not be settled early. Each try tests them again.
    kept_references: usize,
}

/// The foreign keys that refer to one table, each with the positions of its parent columns.
pub(crate) struct Watch(Vec<(Constraint, Vec<usize>)>);

impl Watch {
    pub fn new(rules: &Rules) -> Self {
        let mut keys: Vec<_> = rules.catalog.foreign_keys_to(rules.table.oid).collect();
        keys.sort_by_key(|(_, key)| key.oid);
        let watched = keys.into_iter().map(|(child, key)| {
            let positions = key.parent_columns.iter().map(|&number| position(&rules.table, number));
            (Constraint { table: child.oid, key: key.oid }, positions.collect())
        });
        Self(watched.collect())
    }
}

impl Events {
    pub fn is_empty(&self) -> bool {
        self.references.is_empty() && self.losses.is_empty()
    }

    pub fn are_many(&self) -> bool {
        self.new_references >= MANY_REFERENCES.max(self.kept_references)
    }

    #[inline]
    pub fn note_child(
        &mut self,
        rules: &Rules,
        old: Option<&[Value]>,
        new: &[Value],
    ) -> Result<()> {
        for key in &rules.table.foreign_keys {
            let positions = key.columns.iter().map(|&number| position(&rules.table, number));
            // The version that is being renewed may expire before the commit, and then keeps no
            // parent from being deleted.
            let old = old.filter(|_| rules.last_write.is_none() || !key.validated);
            if old.is_some_and(|old| positions.clone().all(|column| old[column] == new[column])) {
                continue;
            }
            let values: SmallVec<[Value; 2]> =
                positions.map(|column| new[column].clone()).collect();
            if !values.iter().any(Value::is_null) {
                self.refer(Constraint { table: rules.table.oid, key: key.oid }, &values);
            } else if key.match_full && !values.iter().all(Value::is_null) {
                return Err(rules.violations().partly_null(key));
            }
        }
        Ok(())
    }

    pub fn note_parent(&mut self, watch: &Watch, old: &[Value], new: Option<&[Value]>) {
        for (constraint, positions) in &watch.0 {
            let keeps = |new: &[Value]| positions.iter().all(|&at| old[at].is_identical(&new[at]));
            if new.is_some_and(keeps) || positions.iter().any(|&at| old[at].is_null()) {
                continue;
            }
            let key_of = |row: &[Value]| positions.iter().map(|&at| row[at].clone()).collect();
            group(&mut self.losses, *constraint).push((key_of(old), new.map(key_of)));
        }
    }

    /// Adds the references of rows that come after those noted here.
    pub fn append(&mut self, mut later: Self) {
        for (constraint, keys) in later.take_references() {
            keys.iter().for_each(|key| self.refer(constraint, key));
        }
    }

    pub(super) fn refer(&mut self, constraint: Constraint, key: &[Value]) {
        let keys = group(&mut self.references, constraint);
        let rank = keys.len();
        if let EntryRef::Vacant(vacancy) = keys.entry_ref(key) {
            vacancy.insert(rank);
            self.new_references += 1;
        }
    }

    /// Puts back references that could not be settled early, without counting them as new.
    pub(super) fn keep(&mut self, constraint: Constraint, keys: &[Key]) {
        keys.iter().for_each(|key| self.refer(constraint, key));
        self.new_references = 0;
        self.kept_references += keys.len();
    }

    /// In the order of their first use.
    pub(super) fn take_references(&mut self) -> Vec<(Constraint, Vec<Key>)> {
        (self.new_references, self.kept_references) = (0, 0);
        let in_order = |(constraint, keys): (_, HashMap<Key, usize>)| {
            let mut keys: Vec<_> = keys.into_iter().collect();
            keys.sort_unstable_by_key(|key| key.1);
            (constraint, keys.into_iter().map(|key| key.0).collect())
        };
        self.references.drain(..).map(in_order).collect()
    }
}

fn group<T: Default>(groups: &mut Vec<(Constraint, T)>, constraint: Constraint) -> &mut T {
    let place = groups.iter().position(|group| group.0 == constraint).unwrap_or_else(|| {
        groups.push((constraint, T::default()));
        groups.len() - 1
    });
    &mut groups[place].1
}
