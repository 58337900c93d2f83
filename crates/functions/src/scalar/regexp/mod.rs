//! Regular expressions, and SIMILAR TO, which is rewritten into them.

mod backtrack;
mod pattern;
mod translate;

use std::ops::Range;

use bennu_types::{Result, SqlError, SqlState};

use self::pattern::{Match, Pattern};
use super::like::only;
use super::string::length;
use super::{append, check_items, check_length, invalid_parameter};
use crate::declare::{List, Optional, Padded, overloads};
use crate::function::Call;

overloads! { call;
    "~" | "!~" | "~*" | "!~*" | "regexp_like"(text: &str, pattern: &str) -> bool =
        operator(call, text, pattern)?;
    "~" | "!~" | "~*" | "!~*"(text: Padded, pattern: &str) -> bool =
        operator(call, text.0, pattern)?;
    "regexp_like"(text: &str, pattern: &str, flags: &str) -> bool =
        is_match(call, text, pattern, not_global(flags, call)?)?;

    "similar_to_escape"(pattern: &str) -> String = from_similar(pattern, "\\")?;
    "similar_to_escape"(pattern: &str, escape: &str) -> String = from_similar(pattern, escape)?;
    "substring"(text: &str, pattern: &str) -> Option<&str> = substring(call, text, pattern)?;
    "substring"(text: &str, pattern: &str, escape: &str) -> Option<&str> =
        substring(call, text, &from_similar(pattern, escape)?)?;

    "regexp_count"(text: &str, pattern: &str, from: Optional<i32>, flags: Optional<&str>) -> i32 =
        Search::once(call, text, pattern, from.or(1), flags.or(""))?.total()?;
    "regexp_substr"(text: &str, pattern: &str, from: Optional<i32>, nth: Optional<i32>,
        flags: Optional<&str>, group: Optional<i32>) -> Option<&str> =
        Search::once(call, text, pattern, from.or(1), flags.or(""))?.part(nth.or(1), group.or(0))?;
    "regexp_instr"(text: &str, pattern: &str, from: Optional<i32>, nth: Optional<i32>,
        end: Optional<i32>, flags: Optional<&str>, group: Optional<i32>) -> i32 =
        Search::once(call, text, pattern, from.or(1), flags.or(""))?
            .place(nth.or(1), end.or(0), group.or(0))?;
    "regexp_match"(text: &str, pattern: &str, flags: Optional<&str>) -> Option<Groups> =
        matches(call, text, pattern, not_global(flags.or(""), call)?)?.pop();
    "regexp_split_to_array"(text: &str, pattern: &str, flags: Optional<&str>) -> List<&str> =
        List(split(call, text, pattern, flags.or(""))?);

    "regexp_replace"(text: &str, pattern: &str, new: &str) -> String =
        Search::new(call, text, pattern, 1, "")?.replace(new, 1)?;
    "regexp_replace"(text: &str, pattern: &str, new: &str, flags: &str) -> String =
        Search::new(call, text, pattern, 1, flags)?.replace(new, (!flags.contains('g')).into())?;
    "regexp_replace"(text: &str, pattern: &str, new: &str, from: i32) -> String =
        Search::new(call, text, pattern, from, "")?.replace(new, 1)?;
    "regexp_replace"(text: &str, pattern: &str, new: &str, from: i32, nth: i32) -> String =
        Search::new(call, text, pattern, from, "")?.replace(new, nth)?;
    "regexp_replace"(text: &str, pattern: &str, new: &str, from: i32, nth: i32, flags: &str)
        -> String = Search::new(call, text, pattern, from, flags)?.replace(new, nth)?;
}

fn operator(call: &Call, text: &str, pattern: &str) -> Result<bool> {
    let symbol = call.function.kind.name();
    let flags = if symbol.ends_with('*') { "i" } else { "" };
    Ok(is_match(call, text, pattern, flags)? != symbol.starts_with('!'))
}

fn is_match(call: &Call, text: &str, pattern: &str, flags: &str) -> Result<bool> {
    Pattern::cached(pattern, flags)?.is_match(text, call.session)
}

fn not_global<'a>(flags: &'a str, call: &Call) -> Result<&'a str> {
    if flags.contains('g') {
        let name = call.function.kind.name();
        return Err(invalid_parameter(format!("{name}() does not support the \"global\" option")));
    }
    Ok(flags)
}

/// The first group of the first match, or all of the match if the pattern has no group.
fn substring<'a>(call: &'a Call, text: &'a str, pattern: &str) -> Result<Option<&'a str>> {
    Search::new(call, text, pattern, 1, "")?.part(1, 1)
}

/// What each group of a match holds, or else the whole match.
type Groups<'a> = List<Option<&'a str>>;

/// The first match, or with the flag `g` all of them.
pub(crate) fn matches<'a>(
    call: &'a Call,
    text: &'a str,
    pattern: &str,
    flags: &str,
) -> Result<Vec<Groups<'a>>> {
    let mut search = Search::new(call, text, pattern, 1, flags)?;
    let (count, mut all, mut bytes) = (search.pattern.group_count(), Vec::new(), 0);
    while (all.is_empty() || flags.contains('g'))
        && let Some(found) = search.next()?
    {
        bytes += count.max(1) * (size_of::<bennu_types::Value>() + found.whole.len());
        check_length(bytes)?;
        let group = |number| found.group(number).map(|range| &text[range]);
        all.push(List((count.min(1)..=count).map(group).collect()));
    }
    Ok(all)
}

/// The text between the matches. An empty match splits nothing at either end or after a match.
pub(crate) fn split<'a>(
    call: &'a Call,
    text: &'a str,
    pattern: &str,
    flags: &str,
) -> Result<Vec<&'a str>> {
    let mut search = Search::once(call, text, pattern, 1, flags)?;
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(Match { whole, .. }) = search.next()? {
        if whole.start < text.len() && whole.end > start {
            check_items(parts.len())?;
            parts.push(&text[start..whole.start]);
            start = whole.end;
        }
    }
    parts.push(&text[start..]);
    Ok(parts)
}

pub(super) fn without_matches(call: &Call, text: &str, pattern: &str) -> Result<String> {
    Search::new(call, text, pattern, 1, "")?.replace("", 0)
}

fn at_least(name: &str, value: i32, least: i32) -> Result<usize> {
    if value < least { Err(bad_value(name, value)) } else { Ok(value as usize) }
}

fn bad_value(name: &str, value: i32) -> SqlError {
    invalid_parameter(format!("invalid value for parameter \"{name}\": {value}"))
}

/// The successive matches in a text.
struct Search<'a> {
    call: &'a Call<'a>,
    text: &'a str,
    pattern: std::rc::Rc<Pattern>,
    /// The byte at which the next search begins; `None` past the end.
    from: Option<usize>,
}

impl<'a> Search<'a> {
    fn new(call: &'a Call, text: &'a str, pattern: &str, from: i32, flags: &str) -> Result<Self> {
        let mut boundaries = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        let from = boundaries.nth(at_least("start", from, 1)? - 1);
        Ok(Search { call, text, pattern: Pattern::cached(pattern, flags)?, from })
    }

    /// For a function that refuses the flag `g`.
    fn once(call: &'a Call, text: &'a str, pattern: &str, from: i32, flags: &str) -> Result<Self> {
        Search::new(call, text, pattern, from, not_global(flags, call)?)
    }

    fn next(&mut self) -> Result<Option<Match<'a>>> {
        let Some(from) = self.from else { return Ok(None) };
        let found = self.pattern.find(self.text, from, self.call.session)?;
        self.from = found.as_ref().and_then(|Match { whole, .. }| match whole.is_empty() {
            true => self.text[whole.end..].chars().next().map(|next| whole.end + next.len_utf8()),
            false => Some(whole.end),
        });
        Ok(found)
    }

    fn total(mut self) -> Result<i32> {
        std::iter::from_fn(|| self.next().transpose())
            .try_fold(0, |count, next| next.map(|_| count + 1))
    }

    fn locate(&mut self, nth: i32, group: i32) -> Result<Option<Range<usize>>> {
        let (nth, group) = (at_least("n", nth, 1)?, at_least("subexpr", group, 0)?);
        let group = if group == 1 && self.pattern.group_count() == 0 { 0 } else { group };
        for _ in 1..nth {
            if self.next()?.is_none() {
                break;
            }
        }
        Ok(self.next()?.and_then(|found| found.group(group)))
    }

    fn part(mut self, nth: i32, group: i32) -> Result<Option<&'a str>> {
        Ok(self.locate(nth, group)?.map(|range| &self.text[range]))
    }

    fn place(mut self, nth: i32, end: i32, group: i32) -> Result<i32> {
        if !matches!(end, 0 | 1) {
            return Err(bad_value("endoption", end));
        }
        let at =
            self.locate(nth, group)?.map(|range| if end == 1 { range.end } else { range.start });
        Ok(at.map_or(0, |at| length(&self.text[..at]) as i32 + 1))
    }

    /// Replaces the match with this number, or every match for 0.
    fn replace(mut self, template: &str, nth: i32) -> Result<String> {
        let nth = at_least("n", nth, 0)?;
        let (mut out, mut copied, mut count) = (String::new(), 0, 0);
        while (nth == 0 || count < nth)
            && let Some(found) = self.next()?
        {
            count += 1;
            if count >= nth {
                out.push_str(&self.text[copied..found.whole.start]);
                self.expand(template, &found, &mut out)?;
                copied = found.whole.end;
            }
        }
        append(&mut out, &self.text[copied..]).map(|()| out)
    }

    fn expand(&self, mut template: &str, found: &Match, out: &mut String) -> Result<()> {
        let group = |number: u8| found.group(number.into()).map_or("", |range| &self.text[range]);
        while let Some((plain, rest)) = template.split_once('\\') {
            let (meant, used) = match rest.bytes().next() {
                Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
                Some(b'&') => (group(0), 1),
                next => ("\\", usize::from(next == Some(b'\\'))),
            };
            append(out, plain)?;
            append(out, meant)?;
            template = &rest[used..];
        }
        append(out, template)
    }
}

/// The regular expression for a pattern of SIMILAR TO. The part between two escaped double quotes
/// becomes its only group.
fn from_similar(pattern: &str, escape: &str) -> Result<String> {
    let escape = only(escape.chars())?;
    let mut out = String::from("^(?:");
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    // How many brackets are open, and where the outermost one's members begin.
    let (mut depth, mut members_start) = (0, 0);
    let mut rest = pattern.chars();
    while let Some(next) = rest.next() {
        match next {
            _ if Some(next) == escape => match rest.next() {
                Some('"') if depth == 0 => out.push_str(separators.next().ok_or_else(|| {
                    let message = "SQL regular expression may not contain more than two \
                                   escape-double-quote separators";
                    SqlError::new(SqlState::INVALID_USE_OF_ESCAPE_CHARACTER, message)
                })?),
                Some(escaped) => out.extend(['\\', escaped]),
                None => {}
            },
            '\\' => out.push_str("\\\\"),
            '[' => {
                out.push('[');
                members_start = if depth == 0 { out.len() } else { members_start };
                depth += 1;
            }
            _ if depth > 0 => {
                depth -= usize::from(next == ']' && !matches!(&out[members_start..], "" | "^"));
                out.push(next);
            }
            '%' => out.push_str(".*"),
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '.' | '^' | '$' => out.extend(['\\', next]),
            _ => out.push(next),
        }
    }
    Ok(out + ")$")
}
