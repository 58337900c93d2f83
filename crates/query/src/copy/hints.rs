//! Names the likely cause when a load has failed: files from spreadsheets fail in a few well-known
//! ways. Nothing here affects what is loaded.

use std::borrow::Cow;

use bennu_table::Column;
use bennu_types::{Category, quote_identifier};

use super::encoding::Encoding;
use super::fields::Fields;
use super::lines::{Block, Line, UTF_16};
use super::options::{Dialect, Quoting};
use super::rows::RowReader;
use super::value_hints;

/// How far down a file its column names are looked for.
const HEADER_DEPTH: u64 = 30;

const DELIMITERS: [(u8, &str, &str); 4] = [
    (b';', "semicolons", "';'"),
    (b',', "commas", "','"),
    (b'\t', "tabs", "E'\\t'"),
    (b'|', "vertical bars", "'|'"),
];

/// `value` is the one that its column could not read, if that was the fault.
pub(super) fn cause(
    reader: &RowReader,
    block: &Block,
    line: &Line,
    value: Option<(&Column, &str)>,
) -> Option<String> {
    let dialect = &reader.options.dialect;
    let bytes = &block.bytes[line.place.clone()];
    let Ok(text) = dialect.encoding.decode(bytes) else {
        return other_encoding(bytes, dialect.encoding);
    };
    let Some(fields) = texts(reader, &text) else {
        return dialect.csv.map(|_| open_quote(line, &text));
    };
    let unread = value.map_or("", |(_, text)| text);
    let causes = [other_dialect(reader, &text, unread), late_header(reader, block, line)];
    (causes.into_iter().flatten().reduce(|first, second| format!("{first} {second}")))
        .or_else(|| other_columns(reader, block))
        .or_else(|| idle_delimiters(reader, &fields))
        .or_else(|| value_hints::split_number(reader, &fields))
        .or_else(|| value.and_then(|(column, text)| value_hints::cause(reader, column, text)))
}

fn other_encoding(bytes: &[u8], tried: Encoding) -> Option<String> {
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    let has_mark = matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let hint = match (tried, std::str::from_utf8(bytes).is_ok()) {
        _ if has_mark || zeros * 3 > bytes.len().max(3) => UTF_16,
        _ if zeros > 0 => return None,
        (Encoding::SingleByte(_), true) => "The file looks like UTF-8. Leave ENCODING out.",
        (Encoding::Utf8, _) if Encoding::windows_1252().decode(bytes).is_ok() => {
            "The file is not in UTF-8. If it was saved on Windows in a Western European language, \
             ENCODING 'WIN1252' reads it; otherwise save it as UTF-8."
        }
        _ => "The file is in another encoding. Name that with ENCODING, or save the file as UTF-8.",
    };
    Some(hint.to_owned())
}

/// The error is only met at the end of the file, far from its cause.
fn open_quote(line: &Line, text: &str) -> String {
    let first = line.number.saturating_sub(text.matches('\n').count() as u64);
    format!(
        "The row that begins on line {first} has a quote that is never closed. If the quote is \
         part of a value, double it and put the value in quotes, or choose another QUOTE."
    )
}

/// The given dialect, and then those that the file may have instead, with their descriptions.
fn dialects(given: &Dialect) -> impl Iterator<Item = (Dialect, Option<String>)> {
    let others = DELIMITERS.into_iter().map(|(delimiter, name, literal)| {
        let option = match (given.csv, delimiter) {
            (Some(_), _) => format!("DELIMITER {literal}"),
            (None, b',') => "FORMAT csv".to_owned(),
            (None, _) => format!("FORMAT csv with DELIMITER {literal}"),
        };
        let csv = Some(given.csv.unwrap_or(Quoting::USUAL));
        let hint = format!("The fields are separated by {name}. {option} reads them.");
        (Dialect { csv, delimiter, ..given.clone() }, Some(hint))
    });
    [(given.clone(), None)].into_iter().chain(others)
}

/// The first of the dialects in which the line has a field for each column, or else the first in
/// which it has more, with those fields.
fn fitting(
    reader: &RowReader,
    text: &str,
    dialects: impl Iterator<Item = (Dialect, Option<String>)>,
) -> Option<(Fields, Option<String>)> {
    let splits = dialects.filter_map(|(dialect, hint)| {
        let mut fields = Fields::default();
        fields.split(text, &dialect).ok()?;
        (fields.len() >= reader.positions.len()).then_some((fields, hint))
    });
    splits.min_by_key(|(fields, _)| fields.len() > reader.positions.len())
}

/// Decimal commas can give a line the right number of fields by chance, so a delimiter within the
/// value that could not be read is tried first.
fn other_dialect(reader: &RowReader, text: &str, unread: &str) -> Option<String> {
    let given = &reader.options.dialect;
    let is_suspect = |(dialect, _): &(Dialect, _)| {
        ![b',', given.delimiter].contains(&dialect.delimiter)
            && unread.as_bytes().contains(&dialect.delimiter)
    };
    fitting(reader, text, dialects(given).filter(is_suspect).chain(dialects(given)))?.1
}

/// The first lines of the file, if this block has them.
fn top_lines<'a>(
    reader: &RowReader,
    block: &'a Block,
) -> impl Iterator<Item = (&'a Line, Cow<'a, str>)> {
    let encoding = reader.options.dialect.encoding;
    let top = block.lines.iter().take_while(|line| line.number <= HEADER_DEPTH);
    top.map(move |line| {
        (line, encoding.decode(&block.bytes[line.place.clone()]).unwrap_or_default())
    })
}

fn texts(reader: &RowReader, line: &str) -> Option<Vec<String>> {
    let mut fields = Fields::default();
    fields.split(line, &reader.options.dialect).ok()?;
    Some(fields.iter(line).map(|field| field.text.to_owned()).collect())
}

/// A name without its case, spaces and punctuation.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// Compares the names in the header with the columns that are copied.
fn other_columns(reader: &RowReader, block: &Block) -> Option<String> {
    let last = usize::try_from(reader.options.header.lines()).ok()?.checked_sub(1)?;
    let names = texts(reader, &top_lines(reader, block).nth(last)?.1)?;
    let columns = reader.table.visible_columns();
    let position = |name: &str| columns.iter().position(|c| letters(&c.name) == letters(name));
    let positions: Vec<_> = names.iter().filter_map(|name| position(name)).collect();
    if positions.len() == names.len() && positions != reader.positions {
        let list: Vec<_> =
            positions.iter().map(|&at| quote_identifier(&columns[at].name)).collect();
        let list = list.join(", ");
        return Some(format!(
            "The header lists other columns. Put ({list}) after the table's name."
        ));
    }
    let stranger = names.iter().find(|name| !name.is_empty() && position(name).is_none())?;
    (positions.len() >= reader.positions.len())
        .then(|| format!("The header has a column \"{stranger}\", which the table lacks."))
}

fn idle_delimiters(reader: &RowReader, fields: &[String]) -> Option<String> {
    let hint = match fields.get(reader.positions.len()..)? {
        _ if fields.len() > 1 && fields.iter().all(String::is_empty) => {
            "The line is an empty row of a spreadsheet. Remove it from the file."
        }
        extra @ [_, ..] if extra.iter().all(String::is_empty) => {
            "A delimiter follows the last column. Remove it from the file."
        }
        _ => return None,
    };
    Some(hint.to_owned())
}

/// Finds the column names on or below a line that was taken for data.
fn late_header(reader: &RowReader, block: &Block, at_fault: &Line) -> Option<String> {
    let (count, (header, _)) =
        (1..).zip(top_lines(reader, block)).find(|(_, (_, text))| is_header(reader, text))?;
    let skipped = reader.options.header.lines();
    (count > skipped && header.number >= at_fault.number).then(|| match count {
        1 => "The first line holds the column names. HEADER skips it.".to_owned(),
        _ => format!(
            "The column names are on line {}. HEADER {count} skips them and what stands above.",
            header.number
        ),
    })
}

/// Whether most fields name their columns, or several are words where no word could be a value.
fn is_header(reader: &RowReader, text: &str) -> bool {
    let Some((fields, _)) = fitting(reader, text, dialects(&reader.options.dialect)) else {
        return false;
    };
    let (mut names, mut words, mut values) = (0, 0, 0);
    for (field, column) in fields.iter(text).zip(reader.columns()) {
        names += usize::from(letters(field.text) == letters(&column.name));
        if column.ty.category() != Category::String {
            let is_word = field.text.starts_with(char::is_alphabetic)
                && column.ty.parse(field.text, &reader.style).is_err();
            *(if is_word { &mut words } else { &mut values }) += 1;
        }
    }
    names * 2 > fields.len() || (words > 1 && values == 0)
}
