//! Respells the clauses that `sqlparser` lacks in terms that it has, or refuses them by name.

mod frame;
mod from;
mod phoenix;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;

use bennu_types::{Result, SqlError};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::Tokens;
use super::dialect::symbol_precedence;
use super::words::{Reservation, is_any_word, is_word, reservation, with_folded};
use crate::name::located;
use crate::{Marker, location};

/// The quote style of an identifier that stands for an expression in the target of `ON CONFLICT`.
pub(crate) const EXPRESSION_MARK: char = '(';

/// Runs of words that can mean nothing else than a feature that bennu lacks.
const MISSING: &[(&[&str], &str)] = &[
    (&["where", "current", "of"], "WHERE CURRENT OF"),
    (&["search", "depth", "first"], "SEARCH in a WITH item"),
    (&["search", "breadth", "first"], "SEARCH in a WITH item"),
    (&["returning", "with"], "RETURNING WITH"),
    (&["is", "normalized"], "IS NORMALIZED"),
    (&["is", "not", "normalized"], "IS NORMALIZED"),
    (&["is", "nfc"], "IS NORMALIZED"),
    (&["is", "nfd"], "IS NORMALIZED"),
    (&["is", "nfkc"], "IS NORMALIZED"),
    (&["is", "nfkd"], "IS NORMALIZED"),
    (&["is", "not", "nfc"], "IS NORMALIZED"),
    (&["is", "not", "nfd"], "IS NORMALIZED"),
    (&["is", "not", "nfkc"], "IS NORMALIZED"),
    (&["is", "not", "nfkd"], "IS NORMALIZED"),
];

/// Functions that bennu lacks, and whose arguments have a syntax of their own.
#[rustfmt::skip]
const MISSING_CALLS: &[&str] = &[
    "json_arrayagg", "json_exists", "json_objectagg", "json_query", "json_serialize",
    "json_table", "json_value", "normalize", "treat", "xmlelement", "xmlexists", "xmlforest",
    "xmlparse", "xmlpi", "xmlroot", "xmlserialize",
];

pub(super) fn rewrite(input: Tokens, sql: &str) -> Result<Tokens> {
    let mut rewriter = Rewriter {
        input: &input,
        output: Tokens::default(),
        copied: 0,
        statement: 0,
        planned: BTreeMap::new(),
        in_update: false,
    };
    let mut index = 0;
    while index < input.tokens.len() {
        if let Some((end, tokens)) = rewriter.planned.remove(&index) {
            rewriter.replace(index..end, &tokens);
            // The text that is kept of a view or statement must end where it did.
            if let Some(last) = rewriter.output.ranges.last_mut() {
                last.end = input.ranges[end - 1].end;
            }
        } else if let Token::Word(word) = input.get(index)
            && *input.get(index.wrapping_sub(1)) != Token::Period
        {
            rewriter.refuse_missing(index)?;
            rewriter.table_extras(index);
            if !rewriter.starred_operand(index) {
                with_folded(word, |folded| rewriter.respell(folded, index, sql));
            }
        }
        if let [Token::LParen, Token::Mul, Token::RParen] =
            [0, 1, 2].map(|ahead| input.get(index + ahead))
            && index >= rewriter.copied
            && !matches!(input.get(index.wrapping_sub(1)), Token::Word(name) if reservation(name) != Reservation::Reserved)
        {
            rewriter.spoil(index + 1);
        }
        if *input.get(index) == Token::SemiColon {
            rewriter.statement = index + 1;
        }
        index = rewriter.copied.max(index + 1);
    }
    if rewriter.copied == 0 {
        return Ok(input);
    }
    rewriter.replace(input.tokens.len()..input.tokens.len(), &[]);
    Ok(rewriter.output)
}

struct Rewriter<'a> {
    input: &'a Tokens,
    output: Tokens,
    /// How many of the input's tokens the output accounts for.
    copied: usize,
    /// Where the current statement begins.
    statement: usize,
    /// Replacements further on: for the first token of each, where it ends and what takes its place.
    planned: BTreeMap<usize, (usize, Vec<Token>)>,
    /// Whether an UPDATE has yet to reach its SET.
    in_update: bool,
}

impl Rewriter<'_> {
    fn words_at(&self, index: usize, words: &[&str]) -> bool {
        words.iter().zip(index..).all(|(word, at)| is_word(self.input.get(at), word))
    }

    fn refuse_missing(&self, index: usize) -> Result<()> {
        let is_call = *self.input.get(index + 1) == Token::LParen;
        if let Some(name) =
            MISSING_CALLS.iter().find(|name| is_call && self.words_at(index, &[name]))
            && !is_any_word(
                self.input.get(index.wrapping_sub(1)),
                &["table", "into", "as", "on", "references"],
            )
        {
            return Err(located(
                SqlError::unsupported(name.to_uppercase()),
                location(self.input.tokens[index].span),
            ));
        }
        let listed = MISSING.iter().find(|(words, _)| self.words_at(index, words));
        let Some(feature) = listed.map(|entry| entry.1).or_else(|| self.missing_clause(index))
        else {
            return Ok(());
        };
        Err(located(SqlError::unsupported(feature), location(self.input.tokens[index].span)))
    }

    /// The clauses that only their surroundings tell from names.
    fn missing_clause(&self, index: usize) -> Option<&'static str> {
        let token = |index: usize| self.input.get(index);
        if is_word(token(index), "cycle") && *token(index.wrapping_sub(1)) == Token::RParen {
            let end = (index + 2..).step_by(2).find(|&at| *token(at) != Token::Comma)?;
            is_word(token(end), "set").then_some("CYCLE in a WITH item")
        } else if is_word(token(index), "uescape") {
            matches!(token(index + 1), Token::SingleQuotedString(_)).then_some("UESCAPE")
        } else {
            (self.words_at(index, &["collation", "for"]) && *token(index + 2) == Token::LParen)
                .then_some("COLLATION FOR")
        }
    }

    fn respell(&mut self, word: &[u8], index: usize, sql: &str) {
        let previous = self.input.get(index.wrapping_sub(1));
        match word {
            b"isnull"
                if !is_word(previous, "as") && *self.input.get(index + 1) != Token::LParen =>
            {
                self.replace(index..index + 1, &["IS", "NULL"].map(Token::make_keyword));
            }
            b"asymmetric" if is_word(previous, "between") => self.replace(index..index + 1, &[]),
            b"all" if self.words_at(index.saturating_sub(2), &["group", "by"]) => {
                self.replace(index..index + 1, &[]);
            }
            b"distinct" if self.words_at(index.saturating_sub(2), &["group", "by"]) => {
                self.replace(index..index + 1, &[Marker::Distinct.token(), Token::Comma]);
            }
            b"as" if *previous == Token::RParen => self.column_definitions(index),
            b"rows" if self.words_at(index + 1, &["from"]) => self.rows_from(index),
            b"rows" | b"range" | b"groups" => self.frame_strings(index),
            b"exclude" if is_any_word(previous, &["row", "preceding", "following"]) => {
                self.frame_exclusion(index)
            }
            b"duplicate" if is_word(previous, "on") && self.words_at(index + 1, &["key"]) => {
                self.duplicate_key(index)
            }
            b"delete" if self.begins_write(index) => self.delete_tail(index),
            b"upsert" if index > self.statement => self.inner_upsert(index),
            b"join" => self.nested_join(index),
            b"update" => self.in_update = true,
            b"set" if self.in_update => self.assignment_targets(index),
            b"table" if self.begins_query(index) => {
                let select =
                    [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
                self.replace(index..index + 1, &select);
            }
            b"for" if self.words_at(index + 1, &["read", "only"]) => {
                self.replace(index..index + 3, &[])
            }
            b"for" => self.locking_clause(index),
            b"extract" if *self.input.get(index + 1) == Token::LParen => {
                if let Token::SingleQuotedString(field) = self.input.get(index + 2) {
                    let word = Word {
                        value: field.clone(),
                        quote_style: None,
                        keyword: Keyword::NoKeyword,
                    };
                    self.replace(index + 2..index + 3, &[Token::Word(word)]);
                }
            }
            b"fetch" if index > self.statement && !is_word(previous, "as") => {
                self.fetch_clause(index)
            }
            b"into" if self.follows_insert(index) => self.insert_target(index),
            b"conflict"
                if is_word(previous, "on") && *self.input.get(index + 1) == Token::LParen =>
            {
                self.conflict_target(index + 2, sql);
            }
            _ => {}
        }
    }

    /// Brackets a `t.*` that an operator follows, as `sqlparser` would end the expression there.
    fn starred_operand(&mut self, name: usize) -> bool {
        let token = |index: usize| self.input.get(index);
        let mut last = name;
        while matches!(token(last), Token::Word(_)) && *token(last + 1) == Token::Period {
            last += 2;
        }
        let is_operand = *token(last) == Token::Mul
            && (symbol_precedence(token(last + 1)) > 0
                || is_any_word(token(last + 1), &["is", "isnull", "notnull", "in", "not"]));
        if is_operand {
            self.replace(name..name + 1, &[Token::LParen, self.input.get(name).clone()]);
            self.plan(last..last + 1, vec![Token::Mul, Token::RParen]);
        }
        is_operand
    }

    /// The bracket that closes the one at `opening`, if there is one.
    fn closing(&self, opening: usize) -> Option<usize> {
        let mut depth = 0;
        let end = (opening..self.input.tokens.len()).find(|&index| {
            depth += i32::from(*self.input.get(index) == Token::LParen);
            depth -= i32::from(*self.input.get(index) == Token::RParen);
            depth <= 0
        });
        end.filter(|&end| end > opening)
    }

    /// `sqlparser` takes only a literal as the count, and lets every word after `FETCH` be missing.
    fn fetch_clause(&mut self, start: usize) {
        let is_one_of = |index, words: &[&str]| is_any_word(self.input.get(index), words);
        let bracket_end = self.closing(start + 2);
        let counted = usize::from(!is_one_of(start + 2, &["row", "rows"]));
        let unit = bracket_end.map_or(start + 2 + counted, |end| end + 1);
        let expected: [(usize, &[&str]); 3] = [
            (start + 1, &["first", "next"]),
            (unit, &["row", "rows"]),
            (unit + 1, &["only", "with"]),
        ];
        if let Some(&(wrong, _)) = expected.iter().find(|(index, words)| !is_one_of(*index, words))
        {
            self.spoil(wrong.min(self.input.tokens.len() - 1));
        } else if bracket_end.is_some() && is_one_of(unit + 1, &["only"]) {
            self.replace(start..start + 2, &[Token::make_keyword("LIMIT")]);
            self.plan(unit..unit + 2, Vec::new());
        } else if bracket_end.is_some() && is_one_of(unit + 2, &["ties"]) {
            self.replace(
                start..start + 2,
                &[Token::make_keyword("LIMIT"), Marker::WithTies.token(), Token::LParen],
            );
            self.plan(unit..unit + 3, vec![Token::RParen]);
        }
    }

    /// Makes the parse fail at a token that `sqlparser` would wrongly accept.
    fn spoil(&mut self, index: usize) {
        self.replace(index..index + 1, &[Token::Char('\0')]);
    }

    /// Whether the `TABLE` at `index` is the short form of a query.
    fn begins_query(&self, index: usize) -> bool {
        let (previous, next) = (self.input.get(index.wrapping_sub(1)), self.input.get(index + 1));
        let leads =
            ["all", "analyze", "as", "distinct", "except", "explain", "for", "intersect", "union"];
        let names_table = is_word(next, "only")
            || matches!(next, Token::Word(word) if reservation(word) == Reservation::Free);
        let follows_lead =
            matches!(previous, Token::LParen | Token::RParen) || is_any_word(previous, &leads);
        names_table
            && (index == self.statement
                || follows_lead
                || self.words_at(self.statement, &["insert"]))
            && !self.words_at(self.statement, &["reindex"])
            && !is_word(previous, "into")
    }

    /// Whether the `delete` at `index` may begin a statement, and is not just a name.
    fn begins_write(&self, index: usize) -> bool {
        let previous = self.input.get(index.wrapping_sub(1));
        let may_begin = index == self.statement
            || matches!(previous, Token::LParen | Token::RParen)
            || is_any_word(previous, &["explain", "analyze", "as"]);
        let mut after = (index + 1..).map(|at| self.input.get(at));
        may_begin
            && after
                .find(|it| !matches!(it, Token::Whitespace(_)))
                .is_some_and(|it| is_word(it, "from"))
    }

    fn plan(&mut self, replaced: Range<usize>, tokens: Vec<Token>) {
        self.planned.insert(replaced.start, (replaced.end, tokens));
    }

    /// The positions from `start` on that no bracket encloses, up to the end of the enclosing one.
    fn outside_brackets(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0_usize;
        let depths = (start..).map_while(move |index| {
            let outer = depth;
            match self.input.get(index) {
                Token::LParen | Token::LBracket => depth += 1,
                Token::RParen | Token::RBracket => depth = depth.checked_sub(1)?,
                Token::SemiColon | Token::EOF => return None,
                _ => {}
            }
            Some((index, outer.min(depth)))
        });
        depths.filter_map(|(index, depth)| (depth == 0).then_some(index))
    }

    /// Copies the input up to `replaced`, and puts `tokens` in its place.
    fn replace(&mut self, replaced: Range<usize>, tokens: &[Token]) {
        let input = self.input;
        self.output.tokens.extend_from_slice(&input.tokens[self.copied..replaced.start]);
        self.output.ranges.extend_from_slice(&input.ranges[self.copied..replaced.start]);
        // Text that is kept must include the words that were left out at its end.
        if let (Some(last), [], false) =
            (self.output.ranges.last_mut(), tokens, replaced.is_empty())
        {
            last.end = input.ranges[replaced.end - 1].end;
        }
        for token in tokens {
            let bytes = input.ranges[replaced.start].start..input.ranges[replaced.end - 1].end;
            self.output.push(token.clone(), input.tokens[replaced.start].span, bytes);
        }
        self.copied = replaced.end;
    }

    /// Gives each table after `OF` a clause of its own, and marks the two weaker strengths.
    fn locking_clause(&mut self, start: usize) {
        let strengths: [&[&str]; 4] =
            [&["update"], &["no", "key", "update"], &["share"], &["key", "share"]];
        let Some(words) = strengths.iter().find(|words| self.words_at(start + 1, words)) else {
            return;
        };
        let head = ["FOR", words[words.len() - 1]].map(Token::make_keyword);
        let mut end = start + 1 + words.len();
        let mut tables = Vec::new();
        if self.words_at(end, &["of"]) {
            while let table @ Token::Word(_) = self.input.get(end + 1) {
                tables.push(table.clone());
                end += 2;
                if *self.input.get(end) != Token::Comma {
                    break;
                }
            }
        }
        let waiting: &[&str] = match self.input.get(end) {
            next if is_word(next, "nowait") => &["NOWAIT"],
            _ if self.words_at(end, &["skip", "locked"]) => &["SKIP", "LOCKED"],
            _ => &[],
        };
        let mut clauses = head.to_vec();
        let of = Token::make_keyword("OF");
        let is_weak = words.len() > 1;
        if is_weak && tables.is_empty() {
            clauses.extend([of.clone(), Marker::WeakLock.token()]);
        }
        for (position, table) in tables.into_iter().enumerate() {
            if position > 0 {
                clauses.extend(waiting.iter().copied().map(Token::make_keyword));
                clauses.extend_from_slice(&head);
            }
            clauses.push(of.clone());
            if is_weak {
                clauses.extend([Marker::WeakLock.token(), Token::Period]);
            }
            clauses.push(table);
        }
        let first = self.output.tokens.len() + start - self.copied;
        self.replace(start..end, &clauses);
        // An error about a table points at its name.
        let mut places =
            (start + words.len() + 2..end).step_by(2).map(|at| self.input.tokens[at].span);
        for at in first + head.len()..self.output.tokens.len() {
            let follows_of = is_word(self.output.get(at - 1), "of") && !is_weak
                || *self.output.get(at - 1) == Token::Period;
            if follows_of && let Some(span) = places.next() {
                self.output.tokens[at].span = span;
            }
        }
    }
}
