//! `numeric`. Also `Ord`, `Hash`, `Display`, `FromStr`, `From<i64>`, `From<i128>`, `Neg` (of a reference).
#![allow(unused)]
use crate::*;
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Numeric(u8);
impl Numeric {
    pub const ZERO: Self = Self(0);
    pub const NAN: Self = Self(1);
    pub const INFINITY: Self = Self(2);
    pub const NEG_INFINITY: Self = Self(3);
    /// `coefficient / 10^scale`.
    pub fn from_scaled(coefficient: i128, scale: u16) -> Self {
        todo!()
    }
    /// The coefficient and scale, if the number is finite and the coefficient fits.
    pub fn as_scaled(&self) -> Option<(i128, u16)> {
        todo!()
    }
    /// The number times `10^scale`, if that is a whole number that fits.
    pub fn to_scaled(&self, scale: u16) -> Option<i128> {
        todo!()
    }
    /// From and to an element of a Decimal128 array, NaN included.
    pub fn from_decimal(element: i128, scale: u16) -> Self {
        todo!()
    }
    pub fn to_decimal(&self, scale: u16) -> Option<i128> {
        todo!()
    }
    pub fn from_f64(number: f64) -> Self {
        todo!()
    }
    pub fn from_f32(number: f32) -> Self {
        todo!()
    }
    pub fn to_f64(&self) -> Result<f64> {
        todo!()
    }
    pub fn to_f32(&self) -> Result<f32> {
        todo!()
    }
    /// Rounded; None if not finite or out of range.
    pub fn to_i64(&self) -> Option<i64> {
        todo!()
    }
    /// None unless finite.
    pub fn scale(&self) -> Option<u16> {
        todo!()
    }
    pub fn is_nan(&self) -> bool {
        todo!()
    }
    pub fn is_infinite(&self) -> bool {
        todo!()
    }
    pub fn is_finite(&self) -> bool {
        todo!()
    }
    pub fn is_zero(&self) -> bool {
        todo!()
    }
    pub fn is_negative(&self) -> bool {
        todo!()
    }
    pub fn abs(&self) -> Self {
        todo!()
    }
    pub fn signum(&self) -> Self {
        todo!()
    }
    pub fn trim_scale(&self) -> Self {
        todo!()
    }
    pub fn round(&self, scale: i32) -> Result<Self> {
        todo!()
    }
    pub fn trunc(&self, scale: i32) -> Self {
        todo!()
    }
    pub fn ceil(&self) -> Result<Self> {
        todo!()
    }
    pub fn floor(&self) -> Result<Self> {
        todo!()
    }
    pub fn checked_add(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_sub(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_mul(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_div(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn checked_rem(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    /// SQL's `div`: the whole part of the quotient.
    pub fn div_trunc(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn sqrt(&self) -> Result<Self> {
        todo!()
    }
    /// Rounded to a given scale, as a standard deviation is to that of its variance.
    pub fn sqrt_to_scale(&self, scale: u16) -> Result<Self> {
        todo!()
    }
    pub fn exp(&self) -> Result<Self> {
        todo!()
    }
    pub fn ln(&self) -> Result<Self> {
        todo!()
    }
    pub fn log(&self, base: &Self) -> Result<Self> {
        todo!()
    }
    pub fn power(&self, exponent: &Self) -> Result<Self> {
        todo!()
    }
}
impl From<i64> for Numeric {
    fn from(number: i64) -> Self {
        todo!()
    }
}
impl From<i128> for Numeric {
    fn from(number: i128) -> Self {
        todo!()
    }
}
impl std::ops::Neg for &Numeric {
    type Output = Numeric;
    fn neg(self) -> Numeric {
        todo!()
    }
}
impl std::str::FromStr for Numeric {
    type Err = SqlError;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}
impl std::fmt::Display for Numeric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
