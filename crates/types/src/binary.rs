//! The protocol's binary format: big-endian numbers, with dates and times counted from 2000.

use crate::{Date, Fit, Interval, Numeric, Result, SqlError, SqlState, Time, Timestamp};
use crate::{Type, Uuid, Value, utf8};

impl Type {
    /// Reads a value, and applies the modifier as on assignment.
    pub fn parse_binary(self, mut bytes: &[u8]) -> Result<Value> {
        let rest = &mut bytes;
        let out_of_range = || self.out_of_range();
        let timestamp = |rest: &mut &[u8]| {
            Timestamp::from_raw(i64::from_be_bytes(take(rest)?)).ok_or_else(out_of_range)
        };
        let value = match self {
            Self::Void => Value::text(""),
            Self::Bool => Value::Bool(take(rest)? != [0]),
            Self::Int2 => Value::Int2(i16::from_be_bytes(take(rest)?)),
            Self::Int4 => Value::Int4(i32::from_be_bytes(take(rest)?)),
            Self::Int8 => Value::Int8(i64::from_be_bytes(take(rest)?)),
            Self::Float4 => Value::float4(f32::from_be_bytes(take(rest)?)),
            Self::Float8 => Value::float8(f64::from_be_bytes(take(rest)?)),
            Self::Numeric(_) => {
                Value::Numeric(Numeric::read_binary(|| take(rest).map(u16::from_be_bytes))?)
            }
            Self::Unknown | Self::Text | Self::Varchar(_) | Self::Char(_) => {
                Value::text(utf8(std::mem::take(rest))?)
            }
            Self::Bytea => Value::Bytes(std::mem::take(rest).to_vec()),
            Self::Date => Value::Date(
                Date::from_raw(i32::from_be_bytes(take(rest)?)).ok_or_else(out_of_range)?,
            ),
            Self::Time(_) => Value::Time(
                Time::from_micros(i64::from_be_bytes(take(rest)?)).ok_or_else(out_of_range)?,
            ),
            Self::Timestamp(_) => Value::Timestamp(timestamp(rest)?),
            Self::TimestampTz(_) => Value::TimestampTz(timestamp(rest)?),
            Self::Interval => Value::Interval(Interval {
                micros: i64::from_be_bytes(take(rest)?),
                days: i32::from_be_bytes(take(rest)?),
                months: i32::from_be_bytes(take(rest)?),
            }),
            Self::Uuid => Value::Uuid(Uuid::from_bytes(take(rest)?)),
        };
        if !rest.is_empty() {
            let message = "incorrect binary data format";
            return Err(SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message));
        }
        self.fit(value, Fit::Assignment)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk().ok_or_else(|| {
        SqlError::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message")
    })?;
    *bytes = rest;
    Ok(*taken)
}

impl Value {
    /// NULL writes nothing.
    pub fn write_binary(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(truth) => out.push((*truth).into()),
            Self::Int2(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Int4(number) | Self::Date(Date(number)) => {
                out.extend_from_slice(&number.to_be_bytes());
            }
            Self::Int8(number)
            | Self::Time(Time(number))
            | Self::Timestamp(Timestamp(number))
            | Self::TimestampTz(Timestamp(number)) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Float4(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Float8(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Numeric(number) => number.write_binary(out),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
            Self::Interval(interval) => {
                out.extend_from_slice(&interval.micros.to_be_bytes());
                out.extend_from_slice(&interval.days.to_be_bytes());
                out.extend_from_slice(&interval.months.to_be_bytes());
            }
            Self::Uuid(uuid) => out.extend_from_slice(uuid.as_bytes()),
        }
    }
}
