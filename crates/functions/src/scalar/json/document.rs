//! What reading a `json` and a `jsonb` have in common.

use bennu_types::{CompactString, JsonKind, JsonNode, Jsonb, Result, Value};

pub(crate) trait Document: Sized {
    /// As `json_typeof` says it.
    fn kind_name(&self) -> &'static str;
    fn items(&self) -> Option<&[Self]>;
    fn members(&self) -> Option<impl Iterator<Item = (&str, &Self)>>;
    /// Of members with the same key, the last.
    fn member(&self, key: &str) -> Option<&Self>;
    /// A string without its quotes, `None` for null, and anything else as JSON.
    fn to_text(&self) -> Option<CompactString>;
    fn to_json(&self) -> CompactString;
    /// A value of the document's own type.
    fn to_value(&self) -> Result<Value>;

    fn is_scalar(&self) -> bool {
        !matches!(self.kind_name(), "array" | "object")
    }

    fn item(&self, index: i32) -> Option<&Self> {
        let items = self.items()?;
        items.get(offset(index, items.len())?)
    }

    /// What lies at the end of a path of keys and indexes, all given as text.
    fn follow(&self, path: &[Value]) -> Option<&Self> {
        path.iter().try_fold(self, |here, step| match here.items() {
            Some(_) => here.item(index(step.as_str()?)?),
            None => here.member(step.as_str()?),
        })
    }
}

/// A path's step as an index.
pub(super) fn index(step: &str) -> Option<i32> {
    step.trim_ascii_start().parse().ok()
}

/// A negative index counts from the end; `None` if it reaches before the start.
pub(super) fn offset(index: i32, length: usize) -> Option<usize> {
    if index < 0 { length.checked_sub(index.unsigned_abs() as usize) } else { Some(index as usize) }
}

impl Document for Jsonb {
    fn kind_name(&self) -> &'static str {
        self.type_name()
    }

    fn items(&self) -> Option<&[Self]> {
        if let Jsonb::Array(items) = self { Some(items) } else { None }
    }

    fn members(&self) -> Option<impl Iterator<Item = (&str, &Self)>> {
        let Jsonb::Object(object) = self else { return None };
        Some(object.iter().map(|(key, value)| (&key[..], value)))
    }

    fn member(&self, key: &str) -> Option<&Self> {
        if let Jsonb::Object(object) = self { object.get(key) } else { None }
    }

    fn to_text(&self) -> Option<CompactString> {
        match self {
            Jsonb::Null => None,
            Jsonb::String(text) => Some(text.clone()),
            other => Some(other.to_json()),
        }
    }

    fn to_json(&self) -> CompactString {
        self.to_string().into()
    }

    fn to_value(&self) -> Result<Value> {
        Value::jsonb(self.clone())
    }
}

impl Document for JsonNode<'_> {
    fn kind_name(&self) -> &'static str {
        match self.kind {
            JsonKind::Null => "null",
            JsonKind::Bool(_) => "boolean",
            JsonKind::Number => "number",
            JsonKind::String(_) => "string",
            JsonKind::Array(_) => "array",
            JsonKind::Object(_) => "object",
        }
    }

    fn items(&self) -> Option<&[Self]> {
        if let JsonKind::Array(items) = &self.kind { Some(items) } else { None }
    }

    fn members(&self) -> Option<impl Iterator<Item = (&str, &Self)>> {
        let JsonKind::Object(members) = &self.kind else { return None };
        Some(members.iter().map(|(key, value)| (&key[..], value)))
    }

    fn member(&self, key: &str) -> Option<&Self> {
        self.members()?.filter(|member| member.0 == key).last().map(|member| member.1)
    }

    fn to_text(&self) -> Option<CompactString> {
        match &self.kind {
            JsonKind::Null => None,
            JsonKind::String(text) => Some(text[..].into()),
            _ => Some(self.to_json()),
        }
    }

    fn to_json(&self) -> CompactString {
        self.text.into()
    }

    fn to_value(&self) -> Result<Value> {
        Ok(Value::Json(self.to_json()))
    }
}
