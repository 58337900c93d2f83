//! The settings whose values have a syntax of their own.

use std::fmt::Write;

use bennu_types::{ByteaOutput, DateOrder, DateOutput, IntervalOutput, MICROS_PER_SECOND, Result};
use bennu_types::{Style, TimeZone, Type, Value};

use super::setting::{invalid, unsupported};
use super::{MessageLevel, Values};

/// The longest name that PostgreSQL keeps.
const NAME_BYTES: usize = 63;

pub(super) fn application_name(_: &mut Values, text: &str) -> Result<String> {
    let mut shown = String::new();
    for byte in text[..text.floor_char_boundary(NAME_BYTES)].bytes() {
        match byte {
            b' '..=b'~' => shown.push(char::from(byte)),
            _ => drop(write!(shown, "\\x{byte:02x}")),
        }
    }
    Ok(shown)
}

pub(super) fn bytea_output(values: &mut Values, form: &str) {
    values.style.bytea_output = match form {
        "escape" => ByteaOutput::Escape,
        _ => ByteaOutput::Hex,
    };
}

/// SQL_ASCII asks for no conversion, which is what UTF8 gets too.
pub(super) fn client_encoding(_: &mut Values, text: &str) -> Result<String> {
    let letters: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    match letters.to_ascii_lowercase().as_str() {
        "utf8" | "unicode" => Ok("UTF8".to_owned()),
        "sqlascii" => Ok("SQL_ASCII".to_owned()),
        _ => Err(unsupported("client_encoding", text)
            .with_hint("Convert the text to UTF-8, and set client_encoding to UTF8.")),
    }
}

pub(super) fn client_min_messages(values: &mut Values, level: &str) {
    values.least_message = match level {
        "error" => MessageLevel::Error,
        "warning" => MessageLevel::Warning,
        _ => MessageLevel::Notice,
    };
}

/// What a value does not name stays as it is, except that German dates begin with the day.
pub(super) fn date_style(values: &mut Values, text: &str) -> Result<String> {
    let bad = |detail: &str| invalid("DateStyle", text).with_detail(detail);
    let (mut output, mut order) = (None, None);
    let (mut unnamed_output, mut unnamed_order) =
        (values.style.date_output, values.style.date_order);
    for word in names(text).ok_or_else(|| bad("List syntax is invalid."))? {
        let agrees = match word.to_ascii_lowercase().as_str() {
            "iso" => choose(&mut output, DateOutput::Iso),
            "sql" => choose(&mut output, DateOutput::Sql),
            "postgres" | "postgresql" => choose(&mut output, DateOutput::Postgres),
            "german" => {
                unnamed_order = DateOrder::Dmy;
                choose(&mut output, DateOutput::German)
            }
            "ymd" => choose(&mut order, DateOrder::Ymd),
            "dmy" | "euro" | "european" => choose(&mut order, DateOrder::Dmy),
            "mdy" | "us" | "noneuro" | "noneuropean" => choose(&mut order, DateOrder::Mdy),
            "default" => {
                (unnamed_output, unnamed_order) = (DateOutput::Iso, DateOrder::Mdy);
                true
            }
            _ => return Err(bad(&format!("Unrecognized key word: \"{word}\"."))),
        };
        if !agrees {
            return Err(bad("Conflicting \"DateStyle\" specifications."));
        }
    }
    values.style.date_output = output.unwrap_or(unnamed_output);
    values.style.date_order = order.unwrap_or(unnamed_order);
    let output = match values.style.date_output {
        DateOutput::Iso => "ISO",
        DateOutput::Sql => "SQL",
        DateOutput::Postgres => "Postgres",
        DateOutput::German => "German",
    };
    let order = match values.style.date_order {
        DateOrder::Ymd => "YMD",
        DateOrder::Dmy => "DMY",
        DateOrder::Mdy => "MDY",
    };
    Ok(format!("{output}, {order}"))
}

/// False if something else had been chosen.
fn choose<T: Copy + PartialEq>(chosen: &mut Option<T>, choice: T) -> bool {
    chosen.replace(choice).is_none_or(|earlier| earlier == choice)
}

pub(super) fn interval_style(values: &mut Values, style: &str) {
    values.style.interval_output = match style {
        "postgres_verbose" => IntervalOutput::Verbose,
        "sql_standard" => IntervalOutput::SqlStandard,
        "iso_8601" => IntervalOutput::Iso,
        _ => IntervalOutput::Postgres,
    };
}

/// A name, a number of hours east of Greenwich, or that distance as `INTERVAL '-08:00'`.
pub(super) fn time_zone(values: &mut Values, text: &str) -> Result<String> {
    let bad = |detail: &str| invalid("TimeZone", text).with_detail(detail);
    let at_offset = |seconds: Option<i32>| {
        seconds
            .and_then(TimeZone::from_offset)
            .ok_or_else(|| bad("UTC timezone offset is out of range."))
    };
    let lower = text.to_ascii_lowercase();
    let quoted = lower.strip_prefix("interval").map(str::trim_start);
    let interval = quoted.and_then(|quoted| quoted.strip_prefix('\'')?.strip_suffix('\''));
    let interval = interval.map(|it| Type::Interval.parse(it, &Style::default())).transpose()?;
    values.style.zone = match (interval, text.trim_start().parse::<f64>()) {
        (Some(Value::Interval(distance)), _) => match (distance.months, distance.days) {
            (0, 0) => at_offset((distance.micros / MICROS_PER_SECOND).try_into().ok())?,
            (0, _) => return Err(bad("Cannot specify days in time zone interval.")),
            _ => return Err(bad("Cannot specify months in time zone interval.")),
        },
        (_, Ok(hours)) => at_offset(hours.is_finite().then_some((hours * 3600.0) as i32))?,
        _ => TimeZone::from_name(text).ok_or_else(|| invalid("TimeZone", text))?,
    };
    Ok(values.style.zone.name().to_owned())
}

pub(super) fn search_path(values: &mut Values, text: &str) -> Result<String> {
    let schemas = names(text)
        .ok_or_else(|| invalid("search_path", text).with_detail("List syntax is invalid."))?;
    values.search_path = schemas.into();
    Ok(text.to_owned())
}

pub(super) fn default_tablespace(_: &mut Values, text: &str) -> Result<String> {
    match text {
        "" | "pg_default" => Ok(text.to_owned()),
        _ => Err(invalid("default_tablespace", text)
            .with_detail(format!("Tablespace \"{text}\" does not exist."))),
    }
}

pub(super) fn default_table_access_method(_: &mut Values, text: &str) -> Result<String> {
    match text {
        "heap" => Ok(text.to_owned()),
        _ => Err(invalid("default_table_access_method", text)
            .with_detail(format!("Table access method \"{text}\" does not exist."))),
    }
}

/// Splits a list of names at its commas. Those without double quotes fold to lower case.
fn names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = text.trim_start();
    if rest.is_empty() {
        return Some(names);
    }
    loop {
        let (mut name, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted_name(quoted)?,
            None => {
                let end = rest.find(|c: char| c == ',' || c.is_ascii_whitespace());
                let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
                (!name.is_empty()).then(|| (name.to_ascii_lowercase(), after))?
            }
        };
        name.truncate(name.floor_char_boundary(NAME_BYTES));
        names.push(name);
        match after.trim_start() {
            "" => return Some(names),
            after => rest = after.strip_prefix(',')?.trim_start(),
        }
    }
}

/// Reads up to the closing quote, and returns the name and what follows it.
fn quoted_name(mut rest: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(after) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        rest = after;
    }
}
