//! Reading single values out of arrays.

use arrow::array::{Array, AsArray, BinaryArray, BooleanArray, FixedSizeBinaryArray};
use arrow::array::{BinaryViewArray, LargeBinaryArray, LargeStringArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type};
use arrow::datatypes::{Float64Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt32Type};
use arrow::datatypes::{Time64MicrosecondType, TimestampMicrosecondType};

use crate::{Date, Numeric, Result, SqlError, Time, Timestamp, Type, Value, composite};

/// One element of an array. For many, use [`Values`].
pub fn value(array: &dyn Array, row: usize) -> Result<Value> {
    Values::new(array)?.get(row)
}

/// An array whose type has been looked up once.
pub struct Values<'a> {
    elements: Elements<'a>,
    nulls: Option<&'a NullBuffer>,
}

enum Elements<'a> {
    Null,
    Bool(&'a BooleanArray),
    Int2(&'a [i16]),
    Int4(&'a [i32]),
    Int8(&'a [i64]),
    Float4(&'a [f32]),
    Float8(&'a [f64]),
    Decimal(&'a [i128], u16),
    Numeric(&'a LargeBinaryArray),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    Date(&'a [i32]),
    Time(&'a [i64]),
    Timestamp(&'a [i64]),
    TimestampTz(&'a [i64]),
    Stored(Type, &'a FixedSizeBinaryArray),
    Oid(&'a [u32]),
    InternalChar(&'a [u8]),
    Json(&'a LargeStringArray),
    Composite(&'a BinaryViewArray),
}

impl<'a> Values<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        fn slice<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let elements = match Type::from_arrow(array.data_type()) {
            Some(Type::Bool) => Elements::Bool(array.as_boolean()),
            Some(Type::Int2) => Elements::Int2(slice::<Int16Type>(array)),
            Some(Type::Int4) => Elements::Int4(slice::<Int32Type>(array)),
            Some(Type::Int8) => Elements::Int8(slice::<Int64Type>(array)),
            Some(Type::Float4) => Elements::Float4(slice::<Float32Type>(array)),
            Some(Type::Float8) => Elements::Float8(slice::<Float64Type>(array)),
            Some(Type::Numeric(Some(size))) => {
                Elements::Decimal(slice::<Decimal128Type>(array), size.scale as u16)
            }
            Some(Type::Numeric(None)) => Elements::Numeric(array.as_binary()),
            Some(Type::Text) => Elements::Text(array.as_string()),
            Some(Type::Bytea) => Elements::Bytes(array.as_binary()),
            Some(Type::Date) => Elements::Date(slice::<Date32Type>(array)),
            Some(Type::Time(_)) => Elements::Time(slice::<Time64MicrosecondType>(array)),
            Some(Type::Timestamp(_)) => {
                Elements::Timestamp(slice::<TimestampMicrosecondType>(array))
            }
            Some(Type::TimestampTz(_)) => {
                Elements::TimestampTz(slice::<TimestampMicrosecondType>(array))
            }
            Some(ty @ (Type::Interval | Type::Uuid)) => {
                Elements::Stored(ty, array.as_fixed_size_binary())
            }
            Some(Type::Oid) => Elements::Oid(slice::<UInt32Type>(array)),
            Some(Type::InternalChar) => Elements::InternalChar(slice::<UInt8Type>(array)),
            Some(Type::Json) => Elements::Json(array.as_string()),
            Some(Type::Record) => Elements::Composite(array.as_binary_view()),
            _ if *array.data_type() == DataType::Null => Elements::Null,
            _ => {
                return Err(SqlError::internal(format!("no SQL type for {}", array.data_type())));
            }
        };
        Ok(Self { elements, nulls: array.nulls() })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Result<Value> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(Value::Null);
        }
        Ok(match self.elements {
            Elements::Null => Value::Null,
            Elements::Bool(array) => Value::Bool(array.value(row)),
            Elements::Int2(numbers) => Value::Int2(numbers[row]),
            Elements::Int4(numbers) => Value::Int4(numbers[row]),
            Elements::Int8(numbers) => Value::Int8(numbers[row]),
            Elements::Float4(numbers) => Value::float4(numbers[row]),
            Elements::Float8(numbers) => Value::float8(numbers[row]),
            Elements::Decimal(numbers, scale) => {
                Value::Numeric(Numeric::from_decimal(numbers[row], scale))
            }
            Elements::Numeric(array) => Type::Numeric(None).decode_stored(array.value(row))?,
            Elements::Text(array) => Value::text(array.value(row)),
            Elements::Bytes(array) => Value::Bytes(array.value(row).to_vec()),
            Elements::Date(days) => Value::Date(Date(days[row])),
            Elements::Time(micros) => Value::Time(Time(micros[row])),
            Elements::Timestamp(micros) => Value::Timestamp(Timestamp(micros[row])),
            Elements::TimestampTz(micros) => Value::TimestampTz(Timestamp(micros[row])),
            Elements::Stored(ty, array) => ty.decode_stored(array.value(row))?,
            Elements::Oid(oids) => Value::Oid(oids[row]),
            Elements::InternalChar(bytes) => Value::InternalChar(bytes[row]),
            Elements::Json(array) => Value::Json(array.value(row).into()),
            Elements::Composite(array) => {
                let mut bytes = array.value(row);
                let ty = composite::read_type(&mut bytes).ok_or_else(|| Type::Record.damaged())?;
                ty.decode_stored(bytes)?
            }
        })
    }
}
