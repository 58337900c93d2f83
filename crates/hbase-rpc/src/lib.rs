//! A client for Apache HBase's native RPC. It knows nothing of bennu's layout.
//!
//! From the bottom up: `messages`, `frame` and `rows` are the bytes on the wire; `connection` and
//! `transport` carry one try of a call; `failure` and `retry` decide whether there is another;
//! `registry`, `meta` and `locator` find the server to ask; the rest are the calls of [`Client`].

mod admin;
mod batch;
mod client;
mod conditional;
mod connection;
#[doc(hidden)]
pub mod damage;
mod error;
mod failure;
mod frame;
mod get;
mod locator;
mod maintenance;
mod messages;
mod meta;
mod mutations;
mod read;
mod registry;
mod retry;
mod rows;
mod scan;
mod scanner;
mod table;
mod transport;

pub use client::{Client, Options, Reroute};
pub use conditional::{Checked, Condition};
pub use error::{Error, Result};
pub use meta::Region;
pub use mutations::Mutations;
pub use read::{Filter, Op, Read};
pub use rows::{Cell, Rows};
pub use scan::{KeyRange, Page};
pub use table::{FamilySchema, TableName, TableSchema};

/// The longest row key that HBase can hold.
pub const MAX_KEY_BYTES: usize = i16::MAX as usize;
