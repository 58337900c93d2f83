//! Functions that write values of any type into text.

use std::iter::Peekable;
use std::str::Chars;

use bennu_types::{
    CompactString, Fit, Result, SqlError, SqlState, Style, Type, Value, cast, quote_identifier,
};

use super::string::{Side, joined, length, pad};
use super::{append, invalid_parameter};
use crate::conversion::cast_volatility;
use crate::declare::{Any, NonArray, Rest, overloads};
use crate::function::{Call, Function};

overloads! { call;
    "||"(left: NonArray, right: &str) -> CompactString [refine(as_volatile_as_its_casts)] =
        joined(&[&as_text(left.0, call)?, right])?;
    "||"(left: &str, right: NonArray) -> CompactString [refine(as_volatile_as_its_casts)] =
        joined(&[left, &as_text(right.0, call)?])?;
    "concat"(parts: Rest) -> String [stable] = concat("", parts.values, call.session.style())?;
    "concat_ws"(separator: &str, parts: Rest) -> String [stable] =
        concat(separator, parts.values, call.session.style())?;
    "format"(template: &str) -> String [stable] = format(template, &[], call.session.style())?;
    "format"(template: &str, arguments: Rest) -> String [stable] =
        format(template, arguments.values, call.session.style())?;

    "quote_ident"(name: &str) -> String = quote_identifier(name).into_owned();
    "quote_literal"(text: &str) -> String = literal(text);
    "quote_literal"(value: Any) -> String [refine(as_volatile_as_its_casts)] =
        literal(&as_text(value, call)?);
    "quote_nullable"(text: Option<&str>) -> String = text.map_or("NULL".into(), literal);
    "quote_nullable"(value: Option<Any>) -> String [refine(as_volatile_as_its_casts)] =
        match value {
        Some(value) => literal(&as_text(value, call)?),
        None => "NULL".into(),
    };
}

fn as_volatile_as_its_casts(function: &mut Function, _: &[Type]) {
    let casts = function.arguments.iter().map(|&ty| cast_volatility(ty, Type::Text));
    function.body.volatility = casts.fold(function.body.volatility, Ord::max);
}

/// The cast to text, which for booleans and `char(n)` is not the text form.
fn as_text(any: Any, call: &Call) -> Result<CompactString> {
    match cast::cast(any.value, any.ty, Type::Text, Fit::Explicit, call.session.style())? {
        Value::Text(text) => Ok(text),
        other => Err(SqlError::internal(format!("a cast to text gave {other:?}"))),
    }
}

/// A literal that reads the same whatever `standard_conforming_strings` says.
fn literal(text: &str) -> String {
    let quoted = bennu_types::quote_literal(text);
    if text.contains('\\') { format!("E{}", quoted.replace('\\', "\\\\")) } else { quoted }
}

fn concat(separator: &str, parts: &[Value], style: &Style) -> Result<String> {
    let mut out = String::new();
    for (position, part) in parts.iter().filter(|part| !part.is_null()).enumerate() {
        append(&mut out, if position > 0 { separator } else { "" })?;
        match part {
            Value::Text(text) => append(&mut out, text)?,
            _ => append(&mut out, &part.to_text(style))?,
        }
    }
    Ok(out)
}

fn format(template: &str, arguments: &[Value], style: &Style) -> Result<String> {
    let mut formatter =
        Formatter { template: template.chars().peekable(), arguments, next: 0, style };
    let mut out = String::new();
    while let Some(character) = formatter.template.next() {
        if character != '%' || formatter.skip('%') {
            out.push(character);
        } else {
            append(&mut out, &formatter.specifier()?)?;
        }
    }
    Ok(out)
}

struct Formatter<'a> {
    template: Peekable<Chars<'a>>,
    arguments: &'a [Value],
    next: usize,
    style: &'a Style,
}

impl<'a> Formatter<'a> {
    /// Reads `[position$][-][width]type` and gives the text that it stands for.
    fn specifier(&mut self) -> Result<String> {
        let (mut position, mut width, mut flush_left) = (None, self.number()?, false);
        if width.is_none() || self.skip('$') {
            position = width;
            while self.skip('-') {
                flush_left = true;
            }
            width = if self.skip('*') { Some(self.width_argument()?) } else { self.number()? };
        }
        let hint = "For a single \"%\" use \"%%\".";
        let kind = match self.template.next() {
            Some(kind @ ('s' | 'I' | 'L')) => kind,
            Some(other) => {
                let message = format!("unrecognized format() type specifier \"{other}\"");
                return Err(invalid_parameter(message).with_hint(hint));
            }
            None => {
                return Err(
                    invalid_parameter("unterminated format() type specifier").with_hint(hint)
                );
            }
        };
        let text = match (kind, self.argument(position)?) {
            ('s', Value::Null) => String::new(),
            ('L', Value::Null) => "NULL".to_owned(),
            (_, Value::Null) => {
                let message = "null values cannot be formatted as an SQL identifier";
                return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
            }
            ('s', value) => value.to_text(self.style),
            ('L', value) => literal(&value.to_text(self.style)),
            (_, value) => quote_identifier(&value.to_text(self.style)).into_owned(),
        };
        let width = width.unwrap_or(0);
        let side = if flush_left || width < 0 { Side::Right } else { Side::Left };
        let width = width.checked_abs().ok_or_else(number_out_of_range)?;
        if length(&text) >= width as usize { Ok(text) } else { pad(&text, width, " ", side) }
    }

    fn width_argument(&mut self) -> Result<i32> {
        let position = self.number()?;
        if position.is_some() && !self.skip('$') {
            return Err(invalid_parameter("width argument position must be ended by \"$\""));
        }
        match self.argument(position)? {
            Value::Null => Ok(0),
            width => {
                let width = Type::Int4.parse(&width.to_text(self.style), self.style)?;
                Ok(width.as_i64().unwrap_or(0) as i32)
            }
        }
    }

    /// The argument at a position, or else the one after the last that was used.
    fn argument(&mut self, position: Option<i32>) -> Result<&'a Value> {
        if position == Some(0) {
            let message = "format specifies argument 0, but arguments are numbered from 1";
            return Err(invalid_parameter(message));
        }
        self.next = position.map_or(self.next + 1, |position| position as usize);
        let argument = self.arguments.get(self.next - 1);
        argument.ok_or_else(|| invalid_parameter("too few arguments for format()"))
    }

    fn number(&mut self) -> Result<Option<i32>> {
        let digits: String =
            std::iter::from_fn(|| self.template.next_if(char::is_ascii_digit)).collect();
        (!digits.is_empty()).then(|| digits.parse().map_err(|_| number_out_of_range())).transpose()
    }

    fn skip(&mut self, expected: char) -> bool {
        self.template.next_if_eq(&expected).is_some()
    }
}

fn number_out_of_range() -> SqlError {
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range")
}
