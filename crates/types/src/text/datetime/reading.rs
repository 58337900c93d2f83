//! Giving the tokens of a date, time or timestamp their meanings.

use super::tokens::{Clock, Keyword, Shape, Token, keyword, parse_offset, tokenize};
use super::tokens::{fraction, fraction_as_micros, leading_integer};
use super::{Fault, Parsed, require};
use crate::temporal::days_in_month;
use crate::{CalendarDate, Date, DateOrder, MICROS_PER_DAY, MICROS_PER_SECOND, Time, TimeZone};
use crate::{Style, Timestamp, Type, Value};

/// A set of the fields below.
type Fields = u16;

const YEAR: Fields = 1;
const MONTH: Fields = 1 << 1;
const DAY: Fields = 1 << 2;
const DATE: Fields = YEAR | MONTH | DAY;
const TIME: Fields = 1 << 3;
const ZONE: Fields = 1 << 4;
const WEEKDAY: Fields = 1 << 5;
const MERIDIEM: Fields = 1 << 6;
const ERA: Fields = 1 << 7;
/// An abbreviation such as `CEST`, or the word `DST`.
const SUMMER: Fields = 1 << 8;

#[derive(Default)]
struct Reading {
    is_time_only: bool,
    filled: Fields,
    /// `T` or `J`, until the number that it announces.
    announced: Option<Keyword>,
    /// `epoch` or an infinity.
    special: Option<Timestamp>,
    year: i32,
    month: i32,
    day: i32,
    day_of_year: Option<i32>,
    has_short_year: bool,
    /// The year was computed, not written, so neither era nor century applies.
    has_absolute_year: bool,
    has_month_name: bool,
    is_before_christ: bool,
    clock: Clock,
    is_afternoon: bool,
    zone: Option<TimeZone>,
    has_zone_name: bool,
    /// An abbreviation that the session's zone has used, which goes before its usual meaning.
    own_abbreviation: Option<String>,
    /// The word `DST` moves a standard time an hour east.
    has_summer_word: bool,
}

pub(super) fn parse(text: &str, ty: Type, style: &Style, now: Option<Timestamp>) -> Parsed<Value> {
    let order = style.date_order;
    let is_time_only = matches!(ty, Type::Time(_));
    let tokens = tokenize(text, if is_time_only || ty == Type::Date { 129 } else { 153 })?;
    let mut reading = Reading { is_time_only, ..Reading::default() };
    for (index, Token { shape, text }) in tokens.iter().enumerate() {
        let may_be_date = !is_time_only || (index == 0 && begins_with_date(&tokens));
        let fields = match shape {
            Shape::Joined => reading.joined(text, may_be_date, order)?,
            Shape::Number => reading.number(text, may_be_date, order)?,
            Shape::Clock => reading.time(text)?,
            Shape::Signed => reading.offset(text)?,
            Shape::Word => reading.word(text, &style.zone, now)?,
        };
        require(reading.filled & fields == 0, Fault::Syntax)?;
        reading.filled |= fields;
    }
    require(reading.announced.is_none(), Fault::Syntax)?;
    reading.finish(ty, &style.zone)
}

/// Whether the text of a `time` has a date in front.
fn begins_with_date(tokens: &[Token]) -> bool {
    let [first, second, ..] = tokens else { return false };
    tokens.last().is_some_and(|last| last.shape == Shape::Joined)
        || (first.shape == Shape::Joined && second.shape == Shape::Clock)
}

/// Each method that takes a token returns the fields that it filled.
impl Reading {
    fn has(&self, fields: Fields) -> bool {
        self.filled & fields == fields
    }

    fn joined(&mut self, text: &str, may_be_date: bool, order: DateOrder) -> Parsed<Fields> {
        let announced = if self.is_time_only { None } else { self.announced.take() };
        if announced == Some(Keyword::JulianDayFollows) {
            let (day, offset) = leading_integer(text)?;
            return Ok(self.julian_day(day) | TIME | self.offset(offset)?);
        }
        if may_be_date && announced.is_none() && !self.has(MONTH | DAY) {
            return self.date(text, order);
        }
        if announced.is_none() && !text.starts_with(|first: char| first.is_ascii_digit()) {
            return self.zone_name(text).ok_or_else(|| Fault::UnknownZone(text.into()));
        }
        // A time without colons, and a negative offset: `160500-08`.
        let minus = text.find('-').filter(|_| !self.has(TIME)).ok_or(Fault::Syntax)?;
        let filled = self.filled | if self.is_time_only { DATE } else { 0 };
        Ok(self.offset(&text[minus..])? | self.run_together(&text[..minus], filled)?)
    }

    /// A whole date in one token. A month's name is taken first, since it guides the numbers.
    fn date(&mut self, mut text: &str, order: DateOrder) -> Parsed<Fields> {
        let mut parts = Vec::new();
        while !text.is_empty() {
            text = text.trim_start_matches(|it: char| !it.is_ascii_alphanumeric());
            let is_number = text.chars().next().ok_or(Fault::Syntax)?.is_ascii_digit();
            let belongs = if is_number { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
            let length = text.bytes().take_while(belongs).count();
            parts.push((is_number, &text[..length]));
            text = text.get(length + 1..).unwrap_or("");
        }
        parts.sort_by_key(|&(is_number, _)| is_number);
        let has_month_name = parts.first().is_some_and(|&(is_number, _)| !is_number);
        let mut filled = self.filled;
        for (is_number, part) in parts {
            let fields = match keyword(part) {
                _ if is_number => self.date_number(part, has_month_name, filled, order)?,
                Some(Keyword::Month(month)) => {
                    self.month = month;
                    MONTH
                }
                _ => return Err(Fault::Syntax),
            };
            require(filled & fields == 0, Fault::Syntax)?;
            filled |= fields;
        }
        require(filled & !ZONE == DATE, Fault::Syntax)?;
        Ok(filled & !self.filled)
    }

    fn number(&mut self, text: &str, may_be_date: bool, order: DateOrder) -> Parsed<Fields> {
        if let Some(announced) = self.announced.take() {
            let (whole, rest) = leading_integer(text)?;
            self.special = None;
            if announced == Keyword::TimeFollows {
                return self.run_together(text, self.filled | DATE);
            }
            if rest.is_empty() {
                return Ok(self.julian_day(whole));
            }
            let micros = (fraction(rest)? * MICROS_PER_DAY as f64) as i64;
            return Ok(self.julian_day(whole) | self.set_time(Time(micros)));
        }
        let filled = self.filled | if self.is_time_only { DATE } else { 0 };
        match text.find('.') {
            Some(_) if may_be_date && self.filled & DATE == 0 => self.date(text, order),
            Some(3..) => self.run_together(text, filled),
            Some(_) if self.is_time_only => Err(Fault::Syntax),
            None if self.is_time_only && text.len() > 4 => self.run_together(text, filled),
            _ if text.len() >= 6 && (filled & DATE == 0 || filled & TIME == 0) => {
                self.run_together(text, filled)
            }
            _ => self.date_number(text, self.has_month_name, filled, order),
        }
    }

    /// One number of a date. Which one follows from its length and from those already there.
    fn date_number(
        &mut self,
        text: &str,
        has_month_name: bool,
        filled: Fields,
        order: DateOrder,
    ) -> Parsed<Fields> {
        let (number, rest) = leading_integer::<i32>(text)?;
        require(rest.len() < text.len(), Fault::Syntax)?;
        if !rest.is_empty() {
            self.clock.micros = fraction_as_micros(rest)?;
        }
        let is_long = text.len() > 2;
        let field = match filled & DATE {
            YEAR if text.len() == 3 && (1..=366).contains(&number) => {
                self.day_of_year = Some(number);
                return Ok(MONTH | DAY);
            }
            0 if is_long || order == DateOrder::Ymd => YEAR,
            0 if order == DateOrder::Dmy => DAY,
            0 | YEAR | DAY => MONTH,
            MONTH if has_month_name && (is_long || order == DateOrder::Ymd) => YEAR,
            MONTH => DAY,
            known if known == YEAR | MONTH => {
                if has_month_name && is_long && self.has_short_year {
                    // What was taken for the year of `08-jan-1999` is its day.
                    (self.day, self.year, self.has_short_year) = (self.year, number, false);
                    return Ok(DAY);
                }
                DAY
            }
            known if known == MONTH | DAY => YEAR,
            DATE => return self.run_together(text, filled),
            _ => return Err(Fault::Syntax),
        };
        match field {
            YEAR => (self.year, self.has_short_year) = (number, !is_long),
            MONTH => self.month = number,
            _ => self.day = number,
        }
        Ok(field)
    }

    /// A date or a time without separators: `20240229`, `1605`, `160500.25`.
    fn run_together(&mut self, text: &str, filled: Fields) -> Parsed<Fields> {
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let pair = |at: usize| digits.get(at..at + 2).and_then(|it| it.parse().ok()).unwrap_or(0u8);
        if !rest.is_empty() {
            self.clock.micros = fraction_as_micros(rest)?;
        } else if filled & DATE != DATE && digits.len() >= 6 {
            let year_length = digits.len() - 4;
            self.year = leading_integer(&digits[..year_length])?.0;
            (self.month, self.day) = (pair(year_length).into(), pair(year_length + 2).into());
            self.has_short_year |= year_length == 2;
            return Ok(DATE);
        }
        require(filled & TIME == 0 && matches!(digits.len(), 4 | 6), Fault::Syntax)?;
        let [hours, minutes, seconds] = [0, 2, 4].map(|at| pair(at).into());
        self.clock = Clock { hours, minutes, seconds, ..self.clock };
        Ok(TIME)
    }

    fn time(&mut self, text: &str) -> Parsed<Fields> {
        require(self.announced.take() != Some(Keyword::JulianDayFollows), Fault::Syntax)?;
        self.clock = Clock::parse(text)?;
        if !self.is_time_only {
            self.time_of_day()?;
        }
        Ok(TIME)
    }

    fn offset(&mut self, text: &str) -> Parsed<Fields> {
        self.zone = Some(TimeZone::fixed(parse_offset(text)?));
        Ok(ZONE)
    }

    fn zone_name(&mut self, name: &str) -> Option<Fields> {
        self.zone = Some(TimeZone::from_name(name)?);
        self.has_zone_name = true;
        Some(ZONE)
    }

    fn word(
        &mut self,
        word: &str,
        session_zone: &TimeZone,
        now: Option<Timestamp>,
    ) -> Parsed<Fields> {
        let Some(keyword) = keyword(word) else {
            if session_zone.offset_called(word, 0).is_some() {
                self.own_abbreviation = Some(word.into());
                return Ok(ZONE);
            }
            let Some((zone, is_summer)) = TimeZone::from_abbreviation(word) else {
                return self.zone_name(word).ok_or(Fault::Syntax);
            };
            self.zone = Some(zone);
            return Ok(if is_summer { ZONE | SUMMER } else { ZONE });
        };
        let now = || now.unwrap_or_else(Timestamp::now);
        Ok(match keyword {
            Keyword::Noise => 0,
            Keyword::Meridiem(is_afternoon) => {
                self.is_afternoon = is_afternoon;
                MERIDIEM
            }
            Keyword::Era(is_before_christ) => {
                self.is_before_christ = is_before_christ;
                ERA
            }
            Keyword::SummerTime => {
                self.has_summer_word = true;
                SUMMER
            }
            Keyword::Midnight => {
                self.zone = Some(TimeZone::UTC);
                self.set_time(Time::MIDNIGHT) | ZONE
            }
            Keyword::Now => {
                let instant = now();
                let now = session_zone.reading_at(instant);
                self.zone = Some(TimeZone::fixed(session_zone.offset_at(instant)));
                let time = self.set_time(now.time().unwrap_or(Time::MIDNIGHT));
                time | if self.is_time_only { 0 } else { self.set_date(now.date().0.into()) | ZONE }
            }
            Keyword::JulianDayFollows | Keyword::TimeFollows => {
                let is_early =
                    keyword == Keyword::TimeFollows && !self.is_time_only && !self.has(DATE);
                require(!is_early && self.announced.replace(keyword).is_none(), Fault::Syntax)?;
                0
            }
            Keyword::Label => return Err(Fault::Syntax),
            _ if self.is_time_only => return Err(Fault::Syntax),
            Keyword::Weekday => WEEKDAY,
            Keyword::Day(from_today) => {
                self.set_date(i64::from(session_zone.reading_at(now()).date().0) + from_today)
            }
            Keyword::Epoch | Keyword::Infinity(_) => {
                self.special = Some(match keyword {
                    Keyword::Infinity(true) => Timestamp::NEG_INFINITY,
                    Keyword::Infinity(false) => Timestamp::INFINITY,
                    _ => Timestamp::UNIX_EPOCH,
                });
                DATE | TIME | ZONE
            }
            Keyword::Month(month) => {
                // In `8 January`, what was taken for the month is the day.
                let was_day = self.filled & (MONTH | DAY) == MONTH
                    && !self.has_month_name
                    && (1..=31).contains(&self.month);
                if was_day {
                    self.day = self.month;
                }
                (self.month, self.has_month_name) = (month, true);
                if was_day { DAY } else { MONTH }
            }
        })
    }

    fn julian_day(&mut self, day: i32) -> Fields {
        self.has_absolute_year = true;
        self.set_date(i64::from(day) + i64::from(Date::FIRST.0))
    }

    fn set_date(&mut self, days: i64) -> Fields {
        let date = CalendarDate::from_days(days);
        (self.year, self.month, self.day) = (date.year, date.month.into(), date.day.into());
        DATE
    }

    fn set_time(&mut self, time: Time) -> Fields {
        let clock = time.clock();
        let [hours, minutes, seconds] = [clock.hour, clock.minute, clock.second].map(i64::from);
        self.clock = Clock { hours, minutes, seconds, micros: clock.microsecond.into() };
        TIME
    }

    fn time_of_day(&self) -> Parsed<Time> {
        let micros =
            self.clock.total_micros().try_into().ok().filter(|_| self.clock.has_valid_fields());
        micros.and_then(Time::from_micros).ok_or(Fault::FieldOverflow)
    }

    /// Applies the era and the century, and checks the fields. Days since 2000, if all are there.
    fn settle_date(&mut self) -> Parsed<Option<i64>> {
        if self.has(YEAR) && !self.has_absolute_year {
            self.year = match self.year {
                year @ 1.. if self.is_before_christ => 1 - year,
                year @ 0..70 if self.has_short_year && !self.is_before_christ => year + 2000,
                year @ 70..100 if self.has_short_year => year + 1900,
                year @ 1.. => year,
                _ => return Err(Fault::FieldOverflow),
            };
        }
        let year = self.year;
        if let Some(day) = self.day_of_year {
            return Ok(Some(
                CalendarDate { year, month: 1, day: 1 }.to_days() + i64::from(day) - 1,
            ));
        }
        require(!self.has(MONTH) || (1..=12).contains(&self.month), Fault::MonthOrDayOverflow)?;
        require(!self.has(DAY) || (1..=31).contains(&self.day), Fault::MonthOrDayOverflow)?;
        if !self.has(DATE) {
            return Ok(None);
        }
        let (month, day) = (self.month as u8, self.day as u8);
        require(day <= days_in_month(year, month), Fault::FieldOverflow)?;
        Ok(Some(CalendarDate { year, month, day }.to_days()))
    }

    fn finish(mut self, ty: Type, session_zone: &TimeZone) -> Parsed<Value> {
        let wrap = |point: Timestamp| match ty {
            Type::Date => Value::Date(point.date()),
            Type::Timestamp(_) => Value::Timestamp(point),
            _ => Value::TimestampTz(point),
        };
        if let Some(special) = self.special {
            return Ok(wrap(special));
        }
        let days = self.settle_date()?;
        if self.has(MERIDIEM) {
            require(self.clock.hours <= 12, Fault::FieldOverflow)?;
            self.clock.hours = self.clock.hours % 12 + if self.is_afternoon { 12 } else { 0 };
        }
        let is_changing = self.zone.as_ref().is_some_and(|zone| zone.fixed_offset().is_none());
        let has_fixed_zone = self.has(ZONE) && !self.has_zone_name && !is_changing;
        let summer_applies = !self.has_summer_word || has_fixed_zone;
        if self.is_time_only {
            let time = self.time_of_day()?;
            let needs_date = self.has_zone_name && is_changing;
            let has_enough = self.has(TIME) && (days.is_some() || !needs_date);
            require(has_enough && summer_applies, Fault::Syntax)?;
            return Ok(Value::Time(time));
        }
        let days = days.filter(|_| summer_applies).ok_or(Fault::Syntax)?;
        if ty == Type::Date {
            return Date::from_days(days).map(Value::Date).ok_or(Fault::OutOfRange);
        }
        let mut micros = i128::from(days) * i128::from(MICROS_PER_DAY) + self.clock.total_micros();
        if let Type::TimestampTz(_) = ty {
            let seconds = micros.div_euclid(MICROS_PER_SECOND.into()) as i64;
            let called =
                self.own_abbreviation.and_then(|it| session_zone.offset_called(&it, seconds));
            let zone = self.zone.as_ref().unwrap_or(session_zone);
            let offset = called.unwrap_or_else(|| zone.offset_for_clock(seconds));
            let offset = offset + i32::from(self.has_summer_word) * 3600;
            micros -= i128::from(offset) * i128::from(MICROS_PER_SECOND);
        }
        micros.try_into().ok().and_then(Timestamp::from_micros).map(wrap).ok_or(Fault::OutOfRange)
    }
}
