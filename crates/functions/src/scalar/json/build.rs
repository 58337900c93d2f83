//! SQL values as JSON. Dates and times are in ISO 8601 whatever the session's DateStyle.

use bennu_types::{
    CompactString, Jsonb, Result, SqlError, SqlState, Style, Value, write_json_string,
};

use crate::function::Call;
use crate::scalar::{append, check_length, invalid_parameter};

/// Who builds an array or object, which decides its spaces and the wording of its errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spacing {
    Function,
    Aggregate,
}

/// The text of a value that is not a container.
fn scalar_text(value: &Value, style: &Style) -> CompactString {
    match value {
        Value::Text(text) => text.clone(),
        Value::Bool(truth) => if *truth { "true" } else { "false" }.into(),
        Value::Date(_) | Value::Timestamp(_) | Value::TimestampTz(_) => {
            let plain = value.to_text(&Style { zone: style.zone.clone(), ..Style::default() });
            let (moment, era) = plain.strip_suffix(" BC").map_or((&*plain, ""), |it| (it, " BC"));
            let has_bare_hours = matches!(value, Value::TimestampTz(_))
                && matches!(moment.as_bytes(), [.., b'+' | b'-', _, _]);
            let minutes = if has_bare_hours { ":00" } else { "" };
            [&moment.replace(' ', "T"), minutes, era].concat().into()
        }
        _ => value.to_text(style).into(),
    }
}

/// NaN and the infinities become strings.
fn is_number(value: &Value) -> bool {
    match value {
        Value::Float4(number) => number.is_finite(),
        Value::Float8(number) => number.is_finite(),
        Value::Numeric(number) => number.is_finite(),
        _ => value.as_i64().is_some(),
    }
}

/// With `on_lines`, each part of the outermost container begins a line.
pub(super) fn to_json(value: &Value, on_lines: bool, style: &Style) -> Result<String> {
    let mut out = String::new();
    write(value, if on_lines { ",\n " } else { "," }, style, &mut out).map(|()| out)
}

fn write(value: &Value, comma: &str, style: &Style, out: &mut String) -> Result<()> {
    match value {
        Value::Null => out.push_str("null"),
        Value::Json(text) => append(out, text)?,
        Value::Array(array) => write_items(array.items(), |_| comma, style, out)?,
        Value::Record(record) => {
            out.push('{');
            for (position, (field, value)) in
                record.fields().iter().zip(record.values()).enumerate()
            {
                out.push_str(if position > 0 { comma } else { "" });
                write_json_string(&field.name, out);
                out.push(':');
                write(value, ",", style, out)?;
            }
            out.push('}');
        }
        Value::Bool(_) | Value::Jsonb(_) => append(out, &scalar_text(value, style))?,
        _ if is_number(value) => out.push_str(&scalar_text(value, style)),
        _ => write_json_string(&scalar_text(value, style), out),
    }
    check_length(out.len())
}

fn write_items<'a>(
    items: &[Value],
    comma_before: impl Fn(&Value) -> &'a str,
    style: &Style,
    out: &mut String,
) -> Result<()> {
    out.push('[');
    for (position, item) in items.iter().enumerate() {
        out.push_str(if position > 0 { comma_before(item) } else { "" });
        write(item, ",", style, out)?;
    }
    append(out, "]")
}

pub(super) fn to_jsonb(value: &Value, style: &Style) -> Result<Jsonb> {
    Ok(match value {
        Value::Null => Jsonb::Null,
        Value::Bool(truth) => Jsonb::Bool(*truth),
        Value::Json(text) => Jsonb::parse(text)?,
        Value::Jsonb(json) => Jsonb::clone(json),
        Value::Array(array) => jsonb_array(array.items(), style)?,
        Value::Record(record) => {
            let members = record.fields().iter().zip(record.values());
            let members =
                members.map(|(field, value)| Ok((field.name[..].into(), to_jsonb(value, style)?)));
            Jsonb::Object(members.collect::<Result<_>>()?)
        }
        Value::Numeric(number) if number.is_finite() => Jsonb::Number(number.clone()),
        _ if is_number(value) => Jsonb::Number(match value.as_i64() {
            Some(integer) => integer.into(),
            None => value.to_text(style).parse()?,
        }),
        _ => Jsonb::String(scalar_text(value, style)),
    })
}

pub(crate) fn json_array(items: &[Value], spacing: Spacing, style: &Style) -> Result<String> {
    let comma_before = |item: &Value| match (spacing, item) {
        (Spacing::Aggregate, Value::Array(_) | Value::Record(_)) => ", \n ",
        _ => ", ",
    };
    let mut out = String::new();
    write_items(items, comma_before, style, &mut out).map(|()| out)
}

pub(crate) fn jsonb_array(items: &[Value], style: &Style) -> Result<Jsonb> {
    items.iter().map(|item| to_jsonb(item, style)).collect::<Result<_>>().map(Jsonb::Array)
}

fn null_key() -> SqlError {
    SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key")
}

fn key_text(key: &Value, style: &Style) -> Result<CompactString> {
    match key {
        Value::Null => Err(null_key()),
        Value::Array(_) | Value::Record(_) | Value::Json(_) | Value::Jsonb(_) => {
            Err(invalid_parameter("key value must be scalar, not array, composite, or json"))
        }
        _ => Ok(scalar_text(key, style)),
    }
}

/// `pairs` has keys and values by turns.
pub(crate) fn json_object(pairs: &[Value], spacing: Spacing, style: &Style) -> Result<String> {
    let margin = if spacing == Spacing::Aggregate { " " } else { "" };
    let mut out = format!("{{{margin}");
    for (position, [key, value]) in pairs.as_chunks().0.iter().enumerate() {
        out.push_str(if position > 0 { ", " } else { "" });
        write_json_string(&key_text(key, style)?, &mut out);
        out.push_str(" : ");
        write(value, ",", style, &mut out)?;
    }
    Ok(out + margin + "}")
}

pub(crate) fn jsonb_object(pairs: &[Value], spacing: Spacing, style: &Style) -> Result<Jsonb> {
    let member = |(position, [key, value]): (usize, &[Value; 2])| match (key, spacing) {
        (Value::Null, Spacing::Aggregate) => Err(invalid_parameter("field name must not be null")),
        (Value::Null, Spacing::Function) => {
            Err(invalid_parameter(format!("argument {}: key must not be null", 2 * position + 1)))
        }
        _ => Ok((key_text(key, style)?, to_jsonb(value, style)?)),
    };
    pairs.as_chunks().0.iter().enumerate().map(member).collect::<Result<_>>().map(Jsonb::Object)
}

/// The arguments of a function that builds an object.
pub(super) fn paired<'a>(call: &Call, arguments: &'a [Value]) -> Result<&'a [Value]> {
    if arguments.len().is_multiple_of(2) {
        return Ok(arguments);
    }
    let name = call.function.kind.name();
    Err(invalid_parameter("argument list must have even number of elements").with_hint(format!(
        "The arguments of {name}() must consist of alternating keys and values."
    )))
}

/// Keys and values by turns, from one array that has them so or from an array of each.
pub(super) fn zipped(keys: &[Value], values: Option<&[Value]>) -> Result<Vec<Value>> {
    let misshapen = |message| Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
    let pairs: Vec<Value> = match values {
        None if keys.len().is_multiple_of(2) => keys.to_vec(),
        None => return misshapen("array must have even number of elements"),
        Some(values) if values.len() == keys.len() => {
            keys.iter().zip(values).flat_map(|(key, value)| [key.clone(), value.clone()]).collect()
        }
        Some(_) => return misshapen("mismatched array dimensions"),
    };
    if pairs.iter().step_by(2).any(Value::is_null) { Err(null_key()) } else { Ok(pairs) }
}
