//! JSON written out again: indented, or without its nulls.

use bennu_types::{JsonKind, JsonNode, Jsonb, Result, write_json_string};

use super::Document;
use crate::scalar::append;

const INDENT: &str = "    ";

pub(super) fn pretty(json: &Jsonb) -> Result<String> {
    let mut out = String::new();
    indented(json, 0, &mut out).map(|()| out)
}

fn indented(json: &Jsonb, depth: usize, out: &mut String) -> Result<()> {
    let (brackets, children): (_, Vec<_>) = match (json.items(), json.members()) {
        (Some(items), _) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        (_, Some(members)) => {
            (['{', '}'], members.map(|(key, value)| (Some(key), value)).collect())
        }
        _ => return append(out, &json.to_json()),
    };
    out.push(brackets[0]);
    for (position, (key, child)) in children.into_iter().enumerate() {
        out.push_str(if position > 0 { ",\n" } else { "\n" });
        append(out, &INDENT.repeat(depth + 1))?;
        if let Some(key) = key {
            write_json_string(key, out);
            out.push_str(": ");
        }
        indented(child, depth + 1, out)?;
    }
    out.push('\n');
    append(out, &INDENT.repeat(depth))?;
    out.push(brackets[1]);
    Ok(())
}

pub(super) fn without_nulls(json: &JsonNode, in_arrays: bool) -> String {
    let mut out = String::with_capacity(json.text.len());
    compact(json, in_arrays, &mut out);
    out
}

fn compact(json: &JsonNode, strips_items: bool, out: &mut String) {
    let is_null = |json: &JsonNode| matches!(json.kind, JsonKind::Null);
    match &json.kind {
        JsonKind::String(text) => write_json_string(text, out),
        JsonKind::Array(items) => {
            out.push('[');
            let kept = items.iter().filter(|item| !(strips_items && is_null(item)));
            for (position, item) in kept.enumerate() {
                out.push_str(if position > 0 { "," } else { "" });
                compact(item, strips_items, out);
            }
            out.push(']');
        }
        JsonKind::Object(members) => {
            out.push('{');
            for (position, (key, value)) in members.iter().filter(|it| !is_null(&it.1)).enumerate()
            {
                out.push_str(if position > 0 { "," } else { "" });
                write_json_string(key, out);
                out.push(':');
                compact(value, strips_items, out);
            }
            out.push('}');
        }
        _ => out.push_str(json.text),
    }
}
