//! Aggregate functions.
//!
//! Each is defined by a [`Fold`] over values. DataFusion runs those folds too (`general`), except
//! for counts, sums, averages and extremes of fixed-width types, which have loops over arrays
//! (`lanes`) that tests hold to the folds' results.

mod buffered;
mod collected;
mod folds;
mod general;
mod grouped;
mod lanes;
mod leading;
mod regression;
mod sliding;
mod table;
#[cfg(test)]
mod tests;
mod udf;

use std::sync::Arc;

use bennu_types::{NumericSize, Result, SqlError, SqlState, Style, Type, Value};

use self::buffered::{Buffered, FirstOfEach};
pub(crate) use self::leading::leading_names;
pub use self::leading::{is_leading, resolve_leading_aggregate};
pub use self::sliding::Sliding;
use self::table::Operation;
use crate::scalar::array::require_order;
use crate::signature::{choose, function_error};
use crate::unify::MAX_NATIVE_PRECISION;

/// Phoenix's estimate, for which the caller puts the exact `count(DISTINCT ...)`.
pub const APPROX_COUNT_DISTINCT: &str = "approx_count_distinct";

/// A count of rows has at most this many digits, and so a sum at most this many more than its terms.
const COUNT_DIGITS: u16 = 19;

/// An aggregate's work on one group, a row at a time.
pub trait Fold: Send + Sync {
    /// Takes one row's arguments, which may be NULL.
    fn add(&mut self, arguments: &[Value]) -> Result<()>;
    /// The result over the rows so far.
    fn finish(&self) -> Result<Value>;
}

/// A fold whose work can be split.
trait Partial: Fold {
    fn save(&self) -> Vec<Value>;
    /// Adds the rows of a saved fold of the same aggregate, as if they came after its own.
    fn merge(&mut self, saved: &[Value]) -> Result<()>;
    /// Roughly how much memory it holds, if that grows with its rows.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// One overload, resolved for particular argument types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    name: &'static str,
    operation: Operation,
    arguments: Vec<Type>,
    returns: Type,
    /// The direction of WITHIN GROUP.
    is_descending: bool,
    /// How values are written into JSON.
    style: Option<Style>,
}

impl Aggregate {
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The types to which the caller casts the arguments; none for `count(*)`.
    pub fn arguments(&self) -> &[Type] {
        &self.arguments
    }

    pub fn returns(&self) -> Type {
        self.returns
    }

    /// The same ordered-set aggregate over its values in descending order.
    pub fn descending(&self) -> Arc<Aggregate> {
        Arc::new(Aggregate { is_descending: true, ..self.clone() })
    }

    /// The aggregate as it runs in a session with this style. A plan that sessions share has none.
    pub fn in_style(self: &Arc<Self>, style: &Style) -> Arc<Aggregate> {
        match self.operation.keeps_nulls() && matches!(self.returns, Type::Json | Type::Jsonb) {
            true => Arc::new(Aggregate { style: Some(style.clone()), ..Aggregate::clone(self) }),
            false => Arc::clone(self),
        }
    }

    pub fn start(self: &Arc<Self>) -> Box<dyn Fold> {
        folds::start(self)
    }

    /// A fold that counts equal rows once, and takes them in the order in which they come.
    pub fn start_distinct_in_order(self: &Arc<Self>) -> Box<dyn Fold> {
        match self.depends_on_order() {
            true => Box::new(FirstOfEach::new(self.start())),
            false => self.start_distinct(),
        }
    }

    /// A fold that counts equal rows once, and takes them in the order of their values.
    pub fn start_distinct(self: &Arc<Self>) -> Box<dyn Fold> {
        Box::new(Buffered::new(Arc::clone(self), true, Arc::default()))
    }

    /// Whether the same rows in another order can give another result.
    fn depends_on_order(&self) -> bool {
        match self.operation {
            Operation::Concatenate | Operation::AnyValue => true,
            Operation::Items | Operation::Members | Operation::Regression(_) => true,
            Operation::Sum | Operation::Average | Operation::Spread { .. } => {
                matches!(self.returns, Type::Float4 | Type::Float8)
            }
            _ => false,
        }
    }
}

/// The aggregate that a call with these argument types means. `count(*)` has no arguments.
pub fn resolve_aggregate(name: &str, given: &[Type]) -> Result<Arc<Aggregate>> {
    if is_ordered_set(name) {
        let message = format!("WITHIN GROUP is required for ordered-set aggregate {name}");
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let chosen = choose(table::overloads(name), given);
    instantiate(chosen.map_err(|mismatch| function_error(mismatch, name, given))?, given)
}

pub fn is_ordered_set(name: &str) -> bool {
    table::overloads(name).any(|overload| overload.operation.is_ordered_set())
}

/// The aggregate for `name(direct) WITHIN GROUP (ORDER BY ordered)`. It takes the ordered value
/// and then the direct arguments, and sorts for itself.
pub fn resolve_ordered_aggregate(
    name: &str,
    direct: &[Type],
    ordered: &[Type],
) -> Result<Arc<Aggregate>> {
    if !is_ordered_set(name) {
        resolve_aggregate(name, &[direct, ordered].concat())?;
        let message =
            format!("{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP");
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let given = [ordered, direct].concat();
    let chosen = choose(table::overloads(name).filter(|_| ordered.len() == 1), &given)
        .map_err(|mismatch| function_error(mismatch, name, &[direct, ordered].concat()))?;
    instantiate(chosen, &given)
}

fn instantiate(overload: &table::Overload, given: &[Type]) -> Result<Arc<Aggregate>> {
    let name = overload.name;
    let (arguments, declared) = overload.signature.instantiate(name, given)?;
    if overload.operation == Operation::AnyValue && given == [Type::Unknown] {
        let message = "could not determine polymorphic type because input has type unknown";
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
    }
    if overload.operation.is_ordered_set() || matches!(name, "min" | "max") {
        require_order(arguments[0])?;
    }
    let returns = match (overload.operation, &arguments[..]) {
        (Operation::Least | Operation::Greatest, &[argument]) => argument,
        (Operation::Sum, &[Type::Int8]) => sum_type(NumericSize { precision: 19, scale: 0 }),
        (Operation::Sum, &[Type::Numeric(Some(size))]) => sum_type(size),
        _ => declared,
    };
    Ok(Arc::new(Aggregate {
        name: overload.name,
        operation: overload.operation,
        arguments,
        returns,
        is_descending: false,
        style: None,
    }))
}

/// A sum stays a scaled integer if no number of terms could overflow it.
fn sum_type(terms: NumericSize) -> Type {
    let precision = terms.precision + COUNT_DIGITS;
    let fits = i32::from(precision) <= MAX_NATIVE_PRECISION && terms.scale >= 0;
    Type::Numeric(fits.then_some(NumericSize { precision, ..terms }))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    table::OVERLOADS.keys().copied()
}

pub(crate) fn exists(name: &str) -> bool {
    table::overloads(name).next().is_some()
}
