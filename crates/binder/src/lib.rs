//! Names, types and parameters resolved by PostgreSQL's rules.
//!
//! [`bind`] turns a parsed statement into DataFusion's `LogicalPlan` and `Expr`. No analyzer or
//! optimizer runs on the result, so it keeps to a small subset with these invariants:
//!
//! - A column is named `label#n`, uniquely within the statement, and has no qualifier. A node that
//!   passes a column on unchanged keeps its name.
//! - Every cast is explicit, and every function, operator and cast is one of `bennu_functions`.
//!   DataFusion's own expressions serve only for comparisons, logic, CASE and subqueries.
//! - What is compared, sorted or grouped has an Arrow form that orders as SQL does.
//! - A join's whole condition is its `filter`. A right side that uses columns of the left is
//!   wrapped in `LogicalPlan::Subquery`.

mod binder;
mod bound;
mod clause;
mod deparse;
mod errors;
mod expression;
mod names;
mod needs;
mod nodes;
mod parameters;
mod plans;
mod query;
mod scope;
mod spelling;
mod statement;
mod stored;
mod system;
mod wide;
mod write;

pub use bound::{
    Body, Bound, Delete, Insert, OnConflict, OutputColumn, Parameters, Step, TableUse, Update,
};
pub use deparse::{Layout, deparse_expression, deparse_view, expression_name};
pub use names::Names;
pub use nodes::{COMPUTED_OFFSET, Expand, Expansion, LockRows, Source, split_exclusion};
pub use query::CELLS_ARGUMENTS;
pub use statement::bind;
pub use stored::{
    BoundExpression, BoundView, Purpose, bind_default, bind_expression, bind_stored, bind_view,
    rebind_view,
};
pub use system::{
    Content as SystemContent, INFORMATION_SCHEMA, PG_CATALOG, SYSTEM_SCHEMAS, SystemView,
    type_routine,
};
pub use wide::CellRead;
