//! Values as Java's `Bytes.toBytes` writes them.

use bennu_types::{Date, Fit, Numeric, Timestamp, Type, Value, utf8};

pub(super) const MILLIS_PER_DAY: i64 = 86_400_000;
pub(super) const MICROS_PER_MILLI: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// The bytes themselves.
    String,
    /// One byte, of which all but zero are true.
    Boolean,
    /// Two's complement in so many bytes, big-endian.
    Integer(usize),
    /// IEEE 754 in so many bytes, big-endian.
    Float(usize),
    /// A scale in four bytes, then the unscaled integer.
    Decimal,
    /// Milliseconds since 1970 in eight bytes, of which the day in UTC is meant.
    Day,
    /// Milliseconds since 1970 in eight bytes.
    Instant,
}

impl Form {
    pub fn of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::Text | Type::Varchar(_) | Type::Bytea => Self::String,
            Type::Bool => Self::Boolean,
            Type::Int2 | Type::Int4 | Type::Int8 => Self::Integer(ty.stored_width()?),
            Type::Float4 | Type::Float8 => Self::Float(ty.stored_width()?),
            Type::Numeric(_) => Self::Decimal,
            Type::Date => Self::Day,
            Type::Timestamp(None | Some(3..)) | Type::TimestampTz(None | Some(3..)) => {
                Self::Instant
            }
            _ => return None,
        })
    }

    pub fn width(self) -> Option<usize> {
        match self {
            Self::String | Self::Decimal => None,
            Self::Boolean => Some(1),
            Self::Integer(width) | Self::Float(width) => Some(width),
            Self::Day | Self::Instant => Some(8),
        }
    }

    /// Whether each value is written in one way only.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::String | Self::Integer(_) | Self::Instant)
    }

    /// Whether the bytes sort as their values do, but for negative ones coming last.
    pub fn is_ordered(self) -> bool {
        !matches!(self, Self::Float(_) | Self::Decimal)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Integer(_) | Self::Day | Self::Instant)
    }
}

/// The error says what is wrong with the bytes.
pub(super) fn read(ty: Type, bytes: &[u8]) -> Result<Value, String> {
    let out_of_range = || format!("it is out of range for type {ty}");
    let millis = || sized(ty, bytes).map(i64::from_be_bytes);
    let instant = || {
        let micros = millis()?.checked_mul(MICROS_PER_MILLI);
        let micros = micros.and_then(|it| it.checked_add(Timestamp::UNIX_EPOCH.micros()));
        micros.and_then(Timestamp::from_micros).ok_or_else(out_of_range)
    };
    Ok(match ty {
        Type::Text | Type::Varchar(_) => {
            let text = utf8(bytes).map_err(|error| error.message.clone())?;
            if matches!(ty, Type::Varchar(Some(most)) if text.chars().count() > most as usize) {
                return Err(format!("it is too long for type {ty}"));
            }
            Value::text(text)
        }
        Type::Bytea => Value::Bytes(bytes.to_vec()),
        Type::Bool => Value::Bool(sized(ty, bytes)? != [0]),
        Type::Int2 => Value::Int2(i16::from_be_bytes(sized(ty, bytes)?)),
        Type::Int4 => Value::Int4(i32::from_be_bytes(sized(ty, bytes)?)),
        Type::Int8 => Value::Int8(i64::from_be_bytes(sized(ty, bytes)?)),
        Type::Float4 => Value::float4(f32::from_be_bytes(sized(ty, bytes)?)),
        Type::Float8 => Value::float8(f64::from_be_bytes(sized(ty, bytes)?)),
        Type::Numeric(_) => {
            let Some((scale, unscaled @ [_, ..])) = bytes.split_first_chunk() else {
                return Err(format!(
                    "its length is {}, and type {ty} needs at least 5",
                    bytes.len()
                ));
            };
            let number = Numeric::from_twos_complement(unscaled, i32::from_be_bytes(*scale));
            let fitted = number.and_then(|it| ty.fit(Value::Numeric(it), Fit::Assignment));
            fitted.map_err(|_| out_of_range())?
        }
        Type::Date => {
            let days = millis()?.div_euclid(MILLIS_PER_DAY) + i64::from(Date::UNIX_EPOCH.days());
            Value::Date(Date::from_days(days).ok_or_else(out_of_range)?)
        }
        Type::Timestamp(_) => Value::Timestamp(instant()?),
        Type::TimestampTz(_) => Value::TimestampTz(instant()?),
        _ => return Err(format!("Java has no form for type {ty}")),
    })
}

fn sized<const N: usize>(ty: Type, bytes: &[u8]) -> Result<[u8; N], String> {
    bytes.try_into().map_err(|_| format!("its length is {}, and type {ty} needs {N}", bytes.len()))
}
