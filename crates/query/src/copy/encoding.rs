//! The encodings that a COPY file may have: UTF-8, and those with one byte for a character. All of
//! them spell ASCII alike, so lines can be found before they are decoded.

use std::borrow::Cow;
use std::sync::LazyLock;

use bennu_types::{Result, SqlError, SqlState, utf8};

/// PostgreSQL's name for each, and the standard's.
const NAMES: [(&str, &str); 26] = [
    ("WIN1252", "windows-1252"),
    ("WIN1250", "windows-1250"),
    ("WIN1251", "windows-1251"),
    ("WIN1253", "windows-1253"),
    ("WIN1254", "windows-1254"),
    ("WIN1255", "windows-1255"),
    ("WIN1256", "windows-1256"),
    ("WIN1257", "windows-1257"),
    ("WIN1258", "windows-1258"),
    ("WIN866", "ibm866"),
    ("WIN874", "windows-874"),
    ("LATIN1", "iso-8859-1"),
    ("LATIN2", "iso-8859-2"),
    ("LATIN3", "iso-8859-3"),
    ("LATIN4", "iso-8859-4"),
    ("LATIN5", "iso-8859-9"),
    ("LATIN6", "iso-8859-10"),
    ("LATIN7", "iso-8859-13"),
    ("LATIN8", "iso-8859-14"),
    ("LATIN9", "iso-8859-15"),
    ("LATIN10", "iso-8859-16"),
    ("ISO_8859_5", "iso-8859-5"),
    ("ISO_8859_6", "iso-8859-6"),
    ("ISO_8859_7", "iso-8859-7"),
    ("ISO_8859_8", "iso-8859-8"),
    ("KOI8R", "koi8-r"),
];

/// How the names begin of the other encodings that PostgreSQL has.
const MISSING: [&str; 14] = [
    "abc", "alt", "big5", "euc", "gb", "johab", "koi8", "mskanji", "mule", "shiftjis", "sjis",
    "tcvn", "uhc", "win",
];

static CODE_PAGES: LazyLock<[CodePage; NAMES.len()]> =
    LazyLock::new(|| NAMES.map(|(name, label)| CodePage::new(name, label)));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    SingleByte(&'static CodePage),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct CodePage {
    name: &'static str,
    label: &'static str,
    characters: [Option<char>; 256],
}

impl CodePage {
    /// The library follows browsers, which fill the gaps of Windows' code pages with control
    /// characters, and the controls of ISO's with Windows' letters. PostgreSQL does neither.
    fn new(name: &'static str, label: &'static str) -> CodePage {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes());
        let character = |byte: u8| match byte {
            0 => None,
            // A late addition, which PostgreSQL lacks.
            0xCA if name == "WIN1255" => None,
            0x01..0x80 => Some(char::from(byte)),
            0x80..0xA0 if label.starts_with("iso") => Some(char::from(byte)),
            _ => {
                let bytes = [byte];
                let text = encoding?.decode_without_bom_handling_and_without_replacement(&bytes)?;
                text.chars().next().filter(|character| !character.is_control())
            }
        };
        CodePage { name, label, characters: std::array::from_fn(|byte| character(byte as u8)) }
    }

    fn byte(&self, character: char) -> Option<u8> {
        let mut candidates = u8::try_from(character).into_iter().chain(0x80..=0xFF);
        candidates.find(|&byte| self.characters[usize::from(byte)] == Some(character))
    }
}

impl Encoding {
    pub fn windows_1252() -> Encoding {
        Encoding::SingleByte(&CODE_PAGES[0])
    }

    pub fn named(name: &str) -> Result<Encoding> {
        let letters = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
        let wanted = letters(name);
        if matches!(wanted.as_str(), "utf8" | "unicode" | "sqlascii") {
            return Ok(Encoding::Utf8);
        }
        let is_wanted = |page: &&CodePage| [page.name, page.label].map(letters).contains(&wanted);
        CODE_PAGES.iter().find(is_wanted).map(Encoding::SingleByte).ok_or_else(|| {
            let known = NAMES.map(|(name, _)| name).join(", ");
            let error = if MISSING.iter().any(|start| wanted.starts_with(start)) {
                SqlError::unsupported(format!("COPY with encoding \"{name}\""))
            } else {
                let message = "argument to option \"encoding\" must be a valid encoding name";
                SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
            };
            error.with_hint(format!("COPY reads and writes UTF8, {known}."))
        })
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        match self {
            Encoding::SingleByte(page) if !bytes.is_ascii() => {
                let decode = |&byte: &u8| {
                    page.characters[usize::from(byte)]
                        .ok_or_else(|| untranslatable(&[byte], page.name, "UTF8"))
                };
                bytes.iter().map(decode).collect::<Result<String>>().map(Cow::Owned)
            }
            _ => utf8(bytes).map(Cow::Borrowed),
        }
    }

    /// Turns UTF-8 into this encoding.
    pub fn encode(self, text: &mut Vec<u8>) -> Result<()> {
        if let Encoding::SingleByte(page) = self
            && !text.is_ascii()
        {
            let encode = |c: char| {
                page.byte(c)
                    .ok_or_else(|| untranslatable(c.to_string().as_bytes(), "UTF8", page.name))
            };
            *text = utf8(text)?.chars().map(encode).collect::<Result<_>>()?;
        }
        Ok(())
    }
}

fn untranslatable(bytes: &[u8], from: &str, to: &str) -> SqlError {
    let bytes: Vec<_> = bytes.iter().map(|byte| format!("0x{byte:02x}")).collect();
    let bytes = bytes.join(" ");
    SqlError::new(
        SqlState::UNTRANSLATABLE_CHARACTER,
        format!(
            "character with byte sequence {bytes} in encoding \"{from}\" has no equivalent in \
             encoding \"{to}\""
        ),
    )
}
