//! Cuts a filter's text into tokens, each with its position in characters.

use super::{ParseError, Result};

/// How much of a token an error repeats.
const MAX_ECHO_CHARS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind<'a> {
    /// A name, a keyword, a boolean or a number.
    Word(&'a str),
    /// What stands between the quotes, with quotes still doubled.
    Text(&'a str),
    Operator(&'a str),
    Open,
    Close,
    Comma,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind<'a>,
    pub position: usize,
}

impl Token<'_> {
    pub fn unexpected(&self, expected: &str) -> ParseError {
        let found = match self.kind {
            Kind::Word(text) | Kind::Operator(text) => echo(text),
            Kind::Text(_) => "a string".to_owned(),
            Kind::Open => echo("("),
            Kind::Close => echo(")"),
            Kind::Comma => echo(","),
            Kind::End => "the end".to_owned(),
        };
        ParseError::new(format!("expected {expected} but found {found}"), self.position)
    }
}

pub(super) fn echo(text: &str) -> String {
    match text.char_indices().nth(MAX_ECHO_CHARS) {
        Some((end, _)) => format!("\"{}...\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, position: 0 }
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let is_operator = |c: char| "<=>!".contains(c);
        self.take_while(|c| c.is_ascii_whitespace());
        let position = self.position;
        let kind = match self.rest.chars().next() {
            None => Kind::End,
            Some('(') => self.punctuation(Kind::Open),
            Some(')') => self.punctuation(Kind::Close),
            Some(',') => self.punctuation(Kind::Comma),
            Some('\'') => Kind::Text(self.text()?),
            Some(first) if is_word(first) => Kind::Word(self.take_while(is_word)),
            Some(first) if is_operator(first) => Kind::Operator(self.take_while(is_operator)),
            Some(other) => {
                return Err(ParseError::new(format!("unexpected character {other:?}"), position));
            }
        };
        Ok(Token { kind, position })
    }

    fn punctuation(&mut self, kind: Kind<'a>) -> Kind<'a> {
        self.take(1);
        kind
    }

    fn text(&mut self) -> Result<&'a str> {
        // A doubled quote reads as one string that ends where the next begins.
        let mut end = 0;
        while self.rest[end..].starts_with('\'') {
            let Some(length) = self.rest[end + 1..].find('\'') else {
                return Err(ParseError::new("the string is not closed", self.position));
            };
            end += length + 2;
        }
        Ok(&self.take(end)[1..end - 1])
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.position += taken.chars().count();
        taken
    }
}
