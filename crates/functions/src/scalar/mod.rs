//! The scalar functions and operators, in tables that follow the chapters of PostgreSQL's manual.
//!
//! Text has the C collation: it compares by bytes, and only ASCII letters have a case.

pub(crate) mod advisory;
mod arithmetic;
pub(crate) mod array;
mod bytes;
pub(crate) mod catalog;
mod clock;
pub(crate) mod conditional;
mod datetime;
mod degrees;
mod fields;
mod format;
pub(crate) mod json;
pub(crate) mod like;
mod math;
pub(crate) mod monitoring;
pub(crate) mod phoenix;
mod privileges;
pub(crate) mod regexp;
mod session;
mod sizes;
mod string;
mod template;
#[cfg(test)]
mod tests;
mod uuids;

use bennu_types::{Result, SqlError, SqlState};

pub(crate) use bennu_types::size::{check_items, check_length, heap_bytes};

pub(crate) use arithmetic::{checked_float, float_sum};

use crate::declare::Overload;

pub(crate) const CONDITIONAL: &str = "Conditional";

pub(crate) static CHAPTERS: &[(&str, &[&[Overload]])] = &[
    ("Mathematical", &[arithmetic::OVERLOADS, math::OVERLOADS, degrees::OVERLOADS]),
    ("String", &[string::OVERLOADS, format::OVERLOADS]),
    ("Binary string", &[bytes::OVERLOADS]),
    ("Pattern matching", &[like::OVERLOADS, regexp::OVERLOADS]),
    ("Formatting", &[template::OVERLOADS, sizes::OVERLOADS]),
    ("Date and time", &[datetime::OVERLOADS, clock::OVERLOADS, fields::OVERLOADS]),
    (CONDITIONAL, &[conditional::OVERLOADS]),
    ("Array", &[array::OVERLOADS]),
    ("JSON", &[json::OVERLOADS]),
    ("UUID", &[uuids::OVERLOADS]),
    ("Session and sequence", &[session::OVERLOADS]),
    ("Catalog", &[catalog::OVERLOADS]),
    ("Advisory lock", &[advisory::OVERLOADS]),
    ("Monitoring", &[monitoring::OVERLOADS]),
];

/// PostgreSQL's.
pub(crate) fn overloads() -> impl Iterator<Item = &'static Overload> {
    CHAPTERS.iter().flat_map(|chapter| chapter.1).copied().flatten()
}

pub(crate) fn phoenix_overloads() -> impl Iterator<Item = &'static Overload> {
    phoenix::TABLES.iter().copied().flatten()
}

/// A pattern or template is compiled into something many times its size.
const MAX_PATTERN_BYTES: usize = 1 << 20;

fn check_pattern(pattern: &str) -> Result<&str> {
    if pattern.len() <= MAX_PATTERN_BYTES {
        return Ok(pattern);
    }
    let detail = format!("A regular expression or a template may have {MAX_PATTERN_BYTES} bytes.");
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "pattern is too long").with_detail(detail))
}

fn append(out: &mut String, more: &str) -> Result<()> {
    check_length(out.len() + more.len())?;
    out.push_str(more);
    Ok(())
}

pub(crate) fn invalid_parameter(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
