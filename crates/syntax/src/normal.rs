//! A statement without its constants, by which `pg_stat_statements` groups what has run.
//!
//! It reads lexemes, not a tree, so it takes any text and its cost is that of a scan. Texts that
//! differ only in constants, the length of a list of them, case, spacing or comments share an id.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};

use crate::lexer::{Kind, Lexeme, Lexer};

/// The statements whose constants vary from call to call. Those of a definition are part of it.
const VARYING: [&str; 15] = [
    "select", "insert", "update", "upsert", "delete", "with", "values", "table", "(", "explain",
    "execute", "declare", "set", "fetch", "move",
];
const SIZED_TYPES: [&str; 11] = [
    "char",
    "character",
    "decimal",
    "float",
    "interval",
    "numeric",
    "time",
    "timestamp",
    "timestamptz",
    "varchar",
    "varying",
];
/// After these, a minus is a sign and not a subtraction.
const BEFORE_OPERANDS: [&str; 10] =
    ["(", "[", ",", "select", "and", "or", "between", "when", "then", "else"];
const AFTER_SORT_KEYS: [&str; 16] = [
    ",",
    ")",
    "asc",
    "desc",
    "nulls",
    "limit",
    "offset",
    "fetch",
    "for",
    "having",
    "window",
    "order",
    "union",
    "intersect",
    "except",
    "",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NormalForm {
    pub id: u64,
    /// With a parameter in place of each constant.
    pub text: String,
}

/// What the numbers directly within a pair of brackets are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numbers {
    Constants,
    /// Of a type, as in `numeric(10, 2)`.
    Sizes,
    /// Of columns, as in `ORDER BY 1`.
    Positions,
}

struct Words<'a> {
    sql: &'a str,
    lexemes: Vec<Lexeme>,
}

pub fn normal_form(sql: &str) -> NormalForm {
    let mut lexemes: Vec<_> = Lexer::new(sql).map_while(Result::ok).collect();
    lexemes.retain(|lexeme| &sql.as_bytes()[lexeme.range.clone()] != b";");
    let words = Words { sql, lexemes };
    let varies = words.is_any(0, &VARYING);
    let (mut id, mut text) = (DefaultHasher::new(), String::new());
    let (mut parameter, mut nest) = (words.last_parameter(), vec![Numbers::Constants]);
    let (mut at, mut copied) = (0, words.lexemes.first().map_or(0, |first| first.range.start));
    while let Some(Lexeme { kind, range }) = words.lexemes.get(at) {
        let numbers = nest.last().copied().unwrap_or(Numbers::Constants);
        text.push_str(sql.get(copied..range.start).unwrap_or_default());
        let list = words.list_end(at).filter(|_| varies);
        let is_constant = varies && *kind != Kind::Parameter && !words.is_structure(at, numbers);
        match list.or_else(|| words.value_end(at).filter(|_| is_constant)) {
            Some(end) => {
                parameter = parameter.saturating_add(1);
                let _ = write!(text, "${parameter}{}", list.map_or("", |_| " /*, ... */"));
                id.write(if list.is_some() { b"$*" } else { b"$" });
                at = end;
            }
            None => {
                let word = words.text(at);
                text.push_str(word);
                match kind {
                    Kind::Word => word.bytes().for_each(|it| id.write_u8(it.to_ascii_lowercase())),
                    Kind::Parameter => id.write(b"$"),
                    _ => id.write(word.as_bytes()),
                }
                words.follow(at, &mut nest);
                at += 1;
            }
        }
        id.write_u8(0xFF);
        copied = words.lexemes[at - 1].range.end;
    }
    NormalForm { id: id.finish(), text }
}

impl Words<'_> {
    /// Empty beyond either end.
    fn text(&self, at: usize) -> &str {
        let lexeme = self.lexemes.get(at);
        lexeme.and_then(|lexeme| self.sql.get(lexeme.range.clone())).unwrap_or_default()
    }

    fn kind(&self, at: usize) -> Option<Kind> {
        self.lexemes.get(at).map(|lexeme| lexeme.kind)
    }

    fn is_any(&self, at: usize, words: &[&str]) -> bool {
        let text = self.text(at);
        words.iter().any(|word| text.eq_ignore_ascii_case(word))
    }

    fn follows(&self, at: usize, words: &[&str]) -> bool {
        at > 0 && self.is_any(at - 1, words)
    }

    fn last_parameter(&self) -> u64 {
        let parameters =
            (0..self.lexemes.len()).filter(|&at| self.kind(at) == Some(Kind::Parameter));
        parameters.filter_map(|at| self.text(at).get(1..)?.parse().ok()).max().unwrap_or(0)
    }

    /// Where the constant or parameter that begins here ends.
    fn value_end(&self, at: usize) -> Option<usize> {
        let is_number = |at| {
            matches!(self.kind(at), Some(Kind::Integer | Kind::Fraction | Kind::SpelledNumber))
        };
        match self.kind(at)? {
            Kind::Operator if self.text(at) == "-" && is_number(at + 1) => {
                let follows_operator = at > 0 && self.kind(at - 1) == Some(Kind::Operator);
                (follows_operator || self.follows(at, &BEFORE_OPERANDS)).then_some(at + 2)
            }
            Kind::Word | Kind::QuotedWord | Kind::UnicodeWord => None,
            Kind::Operator | Kind::Punctuation | Kind::Hint => None,
            _ => Some(at + 1),
        }
    }

    /// The same for several of them that are all of an `IN (...)` or an `ARRAY[...]`.
    fn list_end(&self, at: usize) -> Option<usize> {
        let opens = |bracket, word| self.follows(at, &[bracket]) && self.follows(at - 1, &[word]);
        if !opens("(", "in") && !opens("[", "array") {
            return None;
        }
        let first = self.value_end(at)?;
        let mut end = first;
        while self.text(end) == "," {
            end = self.value_end(end + 1)?;
        }
        (end > first && self.is_any(end, &[")", "]"])).then_some(end)
    }

    fn is_structure(&self, at: usize, numbers: Numbers) -> bool {
        self.kind(at) == Some(Kind::Integer)
            && match numbers {
                Numbers::Constants => false,
                Numbers::Sizes => true,
                Numbers::Positions => {
                    self.follows(at, &["by", ","]) && self.is_any(at + 1, &AFTER_SORT_KEYS)
                }
            }
    }

    /// Keeps `nest` at one entry for the statement and one for each open bracket.
    fn follow(&self, at: usize, nest: &mut Vec<Numbers>) {
        let is = |words| self.is_any(at, words);
        if is(&["(", "["]) {
            let is_size = self.follows(at, &SIZED_TYPES);
            nest.push(if is_size { Numbers::Sizes } else { Numbers::Constants });
        } else if is(&[")", "]"]) {
            nest.pop();
        } else if let Some(numbers) = nest.last_mut() {
            if is(&["by"]) && self.follows(at, &["order", "group"]) {
                *numbers = Numbers::Positions;
            } else if is(&["select", "returning"]) {
                *numbers = Numbers::Constants;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_become_parameters_and_structure_stays() {
        for (sql, expected) in [
            ("SELECT a - 1, -2, $2, b*-3.5;", "SELECT a - $3, $4, $2, b*$5"),
            (
                "SELECT ARRAY[1, 2], a IN (1), a IN (1, b)",
                "SELECT ARRAY[$1 /*, ... */], a IN ($2), a IN ($3, b)",
            ),
            (
                "SELECT 1 GROUP BY 1, 2 + a, f(3) LIMIT 4",
                "SELECT $1 GROUP BY 1, $2 + a, f($3) LIMIT $4",
            ),
            ("SELECT $$a$$::varchar(3), x'ff', '1', 'cut", "SELECT $1::varchar(3), $2, $3,"),
            ("SELECT )) IN (1, ", "SELECT )) IN ($1,"),
            ("ALTER TABLE t ADD c int DEFAULT 1", "ALTER TABLE t ADD c int DEFAULT 1"),
            (" ; ", ""),
        ] {
            assert_eq!(normal_form(sql).text, expected);
        }
    }

    #[test]
    fn ids_tell_apart_only_what_differs_in_kind() {
        let id = |sql| normal_form(sql).id;
        assert_eq!(id("SELECT a IN (1, 2), 'x'"), id("select /**/ A in($1,-4,5) , $2"));
        assert_ne!(id("SELECT a, b ORDER BY 1"), id("SELECT a, b ORDER BY 2"));
        assert_ne!(id("SELECT \"a\""), id("SELECT \"A\""));
        assert_ne!(id("SELECT a b"), id("SELECT ab"));
    }
}
