//! The steps that the hand-written statement parsers are made of.
//!
//! Words are matched by their spelling, several at a time, and a match that fails takes nothing.

use std::ops::Range;

use bennu_types::{Location, PhoenixType, Result, SqlError, SqlState, Type};
use sqlparser::ast::{self, Visit};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::grammar::{
    Grammar, MAX_CHAIN, MAX_NESTING, Reservation, Tokens, audit, is_word, reservation, tokenize,
};
use crate::lexer::{Locator, without_slash_comments};
use crate::name::located;
use crate::{Name, Written, declared_type, identifier, location};

pub(super) struct Cursor<'a> {
    sql: &'a str,
    ranges: Vec<Range<usize>>,
    grammar: &'a Grammar,
    parser: Parser<'a>,
}

/// Reads the whole of `sql` with `read`.
pub(super) fn read_all<T>(sql: &str, read: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<T> {
    let Tokens { tokens, ranges } = tokenize(sql)?;
    let grammar = Grammar::new(tokens.len());
    let parser = Parser::new(&grammar)
        .with_recursion_limit(MAX_CHAIN + 4 * MAX_NESTING)
        .with_tokens_with_locations(tokens);
    let mut cursor = Cursor { sql, ranges, grammar: &grammar, parser };
    let value = read(&mut cursor)?;
    cursor.expect_token(Token::EOF)?;
    Ok(value)
}

impl<'a> Cursor<'a> {
    pub fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    pub fn advance(&mut self) -> TokenWithSpan {
        self.parser.next_token()
    }

    pub fn location(&self) -> Option<Location> {
        location(self.parser.peek_token_ref().span)
    }

    pub fn at_end(&self) -> bool {
        matches!(self.peek(0), Token::EOF | Token::SemiColon)
    }

    /// Whether these words, which spaces separate, come next.
    pub fn at(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| is_word(self.peek(ahead), word))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            words.split(' ').for_each(|_| self.parser.advance_token());
        }
        found
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        words
            .split(' ')
            .try_for_each(|word| if self.eat(word) { Ok(()) } else { self.unexpected() })
    }

    /// Takes the first of the choices that comes next.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(words, _)| self.eat(words)).map(|(_, meaning)| meaning.clone())
    }

    pub fn expect_choice<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(choices).map_or_else(|| self.unexpected(), Ok)
    }

    pub fn eat_token(&mut self, token: Token) -> bool {
        self.parser.consume_token(&token)
    }

    pub fn expect_token(&mut self, token: Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { self.unexpected() }
    }

    /// Refuses whichever of the clauses comes next, naming it after `context`.
    pub fn refuse(&self, context: &str, clauses: &[&str]) -> Result<()> {
        match clauses.iter().find(|clause| self.at(clause)) {
            Some(clause) => {
                self.unsupported(format!("{context} {}", clause.to_uppercase()).trim_start())
            }
            None => Ok(()),
        }
    }

    pub fn unsupported<T>(&self, feature: &str) -> Result<T> {
        Err(located(SqlError::unsupported(feature), self.location()))
    }

    pub fn unexpected<T>(&self) -> Result<T> {
        Err(self.syntax_error(self.parser.index()))
    }

    fn syntax_error(&self, mut index: usize) -> SqlError {
        while matches!(self.parser.token_at(index).token, Token::Whitespace(_)) {
            index += 1;
        }
        let (message, offset) = match self.ranges.get(index) {
            Some(range) => {
                (format!("syntax error at or near \"{}\"", &self.sql[range.clone()]), range.start)
            }
            None => ("syntax error at end of input".to_owned(), self.sql.len()),
        };
        SqlError::new(SqlState::SYNTAX_ERROR, message).at(Locator::new(self.sql).locate(offset))
    }

    /// `sqlparser` gives the place of a fault only as the end of its message.
    fn translate(&self, error: &ParserError) -> SqlError {
        self.grammar.refusal(error).unwrap_or_else(|| {
            let message = error.to_string();
            let place = message.rsplit_once(" at Line: ").and_then(|(_, place)| {
                let (line, column) = place.split_once(", Column: ")?;
                Some((line.parse::<u64>().ok()?, column.parse::<u64>().ok()?))
            });
            let reported = match place {
                Some(place) => (0..self.ranges.len()).find(|&index| {
                    let start = self.parser.token_at(index).span.start;
                    (start.line, start.column) >= place
                }),
                None if message.ends_with("EOF") => None,
                None => Some(self.parser.index()),
            };
            self.syntax_error(reported.unwrap_or(self.ranges.len()).max(self.grammar.furthest()))
        })
    }

    /// Lets `sqlparser` read a tree.
    pub fn tree<T: Visit>(
        &mut self,
        read: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<T> {
        let tree = read(&mut self.parser).map_err(|error| self.translate(&error))?;
        audit(&tree)?;
        Ok(tree)
    }

    /// What `read` yields, and the bytes that it took.
    pub fn spanned<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Range<usize>)> {
        let start =
            self.ranges.get(self.parser.index()).map_or(self.sql.len(), |range| range.start);
        let value = read(self)?;
        let taken = &self.ranges[..self.parser.index().min(self.ranges.len())];
        Ok((value, start..taken.last().map_or(start, |range| range.end.max(start))))
    }

    pub fn written<T: Visit>(
        &mut self,
        read: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<Written<T>> {
        let (tree, bytes) = self.spanned(|cursor| cursor.tree(read))?;
        Ok(Written { ast: Box::new(tree), text: without_slash_comments(&self.sql[bytes]) })
    }

    pub fn expression(&mut self) -> Result<Written<ast::Expr>> {
        self.written(Parser::parse_expr)
    }

    pub fn type_name(&mut self) -> Result<Type> {
        self.declared_type().map(|(ty, _)| ty)
    }

    /// A type, and the one of Phoenix's that narrows it if its name says so.
    pub fn declared_type(&mut self) -> Result<(Type, Option<PhoenixType>)> {
        declared_type(&self.tree(Parser::parse_data_type)?)
    }

    pub fn at_identifier(&self) -> bool {
        matches!(self.peek(0), Token::Word(word) if reservation(word) == Reservation::Free)
    }

    /// A folded name that is no reserved word.
    pub fn identifier(&mut self) -> Result<String> {
        if self.at_identifier() { self.label() } else { self.unexpected() }
    }

    /// Any word, folded.
    pub fn label(&mut self) -> Result<String> {
        self.ident().map(|ident| identifier(&ident))
    }

    fn ident(&mut self) -> Result<ast::Ident> {
        match self.peek(0) {
            Token::Word(_) => self.tree(Parser::parse_identifier),
            _ => self.unexpected(),
        }
    }

    pub fn dotted(&mut self) -> Result<Vec<ast::Ident>> {
        if !self.at_identifier() {
            return self.unexpected();
        }
        let mut parts = vec![self.ident()?];
        while self.eat_token(Token::Period) {
            parts.push(self.ident()?);
        }
        Ok(parts)
    }

    pub fn name(&mut self) -> Result<Name> {
        Name::from_parts(&self.dotted()?.iter().collect::<Vec<_>>())
    }

    /// A table's name. No table inherits from another, so `ONLY t` and `t *` both mean `t`.
    pub fn table_name(&mut self) -> Result<Name> {
        if self.eat("only") {
            return if *self.peek(0) == Token::LParen {
                self.bracketed(Self::name)
            } else {
                self.name()
            };
        }
        let name = self.name()?;
        self.eat_token(Token::Mul);
        Ok(name)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect_token(Token::LParen)?;
        let value = inside(self)?;
        self.expect_token(Token::RParen)?;
        Ok(value)
    }

    pub fn bracketed_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.bracketed(|cursor| cursor.list(item))
    }

    /// A bracketed list, or nothing if no bracket comes next.
    pub fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if *self.peek(0) == Token::LParen { self.bracketed_list(item) } else { Ok(Vec::new()) }
    }

    pub fn at_number(&self) -> bool {
        matches!(self.peek(0), Token::Number(..) | Token::Minus | Token::Plus)
    }

    /// A number's text, with its sign if it is negative.
    pub fn number(&mut self) -> Result<String> {
        let sign =
            if !self.eat_token(Token::Plus) && self.eat_token(Token::Minus) { "-" } else { "" };
        let Token::Number(digits, _) = self.peek(0) else { return self.unexpected() };
        let number = format!("{sign}{digits}");
        self.advance();
        Ok(number)
    }

    pub fn integer(&mut self) -> Result<i64> {
        let number = self.number()?;
        number.parse().map_err(|_| match number.contains(['.', 'e', 'E']) {
            true => SqlError::new(
                SqlState::INVALID_TEXT_REPRESENTATION,
                format!("invalid input syntax for type bigint: \"{number}\""),
            ),
            false => SqlError::new(
                SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
                format!("value \"{number}\" is out of range for type bigint"),
            ),
        })
    }

    pub fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return self.unexpected() };
        let text = text.clone();
        self.advance();
        Ok(text)
    }

    /// A folded word, a string or a number.
    pub fn constant(&mut self) -> Result<String> {
        match self.peek(0) {
            Token::Word(_) => self.label(),
            Token::SingleQuotedString(_) => self.string(),
            _ => self.number(),
        }
    }
}

/// Fills the slot of an option that may be given once.
pub(super) fn set_once<T>(slot: &mut Option<T>, value: T, at: Option<Location>) -> Result<()> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(malformed("conflicting or redundant options", at)),
    }
}

pub(super) fn malformed(message: impl Into<String>, at: Option<Location>) -> SqlError {
    located(SqlError::new(SqlState::SYNTAX_ERROR, message), at)
}
