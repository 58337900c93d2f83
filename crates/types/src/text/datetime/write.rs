//! Writing dates and times in ISO form, and intervals in PostgreSQL's default style.

use crate::text::write_integer;
use crate::{CalendarDate, Date, Interval, MICROS_PER_SECOND, Timestamp};

pub(in crate::text) fn write_date(date: Date, out: &mut Vec<u8>) {
    write_day_with(date, out, |_| {});
}

pub(in crate::text) fn write_timestamp(timestamp: Timestamp, offset: &str, out: &mut Vec<u8>) {
    write_day_with(timestamp.date(), out, |out| {
        out.push(b' ');
        write_time(timestamp.time().map_or(0, |time| time.micros().unsigned_abs()), out);
        out.extend_from_slice(offset.as_bytes());
    });
}

/// `write_rest` adds what stands between a finite day and its era.
#[inline]
fn write_day_with(date: Date, out: &mut Vec<u8>, write_rest: impl FnOnce(&mut Vec<u8>)) {
    let Some(CalendarDate { year, month, day }) = date.calendar() else {
        return write_infinity(date == Date::NEG_INFINITY, out);
    };
    let year_of_era = u64::from(if year > 0 { year } else { 1 - year }.unsigned_abs());
    write_two_or_more(year_of_era / 100, out);
    let ([a, b], [c, d], [e, f]) = (pair(year_of_era), pair(month.into()), pair(day.into()));
    out.extend_from_slice(&[a, b, b'-', c, d, b'-', e, f]);
    write_rest(out);
    if year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

/// As hours, minutes and seconds, with no more of a fraction than is needed.
#[inline]
pub(in crate::text) fn write_time(micros: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) =
        (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64);
    write_two_or_more(seconds / 3600, out);
    let ([a, b], [c, d]) = (pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[b':', a, b, b':', c, d]);
    if fraction > 0 {
        out.push(b'.');
        out.extend_from_slice(
            [fraction / 10_000, fraction / 100, fraction].map(pair).as_flattened(),
        );
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// A positive field shows its sign only if it follows a negative one.
pub(in crate::text) fn write_interval(interval: Interval, out: &mut Vec<u8>) {
    let Interval { months, days, micros } = interval;
    if !interval.is_finite() {
        return write_infinity(months < 0, out);
    }
    let mut previous = 0;
    let separator = |previous: i32, is_positive: bool| match previous {
        0 => "".as_bytes(),
        ..0 if is_positive => b" +",
        _ => b" ",
    };
    for (count, unit) in [(months / 12, " year"), (months % 12, " mon"), (days, " day")] {
        if count != 0 {
            out.extend_from_slice(separator(previous, count > 0));
            write_integer(count, out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((count != 1).then_some(b's'));
            previous = count;
        }
    }
    if micros != 0 || previous == 0 {
        out.extend_from_slice(separator(previous, micros > 0));
        out.extend((micros < 0).then_some(b'-'));
        write_time(micros.unsigned_abs(), out);
    }
}

fn write_infinity(negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if negative { b"-infinity" } else { b"infinity" });
}

/// The last two digits.
#[inline]
fn pair(number: u64) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

#[inline]
fn write_two_or_more(number: u64, out: &mut Vec<u8>) {
    if number < 100 { out.extend_from_slice(&pair(number)) } else { write_integer(number, out) }
}
