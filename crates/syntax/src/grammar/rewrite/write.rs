//! The respellings that INSERT and UPDATE need.

use sqlparser::tokenizer::Token;

use super::{EXPRESSION_MARK, Rewriter};
use crate::Marker;
use crate::grammar::words::{is_any_word, is_word};

impl Rewriter<'_> {
    /// The token before `index`, not counting hints.
    fn before_hints(&self, index: usize) -> &Token {
        let mut before = (0..index).rev().map(|at| self.input.get(at));
        before.find(|token| !matches!(token, Token::Whitespace(_))).unwrap_or(&Token::EOF)
    }

    pub(super) fn follows_insert(&self, into: usize) -> bool {
        is_any_word(self.before_hints(into), &["insert", "upsert"])
    }

    /// Unwraps `INSERT INTO t (VALUES ...)`, which `sqlparser` would take for a list of columns, and
    /// marks the subscripts in a true list.
    pub(super) fn insert_target(&mut self, into: usize) {
        let mut opening = into + 2;
        while *self.input.get(opening) == Token::Period || self.words_at(opening, &["as"]) {
            opening += 2;
        }
        let is_values = self.words_at(opening + 1, &["values"])
            && *self.input.get(opening + 2) == Token::LParen;
        if (is_values || is_any_word(self.input.get(opening + 1), &["with", "table"]))
            && let Some(end) = self.closing(opening)
            && let after = self.input.get(end + 1)
            && (!matches!(after, Token::Word(_)) || is_any_word(after, &["on", "returning"]))
        {
            self.replace(opening..opening + 1, &[]);
            self.plan(end..end + 1, Vec::new());
        } else if self.opens_with_name(opening) {
            let list = self.outside_brackets(opening + 1);
            let begins_item =
                |&at: &usize| at == opening + 1 || *self.input.get(at - 1) == Token::Comma;
            self.mark_subscripts(list.filter(begins_item).collect());
            if is_word(self.before_hints(into), "upsert") {
                self.dynamic_targets(opening);
            }
        }
    }

    /// `sqlparser` has room only for names there, so an expression travels as a marked name.
    pub(super) fn conflict_target(&mut self, first: usize, sql: &str) {
        let (mut start, mut depth) = (first, 0_usize);
        for index in first..self.input.tokens.len() {
            match self.input.get(index) {
                Token::LParen => depth += 1,
                Token::RParen if depth > 0 => depth -= 1,
                end @ (Token::Comma | Token::RParen) if depth == 0 => {
                    if index > start + 1 {
                        let bytes =
                            self.input.ranges[start].start..self.input.ranges[index - 1].end;
                        let marked = Token::make_word(&sql[bytes], Some(EXPRESSION_MARK));
                        self.replace(start..index, &[marked]);
                    }
                    if *end == Token::RParen {
                        return;
                    }
                    start = index + 1;
                }
                token if is_word(token, "conflict") && self.words_at(index - 1, &["on"]) => return,
                _ => {}
            }
        }
    }

    pub(super) fn assignment_targets(&mut self, set: usize) {
        self.in_update = false;
        let token = |index: usize| self.input.get(index);
        let ends_list = |index: usize| {
            is_any_word(token(index), &["from", "where", "returning", "update"])
                && !is_word(token(index - 1), "distinct")
                && *token(index - 1) != Token::Period
        };
        let after_commas = |first: usize| {
            let list = self.outside_brackets(first).take_while(move |&index| !ends_list(index));
            list.filter(move |&index| index == first || *token(index - 1) == Token::Comma)
        };
        let mut targets = Vec::new();
        for start in after_commas(set + 1) {
            match token(start) {
                Token::LParen => targets.extend(after_commas(start + 1)),
                _ => targets.push(start),
            }
        }
        self.mark_subscripts(targets);
    }

    /// Turns each target `a[i]` into a name that ends in a marked call.
    fn mark_subscripts(&mut self, mut targets: Vec<usize>) {
        let token = |index: usize| self.input.get(index);
        targets.retain(|&name| {
            matches!(token(name), Token::Word(_)) && *token(name + 1) == Token::LBracket
        });
        for name in targets {
            let is_bracket =
                |&index: &usize| matches!(self.input.get(index), Token::LBracket | Token::RBracket);
            let brackets = self.outside_brackets(name + 1).take_while(is_bracket);
            if let Some(last) =
                brackets.last().filter(|&last| *self.input.get(last) == Token::RBracket)
            {
                let column = self.input.get(name).clone();
                self.plan(
                    name + 1..name + 2,
                    vec![
                        Token::Period,
                        Marker::Subscripts.token(),
                        Token::LParen,
                        column,
                        Token::LBracket,
                    ],
                );
                self.plan(last..last + 1, vec![Token::RBracket, Token::RParen]);
            }
        }
    }
}
