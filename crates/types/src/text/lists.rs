//! The text forms of arrays, vectors and records.

use std::borrow::Cow;

use super::{is_space, trim, write_integer};
use crate::size::Items;
use crate::{Array, Record, Result, SqlError, SqlState, Style, Type, Value};

/// Reads `{a,"b c",NULL}`, which may follow its bounds, as in `[0:2]=`.
pub(super) fn parse_array(
    text: &str,
    element: Type,
    mut parse_item: impl FnMut(&str) -> Result<Value>,
) -> Result<Value> {
    let mut reader = Reader { text, rest: text };
    let bounds = reader.bounds()?;
    if !reader.take('{') {
        return Err(reader.malformed(match bounds {
            Some(_) => "Array contents must start with \"{\".",
            None => "Array value must start with \"{\" or dimension information.",
        }));
    }
    let mut items = Items::default();
    let mut is_closed = reader.take('}');
    while !is_closed {
        let item = reader.item(items.values.is_empty())?;
        items.push(item.map_or(Ok(Value::Null), |item| parse_item(&item))?)?;
        is_closed = reader.take('}');
        if !is_closed && !reader.take(',') {
            return Err(reader.unexpected());
        }
    }
    let items = items.values;
    if bounds.is_some_and(|(lower, upper)| upper.abs_diff(lower) as usize + 1 != items.len()) {
        return Err(reader.malformed("Specified array dimensions do not match array contents."));
    }
    if !trim(reader.rest).is_empty() {
        return Err(reader.malformed("Junk after closing right brace."));
    }
    Value::array_from(element, bounds.map_or(1, |(lower, _)| lower), items)
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn skip_spaces(&mut self) {
        self.rest = &self.rest[self.rest.bytes().take_while(|&byte| is_space(byte)).count()..];
    }

    /// Moves past white space, and then past the mark if it is there.
    fn take(&mut self, mark: char) -> bool {
        self.skip_spaces();
        self.take_adjacent(mark)
    }

    fn take_adjacent(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn bounds(&mut self) -> Result<Option<(i32, i32)>> {
        if !self.take('[') {
            return Ok(None);
        }
        let first = self.bound("\"[\" must introduce explicitly-specified array dimensions.")?;
        let (lower, upper) = match self.take_adjacent(':') {
            true => (first, self.bound("Missing array dimension value.")?),
            false => (1, first),
        };
        if !self.take_adjacent(']') {
            Err(self.malformed("Missing \"]\" after array dimensions."))
        } else if upper < lower {
            let message = "upper bound cannot be less than lower bound";
            Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message))
        } else if upper == i32::MAX {
            let message = format!("array upper bound is too large: {upper}");
            Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
        } else if self.take('[') {
            Err(Array::too_many_dimensions())
        } else if !self.take('=') {
            Err(self.malformed("Missing \"=\" after array dimensions."))
        } else {
            Ok(Some((lower, upper)))
        }
    }

    fn bound(&mut self, if_missing: &str) -> Result<i32> {
        let sign = usize::from(self.rest.starts_with(['+', '-']));
        let digits = self.rest.bytes().skip(sign).take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return Err(self.malformed(if_missing));
        }
        let number;
        (number, self.rest) = self.rest.split_at(sign + digits);
        number.parse().map_err(|_| {
            SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "array bound is out of integer range")
        })
    }

    /// None for NULL. Stops before the comma or brace that follows the item.
    fn item(&mut self, is_first: bool) -> Result<Option<Cow<'a, str>>> {
        if self.take('"') {
            let (item, _) = self.unescaped_until(&['"'])?;
            self.take_adjacent('"');
            self.skip_spaces();
            return match self.rest.chars().next() {
                Some(',' | '}' | '{') => Ok(Some(item)),
                Some(_) => Err(self.malformed("Incorrectly quoted array element.")),
                None => Err(self.unexpected()),
            };
        }
        match self.rest.chars().next() {
            Some('{') if is_first => Err(Array::too_many_dimensions()),
            Some('{') => Err(self.malformed(
                "Multidimensional arrays must have sub-arrays with matching dimensions.",
            )),
            Some(',' | '}') => Err(self.unexpected()),
            _ => self.bare_item(),
        }
    }

    fn bare_item(&mut self) -> Result<Option<Cow<'a, str>>> {
        let (item, escaped) = self.unescaped_until(&[',', '}', '{', '"'])?;
        if self.rest.starts_with('"') {
            return Err(self.malformed("Incorrectly quoted array element."));
        } else if self.rest.starts_with('{') {
            return Err(self.unexpected());
        }
        Ok(match item {
            Cow::Borrowed(item) => {
                Some(trim(item)).filter(|item| !item.eq_ignore_ascii_case("null")).map(Cow::from)
            }
            Cow::Owned(mut item) => {
                let spaces = item[escaped..].bytes().rev().take_while(|&it| is_space(it)).count();
                item.truncate(item.len() - spaces);
                Some(item.into())
            }
        })
    }

    /// The text before the first of the marks, and where in it the last escaped character ends.
    fn unescaped_until(&mut self, marks: &[char]) -> Result<(Cow<'a, str>, usize)> {
        let mut escaped = String::new();
        loop {
            let end = self.rest.find(|it| it == '\\' || marks.contains(&it));
            let run;
            (run, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            let has_escape = self.take_adjacent('\\');
            let next = self.rest.chars().next().ok_or_else(|| self.unexpected())?;
            if !has_escape {
                let length = escaped.len();
                return Ok((if length == 0 { run.into() } else { (escaped + run).into() }, length));
            }
            escaped.push_str(run);
            escaped.push(next);
            self.take_adjacent(next);
        }
    }

    #[cold]
    fn unexpected(&self) -> SqlError {
        match self.rest.chars().next() {
            Some(character) => self.malformed(&format!("Unexpected \"{character}\" character.")),
            None => self.malformed("Unexpected end of input."),
        }
    }

    #[cold]
    fn malformed(&self, detail: &str) -> SqlError {
        let message = format!("malformed array literal: \"{}\"", self.text);
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message).with_detail(detail)
    }
}

pub(super) fn write_array(array: &Array, style: &Style, out: &mut Vec<u8>) {
    if array.is_vector() {
        return write_separated(array.items(), b' ', out, |item, out| item.write_text(style, out));
    }
    if array.lower() != 1 {
        out.push(b'[');
        write_integer(array.lower(), out);
        out.push(b':');
        write_integer(array.upper(), out);
        out.extend_from_slice(b"]=");
    }
    out.push(b'{');
    write_separated(array.items(), b',', out, |item, out| {
        let start = out.len();
        item.write_text(style, out);
        if item.is_null() {
            out.extend_from_slice(b"NULL");
        } else if needs_quotes(&out[start..], b"{}") || out[start..].eq_ignore_ascii_case(b"null") {
            quote_from(start, |_| b'\\', out);
        }
    });
    out.push(b'}');
}

pub(super) fn write_record(record: &Record, style: &Style, out: &mut Vec<u8>) {
    out.push(b'(');
    write_separated(record.values(), b',', out, |value, out| {
        let start = out.len();
        value.write_text(style, out);
        if !value.is_null() && needs_quotes(&out[start..], b"()") {
            quote_from(start, |itself| itself, out);
        }
    });
    out.push(b')');
}

fn write_separated(
    values: &[Value],
    separator: u8,
    out: &mut Vec<u8>,
    write: impl Fn(&Value, &mut Vec<u8>),
) {
    for (place, value) in values.iter().enumerate() {
        if place > 0 {
            out.push(separator);
        }
        write(value, out);
    }
}

fn needs_quotes(text: &[u8], brackets: &[u8; 2]) -> bool {
    let is_special = |byte: &u8| {
        matches!(byte, b'"' | b'\\' | b',') || brackets.contains(byte) || is_space(*byte)
    };
    text.is_empty() || text.iter().any(is_special)
}

/// Puts `out[start..]` in quotes. `escape` gives what goes before a quote or a backslash.
fn quote_from(start: usize, escape: impl Fn(u8) -> u8, out: &mut Vec<u8>) {
    let plain = out.split_off(start);
    out.push(b'"');
    for byte in plain {
        if matches!(byte, b'"' | b'\\') {
            out.push(escape(byte));
        }
        out.push(byte);
    }
    out.push(b'"');
}
