//! Cuts SQL text into lexemes by PostgreSQL's rules, without allocating.
//!
//! The parser and the plan cache's [`Shape`](crate::Shape) both read through this one scanner, so
//! they cannot disagree on where a string, a comment or an operator ends.

mod decode;

use std::ops::Range;

use bennu_types::{Location, SqlError, SqlState};
use memchr::{memchr, memchr2, memmem};

pub(crate) use decode::{decimal_text, escaped_text, quoted_text, unicode_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    QuotedWord,
    /// `U&"name"`
    UnicodeWord,
    /// Decimal digits alone.
    Integer,
    /// With a point or an exponent.
    Fraction,
    /// With underscores, or in another base.
    SpelledNumber,
    String,
    EscapeString,
    UnicodeString,
    DollarString,
    NationalString,
    HexString,
    BitString,
    Parameter,
    Operator,
    /// One of `( ) [ ] , ; . : :: :=`, or a byte that has no meaning.
    Punctuation,
    /// A comment that opens with `/*+`.
    Hint,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lexeme {
    pub kind: Kind,
    pub range: Range<usize>,
}

/// Text that is no lexeme.
#[derive(Clone, Debug)]
pub(crate) struct Malformed {
    problem: &'static str,
    range: Range<usize>,
}

impl Malformed {
    pub fn into_error(self, sql: &str) -> SqlError {
        let near = &sql[self.range.start..sql.ceil_char_boundary(self.range.end)];
        SqlError::new(SqlState::SYNTAX_ERROR, format!("{} at or near \"{near}\"", self.problem))
            .at(Locator::new(sql).locate(self.range.start))
    }
}

pub(crate) struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
    /// The end of a run of signs that are each an operator, which need not be scanned again.
    signs_end: usize,
}

impl Iterator for Lexer<'_> {
    type Item = Result<Lexeme, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let start = self.at;
            let kind = match *self.bytes.get(start)? {
                byte if is_space(byte) => {
                    self.at += 1;
                    continue;
                }
                b'-' | b'/' if self.starts_line_comment(start) => {
                    self.at = line_end(self.bytes, start);
                    continue;
                }
                b'/' if self.byte(start + 1) == b'*' => match self.comment() {
                    Ok(()) if self.byte(start + 2) != b'+' => continue,
                    scanned => scanned.map(|()| Kind::Hint),
                },
                byte if starts_word(byte) => self.word(),
                b'0'..=b'9' => self.number(),
                b'.' if self.byte(start + 1).is_ascii_digit() => self.number(),
                b'\'' => self.string(Kind::String),
                b'"' => self.quoted_word(Kind::QuotedWord),
                b'$' => self.dollar(),
                byte if is_operator(byte) => Ok(self.operator()),
                byte => {
                    let pair = byte == b':' && matches!(self.byte(start + 1), b':' | b'=');
                    self.at += 1 + usize::from(pair);
                    Ok(Kind::Punctuation)
                }
            };
            let range = start..self.at;
            return Some(match kind {
                Ok(kind) => Ok(Lexeme { kind, range }),
                Err(problem) => Err(Malformed { problem, range }),
            });
        }
    }
}

type Scanned<T = Kind> = Result<T, &'static str>;

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a str) -> Self {
        Lexer { bytes: sql.as_bytes(), at: 0, signs_end: 0 }
    }

    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    /// Phoenix's `//` is one too, except in `//*`, which PostgreSQL reads as `/` and a comment.
    fn starts_line_comment(&self, at: usize) -> bool {
        match (self.byte(at), self.byte(at + 1)) {
            (b'/', b'/') => self.byte(at + 2) != b'*',
            pair => pair == (b'-', b'-'),
        }
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while wanted(self.byte(self.at)) {
            self.at += 1;
        }
    }

    fn unterminated<T>(&mut self, problem: &'static str) -> Scanned<T> {
        self.at = self.bytes.len();
        Err(problem)
    }

    fn comment(&mut self) -> Scanned<()> {
        let mut depth = 0_usize;
        loop {
            match self.bytes.get(self.at..self.at + 2) {
                Some(b"/*") => depth += 1,
                Some(b"*/") => depth -= 1,
                Some(_) => {
                    self.at += 1;
                    continue;
                }
                None => return self.unterminated("unterminated /* comment"),
            }
            self.at += 2;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    fn word(&mut self) -> Scanned {
        let start = self.at;
        self.skip_while(continues_word);
        if self.at > start + 1 {
            return Ok(Kind::Word);
        }
        match (self.bytes[start].to_ascii_lowercase(), self.byte(self.at), self.byte(self.at + 1)) {
            (b'e', b'\'', _) => self.string(Kind::EscapeString),
            (b'n', b'\'', _) => self.string(Kind::NationalString),
            (b'x', b'\'', _) => self.string(Kind::HexString),
            (b'b', b'\'', _) => self.string(Kind::BitString),
            (b'u', b'&', quote @ (b'\'' | b'"')) => {
                self.at += 1;
                match quote {
                    b'"' => self.quoted_word(Kind::UnicodeWord),
                    _ => self.string(Kind::UnicodeString),
                }
            }
            _ => Ok(Kind::Word),
        }
    }

    fn string(&mut self, kind: Kind) -> Scanned {
        let escape = if kind == Kind::EscapeString { b'\\' } else { b'\'' };
        self.at += 1;
        loop {
            let rest = self.bytes.get(self.at..).unwrap_or_default();
            let Some(found) = memchr2(b'\'', escape, rest) else {
                return self.unterminated("unterminated quoted string");
            };
            self.at += found + 1;
            if rest[found] == b'\\' || self.byte(self.at) == b'\'' {
                self.at += 1;
            } else if let Some(resumed) = continuation(self.bytes, self.at) {
                self.at = resumed;
            } else {
                return Ok(kind);
            }
        }
    }

    fn quoted_word(&mut self, kind: Kind) -> Scanned {
        let start = self.at;
        while self.byte(self.at) == b'"' {
            match memchr(b'"', &self.bytes[self.at + 1..]) {
                Some(length) => self.at += length + 2,
                None => return self.unterminated("unterminated quoted identifier"),
            }
        }
        if self.at == start + 2 { Err("zero-length delimited identifier") } else { Ok(kind) }
    }

    fn dollar(&mut self) -> Scanned {
        let start = self.at;
        self.at += 1;
        if self.byte(self.at).is_ascii_digit() {
            self.skip_while(|byte| byte.is_ascii_digit());
            return self.without_junk(Kind::Parameter, "trailing junk after parameter");
        }
        self.skip_while(|byte| byte != b'$' && continues_word(byte));
        if self.byte(self.at) != b'$' {
            self.at = start + 1;
            return Ok(Kind::Punctuation);
        }
        let (tag, body) = self.bytes[start..].split_at(self.at + 1 - start);
        let Some(length) = memmem::find(body, tag) else {
            return self.unterminated("unterminated dollar-quoted string");
        };
        self.at = start + length + 2 * tag.len();
        Ok(Kind::DollarString)
    }

    /// Skips digits, which single underscores may separate.
    fn digits(&mut self, radix: u32, underscores: &mut bool) {
        let is_digit = |byte: u8| char::from(byte).is_digit(radix);
        loop {
            self.skip_while(is_digit);
            if self.byte(self.at) != b'_' || !is_digit(self.byte(self.at + 1)) {
                return;
            }
            *underscores = true;
            self.at += 1;
        }
    }

    fn number(&mut self) -> Scanned {
        const JUNK: &str = "trailing junk after numeric literal";
        let (start, mut underscores) = (self.at, false);
        if let Some(radix) = radix_prefix(&self.bytes[start..]) {
            self.at += 2;
            self.digits(radix, &mut underscores);
            let kind = self.without_junk(Kind::SpelledNumber, JUNK)?;
            return if self.at == start + 2 { Err("invalid integer") } else { Ok(kind) };
        }
        let mut kind = Kind::Integer;
        self.digits(10, &mut underscores);
        if self.byte(self.at) == b'.' && self.byte(self.at + 1) != b'.' {
            kind = Kind::Fraction;
            self.at += 1;
            if self.byte(self.at).is_ascii_digit() {
                self.digits(10, &mut underscores);
            }
        }
        if matches!(self.byte(self.at), b'e' | b'E') {
            let exponent = self.at + 1 + usize::from(matches!(self.byte(self.at + 1), b'+' | b'-'));
            if self.byte(exponent).is_ascii_digit() {
                kind = Kind::Fraction;
                self.at = exponent;
                self.digits(10, &mut underscores);
            }
        }
        self.without_junk(if underscores { Kind::SpelledNumber } else { kind }, JUNK)
    }

    fn without_junk(&mut self, kind: Kind, problem: &'static str) -> Scanned {
        if !starts_word(self.byte(self.at)) {
            return Ok(kind);
        }
        self.skip_while(continues_word);
        Err(problem)
    }

    /// An operator made of the standard's characters alone does not end in a sign, so that `a<-1`
    /// is a comparison with -1.
    fn operator(&mut self) -> Kind {
        let start = self.at;
        self.at += 1;
        if start < self.signs_end {
            return Kind::Operator;
        }
        while is_operator(self.byte(self.at))
            && !self.starts_line_comment(self.at)
            && self.bytes.get(self.at..self.at + 2) != Some(b"/*")
        {
            self.at += 1;
        }
        if self.at > start + 1 && self.bytes[start..self.at].iter().all(|b| b"+-*/<>=".contains(b))
        {
            self.signs_end = self.at;
            while self.at > start + 1 && matches!(self.bytes[self.at - 1], b'+' | b'-') {
                self.at -= 1;
            }
        }
        Kind::Operator
    }
}

/// The text without Phoenix's `//` comments, which other readers of SQL would not know.
pub(crate) fn without_slash_comments(sql: &str) -> String {
    let (mut kept, mut copied) = (String::new(), 0);
    for Lexeme { range, .. } in Lexer::new(sql).map_while(Result::ok) {
        let gap = &sql[copied..range.start];
        kept += if gap.contains("//") { " " } else { gap };
        copied = range.end;
        kept += &sql[range];
    }
    kept + &sql[copied..]
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

#[rustfmt::skip]
fn is_operator(byte: u8) -> bool {
    matches!(byte, b'+' | b'-' | b'*' | b'/' | b'<' | b'>' | b'=' | b'~' | b'!' | b'@' | b'#' | b'%'
        | b'^' | b'&' | b'|' | b'`' | b'?')
}

fn radix_prefix(number: &[u8]) -> Option<u32> {
    match number {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    }
}

fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |length| from + length)
}

/// Where a string that closed before `at` goes on: a line break and a new quote continue it.
fn continuation(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut new_line = false;
    loop {
        match *bytes.get(at)? {
            b'\'' => return new_line.then_some(at + 1),
            b'-' if bytes.get(at + 1) == Some(&b'-') => at = line_end(bytes, at),
            byte if is_space(byte) => {
                new_line |= matches!(byte, b'\n' | b'\r');
                at += 1;
            }
            _ => return None,
        }
    }
}

/// Turns rising byte offsets into lines and columns, in one pass over the text.
pub(crate) struct Locator<'a> {
    bytes: &'a [u8],
    offset: usize,
    location: Location,
}

impl<'a> Locator<'a> {
    pub fn new(sql: &'a str) -> Self {
        Locator { bytes: sql.as_bytes(), offset: 0, location: Location { line: 1, column: 1 } }
    }

    pub fn locate(&mut self, offset: usize) -> Location {
        for &byte in &self.bytes[self.offset..offset] {
            match byte {
                b'\n' => self.location = Location { line: self.location.line + 1, column: 1 },
                0x80..=0xBF => {}
                _ => self.location.column += 1,
            }
        }
        self.offset = offset;
        self.location
    }
}
