//! Arrow forms, for vectorised execution.
//!
//! An array's data type alone tells which kind of [`Value`](crate::Value) it holds. Dates and
//! timestamps count from 2000-01-01 here too, so Arrow may compare them but not print or convert
//! them. Intervals, and numerics that are not scaled integers, are held in their stored forms.
//!
//! The exception is values with parts: `jsonb`, arrays, records and the reg types. They share one
//! data type, in which each element is the object id of its type and then its stored form.

mod builder;
mod bulk;
mod values;

use arrow::datatypes::{DataType, TimeUnit};

pub use builder::Builder;
pub use bulk::{from_keys, from_stored};
pub use values::{Values, value};

use crate::stored::INTERVAL_WIDTH;
use crate::{NumericSize, Type};

/// What stands for NaN in a Decimal128.
pub const DECIMAL_NAN: i128 = i128::MAX;

const UUID_SIZE: i32 = 16;
const INTERVAL_SIZE: i32 = INTERVAL_WIDTH as i32;

impl Type {
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 => DataType::Int16,
            Self::Int4 => DataType::Int32,
            Self::Int8 => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(_) => match self.decimal() {
                Some((precision, scale)) => DataType::Decimal128(precision as u8, scale as i8),
                None => DataType::LargeBinary,
            },
            Self::Unknown | Self::Void | Self::Text | Self::Varchar(_) | Self::Char(_) => {
                DataType::Utf8
            }
            Self::Name | Self::NodeTree | Self::AclItem => DataType::Utf8,
            Self::Json => DataType::LargeUtf8,
            Self::Oid | Self::Xid => DataType::UInt32,
            Self::InternalChar => DataType::UInt8,
            Self::Jsonb | Self::Record | Self::Reg(_) => DataType::BinaryView,
            Self::Array(_) | Self::Int2Vector | Self::OidVector => DataType::BinaryView,
            Self::Bytea => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time(_) => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp(_) => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz(_) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
            }
            Self::Interval | Self::LimitedInterval(_) => DataType::FixedSizeBinary(INTERVAL_SIZE),
            Self::Uuid => DataType::FixedSizeBinary(UUID_SIZE),
        }
    }

    /// The plainest type with this Arrow form. For values with parts that is `record`, whose
    /// [`Builder`] and [`KeyPart`](crate::KeyPart) take them all.
    pub fn from_arrow(data_type: &DataType) -> Option<Type> {
        Some(match data_type {
            DataType::Boolean => Self::Bool,
            DataType::Int16 => Self::Int2,
            DataType::Int32 => Self::Int4,
            DataType::Int64 => Self::Int8,
            DataType::Float32 => Self::Float4,
            DataType::Float64 => Self::Float8,
            &DataType::Decimal128(precision, scale) => {
                let size = NumericSize { precision: precision.into(), scale: scale.into() };
                Some(Self::Numeric(Some(size))).filter(|ty| ty.decimal().is_some())?
            }
            DataType::LargeBinary => Self::Numeric(None),
            DataType::Utf8 => Self::Text,
            DataType::LargeUtf8 => Self::Json,
            DataType::UInt32 => Self::Oid,
            DataType::UInt8 => Self::InternalChar,
            DataType::BinaryView => Self::Record,
            DataType::Binary => Self::Bytea,
            DataType::Date32 => Self::Date,
            DataType::Time64(TimeUnit::Microsecond) => Self::Time(None),
            DataType::Timestamp(TimeUnit::Microsecond, None) => Self::Timestamp(None),
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => Self::TimestampTz(None),
            DataType::FixedSizeBinary(INTERVAL_SIZE) => Self::Interval,
            DataType::FixedSizeBinary(UUID_SIZE) => Self::Uuid,
            _ => return None,
        })
    }

    /// Whether Arrow's equality and order of the type's arrays are SQL's. They are not where equal
    /// values differ in their bits, nor where padding would count.
    pub fn compares_natively(self) -> bool {
        self.key_is_lossless() && !matches!(self, Self::Char(_))
    }
}
