//! Phoenix's arithmetic on instants: adding days, taking fields, rounding and changing zones.

use bennu_types::{
    CalendarDate, Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
    Numeric, Result, Time, Timestamp, Type,
};

use super::zone::java_zone;
use crate::declare::{Instant, Optional, overloads};
use crate::function::Call;
use crate::scalar::invalid_parameter;

overloads! { call;
    "+" | "-"(at: Timestamp, days: f64) -> Timestamp = moved(call, at, &Numeric::from_f64(days))?;
    "+" | "-"(at: Timestamp, days: &Numeric) -> Timestamp = moved(call, at, days)?;
    "+" | "-"(at: Instant, days: f64) -> Instant =
        Instant(moved(call, at.0, &Numeric::from_f64(days))?);
    "+" | "-"(at: Instant, days: &Numeric) -> Instant = Instant(moved(call, at.0, days)?);
    "+"(days: f64, at: Timestamp) -> Timestamp = moved(call, at, &Numeric::from_f64(days))?;
    "+"(days: &Numeric, at: Timestamp) -> Timestamp = moved(call, at, days)?;
    "+"(days: f64, at: Instant) -> Instant = Instant(moved(call, at.0, &Numeric::from_f64(days))?);
    "+"(days: &Numeric, at: Instant) -> Instant = Instant(moved(call, at.0, days)?);

    "year"(at: Timestamp) -> Option<i32> [total] = at.date().calendar().map(|date| date.year);
    "month"(at: Timestamp) -> Option<i32> [total] =
        at.date().calendar().map(|date| date.month.into());
    "dayofmonth"(at: Timestamp) -> Option<i32> [total] =
        at.date().calendar().map(|date| date.day.into());
    "week"(at: Timestamp) -> Option<i32> [total] = day(at).map(|day| day.iso_week().1.into());
    "dayofyear"(at: Timestamp) -> Option<i32> [total] = day(at).map(|day| day.day_of_year().into());
    "dayofweek"(at: Timestamp) -> Option<i32> [total] =
        day(at).map(|day| days_since_monday(day) as i32 + 1);
    "hour" | "minute" | "second"(at: Timestamp) -> Option<i32> [total] =
        at.time().map(|time| clock_field(call, time));
    "hour" | "minute" | "second"(time: Time) -> i32 [total] = clock_field(call, time);

    "trunc" | "floor" | "ceil" | "round"(at: Timestamp, unit: &str, multiple: Optional<i32>)
        -> Timestamp = rounded(call, at, Unit::named(unit, multiple.or(1))?)?;

    // As in Phoenix, both offsets are those at the instant that clocks in UTC show as `at`.
    "convert_tz"(at: Timestamp, from: &str, to: &str) -> Timestamp = {
        let (from, to) = (java_zone(from)?, java_zone(to)?);
        let seconds = if at.is_finite() { to.offset_at(at) - from.offset_at(at) } else { 0 };
        shifted(at, i64::from(seconds) * MICROS_PER_SECOND)?
    };
    "timezone_offset"(zone: &str, at: Timestamp) -> Option<i32> = offset_minutes(zone, at)?;
    "timezone_offset"(zone: &str, at: Instant) -> Option<i32> = offset_minutes(zone, at.0)?;

    "to_char"(at: Timestamp) -> Option<String> [total] = default_text(at);
}

fn in_range(micros: Option<i64>) -> Result<Timestamp> {
    micros.and_then(Timestamp::from_micros).ok_or_else(|| Type::Timestamp(None).out_of_range())
}

pub(super) fn shifted(at: Timestamp, micros: i64) -> Result<Timestamp> {
    if at.is_finite() { in_range(at.micros().checked_add(micros)) } else { Ok(at) }
}

/// A day has 24 hours, whatever the session's zone.
fn moved(call: &Call, at: Timestamp, days: &Numeric) -> Result<Timestamp> {
    let per_day = if call.function.kind.name() == "-" { -MICROS_PER_DAY } else { MICROS_PER_DAY };
    let micros = days.checked_mul(&per_day.into())?.round(0)?.to_i64();
    shifted(at, micros.ok_or_else(|| Type::Timestamp(None).out_of_range())?)
}

fn day(at: Timestamp) -> Option<Date> {
    at.is_finite().then(|| at.date())
}

fn days_since_monday(day: Date) -> i64 {
    (i64::from(day.weekday()) + 6) % 7
}

fn clock_field(call: &Call, time: Time) -> i32 {
    let clock = time.clock();
    i32::from(match call.function.kind.name() {
        "hour" => clock.hour,
        "minute" => clock.minute,
        _ => clock.second,
    })
}

fn offset_minutes(zone: &str, at: Timestamp) -> Result<Option<i32>> {
    java_zone(zone).map(|zone| at.is_finite().then(|| zone.offset_at(at) / 60))
}

fn default_text(at: Timestamp) -> Option<String> {
    let (CalendarDate { year, month, day }, clock) = (at.date().calendar()?, at.time()?.clock());
    let (hour, minute, second) = (clock.hour, clock.minute, clock.second);
    let millis = clock.microsecond / 1000;
    Some(format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millis:03}"))
}

#[derive(Clone, Copy)]
enum Unit {
    /// So many microseconds, counted from 1970.
    Fixed(i128),
    Week,
    Month,
    Year,
}

impl Unit {
    /// As in Phoenix, the multiple applies to days and shorter units only.
    fn named(name: &str, multiple: i32) -> Result<Unit> {
        if multiple < 1 {
            return Err(invalid_parameter("the multiple of a time unit must be positive"));
        }
        let fixed = |micros: i64| Unit::Fixed(i128::from(micros) * i128::from(multiple));
        Ok(match name.to_ascii_lowercase().as_str() {
            "millisecond" => fixed(1000),
            "second" => fixed(MICROS_PER_SECOND),
            "minute" => fixed(MICROS_PER_MINUTE),
            "hour" => fixed(MICROS_PER_HOUR),
            "day" => fixed(MICROS_PER_DAY),
            "week" => Unit::Week,
            "month" => Unit::Month,
            "year" => Unit::Year,
            _ => {
                let hint =
                    "The units are MILLISECOND, SECOND, MINUTE, HOUR, DAY, WEEK, MONTH and YEAR.";
                return Err(
                    invalid_parameter(format!("unit \"{name}\" not recognized")).with_hint(hint)
                );
            }
        })
    }

    fn period_around(self, at: Timestamp) -> Period {
        let days = i64::from(at.date().days());
        let CalendarDate { year, month, .. } = CalendarDate::from_days(days);
        let first_of = |year, month| CalendarDate { year, month, day: 1 }.to_days();
        let (start, end, next_number) = match self {
            Unit::Fixed(length) => {
                let micros = i128::from(at.micros());
                let since_1970 = micros - i128::from(Timestamp::UNIX_EPOCH.micros());
                let start = micros - since_1970.rem_euclid(length);
                return Period { start, end: start + length, is_tie_rounded_up: true };
            }
            Unit::Week => {
                let monday = days - days_since_monday(at.date());
                let next_week = Date::from_days(monday + 7).map_or(0, |next| next.iso_week().1);
                (monday, monday + 7, i32::from(next_week))
            }
            Unit::Month => {
                let next = month % 12 + 1;
                (first_of(year, month), first_of(year + i32::from(next == 1), next), next.into())
            }
            Unit::Year => (first_of(year, 1), first_of(year + 1, 1), year + 1),
        };
        let [start, end] = [start, end].map(|days| i128::from(days) * i128::from(MICROS_PER_DAY));
        Period { start, end, is_tie_rounded_up: next_number % 2 == 0 }
    }
}

/// In microseconds since 2000. Its ends may lie beyond any timestamp.
struct Period {
    start: i128,
    end: i128,
    /// The middle of a week, month or year goes to the end whose number is even.
    is_tie_rounded_up: bool,
}

fn rounded(call: &Call, at: Timestamp, unit: Unit) -> Result<Timestamp> {
    if !at.is_finite() {
        return Ok(at);
    }
    let Period { start, end, is_tie_rounded_up } = unit.period_around(at);
    let (past, left) = (i128::from(at.micros()) - start, end - i128::from(at.micros()));
    let goes_up = match call.function.kind.name() {
        "ceil" => past > 0,
        "round" => past > left || (past == left && is_tie_rounded_up),
        _ => false,
    };
    in_range(i64::try_from(if goes_up { end } else { start }).ok())
}
