//! Numeric settings, with their units of time and memory.

use std::ops::RangeInclusive;

use bennu_types::{Result, SqlError, SqlState};

use super::setting::invalid;

/// The unit in which a setting is kept.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unit {
    None,
    Milliseconds,
    Kilobytes,
}

impl Unit {
    /// Each suffix with its size in this unit, smallest first.
    fn multiples(self) -> &'static [(&'static str, f64)] {
        match self {
            Unit::None => &[],
            Unit::Milliseconds => &[
                ("us", 0.001),
                ("ms", 1.0),
                ("s", 1000.0),
                ("min", 60_000.0),
                ("h", 3_600_000.0),
                ("d", 86_400_000.0),
            ],
            Unit::Kilobytes => &[
                ("B", 1.0 / 1024.0),
                ("kB", 1.0),
                ("MB", 1024.0),
                ("GB", 1_048_576.0),
                ("TB", 1_073_741_824.0),
            ],
        }
    }

    /// Prints a value in the largest unit that divides it.
    pub fn show(self, value: i32) -> String {
        let number = f64::from(value);
        match self.multiples().iter().rfind(|(_, size)| value > 0 && number % size == 0.0) {
            Some((suffix, size)) => format!("{}{suffix}", number / size),
            None => value.to_string(),
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Unit::None => "",
            Unit::Milliseconds => " ms",
            Unit::Kilobytes => " kB",
        }
    }

    fn bad_suffix(self, name: &str, text: &str) -> SqlError {
        let Some(((last, _), others)) = self.multiples().split_last() else {
            return invalid(name, text);
        };
        let others: String = others.iter().map(|(suffix, _)| format!("\"{suffix}\", ")).collect();
        invalid(name, text)
            .with_hint(format!("Valid units for this parameter are {others}and \"{last}\"."))
    }
}

pub(super) fn integer(
    name: &str,
    text: &str,
    unit: Unit,
    range: &RangeInclusive<i32>,
) -> Result<i32> {
    let (number, suffix) = leading_number(text.trim()).ok_or_else(|| invalid(name, text))?;
    let size = match suffix.trim_start() {
        "" => 1.0,
        suffix => match unit.multiples().iter().find(|(known, _)| *known == suffix) {
            Some((_, size)) => *size,
            None => return Err(unit.bad_suffix(name, text)),
        },
    };
    let value = i32::try_from((number * size).round_ties_even() as i64)
        .map_err(|_| invalid(name, text).with_hint("Value exceeds integer range."))?;
    if !range.contains(&value) {
        let unit = unit.label();
        let bounds = format!("{}{unit} .. {}{unit}", range.start(), range.end());
        return Err(out_of_range(name, &format!("{value}{unit}"), &bounds));
    }
    Ok(value)
}

/// Checks a cost factor and returns what SHOW will print.
pub(super) fn cost(name: &str, text: &str) -> Result<String> {
    match text.trim().parse::<f64>() {
        Ok(value) if value.is_finite() && value >= 0.0 => Ok(value.to_string()),
        Ok(value) if !value.is_nan() => {
            Err(out_of_range(name, &value.to_string(), "0 .. 1.79769e+308"))
        }
        _ => Err(invalid(name, text)),
    }
}

/// Splits off a number as C writes it: decimal with a fraction and exponent, octal or hexadecimal.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    if let Some(digits) = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        let end = digits.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(digits.len());
        return Some((i64::from_str_radix(&digits[..end], 16).ok()? as f64, &digits[end..]));
    }
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
    let (number, suffix) = text.split_at(end.unwrap_or(text.len()));
    if number.starts_with('0') && number.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some((i64::from_str_radix(number, 8).ok()? as f64, suffix));
    }
    Some((number.parse().ok()?, suffix))
}

fn out_of_range(name: &str, value: &str, bounds: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_PARAMETER_VALUE,
        format!("{value} is outside the valid range for parameter \"{name}\" ({bounds})"),
    )
}
