//! `bytea` and `uuid` as text.

use crate::{ByteaOutput, Result, SqlError, SqlState, Uuid};

pub(super) fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    match text.strip_prefix("\\x") {
        Some(digits) => hex::decode(digits).or_else(|_| parse_spaced_hex(digits)),
        None => parse_escaped(text.as_bytes()).ok_or_else(|| {
            let message = "invalid input syntax for type bytea";
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        }),
    }
}

/// White space may stand between pairs of digits.
fn parse_spaced_hex(text: &str) -> Result<Vec<u8>> {
    let invalid = |message: String| SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message);
    let value = |digit: char| {
        digit.to_digit(16).ok_or_else(|| invalid(format!("invalid hexadecimal digit: \"{digit}\"")))
    };
    let (mut digits, mut bytes) = (text.chars(), Vec::new());
    while let Some(high) = digits.find(|digit| !matches!(digit, ' ' | '\t' | '\n' | '\r')) {
        let high = value(high)?;
        let odd = || invalid("invalid hexadecimal data: odd number of digits".into());
        bytes.push((high * 16 + value(digits.next().ok_or_else(odd)?)?) as u8);
    }
    Ok(bytes)
}

fn parse_escaped(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return Some(bytes),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', ..] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

pub(super) fn write_bytea(bytes: &[u8], format: ByteaOutput, out: &mut Vec<u8>) {
    match format {
        ByteaOutput::Hex => {
            let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            out.extend_from_slice(b"\\x");
            out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        }
        ByteaOutput::Escape => {
            for &byte in bytes {
                match byte {
                    b'\\' => out.extend_from_slice(b"\\\\"),
                    b' '..=b'~' => out.push(byte),
                    _ => {
                        out.push(b'\\');
                        out.extend([6, 3, 0].map(|shift| b'0' + (byte >> shift & 7)));
                    }
                }
            }
        }
    }
}

/// 32 digits, with a hyphen after any group of four but the last, and perhaps in braces.
pub(super) fn parse_uuid(text: &str) -> Option<Uuid> {
    let mut rest =
        text.strip_prefix('{').map_or(Some(text), |open| open.strip_suffix('}'))?.as_bytes();
    let mut bytes = [0; 16];
    for (index, pair) in bytes.chunks_mut(2).enumerate() {
        let digits;
        (digits, rest) = match rest {
            [b'-', rest @ ..] if index > 0 => rest.split_at_checked(4)?,
            _ => rest.split_at_checked(4)?,
        };
        hex::decode_to_slice(digits, pair).ok()?;
    }
    rest.is_empty().then(|| Uuid::from_bytes(bytes))
}
