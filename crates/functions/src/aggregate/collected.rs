//! Aggregates that keep all their rows: into an array, into JSON, or to be ranked.

use std::sync::Arc;

use bennu_types::{Array, Result, SqlError, SqlState, Type, Value};

use super::folds::mistyped;
use super::table::Operation;
use super::{Aggregate, Fold, Partial};
use crate::scalar::json::{Spacing, json_array, json_object, jsonb_array, jsonb_object};
use crate::scalar::{check_items, check_length, heap_bytes};

pub(super) struct Collected {
    aggregate: Arc<Aggregate>,
    /// The rows' arguments one after another; of an ordered-set aggregate only the first of each.
    values: Vec<Value>,
    /// A percentile's fractions, which are the same in every row of a group.
    fractions: Value,
    bytes: usize,
}

impl Collected {
    pub(super) fn new(aggregate: &Arc<Aggregate>) -> Self {
        let aggregate = Arc::clone(aggregate);
        Collected { aggregate, values: Vec::new(), fractions: Value::Null, bytes: 0 }
    }

    fn keep(&mut self, values: &[Value]) -> Result<()> {
        self.bytes += values.iter().map(heap_bytes).sum::<usize>();
        self.values.extend_from_slice(values);
        if self.aggregate.operation.is_ordered_set() {
            return Ok(());
        }
        check_items(self.values.len())?;
        check_length(self.bytes)
    }

    fn sorted(&self) -> Vec<&Value> {
        let (ty, mut sorted) = (self.aggregate.arguments[0], Vec::from_iter(&self.values));
        match self.aggregate.is_descending {
            true => sorted.sort_unstable_by(|left, right| ty.compare(right, left)),
            false => sorted.sort_unstable_by(|left, right| ty.compare(left, right)),
        }
        sorted
    }

    /// Of values that are equally frequent, the first.
    fn mode(&self) -> Value {
        let (ty, sorted) = (self.aggregate.arguments[0], self.sorted());
        let runs = sorted.chunk_by(|left, right| ty.compare(left, right).is_eq());
        runs.rev().max_by_key(|run| run.len()).map_or(Value::Null, |run| run[0].clone())
    }

    fn percentiles(&self, interpolates: bool) -> Result<Value> {
        let sorted = self.sorted();
        let at = |fraction: &Value| match *fraction {
            Value::Float8(fraction) => percentile(&sorted, fraction, interpolates),
            _ => Ok(Value::Null),
        };
        match (&self.fractions, self.aggregate.returns.element()) {
            (Value::Array(_), _) if sorted.is_empty() => Ok(Value::Null),
            (Value::Array(fractions), Some(element)) => {
                let items = fractions.items().iter().map(at).collect::<Result<_>>()?;
                Value::array_from(element, Array::lower(fractions), items)
            }
            (fraction, _) => at(fraction),
        }
    }
}

fn percentile(sorted: &[&Value], fraction: f64, interpolates: bool) -> Result<Value> {
    if !(0.0..=1.0).contains(&fraction) {
        let message = format!("percentile value {fraction} is not between 0 and 1");
        return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    if sorted.is_empty() {
        return Ok(Value::Null);
    }
    if !interpolates {
        let count = (fraction * sorted.len() as f64).ceil() as usize;
        return Ok(sorted[count.saturating_sub(1)].clone());
    }
    let place = fraction * (sorted.len() - 1) as f64;
    match (sorted[place.floor() as usize], sorted[place.ceil() as usize], place.fract()) {
        (exact, _, 0.0) => Ok(exact.clone()),
        (Value::Float8(low), Value::Float8(high), share) => {
            Ok(Value::float8(low + share * (high - low)))
        }
        (Value::Interval(low), Value::Interval(high), share) => {
            high.checked_sub(*low)?.checked_mul(share)?.checked_add(*low).map(Value::Interval)
        }
        (low, high, _) => Err(mistyped(&[low.clone(), high.clone()])),
    }
}

impl Fold for Collected {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let arguments = arguments.get(..self.aggregate.arguments.len()).unwrap_or(arguments);
        if let (Operation::Percentile { .. }, [_, fractions]) =
            (self.aggregate.operation, arguments)
            && self.fractions.is_null()
        {
            self.fractions = fractions.clone();
        }
        match (self.aggregate.operation, arguments) {
            (Operation::Percentile { .. } | Operation::Mode, [Value::Null, ..]) => Ok(()),
            (Operation::Percentile { .. }, [value, _]) => self.keep(std::slice::from_ref(value)),
            _ => self.keep(arguments),
        }
    }

    fn finish(&self) -> Result<Value> {
        let Aggregate { operation, returns, style, .. } = &*self.aggregate;
        let (values, spacing) = (&self.values[..], Spacing::Aggregate);
        let style =
            || style.as_ref().ok_or_else(|| SqlError::internal("an aggregate has no session"));
        Ok(match (*operation, *returns) {
            (Operation::Percentile { interpolates }, _) => self.percentiles(interpolates)?,
            _ if values.is_empty() => Value::Null,
            (Operation::Mode, _) => self.mode(),
            (Operation::Items, Type::Json) => {
                Value::Json(json_array(values, spacing, style()?)?.into())
            }
            (Operation::Items, Type::Jsonb) => Value::jsonb(jsonb_array(values, style()?)?)?,
            (Operation::Items, _) => Value::array(self.aggregate.arguments[0], values.to_vec()),
            (_, Type::Json) => Value::Json(json_object(values, spacing, style()?)?.into()),
            _ => Value::jsonb(jsonb_object(values, spacing, style()?)?)?,
        })
    }
}

impl Partial for Collected {
    fn save(&self) -> Vec<Value> {
        [std::slice::from_ref(&self.fractions), &self.values].concat()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let (fractions, values) = saved.split_first().ok_or_else(|| mistyped(saved))?;
        if self.fractions.is_null() {
            self.fractions = fractions.clone();
        }
        self.keep(values)
    }

    fn heap_bytes(&self) -> usize {
        self.values.len() * size_of::<Value>() + self.bytes
    }
}
