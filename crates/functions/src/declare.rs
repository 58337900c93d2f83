//! The notation in which scalar functions and operators are declared.
//!
//! A line of [`overloads!`] gives names, typed parameters, the result's type, traits in brackets
//! and an expression. The Rust types decide the SQL types, so a kernel cannot disagree with its
//! signature. A function is strict unless it has a parameter that can hold NULL.

use std::sync::Arc;

use bennu_types::{
    CompactString, Date, Interval, Numeric, Result, SqlError, Time, Timestamp, Type, Uuid, Value,
};
use datafusion_expr::Volatility;

use crate::function::{Body, Call, Function, Kind};
use crate::scalar::check_length;
use crate::signature::{Declared, Parameter, Signature};
use crate::vector::VectorLoop;

/// Narrows a resolved function's types, given those of the call.
pub(crate) type Refinement = fn(&mut Function, &[Type]);

pub(crate) struct Overload {
    pub names: &'static [&'static str],
    pub signature: Signature,
    pub body: Body,
    pub refinement: Option<Refinement>,
}

impl Overload {
    pub(crate) fn instantiate(&self, name: &str, given: &[Type]) -> Result<Arc<Function>> {
        let name = self.names.iter().find(|&&own| own == name).unwrap_or(&self.names[0]);
        let kind = match given.len() {
            _ if is_word(name) => Kind::Named(name),
            1 => Kind::Prefix(name),
            _ => Kind::Operator(name),
        };
        let (arguments, returns) = self.signature.instantiate(name, given)?;
        let mut function = Function { kind, arguments, returns, body: self.body };
        if let Some(refine) = self.refinement {
            refine(&mut function, given);
        }
        Ok(Arc::new(function))
    }

    pub(crate) const fn stable(mut self) -> Self {
        self.body.volatility = Volatility::Stable;
        self
    }

    pub(crate) const fn volatile(mut self) -> Self {
        self.body.volatility = Volatility::Volatile;
        self
    }

    /// No argument makes the function fail.
    pub(crate) const fn total(mut self) -> Self {
        self.body.can_fail = false;
        self
    }

    pub(crate) const fn vector(mut self, vector: VectorLoop) -> Self {
        self.body.vector = Some(vector);
        self
    }

    pub(crate) const fn refine(mut self, refinement: Refinement) -> Self {
        self.refinement = Some(refinement);
        self
    }
}

impl Declared for Overload {
    fn signature(&self) -> &Signature {
        &self.signature
    }
}

/// Whether the name is a function's, and not an operator's.
pub(crate) fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
}

/// Defines `OVERLOADS`. The leading name is that of the [`Call`] in the expressions.
macro_rules! overloads {
    ($call:ident; $(
        $($name:literal)|+ ($($parameter:ident: $ty:ty),*) -> $returns:ty
        $([$($trait:ident $(($detail:expr))?),*])? = $result:expr;
    )*) => {
        pub(crate) static OVERLOADS: &[$crate::declare::Overload] = &[$({
            use $crate::declare::Outcome;
            fn kernel($call: &$crate::function::Call) -> bennu_types::Result<bennu_types::Value> {
                let _positions = &mut (0..);
                $(let Some($parameter) = $crate::declare::read::<$ty>($call, _positions)? else {
                    return Ok(bennu_types::Value::Null);
                };)*
                let _ = $call;
                let result: $returns = $result;
                $crate::declare::bounded(result.into_value())
            }
            $crate::declare::Overload {
                names: &[$($name),+],
                signature: $crate::signature::Signature {
                    parameters: &[$(<$ty as $crate::declare::Argument>::PARAMETER),*],
                    returns: <$returns as Outcome>::RETURNS,
                },
                body: $crate::function::Body {
                    strict: true $(&& !<$ty as $crate::declare::Argument>::NULLABLE)*,
                    ..$crate::function::Body::new(kernel)
                },
                refinement: None,
            }$($(.$trait($($detail)?))*)?
        }),*];
    };
}
pub(crate) use overloads;

/// A kernel that can make a string many times longer checks beforehand. This stops those that at
/// most double it from doing so again and again.
#[inline]
pub(crate) fn bounded(result: Value) -> Result<Value> {
    match &result {
        Value::Text(text) => check_length(text.len())?,
        Value::Bytes(bytes) => check_length(bytes.len())?,
        _ => {}
    }
    Ok(result)
}

/// The next argument of a call; `None` if it is a NULL that the parameter cannot hold.
#[inline]
pub(crate) fn read<'a, T: Argument<'a>>(
    call: &Call<'a>,
    positions: &mut std::ops::RangeFrom<usize>,
) -> Result<Option<T>> {
    let position = positions.next().unwrap_or_default();
    match T::read(call, position) {
        None if !call.value(position)?.is_null() => {
            Err(SqlError::internal(format!("a mistyped argument for {:?}", call.function)))
        }
        argument => Ok(argument),
    }
}

/// A Rust type that a kernel takes.
pub(crate) trait Argument<'a>: Sized {
    const PARAMETER: Parameter;
    const NULLABLE: bool = false;
    fn read(call: &Call<'a>, position: usize) -> Option<Self>;
}

/// A Rust type that a kernel gives.
pub(crate) trait Outcome {
    const RETURNS: Parameter;
    fn into_value(self) -> Value;
}

/// A `timestamp with time zone`.
#[derive(Clone, Copy)]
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

macro_rules! arguments {
    ($($rust:ty: $sql:expr, $pattern:pat => $value:expr;)*) => {$(
        impl<'a> Argument<'a> for $rust {
            const PARAMETER: Parameter = Parameter::Of($sql);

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
            fn into_value(self) -> Value {
                $wrap(self)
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
}

impl<T: Outcome> Outcome for Option<T> {
    const RETURNS: Parameter = T::RETURNS;

    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }
}

/// A value of the type that the [`Alike`] arguments share.
impl Outcome for Value {
    const RETURNS: Parameter = Parameter::Common;

    fn into_value(self) -> Value {
        self
    }
}
