//! The privileges that a statement needs, gathered wherever binding meets a relation.
//!
//! Inside a view's text the view's owner acts. Nothing is refused while binding, so that a statement
//! can be prepared, and a view defined, without the rights to run it.

use std::collections::HashSet;

use arrow::datatypes::FieldRef;
use bennu_table::{Oid, Role, denied};
use bennu_types::{Privileges, Result};

use crate::binder::Binder;
use crate::scope::Item;
use crate::{Names, SystemView};

/// A role that acts, and the relation on which it does.
pub(crate) type Act = (Oid, Oid);

#[derive(Default)]
pub(crate) struct Needs {
    /// In the order in which they were met.
    listed: Vec<(Act, Privileges)>,
    secrets: Vec<(Oid, &'static SystemView)>,
    /// The targets of writes that have not been read so far: the names of their columns, and the
    /// way down to their table.
    unread: Vec<(HashSet<String>, Vec<Act>)>,
}

impl Needs {
    pub fn add(&mut self, acts: &[Act], privileges: Privileges) {
        for &act in acts {
            match self.listed.iter_mut().find(|known| known.0 == act) {
                Some(known) => known.1 |= privileges,
                None => self.listed.push((act, privileges)),
            }
        }
    }

    /// From now on, a use of one of the item's columns needs SELECT.
    pub fn watch(&mut self, item: &Item, acts: &[Act]) {
        self.unread.push((item.row().into_iter().collect(), acts.to_vec()));
    }

    pub fn note_read(&mut self, column: &str) {
        if let Some(position) = self.unread.iter().position(|own| own.0.contains(column)) {
            let (_, acts) = self.unread.swap_remove(position);
            self.add(&acts, Privileges::SELECT);
        }
    }

    pub fn verdict(&self, names: &Names) -> Result<()> {
        let rights = |role| names.catalog.rights(role, names.database);
        for &((role, relation), privileges) in &self.listed {
            rights(role).require(relation, privileges)?;
        }
        match self.secrets.iter().find(|own| !rights(own.0).has_rights_of(Role::READ_ALL_DATA)) {
            Some((_, view)) => {
                Err(denied(format!("permission denied for {} {}", view.noun(), view.name)))
            }
            None => Ok(()),
        }
    }
}

impl Binder<'_> {
    pub fn act_on(&self, relation: Oid) -> Act {
        (self.acting_role(), relation)
    }

    pub fn need(&mut self, relation: Oid, privileges: Privileges) {
        self.needs.add(&[self.act_on(relation)], privileges);
    }

    pub fn need_system_view(&mut self, view: &'static SystemView) {
        if view.is_secret() && !self.context.is_built_in {
            self.needs.secrets.push((self.acting_role(), view));
        }
    }

    /// Kept text, such as an index's predicate, is not the statement's own reading.
    pub fn note_read(&mut self, field: &FieldRef) {
        if !self.context.is_kept {
            self.needs.note_read(field.name());
        }
    }

    fn acting_role(&self) -> Oid {
        let view = self.views.last().and_then(|view| self.names.catalog.view(*view));
        view.map_or(self.names.role, |view| view.access.owner)
    }
}
