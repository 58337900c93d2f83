//! JSON's grammar, for everything that is built from JSON text.

use std::borrow::Cow;

use super::lexer::{Lexer, Token};
use super::{MAX_NESTING, too_deep};
use crate::size::{MAX_VALUE_BYTES, too_long};
use crate::{Result, SqlError};

/// What the parser builds. `text` is the part of the input that the value takes up.
pub(super) trait Build<'a>: Sized {
    const NEEDS_STRINGS: bool = true;
    type Member;

    /// The token is no mark, and not the end.
    fn scalar(token: Token<'a>, text: &'a str) -> Result<Self>;
    fn array(items: Vec<Self>, text: &'a str) -> Self;
    fn member(key: Cow<'a, str>, value: Self) -> Self::Member;
    fn object(members: Vec<Self::Member>, text: &'a str) -> Self;

    /// The memory that a scalar takes besides its own size.
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl<'a> Build<'a> for () {
    const NEEDS_STRINGS: bool = false;
    type Member = ();

    fn scalar(_: Token<'a>, _: &'a str) -> Result<()> {
        Ok(())
    }

    fn array(_: Vec<()>, _: &'a str) {}

    fn member(_: Cow<'a, str>, (): ()) {}

    fn object(_: Vec<()>, _: &'a str) {}
}

/// Checks the syntax alone, as `json` does, and allocates nothing.
pub(crate) fn validate(text: &str) -> Result<()> {
    parse(text)
}

pub(super) fn parse<'a, B: Build<'a>>(text: &'a str) -> Result<B> {
    let lexer = &mut Lexer::new(text, B::NEEDS_STRINGS);
    let first = lexer.next()?;
    let built = value(lexer, first, 0)?;
    match lexer.next()? {
        Token::End => Ok(built),
        _ => Err(unexpected(lexer, "end of input")),
    }
}

fn value<'a, B: Build<'a>>(lexer: &mut Lexer<'a>, first: Token<'a>, depth: usize) -> Result<B> {
    lexer.built_bytes += size_of::<B>();
    match first {
        _ if lexer.built_bytes > MAX_VALUE_BYTES => Err(too_long()),
        Token::Mark(b'[' | b'{') if depth == MAX_NESTING => Err(too_deep()),
        Token::Mark(b'[') => array(lexer, depth + 1),
        Token::Mark(b'{') => object(lexer, depth + 1),
        Token::Mark(_) | Token::End => Err(unexpected(lexer, "JSON value")),
        _ => scalar(lexer, first),
    }
}

/// Apart from `value`, whose frame is on the stack once for each level.
fn scalar<'a, B: Build<'a>>(lexer: &mut Lexer<'a>, token: Token<'a>) -> Result<B> {
    let scalar = B::scalar(token, lexer.token_text())?;
    lexer.built_bytes += scalar.heap_bytes();
    Ok(scalar)
}

fn array<'a, B: Build<'a>>(lexer: &mut Lexer<'a>, depth: usize) -> Result<B> {
    let (start, mut items) = (lexer.start, Vec::new());
    let mut next = Some(lexer.next()?).filter(|token| *token != Token::Mark(b']'));
    while let Some(first) = next {
        items.push(value(lexer, first, depth)?);
        next = after_comma(lexer, b']', "\",\" or \"]\"")?;
    }
    Ok(B::array(items, &lexer.text[start..lexer.end]))
}

fn object<'a, B: Build<'a>>(lexer: &mut Lexer<'a>, depth: usize) -> Result<B> {
    let (start, mut members) = (lexer.start, Vec::new());
    let mut next = Some(lexer.next()?).filter(|token| *token != Token::Mark(b'}'));
    while let Some(token) = next {
        let (key, first) = key_and_next(lexer, token, members.is_empty())?;
        members.push(B::member(key, value(lexer, first, depth)?));
        next = after_comma(lexer, b'}', "\",\" or \"}\"")?;
    }
    Ok(B::object(members, &lexer.text[start..lexer.end]))
}

/// A member's key, and the first token of its value.
fn key_and_next<'a>(
    lexer: &mut Lexer<'a>,
    token: Token<'a>,
    is_first: bool,
) -> Result<(Cow<'a, str>, Token<'a>)> {
    let Token::String(key) = token else {
        return Err(unexpected(lexer, if is_first { "string or \"}\"" } else { "string" }));
    };
    match lexer.next()? {
        Token::Mark(b':') => Ok((key, lexer.next()?)),
        _ => Err(unexpected(lexer, "\":\"")),
    }
}

/// The token after a comma, or None at the closing mark.
fn after_comma<'a>(lexer: &mut Lexer<'a>, close: u8, expected: &str) -> Result<Option<Token<'a>>> {
    match lexer.next()? {
        Token::Mark(b',') => lexer.next().map(Some),
        Token::Mark(mark) if mark == close => Ok(None),
        _ => Err(unexpected(lexer, expected)),
    }
}

#[cold]
fn unexpected(lexer: &Lexer, expected: &str) -> SqlError {
    match lexer.token_text() {
        "" => lexer.syntax_error("The input string ended unexpectedly."),
        found => lexer.syntax_error(format!("Expected {expected}, but found \"{found}\".")),
    }
}
