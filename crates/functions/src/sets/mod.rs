//! Set-returning functions. A row of several columns is yielded as one record.

mod expand;
mod json;
mod series;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::ArrayRef;
use bennu_types::column::Builder;
use bennu_types::{Result, SqlError, SqlState, Type, Value};

use self::series::Integers;
use crate::Environment;
use crate::constructs::fields;
use crate::function::{Body, Call, Function, Kind};
use crate::signature::{Declared, Parameter, Signature, choose, function_error};

const UNNEST: &str = "unnest";

static TABLES: &[&[Overload]] =
    &[expand::SETS, json::SETS, series::SETS, crate::scalar::catalog::SETS];

/// The rows of one call.
pub(crate) enum Rows {
    Integers(Integers),
    Others(Box<dyn Iterator<Item = Result<Value>> + Send>),
}

impl Rows {
    pub(crate) fn none() -> Rows {
        Rows::Others(Box::new(std::iter::empty()))
    }

    /// Rows that are all made at once, as they borrow from the arguments.
    pub(crate) fn of(values: impl Iterator<Item = Result<Value>>) -> Result<Rows> {
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok(Rows::Others(Box::new(values.into_iter().map(Ok))))
    }
}

pub(crate) struct Overload {
    pub names: &'static [&'static str],
    pub parameters: &'static [Parameter],
    /// None if the query must list them. A lone column's name may be empty.
    pub columns: &'static [(&'static str, Parameter)],
    pub produce: fn(&Call) -> Result<Rows>,
}

impl Declared for Overload {
    fn signature(&self) -> Signature {
        Signature { parameters: self.parameters, returns: Parameter::Common }
    }
}

/// Defines `SETS`, in the notation of `overloads!` but with columns for the result.
macro_rules! sets {
    ($call:ident; $(
        $($name:literal)|+ ($($parameter:ident: $ty:ty),*) -> ($($label:literal: $column:ty),*)
        = $rows:expr;
    )*) => {
        pub(crate) static SETS: &[$crate::sets::Overload] = &[$({
            fn produce($call: &$crate::function::Call) -> bennu_types::Result<$crate::sets::Rows> {
                let _positions = &mut (0..);
                $(let Some($parameter) = $crate::declare::read::<$ty>($call, _positions)? else {
                    return Ok($crate::sets::Rows::none());
                };)*
                let _ = $call;
                $rows
            }
            $crate::sets::Overload {
                names: &[$($name),+],
                parameters: &[$(<$ty as $crate::declare::Argument>::PARAMETER),*],
                columns: &[$(($label, <$column as $crate::declare::Outcome>::RETURNS)),*],
                produce,
            }
        }),*];
    };
}
pub(crate) use sets;

/// One overload, resolved for particular argument types.
#[derive(Debug)]
pub struct SetFunction {
    /// Its name and types.
    head: Function,
    columns: Vec<(String, Type)>,
    produce: fn(&Call) -> Result<Rows>,
}

fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> {
    TABLES.iter().copied().flatten().filter(move |overload| overload.names.contains(&name))
}

pub(crate) fn exists(name: &str) -> bool {
    overloads(name).next().is_some()
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().copied().flatten().flat_map(|overload| overload.names).copied()
}

/// The set-returning function that a call with these argument types means.
pub fn resolve_set_function(name: &str, given: &[Type]) -> Result<Arc<SetFunction>> {
    if name == UNNEST && given.len() > 1 {
        let column = |&array| Ok((UNNEST.into(), resolve_set_function(name, &[array])?.returns()));
        let columns = given.iter().map(column).collect::<Result<_>>()?;
        return Ok(SetFunction::new(UNNEST, given.to_vec(), columns, expand::side_by_side));
    }
    let overload =
        choose(overloads(name), given).map_err(|mismatch| function_error(mismatch, name, given))?;
    let (arguments, common) = overload.signature().instantiate(name, given)?;
    let column = |&(label, declared): &(&str, Parameter)| match declared {
        Parameter::Of(ty) => (label.to_owned(), ty),
        _ => (label.to_owned(), common),
    };
    let name = overload.names.iter().find(|&&own| own == name).unwrap_or(&overload.names[0]);
    let columns = overload.columns.iter().map(column).collect();
    Ok(SetFunction::new(name, arguments, columns, overload.produce))
}

impl SetFunction {
    fn new(
        name: &'static str,
        arguments: Vec<Type>,
        columns: Vec<(String, Type)>,
        produce: fn(&Call) -> Result<Rows>,
    ) -> Arc<Self> {
        let returns = if let [(_, only)] = columns[..] { only } else { Type::Record };
        let body = Body::new(|_| Err(SqlError::internal("a set was taken for one value")));
        let head = Function::new(Kind::Named(name), arguments, returns, body);
        let head = Function { fields: Some(fields(columns.iter().cloned())), ..head };
        Arc::new(SetFunction { head, columns, produce })
    }

    pub fn name(&self) -> &'static str {
        self.head.kind.name()
    }

    /// The types to which the caller casts the arguments.
    pub fn arguments(&self) -> &[Type] {
        &self.head.arguments
    }

    /// The type of the only column, or else a record.
    pub fn returns(&self) -> Type {
        self.head.returns
    }

    /// A column whose name is empty takes that of the call.
    pub fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    /// Whether the query must list the columns, for [`with_columns`](Self::with_columns).
    pub fn needs_columns(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn with_columns(&self, columns: Vec<(String, Type)>) -> Arc<SetFunction> {
        SetFunction::new(self.name(), self.arguments().to_vec(), columns, self.produce)
    }

    /// The rows for one row's arguments.
    pub fn call(&self, values: &[Value], session: &dyn Environment) -> Result<SetValues> {
        if self.needs_columns() {
            let message = format!("could not determine row type for result of {}", self.name());
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let rows = (self.produce)(&Call { function: &self.head, values, session })?;
        Ok(SetValues { ty: self.returns(), rows })
    }
}

/// The values of one call.
pub struct SetValues {
    ty: Type,
    rows: Rows,
}

impl SetValues {
    /// Up to `limit` further values, or `None` after the last.
    pub fn next_array(&mut self, limit: usize) -> Result<Option<ArrayRef>> {
        let array = match &mut self.rows {
            Rows::Integers(integers) => integers.next_array(self.ty, limit),
            Rows::Others(values) => {
                let mut builder = Builder::new(self.ty, 0);
                values.take(limit).try_for_each(|value| builder.push(&value?))?;
                builder.finish()
            }
        };
        Ok((!array.is_empty()).then_some(array))
    }
}

impl Iterator for SetValues {
    type Item = Result<Value>;

    fn next(&mut self) -> Option<Result<Value>> {
        match &mut self.rows {
            Rows::Integers(integers) => Value::integer(self.ty, integers.next()?).map(Ok),
            Rows::Others(values) => values.next(),
        }
    }

    /// Exact except for a series of numerics or timestamps.
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.rows {
            Rows::Integers(integers) => integers.size_hint(),
            Rows::Others(values) => values.size_hint(),
        }
    }
}
