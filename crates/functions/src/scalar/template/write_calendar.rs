//! `to_char` of timestamps and intervals.

use std::fmt::Write;

use bennu_types::{
    CalendarDate, Date, Interval, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Result,
    SqlError, SqlState, TimeZone, Timestamp,
};

use super::calendar::Field::*;
use super::calendar::{MONTHS, Pattern, Piece, WEEKDAYS, parse};
use super::{Case, ordinal_ending, roman};

/// The fields of a finite timestamp or interval. Those of an interval may be zero or negative.
pub(super) struct Moment<'a> {
    /// `None` for an interval.
    date: Option<Date>,
    year: i64,
    month: i64,
    day: i64,
    micros: i64,
    seconds_east: i64,
    zone: Option<(&'a TimeZone, Timestamp)>,
}

impl<'a> Moment<'a> {
    pub(super) fn local(at: Timestamp) -> Option<Self> {
        let CalendarDate { year, month, day } = at.date().calendar()?;
        Some(Moment {
            date: Some(at.date()),
            year: year.into(),
            month: month.into(),
            day: day.into(),
            micros: at.time()?.micros(),
            seconds_east: 0,
            zone: None,
        })
    }

    pub(super) fn in_zone(at: Timestamp, zone: &'a TimeZone) -> Result<Option<Self>> {
        let local = zone.to_local(at)?;
        Ok(Self::local(local).map(|moment| Moment {
            seconds_east: zone.offset_at(at).into(),
            zone: Some((zone, at)),
            ..moment
        }))
    }

    pub(super) fn span(span: Interval) -> Option<Self> {
        span.is_finite().then_some(Moment {
            date: None,
            year: (span.months / 12).into(),
            month: (span.months % 12).into(),
            day: span.days.into(),
            micros: span.micros,
            seconds_east: 0,
            zone: None,
        })
    }

    fn date(&self) -> Result<Date> {
        self.date.ok_or_else(|| {
            let message = "invalid format specification for an interval value";
            SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
                .with_hint("Intervals are not tied to specific calendar dates.")
        })
    }

    /// A date's year counts from 1 in both eras.
    fn year_of_era(&self, year: i64) -> i64 {
        if self.date.is_some() && year <= 0 { 1 - year } else { year }
    }

    fn day_of_year(&self) -> i64 {
        let of_span = (self.year * 12 + self.month) * 30 + self.day;
        self.date.map_or(of_span, |date| date.day_of_year().into())
    }

    fn iso_weekday(&self) -> Result<i64> {
        Ok(i64::from((self.date()?.weekday() + 6) % 7 + 1))
    }

    fn field(&self, pattern: &Pattern) -> Result<Shown> {
        use Shown::{Digits, Signed, Word};
        let hour = self.micros / MICROS_PER_HOUR;
        let fraction = self.micros % MICROS_PER_SECOND;
        let last_digits = |year: i64, count: u8| match (self.year_of_era(year), count) {
            (year, 4) => Signed(year, 4),
            (year, _) => Signed(year % 10_i64.pow(count.into()), count.into()),
        };
        let month_name = || self.date().map(|_| MONTHS[self.month as usize - 1]);
        let weekday_name = || self.date().map(|date| WEEKDAYS[usize::from(date.weekday())]);
        let name_width = if pattern.is_translated { 0 } else { 9 };
        let sign = if self.seconds_east < 0 { '-' } else { '+' };
        let (zone_hours, zone_seconds) =
            (self.seconds_east.abs() / 3600, self.seconds_east.abs() % 3600);
        if matches!(pattern.field, Era(_) | ZoneName | ZoneOffset | ZoneHours | ZoneMinutes) {
            self.date()?;
        }
        Ok(match pattern.field {
            Era(words) => Word(words[usize::from(self.year <= 0)].into(), 0),
            HalfOfDay(words) => Word(words[usize::from(hour % 24 >= 12)].into(), 0),
            Century if self.date.is_none() => Signed(self.year / 100, 2),
            Century if self.year > 0 => Signed((self.year + 99) / 100, 2),
            Century => Signed(self.year / 100 - 1, 2),
            Year(count) => last_digits(self.year, count),
            IsoYear(count) => last_digits(self.date()?.iso_week().0.into(), count),
            YearWithComma => {
                let year = self.year_of_era(self.year);
                Shown::Formatted(format!("{},{:03}", year / 1000, year % 1000))
            }
            Quarter if self.month == 0 => Shown::Nothing,
            Quarter => Digits((self.month - 1) / 3 + 1, 0),
            Month => Signed(self.month, 2),
            MonthName => Word(month_name()?.into(), name_width),
            ShortMonthName => Word(month_name()?[..3].into(), 0),
            RomanMonth => {
                let month = match self.month {
                    0 if self.year == 0 => return Ok(Shown::Nothing),
                    0 if self.year > 0 => 12,
                    0 => 1,
                    ..0 => 13 + self.month,
                    month => month,
                };
                Word(roman::write(month).unwrap_or_default(), 4)
            }
            WeekOfYear => Digits((self.day_of_year() - 1) / 7 + 1, 2),
            IsoWeek => Digits(self.date()?.iso_week().1.into(), 2),
            WeekOfMonth => Digits((self.day - 1) / 7 + 1, 0),
            DayOfYear => Digits(self.day_of_year(), 3),
            IsoDayOfYear => {
                Digits(i64::from(self.date()?.iso_week().1 - 1) * 7 + self.iso_weekday()?, 3)
            }
            DayOfMonth => Digits(self.day, 2),
            Weekday => Digits(i64::from(self.date()?.weekday()) + 1, 0),
            IsoWeekday => Digits(self.iso_weekday()?, 0),
            WeekdayName => Word(weekday_name()?.into(), name_width),
            ShortWeekdayName => Word(weekday_name()?[..3].into(), 0),
            JulianDay => Digits(self.date()?.julian_day(), 0),
            Hour12 if hour % 12 == 0 => Digits(12, if hour < 0 { 3 } else { 2 }),
            Hour12 => Signed(hour % 12, 2),
            Hour24 => Signed(hour, 2),
            Minute => Signed(self.micros / MICROS_PER_MINUTE % 60, 2),
            Second => Signed(self.micros / MICROS_PER_SECOND % 60, 2),
            SecondOfDay => Digits(self.micros / MICROS_PER_SECOND, 0),
            Millisecond => Shown::Formatted(format!("{:03}", fraction / 1000)),
            Microsecond => Shown::Formatted(format!("{fraction:06}")),
            Fraction(count) => {
                let (digits, width) = (fraction / 10_i64.pow(6 - u32::from(count)), count.into());
                Shown::Formatted(format!("{digits:0width$}"))
            }
            ZoneName => match self.zone {
                Some((zone, at)) => Word(zone.abbreviation_at(at).to_string(), 0),
                None => Shown::Nothing,
            },
            ZoneOffset => {
                let width = if pattern.is_compact { 0 } else { 2 };
                let minutes = if zone_seconds == 0 {
                    "".into()
                } else {
                    format!(":{:02}", zone_seconds / 60)
                };
                Word(format!("{sign}{zone_hours:0width$}{minutes}"), 0)
            }
            ZoneHours => Word(format!("{sign}{zone_hours:02}"), 0),
            ZoneMinutes => Word(format!("{:02}", zone_seconds / 60), 0),
            Exact => Shown::Nothing,
        })
    }
}

/// A field, and the width that it is padded to.
enum Shown {
    Digits(i64, usize),
    /// A minus sign does not count towards the width.
    Signed(i64, usize),
    /// Digits whose padding is never dropped.
    Formatted(String),
    Word(String, usize),
    Nothing,
}

/// `None` for an infinite value or an empty template.
pub(super) fn write(moment: Option<Moment>, template: &str) -> Result<Option<String>> {
    let Some(moment) = moment.filter(|_| !template.is_empty()) else { return Ok(None) };
    let mut out = String::with_capacity(template.len() + 8);
    for piece in parse(template) {
        match piece {
            Piece::Separator(character) | Piece::Literal(character) => out.push(character),
            Piece::Pattern(pattern) => {
                show(moment.field(&pattern)?, &pattern, &mut out).map_err(SqlError::internal)?;
            }
        }
    }
    Ok(Some(out))
}

fn show(shown: Shown, pattern: &Pattern, out: &mut String) -> std::fmt::Result {
    let padded = |width: usize| if pattern.is_compact { 0 } else { width };
    let start = out.len();
    match shown {
        Shown::Nothing => return Ok(()),
        Shown::Word(word, width) => {
            return write!(out, "{:1$}", pattern.case.apply(&word), padded(width));
        }
        Shown::Digits(number, width) => write!(out, "{number:00$}", padded(width))?,
        Shown::Signed(number, width) => {
            write!(out, "{number:00$}", padded(width + usize::from(number < 0)))?;
        }
        Shown::Formatted(digits) => out.push_str(&digits),
    }
    if let Some(case) = pattern.ordinal {
        let ending = Case::apply(case, ordinal_ending(&out[start..]));
        out.push_str(&ending);
    }
    Ok(())
}
