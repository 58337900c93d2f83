//! The fields of a line, with their quoting and escapes. What is written here is read back unchanged.

use std::ops::Range;

use bennu_types::{Result, utf8};

use super::lines::bad_format;
use super::options::{Dialect, Quoting};

/// The control characters that the text format spells as a backslash and a letter.
const CONTROL_ESCAPES: [(u8, u8); 6] =
    [(0x08, b'b'), (b'\t', b't'), (b'\n', b'n'), (0x0B, b'v'), (0x0C, b'f'), (b'\r', b'r')];

/// The fields of one line. Reusing it from line to line saves every allocation.
#[derive(Default)]
pub(super) struct Fields {
    places: Vec<Place>,
    /// The text of the fields that differ from their spelling in the line.
    unescaped: String,
    scratch: Vec<u8>,
}

struct Place {
    spelled: Range<usize>,
    unescaped: Option<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    /// As it stands in the line, which is what the markers of NULL and DEFAULT are compared with.
    pub spelled: &'a str,
    pub text: &'a str,
}

impl Fields {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// `line` is the one last split.
    pub fn iter<'a>(&'a self, line: &'a str) -> impl Iterator<Item = Field<'a>> {
        self.places.iter().map(|place| {
            let spelled = &line[place.spelled.clone()];
            let text = place.unescaped.clone().map_or(spelled, |range| &self.unescaped[range]);
            Field { spelled, text }
        })
    }

    pub fn split(&mut self, line: &str, dialect: &Dialect) -> Result<()> {
        self.places.clear();
        self.unescaped.clear();
        let special = dialect.csv.map_or(b'\\', |csv| csv.quote);
        let bytes = line.as_bytes();
        let mut start = 0;
        while start <= bytes.len() {
            let rest = &bytes[start..];
            let plain = rest.iter().position(|&byte| byte == dialect.delimiter || byte == special);
            let place = match plain {
                Some(length) if rest[length] == special => self.unescape(line, start, dialect)?,
                _ => Place { spelled: start..start + plain.unwrap_or(rest.len()), unescaped: None },
            };
            start = place.spelled.end + 1;
            self.places.push(place);
        }
        Ok(())
    }

    fn unescape(&mut self, line: &str, start: usize, dialect: &Dialect) -> Result<Place> {
        self.scratch.clear();
        let rest = &line.as_bytes()[start..];
        let after = match dialect.csv {
            Some(csv) => unquote(rest, dialect.delimiter, csv, &mut self.scratch)?,
            None => undo_backslashes(rest, dialect.delimiter, &mut self.scratch),
        };
        let spelled = start..line.len() - after.len();
        // The marker of NULL may be an escape that stands for no valid text, such as `\0`.
        if dialect.csv.is_none() && line[spelled.clone()] == dialect.null {
            return Ok(Place { spelled, unescaped: None });
        }
        let from = self.unescaped.len();
        self.unescaped.push_str(utf8(&self.scratch)?);
        Ok(Place { spelled, unescaped: Some(from..self.unescaped.len()) })
    }
}

/// Reads a CSV field, any parts of which may be quoted, and returns what follows it.
fn unquote<'a>(
    mut rest: &'a [u8],
    delimiter: u8,
    csv: Quoting,
    out: &mut Vec<u8>,
) -> Result<&'a [u8]> {
    let mut is_in_quotes = false;
    loop {
        let stop = if is_in_quotes { csv.escape } else { delimiter };
        let plain = memchr::memchr2(csv.quote, stop, rest).unwrap_or(rest.len());
        out.extend_from_slice(&rest[..plain]);
        rest = match &rest[plain..] {
            [] if is_in_quotes => return Err(bad_format("unterminated CSV quoted field")),
            [first, escaped, after @ ..]
                if is_in_quotes
                    && *first == csv.escape
                    && (*escaped == csv.quote || *escaped == csv.escape) =>
            {
                out.push(*escaped);
                after
            }
            [first, after @ ..] if *first == csv.quote => {
                is_in_quotes = !is_in_quotes;
                after
            }
            [lone_escape, after @ ..] if is_in_quotes => {
                out.push(*lone_escape);
                after
            }
            after => return Ok(after),
        };
    }
}

/// Reads a field of the text format, and returns what follows it.
fn undo_backslashes<'a>(mut rest: &'a [u8], delimiter: u8, out: &mut Vec<u8>) -> &'a [u8] {
    loop {
        let (byte, after) = match rest {
            [b'\\', b'0'..=b'7', ..] => leading_number(&rest[1..], 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                leading_number(&rest[2..], 16, 2)
            }
            [b'\\', letter, after @ ..] => {
                let control = CONTROL_ESCAPES.iter().find(|(_, known)| known == letter);
                (control.map_or(*letter, |&(byte, _)| byte), after)
            }
            [b'\\'] => return &[],
            [byte, after @ ..] if *byte != delimiter => (*byte, after),
            _ => return rest,
        };
        out.push(byte);
        rest = after;
    }
}

fn leading_number(bytes: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
    let digits = bytes.iter().take(most_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, number) =
        digits.fold((0, 0), |(count, sum), digit| (count + 1, sum * radix + digit));
    (number as u8, &bytes[count..])
}

/// Appends a field that is not NULL. Only CSV can force quotes.
pub(super) fn write_field(
    field: &[u8],
    dialect: &Dialect,
    forces_quotes: bool,
    line: &mut Vec<u8>,
) {
    match dialect.csv {
        None => backslash(field, dialect.delimiter, line),
        Some(csv) if forces_quotes || needs_quotes(field, dialect, csv) => quote(field, csv, line),
        Some(_) => line.extend_from_slice(field),
    }
}

fn needs_quotes(field: &[u8], dialect: &Dialect, csv: Quoting) -> bool {
    field == dialect.null.as_bytes()
        || field.iter().any(|byte| [dialect.delimiter, csv.quote, b'\n', b'\r'].contains(byte))
}

fn quote(field: &[u8], csv: Quoting, line: &mut Vec<u8>) {
    line.push(csv.quote);
    for &byte in field {
        if byte == csv.quote || byte == csv.escape {
            line.push(csv.escape);
        }
        line.push(byte);
    }
    line.push(csv.quote);
}

fn backslash(mut field: &[u8], delimiter: u8, line: &mut Vec<u8>) {
    let is_special = |&byte: &u8| matches!(byte, 0x08..=b'\r' | b'\\') || byte == delimiter;
    while let Some(at) = field.iter().position(is_special) {
        let control = CONTROL_ESCAPES.iter().find(|(byte, _)| *byte == field[at]);
        line.extend_from_slice(&field[..at]);
        line.extend([b'\\', control.map_or(field[at], |&(_, letter)| letter)]);
        field = &field[at + 1..];
    }
    line.extend_from_slice(field);
}
