//! Tables over a wide-column store: the catalog, row keys, index entries, locks and transactions.
//!
//! | to | use |
//! |---|---|
//! | open a store and begin | [`Tables`], [`Transaction`] |
//! | look up definitions | [`Catalog`] |
//! | read rows or entries | [`Layout`], [`Decoder`], [`RowKeys`] |
//! | read cells, or the past | [`CellRows`], [`DynamicColumn`], [`Past`] |
//! | read another application's table | [`ForeignReader`], [`ForeignCells`] |
//! | write rows | [`Writer`], and [`Encoder`] for many |
//! | copy everything | [`Tables::export`] |
//! | change definitions | [`Transaction::put`] and the methods beside it |
//!
//! Everything here stands above the [`bennu_kv::Store`] seam, and knows no SQL text: an
//! [`Evaluator`] runs the expressions that the catalog keeps. A row and its index entries always
//! change in one commit.

mod build;
mod bulk;
mod catalog;
mod entries;
mod error;
mod evaluator;
mod export;
mod follower;
mod foreign;
mod layout;
mod lock;
mod references;
mod run_to_end;
mod scan;
mod sequence;
mod tables;
mod transaction;
mod violation;
mod warm;
mod wide;
mod work;
mod write;

pub use build::{BuildPhase, BuildStatus, IndexReport};
pub use bulk::{Chunk, Encoder};
pub use catalog::*;
pub use error::{RowError, store_error};
pub use evaluator::{Evaluator, RowExpression};
pub use export::Owners;
pub use foreign::{ForeignCells, ForeignReader, shown_bytes};
pub use layout::{Cell, Decoder, Field, KeyField, Layout, RowKey, RowKeys};
pub use lock::{
    AdvisoryLock, AdvisoryLocks, LockStatus, LockWait, Lockable, RowLock, TableLock, Tenure, Wait,
};
pub use sequence::{Position, Sequences};
pub use tables::{Limits, Tables};
pub use transaction::{Isolation, Savepoint, Transaction};
pub use warm::WARM_ROWS;
pub use wide::{CellName, CellRequest, CellRows, CellWrite, Clock, DynamicColumn, Past, Waiter};
pub use write::{Arbiters, Locked, LockedRow, RowLocker, WriteCounts, Writer};
