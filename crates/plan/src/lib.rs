//! From a WHERE clause to the cheapest way of reading a table, as pure functions.
//!
//! The caller states each conjunct as a [`Condition`] on numbered terms and lists the table's
//! [`Path`]s. [`choose`] answers with key spans, and says which conjuncts they leave to be tested.
//! Nothing here does I/O: row counts come through [`Statistics`].

mod advice;
mod choice;
mod condition;
mod explain;
mod path;
mod spans;
#[cfg(test)]
mod tests;
mod values;

pub use advice::{Reason, suggest};
pub use choice::{Access, Choice, PathScan, ScanKind, Statistics, choose};
pub use condition::{Awaited, Condition, Term};
pub use explain::{Actual, Explained};
pub use path::{Enabled, Hints, OrderKey, Path, Request, SpanHint, TABLE};
pub use spans::{KeyColumn, KeySpans, MAX_COMBINATIONS, Role};
pub use values::{Comparison, ValueSet};
