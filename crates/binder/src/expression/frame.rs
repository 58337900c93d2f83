//! The frame of a window: which rows around the current one a call sees.

use arrow::datatypes::IntervalMonthDayNano;
use bennu_functions::from_scalar;
use bennu_types::{Fit, Result, SqlError, Type, Value};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits};
use sqlparser::ast::{self, WindowFrameBound as Bound};

use super::Typed;
use super::window::windowing;
use crate::binder::Binder;
use crate::errors::{error, refuse, type_name};
use crate::query::SortKey;

/// Refuses frames that could hold no row, whatever their offsets are.
fn check_bounds(first: &Bound, last: &Bound) -> Result<()> {
    Err(windowing(match (first, last) {
        (Bound::Following(None), _) => "frame start cannot be UNBOUNDED FOLLOWING",
        (_, Bound::Preceding(None)) => "frame end cannot be UNBOUNDED PRECEDING",
        (Bound::CurrentRow, Bound::Preceding(_)) => {
            "frame starting from current row cannot have preceding rows"
        }
        (Bound::Following(_), Bound::Preceding(_) | Bound::CurrentRow) => {
            "frame starting from following row cannot have preceding rows"
        }
        _ => return Ok(()),
    }))
}

fn offset(bound: &Bound) -> Option<&ast::Expr> {
    match bound {
        Bound::Preceding(offset) | Bound::Following(offset) => offset.as_deref(),
        Bound::CurrentRow => None,
    }
}

impl Binder<'_> {
    pub(super) fn frame(
        &mut self,
        frame: &ast::WindowFrame,
        keys: &mut [SortKey],
    ) -> Result<WindowFrame> {
        let ast::WindowFrame { units, start_bound: first, end_bound } = frame;
        let last = end_bound.as_ref().unwrap_or(&Bound::CurrentRow);
        if end_bound.is_none() && matches!(first, Bound::Following(Some(_))) {
            return Err(windowing("frame starting from following row cannot end with current row"));
        }
        check_bounds(first, last)?;
        let mut offsets = [None, None];
        for (bound, slot) in [first, last].into_iter().zip(&mut offsets) {
            *slot = offset(bound).map(|offset| self.frame_offset(offset, *units)).transpose()?;
        }
        let (units, distances) = match (units, keys) {
            (ast::WindowFrameUnits::Rows, _) => {
                (WindowFrameUnits::Rows, self.counts(offsets, "ROWS")?)
            }
            (ast::WindowFrameUnits::Groups, []) => {
                return Err(windowing("GROUPS mode requires an ORDER BY clause"));
            }
            (ast::WindowFrameUnits::Groups, _) => {
                (WindowFrameUnits::Groups, self.counts(offsets, "GROUPS")?)
            }
            // Without an order all rows are peers, so any such frame is the whole partition.
            (ast::WindowFrameUnits::Range, []) if matches!(offsets, [None, None]) => {
                return Ok(WindowFrame::new(None));
            }
            (ast::WindowFrameUnits::Range, _) if matches!(offsets, [None, None]) => {
                (WindowFrameUnits::Range, [None, None])
            }
            (ast::WindowFrameUnits::Range, [key]) => {
                (WindowFrameUnits::Range, self.distances(offsets, key)?)
            }
            (ast::WindowFrameUnits::Range, _) => {
                return Err(windowing(
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column",
                ));
            }
        };
        let place = |bound: &Bound, distance: Option<ScalarValue>| {
            let distance = distance.unwrap_or(ScalarValue::UInt64(None));
            match bound {
                Bound::Preceding(_) => WindowFrameBound::Preceding(distance),
                Bound::CurrentRow => WindowFrameBound::CurrentRow,
                Bound::Following(_) => WindowFrameBound::Following(distance),
            }
        };
        let [to_first, to_last] = distances;
        Ok(WindowFrame::new_bounds(units, place(first, to_first), place(last, to_last)))
    }

    fn frame_offset(&mut self, offset: &ast::Expr, units: ast::WindowFrameUnits) -> Result<Typed> {
        let mark = self.mark();
        let offset = self.expression(offset)?;
        match self.own_reference_since(mark) {
            Some(column) => Err(error!(
                INVALID_COLUMN_REFERENCE,
                "argument of {units} must not contain variables"
            )
            .at(column.location)),
            None => Ok(offset),
        }
    }

    /// The offsets of a frame that counts rows or groups.
    fn counts(
        &mut self,
        offsets: [Option<Typed>; 2],
        units: &str,
    ) -> Result<[Option<ScalarValue>; 2]> {
        let mut counts = [None, None];
        for ((offset, count), end) in offsets.into_iter().zip(&mut counts).zip(ENDS) {
            let Some(offset) = offset else { continue };
            let value = constant_offset(&self.require(offset, Type::Int8, units)?, end)?;
            let Some(number) = value.as_i64().and_then(|number| u64::try_from(number).ok()) else {
                let message = format!("frame {end} offset must not be negative");
                return Err(error!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "{message}"));
            };
            *count = Some(ScalarValue::UInt64(Some(number)));
        }
        Ok(counts)
    }

    /// The offsets of a RANGE frame. The key is cast to a type whose Arrow form adds them exactly.
    fn distances(
        &mut self,
        offsets: [Option<Typed>; 2],
        key: &mut SortKey,
    ) -> Result<[Option<ScalarValue>; 2]> {
        let (key_type, offset_type) = match key.value.ty {
            Type::Int2 | Type::Int4 | Type::Int8 => (Type::Int8, Type::Int8),
            Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
            Type::Numeric(_) => (key.value.ty, Type::Numeric(None)),
            Type::Date => (Type::Timestamp(None), Type::Interval),
            Type::Timestamp(_) | Type::TimestampTz(_) => (key.value.ty, Type::Interval),
            _ => (Type::Void, Type::Void),
        };
        let column_type = type_name(key.value.ty);
        let unsupported = |offset_type: &str| {
            error!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {column_type}{offset_type}"
            )
        };
        if key_type == Type::Void || !key_type.compares_natively() {
            return Err(unsupported(""));
        }
        key.value = self.coerce(key.value.clone(), key_type)?;
        let mut distances = [None, None];
        for ((offset, distance), end) in offsets.into_iter().zip(&mut distances).zip(ENDS) {
            let Some(offset) = offset else { continue };
            let unfit = unsupported(&format!(" and offset type {}", type_name(offset.ty)));
            let common = bennu_functions::common_type("RANGE", &[offset_type, offset.ty]);
            if common.ok() != Some(offset_type) {
                return Err(unfit);
            }
            let value = constant_offset(&self.coerce(offset, offset_type)?, end)?;
            *distance = Some(self.distance(&value, offset_type, key_type)?.ok_or(unfit)?);
        }
        Ok(distances)
    }

    /// `None` for an offset that the key's Arrow form cannot add: months, or too many digits.
    fn distance(&self, offset: &Value, ty: Type, key: Type) -> Result<Option<ScalarValue>> {
        let is_invalid = match offset {
            Value::Int8(number) => *number < 0,
            Value::Float8(number) => number.is_nan() || *number < 0.0,
            Value::Numeric(number) => number.is_nan() || number.is_negative(),
            Value::Interval(span) => span.months < 0 || span.days < 0 || span.micros < 0,
            _ => true,
        };
        if is_invalid {
            let message = "invalid preceding or following size in window function";
            return Err(error!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "{message}"));
        }
        if let Value::Interval(span) = offset {
            let nanoseconds = span.micros.checked_mul(1000).filter(|_| span.months == 0);
            let span =
                nanoseconds.map(|nanoseconds| IntervalMonthDayNano::new(0, span.days, nanoseconds));
            return Ok(span.map(|span| ScalarValue::IntervalMonthDayNano(Some(span))));
        }
        let exact =
            self.cast_value(offset, ty, key, Fit::Assignment).ok().filter(|it| it == offset);
        refuse([(
            matches!(offset, Value::Float8(number) if number.is_infinite()),
            "an infinite frame offset",
        )])?;
        exact.map(|offset| bennu_functions::to_scalar(&offset, key)).transpose()
    }
}

const ENDS: [&str; 2] = ["starting", "ending"];

fn constant_offset(offset: &Typed, end: &str) -> Result<Value> {
    let Expr::Literal(scalar, _) = &offset.expr else {
        return Err(
            SqlError::unsupported("a frame offset that is not a literal").at(offset.location)
        );
    };
    match from_scalar(scalar)? {
        Value::Null => Err(error!(NULL_VALUE_NOT_ALLOWED, "frame {end} offset must not be null")),
        value => Ok(value),
    }
}
