//! `interval`: months, days and microseconds, kept apart because their lengths vary.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{DAYS_PER_MONTH, MICROS_PER_DAY};
use crate::{Result, SqlError, Type};

const DAY: i128 = MICROS_PER_DAY as i128;
const MONTH: i128 = DAY * DAYS_PER_MONTH as i128;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// Compares by [`Interval::span`], so `1 day` equals `24 hours`.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const ZERO: Self = Self { months: 0, days: 0, micros: 0 };
    pub const INFINITY: Self = Self { months: i32::MAX, days: i32::MAX, micros: i64::MAX };
    pub const NEG_INFINITY: Self = Self { months: i32::MIN, days: i32::MIN, micros: i64::MIN };

    pub(crate) fn infinity(negative: bool) -> Self {
        if negative { Self::NEG_INFINITY } else { Self::INFINITY }
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        !matches!(
            (self.months, self.days, self.micros),
            (i32::MAX, i32::MAX, i64::MAX) | (i32::MIN, i32::MIN, i64::MIN)
        )
    }

    /// What intervals compare by: microseconds, with months of 30 days.
    #[inline]
    pub fn span(self) -> i128 {
        i128::from(self.months) * MONTH + i128::from(self.days) * DAY + i128::from(self.micros)
    }

    /// The interval with this span and these months and days.
    pub(crate) fn with_span(span: i128, months: i32, days: i32) -> Option<Self> {
        let micros = span.checked_sub(Self { months, days, micros: 0 }.span())?.try_into().ok()?;
        Some(Self { months, days, micros })
    }

    /// An interval with this span, in the largest units possible.
    pub(crate) fn from_span(span: i128) -> Option<Self> {
        let clamp = |count: i128| count.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        let months = clamp(span / MONTH);
        Self::with_span(span, months, clamp((span - i128::from(months) * MONTH) / DAY))
    }

    /// A finite result, from fields that may have overflowed.
    fn finite(months: i64, days: i64, micros: i128) -> Result<Self> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) if (Self { months, days, micros }).is_finite() => {
                Ok(Self { months, days, micros })
            }
            _ => Err(out_of_range()),
        }
    }

    fn wide(self) -> (i64, i64, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    pub fn checked_neg(self) -> Result<Self> {
        Self::ZERO.checked_sub(self)
    }

    pub fn checked_add(self, other: Self) -> Result<Self> {
        self.add_signed(other, 1)
    }

    pub fn checked_sub(self, other: Self) -> Result<Self> {
        self.add_signed(other, -1)
    }

    fn add_signed(self, other: Self, sign: i64) -> Result<Self> {
        if !other.is_finite() {
            let end = Self::infinity((other.months < 0) != (sign < 0));
            return if self.is_finite() || self == end { Ok(end) } else { Err(out_of_range()) };
        }
        if !self.is_finite() {
            return Ok(self);
        }
        let (left, right) = (self.wide(), other.wide());
        let micros = left.2 + i128::from(sign) * right.2;
        Self::finite(left.0 + sign * right.0, left.1 + sign * right.1, micros)
    }

    pub fn checked_mul(self, factor: f64) -> Result<Self> {
        if self.is_finite() && factor.is_finite() {
            return self.scale(|field| field * factor);
        }
        if factor.is_nan() || factor == 0.0 || self.span() == 0 {
            return Err(out_of_range());
        }
        Ok(Self::infinity((self.span() < 0) != (factor < 0.0)))
    }

    pub fn checked_div(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            Err(SqlError::division_by_zero())
        } else if self.is_finite() && !divisor.is_nan() {
            self.scale(|field| field / divisor)
        } else if divisor.is_finite() {
            Ok(Self::infinity((self.months < 0) != (divisor < 0.0)))
        } else {
            Err(out_of_range())
        }
    }

    /// Scales each field, and hands fractions down from months to days and from days to time.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        let to_micro_precision = |number: f64| (number * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let fits = |field: f64| (f64::from(i32::MIN)..-f64::from(i32::MIN)).contains(&field);
        if !fits(months) || !fits(days) {
            return Err(out_of_range());
        }
        let spare_days = to_micro_precision(months.fract() * f64::from(DAYS_PER_MONTH));
        let day_fractions = days.fract() + spare_days - spare_days.trunc();
        let spare_seconds = to_micro_precision(day_fractions * SECONDS_PER_DAY);
        let carried_days = (spare_seconds / SECONDS_PER_DAY).trunc();
        let spare_seconds = spare_seconds - carried_days * SECONDS_PER_DAY;
        let micros = (scale(self.micros as f64) + spare_seconds * 1e6).round_ties_even();
        let days = days as i64 + carried_days as i64 + spare_days as i64;
        Self::finite(months as i64, days, micros as i128)
    }

    /// Turns each 24 hours into a day, and gives days and time one sign.
    pub fn justify_hours(self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let rest = Self { months: 0, ..self }.span();
        Self::finite(self.months.into(), (rest / DAY) as i64, rest % DAY)
    }

    /// Turns each 30 days into a month, and gives months and days one sign.
    pub fn justify_days(self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let ((months, days, micros), month) = (self.wide(), i64::from(DAYS_PER_MONTH));
        let days = months * month + days;
        Self::finite(days / month, days % month, micros)
    }

    /// Both of the above, with one sign for all three fields.
    pub fn justify(self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let span = self.span();
        Self::finite((span / MONTH) as i64, (span % MONTH / DAY) as i64, span % DAY)
    }
}

fn out_of_range() -> SqlError {
    Type::Interval.out_of_range()
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.span().cmp(&other.span())
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.span() == other.span()
    }
}

impl Eq for Interval {}

impl Hash for Interval {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.span().hash(state);
    }
}
