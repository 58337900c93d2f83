//! Stored forms: lossless, and in the order of their values when compared as bytes.
//!
//! | type | form |
//! |---|---|
//! | boolean | one byte |
//! | integers, date, time, timestamps | big-endian, with the sign bit inverted |
//! | floats | big-endian, with the sign bit inverted, or all bits if negative; one NaN |
//! | `numeric(p <= 38, s)` | scaled, as an integer of 2, 4, 8 or 16 bytes; NaN is the greatest |
//! | other numerics | sign, magnitude and digits, then the scale |
//! | oid, xid, `"char"` | big-endian |
//! | strings, json, bytea, uuid | their bytes; a `char(n)` without its padding |
//! | interval | the span in 16 bytes, then the months and the days |
//!
//! Values that are equal but not identical, such as `-0` and `0`, have neighbouring forms.
//! Arrays, records and `jsonb`, whose forms are not in order, are in [`crate::composite`].

use crate::column::DECIMAL_NAN;
use crate::fit::{padded, unpadded};
use crate::{Date, Interval, Numeric, Result, SqlError, SqlState, Time, Timestamp};
use crate::{Type, Uuid, Value, composite};

pub(crate) const INTERVAL_SPAN_WIDTH: usize = 16;
pub(crate) const INTERVAL_WIDTH: usize = INTERVAL_SPAN_WIDTH + 8;

/// A number whose `N` bytes sort as it does.
pub(crate) trait Ordered<const N: usize>: Sized {
    fn to_ordered(self) -> [u8; N];
    fn from_ordered(bytes: [u8; N]) -> Self;

    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self::from_ordered)
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_ordered());
    }
}

macro_rules! ordered_integer {
    ($($integer:ty),*) => {$(
        impl Ordered<{ size_of::<$integer>() }> for $integer {
            #[inline]
            fn to_ordered(self) -> [u8; size_of::<$integer>()] {
                (self ^ Self::MIN).to_be_bytes()
            }

            #[inline]
            fn from_ordered(bytes: [u8; size_of::<$integer>()]) -> Self {
                Self::from_be_bytes(bytes) ^ Self::MIN
            }
        }
    )*};
}
ordered_integer!(i16, i32, i64, i128, u8, u32);

macro_rules! ordered_float {
    ($($float:ty as $integer:ty),*) => {$(
        impl Ordered<{ size_of::<$float>() }> for $float {
            #[inline]
            fn to_ordered(self) -> [u8; size_of::<$float>()] {
                let bits = if self.is_nan() { Self::NAN } else { self }.to_bits().cast_signed();
                if bits < 0 { bits ^ <$integer>::MAX } else { bits }.to_ordered()
            }

            #[inline]
            fn from_ordered(bytes: [u8; size_of::<$float>()]) -> Self {
                let bits = <$integer>::from_ordered(bytes);
                Self::from_bits(if bits < 0 { bits ^ <$integer>::MAX } else { bits }.cast_unsigned())
            }
        }
    )*};
}
ordered_float!(f32 as i32, f64 as i64);

/// The bytes that hold a scaled decimal of this precision.
#[inline]
pub(crate) fn decimal_width(precision: u16) -> usize {
    match precision {
        ..=4 => 2,
        5..=9 => 4,
        10..=18 => 8,
        _ => 16,
    }
}

/// The element of a Decimal128 array for a stored decimal of `N` bytes.
#[inline]
pub(crate) fn widen_decimal<const N: usize, I: Ordered<N> + Into<i128>>(bytes: [u8; N]) -> i128 {
    if bytes == [0xFF; N] { DECIMAL_NAN } else { I::from_ordered(bytes).into() }
}

#[inline]
pub(crate) fn read_decimal(bytes: &[u8], precision: u16) -> Option<i128> {
    Some(match decimal_width(precision) {
        2 => widen_decimal::<2, i16>(bytes.try_into().ok()?),
        4 => widen_decimal::<4, i32>(bytes.try_into().ok()?),
        8 => widen_decimal::<8, i64>(bytes.try_into().ok()?),
        _ => i128::read(bytes)?,
    })
}

#[inline]
fn write_decimal(element: i128, precision: u16, out: &mut Vec<u8>) -> Option<()> {
    match decimal_width(precision) {
        width if element == DECIMAL_NAN => out.resize(out.len() + width, 0xFF),
        2 => i16::try_from(element).ok().filter(|&it| it < i16::MAX)?.write(out),
        4 => i32::try_from(element).ok().filter(|&it| it < i32::MAX)?.write(out),
        8 => i64::try_from(element).ok().filter(|&it| it < i64::MAX)?.write(out),
        _ => element.write(out),
    }
    Some(())
}

fn read_interval(bytes: &[u8]) -> Option<Interval> {
    let (span, rest) = bytes.split_at_checked(INTERVAL_SPAN_WIDTH)?;
    let (months, days) = rest.split_at_checked(4)?;
    Interval::with_span(i128::read(span)?, i32::read(months)?, i32::read(days)?)
}

impl Type {
    /// Panics unless the value is of this type, fitted and not NULL.
    #[inline]
    pub fn encode_stored(self, value: &Value, out: &mut Vec<u8>) {
        if self.try_encode_stored(value, out).is_none() {
            self.reject(value);
        }
    }

    #[cold]
    pub(crate) fn reject(self, value: &Value) -> ! {
        panic!("{value:?} is not a value of type {self}")
    }

    #[inline]
    pub(crate) fn try_encode_stored(self, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        match (self, value) {
            (Self::Bool, Value::Bool(truth)) => out.push((*truth).into()),
            (Self::Int2, Value::Int2(number)) => number.write(out),
            (Self::Int4, Value::Int4(number)) | (Self::Date, Value::Date(Date(number))) => {
                number.write(out);
            }
            (Self::Int8, Value::Int8(number))
            | (Self::Time(_), Value::Time(Time(number)))
            | (Self::Timestamp(_), Value::Timestamp(Timestamp(number)))
            | (Self::TimestampTz(_), Value::TimestampTz(Timestamp(number))) => number.write(out),
            (Self::Float4, Value::Float4(number)) => number.write(out),
            (Self::Float8, Value::Float8(number)) => number.write(out),
            (Self::Numeric(_), Value::Numeric(number)) => match self.decimal() {
                Some((precision, scale)) => {
                    write_decimal(number.to_decimal(scale)?, precision, out)?
                }
                None => number.write_stored(out),
            },
            (Self::Char(Some(_)), Value::Text(text)) => {
                out.extend_from_slice(unpadded(text.as_bytes()));
            }
            (_, Value::Text(text)) if self.holds_text() => out.extend_from_slice(text.as_bytes()),
            (Self::Bytea, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
            (Self::Interval | Self::LimitedInterval(_), Value::Interval(interval)) => {
                interval.span().write(out);
                interval.months.write(out);
                interval.days.write(out);
            }
            (Self::Uuid, Value::Uuid(uuid)) => out.extend_from_slice(uuid.as_bytes()),
            (Self::Oid | Self::Xid, Value::Oid(oid)) => oid.write(out),
            (Self::InternalChar, Value::InternalChar(byte)) => byte.write(out),
            (Self::Json, Value::Json(text)) => out.extend_from_slice(text.as_bytes()),
            _ => composite::write_stored(self, value, out)?,
        }
        Some(())
    }

    #[inline]
    pub fn decode_stored(self, bytes: &[u8]) -> Result<Value> {
        self.try_decode_stored(bytes).ok_or_else(|| self.damaged())
    }

    #[inline]
    pub(crate) fn try_decode_stored(self, bytes: &[u8]) -> Option<Value> {
        Some(match self {
            Self::Bool => match bytes {
                [truth @ (0 | 1)] => Value::Bool(*truth == 1),
                _ => return None,
            },
            Self::Int2 => Value::Int2(i16::read(bytes)?),
            Self::Int4 => Value::Int4(i32::read(bytes)?),
            Self::Int8 => Value::Int8(i64::read(bytes)?),
            Self::Float4 => Value::Float4(f32::read(bytes)?),
            Self::Float8 => Value::Float8(f64::read(bytes)?),
            Self::Numeric(_) => Value::Numeric(match self.decimal() {
                Some((digits, scale)) => Numeric::from_decimal(read_decimal(bytes, digits)?, scale),
                None => Numeric::from_stored(bytes)?,
            }),
            Self::Char(Some(length)) => Value::Text(padded(str::from_utf8(bytes).ok()?, length)),
            Self::Unknown
            | Self::Void
            | Self::Text
            | Self::Varchar(_)
            | Self::Char(None)
            | Self::Name
            | Self::NodeTree
            | Self::AclItem => Value::text(simdutf8::basic::from_utf8(bytes).ok()?),
            Self::Bytea => Value::Bytes(bytes.to_vec()),
            Self::Date => Value::Date(Date::from_raw(i32::read(bytes)?)?),
            Self::Time(_) => Value::Time(Time::from_micros(i64::read(bytes)?)?),
            Self::Timestamp(_) => Value::Timestamp(Timestamp::from_raw(i64::read(bytes)?)?),
            Self::TimestampTz(_) => Value::TimestampTz(Timestamp::from_raw(i64::read(bytes)?)?),
            Self::Interval | Self::LimitedInterval(_) => Value::Interval(read_interval(bytes)?),
            Self::Uuid => Value::Uuid(Uuid::from_slice(bytes).ok()?),
            Self::Oid | Self::Xid => Value::Oid(u32::read(bytes)?),
            Self::InternalChar => Value::InternalChar(u8::read(bytes)?),
            Self::Json => Value::Json(simdutf8::basic::from_utf8(bytes).ok()?.into()),
            Self::Jsonb
            | Self::Record
            | Self::Reg(_)
            | Self::Array(_)
            | Self::Int2Vector
            | Self::OidVector => composite::read_stored(self, bytes)?,
        })
    }

    #[cold]
    pub(crate) fn damaged(self) -> SqlError {
        SqlError::new(SqlState::DATA_CORRUPTED, format!("invalid stored value of type {self}"))
    }

    /// The length of every stored form of the type, if they all have the same.
    #[inline]
    pub fn stored_width(self) -> Option<usize> {
        match self {
            Self::Bool | Self::InternalChar => Some(1),
            Self::Int2 => Some(2),
            Self::Int4 | Self::Float4 | Self::Date | Self::Oid | Self::Xid => Some(4),
            Self::Int8 | Self::Float8 => Some(8),
            Self::Time(_) | Self::Timestamp(_) | Self::TimestampTz(_) => Some(8),
            Self::Numeric(_) => self.decimal().map(|(precision, _)| decimal_width(precision)),
            Self::Uuid => Some(16),
            Self::Interval | Self::LimitedInterval(_) => Some(INTERVAL_WIDTH),
            _ => None,
        }
    }

    /// The bytes `start..end` that hold the stored forms of exactly the values equal to this one.
    /// Those of lesser values lie before `start`, and those of greater ones from `end` on.
    ///
    /// For a value of this type (see [`Type::nearest`]). None for NULL, for bare `bpchar`, and for
    /// values with parts. `end` may be longer than any stored form.
    pub fn stored_range(self, value: &Value) -> Option<(Vec<u8>, Vec<u8>)> {
        let stored = |value: &Value| {
            let mut bytes = Vec::new();
            self.try_encode_stored(value, &mut bytes).map(|()| bytes)
        };
        let followed_by = |bytes: &[u8], tail: &[u8]| [bytes, tail].concat();
        let mut start = stored(value)?;
        let spelling_width = match (self, value) {
            (Self::Char(None), _) => return None,
            _ if self.is_composite() => return None,
            (_, Value::Float4(0.0)) => {
                let end = followed_by(&0f32.to_ordered(), &[0]);
                return Some(((-0f32).to_ordered().into(), end));
            }
            (_, Value::Float8(0.0)) => {
                let end = followed_by(&0f64.to_ordered(), &[0]);
                return Some(((-0f64).to_ordered().into(), end));
            }
            (Self::Numeric(_), _) if self.decimal().is_none() => size_of::<u16>(),
            (Self::Interval | Self::LimitedInterval(_), _) => INTERVAL_WIDTH - INTERVAL_SPAN_WIDTH,
            _ => 0,
        };
        // The last bytes only tell equal values apart, so the range takes them all.
        start.truncate(start.len() - spelling_width);
        let mut end = followed_by(&start, &[0xFF; INTERVAL_WIDTH][..spelling_width]);
        end.push(0);
        Some((start, end))
    }
}
