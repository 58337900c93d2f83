//! `COPY FROM` and `COPY TO`, in PostgreSQL's text, CSV and binary formats.
//!
//! What PostgreSQL loads, loads the same. Beyond that, a byte order mark is dropped, blank lines
//! are skipped where there are several columns, and `HEADER n` skips n lines. A file that fails is
//! never read again on a guess: the error's hint names the likely cause instead.
//!
//! `binary`, `encoding`, `fields`, `lines` and `options` use little but each other, so that the
//! fuzzer can compile them without the rest of this crate.

mod binary;
mod encoding;
mod fields;
mod file;
mod hints;
mod lines;
mod load;
mod options;
mod out;
mod progress;
mod rows;
mod value_hints;

use bennu_table::Table;
use bennu_types::{Result, SqlError, SqlState};

pub(crate) use self::file::ServerFile;
pub(crate) use self::load::copy_in;
use self::options::listed_twice;
pub(crate) use self::out::CopyOut;
pub(crate) use self::progress::Copies;

/// Where in the table the copied columns are. An empty list means all but the generated ones.
pub(crate) fn positions(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let mut positions = listed_positions(table, names)?;
    let generated = positions.extract_if(.., |&mut at| table.columns[at].generation.is_some());
    if let Some(position) = generated.last().filter(|_| !names.is_empty()) {
        let message = format!("column \"{}\" is a generated column", table.columns[position].name);
        return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message)
            .with_detail("Generated columns cannot be used in COPY."));
    }
    Ok(positions)
}

/// An empty list means all of the columns.
pub(crate) fn listed_positions(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let columns = table.visible_columns();
    if names.is_empty() {
        return Ok((0..columns.len()).collect());
    }
    let mut positions = Vec::with_capacity(names.len());
    for name in names {
        let position = crate::ddl::column_position(table, name)?;
        if positions.contains(&position) {
            return Err(listed_twice(name));
        }
        positions.push(position);
    }
    Ok(positions)
}
