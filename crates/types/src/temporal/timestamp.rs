//! `timestamp`, and `timestamptz` as the timestamp that clocks in UTC show.

use std::ops::Range;

use super::{CalendarDate, Date, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, Time, days_in_month};
use crate::{Result, SqlError, Type};

/// From the first date to the end of the year 294276.
const FINITE_MICROS: Range<i64> =
    Date::FIRST.0 as i64 * MICROS_PER_DAY..106_751_983 * MICROS_PER_DAY;

/// Microseconds since 2000-01-01 00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) i64);

impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEG_INFINITY: Self = Self(i64::MIN);
    pub const UNIX_EPOCH: Self = Self(-10_957 * MICROS_PER_DAY);
    pub(crate) const LAST: Self = Self(FINITE_MICROS.end - 1);

    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_microsecond() + Self::UNIX_EPOCH.0)
    }

    /// A stand-in, only to be compared, for all the finite times before or after the range.
    pub fn just_out_of_range(is_before: bool) -> Self {
        Self(if is_before { FINITE_MICROS.start - 1 } else { FINITE_MICROS.end })
    }

    /// A finite timestamp, if in range.
    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        FINITE_MICROS.contains(&micros).then_some(Self(micros))
    }

    /// The inverse of [`Self::micros`], infinities included.
    #[inline]
    pub fn from_raw(micros: i64) -> Option<Self> {
        if Self(micros).is_finite() { Self::from_micros(micros) } else { Some(Self(micros)) }
    }

    #[inline]
    pub fn micros(self) -> i64 {
        self.0
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    #[inline]
    pub fn date(self) -> Date {
        match self {
            Self::INFINITY => Date::INFINITY,
            Self::NEG_INFINITY => Date::NEG_INFINITY,
            Self(micros) => Date(micros.div_euclid(MICROS_PER_DAY) as i32),
        }
    }

    /// None if infinite.
    #[inline]
    pub fn time(self) -> Option<Time> {
        self.is_finite().then(|| Time(self.0.rem_euclid(MICROS_PER_DAY)))
    }

    /// Adds the months, keeping to the last day of a shorter month, then the days, then the time.
    pub fn checked_add(self, interval: Interval) -> Result<Self> {
        if !interval.is_finite() {
            let end = if interval.months < 0 { Self::NEG_INFINITY } else { Self::INFINITY };
            return if self.is_finite() || self == end { Ok(end) } else { Err(out_of_range()) };
        }
        self.add_months(interval.months)?
            .add_days(interval.days.into())?
            .add_micros(interval.micros)
    }

    pub fn checked_sub(self, interval: Interval) -> Result<Self> {
        self.checked_add(interval.checked_neg()?)
    }

    fn add_months(self, months: i32) -> Result<Self> {
        let Some(from) = (months != 0).then(|| self.date().calendar()).flatten() else {
            return Ok(self);
        };
        let months = i64::from(from.year) * 12 + i64::from(from.month - 1) + i64::from(months);
        let (year, month) = (months.div_euclid(12) as i32, months.rem_euclid(12) as u8 + 1);
        let to = CalendarDate { year, month, day: from.day.min(days_in_month(year, month)) };
        self.add_days(to.to_days() - i64::from(self.date().0))
    }

    fn add_days(self, days: i64) -> Result<Self> {
        self.add_wide(i128::from(days) * i128::from(MICROS_PER_DAY))
    }

    pub(crate) fn add_micros(self, micros: i64) -> Result<Self> {
        self.add_wide(micros.into())
    }

    /// Moved by a zone's offset, for which there is room beyond either end of the range.
    #[inline]
    pub(crate) fn shifted(self, seconds: i32) -> Self {
        if self.is_finite() { Self(self.0 + i64::from(seconds) * MICROS_PER_SECOND) } else { self }
    }

    fn add_wide(self, micros: i128) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let sum = i64::try_from(i128::from(self.0) + micros).ok();
        sum.and_then(Self::from_micros).ok_or_else(out_of_range)
    }

    /// The `-` operator: days and microseconds.
    pub fn since(self, earlier: Self) -> Result<Interval> {
        if !(self.is_finite() && earlier.is_finite()) {
            return self.infinitely_since(earlier);
        }
        let micros = self.0.checked_sub(earlier.0).ok_or_else(|| Type::Interval.out_of_range())?;
        Interval { micros, ..Interval::ZERO }.justify_hours()
    }

    /// SQL's `age`: years, months, days and time. Days are borrowed from the earlier month.
    pub fn age(self, earlier: Self) -> Result<Interval> {
        let (Some(to), Some(from)) = (self.date().calendar(), earlier.date().calendar()) else {
            return self.infinitely_since(earlier);
        };
        if self < earlier {
            return earlier.age(self)?.checked_neg();
        }
        let micros = self.0.rem_euclid(MICROS_PER_DAY) - earlier.0.rem_euclid(MICROS_PER_DAY);
        let mut days = i32::from(to.day) - i32::from(from.day) - i32::from(micros < 0);
        let mut months = (to.year - from.year) * 12 + i32::from(to.month) - i32::from(from.month);
        if days < 0 {
            days += i32::from(days_in_month(from.year, from.month));
            months -= 1;
        }
        Ok(Interval { months, days, micros: micros.rem_euclid(MICROS_PER_DAY) })
    }

    fn infinitely_since(self, earlier: Self) -> Result<Interval> {
        if self == earlier {
            return Err(Type::Interval.out_of_range());
        }
        Ok(Interval::infinity(self < earlier))
    }
}

fn out_of_range() -> SqlError {
    Type::Timestamp(None).out_of_range()
}
