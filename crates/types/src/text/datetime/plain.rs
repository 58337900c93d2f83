//! The quick reader for `2024-02-29`, `16:05:00.25` and `2024-02-29 16:05:00+01`.
//!
//! It declines anything else, out-of-range fields included, so it never decides an error.

use crate::{CalendarDate, ClockTime, Date, MICROS_PER_DAY, MICROS_PER_MINUTE, Time, Timestamp};
use crate::{MICROS_PER_SECOND, TimeZone, Type, Value};

#[inline]
pub(super) fn parse(text: &[u8], ty: Type, session_zone: &TimeZone) -> Option<Value> {
    if let Type::Time(_) = ty {
        let (time, rest) = time(text)?;
        return rest.is_empty().then_some(Value::Time(time));
    }
    let [a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] = *text else { return None };
    let year = i32::from(pair(a, b)?) * 100 + i32::from(pair(c, d)?);
    let calendar = CalendarDate { year, month: pair(e, f)?, day: pair(g, h)? };
    let date = Date::from_calendar(calendar).filter(|_| year > 0)?;
    let (time, zone) = match rest {
        [] => (Time::MIDNIGHT, rest),
        [b' ' | b'T', rest @ ..] => time(rest)?,
        _ => return None,
    };
    let offset = minutes_east(zone)? * MICROS_PER_MINUTE;
    let local = i64::from(date.days()) * MICROS_PER_DAY + time.micros();
    Some(match ty {
        Type::Date => Value::Date(date),
        Type::Timestamp(_) => Value::Timestamp(Timestamp(local)),
        _ if zone.is_empty() => {
            let offset = session_zone.offset_for_clock(local.div_euclid(MICROS_PER_SECOND));
            Value::TimestampTz(Timestamp(local).shifted(-offset))
        }
        _ => Value::TimestampTz(Timestamp(local - offset)),
    })
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<u8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
}

/// The time, and what follows it.
#[inline]
fn time(text: &[u8]) -> Option<(Time, &[u8])> {
    let [a, b, b':', c, d, b':', e, f, ref rest @ ..] = *text else { return None };
    let (microsecond, rest) = match rest {
        [b'.', rest @ ..] => {
            let length = rest.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
            let (digits, rest) = rest.split_at(length);
            let fraction = digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            (length > 0).then_some((fraction * 10u32.pow(6 - length as u32), rest))?
        }
        _ => (0, rest),
    };
    let (hour, minute, second) = (pair(a, b)?, pair(c, d)?, pair(e, f)?);
    Some((Time::from_clock(ClockTime { hour, minute, second, microsecond })?, rest))
}

#[inline]
fn minutes_east(zone: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *zone {
        [] | [b'Z'] => return Some(0),
        [sign @ (b'+' | b'-'), a, b] => (sign, pair(a, b)?, 0),
        [sign @ (b'+' | b'-'), a, b, b':', c, d] => (sign, pair(a, b)?, pair(c, d)?),
        _ => return None,
    };
    let distance = i64::from(hours) * 60 + i64::from(minutes);
    (hours <= 15 && minutes <= 59).then_some(if sign == b'-' { -distance } else { distance })
}
