//! The binary format: a signature, then rows of counted fields in the protocol's binary forms.
//!
//! As with lines, the rows that are found do not depend on where the stream was cut.

use bennu_types::{Result, SqlError, SqlState, Value};

use super::lines::{Block, Line, MAX_LINE_BYTES, bad_format};

const SIGNATURE: &[u8; 11] = b"PGCOPY\n\xFF\r\n\0";
/// Stands in place of a row's field count.
const TRAILER: i16 = -1;
const NULL_LENGTH: i32 = -1;

const HAS_OIDS: i32 = 1 << 16;

pub(super) fn write_header(out: &mut Vec<u8>) {
    out.extend(SIGNATURE);
    // No flags, and no extension.
    out.extend([0; 8]);
}

pub(super) fn write_row(values: &[Value], out: &mut Vec<u8>) {
    out.extend((values.len() as i16).to_be_bytes());
    for value in values {
        out.extend(NULL_LENGTH.to_be_bytes());
        if !value.is_null() {
            let start = out.len();
            value.write_binary(out);
            let length = (out.len() - start) as i32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
    }
}

pub(super) fn write_trailer(out: &mut Vec<u8>) {
    out.extend(TRAILER.to_be_bytes());
}

/// Takes a field off the front of a row. `None` is a NULL.
pub(super) fn take_field<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let cut_short = || bad_format("unexpected EOF in COPY data");
    match take(rest).map(i32::from_be_bytes).ok_or_else(cut_short)? {
        NULL_LENGTH => Ok(None),
        ..0 => Err(bad_format("invalid field size")),
        length => rest.split_off(..length as usize).map(Some).ok_or_else(cut_short),
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Header,
    Rows,
    Ended,
}

/// Cuts a stream into blocks of rows. A row's [`Line`] covers its fields, without their count.
pub(super) struct RowSplitter {
    columns: usize,
    stage: Stage,
    bytes: Vec<u8>,
    /// How many of `bytes` the last call of `split` left.
    left_over: usize,
    number: u64,
}

impl RowSplitter {
    pub fn new(columns: usize) -> RowSplitter {
        RowSplitter { columns, stage: Stage::Header, bytes: Vec::new(), left_over: 0, number: 1 }
    }

    pub fn input(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn backlog(&self) -> usize {
        self.bytes.len() - self.left_over
    }

    /// The row that is being read, once the header has been.
    pub fn line_number(&self) -> Option<u64> {
        (self.stage != Stage::Header).then_some(self.number)
    }

    /// Takes the whole rows that have come. With an error, these are the rows before it.
    pub fn split(&mut self, is_last: bool) -> (Block, Result<()>) {
        let mut bytes = std::mem::take(&mut self.bytes);
        let (mut lines, mut used) = (Vec::new(), 0);
        let mut outcome = self.scan(&bytes, is_last, &mut used, &mut lines);
        if outcome.is_ok() && bytes.len() - used > MAX_LINE_BYTES {
            let message = format!("COPY row is longer than {} MiB", MAX_LINE_BYTES >> 20);
            outcome = Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        self.bytes = if used == 0 { std::mem::take(&mut bytes) } else { bytes.split_off(used) };
        self.left_over = self.bytes.len();
        (Block { bytes, lines }, outcome)
    }

    fn scan(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        used: &mut usize,
        lines: &mut Vec<Line>,
    ) -> Result<()> {
        let mut rest = bytes;
        if self.stage == Stage::Header {
            match skip_header(&mut rest)? {
                Ok(()) => self.stage = Stage::Rows,
                Err(lack) if is_last => return Err(lack),
                Err(_) => return Ok(()),
            }
        }
        loop {
            *used = bytes.len() - rest.len();
            if self.stage == Stage::Ended && !rest.is_empty() {
                return Err(bad_format("received copy data after EOF marker"));
            }
            match take(&mut rest).map(i16::from_be_bytes) {
                None => return Ok(()),
                Some(TRAILER) => self.stage = Stage::Ended,
                Some(count) if usize::try_from(count) != Ok(self.columns) => {
                    let counts = format!("{count}, expected {}", self.columns);
                    return Err(bad_format(format!("row field count is {counts}")));
                }
                Some(_) => {
                    let start = bytes.len() - rest.len();
                    if !skip_fields(&mut rest, self.columns) {
                        if !is_last {
                            return Ok(());
                        }
                        // The reader of the row says which column was cut short.
                        rest = &[];
                    }
                    lines
                        .push(Line { place: start..bytes.len() - rest.len(), number: self.number });
                    self.number += 1;
                }
            }
        }
    }
}

/// The inner error says what is missing, which may still come.
fn skip_header(rest: &mut &[u8]) -> Result<Result<()>> {
    let unrecognized = || bad_format("COPY file signature not recognized");
    let invalid = |why| bad_format(format!("invalid COPY file header ({why})"));
    match take(rest) {
        None => return Ok(Err(unrecognized())),
        Some(signature) if signature != *SIGNATURE => return Err(unrecognized()),
        Some(_) => {}
    }
    match take(rest).map(i32::from_be_bytes) {
        None => return Ok(Err(invalid("missing flags"))),
        Some(flags) if flags & HAS_OIDS != 0 => return Err(invalid("WITH OIDS")),
        Some(flags) if flags >> 16 != 0 => {
            return Err(bad_format("unrecognized critical flags in COPY file header"));
        }
        Some(_) => {}
    }
    let Some(length) = take(rest).map(i32::from_be_bytes) else {
        return Ok(Err(invalid("missing length")));
    };
    let length = usize::try_from(length).map_err(|_| invalid("missing length"))?;
    Ok(rest.split_off(..length).map(drop).ok_or_else(|| invalid("wrong length")))
}

/// Whether the row has come whole. One with an impossible length ends there, and fails when read.
fn skip_fields(rest: &mut &[u8], count: usize) -> bool {
    for _ in 0..count {
        match take(rest).map(i32::from_be_bytes) {
            Some(NULL_LENGTH) => {}
            Some(..0) => break,
            Some(length) if rest.split_off(..length as usize).is_some() => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_do_not_depend_on_how_the_stream_is_cut() {
        let rows = [[Value::text("ab"), Value::Null], [Value::text(""), Value::text("\n")]];
        let mut file = Vec::new();
        write_header(&mut file);
        rows.iter().for_each(|row| write_row(row, &mut file));
        write_trailer(&mut file);
        for piece in 1..=file.len() {
            let (mut splitter, mut found) = (RowSplitter::new(2), Vec::new());
            for bytes in file.chunks(piece).chain([&[][..]]) {
                splitter.input().extend(bytes);
                let (block, outcome) = splitter.split(bytes.is_empty());
                outcome.unwrap();
                for line in block.lines {
                    let mut rest = &block.bytes[line.place];
                    let mut field = || take_field(&mut rest).unwrap().map(<[u8]>::to_vec);
                    found.push((line.number, field(), field()));
                }
            }
            let expected = [(1, Some(b"ab".into()), None), (2, Some(vec![]), Some(b"\n".into()))];
            assert_eq!(found, expected, "in pieces of {piece}");
        }
    }
}
