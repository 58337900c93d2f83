//! A table's constraints of every kind, seen alike.

use super::{Check, Column, ForeignKey, Index, Oid, PrimaryKey, Table};

#[derive(Clone, Copy, Debug)]
pub enum Constraint<'a> {
    NotNull(&'a Column, &'a str),
    PrimaryKey(&'a PrimaryKey),
    Unique(&'a Index),
    Check(&'a Check),
    ForeignKey(&'a ForeignKey),
}

impl<'a> Constraint<'a> {
    /// A key has the id of its index, and `NOT NULL` that of its column.
    pub fn oid(self) -> Oid {
        self.identity().0
    }

    pub fn name(self) -> &'a str {
        self.identity().1
    }

    fn identity(self) -> (Oid, &'a str) {
        match self {
            Self::NotNull(column, name) => (column.oid, name),
            Self::PrimaryKey(key) => (key.oid, &key.name),
            Self::Unique(index) => (index.oid, &index.name),
            Self::Check(check) => (check.oid, &check.name),
            Self::ForeignKey(key) => (key.oid, &key.name),
        }
    }
}

impl Table {
    pub fn constraints(&self) -> impl Iterator<Item = Constraint<'_>> {
        let required = self.visible_columns().iter().filter(|column| column.not_null);
        let not_null = required
            .filter_map(|column| Some(Constraint::NotNull(column, column.not_null_name.as_ref()?)));
        let unique = self.indexes.iter().filter(|index| index.is_constraint);
        not_null
            .chain(self.primary_key.iter().map(Constraint::PrimaryKey))
            .chain(unique.map(Constraint::Unique))
            .chain(self.checks.iter().map(Constraint::Check))
            .chain(self.foreign_keys.iter().map(Constraint::ForeignKey))
    }

    pub fn constraint(&self, oid: Oid) -> Option<Constraint<'_>> {
        self.constraints().find(|constraint| constraint.oid() == oid)
    }

    pub fn find_constraint(&self, name: &str) -> Option<Constraint<'_>> {
        self.constraints().find(|constraint| constraint.name() == name)
    }
}
