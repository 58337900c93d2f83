//! Bounds the depth of a statement's tree from its tokens, before anything recurses over it.
//!
//! The measure may exceed the true depth but never falls short of it. Lists add nothing, so `IN`
//! and `VALUES` may be as long as the text allows.

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::symbol_precedence;
use crate::location;
use crate::name::located;

/// How deep brackets and `CASE` may nest.
pub const MAX_NESTING: usize = 300;
/// How many operators may apply one to the result of another.
pub const MAX_CHAIN: usize = 4000;
/// How many joins, set operations and `WITH` items may be stacked.
pub const MAX_RELATIONS: usize = 1000;

/// A count that starts again at separators, and the highest that it has reached.
#[derive(Clone, Copy, Default)]
struct Run {
    current: usize,
    longest: usize,
}

impl Run {
    fn extend(&mut self) {
        self.current += 1;
        self.longest = self.longest.max(self.current);
    }
}

/// What stands between a pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    is_case: bool,
    in_from: bool,
    connectives: Run,
    operators: Run,
    relations: usize,
    inner_chain: usize,
    inner_relations: usize,
}

impl Level {
    fn chain(&self) -> usize {
        self.connectives.longest + self.operators.longest + self.inner_chain
    }

    fn stacked_relations(&self) -> usize {
        self.relations + self.inner_relations
    }

    fn separate(&mut self) {
        self.connectives.current = 0;
        self.operators.current = 0;
    }

    fn count(&mut self, token: &Token, previous: &Token) {
        use Keyword::*;
        match (token, keyword(token)) {
            (Token::Comma, _) => {
                self.relations += usize::from(self.in_from);
                self.separate();
            }
            (_, AND | OR) => {
                self.connectives.extend();
                self.operators.current = 0;
            }
            (_, BETWEEN) => self.connectives.extend(),
            (_, NOT | IS | NOTNULL | IN | LIKE | ILIKE | SIMILAR | AT | COLLATE | OPERATOR)
            | (_, OVERLAPS) => self.operators.extend(),
            (_, JOIN | UNION | INTERSECT | EXCEPT) => {
                self.relations += 1;
                self.separate();
            }
            (_, FROM) if keyword(previous) == DISTINCT => {}
            (_, FROM | USING) => self.in_from = true,
            (_, SELECT | WHERE | GROUP | ORDER | VALUES | RETURNING | SET) => self.in_from = false,
            (_, WHEN | THEN | ELSE) if self.is_case => self.separate(),
            _ if symbol_precedence(token) > 0 || super::is_word(token, "isnull") => {
                self.operators.extend();
            }
            _ => {}
        }
    }
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, span } in tokens {
        let is_case = keyword(token) == Keyword::CASE && keyword(previous) != Keyword::AS;
        match token {
            _ if is_case || matches!(token, Token::LParen | Token::LBracket) => {
                let is_with_item = matches!(keyword(previous), Keyword::AS | Keyword::MATERIALIZED);
                level.relations += usize::from(is_with_item);
                if *token == Token::LBracket && keyword(previous) != Keyword::ARRAY {
                    level.operators.extend();
                }
                outer.push(std::mem::replace(&mut level, Level { is_case, ..Level::default() }));
            }
            Token::RParen | Token::RBracket => close(&mut level, &mut outer),
            _ if level.is_case && keyword(token) == Keyword::END => close(&mut level, &mut outer),
            Token::SemiColon if outer.is_empty() => level = Level::default(),
            _ => level.count(token, previous),
        }
        let exceeded = if outer.len() > MAX_NESTING {
            format!("Brackets and CASE may nest {MAX_NESTING} deep.")
        } else if level.chain() > MAX_CHAIN {
            format!("An expression may chain {MAX_CHAIN} operators.")
        } else if level.stacked_relations() > MAX_RELATIONS {
            format!("A query may stack {MAX_RELATIONS} joins, set operations and WITH items.")
        } else {
            previous = token;
            continue;
        };
        return Err(located(too_complex().with_detail(exceeded), location(*span)));
    }
    Ok(())
}

fn close(level: &mut Level, outer: &mut Vec<Level>) {
    if let Some(enclosing) = outer.pop() {
        let inner = std::mem::replace(level, enclosing);
        level.inner_chain = level.inner_chain.max(inner.chain());
        level.inner_relations = level.inner_relations.max(inner.stacked_relations());
    }
}

pub(super) fn too_complex() -> SqlError {
    SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex")
}
