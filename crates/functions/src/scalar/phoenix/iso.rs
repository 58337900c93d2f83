//! Instants in the forms of ISO 8601 that Phoenix reads when it is given no pattern.
//!
//! A date is `2024`, `2024-05`, `2024-05-01`, `2024-122` or `2024-W18-3`. A time and an offset may
//! follow it. No setting bears on the result, so it can be indexed.

use bennu_types::{
    CalendarDate, Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
    TimeZone,
};

use super::reading::{Reading, Scanner};

pub(super) fn read(text: &str) -> Option<Reading> {
    let mut scanner = Scanner(text);
    let days = date(&mut scanner)?.days();
    scanner.eat(" ");
    scanner.eat("T");
    let time = if scanner.digits_ahead() > 0 { time(&mut scanner)? } else { 0 };
    let zone = match () {
        () if scanner.0.is_empty() => None,
        () if scanner.eat("Z") => Some(TimeZone::fixed(0)),
        () => Some(scanner.offset()?),
    };
    let micros = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time - time % 1000);
    scanner.0.is_empty().then_some(Reading { micros, zone })
}

fn date(scanner: &mut Scanner) -> Option<Date> {
    let sign = if scanner.eat("-") { -1 } else { 1 };
    let year = sign * scanner.number(9)?;
    let on = |month: i32, day: i32| {
        let (month, day) = (month.try_into().ok()?, day.try_into().ok()?);
        Date::from_calendar(CalendarDate { year, month, day })
    };
    let last_part =
        |scanner: &mut Scanner| if scanner.eat("-") { scanner.number(2) } else { Some(1) };
    if !scanner.eat("-") {
        on(1, 1)
    } else if scanner.eat("W") {
        let (week, weekday) = (scanner.number(2)?, last_part(scanner)?);
        // The first week is the one with the fourth of January.
        let fourth = on(1, 4)?;
        let days = (week - 1) * 7 + weekday - 1 - (i32::from(fourth.weekday()) + 6) % 7;
        let date = fourth.add_days(days.into()).ok()?;
        ((1..=7).contains(&weekday) && date.iso_week().0 == year).then_some(date)
    } else if scanner.digits_ahead() == 3 {
        let date = on(1, 1)?.add_days(i64::from(scanner.number(3)?) - 1).ok()?;
        (date.calendar()?.year == year).then_some(date)
    } else {
        on(scanner.number(2)?, last_part(scanner)?)
    }
}

/// In microseconds. Whichever field comes last may have a fraction.
fn time(scanner: &mut Scanner) -> Option<i64> {
    let mut micros = 0;
    for (unit, count) in [(MICROS_PER_HOUR, 24), (MICROS_PER_MINUTE, 60), (MICROS_PER_SECOND, 60)] {
        micros += unit * i64::from(scanner.number(2).filter(|&field| field < count)?);
        if scanner.eat(".") || scanner.eat(",") {
            let places = scanner.digits_ahead().min(9);
            let fraction = i64::from(scanner.number(places)?);
            scanner.0 = &scanner.0[scanner.digits_ahead()..];
            return Some(micros + unit * fraction / 10_i64.pow(places as u32));
        }
        if unit == MICROS_PER_SECOND || !scanner.eat(":") {
            break;
        }
    }
    Some(micros)
}
