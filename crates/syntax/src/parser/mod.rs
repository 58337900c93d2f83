//! Picks a statement's parser by its first words.

mod column;
mod comment;
mod constraint;
mod cursor;
mod ddl;
mod foreign;
mod grant;
mod index;
mod options;
mod phoenix;
mod role;
mod sequence;
mod session;
mod storage;
mod table;
mod utility;
mod view;

use std::ops::Range;

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::grammar::EXPRESSION_MARK;
use crate::{DataStatement, Name, Statement, identifier};
use cursor::{Cursor, read_all};

/// The statements of PostgreSQL and of Phoenix that bennu lacks altogether.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "add jars", "alter session", "call", "cluster", "commit prepared", "delete jar", "do",
    "import foreign schema", "list jars", "listen", "load", "merge", "notify",
    "prepare transaction", "refresh materialized view", "rollback prepared", "security label",
    "trace",
];

/// A statement, and the bytes of the text that it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub statement: Statement,
    pub text: Range<usize>,
}

/// Parses statements that semicolons separate. Locations count from the start of `sql`.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
    read_all(sql, |cursor| {
        let mut statements = Vec::new();
        loop {
            if !cursor.at_end() {
                let (statement, text) = cursor.spanned(Cursor::statement)?;
                statements.push(Parsed { statement, text });
            }
            if !cursor.eat_token(Token::SemiColon) {
                return Ok(statements);
            }
        }
    })
}

/// Parses an expression that the catalog keeps.
pub fn parse_expression(sql: &str) -> Result<ast::Expr> {
    read_all(sql, |cursor| cursor.tree(Parser::parse_expr))
}

/// Parses a query that the catalog keeps.
pub fn parse_query(sql: &str) -> Result<ast::Query> {
    read_all(sql, |cursor| cursor.tree(Parser::parse_query)).map(|query| *query)
}

/// Parses a type's name that was given as text.
pub fn parse_type(text: &str) -> Result<bennu_types::Type> {
    read_all(text, |cursor| cursor.type_name())
}

/// Parses a relation's name that was given as text, as to `nextval`. No word is reserved there.
pub fn parse_name(text: &str) -> Result<Name> {
    let parts = read_all(text, |cursor| {
        let mut parts = vec![cursor.label()?];
        while cursor.eat_token(Token::Period) {
            parts.push(cursor.label()?);
        }
        Ok(parts)
    });
    let parts = parts.map_err(|_| SqlError::new(SqlState::INVALID_NAME, "invalid name syntax"))?;
    let idents: Vec<_> = parts.into_iter().map(|part| ast::Ident::with_quote('"', part)).collect();
    Name::from_parts(&idents.iter().collect::<Vec<_>>())
}

/// The column or expression that an item in the target of `ON CONFLICT` stands for.
pub fn conflict_element(item: &ast::Ident) -> Result<ast::Expr> {
    match item.quote_style {
        Some(EXPRESSION_MARK) => parse_expression(&item.value),
        _ => Ok(ast::Expr::Identifier(ast::Ident::with_quote_and_span(
            '"',
            item.span,
            identifier(item),
        ))),
    }
}

impl Cursor<'_> {
    fn statement(&mut self) -> Result<Statement> {
        self.refuse("", MISSING)?;
        if let Some(statement) = self.phoenix_statement()? {
            return Ok(statement);
        } else if self.at_query() {
            return self.query_or_select_into();
        } else if self.at_data_statement() {
            return self.data_statement().map(Statement::Data);
        }
        for read in [Self::ddl_statement, Self::session_statement, Self::utility_statement] {
            if let Some(statement) = read(self)? {
                return Ok(statement);
            }
        }
        self.unexpected()
    }

    fn at_query(&self) -> bool {
        *self.peek(0) == Token::LParen
            || ["select", "with", "values", "table"].iter().any(|word| self.at(word))
    }

    fn at_data_statement(&self) -> bool {
        self.at_query() || ["insert", "upsert", "update", "delete"].iter().any(|word| self.at(word))
    }

    fn query(&mut self) -> Result<DataStatement> {
        if !self.at_query() {
            return self.unexpected();
        }
        self.tree(Parser::parse_query).map(|query| DataStatement::from(*query))
    }

    fn data_statement(&mut self) -> Result<DataStatement> {
        let read = match () {
            () if self.at("upsert") || self.at("insert") => Parser::parse_insert,
            () if self.at("update") => Parser::parse_update,
            () if self.at("delete") => Parser::parse_delete,
            () => {
                self.refuse("", &["merge"])?;
                return self.query();
            }
        };
        let first = self.advance();
        let ast = self.tree(|parser| read(parser, first))?;
        Ok(DataStatement { ast: Box::new(ast) })
    }
}
