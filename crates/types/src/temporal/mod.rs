//! Dates, times and intervals on the proleptic Gregorian calendar, with PostgreSQL's ranges.
//!
//! Points in time count from 2000-01-01, as on the wire, and the extreme integers stand for the
//! infinities. Every `Result` carries PostgreSQL's error.

mod abbreviations;
mod date;
mod interval;
pub(crate) mod interval_limit;
mod time;
mod timestamp;
mod zone;
mod zone_names;

pub(crate) use date::days_in_month;
pub use date::{CalendarDate, Date};
pub use interval::Interval;
pub use interval_limit::IntervalLimit;
pub use time::{ClockTime, Time};
pub use timestamp::Timestamp;
pub use zone::TimeZone;

use crate::{SqlError, SqlState};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// The length of a month wherever no calendar says otherwise.
pub(crate) const DAYS_PER_MONTH: i32 = 30;

/// The microseconds between neighbours when `digits` digits are kept after the second.
pub(crate) fn resolution(digits: u8) -> i64 {
    10i64.pow(6u32.saturating_sub(digits.into()))
}

pub(crate) fn field_overflow(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
}
