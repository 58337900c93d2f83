//! Functions and operators on `json` and `jsonb`.
//!
//! A `json` is its text, so whatever is taken from one keeps its spacing and its repeated keys.

mod build;
mod change;
mod document;
mod print;
mod search;

use bennu_types::{CompactString, JsonKind, JsonNode, Jsonb, Record, Result, Value};

pub(crate) use self::build::{Spacing, json_array, json_object, jsonb_array, jsonb_object};
use self::change::Edit;
pub(crate) use self::change::assign;
pub(crate) use self::document::Document;
use self::search::{contains, has_key, key_test};
use super::invalid_parameter;
use crate::declare::{AnyArray, Json, Known, Optional, Rest, TextArray, Texts, overloads};

overloads! { call;
    "->"(json: &Jsonb, key: &str) -> Option<Jsonb> [total] = json.member(key).cloned();
    "->"(json: &Jsonb, index: i32) -> Option<Jsonb> [total] = item_or_self(json, index).cloned();
    "->>"(json: &Jsonb, key: &str) -> Option<CompactString> [total] = text(json.member(key));
    "->>"(json: &Jsonb, index: i32) -> Option<CompactString> [total] =
        text(item_or_self(json, index));
    "#>"(json: &Jsonb, path: TextArray) -> Option<Jsonb> [total] = json.follow(path.0).cloned();
    "#>>"(json: &Jsonb, path: TextArray) -> Option<CompactString> [total] =
        text(json.follow(path.0));
    "jsonb_extract_path"(json: &Jsonb, path: Texts) -> Option<Jsonb> [total] =
        json.follow(path.0).cloned();
    "jsonb_extract_path_text"(json: &Jsonb, path: Texts) -> Option<CompactString> [total] =
        text(json.follow(path.0));

    "->"(json: Json<&str>, key: &str) -> Option<Json<&str>> = raw(json.parse()?.member(key));
    "->"(json: Json<&str>, index: i32) -> Option<Json<&str>> = raw(json.parse()?.item(index));
    "->>"(json: Json<&str>, key: &str) -> Option<CompactString> = text(json.parse()?.member(key));
    "->>"(json: Json<&str>, index: i32) -> Option<CompactString> = text(json.parse()?.item(index));
    "#>"(json: Json<&str>, path: TextArray) -> Option<Json<&str>> =
        raw(json.parse()?.follow(path.0));
    "#>>"(json: Json<&str>, path: TextArray) -> Option<CompactString> =
        text(json.parse()?.follow(path.0));
    "json_extract_path"(json: Json<&str>, path: Texts) -> Option<Json<&str>> =
        raw(json.parse()?.follow(path.0));
    "json_extract_path_text"(json: Json<&str>, path: Texts) -> Option<CompactString> =
        text(json.parse()?.follow(path.0));

    "jsonb_typeof"(json: &Jsonb) -> &str [total] = json.kind_name();
    "json_typeof"(json: Json<&str>) -> &str = json.parse()?.kind_name();
    "jsonb_array_length"(json: &Jsonb) -> i32 = array_length(json)?;
    "json_array_length"(json: Json<&str>) -> i32 = array_length(&json.parse()?)?;
    "is_json"(text: &str, kind: &str, unique: bool) -> bool = is_json(text, kind, unique);
    "is_json"(json: Json<&str>, kind: &str, unique: bool) -> bool = is_json(json.0, kind, unique);
    "is_json"(json: &Jsonb, kind: &str, _unique: bool) -> bool [total] = is_of_kind(json, kind);

    "@>" | "jsonb_contains"(json: &Jsonb, part: &Jsonb) -> bool [total] = contains(json, part, call.session)?;
    "<@" | "jsonb_contained"(part: &Jsonb, json: &Jsonb) -> bool [total] = contains(json, part, call.session)?;
    "?" | "jsonb_exists"(json: &Jsonb, key: &str) -> bool [total] = has_key(json, key);
    "?|" | "jsonb_exists_any"(json: &Jsonb, keys: TextArray) -> bool [total] =
        present(keys.0).any(key_test(json, keys.0.len()));
    "?&" | "jsonb_exists_all"(json: &Jsonb, keys: TextArray) -> bool [total] =
        present(keys.0).all(key_test(json, keys.0.len()));

    "||" | "jsonb_concat"(left: &Jsonb, right: &Jsonb) -> Jsonb = change::concatenate(left, right)?;
    "-" | "jsonb_delete"(json: &Jsonb, key: &str) -> Jsonb =
        change::without_keys(json, |it| it == key)?;
    "-"(json: &Jsonb, keys: TextArray) -> Jsonb = {
        let keys: foldhash::HashSet<&str> = present(keys.0).collect();
        change::without_keys(json, |it| keys.contains(it))?
    };
    "-" | "jsonb_delete"(json: &Jsonb, index: i32) -> Jsonb = change::without_item(json, index)?;
    "#-" | "jsonb_delete_path"(json: &Jsonb, path: TextArray) -> Jsonb =
        change::at_path(json, path.0, Edit::Delete, &Jsonb::Null)?;
    "jsonb_set"(json: &Jsonb, path: TextArray, new: &Jsonb, create: Optional<bool>) -> Jsonb =
        change::at_path(json, path.0, Edit::set(create.or(true)), new)?;
    "jsonb_set_lax"(json: &Jsonb, path: TextArray, new: Option<&Jsonb>, create: Optional<bool>,
        treatment: Optional<Option<&str>>) -> Jsonb = {
        let treatment = treatment.or(Some("use_json_null"));
        change::set_leniently(json, path.0, Edit::set(create.or(true)), new, treatment)?
    };
    "jsonb_insert"(json: &Jsonb, path: TextArray, new: &Jsonb, after: Optional<bool>) -> Jsonb =
        change::at_path(json, path.0, Edit::Insert { after: after.or(false) }, new)?;
    "jsonb_strip_nulls"(json: &Jsonb, in_arrays: Optional<bool>) -> Jsonb =
        change::without_nulls(json, in_arrays.or(false));
    "json_strip_nulls"(json: Json<&str>, in_arrays: Optional<bool>) -> Json<String> =
        Json(print::without_nulls(&json.parse()?, in_arrays.or(false)));
    "jsonb_pretty"(json: &Jsonb) -> String = print::pretty(json)?;

    "to_json"(value: Known) -> Json<String> [stable] =
        Json(build::to_json(value.0, false, call.session.style())?);
    "row_to_json"(_row: &Record, on_lines: Optional<bool>) -> Json<String> [stable] =
        Json(build::to_json(call.value(0)?, on_lines.or(false), call.session.style())?);
    "array_to_json"(_array: AnyArray, on_lines: Optional<bool>) -> Json<String> [stable] =
        Json(build::to_json(call.value(0)?, on_lines.or(false), call.session.style())?);
    "to_jsonb"(value: Known) -> Jsonb [stable] = build::to_jsonb(value.0, call.session.style())?;

    "json_build_array"() -> Json<&str> [stable, total] = Json("[]");
    "json_build_array"(items: Rest) -> Json<String> [stable] =
        Json(json_array(items.values, Spacing::Function, call.session.style())?);
    "jsonb_build_array"() -> Jsonb [stable, total] = Jsonb::Array(Vec::new());
    "jsonb_build_array"(items: Rest) -> Jsonb [stable] =
        jsonb_array(items.values, call.session.style())?;
    "json_build_object"() -> Json<&str> [stable, total] = Json("{}");
    "json_build_object"(all: Rest) -> Json<String> [stable] =
        Json(json_object(build::paired(call, all.values)?, Spacing::Function, call.session.style())?);
    "jsonb_build_object"() -> Jsonb [stable, total] = Jsonb::Object(Default::default());
    "jsonb_build_object"(all: Rest) -> Jsonb [stable] =
        jsonb_object(build::paired(call, all.values)?, Spacing::Function, call.session.style())?;
    "json_object"(keys: TextArray, values: Optional<TextArray>) -> Json<String> = {
        let pairs = build::zipped(keys.0, values.0.map(|values| values.0))?;
        Json(json_object(&pairs, Spacing::Function, call.session.style())?)
    };
    "jsonb_object"(keys: TextArray, values: Optional<TextArray>) -> Jsonb = {
        let pairs = build::zipped(keys.0, values.0.map(|values| values.0))?;
        jsonb_object(&pairs, Spacing::Function, call.session.style())?
    };
}

fn text(found: Option<&impl Document>) -> Option<CompactString> {
    found?.to_text()
}

fn raw<'a>(found: Option<&JsonNode<'a>>) -> Option<Json<&'a str>> {
    found.map(|node| Json(node.text))
}

fn present(texts: &[Value]) -> impl Iterator<Item = &str> {
    texts.iter().filter_map(Value::as_str)
}

/// To the operators, a lone scalar is an array of one.
fn item_or_self(json: &Jsonb, index: i32) -> Option<&Jsonb> {
    if json.is_scalar() { matches!(index, 0 | -1).then_some(json) } else { json.item(index) }
}

fn array_length(json: &impl Document) -> Result<i32> {
    json.items().map(|items| items.len() as i32).ok_or_else(|| {
        let what = if json.is_scalar() { "scalar" } else { "non-array" };
        invalid_parameter(format!("cannot get array length of a {what}"))
    })
}

/// `IS JSON`; `kind` is the word after it.
fn is_json(text: &str, kind: &str, unique: bool) -> bool {
    JsonNode::parse(text).is_ok_and(|json| is_of_kind(&json, kind) && (!unique || is_unique(&json)))
}

fn is_of_kind(json: &impl Document, kind: &str) -> bool {
    kind == "value" || kind == json.kind_name() || (kind == "scalar" && json.is_scalar())
}

fn is_unique(json: &JsonNode) -> bool {
    match &json.kind {
        JsonKind::Array(items) => items.iter().all(is_unique),
        JsonKind::Object(members) => {
            let mut seen = std::collections::HashSet::new();
            members.iter().all(|(key, value)| seen.insert(key) && is_unique(value))
        }
        _ => true,
    }
}
