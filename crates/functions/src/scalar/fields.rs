//! Reading and truncating the fields of dates and times: `extract`, `date_part` and `date_trunc`.

use bennu_types::{
    CalendarDate, Date, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE,
    MICROS_PER_SECOND, Numeric, Result, SqlError, SqlState, Time, TimeZone, Timestamp, Type,
};

use super::invalid_parameter;
use crate::declare::{Instant, overloads};

const TIMESTAMP: Type = Type::Timestamp(None);
const INSTANT: Type = Type::TimestampTz(None);

overloads! { call;
    "extract"(unit: &str, date: Date) -> Option<Numeric> =
        Field::new(unit, Type::Date)?.of_date(date)?;
    "extract"(unit: &str, time: Time) -> Option<Numeric> =
        Field::new(unit, Type::Time(None))?.of_time(time)?;
    "extract"(unit: &str, at: Timestamp) -> Option<Numeric> =
        Field::new(unit, TIMESTAMP)?.of_timestamp(at)?;
    "extract"(unit: &str, at: Instant) -> Option<Numeric> [stable] =
        Field::new(unit, INSTANT)?.of_instant(call.zone(), at.0)?;
    "extract"(unit: &str, span: Interval) -> Option<Numeric> =
        Field::new(unit, Type::Interval)?.of_interval(span)?;

    "date_part"(unit: &str, date: Date) -> Option<f64> =
        float(Field::new(unit, TIMESTAMP)?.of_timestamp(date.to_timestamp()?)?)?;
    "date_part"(unit: &str, time: Time) -> Option<f64> =
        float(Field::new(unit, Type::Time(None))?.of_time(time)?)?;
    "date_part"(unit: &str, at: Timestamp) -> Option<f64> =
        float(Field::new(unit, TIMESTAMP)?.of_timestamp(at)?)?;
    "date_part"(unit: &str, at: Instant) -> Option<f64> [stable] =
        float(Field::new(unit, INSTANT)?.of_instant(call.zone(), at.0)?)?;
    "date_part"(unit: &str, span: Interval) -> Option<f64> =
        float(Field::new(unit, Type::Interval)?.of_interval(span)?)?;

    "date_trunc"(unit: &str, at: Timestamp) -> Timestamp =
        Field::new(unit, TIMESTAMP)?.truncate(at)?;
    "date_trunc"(unit: &str, at: Instant) -> Instant [stable] =
        Instant(Field::new(unit, INSTANT)?.truncate_in(call.zone(), at.0)?);
    "date_trunc"(unit: &str, at: Instant, zone: &str) -> Instant =
        Instant(Field::new(unit, INSTANT)?.truncate_in(&TimeZone::named(zone)?, at.0)?);
    "date_trunc"(unit: &str, span: Interval) -> Interval =
        Field::new(unit, Type::Interval)?.truncate_interval(span)?;
}

fn float(field: Option<Numeric>) -> Result<Option<f64>> {
    field.map(|field| field.to_f64()).transpose()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
    /// The zone's offset: so many seconds make one, and so many of those the next greater.
    Zone(i64, i64),
}

use Unit::*;

impl Unit {
    /// As in PostgreSQL, only the first ten letters count.
    fn named(name: &str) -> Option<Unit> {
        let mut buffer = [0; 10];
        let name = &name.as_bytes()[..name.len().min(buffer.len())];
        let lower = &mut buffer[..name.len()];
        lower.copy_from_slice(name);
        lower.make_ascii_lowercase();
        Some(match str::from_utf8(lower).ok()? {
            "microsecon" | "us" | "usec" | "usecs" | "usecond" | "useconds" => Microsecond,
            "millisecon" | "ms" | "msec" | "msecs" | "msecond" | "mseconds" => Millisecond,
            "second" | "seconds" | "s" | "sec" | "secs" => Second,
            "minute" | "minutes" | "m" | "min" | "mins" => Minute,
            "hour" | "hours" | "h" | "hr" | "hrs" => Hour,
            "day" | "days" | "d" => Day,
            "week" | "weeks" | "w" => Week,
            "month" | "months" | "mon" | "mons" => Month,
            "quarter" | "qtr" => Quarter,
            "year" | "years" | "y" | "yr" | "yrs" => Year,
            "decade" | "decades" | "dec" | "decs" => Decade,
            "century" | "centuries" | "c" | "cent" => Century,
            "millennium" | "millennia" | "mil" | "mils" => Millennium,
            "dow" => DayOfWeek,
            "isodow" => IsoDayOfWeek,
            "doy" => DayOfYear,
            "isoyear" => IsoYear,
            "julian" | "j" | "jd" => Julian,
            "epoch" => Epoch,
            "timezone" => Zone(1, i64::MAX),
            "timezone_h" => Zone(3600, i64::MAX),
            "timezone_m" => Zone(60, 60),
            _ => return None,
        })
    }

    /// The length of a unit of the clock.
    fn micros(self) -> Option<i64> {
        Some(match self {
            Microsecond => 1,
            Millisecond => 1000,
            Second => MICROS_PER_SECOND,
            Minute => MICROS_PER_MINUTE,
            Hour => MICROS_PER_HOUR,
            _ => return None,
        })
    }

    /// The length of a unit that is made of months.
    fn months(self) -> Option<i32> {
        Some(match self {
            Month => 1,
            Quarter => 3,
            Year => 12,
            Decade => 120,
            Century => 1200,
            Millennium => 12_000,
            _ => return None,
        })
    }

    /// Whether the field grows without bound as time passes.
    fn never_repeats(self) -> bool {
        matches!(self, Year | Decade | Century | Millennium | IsoYear | Julian | Epoch)
    }

    fn of_clock(self, micros: i64) -> Option<Numeric> {
        let within_minute = i128::from(micros % MICROS_PER_MINUTE);
        Some(match self {
            Microsecond => within_minute.into(),
            Millisecond => Numeric::from_scaled(within_minute, 3),
            Second => Numeric::from_scaled(within_minute, 6),
            Minute => (micros / MICROS_PER_MINUTE % 60).into(),
            Hour => (micros / MICROS_PER_HOUR).into(),
            _ => return None,
        })
    }

    fn of_calendar(self, date: Date) -> Option<i64> {
        let CalendarDate { year, month, day } = date.calendar()?;
        // There is no year, century or millennium 0.
        let ordinal = |year: i32, length: i32| {
            let passed = (year - 1).div_euclid(length);
            i64::from(if passed >= 0 { passed + 1 } else { passed })
        };
        Some(match self {
            Day => day.into(),
            Week => date.iso_week().1.into(),
            Month => month.into(),
            Quarter => month.div_ceil(3).into(),
            Year => ordinal(year, 1),
            Decade => year.div_euclid(10).into(),
            Century => ordinal(year, 100),
            Millennium => ordinal(year, 1000),
            DayOfWeek => date.weekday().into(),
            IsoDayOfWeek => days_since_monday(date) + 1,
            DayOfYear => date.day_of_year().into(),
            IsoYear => ordinal(date.iso_week().0, 1),
            Julian => date.julian_day(),
            _ => return None,
        })
    }
}

fn days_since_monday(date: Date) -> i64 {
    i64::from((date.weekday() + 6) % 7)
}

/// The field of an infinite value, which has none if the field repeats.
fn of_infinity(grows: bool, positive: bool) -> Option<Numeric> {
    grows.then_some(if positive { Numeric::INFINITY } else { Numeric::NEG_INFINITY })
}

/// A unit as the user named it, and the type that it is asked of.
struct Field<'a> {
    name: &'a str,
    unit: Unit,
    ty: Type,
}

impl<'a> Field<'a> {
    fn new(name: &'a str, ty: Type) -> Result<Self> {
        let unit = Unit::named(name).ok_or_else(|| unrecognized(name, ty))?;
        Ok(Field { name, unit, ty })
    }

    fn unsupported(&self) -> SqlError {
        let name = self.name.to_ascii_lowercase();
        let message = format!("unit \"{name}\" not supported for type {}", self.ty);
        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
    }

    fn required(&self, field: Option<Numeric>) -> Result<Option<Numeric>> {
        field.map(Some).ok_or_else(|| self.unsupported())
    }

    fn of_date(&self, date: Date) -> Result<Option<Numeric>> {
        match self.unit {
            unit if matches!(unit, Zone(..)) || unit.micros().is_some() => Err(self.unsupported()),
            unit if !date.is_finite() => Ok(of_infinity(unit.never_repeats(), date.days() > 0)),
            Epoch => {
                let days = i64::from(date.days()) - i64::from(Date::UNIX_EPOCH.days());
                Ok(Some((days * (MICROS_PER_DAY / MICROS_PER_SECOND)).into()))
            }
            unit => self.required(unit.of_calendar(date).map(Numeric::from)),
        }
    }

    fn of_time(&self, time: Time) -> Result<Option<Numeric>> {
        self.required(match self.unit {
            Epoch => Some(Numeric::from_scaled(time.micros().into(), 6)),
            unit => unit.of_clock(time.micros()),
        })
    }

    fn of_timestamp(&self, at: Timestamp) -> Result<Option<Numeric>> {
        let Some(time) = at.time() else {
            return Ok(of_infinity(self.unit.never_repeats(), at.micros() > 0));
        };
        self.required(match self.unit {
            Zone(..) => None,
            Epoch => {
                let micros = i128::from(at.micros()) - i128::from(Timestamp::UNIX_EPOCH.micros());
                Some(Numeric::from_scaled(micros, 6))
            }
            Julian => {
                let fraction = Numeric::from(time.micros()).checked_div(&MICROS_PER_DAY.into())?;
                Some(fraction.checked_add(&at.date().julian_day().into())?)
            }
            unit if unit.micros().is_some() => unit.of_clock(time.micros()),
            unit => unit.of_calendar(at.date()).map(Numeric::from),
        })
    }

    fn of_instant(&self, zone: &TimeZone, at: Timestamp) -> Result<Option<Numeric>> {
        match self.unit {
            Epoch => self.of_timestamp(at),
            Zone(length, cycle) if at.is_finite() => {
                let seconds = i64::from(zone.offset_at(at));
                Ok(Some((seconds / length % cycle).into()))
            }
            _ => self.of_timestamp(zone.to_local(at)?),
        }
    }

    fn of_interval(&self, span: Interval) -> Result<Option<Numeric>> {
        let (months, days) = (i64::from(span.months), i64::from(span.days));
        let field = match self.unit {
            Day => days.into(),
            Week => (days / 7).into(),
            Month => (months % 12).into(),
            Quarter => (months % 12 / 3 + if months < 0 { -1 } else { 1 }).into(),
            Epoch => {
                // A year has 365.25 days, and a month left over has 30.
                let quarter_days = i128::from(months / 12 * 1461 + (months % 12 * 30 + days) * 4);
                let micros = quarter_days * i128::from(MICROS_PER_DAY / 4);
                Numeric::from_scaled(micros + i128::from(span.micros), 6)
            }
            unit => match unit.months() {
                Some(length) => (months / i64::from(length)).into(),
                None => unit.of_clock(span.micros).ok_or_else(|| self.unsupported())?,
            },
        };
        let grows = self.unit.never_repeats() || matches!(self.unit, Hour | Day);
        Ok(if span.is_finite() { Some(field) } else { of_infinity(grows, months > 0) })
    }

    fn check_truncates(&self) -> Result<()> {
        match self.unit {
            Zone(..) => Err(self.unsupported()),
            DayOfWeek | IsoDayOfWeek | DayOfYear | IsoYear | Julian | Epoch => {
                Err(unrecognized(self.name, self.ty))
            }
            _ => Ok(()),
        }
    }

    fn truncate(&self, at: Timestamp) -> Result<Timestamp> {
        self.check_truncates()?;
        if !at.is_finite() {
            return Ok(at);
        }
        let start = match (self.unit.micros(), self.unit.months()) {
            (Some(length), _) => {
                Timestamp::from_micros(at.micros() - at.micros().rem_euclid(length))
            }
            (_, Some(length)) => {
                first_day(at.date(), length).and_then(|day| day.to_timestamp().ok())
            }
            _ => {
                let passed = if self.unit == Week { days_since_monday(at.date()) } else { 0 };
                Timestamp::from_micros((i64::from(at.date().days()) - passed) * MICROS_PER_DAY)
            }
        };
        start.ok_or_else(|| TIMESTAMP.out_of_range())
    }

    /// Below a day the zone's offset stays, so that an hour that the clocks repeat is not confused.
    fn truncate_in(&self, zone: &TimeZone, at: Timestamp) -> Result<Timestamp> {
        let local = zone.to_local(at)?;
        let start = self.truncate(local)?;
        if self.unit.micros().is_none() || !at.is_finite() {
            return zone.to_utc(start);
        }
        at.checked_sub(Interval { micros: local.micros() - start.micros(), ..Interval::ZERO })
    }

    fn truncate_interval(&self, span: Interval) -> Result<Interval> {
        self.check_truncates()?;
        Ok(match (self.unit.micros(), self.unit.months()) {
            _ if self.unit == Week => {
                return Err(self
                    .unsupported()
                    .with_detail("Months usually have fractional weeks."));
            }
            _ if !span.is_finite() => span,
            (Some(length), _) => Interval { micros: span.micros / length * length, ..span },
            (_, Some(length)) => {
                Interval { months: span.months / length * length, ..Interval::ZERO }
            }
            _ => Interval { micros: 0, ..span },
        })
    }
}

/// The first day of the period of so many months that holds a date.
fn first_day(date: Date, length: i32) -> Option<Date> {
    let CalendarDate { year, month, .. } = date.calendar()?;
    // A decade's first year ends in 0, but a century's or a millennium's in 1.
    let origin = if Some(length) > Decade.months() { 12 } else { 0 };
    let months = year * 12 + i32::from(month) - 1;
    let first = months - (months - origin).rem_euclid(length);
    let month = first.rem_euclid(12) as u8 + 1;
    Date::from_calendar(CalendarDate { year: first.div_euclid(12), month, day: 1 })
}

fn unrecognized(name: &str, ty: Type) -> SqlError {
    let name = name.to_ascii_lowercase();
    invalid_parameter(format!("unit \"{name}\" not recognized for type {ty}"))
}
