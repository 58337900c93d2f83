//! Tables over a wide-column store: the catalog, row keys, index entries, locks and transactions.

mod catalog;
mod evaluator;
mod lock;

pub use catalog::*;
pub use evaluator::{Evaluator, RowExpression};
pub use lock::{RowLock, TableLock, Wait};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    #[default]
    ReadCommitted,
    RepeatableRead,
}
