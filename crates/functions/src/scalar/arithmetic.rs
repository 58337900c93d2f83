//! Operators on numbers. None wraps around or silently reaches an infinity.

use bennu_types::{Numeric, NumericSize, Result, SqlError, SqlState, Type};

use crate::declare::overloads;
use crate::function::Function;
use crate::unify::{MAX_NATIVE_PRECISION, digits};
use crate::vector::arithmetic::{add, divide, multiply, remainder, subtract};

overloads! { call;
    "+"(a: i16, b: i16) -> i16 [vector(add)] = in_range(a.checked_add(b))?;
    "+"(a: i32, b: i32) -> i32 [vector(add)] = in_range(a.checked_add(b))?;
    "+"(a: i64, b: i64) -> i64 [vector(add)] = in_range(a.checked_add(b))?;
    "+"(a: f32, b: f32) -> f32 [vector(add)] = single(float_sum, a, b)?;
    "+"(a: f32, b: f64) -> f64 = float_sum(a.into(), b)?;
    "+"(a: f64, b: f32) -> f64 = float_sum(a, b.into())?;
    "+"(a: f64, b: f64) -> f64 [vector(add)] = float_sum(a, b)?;
    "+"(a: &Numeric, b: &Numeric) -> Numeric [vector(add), refine(size_sum)] = a.checked_add(b)?;

    "-"(a: i16, b: i16) -> i16 [vector(subtract)] = in_range(a.checked_sub(b))?;
    "-"(a: i32, b: i32) -> i32 [vector(subtract)] = in_range(a.checked_sub(b))?;
    "-"(a: i64, b: i64) -> i64 [vector(subtract)] = in_range(a.checked_sub(b))?;
    "-"(a: f32, b: f32) -> f32 [vector(subtract)] = single(float_sum, a, -b)?;
    "-"(a: f32, b: f64) -> f64 = float_sum(a.into(), -b)?;
    "-"(a: f64, b: f32) -> f64 = float_sum(a, (-b).into())?;
    "-"(a: f64, b: f64) -> f64 [vector(subtract)] = float_sum(a, -b)?;
    "-"(a: &Numeric, b: &Numeric) -> Numeric [vector(subtract), refine(size_sum)] =
        a.checked_sub(b)?;

    "*"(a: i16, b: i16) -> i16 [vector(multiply)] = in_range(a.checked_mul(b))?;
    "*"(a: i32, b: i32) -> i32 [vector(multiply)] = in_range(a.checked_mul(b))?;
    "*"(a: i64, b: i64) -> i64 [vector(multiply)] = in_range(a.checked_mul(b))?;
    "*"(a: f32, b: f32) -> f32 [vector(multiply)] = single(float_product, a, b)?;
    "*"(a: f32, b: f64) -> f64 = float_product(a.into(), b)?;
    "*"(a: f64, b: f32) -> f64 = float_product(a, b.into())?;
    "*"(a: f64, b: f64) -> f64 [vector(multiply)] = float_product(a, b)?;
    "*"(a: &Numeric, b: &Numeric) -> Numeric [vector(multiply), refine(size_product)] =
        a.checked_mul(b)?;

    "/"(a: i16, b: i16) -> i16 [vector(divide)] = in_range(a.checked_div(divisor(b)?))?;
    "/"(a: i32, b: i32) -> i32 [vector(divide)] = in_range(a.checked_div(divisor(b)?))?;
    "/"(a: i64, b: i64) -> i64 [vector(divide)] = in_range(a.checked_div(divisor(b)?))?;
    "/"(a: f32, b: f32) -> f32 [vector(divide)] = single(float_quotient, a, b)?;
    "/"(a: f32, b: f64) -> f64 = float_quotient(a.into(), b)?;
    "/"(a: f64, b: f32) -> f64 = float_quotient(a, b.into())?;
    "/"(a: f64, b: f64) -> f64 [vector(divide)] = float_quotient(a, b)?;
    "/"(a: &Numeric, b: &Numeric) -> Numeric = a.checked_div(b)?;

    "%" | "mod"(a: i16, b: i16) -> i16 [vector(remainder)] = a.wrapping_rem(divisor(b)?);
    "%" | "mod"(a: i32, b: i32) -> i32 [vector(remainder)] = a.wrapping_rem(divisor(b)?);
    "%" | "mod"(a: i64, b: i64) -> i64 [vector(remainder)] = a.wrapping_rem(divisor(b)?);
    "%" | "mod"(a: &Numeric, b: &Numeric) -> Numeric = a.checked_rem(b)?;

    "+"(a: i16) -> i16 [total] = a;
    "+"(a: i32) -> i32 [total] = a;
    "+"(a: i64) -> i64 [total] = a;
    "+"(a: f32) -> f32 [total] = a;
    "+"(a: f64) -> f64 [total] = a;
    "+"(a: &Numeric) -> Numeric [total, refine(keep_size)] = a.clone();

    "-"(a: i16) -> i16 = in_range(a.checked_neg())?;
    "-"(a: i32) -> i32 = in_range(a.checked_neg())?;
    "-"(a: i64) -> i64 = in_range(a.checked_neg())?;
    "-"(a: f32) -> f32 [total] = -a;
    "-"(a: f64) -> f64 [total] = -a;
    "-"(a: &Numeric) -> Numeric [total, refine(keep_size)] = -a;

    "@" | "abs"(a: i16) -> i16 = in_range(a.checked_abs())?;
    "@" | "abs"(a: i32) -> i32 = in_range(a.checked_abs())?;
    "@" | "abs"(a: i64) -> i64 = in_range(a.checked_abs())?;
    "@" | "abs"(a: f32) -> f32 [total] = a.abs();
    "@" | "abs"(a: f64) -> f64 [total] = a.abs();
    "@" | "abs"(a: &Numeric) -> Numeric [total, refine(keep_size)] = a.abs();

    "&"(a: i16, b: i16) -> i16 [total] = a & b;
    "&"(a: i32, b: i32) -> i32 [total] = a & b;
    "&"(a: i64, b: i64) -> i64 [total] = a & b;
    "|"(a: i16, b: i16) -> i16 [total] = a | b;
    "|"(a: i32, b: i32) -> i32 [total] = a | b;
    "|"(a: i64, b: i64) -> i64 [total] = a | b;
    "#"(a: i16, b: i16) -> i16 [total] = a ^ b;
    "#"(a: i32, b: i32) -> i32 [total] = a ^ b;
    "#"(a: i64, b: i64) -> i64 [total] = a ^ b;
    "~"(a: i16) -> i16 [total] = !a;
    "~"(a: i32) -> i32 [total] = !a;
    "~"(a: i64) -> i64 [total] = !a;
    "<<"(a: i16, by: i32) -> i16 [total] = i32::from(a).wrapping_shl(by as u32) as i16;
    "<<"(a: i32, by: i32) -> i32 [total] = a.wrapping_shl(by as u32);
    "<<"(a: i64, by: i32) -> i64 [total] = a.wrapping_shl(by as u32);
    ">>"(a: i16, by: i32) -> i16 [total] = i32::from(a).wrapping_shr(by as u32) as i16;
    ">>"(a: i32, by: i32) -> i32 [total] = a.wrapping_shr(by as u32);
    ">>"(a: i64, by: i32) -> i64 [total] = a.wrapping_shr(by as u32);
}

/// The result of a checked operation on integers.
pub(super) fn in_range<Integer>(result: Option<Integer>) -> Result<Integer> {
    result.ok_or_else(|| match size_of::<Integer>() {
        2 => Type::Int2.out_of_range(),
        4 => Type::Int4.out_of_range(),
        _ => Type::Int8.out_of_range(),
    })
}

fn divisor<Integer: Copy + Into<i64>>(number: Integer) -> Result<Integer> {
    if number.into() == 0 { Err(SqlError::division_by_zero()) } else { Ok(number) }
}

/// Refuses an infinity or a zero that only the lack of range explains.
pub(crate) fn checked_float(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    if result.is_infinite() && !may_be_infinite {
        Err(Type::Float8.out_of_range())
    } else if result == 0.0 && !may_be_zero {
        Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: underflow"))
    } else {
        Ok(result)
    }
}

pub(crate) fn float_sum(a: f64, b: f64) -> Result<f64> {
    checked_float(a + b, a.is_infinite() || b.is_infinite(), true)
}

pub(super) fn float_product(a: f64, b: f64) -> Result<f64> {
    checked_float(a * b, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0)
}

pub(super) fn float_quotient(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() {
        return Err(SqlError::division_by_zero());
    }
    checked_float(a / b, a.is_infinite(), a == 0.0 || b.is_infinite())
}

/// A double has over twice the digits of a single, so rounding twice gives what rounding once does.
fn single(operation: fn(f64, f64) -> Result<f64>, a: f32, b: f32) -> Result<f32> {
    let wide = operation(a.into(), b.into())?;
    checked_float((wide as f32).into(), wide.is_infinite(), wide == 0.0).map(|narrow| narrow as f32)
}

fn keep_size(function: &mut Function, _: &[Type]) {
    function.returns = function.arguments[0];
}

fn size_sum(function: &mut Function, given: &[Type]) {
    size_result(function, given, |left, right| (left.0.max(right.0) + 1, left.1.max(right.1)));
}

fn size_product(function: &mut Function, given: &[Type]) {
    size_result(function, given, |left, right| (left.0 + right.0, left.1 + right.1));
}

/// Digits before and after the decimal point.
type Digits = (i32, i32);

/// If every possible result fits a scaled integer, says so in the types, which lets the operation
/// run on Arrow's decimals.
fn size_result(function: &mut Function, given: &[Type], combine: fn(Digits, Digits) -> Digits) {
    let sized = |(whole, scale): Digits| {
        let size = NumericSize { precision: (whole + scale) as u16, scale: scale as i16 };
        let fits = whole >= 0 && scale >= 0 && whole + scale <= MAX_NATIVE_PRECISION;
        fits.then_some(Type::Numeric(Some(size)))
    };
    if let (Some(left), Some(right)) = (digits(given[0]), digits(given[1]))
        && let [Some(left), Some(right), Some(result)] =
            [left, right, combine(left, right)].map(sized)
    {
        function.arguments = vec![left, right];
        function.returns = result;
        function.body.can_fail = false;
    }
}
