//! Comparing a column with a constant of another type, without rounding the constant.
//!
//! SQL compares `quantity < 2.5` in the wider type. Where widening keeps every value apart and in
//! order, the same rows are found by bounds of the column's own type, here `quantity <= 2`.

use std::cmp::Ordering;

use crate::fit::padded;
use crate::temporal::resolution;
use crate::{Date, MICROS_PER_DAY, Numeric, NumericSize, Time, Timestamp, Type, Value};

/// Where a constant lies among the values of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nearest {
    Exact(Value),
    /// No value equals it. These are its neighbours, where it has them.
    Between {
        below: Option<Value>,
        above: Option<Value>,
    },
}

impl Type {
    /// Whether the cast to `wider` keeps all values distinct and in order. Only from `date` can
    /// such a cast fail. No other type embeds in `timestamptz`, as clocks may go back.
    pub fn embeds_in(self, wider: Type) -> bool {
        fn within<T: PartialOrd>(narrow: Option<T>, wide: Option<T>) -> bool {
            wide.is_none_or(|wide| narrow.is_some_and(|narrow| narrow <= wide))
        }
        match (self, wider) {
            _ if self == wider || self.unconstrained() == wider => true,
            (Self::Int2, Self::Int4 | Self::Int8) | (Self::Int4, Self::Int8) => true,
            // No numeric embeds in `real`: the cast rounds otherwise than a comparison does.
            (Self::Int2, Self::Float4) | (Self::Float4, Self::Float8) => true,
            (_, Self::Float8) => self.exact_size().is_some_and(|size| {
                u32::from(size.precision) <= f64::DIGITS && (0..=30).contains(&size.scale)
            }),
            (_, Self::Numeric(wide)) => self.exact_size().is_some_and(|size| {
                wide.is_none_or(|wide| {
                    size.scale <= wide.scale && size.whole_digits() <= wide.whole_digits()
                })
            }),
            (Self::Varchar(_) | Self::Name, Self::Text) | (Self::Text, Self::Varchar(None)) => true,
            (Self::Varchar(narrow), Self::Varchar(wide))
            | (Self::Char(narrow), Self::Char(wide)) => within(narrow, wide),
            (Self::Date, Self::Timestamp(_)) => true,
            (Self::Time(narrow), Self::Time(wide))
            | (Self::Timestamp(narrow), Self::Timestamp(wide))
            | (Self::TimestampTz(narrow), Self::TimestampTz(wide)) => within(narrow, wide),
            _ => false,
        }
    }

    /// The smallest numeric that holds every value of an integer type or a constrained numeric.
    fn exact_size(self) -> Option<NumericSize> {
        let precision = match self {
            Self::Int2 => 5,
            Self::Int4 => 10,
            Self::Int8 => 19,
            Self::Numeric(size) => return size,
            _ => return None,
        };
        Some(NumericSize { precision, scale: 0 })
    }

    /// Places a constant among the values of this type, as SQL's comparison of the two would.
    /// None for NULL, and where that comparison does not keep this type's values apart.
    ///
    /// A string is always `Exact`, even if too long for the type: keys and stored forms take any
    /// length. So are arrays and intervals. For `char` it is compared as a `bpchar`.
    pub fn nearest(self, value: &Value) -> Option<Nearest> {
        let exact = |value| Some(Nearest::Exact(value));
        match (self, value) {
            (_, Value::Null) => None,
            (Self::Char(Some(length)), Value::Text(text)) => {
                exact(Value::Text(padded(text.trim_end_matches(' '), length)))
            }
            (_, Value::Text(_)) if self.holds_text() => exact(value.clone()),
            _ if self == value.natural_type() => exact(value.clone()),
            // Like a string's, their forms do not depend on the modifier.
            (_, Value::Array(_) | Value::Interval(_))
                if self.unconstrained() == value.natural_type() =>
            {
                exact(value.clone())
            }
            (Self::Xid, Value::Oid(_)) => exact(value.clone()),
            (Self::Float8, _) => exact(Value::float8(as_float(value)?)),
            (Self::Float4, _) => Some(nearest_real(as_float(value)?)),
            (_, Value::Float4(_) | Value::Float8(_)) => self.nearest_to_float(as_float(value)?),
            (_, Value::Numeric(number)) => self.nearest_to_number(number),
            (_, Value::Int2(_) | Value::Int4(_) | Value::Int8(_)) => {
                let number = value.as_i64()?;
                Value::integer(self, number)
                    .map(Nearest::Exact)
                    .or_else(|| self.nearest_to_number(&number.into()))
            }
            (Self::Time(Some(digits)), Value::Time(time)) => {
                Some(on_grid(time.0, resolution(digits), |micros| Value::Time(Time(micros))))
            }
            (Self::TimestampTz(_), Value::TimestampTz(instant)) => self.nearest_to_point(*instant),
            // These would depend on the time zone.
            (Self::TimestampTz(_), _) | (_, Value::TimestampTz(_)) => None,
            (_, Value::Timestamp(point)) => self.nearest_to_point(*point),
            (_, Value::Date(date)) => match date.to_timestamp() {
                Ok(point) => self.nearest_to_point(point),
                Err(_) => Some(Nearest::Between {
                    below: self.nearest_to_point(Timestamp::LAST)?.at_most(),
                    above: self.nearest_to_point(Timestamp::INFINITY)?.at_most(),
                }),
            },
            _ => None,
        }
    }

    fn nearest_to_point(self, point: Timestamp) -> Option<Nearest> {
        let (unit, wrap): (i64, fn(Timestamp) -> Value) = match self {
            Self::Date
                if point > Timestamp::LAST.date().to_timestamp().ok()? && point.is_finite() =>
            {
                // Dates go on where timestamps end.
                let (below, above) = (point.date(), Date(point.date().0 + 1));
                return Some(Nearest::between(Value::Date(below), Value::Date(above)));
            }
            Self::Date => (MICROS_PER_DAY, |point| Value::Date(point.date())),
            Self::Timestamp(digits) => (digits.map_or(1, resolution), Value::Timestamp),
            Self::TimestampTz(digits) => (digits.map_or(1, resolution), Value::TimestampTz),
            _ => return None,
        };
        if !point.is_finite() {
            return Some(Nearest::Exact(wrap(point)));
        }
        let at = |micros| wrap(Timestamp::from_micros(micros).unwrap_or(Timestamp::INFINITY));
        Some(on_grid(point.0, unit, at))
    }

    fn nearest_to_number(self, number: &Numeric) -> Option<Nearest> {
        if let Some((precision, scale)) = self.decimal()
            && let Some(scaled) = number.to_scaled(scale)
            && scaled.unsigned_abs() < 10u128.pow(precision.into())
        {
            return Some(Nearest::Exact(Value::Numeric(Numeric::from_scaled(scaled, scale))));
        }
        if self == Self::Numeric(None) {
            return Some(Nearest::Exact(Value::Numeric(number.clone())));
        }
        self.nearest_by(number, |candidate| Some(candidate.cmp(number)))
    }

    fn nearest_to_float(self, number: f64) -> Option<Nearest> {
        let constant = Value::float8(number);
        let compare =
            |candidate: &Numeric| Some(Value::float8(candidate.to_f64().ok()?).cmp(&constant));
        self.embeds_in(Self::Float8)
            .then(|| self.nearest_by(&Numeric::from_f64(number), compare))?
    }

    /// For a type of evenly spaced numbers. `estimate` is within half a step of the constant, and
    /// `compare` tells how a value of the type compares with the constant.
    fn nearest_by(
        self,
        estimate: &Numeric,
        compare: impl Fn(&Numeric) -> Option<Ordering>,
    ) -> Option<Nearest> {
        let size = self.exact_size()?;
        let power_of_ten = |exponent: i64| format!("1e{exponent}").parse::<Numeric>().ok();
        let step =
            if size.scale == 0 { Numeric::ONE } else { power_of_ten(-i64::from(size.scale))? };
        let (least, greatest): (Numeric, Numeric) = match self {
            Self::Int2 => (i64::from(i16::MIN).into(), i64::from(i16::MAX).into()),
            Self::Int4 => (i64::from(i32::MIN).into(), i64::from(i32::MAX).into()),
            Self::Int8 => (i64::MIN.into(), i64::MAX.into()),
            _ => {
                let greatest = power_of_ten(size.whole_digits())?.checked_sub(&step).ok()?;
                (-&greatest, greatest)
            }
        };
        let member = |number: Numeric| match self {
            Self::Numeric(_) if number > greatest => Some(Value::Numeric(Numeric::NAN)),
            Self::Numeric(_) => (number >= least).then_some(Value::Numeric(number)),
            _ => Value::integer(self, number.to_i64()?),
        };
        if estimate.is_nan() && !self.is_integer() {
            return Some(Nearest::Exact(Value::Numeric(Numeric::NAN)));
        }
        let closest = estimate.clamp(&least, &greatest).round(size.scale.into()).ok()?;
        let (below, above) = match compare(&closest)? {
            Ordering::Equal => return member(closest).map(Nearest::Exact),
            Ordering::Less => (closest.clone(), closest.checked_add(&step).ok()?),
            Ordering::Greater => (closest.checked_sub(&step).ok()?, closest),
        };
        Some(Nearest::Between { below: member(below), above: member(above) })
    }
}

impl Nearest {
    fn between(below: Value, above: Value) -> Self {
        Self::Between { below: Some(below), above: Some(above) }
    }

    /// The greatest value that does not exceed the constant.
    fn at_most(self) -> Option<Value> {
        match self {
            Self::Exact(value) => Some(value),
            Self::Between { below, .. } => below,
        }
    }
}

/// A float is compared with any other number as a `double precision`.
fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Float4(number) => Some((*number).into()),
        Value::Float8(number) => Some(*number),
        Value::Numeric(number) => number.to_f64().ok(),
        _ => value.as_i64().map(|number| number as f64),
    }
}

fn nearest_real(number: f64) -> Nearest {
    let real = number as f32;
    match f64::from(real).partial_cmp(&number) {
        None | Some(Ordering::Equal) => Nearest::Exact(Value::float4(real)),
        Some(Ordering::Less) => {
            Nearest::between(Value::Float4(real), Value::Float4(real.next_up()))
        }
        Some(Ordering::Greater) => {
            Nearest::between(Value::Float4(real.next_down()), Value::Float4(real))
        }
    }
}

fn on_grid(micros: i64, unit: i64, wrap: impl Fn(i64) -> Value) -> Nearest {
    match micros.rem_euclid(unit) {
        0 => Nearest::Exact(wrap(micros)),
        excess => Nearest::between(wrap(micros - excess), wrap(micros - excess + unit)),
    }
}
