//! LIKE and ILIKE. A pattern's escape character is always a backslash; `like_escape` rewrites
//! patterns that name another. A `char(n)` is matched with its padding.

use bennu_types::{Result, SqlError, SqlState};

use crate::declare::{Padded, overloads};
use crate::vector::like;

overloads! { call;
    "~~"(text: &str, pattern: &str) -> bool [vector(like)] = is_like(text, pattern, Case::Kept)?;
    "!~~"(text: &str, pattern: &str) -> bool [vector(like)] = !is_like(text, pattern, Case::Kept)?;
    "~~*"(text: &str, pattern: &str) -> bool [vector(like)] =
        is_like(text, pattern, Case::Ignored)?;
    "!~~*"(text: &str, pattern: &str) -> bool [vector(like)] =
        !is_like(text, pattern, Case::Ignored)?;
    "~~"(text: Padded, pattern: &str) -> bool [vector(like)] =
        is_like(text.0, pattern, Case::Kept)?;
    "!~~"(text: Padded, pattern: &str) -> bool [vector(like)] =
        !is_like(text.0, pattern, Case::Kept)?;
    "~~*"(text: Padded, pattern: &str) -> bool [vector(like)] =
        is_like(text.0, pattern, Case::Ignored)?;
    "!~~*"(text: Padded, pattern: &str) -> bool [vector(like)] =
        !is_like(text.0, pattern, Case::Ignored)?;
    "~~"(bytes: &[u8], pattern: &[u8]) -> bool = matches(bytes, pattern, Case::Kept, |_| 1)?;
    "!~~"(bytes: &[u8], pattern: &[u8]) -> bool = !matches(bytes, pattern, Case::Kept, |_| 1)?;
    "like_escape"(pattern: &str, escape: &str) -> String =
        with_backslashes(pattern.chars(), only(escape.chars())?);
    "like_escape"(pattern: &[u8], escape: &[u8]) -> Vec<u8> =
        with_backslashes(pattern.iter().copied(), only(escape.iter().copied())?);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Case {
    Kept,
    Ignored,
}

/// How the texts that begin with a pattern's prefix relate to those that match the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrefixMatch {
    /// The pattern has no wildcard: only the prefix itself matches.
    Exact,
    /// Every text that begins with the prefix matches.
    Any,
    /// Texts that begin with the prefix must still be tested.
    Some,
}

/// The text with which every match of a LIKE pattern begins. It may be empty.
pub fn like_prefix(pattern: &str) -> (String, PrefixMatch) {
    let mut prefix = String::new();
    let mut rest = pattern.chars();
    let extent = loop {
        match rest.next() {
            None => break PrefixMatch::Exact,
            Some('%') if rest.all(|next| next == '%') => break PrefixMatch::Any,
            Some('%' | '_') => break PrefixMatch::Some,
            Some('\\') => match rest.next() {
                Some(escaped) => prefix.push(escaped),
                None => break PrefixMatch::Some,
            },
            Some(plain) => prefix.push(plain),
        }
    };
    (prefix, extent)
}

pub(crate) fn is_like(text: &str, pattern: &str, case: Case) -> Result<bool> {
    matches(text.as_bytes(), pattern.as_bytes(), case, |first| first.leading_ones().max(1) as usize)
}

/// `width` gives a character's length from its first byte.
///
/// Only the latest `%` is ever retried, since whatever an earlier one could absorb, it can too.
fn matches(text: &[u8], pattern: &[u8], case: Case, width: impl Fn(u8) -> usize) -> Result<bool> {
    let same = |a: u8, b: u8| a == b || (case == Case::Ignored && a.eq_ignore_ascii_case(&b));
    let (mut at, mut rest) = (0, pattern);
    let mut retry = None;
    while let Some(&byte) = text.get(at) {
        (at, rest) = match rest {
            [b'%'] => return Ok(true),
            [b'%', after @ ..] => *retry.insert((at, after)),
            [b'_', after @ ..] => (at + width(byte), after),
            [b'\\'] => {
                let message = "LIKE pattern must not end with escape character";
                return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, message));
            }
            [b'\\', wanted, after @ ..] if same(*wanted, byte) => (at + 1, after),
            [wanted, after @ ..] if *wanted != b'\\' && same(*wanted, byte) => (at + 1, after),
            _ => match retry {
                Some((from, after)) => *retry.insert((from + width(text[from]), after)),
                None => return Ok(false),
            },
        };
    }
    Ok(rest.iter().all(|&byte| byte == b'%'))
}

/// The character of an ESCAPE clause, if it has one.
pub(super) fn only<T>(mut escape: impl Iterator<Item = T>) -> Result<Option<T>> {
    match (escape.next(), escape.next()) {
        (first, None) => Ok(first),
        _ => Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character.")),
    }
}

fn with_backslashes<T, Out>(mut pattern: impl Iterator<Item = T>, escape: Option<T>) -> Out
where
    T: Copy + PartialEq + From<u8>,
    Out: Default + Extend<T>,
{
    let backslash = T::from(b'\\');
    let mut out = Out::default();
    while let Some(next) = pattern.next() {
        if Some(next) == escape {
            out.extend(std::iter::once(backslash).chain(pattern.next()));
        } else if next == backslash {
            out.extend([backslash; 2]);
        } else {
            out.extend([next]);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_definition(text: &[char], pattern: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => (0..=text.len()).any(|at| by_definition(&text[at..], rest)),
            (['_', rest @ ..], [_, text @ ..]) => by_definition(text, rest),
            (['\\', wanted, rest @ ..] | [wanted, rest @ ..], [first, text @ ..]) => {
                wanted == first && by_definition(text, rest)
            }
            _ => false,
        }
    }

    #[test]
    fn matching_and_prefixes_follow_the_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |pieces: &[&str]| -> String {
            (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        for _ in 0..20_000 {
            let text = draw(&["a", "a", "é", "è", "%", "\\"]);
            let pattern = draw(&["a", "é", "%", "%", "_", "\\%", "\\\\"]);
            let characters = |text: &str| text.chars().collect::<Vec<_>>();
            let expected = by_definition(&characters(&text), &characters(&pattern));
            assert_eq!(is_like(&text, &pattern, Case::Kept), Ok(expected), "{text} LIKE {pattern}");
            match like_prefix(&pattern) {
                (prefix, PrefixMatch::Exact) => assert_eq!(text == prefix, expected),
                (prefix, PrefixMatch::Any) => assert_eq!(text.starts_with(&prefix), expected),
                (prefix, PrefixMatch::Some) => assert!(text.starts_with(&prefix) || !expected),
            }
        }
    }
}
