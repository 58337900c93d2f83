//! Errors of the store as clients see them, and the errors of concurrent transactions.

use bennu_kv::{Error, MappingFault};
use bennu_types::{Result, SqlError, SqlState};

#[cold]
pub fn store_error(error: Error) -> SqlError {
    let state = match &error {
        Error::Io { .. } if error.is_out_of_room() => SqlState::DISK_FULL,
        Error::Io { .. } | Error::Stopped { .. } => SqlState::IO_ERROR,
        Error::Damaged { .. } | Error::UnknownFormat { .. } => SqlState::DATA_CORRUPTED,
        Error::InUse { .. } => SqlState::OBJECT_IN_USE,
        Error::NotEmpty { .. } | Error::Unfinished { .. } => {
            SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE
        }
        Error::TooLarge { .. } => SqlState::PROGRAM_LIMIT_EXCEEDED,
        Error::Unavailable { .. } | Error::Refused { .. } => SqlState::IO_ERROR,
        Error::OutcomeUnknown { .. } => SqlState::TRANSACTION_RESOLUTION_UNKNOWN,
        Error::Deposed { .. } | Error::ReadOnly => SqlState::READ_ONLY_SQL_TRANSACTION,
        Error::SnapshotTooOld => SqlState::SNAPSHOT_TOO_OLD,
        Error::Mapping { fault, .. } => match fault {
            MappingFault::InvalidName => SqlState::INVALID_NAME,
            MappingFault::Forbidden => SqlState::INSUFFICIENT_PRIVILEGE,
            MappingFault::NoTable => SqlState::UNDEFINED_TABLE,
            MappingFault::NoFamily => SqlState::UNDEFINED_COLUMN,
            MappingFault::Unreadable => SqlState::INVALID_BINARY_REPRESENTATION,
        },
    };
    SqlError::new(state, error.to_string())
}

pub(crate) trait FromStore<T> {
    fn or_sql(self) -> Result<T>;
}

impl<T> FromStore<T> for bennu_kv::Result<T> {
    #[inline]
    fn or_sql(self) -> Result<T> {
        self.map_err(store_error)
    }
}

/// A failure of a bulk write.
#[derive(Debug)]
pub struct RowError {
    /// The tag of the row at fault, if one is.
    pub tag: Option<u64>,
    pub error: SqlError,
}

impl From<SqlError> for RowError {
    fn from(error: SqlError) -> Self {
        Self { tag: None, error }
    }
}

impl From<RowError> for SqlError {
    fn from(failure: RowError) -> Self {
        failure.error
    }
}

/// `change` is what the other transaction did, such as "update".
pub(crate) fn concurrent(change: &str) -> SqlError {
    let message = format!("could not serialize access due to concurrent {change}");
    SqlError::new(SqlState::SERIALIZATION_FAILURE, message)
}

pub(crate) fn concurrent_definition() -> SqlError {
    concurrent("schema change")
}
