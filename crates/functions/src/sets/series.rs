//! Evenly spaced values. They are made as they are asked for, so a series may be endless.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array};
use bennu_types::{Interval, Numeric, Result, SqlError, TimeZone, Timestamp, Type, Value};

use super::{Rows, sets};
use crate::declare::{AnyArray, Instant, Optional};
use crate::scalar::array::along;
use crate::scalar::invalid_parameter;

sets! { call;
    "generate_series"(first: i32, last: i32, step: Optional<i32>) -> ("": i32) =
        integers(first.into(), last.into(), step.or(1).into());
    "generate_series"(first: i64, last: i64, step: Optional<i64>) -> ("": i64) =
        integers(first, last, step.or(1));
    "generate_series"(first: &Numeric, last: &Numeric, step: Optional<&Numeric>) -> ("": Numeric) =
        numerics(first.clone(), last.clone(), step.0.cloned().unwrap_or(Numeric::ONE));
    "generate_series"(first: Timestamp, last: Timestamp, step: Interval) -> ("": Timestamp) =
        stepped(first, last, direction(step)?, move |at| at.checked_add(step), Value::Timestamp);
    "generate_series"(first: Instant, last: Instant, step: Interval, zone: Optional<&str>)
        -> ("": Instant) = {
        let zone = zone.0.map_or_else(|| Ok(call.zone().clone()), TimeZone::named)?;
        let advance = move |at: &Timestamp| zone.add(*at, step);
        stepped(first.0, last.0, direction(step)?, advance, Value::TimestampTz)
    };
    "generate_subscripts"(array: AnyArray, dimension: i32, backwards: Optional<bool>) -> ("": i32) =
        match (along(array.0, dimension), backwards.or(false)) {
            (Some(array), false) => integers(array.lower().into(), array.upper().into(), 1),
            (Some(array), true) => integers(array.upper().into(), array.lower().into(), -1),
            (None, _) => Ok(Rows::none()),
        };
}

pub(crate) struct Integers {
    next: i64,
    step: i64,
    left: u128,
}

impl Integers {
    pub(super) fn next_array(&mut self, ty: Type, limit: usize) -> ArrayRef {
        let (first, step, count) = (self.next, self.step, self.left.min(limit as u128) as i64);
        // Only a value past the last can wrap around, and that one is never used.
        let nth = |number: i64| first.wrapping_add(step.wrapping_mul(number));
        (self.next, self.left) = (nth(count), self.left - count as u128);
        match ty {
            Type::Int4 => {
                Arc::new(Int32Array::from_iter_values((0..count).map(|it| nth(it) as i32)))
            }
            _ => Arc::new(Int64Array::from_iter_values((0..count).map(nth))),
        }
    }
}

impl Iterator for Integers {
    type Item = i64;

    fn next(&mut self) -> Option<i64> {
        self.left = self.left.checked_sub(1)?;
        let following = self.next.wrapping_add(self.step);
        Some(std::mem::replace(&mut self.next, following))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.try_into().unwrap_or(usize::MAX), self.left.try_into().ok())
    }
}

fn zero_step() -> SqlError {
    invalid_parameter("step size cannot equal zero")
}

fn integers(first: i64, last: i64, step: i64) -> Result<Rows> {
    let distance = (i128::from(last) - i128::from(first)) * i128::from(step.signum());
    let steps = distance.checked_div_euclid(step.unsigned_abs().into()).ok_or_else(zero_step)?;
    Ok(Rows::Integers(Integers { next: first, step, left: (steps + 1).max(0) as u128 }))
}

fn numerics(first: Numeric, last: Numeric, step: Numeric) -> Result<Rows> {
    for (number, role) in [(&first, "start value"), (&last, "stop value"), (&step, "step size")] {
        if !number.is_finite() {
            let problem = if number.is_nan() { "NaN" } else { "infinity" };
            return Err(invalid_parameter(format!("{role} cannot be {problem}")));
        }
    }
    let direction = step.cmp(&Numeric::ZERO);
    stepped(first, last, direction, move |number| number.checked_add(&step), Value::Numeric)
}

fn direction(step: Interval) -> Result<Ordering> {
    match step.is_finite() {
        true => Ok(step.cmp(&Interval::ZERO)),
        false => Err(invalid_parameter("step size cannot be infinite")),
    }
}

/// A step that overflows is an error in place of the value that it would have given.
fn stepped<T: Ord + Send + 'static>(
    first: T,
    last: T,
    direction: Ordering,
    advance: impl Fn(&T) -> Result<T> + Send + 'static,
    wrap: fn(T) -> Value,
) -> Result<Rows> {
    if direction.is_eq() {
        return Err(zero_step());
    }
    let values = std::iter::successors(Some(Ok(first)), move |it| it.as_ref().ok().map(&advance))
        .take_while(move |next| !next.as_ref().is_ok_and(|next| next.cmp(&last) == direction));
    Ok(Rows::Others(Box::new(values.map(move |next| next.map(wrap)))))
}
