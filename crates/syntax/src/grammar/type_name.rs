//! The syntax of type names.
//!
//! Every type leaves here as a `Custom` one under its name in `pg_type`, with its modifiers as
//! text, for [`data_type`](crate::data_type) to look up.

use sqlparser::ast::{ArrayElemTypeDef, DataType, Ident, ObjectName, TypeModifier, TypedString};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Word};

use super::words::{Reservation, is_word, reservation, with_folded};

type Parsed<T> = Result<T, ParserError>;

pub(super) fn type_name(parser: &mut Parser) -> Parsed<DataType> {
    let mut ty = element_type(parser, Some("1"))?;
    let mut is_array = eat(parser, "array");
    while parser.consume_token(&Token::LBracket) {
        if !parser.consume_token(&Token::RBracket) {
            parser.parse_literal_uint()?;
            parser.expect_token(&Token::RBracket)?;
        }
        is_array = true;
    }
    if is_array {
        ty = DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(ty), None));
    }
    Ok(ty)
}

/// The type before a string, where a bare `char` has no length.
pub(super) fn literal_type_name(parser: &mut Parser) -> Parsed<DataType> {
    element_type(parser, None)
}

/// Whether a type's name that begins with the word may go on.
#[rustfmt::skip]
pub(super) fn may_span_tokens(word: &Word) -> bool {
    with_folded(word, |folded| matches!(folded,
        b"char" | b"character" | b"dec" | b"decimal" | b"double" | b"float"
        | b"interval" | b"national" | b"nchar" | b"numeric" | b"pg_catalog" | b"time"
        | b"timestamp" | b"timestamptz" | b"varchar"
    ))
}

pub(super) fn eat(parser: &mut Parser, word: &str) -> bool {
    let found = is_word(&parser.peek_token_ref().token, word);
    if found {
        parser.advance_token();
    }
    found
}

fn element_type(parser: &mut Parser, default_length: Option<&str>) -> Parsed<DataType> {
    let next = parser.peek_token();
    let word = match &next.token {
        Token::Word(word) if reservation(word) != Reservation::Reserved => word,
        _ => return parser.expected("a type", next),
    };
    parser.advance_token();
    let spelled =
        if word.quote_style.is_none() { word.value.to_ascii_lowercase() } else { String::new() };
    let (name, modifiers) = match spelled.as_str() {
        "int" | "integer" => ("int4", Vec::new()),
        "smallint" => ("int2", Vec::new()),
        "bigint" => ("int8", Vec::new()),
        "boolean" => ("bool", Vec::new()),
        "real" => ("float4", Vec::new()),
        "double" if eat(parser, "precision") => ("float8", Vec::new()),
        "dec" | "decimal" => ("numeric", modifiers(parser)?),
        "national" | "nchar" | "char" | "character" => {
            if spelled == "national" && !eat(parser, "character") && !eat(parser, "char") {
                return parser.expected_ref("CHARACTER", parser.peek_token_ref());
            }
            match (eat(parser, "varying"), modifiers(parser)?) {
                (true, length) => ("varchar", length),
                (false, length) if length.is_empty() => {
                    ("bpchar", default_length.into_iter().map(String::from).collect())
                }
                (false, length) => ("bpchar", length),
            }
        }
        "bit" if eat(parser, "varying") => ("varbit", modifiers(parser)?),
        "time" | "timestamp" => {
            let precision = modifiers(parser)?;
            match (spelled.as_str(), time_zone(parser)) {
                ("time", false) => ("time", precision),
                ("time", true) => ("timetz", precision),
                (_, false) => ("timestamp", precision),
                (_, true) => ("timestamptz", precision),
            }
        }
        "interval" => ("interval", interval_restriction(parser)?),
        _ => {
            parser.prev_token();
            let name = parser.parse_object_name(false)?;
            return Ok(named(name, modifiers(parser)?));
        }
    };
    Ok(named(ObjectName::from(Ident::with_span(next.span, name)), modifiers))
}

fn named(name: ObjectName, modifiers: Vec<String>) -> DataType {
    DataType::Custom(
        name,
        modifiers.into_iter().map(|text| TypeModifier::Number(text, false)).collect(),
    )
}

fn time_zone(parser: &mut Parser) -> bool {
    let word_at = |ahead, word| is_word(&parser.peek_nth_token_ref(ahead).token, word);
    let with = word_at(0, "with");
    let present = (with || word_at(0, "without")) && word_at(1, "time") && word_at(2, "zone");
    if present {
        (0..3).for_each(|_| parser.advance_token());
    }
    present && with
}

/// `interval '1' day`, after its first word.
pub(super) fn interval_literal(parser: &mut Parser, name: Ident) -> Parsed<TypedString> {
    let value = parser.parse_value()?;
    let name = ObjectName::from(Ident::with_span(name.span, "interval"));
    Ok(TypedString {
        data_type: named(name, interval_fields(parser)?),
        value,
        uses_odbc_syntax: false,
    })
}

fn interval_restriction(parser: &mut Parser) -> Parsed<Vec<String>> {
    let precision = modifiers(parser)?;
    if precision.is_empty() { interval_fields(parser) } else { Ok(precision) }
}

fn interval_fields(parser: &mut Parser) -> Parsed<Vec<String>> {
    let groups: [&[&str]; 2] = [&["year", "month"], &["day", "hour", "minute", "second"]];
    let Some((group, first)) = groups
        .into_iter()
        .find_map(|group| Some((group, group.iter().position(|field| eat(parser, field))?)))
    else {
        return Ok(Vec::new());
    };
    let (mut words, later) = (vec![group[first].to_owned()], &group[first + 1..]);
    if !later.is_empty() && eat(parser, "to") {
        match later.iter().find(|field| eat(parser, field)) {
            Some(last) => words.push((*last).to_owned()),
            None => return parser.expected_ref("a later field", parser.peek_token_ref()),
        }
    }
    if words.last().is_some_and(|last| last == "second") {
        words.extend(modifiers(parser)?);
    }
    Ok(words)
}

fn modifiers(parser: &mut Parser) -> Parsed<Vec<String>> {
    if !parser.consume_token(&Token::LParen) {
        return Ok(Vec::new());
    }
    let values = parser.parse_comma_separated(|parser| {
        let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
        let next = parser.next_token();
        match &next.token {
            Token::Number(digits, _) => Ok(format!("{sign}{digits}")),
            _ => parser.expected("a number", next),
        }
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(values)
}
