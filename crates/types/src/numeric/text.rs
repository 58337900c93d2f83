//! Numerics as text, and to and from floats, which go by way of their digits.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigInt;

use super::{Form, MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, overflow, power_of_ten, shift_small};
use crate::text::{invalid_input, parse_float, split_radix, split_sign, take_digits, trim};
use crate::{Result, SqlError, Type};

impl Numeric {
    /// With 15 significant digits, all that a `double precision` is sure to have kept.
    pub fn from_f64(number: f64) -> Self {
        Self::from_float(number, f64::DIGITS)
    }

    pub fn from_f32(number: f32) -> Self {
        Self::from_float(number.into(), f32::DIGITS)
    }

    fn from_float(number: f64, digits: u32) -> Self {
        let text = format!("{number:.*e}", digits as usize - 1);
        text.parse().map_or(Self::NAN, |number: Self| number.trim_scale())
    }

    pub fn to_f64(&self) -> Result<f64> {
        // Both operands are exact as floats, so their quotient is correctly rounded.
        if let Some((coefficient, scale @ 0..=18)) = self.as_scaled()
            && coefficient.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
        {
            return Ok(coefficient as i64 as f64 / 10i64.pow(scale.into()) as f64);
        }
        parse_float(&self.to_string(), Type::Float8)
    }

    pub fn to_f32(&self) -> Result<f32> {
        parse_float(&self.to_string(), Type::Float4)
    }

    /// The nearest float, or an infinity or zero beyond their range.
    pub(super) fn approximate(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Shows `read` the ASCII digits of the coefficient's magnitude.
    pub(super) fn with_digits<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        match self.as_scaled().map(|(coefficient, _)| coefficient.unsigned_abs()) {
            Some(wide) => match u64::try_from(wide) {
                Ok(narrow) => read(itoa::Buffer::new().format(narrow).as_bytes()),
                Err(_) => read(itoa::Buffer::new().format(wide).as_bytes()),
            },
            None => read(self.parts().0.magnitude().to_string().as_bytes()),
        }
    }

    /// The number whose coefficient is `digits` (each from 0 to 9) and then `zeros` zeros.
    /// A negative count drops digits.
    pub(super) fn from_digits(
        negative: bool,
        digits: &[u8],
        zeros: i64,
        scale: u16,
    ) -> Result<Self> {
        let kept = (digits.len() as i64 + zeros.min(0)).max(0) as usize;
        let Some(first) = digits[..kept].iter().position(|&digit| digit != 0) else {
            return Ok(Self::from_scaled(0, scale));
        };
        let (digits, zeros) = (&digits[first..kept], zeros.max(0));
        let length = digits.len() as i64 + zeros;
        if length - i64::from(scale) > MAX_WHOLE_DIGITS {
            return Err(overflow());
        }
        let magnitude = if length <= 38 {
            let small = digits.iter().fold(0, |sum, &digit| sum * 10 + i128::from(digit));
            Self::from_scaled(shift_small(small, zeros as u16).ok_or_else(overflow)?, scale)
        } else {
            let big = BigInt::from_radix_be(num_bigint::Sign::Plus, digits, 10);
            Self::from_big(big.ok_or_else(overflow)? * power_of_ten(zeros as u32), scale)
        };
        Ok(if negative { -&magnitude } else { magnitude })
    }

    pub(crate) fn write_text(&self, out: &mut Vec<u8>) {
        let scale = match self.0 {
            Form::NaN => return out.extend_from_slice(b"NaN"),
            Form::Infinity => return out.extend_from_slice(b"Infinity"),
            Form::NegativeInfinity => return out.extend_from_slice(b"-Infinity"),
            Form::Small(_, scale) | Form::Big(_, scale) => usize::from(scale),
        };
        if self.is_negative() {
            out.push(b'-');
        }
        self.with_digits(|digits| {
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
            out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
            if scale > 0 {
                out.push(b'.');
                out.resize(out.len() + scale - fraction.len(), b'0');
                out.extend_from_slice(fraction);
            }
        });
    }

    /// Reads at most 18 digits, with a minus sign and a point at most.
    #[inline]
    fn parse_plain(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if unsigned.len() > 18 || !unsigned.first()?.is_ascii_digit() {
            return None;
        }
        let (mut coefficient, mut scale) = (0i64, None);
        for (index, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => coefficient = coefficient * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some((unsigned.len() - index - 1) as u16),
                _ => return None,
            }
        }
        let signed = if unsigned.len() < text.len() { -coefficient } else { coefficient };
        Some(Self::from_scaled(signed.into(), scale.unwrap_or(0)))
    }

    fn parse_any(text: &str) -> Result<Self> {
        let invalid = || invalid_input(Type::Numeric(None), text);
        let trimmed = trim(text).as_bytes();
        let (negative, unsigned) = split_sign(trimmed);
        if trimmed.eq_ignore_ascii_case(b"nan") {
            return Ok(Self::NAN);
        }
        if unsigned.eq_ignore_ascii_case(b"inf") || unsigned.eq_ignore_ascii_case(b"infinity") {
            return Ok(Self::infinity(negative));
        }
        let (radix, mut rest) = split_radix(unsigned);
        let mut digits: Vec<u8> = take_digits(&mut rest, radix).collect();
        if radix != 10 {
            if digits.is_empty() || !rest.is_empty() {
                return Err(invalid());
            }
            let sign = if negative { num_bigint::Sign::Minus } else { num_bigint::Sign::Plus };
            let number = BigInt::from_radix_be(sign, &digits, radix).ok_or_else(invalid)?;
            let surely_too_long = number.bits() as i64 > MAX_WHOLE_DIGITS * 4;
            return if surely_too_long { Err(overflow()) } else { Self::checked(number, 0) };
        }
        let whole_digits = digits.len();
        if let [b'.', fraction @ ..] = rest {
            rest = fraction;
            digits.extend(take_digits(&mut rest, 10));
        }
        if digits.is_empty() {
            return Err(invalid());
        }
        let mut places = (digits.len() - whole_digits) as i64;
        if let [b'e' | b'E', signed @ ..] = rest
            && let (negative, unsigned @ [b'0'..=b'9', ..]) = split_sign(signed)
        {
            rest = unsigned;
            let exponent = take_digits(&mut rest, 10)
                .fold(0i64, |sum, digit| sum.saturating_mul(10).saturating_add(digit.into()));
            if exponent > i64::from(i32::MAX / 2) {
                return Err(overflow());
            }
            places += if negative { exponent } else { -exponent };
        }
        if !rest.is_empty() {
            return Err(invalid());
        }
        let scale = places.max(0);
        if scale > MAX_SCALE.into() {
            return Err(overflow());
        }
        Self::from_digits(negative, &digits, scale - places, scale as u16)
    }
}

impl FromStr for Numeric {
    type Err = SqlError;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        Self::parse_plain(text.as_bytes()).map_or_else(|| Self::parse_any(text), Ok)
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
