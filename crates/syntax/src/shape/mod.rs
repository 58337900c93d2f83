//! What a statement looks like without its literals, for the plan cache.
//!
//! A plan that was made from one text serves another if their `tokens` are equal, and so are the
//! texts of all the literals that [`lift_literals`] left in place.

mod lift;

use std::borrow::Cow;
use std::ops::Range;

pub use lift::lift_literals;

use crate::MAX_NAME_BYTES;
use crate::lexer::{Kind, Lexer, quoted_text};

/// A longer text is a bulk load or the like, whose plan would only crowd the cache.
const MAX_TEXT_BYTES: usize = 64 * 1024;

/// The bytes from here up are in no UTF-8 text, so they can end tokens and stand for literals.
const FIRST_MARK: u8 = 0xF8;
const TOKEN_END: u8 = 0xFF;

/// Two texts with equal `tokens` and equal literals mean the same. The buffers are reusable.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub tokens: Vec<u8>,
    pub literals: Vec<Literal>,
}

/// A plain string, or a decimal number together with a minus sign that touches it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal {
    pub range: Range<usize>,
    pub kind: LiteralKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralKind {
    Int4,
    Int8,
    Numeric,
    String,
}

impl Shape {
    /// Scans `sql`. False unless it is one query or write without parameters.
    pub fn read(&mut self, sql: &str) -> bool {
        self.tokens.clear();
        self.literals.clear();
        if sql.len() > MAX_TEXT_BYTES {
            return false;
        }
        let mut ended = false;
        let mut minus_end = usize::MAX;
        for lexeme in Lexer::new(sql) {
            let Ok(lexeme) = lexeme else { return false };
            let mut range = lexeme.range;
            let text = &sql.as_bytes()[range.clone()];
            if text == b";" {
                ended = true;
                continue;
            }
            if ended || (self.tokens.is_empty() && !begins_data_statement(text)) {
                return false;
            }
            match lexeme.kind {
                Kind::Parameter => return false,
                // Only the parse of a text tells that a name is cut.
                Kind::Word | Kind::QuotedWord if text.len() > MAX_NAME_BYTES => return false,
                // SELECT INTO makes a table.
                Kind::Word if text.eq_ignore_ascii_case(b"into") && !self.ends_in_write() => {
                    return false;
                }
                Kind::String => self.push_literal(range, LiteralKind::String),
                Kind::Integer | Kind::Fraction => {
                    if minus_end == range.start {
                        range.start -= 1;
                        self.tokens.truncate(self.tokens.len() - 2);
                    }
                    self.push_literal(range.clone(), number_kind(&sql[range]));
                }
                Kind::Word => {
                    self.tokens.extend(text.iter().map(u8::to_ascii_lowercase));
                    self.tokens.push(TOKEN_END);
                }
                _ => {
                    if text == b"-" {
                        minus_end = range.end;
                    }
                    self.tokens.extend_from_slice(text);
                    self.tokens.push(TOKEN_END);
                }
            }
        }
        // Only its parse tells Phoenix's UPDATE STATISTICS from a write.
        !self.tokens.is_empty() && !self.tokens.starts_with(b"update\xFFstatistics\xFF")
    }

    fn ends_in_write(&self) -> bool {
        let last = self.tokens.strip_suffix(&[TOKEN_END]).unwrap_or_default();
        let last = last.strip_suffix(b"insert").or_else(|| last.strip_suffix(b"upsert"));
        last.is_some_and(|before| matches!(before, [] | [.., b'(' | b')', TOKEN_END]))
            && !self.is_in_select()
    }

    /// Whether a SELECT has begun within the present brackets, where any word may be a label.
    fn is_in_select(&self) -> bool {
        let mut depth = 0;
        for token in self.tokens.rsplit(|&byte| byte == TOKEN_END) {
            // The mark of a literal has no end of its own.
            match token {
                [.., b')'] => depth += 1,
                [.., b'('] if depth == 0 => return false,
                [.., b'('] => depth -= 1,
                b"select" if depth == 0 => return true,
                _ => {}
            }
        }
        false
    }

    fn push_literal(&mut self, range: Range<usize>, kind: LiteralKind) {
        self.tokens.push(FIRST_MARK + kind as u8);
        self.literals.push(Literal { range, kind });
    }
}

fn begins_data_statement(first: &[u8]) -> bool {
    ["select", "insert", "update", "upsert", "delete", "with", "values", "table", "("]
        .iter()
        .any(|word| first.eq_ignore_ascii_case(word.as_bytes()))
}

fn number_kind(number: &str) -> LiteralKind {
    match number.parse::<i64>().map(i32::try_from) {
        Ok(Ok(_)) => LiteralKind::Int4,
        Ok(Err(_)) => LiteralKind::Int8,
        Err(_) => LiteralKind::Numeric,
    }
}

impl Literal {
    /// The literal's value as its type's input function reads it.
    pub fn text<'a>(&self, sql: &'a str) -> Cow<'a, str> {
        let written = &sql[self.range.clone()];
        match self.kind {
            LiteralKind::String => quoted_text(written),
            _ => Cow::Borrowed(written),
        }
    }
}
