//! Changing the scale of a number. Ties round away from zero.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::Signed;

use super::{Form, MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, POWERS_OF_TEN, power_of_ten, shift_small};
use crate::Result;

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Nearest,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    pub(super) fn divide<N: Integer + Signed>(self, dividend: &N, divisor: &N) -> N {
        let (quotient, remainder) = dividend.div_rem(divisor);
        let negative = dividend.is_negative() != divisor.is_negative();
        let away_from_zero = !remainder.is_zero()
            && match self {
                Self::Nearest => remainder.abs() >= divisor.abs() - remainder.abs(),
                Self::TowardZero => false,
                Self::Down => negative,
                Self::Up => !negative,
            };
        match (away_from_zero, negative) {
            (false, _) => quotient,
            (true, false) => quotient + N::one(),
            (true, true) => quotient - N::one(),
        }
    }

    /// `number * 10^digits`, where `digits` may be negative.
    pub(super) fn shift(self, number: &BigInt, digits: i64) -> BigInt {
        let power = power_of_ten(digits.unsigned_abs() as u32);
        if digits >= 0 { number * power } else { self.divide(number, &power) }
    }
}

impl Numeric {
    /// To `scale` digits after the point; a negative scale rounds to tens, hundreds and so on.
    #[inline]
    pub fn round(&self, scale: i32) -> Result<Self> {
        self.rescale(scale, Rounding::Nearest)
    }

    pub fn trunc(&self, scale: i32) -> Self {
        // Cutting digits off never adds a whole digit, so this cannot fail.
        self.rescale(scale, Rounding::TowardZero).unwrap_or(Self::NAN)
    }

    pub fn ceil(&self) -> Result<Self> {
        self.rescale(0, Rounding::Up)
    }

    pub fn floor(&self) -> Result<Self> {
        self.rescale(0, Rounding::Down)
    }

    /// The same number without the zeros that end its fraction.
    pub fn trim_scale(&self) -> Self {
        match self.0 {
            Form::Small(packed, mut scale) => {
                let mut coefficient = packed.0;
                while scale > 0 && coefficient & 1 == 0 && coefficient % 10 == 0 {
                    coefficient /= 10;
                    scale -= 1;
                }
                Self::from_scaled(coefficient, scale)
            }
            Form::Big(_, scale) if scale > 0 => {
                let zeros = self.with_digits(|digits| {
                    digits.iter().rev().take_while(|&&digit| digit == b'0').count()
                });
                self.trunc((i32::from(scale) - zeros as i32).max(0))
            }
            _ => self.clone(),
        }
    }

    fn rescale(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        let Some(own_scale) = self.scale().filter(|&own| i32::from(own) != scale) else {
            return Ok(self.clone());
        };
        let scale = i64::from(scale).clamp(-MAX_WHOLE_DIGITS - 1, MAX_SCALE.into());
        let added_digits = scale - i64::from(own_scale);
        if let (Some((coefficient, _)), Ok(scale)) = (self.as_scaled(), u16::try_from(scale)) {
            let small = match u16::try_from(added_digits) {
                Ok(digits) => shift_small(coefficient, digits),
                Err(_) => POWERS_OF_TEN
                    .get(-added_digits as usize)
                    .map(|power| rounding.divide(&coefficient, power)),
            };
            if let Some(small) = small {
                return Ok(Self::from_scaled(small, scale));
            }
        }
        let rounded = rounding.shift(&self.parts().0, added_digits);
        match u16::try_from(scale) {
            Ok(scale) => Self::checked(rounded, scale),
            Err(_) => Self::checked(rounding.shift(&rounded, -scale), 0),
        }
    }
}
