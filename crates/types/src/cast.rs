//! Which casts exist, where each may happen unasked, and what it does.
//!
//! Casts between `timestamptz` and the other dates and times go by the zone in the [`Style`].

use crate::temporal::field_overflow;
use crate::{Category, Fit, Interval, MICROS_PER_DAY, Numeric, Result, SqlError, SqlState, Style};
use crate::{Jsonb, RegKind, Time, TimeZone, Timestamp, Type, Value};

/// Ordered: a cast is allowed in its own context and in every greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

/// The least context in which the cast is allowed; None if there is no such cast.
pub fn context(from: Type, to: Type) -> Option<CastContext> {
    use CastContext::{Assignment, Explicit, Implicit};
    use Type::{Bool, Bytea, Date, Int4, Interval, Time, Timestamp, TimestampTz, Unknown};
    use Type::{Char, Int8, InternalChar, Json, Name, NodeTree, Oid, Reg, Text, Varchar};

    let is_string = |ty: Type| ty.category() == Category::String;
    if let (Some(from), Some(to)) = (numeric_rank(from), numeric_rank(to)) {
        return Some(if from <= to { Implicit } else { Assignment });
    }
    let (from, to) = (from.unconstrained(), to.unconstrained());
    Some(match (from, to) {
        _ if from == to => Implicit,
        (Unknown, _) | (Time(_), Interval) => Implicit,
        (Date, Timestamp(_) | TimestampTz(_)) | (Timestamp(_), TimestampTz(_)) => Implicit,
        (Timestamp(_) | TimestampTz(_), Date | Time(_) | Timestamp(_)) => Assignment,
        (Interval, Time(_)) => Assignment,
        (Bool, Int4) | (Int4, Bool) => Explicit,
        (Bytea, integer) | (integer, Bytea) if integer.is_integer() => Explicit,
        (Json, Type::Jsonb) | (Type::Jsonb, Json) => Assignment,
        (Type::Jsonb, _) if to == Bool || numeric_rank(to).is_some() => Explicit,
        (_, Oid | Reg(_)) if from.is_integer() => Implicit,
        (Oid, Reg(_)) | (Reg(_), Oid) | (Text | Varchar(_), Reg(RegKind::Class)) => Implicit,
        (Reg(RegKind::Proc | RegKind::Procedure), Reg(RegKind::Proc | RegKind::Procedure)) => {
            Implicit
        }
        (Oid | Reg(_), Int4 | Int8) => Assignment,
        (InternalChar | NodeTree, Text) => Implicit,
        (Text | Varchar(_) | Char(_), InternalChar) | (Name, Varchar(_) | Char(_)) => Assignment,
        (InternalChar, Int4) | (Int4, InternalChar) => Explicit,
        (_, Type::Array(element)) if !is_string(from) => context(from.element()?, element.ty())?,
        _ if is_string(from) && is_string(to) => Implicit,
        _ if is_string(to) => Assignment,
        _ if is_string(from) => Explicit,
        _ => return None,
    })
}

/// A number is cast unasked only to a type of higher rank.
fn numeric_rank(ty: Type) -> Option<u8> {
    Some(match ty {
        Type::Int2 => 0,
        Type::Int4 => 1,
        Type::Int8 => 2,
        Type::Numeric(_) => 3,
        Type::Float4 => 4,
        Type::Float8 => 5,
        _ => return None,
    })
}

/// Converts a value of type `from`, and fits it to the modifier of `to`.
pub fn cast(value: &Value, from: Type, to: Type, fit: Fit, style: &Style) -> Result<Value> {
    let undefined = || {
        let message =
            format!("cannot cast type {} to {}", from.unconstrained(), to.unconstrained());
        SqlError::new(SqlState::CANNOT_COERCE, message)
    };
    let converted = match (value, to) {
        (Value::Null, _) => return Ok(Value::Null),
        (Value::Text(text), Type::Text | Type::Varchar(_) | Type::Name)
            if matches!(from, Type::Char(_)) =>
        {
            return cast(&Value::text(text.trim_end_matches(' ')), Type::Text, to, fit, style);
        }
        (Value::Text(_), Type::Text | Type::Varchar(_) | Type::Char(_)) => value.clone(),
        (Value::Text(_), Type::NodeTree) if from == to => value.clone(),
        (Value::Text(text), _) => to.unconstrained().parse(text, style)?,
        (Value::Array(array), Type::Array(element))
            if value.natural_type() != to.unconstrained() =>
        {
            let (from, to) = (from.element().unwrap_or(array.element()), element.ty());
            return array.map(to, |item| cast(item, from, to, fit, style));
        }
        (Value::Bool(truth), Type::Text | Type::Varchar(_) | Type::Char(_)) => {
            Value::text(truth.to_string())
        }
        _ if to.holds_text() => Value::text(value.to_text(style)),
        _ if value.natural_type() == to.unconstrained() => value.clone(),
        _ => convert(value, to, &style.zone).ok_or_else(undefined)??,
    };
    to.fit(converted, fit)
}

/// The casts between different types that do not go by way of text.
fn convert(value: &Value, to: Type, zone: &TimeZone) -> Option<Result<Value>> {
    Some(match (value, to) {
        (Value::Bool(truth), Type::Int4) => Ok(Value::Int4((*truth).into())),
        (Value::Json(text), Type::Jsonb) => {
            Jsonb::parse(text).map(|tree| Value::Jsonb(tree.into()))
        }
        (Value::Jsonb(tree), _) => from_jsonb(tree, to)?,
        (Value::Oid(_) | Value::Reg(_), _) => Ok(from_oid(value.as_oid()?, to)?),
        (Value::Int2(number), Type::Oid | Type::Reg(_)) => Ok(from_oid(*number as u32, to)?),
        (Value::Int4(number), Type::Oid | Type::Reg(_)) => Ok(from_oid(*number as u32, to)?),
        (Value::Int8(number), Type::Oid | Type::Reg(_)) => match u32::try_from(*number) {
            Ok(oid) => Ok(from_oid(oid, to)?),
            Err(_) => Err(to.out_of_range()),
        },
        (Value::InternalChar(byte), Type::Int4) => Ok(Value::Int4(byte.cast_signed().into())),
        (Value::Int4(number), Type::InternalChar) => i8::try_from(*number)
            .map(|byte| Value::InternalChar(byte.cast_unsigned()))
            .map_err(|_| to.out_of_range()),
        (Value::Int4(number), Type::Bool) => Ok(Value::Bool(*number != 0)),
        (Value::Int2(_) | Value::Int4(_) | Value::Int8(_), Type::Bytea) => {
            let mut bytes = Vec::new();
            value.write_binary(&mut bytes);
            Ok(Value::Bytes(bytes))
        }
        (Value::Bytes(bytes), _) if to.is_integer() => integer_from_bytes(bytes, to),
        (Value::Float4(number), Type::Numeric(_)) => Ok(Value::Numeric(Numeric::from_f32(*number))),
        (Value::Float4(number), _) => from_float((*number).into(), to)?,
        (Value::Float8(number), _) => from_float(*number, to)?,
        (Value::Numeric(number), _) => from_numeric(number, to)?,
        (Value::Date(date), Type::Timestamp(_)) => date.to_timestamp().map(Value::Timestamp),
        (Value::Date(date), Type::TimestampTz(_)) => zone.start_of(*date).map(Value::TimestampTz),
        (Value::Timestamp(local), Type::TimestampTz(_)) => {
            zone.to_utc(*local).map(Value::TimestampTz)
        }
        (Value::TimestampTz(instant), Type::Timestamp(_)) => {
            zone.to_local(*instant).map(Value::Timestamp)
        }
        (Value::Timestamp(local), _) => Ok(from_timestamp(*local, to)?),
        (Value::TimestampTz(instant), _) => Ok(from_timestamp(zone.reading_at(*instant), to)?),
        (Value::Time(time), Type::Interval | Type::LimitedInterval(_)) => {
            Ok(Value::Interval(time.since(Time::MIDNIGHT)))
        }
        (Value::Interval(interval), Type::Time(_)) => time_of_interval(*interval),
        _ => from_integer(value.as_i64()?, to)?,
    })
}

fn from_oid(oid: u32, to: Type) -> Option<Value> {
    Some(match to {
        Type::Int4 => Value::Int4(oid.cast_signed()),
        Type::Int8 => Value::Int8(oid.into()),
        Type::Oid | Type::Xid => Value::Oid(oid),
        Type::Reg(kind) => Value::unnamed_reg(kind, oid),
        _ => return None,
    })
}

fn from_jsonb(tree: &Jsonb, to: Type) -> Option<Result<Value>> {
    Some(match (tree, to) {
        (_, Type::Json) => Ok(Value::Json(tree.to_string().into())),
        _ if to != Type::Bool && numeric_rank(to).is_none() => return None,
        (Jsonb::Null, _) => Ok(Value::Null),
        (Jsonb::Bool(truth), Type::Bool) => Ok(Value::Bool(*truth)),
        (Jsonb::Number(number), Type::Numeric(_)) => Ok(Value::Numeric(number.clone())),
        (Jsonb::Number(number), _) if to != Type::Bool => from_numeric(number, to)?,
        _ => {
            let kind = if matches!(tree, Jsonb::Number(_)) { "numeric" } else { tree.type_name() };
            let message = format!("cannot cast jsonb {kind} to type {}", to.unconstrained());
            Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message))
        }
    })
}

fn from_integer(number: i64, to: Type) -> Option<Result<Value>> {
    Some(match to {
        Type::Float4 => Ok(Value::Float4(number as f32)),
        Type::Float8 => Ok(Value::Float8(number as f64)),
        Type::Numeric(_) => Ok(Value::Numeric(number.into())),
        _ if to.is_integer() => Value::integer(to, number).ok_or_else(|| to.out_of_range()),
        _ => return None,
    })
}

fn from_float(number: f64, to: Type) -> Option<Result<Value>> {
    Some(match to {
        Type::Float4 => match number as f32 {
            real if real.is_infinite() && number.is_finite() => Err(to.out_of_range()),
            0.0 if number != 0.0 => Err(SqlError::new(
                SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
                "value out of range: underflow",
            )),
            real => Ok(Value::float4(real)),
        },
        Type::Float8 => Ok(Value::float8(number)),
        Type::Numeric(_) => Ok(Value::Numeric(Numeric::from_f64(number))),
        _ if to.is_integer() => match number.round_ties_even() {
            whole if (i64::MIN as f64..-(i64::MIN as f64)).contains(&whole) => {
                from_integer(whole as i64, to)?
            }
            _ => Err(to.out_of_range()),
        },
        _ => return None,
    })
}

fn from_numeric(number: &Numeric, to: Type) -> Option<Result<Value>> {
    Some(match to {
        Type::Float4 => number.to_f32().map(Value::float4),
        Type::Float8 => number.to_f64().map(Value::float8),
        _ if !to.is_integer() => return None,
        _ if !number.is_finite() => {
            let what = if number.is_nan() { "NaN" } else { "infinity" };
            let message = format!("cannot convert {what} to {to}");
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
        }
        _ => {
            let whole = number.to_i64().and_then(|whole| Value::integer(to, whole));
            whole.ok_or_else(|| to.out_of_range())
        }
    })
}

fn from_timestamp(point: Timestamp, to: Type) -> Option<Value> {
    Some(match to {
        Type::Date => Value::Date(point.date()),
        Type::Time(_) => point.time().map_or(Value::Null, Value::Time),
        _ => return None,
    })
}

fn time_of_interval(interval: Interval) -> Result<Value> {
    if !interval.is_finite() {
        return Err(field_overflow("cannot convert infinite interval to time"));
    }
    Ok(Value::Time(Time(interval.micros.rem_euclid(MICROS_PER_DAY))))
}

/// Big-endian; missing leading bytes are zeros.
fn integer_from_bytes(bytes: &[u8], to: Type) -> Result<Value> {
    let missing = (to.wire_size() as usize).checked_sub(bytes.len());
    let zeros = &[0; 8][..missing.ok_or_else(|| to.out_of_range())?];
    to.parse_binary(&[zeros, bytes].concat())
}
