//! The SQL types, with their modifiers and what PostgreSQL's catalog says of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{SqlError, SqlState};

/// PostgreSQL counts its length header into the modifiers of numerics and strings.
const MODIFIER_OFFSET: i32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A string literal or a parameter whose type is yet to be inferred.
    Unknown,
    Void,
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric(Option<NumericSize>),
    Text,
    /// With the greatest length, in characters.
    Varchar(Option<u32>),
    /// With the length, in characters, that values are padded to. Without one it is `bpchar`.
    Char(Option<u32>),
    Bytea,
    Date,
    /// With the number of digits kept after the second, as for the timestamps.
    Time(Option<u8>),
    Timestamp(Option<u8>),
    TimestampTz(Option<u8>),
    Interval,
    Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NumericSize {
    pub precision: u16,
    pub scale: i16,
}

/// The families within which overloads and common types are resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Unknown,
    Pseudo,
    Boolean,
    Numeric,
    String,
    DateTime,
    Timespan,
    UserDefined,
}

impl Type {
    /// Every type, without modifiers.
    pub const ALL: [Self; 19] = [
        Self::Unknown,
        Self::Void,
        Self::Bool,
        Self::Int2,
        Self::Int4,
        Self::Int8,
        Self::Float4,
        Self::Float8,
        Self::Numeric(None),
        Self::Text,
        Self::Varchar(None),
        Self::Char(None),
        Self::Bytea,
        Self::Date,
        Self::Time(None),
        Self::Timestamp(None),
        Self::TimestampTz(None),
        Self::Interval,
        Self::Uuid,
    ];

    /// The object id, internal name, SQL name and size that PostgreSQL gives the type.
    fn catalog_entry(self) -> (u32, &'static str, &'static str, i16) {
        match self {
            Self::Unknown => (705, "unknown", "unknown", -2),
            Self::Void => (2278, "void", "void", 4),
            Self::Bool => (16, "bool", "boolean", 1),
            Self::Int2 => (21, "int2", "smallint", 2),
            Self::Int4 => (23, "int4", "integer", 4),
            Self::Int8 => (20, "int8", "bigint", 8),
            Self::Float4 => (700, "float4", "real", 4),
            Self::Float8 => (701, "float8", "double precision", 8),
            Self::Numeric(_) => (1700, "numeric", "numeric", -1),
            Self::Text => (25, "text", "text", -1),
            Self::Varchar(_) => (1043, "varchar", "character varying", -1),
            Self::Char(_) => (1042, "bpchar", "character", -1),
            Self::Bytea => (17, "bytea", "bytea", -1),
            Self::Date => (1082, "date", "date", 4),
            Self::Time(_) => (1083, "time", "time without time zone", 8),
            Self::Timestamp(_) => (1114, "timestamp", "timestamp without time zone", 8),
            Self::TimestampTz(_) => (1184, "timestamptz", "timestamp with time zone", 8),
            Self::Interval => (1186, "interval", "interval", 16),
            Self::Uuid => (2950, "uuid", "uuid", 16),
        }
    }

    pub fn oid(self) -> u32 {
        self.catalog_entry().0
    }

    pub fn from_oid(oid: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.oid() == oid)
    }

    /// The name in `pg_type`, such as `int4`.
    pub fn internal_name(self) -> &'static str {
        self.catalog_entry().1
    }

    /// The size that a RowDescription reports; negative if it varies.
    pub fn wire_size(self) -> i16 {
        self.catalog_entry().3
    }

    /// The modifier that a RowDescription reports; -1 if there is none.
    pub fn type_modifier(self) -> i32 {
        match self {
            Self::Numeric(Some(NumericSize { precision, scale })) => {
                (i32::from(precision) << 16 | i32::from(scale) & 0x7ff) + MODIFIER_OFFSET
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => {
                length as i32 + MODIFIER_OFFSET
            }
            Self::Time(Some(digits))
            | Self::Timestamp(Some(digits))
            | Self::TimestampTz(Some(digits)) => digits.into(),
            _ => -1,
        }
    }

    /// The same type without its length, precision or scale.
    pub fn unconstrained(self) -> Self {
        match self {
            Self::Numeric(_) => Self::Numeric(None),
            Self::Varchar(_) => Self::Varchar(None),
            Self::Char(_) => Self::Char(None),
            Self::Time(_) => Self::Time(None),
            Self::Timestamp(_) => Self::Timestamp(None),
            Self::TimestampTz(_) => Self::TimestampTz(None),
            plain => plain,
        }
    }

    pub fn category(self) -> Category {
        match self {
            Self::Unknown => Category::Unknown,
            Self::Void => Category::Pseudo,
            Self::Bool => Category::Boolean,
            Self::Int2 | Self::Int4 | Self::Int8 => Category::Numeric,
            Self::Float4 | Self::Float8 | Self::Numeric(_) => Category::Numeric,
            Self::Text | Self::Varchar(_) | Self::Char(_) => Category::String,
            Self::Date | Self::Time(_) => Category::DateTime,
            Self::Timestamp(_) | Self::TimestampTz(_) => Category::DateTime,
            Self::Interval => Category::Timespan,
            Self::Bytea | Self::Uuid => Category::UserDefined,
        }
    }

    /// Whether an ambiguity within the type's category is settled in its favour.
    pub fn is_preferred(self) -> bool {
        matches!(
            self,
            Self::Bool | Self::Float8 | Self::Text | Self::TimestampTz(_) | Self::Interval
        )
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether the type's values are [`Value::Text`](crate::Value::Text).
    #[inline]
    pub(crate) fn holds_text(self) -> bool {
        matches!(self, Self::Unknown | Self::Void | Self::Text | Self::Varchar(_) | Self::Char(_))
    }

    /// The error for a computed value that this type cannot hold, such as "integer out of range".
    pub fn out_of_range(self) -> SqlError {
        let state = match self.category() {
            Category::DateTime | Category::Timespan => SqlState::DATETIME_FIELD_OVERFLOW,
            _ => SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
        };
        let message = match self {
            Self::Float4 | Self::Float8 => "value out of range: overflow".into(),
            Self::Numeric(_) => "value overflows numeric format".into(),
            Self::Time(_) => "time out of range".into(),
            Self::Timestamp(_) | Self::TimestampTz(_) => "timestamp out of range".into(),
            _ => format!("{} out of range", self.unconstrained()),
        };
        SqlError::new(state, message)
    }

    /// The precision and scale of a numeric whose values are kept as scaled integers.
    #[inline]
    pub fn decimal(self) -> Option<(u16, u16)> {
        let Self::Numeric(Some(NumericSize { precision, scale })) = self else { return None };
        let scale = u16::try_from(scale).ok()?;
        (precision <= 38 && scale <= precision).then_some((precision, scale))
    }
}

/// As PostgreSQL's `format_type` writes it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.catalog_entry().2;
        match self {
            Self::Numeric(Some(size)) => write!(f, "{name}({},{})", size.precision, size.scale),
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => write!(f, "{name}({length})"),
            Self::Time(Some(digits)) => write!(f, "time({digits}) without time zone"),
            Self::Timestamp(Some(digits)) => write!(f, "timestamp({digits}) without time zone"),
            Self::TimestampTz(Some(digits)) => write!(f, "timestamp({digits}) with time zone"),
            _ => f.write_str(name),
        }
    }
}
