//! The values of lexemes that the scanner has already found to be complete.

use std::borrow::Cow;

use bennu_types::{Result, SqlError, SqlState, utf8};

use super::{continuation, radix_prefix};

/// A number in plain decimal notation.
pub(crate) fn decimal_text(number: &str) -> Result<String> {
    let digits = number.replace('_', "");
    let Some(radix) = radix_prefix(digits.as_bytes()) else { return Ok(digits) };
    u128::from_str_radix(&digits[2..], radix)
        .map(|value| value.to_string())
        .map_err(|_| SqlError::unsupported("a non-decimal integer of more than 128 bits"))
}

/// What stands between the quotes that `quoted` begins and ends with.
pub(crate) fn quoted_text(quoted: &str) -> Cow<'_, str> {
    let quote = char::from(quoted.as_bytes()[0]);
    let mut rest = &quoted[1..];
    let mut text = String::new();
    while let Some((piece, after)) = rest.split_once(quote) {
        if after.is_empty() && text.is_empty() {
            return Cow::Borrowed(piece);
        }
        text.push_str(piece);
        rest = match after.strip_prefix(quote) {
            Some(after_pair) => {
                text.push(quote);
                after_pair
            }
            None => continuation(after.as_bytes(), 0).map_or("", |resumed| &after[resumed..]),
        };
    }
    Cow::Owned(text)
}

/// The value of `E'...'`, given from its first quote on.
pub(crate) fn escaped_text(quoted: &str) -> Result<String> {
    let mut rest = &quoted.as_bytes()[1..];
    let mut text = Unescaped::default();
    loop {
        rest = match rest {
            [b'\\', marker @ (b'u' | b'U'), digits @ ..] => {
                let length = if *marker == b'u' { 4 } else { 8 };
                let (code, after) = exact_hexadecimal(digits, length).ok_or_else(|| {
                    SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
                })?;
                text.push_code(code)?;
                after
            }
            [b'\\', escape @ ..] => {
                let (byte, after) = escaped_byte(escape);
                text.push(&[byte])?;
                after
            }
            [b'\'', b'\'', after @ ..] => {
                text.push(b"'")?;
                after
            }
            [b'\'', after @ ..] => continuation(after, 0).map_or(&[][..], |at| &after[at..]),
            [byte, after @ ..] => {
                text.push(&[*byte])?;
                after
            }
            [] => return text.finish(),
        };
    }
}

fn escaped_byte(escape: &[u8]) -> (u8, &[u8]) {
    let (code, after) = match escape {
        [b'0'..=b'7', ..] => leading_digits(escape, 8, 3),
        [b'x', first, ..] if first.is_ascii_hexdigit() => leading_digits(&escape[1..], 16, 2),
        [b'b', after @ ..] => (0x08, after),
        [b't', after @ ..] => (0x09, after),
        [b'n', after @ ..] => (0x0A, after),
        [b'v', after @ ..] => (0x0B, after),
        [b'f', after @ ..] => (0x0C, after),
        [b'r', after @ ..] => (0x0D, after),
        [other, after @ ..] => (u32::from(*other), after),
        [] => (0, escape),
    };
    (code as u8, after)
}

/// The value of `U&'...'` or `U&"..."`, given from its first quote on.
pub(crate) fn unicode_text(quoted: &str) -> Result<String> {
    let content = quoted_text(quoted);
    let mut rest = content.as_bytes();
    let mut text = Unescaped::default();
    loop {
        rest = match rest {
            [b'\\', b'\\', after @ ..] => {
                text.push(b"\\")?;
                after
            }
            [b'\\', escape @ ..] => {
                let code = match escape {
                    [b'+', digits @ ..] => exact_hexadecimal(digits, 6),
                    digits => exact_hexadecimal(digits, 4),
                };
                let (code, after) = code.ok_or_else(|| malformed("invalid Unicode escape"))?;
                text.push_code(code)?;
                after
            }
            [byte, after @ ..] => {
                text.push(&[*byte])?;
                after
            }
            [] => return text.finish(),
        };
    }
}

fn leading_digits(bytes: &[u8], radix: u32, most: usize) -> (u32, &[u8]) {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) =
        digits.fold((0, 0), |(value, count), next| (value * radix + next, count + 1));
    (value, &bytes[count..])
}

fn exact_hexadecimal(bytes: &[u8], length: usize) -> Option<(u32, &[u8])> {
    Some(leading_digits(bytes, 16, length)).filter(|(_, after)| after.len() + length == bytes.len())
}

fn malformed(problem: &str) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, problem)
}

#[derive(Default)]
struct Unescaped {
    bytes: Vec<u8>,
    high_surrogate: Option<u32>,
}

impl Unescaped {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.high_surrogate.is_some() {
            return Err(malformed("invalid Unicode surrogate pair"));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn push_code(&mut self, code: u32) -> Result<()> {
        let code = match (self.high_surrogate.take(), code) {
            (None, 0xD800..=0xDBFF) => {
                self.high_surrogate = Some(code);
                return Ok(());
            }
            (Some(high), 0xDC00..=0xDFFF) => 0x10000 + ((high & 0x3FF) << 10 | code & 0x3FF),
            (Some(_), _) | (None, 0xDC00..=0xDFFF) => {
                return Err(malformed("invalid Unicode surrogate pair"));
            }
            (None, _) => code,
        };
        let character = char::from_u32(code).filter(|&character| character != '\0');
        let character = character.ok_or_else(|| malformed("invalid Unicode escape value"))?;
        self.push(character.encode_utf8(&mut [0; 4]).as_bytes())
    }

    fn finish(mut self) -> Result<String> {
        self.push(&[])?;
        utf8(&self.bytes).map(str::to_owned)
    }
}
