//! COPY's input. The first line is its options, and the rest its data. The rows and the error do
//! not depend on where the stream is cut, and the rows, written out, are read back unchanged.

#![no_main]
#![allow(dead_code)]

#[path = "../../../crates/query/src/copy/binary.rs"]
mod binary;
#[path = "../../../crates/query/src/copy/encoding.rs"]
mod encoding;
#[path = "../../../crates/query/src/copy/fields.rs"]
mod fields;
#[path = "../../../crates/query/src/copy/lines.rs"]
mod lines;
#[path = "../../../crates/query/src/copy/options.rs"]
mod options;

mod client {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Format {
        Text,
        Binary,
    }
}

use bennu_syntax::{Parsed, Statement};
use bennu_types::{Result, Value, utf8};

use crate::binary::RowSplitter;
use crate::client::Format;
use crate::fields::{Fields, write_field};
use crate::lines::Splitter;
use crate::options::{Dialect, Direction, Options};

const COLUMNS: [&str; 2] = ["a", "b"];

type Row = Vec<Option<Vec<u8>>>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let (Some(options), data) = (options(&input[..end]), &input[end + 1..]) else { return };
    let (rows, outcome) = read(data, data.len().max(1), &options);
    for piece in [1, 5] {
        assert_eq!(read(data, piece, &options), (rows.clone(), outcome.clone()), "by {piece}");
    }
    if let Err(error) = outcome {
        assert!(error.state.as_str().starts_with("22"), "{error}");
    }
    if let Some(written) = write(&rows, &options) {
        assert_eq!(read(&written, 64, &options), (rows, Ok(())), "{}", written.escape_ascii());
    }
});

fn options(line: &[u8]) -> Option<Options> {
    let sql = format!("COPY t FROM STDIN {}", utf8(line).ok().filter(|line| line.len() < 200)?);
    let Parsed { statement: Statement::Copy(copy), .. } = bennu_syntax::parse(&sql).ok()?.remove(0)
    else {
        unreachable!("it begins with COPY");
    };
    let options = Options::new(&copy.options, Direction::In, &COLUMNS);
    options.inspect_err(|error| assert!(!error.state.as_str().starts_with("XX"), "{error}")).ok()
}

fn read(data: &[u8], piece: usize, options: &Options) -> (Vec<Row>, Result<()>) {
    let (mut text, mut binary) = (Splitter::new(options.dialect.csv), RowSplitter::new(2));
    let mut rows = Vec::new();
    let outcome = data.chunks(piece).chain([&[][..]]).try_for_each(|bytes| {
        let (block, outcome) = if options.format == Format::Text {
            text.input().extend(bytes);
            text.split(bytes.is_empty())
        } else {
            binary.input().extend(bytes);
            binary.split(bytes.is_empty())
        };
        for line in block.lines {
            rows.push(match (options.format, &block.bytes[line.place]) {
                (Format::Text, line) => text_row(line, &options.dialect)?,
                (Format::Binary, mut rest) => {
                    let field = |_| Ok(binary::take_field(&mut rest)?.map(<[u8]>::to_vec));
                    COLUMNS.iter().map(field).collect::<Result<_>>()?
                }
            });
        }
        outcome
    });
    (rows, outcome)
}

fn text_row(line: &[u8], dialect: &Dialect) -> Result<Row> {
    let (line, mut fields) = (dialect.encoding.decode(line)?, Fields::default());
    fields.split(&line, dialect)?;
    Ok(fields.iter(&line).map(|it| (it.spelled != dialect.null).then(|| it.text.into())).collect())
}

/// `None` if the options leave no way to spell these rows.
fn write(rows: &[Row], options: &Options) -> Option<Vec<u8>> {
    let (dialect, mut out) = (&options.dialect, Vec::new());
    if options.format == Format::Binary {
        binary::write_header(&mut out);
        for row in rows {
            let values = row.iter().map(|field| field.clone().map_or(Value::Null, Value::Bytes));
            binary::write_row(&values.collect::<Vec<_>>(), &mut out);
        }
        binary::write_trailer(&mut out);
        return Some(out);
    }
    for row in rows {
        for field in row {
            let start = out.len();
            match field {
                Some(field) => write_field(field, dialect, false, &mut out),
                None => out.extend(dialect.null.as_bytes()),
            }
            // The text format cannot quote a value that looks like the marker of NULL.
            let is_marker = out[start..] == *dialect.null.as_bytes();
            if dialect.csv.is_none() && field.is_some() && is_marker {
                return None;
            }
            out.push(dialect.delimiter);
        }
        *out.last_mut()? = b'\n';
    }
    dialect.encoding.encode(&mut out).ok()?;
    // What looks like a byte order mark is taken for one.
    let marks: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];
    (!marks.iter().any(|mark| out.starts_with(mark))).then_some(out)
}
