//! Writing dates and times, in each of PostgreSQL's four styles.

use crate::text::write_integer;
use crate::{CalendarDate, Date, DateOrder, DateOutput, MICROS_PER_SECOND, Style, Timestamp};

const WEEKDAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

pub(in crate::text) fn write_date(date: Date, style: &Style, out: &mut Vec<u8>) {
    write_with_era(date, out, |day, out| write_day(day, style, out));
}

pub(in crate::text) fn write_timestamp(timestamp: Timestamp, style: &Style, out: &mut Vec<u8>) {
    write_with_era(timestamp.date(), out, |day, out| write_reading(day, timestamp, style, out));
}

/// As the session's clocks show it, with their offset or its abbreviation.
pub(in crate::text) fn write_instant(instant: Timestamp, style: &Style, out: &mut Vec<u8>) {
    let offset = style.zone.offset_at(instant);
    let local = instant.shifted(offset);
    write_with_era(local.date(), out, |day, out| {
        write_reading(day, local, style, out);
        if style.date_output == DateOutput::Iso {
            write_offset(offset, out);
        } else {
            out.push(b' ');
            out.extend_from_slice(style.zone.abbreviation_at(instant).as_bytes());
        }
    });
}

/// `write_finite` writes what stands before the era.
#[inline]
fn write_with_era(
    date: Date,
    out: &mut Vec<u8>,
    write_finite: impl FnOnce(CalendarDate, &mut Vec<u8>),
) {
    let Some(day) = date.calendar() else {
        return write_infinity(date == Date::NEG_INFINITY, out);
    };
    write_finite(day, out);
    if day.year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

#[inline]
fn write_reading(day: CalendarDate, reading: Timestamp, style: &Style, out: &mut Vec<u8>) {
    let time = reading.time().map_or(0, |time| time.micros().unsigned_abs());
    if style.date_output != DateOutput::Postgres {
        write_day(day, style, out);
        out.push(b' ');
        return write_time(time, out);
    }
    let weekday = WEEKDAYS[usize::from(reading.date().weekday())].as_bytes();
    let (month, number) =
        (MONTHS[usize::from(day.month - 1)].as_bytes(), &pair(day.day.into())[..]);
    let is_day_first = style.date_order == DateOrder::Dmy;
    for word in if is_day_first { [weekday, number, month] } else { [weekday, month, number] } {
        out.extend_from_slice(word);
        out.push(b' ');
    }
    write_time(time, out);
    out.push(b' ');
    write_year(day.year, out);
}

#[inline]
fn write_day(CalendarDate { year, month, day }: CalendarDate, style: &Style, out: &mut Vec<u8>) {
    let ([a, b], [c, d]) = (pair(month.into()), pair(day.into()));
    let (mark, is_day_first) = match style.date_output {
        DateOutput::Iso => {
            write_year(year, out);
            return out.extend_from_slice(&[b'-', a, b, b'-', c, d]);
        }
        DateOutput::Sql => (b'/', style.date_order == DateOrder::Dmy),
        DateOutput::Postgres => (b'-', style.date_order == DateOrder::Dmy),
        DateOutput::German => (b'.', true),
    };
    out.extend(if is_day_first { [c, d, mark, a, b, mark] } else { [a, b, mark, c, d, mark] });
    write_year(year, out);
}

#[inline]
fn write_year(year: i32, out: &mut Vec<u8>) {
    let year_of_era = u64::from(if year > 0 { year } else { 1 - year }.unsigned_abs());
    write_two_or_more(year_of_era / 100, out);
    out.extend_from_slice(&pair(year_of_era));
}

/// The hours, and minutes and seconds where they are needed.
#[inline]
fn write_offset(seconds_east: i32, out: &mut Vec<u8>) {
    let distance = u64::from(seconds_east.unsigned_abs());
    out.push(if seconds_east < 0 { b'-' } else { b'+' });
    write_two_or_more(distance / 3600, out);
    for (unit, finer) in [(60, 3600), (1, 60)] {
        if !distance.is_multiple_of(finer) {
            out.push(b':');
            out.extend_from_slice(&pair(distance / unit % 60));
        }
    }
}

/// As hours, minutes and seconds, with no more of a fraction than is needed.
#[inline]
pub(in crate::text) fn write_time(micros: u64, out: &mut Vec<u8>) {
    let seconds = micros / MICROS_PER_SECOND as u64;
    write_two_or_more(seconds / 3600, out);
    let ([a, b], [c, d]) = (pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[b':', a, b, b':', c, d]);
    write_fraction(micros, out);
}

/// What is left after the whole seconds, if anything, with its point.
#[inline]
pub(super) fn write_fraction(micros: u64, out: &mut Vec<u8>) {
    let fraction = micros % MICROS_PER_SECOND as u64;
    if fraction > 0 {
        out.push(b'.');
        out.extend_from_slice(
            [fraction / 10_000, fraction / 100, fraction].map(pair).as_flattened(),
        );
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub(super) fn write_infinity(negative: bool, out: &mut Vec<u8>) {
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
