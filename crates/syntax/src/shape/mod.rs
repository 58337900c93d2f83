//! What a statement looks like without its literals, for the plan cache.

use std::borrow::Cow;
use std::ops::Range;

use crate::DataStatement;

/// Two texts with equal `tokens` and equal literals mean the same. The buffers are reusable.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub tokens: Vec<u8>,
    pub literals: Vec<Literal>,
}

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
    pub fn read(&mut self, _sql: &str) -> bool {
        todo!()
    }
}

impl Literal {
    /// The literal's value as its type's input function reads it.
    pub fn text<'a>(&self, _sql: &'a str) -> Cow<'a, str> {
        todo!()
    }
}

/// Turns literals into `$1`, `$2` and so on, and returns their positions in `shape.literals`.
pub fn lift_literals(_statement: &mut DataStatement, _sql: &str, _shape: &Shape) -> Vec<usize> {
    todo!()
}
