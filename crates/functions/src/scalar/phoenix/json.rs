//! Phoenix's JSON_MODIFY, which replaces the value at a path such as `$.info.tags[0]`.

use bennu_types::{JsonNode, Jsonb, Result, SqlError, Style, Type, Value};

use crate::declare::{Json, overloads};
use crate::scalar::invalid_parameter;
use crate::scalar::json::Document;

overloads! { call;
    "json_modify"(json: Json<&str>, path: &str, new: &str) -> Json<String> =
        Json(replace(json.0, path, new)?);
    "json_modify"(json: &str, path: &str, new: &str) -> Json<String> =
        Json(replace(json, path, new)?);
    "json_modify"(json: &Jsonb, path: &str, new: &str) -> Jsonb =
        match Type::Jsonb.parse(&replace(&json.to_string(), path, new)?, &Style::default())? {
            Value::Jsonb(changed) => Jsonb::clone(&changed),
            other => return Err(SqlError::internal(format!("jsonb was read as {other:?}"))),
        };
}

/// The rest of the document keeps its spelling.
fn replace(document: &str, path: &str, new: &str) -> Result<String> {
    let (root, new) = (JsonNode::parse(document)?, JsonNode::parse(new)?.text);
    let mut old = &root;
    for step in steps(path)? {
        let found = match step {
            Step::Member(key) => old.member(key),
            Step::Item(index) => old.item(index),
        };
        old = found.ok_or_else(|| invalid_parameter(format!("no value at the path \"{path}\"")))?;
    }
    let start = old.text.as_ptr().addr() - document.as_ptr().addr();
    let changed = [&document[..start], new, &document[start + old.text.len()..]].concat();
    // Together they may nest deeper than a document may.
    JsonNode::parse(&changed)?;
    Ok(changed)
}

enum Step<'a> {
    Member(&'a str),
    Item(i32),
}

fn steps(path: &str) -> Result<Vec<Step<'_>>> {
    let malformed = || invalid_parameter(format!("invalid JSON path \"{path}\""));
    let several = || SqlError::unsupported("a JSON path that can lead to several values");
    let mut rest = path.trim().strip_prefix('$').ok_or_else(malformed)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(member) = rest.strip_prefix('.') {
            match member.split_at(member.find(['.', '[']).unwrap_or(member.len())) {
                ("", "") => return Err(malformed()),
                ("" | "*", _) => return Err(several()),
                (key, after) => (Step::Member(key), after),
            }
        } else if let Some(quoted) = rest.strip_prefix("['").or_else(|| rest.strip_prefix("[\"")) {
            let (key, after) = quoted.split_once(&rest[1..2]).ok_or_else(malformed)?;
            (Step::Member(key), after.strip_prefix(']').ok_or_else(several)?)
        } else {
            let bracketed = rest.strip_prefix('[').and_then(|inside| inside.split_once(']'));
            let (index, after) = bracketed.ok_or_else(malformed)?;
            let problem =
                if index.contains(['*', '?', ':', ',']) { several() } else { malformed() };
            (Step::Item(index.trim().parse().map_err(|_| problem)?), after)
        };
        steps.push(step);
    }
    Ok(steps)
}
