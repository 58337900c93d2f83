//! Instants in a pattern of Java's `SimpleDateFormat`, read as leniently as Java reads them: a
//! field that is too large carries over, and text after the pattern's end is ignored.

use bennu_types::{
    CalendarDate, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Result,
    SqlError, TimeZone, Timestamp,
};

use super::reading::{Reading, Scanner};
use crate::scalar::{check_pattern, invalid_parameter};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A year of two digits is at most so many years ago.
const YEARS_BACK: i32 = 80;

#[derive(Clone, Copy)]
enum Piece {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Piece {
    fn is_number(self) -> bool {
        match self {
            Piece::Field('M' | 'L', width) => width < 3,
            Piece::Field(letter, _) => "ydDHkKhmsS".contains(letter),
            Piece::Literal(_) => false,
        }
    }
}

fn pieces(pattern: &str) -> Result<Vec<Piece>> {
    let (mut pieces, mut is_quoted) = (Vec::new(), false);
    let mut rest = check_pattern(pattern)?.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '\'' if rest.next_if_eq(&'\'').is_some() => pieces.push(Piece::Literal('\'')),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !next.is_ascii_alphabetic() => pieces.push(Piece::Literal(next)),
            _ if "GyMLdDEaHkKhmsSzZX".contains(next) => {
                let repeats = std::iter::from_fn(|| rest.next_if_eq(&next)).count();
                pieces.push(Piece::Field(next, repeats + 1));
            }
            'Y' | 'w' | 'W' | 'F' | 'u' => {
                return Err(SqlError::unsupported(format_args!("the pattern letter {next}")));
            }
            _ => return Err(invalid_parameter(format!("invalid pattern letter \"{next}\""))),
        }
    }
    if is_quoted {
        return Err(invalid_parameter(format!("unterminated quote in pattern \"{pattern}\"")));
    }
    Ok(pieces)
}

/// `None` if the text does not follow the pattern.
pub(super) fn read(text: &str, pattern: &str, now: Timestamp) -> Result<Option<Reading>> {
    let (pieces, mut scanner) = (pieces(pattern)?, Scanner(text));
    let this_year = now.date().calendar().map_or(2000, |date| date.year);
    let mut fields = Fields::new(this_year - YEARS_BACK);
    let is_read = pieces.iter().enumerate().all(|(position, &piece)| match piece {
        Piece::Literal(wanted) => scanner.0.strip_prefix(wanted).map(|it| scanner.0 = it).is_some(),
        Piece::Field(letter, width) => {
            scanner.0 = scanner.0.trim_start_matches([' ', '\t']);
            // Only its width tells where a number ends that touches the next.
            let is_touched = pieces.get(position + 1).is_some_and(|next| next.is_number());
            let most = if is_touched { width } else { usize::MAX };
            match piece.is_number() {
                true => fields.number(&mut scanner, letter, width, most).is_some(),
                false => fields.word(&mut scanner, letter).is_some(),
            }
        }
    });
    Ok(is_read.then(|| fields.into_reading()))
}

struct Fields {
    /// The first that two digits can mean.
    earliest_year: i32,
    is_before_christ: bool,
    year: i32,
    month: i32,
    day: i32,
    day_of_year: Option<i32>,
    hour_of_day: Option<i32>,
    hour_of_half: i32,
    is_afternoon: bool,
    minute: i32,
    second: i32,
    millisecond: i32,
    zone: Option<TimeZone>,
}

/// The position of the name that comes next, in full or by its first three letters.
fn name(scanner: &mut Scanner, names: &[&str]) -> Option<i32> {
    let position = names.iter().position(|name| scanner.eat(name) || scanner.eat(&name[..3]));
    position.map(|position| position as i32)
}

fn zone(scanner: &mut Scanner) -> Option<TimeZone> {
    let is_from_utc = scanner.eat("GMT") || scanner.eat("UTC");
    if scanner.0.starts_with(['+', '-']) {
        return scanner.offset();
    } else if is_from_utc || scanner.eat("Z") {
        return Some(TimeZone::fixed(0));
    }
    let length = scanner.0.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (abbreviation, rest) = scanner.0.split_at(length);
    scanner.0 = rest;
    TimeZone::from_abbreviation(&abbreviation.to_ascii_lowercase()).map(|(zone, _)| zone)
}

impl Fields {
    fn new(earliest_year: i32) -> Self {
        Fields {
            earliest_year,
            is_before_christ: false,
            year: 1970,
            month: 1,
            day: 1,
            day_of_year: None,
            hour_of_day: None,
            hour_of_half: 0,
            is_afternoon: false,
            minute: 0,
            second: 0,
            millisecond: 0,
            zone: None,
        }
    }

    fn number(
        &mut self,
        scanner: &mut Scanner,
        letter: char,
        width: usize,
        most: usize,
    ) -> Option<()> {
        let digits = scanner.digits_ahead().min(most);
        let number = scanner.number(digits)?;
        match letter {
            'y' if width <= 2 && digits == 2 => {
                self.year = self.earliest_year + (number - self.earliest_year).rem_euclid(100);
            }
            'y' => self.year = number,
            'M' | 'L' => self.month = number,
            'd' => self.day = number,
            'D' => self.day_of_year = Some(number),
            'H' => self.hour_of_day = Some(number),
            'k' => self.hour_of_day = Some(if number == 24 { 0 } else { number }),
            'K' => self.hour_of_half = number,
            'h' => self.hour_of_half = if number == 12 { 0 } else { number },
            'm' => self.minute = number,
            's' => self.second = number,
            _ => self.millisecond = number,
        }
        Some(())
    }

    fn word(&mut self, scanner: &mut Scanner, letter: char) -> Option<()> {
        let mut is_second =
            |words: [&str; 2]| Some(words.iter().position(|it| scanner.eat(it))? == 1);
        match letter {
            'G' => self.is_before_christ = is_second(["AD", "BC"])?,
            'a' => self.is_afternoon = is_second(["AM", "PM"])?,
            'M' | 'L' => self.month = name(scanner, &MONTHS)? + 1,
            'E' => _ = name(scanner, &WEEKDAYS)?,
            _ => self.zone = Some(zone(scanner)?),
        }
        Some(())
    }

    fn into_reading(self) -> Reading {
        let year = if self.is_before_christ { 1 - self.year } else { self.year };
        let (month, day) = self.day_of_year.map_or((self.month, self.day), |day| (1, day));
        let first = CalendarDate {
            year: year.saturating_add((month - 1).div_euclid(12)),
            month: (month - 1).rem_euclid(12) as u8 + 1,
            day: 1,
        };
        let half_day = if self.is_afternoon { 12 } else { 0 };
        let hour = self.hour_of_day.map_or(i64::from(self.hour_of_half) + half_day, i64::from);
        let parts = [
            (first.to_days() + i64::from(day) - 1, MICROS_PER_DAY),
            (hour, MICROS_PER_HOUR),
            (self.minute.into(), MICROS_PER_MINUTE),
            (self.second.into(), MICROS_PER_SECOND),
            (self.millisecond.into(), 1000),
        ];
        let micros = parts.iter().map(|&(count, unit)| i128::from(count) * i128::from(unit)).sum();
        Reading { micros, zone: self.zone }
    }
}
