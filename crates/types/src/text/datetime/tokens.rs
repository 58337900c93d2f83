//! Cutting the text of a date, time or interval into tokens, and reading the parts that mean the
//! same in all of them.

use std::str::FromStr;

use compact_str::CompactString;

use super::{Fault, Parsed, require};
use crate::MICROS_PER_SECOND;
use crate::text::is_space;

const MAX_TOKENS: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// `20240229`, `1.5`
    Number,
    /// `2024-02-29`, `29-feb-24`, and zone names such as `europe/paris`
    Joined,
    /// `16:05:00.25`
    Clock,
    /// `+05:30`, `-1.5`
    Signed,
    /// `feb`, `-infinity`
    Word,
}

pub(super) struct Token {
    pub shape: Shape,
    /// ASCII, in lower case.
    pub text: CompactString,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keyword {
    Month(i32),
    Weekday,
    /// Whether it is `pm`.
    Meridiem(bool),
    /// Whether it is `bc`.
    Era(bool),
    Now,
    /// A day, counted from today.
    Day(i64),
    Midnight,
    Epoch,
    /// Whether it is the negative one.
    Infinity(bool),
    SummerTime,
    JulianDayFollows,
    TimeFollows,
    /// A field's label, which only intervals take.
    Label,
    Noise,
}

pub(super) fn keyword(word: &str) -> Option<Keyword> {
    Some(match word {
        "jan" | "january" => Keyword::Month(1),
        "feb" | "february" => Keyword::Month(2),
        "mar" | "march" => Keyword::Month(3),
        "apr" | "april" => Keyword::Month(4),
        "may" => Keyword::Month(5),
        "jun" | "june" => Keyword::Month(6),
        "jul" | "july" => Keyword::Month(7),
        "aug" | "august" => Keyword::Month(8),
        "sep" | "sept" | "september" => Keyword::Month(9),
        "oct" | "october" => Keyword::Month(10),
        "nov" | "november" => Keyword::Month(11),
        "dec" | "december" => Keyword::Month(12),
        "sun" | "sunday" | "mon" | "monday" | "tue" | "tues" | "tuesday" | "wed" | "weds"
        | "wednesday" | "thu" | "thur" | "thurs" | "thursday" | "fri" | "friday" | "sat"
        | "saturday" => Keyword::Weekday,
        "am" | "pm" => Keyword::Meridiem(word == "pm"),
        "ad" | "bc" => Keyword::Era(word == "bc"),
        "now" => Keyword::Now,
        "yesterday" => Keyword::Day(-1),
        "today" => Keyword::Day(0),
        "tomorrow" => Keyword::Day(1),
        "allballs" => Keyword::Midnight,
        "epoch" => Keyword::Epoch,
        "infinity" | "+infinity" => Keyword::Infinity(false),
        "-infinity" => Keyword::Infinity(true),
        "dst" => Keyword::SummerTime,
        "j" | "jd" | "julian" => Keyword::JulianDayFollows,
        "t" => Keyword::TimeFollows,
        "y" | "m" | "d" | "h" | "mm" | "s" | "dow" | "doy" | "isodow" | "isoyear" => Keyword::Label,
        "at" | "on" => Keyword::Noise,
        _ => return None,
    })
}

/// `room` bounds the tokens' total length, with one more for each.
pub(super) fn tokenize(text: &str, mut room: usize) -> Parsed<Vec<Token>> {
    let mut scanner = Scanner { rest: text.as_bytes(), token: CompactString::default() };
    let mut tokens = Vec::new();
    while let Some(first) = scanner.peek() {
        require(is_space(first) || tokens.len() < MAX_TOKENS, Fault::Syntax)?;
        let shape = match first {
            b'0'..=b'9' => scanner.after_digit(),
            b'a'..=b'z' | b'A'..=b'Z' => scanner.after_letter(),
            b'+' | b'-' => scanner.after_sign()?,
            b'.' => {
                scanner.take_one();
                scanner.take_digits_or(b"");
                Shape::Number
            }
            _ if is_space(first) || first.is_ascii_punctuation() => {
                scanner.rest = &scanner.rest[1..];
                continue;
            }
            _ => return Err(Fault::Syntax),
        };
        room = room.checked_sub(scanner.token.len() + 1).ok_or(Fault::Syntax)?;
        tokens.push(Token { shape, text: std::mem::take(&mut scanner.token) });
    }
    Ok(tokens)
}

struct Scanner<'a> {
    rest: &'a [u8],
    token: CompactString,
}

impl Scanner<'_> {
    fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    fn take_one(&mut self) {
        self.token.push(self.rest[0].to_ascii_lowercase().into());
        self.rest = &self.rest[1..];
    }

    /// Whether anything was taken.
    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> bool {
        let before = self.rest.len();
        while self.peek().is_some_and(&belongs) {
            self.take_one();
        }
        self.rest.len() < before
    }

    fn take_digits_or(&mut self, others: &[u8]) -> bool {
        self.take_while(|byte| byte.is_ascii_digit() || others.contains(&byte))
    }

    fn after_digit(&mut self) -> Shape {
        self.take_digits_or(b"");
        match self.peek() {
            Some(b':') => {
                self.take_digits_or(b":.");
                Shape::Clock
            }
            Some(separator @ (b'-' | b'/' | b'.')) => {
                self.take_one();
                if !self.take_digits_or(b"") {
                    self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == separator);
                } else if self.peek() == Some(separator) {
                    self.take_digits_or(&[separator]);
                } else if separator == b'.' {
                    return Shape::Number;
                }
                Shape::Joined
            }
            _ => Shape::Number,
        }
    }

    fn after_letter(&mut self) -> Shape {
        self.take_while(|byte| byte.is_ascii_alphabetic());
        match self.peek() {
            Some(b'-' | b'/' | b'.') => {}
            Some(b'+' | b'0'..=b'9') if keyword(&self.token).is_none() => {}
            _ => return Shape::Word,
        }
        self.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte));
        Shape::Joined
    }

    fn after_sign(&mut self) -> Parsed<Shape> {
        self.take_one();
        while self.peek().is_some_and(is_space) {
            self.rest = &self.rest[1..];
        }
        if self.take_digits_or(b"") {
            self.take_digits_or(b":.-");
            return Ok(Shape::Signed);
        }
        require(self.take_while(|byte| byte.is_ascii_alphabetic()), Fault::Syntax)?;
        Ok(Shape::Word)
    }
}

/// The integer that the text begins with, and the rest. Where there is none, that is zero.
pub(super) fn leading_integer<I: FromStr + Default>(text: &str) -> Parsed<(I, &str)> {
    let sign = usize::from(text.starts_with(['+', '-']));
    match text[sign..].bytes().take_while(u8::is_ascii_digit).count() {
        0 => Ok((I::default(), text)),
        digits => {
            let (number, rest) = text.split_at(sign + digits);
            Ok((number.parse().map_err(|_| Fault::FieldOverflow)?, rest))
        }
    }
}

/// Reads nothing, or a point and any number of digits.
pub(super) fn fraction(text: &str) -> Parsed<f64> {
    match text.as_bytes() {
        [] | [b'.'] => Ok(0.0),
        [b'.', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
            text.parse().map_err(|_| Fault::Syntax)
        }
        _ => Err(Fault::Syntax),
    }
}

pub(super) fn fraction_as_micros(text: &str) -> Parsed<i64> {
    Ok((fraction(text)? * 1e6).round_ties_even() as i64)
}

/// A time of day or a duration. The hours have no bound.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub hours: i64,
    pub minutes: i64,
    pub seconds: i64,
    pub micros: i64,
}

impl Clock {
    /// Reads `h:m`, `h:m:s`, `h:m:s.f` or `m:s.f`.
    pub fn parse(text: &str) -> Parsed<Self> {
        let (first, rest) = leading_integer::<i64>(text)?;
        let (second, rest) = leading_integer::<i32>(rest.strip_prefix(':').ok_or(Fault::Syntax)?)?;
        let (hours, minutes, seconds, rest) = match rest.strip_prefix(':') {
            Some(rest) => {
                let (third, rest) = leading_integer::<i32>(rest)?;
                (first, second.into(), third, rest)
            }
            None if rest.is_empty() => (first, second.into(), 0, rest),
            None => (0, first, second, rest),
        };
        let clock =
            Self { hours, minutes, seconds: seconds.into(), micros: fraction_as_micros(rest)? };
        require(hours >= 0 && clock.has_valid_fields(), Fault::FieldOverflow)?;
        Ok(clock)
    }

    pub fn has_valid_fields(self) -> bool {
        (0..60).contains(&self.minutes) && (0..=60).contains(&self.seconds)
    }

    pub fn total_micros(self) -> i128 {
        let seconds = i128::from(self.hours) * 3600 + i128::from(self.minutes * 60 + self.seconds);
        seconds * i128::from(MICROS_PER_SECOND) + i128::from(self.micros)
    }
}

/// Reads `+5`, `-0530` or `+05:30:15` as seconds east of Greenwich.
pub(super) fn parse_offset(text: &str) -> Parsed<i32> {
    let number = |text| leading_integer::<i32>(text).map_err(|_| Fault::OffsetOverflow);
    let (hours, mut rest) = number(text.strip_prefix(['+', '-']).ok_or(Fault::Syntax)?)?;
    let mut fields = [hours, 0, 0];
    if rest.is_empty() && text.len() > 3 {
        fields = [hours / 100, hours % 100, 0];
    }
    for field in &mut fields[1..] {
        if let Some(digits) = rest.strip_prefix(':') {
            (*field, rest) = number(digits)?;
        }
    }
    let [hours @ 0..=15, minutes @ 0..=59, seconds @ 0..=59] = fields else {
        return Err(Fault::OffsetOverflow);
    };
    require(rest.is_empty(), Fault::Syntax)?;
    let distance = hours * 3600 + minutes * 60 + seconds;
    Ok(if text.starts_with('-') { -distance } else { distance })
}
