//! The library. Its types wrap those of the other crates, which stay free to change.

mod batch;
pub mod codec;
pub mod connection;
pub mod database;
pub mod error;
pub mod mutation;
pub mod read;
pub mod sql;
pub mod value;
mod worker;
