//! The templates for dates, times and intervals.

use super::{Case, take_literal};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    /// The two words that the field chooses between.
    Era([&'static str; 2]),
    HalfOfDay([&'static str; 2]),
    Century,
    /// With the number of last digits that are shown; four means all.
    Year(u8),
    IsoYear(u8),
    YearWithComma,
    Quarter,
    Month,
    MonthName,
    ShortMonthName,
    RomanMonth,
    WeekOfYear,
    IsoWeek,
    WeekOfMonth,
    DayOfYear,
    IsoDayOfYear,
    DayOfMonth,
    Weekday,
    IsoWeekday,
    WeekdayName,
    ShortWeekdayName,
    JulianDay,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    /// So many digits of the second's fraction.
    Fraction(u8),
    ZoneName,
    ZoneOffset,
    ZoneHours,
    ZoneMinutes,
    /// From here on, spaces in the input count.
    Exact,
}

use Field::*;

const ERAS: Field = Era(["AD", "BC"]);
const DOTTED_ERAS: Field = Era(["A.D.", "B.C."]);
const HALVES: Field = HalfOfDay(["AM", "PM"]);
const DOTTED_HALVES: Field = HalfOfDay(["A.M.", "P.M."]);

/// A pattern comes before any other that it begins with.
const PATTERNS: &[(&str, Field)] = &[
    ("YYYY", Year(4)),
    ("MM", Month),
    ("DDD", DayOfYear),
    ("DD", DayOfMonth),
    ("HH24", Hour24),
    ("MI", Minute),
    ("SSSSS", SecondOfDay),
    ("SSSS", SecondOfDay),
    ("SS", Second),
    ("A.D.", DOTTED_ERAS),
    ("A.M.", DOTTED_HALVES),
    ("AD", ERAS),
    ("AM", HALVES),
    ("B.C.", DOTTED_ERAS),
    ("BC", ERAS),
    ("CC", Century),
    ("DAY", WeekdayName),
    ("DY", ShortWeekdayName),
    ("D", Weekday),
    ("FF1", Fraction(1)),
    ("FF2", Fraction(2)),
    ("FF3", Fraction(3)),
    ("FF4", Fraction(4)),
    ("FF5", Fraction(5)),
    ("FF6", Fraction(6)),
    ("FX", Exact),
    ("HH12", Hour12),
    ("HH", Hour12),
    ("IDDD", IsoDayOfYear),
    ("ID", IsoWeekday),
    ("IW", IsoWeek),
    ("IYYY", IsoYear(4)),
    ("IYY", IsoYear(3)),
    ("IY", IsoYear(2)),
    ("I", IsoYear(1)),
    ("J", JulianDay),
    ("MONTH", MonthName),
    ("MON", ShortMonthName),
    ("MS", Millisecond),
    ("OF", ZoneOffset),
    ("P.M.", DOTTED_HALVES),
    ("PM", HALVES),
    ("Q", Quarter),
    ("RM", RomanMonth),
    ("TZH", ZoneHours),
    ("TZM", ZoneMinutes),
    ("TZ", ZoneName),
    ("US", Microsecond),
    ("WW", WeekOfYear),
    ("W", WeekOfMonth),
    ("Y,YYY", YearWithComma),
    ("YYY", Year(3)),
    ("YY", Year(2)),
    ("Y", Year(1)),
];

const CAPITALIZED: [(&str, Field); 4] =
    [("Day", WeekdayName), ("Dy", ShortWeekdayName), ("Month", MonthName), ("Mon", ShortMonthName)];

#[derive(Clone, Copy)]
pub(super) struct Pattern<'a> {
    pub field: Field,
    pub spelling: &'a str,
    pub case: Case,
    /// `FM`: no padding.
    pub is_compact: bool,
    /// `TM`.
    pub is_translated: bool,
    /// `TH` or `th`.
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Pattern(Pattern<'a>),
    /// A space or a mark of punctuation outside quotes.
    Separator(char),
    Literal(char),
}

pub(super) fn is_separator(character: char) -> bool {
    character.is_ascii_punctuation() || is_space(character)
}

pub(super) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

pub(super) fn parse(mut template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::with_capacity(template.len().min(32));
    while !template.is_empty() {
        let is_compact = take(&mut template, "FM").is_some();
        let is_translated = !is_compact && take(&mut template, "TM").is_some();
        let Some((length, field, case)) = leading_pattern(template) else {
            template = take_literal(template, |character, is_quoted| {
                pieces.push(match !is_quoted && is_separator(character) {
                    true => Piece::Separator(character),
                    false => Piece::Literal(character),
                });
            });
            continue;
        };
        let spelling;
        (spelling, template) = template.split_at(length);
        let ordinal = take(&mut template, "TH");
        if ordinal.is_none() {
            template = template.strip_prefix("SP").unwrap_or(template);
        }
        let pattern = Pattern { field, spelling, case, is_compact, is_translated, ordinal };
        pieces.push(Piece::Pattern(pattern));
    }
    pieces
}

fn take(template: &mut &str, modifier: &str) -> Option<Case> {
    let case = Case::of_prefix(template, modifier)?;
    *template = &template[modifier.len()..];
    Some(case)
}

fn leading_pattern(template: &str) -> Option<(usize, Field, Case)> {
    let first = template.bytes().next().filter(u8::is_ascii_alphabetic)?.to_ascii_uppercase();
    if let Some(&(name, field)) = CAPITALIZED.iter().find(|(name, _)| template.starts_with(name)) {
        return Some((name.len(), field, Case::Capitalized));
    }
    let mut candidates = PATTERNS.iter().filter(|(name, _)| name.as_bytes()[0] == first);
    candidates
        .find_map(|&(name, field)| Some((name.len(), field, Case::of_prefix(template, name)?)))
}
