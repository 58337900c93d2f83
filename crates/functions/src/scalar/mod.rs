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
pub(crate) mod phoenix;
pub(crate) mod regexp;
mod session;
mod sizes;
mod string;
mod template;
#[cfg(test)]
mod tests;
mod uuids;

use bennu_types::{Jsonb, Result, SqlError, SqlState, Value};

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
];

/// PostgreSQL's.
pub(crate) fn overloads() -> impl Iterator<Item = &'static Overload> {
    CHAPTERS.iter().flat_map(|chapter| chapter.1).copied().flatten()
}

pub(crate) fn phoenix_overloads() -> impl Iterator<Item = &'static Overload> {
    phoenix::TABLES.iter().copied().flatten()
}

/// The most items that a function may put in an array.
const MAX_ITEMS: usize = 1 << 23;

/// The largest value that a function may make.
const MAX_RESULT_BYTES: usize = 256 << 20;

/// Refuses a result before its memory is taken.
pub(crate) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_RESULT_BYTES {
        return Ok(());
    }
    let detail = format!("A value may have at most {MAX_RESULT_BYTES} bytes.");
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large")
        .with_detail(detail))
}

pub(crate) fn check_items(count: usize) -> Result<()> {
    if count <= MAX_ITEMS {
        return Ok(());
    }
    let message = format!("array size exceeds the maximum allowed ({MAX_ITEMS})");
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

/// Roughly how much memory a value takes besides its own size, if it shared nothing.
pub(crate) fn heap_bytes(value: &Value) -> usize {
    let total =
        |values: &[Value]| size_of_val(values) + values.iter().map(heap_bytes).sum::<usize>();
    match value {
        Value::Text(text) | Value::Json(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Jsonb(json) => tree_bytes(json),
        Value::Array(array) => total(array.items()),
        Value::Record(record) => total(record.values()),
        _ => 0,
    }
}

fn tree_bytes(json: &Jsonb) -> usize {
    size_of::<Jsonb>()
        + match json {
            Jsonb::String(text) => text.len(),
            Jsonb::Array(items) => items.iter().map(tree_bytes).sum(),
            Jsonb::Object(object) => {
                object.iter().map(|(key, it)| key.len() + tree_bytes(it)).sum()
            }
            _ => 0,
        }
}

fn append(out: &mut String, more: &str) -> Result<()> {
    check_length(out.len() + more.len())?;
    out.push_str(more);
    Ok(())
}

pub(crate) fn invalid_parameter(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
