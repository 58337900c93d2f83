//! Changed copies of a `jsonb`.

use bennu_types::{Jsonb, Result, SqlError, SqlState, Value};

use super::document::{Document, index, offset};
use crate::scalar::{check_items, invalid_parameter};

/// The most steps that an assignment may create, which bounds the depth of what is then checked.
const MAX_NEW_DEPTH: usize = 1000;

/// What happens at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Replace,
    ReplaceOrAdd,
    Insert { after: bool },
    Delete,
}

impl Edit {
    pub(super) fn set(creates: bool) -> Edit {
        if creates { Edit::ReplaceOrAdd } else { Edit::Replace }
    }
}

pub(super) fn concatenate(left: &Jsonb, right: &Jsonb) -> Result<Jsonb> {
    fn as_items(json: &Jsonb) -> &[Jsonb] {
        json.items().unwrap_or(std::slice::from_ref(json))
    }
    if let (Some(left), Some(right)) = (left.members(), right.members()) {
        let members = left.chain(right).map(|(key, value)| (key.into(), value.clone()));
        return Ok(Jsonb::Object(members.collect()));
    }
    check_items(as_items(left).len() + as_items(right).len())?;
    Ok(Jsonb::Array([as_items(left), as_items(right)].concat()))
}

/// Without the members that have such a key, or the items that are such a string.
pub(super) fn without_keys(json: &Jsonb, is_unwanted: impl Fn(&str) -> bool) -> Result<Jsonb> {
    let mut json = json.clone();
    match &mut json {
        Jsonb::Object(object) => object.retain(|key, _| !is_unwanted(key)),
        Jsonb::Array(items) => {
            items.retain(|item| !matches!(item, Jsonb::String(text) if is_unwanted(text)));
        }
        _ => return Err(invalid_parameter("cannot delete from scalar")),
    }
    Ok(json)
}

pub(super) fn without_item(json: &Jsonb, index: i32) -> Result<Jsonb> {
    let mut items = match json {
        Jsonb::Array(items) => items.clone(),
        Jsonb::Object(_) => {
            return Err(invalid_parameter("cannot delete from object using integer index"));
        }
        _ => return Err(invalid_parameter("cannot delete from scalar")),
    };
    if let Some(at) = offset(index, items.len()).filter(|&at| at < items.len()) {
        items.remove(at);
    }
    Ok(Jsonb::Array(items))
}

pub(super) fn without_nulls(json: &Jsonb, in_arrays: bool) -> Jsonb {
    let stripped = |json| without_nulls(json, in_arrays);
    if let Some(members) = json.members() {
        let kept = members.filter(|member| !matches!(member.1, Jsonb::Null));
        return Jsonb::Object(kept.map(|(key, value)| (key.into(), stripped(value))).collect());
    }
    let Some(items) = json.items() else { return json.clone() };
    let kept = items.iter().filter(|item| !(in_arrays && matches!(item, Jsonb::Null)));
    Jsonb::Array(kept.map(stripped).collect())
}

/// A step of a path, and its position from 1.
struct Step<'a>(&'a Value, usize);

impl Step<'_> {
    fn key(&self) -> Result<&str> {
        self.0.as_str().ok_or_else(|| self.error(SqlState::NULL_VALUE_NOT_ALLOWED, "null"))
    }

    fn index(&self) -> Result<i32> {
        let key = self.key()?;
        index(key).ok_or_else(|| {
            self.error(SqlState::INVALID_TEXT_REPRESENTATION, &format!("not an integer: \"{key}\""))
        })
    }

    fn error(&self, state: SqlState, problem: &str) -> SqlError {
        SqlError::new(state, format!("path element at position {} is {problem}", self.1))
    }
}

/// A path that leads nowhere before its last step changes nothing.
pub(super) fn at_path(json: &Jsonb, path: &[Value], edit: Edit, new: &Jsonb) -> Result<Jsonb> {
    if json.is_scalar() {
        let verb = if edit == Edit::Delete { "delete" } else { "set" };
        return Err(invalid_parameter(format!("cannot {verb} path in scalar")));
    }
    let mut json = json.clone();
    let is_empty = json.items().is_some_and(<[_]>::is_empty);
    if is_empty && matches!(edit, Edit::Replace | Edit::Delete) {
        return Ok(json);
    }
    let mut here = &mut json;
    for step in path.iter().zip(1..).map(|(step, position)| Step(step, position)) {
        let key = step.key()?;
        if step.1 == path.len() {
            apply(here, &step, edit, new.clone())?;
            break;
        }
        let next = match here {
            Jsonb::Object(object) => object.get_mut(key),
            Jsonb::Array(items) => {
                offset(step.index()?, items.len()).and_then(|at| items.get_mut(at))
            }
            _ => None,
        };
        let Some(next) = next else { break };
        here = next;
    }
    Ok(json)
}

fn apply(container: &mut Jsonb, step: &Step, edit: Edit, new: Jsonb) -> Result<()> {
    let key = step.key()?;
    match container {
        Jsonb::Object(object) => match (edit, object.get(key).is_some()) {
            (Edit::Insert { .. }, true) => {
                return Err(invalid_parameter("cannot replace existing key")
                    .with_hint("Try using the function jsonb_set to replace key value."));
            }
            (Edit::Delete, _) => _ = object.remove(key),
            (Edit::Replace, false) => {}
            _ => object.insert(key, new),
        },
        Jsonb::Array(items) => {
            let at = offset(step.index()?, items.len());
            match (edit, at.filter(|&at| at < items.len())) {
                (Edit::Delete, Some(at)) => _ = items.remove(at),
                (Edit::Delete | Edit::Replace, None) => {}
                (Edit::Insert { after }, Some(at)) => items.insert(at + usize::from(after), new),
                (_, Some(at)) => items[at] = new,
                (_, None) => items.insert(at.map_or(0, |_| items.len()), new),
            }
        }
        _ => {}
    }
    Ok(())
}

/// `jsonb_set_lax`, where `treatment` says what a NULL in place of the new value means.
pub(super) fn set_leniently(
    json: &Jsonb,
    path: &[Value],
    edit: Edit,
    new: Option<&Jsonb>,
    treatment: Option<&str>,
) -> Result<Jsonb> {
    match (new, treatment) {
        (Some(new), Some(_)) => at_path(json, path, edit, new),
        (_, Some("use_json_null")) => at_path(json, path, edit, &Jsonb::Null),
        (_, Some("delete_key")) => at_path(json, path, Edit::Delete, &Jsonb::Null),
        (_, Some("return_target")) => Ok(json.clone()),
        (_, Some("raise_exception")) => {
            Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"))
        }
        _ => Err(invalid_parameter(
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", \
             or \"raise_exception\"",
        )),
    }
}

/// Assignment to subscripts, which makes whatever the path lacks and pads arrays with nulls.
pub(crate) fn assign(mut here: &mut Jsonb, path: &[Value], new: Jsonb) -> Result<()> {
    if path.len() > MAX_NEW_DEPTH {
        return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "too many subscripts"));
    }
    for step in path.iter().zip(1..).map(|(step, position)| Step(step, position)) {
        let fresh = match path.get(step.1).and_then(Value::as_str).and_then(index) {
            Some(_) => Jsonb::Array(Vec::new()),
            None => Jsonb::Object(Default::default()),
        };
        let next = match here {
            Jsonb::Object(object) => {
                if object.get(step.key()?).is_none() {
                    object.insert(step.key()?, fresh);
                }
                object.get_mut(step.key()?)
            }
            Jsonb::Array(items) => {
                let index = step.index()?;
                let at = offset(index, items.len()).ok_or_else(|| {
                    step.error(SqlState::INVALID_PARAMETER_VALUE, &format!("out of range: {index}"))
                })?;
                if at >= items.len() {
                    check_items(at)?;
                    items.resize(at, Jsonb::Null);
                    items.push(fresh);
                }
                items.get_mut(at)
            }
            _ => None,
        };
        here = next.ok_or_else(|| {
            invalid_parameter("cannot replace existing key").with_detail(
                "The path assumes key is a composite object, but it is a scalar value.",
            )
        })?;
    }
    *here = new;
    Ok(())
}
