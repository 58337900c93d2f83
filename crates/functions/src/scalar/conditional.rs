//! Functions that choose one of their arguments.

use std::cmp::Ordering;

use bennu_types::{Result, Type, Value};

use super::array::require_order;
use crate::conversion::cast_volatility;
use crate::declare::{Alike, Rest, overloads};
use crate::function::{Body, Call, Function, Kind};
use crate::unify::comparison_type;

pub(crate) const NULLIF: &str = "nullif";

overloads! { call;
    "coalesce"(all: Alike) -> Value [total] = present(all.0).next().cloned().unwrap_or_default();
    "greatest"(all: Alike) -> Value [refine(total_if_ordered)] =
        extreme(call, all.0, Ordering::Greater)?;
    "least"(all: Alike) -> Value [refine(total_if_ordered)] = extreme(call, all.0, Ordering::Less)?;
    "num_nonnulls"(all: Rest) -> i32 [total] = present(all.values).count() as i32;
    "num_nulls"(all: Rest) -> i32 [total] = (all.values.len() - present(all.values).count()) as i32;
}

fn total_if_ordered(function: &mut Function, _: &[Type]) {
    function.body.can_fail = !function.returns.is_orderable();
}

fn present(values: &[Value]) -> impl Iterator<Item = &Value> {
    values.iter().filter(|value| !value.is_null())
}

/// Of equal values, such as `1.0` and `1.00`, the first wins.
fn extreme(call: &Call, values: &[Value], beyond: Ordering) -> Result<Value> {
    let ty = require_order(call.function.returns)?;
    let further = |best, next| if ty.compare(next, best) == beyond { next } else { best };
    Ok(present(values).reduce(further).cloned().unwrap_or_default())
}

/// The result has the type that the left side has as an operand of `=`. Where PostgreSQL has an
/// `=` between two different types, that is the left side's own type.
pub(crate) fn nullif(left: Type, right: Type) -> Result<Function> {
    use Type::{Date, Float4, Timestamp, TimestampTz};
    let common = comparison_type(left, right, "=")?;
    let keeps_type = match left {
        Float4 | Date | Timestamp(_) | TimestampTz(_) => true,
        _ => left.unconstrained() == common.unconstrained() || common.is_integer(),
    };
    let returns = match left {
        Type::Unknown => common,
        _ if keeps_type => left,
        _ => common.unconstrained(),
    };
    let common = if returns == left { common } else { returns };
    let volatility = cast_volatility(returns, common);
    let body =
        Body { strict: false, can_fail: left == Date, volatility, ..Body::new(null_if_equal) };
    Ok(Function::new(Kind::Named(NULLIF), vec![returns, common], returns, body))
}

fn null_if_equal(call: &Call) -> Result<Value> {
    let (left, right) = (call.value(0)?, call.value(1)?);
    let (own, common) = (call.function.arguments[0], call.function.arguments[1]);
    let equal = if own.unconstrained() == common.unconstrained() || left.is_null() {
        common.compare(left, right).is_eq()
    } else {
        let fit = bennu_types::Fit::Assignment;
        bennu_types::cast::cast(left, own, common, fit, call.session.style())? == *right
    };
    Ok(if equal { Value::Null } else { left.clone() })
}
