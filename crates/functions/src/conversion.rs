//! Casts as functions, and the stand-ins through which some types are compared.

use std::cmp::Ordering;
use std::sync::Arc;

use bennu_types::{Category, Fit, KeyPart, Result, SortOrder, Type, Value};
use datafusion_expr::Volatility;

use crate::function::{Body, Call, Function, Kind};
use crate::vector;

/// The cast between two types. The caller has checked that the context allows it.
pub fn cast(from: Type, to: Type, fit: Fit) -> Arc<Function> {
    let written = matches!(fit, Fit::Explicit);
    let kernel = if written { cast_explicitly } else { cast_on_assignment };
    let body = Body {
        vector: Some(vector::convert),
        volatility: cast_volatility(from, to),
        // The last dates lie beyond the last timestamp.
        can_fail: from == Type::Date || !(from.embeds_in(to) || to == Type::Text),
        ..Body::new(kernel)
    };
    let kind = Kind::Cast { from, to, written };
    Arc::new(Function { kind, arguments: vec![from], returns: to, body })
}

/// A cast is stable if it depends on a setting. That includes the time zone, although it is always
/// UTC, so that an index never holds what another zone would change.
pub(crate) fn cast_volatility(from: Type, to: Type) -> Volatility {
    use Type::{Bytea, Date, Float4, Float8, Interval, Time, Timestamp, TimestampTz};
    let is_text = |ty: Type| matches!(ty.category(), Category::String | Category::Unknown);
    let depends = match (from, to) {
        (TimestampTz(_), TimestampTz(_)) => false,
        (TimestampTz(_), _) | (_, TimestampTz(_)) => true,
        (_, Date | Time(_) | Timestamp(_) | Interval) => is_text(from),
        (Date | Timestamp(_) | Interval | Float4 | Float8 | Bytea, _) => is_text(to),
        _ => false,
    };
    if depends { Volatility::Stable } else { Volatility::Immutable }
}

fn cast_explicitly(call: &Call) -> Result<Value> {
    convert(call, Fit::Explicit)
}

fn cast_on_assignment(call: &Call) -> Result<Value> {
    convert(call, Fit::Assignment)
}

fn convert(call: &Call, fit: Fit) -> Result<Value> {
    let (from, to) = (call.function.arguments[0], call.function.returns);
    match call.value(0)? {
        Value::Text(text) if to.category() == Category::DateTime => {
            to.parse_at(text, call.session.style(), call.session.transaction_time())
        }
        value => bennu_types::cast::cast(value, from, to, fit, call.session.style()),
    }
}

/// For a type whose Arrow form does not compare as SQL does, the function that maps each value to
/// one that does.
pub fn comparable(ty: Type) -> Option<Arc<Function>> {
    let (returns, body) = match ty {
        _ if ty.compares_natively() => return None,
        Type::Char(_) => (Type::Text, Body::new(without_padding)),
        _ => (Type::Bytea, Body::new(key_form)),
    };
    let body = Body { can_fail: false, ..body };
    Some(Arc::new(Function { kind: Kind::Comparable, arguments: vec![ty], returns, body }))
}

fn without_padding(call: &Call) -> Result<Value> {
    Ok(unpadded(call.value(0)?.clone()))
}

fn key_form(call: &Call) -> Result<Value> {
    let part = KeyPart { ty: call.function.arguments[0], order: SortOrder::Ascending, nulls: None };
    let mut key = Vec::new();
    part.encode(call.value(0)?, &mut key);
    Ok(Value::Bytes(key))
}

/// A char(n) value without its trailing spaces.
pub(crate) fn unpadded(mut value: Value) -> Value {
    if let Value::Text(text) = &mut value {
        text.truncate(text.trim_end_matches(' ').len());
    }
    value
}

/// SQL's order of two values of one type.
pub(crate) fn compare(ty: Type, left: &Value, right: &Value) -> Ordering {
    match (ty, left, right) {
        (Type::Char(_), Value::Text(left), Value::Text(right)) => {
            left.trim_end_matches(' ').cmp(right.trim_end_matches(' '))
        }
        _ => left.cmp(right),
    }
}
