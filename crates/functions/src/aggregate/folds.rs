//! What the plainer aggregates mean. All of them skip a row whose first argument is NULL.

use std::sync::Arc;

use bennu_types::{Numeric, Result, SqlError, Type, Value, utf8};

use super::collected::Collected;
use super::leading::Leading;
use super::regression::Regression;
use super::table::Operation;
use super::{Aggregate, Fold, Partial};
use crate::scalar::{check_length, checked_float, float_sum};

pub(super) fn start(aggregate: &Arc<Aggregate>) -> Box<dyn Partial> {
    let Aggregate { operation, returns, .. } = **aggregate;
    match (operation, returns) {
        (Operation::Count, _) => Box::new(Count { rows: 0, all: aggregate.arguments.is_empty() }),
        (Operation::Regression(statistic), _) => Box::new(Regression::new(statistic)),
        (Operation::Leading { .. }, _) => Box::new(Leading::new(aggregate)),
        _ if operation.keeps_nulls() || operation.is_ordered_set() => {
            Box::new(Collected::new(aggregate))
        }
        (Operation::Concatenate, _) => {
            Box::new(Concatenation { returns, bytes: Vec::new(), start: None })
        }
        (Operation::Spread { of_sample, root }, Type::Float8) => {
            Box::new(FloatSpread { of_sample, root, count: 0.0, sum: 0.0, deviations: 0.0 })
        }
        (Operation::Spread { of_sample, root }, _) => Box::new(ExactSpread {
            of_sample,
            root,
            powers: [Numeric::ZERO, Numeric::ZERO, Numeric::ZERO],
        }),
        _ => Box::new(Reduction { operation, returns, total: Value::Null, count: 0 }),
    }
}

pub(super) fn mistyped(values: &[Value]) -> SqlError {
    SqlError::internal(format!("an aggregate was given {values:?}"))
}

fn present(arguments: &[Value]) -> Option<&Value> {
    arguments.first().filter(|value| !value.is_null())
}

fn exact(value: &Value) -> Option<Numeric> {
    match value {
        Value::Numeric(number) => Some(number.clone()),
        _ => value.as_i64().map(Numeric::from),
    }
}

fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::Float4(number) => Some(number.into()),
        Value::Float8(number) => Some(number),
        _ => None,
    }
}

struct Count {
    rows: i64,
    all: bool,
}

impl Fold for Count {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        self.rows += i64::from(self.all || present(arguments).is_some());
        Ok(())
    }

    fn finish(&self) -> Result<Value> {
        Ok(Value::Int8(self.rows))
    }
}

impl Partial for Count {
    fn save(&self) -> Vec<Value> {
        vec![Value::Int8(self.rows)]
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let [Value::Int8(rows)] = saved else { return Err(mistyped(saved)) };
        self.rows += rows;
        Ok(())
    }
}

/// An aggregate that combines its values two at a time, in the type of its result.
struct Reduction {
    operation: Operation,
    returns: Type,
    total: Value,
    count: i64,
}

impl Reduction {
    fn include(&mut self, next: &Value, count: i64) -> Result<()> {
        if self.total.is_null() {
            self.total = next.clone();
        } else if let Some(total) = self.combine(next)? {
            self.total = total;
        }
        self.count += count;
        Ok(())
    }

    /// `None` leaves the total as it is. Of equal extremes, such as `1.0` and `1.00`, the last wins.
    fn combine(&self, next: &Value) -> Result<Option<Value>> {
        let bits = |combine: fn(i64, i64) -> i64| {
            Value::integer(self.returns, combine(self.total.as_i64()?, next.as_i64()?))
        };
        Ok(match self.operation {
            Operation::Least => {
                self.returns.compare(next, &self.total).is_le().then(|| next.clone())
            }
            Operation::Greatest => {
                self.returns.compare(next, &self.total).is_ge().then(|| next.clone())
            }
            Operation::And => bits(|a, b| a & b),
            Operation::Or => bits(|a, b| a | b),
            Operation::Xor => bits(|a, b| a ^ b),
            Operation::Sum | Operation::Average => Some(sum(&self.total, next)?),
            _ => None,
        })
    }
}

fn sum(total: &Value, next: &Value) -> Result<Value> {
    Ok(match (total, next) {
        (Value::Int8(a), Value::Int8(b)) => {
            Value::Int8(a.checked_add(*b).ok_or_else(|| Type::Int8.out_of_range())?)
        }
        (Value::Numeric(a), Value::Numeric(b)) => Value::Numeric(a.checked_add(b)?),
        (Value::Float4(a), Value::Float4(b)) => {
            checked_float((a + b).into(), a.is_infinite() || b.is_infinite(), true)?;
            Value::float4(a + b)
        }
        (Value::Float8(a), Value::Float8(b)) => Value::float8(float_sum(*a, *b)?),
        (Value::Interval(a), Value::Interval(b)) => Value::Interval(a.checked_add(*b)?),
        _ => return Err(mistyped(&[total.clone(), next.clone()])),
    })
}

/// The mean of `count` values with this total.
pub(super) fn average(total: &Value, count: i64) -> Result<Value> {
    Ok(match total {
        Value::Numeric(total) => Value::Numeric(total.checked_div(&count.into())?),
        Value::Float8(total) => Value::float8((total + 0.0) / count as f64),
        Value::Interval(total) => Value::Interval(total.checked_div(count as f64)?),
        _ => Value::Null,
    })
}

impl Fold for Reduction {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let Some(next) = present(arguments) else { return Ok(()) };
        let widened = match (self.returns, next, next.as_i64()) {
            (Type::Int8, _, Some(integer)) => Value::Int8(integer),
            (Type::Numeric(_), _, Some(integer)) => Value::Numeric(integer.into()),
            (Type::Float8, &Value::Float4(number), _) => Value::Float8(number.into()),
            _ => return self.include(next, 1),
        };
        self.include(&widened, 1)
    }

    fn finish(&self) -> Result<Value> {
        match self.operation {
            Operation::Average => average(&self.total, self.count),
            _ => Ok(self.total.clone()),
        }
    }
}

impl Partial for Reduction {
    fn save(&self) -> Vec<Value> {
        vec![self.total.clone(), Value::Int8(self.count)]
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        match saved {
            [Value::Null, _] => Ok(()),
            [total, Value::Int8(count)] => self.include(total, *count),
            _ => Err(mistyped(saved)),
        }
    }
}

/// Each value is kept after its own delimiter, the first one too, for the sake of merging.
struct Concatenation {
    returns: Type,
    bytes: Vec<u8>,
    /// Where the first value begins, once there is one.
    start: Option<usize>,
}

impl Concatenation {
    fn append(&mut self, delimiter: &[u8], piece: &[u8]) -> Result<()> {
        check_length(self.bytes.len() + delimiter.len() + piece.len())?;
        self.start.get_or_insert(delimiter.len());
        self.bytes.extend_from_slice(delimiter);
        self.bytes.extend_from_slice(piece);
        Ok(())
    }
}

fn bytes(value: &Value) -> &[u8] {
    match value {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}

impl Fold for Concatenation {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        match arguments {
            [Value::Null, ..] => Ok(()),
            [piece, delimiter, ..] => self.append(bytes(delimiter), bytes(piece)),
            _ => Err(mistyped(arguments)),
        }
    }

    fn finish(&self) -> Result<Value> {
        Ok(match self.start {
            None => Value::Null,
            Some(start) if self.returns == Type::Bytea => Value::Bytes(self.bytes[start..].into()),
            Some(start) => Value::text(utf8(&self.bytes[start..])?),
        })
    }
}

impl Partial for Concatenation {
    fn save(&self) -> Vec<Value> {
        let (delimiter, rest) = self.bytes.split_at(self.start.unwrap_or(0));
        let rest = self.start.map_or(Value::Null, |_| Value::Bytes(rest.into()));
        vec![rest, Value::Bytes(delimiter.into())]
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        self.add(saved)
    }

    fn heap_bytes(&self) -> usize {
        self.bytes.capacity()
    }
}

struct ExactSpread {
    of_sample: bool,
    root: bool,
    /// The count, the sum and the sum of squares.
    powers: [Numeric; 3],
}

impl Fold for ExactSpread {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let Some(number) = present(arguments).and_then(exact) else { return Ok(()) };
        let square = number.checked_mul(&number)?;
        self.merge(&[Numeric::from(1_i64), number, square].map(Value::Numeric))
    }

    fn finish(&self) -> Result<Value> {
        let [count, sum, squares] = &self.powers;
        let freedom = count.checked_sub(&i64::from(self.of_sample).into())?;
        if freedom <= Numeric::ZERO {
            return Ok(Value::Null);
        }
        let excess = count.checked_mul(squares)?.checked_sub(&sum.checked_mul(sum)?)?;
        if excess <= Numeric::ZERO {
            return Ok(Value::Numeric(Numeric::ZERO));
        }
        let variance = excess.checked_div(&count.checked_mul(&freedom)?)?;
        Ok(Value::Numeric(match variance.scale() {
            Some(scale) if self.root => variance.sqrt_to_scale(scale)?,
            _ => variance,
        }))
    }
}

impl Partial for ExactSpread {
    fn save(&self) -> Vec<Value> {
        self.powers.iter().cloned().map(Value::Numeric).collect()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        for (own, other) in self.powers.iter_mut().zip(saved) {
            *own = own.checked_add(&exact(other).ok_or_else(|| mistyped(saved))?)?;
        }
        Ok(())
    }
}

/// The method of Youngs and Cramer, which does not lose the spread of large, close numbers.
struct FloatSpread {
    of_sample: bool,
    root: bool,
    count: f64,
    sum: f64,
    /// The sum of the squared distances from the mean; NaN once a value is not finite.
    deviations: f64,
}

impl FloatSpread {
    fn include(&mut self, count: f64, sum: f64, deviations: f64) -> Result<()> {
        self.count += count;
        self.sum = float_sum(self.sum, sum)?;
        self.deviations = match self.sum.is_finite() {
            true => checked_float(deviations, false, true)?,
            false => f64::NAN,
        };
        Ok(())
    }
}

impl Fold for FloatSpread {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let Some(number) = present(arguments).and_then(float) else { return Ok(()) };
        let count = self.count + 1.0;
        let distance = number * count - (self.sum + number);
        let added = if count > 1.0 { distance * distance / (count * self.count) } else { 0.0 };
        self.include(1.0, number, self.deviations + added)
    }

    fn finish(&self) -> Result<Value> {
        let freedom = self.count - f64::from(self.of_sample);
        let variance = self.deviations / freedom;
        let result = if self.root { variance.sqrt() } else { variance };
        Ok(if freedom > 0.0 { Value::float8(result) } else { Value::Null })
    }
}

impl Partial for FloatSpread {
    fn save(&self) -> Vec<Value> {
        [self.count, self.sum, self.deviations].map(Value::float8).into()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let &[Value::Float8(count), Value::Float8(sum), Value::Float8(deviations)] = saved else {
            return Err(mistyped(saved));
        };
        let pairs = self.count * count;
        let distance = self.sum / self.count - sum / count;
        let between =
            if pairs > 0.0 { pairs * distance * distance / (self.count + count) } else { 0.0 };
        self.include(count, sum, self.deviations + deviations + between)
    }
}
