//! What may begin an expression. The forms with a syntax of their own are left to `sqlparser`.

use std::ops::ControlFlow;

use bennu_types::SqlError;
use sqlparser::ast::{
    AccessExpr, CastKind, FunctionArg, FunctionArgExpr, FunctionArgumentList, Ident,
};
use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArguments, ObjectName, TypedString, UnaryOperator,
    visit_expressions_mut,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, Word};

use super::forms::{
    array, at_sequence_value, grouping_sets, has_commas, has_pairs, json_array, json_object,
    sequence_value, substring, variadic,
};
use super::infix::operator_name;
use super::type_name::{interval_literal, literal_type_name, may_span_tokens};
use super::words::{Reservation, is_any_word, is_word, reservation, with_folded};
use super::{Grammar, precedence};
use crate::location;
use crate::name::located;

type Parsed<T = Expr> = Result<T, ParserError>;

pub(super) fn operand(grammar: &Grammar, parser: &mut Parser) -> Parsed {
    let next = parser.peek_token_ref();
    let (op, binding) = match &next.token {
        Token::Number(..)
        | Token::SingleQuotedString(_)
        | Token::NationalStringLiteral(_)
        | Token::HexStringLiteral(_)
        | Token::Placeholder(_) => return parser.parse_value().map(Expr::Value),
        Token::Word(word) => {
            let (word, span) = (word.clone(), next.span);
            return word_operand(grammar, parser, word, span);
        }

        Token::LParen => return bracketed(parser),
        Token::Minus => (UnaryOperator::Minus, precedence::SIGN),
        Token::Plus => (UnaryOperator::Plus, precedence::SIGN),
        Token::Tilde => (UnaryOperator::BitwiseNot, precedence::OTHER),
        Token::CustomBinaryOperator(symbol) => match symbol.as_str() {
            "@" => (UnaryOperator::PGAbs, precedence::OTHER),
            "|/" => (UnaryOperator::PGSquareRoot, precedence::OTHER),
            "||/" => (UnaryOperator::PGCubeRoot, precedence::OTHER),
            _ => return parser.expected_ref("an expression", next),
        },
        _ => return parser.expected_ref("an expression", next),
    };
    parser.advance_token();
    Ok(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(binding)?) })
}

fn word_operand(grammar: &Grammar, parser: &mut Parser, word: Word, span: Span) -> Parsed {
    let following = &parser.peek_nth_token_ref(1).token;
    let is_call = *following == Token::LParen;
    let before_string = matches!(following, Token::SingleQuotedString(_));
    match word.keyword {
        Keyword::NULL | Keyword::TRUE | Keyword::FALSE => {
            return parser.parse_value().map(Expr::Value);
        }

        Keyword::VALUES if is_call => {
            return parser.expected_ref("an expression", parser.peek_nth_token_ref(1));
        }
        Keyword::VARIADIC => return variadic(parser),
        Keyword::NEXT | Keyword::CURRENT if at_sequence_value(parser) => {
            return sequence_value(parser);
        }
        Keyword::GROUPING if is_word(following, "sets") => return grouping_sets(parser),
        _ => {}
    }
    if !(word.keyword == Keyword::INTERVAL && before_string)
        && reservation(&word) == Reservation::Free
        && (before_string || may_span_tokens(&word))
        && let Some(literal) = parser.maybe_parse(typed_string)?
    {
        return Ok(literal);
    }
    parser.advance_token();
    match word.keyword {
        Keyword::NOT => Ok(match parser.parse_subexpr(precedence::NOT)? {
            Expr::Exists { subquery, negated: false } => Expr::Exists { subquery, negated: true },
            other => Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(other) },
        }),
        Keyword::CASE => parser.parse_case_expr(),
        Keyword::CAST => parser.parse_cast_expr(CastKind::Cast),
        Keyword::EXISTS => parser.parse_exists_expr(false),
        Keyword::EXTRACT => parser.parse_extract_expr(),
        Keyword::OVERLAY if !has_commas(parser) => parser.parse_overlay_expr(),
        Keyword::POSITION => parser.parse_position_expr(word.into_ident(span)),
        Keyword::TRIM => parser.parse_trim_expr(),
        Keyword::INTERVAL if before_string => {
            interval_literal(parser, word.into_ident(span)).map(Expr::TypedString)
        }
        Keyword::SUBSTRING => substring(parser),
        Keyword::ARRAY if is_call => {
            parser.advance_token();
            if !at_query(parser) && parser.peek_token_ref().token != Token::LParen {
                return parser.expected_ref("a query", parser.peek_token_ref());
            }
            let query = parser.parse_query()?;
            parser.expect_token(&Token::RParen)?;
            Ok(call(word.into_ident(span), FunctionArguments::Subquery(query)))
        }
        Keyword::ARRAY => array(parser, true),
        Keyword::OPERATOR => {
            let op = match operator_name(parser)?.join(".").trim_start_matches("pg_catalog.") {
                "-" => UnaryOperator::Minus,
                "+" => UnaryOperator::Plus,
                "~" => UnaryOperator::BitwiseNot,
                "@" => UnaryOperator::PGAbs,
                _ => {
                    return Err(grammar.refuse(located(
                        SqlError::unsupported("this prefix operator"),
                        location(span),
                    )));
                }
            };
            Ok(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(precedence::OTHER)?) })
        }
        Keyword::ROW if is_call => {
            parser.advance_token();
            let fields = parser.parse_comma_separated0(Parser::parse_expr, Token::RParen)?;
            parser.expect_token(&Token::RParen)?;
            Ok(Expr::Tuple(fields))
        }
        _ if is_call && with_folded(&word, |name| name == b"json_object") && has_pairs(parser) => {
            json_object(grammar, parser, span)
        }
        _ if is_call && with_folded(&word, |name| name == b"json_array") => {
            json_array(grammar, parser, span)
        }
        Keyword::DEFAULT => Ok(Expr::Identifier(word.into_ident(span))),
        // With empty brackets they are Phoenix's, and whole instants.
        Keyword::CURRENT_DATE | Keyword::CURRENT_TIME
            if parser.consume_tokens(&[Token::LParen, Token::RParen]) =>
        {
            Ok(call_of(Ident::with_span(span, "now"), Vec::new()))
        }
        _ if names_bare_function(&word) && !is_call => {
            Ok(call(word.into_ident(span), FunctionArguments::None))
        }
        Keyword::CURRENT_TIME
        | Keyword::CURRENT_TIMESTAMP
        | Keyword::LOCALTIME
        | Keyword::LOCALTIMESTAMP => {
            parser.parse_time_functions(ObjectName::from(word.into_ident(span)))
        }
        _ => match reservation(&word) {
            Reservation::Free => name_or_call(parser, word.into_ident(span)),
            Reservation::FunctionOnly if is_call => name_or_call(parser, word.into_ident(span)),
            Reservation::FunctionOnly => parser.expected_ref("(", parser.peek_token_ref()),
            Reservation::Reserved => {
                parser.expected_ref("an expression", parser.get_current_token())
            }
        },
    }
}

/// Whether the name is that of a function that is called without brackets, as `current_date` is.
pub fn is_bare_function(name: &Ident) -> bool {
    let (value, quote_style) = (name.value.clone(), name.quote_style);
    names_bare_function(&Word { value, quote_style, keyword: Keyword::NoKeyword })
}

#[rustfmt::skip]
pub(super) fn names_bare_function(word: &Word) -> bool {
    with_folded(word, |folded| matches!(folded,
        b"current_catalog" | b"current_date" | b"current_role" | b"current_schema" | b"current_time"
        | b"current_timestamp" | b"current_user" | b"localtime" | b"localtimestamp"
        | b"session_user" | b"system_user" | b"user"
    ))
}

pub(super) fn call_of(name: Ident, arguments: Vec<Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it))).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    call(name, FunctionArguments::List(list))
}

fn call(name: Ident, args: FunctionArguments) -> Expr {
    Expr::Function(Function {
        name: ObjectName::from(name),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args,
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

fn name_or_call(parser: &mut Parser, first: Ident) -> Parsed {
    let mut more = 0;
    while parser.token_at(parser.index() + 2 * more).token == Token::Period
        && matches!(parser.token_at(parser.index() + 2 * more + 1).token, Token::Word(_))
    {
        more += 1;
    }
    if parser.token_at(parser.index() + 2 * more).token != Token::LParen {
        return Ok(Expr::Identifier(first));
    }
    let mut parts = vec![first];
    while parser.consume_token(&Token::Period) {
        parts.push(parser.parse_identifier()?);
    }
    parser.parse_function(ObjectName::from(parts))
}

fn typed_string(parser: &mut Parser) -> Parsed {
    let data_type = literal_type_name(parser)?;
    if !matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
        return parser.expected_ref("a string", parser.peek_token_ref());
    }
    let value = parser.parse_value()?;
    Ok(Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false }))
}

fn bracketed(parser: &mut Parser) -> Parsed {
    let previous = &parser.token_at(parser.index().wrapping_sub(1)).token;
    let may_be_group = matches!(previous, Token::Comma | Token::LParen) || is_word(previous, "by");
    parser.expect_token(&Token::LParen)?;
    let mut inside = if at_query(parser) {
        Expr::Subquery(parser.parse_query()?)
    } else if may_be_group && parser.peek_token_ref().token == Token::RParen {
        // The empty grouping set.
        Expr::Rollup(Vec::new())
    } else {
        match <[Expr; 1]>::try_from(parser.parse_comma_separated(Parser::parse_expr)?) {
            Ok([only]) => Expr::Nested(Box::new(only)),
            Err(fields) => Expr::Tuple(fields),
        }
    };
    parser.expect_token(&Token::RParen)?;
    if !leads_to_star(parser) {
        return Ok(inside);
    }
    let mut access_chain = Vec::new();
    while !parser.consume_tokens(&[Token::Period, Token::Mul]) {
        match parser.consume_token(&Token::Period) {
            true => {
                access_chain.push(AccessExpr::Dot(Expr::Identifier(parser.parse_identifier()?)))
            }
            false if parser.peek_token_ref().token == Token::LBracket => {
                parser.parse_multi_dim_subscript(&mut access_chain)?
            }
            false => return parser.expected_ref(".", parser.peek_token_ref()),
        }
    }
    if !access_chain.is_empty() {
        let field = Expr::CompoundFieldAccess { root: Box::new(inside), access_chain };
        inside = Expr::Nested(Box::new(field));
    }
    let all = AccessExpr::Dot(Expr::Wildcard(parser.get_current_token().clone().into()));
    Ok(Expr::CompoundFieldAccess { root: Box::new(inside), access_chain: vec![all] })
}

/// Whether `.*` comes next, perhaps after fields and subscripts.
fn leads_to_star(parser: &Parser) -> bool {
    let token = |index: usize| &parser.token_at(index).token;
    let (mut index, mut depth) = (parser.index(), 0);
    loop {
        match (token(index), token(index + 1)) {
            (Token::EOF, _) => return false,
            (Token::LBracket, _) => depth += 1,
            (Token::RBracket, _) if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            (Token::Period, Token::Word(_)) => index += 1,
            next => return next == (&Token::Period, &Token::Mul),
        }
        index += 1;
    }
}

/// Whether a query comes next, rather than an expression that begins with a subquery.
pub(super) fn at_query(parser: &Parser) -> bool {
    let token = |index: usize| &parser.token_at(index).token;
    let start = parser.index();
    let first_word = (start..).find(|&index| *token(index) != Token::LParen).unwrap_or(start);
    let is_values = is_word(token(first_word), "values") && *token(first_word + 1) == Token::LParen;
    if !is_values && !is_any_word(token(first_word), &["select", "with", "table"]) {
        return false;
    }
    let mut depth = first_word - start;
    let mut index = first_word;
    while depth > 0 {
        match token(index) {
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::EOF => return false,
            _ => {}
        }
        index += 1;
    }
    let continuations =
        ["union", "intersect", "except", "order", "limit", "offset", "fetch", "for"];
    first_word == start || is_any_word(token(index), &continuations)
}

/// `BETWEEN SYMMETRIC`, as a test of the bounds in both orders.
pub(super) fn between_symmetric(
    grammar: &Grammar,
    parser: &mut Parser,
    tested: &Expr,
    negated: bool,
) -> Parsed {
    (0..2 + usize::from(negated)).for_each(|_| parser.advance_token());
    let mut forwards = parser.parse_between(tested.clone(), negated)?;
    // A literal without a place is never lifted, which keeps its two copies equal.
    let mut size = 0;
    let _ = visit_expressions_mut(&mut forwards, |expr| {
        size += 1;
        if let Expr::Value(value) | Expr::TypedString(TypedString { value, .. }) = expr {
            value.span = Span::empty();
        }
        ControlFlow::<()>::Continue(())
    });
    grammar.spend(size)?;
    let mut backwards = forwards.clone();
    if let Expr::Between { low, high, .. } = &mut backwards {
        std::mem::swap(low, high);
    }
    let op = if negated { BinaryOperator::And } else { BinaryOperator::Or };
    Ok(Expr::Nested(Box::new(Expr::BinaryOp {
        left: Box::new(forwards),
        op,
        right: Box::new(backwards),
    })))
}
