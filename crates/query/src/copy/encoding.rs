//! The encodings that a COPY file may have. All of them spell ASCII alike, so lines can be found
//! before they are decoded.

use std::borrow::Cow;

use bennu_types::{Result, SqlError, SqlState, utf8};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    Latin1,
    Windows1252,
}

/// The bytes from 0x80 to 0x9F, where Windows-1252 parts from Latin-1. NUL marks a gap.
const WINDOWS_1252: [char; 32] = [
    '€', '\0', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\0', 'Ž', '\0', '\0', '‘',
    '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\0', 'ž', 'Ÿ',
];

impl Encoding {
    pub fn named(name: &str) -> Result<Encoding> {
        let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        match letters.to_ascii_lowercase().as_str() {
            "utf8" | "unicode" | "sqlascii" => Ok(Encoding::Utf8),
            "latin1" | "iso88591" => Ok(Encoding::Latin1),
            "win1252" | "windows1252" => Ok(Encoding::Windows1252),
            _ => Err(SqlError::unsupported(format!("COPY with encoding \"{name}\""))
                .with_hint("COPY reads and writes UTF8, LATIN1 and WIN1252.")),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        if self == Encoding::Utf8 || bytes.is_ascii() {
            return utf8(bytes).map(Cow::Borrowed);
        }
        let decode = |&byte: &u8| {
            self.character(byte).ok_or_else(|| untranslatable(&[byte], self, Encoding::Utf8))
        };
        bytes.iter().map(decode).collect::<Result<String>>().map(Cow::Owned)
    }

    /// Turns UTF-8 into this encoding.
    pub fn encode(self, text: &mut Vec<u8>) -> Result<()> {
        if self == Encoding::Utf8 || text.is_ascii() {
            return Ok(());
        }
        let encode = |c: char| {
            let mut candidates = u8::try_from(c).into_iter().chain(0x80..0xA0);
            candidates
                .find(|&byte| self.character(byte) == Some(c))
                .ok_or_else(|| untranslatable(c.to_string().as_bytes(), Encoding::Utf8, self))
        };
        *text = utf8(text)?.chars().map(encode).collect::<Result<_>>()?;
        Ok(())
    }

    fn character(self, byte: u8) -> Option<char> {
        let character = match (self, byte) {
            (Encoding::Windows1252, 0x80..0xA0) => WINDOWS_1252[usize::from(byte - 0x80)],
            _ => char::from(byte),
        };
        (character != '\0').then_some(character)
    }

    fn name(self) -> &'static str {
        match self {
            Encoding::Utf8 => "UTF8",
            Encoding::Latin1 => "LATIN1",
            Encoding::Windows1252 => "WIN1252",
        }
    }
}

fn untranslatable(bytes: &[u8], from: Encoding, to: Encoding) -> SqlError {
    let bytes: Vec<_> = bytes.iter().map(|byte| format!("0x{byte:02x}")).collect();
    let (bytes, from, to) = (bytes.join(" "), from.name(), to.name());
    SqlError::new(
        SqlState::UNTRANSLATABLE_CHARACTER,
        format!(
            "character with byte sequence {bytes} in encoding \"{from}\" has no equivalent in \
             encoding \"{to}\""
        ),
    )
}
