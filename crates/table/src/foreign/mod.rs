//! Foreign tables: those of other applications, read where they lie.
//!
//! A [`ForeignReader`] shows one as if it were stored here, with our keys in our order and our forms
//! in its cells, so that spans, filters and decoders need not know the difference.
//!
//! Invariants:
//! - Nothing is written to a foreign table, and its own storage stays empty.
//! - It has a key and no primary key constraint, as nothing here enforces one.
//! - Spans and order hold only for the first [`Table::searchable_key`] columns of its key.

mod cells;
mod form;
mod order;
mod reader;
mod reading;

use bennu_types::{Result, SqlError, SqlState, Type};

pub use cells::ForeignCells;
use form::Form;
use order::KeyOrder;
pub use reader::ForeignReader;

use crate::{Column, Table};

impl Table {
    pub fn is_foreign(&self) -> bool {
        self.foreign_name.is_some()
    }

    /// Refuses a use, such as "writing to", if the table is foreign.
    pub fn require_own(&self, usage: &str) -> Result<()> {
        match self.is_foreign() {
            true => {
                Err(SqlError::unsupported(format_args!("{usage} foreign table \"{}\"", self.name)))
            }
            false => Ok(()),
        }
    }

    /// How many leading columns of its key the rows sort by.
    pub fn searchable_key(&self) -> usize {
        if self.is_foreign() { KeyOrder::of(self).columns() } else { self.key.len() }
    }

    /// Whether no two rows have equal keys. In a foreign table, `1.0` and `1.00` are two rows.
    pub fn key_is_unique(&self) -> bool {
        !self.is_foreign()
            || self.key_columns().all(|column| Form::of(column.ty).is_some_and(Form::is_exact))
    }

    fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().filter_map(|part| self.column(part.column))
    }

    /// The families that hold its columns, each once.
    pub fn families_in_use(&self) -> Vec<Vec<u8>> {
        let cells = self.visible_columns().iter().filter(|column| !self.is_in_key(column));
        let mut families: Vec<Vec<u8>> = cells.map(|it| self.family_of(it).into()).collect();
        families.sort_unstable();
        families.dedup();
        families
    }

    /// Refuses the types and keys that a foreign table cannot have.
    pub fn require_mappable(&self) -> Result<()> {
        for column in self.visible_columns() {
            let name = match column.narrowed {
                Some(narrowed) => narrowed.name_as(column.ty),
                None if Form::of(column.ty).is_none() => column.ty.to_string(),
                None => continue,
            };
            return Err(SqlError::unsupported(format_args!("type {name} in a foreign table"))
                .with_hint(format!(
                    "Declare \"{}\" as {} to read its bytes.",
                    column.name,
                    Type::Bytea
                )));
        }
        let mut leading = self.key_columns().take(self.key.len() - 1);
        match leading.find(|column| Form::of(column.ty).and_then(Form::width).is_none()) {
            None => Ok(()),
            Some(Column { name, ty, .. }) => {
                let message = format!("key column \"{name}\" of a foreign table must come last");
                Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                    .with_detail(format!("Nothing shows where a value of type {ty} ends.")))
            }
        }
    }
}

/// Bytes as HBase's shell prints them.
pub fn shown_bytes(bytes: &[u8]) -> String {
    let shown = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    };
    bytes.iter().map(shown).collect()
}
