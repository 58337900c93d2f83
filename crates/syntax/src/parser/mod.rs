//! The parser.

use std::ops::Range;

use bennu_types::Result;
use sqlparser::ast;

use crate::{Name, Statement};

/// A statement, and the bytes of the text that it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub statement: Statement,
    pub text: Range<usize>,
}

/// Parses statements that semicolons separate. Locations count from the start of `sql`.
pub fn parse(_sql: &str) -> Result<Vec<Parsed>> {
    todo!()
}

/// Parses an expression that the catalog keeps.
pub fn parse_expression(_sql: &str) -> Result<ast::Expr> {
    todo!()
}

/// Parses a query that the catalog keeps.
pub fn parse_query(_sql: &str) -> Result<ast::Query> {
    todo!()
}

/// Parses a relation's name that was given as text, as to `nextval`.
pub fn parse_name(_text: &str) -> Result<Name> {
    todo!()
}
