//! The byte forms of a numeric of any size.
//!
//! The key form is a class byte and then, for a finite number other than zero, the position of its
//! first digit in three bytes, its significant digits in pairs (each plus one), and a zero. After
//! the class, a negative number has every bit inverted. The stored form is the key form and the
//! scale in two bytes, so equal numbers lie side by side.

use super::{Form, MAX_SCALE, Numeric, POWERS_OF_TEN};
use crate::{Result, SqlError, SqlState};

const NEGATIVE_INFINITY: u8 = 1;
const NEGATIVE: u8 = 2;
const ZERO: u8 = 3;
const POSITIVE: u8 = 4;
const INFINITY: u8 = 5;
const NAN: u8 = 6;

/// The class and the position of the first digit.
const HEADER: usize = 4;
const POSITION_BIAS: i64 = 1 << 23;

const WIRE_POSITIVE: u16 = 0;
const WIRE_NEGATIVE: u16 = 0x4000;
const WIRE_NAN: u16 = 0xC000;
const WIRE_INFINITY: u16 = 0xD000;
const WIRE_NEGATIVE_INFINITY: u16 = 0xF000;
/// PostgreSQL sends this as the scale of an infinity, and reads none.
const WIRE_INFINITE_SCALE: u16 = 32;

/// The length of the key form that `bytes` begin with, once each is XORed with `mask`.
pub(crate) fn key_length(bytes: &[u8], mask: u8) -> Option<usize> {
    let end = match bytes.first()? ^ mask {
        POSITIVE => mask,
        NEGATIVE => !mask,
        _ => return Some(1),
    };
    Some(HEADER + memchr::memchr(end, bytes.get(HEADER..)?)? + 1)
}

impl Numeric {
    pub(crate) fn write_key(&self, out: &mut Vec<u8>) {
        let scale = match self.0 {
            Form::NegativeInfinity => return out.push(NEGATIVE_INFINITY),
            Form::Infinity => return out.push(INFINITY),
            Form::NaN => return out.push(NAN),
            _ if self.is_zero() => return out.push(ZERO),
            Form::Small(_, scale) | Form::Big(_, scale) => i64::from(scale),
        };
        let (class, mask) = if self.is_negative() { (NEGATIVE, 0xFF) } else { (POSITIVE, 0) };
        out.push(class);
        self.with_digits(|digits| {
            let position = (digits.len() as i64 - scale + POSITION_BIAS) as u32;
            out.extend(position.to_be_bytes()[1..].iter().map(|byte| byte ^ mask));
            let last = digits.iter().rposition(|&digit| digit != b'0').unwrap_or(0);
            out.extend(digits[..=last].chunks(2).map(|pair| {
                ((pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0') + 1) ^ mask
            }));
        });
        out.push(mask);
    }

    /// Without a scale, the number gets the least that shows all its digits.
    pub(crate) fn from_key(key: &[u8], scale: Option<u16>) -> Option<Self> {
        let (negative, position, pairs) = match *key {
            [NEGATIVE_INFINITY] => return Some(Self::NEG_INFINITY),
            [ZERO] => return Some(Self::from_scaled(0, scale.unwrap_or(0))),
            [INFINITY] => return Some(Self::INFINITY),
            [NAN] => return Some(Self::NAN),
            [POSITIVE, a, b, c, ref pairs @ .., 0] => (false, [0, a, b, c], pairs),
            [NEGATIVE, a, b, c, ref pairs @ .., 0xFF] => (true, [0, !a, !b, !c], pairs),
            _ => return None,
        };
        let pairs = pairs.iter().map(|&pair| if negative { !pair } else { pair }.wrapping_sub(1));
        if pairs.clone().any(|pair| pair > 99) {
            return None;
        }
        let padding = i64::from(pairs.clone().next_back()? % 10 == 0);
        let whole_digits = i64::from(u32::from_be_bytes(position)) - POSITION_BIAS;
        let places = pairs.len() as i64 * 2 - whole_digits;
        let scale = scale.or_else(|| (places - padding).max(0).try_into().ok())?;
        if scale > MAX_SCALE {
            return None;
        }
        let zeros = i64::from(scale) - places;
        if pairs.len() <= 9 && (-1..=19).contains(&zeros) {
            let digits = pairs.fold(0, |sum, pair| sum * 100 + i64::from(pair));
            let digits = if negative { -digits } else { digits };
            let coefficient = match usize::try_from(zeros) {
                Ok(zeros) => i128::from(digits) * POWERS_OF_TEN[zeros],
                Err(_) => (digits / 10).into(),
            };
            return Some(Self::from_scaled(coefficient, scale));
        }
        let digits: Vec<u8> = pairs.flat_map(|pair| [pair / 10, pair % 10]).collect();
        Self::from_digits(negative, &digits, zeros, scale).ok()
    }

    pub(crate) fn write_stored(&self, out: &mut Vec<u8>) {
        self.write_key(out);
        out.extend_from_slice(&self.scale().unwrap_or(0).to_be_bytes());
    }

    pub(crate) fn from_stored(stored: &[u8]) -> Option<Self> {
        let (key, scale) = stored.split_last_chunk()?;
        Self::from_key(key, Some(u16::from_be_bytes(*scale)))
    }

    /// The protocol's form: a count, a weight, a sign, a scale, and then digits in base 10000.
    pub(crate) fn write_binary(&self, out: &mut Vec<u8>) {
        let (sign, scale) = match self.0 {
            Form::NaN => (WIRE_NAN, 0),
            Form::Infinity => (WIRE_INFINITY, WIRE_INFINITE_SCALE),
            Form::NegativeInfinity => (WIRE_NEGATIVE_INFINITY, WIRE_INFINITE_SCALE),
            Form::Small(_, scale) | Form::Big(_, scale) => {
                (if self.is_negative() { WIRE_NEGATIVE } else { WIRE_POSITIVE }, scale)
            }
        };
        let mut put = |word: u16| out.extend_from_slice(&word.to_be_bytes());
        self.with_digits(|digits| {
            let Some(last) = digits.iter().rposition(|&digit| digit != b'0') else {
                return [0, 0, sign, scale].into_iter().for_each(put);
            };
            let magnitude = digits.len() as i64 - 1 - i64::from(scale);
            let padding = 3 - magnitude.rem_euclid(4) as usize;
            let groups = (padding + last + 1).div_ceil(4);
            [groups as u16, magnitude.div_euclid(4) as u16, sign, scale]
                .into_iter()
                .for_each(&mut put);
            let digit = |place: usize| {
                let digit = place.checked_sub(padding).and_then(|index| digits.get(index));
                digit.map_or(0, |digit| u16::from(digit - b'0'))
            };
            for group in 0..groups {
                put((0..4).fold(0, |sum, place| sum * 10 + digit(group * 4 + place)));
            }
        });
    }

    /// `next` yields the 16-bit words of the protocol's form.
    pub(crate) fn read_binary(mut next: impl FnMut() -> Result<u16>) -> Result<Self> {
        let invalid = |part: &str| {
            let message = format!("invalid {part} in external \"numeric\" value");
            SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
        };
        let (groups, weight, sign) = (next()?, next()? as i16, next()?);
        let special = match sign {
            WIRE_POSITIVE | WIRE_NEGATIVE => None,
            WIRE_NAN => Some(Self::NAN),
            WIRE_INFINITY => Some(Self::INFINITY),
            WIRE_NEGATIVE_INFINITY => Some(Self::NEG_INFINITY),
            _ => return Err(invalid("sign")),
        };
        let scale = next()?;
        if scale > MAX_SCALE {
            return Err(invalid("scale"));
        }
        let mut digits = Vec::new();
        for _ in 0..groups {
            let group = next()?;
            if group > 9999 {
                return Err(invalid("digit"));
            }
            digits.extend([1000, 100, 10, 1].map(|unit| (group / unit % 10) as u8));
        }
        let zeros = (i64::from(weight) + 1 - i64::from(groups)) * 4 + i64::from(scale);
        special.map_or_else(|| Self::from_digits(sign == WIRE_NEGATIVE, &digits, zeros, scale), Ok)
    }
}
