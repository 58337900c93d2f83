//! The SQL types, their modifiers, and what each is fit for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Category, IntervalLimit, RegKind, SqlError, SqlState};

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
    /// An interval with fields or a precision. Its unconstrained type is `Interval`.
    LimitedInterval(IntervalLimit),
    Uuid,
    Json,
    Jsonb,
    /// Of any fields: each value tells its own.
    Record,
    Oid,
    Xid,
    Name,
    /// The catalog's one-byte `"char"`.
    InternalChar,
    Reg(RegKind),
    /// `pg_node_tree`.
    NodeTree,
    AclItem,
    Int2Vector,
    OidVector,
    Array(Element),
}

/// The type of an array's elements, packed so that [`Type`] need not contain itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    oid: u16,
    modifier: i32,
}

impl Element {
    pub(crate) const fn new(ty: Type) -> Self {
        Self { oid: ty.facts().oid, modifier: ty.type_modifier() }
    }

    pub fn ty(self) -> Type {
        self.plain().with_modifier(self.modifier)
    }

    pub(crate) const fn plain(self) -> Type {
        match Type::from_oid(self.oid as u32) {
            Some(ty) => ty,
            None => Type::Unknown,
        }
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.ty(), f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NumericSize {
    pub precision: u16,
    pub scale: i16,
}

impl Type {
    /// Every type but the arrays, without modifiers.
    pub const ALL: [Self; 36] = [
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
        Self::Json,
        Self::Jsonb,
        Self::Record,
        Self::Oid,
        Self::Xid,
        Self::Name,
        Self::InternalChar,
        Self::Reg(RegKind::Class),
        Self::Reg(RegKind::Type),
        Self::Reg(RegKind::Proc),
        Self::Reg(RegKind::Procedure),
        Self::Reg(RegKind::Namespace),
        Self::Reg(RegKind::Role),
        Self::NodeTree,
        Self::AclItem,
        Self::Int2Vector,
        Self::OidVector,
    ];

    pub const TEXT_ARRAY: Self = Self::array_of(Self::Text);

    /// Every type and every array type, without modifiers.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().chain(Self::ALL.into_iter().filter_map(Self::array))
    }

    /// The type of arrays of this type, if there are any.
    pub const fn array(self) -> Option<Self> {
        if self.is_array() || self.facts().array_oid == 0 {
            return None;
        }
        Some(Self::Array(Element::new(self)))
    }

    /// [`Self::array`] for constants. Panics if there is no such type.
    pub const fn array_of(element: Self) -> Self {
        element.array().expect("the type has arrays")
    }

    /// The type of the items of an array or a vector.
    pub fn element(self) -> Option<Self> {
        match self {
            Self::Array(element) => Some(element.ty()),
            Self::Int2Vector => Some(Self::Int2),
            Self::OidVector => Some(Self::Oid),
            _ => None,
        }
    }

    /// The element type if there is one, or else this type.
    pub fn scalar(self) -> Self {
        self.element().unwrap_or(self)
    }

    /// The vectors do not count.
    pub const fn is_array(self) -> bool {
        matches!(self, Self::Array(_))
    }

    /// The modifier that a RowDescription reports; -1 if there is none.
    pub const fn type_modifier(self) -> i32 {
        match self {
            Self::Numeric(Some(NumericSize { precision, scale })) => {
                ((precision as i32) << 16 | scale as i32 & 0x7ff) + MODIFIER_OFFSET
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => {
                length as i32 + MODIFIER_OFFSET
            }
            Self::Time(Some(digits))
            | Self::Timestamp(Some(digits))
            | Self::TimestampTz(Some(digits)) => digits as i32,
            Self::LimitedInterval(limit) => limit.modifier(),
            Self::Array(element) => element.modifier,
            _ => -1,
        }
    }

    /// The inverse of [`Self::type_modifier`]. A modifier that the type cannot have is dropped.
    pub fn with_modifier(self, modifier: i32) -> Self {
        let size = u32::try_from(modifier.saturating_sub(MODIFIER_OFFSET)).ok();
        let digits = u8::try_from(modifier).ok();
        match self {
            Self::Numeric(_) => Self::Numeric(size.map(|size| NumericSize {
                precision: (size >> 16) as u16,
                // The scale is a signed number of eleven bits.
                scale: (size as i16) << 5 >> 5,
            })),
            Self::Varchar(_) => Self::Varchar(size),
            Self::Char(_) => Self::Char(size),
            Self::Time(_) => Self::Time(digits),
            Self::Timestamp(_) => Self::Timestamp(digits),
            Self::TimestampTz(_) => Self::TimestampTz(digits),
            Self::Interval | Self::LimitedInterval(_) => {
                IntervalLimit::from_modifier(modifier).ty()
            }
            Self::Array(element) => {
                Self::Array(Element::new(element.plain().with_modifier(modifier)))
            }
            plain => plain,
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
            Self::LimitedInterval(_) => Self::Interval,
            Self::Array(element) => Self::Array(Element { modifier: -1, ..element }),
            plain => plain,
        }
    }

    /// Whether a column may have the type. The name in a reg value would go stale.
    pub fn is_storable(self) -> bool {
        !matches!(
            self.scalar(),
            Self::Unknown | Self::Void | Self::Record | Self::Reg(_) | Self::NodeTree
        )
    }

    /// Whether SQL may compare values for equality, and so group them.
    pub fn has_equality(self) -> bool {
        !matches!(self.scalar(), Self::Void | Self::Json)
    }

    /// Whether SQL may sort values, and so index them.
    pub fn is_orderable(self) -> bool {
        self.has_equality() && !matches!(self.scalar(), Self::Xid | Self::AclItem)
    }

    /// Whether reading a value, or casting to the type, means looking up an object.
    pub fn needs_catalog(self) -> bool {
        matches!(self.scalar(), Self::Reg(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether the type's values are [`Value::Text`](crate::Value::Text).
    #[inline]
    pub(crate) fn holds_text(self) -> bool {
        matches!(self, Self::Unknown | Self::Void | Self::Text | Self::Varchar(_) | Self::Char(_))
            || matches!(self, Self::Name | Self::NodeTree | Self::AclItem)
    }

    /// Whether the type's byte forms are those of [`crate::composite`].
    #[inline]
    pub(crate) fn is_composite(self) -> bool {
        matches!(self, Self::Jsonb | Self::Record | Self::Reg(_))
            || matches!(self, Self::Array(_) | Self::Int2Vector | Self::OidVector)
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
            Self::Oid | Self::Reg(_) => "OID out of range".into(),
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
        let name = self.facts().sql_name;
        match self {
            Self::Array(element) => write!(f, "{}[]", element.ty()),
            Self::Numeric(Some(size)) => write!(f, "{name}({},{})", size.precision, size.scale),
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => write!(f, "{name}({length})"),
            Self::Time(Some(digits)) => write!(f, "time({digits}) without time zone"),
            Self::Timestamp(Some(digits)) => write!(f, "timestamp({digits}) without time zone"),
            Self::TimestampTz(Some(digits)) => write!(f, "timestamp({digits}) with time zone"),
            Self::LimitedInterval(limit) => write!(f, "{name}{limit}"),
            _ => f.write_str(name),
        }
    }
}
