//! Locks.

mod mode;

pub use mode::{RowLock, TableLock, Wait};
