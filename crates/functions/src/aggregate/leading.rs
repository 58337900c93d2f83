//! Phoenix's `FIRST_VALUE(value) WITHIN GROUP (ORDER BY key)` and its kin.
//!
//! All of them look only at the rows that lead in some order, so a group keeps few more than those.
//! As in Phoenix, a row does not count if its value or its key is NULL.

use std::sync::Arc;

use bennu_types::{Result, Type, Value};

use super::folds::mistyped;
use super::table::Operation;
use super::{Aggregate, Fold, Partial};
use crate::scalar::array::require_order;
use crate::scalar::{check_items, check_length, heap_bytes, invalid_parameter};
use crate::signature::Parameter::{Common, CommonArray, Of};
use crate::signature::{Declared, Signature, choose, function_error, signature};

/// Rows are cut back only when this many more have come than twice those wanted.
const SLACK_ROWS: usize = 8;

struct Form {
    name: &'static str,
    /// Of the arguments in the call's brackets.
    signature: Signature,
    from_end: bool,
}

impl Declared for Form {
    fn signature(&self) -> Signature {
        self.signature
    }
}

const ONE: Signature = signature(&[Common], Common);
const NTH: Signature = signature(&[Common, Of(Type::Int8)], Common);
const MANY: Signature = signature(&[Common, Of(Type::Int8)], CommonArray);

const FORMS: &[Form] = &[
    Form { name: "first_value", signature: ONE, from_end: false },
    Form { name: "last_value", signature: ONE, from_end: true },
    Form { name: "nth_value", signature: NTH, from_end: false },
    Form { name: "first_values", signature: MANY, from_end: false },
    Form { name: "last_values", signature: MANY, from_end: true },
];

pub(crate) fn leading_names() -> impl Iterator<Item = &'static str> {
    FORMS.iter().map(|form| form.name)
}

pub fn is_leading(name: &str) -> bool {
    leading_names().any(|own| own == name)
}

/// The aggregate for `name(given) WITHIN GROUP (ORDER BY key)`. It takes the key and then the
/// given arguments, and sorts for itself.
pub fn resolve_leading_aggregate(
    name: &str,
    given: &[Type],
    key: Type,
    is_descending: bool,
) -> Result<Arc<Aggregate>> {
    let form = choose(FORMS.iter().filter(|form| form.name == name), given)
        .map_err(|mismatch| function_error(mismatch, name, given))?;
    let (mut arguments, returns) = form.signature.instantiate(name, given)?;
    arguments.insert(0, require_order(key)?);
    Ok(Arc::new(Aggregate {
        name: form.name,
        operation: Operation::Leading { gives_all: form.signature.returns == CommonArray },
        arguments,
        returns,
        is_descending: is_descending != form.from_end,
        style: None,
    }))
}

pub(super) struct Leading {
    aggregate: Arc<Aggregate>,
    /// Keys and values. Among equal keys, they are in the order in which they came.
    rows: Vec<[Value; 2]>,
    /// How many rows lead; 0 before the first has come.
    wanted: usize,
    bytes: usize,
    /// What is reported, since the memory of a fold is taken never to shrink.
    peak_bytes: usize,
}

fn row_bytes(row: &[Value; 2]) -> usize {
    size_of_val(row) + row.iter().map(heap_bytes).sum::<usize>()
}

impl Leading {
    pub(super) fn new(aggregate: &Arc<Aggregate>) -> Self {
        let aggregate = Arc::clone(aggregate);
        Leading { aggregate, rows: Vec::new(), wanted: 0, bytes: 0, peak_bytes: 0 }
    }

    fn keep(&mut self, row: [Value; 2]) {
        self.bytes += row_bytes(&row);
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        self.rows.push(row);
        if self.rows.len() / 2 >= self.wanted.saturating_add(SLACK_ROWS / 2) {
            self.rows = self.leaders().into_iter().cloned().collect();
            self.bytes = self.rows.iter().map(row_bytes).sum();
        }
    }

    fn leaders(&self) -> Vec<&[Value; 2]> {
        let (ty, mut rows) = (self.aggregate.arguments[0], Vec::from_iter(&self.rows));
        match self.aggregate.is_descending {
            true => rows.sort_by(|[left, _], [right, _]| ty.compare(right, left)),
            false => rows.sort_by(|[left, _], [right, _]| ty.compare(left, right)),
        }
        rows.truncate(self.wanted);
        rows
    }
}

impl Fold for Leading {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let (key, value, count) = match arguments {
            _ if arguments.iter().any(Value::is_null) => return Ok(()),
            [key, value] => (key, value, 1),
            [key, value, Value::Int8(count)] => (key, value, *count),
            _ => return Err(mistyped(arguments)),
        };
        self.wanted = usize::try_from(count).ok().filter(|&count| count > 0).ok_or_else(|| {
            invalid_parameter(format!("the count of {} must be positive", self.aggregate.name))
        })?;
        self.keep([key.clone(), value.clone()]);
        Ok(())
    }

    fn finish(&self) -> Result<Value> {
        let mut values = self.leaders().into_iter().map(|[_, value]| value);
        match self.aggregate.operation {
            _ if self.rows.is_empty() => Ok(Value::Null),
            Operation::Leading { gives_all: true } => {
                let items: Vec<Value> = values.cloned().collect();
                check_items(items.len())?;
                check_length(items.iter().map(heap_bytes).sum())?;
                Ok(Value::array(self.aggregate.arguments[1], items))
            }
            _ => Ok(values.nth(self.wanted.saturating_sub(1)).cloned().unwrap_or_default()),
        }
    }
}

impl Partial for Leading {
    fn save(&self) -> Vec<Value> {
        let rows = self.leaders().into_iter().flatten().cloned();
        [Value::Int8(self.wanted as i64)].into_iter().chain(rows).collect()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let [Value::Int8(wanted), rows @ ..] = saved else { return Err(mistyped(saved)) };
        self.wanted = self.wanted.max(*wanted as usize);
        rows.as_chunks::<2>().0.iter().for_each(|row| self.keep(row.clone()));
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.peak_bytes
    }
}
