//! The Rust types that stand for SQL types in a declaration.

use bennu_types::{
    Array, CompactString, Date, Interval, JsonNode, Jsonb, Numeric, Record, RegKind, Result, Time,
    Timestamp, Type, Uuid, Value,
};

use crate::function::Call;
use crate::scalar::{check_length, heap_bytes};
use crate::signature::Parameter;

/// A Rust type that a kernel takes.
pub(crate) trait Argument<'a>: Sized {
    const PARAMETER: Parameter;
    const NULLABLE: bool = false;
    fn read(call: &Call<'a>, position: usize) -> Option<Self>;
}

/// A Rust type that a kernel gives.
pub(crate) trait Outcome {
    const RETURNS: Parameter;
    fn into_value(self) -> Result<Value>;
}

/// A `timestamp with time zone`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(pub Timestamp);

/// A `char(n)`, with its padding.
pub(crate) struct Padded<'a>(pub &'a str);

/// A value of any type.
#[derive(Clone, Copy)]
pub(crate) struct Any<'a> {
    pub value: &'a Value,
    pub ty: Type,
}

/// The remaining arguments, at least one, each of any type and perhaps NULL.
#[derive(Clone, Copy)]
pub(crate) struct Rest<'a> {
    pub values: &'a [Value],
}

/// The remaining arguments, at least one, all of one type and perhaps NULL.
pub(crate) struct Alike<'a>(pub &'a [Value]);

/// The remaining arguments, at least one, each text or NULL.
pub(crate) struct Texts<'a>(pub &'a [Value]);

/// An argument that the call may leave out.
#[derive(Clone, Copy)]
pub(crate) struct Optional<T>(pub Option<T>);

impl<T> Optional<T> {
    pub(crate) fn or(self, default: T) -> T {
        self.0.unwrap_or(default)
    }
}

/// A value of any type that is not an array.
pub(crate) struct NonArray<'a>(pub Any<'a>);

/// A value of any type, but not a bare literal.
pub(crate) struct Known<'a>(pub &'a Value);

/// An array with the same elements as the call's other arrays.
pub(crate) struct AnyArray<'a>(pub &'a Array);

/// An array, and a value, that are converted to a common element type.
pub(crate) struct CommonArray<'a>(pub &'a Array);
pub(crate) struct Common<'a>(pub &'a Value);

/// A result that is an array of the common type, or NULL.
pub(crate) struct NewArray(pub Value);

/// The items of a `text[]` and of an `integer[]`.
pub(crate) struct TextArray<'a>(pub &'a [Value]);
pub(crate) struct IntegerArray<'a>(pub &'a [Value]);

/// A result that is an array of a declared type.
pub(crate) struct List<T>(pub Vec<T>);

#[derive(Clone, Copy)]
pub(crate) struct Oid(pub u32);

/// A `regclass`, by its number.
pub(crate) struct Relation(pub u32);

/// A `regtype`.
pub(crate) struct TypeName(pub Type);

pub(crate) struct Name<T>(pub T);

/// The text of a `json`.
pub(crate) struct Json<T>(pub T);

impl<'a> Json<&'a str> {
    pub(crate) fn parse(&self) -> Result<JsonNode<'a>> {
        JsonNode::parse(self.0)
    }
}

macro_rules! arguments {
    ($($rust:ty: $sql:expr, $pattern:pat => $value:expr;)*) => {
        arguments!(@ $($rust: Parameter::Of($sql), $pattern => $value;)*);
    };
    (@ $($rust:ty: $parameter:expr, $pattern:pat => $value:expr;)*) => {$(
        impl<'a> Argument<'a> for $rust {
            const PARAMETER: Parameter = $parameter;

            #[inline]
            fn read(call: &Call<'a>, position: usize) -> Option<Self> {
                if let $pattern = call.values.get(position)? { Some($value) } else { None }
            }
        }
    )*};
}

arguments! {
    bool: Type::Bool, Value::Bool(it) => *it;
    i16: Type::Int2, Value::Int2(it) => *it;
    i32: Type::Int4, Value::Int4(it) => *it;
    i64: Type::Int8, Value::Int8(it) => *it;
    f32: Type::Float4, Value::Float4(it) => *it;
    f64: Type::Float8, Value::Float8(it) => *it;
    &'a Numeric: Type::Numeric(None), Value::Numeric(it) => it;
    &'a str: Type::Text, Value::Text(it) => it.as_str();
    Padded<'a>: Type::Char(None), Value::Text(it) => Padded(it);
    &'a [u8]: Type::Bytea, Value::Bytes(it) => it.as_slice();
    Date: Type::Date, Value::Date(it) => *it;
    Time: Type::Time(None), Value::Time(it) => *it;
    Timestamp: Type::Timestamp(None), Value::Timestamp(it) => *it;
    Instant: Type::TimestampTz(None), Value::TimestampTz(it) => Instant(*it);
    Interval: Type::Interval, Value::Interval(it) => *it;
    Uuid: Type::Uuid, Value::Uuid(it) => *it;
    Oid: Type::Oid, Value::Oid(it) => Oid(*it);
    Relation: Type::Reg(RegKind::Class), Value::Reg(it) => Relation(it.oid);
    Name<&'a str>: Type::Name, Value::Text(it) => Name(it.as_str());
    Json<&'a str>: Type::Json, Value::Json(it) => Json(it.as_str());
    &'a Jsonb: Type::Jsonb, Value::Jsonb(it) => &**it;
    &'a Record: Type::Record, Value::Record(it) => &**it;
    TextArray<'a>: Type::TEXT_ARRAY, Value::Array(it) => TextArray(it.items());
    IntegerArray<'a>: Type::array_of(Type::Int4), Value::Array(it) => IntegerArray(it.items());
}

arguments! { @
    AnyArray<'a>: Parameter::SameArray, Value::Array(it) => AnyArray(it);
    CommonArray<'a>: Parameter::CommonArray, Value::Array(it) => CommonArray(it);
}

impl<'a> Argument<'a> for Common<'a> {
    const PARAMETER: Parameter = Parameter::Common;
    const NULLABLE: bool = true;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        call.values.get(position).map(Common)
    }
}

impl<'a> Argument<'a> for Known<'a> {
    const PARAMETER: Parameter = Parameter::Known;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        Any::read(call, position).map(|any| Known(any.value))
    }
}

impl<'a> Argument<'a> for NonArray<'a> {
    const PARAMETER: Parameter = Parameter::NonArray;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        Any::read(call, position).map(NonArray)
    }
}

impl<'a> Argument<'a> for Texts<'a> {
    const PARAMETER: Parameter = Parameter::Repeated(&Parameter::Of(Type::Text));
    const NULLABLE: bool = true;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        call.values.get(position..).map(Texts)
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Optional<T> {
    const PARAMETER: Parameter = Parameter::Optional(&T::PARAMETER);
    const NULLABLE: bool = T::NULLABLE;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        match call.values.get(position) {
            None => Some(Optional(None)),
            Some(_) => T::read(call, position).map(|given| Optional(Some(given))),
        }
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const PARAMETER: Parameter = T::PARAMETER;
    const NULLABLE: bool = true;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        match call.values.get(position)? {
            Value::Null => Some(None),
            _ => T::read(call, position).map(Some),
        }
    }
}

impl<'a> Argument<'a> for Any<'a> {
    const PARAMETER: Parameter = Parameter::Any;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        let value = call.values.get(position).filter(|value| !value.is_null())?;
        Some(Any { value, ty: *call.function.arguments.get(position)? })
    }
}

impl<'a> Argument<'a> for Rest<'a> {
    const PARAMETER: Parameter = Parameter::Repeated(&Parameter::Any);
    const NULLABLE: bool = true;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        Some(Rest { values: call.values.get(position..)? })
    }
}

impl<'a> Argument<'a> for Alike<'a> {
    const PARAMETER: Parameter = Parameter::Repeated(&Parameter::Common);
    const NULLABLE: bool = true;

    fn read(call: &Call<'a>, position: usize) -> Option<Self> {
        call.values.get(position..).map(Alike)
    }
}

macro_rules! outcomes {
    ($($rust:ty: $sql:expr, $wrap:expr;)*) => {$(
        impl Outcome for $rust {
            const RETURNS: Parameter = Parameter::Of($sql);

            #[inline]
            fn into_value(self) -> Result<Value> {
                Ok($wrap(self))
            }
        }
    )*};
}

outcomes! {
    (): Type::Void, |()| Value::text("");
    bool: Type::Bool, Value::Bool;
    i16: Type::Int2, Value::Int2;
    i32: Type::Int4, Value::Int4;
    i64: Type::Int8, Value::Int8;
    f32: Type::Float4, Value::float4;
    f64: Type::Float8, Value::float8;
    Numeric: Type::Numeric(None), Value::Numeric;
    &str: Type::Text, Value::text;
    String: Type::Text, Value::text;
    CompactString: Type::Text, Value::Text;
    Vec<u8>: Type::Bytea, Value::Bytes;
    Date: Type::Date, Value::Date;
    Time: Type::Time(None), Value::Time;
    Timestamp: Type::Timestamp(None), Value::Timestamp;
    Instant: Type::TimestampTz(None), |Instant(it)| Value::TimestampTz(it);
    Interval: Type::Interval, Value::Interval;
    Uuid: Type::Uuid, Value::Uuid;
    Oid: Type::Oid, |Oid(it)| Value::Oid(it);
    Name<&str>: Type::Name, |Name::<&str>(it)| Value::text(it);
    Name<String>: Type::Name, |Name::<String>(it)| Value::text(it);
    Json<&str>: Type::Json, |Json::<&str>(it)| Value::Json(it.into());
    Json<String>: Type::Json, |Json::<String>(it)| Value::Json(it.into());
    TypeName: Type::Reg(RegKind::Type),
        |TypeName(it)| Value::reg(RegKind::Type, it.oid(), crate::signature::type_name(it));
}

impl Outcome for Jsonb {
    const RETURNS: Parameter = Parameter::Of(Type::Jsonb);

    fn into_value(self) -> Result<Value> {
        let value = Value::jsonb(self)?;
        check_length(heap_bytes(&value)).map(|()| value)
    }
}

impl Outcome for NewArray {
    const RETURNS: Parameter = Parameter::CommonArray;

    fn into_value(self) -> Result<Value> {
        Ok(self.0)
    }
}

impl<T: Outcome> Outcome for List<T> {
    const RETURNS: Parameter = T::RETURNS.array();

    fn into_value(self) -> Result<Value> {
        let element = if let Parameter::Of(ty) = T::RETURNS { ty } else { Type::Text };
        Ok(Value::array(element, self.0.into_iter().map(T::into_value).collect::<Result<_>>()?))
    }
}

impl<T: Outcome> Outcome for Option<T> {
    const RETURNS: Parameter = T::RETURNS;

    fn into_value(self) -> Result<Value> {
        self.map_or(Ok(Value::Null), T::into_value)
    }
}

/// A value of the type that the [`Alike`] arguments share.
impl Outcome for Value {
    const RETURNS: Parameter = Parameter::Common;

    fn into_value(self) -> Result<Value> {
        Ok(self)
    }
}
