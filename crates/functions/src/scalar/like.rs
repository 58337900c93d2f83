//! LIKE and ILIKE. A pattern's escape character is always a backslash; `like_escape` rewrites
//! patterns that name another. A `char(n)` is matched with its padding.

use bennu_types::{Result, SqlError, SqlState};

use crate::Environment;
use crate::declare::{Padded, overloads};
use crate::function::Call;
use crate::vector::like;

/// Matching can take as many steps as the text's length times the pattern's. Beyond this length of
/// a pattern, it looks out for a cancel request.
pub(crate) const SHORT_PATTERN: usize = 256;

overloads! { call;
    "~~" | "!~~" | "~~*" | "!~~*"(text: &str, pattern: &str) -> bool [vector(like)] =
        Matcher::of(call).text(text, pattern)?;
    "~~" | "!~~" | "~~*" | "!~~*"(text: Padded, pattern: &str) -> bool [vector(like)] =
        Matcher::of(call).text(text.0, pattern)?;
    "~~" | "!~~"(bytes: &[u8], pattern: &[u8]) -> bool = Matcher::of(call).bytes(bytes, pattern)?;
    "like_escape"(pattern: &str, escape: &str) -> String =
        with_backslashes(pattern.chars(), only(escape.chars())?);
    "like_escape"(pattern: &[u8], escape: &[u8]) -> Vec<u8> =
        with_backslashes(pattern.iter().copied(), only(escape.iter().copied())?);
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

/// One of the four operators.
pub(crate) struct Matcher<'a> {
    pub is_negated: bool,
    pub ignores_case: bool,
    session: Option<&'a dyn Environment>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(symbol: &str) -> Self {
        Matcher {
            is_negated: symbol.starts_with('!'),
            ignores_case: symbol.ends_with('*'),
            session: None,
        }
    }

    fn of(call: &Call<'a>) -> Self {
        Matcher { session: Some(call.session), ..Matcher::new(call.function.kind.name()) }
    }

    pub(crate) fn text(&self, text: &str, pattern: &str) -> Result<bool> {
        let width = |first: u8| first.leading_ones().max(1) as usize;
        Ok(self.matches(text.as_bytes(), pattern.as_bytes(), width)? != self.is_negated)
    }

    fn bytes(&self, bytes: &[u8], pattern: &[u8]) -> Result<bool> {
        Ok(self.matches(bytes, pattern, |_| 1)? != self.is_negated)
    }

    /// `width` gives a character's length from its first byte.
    ///
    /// Only the latest `%` is ever retried, since whatever an earlier one could absorb, it can too.
    fn matches(&self, text: &[u8], pattern: &[u8], width: impl Fn(u8) -> usize) -> Result<bool> {
        let same = |a: u8, b: u8| a == b || (self.ignores_case && a.eq_ignore_ascii_case(&b));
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
                    Some((from, after)) => {
                        if let Some(session) =
                            self.session.filter(|_| pattern.len() > SHORT_PATTERN)
                        {
                            session.check_interrupt()?;
                        }
                        *retry.insert((from + width(text[from]), after))
                    }
                    None => return Ok(false),
                },
            };
        }
        Ok(rest.iter().all(|&byte| byte == b'%'))
    }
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
            assert_eq!(
                Matcher::new("~~").text(&text, &pattern),
                Ok(expected),
                "{text} LIKE {pattern}"
            );
            match like_prefix(&pattern) {
                (prefix, PrefixMatch::Exact) => assert_eq!(text == prefix, expected),
                (prefix, PrefixMatch::Any) => assert_eq!(text.starts_with(&prefix), expected),
                (prefix, PrefixMatch::Some) => assert!(text.starts_with(&prefix) || !expected),
            }
        }
    }
}
