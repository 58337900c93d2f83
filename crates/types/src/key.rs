//! Key forms, which are concatenated into row keys and index entries.
//!
//! They sort as their values do, equal values have the same form, and no form is a prefix of
//! another. A part that may be NULL begins with a marker. Fixed-width values follow in their stored
//! form, less what tells equal values apart. Strings end in a zero byte, with 0 and 1 inside them
//! written as `1 1` and `1 2`. A value with parts has its [ordered form](crate::composite)
//! written as a string. A descending part has every bit after the marker inverted.

use serde::{Deserialize, Serialize};

use crate::fit::unpadded;
use crate::stored::{INTERVAL_SPAN_WIDTH, Ordered};
use crate::{Interval, Numeric, Result, Type, Value, composite, numeric};

const NULL_FIRST: u8 = 0;
pub(crate) const PRESENT: u8 = 1;
const NULL_LAST: u8 = 2;

const END: u8 = 0;
const ESCAPE: u8 = 1;

/// A form up to this long is inverted on the stack to be read.
const SHORT_FORM: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SortOrder {
    Ascending,
    Descending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NullsOrder {
    First,
    Last,
}

/// One column or expression of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyPart {
    pub ty: Type,
    pub order: SortOrder,
    /// Where NULL lies in the order of the bytes, whatever `order` is. None if it cannot occur.
    pub nulls: Option<NullsOrder>,
}

impl KeyPart {
    /// Panics unless the value is of the part's type, fitted, and not NULL where `nulls` is None.
    #[inline]
    pub fn encode(&self, value: &Value, out: &mut Vec<u8>) {
        if value.is_null() {
            return self.encode_null(out).unwrap_or_else(|| self.ty.reject(value));
        }
        self.present_prefix(out);
        let start = out.len();
        match (self.ty, value) {
            (_, Value::Text(text)) if self.ty.holds_text() => {
                self.write_string(text.as_bytes(), out)
            }
            (Type::Bytea, Value::Bytes(bytes)) => self.write_string(bytes, out),
            (Type::Json, Value::Json(text)) => self.write_string(text.as_bytes(), out),
            _ if self.ty.is_composite() => self.write_composite(value, out),
            _ => {
                self.ty.encode_stored(value, out);
                self.make_canonical(start, out);
            }
        }
        self.orient(&mut out[start..]);
    }

    /// As [`Self::encode`], from a stored form.
    #[inline]
    pub fn encode_stored(&self, stored: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        let Some(stored) = stored else {
            return self.encode_null(out).ok_or_else(|| self.ty.damaged());
        };
        if self.ty.is_composite() {
            return self.ty.decode_stored(stored).map(|value| self.encode(&value, out));
        }
        let width = self.ty.stored_width();
        let is_string = width.is_none() && !matches!(self.ty, Type::Numeric(_));
        let is_whole = match width {
            Some(width) => width == stored.len(),
            None => {
                is_string || numeric::key_length(stored, 0) == Some(stored.len().wrapping_sub(2))
            }
        };
        if !is_whole {
            return Err(self.ty.damaged());
        }
        self.present_prefix(out);
        let start = out.len();
        if is_string {
            self.write_string(stored, out);
        } else {
            out.extend_from_slice(stored);
            self.make_canonical(start, out);
        }
        self.orient(&mut out[start..]);
        Ok(())
    }

    /// Reads the part at the start of `key`, and moves past it. Unless the type's key
    /// [is lossless](Type::key_is_lossless), the result is only equal to what was written.
    #[inline]
    pub fn decode(&self, key: &mut &[u8]) -> Result<Value> {
        let (part, rest) = key.split_at(self.length(key)?);
        *key = rest;
        if self.is_null(part) {
            return Ok(Value::Null);
        }
        let form = &part[self.marker_width()..];
        let value = match self.order {
            SortOrder::Ascending => self.read(form),
            SortOrder::Descending if form.len() <= SHORT_FORM => {
                let inverted = &mut [0; SHORT_FORM][..form.len()];
                inverted.copy_from_slice(form);
                self.orient(inverted);
                self.read(inverted)
            }
            SortOrder::Descending => self.read(&form.iter().map(|byte| !byte).collect::<Vec<_>>()),
        };
        value.ok_or_else(|| self.ty.damaged())
    }

    /// The length of the part at the start of `key`.
    #[inline]
    pub fn length(&self, key: &[u8]) -> Result<usize> {
        let length = self.fixed_width().or_else(|| {
            if self.is_null(key) {
                return Some(1);
            }
            let form = key.get(self.marker_width()..)?;
            let length = match self.ty {
                Type::Numeric(_) => numeric::key_length(form, self.mask())?,
                _ => memchr::memchr(END ^ self.mask(), form)? + 1,
            };
            Some(self.marker_width() + length)
        });
        length.filter(|&length| length <= key.len()).ok_or_else(|| self.ty.damaged())
    }

    /// Whether the part at the start of `key` is NULL.
    #[inline]
    pub fn is_null(&self, key: &[u8]) -> bool {
        self.nulls.is_some() && key.first().is_some_and(|&marker| marker != PRESENT)
    }

    /// Counts the marker byte. A NULL is padded to the same width.
    #[inline]
    pub fn fixed_width(&self) -> Option<usize> {
        let width = match self.ty {
            Type::Interval | Type::LimitedInterval(_) => INTERVAL_SPAN_WIDTH,
            ty => ty.stored_width()?,
        };
        Some(self.marker_width() + width)
    }

    /// Writes what the forms of all values but NULL begin with, which may be nothing.
    #[inline]
    pub fn present_prefix(&self, out: &mut Vec<u8>) {
        if self.nulls.is_some() {
            out.push(PRESENT);
        }
    }

    /// Writes what the forms of all strings that begin with `prefix` begin with, marker included.
    /// For `char`, trailing spaces of the prefix are dropped, so test the rows again.
    pub fn encode_prefix(&self, prefix: &[u8], out: &mut Vec<u8>) {
        self.present_prefix(out);
        let start = out.len();
        self.write_string(prefix, out);
        out.pop();
        self.orient(&mut out[start..]);
    }

    #[inline]
    pub(crate) fn marker_width(&self) -> usize {
        self.nulls.is_some().into()
    }

    /// What each byte after the marker is XORed with.
    #[inline]
    pub(crate) fn mask(&self) -> u8 {
        match self.order {
            SortOrder::Ascending => 0,
            SortOrder::Descending => 0xFF,
        }
    }

    #[inline]
    fn orient(&self, form: &mut [u8]) {
        if self.order == SortOrder::Descending {
            form.iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    fn encode_null(&self, out: &mut Vec<u8>) -> Option<()> {
        let end = out.len() + self.fixed_width().unwrap_or(1);
        out.push(match self.nulls? {
            NullsOrder::First => NULL_FIRST,
            NullsOrder::Last => NULL_LAST,
        });
        out.resize(end, 0);
        Some(())
    }

    #[inline]
    fn write_string(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let mut rest = if matches!(self.ty, Type::Char(_)) { unpadded(bytes) } else { bytes };
        while let Some(special) = rest.iter().position(|&byte| byte <= ESCAPE) {
            out.extend_from_slice(&rest[..special]);
            out.extend_from_slice(&[ESCAPE, rest[special] + 1]);
            rest = &rest[special + 1..];
        }
        out.extend_from_slice(rest);
        out.push(END);
    }

    fn write_composite(&self, value: &Value, out: &mut Vec<u8>) {
        let mut ordered = Vec::new();
        composite::write_ordered(value, &mut ordered).unwrap_or_else(|| self.ty.reject(value));
        self.write_string(&ordered, out);
    }

    /// Turns the stored form at `out[start..]` into the one that all equal values share.
    #[inline]
    fn make_canonical(&self, start: usize, out: &mut Vec<u8>) {
        match self.ty {
            Type::Float4 if out[start..] == (-0f32).to_ordered() => {
                out[start..].copy_from_slice(&0f32.to_ordered())
            }
            Type::Float8 if out[start..] == (-0f64).to_ordered() => {
                out[start..].copy_from_slice(&0f64.to_ordered())
            }
            Type::Interval | Type::LimitedInterval(_) => out.truncate(start + INTERVAL_SPAN_WIDTH),
            Type::Numeric(_) if self.ty.decimal().is_none() => out.truncate(out.len() - 2),
            _ => {}
        }
    }

    /// Reads an ascending form, which has no marker.
    #[inline]
    fn read(&self, form: &[u8]) -> Option<Value> {
        match (self.ty, self.ty.stored_width()) {
            (Type::Interval | Type::LimitedInterval(_), _) => {
                Interval::from_span(i128::read(form)?).map(Value::Interval)
            }
            (_, Some(_)) => self.ty.try_decode_stored(form),
            (Type::Numeric(size), None) => {
                let scale = size.map(|size| size.scale.max(0) as u16);
                Numeric::from_key(form, scale).map(Value::Numeric)
            }
            _ if self.ty.is_composite() => {
                composite::read_ordered(self.ty, &unescape(form.split_last()?.1)?)
            }
            (_, None) => match form.split_last()?.1 {
                plain if !plain.contains(&ESCAPE) => self.ty.try_decode_stored(plain),
                escaped => self.ty.try_decode_stored(&unescape(escaped)?),
            },
        }
    }
}

fn unescape(escaped: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut plain) = (escaped.iter(), Vec::with_capacity(escaped.len()));
    while let Some(&byte) = bytes.next() {
        plain.push(if byte == ESCAPE { bytes.next()?.checked_sub(1)? } else { byte });
    }
    Some(plain)
}

impl Type {
    /// Whether a key gives back the very value that was written. If not, `-0` comes back as `0`,
    /// `1.50` as `1.5`, `24 hours` as `1 day`, and a bare `bpchar` without its trailing spaces;
    /// and any value with parts may hold such.
    pub fn key_is_lossless(self) -> bool {
        !matches!(
            self,
            Self::Float4
                | Self::Float8
                | Self::Numeric(None)
                | Self::Char(None)
                | Self::Interval
                | Self::LimitedInterval(_)
        ) && !self.is_composite()
    }
}
