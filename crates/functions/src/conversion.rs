//! Casts as functions, and the stand-ins through which some types are compared.

use std::sync::Arc;

use bennu_types::{Category, Fit, KeyPart, PhoenixType, Result, SortOrder, Timestamp, Type, Value};
use datafusion_expr::Volatility;

use crate::function::{Body, Call, Function, Kind};
use crate::scalar::check_length;
use crate::vector;

/// The cast between two types. The caller has checked that the context allows it.
pub fn cast(from: Type, to: Type, fit: Fit) -> Arc<Function> {
    let written = matches!(fit, Fit::Explicit);
    let kernel = if written { cast_explicitly } else { cast_on_assignment };
    let body = Body {
        vector: Some(vector::convert),
        volatility: cast_volatility(from, to),
        // The last dates lie beyond the last timestamp.
        can_fail: from == Type::Date
            || to.needs_catalog()
            || !(from.embeds_in(to) || to == Type::Text),
        ..Body::new(kernel)
    };
    let kind = Kind::Cast { from, to, written };
    Arc::new(Function::new(kind, vec![from], to, body))
}

/// Tests a value of the base type, or an array of such, which is of the type `ty`.
pub fn narrow(ty: Type, to: PhoenixType) -> Arc<Function> {
    let body = Body::new(|call| {
        let mut value = call.value(0)?.clone();
        if let Kind::Narrow(to) = call.function.kind {
            if let (PhoenixType::Binary(length), Some(array)) = (to, value.as_array()) {
                check_length(array.items().len().saturating_mul(length as usize))?;
            }
            to.fit(&mut value)?;
        }
        Ok(value)
    });
    Arc::new(Function::new(Kind::Narrow(to), vec![ty], ty, body))
}

/// For bytes that are compared with a `binary(length)`. Longer ones do not fail, but stay as they are.
pub fn pad_to_compare(length: u32) -> Arc<Function> {
    let body = Body::new(|call| {
        let mut value = call.value(0)?.clone();
        if let (Kind::Narrow(PhoenixType::Binary(length)), Value::Bytes(bytes)) =
            (call.function.kind, &mut value)
        {
            bytes.resize(bytes.len().max(length as usize), 0);
        }
        Ok(value)
    });
    let (kind, body) =
        (Kind::Narrow(PhoenixType::Binary(length)), Body { can_fail: false, ..body });
    Arc::new(Function::new(kind, vec![Type::Bytea], Type::Bytea, body))
}

/// The cast of a comparison's operand. A date that no timestamp reaches does not fail, but comes
/// between the finite timestamps and the infinity.
pub fn cast_to_compare(from: Type, to: Type) -> Arc<Function> {
    let plain = cast(from, to, Fit::Assignment);
    if from != Type::Date {
        return plain;
    }
    let body = Body { kernel: date_among_timestamps, can_fail: false, ..plain.body };
    Arc::new(Function::new(plain.kind, vec![from], to, body))
}

fn date_among_timestamps(call: &Call) -> Result<Value> {
    cast_on_assignment(call).or_else(|error| {
        let Value::Date(date) = call.value(0)? else { return Err(error) };
        let beyond = Timestamp::just_out_of_range(date.days() < 0);
        let is_local = matches!(call.function.returns, Type::Timestamp(_));
        Ok(if is_local { Value::Timestamp(beyond) } else { Value::TimestampTz(beyond) })
    })
}

/// A cast is stable if it depends on a setting or on the catalog, so that an index never holds what
/// another session would compute differently.
pub(crate) fn cast_volatility(from: Type, to: Type) -> Volatility {
    use Type::{Bytea, Date, Float4, Float8, Interval, Time, Timestamp, TimestampTz};
    let is_text = |ty: Type| matches!(ty.category(), Category::String | Category::Unknown);
    if let (Some(from), Some(to)) = (from.element(), to.element()) {
        return cast_volatility(from, to);
    }
    let is_container = |ty: Type| ty == Type::Record || ty.element().is_some();
    let depends = match (from, to) {
        _ if to.needs_catalog() => true,
        _ if is_container(from) || is_container(to) => from != to,
        (Type::Reg(_), _) => is_text(to),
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
        value if to.needs_catalog() => call.catalog()?.to_object(value, to),
        Value::Text(text) if to.element().unwrap_or(to).category() == Category::DateTime => {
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
    Some(Arc::new(Function::new(Kind::Comparable, vec![ty], returns, body)))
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
