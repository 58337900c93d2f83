//! How large a value may be. Whatever makes one from something much smaller asks here as it goes.

use crate::{Jsonb, Result, SqlError, SqlState, Value};

const MAX_ITEMS: usize = 1 << 23;
pub(crate) const MAX_VALUE_BYTES: usize = 256 << 20;
/// For values that are held side by side: a row, a call's arguments, or a column of a batch.
const MAX_TOTAL_BYTES: usize = 1 << 30;

#[inline]
pub fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_VALUE_BYTES { Ok(()) } else { Err(too_long()) }
}

#[cold]
pub(crate) fn too_long() -> SqlError {
    exceeded("requested length too large", "A value", MAX_VALUE_BYTES)
}

#[inline]
pub fn check_total(bytes: usize) -> Result<()> {
    if bytes <= MAX_TOTAL_BYTES { Ok(()) } else { Err(too_large_together()) }
}

#[cold]
pub fn too_large_together() -> SqlError {
    let subject = "A computed row, the arguments of a call, or a column of one batch of rows";
    exceeded("values are too large together", subject, MAX_TOTAL_BYTES)
}

#[inline]
pub fn check_items(count: usize) -> Result<()> {
    if count <= MAX_ITEMS { Ok(()) } else { Err(too_many_items()) }
}

#[cold]
fn exceeded(message: &str, subject: &str, limit: usize) -> SqlError {
    SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
        .with_detail(format!("{subject} may have at most {limit} bytes."))
}

#[cold]
pub(crate) fn too_many_items() -> SqlError {
    let message = format!("array size exceeds the maximum allowed ({MAX_ITEMS})");
    SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

/// Roughly how much memory a value takes besides its own size, if it shared nothing.
#[inline]
pub fn heap_bytes(value: &Value) -> usize {
    let total =
        |values: &[Value]| size_of_val(values) + values.iter().map(heap_bytes).sum::<usize>();
    match value {
        Value::Numeric(number) => number.excess_digits(),
        Value::Text(text) | Value::Json(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Jsonb(json) => tree_bytes(json),
        Value::Array(array) => total(array.items()),
        Value::Record(record) => total(record.values()),
        _ => 0,
    }
}

pub(crate) fn tree_bytes(json: &Jsonb) -> usize {
    size_of::<Jsonb>()
        + match json {
            Jsonb::Number(number) => number.excess_digits(),
            Jsonb::String(text) => text.len(),
            Jsonb::Array(items) => items.iter().map(tree_bytes).sum(),
            Jsonb::Object(object) => {
                object.iter().map(|(key, it)| key.len() + tree_bytes(it)).sum()
            }
            _ => 0,
        }
}

/// The items of an array that is being made.
#[derive(Default)]
pub struct Items {
    pub values: Vec<Value>,
    bytes: usize,
}

impl Items {
    pub fn push(&mut self, item: Value) -> Result<()> {
        self.bytes += heap_bytes(&item);
        check_length(self.bytes)?;
        check_items(self.values.len() + 1)?;
        self.values.push(item);
        Ok(())
    }
}
