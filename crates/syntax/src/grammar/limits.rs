//! Bounds the size of a text before it is parsed, and the depth of a statement's tree before
//! anything recurses over it.
//!
//! The measure of depth may exceed the true one but never falls short of it. Lists add nothing to
//! it, so `IN` and `VALUES` may be as long as the size allows.

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::dialect::symbol_precedence;
use crate::lexer::{Kind, Lexer};
use crate::location;
use crate::name::located;

/// How deep brackets and `CASE` may nest.
pub const MAX_NESTING: usize = 300;
/// How many operators may apply one to the result of another.
pub const MAX_CHAIN: usize = 4000;
/// How many joins, set operations and `WITH` items may be stacked.
pub const MAX_RELATIONS: usize = 1000;

/// How many terms a text may have. A word or a constant is one, and costs about a kilobyte on its
/// way to a plan. The others count by what they cost.
const MAX_TERMS: usize = 2_000_000;
const OPERATOR_TERMS: usize = 2;
const BRACKET_TERMS: usize = 3;
/// For the word that begins a query or a write.
const QUERY_TERMS: usize = 16;
/// How long the hints of a statement may be. Each is compared with each scan.
const MAX_HINT_BYTES: usize = 16 << 10;

/// Takes no memory. What is malformed is left for the tokenizer to report.
pub(super) fn check_size(sql: &str) -> Result<()> {
    if sql.len() <= MAX_TERMS / QUERY_TERMS {
        return Ok(());
    }
    let begins_query = |word: &str| {
        ["select", "values", "table", "update", "delete"]
            .iter()
            .any(|first| word.eq_ignore_ascii_case(first))
    };
    let (mut terms, mut marks) = (0, 0);
    for lexeme in Lexer::new(sql).map_while(Result::ok) {
        match (lexeme.kind, sql.get(lexeme.range).unwrap_or_default()) {
            (Kind::Punctuation, "," | ")" | "]") => marks += 1,
            (Kind::Word, word) if begins_query(word) => terms += QUERY_TERMS,
            (Kind::Punctuation, "(" | "[") => terms += BRACKET_TERMS,
            (Kind::Operator, _) => terms += OPERATOR_TERMS,
            _ => terms += 1,
        }
        // In valid SQL a term accounts for at most one closing bracket and one comma.
        if terms.max(marks / 2) > MAX_TERMS {
            let detail = format!(
                "SQL that is sent at once may have {MAX_TERMS} terms, such as names and constants."
            );
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "statement is too long")
                .with_detail(detail)
                .with_hint("Send it in parts, pass a list as an array, or load rows with COPY."));
        }
    }
    Ok(())
}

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
    let (mut previous, mut hint_bytes) = (&Token::EOF, 0);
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
            Token::SemiColon if outer.is_empty() => (level, hint_bytes) = (Level::default(), 0),
            Token::Whitespace(Whitespace::MultiLineComment(hint)) => hint_bytes += hint.len(),
            _ => level.count(token, previous),
        }
        let exceeded = if outer.len() > MAX_NESTING {
            format!("Brackets and CASE may nest {MAX_NESTING} deep.")
        } else if level.chain() > MAX_CHAIN {
            format!("An expression may chain {MAX_CHAIN} operators.")
        } else if level.stacked_relations() > MAX_RELATIONS {
            format!("A query may stack {MAX_RELATIONS} joins, set operations and WITH items.")
        } else if hint_bytes > MAX_HINT_BYTES {
            format!("The hints of a statement may have {MAX_HINT_BYTES} bytes.")
        } else {
            previous = token;
            continue;
        };
        return Err(located(too_complex(exceeded), location(*span)));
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

pub(super) fn too_complex(detail: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex").with_detail(detail)
}
