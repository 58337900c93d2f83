//! Anonymous records: the values of `ROW(..)` and of whole-row references.
//!
//! All records have one type, so each value carries the names and types of its fields.

use std::cmp::Ordering;
use std::sync::Arc;

use compact_str::CompactString;

use crate::{Result, SqlError, SqlState, Type, Value};

/// Each level doubles the quotes in the text form.
const MAX_NESTING: u8 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: CompactString,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Record {
    fields: Arc<[Field]>,
    values: Vec<Value>,
    nesting: u8,
}

impl Record {
    pub fn fields(&self) -> &Arc<[Field]> {
        &self.fields
    }

    pub fn values(&self) -> &[Value] {
        &self.values
    }

    pub(crate) fn typed_values(&self) -> impl Iterator<Item = (Type, &Value)> {
        self.fields.iter().map(|field| field.ty).zip(&self.values)
    }

    /// Field by field, with NULL last. Names do not count.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let mut orders =
            self.typed_values().zip(&other.values).map(|((ty, a), b)| ty.compare(a, b));
        let by_length = || self.values.len().cmp(&other.values.len());
        orders.find(|order| order.is_ne()).unwrap_or_else(by_length)
    }
}

impl Value {
    pub fn record(fields: Arc<[Field]>, values: Vec<Value>) -> Result<Self> {
        if fields.len() != values.len() {
            return Err(SqlError::internal("a record needs one value for each field"));
        }
        let nesting = 1 + deepest(&values);
        if nesting > MAX_NESTING {
            let message = format!("records cannot be nested more than {MAX_NESTING} deep");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        Ok(Self::Record(Arc::new(Record { fields, values, nesting })))
    }

    pub fn as_record(&self) -> Option<&Record> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }
}

fn deepest(values: &[Value]) -> u8 {
    let nesting = |value: &Value| match value {
        Value::Record(record) => record.nesting,
        Value::Array(array) if array.element() == Type::Record => deepest(array.items()),
        _ => 0,
    };
    values.iter().map(nesting).max().unwrap_or(0)
}
