//! One SQL value, with SQL's equality and order.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compact_str::CompactString;
use uuid::Uuid;

use crate::{Array, Date, Interval, Jsonb, Numeric, Record, Reg, Time, Timestamp, Type};

/// A value of any type, or NULL.
///
/// `Eq`, `Ord` and `Hash` are those of sorting and grouping: `-0` equals `0`, `1.0` equals `1.00`,
/// NaN equals itself and follows all numbers, and NULL equals itself and comes last. They have
/// meaning only within one variant, and count the padding of a `char(n)`.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int2(i16),
    Int4(i32),
    Int8(i64),
    Float4(f32),
    Float8(f64),
    Numeric(Numeric),
    /// Any string type, `unknown`, `void`, `pg_node_tree` or `aclitem`. A `char(n)` is padded.
    Text(CompactString),
    Bytes(Vec<u8>),
    Date(Date),
    Time(Time),
    Timestamp(Timestamp),
    TimestampTz(Timestamp),
    Interval(Interval),
    Uuid(Uuid),
    /// Valid JSON, as it was written.
    Json(CompactString),
    Jsonb(Arc<Jsonb>),
    /// An array or a vector.
    Array(Arc<Array>),
    Record(Arc<Record>),
    /// An `oid` or an `xid`.
    Oid(u32),
    InternalChar(u8),
    Reg(Arc<Reg>),
}

const _: () = assert!(size_of::<Value>() <= 32);

impl Value {
    pub fn text(text: impl Into<CompactString>) -> Self {
        Self::Text(text.into())
    }

    /// A `real`, with any NaN replaced by the positive one, which Arrow sorts last.
    #[inline]
    pub fn float4(number: f32) -> Self {
        Self::Float4(if number.is_nan() { f32::NAN } else { number })
    }

    /// A `double precision`, with any NaN replaced by the positive one, which Arrow sorts last.
    #[inline]
    pub fn float8(number: f64) -> Self {
        Self::Float8(if number.is_nan() { f64::NAN } else { number })
    }

    /// The number as a value of an integer type, if it is in that type's range.
    #[inline]
    pub fn integer(ty: Type, number: i64) -> Option<Self> {
        match ty {
            Type::Int2 => number.try_into().ok().map(Self::Int2),
            Type::Int4 => number.try_into().ok().map(Self::Int4),
            Type::Int8 => Some(Self::Int8(number)),
            _ => None,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    /// The value of an integer of any width.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int2(number) => Some(number.into()),
            Self::Int4(number) => Some(number.into()),
            Self::Int8(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The plainest type that has this value; `unknown` for NULL.
    pub fn natural_type(&self) -> Type {
        match self {
            Self::Null => Type::Unknown,
            Self::Bool(_) => Type::Bool,
            Self::Int2(_) => Type::Int2,
            Self::Int4(_) => Type::Int4,
            Self::Int8(_) => Type::Int8,
            Self::Float4(_) => Type::Float4,
            Self::Float8(_) => Type::Float8,
            Self::Numeric(_) => Type::Numeric(None),
            Self::Text(_) => Type::Text,
            Self::Bytes(_) => Type::Bytea,
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time(None),
            Self::Timestamp(_) => Type::Timestamp(None),
            Self::TimestampTz(_) => Type::TimestampTz(None),
            Self::Interval(_) => Type::Interval,
            Self::Uuid(_) => Type::Uuid,
            Self::Json(_) => Type::Json,
            Self::Jsonb(_) => Type::Jsonb,
            Self::Array(array) => array.ty(),
            Self::Record(_) => Type::Record,
            Self::Oid(_) => Type::Oid,
            Self::InternalChar(_) => Type::InternalChar,
            Self::Reg(reg) => Type::Reg(reg.kind),
        }
    }

    /// Whether the two are equal and also print alike, which `1.0` and `1.00` do not.
    pub fn is_identical(&self, other: &Self) -> bool {
        self == other
            && match (self, other) {
                (Self::Float4(a), Self::Float4(b)) => a.is_nan() || a.to_bits() == b.to_bits(),
                (Self::Float8(a), Self::Float8(b)) => a.is_nan() || a.to_bits() == b.to_bits(),
                (Self::Numeric(a), Self::Numeric(b)) => a.scale() == b.scale(),
                (Self::Interval(a), Self::Interval(b)) => (a.months, a.days) == (b.months, b.days),
                (Self::Jsonb(_) | Self::Array(_) | Self::Record(_) | Self::Reg(_), _) => {
                    let (mut own, mut others) = (Vec::new(), Vec::new());
                    self.write_tagged(&mut own);
                    other.write_tagged(&mut others);
                    own == others
                }
                _ => true,
            }
    }
}

impl Type {
    /// SQL's order of two values of this type, in which the padding of a `char(n)` does not count.
    #[inline]
    pub fn compare(self, a: &Value, b: &Value) -> Ordering {
        match (self, a, b) {
            (Self::Char(_), Value::Text(a), Value::Text(b)) => {
                a.trim_end_matches(' ').cmp(b.trim_end_matches(' '))
            }
            _ => a.cmp(b),
        }
    }
}

/// A part may be a `char(n)`, so its trailing spaces are left out.
fn hash_parts<H: Hasher>(parts: &[Value], state: &mut H) {
    state.write_usize(parts.len());
    for part in parts {
        match part {
            Value::Text(text) => text.trim_end_matches(' ').hash(state),
            _ => part.hash(state),
        }
    }
}

fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// Bits that are the same for equal floats. Adding zero turns `-0` into `0`.
fn float_identity(number: f64) -> u64 {
    if number.is_nan() { f64::NAN.to_bits() } else { (number + 0.0).to_bits() }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int2(a), Self::Int2(b)) => a.cmp(b),
            (Self::Int4(a), Self::Int4(b)) => a.cmp(b),
            (Self::Int8(a), Self::Int8(b)) => a.cmp(b),
            (Self::Float4(a), Self::Float4(b)) => compare_floats((*a).into(), (*b).into()),
            (Self::Float8(a), Self::Float8(b)) => compare_floats(*a, *b),
            (Self::Numeric(a), Self::Numeric(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::TimestampTz(a), Self::TimestampTz(b)) => a.cmp(b),
            (Self::Interval(a), Self::Interval(b)) => a.cmp(b),
            (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            (Self::Json(a), Self::Json(b)) => a.cmp(b),
            (Self::Jsonb(a), Self::Jsonb(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => a.compare(b),
            (Self::Record(a), Self::Record(b)) => a.compare(b),
            (Self::Oid(a), Self::Oid(b)) => a.cmp(b),
            (Self::InternalChar(a), Self::InternalChar(b)) => a.cmp(b),
            (Self::Reg(a), Self::Reg(b)) => a.oid.cmp(&b.oid),
            _ => {
                let rank = |value: &Self| (value.is_null(), value.natural_type().oid());
                rank(self).cmp(&rank(other))
            }
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(u8::MAX),
            Self::Bool(truth) => truth.hash(state),
            Self::Int2(number) => number.hash(state),
            Self::Int4(number) => number.hash(state),
            Self::Int8(number) => number.hash(state),
            Self::Float4(number) => float_identity((*number).into()).hash(state),
            Self::Float8(number) => float_identity(*number).hash(state),
            Self::Numeric(number) => number.hash(state),
            Self::Text(text) | Self::Json(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Date(date) => date.hash(state),
            Self::Time(time) => time.hash(state),
            Self::Timestamp(instant) | Self::TimestampTz(instant) => instant.hash(state),
            Self::Interval(interval) => interval.hash(state),
            Self::Uuid(uuid) => uuid.hash(state),
            Self::Jsonb(tree) => tree.hash(state),
            Self::Array(array) => hash_parts(array.items(), state),
            Self::Record(record) => hash_parts(record.values(), state),
            Self::Oid(oid) => oid.hash(state),
            Self::InternalChar(byte) => byte.hash(state),
            Self::Reg(reg) => reg.oid.hash(state),
        }
    }
}
