//! Arithmetic on dates and times, and the functions that make them.
//!
//! Whatever depends on the session's zone is stable, which keeps it out of indexes.

use bennu_types::{
    CalendarDate, Date, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE,
    MICROS_PER_SECOND, Result, SqlError, SqlState, Time, TimeZone, Timestamp, Type,
};

use super::invalid_parameter;
use crate::declare::{Instant, Optional, overloads};
use crate::function::Call;

overloads! { call;
    "+"(date: Date, days: i32) -> Date = date.add_days(days.into())?;
    "+"(days: i32, date: Date) -> Date = date.add_days(days.into())?;
    "-"(date: Date, days: i32) -> Date = date.add_days(-i64::from(days))?;
    "-"(date: Date, earlier: Date) -> i32 = date.days_since(earlier)?;
    "+"(date: Date, time: Time) -> Timestamp = date.at(time)?;
    "+"(time: Time, date: Date) -> Timestamp = date.at(time)?;
    "+"(date: Date, span: Interval) -> Timestamp = date.to_timestamp()?.checked_add(span)?;
    "+"(span: Interval, date: Date) -> Timestamp = date.to_timestamp()?.checked_add(span)?;
    "-"(date: Date, span: Interval) -> Timestamp = date.to_timestamp()?.checked_sub(span)?;

    "+"(time: Time, span: Interval) -> Time = time.checked_add(span)?;
    "+"(span: Interval, time: Time) -> Time = time.checked_add(span)?;
    "-"(time: Time, span: Interval) -> Time = time.checked_sub(span)?;
    "-"(time: Time, earlier: Time) -> Interval [total] = time.since(earlier);

    "+"(at: Timestamp, span: Interval) -> Timestamp = at.checked_add(span)?;
    "+"(span: Interval, at: Timestamp) -> Timestamp = at.checked_add(span)?;
    "-"(at: Timestamp, span: Interval) -> Timestamp = at.checked_sub(span)?;
    "-"(at: Timestamp, earlier: Timestamp) -> Interval = at.since(earlier)?;
    "+" | "date_add"(at: Instant, span: Interval) -> Instant [stable] =
        Instant(call.zone().add(at.0, span)?);
    "+"(span: Interval, at: Instant) -> Instant [stable] =
        Instant(call.zone().add(at.0, span)?);
    "-" | "date_subtract"(at: Instant, span: Interval) -> Instant [stable] =
        Instant(call.zone().add(at.0, span.checked_neg()?)?);
    "date_add"(at: Instant, span: Interval, zone: &str) -> Instant =
        Instant(TimeZone::named(zone)?.add(at.0, span)?);
    "date_subtract"(at: Instant, span: Interval, zone: &str) -> Instant =
        Instant(TimeZone::named(zone)?.add(at.0, span.checked_neg()?)?);
    "-"(at: Instant, earlier: Instant) -> Interval = at.0.since(earlier.0)?;

    "-"(span: Interval) -> Interval = span.checked_neg()?;
    "+"(span: Interval, other: Interval) -> Interval = span.checked_add(other)?;
    "-"(span: Interval, other: Interval) -> Interval = span.checked_sub(other)?;
    "*"(span: Interval, factor: f64) -> Interval = span.checked_mul(factor)?;
    "*"(factor: f64, span: Interval) -> Interval = span.checked_mul(factor)?;
    "/"(span: Interval, divisor: f64) -> Interval = span.checked_div(divisor)?;
    "justify_hours"(span: Interval) -> Interval = span.justify_hours()?;
    "justify_days"(span: Interval) -> Interval = span.justify_days()?;
    "justify_interval"(span: Interval) -> Interval = span.justify()?;

    "age"(at: Timestamp, earlier: Timestamp) -> Interval = at.age(earlier)?;
    "age"(at: Instant, earlier: Instant) -> Interval [stable] =
        call.zone().to_local(at.0)?.age(call.zone().to_local(earlier.0)?)?;
    "age"(earlier: Timestamp) -> Interval [stable] = midnight(call)?.age(earlier)?;
    "age"(earlier: Instant) -> Interval [stable] =
        midnight(call)?.age(call.zone().to_local(earlier.0)?)?;

    "isfinite"(date: Date) -> bool [total] = date.is_finite();
    "isfinite"(at: Timestamp) -> bool [total] = at.is_finite();
    "isfinite"(at: Instant) -> bool [total] = at.0.is_finite();
    "isfinite"(span: Interval) -> bool [total] = span.is_finite();

    "date_bin"(stride: Interval, at: Timestamp, origin: Timestamp) -> Timestamp =
        bin(stride, at, origin)?;
    "date_bin"(stride: Interval, at: Instant, origin: Instant) -> Instant =
        Instant(bin(stride, at.0, origin.0)?);

    "timezone"(zone: &str, at: Instant) -> Timestamp = TimeZone::named(zone)?.to_local(at.0)?;
    "timezone"(zone: &str, at: Timestamp) -> Instant = Instant(TimeZone::named(zone)?.to_utc(at)?);
    "timezone"(at: Instant) -> Timestamp [stable] = call.zone().to_local(at.0)?;
    "timezone"(at: Timestamp) -> Instant [stable] = Instant(call.zone().to_utc(at)?);
    "timezone"(zone: Interval, at: Instant) -> Timestamp = at.0.checked_add(offset(zone, call)?)?;
    "timezone"(zone: Interval, at: Timestamp) -> Instant =
        Instant(at.checked_sub(offset(zone, call)?)?);
    "to_timestamp"(seconds: f64) -> Instant = Instant(from_unix(seconds)?);

    "make_date"(year: i32, month: i32, day: i32) -> Date = make_date(year, month, day)?;
    "make_time"(hour: i32, minute: i32, second: f64) -> Time = make_time(hour, minute, second)?;
    "make_timestamp"(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64)
        -> Timestamp = make_date(year, month, day)?.at(make_time(hour, minute, second)?)?;
    "make_timestamptz"(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64)
        -> Instant [stable] = {
        let local = make_date(year, month, day)?.at(make_time(hour, minute, second)?)?;
        Instant(call.zone().to_utc(local)?)
    };
    "make_timestamptz"(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64,
        zone: &str) -> Instant [stable] =
        in_zone(make_date(year, month, day)?.at(make_time(hour, minute, second)?)?, zone, call)?;

    "make_interval"(years: Optional<i32>, months: Optional<i32>, weeks: Optional<i32>,
        days: Optional<i32>, hours: Optional<i32>, minutes: Optional<i32>, seconds: Optional<f64>)
        -> Interval = {
        let parts = [years, months, weeks, days, hours, minutes].map(|part| part.or(0));
        make_interval(parts, seconds.or(0.0))?
    };

    "overlaps"(a: Option<Timestamp>, b: Option<Timestamp>, c: Option<Timestamp>,
        d: Option<Timestamp>) -> Option<bool> [total] = overlaps([a, b], [c, d]);
    "overlaps"(a: Option<Instant>, b: Option<Instant>, c: Option<Instant>, d: Option<Instant>)
        -> Option<bool> [total] = overlaps([a, b], [c, d]);
    "overlaps"(a: Option<Time>, b: Option<Time>, c: Option<Time>, d: Option<Time>)
        -> Option<bool> [total] = overlaps([a, b], [c, d]);
    "overlaps"(a: Option<Timestamp>, b: Option<Interval>, c: Option<Timestamp>,
        d: Option<Interval>) -> Option<bool> =
        overlaps(lasting(a, b, Timestamp::checked_add)?, lasting(c, d, Timestamp::checked_add)?);
    "overlaps"(a: Option<Instant>, b: Option<Interval>, c: Option<Instant>, d: Option<Interval>)
        -> Option<bool> [stable] = {
        let add = |at: Instant, span| call.zone().add(at.0, span).map(Instant);
        overlaps(lasting(a, b, add)?, lasting(c, d, add)?)
    };
    "overlaps"(a: Option<Time>, b: Option<Interval>, c: Option<Time>, d: Option<Interval>)
        -> Option<bool> =
        overlaps(lasting(a, b, Time::checked_add)?, lasting(c, d, Time::checked_add)?);
    "overlaps"(a: Option<Timestamp>, b: Option<Timestamp>, c: Option<Timestamp>,
        d: Option<Interval>) -> Option<bool> =
        overlaps([a, b], lasting(c, d, Timestamp::checked_add)?);
    "overlaps"(a: Option<Timestamp>, b: Option<Interval>, c: Option<Timestamp>,
        d: Option<Timestamp>) -> Option<bool> =
        overlaps(lasting(a, b, Timestamp::checked_add)?, [c, d]);
    "overlaps"(a: Option<Instant>, b: Option<Instant>, c: Option<Instant>,
        d: Option<Interval>) -> Option<bool> [stable] =
        overlaps([a, b], lasting(c, d, |at: Instant, span| call.zone().add(at.0, span).map(Instant))?);
    "overlaps"(a: Option<Instant>, b: Option<Interval>, c: Option<Instant>,
        d: Option<Instant>) -> Option<bool> [stable] =
        overlaps(lasting(a, b, |at: Instant, span| call.zone().add(at.0, span).map(Instant))?, [c, d]);
    "overlaps"(a: Option<Time>, b: Option<Time>, c: Option<Time>,
        d: Option<Interval>) -> Option<bool> =
        overlaps([a, b], lasting(c, d, Time::checked_add)?);
    "overlaps"(a: Option<Time>, b: Option<Interval>, c: Option<Time>,
        d: Option<Time>) -> Option<bool> =
        overlaps(lasting(a, b, Time::checked_add)?, [c, d]);
}

fn overflow(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
}

fn lasting<T: Copy>(
    start: Option<T>,
    length: Option<Interval>,
    add: impl Fn(T, Interval) -> Result<T>,
) -> Result<[Option<T>; 2]> {
    Ok([start, start.zip(length).map(|(start, length)| add(start, length)).transpose()?])
}

/// A period holds its start but not its end. They may come in either order, and one may be unknown.
fn overlaps<T: Ord + Copy>(first: [Option<T>; 2], second: [Option<T>; 2]) -> Option<bool> {
    let ordered = |ends: [Option<T>; 2]| match ends {
        [Some(one), Some(other)] => Some((one.min(other), Some(one.max(other)))),
        [one, other] => Some((one.or(other)?, None)),
    };
    let (first, second) = (ordered(first)?, ordered(second)?);
    let (earlier, later) = if first.0 <= second.0 { (first, second) } else { (second, first) };
    if earlier.0 < later.0 && later.0 < earlier.1? {
        return Some(true);
    }
    earlier.1.and(later.1).map(|_| earlier.0 == later.0)
}

fn midnight(call: &Call) -> Result<Timestamp> {
    super::clock::local_now(call)?.date().to_timestamp()
}

fn bin(stride: Interval, at: Timestamp, origin: Timestamp) -> Result<Timestamp> {
    if !at.is_finite() {
        return Ok(at);
    }
    if !origin.is_finite() {
        return Err(overflow("origin out of range"));
    }
    if !stride.is_finite() {
        return Err(overflow("timestamps cannot be binned into infinite intervals"));
    }
    if stride.months != 0 {
        let message = "timestamps cannot be binned into intervals containing months or years";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let stride = i64::try_from(stride.span()).map_err(|_| Type::Interval.out_of_range())?;
    if stride <= 0 {
        return Err(overflow("stride must be greater than zero"));
    }
    let distance = at.micros().checked_sub(origin.micros());
    let excess = distance.ok_or_else(|| Type::Interval.out_of_range())?.rem_euclid(stride);
    let start = at.micros().checked_sub(excess).and_then(Timestamp::from_micros);
    start.ok_or_else(|| Type::Timestamp(None).out_of_range())
}

/// A zone given as its distance east of Greenwich, in whole seconds.
fn offset(zone: Interval, call: &Call) -> Result<Interval> {
    let problem = match zone {
        _ if !zone.is_finite() => "be finite",
        Interval { months: 0, days: 0, micros } => {
            return Ok(Interval { micros: micros - micros % MICROS_PER_SECOND, ..zone });
        }
        _ => "not include months or days",
    };
    let zone = bennu_types::Value::Interval(zone).to_text(call.session.style());
    Err(invalid_parameter(format!("interval time zone \"{zone}\" must {problem}")))
}

/// Here a bare offset counts eastwards, as in a literal, and not westwards as in AT TIME ZONE.
fn in_zone(local: Timestamp, zone: &str, call: &Call) -> Result<Instant> {
    if !zone.starts_with(['+', '-']) {
        return TimeZone::named(zone)?.to_utc(local).map(Instant);
    }
    let origin = format!("2000-01-01 00:00 {zone}");
    match Type::TimestampTz(None).parse(&origin, call.session.style()) {
        Ok(bennu_types::Value::TimestampTz(shift)) => {
            local.checked_add(Interval { micros: shift.micros(), ..Interval::ZERO }).map(Instant)
        }
        _ => Err(invalid_parameter(format!("time zone \"{zone}\" not recognized"))),
    }
}

fn from_unix(seconds: f64) -> Result<Timestamp> {
    if seconds.is_nan() {
        return Err(overflow("timestamp cannot be NaN"));
    }
    if seconds.is_infinite() {
        return Ok(if seconds > 0.0 { Timestamp::INFINITY } else { Timestamp::NEG_INFINITY });
    }
    let epoch = (Timestamp::UNIX_EPOCH.micros() / MICROS_PER_SECOND) as f64;
    Timestamp::from_micros(whole_micros(seconds + epoch) as i64)
        .ok_or_else(|| overflow(format!("timestamp out of range: \"{seconds}\"")))
}

fn whole_micros(seconds: f64) -> f64 {
    (seconds * MICROS_PER_SECOND as f64).round_ties_even()
}

/// A negative year is one before Christ.
fn make_date(year: i32, month: i32, day: i32) -> Result<Date> {
    let date = || {
        let year = (year != 0).then(|| year + i32::from(year < 0))?;
        Date::from_calendar(CalendarDate {
            year,
            month: month.try_into().ok()?,
            day: day.try_into().ok()?,
        })
    };
    date().ok_or_else(|| {
        overflow(format!("date field value out of range: {year}-{month:02}-{day:02}"))
    })
}

fn make_time(hour: i32, minute: i32, second: f64) -> Result<Time> {
    let micros = whole_micros(second);
    let valid = hour >= 0 && (0..60).contains(&minute) && (0.0..=60e6).contains(&micros);
    let whole_minutes = i64::from(hour) * MICROS_PER_HOUR + i64::from(minute) * MICROS_PER_MINUTE;
    let time = (valid && whole_minutes <= MICROS_PER_DAY).then(|| whole_minutes + micros as i64);
    time.and_then(Time::from_micros).ok_or_else(|| {
        overflow(format!("time field value out of range: {hour}:{minute:02}:{second:02}"))
    })
}

fn make_interval(parts: [i32; 6], seconds: f64) -> Result<Interval> {
    let [years, months, weeks, days, hours, minutes] = parts.map(i64::from);
    let interval = || {
        let micros = Some(whole_micros(seconds)).filter(|micros| micros.abs() < i64::MAX as f64)?;
        let micros =
            (hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE).checked_add(micros as i64)?;
        let months = (years * 12 + months).try_into().ok()?;
        let days = (weeks * 7 + days).try_into().ok()?;
        Some(Interval { months, days, micros }).filter(|interval| interval.is_finite())
    };
    interval().ok_or_else(|| Type::Interval.out_of_range())
}
