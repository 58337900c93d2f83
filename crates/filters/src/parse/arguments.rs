//! Reads one filter's arguments by type, so that an error points at the argument at fault.

use std::ops::Bound;

use super::tokens::{Kind, Token, echo};
use super::{ParseError, Result};
use crate::tree::Range;
use crate::{Comparator, CompareOp};

/// Each regular expression is bounded, so this bounds the memory of them all.
const MAX_REGEXES: usize = 256;

pub(super) struct Arguments<'a> {
    name: &'a str,
    tokens: std::vec::IntoIter<Token<'a>>,
    /// Where the closing bracket is.
    end: usize,
    /// How many regular expressions the whole text has had so far.
    regexes: &'a mut usize,
}

impl<'a> Arguments<'a> {
    pub fn new(name: &'a str, tokens: Vec<Token<'a>>, end: usize, regexes: &'a mut usize) -> Self {
        Self { name, tokens: tokens.into_iter(), end, regexes }
    }

    pub fn has_more(&self) -> bool {
        !self.tokens.as_slice().is_empty()
    }

    /// Where the next argument is, or would be.
    pub fn position(&self) -> usize {
        self.tokens.as_slice().first().map_or(self.end, |token| token.position)
    }

    pub fn finish(self) -> Result<()> {
        if self.has_more() {
            return Err(ParseError::new(
                format!("too many arguments for {}", self.name),
                self.position(),
            ));
        }
        Ok(())
    }

    /// Reads with `read` until no argument is left.
    pub fn rest<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.has_more().then(|| read(self))).collect()
    }

    /// Like `rest`, but once at least.
    pub fn one_or_more<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![read(self)?];
        items.extend(self.rest(read)?);
        Ok(items)
    }

    pub fn text(&mut self) -> Result<String> {
        self.read("a quoted string", |kind| match kind {
            Kind::Text(text) => Some(text.replace("''", "'")),
            _ => None,
        })
    }

    pub fn boolean(&mut self) -> Result<bool> {
        self.word("true or false", |word| word.to_ascii_lowercase().parse().ok())
    }

    pub fn count(&mut self) -> Result<u64> {
        let expected = "a whole number from 0 to 9223372036854775807";
        self.word(expected, |word| word.parse::<i64>().ok()?.try_into().ok())
    }

    pub fn chance(&mut self) -> Result<f64> {
        self.word("a number from 0 to 1", |word| {
            let is_plain = word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            word.parse().ok().filter(|&chance| is_plain && chance <= 1.0)
        })
    }

    /// A start, whether it is included, a stop, and whether it is. An empty end is open.
    pub fn range(&mut self) -> Result<Range> {
        let mut end = || {
            Ok(match (self.text()?.into_bytes(), self.boolean()?) {
                (bytes, _) if bytes.is_empty() => Bound::Unbounded,
                (bytes, true) => Bound::Included(bytes),
                (bytes, false) => Bound::Excluded(bytes),
            })
        };
        Ok((end()?, end()?))
    }

    /// An operator and a comparator.
    pub fn comparison(&mut self) -> Result<(CompareOp, Comparator)> {
        let op_position = self.position();
        let op = self.read("one of <, <=, =, !=, >= and >", |kind| {
            CompareOp::ALL.into_iter().find(|op| kind == Kind::Operator(op.symbol()))
        })?;
        let position = self.position();
        let text = self.text()?;
        let Some((kind, operand)) = text.split_once(':') else {
            let message = "a comparator is a type and a value, as in 'binary:abc'";
            return Err(ParseError::new(message, position));
        };
        let comparator = match kind {
            "binary" => return Ok((op, Comparator::binary(operand))),
            "binaryprefix" => return Ok((op, Comparator::binary_prefix(operand))),
            "substring" => Ok(Comparator::substring(operand)),
            "regexstring" => self.count_regex().and_then(|()| Comparator::regex(operand)),
            "regexstringnocase" => {
                self.count_regex().and_then(|()| Comparator::regex_ignoring_case(operand))
            }
            _ => {
                let known = "binary, binaryprefix, substring, regexstring and regexstringnocase";
                let message = format!("unknown comparator {}; there are {known}", echo(kind));
                return Err(ParseError::new(message, position));
            }
        };
        if !matches!(op, CompareOp::Equal | CompareOp::NotEqual) {
            return Err(ParseError::new(format!("{kind} takes only = and !="), op_position));
        }
        Ok((op, comparator.map_err(|error| ParseError { position, ..error })?))
    }

    fn count_regex(&mut self) -> Result<()> {
        *self.regexes += 1;
        if *self.regexes > MAX_REGEXES {
            let message = format!("a filter takes at most {MAX_REGEXES} regular expressions");
            return Err(ParseError::too_complex(message, 0));
        }
        Ok(())
    }

    fn word<T>(&mut self, expected: &str, convert: fn(&str) -> Option<T>) -> Result<T> {
        self.read(expected, |kind| if let Kind::Word(word) = kind { convert(word) } else { None })
    }

    fn read<T>(&mut self, expected: &str, convert: impl Fn(Kind<'a>) -> Option<T>) -> Result<T> {
        let Some(token) = self.tokens.next() else {
            let message = format!("too few arguments for {}: expected {expected}", self.name);
            return Err(ParseError::new(message, self.end));
        };
        convert(token.kind).ok_or_else(|| token.unexpected(expected))
    }
}
