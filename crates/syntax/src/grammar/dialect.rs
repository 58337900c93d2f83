//! The hooks through which `sqlparser` asks how to read a token.

use std::any::TypeId;
use std::cell::{Cell, RefCell};

use bennu_types::SqlError;
use sqlparser::ast::{DataType, Expr, Ident, ObjectNamePart};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Word};

use super::limits::too_complex;
use super::words::{Reservation, is_word, label_needs_as, reservation};
use super::{infix, operand, type_name};
use crate::Marker;

/// PostgreSQL's levels, loosest first. They are also the values of `sqlparser`'s own dialect.
pub(crate) mod precedence {
    pub const OR: u8 = 10;
    pub const AND: u8 = 20;
    pub const NOT: u8 = 30;
    pub const IS: u8 = 40;
    pub const COMPARISON: u8 = 50;
    pub const LIKE: u8 = 60;
    pub const OTHER: u8 = 70;
    pub const SUM: u8 = 80;
    pub const PRODUCT: u8 = 90;
    pub const POWER: u8 = 100;
    pub const TIME_ZONE: u8 = 110;
    pub const COLLATE: u8 = 120;
    pub const SIGN: u8 = 125;
    pub const CAST: u8 = 140;
}

/// How often, on average, the parser may return to a token before the text is refused.
const VISITS_PER_TOKEN: usize = 64;

/// The dialect, and what it learns during one parse.
#[derive(Debug)]
pub(crate) struct Grammar {
    /// The furthest token reached. Backtracking hides it, and it is where the fault is.
    furthest: Cell<usize>,
    work_left: Cell<usize>,
    /// An error that `ParserError` cannot carry.
    refusal: RefCell<Option<SqlError>>,
}

impl Grammar {
    pub fn new(token_count: usize) -> Self {
        let work_left = Cell::new((token_count + 1) * VISITS_PER_TOKEN);
        Grammar { furthest: Cell::new(0), work_left, refusal: RefCell::new(None) }
    }

    pub fn furthest(&self) -> usize {
        self.furthest.get()
    }

    /// What `error` stands for, unless it is a plain syntax error.
    pub fn refusal(&self, error: &ParserError) -> Option<SqlError> {
        self.refusal.take().or_else(|| {
            (*error == ParserError::RecursionLimitExceeded).then(|| {
                too_complex("Its forms nest so that their operands would be read too often.")
            })
        })
    }

    /// Ends the parse with the one error that `sqlparser` does not answer by backtracking.
    pub(super) fn refuse(&self, error: SqlError) -> ParserError {
        self.refusal.replace(Some(error));
        ParserError::RecursionLimitExceeded
    }

    pub(super) fn spend(&self, work: usize) -> Result<(), ParserError> {
        let left = self.work_left.get().checked_sub(work);
        self.work_left.set(left.ok_or(ParserError::RecursionLimitExceeded)?);
        Ok(())
    }

    fn reach(&self, parser: &Parser) {
        self.furthest.set(self.furthest.get().max(parser.index()));
    }
}

pub(super) fn symbol_precedence(token: &Token) -> u8 {
    use Token::*;
    match token {
        Eq | Neq | Lt | LtEq | Gt | GtEq => precedence::COMPARISON,
        Plus | Minus => precedence::SUM,
        Mul | Div | Mod => precedence::PRODUCT,
        Caret => precedence::POWER,
        DoubleColon => precedence::CAST,
        StringConcat | Ampersand | Pipe | Sharp | ShiftLeft | ShiftRight | CaretAt => {
            precedence::OTHER
        }
        Tilde | TildeAsterisk | ExclamationMarkTilde | ExclamationMarkTildeAsterisk => {
            precedence::OTHER
        }
        DoubleTilde | DoubleTildeAsterisk | CustomBinaryOperator(_) => precedence::OTHER,
        ExclamationMarkDoubleTilde | ExclamationMarkDoubleTildeAsterisk => precedence::OTHER,
        _ => 0,
    }
}

fn infix_precedence(parser: &Parser) -> u8 {
    use Keyword::*;
    let keyword = |ahead| match &parser.peek_nth_token_ref(ahead).token {
        Token::Word(word) => word.keyword,
        _ => NoKeyword,
    };
    match keyword(0) {
        NoKeyword => symbol_precedence(&parser.peek_token_ref().token),
        OR => precedence::OR,
        AND => precedence::AND,
        IS | NOTNULL => precedence::IS,
        BETWEEN | IN | LIKE | ILIKE | OVERLAPS => precedence::LIKE,
        SIMILAR if keyword(1) == TO => precedence::LIKE,
        NOT if matches!(keyword(1), BETWEEN | IN | LIKE | ILIKE | SIMILAR) => precedence::LIKE,
        OPERATOR => precedence::OTHER,
        AT if keyword(1) == TIME || is_word(&parser.peek_nth_token_ref(1).token, "local") => {
            precedence::TIME_ZONE
        }
        COLLATE => precedence::COLLATE,
        _ => 0,
    }
}

fn current_word_is(parser: &Parser, test: impl FnOnce(&Word) -> bool) -> bool {
    matches!(&parser.get_current_token().token, Token::Word(word) if test(word))
}

/// Turns on optional syntax that PostgreSQL has.
macro_rules! enable {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool { true })*
    };
}

impl Dialect for Grammar {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_part(character)
    }

    fn prec_value(&self, level: Precedence) -> u8 {
        match level {
            // The bounds of a slice are whole expressions.
            Precedence::Colon => 0,
            _ => PostgreSqlDialect {}.prec_value(level),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.reach(parser);
        Some(Ok(infix_precedence(parser)))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.reach(parser);
        Some(self.spend(1).and_then(|()| operand::operand(self, parser)))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        _: u8,
    ) -> Option<Result<Expr, ParserError>> {
        infix::infix(self, parser, left)
    }

    fn parse_data_type(&self, parser: &mut Parser) -> Option<Result<DataType, ParserError>> {
        Some(type_name::type_name(parser))
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        current_word_is(parser, |word| !label_needs_as(word))
    }

    fn is_table_factor(&self, _: &Keyword, parser: &mut Parser) -> bool {
        let is_call = parser.peek_token_ref().token == Token::LParen;
        current_word_is(parser, |word| match reservation(word) {
            Reservation::Free => true,
            _ if operand::names_bare_function(word) => true,
            Reservation::FunctionOnly => is_call,
            Reservation::Reserved => false,
        })
    }

    fn is_table_factor_alias(
        &self,
        explicit: bool,
        keyword: &Keyword,
        parser: &mut Parser,
    ) -> bool {
        (explicit || *keyword != Keyword::SET)
            && current_word_is(parser, |word| reservation(word) == Reservation::Free)
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn is_identifier_generating_function_name(&self, name: &Ident, _: &[ObjectNamePart]) -> bool {
        matches!(Marker::of(name), Some(Marker::Subscripts | Marker::Dynamic))
    }

    enable!(
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_comment_optimizer_hint,
        supports_comparison_in_between_low_bound,
        supports_cte_materialization,
        supports_empty_projections,
        supports_filter_during_aggregation,
        supports_insert_table_alias,
        supports_named_fn_args_with_assignment_operator,
        supports_notnull_operator,
        supports_order_by_using_operator,
        supports_select_wildcard_with_alias,
        supports_table_inheritance_markers,
        supports_table_versioning,
    );
}
