//! The settings whose values have a syntax of their own.

use std::fmt::Write;

use bennu_types::{ByteaOutput, DateOrder, Result, SqlError, SqlState};

use super::setting::{invalid, unsupported};
use super::{MessageLevel, Values};

const UTC_NAMES: [&str; 9] =
    ["UTC", "UCT", "GMT", "GMT0", "GMT+0", "GMT-0", "Greenwich", "Universal", "Zulu"];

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

/// A value that names no order of day and month keeps the current one.
pub(super) fn date_style(values: &mut Values, text: &str) -> Result<String> {
    let bad = |detail: &str| invalid("DateStyle", text).with_detail(detail);
    let mut chosen = None;
    for word in names(text).ok_or_else(|| bad("List syntax is invalid."))? {
        let order = match word.to_ascii_lowercase().as_str() {
            "iso" | "default" => continue,
            "sql" | "postgres" | "german" => {
                return Err(unsupported("DateStyle", text).with_hint("Dates are written as ISO."));
            }
            "ymd" => DateOrder::Ymd,
            "dmy" | "euro" | "european" => DateOrder::Dmy,
            "mdy" | "us" | "noneuro" | "noneuropean" => DateOrder::Mdy,
            _ => return Err(bad(&format!("Unrecognized key word: \"{word}\"."))),
        };
        if chosen.replace(order).is_some_and(|earlier| earlier != order) {
            return Err(bad("Conflicting \"DateStyle\" specifications."));
        }
    }
    values.style.date_order = chosen.unwrap_or(values.style.date_order);
    let shown = match values.style.date_order {
        DateOrder::Ymd => "ISO, YMD",
        DateOrder::Dmy => "ISO, DMY",
        DateOrder::Mdy => "ISO, MDY",
    };
    Ok(shown.to_owned())
}

pub(super) fn time_zone(_: &mut Values, text: &str) -> Result<String> {
    let (area, name) = match text.split_once('/') {
        Some((area, name)) if area.eq_ignore_ascii_case("etc") => ("Etc/", name),
        _ => ("", text),
    };
    if let Some(name) = UTC_NAMES.iter().find(|known| known.eq_ignore_ascii_case(name)) {
        return Ok(format!("{area}{name}"));
    }
    if text.parse() == Ok(0.0) {
        return Ok("<+00>-00".to_owned());
    }
    let upper = text.to_ascii_uppercase();
    let offset = ["UTC", "GMT", "<+00>"].iter().find_map(|name| upper.strip_prefix(name));
    let offset = offset.unwrap_or(&upper);
    match offset.strip_prefix(['+', '-']).unwrap_or(offset) {
        "0" | "00" | "0:00" | "00:00" | "00:00:00" => Ok(upper),
        _ => Err(unsupported("TimeZone", text).with_hint("The time zone is always UTC.")),
    }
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

pub(super) fn role(values: &mut Values, text: &str) -> Result<String> {
    if text == "none" { Ok(text.to_owned()) } else { own_role(values, text) }
}

pub(super) fn session_authorization(values: &mut Values, text: &str) -> Result<String> {
    if text.is_empty() { Ok(values.user.clone()) } else { own_role(values, text) }
}

fn own_role(values: &Values, role: &str) -> Result<String> {
    if role != values.user {
        let message = format!("role \"{role}\" does not exist");
        return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
    }
    Ok(role.to_owned())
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
