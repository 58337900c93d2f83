//! Functions on text. Positions and lengths count characters, from 1.

use std::ops::Range;

use bennu_types::{CompactString, Result, SqlError, SqlState};
use foldhash::{HashMap, HashSet};

use super::arithmetic::in_range;
use super::{check_length, invalid_parameter};
use crate::declare::{Padded, overloads};

overloads! { call;
    "length" | "char_length" | "character_length"(text: &str) -> i32 [total] = length(text) as i32;
    "octet_length"(text: &str) -> i32 [total] = text.len() as i32;
    "octet_length"(text: Padded) -> i32 [total] = text.0.len() as i32;
    "bit_length"(text: &str) -> i32 = in_range((text.len() * 8).try_into().ok())?;

    "lower" | "casefold"(text: &str) -> CompactString [total] =
        edit(text, str::make_ascii_lowercase);
    "upper"(text: &str) -> CompactString [total] = edit(text, str::make_ascii_uppercase);
    "initcap"(text: &str) -> CompactString [total] = capitalize_words(text);

    "substr" | "substring"(text: &str, from: i32) -> &str [total] = slice(text, span(from, None)?);
    "substr" | "substring"(text: &str, from: i32, count: i32) -> &str =
        slice(text, span(from, Some(count))?);
    "left"(text: &str, count: i32) -> &str [total] = slice(text, 0..kept(text, count));
    "right"(text: &str, count: i32) -> &str [total] =
        slice(text, length(text).saturating_sub(kept(text, count))..usize::MAX);
    "overlay"(text: &str, new: &str, from: i32) -> CompactString =
        overlay(text, new, from, length(new) as i32)?;
    "overlay"(text: &str, new: &str, from: i32, count: i32) -> CompactString =
        overlay(text, new, from, count)?;
    "split_part"(text: &str, delimiter: &str, field: i32) -> &str =
        split_part(text, delimiter, field)?;

    "position" | "strpos"(text: &str, sought: &str) -> i32 [total] =
        text.find(sought).map_or(0, |at| length(&text[..at]) as i32 + 1);
    "^@" | "starts_with"(text: &str, prefix: &str) -> bool [total] = text.starts_with(prefix);

    "btrim"(text: &str) -> &str [total] = text.trim_matches(' ');
    "ltrim"(text: &str) -> &str [total] = text.trim_start_matches(' ');
    "rtrim"(text: &str) -> &str [total] = text.trim_end_matches(' ');
    "btrim"(text: &str, set: &str) -> &str [total] = text.trim_matches(member_of(set));
    "ltrim"(text: &str, set: &str) -> &str [total] = text.trim_start_matches(member_of(set));
    "rtrim"(text: &str, set: &str) -> &str [total] = text.trim_end_matches(member_of(set));

    "lpad"(text: &str, width: i32) -> String = pad(text, width, " ", Side::Left)?;
    "rpad"(text: &str, width: i32) -> String = pad(text, width, " ", Side::Right)?;
    "lpad"(text: &str, width: i32, fill: &str) -> String = pad(text, width, fill, Side::Left)?;
    "rpad"(text: &str, width: i32, fill: &str) -> String = pad(text, width, fill, Side::Right)?;

    "||"(left: &str, right: &str) -> CompactString = joined(&[left, right])?;
    "repeat"(text: &str, times: i32) -> String = repeat(text, times.max(0) as usize)?;
    "replace"(text: &str, old: &str, new: &str) -> String = replace(text, old, new)?;
    "reverse"(text: &str) -> CompactString [total] = text.chars().rev().collect();
    "translate"(text: &str, old: &str, new: &str) -> CompactString =
        translate(text, old, new);

    "ascii"(text: &str) -> i32 [total] = text.chars().next().map_or(0, |first| first as i32);
    "chr"(code: i32) -> String = character(code)?.into();
    "to_hex"(number: i32) -> String [total] = format!("{number:x}");
    "to_hex"(number: i64) -> String [total] = format!("{number:x}");
    "to_oct"(number: i32) -> String [total] = format!("{number:o}");
    "to_oct"(number: i64) -> String [total] = format!("{number:o}");
    "to_bin"(number: i32) -> String [total] = format!("{number:b}");
    "to_bin"(number: i64) -> String [total] = format!("{number:b}");
}

pub(super) fn length(text: &str) -> usize {
    text.chars().count()
}

/// The characters in a range that counts from 0 and may reach past the end.
fn slice(text: &str, range: Range<usize>) -> &str {
    let offset = |text: &str, characters: usize| match text.as_bytes().get(..characters) {
        None => text.len(),
        Some(head) if head.is_ascii() => characters,
        Some(_) => text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at),
    };
    let rest = &text[offset(text, range.start)..];
    &rest[..offset(rest, range.len())]
}

/// What SQL's `FROM from FOR count` selects, counting from 0.
pub(super) fn span(from: i32, count: Option<i32>) -> Result<Range<usize>> {
    let index = |position: i64| (position - 1).max(0) as usize;
    let end = match count {
        None => usize::MAX,
        Some(count @ 0..) => index(i64::from(from) + i64::from(count)),
        Some(_) => return Err(negative_length()),
    };
    Ok(index(from.into())..end)
}

/// What stays before and after the part that `overlay` replaces.
pub(super) fn overlay_spans(from: i32, count: i32) -> Result<[Range<usize>; 2]> {
    if from <= 0 {
        return Err(negative_length());
    }
    Ok([span(1, Some(from - 1))?, span(in_range(from.checked_add(count))?, None)?])
}

fn negative_length() -> SqlError {
    SqlError::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed")
}

fn overlay(text: &str, new: &str, from: i32, count: i32) -> Result<CompactString> {
    let [before, after] = overlay_spans(from, count)?;
    joined(&[slice(text, before), new, slice(text, after)])
}

/// A negative count says how many characters to leave out.
fn kept(text: &str, count: i32) -> usize {
    match count {
        0.. => count as usize,
        _ => length(text).saturating_sub(count.unsigned_abs() as usize),
    }
}

pub(super) fn joined(parts: &[&str]) -> Result<CompactString> {
    let bytes = parts.iter().map(|part| part.len()).sum();
    check_length(bytes)?;
    let mut whole = CompactString::with_capacity(bytes);
    parts.iter().for_each(|part| whole.push_str(part));
    Ok(whole)
}

fn edit(text: &str, change: fn(&mut str)) -> CompactString {
    let mut copy = CompactString::new(text);
    change(&mut copy);
    copy
}

fn capitalize_words(text: &str) -> CompactString {
    let mut in_word = false;
    let recase = |next: char| match std::mem::replace(&mut in_word, next.is_ascii_alphanumeric()) {
        true => next.to_ascii_lowercase(),
        false => next.to_ascii_uppercase(),
    };
    text.chars().map(recase).collect()
}

fn split_part<'a>(text: &'a str, delimiter: &str, field: i32) -> Result<&'a str> {
    let skipped = match field {
        0 => return Err(invalid_parameter("field position must not be zero")),
        _ if delimiter.is_empty() => return Ok(if matches!(field, 1 | -1) { text } else { "" }),
        1.. => Some(field as usize - 1),
        // Delimiters that overlap are found from the left even so.
        _ => text.split(delimiter).count().checked_sub(field.unsigned_abs() as usize),
    };
    Ok(skipped.and_then(|skipped| text.split(delimiter).nth(skipped)).unwrap_or(""))
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

pub(super) fn pad(text: &str, width: i32, fill: &str, side: Side) -> Result<String> {
    let width = width.max(0) as usize;
    let text = slice(text, 0..width);
    if fill.is_empty() {
        return Ok(text.to_owned());
    }
    let (lacking, step) = (width - length(text), length(fill));
    let partial = slice(fill, 0..lacking % step);
    check_length(text.len() + fill.len() * (lacking / step) + partial.len())?;
    let filling = fill.repeat(lacking / step);
    Ok(match side {
        Side::Left => [&filling, partial, text].concat(),
        Side::Right => [text, &filling, partial].concat(),
    })
}

fn repeat(text: &str, times: usize) -> Result<String> {
    check_length(text.len().saturating_mul(times))?;
    Ok(text.repeat(if text.is_empty() { 0 } else { times }))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    if old.is_empty() {
        return Ok(text.to_owned());
    }
    if new.len() > old.len() {
        check_length(text.len() + text.matches(old).count() * (new.len() - old.len()))?;
    }
    Ok(text.replace(old, new))
}

/// Up to so many bytes, searching a list of characters is faster than hashing it.
const SHORT_LIST: usize = 64;

fn member_of(list: &str) -> impl Fn(char) -> bool {
    let hashed = (list.len() > SHORT_LIST).then(|| HashSet::from_iter(list.chars()));
    move |sought| hashed.as_ref().map_or_else(|| list.contains(sought), |it| it.contains(&sought))
}

fn translate(text: &str, old: &str, new: &str) -> CompactString {
    let pairs = || old.chars().zip(new.chars().map(Some).chain(std::iter::repeat(None)));
    let hashed = (old.len() > SHORT_LIST).then(|| {
        let mut first_pairs = HashMap::default();
        pairs().for_each(|(old, new)| _ = first_pairs.entry(old).or_insert(new));
        first_pairs
    });
    let translated = |character| match &hashed {
        Some(hashed) => hashed.get(&character).copied(),
        None => pairs().find(|pair| pair.0 == character).map(|pair| pair.1),
    };
    text.chars().filter_map(|it| translated(it).unwrap_or(Some(it))).collect()
}

fn character(code: i32) -> Result<char> {
    let problem = match (code, char::from_u32(code as u32)) {
        (..0, _) => return Err(invalid_parameter("character number must be positive")),
        (0, _) => "null character not permitted".to_owned(),
        (_, Some(character)) => return Ok(character),
        (0x11_0000.., _) => format!("requested character too large for encoding: {code}"),
        _ => format!("requested character not valid for encoding: {code}"),
    };
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, problem))
}
