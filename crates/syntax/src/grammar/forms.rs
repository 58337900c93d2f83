//! The operands with a syntax of their own that `sqlparser` lacks, or reads only in part.

use bennu_types::SqlError;
use sqlparser::ast::{Array, Expr, Ident};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token};

use super::Grammar;
use super::operand::{at_query, call_of};
use super::type_name::eat;
use super::words::{is_any_word, is_word};
use crate::name::located;
use crate::{Marker, location};

type Parsed = Result<Expr, ParserError>;

pub(super) fn variadic(parser: &mut Parser) -> Parsed {
    let name = Ident { span: parser.next_token().span, ..Marker::Variadic.ident() };
    let array = parser.parse_expr()?;
    if parser.peek_token_ref().token == Token::Comma {
        return parser.expected_ref(")", parser.peek_token_ref());
    }
    Ok(call_of(name, vec![array]))
}

/// Each set is one expression. ROLLUP and CUBE are read as calls.
pub(super) fn grouping_sets(parser: &mut Parser) -> Parsed {
    (0..2).for_each(|_| parser.advance_token());
    parser.expect_token(&Token::LParen)?;
    let sets = parser.parse_comma_separated(|parser| Ok(vec![parser.parse_expr()?]))?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::GroupingSets(sets))
}

pub(super) fn array(parser: &mut Parser, named: bool) -> Parsed {
    parser.expect_token(&Token::LBracket)?;
    let elem = match parser.peek_token_ref().token {
        Token::LBracket => parser.parse_comma_separated(|parser| array(parser, false))?,
        Token::RBracket => Vec::new(),
        _ => parser.parse_comma_separated(Parser::parse_expr)?,
    };
    parser.expect_token(&Token::RBracket)?;
    Ok(Expr::Array(Array { elem, named }))
}

/// `SIMILAR pattern ESCAPE character` is another spelling of `FROM pattern FOR character`.
pub(super) fn substring(parser: &mut Parser) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let expr = Box::new(parser.parse_expr()?);
    let special = parser.peek_token_ref().token == Token::Comma;
    let mut after = |word: &str| {
        let is_present =
            if special { parser.consume_token(&Token::Comma) } else { eat(parser, word) };
        is_present.then(|| parser.parse_expr().map(Box::new)).transpose()
    };
    let (substring_from, substring_for) = if let Some(pattern) = after("similar")? {
        match after("escape")? {
            None if !special => return parser.expected_ref("ESCAPE", parser.peek_token_ref()),
            escape => (Some(pattern), escape),
        }
    } else if let Some(length) = after("for")? {
        (after("from")?, Some(length))
    } else {
        (after("from")?, after("for")?)
    };
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Substring { expr, substring_from, substring_for, special, shorthand: false })
}

/// Whether `NEXT VALUE FOR`, `NEXT n VALUES FOR` or `CURRENT VALUE FOR` comes next. Before a
/// locking clause, such words are a column and its label.
pub(super) fn at_sequence_value(parser: &Parser) -> bool {
    let token = |ahead: usize| &parser.peek_nth_token_ref(ahead).token;
    match token(1) {
        Token::Number(..) | Token::Placeholder(_) => {
            is_word(token(0), "next") && is_word(token(2), "values") && is_word(token(3), "for")
        }
        second => {
            is_word(second, "value")
                && is_word(token(2), "for")
                && (*token(4) == Token::Period || !is_any_word(token(3), &["update", "share"]))
        }
    }
}

/// See [`SequenceValue`](crate::SequenceValue).
pub(super) fn sequence_value(parser: &mut Parser) -> Parsed {
    let first = parser.next_token();
    let marker =
        if is_word(&first.token, "next") { Marker::NextValue } else { Marker::CurrentValue };
    let mut count = Vec::new();
    if !eat(parser, "value") {
        count.push(Expr::Value(parser.parse_value()?));
        parser.advance_token();
    }
    parser.advance_token();
    let mut call = call_of(Ident { span: first.span, ..marker.ident() }, count);
    let sequence = parser.parse_object_name(false)?;
    if let Expr::Function(function) = &mut call {
        function.name.0.extend(sequence.0);
    }
    Ok(call)
}

/// Whether commas part the arguments of the call that comes next.
pub(super) fn has_commas(parser: &Parser) -> bool {
    let mut depth = 0;
    for index in parser.index() + 1.. {
        match parser.token_at(index).token {
            Token::Comma if depth == 0 => return true,
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket if depth > 0 => depth -= 1,
            Token::RParen | Token::EOF => break,
            _ => {}
        }
    }
    false
}

/// Whether the first argument of the call that comes next is followed by `VALUE` or a colon.
pub(super) fn has_pairs(parser: &Parser) -> bool {
    let token = |index: usize| &parser.token_at(index).token;
    let mut depth = 0;
    for index in parser.index() + 1.. {
        match token(index) {
            Token::Comma | Token::RParen if depth == 0 => break,
            Token::EOF => break,
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth -= 1,
            Token::Colon if depth == 0 => return true,
            word if depth == 0 && is_word(word, "value") => {
                return matches!(
                    token(index - 1),
                    Token::RParen
                        | Token::Word(_)
                        | Token::SingleQuotedString(_)
                        | Token::Placeholder(_)
                );
            }
            _ => {}
        }
    }
    false
}

/// `JSON_OBJECT(key VALUE value, ... RETURNING type)`, as the function that builds that type.
pub(super) fn json_object(grammar: &Grammar, parser: &mut Parser, span: Span) -> Parsed {
    parser.advance_token();
    let pairs = parser.parse_comma_separated(|parser| {
        let key = parser.parse_expr()?;
        if !eat(parser, "value") {
            parser.expect_token(&Token::Colon)?;
        }
        Ok([key, parser.parse_expr()?])
    })?;
    json_builder(grammar, parser, span, "object", pairs.into_iter().flatten().collect())
}

/// `JSON_ARRAY(value, ... NULL ON NULL RETURNING type)`, in the same way.
pub(super) fn json_array(grammar: &Grammar, parser: &mut Parser, span: Span) -> Parsed {
    parser.advance_token();
    let next = &parser.peek_token_ref().token;
    if *next == Token::RParen || is_word(next, "returning") {
        return json_builder(grammar, parser, span, "array", Vec::new());
    }
    if !at_query(parser) {
        let items = parser.parse_comma_separated(Parser::parse_expr)?;
        if ["null", "on", "null"].iter().all(|word| eat(parser, word)) {
            return json_builder(grammar, parser, span, "array", items);
        }
    }
    let refusal = SqlError::unsupported("JSON_ARRAY without NULL ON NULL");
    Err(grammar.refuse(located(refusal, location(span))))
}

/// Reads what follows the values of a JSON constructor.
fn json_builder(
    grammar: &Grammar,
    parser: &mut Parser,
    span: Span,
    built: &str,
    values: Vec<Expr>,
) -> Parsed {
    let has_type = eat(parser, "returning");
    let is_binary = has_type && eat(parser, "jsonb");
    if has_type && !is_binary && !eat(parser, "json")
        || matches!(parser.peek_token_ref().token, Token::Word(_))
    {
        let feature = format!("this option of JSON_{}", built.to_uppercase());
        return Err(grammar.refuse(located(SqlError::unsupported(feature), location(span))));
    }
    parser.expect_token(&Token::RParen)?;
    let ty = if is_binary { "jsonb" } else { "json" };
    Ok(call_of(Ident::with_span(span, format!("{ty}_build_{built}")), values))
}
