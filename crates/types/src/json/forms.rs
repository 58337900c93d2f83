//! The byte forms of `jsonb`, which differ only in whether numbers keep their scale.
//!
//! A value is the byte of its kind and then: for a string, its bytes and a zero; for a number, its
//! key form, and if stored its scale; for an array, a count and the items; for an object, a count
//! and each key (as a string's bytes) and value. A count under 255 is one byte, and any other is 255
//! and four bytes. The key form of a whole value `[]` is no bytes at all, so that it sorts first.

use compact_str::CompactString;

use super::{Jsonb, JsonbObject, MAX_NESTING};
use crate::Numeric;
use crate::composite::{read_count, write_count};
use crate::numeric::key_length;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Stored,
    Key,
}

impl Jsonb {
    pub(crate) fn write_stored(&self, out: &mut Vec<u8>) {
        self.write(Form::Stored, out);
    }

    pub(crate) fn write_key(&self, out: &mut Vec<u8>) {
        if !self.is_empty_array() {
            self.write(Form::Key, out);
        }
    }

    pub(crate) fn from_stored(mut bytes: &[u8]) -> Option<Self> {
        Self::read(Form::Stored, &mut bytes, 0).filter(|_| bytes.is_empty())
    }

    pub(crate) fn from_key(mut bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::Array(Vec::new()));
        }
        Self::read(Form::Key, &mut bytes, 0).filter(|_| bytes.is_empty())
    }

    fn write(&self, form: Form, out: &mut Vec<u8>) {
        out.push(self.rank());
        match self {
            Self::Null | Self::Bool(_) => {}
            Self::String(text) => write_string(text, out),
            Self::Number(number) if form == Form::Key => number.write_key(out),
            Self::Number(number) => number.write_stored(out),
            Self::Array(items) => {
                write_count(items.len(), out);
                items.iter().for_each(|item| item.write(form, out));
            }
            Self::Object(object) => {
                write_count(object.len(), out);
                for (key, value) in object {
                    write_string(key, out);
                    value.write(form, out);
                }
            }
        }
    }

    fn read(form: Form, bytes: &mut &[u8], depth: usize) -> Option<Self> {
        Some(match *bytes.split_off_first()? {
            2 => Self::Null,
            3 => Self::String(read_string(bytes)?),
            4 => Self::Number(read_number(form, bytes)?),
            5 => Self::Bool(false),
            6 => Self::Bool(true),
            7 if depth < MAX_NESTING => {
                let count = read_count(bytes)?;
                let mut items = Vec::with_capacity(count.min(bytes.len()));
                for _ in 0..count {
                    items.push(Self::read(form, bytes, depth + 1)?);
                }
                Self::Array(items)
            }
            8 if depth < MAX_NESTING => {
                let count = read_count(bytes)?;
                let mut members = Vec::with_capacity(count.min(bytes.len()));
                for _ in 0..count {
                    members.push((read_string(bytes)?, Self::read(form, bytes, depth + 1)?));
                }
                Self::Object(JsonbObject(members))
            }
            _ => return None,
        })
    }
}

/// No SQL string holds a zero byte.
fn write_string(text: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(text.as_bytes());
    out.push(0);
}

fn read_string(bytes: &mut &[u8]) -> Option<CompactString> {
    let (_, text) = bytes.split_off(..=memchr::memchr(0, bytes)?)?.split_last()?;
    CompactString::from_utf8(text).ok()
}

fn read_number(form: Form, bytes: &mut &[u8]) -> Option<Numeric> {
    let length = key_length(bytes, 0)?;
    match form {
        Form::Key => Numeric::from_key(bytes.split_off(..length)?, None),
        Form::Stored => Numeric::from_stored(bytes.split_off(..length + size_of::<u16>())?),
    }
}
