//! PostgreSQL's operators, casts and functions, and those that Phoenix adds.
//!
//! Every function is defined once, by a kernel over [`Value`](bennu_types::Value)s. Short
//! statements call the kernel directly. DataFusion runs the same kernel row by row, except for a
//! few hot functions that also have a vector loop, which tests hold to the kernel's results.
//!
//! The `resolve_*` functions choose an overload by PostgreSQL's rules. The caller then casts each
//! argument to the type that the chosen overload reports; kernels never convert their arguments.

mod aggregate;
mod arguments;
mod bridge;
mod constructs;
mod conversion;
mod declare;
mod environment;
mod function;
mod listing;
mod missing;
mod registry;
mod scalar;
mod sequence_step;
mod sets;
mod signature;
#[cfg(test)]
mod testing;
mod udf;
mod unify;
mod vector;
mod window;

pub use aggregate::{
    APPROX_COUNT_DISTINCT, Aggregate, Fold, Sliding, is_leading, is_ordered_set, resolve_aggregate,
    resolve_leading_aggregate, resolve_ordered_aggregate,
};
pub use arguments::{Slot, arrange_arguments, resolve_variadic};
pub use bridge::{from_datafusion, from_scalar, to_datafusion, to_scalar};
pub use constructs::{
    Quantifier, array_of, assign_slice, assign_subscripts, field_of, quantified, record_null_test,
    row_of, slice, subscript,
};
pub use conversion::{cast, cast_to_compare, comparable, narrow, pad_to_compare};
pub use datafusion_expr::Volatility;
pub use environment::{CatalogReader, Defined, Environment, Extent, Secured};
pub use function::{Function, Kind};
pub use listing::{Chapter, chapters};
pub use registry::{Class, class_of, resolve_function, resolve_operator};
pub use scalar::advisory::{Advisory, AdvisoryKey};
pub use scalar::like::{PrefixMatch, like_prefix};
pub use scalar::monitoring::{Monitor, StatementReset};
pub use scalar::phoenix::takes_literal_as_text;
pub use sequence_step::{SequenceStep, next_identity};
pub use sets::{SetFunction, SetValues, resolve_set_function};
pub use unify::{common_type, comparison_type};
pub use window::{Window, resolve_window};
