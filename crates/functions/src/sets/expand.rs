//! Arrays and strings taken apart into rows.

use bennu_types::{Result, Value};

use super::{Rows, sets};
use crate::declare::{AnyArray, List, Optional, Outcome, TextArray};
use crate::function::Call;
use crate::scalar::{array, regexp};

sets! { call;
    "unnest"(array: AnyArray) -> ("": Value) = Rows::of(array.0.items().iter().cloned().map(Ok));
    "_pg_expandarray"(array: AnyArray) -> ("x": Value, "n": i32) = {
        let row = |(item, number): (&Value, i32)| vec![item.clone(), Value::Int4(number)];
        Rows::of(array.0.items().iter().zip(1..).map(|it| call.function.record(row(it))))
    };
    "pg_options_to_table"(options: TextArray) -> ("option_name": String, "option_value": String) =
        Rows::of(options.0.iter().filter_map(Value::as_str).map(|option| {
            let (name, value) = option.split_once('=').unzip();
            call.function.record(vec![Value::text(name.unwrap_or(option)), value.into_value()?])
        }));

    "string_to_table"(text: &str, separator: Option<&str>, null: Optional<Option<&str>>)
        -> ("": String) = each(array::split(text, separator, null.or(None))?);
    "regexp_split_to_table"(text: &str, pattern: &str, flags: Optional<&str>) -> ("": String) =
        each(regexp::split(call, text, pattern, flags.or(""))?);
    "regexp_matches"(text: &str, pattern: &str, flags: Optional<&str>) -> ("": List<String>) =
        each(regexp::matches(call, text, pattern, flags.or(""))?);
}

fn each(results: Vec<impl Outcome>) -> Result<Rows> {
    Rows::of(results.into_iter().map(Outcome::into_value))
}

/// `unnest` of several arrays, of which the shorter are filled up with NULLs.
pub(super) fn side_by_side(call: &Call) -> Result<Rows> {
    let arrays: Vec<&[Value]> =
        call.values.iter().map(|value| value.as_array().map_or(&[][..], |it| it.items())).collect();
    let longest = arrays.iter().map(|items| items.len()).max().unwrap_or(0);
    let row = |at| arrays.iter().map(|items| items.get(at).cloned().unwrap_or_default()).collect();
    Rows::of((0..longest).map(|at: usize| call.function.record(row(at))))
}
