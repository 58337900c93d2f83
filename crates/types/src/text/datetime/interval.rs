//! Reading intervals: in words (`2 hours ago`), as SQL has them (`1-2 3 4:05`), or in ISO 8601.

use super::tokens::{Clock, Keyword, Shape, Token, fraction, keyword, leading_integer, tokenize};
use super::{Fault, Parsed, require};
use crate::temporal::DAYS_PER_MONTH;
use crate::temporal::interval_limit::{DAY, HOUR, MINUTE, MONTH, SECOND, YEAR};
use crate::{Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::{IntervalLimit, IntervalOutput};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
    Decade,
    Century,
    Millennium,
}

impl Unit {
    /// Only the first ten letters count.
    fn named(word: &str) -> Option<Self> {
        Some(match word.get(..10).unwrap_or(word) {
            "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Self::Microsecond,
            "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Self::Millisecond,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Second,
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Minute,
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Hour,
            "d" | "day" | "days" => Self::Day,
            "w" | "week" | "weeks" => Self::Week,
            "mon" | "mons" | "month" | "months" => Self::Month,
            "y" | "yr" | "yrs" | "year" | "years" => Self::Year,
            "dec" | "decs" | "decade" | "decades" => Self::Decade,
            "c" | "cent" | "century" | "centuries" => Self::Century,
            "mil" | "mils" | "millennium" | "millennia" => Self::Millennium,
            _ => return None,
        })
    }

    fn last_of(limit: IntervalLimit) -> Self {
        match limit.last_field() {
            YEAR => Self::Year,
            MONTH => Self::Month,
            DAY => Self::Day,
            HOUR => Self::Hour,
            MINUTE => Self::Minute,
            _ => Self::Second,
        }
    }

    /// The set of this unit alone. No unit may be given twice.
    fn alone(self) -> u16 {
        1 << self as u16
    }

    /// The set of this unit and all smaller ones.
    fn and_smaller(self) -> u16 {
        self.alone() * 2 - 1
    }
}

/// A number cut at its point. Both parts carry its sign.
#[derive(Clone, Copy)]
struct Quantity {
    whole: i64,
    fraction: f64,
}

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self { whole, fraction: 0.0 }
    }
}

#[derive(Default)]
struct Total {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

pub(super) fn parse(text: &str, limit: IntervalLimit, style: IntervalOutput) -> Parsed<Interval> {
    match tokenize(text, 256).and_then(|tokens| parse_words(&tokens, limit, style)) {
        Err(Fault::Syntax) => parse_iso(text),
        other => other,
    }
}

/// Reads from the end, so that a unit is known before its number.
fn parse_words(tokens: &[Token], limit: IntervalLimit, style: IntervalOutput) -> Parsed<Interval> {
    let is_all_negative = style == IntervalOutput::SqlStandard && has_lone_minus(tokens);
    let (mut total, mut given) = (Total::default(), 0);
    let (mut unit, mut awaits_number) = (Some(Unit::last_of(limit)), false);
    let (mut is_ago, mut infinity) = (false, None);
    for (from_end, Token { shape, text }) in tokens.iter().rev().enumerate() {
        let units = if *shape == Shape::Word {
            require(!awaits_number, Fault::Syntax)?;
            unit = Unit::named(text);
            match keyword(text) {
                _ if unit.is_some() => awaits_number = true,
                None if text == "ago" && from_end == 0 => is_ago = true,
                Some(Keyword::Infinity(negative)) if from_end == 0 => infinity = Some(negative),
                Some(Keyword::Noise) => unit = Some(Unit::last_of(limit)),
                _ => return Err(Fault::Syntax),
            }
            0
        } else if let Some(micros) = clock_micros(*shape, text, limit)? {
            let micros = if is_all_negative { -micros.abs() } else { micros };
            (total.micros, unit, awaits_number) = (micros, Some(Unit::Day), false);
            Unit::Hour.and_smaller()
        } else {
            let (mut quantity, is_months) = parse_quantity(text)?;
            if is_all_negative && *shape != Shape::Signed {
                quantity = Quantity { whole: -quantity.whole, fraction: -quantity.fraction };
            }
            let own = if is_months { Unit::Month } else { unit.ok_or(Fault::Syntax)? };
            total.add(quantity, own)?;
            (unit, awaits_number) = (Some(if own == Unit::Hour { Unit::Day } else { own }), false);
            let has_subseconds = own == Unit::Second && quantity.fraction != 0.0;
            if has_subseconds { own.and_smaller() } else { own.alone() }
        };
        require(given & units == 0, Fault::Syntax)?;
        given |= units;
    }
    require(!awaits_number && (given == 0) == infinity.is_some(), Fault::Syntax)?;
    if is_ago {
        total = total.negated().ok_or(Fault::FieldOverflow)?;
    }
    infinity.map_or_else(|| total.finish(), |negative| Ok(Interval::infinity(negative)))
}

/// Whether the first token is negative and no other has a sign.
fn has_lone_minus(tokens: &[Token]) -> bool {
    tokens.split_first().is_some_and(|(first, rest)| {
        first.text.starts_with('-') && !rest.iter().any(|it| it.text.starts_with(['+', '-']))
    })
}

/// The length of a token such as `4:05` or `-4:05:06`; None if it is of another kind.
fn clock_micros(shape: Shape, text: &str, limit: IntervalLimit) -> Parsed<Option<i64>> {
    let length = |text: &str| {
        let lacks_hours = limit.fields == MINUTE | SECOND && text.matches(':').count() == 1;
        let clock =
            if lacks_hours { Clock::parse(&format!("0:{text}")) } else { Clock::parse(text) };
        i64::try_from(clock?.total_micros()).map_err(|_| Fault::FieldOverflow)
    };
    Ok(match shape {
        Shape::Clock => Some(length(text)?),
        Shape::Signed => {
            length(&text[1..]).ok().map(|it| if text.starts_with('-') { -it } else { it })
        }
        _ => None,
    })
}

/// A number, or years and months such as `1-2`, which come back as months and `true`.
fn parse_quantity(text: &str) -> Parsed<(Quantity, bool)> {
    let (whole, rest) = leading_integer::<i64>(text)?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let Some(months) = rest.strip_prefix('-') else {
        return Ok((Quantity { whole, fraction: fraction(rest)? * f64::from(sign) }, false));
    };
    let (months, rest) = leading_integer::<i32>(months)?;
    require((0..12).contains(&months), Fault::FieldOverflow)?;
    require(rest.is_empty(), Fault::Syntax)?;
    let all = whole.checked_mul(12).and_then(|it| it.checked_add((months * sign).into()));
    Ok((all.ok_or(Fault::FieldOverflow)?.into(), true))
}

/// `P1Y2M3DT4H5M6S`, `P0001-02-03T04:05:06` or `P00010203T040506`.
fn parse_iso(text: &str) -> Parsed<Interval> {
    let body = text.strip_prefix('P').filter(|body| !body.is_empty()).ok_or(Fault::Syntax)?;
    let mut total = Total::default();
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    total.add_iso_part(date, true)?;
    total.add_iso_part(time, false)?;
    total.finish()
}

/// Takes a decimal number off the text. It may have an exponent.
fn take_iso_number(text: &mut &str) -> Parsed<Quantity> {
    require(!text.starts_with('+'), Fault::Syntax)?;
    let is_part = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let longest = text.bytes().take(256).take_while(is_part).count();
    let prefix = |length: usize| Some((text[..length].parse::<f64>().ok()?, length));
    let (number, length) = (1..=longest).rev().find_map(prefix).ok_or(Fault::Syntax)?;
    require(number.is_finite(), Fault::Syntax)?;
    require(number.abs() <= 1e15, Fault::FieldOverflow)?;
    *text = &text[length..];
    Ok(Quantity { whole: number as i64, fraction: number.fract() })
}

impl Total {
    /// What stands before the `T`, or after it.
    fn add_iso_part(&mut self, part: &str, is_date: bool) -> Parsed<()> {
        let (mut rest, mut is_first) = (part, true);
        while !rest.is_empty() {
            let quantity = take_iso_number(&mut rest)?;
            let unit = match (is_date, rest.as_bytes().first()) {
                (true, Some(b'Y')) => Unit::Year,
                (true, Some(b'M')) => Unit::Month,
                (true, Some(b'W')) => Unit::Week,
                (true, Some(b'D')) => Unit::Day,
                (false, Some(b'H')) => Unit::Hour,
                (false, Some(b'M')) => Unit::Minute,
                (false, Some(b'S')) => Unit::Second,
                _ if is_first => return self.add_iso_by_position(part, is_date),
                _ => return Err(Fault::Syntax),
            };
            self.add(quantity, unit)?;
            (rest, is_first) = (&rest[1..], false);
        }
        Ok(())
    }

    fn add_iso_by_position(&mut self, mut part: &str, is_date: bool) -> Parsed<()> {
        let (units, separator, width, fraction_unit) = if is_date {
            ([Unit::Year, Unit::Month, Unit::Day], '-', 8, Unit::Day)
        } else {
            ([Unit::Hour, Unit::Minute, Unit::Second], ':', 6, Unit::Microsecond)
        };
        let digits = part.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
        for unit in units {
            let quantity @ Quantity { whole, .. } = take_iso_number(&mut part)?;
            if unit == units[0] && digits == width && part.is_empty() {
                for (count, unit) in
                    [whole / 10_000, whole / 100 % 100, whole % 100].iter().zip(units)
                {
                    self.add((*count).into(), unit)?;
                }
                return self.add(Quantity { whole: 0, ..quantity }, fraction_unit);
            }
            require(
                unit != units[0] || part.is_empty() || part.starts_with(separator),
                Fault::Syntax,
            )?;
            self.add(quantity, unit)?;
            if part.is_empty() {
                return Ok(());
            }
            part = part.strip_prefix(separator).ok_or(Fault::Syntax)?;
        }
        Err(Fault::Syntax)
    }

    fn add(&mut self, quantity: Quantity, unit: Unit) -> Parsed<()> {
        let added = match unit {
            Unit::Microsecond => self.add_micros(quantity, 1),
            Unit::Millisecond => self.add_micros(quantity, 1000),
            Unit::Second => self.add_micros(quantity, MICROS_PER_SECOND),
            Unit::Minute => self.add_micros(quantity, MICROS_PER_MINUTE),
            Unit::Hour => self.add_micros(quantity, MICROS_PER_HOUR),
            Unit::Day => self.add_days(quantity, 1),
            Unit::Week => self.add_days(quantity, 7),
            Unit::Month => accumulate(&mut self.months, quantity.whole, 1)
                .and_then(|()| self.add_days(Quantity { whole: 0, ..quantity }, DAYS_PER_MONTH)),
            Unit::Year => self.add_years(quantity, 1),
            Unit::Decade => self.add_years(quantity, 10),
            Unit::Century => self.add_years(quantity, 100),
            Unit::Millennium => self.add_years(quantity, 1000),
        };
        added.ok_or(Fault::FieldOverflow)
    }

    /// Half a microsecond is dropped.
    fn add_micros(&mut self, quantity: Quantity, each: i64) -> Option<()> {
        let part = quantity.fraction * each as f64;
        let rounded = if part.fract().abs() > 0.5 { part.round() } else { part.trunc() };
        let with_whole = self.micros.checked_add(quantity.whole.checked_mul(each)?)?;
        self.micros = with_whole.checked_add(rounded as i64)?;
        Some(())
    }

    fn add_days(&mut self, quantity: Quantity, each: i32) -> Option<()> {
        let part = quantity.fraction * f64::from(each);
        accumulate(&mut self.days, quantity.whole, each)?;
        accumulate(&mut self.days, part as i64, 1)?;
        self.add_micros(Quantity { whole: 0, fraction: part.fract() }, MICROS_PER_DAY)
    }

    /// A fraction of a year is rounded to months.
    fn add_years(&mut self, quantity: Quantity, each: i32) -> Option<()> {
        accumulate(&mut self.years, quantity.whole, each)?;
        let months = (quantity.fraction * f64::from(each) * 12.0).round_ties_even();
        accumulate(&mut self.months, months as i64, 1)
    }

    fn negated(self) -> Option<Self> {
        Some(Self {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
        })
    }

    fn finish(self) -> Parsed<Interval> {
        let months = i64::from(self.years) * 12 + i64::from(self.months);
        let months = months.try_into().map_err(|_| Fault::OutOfRange)?;
        Ok(Interval { months, days: self.days, micros: self.micros })
    }
}

fn accumulate(field: &mut i32, count: i64, each: i32) -> Option<()> {
    *field = field.checked_add(i32::try_from(count).ok()?.checked_mul(each)?)?;
    Some(())
}
