//! The protocol's binary format: big-endian numbers, with dates and times counted from 2000.

use crate::fit::MAX_NAME_BYTES;
use crate::size::{Items, too_many_items};
use crate::{Array, Jsonb, Type, Uuid, Value, json, utf8};
use crate::{Date, Fit, Interval, Numeric, Result, SqlError, SqlState, Time, Timestamp};

const JSONB_VERSION: u8 = 1;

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
            Self::Unknown | Self::Text | Self::Varchar(_) | Self::Char(_) | Self::Name => {
                Value::text(utf8(std::mem::take(rest))?)
            }
            Self::AclItem => self.parse(utf8(std::mem::take(rest))?, &crate::Style::default())?,
            Self::Bytea => Value::Bytes(std::mem::take(rest).to_vec()),
            Self::Date => Value::Date(
                Date::from_raw(i32::from_be_bytes(take(rest)?)).ok_or_else(out_of_range)?,
            ),
            Self::Time(_) => Value::Time(
                Time::from_micros(i64::from_be_bytes(take(rest)?)).ok_or_else(out_of_range)?,
            ),
            Self::Timestamp(_) => Value::Timestamp(timestamp(rest)?),
            Self::TimestampTz(_) => Value::TimestampTz(timestamp(rest)?),
            Self::Interval | Self::LimitedInterval(_) => Value::Interval(Interval {
                micros: i64::from_be_bytes(take(rest)?),
                days: i32::from_be_bytes(take(rest)?),
                months: i32::from_be_bytes(take(rest)?),
            }),
            Self::Uuid => Value::Uuid(Uuid::from_bytes(take(rest)?)),
            Self::Json => {
                let text = utf8(std::mem::take(rest))?;
                json::validate(text).map(|()| Value::Json(text.into()))?
            }
            Self::Jsonb => match take(rest)? {
                [JSONB_VERSION] => Value::Jsonb(Jsonb::parse(utf8(std::mem::take(rest))?)?.into()),
                [other] => {
                    return Err(malformed(format!("unsupported jsonb version number {other}")));
                }
            },
            Self::Oid | Self::Xid => Value::Oid(u32::from_be_bytes(take(rest)?)),
            Self::InternalChar => Value::InternalChar(u8::from_be_bytes(take(rest)?)),
            Self::Reg(kind) => Value::unnamed_reg(kind, u32::from_be_bytes(take(rest)?)),
            Self::Array(_) | Self::Int2Vector | Self::OidVector => read_array(self, rest)?,
            Self::Record | Self::NodeTree => return Err(self.has_no_input()),
        };
        if !rest.is_empty() {
            return Err(malformed("incorrect binary data format"));
        }
        if let (Self::Name, Value::Text(name)) = (self, &value)
            && name.len() > MAX_NAME_BYTES
        {
            let detail = format!("Identifier must be less than {} characters.", MAX_NAME_BYTES + 1);
            return Err(
                SqlError::new(SqlState::NAME_TOO_LONG, "identifier too long").with_detail(detail)
            );
        }
        self.fit(value, Fit::Assignment)
    }
}

/// The number of dimensions, whether any item is NULL, the element type, each dimension's length
/// and first subscript, and then the items, each after its length.
fn read_array(ty: Type, rest: &mut &[u8]) -> Result<Value> {
    let integer = |rest: &mut &[u8]| take(rest).map(i32::from_be_bytes);
    let element = ty.scalar().unconstrained();
    let (dimensions, flags, given) =
        (integer(rest)?, integer(rest)?, integer(rest)?.cast_unsigned());
    match dimensions {
        ..0 => return Err(malformed(format!("invalid number of dimensions: {dimensions}"))),
        2.. => return Err(Array::too_many_dimensions()),
        _ if !matches!(flags, 0 | 1) => return Err(malformed("invalid array flags")),
        _ if given != element.oid() => return Err(wrong_element(given, element)),
        _ => {}
    }
    let (length, lower) = if dimensions == 1 { (integer(rest)?, integer(rest)?) } else { (0, 1) };
    if length < 0 {
        return Err(too_many_items());
    }
    let mut items = Items::default();
    for _ in 0..length {
        items.push(match integer(rest)? {
            -1 if ty.is_array() => Value::Null,
            -1 => return Err(malformed(format!("invalid {ty} data"))),
            size => {
                let bytes = usize::try_from(size).ok().and_then(|size| rest.split_off(..size));
                let bytes = bytes.ok_or_else(|| malformed("insufficient data left in message"))?;
                element.parse_binary(bytes)?
            }
        })?;
    }
    ty.collect(lower, items.values)
}

fn wrong_element(given: u32, expected: Type) -> SqlError {
    let name = Type::from_oid(given).map_or("???".into(), |ty| ty.to_string());
    let message = format!(
        "binary data has array element type {given} ({name}) instead of expected {} ({expected})",
        expected.oid()
    );
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

#[cold]
fn malformed(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

fn write_array(array: &Array, out: &mut Vec<u8>) {
    let items = array.items();
    let has_dimension = array.is_vector() || !items.is_empty();
    let has_null = items.iter().any(Value::is_null);
    let header = [has_dimension.into(), has_null.into(), array.element().oid()];
    out.extend(header.into_iter().flat_map(u32::to_be_bytes));
    if has_dimension {
        out.extend([items.len() as i32, array.lower()].into_iter().flat_map(i32::to_be_bytes));
    }
    items.iter().for_each(|item| write_with_length(item, out));
}

fn write_with_length(value: &Value, out: &mut Vec<u8>) {
    out.extend_from_slice(&(-1i32).to_be_bytes());
    if !value.is_null() {
        let start = out.len();
        value.write_binary(out);
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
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
            Self::Text(text) | Self::Json(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
            Self::Interval(interval) => {
                out.extend_from_slice(&interval.micros.to_be_bytes());
                out.extend_from_slice(&interval.days.to_be_bytes());
                out.extend_from_slice(&interval.months.to_be_bytes());
            }
            Self::Uuid(uuid) => out.extend_from_slice(uuid.as_bytes()),
            Self::Jsonb(tree) => {
                out.push(JSONB_VERSION);
                tree.write_text(out);
            }
            Self::Array(array) => write_array(array, out),
            Self::Record(record) => {
                out.extend_from_slice(&(record.values().len() as u32).to_be_bytes());
                for (ty, value) in record.typed_values() {
                    out.extend_from_slice(&ty.oid().to_be_bytes());
                    write_with_length(value, out);
                }
            }
            Self::Oid(oid) => out.extend_from_slice(&oid.to_be_bytes()),
            Self::InternalChar(byte) => out.push(*byte),
            Self::Reg(reg) => out.extend_from_slice(&reg.oid.to_be_bytes()),
        }
    }
}
