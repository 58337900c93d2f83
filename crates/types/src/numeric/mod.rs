//! `numeric`: exact decimals that remember how many digits follow their point.
//!
//! A finite number is `coefficient / 10^scale`. The coefficient is held inline whenever its
//! magnitude fits an `i128`, so everyday numbers never allocate. Comparison and hashing ignore the
//! scale: `1.0` equals `1.00`. NaN equals itself and follows infinity.

mod arithmetic;
mod forms;
mod powers;
mod rounding;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

pub(crate) use forms::key_length;

use crate::column::DECIMAL_NAN;
use crate::{Result, SqlError, Type};

const MAX_WHOLE_DIGITS: i64 = 131_072;
const MAX_SCALE: u16 = 16_383;

/// Every power of ten that fits an `i128`.
pub(crate) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone)]
pub struct Numeric(Form);

#[derive(Clone)]
enum Form {
    NegativeInfinity,
    /// Never `i128::MIN`, so that negation cannot overflow.
    Small(Packed, u16),
    /// Only what `Small` cannot hold.
    Big(Arc<BigInt>, u16),
    Infinity,
    NaN,
}

/// An `i128` that does not raise the alignment, and with it the size, of every `Value`.
#[derive(Clone, Copy)]
#[repr(Rust, packed(8))]
struct Packed(i128);

impl Numeric {
    pub const ZERO: Self = Self(Form::Small(Packed(0), 0));
    pub const ONE: Self = Self(Form::Small(Packed(1), 0));
    pub const NAN: Self = Self(Form::NaN);
    pub const INFINITY: Self = Self(Form::Infinity);
    pub const NEG_INFINITY: Self = Self(Form::NegativeInfinity);

    /// `coefficient / 10^scale`.
    #[inline]
    pub fn from_scaled(coefficient: i128, scale: u16) -> Self {
        if coefficient == i128::MIN {
            return Self::from_big(coefficient.into(), scale);
        }
        Self(Form::Small(Packed(coefficient), scale))
    }

    /// The coefficient and scale, if the number is finite and the coefficient fits.
    #[inline]
    pub fn as_scaled(&self) -> Option<(i128, u16)> {
        if let Form::Small(packed, scale) = self.0 { Some((packed.0, scale)) } else { None }
    }

    /// The number times `10^scale`, if that is a whole number that fits.
    #[inline]
    pub fn to_scaled(&self, scale: u16) -> Option<i128> {
        match self.as_scaled() {
            Some((coefficient, own)) if own == scale => Some(coefficient),
            Some((coefficient, own)) if own < scale => shift_small(coefficient, scale - own),
            _ => {
                let cut = self.trunc(scale.into());
                (cut == *self).then_some(cut.as_scaled()?.0)
            }
        }
    }

    /// From an element of a Decimal128 array, NaN included.
    #[inline]
    pub fn from_decimal(element: i128, scale: u16) -> Self {
        if element == DECIMAL_NAN { Self::NAN } else { Self::from_scaled(element, scale) }
    }

    /// To an element of a Decimal128 array, NaN included, if no digit is lost.
    #[inline]
    pub fn to_decimal(&self, scale: u16) -> Option<i128> {
        if self.is_nan() {
            return Some(DECIMAL_NAN);
        }
        self.to_scaled(scale).filter(|&element| element != DECIMAL_NAN)
    }

    /// Rounded; None if not finite or out of range.
    pub fn to_i64(&self) -> Option<i64> {
        self.round(0).ok()?.as_scaled()?.0.try_into().ok()
    }

    /// None unless finite.
    #[inline]
    pub fn scale(&self) -> Option<u16> {
        match self.0 {
            Form::Small(_, scale) | Form::Big(_, scale) => Some(scale),
            _ => None,
        }
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        matches!(self.0, Form::NaN)
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Form::Infinity | Form::NegativeInfinity)
    }

    pub fn is_finite(&self) -> bool {
        self.scale().is_some()
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.as_scaled(), Some((0, _)))
    }

    pub fn is_negative(&self) -> bool {
        match &self.0 {
            Form::NegativeInfinity => true,
            Form::Small(packed, _) => packed.0 < 0,
            Form::Big(coefficient, _) => coefficient.is_negative(),
            Form::Infinity | Form::NaN => false,
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    pub fn signum(&self) -> Self {
        if self.is_nan() { Self::NAN } else { Self::from(i64::from(self.sign())) }
    }

    fn sign(&self) -> i8 {
        if self.is_negative() { -1 } else { (!self.is_zero()).into() }
    }

    fn infinity(negative: bool) -> Self {
        if negative { Self::NEG_INFINITY } else { Self::INFINITY }
    }

    fn from_big(coefficient: BigInt, scale: u16) -> Self {
        match coefficient.to_i128() {
            Some(small) if small != i128::MIN => Self(Form::Small(Packed(small), scale)),
            _ => Self(Form::Big(Arc::new(coefficient), scale)),
        }
    }

    /// The big-endian integer in `unscaled`, divided by ten to the power of `scale`.
    pub fn from_twos_complement(unscaled: &[u8], scale: i32) -> Result<Self> {
        let is_too_long = unscaled.len() as i64 > MAX_WHOLE_DIGITS;
        if is_too_long || !(-MAX_WHOLE_DIGITS..=MAX_SCALE.into()).contains(&scale.into()) {
            return Err(overflow());
        }
        let coefficient = BigInt::from_signed_bytes_be(unscaled);
        match u16::try_from(scale) {
            Ok(scale) => Self::checked(coefficient, scale),
            Err(_) => Self::checked(coefficient * power_of_ten(scale.unsigned_abs()), 0),
        }
    }

    /// As `from_big`, for a result that may have more whole digits than the type allows.
    fn checked(coefficient: BigInt, scale: u16) -> Result<Self> {
        let most_digits = MAX_WHOLE_DIGITS + i64::from(scale);
        let surely_fits = coefficient.bits() as i64 <= most_digits * 3;
        if surely_fits || digit_count(&coefficient) <= most_digits {
            Ok(Self::from_big(coefficient, scale))
        } else {
            Err(overflow())
        }
    }

    /// The coefficient and scale of a finite number.
    fn parts(&self) -> (Cow<'_, BigInt>, u16) {
        match &self.0 {
            Form::Small(packed, scale) => (Cow::Owned({ packed.0 }.into()), *scale),
            Form::Big(coefficient, scale) => (Cow::Borrowed(&**coefficient), *scale),
            _ => (Cow::Owned(BigInt::ZERO), 0),
        }
    }

    /// The coefficients of two finite numbers at the greater of their scales.
    #[inline]
    fn aligned_small(&self, other: &Self) -> Option<(i128, i128, u16)> {
        let ((left, left_scale), (right, right_scale)) = (self.as_scaled()?, other.as_scaled()?);
        Some(match left_scale.cmp(&right_scale) {
            Ordering::Equal => (left, right, left_scale),
            Ordering::Less => (shift_small(left, right_scale - left_scale)?, right, right_scale),
            Ordering::Greater => (left, shift_small(right, left_scale - right_scale)?, left_scale),
        })
    }

    fn aligned_big(&self, other: &Self) -> (BigInt, BigInt, u16) {
        let ((left, left_scale), (right, right_scale)) = (self.parts(), other.parts());
        let scale = left_scale.max(right_scale);
        let widen =
            |coefficient: &BigInt, own: u16| coefficient * power_of_ten((scale - own).into());
        (widen(&left, left_scale), widen(&right, right_scale), scale)
    }

    /// About how long its text is, unless that is short. `1e100000` is not.
    pub(crate) fn excess_digits(&self) -> usize {
        match &self.0 {
            Form::Small(_, scale) => usize::from(*scale).saturating_sub(POWERS_OF_TEN.len()),
            Form::Big(coefficient, scale) => (coefficient.bits() as usize / 3).max((*scale).into()),
            _ => 0,
        }
    }

    /// The power of ten of the first digit, if the number is finite and not zero.
    pub(crate) fn magnitude(&self) -> Option<i64> {
        let (exponent, scale) = match &self.0 {
            Form::Small(packed, scale) => (packed.0.unsigned_abs().checked_ilog10()?.into(), scale),
            Form::Big(coefficient, scale) => (digit_count(coefficient) - 1, scale),
            _ => return None,
        };
        Some(exponent - i64::from(*scale))
    }

    fn rank(&self) -> u8 {
        match self.0 {
            Form::NegativeInfinity => 0,
            Form::Small(..) | Form::Big(..) => 1,
            Form::Infinity => 2,
            Form::NaN => 3,
        }
    }
}

fn overflow() -> SqlError {
    Type::Numeric(None).out_of_range()
}

/// `coefficient * 10^digits`, if it fits.
#[inline]
fn shift_small(coefficient: i128, digits: u16) -> Option<i128> {
    match POWERS_OF_TEN.get(usize::from(digits)) {
        Some(&power) => coefficient.checked_mul(power),
        None => (coefficient == 0).then_some(0),
    }
}

fn power_of_ten(exponent: u32) -> BigInt {
    match POWERS_OF_TEN.get(exponent as usize) {
        Some(&power) => power.into(),
        None => BigInt::from(10).pow(exponent),
    }
}

/// Of a number other than zero. The bit length leaves two candidates.
fn digit_count(number: &BigInt) -> i64 {
    let at_least = (number.bits().saturating_sub(1) as f64 * std::f64::consts::LOG10_2) as u32 + 1;
    i64::from(at_least) + i64::from(number.magnitude() >= power_of_ten(at_least).magnitude())
}

impl From<i64> for Numeric {
    #[inline]
    fn from(number: i64) -> Self {
        Self(Form::Small(Packed(number.into()), 0))
    }
}

impl From<i128> for Numeric {
    #[inline]
    fn from(number: i128) -> Self {
        Self::from_scaled(number, 0)
    }
}

impl std::ops::Neg for &Numeric {
    type Output = Numeric;

    fn neg(self) -> Numeric {
        Numeric(match &self.0 {
            Form::NegativeInfinity => Form::Infinity,
            Form::Small(packed, scale) => Form::Small(Packed(-packed.0), *scale),
            Form::Big(coefficient, scale) => Form::Big(Arc::new(-&**coefficient), *scale),
            Form::Infinity => Form::NegativeInfinity,
            Form::NaN => Form::NaN,
        })
    }
}

impl Ord for Numeric {
    fn cmp(&self, other: &Self) -> Ordering {
        if let Some((left, right, _)) = self.aligned_small(other) {
            return left.cmp(&right);
        }
        self.rank().cmp(&other.rank()).then_with(|| {
            let (left, right, _) = self.aligned_big(other);
            left.cmp(&right)
        })
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}

impl Hash for Numeric {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.trim_scale().0 {
            Form::Small(packed, scale) => (packed.0, scale).hash(state),
            Form::Big(coefficient, scale) => (coefficient, scale).hash(state),
            _ => self.rank().hash(state),
        }
    }
}
