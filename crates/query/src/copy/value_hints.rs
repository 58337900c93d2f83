//! Names the likely cause when a load has failed on one value, which was saved as it was displayed.

use bennu_table::Column;
use bennu_types::{Category, DateOrder, Style, Type, quote_identifier, quote_literal};

use super::rows::RowReader;

/// What spreadsheets, statistics packages and other databases write for a missing value.
const ABSENCES: [&str; 9] = ["", "-", "\\N", "#N/A", "N/A", "NA", "NaN", "None", "NULL"];

const NUMBER_REMEDY: &str =
    "Save numbers in the form 1234.5, or load this column as text and convert it with replace().";

pub(super) fn cause(reader: &RowReader, column: &Column, text: &str) -> Option<String> {
    absence(reader, column, text).or_else(|| match column.ty.category() {
        Category::Numeric => number(column.ty, text, &reader.style),
        _ => date_order(column.ty, text, &reader.style),
    })
}

fn absence(reader: &RowReader, column: &Column, text: &str) -> Option<String> {
    // The marker itself is only taken for a value when it is quoted.
    let option = if text == reader.options.dialect.null && reader.options.dialect.csv.is_some() {
        format!("FORCE_NULL ({})", quote_identifier(&column.name))
    } else {
        ABSENCES.iter().find(|known| known.eq_ignore_ascii_case(text))?;
        format!("NULL {}", quote_literal(text))
    };
    Some(format!("If this stands for a missing value, {option} reads it as null."))
}

fn number(ty: Type, text: &str, style: &Style) -> Option<String> {
    let reads = |text: &str| ty.parse(text, style).is_ok();
    let bare = text.replace(['$', '€', '£', '¥', '%'], "");
    let ungrouped = bare.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
    let has_decimal_comma = ungrouped.rfind(',') > ungrouped.rfind('.');
    let is_number = reads(&ungrouped.replace(',', ""))
        || has_decimal_comma && reads(&ungrouped.replace('.', "").replace(',', "."));
    if !is_number {
        let (whole, fraction) = text.split_once('.')?;
        return (reads(whole) && is_digits(fraction) && is_integer(ty)).then(|| {
            "The number has a point, and the column holds integers. Save it without one, or \
             make the column numeric."
                .to_owned()
        });
    }
    let cause = match (bare.len() < text.len(), has_decimal_comma) {
        (true, true) => "a unit, and a comma",
        (true, false) => "a unit",
        (false, true) => "a decimal comma, or a comma between its thousands",
        (false, false) => "a separator between its thousands",
    };
    Some(format!("The number has {cause}. {NUMBER_REMEDY}"))
}

/// Finds a decimal comma that was taken for the delimiter, in a line with too many fields.
pub(super) fn split_number(reader: &RowReader, fields: &[String]) -> Option<String> {
    if reader.options.dialect.delimiter != b',' || fields.len() <= reader.positions.len() {
        return None;
    }
    let (_, halves) = reader.columns().zip(fields.windows(2)).find(|(column, halves)| {
        column.ty.category() == Category::Numeric
            && !is_integer(column.ty)
            && is_digits(halves[0].trim_start_matches('-'))
            && is_digits(&halves[1])
    })?;
    let number = halves.join(",");
    Some(format!(
        "If {number} is one number with a decimal comma, that comma was taken for a delimiter. \
         Save numbers in the form 1234.5."
    ))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_integer(ty: Type) -> bool {
    matches!(ty, Type::Int2 | Type::Int4 | Type::Int8)
}

fn date_order(ty: Type, text: &str, style: &Style) -> Option<String> {
    let orders = [
        (DateOrder::Dmy, "the day before the month", "DMY"),
        (DateOrder::Mdy, "the month before the day", "MDY"),
    ];
    let reads = |date_order| ty.parse(text, &Style { date_order, ..style.clone() }).is_ok();
    let (_, cause, name) = orders.iter().find(|(order, ..)| reads(*order))?;
    Some(format!("The date has {cause}. SET DateStyle = 'ISO, {name}' reads it."))
}
