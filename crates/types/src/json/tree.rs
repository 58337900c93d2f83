//! `jsonb` values, their order and their text.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use super::lexer::Token;
use super::parser::{Build, parse};
use super::{MAX_NESTING, too_deep};
use crate::{Numeric, Result, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Jsonb {
    #[default]
    Null,
    Bool(bool),
    /// Never NaN or infinite.
    Number(Numeric),
    String(CompactString),
    Array(Vec<Jsonb>),
    Object(JsonbObject),
}

/// Members with distinct keys, the shorter keys first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JsonbObject(pub(super) Vec<(CompactString, Jsonb)>);

impl Value {
    /// Refuses a tree that is nested too deep.
    pub fn jsonb(tree: Jsonb) -> Result<Self> {
        if tree.is_within(MAX_NESTING) { Ok(Self::Jsonb(Arc::new(tree))) } else { Err(too_deep()) }
    }

    pub fn as_jsonb(&self) -> Option<&Jsonb> {
        if let Self::Jsonb(tree) = self { Some(tree) } else { None }
    }
}

impl Jsonb {
    pub fn parse(text: &str) -> Result<Self> {
        parse(text)
    }

    /// As `jsonb_typeof` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    fn is_within(&self, levels: usize) -> bool {
        match self {
            Self::Array(_) | Self::Object(_) if levels == 0 => false,
            Self::Array(items) => items.iter().all(|item| item.is_within(levels - 1)),
            Self::Object(object) => object.iter().all(|(_, value)| value.is_within(levels - 1)),
            _ => true,
        }
    }

    /// The order of the kinds, which is also the first byte of the byte forms.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Null => 2,
            Self::String(_) => 3,
            Self::Number(_) => 4,
            Self::Bool(false) => 5,
            Self::Bool(true) => 6,
            Self::Array(_) => 7,
            Self::Object(_) => 8,
        }
    }

    /// As a whole value, though not within one, PostgreSQL puts `[]` before everything else.
    pub(super) fn is_empty_array(&self) -> bool {
        matches!(self, Self::Array(items) if items.is_empty())
    }

    fn compare_nested(&self, other: &Self) -> Ordering {
        fn sequences<T>(a: &[T], b: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Ordering {
            let mut orders = a.iter().zip(b).map(|(a, b)| compare(a, b));
            a.len()
                .cmp(&b.len())
                .then_with(|| orders.find(|it| it.is_ne()).unwrap_or(Ordering::Equal))
        }
        match (self, other) {
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Number(a), Self::Number(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => sequences(a, b, Self::compare_nested),
            (Self::Object(a), Self::Object(b)) => {
                sequences(&a.0, &b.0, |a, b| a.0.cmp(&b.0).then_with(|| a.1.compare_nested(&b.1)))
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }

    pub(crate) fn write_text(&self, out: &mut Vec<u8>) {
        let separator = |place: usize| if place == 0 { "" } else { ", " }.as_bytes();
        let quote = |text: &str, out: &mut Vec<u8>| {
            quote(text, |piece| out.extend_from_slice(piece.as_bytes()));
        };
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Self::Number(number) => number.write_text(out),
            Self::String(text) => quote(text, out),
            Self::Array(items) => {
                out.push(b'[');
                for (place, item) in items.iter().enumerate() {
                    out.extend_from_slice(separator(place));
                    item.write_text(out);
                }
                out.push(b']');
            }
            Self::Object(object) => {
                out.push(b'{');
                for (place, (key, value)) in object.iter().enumerate() {
                    out.extend_from_slice(separator(place));
                    quote(key, out);
                    out.extend_from_slice(b": ");
                    value.write_text(out);
                }
                out.push(b'}');
            }
        }
    }
}

/// Appends text as a JSON string, with its quotes.
pub fn write_json_string(text: &str, out: &mut String) {
    quote(text, |piece| out.push_str(piece));
}

fn quote(mut text: &str, mut write: impl FnMut(&str)) {
    write("\"");
    while let Some(special) = text.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        write(&text[..special]);
        match text.as_bytes()[special] {
            b'"' => write("\\\""),
            b'\\' => write("\\\\"),
            0x08 => write("\\b"),
            0x0C => write("\\f"),
            b'\n' => write("\\n"),
            b'\r' => write("\\r"),
            b'\t' => write("\\t"),
            control => write(&format!("\\u{control:04x}")),
        }
        text = &text[special + 1..];
    }
    write(text);
    write("\"");
}

impl fmt::Display for Jsonb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl Ord for Jsonb {
    fn cmp(&self, other: &Self) -> Ordering {
        other.is_empty_array().cmp(&self.is_empty_array()).then_with(|| self.compare_nested(other))
    }
}

impl PartialOrd for Jsonb {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<'a> Build<'a> for Jsonb {
    type Member = (CompactString, Self);

    fn scalar(token: Token<'a>, text: &'a str) -> Result<Self> {
        Ok(match token {
            Token::Bool(truth) => Self::Bool(truth),
            Token::Number => Self::Number(text.parse()?),
            Token::String(string) => Self::String(string.into()),
            _ => Self::Null,
        })
    }

    fn array(items: Vec<Self>, _: &'a str) -> Self {
        Self::Array(items)
    }

    fn member(key: Cow<'a, str>, value: Self) -> Self::Member {
        (key.into(), value)
    }

    fn object(members: Vec<Self::Member>, _: &'a str) -> Self {
        Self::Object(members.into_iter().collect())
    }

    fn heap_bytes(&self) -> usize {
        crate::size::tree_bytes(self) - size_of::<Self>()
    }
}

fn key_order(a: &str, b: &str) -> Ordering {
    (a.len(), a).cmp(&(b.len(), b))
}

impl JsonbObject {
    fn search(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| key_order(other, key))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Jsonb> {
        self.search(key).ok().map(|place| &self.0[place].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Jsonb> {
        self.search(key).ok().map(|place| &mut self.0[place].1)
    }

    /// Adds a member, or replaces its value.
    pub fn insert(&mut self, key: impl Into<CompactString>, value: Jsonb) {
        let key = key.into();
        match self.search(&key) {
            Ok(place) => self.0[place].1 = value,
            Err(place) => self.0.insert(place, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Jsonb> {
        self.search(key).ok().map(|place| self.0.remove(place).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Jsonb) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (CompactString, Jsonb)> {
        self.0.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Jsonb> {
        self.0.iter_mut().map(|(_, value)| value)
    }
}

/// Of members with the same key, the last is kept.
impl FromIterator<(CompactString, Jsonb)> for JsonbObject {
    fn from_iter<I: IntoIterator<Item = (CompactString, Jsonb)>>(members: I) -> Self {
        let mut members: Vec<_> = members.into_iter().collect();
        members.reverse();
        members.sort_by(|a, b| key_order(&a.0, &b.0));
        members.dedup_by(|a, b| a.0 == b.0);
        Self(members)
    }
}

impl IntoIterator for JsonbObject {
    type Item = (CompactString, Jsonb);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a JsonbObject {
    type Item = &'a (CompactString, Jsonb);
    type IntoIter = std::slice::Iter<'a, (CompactString, Jsonb)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
