//! Functions on `bytea`, and its encodings as text.

use std::fmt::Write;
use std::ops::Range;

use bennu_types::{Result, SqlError, SqlState, Style, Type, Value, utf8};
use md5::{Digest, Md5};
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::arithmetic::in_range;
use super::string::{overlay_spans, span};
use super::{check_length, invalid_parameter};
use crate::declare::overloads;

const BASE64_DIGITS: &[u8; 64] =
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// MIME's lines have 76 digits.
const BASE64_LINE_BYTES: usize = 57;

overloads! { call;
    "length" | "octet_length"(bytes: &[u8]) -> i32 [total] = bytes.len() as i32;
    "bit_length"(bytes: &[u8]) -> i32 = in_range((bytes.len() * 8).try_into().ok())?;
    "bit_count"(bytes: &[u8]) -> i64 [total] =
        bytes.iter().map(|byte| i64::from(byte.count_ones())).sum();

    "||"(left: &[u8], right: &[u8]) -> Vec<u8> = joined(&[left, right])?;
    "substr" | "substring"(bytes: &[u8], from: i32) -> Vec<u8> [total] =
        slice(bytes, span(from, None)?).to_vec();
    "substr" | "substring"(bytes: &[u8], from: i32, count: i32) -> Vec<u8> =
        slice(bytes, span(from, Some(count))?).to_vec();
    "overlay"(bytes: &[u8], new: &[u8], from: i32) -> Vec<u8> =
        overlay(bytes, new, from, new.len() as i32)?;
    "overlay"(bytes: &[u8], new: &[u8], from: i32, count: i32) -> Vec<u8> =
        overlay(bytes, new, from, count)?;
    "position"(bytes: &[u8], sought: &[u8]) -> i32 [total] =
        memchr::memmem::find(bytes, sought).map_or(0, |at| at as i32 + 1);
    "btrim"(bytes: &[u8], set: &[u8]) -> Vec<u8> [total] =
        trim_start(trim_end(bytes, set), set).into();
    "ltrim"(bytes: &[u8], set: &[u8]) -> Vec<u8> [total] = trim_start(bytes, set).into();
    "rtrim"(bytes: &[u8], set: &[u8]) -> Vec<u8> [total] = trim_end(bytes, set).into();
    "reverse"(bytes: &[u8]) -> Vec<u8> [total] = bytes.iter().rev().copied().collect();

    "get_byte"(bytes: &[u8], at: i32) -> i32 = bytes[index(at.into(), bytes.len())?].into();
    "set_byte"(bytes: &[u8], at: i32, byte: i32) -> Vec<u8> =
        with_byte(bytes, index(at.into(), bytes.len())?, |_| byte as u8);
    "get_bit"(bytes: &[u8], at: i64) -> i32 =
        i32::from(bytes[index(at, bytes.len() * 8)? / 8] >> (at % 8) & 1);
    "set_bit"(bytes: &[u8], at: i64, bit: i32) -> Vec<u8> = set_bit(bytes, at, bit)?;

    "md5"(text: &str) -> String [total] = hex::encode(Md5::digest(text));
    "md5"(bytes: &[u8]) -> String [total] = hex::encode(Md5::digest(bytes));
    "sha224"(bytes: &[u8]) -> Vec<u8> [total] = Sha224::digest(bytes).to_vec();
    "sha256"(bytes: &[u8]) -> Vec<u8> [total] = Sha256::digest(bytes).to_vec();
    "sha384"(bytes: &[u8]) -> Vec<u8> [total] = Sha384::digest(bytes).to_vec();
    "sha512"(bytes: &[u8]) -> Vec<u8> [total] = Sha512::digest(bytes).to_vec();
    "crc32"(bytes: &[u8]) -> i64 [total] = crc32fast::hash(bytes).into();
    "encode"(bytes: &[u8], encoding: &str) -> String = encode(bytes, encoding)?;
    "decode"(text: &str, encoding: &str) -> Vec<u8> = decode(text, encoding)?;
    "convert_to"(text: &str, charset: &str) -> Vec<u8> [stable] = in_utf8(text, charset)?.into();
    "convert_from"(bytes: &[u8], charset: &str) -> &str [stable] = utf8(in_utf8(bytes, charset)?)?;
}

fn joined(parts: &[&[u8]]) -> Result<Vec<u8>> {
    check_length(parts.iter().map(|part| part.len()).sum())?;
    Ok(parts.concat())
}

fn slice(bytes: &[u8], range: Range<usize>) -> &[u8] {
    bytes.get(range.start..range.end.min(bytes.len())).unwrap_or_default()
}

fn overlay(bytes: &[u8], new: &[u8], from: i32, count: i32) -> Result<Vec<u8>> {
    let [before, after] = overlay_spans(from, count)?;
    joined(&[slice(bytes, before), new, slice(bytes, after)])
}

fn members(set: &[u8]) -> [bool; 256] {
    let mut members = [false; 256];
    set.iter().for_each(|&byte| members[usize::from(byte)] = true);
    members
}

fn trim_start<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    let members = members(set);
    &bytes[bytes.iter().take_while(|&&byte| members[usize::from(byte)]).count()..]
}

fn trim_end<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    let members = members(set);
    &bytes[..bytes.iter().rposition(|&byte| !members[usize::from(byte)]).map_or(0, |last| last + 1)]
}

fn index(at: i64, count: usize) -> Result<usize> {
    usize::try_from(at).ok().filter(|&at| at < count).ok_or_else(|| {
        let message = format!("index {at} out of valid range, 0..{}", count as i64 - 1);
        SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

fn with_byte(bytes: &[u8], at: usize, change: impl FnOnce(u8) -> u8) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    changed[at] = change(bytes[at]);
    changed
}

fn set_bit(bytes: &[u8], at: i64, bit: i32) -> Result<Vec<u8>> {
    let at = index(at, bytes.len() * 8)?;
    if !matches!(bit, 0 | 1) {
        return Err(invalid_parameter("new bit must be 0 or 1"));
    }
    Ok(with_byte(bytes, at / 8, |byte| byte & !(1 << (at % 8)) | (bit as u8) << (at % 8)))
}

fn in_utf8<T>(content: T, charset: &str) -> Result<T> {
    match charset.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "unicode" => Ok(content),
        _ => Err(SqlError::unsupported(format_args!("conversion to or from \"{charset}\""))),
    }
}

pub(super) fn encode(bytes: &[u8], encoding: &str) -> Result<String> {
    let is_octal = |byte: u8| byte == 0 || !byte.is_ascii();
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => check_length(bytes.len() * 2).map(|()| hex::encode(bytes)),
        "base64" => check_length(bytes.len() / 3 * 4).map(|()| encode_base64(bytes)),
        "escape" => {
            check_length(bytes.iter().map(|&byte| if is_octal(byte) { 4 } else { 1 }).sum())?;
            let mut out = String::with_capacity(bytes.len());
            for &byte in bytes {
                match byte {
                    b'\\' => out.push_str("\\\\"),
                    _ if is_octal(byte) => {
                        write!(out, "\\{byte:03o}").map_err(SqlError::internal)?
                    }
                    _ => out.push(byte.into()),
                }
            }
            Ok(out)
        }
        _ => Err(unknown_encoding(encoding)),
    }
}

pub(super) fn decode(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let parse = |text: &str| match Type::Bytea.parse(text, &Style::default())? {
        Value::Bytes(bytes) => Ok(bytes),
        other => Err(SqlError::internal(format!("bytea was read as {other:?}"))),
    };
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => parse(&format!("\\x{text}")),
        "base64" => decode_base64(text),
        "hbase" => Ok(super::phoenix::unescape(text)),
        // The leading character keeps the text from being taken for the hex form.
        "escape" => parse(&format!("-{text}")).map(|mut bytes| bytes.split_off(1)),
        _ => Err(unknown_encoding(encoding)),
    }
}

pub(super) fn unknown_encoding(name: &str) -> SqlError {
    invalid_parameter(format!("unrecognized encoding: \"{name}\""))
}

fn encode_base64(bytes: &[u8]) -> String {
    let mut out = String::new();
    for line in bytes.chunks(BASE64_LINE_BYTES) {
        for group in line.chunks(3) {
            let bits =
                (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
            let digit = |at: usize| char::from(BASE64_DIGITS[bits >> (18 - 6 * at) & 63]);
            out.extend((0..4).map(|at| if at <= group.len() { digit(at) } else { '=' }));
        }
        if line.len() == BASE64_LINE_BYTES {
            out.push('\n');
        }
    }
    out
}

fn decode_base64(text: &str) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len() / 4 * 3);
    let (mut bits, mut digits, mut group_bytes) = (0_u32, 0, 3);
    for symbol in text.chars().filter(|symbol| !matches!(symbol, ' ' | '\t' | '\n' | '\r')) {
        let digit = match (symbol, digits) {
            ('=', _) if group_bytes < 3 => 0,
            ('=', 2 | 3) => {
                group_bytes = digits - 1;
                0
            }
            ('=', _) => {
                return Err(invalid_parameter("unexpected \"=\" while decoding base64 sequence"));
            }
            _ => BASE64_DIGITS.iter().position(|&digit| char::from(digit) == symbol).ok_or_else(
                || {
                    invalid_parameter(format!(
                        "invalid symbol \"{symbol}\" found while decoding base64 sequence"
                    ))
                },
            )?,
        };
        (bits, digits) = (bits << 6 | digit as u32, (digits + 1) % 4);
        if digits == 0 {
            out.extend(&bits.to_be_bytes()[1..=group_bytes]);
        }
    }
    if digits != 0 {
        return Err(invalid_parameter("invalid base64 end sequence")
            .with_hint("Input data is missing padding, is truncated, or is otherwise corrupted."));
    }
    Ok(out)
}
