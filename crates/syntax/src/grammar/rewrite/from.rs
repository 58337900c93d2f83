//! The respellings that the items of FROM need.

use sqlparser::tokenizer::Token;

use super::Rewriter;
use crate::Marker;
use crate::grammar::words::{is_any_word, is_word};

const STATEMENT_WORDS: &[&str] =
    &["select", "with", "values", "table", "insert", "update", "delete", "merge"];

impl Rewriter<'_> {
    /// Whether a bracket at `opening` is followed by a name, and so holds no statement.
    pub(super) fn opens_with_name(&self, opening: usize) -> bool {
        let first = self.input.get(opening + 1);
        *self.input.get(opening) == Token::LParen
            && matches!(first, Token::Word(_))
            && !is_any_word(first, STATEMENT_WORDS)
    }

    /// Gives an alias to `f() AS (name type)`.
    pub(super) fn column_definitions(&mut self, word: usize) {
        if self.opens_with_name(word + 1) {
            self.replace(word..word + 1, &[Token::make_keyword("AS"), Marker::Unnamed.token()]);
        }
    }

    /// The first call in the bracket tells `ROWS FROM` from a last column that is named `rows`.
    pub(super) fn rows_from(&mut self, start: usize) {
        let previous = self.input.get(start.wrapping_sub(1));
        let may_begin_item = *previous == Token::Comma
            || is_any_word(previous, &["from", "join", "lateral", "using"]);
        let qualifier = 2 * usize::from(*self.input.get(start + 4) == Token::Period);
        if may_begin_item
            && self.opens_with_name(start + 2)
            && *self.input.get(start + 4 + qualifier) == Token::LParen
        {
            self.replace(start..start + 2, &[Marker::RowsFrom.token()]);
        }
    }

    /// Brackets the right side of `a JOIN b CROSS JOIN c ON ...`, which `sqlparser` would end at `b`.
    pub(super) fn nested_join(&mut self, join: usize) {
        let token = |index: usize| self.input.get(index);
        let takes_condition = |join: usize| {
            let before = (0..join).rev().map(token);
            let mut before = before
                .skip_while(|word| is_any_word(word, &["inner", "left", "right", "full", "outer"]));
            !before.next().is_some_and(|word| is_any_word(word, &["cross", "natural"]))
        };
        let later =
            self.outside_brackets(join + 1).take_while(|&index| *token(index) != Token::Comma);
        let mut steps =
            later.filter(|&index| is_any_word(token(index), &["join", "on", "using"])).peekable();
        let is_bare_join =
            |&index: &usize| is_word(token(index), "join") && !takes_condition(index);
        if !takes_condition(join) || !steps.peek().is_some_and(is_bare_join) {
            return;
        }
        let mut open_joins = 1;
        let condition = steps.find(|&index| {
            open_joins +=
                if is_word(token(index), "join") { i32::from(takes_condition(index)) } else { -1 };
            open_joins == 0
        });
        drop(steps);
        if let Some(condition) = condition {
            self.plan(
                condition..condition + 1,
                vec![Token::RParen, self.input.get(condition).clone()],
            );
            self.replace(join..join + 1, &[Token::make_keyword("JOIN"), Token::LParen]);
        }
    }
}
