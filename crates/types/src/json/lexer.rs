//! The tokens of JSON text, and errors that show the line that they are in.

use std::borrow::Cow;

use crate::{Result, SqlError, SqlState};

/// An error shows less than this many bytes before its place.
const EXCERPT: usize = 50;
const LOW_SURROGATE_RULE: &str = "Unicode low surrogate must follow a high surrogate.";

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Mark(u8),
    Null,
    Bool(bool),
    Number,
    String(Cow<'a, str>),
    End,
}

pub(super) struct Lexer<'a> {
    pub text: &'a str,
    /// The last token is `text[start..end]`.
    pub start: usize,
    pub end: usize,
    /// The memory of what the parser has built from the tokens so far.
    pub built_bytes: usize,
    /// Otherwise strings come out empty, and an escape need not stand for a character.
    decodes_strings: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, decodes_strings: bool) -> Self {
        Self { text, start: 0, end: 0, built_bytes: 0, decodes_strings }
    }

    pub fn token_text(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.start = self.end;
        let Some(first) = self.peek() else { return Ok(Token::End) };
        match first {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => {
                self.end += 1;
                Ok(Token::Mark(first))
            }
            b'"' => self.string().map(Token::String),
            b'-' | b'0'..=b'9' => self.number(),
            _ => {
                if self.skip(is_word_byte) == 0 {
                    self.end += 1;
                }
                match self.token_text() {
                    "null" => Ok(Token::Null),
                    "true" => Ok(Token::Bool(true)),
                    "false" => Ok(Token::Bool(false)),
                    _ => Err(self.invalid_token()),
                }
            }
        }
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.end).copied()
    }

    fn skip(&mut self, belongs: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[self.end..];
        let count = rest.iter().take_while(|&&byte| belongs(byte)).count();
        self.end += count;
        count
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| bytes.contains(&byte));
        self.end += usize::from(found);
        found
    }

    fn number(&mut self) -> Result<Token<'a>> {
        let digits = |lexer: &mut Self| lexer.skip(|byte| byte.is_ascii_digit()) > 0;
        self.skip_one_of(b"-");
        let mut is_valid = self.skip_one_of(b"0") || digits(self);
        if self.skip_one_of(b".") {
            is_valid &= digits(self);
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            is_valid &= digits(self);
        }
        is_valid &= self.skip(is_word_byte) == 0;
        if is_valid { Ok(Token::Number) } else { Err(self.invalid_token()) }
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.end += 1;
        let mut decoded = String::new();
        let mut high_surrogate = None;
        loop {
            let run_start = self.end;
            self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            let run = if self.decodes_strings { &self.text[run_start..self.end] } else { "" };
            if high_surrogate.is_some() && (!run.is_empty() || self.peek() == Some(b'"')) {
                self.end = run_start;
                self.next_character()?;
                return Err(self.syntax_error(LOW_SURROGATE_RULE));
            }
            match self.next_character()? {
                '"' if decoded.is_empty() => return Ok(run.into()),
                '"' => return Ok((decoded + run).into()),
                '\\' => {
                    decoded.push_str(run);
                    let character = self.escape(&mut high_surrogate)?;
                    decoded.extend(character.filter(|_| self.decodes_strings));
                }
                control => {
                    self.end -= 1;
                    let code = u32::from(control);
                    let detail = format!("Character with value 0x{code:02x} must be escaped.");
                    return Err(self.syntax_error(detail));
                }
            }
        }
    }

    fn next_character(&mut self) -> Result<char> {
        let character = self.text[self.end..].chars().next().ok_or_else(|| self.invalid_token())?;
        self.end += character.len_utf8();
        Ok(character)
    }

    /// Reads what follows a backslash. The first half of a surrogate pair gives no character.
    fn escape(&mut self, high_surrogate: &mut Option<u32>) -> Result<Option<char>> {
        Ok(Some(match self.next_character()? {
            'u' => return self.unicode_escape(high_surrogate),
            _ if high_surrogate.is_some() => return Err(self.syntax_error(LOW_SURROGATE_RULE)),
            itself @ ('"' | '\\' | '/') => itself,
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => {
                return Err(self.syntax_error(format!("Escape sequence \"\\{other}\" is invalid.")));
            }
        }))
    }

    fn unicode_escape(&mut self, high_surrogate: &mut Option<u32>) -> Result<Option<char>> {
        let mut unit = 0;
        for _ in 0..4 {
            let Some(digit) = self.next_character()?.to_digit(16) else {
                return Err(
                    self.syntax_error("\"\\u\" must be followed by four hexadecimal digits.")
                );
            };
            unit = unit * 16 + digit;
        }
        if !self.decodes_strings {
            return Ok(None);
        }
        match (high_surrogate.take(), unit) {
            (None, 0xD800..0xDC00) => {
                *high_surrogate = Some(unit);
                Ok(None)
            }
            (Some(_), 0xD800..0xDC00) => {
                Err(self.syntax_error("Unicode high surrogate must not follow a high surrogate."))
            }
            (Some(high), 0xDC00..0xE000) => {
                Ok(char::from_u32(0x10000 + ((high & 0x3FF) << 10 | unit & 0x3FF)))
            }
            (Some(_), _) | (None, 0xDC00..0xE000) => Err(self.syntax_error(LOW_SURROGATE_RULE)),
            (None, 0) => {
                let message = "unsupported Unicode escape sequence";
                Err(SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
                    .with_detail("\\u0000 cannot be converted to text.")
                    .with_context(self.excerpt()))
            }
            (None, _) => Ok(char::from_u32(unit)),
        }
    }

    #[cold]
    fn invalid_token(&self) -> SqlError {
        self.syntax_error(format!("Token \"{}\" is invalid.", self.token_text()))
    }

    #[cold]
    pub fn syntax_error(&self, detail: impl Into<String>) -> SqlError {
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json")
            .with_detail(detail)
            .with_context(self.excerpt())
    }

    /// The current line as far as it has been read.
    fn excerpt(&self) -> String {
        let (read, rest) = self.text.split_at(self.end);
        let line = &read[read.rfind('\n').map_or(0, |newline| newline + 1)..];
        let cut =
            (line.len().saturating_sub(EXCERPT - 1)..).find(|&cut| line.is_char_boundary(cut));
        // Dots would be no shorter than three bytes of the line.
        let (before, shown) =
            cut.filter(|&cut| cut > 3).map_or(("", line), |cut| ("...", &line[cut..]));
        let after = if rest.is_empty() || rest.starts_with(['\n', '\r']) { "" } else { "..." };
        format!("JSON data, line {}: {before}{shown}{after}", read.matches('\n').count() + 1)
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
