//! Applying a type's modifier to a value: its length, its precision and scale, or its digits.

use compact_str::CompactString;

use crate::numeric::POWERS_OF_TEN;
use crate::temporal::resolution;
use crate::{Array, Numeric, NumericSize, Result, SqlError, SqlState, Time, Timestamp};
use crate::{Type, Value};

pub(crate) const MAX_NAME_BYTES: usize = 63;

/// What becomes of a string that is too long: an assignment refuses it, unless only spaces are
/// lost, and an explicit cast cuts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fit {
    Assignment,
    Explicit,
}

impl Type {
    /// Rounds, pads or cuts a value of the unconstrained type. NULL stays NULL.
    #[inline]
    pub fn fit(self, value: Value, fit: Fit) -> Result<Value> {
        Ok(match (self, value) {
            (Self::Numeric(Some(size)), Value::Numeric(number)) => {
                Value::Numeric(size.fit(number)?)
            }
            (Self::Varchar(Some(length)), Value::Text(text)) => {
                Value::Text(self.cut(text, length, fit)?)
            }
            (Self::Char(Some(length)), Value::Text(text)) => {
                Value::Text(padded(self.cut(text, length, fit)?, length))
            }
            (Self::Time(Some(digits)), Value::Time(Time(micros))) => {
                Value::Time(Time(round_micros(micros, digits)))
            }
            (Self::Timestamp(Some(digits)), Value::Timestamp(timestamp)) => {
                Value::Timestamp(round_timestamp(timestamp, digits)?)
            }
            (Self::TimestampTz(Some(digits)), Value::TimestampTz(instant)) => {
                Value::TimestampTz(round_timestamp(instant, digits)?)
            }
            (Self::LimitedInterval(limit), Value::Interval(interval)) => {
                Value::Interval(limit.fit(interval)?)
            }
            (Self::Name, Value::Text(mut text)) => {
                text.truncate(text.floor_char_boundary(MAX_NAME_BYTES));
                Value::Text(text)
            }
            (Self::Array(element), Value::Array(array)) if self.type_modifier() >= 0 => {
                element.ty().fit_items(&array, fit)?
            }
            (_, value) => value,
        })
    }

    fn fit_items(self, array: &Array, fit: Fit) -> Result<Value> {
        array.map(self, |item| self.fit(item.clone(), fit))
    }

    #[inline]
    fn cut(self, mut text: CompactString, length: u32, fit: Fit) -> Result<CompactString> {
        if text.len() > length as usize
            && let Some((end, _)) = text.char_indices().nth(length as usize)
        {
            if fit == Fit::Assignment && unpadded(text.as_bytes()).len() > end {
                let message = format!("value too long for type {self}");
                return Err(SqlError::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
            }
            text.truncate(end);
        }
        Ok(text)
    }
}

impl NumericSize {
    /// The digits before the point; negative if the first digits after it must be zeros.
    pub(crate) fn whole_digits(self) -> i64 {
        i64::from(self.precision) - i64::from(self.scale)
    }

    #[inline]
    fn fit(self, number: Numeric) -> Result<Numeric> {
        if let Some((coefficient, scale)) = number.as_scaled()
            && i32::from(scale) == i32::from(self.scale)
            && let Some(&limit) = POWERS_OF_TEN.get(usize::from(self.precision))
            && coefficient.abs() < limit
        {
            return Ok(number);
        }
        if number.is_infinite() {
            return Err(self.overflow("cannot hold an infinite value"));
        }
        let fits = |rounded: &Numeric| {
            rounded.magnitude().is_none_or(|magnitude| magnitude < self.whole_digits())
        };
        number.round(self.scale.into()).ok().filter(fits).ok_or_else(|| {
            let limit = match self.whole_digits() {
                0 => "1".into(),
                digits => format!("10^{digits}"),
            };
            self.overflow(&format!("must round to an absolute value less than {limit}"))
        })
    }

    fn overflow(self, rule: &str) -> SqlError {
        let Self { precision, scale } = self;
        SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow")
            .with_detail(format!("A field with precision {precision}, scale {scale} {rule}."))
    }
}

/// Ties round away from zero, which for timestamps is the start of the year 2000.
fn round_micros(micros: i64, digits: u8) -> i64 {
    let unit = resolution(digits);
    (micros + micros.signum() * (unit / 2)) / unit * unit
}

fn round_timestamp(timestamp: Timestamp, digits: u8) -> Result<Timestamp> {
    if !timestamp.is_finite() {
        return Ok(timestamp);
    }
    Timestamp::from_micros(round_micros(timestamp.0, digits))
        .ok_or_else(|| Type::Timestamp(None).out_of_range())
}

/// The text with spaces added until it has `length` characters.
#[inline]
pub(crate) fn padded(text: impl Into<CompactString>, length: u32) -> CompactString {
    let mut text = text.into();
    let missing = (length as usize).saturating_sub(text.chars().count());
    text.extend(std::iter::repeat_n(' ', missing));
    text
}

#[inline]
pub(crate) fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}
