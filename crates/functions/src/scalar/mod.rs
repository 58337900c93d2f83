//! The scalar functions and operators, in tables that follow the chapters of PostgreSQL's manual.
//!
//! Text has the C collation: it compares by bytes, and only ASCII letters have a case.

pub(crate) mod advisory;
mod arithmetic;
mod bytes;
pub(crate) mod conditional;
mod datetime;
mod fields;
mod format;
pub(crate) mod like;
mod math;
mod regexp;
mod session;
mod string;
#[cfg(test)]
mod tests;

use bennu_types::{Result, SqlError, SqlState};

pub(crate) use arithmetic::{checked_float, float_sum};

use crate::declare::Overload;

pub(crate) static CHAPTERS: &[&[Overload]] = &[
    advisory::OVERLOADS,
    arithmetic::OVERLOADS,
    bytes::OVERLOADS,
    conditional::OVERLOADS,
    datetime::OVERLOADS,
    fields::OVERLOADS,
    format::OVERLOADS,
    like::OVERLOADS,
    math::OVERLOADS,
    regexp::OVERLOADS,
    session::OVERLOADS,
    string::OVERLOADS,
];

/// The longest string that a function may make.
const MAX_RESULT_BYTES: usize = 256 << 20;

/// Refuses a result before its memory is taken.
pub(crate) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_RESULT_BYTES {
        return Ok(());
    }
    let detail = format!("A string may have at most {MAX_RESULT_BYTES} bytes.");
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large")
        .with_detail(detail))
}

fn append(out: &mut String, more: &str) -> Result<()> {
    check_length(out.len() + more.len())?;
    out.push_str(more);
    Ok(())
}

pub(crate) fn invalid_parameter(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
