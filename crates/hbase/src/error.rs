//! The client's errors as the store's.

use bennu_hbase_rpc as rpc;
use bennu_kv::{Error, Result};

pub fn from_rpc(error: rpc::Error) -> Error {
    let reason = error.to_string();
    match error {
        rpc::Error::Unavailable(_) => Error::Unavailable { reason },
        _ => Error::Refused { reason },
    }
}

pub trait FromRpc<T> {
    fn or_store(self) -> Result<T>;
}

impl<T> FromRpc<T> for rpc::Result<T> {
    fn or_store(self) -> Result<T> {
        self.map_err(from_rpc)
    }
}

pub fn damaged(table: &rpc::TableName, reason: impl ToString) -> Error {
    Error::Damaged { place: table.to_string(), reason: reason.to_string() }
}

pub fn closed() -> Error {
    Error::Stopped { reason: "it was closed".into() }
}
