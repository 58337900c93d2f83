//! bennu inside your own process: SQL with results in Arrow, and HBase's verbs on the same tables.
//!
//! Open a [`Database`], and take a [`Connection`] for each thread. Every call blocks. The work is
//! done on the database's own threads, so a call needs little stack and no async runtime.
//!
//! | to | use |
//! |---|---|
//! | run SQL | [`Connection::execute`], [`Connection::query`] |
//! | write cells | [`Put`], [`Delete`], [`Increment`], [`Append`], [`Check`], [`Mutation`] |
//! | read cells | [`Get`], [`Scan`], [`Filter`], [`CustomFilter`] |
//! | make and read row keys and the bytes of cells | [`Codec`] |
//!
//! ```no_run
#![doc = include_str!("../../../examples/embedded.rs")]
//! ```

#![warn(missing_docs)]

mod api;
mod store;

pub use arrow;
pub use bennu_filters::{
    BitOp, Cell, ColumnTest, Comparator, CompareOp, CustomFilter, Filter, ParseError, Verdict,
};

pub use self::api::codec::Codec;
pub use self::api::connection::Connection;
pub use self::api::database::{Database, Options};
pub use self::api::error::{Error, Result};
pub use self::api::mutation::{Append, Check, Delete, Increment, Mutation, Put};
pub use self::api::read::{Get, Row, Rows, Scan};
pub use self::api::sql::Batches;
pub use self::api::value::{FromValue, ToValue};
