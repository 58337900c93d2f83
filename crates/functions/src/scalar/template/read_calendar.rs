//! The first half of `to_date` and `to_timestamp`: finding the fields in the text.
//!
//! Reading is lenient. Spaces around fields are skipped, any separator matches any other, a
//! literal stands for any one character, and text after the last pattern is ignored.

use bennu_types::{Result, SqlError, SqlState, TimeZone};

use super::calendar::Field::{self, *};
use super::calendar::{MONTHS, Pattern, Piece, WEEKDAYS, is_separator, is_space, parse};
use super::resolve_calendar::{Convention, Fields};

const FIXED_WIDTH_HINT: &str =
    "If your source string is not fixed-width, try using the \"FM\" modifier.";

/// From December back, so that a numeral comes before those that it begins with.
const ROMAN_MONTHS: [&str; 12] =
    ["xii", "xi", "x", "ix", "viii", "vii", "vi", "v", "iv", "iii", "ii", "i"];

/// The most letters in a zone's abbreviation.
const ABBREVIATION_LETTERS: usize = 10;

pub(super) fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

pub(super) fn read(text: &str, template: &str) -> Result<Fields> {
    let pieces = parse(template);
    let mut input = Input { text, rest: text, surplus: 0 };
    let (mut fields, mut is_exact) = (Fields::default(), false);
    for (position, piece) in pieces.iter().enumerate() {
        if input.rest.is_empty() {
            break;
        }
        is_exact |= matches!(piece, Piece::Pattern(Pattern { field: Exact, .. }));
        if !is_exact && (position == 0 || matches!(piece, Piece::Pattern(_))) {
            input.skip_spaces();
        }
        match piece {
            Piece::Separator(_) if !is_exact => match input.rest.starts_with(is_separator) {
                true => input.skip(1),
                false => input.surplus -= 1,
            },
            Piece::Literal(_) if !is_exact && input.surplus > 0 => input.surplus -= 1,
            Piece::Separator(_) | Piece::Literal(_) => input.skip(1),
            Piece::Pattern(pattern) => {
                let runs_on = pieces.get(position + 1).is_some_and(begins_with_digit);
                let has_fixed_width = runs_on && !pattern.is_compact && pattern.ordinal.is_none();
                Reader { input: &mut input, pattern, has_fixed_width }.read(&mut fields)?;
                if !is_exact {
                    input.surplus = 0;
                    input.skip_spaces();
                }
            }
        }
    }
    Ok(fields)
}

fn begins_with_digit(piece: &Piece) -> bool {
    match piece {
        Piece::Pattern(pattern) => !is_word(pattern.field),
        Piece::Separator(character) | Piece::Literal(character) => character.is_ascii_digit(),
    }
}

fn is_word(field: Field) -> bool {
    matches!(field, Era(_) | HalfOfDay(_) | MonthName | ShortMonthName | RomanMonth | Exact)
        || matches!(field, WeekdayName | ShortWeekdayName | ZoneName | ZoneOffset | ZoneHours)
}

fn convention(field: Field) -> Option<Convention> {
    match field {
        IsoYear(_) | IsoWeek | IsoDayOfYear | IsoWeekday => Some(Convention::IsoWeeks),
        Year(_) | YearWithComma | Month | MonthName | ShortMonthName | RomanMonth | WeekOfYear
        | WeekOfMonth | DayOfYear | DayOfMonth | Weekday => Some(Convention::Gregorian),
        _ => None,
    }
}

struct Input<'a> {
    text: &'a str,
    rest: &'a str,
    /// How many more characters than the template has were skipped since the last field.
    surplus: isize,
}

impl Input<'_> {
    fn skip(&mut self, characters: usize) {
        let mut rest = self.rest.chars();
        rest.by_ref().take(characters).for_each(drop);
        self.rest = rest.as_str();
    }

    fn skip_spaces(&mut self) {
        let rest = self.rest.trim_start_matches(is_space);
        self.surplus += (self.rest.len() - rest.len()) as isize;
        self.rest = rest;
    }
}

/// The length of the signed integer at the front, or 0.
fn integer_length(text: &str) -> usize {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    match digits.bytes().take_while(u8::is_ascii_digit).count() {
        0 => 0,
        count => text.len() - digits.len() + count,
    }
}

/// Reads one pattern.
struct Reader<'a, 'b> {
    input: &'b mut Input<'a>,
    pattern: &'b Pattern<'b>,
    has_fixed_width: bool,
}

impl Reader<'_, '_> {
    fn read(&mut self, fields: &mut Fields) -> Result<()> {
        let field = self.pattern.field;
        if let Some(wanted) = convention(field)
            && *fields.convention.get_or_insert(wanted) != wanted
        {
            return Err(invalid("invalid combination of date conventions").with_hint(
                "Do not mix Gregorian and ISO week date conventions in a formatting template.",
            ));
        }
        fields.has_12_hours |= matches!(field, HalfOfDay(_) | Hour12);
        let width = self.pattern.spelling.len();
        let (slot, value) = match field {
            Exact => return Ok(()),
            ZoneName | ZoneOffset | ZoneHours => return self.zone(fields),
            Era(words) => (&mut fields.before_christ, self.word(words)?),
            HalfOfDay(words) => (&mut fields.afternoon, self.word(words)?),
            MonthName => (&mut fields.month, self.word(MONTHS)? + 1),
            ShortMonthName => (&mut fields.month, self.word(MONTHS.map(|name| &name[..3]))? + 1),
            RomanMonth => (&mut fields.month, 12 - self.word(ROMAN_MONTHS)?),
            WeekdayName => (&mut fields.weekday, self.word(WEEKDAYS)? + 1),
            ShortWeekdayName => {
                (&mut fields.weekday, self.word(WEEKDAYS.map(|name| &name[..3]))? + 1)
            }
            Weekday => (&mut fields.weekday, self.integer(1)?.0),
            IsoWeekday => match self.integer(1)?.0 {
                7.. => (&mut fields.weekday, 1),
                day => (&mut fields.weekday, day + 1),
            },
            Year(digits) | IsoYear(digits) => {
                fields.year_digits = digits;
                let (year, length) = self.integer(width)?;
                (&mut fields.year, if digits < 4 && length < 4 { nearest_year(year) } else { year })
            }
            YearWithComma => {
                fields.year_digits = 4;
                (&mut fields.year, self.year_with_comma()?)
            }
            Millisecond => (&mut fields.millisecond, self.fraction(3, 3)?),
            Microsecond => (&mut fields.microsecond, self.fraction(6, 6)?),
            Fraction(digits) => {
                fields.precision = Some(digits);
                (&mut fields.microsecond, self.fraction(digits.into(), 6)?)
            }
            ZoneMinutes => {
                fields.zone_sign.get_or_insert(1);
                (&mut fields.zone_minutes, self.integer(2)?.0)
            }
            Quarter => (&mut 0, self.integer(width)?.0),
            Century => (&mut fields.century, self.integer(width)?.0),
            Month => (&mut fields.month, self.integer(width)?.0),
            WeekOfYear | IsoWeek => (&mut fields.week_of_year, self.integer(width)?.0),
            WeekOfMonth => (&mut fields.week_of_month, self.integer(width)?.0),
            DayOfYear | IsoDayOfYear => (&mut fields.day_of_year, self.integer(3)?.0),
            DayOfMonth => (&mut fields.day, self.integer(width)?.0),
            JulianDay => (&mut fields.julian_day, self.integer(width)?.0),
            Hour12 | Hour24 => (&mut fields.hour, self.integer(2)?.0),
            Minute => (&mut fields.minute, self.integer(width)?.0),
            Second => (&mut fields.second, self.integer(width)?.0),
            SecondOfDay => (&mut fields.second_of_day, self.integer(width)?.0),
        };
        if self.pattern.ordinal.is_some() && !is_word(field) {
            self.input.skip(2);
        }
        self.set(slot, value)
    }

    fn set(&self, slot: &mut i64, value: i64) -> Result<()> {
        if *slot != 0 && *slot != value {
            let name = self.pattern.spelling;
            return Err(invalid(format!(
                "conflicting values for \"{name}\" field in formatting string"
            ))
            .with_detail("This value contradicts a previous setting for the same field type."));
        }
        *slot = value;
        Ok(())
    }

    fn bad_value(&self, value: &str, detail: impl Into<String>) -> SqlError {
        invalid(format!("invalid value \"{value}\" for \"{}\"", self.pattern.spelling))
            .with_detail(detail)
    }

    /// The place of the first word that the input begins with.
    fn word<const COUNT: usize>(&mut self, words: [&str; COUNT]) -> Result<i64> {
        let rest = self.input.rest;
        let begins =
            |word: &&str| rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        let place = words.iter().position(begins).ok_or_else(|| {
            let detail = "The given value did not match any of the allowed values for this field.";
            self.bad_value(rest.split(is_space).next().unwrap_or(rest), detail)
        })?;
        self.input.rest = &rest[words[place].len()..];
        Ok(place as i64)
    }

    /// An integer, and how many characters it took.
    fn integer(&mut self, width: usize) -> Result<(i64, usize)> {
        let (name, rest) = (self.pattern.spelling, self.input.rest.trim_start_matches(is_space));
        let field = &rest[..rest.floor_char_boundary(width)];
        let length = integer_length(if self.has_fixed_width { field } else { rest });
        let needs = format_args!("Field requires {width} characters, but only");
        if self.has_fixed_width && rest.len() < width {
            return Err(invalid(format!(
                "source string too short for \"{name}\" formatting field"
            ))
            .with_detail(format!("{needs} {} remain.", rest.len()))
            .with_hint(FIXED_WIDTH_HINT));
        }
        if length == 0 {
            return Err(self.bad_value(field, "Value must be an integer."));
        }
        if self.has_fixed_width && length < width {
            let detail = format!("{needs} {length} could be parsed.");
            return Err(self.bad_value(field, detail).with_hint(FIXED_WIDTH_HINT));
        }
        let value: i32 = rest[..length].parse().map_err(|_| {
            self.out_of_range().with_detail(format!(
                "Value must be in the range {} to {}.",
                i32::MIN,
                i32::MAX
            ))
        })?;
        let taken = self.input.rest.len() - rest.len() + length;
        self.input.rest = &rest[length..];
        Ok((value.into(), taken))
    }

    fn out_of_range(&self) -> SqlError {
        let name = self.pattern.spelling;
        let message = format!("value for \"{name}\" in source string is out of range");
        SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
    }

    /// Digits after a decimal point, in units of the given place.
    fn fraction(&mut self, width: usize, place: usize) -> Result<i64> {
        let (digits, length) = self.integer(width)?;
        Ok(digits * 10_i64.pow(place.saturating_sub(length) as u32))
    }

    fn year_with_comma(&mut self) -> Result<i64> {
        let text = self.input.rest;
        let malformed = || invalid(format!("invalid value \"{text}\" for \"Y,YYY\""));
        let (thousands, rest) = text.split_at(integer_length(text));
        let rest =
            rest.strip_prefix(',').filter(|_| !thousands.is_empty()).ok_or_else(malformed)?;
        let (years, rest) = rest.split_at(integer_length(rest).min(3));
        let years: i32 = years.parse().map_err(|_| malformed())?;
        self.input.rest = rest;
        let year =
            thousands.parse().ok().and_then(|it: i32| it.checked_mul(1000)?.checked_add(years));
        year.map(i64::from).ok_or_else(|| self.out_of_range())
    }

    fn zone(&mut self, fields: &mut Fields) -> Result<()> {
        let Input { text, rest, surplus } = *self.input;
        let letters = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        if self.pattern.field == ZoneName && letters > 0 {
            let abbreviated = |length| {
                let word = rest[..length].to_ascii_lowercase();
                Some((TimeZone::from_abbreviation(&word)?.0, length))
            };
            let longest = (1..=letters.min(ABBREVIATION_LETTERS)).rev().find_map(abbreviated);
            let (zone, length) = longest
                .ok_or_else(|| self.bad_value(rest, "Time zone abbreviation is not recognized."))?;
            (fields.zone, fields.zone_sign, self.input.rest) = (Some(zone), None, &rest[length..]);
            return Ok(());
        }
        // A minus sign may have been taken for a separator that the template did not ask for.
        let is_west = match rest.strip_prefix(['+', '-', ' ']) {
            Some(unsigned) => std::mem::replace(&mut self.input.rest, unsigned).starts_with('-'),
            None => surplus > 0 && text[..text.len() - rest.len()].ends_with('-'),
        };
        fields.zone_sign = Some(if is_west { -1 } else { 1 });
        let hours = self.integer(2)?.0;
        self.set(&mut fields.zone_hours, hours)?;
        if self.pattern.field != ZoneHours && self.input.rest.starts_with(':') {
            self.input.skip(1);
            let minutes = self.integer(2)?.0;
            self.set(&mut fields.zone_minutes, minutes)?;
        }
        Ok(())
    }
}

/// Of the years that end in these digits, the one nearest to 2020.
fn nearest_year(digits: i64) -> i64 {
    digits
        + match digits {
            ..70 | 100..520 => 2000,
            70..100 => 1900,
            520..1000 => 1000,
            _ => 0,
        }
}
