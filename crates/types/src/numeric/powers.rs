//! Roots, logarithms and powers.
//!
//! The scale of each result is the one that PostgreSQL picks from an estimate of its size. The
//! digits come from binary fixed-point series with enough guard bits to round correctly.

use std::f64::consts::{LN_2, LN_10, LOG2_10, LOG10_E};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::arithmetic::{MAX_INEXACT_SCALE, inexact_scale};
use super::rounding::Rounding;
use super::{MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, overflow, power_of_ten};
use crate::{Result, SqlError, SqlState};

const GUARD_BITS: u64 = 96;
/// `exp` overflows from here on, and is zero below the negative of it.
const MAX_EXPONENT: f64 = 6000.0;
/// A whole power of at most this many bits is computed exactly, so that ties round as they should.
const MAX_EXACT_POWER_BITS: u64 = 1 << 14;

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        self.sqrt_to_scale(inexact_scale(self.leading_group().0 * 2 + 1, &[self]))
    }

    /// Rounded to a given scale, as a standard deviation is to that of its variance.
    pub fn sqrt_to_scale(&self, scale: u16) -> Result<Self> {
        if self.is_negative() {
            return Err(power_error("cannot take square root of a negative number"));
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let (coefficient, own_scale) = self.parts();
        let shift = 2 * (i64::from(scale) + 1) - i64::from(own_scale);
        let with_extra_digit = Rounding::TowardZero.shift(&coefficient, shift).sqrt();
        Ok(Self::from_big(Rounding::Nearest.shift(&with_extra_digit, -1), scale))
    }

    pub fn exp(&self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(if self.is_negative() { Self::ZERO } else { self.clone() });
        }
        let estimate = self.approximate();
        if estimate >= MAX_EXPONENT {
            return Err(overflow());
        }
        let magnitude = (estimate.max(-MAX_EXPONENT) * LOG10_E) as i64;
        let scale = inexact_scale(magnitude, &[self]);
        if estimate <= -MAX_EXPONENT {
            return Ok(Self::from_scaled(0, scale));
        }
        let point = FixedPoint::with_digits(magnitude.max(0) + i64::from(scale));
        point.to_numeric(&point.exp(&point.of(self)), scale)
    }

    pub fn ln(&self) -> Result<Self> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = inexact_scale(self.ln_magnitude(), &[self]);
        let point = FixedPoint::with_digits(scale.into());
        point.to_numeric(&point.ln(self), scale)
    }

    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        let negative_first = !(self.is_finite() && base.is_finite()) && self.is_negative();
        if negative_first { self } else { base }.check_logarithm()?;
        self.check_logarithm()?;
        match (self.is_finite(), base.is_finite()) {
            (false, false) => return Ok(Self::NAN),
            (true, false) => return Ok(Self::ZERO),
            (false, true) => return Ok(Self::INFINITY),
            (true, true) if *base == Self::ONE => return Err(SqlError::division_by_zero()),
            (true, true) => {}
        }
        // Each zero after the point costs two more digits of both series, which would take minutes.
        if base.ln_magnitude() < -i64::from(MAX_INEXACT_SCALE) {
            let message =
                format!("the base of a logarithm is within 1e-{MAX_INEXACT_SCALE} of one");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let magnitude = self.ln_magnitude() - base.ln_magnitude();
        let scale = inexact_scale(magnitude, &[self, base]);
        let lost_digits = (-base.ln_magnitude()).max(0) + magnitude.max(0);
        let point = FixedPoint::with_digits(i64::from(scale) + lost_digits);
        point.to_numeric(&point.divide(&point.ln(self), &point.ln(base)), scale)
    }

    pub fn power(&self, exponent: &Self) -> Result<Self> {
        if self.is_nan() || exponent.is_nan() {
            let is_one = *self == Self::ONE || exponent.is_zero();
            return Ok(if is_one { Self::ONE } else { Self::NAN });
        }
        if self.is_zero() && exponent.is_negative() {
            return Err(power_error("zero raised to a negative power is undefined"));
        }
        let whole = exponent.trunc(0);
        let is_whole = whole == *exponent;
        if self.is_negative() && !is_whole {
            return Err(power_error(
                "a negative number raised to a non-integer power yields a complex result",
            ));
        }
        let result = if self.is_finite() && exponent.is_finite() {
            let small = whole.to_i64().and_then(|whole| i32::try_from(whole).ok());
            self.abs().finite_power(exponent, small.filter(|_| is_whole))?
        } else if exponent.is_zero() || self.abs() == Self::ONE {
            Self::ONE
        } else if (self.abs() > Self::ONE) == exponent.is_negative() {
            Self::ZERO
        } else {
            Self::INFINITY
        };
        Ok(if self.is_negative() && whole.parts().0.is_odd() { -&result } else { result })
    }

    /// Of a base that is not negative. `whole` is the exponent, if it is an `integer`.
    fn finite_power(&self, exponent: &Self, whole: Option<i32>) -> Result<Self> {
        if self.is_zero() {
            let operands = [self, exponent];
            let scale = inexact_scale(0, if whole.is_some() { &operands } else { &[] });
            return Self::from(i64::from(exponent.is_zero())).round(scale.into());
        }
        // A large exponent magnifies the error of the logarithm.
        let exponent_digits = exponent.magnitude().unwrap_or(0).max(0);
        let estimate = self.log10_of_power(exponent);
        let (least, most) = match whole {
            Some(_) => (-f64::from(MAX_INEXACT_SCALE) - 1.0, MAX_WHOLE_DIGITS as f64),
            None => (-MAX_EXPONENT * LOG10_E, MAX_EXPONENT * LOG10_E),
        };
        if estimate > most {
            return Err(overflow());
        }
        if estimate < least {
            return Ok(Self::from_scaled(0, MAX_INEXACT_SCALE));
        }
        // PostgreSQL's estimate of a fractional power has eight digits, which decides the scale
        // when the result is a power of ten.
        let is_near_whole = whole.is_none() && (estimate - estimate.round()).abs() < 1e-3;
        let rough = is_near_whole.then(|| self.rough_log10_of_power(exponent)).flatten();
        let scale = inexact_scale(rough.unwrap_or(estimate) as i64, &[self, exponent]);
        if *self == Self::ONE {
            return self.round(scale.into());
        }
        let digits = (estimate as i64).max(0) + i64::from(scale) + exponent_digits;
        match whole {
            Some(whole) => self.whole_power(whole, digits, scale),
            None => {
                let point = FixedPoint::with_digits(digits);
                point.to_numeric(&point.exp(&point.times(&point.ln(self), exponent)), scale)
            }
        }
    }

    /// By repeated squaring, carrying `digits` significant digits.
    fn whole_power(&self, exponent: i32, digits: i64, scale: u16) -> Result<Self> {
        let (coefficient, own_scale) = self.parts();
        let (mut above, mut below) = (coefficient.into_owned(), power_of_ten(own_scale.into()));
        if exponent < 0 {
            std::mem::swap(&mut above, &mut below);
        }
        let count = exponent.unsigned_abs();
        if above.bits().max(below.bits()) * u64::from(count) <= MAX_EXACT_POWER_BITS {
            let scaled = above.pow(count) * power_of_ten(scale.into());
            return Self::checked(Rounding::Nearest.divide(&scaled, &below.pow(count)), scale);
        }
        let point = FixedPoint::with_digits(digits);
        let base = point.divide(&above, &below);
        let mut result = point.one();
        for bit in (0..u32::BITS - count.leading_zeros()).rev() {
            result = point.multiply(&result, &result);
            if count >> bit & 1 == 1 {
                result = point.multiply(&result, &base);
            }
        }
        point.to_numeric(&result, scale)
    }

    fn check_logarithm(&self) -> Result<()> {
        let what = match self.sign() {
            0 => "zero",
            -1 => "a negative number",
            _ => return Ok(()),
        };
        let message = format!("cannot take logarithm of {what}");
        Err(SqlError::new(SqlState::INVALID_ARGUMENT_FOR_LOGARITHM, message))
    }

    /// A positive number as `mantissa * 10^magnitude`, which works beyond the range of a float.
    fn scientific(&self) -> (f64, i64) {
        let mantissa = self.with_digits(|digits| {
            let leading = digits.iter().take(17).rev();
            leading.fold(0.0, |rest, digit| rest / 10.0 + f64::from(digit - b'0'))
        });
        (mantissa, self.magnitude().unwrap_or(0))
    }

    /// How far the number is from one, if no further than a tenth.
    fn offset_from_one(&self) -> Option<Self> {
        self.checked_sub(&Self::ONE).ok().filter(|offset| offset.abs() <= Self::from_scaled(1, 1))
    }

    /// Roughly the power of ten of the first digit of the logarithm.
    fn ln_magnitude(&self) -> i64 {
        if let Some(offset) = self.offset_from_one() {
            return offset.magnitude().unwrap_or(0);
        }
        let (mantissa, magnitude) = self.scientific();
        (mantissa.ln() + magnitude as f64 * LN_10).abs().log10() as i64
    }

    fn rough_log10_of_power(&self, exponent: &Self) -> Option<f64> {
        let scale = u16::try_from(8 - self.ln_magnitude()).ok().filter(|&it| it <= MAX_SCALE)?;
        let point = FixedPoint::with_digits(scale.into());
        let logarithm = point.to_numeric(&point.ln(self), scale).ok()?;
        let product = logarithm.checked_mul(exponent).ok()?.round(scale.into()).ok()?;
        Some(product.approximate() * LOG10_E)
    }

    fn log10_of_power(&self, exponent: &Self) -> f64 {
        match self.offset_from_one() {
            // The offset may be too small for a float while its product with the exponent is not.
            Some(offset) if offset.magnitude().is_none_or(|magnitude| magnitude < -20) => {
                let product = offset.checked_mul(exponent);
                product.map_or(0.0, |product| product.approximate() * LOG10_E)
            }
            Some(offset) => offset.approximate().ln_1p() * LOG10_E * exponent.approximate(),
            None => {
                let (mantissa, magnitude) = self.scientific();
                (mantissa.log10() + magnitude as f64) * exponent.approximate()
            }
        }
    }
}

fn power_error(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
}

/// Arithmetic on integers that stand for themselves divided by `2^bits`.
#[derive(Clone, Copy)]
struct FixedPoint {
    bits: u64,
}

impl FixedPoint {
    fn with_digits(digits: i64) -> Self {
        Self { bits: (digits as f64 * LOG2_10) as u64 + GUARD_BITS }
    }

    fn one(self) -> BigInt {
        BigInt::one() << self.bits
    }

    fn of(self, number: &Numeric) -> BigInt {
        self.times(&self.one(), number)
    }

    fn to_numeric(self, number: &BigInt, scale: u16) -> Result<Numeric> {
        let doubled = (number.abs() * power_of_ten(scale.into())) >> (self.bits - 1);
        let rounded: BigInt = (doubled + 1) >> 1;
        Numeric::checked(if number.is_negative() { -rounded } else { rounded }, scale)
    }

    fn times(self, number: &BigInt, factor: &Numeric) -> BigInt {
        let (coefficient, scale) = factor.parts();
        number * &*coefficient / power_of_ten(scale.into())
    }

    fn multiply(self, left: &BigInt, right: &BigInt) -> BigInt {
        (left * right) >> self.bits
    }

    fn divide(self, dividend: &BigInt, divisor: &BigInt) -> BigInt {
        (dividend << self.bits) / divisor
    }

    /// Halves the argument until the Taylor series is quick, and squares the sum back up.
    fn exp(self, exponent: &BigInt) -> BigInt {
        let halvings = exponent.bits().saturating_sub(self.bits) + self.bits.isqrt() / 2;
        let wide = Self { bits: self.bits + halvings };
        // Read with more fraction bits, the same integer is the halved argument.
        let small = exponent.abs();
        let (mut sum, mut term) = (wide.one(), wide.one());
        for index in 1u32.. {
            term = wide.multiply(&term, &small) / index;
            if term.is_zero() {
                break;
            }
            sum += &term;
        }
        if exponent.is_negative() {
            sum = wide.divide(&wide.one(), &sum);
        }
        for _ in 0..halvings {
            sum = wide.multiply(&sum, &sum);
        }
        sum >> halvings
    }

    /// Of a positive number: takes out a power of two, which leaves a ratio near one.
    fn ln(self, number: &Numeric) -> BigInt {
        let (coefficient, scale) = number.parts();
        let (mut above, mut below) = (coefficient.into_owned(), power_of_ten(scale.into()));
        let (mantissa, magnitude) = number.scientific();
        let twos = ((mantissa.ln() + magnitude as f64 * LN_10) / LN_2).round();
        let twos = twos.to_i64().unwrap_or(0);
        *(if twos < 0 { &mut above } else { &mut below }) <<= twos.unsigned_abs();
        let rest = self.ln_near_one(&above, &below);
        if twos == 0 { rest } else { rest + self.ln_near_one(&2.into(), &1.into()) * twos }
    }

    /// `ln(a / b) = 2 * atanh((a - b) / (a + b))`.
    fn ln_near_one(self, above: &BigInt, below: &BigInt) -> BigInt {
        let mut power = self.divide(&(above - below).abs(), &(above + below));
        let square = self.multiply(&power, &power);
        let mut sum = BigInt::ZERO;
        for odd in (1u32..).step_by(2) {
            if power.is_zero() {
                break;
            }
            sum += &power / odd;
            power = self.multiply(&power, &square);
        }
        sum * if above < below { -2 } else { 2 }
    }
}
