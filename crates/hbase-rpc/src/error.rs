//! How a call ends when it has no answer. What goes wrong with a single try is a `Failure`.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Retries went on until the deadline. A write may or may not have been done.
    #[error("{0}")]
    Unavailable(String),
    /// An HBase version that is not supported, or a demand for authentication.
    #[error("{0}")]
    Unsupported(String),
    #[error("HBase has no table \"{0}\"")]
    NoSuchTable(String),
    /// An exception that a retry would not cure.
    #[error("HBase refused the request: {0}")]
    Refused(String),
    #[error("HBase sent a reply that cannot be read: {0}")]
    Malformed(String),
}

impl Error {
    pub(crate) fn malformed(what: impl ToString) -> Self {
        Self::Malformed(what.to_string())
    }
}
