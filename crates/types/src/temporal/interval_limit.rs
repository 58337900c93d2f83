//! The modifier of an interval type, as in `interval day to second(3)`.
//!
//! The last field drops whatever is finer, and is the unit of a bare number in input. The first
//! field limits nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Interval, MICROS_PER_HOUR, MICROS_PER_MINUTE, resolution};
use crate::{Result, Type};

pub(crate) const MONTH: u16 = 1 << 1;
pub(crate) const YEAR: u16 = 1 << 2;
pub(crate) const DAY: u16 = 1 << 3;
pub(crate) const HOUR: u16 = 1 << 10;
pub(crate) const MINUTE: u16 = 1 << 11;
pub(crate) const SECOND: u16 = 1 << 12;
const ALL_FIELDS: u16 = 0x7FFF;
const ALL_DIGITS: u16 = 0xFFFF;

const RANGES: [(&str, u16); 14] = [
    ("", ALL_FIELDS),
    ("year", YEAR),
    ("month", MONTH),
    ("day", DAY),
    ("hour", HOUR),
    ("minute", MINUTE),
    ("second", SECOND),
    ("year to month", YEAR | MONTH),
    ("day to hour", DAY | HOUR),
    ("day to minute", DAY | HOUR | MINUTE),
    ("day to second", DAY | HOUR | MINUTE | SECOND),
    ("hour to minute", HOUR | MINUTE),
    ("hour to second", HOUR | MINUTE | SECOND),
    ("minute to second", MINUTE | SECOND),
];

/// The two halves of PostgreSQL's type modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IntervalLimit {
    pub(crate) fields: u16,
    digits: u16,
}

impl Type {
    /// The interval type with these fields, such as `day to second` or none, and so many digits
    /// after the second. None if SQL has no such type.
    pub fn interval(fields: &str, digits: Option<u8>) -> Option<Self> {
        let &(_, fields) = RANGES.iter().find(|(name, _)| name.eq_ignore_ascii_case(fields))?;
        let digits = digits.map_or(ALL_DIGITS, |digits| digits.min(6).into());
        (digits == ALL_DIGITS || fields & SECOND != 0)
            .then(|| IntervalLimit { fields, digits }.ty())
    }
}

impl IntervalLimit {
    pub(crate) const NONE: Self = Self { fields: ALL_FIELDS, digits: ALL_DIGITS };

    pub(crate) fn ty(self) -> Type {
        if self == Self::NONE { Type::Interval } else { Type::LimitedInterval(self) }
    }

    pub(crate) const fn modifier(self) -> i32 {
        (self.fields as i32) << 16 | self.digits as i32
    }

    pub(crate) fn from_modifier(modifier: i32) -> Self {
        let limit = Self { fields: (modifier >> 16) as u16, digits: modifier as u16 };
        if limit.range_name().is_some() { limit } else { Self::NONE }
    }

    fn range_name(self) -> Option<&'static str> {
        RANGES.iter().find(|(_, fields)| *fields == self.fields).map(|(name, _)| *name)
    }

    pub(crate) fn last_field(self) -> u16 {
        let finest_first = [SECOND, MINUTE, HOUR, DAY, MONTH];
        finest_first.into_iter().find(|field| self.fields & field != 0).unwrap_or(YEAR)
    }

    pub(crate) fn fit(self, interval: Interval) -> Result<Interval> {
        let Interval { months, micros, .. } = interval;
        let cut = |unit: i64| Interval { micros: micros - micros % unit, ..interval };
        Ok(match self.last_field() {
            _ if !interval.is_finite() => interval,
            YEAR => Interval { months: months - months % 12, ..Interval::ZERO },
            MONTH => Interval { months, ..Interval::ZERO },
            DAY => Interval { micros: 0, ..interval },
            HOUR => cut(MICROS_PER_HOUR),
            MINUTE => cut(MICROS_PER_MINUTE),
            _ => {
                let unit = u8::try_from(self.digits).map_or(1, resolution);
                let away = micros.checked_add(micros.signum() * (unit / 2));
                let away = away.ok_or_else(|| Type::Interval.out_of_range())?;
                Interval { micros: away - away % unit, ..interval }
            }
        })
    }
}

/// What follows the word `interval`.
impl fmt::Display for IntervalLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(range) = self.range_name().filter(|range| !range.is_empty()) {
            write!(f, " {range}")?;
        }
        if self.digits == ALL_DIGITS { Ok(()) } else { write!(f, "({})", self.digits) }
    }
}
