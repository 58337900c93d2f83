//! Writing intervals, in each of PostgreSQL's four styles.

use super::write::{write_fraction, write_infinity, write_time};
use crate::text::write_integer;
use crate::{Interval, IntervalOutput, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};

pub(in crate::text) fn write_interval(interval: Interval, form: IntervalOutput, out: &mut Vec<u8>) {
    match form {
        _ if !interval.is_finite() => write_infinity(interval.months < 0, out),
        IntervalOutput::Postgres => write_plain(interval, out),
        IntervalOutput::Verbose => write_verbose(interval, out),
        IntervalOutput::SqlStandard => write_standard(interval, out),
        IntervalOutput::Iso => write_iso(interval, out),
    }
}

/// A positive field shows its sign only if it follows a negative one.
fn write_plain(Interval { months, days, micros }: Interval, out: &mut Vec<u8>) {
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

/// Years, months, days, hours and minutes; and the microseconds that remain.
fn fields(Interval { months, days, micros }: Interval) -> ([i64; 5], i64) {
    let [years, months, days] = [months / 12, months % 12, days].map(i64::from);
    let (hours, minutes) = (micros / MICROS_PER_HOUR, micros / MICROS_PER_MINUTE % 60);
    ([years, months, days, hours, minutes], micros % MICROS_PER_MINUTE)
}

fn write_seconds(micros: i64, out: &mut Vec<u8>) {
    out.extend((micros < 0).then_some(b'-'));
    write_integer(micros.abs() / MICROS_PER_SECOND, out);
    write_fraction(micros.unsigned_abs(), out);
}

/// If the first field is negative, all are negated and `ago` follows.
fn write_verbose(interval: Interval, out: &mut Vec<u8>) {
    let (counts, micros) = fields(interval);
    let sign = counts.into_iter().chain([micros]).find(|&count| count != 0).map_or(0, i64::signum);
    out.push(b'@');
    for (count, unit) in counts.into_iter().zip([" year", " mon", " day", " hour", " min"]) {
        if count != 0 {
            out.push(b' ');
            write_integer(count * sign, out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((count * sign != 1).then_some(b's'));
        }
    }
    if micros != 0 {
        out.push(b' ');
        write_seconds(micros * sign, out);
        out.extend_from_slice(if micros.abs() == MICROS_PER_SECOND { b" sec" } else { b" secs" });
    }
    out.extend_from_slice(match sign {
        0 => b" 0",
        -1 => b" ago",
        _ => b"",
    });
}

/// The standard has years and months, or days and a time, with one sign. Any other interval is
/// written with all three parts, each signed.
fn write_standard(Interval { months, days, micros }: Interval, out: &mut Vec<u8>) {
    let write_months = |out: &mut Vec<u8>| {
        write_integer(months.unsigned_abs() / 12, out);
        out.push(b'-');
        write_integer(months.unsigned_abs() % 12, out);
    };
    let write_clock = |out: &mut Vec<u8>| {
        let start = out.len();
        write_time(micros.unsigned_abs(), out);
        if out[start] == b'0' {
            out.remove(start);
        }
    };
    let sign = |is_negative: bool| if is_negative { b'-' } else { b'+' };
    match (months.signum(), days.signum(), micros.signum()) {
        (0, 0, 0) => out.push(b'0'),
        (_, 0, 0) => {
            out.extend((months < 0).then_some(b'-'));
            write_months(out);
        }
        (0, days_sign, micros_sign) if i64::from(days_sign) * micros_sign >= 0 => {
            out.extend((days < 0 || micros < 0).then_some(b'-'));
            if days != 0 {
                write_integer(days.unsigned_abs(), out);
                out.push(b' ');
            }
            write_clock(out);
        }
        _ => {
            out.push(sign(months < 0));
            write_months(out);
            out.extend([b' ', sign(days < 0)]);
            write_integer(days.unsigned_abs(), out);
            out.extend([b' ', sign(micros < 0)]);
            write_clock(out);
        }
    }
}

fn write_iso(interval: Interval, out: &mut Vec<u8>) {
    let (counts, micros) = fields(interval);
    let is_zero = counts == [0; 5] && micros == 0;
    out.push(b'P');
    for (count, unit) in counts.into_iter().zip(*b"YMDHM") {
        if unit == b'H' && (interval.micros != 0 || is_zero) {
            out.push(b'T');
        }
        if count != 0 {
            write_integer(count, out);
            out.push(unit);
        }
    }
    if micros != 0 || is_zero {
        write_seconds(micros, out);
        out.push(b'S');
    }
}
