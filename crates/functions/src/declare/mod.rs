//! The notation in which scalar functions and operators are declared.
//!
//! A line of [`overloads!`] gives names, typed parameters, the result's type, traits in brackets
//! and an expression. The Rust types decide the SQL types, so a kernel cannot disagree with its
//! signature. A function is strict unless it has a parameter that can hold NULL.

mod forms;

use std::sync::Arc;

use bennu_types::{Result, SqlError, Type, Value};
use datafusion_expr::Volatility;

pub(crate) use self::forms::*;
use crate::function::{Body, Call, Function, Kind};
use crate::scalar::check_length;
use crate::signature::{Declared, Signature};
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
        let mut function = Function::new(kind, arguments, returns, self.body);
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
    fn signature(&self) -> Signature {
        self.signature
    }
}

/// Whether the name is a function's, and not an operator's.
pub(crate) fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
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
                let result: $returns = $result;
                $crate::declare::bounded($call, result.into_value()?)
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
pub(crate) fn bounded(call: &Call, result: Value) -> Result<Value> {
    /// Rows that make values this large are too slow to go by in hundreds between two checks.
    const SLOW_BYTES: usize = 64 << 10;
    let bytes = match &result {
        Value::Text(text) | Value::Json(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(array) => size_of_val(array.items()),
        _ => 0,
    };
    if bytes > SLOW_BYTES {
        check_length(bytes)?;
        call.session.check_interrupt()?;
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
