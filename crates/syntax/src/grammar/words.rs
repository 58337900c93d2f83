//! Which words are keywords, and where each may still serve as a name.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reservation {
    Free,
    /// May name a function or a type, but not a column or a table.
    FunctionOnly,
    Reserved,
}

/// Calls `test` with a bare word in lower case, or with nothing if it cannot be a keyword.
pub(super) fn with_folded<T>(word: &Word, test: impl FnOnce(&[u8]) -> T) -> T {
    let mut buffer = [0; 20];
    match buffer.get_mut(..word.value.len()) {
        Some(folded) if word.quote_style.is_none() => {
            folded.copy_from_slice(word.value.as_bytes());
            folded.make_ascii_lowercase();
            test(folded)
        }
        _ => test(&[]),
    }
}

pub(crate) fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word)
        if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

pub(super) fn is_any_word(token: &Token, wanted: &[&str]) -> bool {
    wanted.iter().any(|wanted| is_word(token, wanted))
}

#[rustfmt::skip]
pub(crate) fn reservation(word: &Word) -> Reservation {
    with_folded(word, |folded| match folded {
        b"all" | b"analyse" | b"analyze" | b"and" | b"any" | b"array" | b"as" | b"asc"
        | b"asymmetric" | b"both" | b"case" | b"cast" | b"check" | b"collate" | b"column"
        | b"constraint" | b"create" | b"current_catalog" | b"current_date" | b"current_role"
        | b"current_time" | b"current_timestamp" | b"current_user" | b"default" | b"deferrable"
        | b"desc" | b"distinct" | b"do" | b"else" | b"end" | b"except" | b"false" | b"fetch"
        | b"for" | b"foreign" | b"from" | b"grant" | b"group" | b"having" | b"in" | b"initially"
        | b"intersect" | b"into" | b"lateral" | b"leading" | b"limit" | b"localtime"
        | b"localtimestamp" | b"not" | b"null" | b"offset" | b"on" | b"only" | b"or" | b"order"
        | b"placing" | b"primary" | b"references" | b"returning" | b"select" | b"session_user"
        | b"some" | b"symmetric" | b"system_user" | b"table" | b"then" | b"to" | b"trailing"
        | b"true" | b"union" | b"unique" | b"user" | b"using" | b"variadic" | b"when" | b"where"
        | b"window" | b"with" => Reservation::Reserved,
        b"authorization" | b"binary" | b"collation" | b"concurrently" | b"cross"
        | b"current_schema" | b"freeze" | b"full" | b"ilike" | b"inner" | b"is" | b"isnull"
        | b"join" | b"left" | b"like" | b"natural" | b"notnull" | b"outer" | b"overlaps" | b"right"
        | b"similar" | b"tablesample" | b"verbose" => Reservation::FunctionOnly,
        _ => Reservation::Free,
    })
}

/// Whether the word can label a column only after `AS`.
#[rustfmt::skip]
pub(super) fn label_needs_as(word: &Word) -> bool {
    with_folded(word, |folded| matches!(folded,
        b"array" | b"as" | b"char" | b"character" | b"create" | b"day" | b"except" | b"fetch"
        | b"filter" | b"for" | b"from" | b"grant" | b"group" | b"having" | b"hour" | b"intersect"
        | b"into" | b"isnull" | b"limit" | b"minute" | b"month" | b"notnull" | b"offset" | b"on"
        | b"order" | b"over" | b"overlaps" | b"precision" | b"returning" | b"second" | b"to"
        | b"union" | b"varying" | b"where" | b"window" | b"with" | b"within" | b"without" | b"year"
    ))
}

/// The words that are not free for every use, each with its letter in `pg_get_keywords` and whether
/// it can label a column without `AS`.
pub fn keywords() -> impl Iterator<Item = (&'static str, u8, bool)> {
    bennu_types::KEYWORDS.iter().map(|&text| {
        let word = Word { value: text.to_owned(), quote_style: None, keyword: Keyword::NoKeyword };
        let letter = match reservation(&word) {
            Reservation::Free => b'C',
            Reservation::FunctionOnly => b'T',
            Reservation::Reserved => b'R',
        };
        (text, letter, !label_needs_as(&word))
    })
}

/// Whether `sqlparser` may treat the word as the keyword that it takes it for.
#[rustfmt::skip]
pub(super) fn is_keyword(word: &Word, previous: &Token, next: &Token) -> bool {
    use Keyword::*;
    match word.keyword {
        _ if *previous == Token::Period => false,
        OPERATOR | EXISTS | EXTRACT | OVERLAY | POSITION | SUBSTRING | TRIM => {
            *next == Token::LParen
        }
        FILTER => *previous == Token::RParen && *next == Token::LParen,
        OVER => *previous == Token::RParen,
        AT => is_any_word(next, &["time", "local"]),
        SYSTEM_TIME => is_word(previous, "for"),
        BETWEEN | BY | CONFLICT | CURRENT | DAY | DELETE | ESCAPE | FIRST | FOLLOWING
        | GROUPING | GROUPS | HOUR | INSERT | INTERVAL | LAST | LOCKED | MATERIALIZED | MINUTE
        | MONTH | NEXT | NOTHING | NOWAIT | NULLS | OF | ORDINALITY | OVERRIDING | PARTITION
        | PRECEDING | RANGE | RECURSIVE | ROW | ROWS | SECOND | SET | SETS | SHARE | SKIP | SYSTEM
        | TIES | TIME | UNBOUNDED | UNKNOWN | UPDATE | VALUE | VALUES | WITHIN | YEAR | ZONE => true,
        _ => reservation(word) != Reservation::Free,
    }
}
