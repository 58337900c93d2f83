//! `json` text seen as a tree that keeps the order of keys, duplicates, and every value's spelling.

use std::borrow::Cow;

use super::lexer::Token;
use super::parser::{Build, parse};
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonNode<'a> {
    /// As it was written, without the white space around it.
    pub text: &'a str,
    pub kind: JsonKind<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JsonKind<'a> {
    Null,
    Bool(bool),
    Number,
    String(Cow<'a, str>),
    Array(Vec<JsonNode<'a>>),
    Object(Vec<(Cow<'a, str>, JsonNode<'a>)>),
}

impl<'a> JsonNode<'a> {
    /// Refuses `\u0000` and half a surrogate pair, which a `json` value may hold.
    pub fn parse(text: &'a str) -> Result<Self> {
        parse(text)
    }
}

impl<'a> Build<'a> for JsonNode<'a> {
    type Member = (Cow<'a, str>, Self);

    fn scalar(token: Token<'a>, text: &'a str) -> Result<Self> {
        let kind = match token {
            Token::Bool(truth) => JsonKind::Bool(truth),
            Token::Number => JsonKind::Number,
            Token::String(string) => JsonKind::String(string),
            _ => JsonKind::Null,
        };
        Ok(Self { text, kind })
    }

    fn array(items: Vec<Self>, text: &'a str) -> Self {
        Self { text, kind: JsonKind::Array(items) }
    }

    fn member(key: Cow<'a, str>, value: Self) -> Self::Member {
        (key, value)
    }

    fn object(members: Vec<Self::Member>, text: &'a str) -> Self {
        Self { text, kind: JsonKind::Object(members) }
    }
}
