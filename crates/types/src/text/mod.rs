//! Text forms, to the character as PostgreSQL reads and writes them.
//!
//! Each reader first tries the plain spelling, without allocating, since COPY reads millions of
//! those a second. Whatever that declines goes to the full grammar, which alone reports errors.

mod bytes;
mod datetime;
mod float;
mod integer;
mod lists;
mod system;

pub(crate) use float::parse_float;
pub(crate) use integer::{split_radix, split_sign, take_digits};

use std::fmt::Display;
use std::sync::Arc;

use crate::{Category, IntervalLimit, Jsonb, json, quote_literal};
use crate::{Fit, Result, SqlError, SqlState, Style, Timestamp, Type, Value};

/// Checks that bytes are UTF-8 without a NUL.
#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) if memchr::memchr(0, bytes).is_none() => Ok(text),
        _ => Err(invalid_encoding(bytes)),
    }
}

/// Shows as many bytes as the first bad character claims to have.
#[cold]
fn invalid_encoding(bytes: &[u8]) -> SqlError {
    let valid = str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
    let bad = &bytes[memchr::memchr(0, &bytes[..valid]).unwrap_or(valid)..];
    let claimed = match bad.first().map(|byte| byte.leading_ones()) {
        Some(length @ 2..=4) => length as usize,
        _ => 1,
    };
    let shown: Vec<_> = bad.iter().take(claimed).map(|byte| format!("0x{byte:02x}")).collect();
    let message = format!("invalid byte sequence for encoding \"UTF8\": {}", shown.join(" "));
    SqlError::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
}

impl Type {
    /// Reads a value, and applies the modifier as on assignment.
    #[inline]
    pub fn parse(self, text: &str, style: &Style) -> Result<Value> {
        self.parse_with_clock(text, style, None)
    }

    /// As [`Self::parse`], with the time that `now`, `today` and the like refer to.
    pub fn parse_at(self, text: &str, style: &Style, now: Timestamp) -> Result<Value> {
        self.parse_with_clock(text, style, Some(now))
    }

    /// Whether the value of this text depends on when it is read, so that it must not be cached.
    pub fn reads_clock(self, text: &str) -> bool {
        self.scalar().category() == Category::DateTime && datetime::mentions_clock(text)
    }

    #[inline]
    fn parse_with_clock(self, text: &str, style: &Style, now: Option<Timestamp>) -> Result<Value> {
        let value = match self {
            Self::Int2 | Self::Int4 | Self::Int8 => return integer::parse(text, self),
            Self::Bool => Value::Bool(parse_bool(text).ok_or_else(|| invalid_input(self, text))?),
            Self::Float4 => Value::float4(parse_float(text, self)?),
            Self::Float8 => Value::float8(parse_float(text, self)?),
            Self::Numeric(_) => Value::Numeric(text.parse()?),
            Self::Void => Value::text(""),
            Self::Unknown | Self::Text | Self::Varchar(_) | Self::Char(_) | Self::Name => {
                Value::text(text)
            }
            Self::Bytea => Value::Bytes(bytes::parse_bytea(text)?),
            Self::Date | Self::Time(_) | Self::Timestamp(_) | Self::TimestampTz(_) => {
                datetime::parse(text, self, style, now)?
            }
            Self::Interval => {
                Value::Interval(datetime::parse_interval(text, IntervalLimit::NONE, style)?)
            }
            Self::LimitedInterval(limit) => {
                Value::Interval(datetime::parse_interval(text, limit, style)?)
            }
            Self::Uuid => {
                Value::Uuid(bytes::parse_uuid(text).ok_or_else(|| invalid_input(self, text))?)
            }
            Self::Json => json::validate(text).map(|()| Value::Json(text.into()))?,
            Self::Jsonb => Value::Jsonb(Arc::new(Jsonb::parse(text)?)),
            Self::Oid | Self::Xid => Value::Oid(system::parse_oid(text, self)?),
            Self::InternalChar => Value::InternalChar(system::parse_char(text)),
            Self::Reg(kind) => system::parse_reg(text, kind)?,
            Self::AclItem => system::parse_privileges(text)?,
            Self::Int2Vector | Self::OidVector => system::parse_vector(text, self)?,
            Self::Record | Self::NodeTree => return Err(self.has_no_input()),
            Self::Array(element) => {
                let element = element.ty();
                let parse_item = |item: &str| element.parse_with_clock(item, style, now);
                return lists::parse_array(text, element, parse_item);
            }
        };
        self.fit(value, Fit::Assignment)
    }

    #[cold]
    pub(crate) fn has_no_input(self) -> SqlError {
        let message = match self {
            Self::Record => "input of anonymous composite types is not implemented".into(),
            _ => format!("cannot accept a value of type {self}"),
        };
        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
    }
}

impl Value {
    /// NULL writes nothing.
    pub fn write_text(&self, style: &Style, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(truth) => out.push(if *truth { b't' } else { b'f' }),
            Self::Int2(number) => write_integer(*number, out),
            Self::Int4(number) => write_integer(*number, out),
            Self::Int8(number) => write_integer(*number, out),
            Self::Float4(number) => float::write(*number, style.extra_float_digits, out),
            Self::Float8(number) => float::write(*number, style.extra_float_digits, out),
            Self::Numeric(number) => number.write_text(out),
            Self::Text(text) | Self::Json(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => bytes::write_bytea(bytes, style.bytea_output, out),
            Self::Date(date) => datetime::write_date(*date, style, out),
            Self::Time(time) => datetime::write_time(time.micros().unsigned_abs(), out),
            Self::Timestamp(timestamp) => datetime::write_timestamp(*timestamp, style, out),
            Self::TimestampTz(instant) => datetime::write_instant(*instant, style, out),
            Self::Interval(interval) => {
                datetime::write_interval(*interval, style.interval_output, out)
            }
            Self::Uuid(uuid) => {
                out.extend_from_slice(uuid.hyphenated().encode_lower(&mut [0; 36]).as_bytes());
            }
            Self::Jsonb(tree) => tree.write_text(out),
            Self::Array(array) => lists::write_array(array, style, out),
            Self::Record(record) => lists::write_record(record, style, out),
            Self::Oid(oid) => write_integer(*oid, out),
            Self::InternalChar(byte) => system::write_char(*byte, out),
            Self::Reg(reg) => out.extend_from_slice(reg.name.as_bytes()),
        }
    }

    /// NULL gives `null`, as in the details of errors.
    pub fn to_text(&self, style: &Style) -> String {
        if self.is_null() {
            return "null".into();
        }
        let mut text = Vec::new();
        self.write_text(style, &mut text);
        String::from_utf8(text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// As a literal: `42`, `true`, `'it''s'`, `NULL`.
    pub fn to_sql(&self) -> String {
        let text = || self.to_text(&Style::default());
        match self {
            Self::Null => "NULL".into(),
            Self::Bool(truth) => truth.to_string(),
            Self::Int2(_) | Self::Int4(_) | Self::Int8(_) => text(),
            Self::Float4(number) if number.is_finite() => text(),
            Self::Float8(number) if number.is_finite() => text(),
            Self::Numeric(number) if number.is_finite() => text(),
            _ => quote_literal(&text()),
        }
    }
}

/// Any start of a word that is not also the start of its opposite.
fn parse_bool(text: &str) -> Option<bool> {
    let text = trim(text);
    let starts =
        |word: &str| word.get(..text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text));
    match (["true", "yes", "on", "1"].map(starts), ["false", "no", "off", "0"].map(starts)) {
        ([false, false, false, false], no) => no.contains(&true).then_some(false),
        (_, no) => (!no.contains(&true)).then_some(true),
    }
}

#[inline]
fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// White space as C knows it, which includes the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|character| u8::try_from(character).is_ok_and(is_space))
}

#[cold]
pub(crate) fn invalid_input(ty: impl Display, text: &str) -> SqlError {
    let message = format!("invalid input syntax for type {ty}: \"{text}\"");
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}
