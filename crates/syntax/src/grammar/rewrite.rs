//! Respells the clauses that `sqlparser` lacks in terms that it has, or refuses them by name.

use std::ops::Range;

use bennu_types::{Result, SqlError};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::Tokens;
use super::words::{Reservation, is_any_word, is_word, reservation, with_folded};
use crate::location;
use crate::name::located;

/// The quote style of an identifier that stands for an expression in the target of `ON CONFLICT`.
pub(crate) const EXPRESSION_MARK: char = '(';

/// Runs of words that can mean nothing else than a feature that bennu lacks.
const MISSING: &[(&[&str], &str)] = &[
    (&["group", "by", "distinct"], "GROUP BY DISTINCT"),
    (&["where", "current", "of"], "WHERE CURRENT OF"),
    (&["next", "value", "for"], "NEXT VALUE FOR"),
    (&["current", "value", "for"], "CURRENT VALUE FOR"),
    (&["on", "duplicate", "key"], "ON DUPLICATE KEY"),
    (&["exclude", "current", "row"], "EXCLUDE in a window frame"),
    (&["exclude", "no", "others"], "EXCLUDE in a window frame"),
    (&["row", "exclude"], "EXCLUDE in a window frame"),
    (&["preceding", "exclude"], "EXCLUDE in a window frame"),
    (&["following", "exclude"], "EXCLUDE in a window frame"),
    (&["search", "depth", "first"], "SEARCH in a WITH item"),
    (&["search", "breadth", "first"], "SEARCH in a WITH item"),
    (&["from", "rows", "from"], "ROWS FROM"),
    (&["returning", "with"], "RETURNING WITH"),
    (&["like", "all"], "LIKE ALL"),
    (&["ilike", "all"], "ILIKE ALL"),
    (&["is", "json"], "IS JSON"),
    (&["is", "not", "json"], "IS JSON"),
    (&["is", "normalized"], "IS NORMALIZED"),
    (&["is", "not", "normalized"], "IS NORMALIZED"),
];

pub(super) fn rewrite(input: Tokens, sql: &str) -> Result<Tokens> {
    let mut rewriter = Rewriter {
        input: &input,
        output: Tokens::default(),
        copied: 0,
        statement: 0,
        omitted: Vec::new(),
    };
    let mut index = 0;
    while index < input.tokens.len() {
        if let Some(omitted) = rewriter.omitted.pop_if(|omitted| omitted.start == index) {
            rewriter.replace(omitted, &[]);
        } else if let Token::Word(word) = input.get(index)
            && *input.get(index.wrapping_sub(1)) != Token::Period
        {
            rewriter.refuse_missing(index)?;
            with_folded(word, |folded| rewriter.respell(folded, index, sql));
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
    /// The ends of clauses whose beginnings have been respelled, the nearest last.
    omitted: Vec<Range<usize>>,
}

impl Rewriter<'_> {
    fn words_at(&self, index: usize, words: &[&str]) -> bool {
        words.iter().zip(index..).all(|(word, at)| is_word(self.input.get(at), word))
    }

    fn refuse_missing(&self, index: usize) -> Result<()> {
        let similar_pattern = self.words_at(index, &["similar"])
            && matches!(self.input.get(index + 1), Token::SingleQuotedString(_));
        let feature = match MISSING.iter().find(|(words, _)| self.words_at(index, words)) {
            Some((_, feature)) => feature,
            None if similar_pattern => "SUBSTRING ... SIMILAR",
            None => return Ok(()),
        };
        Err(located(SqlError::unsupported(feature), location(self.input.tokens[index].span)))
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
            b"into" if is_any_word(previous, &["insert", "upsert"]) => self.bracketed_source(index),
            b"conflict"
                if is_word(previous, "on") && *self.input.get(index + 1) == Token::LParen =>
            {
                self.conflict_target(index + 2, sql);
            }
            _ => {}
        }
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
            self.omitted.push(unit..unit + 2);
        }
    }

    /// Makes the parse fail at a token that `sqlparser` would wrongly accept.
    fn spoil(&mut self, index: usize) {
        self.replace(index..index + 1, &[Token::Char('\0')]);
    }

    /// Unwraps `INSERT INTO t (VALUES ...)`, which `sqlparser` would take for a list of columns.
    fn bracketed_source(&mut self, into: usize) {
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
            self.omitted.push(end..end + 1);
        }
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

    /// Copies the input up to `replaced`, and puts `tokens` in its place.
    fn replace(&mut self, replaced: Range<usize>, tokens: &[Token]) {
        let input = self.input;
        self.output.tokens.extend_from_slice(&input.tokens[self.copied..replaced.start]);
        self.output.ranges.extend_from_slice(&input.ranges[self.copied..replaced.start]);
        for token in tokens {
            let bytes = input.ranges[replaced.start].start..input.ranges[replaced.end - 1].end;
            self.output.push(token.clone(), input.tokens[replaced.start].span, bytes);
        }
        self.copied = replaced.end;
    }

    /// Gives each table after `OF` a clause of its own. bennu has two strengths of row lock, so
    /// each of the other two takes the next stronger one.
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
        for (position, table) in tables.into_iter().enumerate() {
            if position > 0 {
                clauses.extend(waiting.iter().copied().map(Token::make_keyword));
                clauses.extend_from_slice(&head);
            }
            clauses.extend([Token::make_keyword("OF"), table]);
        }
        self.replace(start..end, &clauses);
    }

    /// `sqlparser` has room only for names there, so an expression travels as a marked name.
    fn conflict_target(&mut self, first: usize, sql: &str) {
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
}
