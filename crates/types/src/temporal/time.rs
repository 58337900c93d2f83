//! `time`: a time of day, whose arithmetic wraps at midnight.

use super::{
    Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, field_overflow,
};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClockTime {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub microsecond: u32,
}

/// Microseconds since midnight, up to and including 24:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(crate) i64);

impl Time {
    pub const MIDNIGHT: Self = Self(0);

    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        (0..=MICROS_PER_DAY).contains(&micros).then_some(Self(micros))
    }

    #[inline]
    pub fn micros(self) -> i64 {
        self.0
    }

    /// A leap second runs over into the next minute.
    #[inline]
    pub fn from_clock(clock: ClockTime) -> Option<Self> {
        let microsecond = i64::from(clock.microsecond);
        if clock.minute > 59 || clock.second > 60 || microsecond > MICROS_PER_SECOND {
            return None;
        }
        let minutes = i64::from(clock.hour) * 60 + i64::from(clock.minute);
        Self::from_micros(
            (minutes * 60 + i64::from(clock.second)) * MICROS_PER_SECOND + microsecond,
        )
    }

    #[inline]
    pub fn clock(self) -> ClockTime {
        ClockTime {
            hour: (self.0 / MICROS_PER_HOUR) as u8,
            minute: (self.0 / MICROS_PER_MINUTE % 60) as u8,
            second: (self.0 / MICROS_PER_SECOND % 60) as u8,
            microsecond: (self.0 % MICROS_PER_SECOND) as u32,
        }
    }

    pub fn checked_add(self, interval: Interval) -> Result<Self> {
        if !interval.is_finite() {
            return Err(field_overflow("cannot add infinite interval to time"));
        }
        Ok(Self((self.0 + interval.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)))
    }

    pub fn checked_sub(self, interval: Interval) -> Result<Self> {
        if !interval.is_finite() {
            return Err(field_overflow("cannot subtract infinite interval from time"));
        }
        Ok(Self((self.0 - interval.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)))
    }

    pub fn since(self, earlier: Self) -> Interval {
        Interval { micros: self.0 - earlier.0, ..Interval::ZERO }
    }
}
