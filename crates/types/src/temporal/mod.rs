//! Dates and times. Every `Result` carries PostgreSQL's error; infinities follow its rules.
#![allow(unused)]
use crate::*;
pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CalendarDate {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClockTime {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub microsecond: u32,
}
/// Days since 2000-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);
impl Date {
    pub const INFINITY: Self = Self(i32::MAX);
    pub const NEG_INFINITY: Self = Self(i32::MIN);
    pub const UNIX_EPOCH: Self = Self(-10_957);
    /// A finite date, if in range.
    pub fn from_days(days: i64) -> Option<Self> {
        todo!()
    }
    pub fn days(self) -> i32 {
        todo!()
    }
    pub fn is_finite(self) -> bool {
        todo!()
    }
    /// None if there is no such day or it is out of range.
    pub fn from_calendar(date: CalendarDate) -> Option<Self> {
        todo!()
    }
    /// None if infinite.
    pub fn calendar(self) -> Option<CalendarDate> {
        todo!()
    }
    /// Of a finite date: 0 is Sunday.
    pub fn weekday(self) -> u8 {
        todo!()
    }
    /// Of a finite date, from 1.
    pub fn day_of_year(self) -> u16 {
        todo!()
    }
    /// Of a finite date: the ISO year and week.
    pub fn iso_week(self) -> (i32, u8) {
        todo!()
    }
    pub fn julian_day(self) -> i64 {
        todo!()
    }
    pub fn add_days(self, days: i64) -> Result<Self> {
        todo!()
    }
    pub fn days_since(self, earlier: Self) -> Result<i32> {
        todo!()
    }
    pub fn to_timestamp(self) -> Result<Timestamp> {
        todo!()
    }
    pub fn at(self, time: Time) -> Result<Timestamp> {
        todo!()
    }
}
/// Microseconds since midnight, up to and including 24:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);
impl Time {
    pub const MIDNIGHT: Self = Self(0);
    pub fn from_micros(micros: i64) -> Option<Self> {
        todo!()
    }
    pub fn micros(self) -> i64 {
        todo!()
    }
    pub fn from_clock(clock: ClockTime) -> Option<Self> {
        todo!()
    }
    pub fn clock(self) -> ClockTime {
        todo!()
    }
    pub fn checked_add(self, interval: Interval) -> Result<Self> {
        todo!()
    }
    pub fn checked_sub(self, interval: Interval) -> Result<Self> {
        todo!()
    }
    pub fn since(self, earlier: Self) -> Interval {
        todo!()
    }
}
/// Microseconds since 2000-01-01 00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);
impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEG_INFINITY: Self = Self(i64::MIN);
    pub const UNIX_EPOCH: Self = Self(-10_957 * MICROS_PER_DAY);
    pub fn now() -> Self {
        todo!()
    }
    /// A finite timestamp, if in range.
    pub fn from_micros(micros: i64) -> Option<Self> {
        todo!()
    }
    pub fn micros(self) -> i64 {
        todo!()
    }
    pub fn is_finite(self) -> bool {
        todo!()
    }
    pub fn date(self) -> Date {
        todo!()
    }
    /// None if infinite.
    pub fn time(self) -> Option<Time> {
        todo!()
    }
    pub fn checked_add(self, interval: Interval) -> Result<Self> {
        todo!()
    }
    pub fn checked_sub(self, interval: Interval) -> Result<Self> {
        todo!()
    }
    /// The `-` operator: days and microseconds.
    pub fn since(self, earlier: Self) -> Result<Interval> {
        todo!()
    }
    /// SQL's `age`: years, months, days and time.
    pub fn age(self, earlier: Self) -> Result<Interval> {
        todo!()
    }
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}
impl Interval {
    pub const ZERO: Self = Self { months: 0, days: 0, micros: 0 };
    pub const INFINITY: Self = Self { months: i32::MAX, days: i32::MAX, micros: i64::MAX };
    pub const NEG_INFINITY: Self = Self { months: i32::MIN, days: i32::MIN, micros: i64::MIN };
    pub fn is_finite(self) -> bool {
        todo!()
    }
    /// What intervals compare by: microseconds, with months of 30 days.
    pub fn span(self) -> i128 {
        todo!()
    }
    pub fn checked_neg(self) -> Result<Self> {
        todo!()
    }
    pub fn checked_add(self, other: Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_sub(self, other: Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_mul(self, factor: f64) -> Result<Self> {
        todo!()
    }
    pub fn checked_div(self, divisor: f64) -> Result<Self> {
        todo!()
    }
    pub fn justify_hours(self) -> Result<Self> {
        todo!()
    }
    pub fn justify_days(self) -> Result<Self> {
        todo!()
    }
    pub fn justify(self) -> Result<Self> {
        todo!()
    }
}
/// An IANA zone, an abbreviation, or a POSIX offset such as `UTC+3`.
#[derive(Clone, Debug)]
pub struct TimeZone(u8);
impl TimeZone {
    /// 22023 if the name is not known.
    pub fn named(name: &str) -> Result<Self> {
        todo!()
    }
    /// What the zone's clocks show at an instant.
    pub fn to_local(&self, instant: Timestamp) -> Result<Timestamp> {
        todo!()
    }
    /// The instant at which the zone's clocks show `local`.
    pub fn to_utc(&self, local: Timestamp) -> Result<Timestamp> {
        todo!()
    }
}
