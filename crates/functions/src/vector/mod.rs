//! Loops over whole Arrow arrays for the hottest functions.
//!
//! A loop handles only the ordinary case. On meeting anything else, be it an overflow, a NaN or a
//! type that it does not know, it gives up and the kernel does the batch again row by row. So
//! errors and special values are defined in one place.

pub(crate) mod arithmetic;
mod cast;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use bennu_types::column::Values;
use bennu_types::{Type, Value};
use datafusion_common::ScalarValue;
use datafusion_expr::ColumnarValue;
use memchr::memmem::Finder;

pub(crate) use self::cast::convert;
use crate::scalar::like::{Matcher, SHORT_PATTERN};
use crate::{Function, Kind, PrefixMatch, from_scalar, like_prefix};

pub(crate) type VectorLoop = fn(&Function, &[ColumnarValue]) -> Option<ArrayRef>;

/// `= ANY` and `<> ALL`, with a constant array.
pub(crate) fn membership(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
    let [ColumnarValue::Array(values), ColumnarValue::Scalar(array)] = arguments else {
        return None;
    };
    let Kind::Quantified { symbol, all } = function.kind else { return None };
    if symbol != if all { "<>" } else { "=" } || matches!(function.arguments[0], Type::Char(_)) {
        return None;
    }
    let array = from_scalar(array).ok()?;
    let items: foldhash::HashSet<&Value> = array.as_array()?.items().iter().collect();
    let absent = (!items.contains(&Value::Null)).then_some(all);
    let column = Values::new(values.as_ref()).ok()?;
    let test = |row| match column.get(row).ok()? {
        Value::Null if !items.is_empty() => Some(None),
        value => Some(if items.contains(&value) { Some(!all) } else { absent }),
    };
    Some(Arc::new((0..values.len()).map(test).collect::<Option<BooleanArray>>()?))
}

/// LIKE and its three kin, with a constant pattern.
pub(crate) fn like(function: &Function, arguments: &[ColumnarValue]) -> Option<ArrayRef> {
    let [ColumnarValue::Array(texts), ColumnarValue::Scalar(ScalarValue::Utf8(Some(pattern)))] =
        arguments
    else {
        return None;
    };
    if pattern.ends_with('\\') || pattern.len() > SHORT_PATTERN {
        return None;
    }
    let texts = texts.as_string_opt::<i32>()?;
    let matcher = Matcher::new(function.kind.name());
    let unanchored = pattern.trim_start_matches('%');
    let (literal, extent) = like_prefix(unanchored);
    let matches = match (matcher.ignores_case, unanchored.len() < pattern.len(), extent) {
        (true, ..) | (.., PrefixMatch::Some) => {
            let results =
                BooleanArray::from_unary(texts, |text| matcher.text(text, pattern) == Ok(true));
            return Some(Arc::new(results));
        }
        (_, false, PrefixMatch::Exact) => BooleanArray::from_unary(texts, |text| text == literal),
        (_, false, _) => BooleanArray::from_unary(texts, |text| text.starts_with(&literal)),
        (_, true, PrefixMatch::Exact) => {
            BooleanArray::from_unary(texts, |text| text.ends_with(&literal))
        }
        (_, true, _) => {
            let finder = Finder::new(&literal);
            BooleanArray::from_unary(texts, |text| finder.find(text.as_bytes()).is_some())
        }
    };
    Some(Arc::new(if matcher.is_negated { arrow::compute::not(&matches).ok()? } else { matches }))
}
