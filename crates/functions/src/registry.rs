//! Finds scalar functions and operators by name.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use bennu_types::{Fit, Result, Type};

use crate::declare::{Overload, is_word};
use crate::function::Function;
use crate::signature::{Mismatch, choose, function_error, operator_error};
use crate::{aggregate, conversion, scalar, sets, window};

/// Functions and operators cannot share a name, and the number of arguments tells prefix from
/// infix, so one map serves all three.
type ByName = HashMap<&'static str, Vec<&'static Overload>>;

static OVERLOADS: LazyLock<ByName> = LazyLock::new(|| by_name(scalar::overloads()));
static PHOENIX_OVERLOADS: LazyLock<ByName> = LazyLock::new(|| by_name(scalar::phoenix_overloads()));

fn by_name(overloads: impl Iterator<Item = &'static Overload>) -> ByName {
    let mut by_name = ByName::new();
    for overload in overloads {
        for name in overload.names {
            by_name.entry(name).or_default().push(overload);
        }
    }
    by_name
}

/// Types whose internal name, called as a function, is a cast.
const CAST_FUNCTIONS: [Type; 16] = [
    Type::Json,
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float4,
    Type::Float8,
    Type::Numeric(None),
    Type::Text,
    Type::Bytea,
    Type::Date,
    Type::TimestampTz(None),
    Type::Uuid,
    Type::Jsonb,
    Type::Oid,
    Type::Name,
];

/// Which `resolve_*` function knows a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    Aggregate,
    Window,
    SetReturning,
}

/// The class of a function's name. For `None`, [`resolve_function`] gives the right error.
pub fn class_of(name: &str) -> Option<Class> {
    if named(name).next().is_some()
        || is_word(name) && PHOENIX_OVERLOADS.contains_key(name)
        || name == scalar::conditional::NULLIF
        || cast_target(name).is_some()
    {
        Some(Class::Scalar)
    } else if aggregate::exists(name) {
        Some(Class::Aggregate)
    } else if window::exists(name) {
        Some(Class::Window)
    } else {
        sets::exists(name).then_some(Class::SetReturning)
    }
}

/// The scalar function that a call with these argument types means.
pub fn resolve_function(name: &str, given: &[Type]) -> Result<Arc<Function>> {
    if let (scalar::conditional::NULLIF, &[left, right]) = (name, given) {
        return scalar::conditional::nullif(left, right).map(Arc::new);
    }
    let chosen = choose(named(name), given);
    match if is_word(name) { or_phoenix(chosen, name, given) } else { chosen } {
        Ok(overload) => overload.instantiate(name, given),
        Err(mismatch) => {
            cast_function(name, given).ok_or_else(|| function_error(mismatch, name, given))
        }
    }
}

/// The operator that a use with these operand types means; `left` is `None` for a prefix.
/// Comparisons are not functions: see [`comparison_type`](crate::comparison_type).
pub fn resolve_operator(symbol: &str, left: Option<Type>, right: Type) -> Result<Arc<Function>> {
    let both = [left.unwrap_or(right), right];
    let given = if left.is_some() { &both[..] } else { &both[1..] };
    // An unknown literal is first taken to have the other operand's type.
    let assumed = match both {
        [Type::Unknown, known] | [known, Type::Unknown] => [known; 2],
        _ => both,
    };
    let operators = || overloads(symbol);
    let exact = operators().find(|it| it.signature.matches_exactly(&assumed[..given.len()]));
    let chosen: Result<_, Mismatch> = exact.map_or_else(|| choose(operators(), given), Ok);
    or_phoenix(chosen, symbol, given)
        .map_err(|mismatch| operator_error(mismatch, symbol, left, right))?
        .instantiate(symbol, given)
}

/// Phoenix's overloads count only where none of PostgreSQL's fits.
fn or_phoenix(
    chosen: Result<&'static Overload, Mismatch>,
    name: &str,
    given: &[Type],
) -> Result<&'static Overload, Mismatch> {
    match (chosen, PHOENIX_OVERLOADS.get(name)) {
        (Err(Mismatch::NoneFits), Some(added)) => scalar::phoenix::choose_among(added, given),
        _ => chosen,
    }
}

fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> + use<> {
    OVERLOADS.get(name).into_iter().flatten().copied()
}

pub(crate) fn named(name: &str) -> impl Iterator<Item = &'static Overload> + use<> {
    overloads(if is_word(name) { name } else { "" })
}

fn cast_target(name: &str) -> Option<Type> {
    CAST_FUNCTIONS.into_iter().find(|ty| ty.internal_name() == name)
}

fn cast_function(name: &str, given: &[Type]) -> Option<Arc<Function>> {
    let (&[from], Some(to)) = (given, cast_target(name)) else { return None };
    let from = if from == Type::Unknown { to } else { from };
    bennu_types::cast::context(from, to).map(|_| conversion::cast(from, to, Fit::Explicit))
}
