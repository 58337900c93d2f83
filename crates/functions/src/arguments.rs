//! Calls whose arguments are not simply positional: `name => value` and `VARIADIC array`.

use std::sync::Arc;

use bennu_types::{Result, SqlError, SqlState, Type, Value};

use crate::function::{Body, Call, Function};
use crate::registry::named;
use crate::signature::{Mismatch, Parameter, array_type, call_error, function_error, type_name};

/// The names of parameters. A name is followed by its default if a later one can be given
/// without it.
const PARAMETER_NAMES: &[(&str, &str)] = &[
    ("make_interval", "years=0 months=0 weeks=0 days=0 hours=0 mins=0 secs"),
    ("make_date", "year month day"),
    ("make_time", "hour min sec"),
    ("make_timestamp", "year month mday hour min sec"),
    ("make_timestamptz", "year month mday hour min sec timezone"),
    ("jsonb_set", "jsonb_in path replacement create_if_missing"),
    ("jsonb_set_lax", "jsonb_in path replacement create_if_missing=true null_value_treatment"),
    ("jsonb_insert", "jsonb_in path replacement insert_after"),
    ("json_strip_nulls", "target strip_in_arrays"),
    ("jsonb_strip_nulls", "target strip_in_arrays"),
    ("array_sort", "array descending nulls_first"),
    ("random", "min max"),
    ("random_normal", "mean=0 stddev"),
    ("uuidv7", "shift"),
    ("regexp_count", "string pattern start flags"),
    ("regexp_instr", "string pattern start N endoption flags subexpr"),
    ("regexp_like", "string pattern flags"),
    ("regexp_match", "string pattern flags"),
    ("regexp_matches", "string pattern flags"),
    ("regexp_replace", "string pattern replacement flags"),
    ("regexp_replace", "string pattern replacement start N flags"),
    ("regexp_split_to_array", "string pattern flags"),
    ("regexp_split_to_table", "string pattern flags"),
    ("regexp_substr", "string pattern start N flags subexpr"),
];

/// What fills one position of a call.
#[derive(Clone, Debug)]
pub enum Slot {
    /// The written argument with this number, from 0.
    Given(usize),
    Default(Value, Type),
}

/// The positional call that a call with named arguments stands for.
pub fn arrange_arguments(function: &str, given: &[(Option<&str>, Type)]) -> Result<Vec<Slot>> {
    for (position, &(name, _)) in given.iter().enumerate() {
        let mut earlier = given[..position].iter().filter_map(|argument| argument.0);
        let message = match name {
            None if earlier.next().is_some() => {
                "positional argument cannot follow named argument".to_owned()
            }
            Some(name) if earlier.any(|other| other == name) => {
                format!("argument name \"{name}\" used more than once")
            }
            _ => continue,
        };
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
    }
    let mut lists = PARAMETER_NAMES.iter().filter(|entry| entry.0 == function);
    lists.find_map(|entry| arrange(entry.1, given)).ok_or_else(|| {
        let spell = |&(name, ty): &(Option<&str>, Type)| match name {
            Some(name) => format!("{name} => {}", type_name(ty)),
            None => type_name(ty),
        };
        let arguments: Vec<String> = given.iter().map(spell).collect();
        call_error(Mismatch::NoneFits, function, &arguments, false)
    })
}

fn arrange(parameters: &str, given: &[(Option<&str>, Type)]) -> Option<Vec<Slot>> {
    let (mut slots, mut left) = (Vec::new(), given.len());
    for (position, parameter) in parameters.split(' ').enumerate() {
        let (name, default) = parameter.split_once('=').unzip();
        let name = name.unwrap_or(parameter);
        let fills = |(at, argument): (usize, &(Option<&str>, Type))| {
            argument.0.map_or(at == position, |written| written == name)
        };
        match given.iter().enumerate().position(fills) {
            Some(at) => {
                slots.push(Slot::Given(at));
                left -= 1;
            }
            None if left == 0 => break,
            None => slots.push(match default?.parse() {
                Ok(number) => Slot::Default(Value::Int4(number), Type::Int4),
                Err(_) => Slot::Default(Value::Bool(default? == "true"), Type::Bool),
            }),
        }
    }
    (left == 0).then_some(slots)
}

/// The function for a call whose last argument is marked `VARIADIC`.
pub fn resolve_variadic(name: &str, given: &[Type]) -> Result<Arc<Function>> {
    let fits = |overload: &&crate::declare::Overload| {
        overload.signature.is_variadic() && overload.signature.parameters.len() == given.len()
    };
    let (Some(overload), Some((&array, fixed))) = (named(name).find(fits), given.split_last())
    else {
        return crate::resolve_function(name, given);
    };
    let (array, element) = match overload.signature.parameter(fixed.len()) {
        Parameter::Of(element) => (array_type(element)?, element),
        Parameter::Any => array.element().map(|element| (array, element)).ok_or_else(|| {
            SqlError::new(SqlState::DATATYPE_MISMATCH, "VARIADIC argument must be an array")
        })?,
        _ => return Err(function_error(Mismatch::NoneFits, name, given)),
    };
    let inner = crate::resolve_function(name, &[fixed, &[element]].concat())?;
    let arguments = [&inner.arguments[..fixed.len()], &[array]].concat();
    let body = Body { kernel: spread, vector: None, strict: false, ..inner.body };
    let function = Function::new(inner.kind, arguments, inner.returns, body);
    Ok(Arc::new(Function { inner: Some(inner), ..function }))
}

fn spread(call: &Call) -> Result<Value> {
    let (items, fixed) = match call.values.split_last() {
        Some((Value::Array(array), fixed)) => (array.items(), fixed),
        // Only format takes a NULL array for an empty one.
        Some((_, fixed)) if call.function.kind.name() == "format" => (&[][..], fixed),
        _ => return Ok(Value::Null),
    };
    call.inner()?.call(&[fixed, items].concat(), call.session)
}
