//! Lexemes as `sqlparser`'s tokens.

use std::ops::Range;

use bennu_types::{Location, Result, SqlError, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{self, Span, Token, TokenWithSpan, Whitespace};

use super::words::{is_any_word, is_keyword};
use super::{limits, rewrite};
use crate::lexer::{Kind, Lexer, Locator, decimal_text, escaped_text, quoted_text, unicode_text};

/// Tokens, and for each the bytes that it stands for. The only whitespace among them is hints.
#[derive(Default)]
pub(crate) struct Tokens {
    pub tokens: Vec<TokenWithSpan>,
    pub ranges: Vec<Range<usize>>,
}

impl Tokens {
    pub(super) fn get(&self, index: usize) -> &Token {
        self.tokens.get(index).map_or(&Token::EOF, |token| &token.token)
    }

    pub(super) fn push(&mut self, token: Token, span: Span, range: Range<usize>) {
        self.tokens.push(TokenWithSpan { token, span });
        self.ranges.push(range);
    }

    fn takes_hint(&self) -> bool {
        self.tokens.last().is_some_and(|last| {
            matches!(last.token, Token::Whitespace(_))
                || is_any_word(&last.token, &["select", "insert", "upsert", "update", "delete"])
        })
    }

    fn unmark_foreign_keywords(&mut self) {
        for index in 0..self.tokens.len() {
            let (previous, next) = (self.get(index.wrapping_sub(1)), self.get(index + 1));
            let foreign = matches!(self.get(index), Token::Word(word)
                if word.keyword != Keyword::NoKeyword && !is_keyword(word, previous, next));
            if let (true, Token::Word(word)) = (foreign, &mut self.tokens[index].token) {
                word.keyword = Keyword::NoKeyword;
            }
        }
    }
}

pub(crate) fn tokenize(sql: &str) -> Result<Tokens> {
    limits::check_size(sql)?;
    let mut tokens = Tokens::default();
    let mut locator = Locator::new(sql);
    for lexeme in Lexer::new(sql) {
        let lexeme = lexeme.map_err(|malformed| malformed.into_error(sql))?;
        if lexeme.kind == Kind::Hint && !tokens.takes_hint() {
            continue;
        }
        let (start, end) = (locator.locate(lexeme.range.start), locator.locate(lexeme.range.end));
        let token =
            token(lexeme.kind, &sql[lexeme.range.clone()]).map_err(|error| error.at(start))?;
        tokens.push(token, Span::new(place(start), place(end)), lexeme.range);
    }
    tokens.unmark_foreign_keywords();
    limits::check(&tokens.tokens)?;
    rewrite::rewrite(tokens, sql)
}

fn place(location: Location) -> tokenizer::Location {
    tokenizer::Location::new(location.line.into(), location.column.into())
}

fn token(kind: Kind, text: &str) -> Result<Token> {
    Ok(match kind {
        Kind::Word => Token::make_word(text, None),
        Kind::QuotedWord => Token::make_word(&quoted_text(text), Some('"')),
        Kind::UnicodeWord => Token::make_word(&unicode_text(&text[2..])?, Some('"')),
        Kind::Integer | Kind::Fraction => Token::Number(text.to_owned(), false),
        Kind::SpelledNumber => Token::Number(decimal_text(text)?, false),
        Kind::String => Token::SingleQuotedString(quoted_text(text).into_owned()),
        Kind::EscapeString => Token::SingleQuotedString(escaped_text(&text[1..])?),
        Kind::UnicodeString => Token::SingleQuotedString(unicode_text(&text[2..])?),
        Kind::DollarString => {
            let tag_length = text[1..].find('$').unwrap_or_default() + 2;
            Token::SingleQuotedString(text[tag_length..text.len() - tag_length].to_owned())
        }
        Kind::NationalString => Token::NationalStringLiteral(quoted_text(&text[1..]).into_owned()),
        Kind::HexString => Token::HexStringLiteral(quoted_text(&text[1..]).into_owned()),
        Kind::BitString => return Err(SqlError::unsupported("a bit string")),
        Kind::Parameter if text[1..].parse::<i32>().is_err() => {
            let message = format!("parameter number too large at or near \"{text}\"");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        Kind::Parameter => Token::Placeholder(text.to_owned()),
        Kind::Operator => operator(text),
        Kind::Punctuation => punctuation(text),
        Kind::Hint => {
            Token::Whitespace(Whitespace::MultiLineComment(text[2..text.len() - 2].into()))
        }
    })
}

fn operator(text: &str) -> Token {
    match text {
        "=" => Token::Eq,
        "<>" | "!=" => Token::Neq,
        "<" => Token::Lt,
        ">" => Token::Gt,
        "<=" => Token::LtEq,
        ">=" => Token::GtEq,
        "+" => Token::Plus,
        "-" => Token::Minus,
        "*" => Token::Mul,
        "/" => Token::Div,
        "%" => Token::Mod,
        "^" => Token::Caret,
        "=>" => Token::RArrow,
        "||" => Token::StringConcat,
        "&" => Token::Ampersand,
        "|" => Token::Pipe,
        "#" => Token::Sharp,
        "<<" => Token::ShiftLeft,
        ">>" => Token::ShiftRight,
        "^@" => Token::CaretAt,
        "~" => Token::Tilde,
        "~*" => Token::TildeAsterisk,
        "!~" => Token::ExclamationMarkTilde,
        "!~*" => Token::ExclamationMarkTildeAsterisk,
        "~~" => Token::DoubleTilde,
        "~~*" => Token::DoubleTildeAsterisk,
        "!~~" => Token::ExclamationMarkDoubleTilde,
        "!~~*" => Token::ExclamationMarkDoubleTildeAsterisk,
        other => Token::CustomBinaryOperator(other.to_owned()),
    }
}

fn punctuation(text: &str) -> Token {
    match text {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "[" => Token::LBracket,
        "]" => Token::RBracket,
        "," => Token::Comma,
        ";" => Token::SemiColon,
        "." => Token::Period,
        ":" => Token::Colon,
        "::" => Token::DoubleColon,
        ":=" => Token::Assignment,
        other => Token::Char(char::from(other.as_bytes()[0])),
    }
}
