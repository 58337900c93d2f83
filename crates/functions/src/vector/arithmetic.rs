//! The five arithmetic operators on integers, floats and decimals.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, PrimitiveArray};
use arrow::compute::try_binary;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type,
    Int64Type,
};
use arrow::error::ArrowError;
use bennu_types::Type;
use bennu_types::column::DECIMAL_NAN;
use datafusion_expr::ColumnarValue;

use crate::Function;

/// Defines an operator's loop from its checked method on integers, and from its operator on floats
/// with the condition under which a zero is no underflow.
macro_rules! operator {
    ($name:ident, $checked:ident, |$a:ident, $b:ident| $float:expr, zero if $zero:expr, $decimal:expr) => {
        pub(crate) fn $name(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
            match function.returns {
                Type::Int2 => combine::<Int16Type>(function, arguments, i16::$checked),
                Type::Int4 => combine::<Int32Type>(function, arguments, i32::$checked),
                Type::Int8 => combine::<Int64Type>(function, arguments, i64::$checked),
                Type::Float4 => combine::<Float32Type>(function, arguments, |$a, $b| {
                    Some($float).filter(|it| it.is_finite() && (*it != 0.0 || $zero))
                }),
                Type::Float8 => combine::<Float64Type>(function, arguments, |$a, $b| {
                    Some($float).filter(|it| it.is_finite() && (*it != 0.0 || $zero))
                }),
                _ => $decimal(function, arguments),
            }
        }
    };
}

operator!(add, checked_add, |a, b| a + b, zero if true, decimal_sum::<1>);
operator!(subtract, checked_sub, |a, b| a - b, zero if true, decimal_sum::<-1>);
operator!(multiply, checked_mul, |a, b| a * b, zero if a == 0.0 || b == 0.0, decimal_product);
operator!(divide, checked_div, |a, b| a / b, zero if a == 0.0, no_loop);

pub(crate) fn remainder(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
    match function.returns {
        Type::Int2 => combine::<Int16Type>(function, arguments, i16::checked_rem),
        Type::Int4 => combine::<Int32Type>(function, arguments, i32::checked_rem),
        _ => combine::<Int64Type>(function, arguments, i64::checked_rem),
    }
}

fn no_loop(_: &Function, _: &[ColumnarValue]) -> Option<ArrayRef> {
    None
}

/// The scale of a numeric that Arrow holds as a scaled integer.
pub(super) fn decimal_scale(ty: Type) -> Option<u32> {
    if let DataType::Decimal128(_, scale) = ty.arrow() { scale.try_into().ok() } else { None }
}

/// The result's type has room for any operands, so nothing overflows.
fn decimal_sum<const SIGN: i128>(
    function: &Function,
    arguments: &[ColumnarValue],
) -> Option<ArrayRef> {
    let scale = decimal_scale(function.returns)?;
    let factor = |side: usize| Some(10_i128.pow(scale - decimal_scale(function.arguments[side])?));
    let (left, right) = (factor(0)?, SIGN * factor(1)?);
    decimals(function, arguments, |a, b| a * left + b * right)
}

fn decimal_product(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
    decimal_scale(function.returns)?;
    decimals(function, arguments, |a, b| a * b)
}

fn decimals(
    function: &Function,
    arguments: &[ColumnarValue],
    operation: impl Fn(i128, i128) -> i128,
) -> Option<ArrayRef> {
    combine::<Decimal128Type>(function, arguments, |a, b| {
        (a != DECIMAL_NAN && b != DECIMAL_NAN).then(|| operation(a, b))
    })
}

/// Applies an operation wherever both operands are present.
fn combine<T: ArrowPrimitiveType>(
    function: &Function,
    arguments: &[ColumnarValue],
    operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Option<ArrayRef> {
    use ColumnarValue::{Array as Column, Scalar};
    let constant = |scalar: &datafusion_common::ScalarValue| {
        scalar.to_array().ok()?.as_primitive_opt::<T>()?.iter().next()?
    };
    let results: PrimitiveArray<T> = match arguments {
        [Column(left), Column(right)] => {
            let (left, right) = (left.as_primitive_opt::<T>()?, right.as_primitive_opt::<T>()?);
            try_binary(left, right, |a, b| operation(a, b).ok_or_else(|| ArrowError::DivideByZero))
                .ok()?
        }
        [Column(left), Scalar(right)] => {
            let right = constant(right)?;
            left.as_primitive_opt::<T>()?.try_unary(|a| operation(a, right).ok_or(())).ok()?
        }
        [Scalar(left), Column(right)] => {
            let left = constant(left)?;
            right.as_primitive_opt::<T>()?.try_unary(|b| operation(left, b).ok_or(())).ok()?
        }
        _ => return None,
    };
    Some(Arc::new(results.with_data_type(function.returns.arrow())))
}
