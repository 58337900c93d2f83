//! The store on Apache HBase: one writer, any number of readers, and all state in the cluster.
//!
//! A write goes from a `draft` through the `committer` into the `log`, and is visible from then on
//! in the `overlay`, until the `applier` has put it into the data table. A `reader` lays the
//! overlay over that table, and `purge` deletes what no snapshot needs. Nothing here knows SQL.
//!
//! docs/hbase.md describes the layout and what it guarantees.

mod applier;
mod cache;
mod census;
mod committer;
mod draft;
mod error;
mod export;
mod follower;
mod import;
mod janitor;
mod layout;
mod lease;
mod log;
mod mapped;
mod options;
mod overlay;
mod packing;
mod purge;
mod pushdown;
mod reader;
mod records;
mod remote;
mod scan;
mod scratch;
mod shared;
mod staging;
mod store;
mod takeover;
mod url;
mod writer;

pub use import::{import, import_with};
pub use options::Options;
pub use store::{open, open_with};
pub use url::Url;
