//! The grammar of the filter language.
//!
//! ```text
//! any   := all {OR all}
//! all   := unary {AND unary}
//! unary := SKIP unary | WHILE unary | '(' any ')' | Name '(' [argument {',' argument}] ')'
//! ```
//!
//! Invariant: no text makes the parser, or anything that walks its tree, recurse past a fixed depth.

mod arguments;
mod calls;
mod tokens;

use crate::Filter;
use arguments::Arguments;
use tokens::{Kind, Token, Tokens};

const MAX_DEPTH: usize = 100;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Why a text is not a filter, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}, at character {} of the filter", position + 1)]
#[non_exhaustive]
pub struct ParseError {
    /// What is wrong.
    pub message: String,
    /// The characters of the text before that place.
    pub position: usize,
    /// Whether the text passes a limit, and may well be grammatical.
    pub is_too_complex: bool,
}

impl ParseError {
    pub(crate) fn new(message: impl Into<String>, position: usize) -> Self {
        Self { message: message.into(), position, is_too_complex: false }
    }

    pub(crate) fn too_complex(message: impl Into<String>, position: usize) -> Self {
        Self { is_too_complex: true, ..Self::new(message, position) }
    }
}

type Result<T> = std::result::Result<T, ParseError>;

impl Filter {
    /// Reads HBase's filter language, as in `PrefixFilter('u_') AND PageFilter(25)`.
    pub fn parse(text: &str) -> std::result::Result<Filter, ParseError> {
        if text.len() > MAX_TEXT_BYTES {
            let message = format!("a filter may have at most {MAX_TEXT_BYTES} bytes");
            return Err(ParseError::too_complex(message, 0));
        }
        let mut tokens = Tokens::new(text);
        let mut parser = Parser { next: tokens.next()?, tokens, regexes: 0 };
        let filter = parser.any(0)?;
        parser.expect(Kind::End, "AND, OR or the end")?;
        Ok(filter)
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    next: Token<'a>,
    regexes: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Filter> {
        let mut filter = self.all(depth)?;
        while self.eat(Kind::Word("OR"))? {
            filter = filter.or(self.all(depth)?);
        }
        Ok(filter)
    }

    fn all(&mut self, depth: usize) -> Result<Filter> {
        let mut filter = self.unary(depth)?;
        while self.eat(Kind::Word("AND"))? {
            filter = filter.and(self.unary(depth)?);
        }
        Ok(filter)
    }

    fn unary(&mut self, depth: usize) -> Result<Filter> {
        if depth > MAX_DEPTH {
            let message = format!("filters nest more than {MAX_DEPTH} deep");
            Err(ParseError::too_complex(message, self.next.position))
        } else if self.eat(Kind::Word("SKIP"))? {
            self.unary(depth + 1).map(Filter::skip)
        } else if self.eat(Kind::Word("WHILE"))? {
            self.unary(depth + 1).map(Filter::while_match)
        } else if self.eat(Kind::Open)? {
            let filter = self.any(depth + 1)?;
            self.expect(Kind::Close, "AND, OR or \")\"")?;
            Ok(filter)
        } else {
            self.call()
        }
    }

    fn call(&mut self) -> Result<Filter> {
        let name = match self.next.kind {
            Kind::Word(name) if name != "AND" && name != "OR" => name,
            _ => return Err(self.next.unexpected("a filter")),
        };
        let build = calls::builder(name, self.next.position)?;
        self.advance()?;
        self.expect(Kind::Open, "\"(\"")?;
        let mut tokens = Vec::new();
        while self.next.kind != Kind::Close {
            if !tokens.is_empty() {
                self.expect(Kind::Comma, "\",\" or \")\"")?;
            }
            if matches!(self.next.kind, Kind::Open | Kind::Close | Kind::Comma | Kind::End) {
                return Err(self.next.unexpected("an argument"));
            }
            tokens.push(self.advance()?);
        }
        let mut arguments = Arguments::new(name, tokens, self.next.position, &mut self.regexes);
        let filter = build(&mut arguments)?;
        arguments.finish()?;
        self.advance()?;
        Ok(filter)
    }

    fn advance(&mut self) -> Result<Token<'a>> {
        Ok(std::mem::replace(&mut self.next, self.tokens.next()?))
    }

    fn eat(&mut self, kind: Kind<'_>) -> Result<bool> {
        let is_next = self.next.kind == kind;
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    fn expect(&mut self, kind: Kind<'_>, expected: &str) -> Result<()> {
        if self.eat(kind)? { Ok(()) } else { Err(self.next.unexpected(expected)) }
    }
}
