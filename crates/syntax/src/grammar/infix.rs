//! The forms that follow an operand and that `sqlparser` lacks, or reads only in part.

use sqlparser::ast::{BinaryOperator, Expr, Ident, JsonKeyUniqueness, JsonPredicateType};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::Grammar;
use super::dialect::symbol_precedence;
use super::operand::{at_query, between_symmetric, call_of};
use super::type_name::eat;
use super::words::{is_any_word, is_word};

type Parsed<T = Expr> = Result<T, ParserError>;

/// `None` leaves the operator to `sqlparser`.
pub(super) fn infix(grammar: &Grammar, parser: &mut Parser, left: &Expr) -> Option<Parsed> {
    let token = |ahead: usize| &parser.peek_nth_token_ref(ahead).token;
    let negated = is_word(token(0), "not");
    let word_at = |ahead: usize, word| is_word(token(usize::from(negated) + ahead), word);
    if word_at(0, "between") && word_at(1, "symmetric") {
        return Some(between_symmetric(grammar, parser, left, negated));
    } else if word_at(0, "is") && word_at(1 + usize::from(word_at(1, "not")), "json") {
        return Some(json_test(parser, left));
    } else if word_at(0, "at") && word_at(1, "local") {
        parser.advance_token();
        let name = Ident::with_span(parser.next_token().span, "timezone");
        return Some(Ok(call_of(name, vec![left.clone()])));
    }
    let operator_length = match token(0) {
        _ if word_at(0, "like") || word_at(0, "ilike") => 1 + usize::from(negated),
        _ if word_at(0, "operator") => 4 + 2 * usize::from(*token(3) == Token::Period),
        symbol if symbol_precedence(symbol) > 0 && *symbol != Token::DoubleColon => 1,
        _ => return None,
    };
    is_any_word(token(operator_length), &["any", "some", "all"]).then(|| quantified(parser, left))
}

/// The parts of the name after `OPERATOR`, the last of which is the symbol.
pub(super) fn operator_name(parser: &mut Parser) -> Parsed<Vec<String>> {
    parser.expect_token(&Token::LParen)?;
    let mut parts = Vec::new();
    while matches!(parser.peek_token_ref().token, Token::Word(_)) {
        parts.push(crate::identifier(&parser.parse_identifier()?));
        parser.expect_token(&Token::Period)?;
    }
    let symbol = parser.next_token();
    if symbol_precedence(&symbol.token) == 0 {
        return parser.expected("an operator", symbol);
    }
    parts.push(symbol.token.to_string());
    parser.expect_token(&Token::RParen)?;
    Ok(parts)
}

/// Any operator may stand before ANY and ALL. LIKE and ILIKE become their symbols.
fn quantified(parser: &mut Parser, left: &Expr) -> Parsed {
    let not = if eat(parser, "not") { "!" } else { "" };
    let compare_op = match parser.next_token().token {
        word if is_word(&word, "operator") => {
            BinaryOperator::PGCustomBinaryOperator(operator_name(parser)?)
        }
        word if is_word(&word, "like") => BinaryOperator::Custom(format!("{not}~~")),
        word if is_word(&word, "ilike") => BinaryOperator::Custom(format!("{not}~~*")),
        Token::Eq => BinaryOperator::Eq,
        symbol => BinaryOperator::Custom(symbol.to_string()),
    };
    let quantifier = parser.next_token().token;
    parser.expect_token(&Token::LParen)?;
    let right = if at_query(parser) {
        Expr::Subquery(parser.parse_query()?)
    } else {
        parser.parse_expr()?
    };
    parser.expect_token(&Token::RParen)?;
    let (left, right) = (Box::new(left.clone()), Box::new(right));
    Ok(match is_word(&quantifier, "all") {
        true => Expr::AllOp { left, compare_op, right },
        false => Expr::AnyOp { left, compare_op, right, is_some: is_word(&quantifier, "some") },
    })
}

fn json_test(parser: &mut Parser, tested: &Expr) -> Parsed {
    parser.advance_token();
    let negated = eat(parser, "not");
    parser.advance_token();
    let kinds = [
        ("value", JsonPredicateType::Value),
        ("scalar", JsonPredicateType::Scalar),
        ("array", JsonPredicateType::Array),
        ("object", JsonPredicateType::Object),
    ];
    let kind = kinds.into_iter().find(|(word, _)| eat(parser, word)).map(|(_, kind)| kind);
    let mut unique_keys = None;
    if is_word(&parser.peek_nth_token_ref(1).token, "unique") {
        let rules = [
            ("with", JsonKeyUniqueness::WithUniqueKeys),
            ("without", JsonKeyUniqueness::WithoutUniqueKeys),
        ];
        unique_keys = rules.into_iter().find(|(word, _)| eat(parser, word)).map(|(_, rule)| rule);
    }
    if unique_keys.is_some() {
        parser.advance_token();
        eat(parser, "keys");
    }
    Ok(Expr::IsJson { expr: Box::new(tested.clone()), kind, unique_keys, negated })
}
