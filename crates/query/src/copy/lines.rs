//! Cuts a stream of bytes into lines, and those into blocks that can be read independently.
//!
//! This is the only part of a load that must see the bytes in order, since a quote or a backslash
//! decides whether a line break ends a row. The result does not depend on where the stream was cut
//! on its way here.

use std::ops::Range;

use bennu_types::{Result, SqlError, SqlState};
use memchr::{memchr_iter, memchr3};

use super::options::Quoting;

/// Four times the largest row, which leaves room for any escaping.
pub(super) const MAX_LINE_BYTES: usize = 128 << 20;

pub(super) const UTF_16: &str = "The file looks like UTF-16. Save it as UTF-8.";

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Whole lines.
#[derive(Default)]
pub(super) struct Block {
    pub bytes: Vec<u8>,
    pub lines: Vec<Line>,
}

/// The text of one row, which may hold quoted line breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Line {
    /// Without the line's end.
    pub place: Range<usize>,
    /// Of the line of the file on which it ends, from 1.
    pub number: u64,
}

/// The first line's end sets the kind for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    Newline,
    Return,
    ReturnNewline,
}

pub(super) struct Splitter {
    csv: Option<Quoting>,
    /// The lines found so far, and after them the bytes of those still to be found.
    block: Block,
    line_start: usize,
    scanned: usize,
    number: u64,
    is_in_quotes: bool,
    ending: Option<Ending>,
    is_at_start: bool,
    has_met_end_marker: bool,
}

impl Splitter {
    pub fn new(csv: Option<Quoting>) -> Splitter {
        Splitter {
            csv,
            block: Block::default(),
            line_start: 0,
            scanned: 0,
            number: 1,
            is_in_quotes: false,
            ending: None,
            is_at_start: true,
            has_met_end_marker: false,
        }
    }

    /// Where to append the stream.
    pub fn input(&mut self) -> &mut Vec<u8> {
        &mut self.block.bytes
    }

    /// How many bytes have come since the last call of [`split`](Self::split).
    pub fn backlog(&self) -> usize {
        self.block.bytes.len() - self.scanned
    }

    /// The line that is being read, which is the one at fault after an error.
    pub fn line_number(&self) -> u64 {
        self.number
    }

    /// Takes the whole lines that have come. With an error, these are the lines before it.
    pub fn split(&mut self, is_last: bool) -> (Block, Result<()>) {
        let outcome = self.scan(is_last);
        if self.has_met_end_marker {
            self.block.bytes.truncate(self.line_start);
            self.scanned = self.line_start;
        }
        if self.block.lines.is_empty() {
            return (Block::default(), outcome);
        }
        let mut rest = Vec::with_capacity(if is_last { 0 } else { self.block.bytes.len() });
        rest.extend(self.block.bytes.drain(self.line_start..));
        self.scanned -= self.line_start;
        self.line_start = 0;
        (std::mem::replace(&mut self.block, Block { bytes: rest, lines: Vec::new() }), outcome)
    }

    fn scan(&mut self, is_last: bool) -> Result<()> {
        // What a special byte means depends on at most the three that follow it.
        let length = self.block.bytes.len();
        let decidable = if is_last { length } else { length.saturating_sub(3) };
        if self.is_at_start && decidable > 0 {
            self.skip_byte_order_mark()?;
        }
        while self.scanned < decidable && !self.has_met_end_marker {
            let unseen = &self.block.bytes[self.scanned..decidable];
            let found = match self.csv {
                Some(csv) if self.is_in_quotes => memchr3(csv.quote, csv.escape, b'\n', unseen),
                Some(csv) => memchr3(csv.quote, b'\r', b'\n', unseen),
                None => memchr3(b'\\', b'\r', b'\n', unseen),
            };
            match found {
                Some(offset) => self.step(self.scanned + offset)?,
                None => self.scanned = decidable,
            }
        }
        if self.has_met_end_marker {
            return Ok(());
        }
        if length - self.line_start > MAX_LINE_BYTES {
            return Err(self.too_long());
        }
        if is_last && self.line_start < length {
            self.end_line(length, 0);
        }
        Ok(())
    }

    fn skip_byte_order_mark(&mut self) -> Result<()> {
        self.is_at_start = false;
        if let [first @ 0xFF, 0xFE, _, 0, ..] | [first @ 0xFE, 0xFF, 0, ..] = self.block.bytes[..] {
            let message = format!("invalid byte sequence for encoding \"UTF8\": 0x{first:02x}");
            return Err(
                SqlError::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message).with_hint(UTF_16)
            );
        }
        if self.block.bytes.starts_with(BYTE_ORDER_MARK) {
            self.line_start = BYTE_ORDER_MARK.len();
            self.scanned = self.line_start;
        }
        Ok(())
    }

    /// Deals with the special byte at this place, and moves past it.
    fn step(&mut self, at: usize) -> Result<()> {
        let (byte, next) = (self.block.bytes[at], self.block.bytes.get(at + 1).copied());
        self.scanned = at + 1;
        match self.csv {
            Some(csv) if byte == csv.quote => self.is_in_quotes = !self.is_in_quotes,
            Some(csv) if self.is_in_quotes && byte == csv.escape => {
                self.scanned += usize::from(next == Some(csv.quote) || next == Some(csv.escape));
            }
            Some(_) if self.is_in_quotes => self.number += 1,
            None if byte == b'\\' && next == Some(b'.') => return self.end_marker(at),
            None if byte == b'\\' => self.scanned += usize::from(next.is_some()),
            _ => return self.line_break(at, byte, next),
        }
        Ok(())
    }

    fn line_break(&mut self, at: usize, byte: u8, next: Option<u8>) -> Result<()> {
        let found = match (byte, next) {
            (b'\n', _) => Ending::Newline,
            (_, Some(b'\n')) if self.ending != Some(Ending::Return) => Ending::ReturnNewline,
            _ => Ending::Return,
        };
        if *self.ending.get_or_insert(found) != found {
            return Err(self.stray_break(byte));
        }
        self.end_line(at, if found == Ending::ReturnNewline { 2 } else { 1 });
        Ok(())
    }

    fn end_line(&mut self, at: usize, ending_bytes: usize) {
        self.block.lines.push(Line { place: self.line_start..at, number: self.number });
        self.number += 1;
        self.line_start = at + ending_bytes;
        self.scanned = self.line_start;
    }

    /// `\.` on a line of its own ends the data of the text format.
    fn end_marker(&mut self, at: usize) -> Result<()> {
        if at != self.line_start || !matches!(self.block.bytes.get(at + 2), Some(b'\r' | b'\n')) {
            return Err(bad_format("end-of-copy marker is not alone on its line"));
        }
        self.has_met_end_marker = true;
        Ok(())
    }

    fn stray_break(&self, byte: u8) -> SqlError {
        let (name, escape) =
            if byte == b'\n' { ("newline", 'n') } else { ("carriage return", 'r') };
        let (kind, remedy) = match self.csv {
            Some(_) => ("unquoted", "quote the value".to_owned()),
            None => ("literal", format!("write it as \\{escape}")),
        };
        bad_format(format!("{kind} {name} found in data")).with_hint(format!(
            "Every line must end as the first does. If the {name} is part of a value, {remedy}."
        ))
    }

    fn too_long(&self) -> SqlError {
        let message = format!("COPY line is longer than {} MiB", MAX_LINE_BYTES >> 20);
        let error = SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message);
        let breaks = memchr_iter(b'\n', &self.block.bytes[self.line_start..self.scanned]).count();
        if !self.is_in_quotes {
            return error;
        }
        let first = self.number.saturating_sub(breaks as u64);
        error.with_hint(format!("A quote that opens on line {first} may never be closed."))
    }
}

pub(super) fn bad_format(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbered lines, and the error that ended them, when the input comes in such pieces.
    fn split(csv: Option<Quoting>, input: &str, piece: usize) -> Vec<String> {
        let mut splitter = Splitter::new(csv);
        let mut found = Vec::new();
        for bytes in input.as_bytes().chunks(piece).chain([&[][..]]) {
            splitter.input().extend(bytes);
            let (block, outcome) = splitter.split(bytes.is_empty());
            found.extend(block.lines.into_iter().map(|line| {
                format!("{} {}", line.number, String::from_utf8_lossy(&block.bytes[line.place]))
            }));
            if let Err(error) = outcome {
                found.push(format!("{} {error}", splitter.line_number()));
                break;
            }
        }
        found
    }

    #[test]
    fn lines_do_not_depend_on_how_the_stream_is_cut() {
        let csv = Some(Quoting::USUAL);
        let backslashed = Some(Quoting { quote: b'"', escape: b'\\' });
        let cases: [(_, _, &[&str]); 9] = [
            (csv, "\u{feff}a\r\n\"b\r\n\"\"\"\r\n\r\nc", &["1 a", "3 \"b\r\n\"\"\"", "4 ", "5 c"]),
            (csv, "a\rb\r", &["1 a", "2 b"]),
            (csv, "a\nb\r\n", &["1 a", "2 unquoted carriage return found in data"]),
            (csv, "\\.\nb\n", &["1 \\.", "2 b"]),
            (backslashed, "\"a\\\"\nb\\\\\"\nc\\\n", &["2 \"a\\\"\nb\\\\\"", "3 c\\"]),
            (None, "a\\\nb\nc\\\\\n\\.\nignored\\.x", &["1 a\\\nb", "2 c\\\\"]),
            (None, "a\r\nb\n", &["1 a", "2 literal newline found in data"]),
            (None, "a\\.\n", &["1 end-of-copy marker is not alone on its line"]),
            (None, "\u{feff}", &[]),
        ];
        for (format, input, expected) in cases {
            for piece in 1..=input.len() {
                assert_eq!(split(format, input, piece), expected, "{input:?} in pieces of {piece}");
            }
        }
    }
}
