//! The library's one error.

use std::io;

use bennu_filters::ParseError;
use bennu_types::{SqlError, SqlState};

/// What every call of the library returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, as a client of the server would be told. Tell kinds apart by
/// [`sqlstate`](Self::sqlstate), since messages may change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) SqlError);

impl Error {
    /// PostgreSQL's code of five characters, such as `23505` for a duplicate key.
    pub fn sqlstate(&self) -> &str {
        self.0.state.as_str()
    }

    /// What went wrong, in a line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// More about it, such as the key that is taken.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// What may help.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The name of the constraint that a write would have broken.
    pub fn constraint(&self) -> Option<&str> {
        self.0.constraint.as_deref()
    }

    pub(crate) fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(SqlError::new(state, message))
    }

    pub(crate) fn system(action: &str, error: io::Error) -> Self {
        Self::new(SqlState::IO_ERROR, format!("could not {action}: {error}"))
    }
}

impl From<ParseError> for Error {
    fn from(fault: ParseError) -> Self {
        let state = match fault.is_too_complex {
            true => SqlState::STATEMENT_TOO_COMPLEX,
            false => SqlState::SYNTAX_ERROR,
        };
        Self::new(state, fault.to_string())
    }
}
