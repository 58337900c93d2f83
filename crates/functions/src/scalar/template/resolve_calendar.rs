//! The second half of `to_date` and `to_timestamp`: the day and time that the fields name.

use bennu_types::{
    CalendarDate, Date, Fit, Interval, MICROS_PER_MINUTE, MICROS_PER_SECOND, Result, SqlError,
    SqlState, Time, TimeZone, Timestamp, Type, Value,
};

use super::read_calendar::invalid;

/// The greatest distance from Greenwich that a zone may have.
const MAX_ZONE_HOURS: i64 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    Gregorian,
    IsoWeeks,
}

/// What the text gave. A field that is zero counts as not given.
#[derive(Default)]
pub(super) struct Fields {
    pub convention: Option<Convention>,
    pub before_christ: i64,
    pub century: i64,
    pub year: i64,
    pub year_digits: u8,
    pub month: i64,
    pub week_of_year: i64,
    pub week_of_month: i64,
    pub day_of_year: i64,
    pub day: i64,
    /// Sunday is 1.
    pub weekday: i64,
    pub julian_day: i64,
    pub has_12_hours: bool,
    pub afternoon: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub second_of_day: i64,
    pub millisecond: i64,
    pub microsecond: i64,
    pub precision: Option<u8>,
    pub zone: Option<TimeZone>,
    pub zone_sign: Option<i64>,
    pub zone_hours: i64,
    pub zone_minutes: i64,
}

fn given_or(field: i64, otherwise: i64) -> i64 {
    if field == 0 { otherwise } else { field }
}

fn overflow(what: &str, text: &str) -> SqlError {
    SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("{what} out of range: \"{text}\""))
}

fn date_of(year: i64, month: i64, day: i64) -> Option<Date> {
    let (year, month, day) = (year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    Date::from_calendar(CalendarDate { year, month, day })
}

fn parts(date: Date) -> Option<[i64; 3]> {
    date.calendar().map(|it| [it.year.into(), it.month.into(), it.day.into()])
}

/// The day so many days after the Monday on which an ISO year begins.
fn in_iso_year(year: i64, days: i64) -> Option<[i64; 3]> {
    let fourth = date_of(year, 1, 4)?;
    parts(fourth.add_days(days - i64::from((fourth.weekday() + 6) % 7)).ok()?)
}

/// A year in reach of a `date` that has the same calendar.
fn alike_year(year: i64) -> i64 {
    year.rem_euclid(400)
}

impl Fields {
    pub(super) fn date(&self, text: &str) -> Result<Date> {
        self.resolve(text)?.0.ok_or_else(|| overflow("date", text))
    }

    pub(super) fn instant(&self, text: &str, session_zone: &TimeZone) -> Result<Timestamp> {
        let (date, time) = self.resolve(text)?;
        let local = date.and_then(|date| date.at(time).ok());
        let local = local.ok_or_else(|| Type::Timestamp(None).out_of_range())?;
        let instant = match self.zone_sign {
            Some(sign) => {
                let micros = sign * (self.zone_hours * 60 + self.zone_minutes) * MICROS_PER_MINUTE;
                local.checked_sub(Interval { micros, ..Interval::ZERO })?
            }
            None => self.zone.as_ref().unwrap_or(session_zone).to_utc(local)?,
        };
        match Type::Timestamp(self.precision).fit(Value::Timestamp(instant), Fit::Explicit)? {
            Value::Timestamp(rounded) => Ok(rounded),
            _ => Ok(instant),
        }
    }

    /// The date is `None` if it exists but no `date` reaches it.
    fn resolve(&self, text: &str) -> Result<(Option<Date>, Time)> {
        let bad_field = || overflow("date/time field value", text);
        let time = self.time()?;
        let [year, month, day] = self.calendar_day()?.ok_or_else(bad_field)?;
        // Without a year, 29 February is let through, as 1 BC was a leap year.
        date_of(alike_year(year), month, day).ok_or_else(bad_field)?;
        let time = time.ok_or_else(bad_field)?;
        if !(0..=MAX_ZONE_HOURS).contains(&self.zone_hours) || !(0..60).contains(&self.zone_minutes)
        {
            let message = format!("time zone displacement out of range: \"{text}\"");
            return Err(SqlError::new(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, message));
        }
        Ok((date_of(year, month, day), time))
    }

    fn time(&self) -> Result<Option<Time>> {
        let mut hour = given_or(self.hour, self.second_of_day / 3600);
        let minute = given_or(self.minute, self.second_of_day / 60 % 60);
        let second = given_or(self.second, self.second_of_day % 60);
        if self.has_12_hours {
            if !(1..=12).contains(&hour) {
                return Err(invalid(format!("hour \"{hour}\" is invalid for the 12-hour clock"))
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.afternoon;
        }
        let fraction = self.millisecond * 1000 + self.microsecond;
        let limits = [(hour, 24), (minute, 60), (second, 60), (fraction, MICROS_PER_SECOND)];
        if !limits.iter().all(|&(field, limit)| (0..limit).contains(&field)) {
            return Ok(None);
        }
        Ok(Time::from_micros(((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + fraction))
    }

    /// Year 0 is 1 BC.
    fn astronomical_year(&self) -> i64 {
        let era = 1 - 2 * self.before_christ;
        let year = match self.century * era {
            century if century == 0 || (self.year != 0 && self.year_digits > 2) => self.year * era,
            century if self.year == 0 && century < 0 => century * 100,
            century => {
                let within = if self.year == 0 { 1 } else { given_or(self.year % 100, 100) };
                ((century.abs() - 1) * 100 + within) * century.signum()
            }
        };
        year + i64::from(year < 0)
    }

    /// The year, month and day, not yet checked; `None` if a field is far out of range.
    fn calendar_day(&self) -> Result<Option<[i64; 3]>> {
        let by_weeks = self.convention == Some(Convention::IsoWeeks);
        let first_day_of = |week: i64| (week - 1) * 7 + 1;
        let mut start = Some([self.astronomical_year(), 1, 1]);
        if self.julian_day != 0 {
            let days = self.julian_day - Date::UNIX_EPOCH.julian_day();
            start = Date::UNIX_EPOCH.add_days(days).ok().and_then(parts);
        }
        let mut day_of_year = self.day_of_year;
        if self.week_of_year != 0 && by_weeks {
            let since_monday = if self.weekday == 0 { 0 } else { (self.weekday + 5) % 7 };
            let days = (self.week_of_year - 1) * 7 + since_monday;
            start = start.and_then(|[year, ..]| in_iso_year(year, days));
        } else if self.week_of_year != 0 {
            day_of_year = first_day_of(self.week_of_year);
        }
        let Some([year, month, day]) = start else { return Ok(None) };
        let month = given_or(self.month, month);
        let day = match self.week_of_month {
            0 => given_or(self.day, day),
            week => first_day_of(week),
        };
        if day_of_year == 0 || (month > 1 && day > 1) {
            return Ok(Some([year, month, day]));
        }
        if year == 0 && self.before_christ == 0 {
            return Err(invalid("cannot calculate day of year without year information"));
        }
        if by_weeks {
            return Ok(in_iso_year(year, day_of_year - 1));
        }
        let counted = date_of(alike_year(year), 1, 1)
            .and_then(|first| parts(first.add_days(day_of_year - 1).ok()?))
            .filter(|counted| counted[0] == alike_year(year));
        let given_or_counted = |given: i64, counted: i64| if given > 1 { given } else { counted };
        Ok(counted.map(|it| [year, given_or_counted(month, it[1]), given_or_counted(day, it[2])]))
    }
}
