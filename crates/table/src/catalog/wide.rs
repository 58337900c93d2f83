//! The wide-column part of a table's definition: its families, and how long it keeps what.
//!
//! A family is never dropped, as dynamic cells may be in it. Columns keep unique names: one that
//! shares its qualifier with another is called `family.qualifier`, unless its family is the default.

use std::collections::BTreeMap;

use bennu_types::{Result, SqlError, SqlState, Type};
use serde::{Deserialize, Serialize};

use super::{Column, ColumnNumber, Table};

/// The family of a column that names none, unless the table says otherwise.
pub const DEFAULT_FAMILY: &str = "0";

/// The number of the hidden column that holds when a row of a table with a TTL was last written.
pub(crate) const LAST_WRITE: ColumnNumber = ColumnNumber::MAX;

/// The last family id is for a row's own marks.
const MAX_FAMILIES: usize = u8::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// How many versions of a row or a dynamic cell can be read, the newest included.
    pub versions: u32,
    /// For how many microseconds the table can be read as it was.
    pub history: Option<u64>,
    /// How many seconds after its last write a row expires.
    pub ttl: Option<u32>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { versions: 1, history: None, ttl: None }
    }
}

impl Table {
    pub fn retention(&self) -> Retention {
        self.retention
    }

    pub(crate) fn versions_of(&self, family: &str) -> u32 {
        self.family_versions.get(family).copied().unwrap_or(self.retention.versions)
    }

    /// How many versions are stored: as many as any family shows.
    pub(crate) fn most_versions(&self) -> u32 {
        self.family_versions.values().copied().fold(self.retention.versions, u32::max)
    }

    #[inline]
    pub(crate) fn keeps_old_versions(&self) -> bool {
        self.retention.history.is_some() || self.most_versions() > 1
    }

    /// Whether there may be something for [`Tables::reclaim`](crate::Tables::reclaim) to do.
    pub fn outgrows_its_limits(&self) -> bool {
        self.retention.ttl.is_some() || self.keeps_old_versions()
    }

    /// For a table with no rows. Any other needs [`Transaction::set_retention`](crate::Transaction).
    pub fn set_retention(&mut self, retention: Retention) {
        self.retention = retention;
        self.columns.retain(|column| column.number != LAST_WRITE);
        if retention.ttl.is_some() {
            let column = Column::hidden(LAST_WRITE, "last write", Type::Int8);
            self.columns.insert(self.visible_columns().len(), column);
        }
    }

    /// The default one comes first.
    pub fn families(&self) -> &[String] {
        &self.families
    }

    /// For a table with no rows.
    pub fn name_default_family(&mut self, name: &str) {
        name.clone_into(&mut self.families[0]);
    }

    /// The id of a family, which is added if it is new. `None` stands for the default one.
    pub fn add_family(&mut self, name: Option<&str>) -> Result<u8> {
        let Some(name) = name else { return Ok(0) };
        let id = self.families.iter().position(|own| own == name).unwrap_or(self.families.len());
        if id >= MAX_FAMILIES {
            let message = format!("tables can have at most {MAX_FAMILIES} column families");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        if id == self.families.len() {
            self.families.push(name.to_owned());
        }
        Ok(id as u8)
    }

    /// The name of one of its families. `None` stands for the default one.
    pub fn family<'a>(&'a self, name: Option<&str>) -> Result<&'a str> {
        let found = self.families.iter().find(|own| name.is_none_or(|name| name == *own));
        found.map(String::as_str).ok_or_else(|| {
            let (name, table) = (name.unwrap_or_default(), &self.name);
            let message =
                format!("column family \"{name}\" of relation \"{table}\" does not exist");
            SqlError::new(SqlState::UNDEFINED_COLUMN, message)
        })
    }

    pub fn family_of(&self, column: &Column) -> &str {
        &self.families[usize::from(column.family)]
    }

    /// What a column is called within its family.
    pub fn qualifier_of<'a>(&self, column: &'a Column) -> &'a str {
        let rest = column.name.strip_prefix(self.family_of(column)).filter(|_| column.family > 0);
        rest.and_then(|rest| rest.strip_prefix('.')).unwrap_or(&column.name)
    }

    /// The name that a column has while another shares its qualifier.
    pub fn full_name(&self, family: u8, qualifier: &str) -> String {
        match family {
            0 => qualifier.to_owned(),
            _ => format!("{}.{qualifier}", self.families[usize::from(family)]),
        }
    }

    /// Gives each column the name that the others leave it, after one has come, gone or been renamed.
    pub fn settle_names(&mut self) {
        let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
        for column in self.visible_columns() {
            *uses.entry(self.qualifier_of(column)).or_default() += 1;
        }
        let name = |column: &Column| {
            let qualifier = self.qualifier_of(column);
            let looks_full = qualifier.starts_with(&format!("{}.", self.family_of(column)));
            match uses[qualifier] > 1 || looks_full {
                true => self.full_name(column.family, qualifier),
                false => qualifier.to_owned(),
            }
        };
        let names: Vec<_> = self.visible_columns().iter().map(name).collect();
        self.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    }

    pub fn position_in(&self, family: &str, qualifier: &str) -> Option<usize> {
        let is_it = |own| self.qualifier_of(own) == qualifier && self.family_of(own) == family;
        self.visible_columns().iter().position(is_it)
    }

    pub fn is_in_key(&self, column: &Column) -> bool {
        self.key.iter().any(|part| part.column == column.number)
    }
}
