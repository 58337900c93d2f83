//! The four operations and the remainder, with the result scales that PostgreSQL chooses.

use num_traits::ToPrimitive;

use super::rounding::Rounding;
use super::{MAX_SCALE, Numeric, POWERS_OF_TEN, shift_small};
use crate::{Result, SqlError};

/// An inexact result has about this many significant digits, or more.
const SIGNIFICANT_DIGITS: i64 = 16;
pub(super) const MAX_INEXACT_SCALE: u16 = 1000;

/// The scale of an inexact result whose first digit is expected near `10^magnitude`.
pub(super) fn inexact_scale(magnitude: i64, operands: &[&Numeric]) -> u16 {
    let least = operands.iter().filter_map(|operand| operand.scale()).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS - magnitude).max(least.into()).min(MAX_INEXACT_SCALE.into()) as u16
}

impl Numeric {
    #[inline]
    pub fn checked_add(&self, other: &Self) -> Result<Self> {
        if let Some((left, right, scale)) = self.aligned_small(other)
            && let Some(sum) = left.checked_add(right)
        {
            return Ok(Self::from_scaled(sum, scale));
        }
        self.add_slowly(other)
    }

    fn add_slowly(&self, other: &Self) -> Result<Self> {
        match (self.is_finite(), other.is_finite()) {
            (true, true) => {
                let (left, right, scale) = self.aligned_big(other);
                Self::checked(left + right, scale)
            }
            (true, false) => Ok(other.clone()),
            (false, true) => Ok(self.clone()),
            (false, false) => Ok(if self == other { self.clone() } else { Self::NAN }),
        }
    }

    #[inline]
    pub fn checked_sub(&self, other: &Self) -> Result<Self> {
        self.checked_add(&-other)
    }

    pub fn checked_mul(&self, other: &Self) -> Result<Self> {
        let (Some(left_scale), Some(right_scale)) = (self.scale(), other.scale()) else {
            let undefined = self.is_nan() || other.is_nan() || self.is_zero() || other.is_zero();
            let negative = self.is_negative() != other.is_negative();
            return Ok(if undefined { Self::NAN } else { Self::infinity(negative) });
        };
        let scale = left_scale + right_scale;
        if let (Some((left, _)), Some((right, _))) = (self.as_scaled(), other.as_scaled())
            && let Some(product) = left.checked_mul(right)
            && scale <= MAX_SCALE
        {
            return Ok(Self::from_scaled(product, scale));
        }
        let product = &*self.parts().0 * &*other.parts().0;
        match scale.checked_sub(MAX_SCALE) {
            None => Self::checked(product, scale),
            Some(excess) => {
                Self::checked(Rounding::Nearest.shift(&product, -i64::from(excess)), MAX_SCALE)
            }
        }
    }

    pub fn checked_div(&self, other: &Self) -> Result<Self> {
        let ((weight, first), (other_weight, other_first)) =
            (self.leading_group(), other.leading_group());
        let quotient_weight = weight - other_weight - i64::from(first <= other_first);
        self.divide(other, inexact_scale(quotient_weight * 4, &[self, other]), Rounding::Nearest)
    }

    /// SQL's `div`: the whole part of the quotient.
    pub fn div_trunc(&self, other: &Self) -> Result<Self> {
        self.divide(other, 0, Rounding::TowardZero)
    }

    /// The remainder has the sign of the dividend.
    pub fn checked_rem(&self, other: &Self) -> Result<Self> {
        if self.is_nan() || other.is_nan() {
            Ok(Self::NAN)
        } else if other.is_zero() {
            Err(SqlError::division_by_zero())
        } else if self.is_infinite() {
            Ok(Self::NAN)
        } else if other.is_infinite() {
            Ok(self.clone())
        } else if let Some((left, right, scale)) = self.aligned_small(other) {
            Ok(Self::from_scaled(left % right, scale))
        } else {
            let (left, right, scale) = self.aligned_big(other);
            Ok(Self::from_big(left % right, scale))
        }
    }

    fn divide(&self, other: &Self, scale: u16, rounding: Rounding) -> Result<Self> {
        if self.is_nan() || other.is_nan() || (self.is_infinite() && other.is_infinite()) {
            return Ok(Self::NAN);
        }
        if other.is_zero() {
            return Err(SqlError::division_by_zero());
        }
        let Some(own_scale) = self.scale() else {
            return Ok(Self::infinity(self.is_negative() != other.is_negative()));
        };
        let Some(other_scale) = other.scale() else { return Ok(Self::ZERO) };
        let shift = i64::from(scale) + i64::from(other_scale) - i64::from(own_scale);
        if let (Some((dividend, _)), Some((divisor, _))) = (self.as_scaled(), other.as_scaled())
            && let Some(dividend) = shift_small(dividend, shift.max(0) as u16)
            && let Some(divisor) = shift_small(divisor, (-shift).max(0) as u16)
        {
            return Ok(Self::from_scaled(rounding.divide(&dividend, &divisor), scale));
        }
        let dividend = rounding.shift(&self.parts().0, shift.max(0));
        let divisor = rounding.shift(&other.parts().0, (-shift).max(0));
        Self::checked(rounding.divide(&dividend, &divisor), scale)
    }

    /// The position and value of the first digit in base 10000, or zeros if there is none.
    /// PostgreSQL computes in that base, and its choice of scales shows it.
    pub(super) fn leading_group(&self) -> (i64, i64) {
        let (Some(magnitude), Some(scale)) = (self.magnitude(), self.scale()) else {
            return (0, 0);
        };
        let weight = magnitude.div_euclid(4);
        let dropped = weight * 4 + i64::from(scale);
        let group = match self.as_scaled() {
            Some((coefficient, _)) => {
                let power = POWERS_OF_TEN[dropped.unsigned_abs() as usize];
                (if dropped < 0 { coefficient * power } else { coefficient / power }) as i64
            }
            None => Rounding::TowardZero.shift(&self.parts().0, -dropped).to_i64().unwrap_or(0),
        };
        (weight, group.abs())
    }
}
