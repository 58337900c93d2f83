//! Phoenix's functions and operators that PostgreSQL lacks, or has with other arguments.
//!
//! They are tried only when none of PostgreSQL's fits a call, so they change nothing that it
//! accepts. Phoenix has no empty string, and so those that give text or bytes give NULL for one.

mod bytes;
mod instant;
mod iso;
mod json;
mod number;
mod pattern;
mod reading;
mod zone;

use bennu_types::{Result, SqlError, SqlState, Type, Value};

pub(super) use self::bytes::unescape;
use super::array::filled;
use super::string::length;
use super::{invalid_parameter, regexp};
use crate::declare::{AnyArray, Common, List, NewArray, Overload, overloads};
use crate::signature::{Mismatch, choose};

pub(crate) static TABLES: &[&[Overload]] = &[
    OVERLOADS,
    bytes::OVERLOADS,
    instant::OVERLOADS,
    json::OVERLOADS,
    number::OVERLOADS,
    reading::OVERLOADS,
];

overloads! { call;
    "instr"(text: &str, sought: &str) -> Option<i32> [total] = present(text).and(present(sought))
        .map(|_| text.find(sought).map_or(0, |at| length(&text[..at]) as i32 + 1));
    "regexp_split"(text: &str, pattern: &str) -> Option<List<Option<&str>>> = {
        let parts = regexp::split(call, text, pattern, "")?;
        present(text).map(|_| List(parts.into_iter().map(present).collect()))
    };
    "regexp_replace"(text: &str, pattern: &str) -> Option<String> =
        present(regexp::without_matches(call, text, pattern)?);
    "upper"(text: &str, locale: &str) -> Option<String> [total] = present(match is_turkic(locale) {
        true => text.replace('i', "İ").to_uppercase(),
        false => text.to_uppercase(),
    });
    "lower"(text: &str, locale: &str) -> Option<String> [total] = present(match is_turkic(locale) {
        true => text.replace('I', "ı").replace('İ', "i").to_lowercase(),
        false => text.to_lowercase(),
    });

    "array_elem"(array: AnyArray, position: i64) -> Value = item(array, position)?;
    "array_length"(array: AnyArray) -> i32 [total] = array.0.items().len() as i32;
    "array_fill"(item: Common, count: i32) -> NewArray = match usize::try_from(count) {
        Ok(count @ 1..) => filled(call, item.0, count, 1)?,
        _ => return Err(invalid_parameter("the count of array_fill must be positive")),
    };

    // It changes only the order in which Phoenix stores a value's bytes.
    "invert"(value: Common) -> Value [total] = value.0.clone();
}

/// The overload that best fits. Phoenix has one kind of instant, so a `date` is taken for a
/// `timestamp`, and so is a `timestamptz` where no overload asks for one.
pub(crate) fn choose_among(
    overloads: &[&'static Overload],
    given: &[Type],
) -> Result<&'static Overload, Mismatch> {
    let attempt = |is_instant: fn(Type) -> bool| {
        let taken = |&ty: &Type| if is_instant(ty) { Type::Timestamp(None) } else { ty };
        choose(overloads.iter().copied(), &given.iter().map(taken).collect::<Vec<_>>())
    };
    attempt(|ty| ty == Type::Date).or_else(|mismatch| match mismatch {
        Mismatch::NoneFits => attempt(|ty| matches!(ty, Type::Date | Type::TimestampTz(_))),
        Mismatch::Ambiguous if given == [Type::Unknown] => attempt(|_| true),
        Mismatch::Ambiguous => Err(mismatch),
    })
}

/// Whether a bare string is text as the only argument of this function. PostgreSQL's
/// `to_timestamp` reads it as seconds, which leaves Phoenix's the strings that are no number.
pub fn takes_literal_as_text(name: &str, literal: &str) -> bool {
    name == "to_timestamp"
        && Type::Float8
            .parse(literal, &Default::default())
            .is_err_and(|error| error.state == SqlState::INVALID_TEXT_REPRESENTATION)
}

fn present<T: AsRef<[u8]>>(string: T) -> Option<T> {
    (!string.as_ref().is_empty()).then_some(string)
}

/// Whether the locale's language has an `i` with a dot and one without, in both cases.
fn is_turkic(locale: &str) -> bool {
    let language = locale.split(['_', '-']).next().unwrap_or_default();
    ["tr", "az"].iter().any(|own| own.eq_ignore_ascii_case(language))
}

fn item(array: AnyArray, position: i64) -> Result<Value> {
    if position < 0 {
        let message = "the position of array_elem must not be negative";
        return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
    }
    let item = i32::try_from(position).ok().and_then(|position| array.0.get(position));
    Ok(item.cloned().unwrap_or_default())
}
