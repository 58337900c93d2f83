//! `date`, and the calendar that turns day numbers into years, months and days.

use std::ops::Range;

use super::{MICROS_PER_DAY, Time, Timestamp, field_overflow};
use crate::{Result, Type};

const JULIAN_DAY_OF_EPOCH: i64 = 2_451_545;
/// From 4714-11-24 BC, the first Julian day, to the end of the year 5874897.
const FINITE_DAYS: Range<i64> = -JULIAN_DAY_OF_EPOCH..2_145_031_949;
/// The calendar repeats after 400 years, weekdays included.
pub(super) const DAYS_PER_CYCLE: i64 = 146_097;
/// Years are counted from March inside the conversions, which puts the leap day last.
const DAYS_BEFORE_MARCH_2000: i64 = 60;

/// Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CalendarDate {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

pub(crate) fn days_in_month(year: i32, month: u8) -> u8 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl CalendarDate {
    /// Days since 2000-01-01, whether or not a `date` reaches so far.
    #[inline]
    pub fn to_days(self) -> i64 {
        let years = i64::from(self.year) - 2000 - i64::from(self.month < 3);
        let (cycles, year) = (years.div_euclid(400), years.rem_euclid(400));
        let month = (i64::from(self.month) + 9) % 12;
        let in_year = (153 * month + 2) / 5 + i64::from(self.day) - 1;
        let in_cycle = year * 365 + year / 4 - year / 100 + in_year;
        cycles * DAYS_PER_CYCLE + in_cycle + DAYS_BEFORE_MARCH_2000
    }

    #[inline]
    pub fn from_days(days: i64) -> Self {
        let days = days - DAYS_BEFORE_MARCH_2000;
        let (cycles, in_cycle) = (days.div_euclid(DAYS_PER_CYCLE), days.rem_euclid(DAYS_PER_CYCLE));
        let year = (in_cycle - in_cycle / 1460 + in_cycle / 36_524 - in_cycle / 146_096) / 365;
        let in_year = in_cycle - (year * 365 + year / 4 - year / 100);
        let month = (5 * in_year + 2) / 153;
        Self {
            year: (2000 + cycles * 400 + year + i64::from(month >= 10)) as i32,
            month: ((month + 2) % 12 + 1) as u8,
            day: (in_year - (153 * month + 2) / 5 + 1) as u8,
        }
    }
}

/// Days since 2000-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub(crate) i32);

impl Date {
    pub const INFINITY: Self = Self(i32::MAX);
    pub const NEG_INFINITY: Self = Self(i32::MIN);
    pub const UNIX_EPOCH: Self = Self(-10_957);
    pub(crate) const FIRST: Self = Self(FINITE_DAYS.start as i32);

    /// A finite date, if in range.
    #[inline]
    pub fn from_days(days: i64) -> Option<Self> {
        FINITE_DAYS.contains(&days).then_some(Self(days as i32))
    }

    /// The inverse of [`Self::days`], infinities included.
    #[inline]
    pub fn from_raw(days: i32) -> Option<Self> {
        if Self(days).is_finite() { Self::from_days(days.into()) } else { Some(Self(days)) }
    }

    #[inline]
    pub fn days(self) -> i32 {
        self.0
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    /// None if there is no such day or it is out of range.
    #[inline]
    pub fn from_calendar(date: CalendarDate) -> Option<Self> {
        let exists = (1..=12).contains(&date.month)
            && (1..=days_in_month(date.year, date.month)).contains(&date.day);
        if exists { Self::from_days(date.to_days()) } else { None }
    }

    /// None if infinite.
    #[inline]
    pub fn calendar(self) -> Option<CalendarDate> {
        self.is_finite().then(|| CalendarDate::from_days(self.0.into()))
    }

    /// Of a finite date: 0 is Sunday.
    pub fn weekday(self) -> u8 {
        (self.julian_day() + 1).rem_euclid(7) as u8
    }

    /// Of a finite date, from 1.
    pub fn day_of_year(self) -> u16 {
        year_and_day(self.0.into()).1
    }

    /// Of a finite date: the ISO year and week, which are those of the week's Thursday.
    pub fn iso_week(self) -> (i32, u8) {
        let thursday = i64::from(self.0) - self.julian_day().rem_euclid(7) + 3;
        let (year, day) = year_and_day(thursday);
        (year, day.div_ceil(7) as u8)
    }

    pub fn julian_day(self) -> i64 {
        i64::from(self.0) + JULIAN_DAY_OF_EPOCH
    }

    pub fn add_days(self, days: i64) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        Self::from_days(days.saturating_add(self.0.into())).ok_or_else(|| Type::Date.out_of_range())
    }

    pub fn days_since(self, earlier: Self) -> Result<i32> {
        if self.is_finite() && earlier.is_finite() {
            Ok(self.0 - earlier.0)
        } else {
            Err(field_overflow("cannot subtract infinite dates"))
        }
    }

    pub fn to_timestamp(self) -> Result<Timestamp> {
        match self {
            Self::INFINITY => Ok(Timestamp::INFINITY),
            Self::NEG_INFINITY => Ok(Timestamp::NEG_INFINITY),
            Self(days) => Timestamp::from_micros(MICROS_PER_DAY.saturating_mul(days.into()))
                .ok_or_else(|| field_overflow("date out of range for timestamp")),
        }
    }

    pub fn at(self, time: Time) -> Result<Timestamp> {
        self.to_timestamp()?.add_micros(time.micros())
    }
}

fn year_and_day(days: i64) -> (i32, u16) {
    let year = CalendarDate::from_days(days).year;
    (year, (days - CalendarDate { year, month: 1, day: 1 }.to_days() + 1) as u16)
}
