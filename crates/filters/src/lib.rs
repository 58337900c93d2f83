//! HBase's filters: their language, their meaning, and a scan that applies them.
//!
//! Nothing here knows SQL or storage. A [`Scanner`] reads from whatever implements [`Rows`].
//!
//! Invariants:
//! - A filter keeps a set of cells, which the `model` module defines in the plainest way.
//! - Seeking and [`Filter::key_spans`] change how much is read, and never the result.
//! - A row is held whole only for a [`CustomFilter`] that asks for it.

#![warn(missing_docs)]

mod cell;
mod comparator;
mod custom;
mod display;
mod filter;
mod fuzzy;
mod java_regex;
mod key_spans;
#[doc(hidden)]
pub mod model;
mod parse;
mod scan;
mod spans;
mod tree;

pub use cell::{Cell, Rows};
pub use comparator::{BitOp, Comparator, CompareOp};
pub use custom::{CustomFilter, Verdict};
pub use filter::{ColumnTest, Filter};
pub use parse::ParseError;
pub use scan::{Options, Scanner, Step};
