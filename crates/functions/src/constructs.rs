//! What SQL writes with syntax of its own, as functions: arrays, rows, subscripts, ANY and ALL.

use std::cmp::Ordering;
use std::sync::Arc;

use bennu_types::{Array, Field, Jsonb, Result, SqlError, SqlState, Type, Value};

use crate::function::{Body, Call, Function, Kind};
use crate::scalar::json::{self, Document};
use crate::scalar::{array, check_items};
use crate::signature::{array_type, converts_implicitly, type_name};
use crate::{comparison_type, resolve_operator, vector};

/// A function that takes NULLs as they come.
fn lenient(kernel: fn(&Call) -> Result<Value>) -> Body {
    Body { strict: false, ..Body::new(kernel) }
}

fn total(body: Body) -> Body {
    Body { can_fail: false, ..body }
}

fn mismatch(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

/// `ARRAY[..]` with so many items.
pub fn array_of(element: Type, count: usize) -> Result<Arc<Function>> {
    let body = lenient(|call| array::result(call, 1, call.values.to_vec()).map(|it| it.0));
    Ok(Arc::new(Function::new(Kind::Array, vec![element; count], array_type(element)?, body)))
}

/// `ROW(..)`, or a whole row of a table.
pub fn row_of(names: Vec<String>, types: Vec<Type>) -> Arc<Function> {
    let types: Vec<Type> =
        types.into_iter().map(|ty| if ty == Type::Unknown { Type::Text } else { ty }).collect();
    let fields = Some(fields(names.into_iter().zip(types.iter().copied())));
    let body = lenient(|call| call.function.record(call.values.to_vec()));
    Arc::new(Function { fields, ..Function::new(Kind::Named("row"), types, Type::Record, body) })
}

pub(crate) fn fields(columns: impl Iterator<Item = (String, Type)>) -> Arc<[Field]> {
    columns.map(|(name, ty)| Field { name: name.into(), ty }).collect()
}

/// The field of a record at a position from 0, which the caller knows to have the type `ty`.
pub fn field_of(record: Type, position: usize, ty: Type) -> Arc<Function> {
    let body = Body::new(|call| {
        let field = match (call.value(0)?, call.function.kind) {
            (Value::Record(record), Kind::Field(position)) => record.values().get(position),
            _ => None,
        };
        field.cloned().ok_or_else(|| SqlError::internal("a record lacks a field"))
    });
    Arc::new(Function::new(Kind::Field(position), vec![record], ty, total(body)))
}

/// `record IS NULL`, which holds if all its fields are, or `IS NOT NULL`, which holds if none is.
pub fn record_null_test(is_null: bool) -> Arc<Function> {
    let body = lenient(|call| {
        let wanted = call.function.kind == Kind::Named("all_null");
        let holds = |record: &bennu_types::Record| {
            record.values().iter().all(|field| field.is_null() == wanted)
        };
        Ok(Value::Bool(call.value(0)?.as_record().map_or(wanted, holds)))
    });
    let kind = Kind::Named(if is_null { "all_null" } else { "none_null" });
    Arc::new(Function::new(kind, vec![Type::Record], Type::Bool, total(body)))
}

/// The type of a subscript, and of what it selects.
fn subscript_types(container: Type, index: Type) -> Result<(Type, Type)> {
    if let Some(element) = container.element() {
        let context = bennu_types::cast::context(index, Type::Int4);
        return match context.is_some_and(|it| it <= bennu_types::CastContext::Assignment) {
            true => Ok((Type::Int4, element)),
            false => Err(mismatch("array subscript must have type integer")),
        };
    }
    if container != Type::Jsonb {
        return Err(not_subscriptable(container));
    }
    let index = [Type::Text, Type::Int4]
        .into_iter()
        .find(|&ty| converts_implicitly(index, ty))
        .ok_or_else(|| {
            mismatch(format!("subscript type {} is not supported", type_name(index)))
                .with_hint("jsonb subscript must be coercible to either integer or text.")
        })?;
    Ok((index, Type::Jsonb))
}

fn not_subscriptable(ty: Type) -> SqlError {
    let name = type_name(ty);
    mismatch(format!("cannot subscript type {name} because it does not support subscripting"))
}

/// `container[index]`, for an array or a `jsonb`.
pub fn subscript(container: Type, index: Type) -> Result<Arc<Function>> {
    let (index, returns) = subscript_types(container, index)?;
    let body = Body::new(|call| match (call.value(0)?, call.value(1)?) {
        (Value::Array(array), &Value::Int4(index)) => {
            Ok(array.get(index).cloned().unwrap_or_default())
        }
        (Value::Jsonb(document), step) => {
            document.follow(&[json_step(step)]).map_or(Ok(Value::Null), Jsonb::to_value)
        }
        _ => Err(SqlError::internal("a subscript of the wrong type")),
    });
    Ok(Arc::new(Function::new(Kind::Subscript, vec![container, index], returns, total(body))))
}

fn json_step(subscript: &Value) -> Value {
    subscript.as_i64().map_or_else(|| subscript.clone(), |index| Value::text(index.to_string()))
}

/// `array[low:high]`.
pub fn slice(container: Type) -> Result<Arc<Function>> {
    let element = container.element().ok_or_else(|| match container {
        Type::Jsonb => mismatch("jsonb subscript does not support slices"),
        _ => not_subscriptable(container),
    })?;
    let body = Body::new(|call| {
        let [Value::Array(array), Value::Int4(low), Value::Int4(high)] = call.values else {
            return Err(SqlError::internal("a slice of the wrong type"));
        };
        let offset = |subscript: i64| {
            (subscript - i64::from(array.lower())).clamp(0, array.items().len() as i64) as usize
        };
        let items = array.items().get(offset((*low).into())..offset(i64::from(*high) + 1));
        array::result(call, 1, items.unwrap_or_default().to_vec()).map(|it| it.0)
    });
    let arguments = vec![container, Type::Int4, Type::Int4];
    Ok(Arc::new(Function::new(Kind::Subscript, arguments, array_type(element)?, body)))
}

/// The container after `container[a][b] = value`. It takes the container, subscripts and value.
pub fn assign_subscripts(container: Type, subscripts: &[Type]) -> Result<Arc<Function>> {
    let (mut arguments, mut assigned) = (vec![container], container);
    for &subscript in subscripts {
        let index;
        (index, assigned) = subscript_types(container, subscript)?;
        arguments.push(index);
    }
    if container != Type::Jsonb && subscripts.len() != 1 {
        return Err(Array::too_many_dimensions());
    }
    arguments.push(assigned);
    Ok(Arc::new(Function::new(Kind::Named("assign"), arguments, container, lenient(assign))))
}

fn assign(call: &Call) -> Result<Value> {
    let [container, subscripts @ .., new] = call.values else {
        return Err(SqlError::internal("an assignment lacks its value"));
    };
    let is_json = call.function.returns == Type::Jsonb;
    if subscripts.iter().any(Value::is_null) {
        return Err(null_subscript(if is_json { "jsonb" } else { "array" }));
    }
    if is_json {
        let mut document = match (container, &subscripts[0]) {
            (Value::Jsonb(document), _) => Jsonb::clone(document),
            (_, Value::Int4(_)) => Jsonb::Array(Vec::new()),
            _ => Jsonb::Object(Default::default()),
        };
        let path: Vec<Value> = subscripts.iter().map(json_step).collect();
        json::assign(&mut document, &path, new.as_jsonb().cloned().unwrap_or(Jsonb::Null))?;
        return Value::jsonb(document);
    }
    overwrite(call, container, subscripts[0].as_i64().unwrap_or(1), std::slice::from_ref(new))
}

fn null_subscript(container: &str) -> SqlError {
    let message = format!("{container} subscript in assignment must not be null");
    SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
}

/// The array with `new` from `index` on. It grows as needed, and NULLs fill any gap.
fn overwrite(call: &Call, container: &Value, index: i64, new: &[Value]) -> Result<Value> {
    let old = container.as_array().filter(|array| !array.items().is_empty());
    let (old_lower, old) = old.map_or((index, &[][..]), |it| (it.lower().into(), it.items()));
    let lower = index.min(old_lower);
    let count = ((index + new.len() as i64).max(old_lower + old.len() as i64) - lower) as usize;
    check_items(count)?;
    let mut items = vec![Value::Null; count];
    items[(old_lower - lower) as usize..][..old.len()].clone_from_slice(old);
    items[(index - lower) as usize..][..new.len()].clone_from_slice(new);
    array::result(call, lower as i32, items).map(|it| it.0)
}

/// The array after `array[low:high] = items`. A bound that is left out is the extreme integer.
pub fn assign_slice(container: Type) -> Result<Arc<Function>> {
    slice(container)?;
    let body = lenient(|call| {
        let [container, Value::Int4(low), Value::Int4(high), new] = call.values else {
            return Err(null_subscript("array"));
        };
        let Some(new) = new.as_array() else { return Ok(container.clone()) };
        let misfit = |message| SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message);
        let old = || {
            let old = container.as_array().filter(|array| !array.items().is_empty());
            old.ok_or_else(|| misfit("array slice subscript must provide both boundaries"))
        };
        let low = i64::from(if *low == i32::MIN { old()?.lower() } else { *low });
        let high = i64::from(if *high == i32::MAX { old()?.upper() } else { *high });
        if high < low {
            return Err(misfit("upper bound cannot be less than lower bound"));
        }
        let new = new.items().get(..=(high - low) as usize);
        overwrite(call, container, low, new.ok_or_else(|| misfit("source array too small"))?)
    });
    let arguments = vec![container, Type::Int4, Type::Int4, container];
    Ok(Arc::new(Function::new(Kind::Named("assign_slice"), arguments, container, body)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

/// `left symbol ANY (array)` or `ALL`, for a comparison or any other operator that gives a boolean.
pub fn quantified(
    symbol: &str,
    left: Type,
    array: Type,
    quantifier: Quantifier,
) -> Result<Arc<Function>> {
    let wrong = |needs| {
        SqlError::new(SqlState::WRONG_OBJECT_TYPE, format!("op ANY/ALL (array) requires {needs}"))
    };
    let element = array.element().or((array == Type::Unknown).then_some(array));
    let element = element.ok_or_else(|| wrong("array on right side"))?;
    let mut body = lenient(test_items);
    let (symbol, left, element, inner) = match COMPARISONS.iter().find(|&&it| it == symbol) {
        Some(&symbol) => {
            let common = comparison_type(left, element, symbol)?;
            body = Body { vector: Some(vector::membership), ..total(body) };
            (symbol, common, common, None)
        }
        None => {
            let operator = resolve_operator(symbol, Some(left), element)?;
            if operator.returns != Type::Bool {
                return Err(wrong("operator to yield boolean"));
            }
            body.volatility = operator.volatility();
            (operator.kind.name(), operator.arguments[0], operator.arguments[1], Some(operator))
        }
    };
    let array = if array.element() == Some(element) { array } else { array_type(element)? };
    let kind = Kind::Quantified { symbol, all: quantifier == Quantifier::All };
    Ok(Arc::new(Function { inner, ..Function::new(kind, vec![left, array], Type::Bool, body) }))
}

fn test_items(call: &Call) -> Result<Value> {
    let (Kind::Quantified { symbol, all }, [left, Value::Array(array)]) =
        (call.function.kind, call.values)
    else {
        return Ok(Value::Null);
    };
    let holds: fn(Ordering) -> bool = match symbol {
        "=" => Ordering::is_eq,
        "<>" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        _ => Ordering::is_ge,
    };
    let mut otherwise = Value::Bool(all);
    for item in array.items() {
        let truth = match &call.function.inner {
            Some(operator) => {
                call.session.check_interrupt()?;
                operator.call(&[left.clone(), item.clone()], call.session)?.as_bool()
            }
            None if left.is_null() || item.is_null() => None,
            None => Some(holds(call.function.arguments[0].compare(left, item))),
        };
        match truth {
            Some(truth) if truth != all => return Ok(Value::Bool(truth)),
            Some(_) => {}
            None => otherwise = Value::Null,
        }
    }
    Ok(otherwise)
}
