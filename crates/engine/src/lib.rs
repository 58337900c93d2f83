//! The embedded store: a log, memtables, and sorted runs of column blocks.
//!
//! A write goes from a `draft` through the `committer` into the `log` and a `memtable`; `flush`
//! turns memtables into runs of `block`s, which the `manifest` lists and `compaction` merges. A
//! read goes from a `view` of the `tree` through `scan`. Nothing here knows SQL types.
//!
//! docs/storage-format.md describes the files and the order in which they are made durable.

mod background;
mod block;
mod cache;
mod codec;
mod commit;
mod committer;
mod compaction;
pub mod disk;
mod draft;
mod engine;
mod estimate;
mod export;
mod figures;
mod flush;
mod folder;
mod import;
mod level;
mod log;
mod lookup;
mod manifest;
mod memtable;
mod options;
mod recovery;
mod room;
mod run;
mod run_writer;
mod scan;
mod shared;
mod tree;
mod verify;
mod view;

pub use engine::Engine;
pub use import::{import, import_on};
pub use options::Options;
