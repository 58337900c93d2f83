//! The casts that the binder inserts most often: those that widen.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{
    ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};
use bennu_types::{NumericSize, Type};
use datafusion_expr::ColumnarValue;

use super::arithmetic::decimal_scale;
use crate::Function;

/// Up to these, a double holds every integer and every power of ten exactly.
const EXACT_INTEGER: u128 = 1 << 53;
const EXACT_POWER_OF_TEN: u32 = 22;

pub(crate) fn convert(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
    use Type::{
        Char, Float4, Float8, Int2, Int4, Int8, Numeric, Text, Timestamp, TimestampTz, Varchar,
    };
    let [ColumnarValue::Array(array)] = arguments else { return None };
    let (from, to) = (function.arguments[0], function.returns);
    match (from, to) {
        (Text | Varchar(_), Text | Varchar(None)) | (Char(_), Char(None)) => {
            Some(Arc::clone(array))
        }
        (Timestamp(_), Timestamp(None)) | (TimestampTz(_), TimestampTz(None)) => {
            Some(Arc::clone(array))
        }
        (Int2, _) => from_integers::<Int16Type>(array, to),
        (Int4, _) => from_integers::<Int32Type>(array, to),
        (Int8, _) => from_integers::<Int64Type>(array, to),
        (Float4, Float8) => map::<Float32Type, Float64Type>(array, to, |it| Some(it.into())),
        (Numeric(_), Float8) => {
            let scale = decimal_scale(from).filter(|&scale| scale <= EXACT_POWER_OF_TEN)?;
            let unit = 10_u128.pow(scale) as f64;
            map::<Decimal128Type, Float64Type>(array, to, |it| {
                (it.unsigned_abs() <= EXACT_INTEGER).then(|| it as i64 as f64 / unit)
            })
        }
        (Numeric(_), Numeric(_)) => to_decimals::<Decimal128Type>(array, decimal_scale(from)?, to),
        _ => None,
    }
}

fn from_integers<T>(array: &ArrayRef, to: Type) -> Option<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Into<i64> + Into<i128>>,
{
    let wide = <T::Native as Into<i64>>::into;
    match to {
        Type::Int2 => map::<T, Int16Type>(array, to, |it| wide(it).try_into().ok()),
        Type::Int4 => map::<T, Int32Type>(array, to, |it| wide(it).try_into().ok()),
        Type::Int8 => map::<T, Int64Type>(array, to, |it| Some(wide(it))),
        Type::Float8 => map::<T, Float64Type>(array, to, |it| Some(wide(it) as f64)),
        _ => to_decimals::<T>(array, 0, to),
    }
}

/// Gives up where digits would be rounded away. NaN lies beyond every precision.
fn to_decimals<T>(array: &ArrayRef, from_scale: u32, to: Type) -> Option<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    let Type::Numeric(Some(NumericSize { precision, .. })) = to else { return None };
    let shift = decimal_scale(to)?.checked_sub(from_scale)?;
    let (factor, limit) = (10_i128.pow(shift), 10_u128.pow(u32::from(precision) - shift));
    map::<T, Decimal128Type>(array, to, |it| {
        let it: i128 = it.into();
        (it.unsigned_abs() < limit).then(|| it * factor)
    })
}

fn map<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    to: Type,
    operation: impl Fn(From::Native) -> Option<To::Native>,
) -> Option<ArrayRef> {
    let results =
        array.as_primitive_opt::<From>()?.try_unary::<_, To, _>(|it| operation(it).ok_or(()));
    Some(Arc::new(results.ok()?.with_data_type(to.arrow())))
}
