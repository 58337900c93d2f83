//! JSON taken apart into rows.

use bennu_types::{Array, Jsonb, Result, SqlError, SqlState, Type, Value};

use super::{Rows, sets};
use crate::declare::{Json, Outcome};
use crate::function::Call;
use crate::scalar::invalid_parameter;
use crate::scalar::json::Document;

sets! { call;
    "jsonb_array_elements"(json: &Jsonb) -> ("value": Jsonb) = elements(call, json);
    "json_array_elements"(json: Json<&str>) -> ("value": Json<&str>) =
        elements(call, &json.parse()?);
    "jsonb_array_elements_text"(json: &Jsonb) -> ("value": String) = elements(call, json);
    "json_array_elements_text"(json: Json<&str>) -> ("value": String) =
        elements(call, &json.parse()?);

    "jsonb_each"(json: &Jsonb) -> ("key": String, "value": Jsonb) = each(call, json);
    "json_each"(json: Json<&str>) -> ("key": String, "value": Json<&str>) =
        each(call, &json.parse()?);
    "jsonb_each_text"(json: &Jsonb) -> ("key": String, "value": String) = each(call, json);
    "json_each_text"(json: Json<&str>) -> ("key": String, "value": String) =
        each(call, &json.parse()?);
    "jsonb_object_keys"(json: &Jsonb) -> ("": String) = keys(call, json);
    "json_object_keys"(json: Json<&str>) -> ("": String) = keys(call, &json.parse()?);

    "jsonb_to_record"(json: Option<&Jsonb>) -> () = record(call, json);
    "json_to_record"(json: Option<Json<&str>>) -> () =
        record(call, json.map(|json| json.parse()).transpose()?.as_ref());
    "jsonb_to_recordset"(json: &Jsonb) -> () = records(call, json);
    "json_to_recordset"(json: Json<&str>) -> () = records(call, &json.parse()?);
}

fn is_binary(call: &Call) -> bool {
    call.function.arguments[0] == Type::Jsonb
}

fn shape(json: &impl Document) -> &'static str {
    match json.kind_name() {
        "array" => "an array",
        "object" => "an object",
        _ => "a scalar",
    }
}

fn cannot_call(call: &Call, on: &str) -> SqlError {
    invalid_parameter(format!("cannot call {} on {on}", call.function.kind.name()))
}

/// A part of the document, as text if the function's name asks for that.
fn part(call: &Call, json: &impl Document) -> Result<Value> {
    match call.function.kind.name().ends_with("_text") {
        true => json.to_text().into_value(),
        false => json.to_value(),
    }
}

fn elements(call: &Call, json: &impl Document) -> Result<Rows> {
    let items = json.items().ok_or_else(|| match is_binary(call) {
        true => invalid_parameter(format!("cannot extract elements from {}", shape(json))),
        false => cannot_call(call, if json.is_scalar() { "a scalar" } else { "a non-array" }),
    })?;
    Rows::of(items.iter().map(|item| part(call, item)))
}

fn each(call: &Call, json: &impl Document) -> Result<Rows> {
    let members = json.members().ok_or_else(|| match (is_binary(call), json.is_scalar()) {
        (true, _) => cannot_call(call, "a non-object"),
        (_, true) => invalid_parameter("cannot deconstruct a scalar"),
        _ => invalid_parameter("cannot deconstruct an array as an object"),
    })?;
    let row = |(key, value)| call.function.record(vec![Value::text(key), part(call, value)?]);
    Rows::of(members.map(row))
}

fn keys(call: &Call, json: &impl Document) -> Result<Rows> {
    let members = json.members().ok_or_else(|| cannot_call(call, shape(json)))?;
    Rows::of(members.map(|(key, _)| Ok(Value::text(key))))
}

fn record(call: &Call, json: Option<&impl Document>) -> Result<Rows> {
    if let Some(json) = json.filter(|json| json.members().is_none()) {
        let message = format!("cannot call populate_composite on {}", shape(json));
        return Err(invalid_parameter(message));
    }
    Rows::of(std::iter::once(row(call, json)))
}

fn records(call: &Call, json: &impl Document) -> Result<Rows> {
    let refusal = || cannot_call(call, if is_binary(call) { "a non-array" } else { shape(json) });
    Rows::of(json.items().ok_or_else(refusal)?.iter().map(|item| match item.members() {
        Some(_) => row(call, Some(item)),
        None => {
            let name = call.function.kind.name();
            Err(invalid_parameter(format!("argument of {name} must be an array of objects")))
        }
    }))
}

/// The listed columns, each from the member of its name.
fn row(call: &Call, object: Option<&impl Document>) -> Result<Value> {
    let fields = call.function.fields.as_deref().unwrap_or_default();
    let values = fields.iter().map(|field| match object.and_then(|it| it.member(&field.name)) {
        Some(member) => column(call, member, field.ty, &field.name),
        None => Ok(Value::Null),
    });
    let mut values = values.collect::<Result<Vec<_>>>()?;
    if values.len() == 1 { Ok(values.remove(0)) } else { call.function.record(values) }
}

fn column(call: &Call, json: &impl Document, ty: Type, key: &str) -> Result<Value> {
    let text = match (json.kind_name(), ty.element()) {
        ("null", _) => return Ok(Value::Null),
        ("array", Some(element)) => {
            let items = json.items().unwrap_or_default();
            if items.first().is_some_and(|first| first.items().is_some()) {
                return Err(Array::too_many_dimensions());
            }
            let items = items.iter().map(|item| column(call, item, element, key));
            return Ok(Value::array(element, items.collect::<Result<_>>()?));
        }
        (kind, Some(_)) if kind != "string" => {
            return Err(SqlError::new(
                SqlState::INVALID_TEXT_REPRESENTATION,
                "expected JSON array",
            )
            .with_hint(format!("See the value of key \"{key}\".")));
        }
        _ if matches!(ty, Type::Json | Type::Jsonb) => json.to_json(),
        _ => json.to_text().unwrap_or_default(),
    };
    ty.parse_at(&text, call.session.style(), call.session.transaction_time())
}
