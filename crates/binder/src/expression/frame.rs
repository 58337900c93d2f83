//! The frame of a window: which rows around the current one a call sees.
//!
//! DataFusion finds the frames whose offsets are literals that it can add exactly. Any other frame,
//! and one with EXCLUDE, is [computed](COMPUTED_OFFSET).

use arrow::datatypes::IntervalMonthDayNano;
use bennu_functions::from_scalar;
use bennu_syntax::Exclusion;
use bennu_types::{Fit, Interval, Result, Type, Value};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits};
use sqlparser::ast::{self, WindowFrameBound as Bound};

use super::Typed;
use super::window::windowing;
use crate::COMPUTED_OFFSET;
use crate::binder::Binder;
use crate::errors::{error, refuse, type_name};
use crate::nodes::exclusion_operand;
use crate::query::SortKey;

pub(super) struct Frame {
    pub bounds: WindowFrame,
    /// What a computed frame adds to the arguments of a call.
    pub operands: Vec<Expr>,
}

type Offsets = [Option<Typed>; 2];
type Distances = [Option<ScalarValue>; 2];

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
        exclusion: Option<Exclusion>,
        keys: &mut [SortKey],
    ) -> Result<Frame> {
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
        // The offsets' operands go before it.
        let mut operands = Vec::from_iter(exclusion.map(exclusion_operand));
        let (units, distances) = match (units, keys) {
            (ast::WindowFrameUnits::Rows, _) => {
                (WindowFrameUnits::Rows, self.counts(offsets, "ROWS", &mut operands)?)
            }
            (ast::WindowFrameUnits::Groups, []) => {
                return Err(windowing("GROUPS mode requires an ORDER BY clause"));
            }
            (ast::WindowFrameUnits::Groups, _) => {
                (WindowFrameUnits::Groups, self.counts(offsets, "GROUPS", &mut operands)?)
            }
            // Without an order all rows are peers, so any such frame is the whole partition.
            (ast::WindowFrameUnits::Range, []) if matches!(offsets, [None, None]) => {
                return Ok(Frame { bounds: WindowFrame::new(None), operands });
            }
            (ast::WindowFrameUnits::Range, _) if matches!(offsets, [None, None]) => {
                (WindowFrameUnits::Range, [None, None])
            }
            (ast::WindowFrameUnits::Range, [key]) => {
                (WindowFrameUnits::Range, self.range(offsets, [first, last], key, &mut operands)?)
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
        let bounds = WindowFrame::new_bounds(units, place(first, to_first), place(last, to_last));
        Ok(Frame { bounds, operands })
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
        mut offsets: Offsets,
        units: &str,
        operands: &mut Vec<Expr>,
    ) -> Result<Distances> {
        for offset in offsets.iter_mut().flatten() {
            *offset = self.require(offset.clone(), Type::Int8, units)?;
        }
        let count = |offset: &Typed| {
            Some(ScalarValue::UInt64(Some(literal(offset)?.as_i64()?.try_into().ok()?)))
        };
        let distances = each_distance(&offsets, count).filter(|_| operands.is_empty());
        Ok(distances.unwrap_or_else(|| {
            operands.splice(..0, offsets.iter().flatten().map(|offset| offset.expr.clone()));
            computed(&offsets)
        }))
    }

    /// The offsets of a RANGE frame. The key is cast to a type in which they can be added to it.
    fn range(
        &mut self,
        mut offsets: Offsets,
        bounds: [&Bound; 2],
        key: &mut SortKey,
        operands: &mut Vec<Expr>,
    ) -> Result<Distances> {
        let own = key.value.ty;
        let (key_type, offset_type) = match own {
            Type::Int2 | Type::Int4 | Type::Int8 => (Type::Int8, Type::Int8),
            Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
            Type::Numeric(_) => (own, Type::Numeric(None)),
            Type::Date => (Type::Timestamp(None), Type::Interval),
            Type::Timestamp(_) | Type::TimestampTz(_) => (own, Type::Interval),
            // A time would wrap around at midnight.
            Type::Time(_) | Type::Interval | Type::LimitedInterval(_) => {
                (Type::Interval, Type::Interval)
            }
            _ => (Type::Void, Type::Void),
        };
        for offset in offsets.iter_mut().flatten() {
            let common = bennu_functions::common_type("RANGE", &[offset_type, offset.ty]);
            if key_type == Type::Void || common.ok() != Some(offset_type) {
                let mut types = format!("column type {}", type_name(own));
                if key_type != Type::Void {
                    types += &format!(" and offset type {}", type_name(offset.ty));
                }
                let message = "RANGE with offset PRECEDING/FOLLOWING is not supported for";
                return Err(error!(FEATURE_NOT_SUPPORTED, "{message} {types}").at(offset.location));
            }
            if offset.ty == Type::Unknown && own.is_integer() {
                *offset = self.coerce(offset.clone(), own)?;
            }
            *offset = self.coerce(offset.clone(), offset_type)?;
        }
        if operands.is_empty()
            && let Some(distances) =
                each_distance(&offsets, |offset| self.distance(offset, key_type))
        {
            key.value = self.coerce(key.value.clone(), key_type)?;
            return Ok(distances);
        }
        refuse([(key.value.expr.is_volatile(), "this RANGE offset with a volatile ORDER BY")])?;
        // Integers could overflow.
        let key_type =
            if own.is_integer() { Type::Numeric(None) } else { key_type.unconstrained() };
        key.value = self.coerce(key.value.clone(), key_type)?;
        for (offset, bound) in offsets.iter().zip(bounds).rev() {
            let Some(offset) = offset else { continue };
            let symbol =
                if matches!(bound, Bound::Preceding(_)) == key.descending { "+" } else { "-" };
            let limit = self.operate(symbol, key.value.clone(), offset.clone())?;
            let limit = self.coerce(limit, key_type)?;
            operands.splice(..0, [offset.expr.clone(), self.comparable(limit)?.expr]);
        }
        Ok(computed(&offsets))
    }

    /// The offset in a form that Arrow adds exactly to the key, if there is one.
    fn distance(&self, offset: &Typed, key: Type) -> Option<ScalarValue> {
        let value = literal(offset).filter(|_| key.compares_natively())?;
        let is_valid = match &value {
            Value::Int8(number) => *number >= 0,
            Value::Numeric(number) => !number.is_nan() && !number.is_negative(),
            // Months differ in length, and so do the days of a time zone.
            Value::Interval(Interval { months: 0, days: days @ 0.., micros: micros @ 0.. })
                if *days == 0 || matches!(key, Type::Timestamp(_)) =>
            {
                let span = IntervalMonthDayNano::new(0, *days, micros.checked_mul(1000)?);
                return Some(ScalarValue::IntervalMonthDayNano(Some(span)));
            }
            _ => false,
        };
        let exact = self.cast_value(&value, offset.ty, key, Fit::Assignment).ok()?;
        (is_valid && exact == value).then(|| bennu_functions::to_scalar(&exact, key).ok())?
    }
}

fn literal(offset: &Typed) -> Option<Value> {
    if let Expr::Literal(scalar, _) = &offset.expr { from_scalar(scalar).ok() } else { None }
}

/// `None` unless every offset that is present has a distance.
fn each_distance(
    offsets: &Offsets,
    distance: impl Fn(&Typed) -> Option<ScalarValue>,
) -> Option<Distances> {
    let [first, last] = offsets
        .each_ref()
        .map(|offset| offset.as_ref().map_or(Some(None), |offset| distance(offset).map(Some)));
    Some([first?, last?])
}

fn computed(offsets: &Offsets) -> Distances {
    offsets.each_ref().map(|offset| offset.as_ref().map(|_| COMPUTED_OFFSET))
}
