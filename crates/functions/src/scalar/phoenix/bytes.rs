//! Phoenix's functions on bytes, and its encodings.

use bennu_types::Result;

use super::present;
use crate::declare::{Optional, overloads};
use crate::scalar::bytes::{decode, encode, unknown_encoding};
use crate::scalar::check_length;

const BASE62_DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

overloads! { call;
    "subbinary"(bytes: &[u8], from: i64, count: Optional<i64>) -> Option<Vec<u8>> [total] =
        part(bytes, from, count.or(i64::MAX)).and_then(present).map(<[u8]>::to_vec);
    "encode"(number: i64, encoding: &str) -> String = match encoding {
        _ if encoding.eq_ignore_ascii_case("base62") => base62(number),
        _ => return Err(unknown_encoding(encoding)),
    };
    "encode_binary"(bytes: &[u8], encoding: &str) -> Option<String> =
        present(encode_binary(bytes, encoding)?);
    "decode_binary"(text: &str, encoding: &str) -> Option<Vec<u8>> =
        present(decode_binary(text, encoding)?);
}

/// A start of 0 is the same as 1, and a negative one counts from the end.
fn part(bytes: &[u8], from: i64, count: i64) -> Option<&[u8]> {
    let start = if from < 0 { from + bytes.len() as i64 } else { from.max(1) - 1 };
    let rest = bytes.get(usize::try_from(start).ok()?..)?;
    Some(&rest[..rest.len().min(usize::try_from(count).ok()?)])
}

fn base62(number: i64) -> String {
    let quotients = |&rest: &u64| (rest >= 62).then_some(rest / 62);
    let digits = std::iter::successors(Some(number.unsigned_abs()), quotients)
        .map(|rest| char::from(BASE62_DIGITS[(rest % 62) as usize]));
    let backwards: Vec<char> = digits.chain((number < 0).then_some('-')).collect();
    backwards.into_iter().rev().collect()
}

fn encode_binary(bytes: &[u8], encoding: &str) -> Result<String> {
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => encode(bytes, encoding),
        "base64" => Ok(encode(bytes, encoding)?.replace('\n', "")),
        "hbase" => escape(bytes),
        _ => Err(unknown_encoding(encoding)),
    }
}

fn decode_binary(text: &str, encoding: &str) -> Result<Vec<u8>> {
    match encoding.to_ascii_lowercase().as_str() {
        "hex" | "hbase" => decode(text, encoding),
        // Java does not insist on the padding.
        "base64" if !text.contains('=') => {
            let digits = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
            decode(&format!("{text}{}", "=".repeat(digits.next_multiple_of(4) - digits)), encoding)
        }
        "base64" => decode(text, encoding),
        _ => Err(unknown_encoding(encoding)),
    }
}

/// As HBase's shell shows bytes: printable ASCII as it is, and the rest like `\xFF`.
fn escape(bytes: &[u8]) -> Result<String> {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && byte != b'\\';
    check_length(bytes.iter().map(|&byte| if is_plain(byte) { 1 } else { 4 }).sum())?;
    let mut out = String::with_capacity(bytes.len());
    for &byte in bytes {
        match is_plain(byte) {
            true => out.push(byte.into()),
            false => out += &format!("\\x{byte:02X}"),
        }
    }
    Ok(out)
}

/// The inverse of [`escape`]. A backslash that begins no escape stands for itself.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    while let [first, after @ ..] = rest {
        let mut byte = [*first];
        let digits = rest.strip_prefix(b"\\x").and_then(|escape| escape.get(..2));
        let is_escape = digits.is_some_and(|it| hex::decode_to_slice(it, &mut byte).is_ok());
        out.push(if is_escape { byte[0] } else { *first });
        rest = if is_escape { &rest[4..] } else { after };
    }
    out
}
