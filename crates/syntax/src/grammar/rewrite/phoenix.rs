//! The respellings of Phoenix's clauses: dynamic columns, `ON DUPLICATE KEY` and DELETE's LIMIT.
//!
//! A dynamic column's definition becomes `CAST(family.name AS type)` inside a marked call.

use std::ops::Range;

use sqlparser::tokenizer::Token;

use super::Rewriter;
use crate::Marker;
use crate::grammar::words::{Reservation, is_any_word, is_word, reservation};

/// Words that can follow a name within an expression, and so begin no type.
#[rustfmt::skip]
const NOT_TYPES: &[&str] = &[
    "at", "between", "char", "character", "escape", "operator", "precision", "value", "varying",
    "without",
];

#[rustfmt::skip]
const OTHER_CLAUSES: &[&str] = &[
    "select", "where", "by", "having", "set", "values", "returning", "window", "with", "table",
];

fn is_name(token: &Token) -> bool {
    matches!(token, Token::Word(word) if reservation(word) == Reservation::Free)
}

impl Rewriter<'_> {
    /// Where the name ends that begins at `start`, with its qualifiers.
    fn name_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        while *self.input.get(end) == Token::Period
            && matches!(self.input.get(end + 1), Token::Word(_))
        {
            end += 2;
        }
        end
    }

    /// Where the type begins, if a name and a type stand at `start`.
    fn defined_type(&self, start: usize) -> Option<usize> {
        let ty = self.name_end(start);
        let (first, second) = (self.input.get(start), self.input.get(ty));
        let is_string_type =
            is_any_word(second, &["char", "character"]) && !is_word(first, "national");
        let is_type = is_name(second) && !is_any_word(second, NOT_TYPES);
        (is_name(first) && (is_type || is_string_type || is_word(second, "binary"))).then_some(ty)
    }

    /// The items of the list in the bracket at `opening`.
    fn items(&self, opening: usize) -> Option<Vec<Range<usize>>> {
        let commas = self.outside_brackets(opening + 1);
        let commas = commas.filter(|&at| *self.input.get(at) == Token::Comma);
        let mut start = opening + 1;
        let item = |end: usize| std::mem::replace(&mut start, end + 1)..end;
        Some(commas.chain([self.closing(opening)?]).map(item).collect())
    }

    fn copied_tokens(&self, range: Range<usize>) -> impl Iterator<Item = Token> {
        range.map(|at| self.input.get(at).clone())
    }

    fn as_cast(&self, item: Range<usize>) -> Option<Vec<Token>> {
        let ty = self.defined_type(item.start)?;
        let mut tokens = vec![Token::make_keyword("CAST"), Token::LParen];
        tokens.extend(self.copied_tokens(item.start..ty).chain([Token::make_keyword("AS")]));
        tokens.extend(self.copied_tokens(ty..item.end).chain([Token::RParen]));
        Some(tokens)
    }

    /// Whether a table's name may begin at `start`.
    fn begins_table(&self, start: usize) -> bool {
        let mut before = (self.statement..start).rev().map(|at| self.input.get(at));
        let mut depth = 0_usize;
        match before.find(|token| **token != Token::LParen) {
            Some(Token::Comma) => {
                before.find_map(|token| {
                    match token {
                        Token::RParen => depth += 1,
                        Token::LParen if depth == 0 => return Some(false),
                        Token::LParen => depth -= 1,
                        _ if depth > 0 => {}
                        _ if is_word(token, "from") => return Some(true),
                        _ if is_any_word(token, OTHER_CLAUSES) => return Some(false),
                        _ => {}
                    }
                    None
                }) == Some(true)
            }
            Some(lead) => {
                is_any_word(lead, &["from", "join", "update"]) && !self.words_at(start, &["stdin"])
            }
            None => false,
        }
    }

    /// Moves the definitions of `t [[AS] alias] (name type, ...)` into the table's name.
    pub(super) fn dynamic_columns(&mut self, start: usize) {
        let end = self.name_end(start);
        let alias = end + usize::from(self.words_at(end, &["as"]));
        let opening = alias + usize::from(is_name(self.input.get(alias)));
        if *self.input.get(opening) != Token::LParen
            || self.defined_type(opening + 1).is_none()
            || !is_name(self.input.get(start))
            || !self.begins_table(start)
        {
            return;
        }
        let Some(items) = self.items(opening) else { return };
        let closing = items.last().map_or(opening, |last| last.end);
        let casts: Option<Vec<_>> = items.into_iter().map(|item| self.as_cast(item)).collect();
        let Some(casts) = casts else { return };
        let mut tokens = vec![Token::Period, Marker::Dynamic.token(), Token::LParen];
        tokens.extend(casts.join(&Token::Comma).into_iter().chain([Token::RParen]));
        tokens.extend(self.copied_tokens(end..opening));
        self.plan(end..closing + 1, tokens);
    }

    /// Turns each `name type` among the columns of an UPSERT into a marked call.
    pub(super) fn dynamic_targets(&mut self, opening: usize) {
        for item in self.items(opening).unwrap_or_default() {
            if let Some(cast) = self.as_cast(item.clone()) {
                let call = [Marker::Dynamic.token(), Token::LParen].into_iter().chain(cast);
                self.plan(item, call.chain([Token::RParen]).collect());
            }
        }
    }

    /// Moves a DELETE's ORDER BY and LIMIT after its RETURNING, which is where `sqlparser` wants them.
    pub(super) fn delete_tail(&mut self, delete: usize) {
        let find = |words: &[&str]| {
            let is_it = |&at: &usize| {
                is_any_word(self.input.get(at), words) && *self.input.get(at - 1) != Token::Period
            };
            self.outside_brackets(delete + 1).find(is_it)
        };
        if let Some(returning) = find(&["returning"])
            && let Some(tail) = find(&["order", "limit"]).filter(|&tail| tail < returning)
            && let Some(last) = self.outside_brackets(returning).last()
        {
            let moved =
                self.copied_tokens(last..last + 1).chain(self.copied_tokens(tail..returning));
            self.plan(last..last + 1, moved.collect());
            self.plan(tail..returning, Vec::new());
        }
    }

    /// Makes an `ON CONFLICT ON CONSTRAINT` of it, with a marker for the constraint.
    pub(super) fn duplicate_key(&mut self, duplicate: usize) {
        let action = duplicate + 2;
        let (marker, words): (_, &[&str]) = match self.input.get(action) {
            word if is_word(word, "ignore") => (Marker::DuplicateKey, &["DO", "NOTHING"]),
            word if is_word(word, "update") => (Marker::DuplicateKey, &["DO", "UPDATE", "SET"]),
            word if is_word(word, "update_only") => (Marker::UpdateOnly, &["DO", "UPDATE", "SET"]),
            _ => return,
        };
        let mut tokens = Vec::from(["CONFLICT", "ON", "CONSTRAINT"].map(Token::make_keyword));
        tokens.push(marker.token());
        tokens.extend(words.iter().copied().map(Token::make_keyword));
        self.replace(duplicate..action + 1, &tokens);
        self.assignment_targets(action);
    }
}
