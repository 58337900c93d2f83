//! The respellings of Phoenix's clauses: dynamic columns, AS OF, UPSERT and DELETE's LIMIT.
//!
//! A dynamic column's definition becomes `CAST(family.name AS type)` inside a marked call.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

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

/// Words that can follow an item of FROM, and be no part of the time of its AS OF.
#[rustfmt::skip]
const AFTER_TABLE: &[&str] = &[
    "cross", "except", "fetch", "for", "full", "group", "having", "inner", "intersect", "join",
    "left", "limit", "natural", "offset", "on", "order", "returning", "right", "union", "using",
    "where", "window", "with",
];

const AS_OF: [&str; 4] = ["for", "system_time", "as", "of"];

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

    /// The tokens of the statement before `end`, backwards, as far as no other bracket holds them.
    fn preceding(&self, end: usize) -> impl Iterator<Item = &Token> {
        let mut depth = 0_usize;
        let depths = (self.statement..end).rev().map_while(move |at| {
            match self.input.get(at) {
                Token::RParen => depth += 1,
                Token::LParen => depth = depth.checked_sub(1)?,
                _ => {}
            }
            Some((self.input.get(at), depth))
        });
        depths.filter_map(|(token, depth)| (depth == 0).then_some(token))
    }

    /// Whether a table's name may begin at `start`.
    fn begins_table(&self, start: usize) -> bool {
        let is_lead =
            |&at: &usize| *self.input.get(at) != Token::LParen && !self.words_at(at, &["only"]);
        let Some(at) = (self.statement..start).rev().find(is_lead) else { return false };
        let lead = self.input.get(at);
        if *lead == Token::Comma || is_word(lead, "using") {
            let is_clause = |it: &&Token| is_word(it, "from") || is_any_word(it, OTHER_CLAUSES);
            return self.preceding(at).find(is_clause).is_some_and(|it| is_word(it, "from"));
        }
        is_any_word(lead, &["from", "join", "update"]) && !self.words_at(start, &["stdin"])
    }

    fn at_definitions(&self, opening: usize) -> bool {
        *self.input.get(opening) == Token::LParen && self.defined_type(opening + 1).is_some()
    }

    /// What the definitions in the bracket at `opening` add to a table's name, and where they end.
    fn definitions(&self, opening: usize) -> Option<(Vec<Token>, usize)> {
        let items = self.at_definitions(opening).then(|| self.items(opening))??;
        let end = items.last()?.end + 1;
        let casts: Vec<_> = items.into_iter().map(|it| self.as_cast(it)).collect::<Option<_>>()?;
        let mut tokens = vec![Token::Period, Marker::Dynamic.token(), Token::LParen];
        tokens.extend(casts.join(&Token::Comma).into_iter().chain([Token::RParen]));
        Some((tokens, end))
    }

    /// Where the `[AS] alias` ends that may begin at `start`.
    fn alias_end(&self, start: usize) -> usize {
        let alias = start + usize::from(self.words_at(start, &["as"]));
        alias + usize::from(is_name(self.input.get(alias)))
    }

    /// The last token of the time that begins at `first`, or of an alias after it.
    fn last_of_time(&self, first: usize) -> Option<usize> {
        let token = |at: usize| self.input.get(at);
        let goes_on = |&at: &usize| {
            let is_part = *token(at - 1) == Token::Period
                || self.words_at(at, &["with", "time"])
                || is_any_word(token(at), &["left", "right"]) && *token(at + 1) == Token::LParen;
            let ends = *token(at) == Token::Comma || is_any_word(token(at), AFTER_TABLE);
            (is_part || !ends) && !self.at_definitions(at)
        };
        self.outside_brackets(first).take_while(goes_on).last()
    }

    /// Dynamic columns, a time and an alias may follow a table's name in any order. This moves the
    /// first into the name, and puts the others in the order that `sqlparser` wants.
    pub(super) fn table_extras(&mut self, start: usize) {
        let end = self.name_end(start);
        let after_alias = self.alias_end(end);
        let opens_list = after_alias > end && *self.input.get(after_alias) == Token::LParen;
        if !(opens_list || self.at_definitions(end) || self.words_at(after_alias, &AS_OF))
            || !is_name(self.input.get(start))
            || !self.begins_table(start)
        {
            return;
        }
        let (mut name, alias, next) = match self.definitions(after_alias) {
            Some((name, next)) if after_alias > end => (name, end..after_alias, next),
            found => {
                let (name, first) = found.unwrap_or((Vec::new(), end));
                let last = self.alias_end(first);
                let next = self.closing(last).map_or(last, |closing| closing + 1);
                match self.words_at(next, &AS_OF) {
                    true => (name, first..next, next),
                    false => (name, first..first, first),
                }
            }
        };
        let mut alias: Vec<_> = self.copied_tokens(alias).collect();
        let has_time = self.words_at(next, &AS_OF);
        let Some(last) = has_time.then(|| self.last_of_time(next + AS_OF.len())).flatten() else {
            if !name.is_empty() {
                name.append(&mut alias);
                self.plan(end..next, name);
            }
            return;
        };
        match self.definitions(last + 1).filter(|_| name.is_empty()) {
            Some((late, after)) => {
                name = late;
                self.plan(last + 1..after, alias);
            }
            None if alias.is_empty() => {}
            None => {
                alias.insert(0, self.input.get(last).clone());
                self.plan(last..last + 1, alias);
            }
        }
        name.push(self.input.get(next).clone());
        self.plan(end..next + 1, name);
    }

    /// Has `sqlparser` take an UPSERT in or after WITH for an INSERT. In a SELECT the word is a label.
    pub(super) fn inner_upsert(&mut self, upsert: usize) {
        let mut after = (upsert + 1..).map(|at| self.input.get(at));
        let next = after.find(|token| !matches!(token, Token::Whitespace(_)));
        if matches!(self.input.get(upsert - 1), Token::LParen | Token::RParen)
            && next.is_some_and(|next| is_word(next, "into"))
            && !self.preceding(upsert).any(|token| is_word(token, "select"))
        {
            let word = Word { value: "UPSERT".into(), quote_style: None, keyword: Keyword::INSERT };
            self.replace(upsert..upsert + 1, &[Token::Word(word)]);
        }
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
