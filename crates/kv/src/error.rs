//! How a store fails, split by what the caller can do about it.

use std::{io, sync::Arc};

use crate::MappingFault;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cloneable, because one failed sync fails every commit of its group.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("could not {action} \"{place}\": {source}")]
    Io { action: &'static str, place: String, source: Arc<io::Error> },
    #[error("\"{place}\" is damaged: {reason}")]
    Damaged { place: String, reason: String },
    #[error("\"{place}\" has format version {found}, and this build reads version {supported}")]
    UnknownFormat { place: String, found: u32, supported: u32 },
    #[error("\"{place}\" is in use by another process")]
    InUse { place: String },
    #[error("\"{place}\" is not empty")]
    NotEmpty { place: String },
    #[error("\"{place}\" is an unfinished copy")]
    Unfinished { place: String },
    #[error("{what} of {size} bytes exceeds the limit of {limit} bytes")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("the store takes no more writes until it is restarted: {reason}")]
    Stopped { reason: String },
    /// Nothing was changed, and a later try may succeed.
    #[error("the store is unavailable: {reason}")]
    Unavailable { reason: String },
    #[error("it is unknown whether the transaction committed: {reason}")]
    OutcomeUnknown { reason: String },
    #[error("this server has been deposed: another writer took over \"{place}\"")]
    Deposed { place: String },
    #[error("this server is read-only")]
    ReadOnly,
    #[error("snapshot too old: the writer has purged versions that it needs")]
    SnapshotTooOld,
    /// The store will not do this, however often it is asked.
    #[error("{reason}")]
    Refused { reason: String },
    /// Another application's table is not what it was taken for.
    #[error("{reason}")]
    Mapping { fault: MappingFault, reason: String },
}

impl Error {
    pub fn is_out_of_room(&self) -> bool {
        matches!(self, Self::Io { source, .. } if is_out_of_room(source))
    }
}

/// Whether a full disk, a quota or a limit on the size of files refused a write.
pub fn is_out_of_room(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
