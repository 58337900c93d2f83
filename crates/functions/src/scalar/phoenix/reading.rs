//! Phoenix's TO_DATE, TO_TIME and TO_TIMESTAMP, which all give a whole instant as clocks in UTC
//! show it, to the millisecond.

use bennu_types::{Result, SqlError, SqlState, TimeZone, Timestamp};

use super::zone::java_zone;
use super::{iso, pattern, present};
use crate::declare::overloads;
use crate::function::Call;

/// Phoenix reads any form of ISO 8601 for this pattern.
const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss.SSS";

// With a pattern they are stable: a year of two digits depends on the clock, LOCAL on the session.
overloads! { call;
    "to_date" | "to_time" | "to_timestamp"(text: &str) -> Option<Timestamp> =
        read(call, text, None, None)?;
    "to_time"(text: &str, pattern: Option<&str>) -> Option<Timestamp> [stable] =
        read(call, text, pattern, None)?;
    "to_date" | "to_time" | "to_timestamp"(text: &str, pattern: Option<&str>, zone: Option<&str>)
        -> Option<Timestamp> [stable] = read(call, text, pattern, zone)?;
}

/// What a text says: the time on some clock, and perhaps where that clock is.
pub(super) struct Reading {
    /// Since 2000.
    pub micros: i128,
    pub zone: Option<TimeZone>,
}

fn read(
    call: &Call,
    text: &str,
    pattern: Option<&str>,
    zone: Option<&str>,
) -> Result<Option<Timestamp>> {
    if text.is_empty() {
        return Ok(None);
    }
    let assumed = match zone.and_then(present) {
        None => TimeZone::fixed(0),
        Some(name) if name.eq_ignore_ascii_case("local") => call.zone().clone(),
        Some(name) => java_zone(name)?,
    };
    let (reading, form) = match pattern.and_then(present) {
        None | Some(DEFAULT_PATTERN) => (iso::read(text), "ISO 8601"),
        Some(pattern) => (pattern::read(text, pattern, call.session.transaction_time())?, pattern),
    };
    let Reading { micros, zone } = reading.ok_or_else(|| {
        let message = format!("cannot read \"{text}\" as an instant in the form \"{form}\"");
        SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
    })?;
    let local = i64::try_from(micros).ok().and_then(Timestamp::from_micros).ok_or_else(|| {
        let message = format!("timestamp out of range: \"{text}\"");
        SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
    })?;
    zone.unwrap_or(assumed).to_utc(local).map(Some)
}

/// The text that is still to be read.
pub(super) struct Scanner<'a>(pub &'a str);

impl Scanner<'_> {
    /// Takes the word, in any case, if it comes next.
    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len());
        let rest = found.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    pub fn digits_ahead(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    /// A number of at most so many digits.
    pub fn number(&mut self, most: usize) -> Option<i32> {
        let (digits, rest) = self.0.split_at(self.digits_ahead().min(most));
        self.0 = rest;
        digits.parse().ok()
    }

    /// A sign, hours and perhaps minutes, with or without a colon.
    pub fn offset(&mut self) -> Option<TimeZone> {
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let hours = self.number(if self.digits_ahead() == 3 { 1 } else { 2 })?;
        let minutes = if self.eat(":") || self.digits_ahead() > 0 { self.number(2)? } else { 0 };
        (hours < 24 && minutes < 60).then(|| TimeZone::fixed(sign * (hours * 60 + minutes) * 60))
    }
}
