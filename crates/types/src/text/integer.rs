//! Integers as text, and the pieces of their grammar that numerics share.

use super::{invalid_input, trim};
use crate::{Result, SqlError, SqlState, Type, Value};

#[inline]
pub(super) fn parse(text: &str, ty: Type) -> Result<Value> {
    match parse_plain(text.as_bytes()).and_then(|number| Value::integer(ty, number)) {
        Some(value) => Ok(value),
        None => parse_any(text, ty),
    }
}

/// Reads at most 18 digits, which cannot overflow.
#[inline]
fn parse_plain(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |sum, byte| {
        byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'))
    })?;
    Some(if negative { -magnitude } else { magnitude })
}

fn parse_any(text: &str, ty: Type) -> Result<Value> {
    let (negative, unsigned) = split_sign(trim(text).as_bytes());
    let (radix, mut rest) = split_radix(unsigned);
    let length = rest.len();
    let out_of_range = || {
        let message = format!("value \"{text}\" is out of range for type {ty}");
        SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
    };
    // Overflow by the last digit alone is noticed only if nothing else is wrong.
    let limit = (1i128 << (ty.wire_size() * 8 - 1)) / i128::from(radix);
    let magnitude = take_digits(&mut rest, radix)
        .try_fold(0, |sum, digit| {
            (sum <= limit).then(|| sum * i128::from(radix) + i128::from(digit))
        })
        .ok_or_else(out_of_range)?;
    if length == 0 || !rest.is_empty() {
        return Err(invalid_input(ty, text));
    }
    let number = i64::try_from(if negative { -magnitude } else { magnitude }).ok();
    number.and_then(|number| Value::integer(ty, number)).ok_or_else(out_of_range)
}

/// Whether the text begins with a minus sign, and what follows any sign.
#[inline]
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// The radix, and what follows a prefix such as `0x` or `0x_`.
pub(crate) fn split_radix(text: &[u8]) -> (u32, &[u8]) {
    let (radix, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        _ => return (10, text),
    };
    (radix, digits.strip_prefix(b"_").unwrap_or(digits))
}

/// Takes the leading digits off `text`, and single underscores between them.
pub(crate) fn take_digits(text: &mut &[u8], radix: u32) -> impl Iterator<Item = u8> {
    let mut is_first = true;
    std::iter::from_fn(move || {
        let (&byte, rest) = match *text {
            [b'_', rest @ ..] if !is_first => rest.split_first()?,
            all => all.split_first()?,
        };
        let digit = char::from(byte).to_digit(radix)?;
        (*text, is_first) = (rest, false);
        Some(digit as u8)
    })
}
