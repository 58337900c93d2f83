//! `real` and `double precision` as text.

use std::fmt::LowerExp;
use std::str::FromStr;

use num_traits::Float;

use super::{invalid_input, split_sign, trim, write_integer};
use crate::{Result, SqlError, SqlState, Type};

pub(crate) trait SqlFloat: Float + FromStr + LowerExp + ryu::Float {
    /// The decimal digits that always survive a round trip.
    const DIGITS: i32;
}

impl SqlFloat for f32 {
    const DIGITS: i32 = f32::DIGITS as i32;
}

impl SqlFloat for f64 {
    const DIGITS: i32 = f64::DIGITS as i32;
}

#[inline]
pub(crate) fn parse_float<F: SqlFloat>(text: &str, ty: Type) -> Result<F> {
    match text.parse::<F>() {
        Ok(number) if number.is_normal() => Ok(number),
        _ => parse_unusual(text, ty),
    }
}

fn parse_unusual<F: SqlFloat>(text: &str, ty: Type) -> Result<F> {
    let trimmed = trim(text);
    let (number, has_nonzero_digit) = match trimmed.parse::<F>() {
        Ok(number) => {
            let mut mantissa = trimmed.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
            (number, mantissa.any(|byte| matches!(byte, b'1'..=b'9')))
        }
        Err(_) => parse_hexadecimal(trimmed).ok_or_else(|| invalid_input(ty, text))?,
    };
    if has_nonzero_digit && (number.is_zero() || number.is_infinite()) {
        let message = format!("\"{trimmed}\" is out of range for type {ty}");
        return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    Ok(number)
}

/// C's notation, such as `0x1.8p3`, with up to 32 digits. Also tells whether any is not zero.
fn parse_hexadecimal<F: SqlFloat>(text: &str) -> Option<(F, bool)> {
    let (negative, [b'0', b'x' | b'X', rest @ ..]) = split_sign(text.as_bytes()) else {
        return None;
    };
    let rest = str::from_utf8(rest).ok()?;
    let (mantissa, exponent) = rest.split_once(['p', 'P']).unwrap_or((rest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = Some([whole, fraction].concat()).filter(|digits| !digits.starts_with('+'))?;
    let digits = u128::from_str_radix(&digits, 16).ok()?;
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    // In two steps, since the power alone may be out of range while the product is not.
    let exponent = exponent.clamp(-2000, 2000) as i32;
    let magnitude = digits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    Some((F::from(if negative { -magnitude } else { magnitude })?, digits != 0))
}

/// `digits * 10^exponent`, where `digits` does not end in zero.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// From what `ryu` or `{:e}` wrote for a positive number.
    fn read(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = whole.bytes().chain(fraction.bytes());
        let mut digits = all.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        let mut exponent = exponent.parse().unwrap_or(0) - fraction.len() as i32;
        while digits > 0 && digits.is_multiple_of(10) {
            digits /= 10;
            exponent += 1;
        }
        Self { digits, exponent }
    }

    /// The fewest digits that lie strictly nearer to the number than to any other float.
    /// PostgreSQL does not trust a reader to break a tie in its favour, as `ryu` does.
    fn shortest<F: SqlFloat>(number: F) -> Self {
        let shortest = Self::read(ryu::Buffer::new().format_finite(number));
        if !shortest.is_halfway_from(number) {
            return shortest;
        }
        let longer =
            (shortest.digits.ilog10() as usize..17).map(|places| format!("{number:.places$e}"));
        let reading_back = longer.filter(|text| text.parse::<F>().is_ok_and(|read| read == number));
        let mut candidates = reading_back.map(|text| Self::read(&text));
        candidates.find(|candidate| !candidate.is_halfway_from(number)).unwrap_or(shortest)
    }

    /// Whether this is the midpoint between the number and one of its neighbours.
    fn is_halfway_from<F: SqlFloat>(self, number: F) -> bool {
        let (mantissa, twos, _) = number.integer_decode();
        let own_twos = self.digits.trailing_zeros();
        let Ok(fives) = u32::try_from(self.exponent) else { return false };
        let odd = 5u64.checked_pow(fives).and_then(|it| it.checked_mul(self.digits >> own_twos));
        i64::from(own_twos + fives) == i64::from(twos) - 1
            && odd.is_some_and(|odd| odd.abs_diff(2 * mantissa) == 1)
    }

    /// As C's `%g` does: in scientific notation if very small, or of more than `width` digits.
    fn write(self, width: i32, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits).as_bytes();
        let magnitude = self.exponent + digits.len() as i32 - 1;
        let is_scientific = !(-4..width).contains(&magnitude);
        let whole_digits = if is_scientific { 1 } else { magnitude + 1 };
        let (whole, fraction) = digits.split_at(digits.len().min(whole_digits.max(0) as usize));
        out.extend_from_slice(whole);
        out.resize(out.len() + whole_digits.max(1) as usize - whole.len(), b'0');
        if !fraction.is_empty() {
            out.push(b'.');
            out.resize(out.len() + (-whole_digits).max(0) as usize, b'0');
            out.extend_from_slice(fraction);
        }
        if is_scientific {
            out.extend_from_slice(if magnitude < 0 { b"e-" } else { b"e+" });
            if magnitude.abs() < 10 {
                out.push(b'0');
            }
            write_integer(magnitude.abs(), out);
        }
    }
}

pub(super) fn write<F: SqlFloat>(number: F, extra_digits: i8, out: &mut Vec<u8>) {
    if number.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if number.is_sign_negative() {
        out.push(b'-');
    }
    if number.is_infinite() {
        out.extend_from_slice(b"Infinity");
    } else if number.is_zero() {
        out.push(b'0');
    } else if extra_digits > 0 {
        Decimal::shortest(number.abs()).write(F::DIGITS, out);
    } else {
        let width = (F::DIGITS + i32::from(extra_digits)).max(1);
        Decimal::read(&format!("{:.*e}", width as usize - 1, number.abs())).write(width, out);
    }
}
