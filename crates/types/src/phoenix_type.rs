//! Phoenix's types that hold only some of the values of one of PostgreSQL's.
//!
//! Their values have the base type everywhere, as a domain's do, and are tested only when they are
//! cast or stored.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Result, SqlError, SqlState, Timestamp, Type, Value};

/// An unsigned integer ends where the signed one of its size does, and an unsigned instant is one
/// from 1970 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PhoenixType {
    TinyInt,
    UnsignedTinyInt,
    UnsignedSmallInt,
    UnsignedInt,
    UnsignedLong,
    UnsignedFloat,
    UnsignedDouble,
    UnsignedDate,
    UnsignedTime,
    UnsignedTimestamp,
    /// Exactly so many bytes.
    Binary(u32),
    /// At most so many bytes.
    VarBinary(u32),
}

const NAMES: [(PhoenixType, &str); 10] = [
    (PhoenixType::TinyInt, "tinyint"),
    (PhoenixType::UnsignedTinyInt, "unsigned_tinyint"),
    (PhoenixType::UnsignedSmallInt, "unsigned_smallint"),
    (PhoenixType::UnsignedInt, "unsigned_int"),
    (PhoenixType::UnsignedLong, "unsigned_long"),
    (PhoenixType::UnsignedFloat, "unsigned_float"),
    (PhoenixType::UnsignedDouble, "unsigned_double"),
    (PhoenixType::UnsignedDate, "unsigned_date"),
    (PhoenixType::UnsignedTime, "unsigned_time"),
    (PhoenixType::UnsignedTimestamp, "unsigned_timestamp"),
];

impl PhoenixType {
    /// The type with this folded name, among those that take no length.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(ty, _)| *ty)
    }

    /// The type that its values have.
    pub fn base(self) -> Type {
        match self {
            Self::TinyInt | Self::UnsignedTinyInt | Self::UnsignedSmallInt => Type::Int2,
            Self::UnsignedInt => Type::Int4,
            Self::UnsignedLong => Type::Int8,
            Self::UnsignedFloat => Type::Float4,
            Self::UnsignedDouble => Type::Float8,
            Self::UnsignedDate | Self::UnsignedTime | Self::UnsignedTimestamp => {
                Type::Timestamp(None)
            }
            Self::Binary(_) | Self::VarBinary(_) => Type::Bytea,
        }
    }

    /// The name of this type or, if `ty` is an array, of an array of it.
    pub fn name_as(self, ty: Type) -> String {
        format!("{self}{}", if ty.is_array() { "[]" } else { "" })
    }

    /// Tests a value of the base type, or each item of an array of it, and pads bytes with zeros.
    pub fn fit(self, value: &mut Value) -> Result<()> {
        match (self, &mut *value) {
            (Self::Binary(_), Value::Array(array)) => {
                let padded = |item: &Value| {
                    let mut item = item.clone();
                    self.fit(&mut item).map(|()| item)
                };
                *value = array.map(Type::Bytea, padded)?;
                Ok(())
            }
            (Self::Binary(length), Value::Bytes(bytes)) if bytes.len() <= length as usize => {
                bytes.resize(length as usize, 0);
                Ok(())
            }
            (_, Value::Array(array)) => array.items().iter().try_for_each(|item| self.check(item)),
            (_, single) => self.check(single),
        }
    }

    fn check(self, value: &Value) -> Result<()> {
        let is_outside = match (self, value) {
            (Self::Binary(most) | Self::VarBinary(most), Value::Bytes(bytes))
                if bytes.len() > most as usize =>
            {
                let message = format!("value too long for type {self}");
                return Err(SqlError::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
            }
            (Self::TinyInt, &Value::Int2(number)) => i8::try_from(number).is_err(),
            (Self::UnsignedTinyInt, &Value::Int2(number)) => !(0..=127).contains(&number),
            (_, &Value::Float4(number)) => number < 0.0,
            (_, &Value::Float8(number)) => number < 0.0,
            (_, &Value::Timestamp(at)) => at < Timestamp::UNIX_EPOCH,
            _ => value.as_i64().is_some_and(|number| number < 0),
        };
        if !is_outside {
            return Ok(());
        }
        let message = format!("value {} is out of range for type {self}", value.to_sql());
        Err(SqlError::new(self.base().out_of_range().state, message))
    }
}

impl fmt::Display for PhoenixType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(length) => write!(out, "binary({length})"),
            Self::VarBinary(length) => write!(out, "varbinary({length})"),
            _ => {
                out.write_str(NAMES.iter().find(|(ty, _)| ty == self).map_or("", |(_, name)| name))
            }
        }
    }
}
