//! Set-returning functions. Values are made as they are asked for, so a set may be endless.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array};
use bennu_types::column::Builder;
use bennu_types::{Interval, Numeric, Result, SqlError, Type, Value};

use crate::scalar::invalid_parameter;
use crate::signature::Parameter::{self, Of};
use crate::signature::{Declared, Signature, choose, function_error};

const GENERATE_SERIES: &str = "generate_series";

const fn series(parameters: &'static [Parameter]) -> Signature {
    Signature { parameters, returns: parameters[0] }
}

static OVERLOADS: &[Signature] = &[
    series(&[Of(Type::Int4); 2]),
    series(&[Of(Type::Int4); 3]),
    series(&[Of(Type::Int8); 2]),
    series(&[Of(Type::Int8); 3]),
    series(&[Of(Type::Numeric(None)); 2]),
    series(&[Of(Type::Numeric(None)); 3]),
    series(&[Of(Type::Timestamp(None)), Of(Type::Timestamp(None)), Of(Type::Interval)]),
    series(&[Of(Type::TimestampTz(None)), Of(Type::TimestampTz(None)), Of(Type::Interval)]),
];

impl Declared for Signature {
    fn signature(&self) -> &Signature {
        self
    }
}

/// One overload, resolved for particular argument types.
#[derive(Debug)]
pub struct SetFunction {
    arguments: Vec<Type>,
    returns: Type,
}

/// The set-returning function that a call with these argument types means.
pub fn resolve_set_function(name: &str, given: &[Type]) -> Result<Arc<SetFunction>> {
    let chosen = choose(OVERLOADS.iter().filter(|_| exists(name)), given);
    let signature = chosen.map_err(|mismatch| function_error(mismatch, name, given))?;
    let (arguments, returns) = signature.instantiate(name, given)?;
    Ok(Arc::new(SetFunction { arguments, returns }))
}

pub(crate) fn exists(name: &str) -> bool {
    name == GENERATE_SERIES
}

impl SetFunction {
    pub fn name(&self) -> &'static str {
        GENERATE_SERIES
    }

    /// The types to which the caller casts the arguments.
    pub fn arguments(&self) -> &[Type] {
        &self.arguments
    }

    pub fn returns(&self) -> Type {
        self.returns
    }

    /// The values for one row's arguments; none if an argument is NULL.
    pub fn call(&self, arguments: &[Value]) -> Result<SetValues> {
        let series = match arguments {
            [first, last, step @ ..] if !arguments.iter().any(Value::is_null) => {
                Series::new(first, last, step.first())?
            }
            _ => Series::Integers { next: 0, step: 0, left: 0 },
        };
        Ok(SetValues { ty: self.returns, series })
    }
}

enum Series {
    Integers {
        next: i64,
        step: i64,
        left: u128,
    },
    /// `next` is an error if the step before it overflowed, and `None` after that was reported.
    Others {
        next: Option<Result<Value>>,
        last: Value,
        step: Value,
        rising: bool,
    },
}

impl Series {
    fn new(first: &Value, last: &Value, step: Option<&Value>) -> Result<Series> {
        let zero_step = || invalid_parameter("step size cannot equal zero");
        if let (Some(next), Some(last)) = (first.as_i64(), last.as_i64()) {
            let step = step.and_then(Value::as_i64).unwrap_or(1);
            let distance = (i128::from(last) - i128::from(next)) * i128::from(step.signum());
            let steps =
                distance.checked_div_euclid(step.unsigned_abs().into()).ok_or_else(zero_step)?;
            return Ok(Series::Integers { next, step, left: (steps + 1).max(0) as u128 });
        }
        let step = step.cloned().unwrap_or_else(|| Value::Numeric(1_i64.into()));
        for (value, role) in [(first, "start value"), (last, "stop value"), (&step, "step size")] {
            let problem = match value {
                Value::Numeric(number) if number.is_nan() => "NaN",
                Value::Numeric(number) if number.is_infinite() => "infinity",
                Value::Interval(interval) if !interval.is_finite() => "infinite",
                _ => continue,
            };
            return Err(invalid_parameter(format!("{role} cannot be {problem}")));
        }
        let direction = match &step {
            Value::Interval(step) => step.cmp(&Interval::ZERO),
            step => step.cmp(&Value::Numeric(Numeric::ZERO)),
        };
        if direction.is_eq() {
            return Err(zero_step());
        }
        Ok(Series::Others {
            next: Some(Ok(first.clone())),
            last: last.clone(),
            step,
            rising: direction.is_gt(),
        })
    }
}

fn advance(value: &Value, step: &Value) -> Result<Value> {
    match (value, step) {
        (Value::Numeric(number), Value::Numeric(step)) => {
            number.checked_add(step).map(Value::Numeric)
        }
        (Value::Timestamp(at), Value::Interval(step)) => {
            at.checked_add(*step).map(Value::Timestamp)
        }
        (Value::TimestampTz(at), Value::Interval(step)) => {
            at.checked_add(*step).map(Value::TimestampTz)
        }
        _ => Err(SqlError::internal(format!("a series cannot step from {value:?} by {step:?}"))),
    }
}

/// The values of one call.
pub struct SetValues {
    ty: Type,
    series: Series,
}

impl SetValues {
    /// Up to `limit` further values, or `None` after the last.
    pub fn next_array(&mut self, limit: usize) -> Result<Option<ArrayRef>> {
        let array: ArrayRef = match &mut self.series {
            Series::Integers { next, step, left } if self.ty.is_integer() => {
                let (first, step, count) = (*next, *step, (*left).min(limit as u128) as i64);
                // Only a value past the last can wrap around, and that one is never used.
                let nth = |number: i64| first.wrapping_add(step.wrapping_mul(number));
                (*next, *left) = (nth(count), *left - count as u128);
                match self.ty {
                    Type::Int4 => {
                        Arc::new(Int32Array::from_iter_values((0..count).map(|it| nth(it) as i32)))
                    }
                    _ => Arc::new(Int64Array::from_iter_values((0..count).map(nth))),
                }
            }
            _ => {
                let mut values = Builder::new(self.ty, 0);
                self.take(limit).try_for_each(|value| values.push(&value?))?;
                values.finish()
            }
        };
        Ok((!array.is_empty()).then_some(array))
    }
}

impl Iterator for SetValues {
    type Item = Result<Value>;

    fn next(&mut self) -> Option<Result<Value>> {
        match &mut self.series {
            Series::Integers { next, step, left } => {
                *left = left.checked_sub(1)?;
                Value::integer(self.ty, std::mem::replace(next, next.wrapping_add(*step))).map(Ok)
            }
            Series::Others { next, last, step, rising } => {
                let value = next.take()?;
                if let Ok(value) = &value {
                    if if *rising { value > last } else { value < last } {
                        return None;
                    }
                    *next = Some(advance(value, step));
                }
                Some(value)
            }
        }
    }

    /// Exact for integers.
    fn size_hint(&self) -> (usize, Option<usize>) {
        match self.series {
            Series::Integers { left, .. } => {
                (left.try_into().unwrap_or(usize::MAX), left.try_into().ok())
            }
            Series::Others { .. } => (0, None),
        }
    }
}
