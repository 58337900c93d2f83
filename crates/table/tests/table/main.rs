//! The crate's public behaviour, on the in-memory model of a store.

mod builds;
mod bulk;
mod catalog;
mod foreign_keys;
mod format;
mod gate;
mod isolation;
mod locks;
mod model;
mod races;
mod sequences;
mod support;
