//! Functions and operators on arrays, all of which have one dimension or are empty.

use bennu_types::size::Items;
use bennu_types::{Array, Result, SqlError, SqlState, Style, Type, Value};

use super::{append, check_items, check_length, heap_bytes, invalid_parameter};
use crate::declare::{
    AnyArray, Common, CommonArray, IntegerArray, List, NewArray, Optional, overloads,
};
use crate::function::Call;
use crate::signature::type_name;

overloads! { call;
    "cardinality"(array: AnyArray) -> i32 [total] = array.0.items().len() as i32;
    "array_ndims"(array: AnyArray) -> Option<i32> [total] = along(array.0, 1).map(|_| 1);
    "array_length"(array: AnyArray, dimension: i32) -> Option<i32> [total] =
        along(array.0, dimension).map(|array| array.items().len() as i32);
    "array_lower"(array: AnyArray, dimension: i32) -> Option<i32> [total] =
        along(array.0, dimension).map(Array::lower);
    "array_upper"(array: AnyArray, dimension: i32) -> Option<i32> [total] =
        along(array.0, dimension).map(Array::upper);
    "array_dims"(array: AnyArray) -> Option<String> [total] =
        along(array.0, 1).map(|array| format!("[{}:{}]", array.lower(), array.upper()));

    "@>"(array: AnyArray, part: AnyArray) -> bool = contains(array.0, part.0)?;
    "<@"(part: AnyArray, array: AnyArray) -> bool = contains(array.0, part.0)?;
    "&&"(left: AnyArray, right: AnyArray) -> bool = found_in(left.0, right.0)?.any(|it| it);

    "||" | "array_append"(array: Option<CommonArray>, item: Common) -> NewArray =
        result(call, lower(&array), [items(&array), std::slice::from_ref(item.0)].concat())?;
    "||" | "array_prepend"(item: Common, array: Option<CommonArray>) -> NewArray =
        result(call, lower(&array), [std::slice::from_ref(item.0), items(&array)].concat())?;
    "||" | "array_cat"(left: Option<CommonArray>, right: Option<CommonArray>) -> NewArray =
        concatenate(call, &left, &right)?;

    "array_position"(array: CommonArray, sought: Common, from: Optional<Option<i32>>)
        -> Option<i32> = position(array.0, sought.0, from.or(Some(i32::MIN)))?;
    "array_positions"(array: CommonArray, sought: Common) -> List<i32> =
        List(positions(array.0, sought.0)?.collect());
    "array_remove"(array: CommonArray, unwanted: Common) -> NewArray = {
        let is_unwanted = equal_to(array.0, unwanted.0)?;
        let kept = array.0.items().iter().filter(|item| !is_unwanted(item));
        result(call, array.0.lower(), kept.cloned().collect())?
    };
    "array_replace"(array: CommonArray, old: Common, new: Common) -> NewArray = {
        let is_old = equal_to(array.0, old.0)?;
        let mut items = Items::default();
        for item in array.0.items() {
            items.push(if is_old(item) { new.0 } else { item }.clone())?;
        }
        result(call, array.0.lower(), items.values)?
    };
    "array_reverse"(array: AnyArray) -> NewArray =
        result(call, array.0.lower(), array.0.items().iter().rev().cloned().collect())?;
    "array_sort"(array: AnyArray, descending: Optional<bool>, nulls_first: Optional<bool>)
        -> NewArray = {
        let descending = descending.or(false);
        result(call, array.0.lower(), sorted(array.0, descending, nulls_first.or(descending))?)?
    };
    "array_shuffle"(array: AnyArray) -> NewArray [volatile] =
        result(call, array.0.lower(), sample(array.0, array.0.items().len() as i32)?)?;
    "array_sample"(array: AnyArray, count: i32) -> NewArray [volatile] =
        result(call, 1, sample(array.0, count)?)?;
    "trim_array"(array: AnyArray, count: i32) -> NewArray = result(call, 1, trim(array.0, count)?)?;
    "array_fill"(item: Common, lengths: Option<IntegerArray>, lowers: Optional<Option<IntegerArray>>)
        -> NewArray = fill(call, item.0, lengths, lowers.0)?;
    "width_bucket"(item: Common, bounds: CommonArray) -> Option<i32> = bucket(item.0, bounds.0)?;

    "array_to_string"(array: AnyArray, separator: &str, null: Optional<Option<&str>>) -> String
        [stable] = join(array.0, separator, null.or(None), call.session.style())?;
    "string_to_array"(text: &str, separator: Option<&str>, null: Optional<Option<&str>>)
        -> List<Option<&str>> = List(split(text, separator, null.or(None))?);
}

/// An array of the type that the call returns.
pub(crate) fn result(call: &Call, lower: i32, items: Vec<Value>) -> Result<NewArray> {
    check_items(items.len())?;
    check_length(items.iter().map(heap_bytes).sum())?;
    let element = call.function.returns.element().unwrap_or(Type::Text);
    Value::array_from(element, lower, items).map(NewArray)
}

/// The array, if it has this dimension.
pub(crate) fn along(array: &Array, dimension: i32) -> Option<&Array> {
    (dimension == 1 && !array.items().is_empty()).then_some(array)
}

fn items<'a>(array: &Option<CommonArray<'a>>) -> &'a [Value] {
    array.as_ref().map_or(&[], |array| array.0.items())
}

fn lower(array: &Option<CommonArray>) -> i32 {
    array.as_ref().and_then(|array| along(array.0, 1)).map_or(1, Array::lower)
}

fn concatenate(
    call: &Call,
    left: &Option<CommonArray>,
    right: &Option<CommonArray>,
) -> Result<NewArray> {
    if left.is_none() && right.is_none() {
        return Ok(NewArray(Value::Null));
    }
    let first = if items(left).is_empty() { right } else { left };
    result(call, lower(first), [items(left), items(right)].concat())
}

fn lacks(what: &str, ty: Type) -> SqlError {
    let message = format!("could not identify {what} for type {}", type_name(ty));
    SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
}

pub(crate) fn require_equality(ty: Type) -> Result<Type> {
    if ty.has_equality() { Ok(ty) } else { Err(lacks("an equality operator", ty)) }
}

pub(crate) fn require_order(ty: Type) -> Result<Type> {
    if ty.is_orderable() { Ok(ty) } else { Err(lacks("a comparison function", ty)) }
}

/// A test of the array's items, under which NULL equals NULL.
fn equal_to<'a>(array: &Array, sought: &'a Value) -> Result<impl Fn(&Value) -> bool + use<'a>> {
    let ty = require_equality(array.element())?;
    Ok(move |item: &Value| ty.compare(item, sought).is_eq())
}

/// For each item of `part`, whether the array has it. A NULL is never found.
fn found_in<'a>(array: &'a Array, part: &'a Array) -> Result<impl Iterator<Item = bool> + 'a> {
    const FEW: usize = 8;
    let ty = require_equality(array.element())?;
    // Sorting keeps two long arrays from taking the product of their lengths.
    let sorted = (part.items().len() > FEW).then(|| {
        let mut items: Vec<&Value> = array.items().iter().collect();
        items.sort_unstable_by(|left, right| ty.compare(left, right));
        items
    });
    Ok(part.items().iter().map(move |sought| match &sorted {
        _ if sought.is_null() => false,
        Some(sorted) => sorted.binary_search_by(|item| ty.compare(item, sought)).is_ok(),
        None => array.items().iter().any(|item| ty.compare(item, sought).is_eq()),
    }))
}

fn contains(array: &Array, part: &Array) -> Result<bool> {
    Ok(found_in(array, part)?.all(|is_found| is_found))
}

fn positions<'a>(array: &'a Array, sought: &'a Value) -> Result<impl Iterator<Item = i32> + 'a> {
    let is_sought = equal_to(array, sought)?;
    let numbered = array.items().iter().zip(array.lower()..=array.upper());
    Ok(numbered.filter(move |(item, _)| is_sought(item)).map(|(_, subscript)| subscript))
}

fn null_not_allowed(message: &str) -> SqlError {
    SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
}

fn position(array: &Array, sought: &Value, from: Option<i32>) -> Result<Option<i32>> {
    let from = from.ok_or_else(|| null_not_allowed("initial position must not be null"))?;
    Ok(positions(array, sought)?.find(|&subscript| subscript >= from))
}

fn sorted(array: &Array, descending: bool, nulls_first: bool) -> Result<Vec<Value>> {
    let (ty, mut items) = (require_order(array.element())?, array.items().to_vec());
    items.sort_by(|left, right| {
        let is_reversed = if left.is_null() || right.is_null() { nulls_first } else { descending };
        if is_reversed { ty.compare(right, left) } else { ty.compare(left, right) }
    });
    Ok(items)
}

fn sample(array: &Array, count: i32) -> Result<Vec<Value>> {
    let mut items = array.items().to_vec();
    let most = items.len();
    let count = usize::try_from(count).ok().filter(|&count| count <= most);
    let count = count
        .ok_or_else(|| invalid_parameter(format!("sample size must be between 0 and {most}")))?;
    fastrand::shuffle(&mut items);
    items.truncate(count);
    Ok(items)
}

fn trim(array: &Array, count: i32) -> Result<Vec<Value>> {
    let most = array.items().len();
    let kept = usize::try_from(count).ok().and_then(|count| most.checked_sub(count));
    kept.map(|kept| array.items()[..kept].to_vec()).ok_or_else(|| {
        let message = format!("number of elements to trim must be between 0 and {most}");
        SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

fn fill(
    call: &Call,
    item: &Value,
    lengths: Option<IntegerArray>,
    lowers: Option<Option<IntegerArray>>,
) -> Result<NewArray> {
    let (Some(IntegerArray(lengths)), None | Some(Some(_))) = (lengths, &lowers) else {
        return Err(null_not_allowed("dimension array or low bound array cannot be null"));
    };
    let lowers = lowers.flatten().map(|lowers| lowers.0);
    if lengths.iter().chain(lowers.unwrap_or_default()).any(Value::is_null) {
        return Err(null_not_allowed("dimension values cannot be null"));
    }
    if lowers.is_some_and(|lowers| lowers.len() != lengths.len()) {
        let message = "wrong number of array subscripts";
        return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
            .with_detail("Low bound array has different size than dimensions array."));
    }
    if lengths.len() > 1 {
        return Err(Array::too_many_dimensions());
    }
    let count = lengths.first().and_then(Value::as_i64).unwrap_or(0);
    let lower = lowers.and_then(|lowers| lowers.first()?.as_i64()).unwrap_or(1);
    filled(call, item, usize::try_from(count).unwrap_or(usize::MAX), lower as i32)
}

pub(super) fn filled(call: &Call, item: &Value, count: usize, lower: i32) -> Result<NewArray> {
    check_items(count)?;
    check_length(count.saturating_mul(heap_bytes(item)))?;
    result(call, lower, vec![item.clone(); count])
}

fn bucket(item: &Value, bounds: &Array) -> Result<Option<i32>> {
    if item.is_null() {
        return Ok(None);
    }
    if bounds.items().iter().any(Value::is_null) {
        return Err(null_not_allowed("thresholds array must not contain NULLs"));
    }
    let ty = require_order(bounds.element())?;
    Ok(Some(bounds.items().partition_point(|bound| ty.compare(bound, item).is_le()) as i32))
}

fn join(array: &Array, separator: &str, null: Option<&str>, style: &Style) -> Result<String> {
    let mut out = String::new();
    let shown = array.items().iter().filter(|item| null.is_some() || !item.is_null());
    for (position, item) in shown.enumerate() {
        append(&mut out, if position > 0 { separator } else { "" })?;
        match item {
            Value::Null => append(&mut out, null.unwrap_or(""))?,
            Value::Text(text) => append(&mut out, text)?,
            _ => append(&mut out, &item.to_text(style))?,
        }
    }
    Ok(out)
}

/// Without a separator each character stands alone.
pub(crate) fn split<'a>(
    text: &'a str,
    separator: Option<&str>,
    null: Option<&str>,
) -> Result<Vec<Option<&'a str>>> {
    let parts: &mut dyn Iterator<Item = &str> = match separator {
        _ if text.is_empty() => &mut std::iter::empty(),
        None => &mut text.split_inclusive(|_| true),
        Some("") => &mut std::iter::once(text),
        Some(separator) => &mut text.split(separator),
    };
    let part =
        |(count, part)| check_items(count).map(|()| Some(part).filter(|&it| Some(it) != null));
    parts.enumerate().map(part).collect()
}
