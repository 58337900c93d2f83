//! Shorthands for raising errors, and for saying where in the text they arose.

use bennu_types::{Location, Result, SqlError, Type};
use sqlparser::tokenizer::Span;

/// The location of something that the text does not spell out.
pub(crate) const NOWHERE: Location = Location { line: 0, column: 0 };

/// A `SqlError` from the name of a `SqlState` and a format string.
macro_rules! error {
    ($state:ident, $($message:tt)+) => {
        bennu_types::SqlError::new(bennu_types::SqlState::$state, format!($($message)+))
    };
}
pub(crate) use error;

pub(crate) fn start(span: Span) -> Location {
    bennu_syntax::location(span).unwrap_or(NOWHERE)
}

/// Refuses the first feature that is present.
pub(crate) fn refuse<const COUNT: usize>(features: [(bool, &str); COUNT]) -> Result<()> {
    match features.into_iter().find(|(present, _)| *present) {
        Some((_, feature)) => Err(SqlError::unsupported(feature)),
        None => Ok(()),
    }
}

/// A type as most messages name it, without its length or precision.
pub(crate) fn type_name(ty: Type) -> String {
    ty.unconstrained().to_string()
}

/// For an error in text that the client did not send.
pub(crate) fn unlocated(mut error: SqlError) -> SqlError {
    error.location = None;
    error
}
