//! Dates, times and intervals as text.
//!
//! Input is cut into [`tokens`] by its shape alone. A [`reading`] then gives each token a meaning,
//! which depends on the fields that earlier tokens have filled, and no field may be filled twice.
//! The plain ISO spelling skips both.

mod interval;
mod plain;
mod reading;
mod tokens;
mod write;
mod write_interval;

pub(super) use write::{write_date, write_instant, write_time, write_timestamp};
pub(super) use write_interval::write_interval;

use super::invalid_input;
use crate::temporal::field_overflow;
use crate::{Interval, IntervalLimit, Result, SqlError, SqlState, Style, Timestamp, Type, Value};

/// What is wrong with the input. The message, which quotes all of it, is made last.
#[derive(Debug, PartialEq, Eq)]
enum Fault {
    Syntax,
    FieldOverflow,
    /// As when day and month are the other way round.
    MonthOrDayOverflow,
    OffsetOverflow,
    UnknownZone(String),
    OutOfRange,
}

type Parsed<T> = Result<T, Fault>;

#[inline]
pub(super) fn parse(text: &str, ty: Type, style: &Style, now: Option<Timestamp>) -> Result<Value> {
    match plain::parse(text.as_bytes(), ty, &style.zone) {
        Some(value) => Ok(value),
        None => reading::parse(text, ty, style, now).map_err(|it| it.report(ty, text)),
    }
}

pub(super) fn parse_interval(text: &str, limit: IntervalLimit, style: &Style) -> Result<Interval> {
    interval::parse(text, limit, style.interval_output)
        .map_err(|fault| fault.report(Type::Interval, text))
}

pub(super) fn mentions_clock(text: &str) -> bool {
    text.split(|character: char| !character.is_ascii_alphabetic()).any(|word| {
        ["now", "today", "tomorrow", "yesterday"].iter().any(|it| it.eq_ignore_ascii_case(word))
    })
}

impl Fault {
    #[cold]
    fn report(self, ty: Type, text: &str) -> SqlError {
        let name = match ty {
            Type::TimestampTz(_) if self == Self::Syntax => "timestamp with time zone",
            Type::TimestampTz(_) => "timestamp",
            _ => ty.internal_name(),
        };
        let bad_field =
            || field_overflow(format!("date/time field value out of range: \"{text}\""));
        match self {
            Self::Syntax => {
                let mut error = invalid_input(name, text);
                error.state = SqlState::INVALID_DATETIME_FORMAT;
                error
            }
            Self::FieldOverflow if ty == Type::Interval => SqlError::new(
                SqlState::INTERVAL_FIELD_OVERFLOW,
                format!("interval field value out of range: \"{text}\""),
            ),
            Self::FieldOverflow => bad_field(),
            Self::MonthOrDayOverflow => {
                bad_field().with_hint("Perhaps you need a different \"DateStyle\" setting.")
            }
            Self::OffsetOverflow => SqlError::new(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                format!("time zone displacement out of range: \"{text}\""),
            ),
            Self::UnknownZone(zone) => SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("time zone \"{zone}\" not recognized"),
            ),
            Self::OutOfRange if ty == Type::Interval => ty.out_of_range(),
            Self::OutOfRange => field_overflow(format!("{name} out of range: \"{text}\"")),
        }
    }
}

fn require(condition: bool, fault: Fault) -> Parsed<()> {
    if condition { Ok(()) } else { Err(fault) }
}
