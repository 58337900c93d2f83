//! `to_char`, `to_date`, `to_timestamp` and `to_number`: text laid out by a template.
//!
//! Names and symbols are those of the C locale, so `TM` only drops the padding and `L` is a space.

mod calendar;
mod digits;
mod read_calendar;
mod read_digits;
mod resolve_calendar;
mod roman;
mod write_calendar;
mod write_digits;

use bennu_types::{Date, Interval, Numeric, Result, TimeZone, Timestamp};

use self::write_calendar::Moment;
use self::write_digits::Number;
use super::check_pattern;
use crate::declare::{Instant, overloads};

overloads! { call;
    "to_char"(at: Timestamp, template: &str) -> Option<String> [stable] =
        write_calendar::write(Moment::local(at), check_pattern(template)?)?;
    "to_char"(at: Instant, template: &str) -> Option<String> [stable] =
        write_instant(at.0, template, call.zone())?;
    "to_char"(span: Interval, template: &str) -> Option<String> [stable] =
        write_calendar::write(Moment::span(span), check_pattern(template)?)?;
    "to_char"(number: i32, template: &str) -> String [stable] =
        write_digits::write(Number::Exact(&i64::from(number).into()), check_pattern(template)?)?;
    "to_char"(number: i64, template: &str) -> String [stable] =
        write_digits::write(Number::Exact(&number.into()), check_pattern(template)?)?;
    "to_char"(number: &Numeric, template: &str) -> String [stable] =
        write_digits::write(Number::Exact(number), check_pattern(template)?)?;
    "to_char"(number: f32, template: &str) -> String [stable] =
        write_digits::write(Number::Float(number.into(), f32::DIGITS as usize), check_pattern(template)?)?;
    "to_char"(number: f64, template: &str) -> String [stable] =
        write_digits::write(Number::Float(number, f64::DIGITS as usize), check_pattern(template)?)?;

    "to_date"(text: &str, template: &str) -> Date [stable] =
        read_calendar::read(text, check_pattern(template)?)?.date(text)?;
    "to_timestamp"(text: &str, template: &str) -> Instant [stable] =
        Instant(read_calendar::read(text, check_pattern(template)?)?.instant(text, call.zone())?);
    "to_number"(text: &str, template: &str) -> Option<Numeric> [stable] =
        read_digits::read(text, check_pattern(template)?)?;
}

pub(super) fn write_instant(
    at: Timestamp,
    template: &str,
    zone: &TimeZone,
) -> Result<Option<String>> {
    write_calendar::write(Moment::in_zone(at, zone)?, check_pattern(template)?)
}

/// How the letters of a pattern were written, which the words that it stands for follow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Upper,
    Capitalized,
    Lower,
}

impl Case {
    /// The case in which `text` begins with an upper-case pattern, if that is all upper or lower.
    fn of_prefix(text: &str, pattern: &str) -> Option<Case> {
        let written = text.as_bytes().get(..pattern.len())?;
        if written == pattern.as_bytes() {
            return Some(Case::Upper);
        }
        let lower = pattern.bytes().map(|letter| letter.to_ascii_lowercase());
        written.iter().copied().eq(lower).then_some(Case::Lower)
    }

    fn apply(self, word: &str) -> String {
        match self {
            Case::Upper => word.to_ascii_uppercase(),
            Case::Capitalized => word.to_owned(),
            Case::Lower => word.to_ascii_lowercase(),
        }
    }
}

/// Takes what is not a pattern from the front of a template: one character, or all that stands in
/// double quotes. `emit` is told whether the character was quoted.
fn take_literal(template: &str, mut emit: impl FnMut(char, bool)) -> &str {
    let mut rest = template.chars();
    match rest.next() {
        Some('"') => {
            while let Some(next) = rest.next().filter(|&next| next != '"') {
                emit(if next == '\\' { rest.next().unwrap_or(next) } else { next }, true);
            }
        }
        Some('\\') if rest.as_str().starts_with('"') => emit(rest.next().unwrap_or('"'), false),
        Some(other) => emit(other, false),
        None => {}
    }
    rest.as_str()
}

/// The English ending of the ordinal for these digits.
fn ordinal_ending(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}
