//! The error that reaches a client, with the fields of PostgreSQL's ErrorResponse.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use crate::{SqlState, Style, Value};

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

/// A boxed [`Report`], so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct SqlError(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
    pub schema: Option<String>,
    pub table: Option<String>,
    pub column: Option<String>,
    pub constraint: Option<String>,
    /// Where the fault is, as code that does not hold the statement's text knows it.
    pub location: Option<Location>,
    /// Where the fault is, as clients want it: in characters from the start, counting from 1.
    pub position: Option<u32>,
    quotation: Option<Quotation>,
}

/// A detail that lists values, whose text depends on settings that only the session knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quotation {
    pub before: String,
    pub values: Vec<Value>,
    pub after: String,
    /// The bytes to which each value is cut.
    pub longest: usize,
}

impl Quotation {
    fn to_text(&self, style: &Style) -> String {
        let shown = self.values.iter().map(|value| {
            let mut text = value.to_text(style);
            if text.len() > self.longest {
                text.truncate(text.floor_char_boundary(self.longest));
                text.push_str("...");
            }
            text
        });
        format!("{}({}){}", self.before, shown.collect::<Vec<_>>().join(", "), self.after)
    }
}

/// A place in SQL text. Lines and characters count from 1, and line 0 means nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub line: u32,
    pub column: u32,
}

/// A message to the client that does not end the statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub severity: Severity,
    pub report: SqlError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Notice,
    Warning,
}

impl SqlError {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            state,
            message: message.into(),
            detail: None,
            hint: None,
            context: None,
            schema: None,
            table: None,
            column: None,
            constraint: None,
            location: None,
            position: None,
            quotation: None,
        }))
    }

    /// Refuses a feature by name.
    pub fn unsupported(feature: impl Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{feature} is not supported"))
    }

    /// A fault of ours, which no input should be able to cause.
    pub fn internal(message: impl Display) -> Self {
        Self::new(SqlState::INTERNAL_ERROR, message.to_string())
    }

    pub fn division_by_zero() -> Self {
        Self::new(SqlState::DIVISION_BY_ZERO, "division by zero")
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        (self.detail, self.quotation) = (Some(detail.into()), None);
        self
    }

    pub fn with_quotation(mut self, quotation: Quotation) -> Self {
        self.quotation = Some(quotation);
        self.in_style(&Style::default())
    }

    /// Writes the values in the detail again, as a session shows them.
    pub fn in_style(mut self, style: &Style) -> Self {
        if let Some(quotation) = &self.quotation {
            self.detail = Some(quotation.to_text(style));
        }
        self
    }

    /// For a client who may not read the values that the detail quotes.
    pub fn without_quotation(mut self) -> Self {
        if self.quotation.take().is_some() {
            self.detail = None;
        }
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.context = Some(context.into());
        self
    }

    pub fn with_table(mut self, schema: impl Into<String>, table: impl Into<String>) -> Self {
        self.schema = Some(schema.into());
        self.table = Some(table.into());
        self
    }

    pub fn with_column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }

    pub fn with_constraint(mut self, constraint: impl Into<String>) -> Self {
        self.constraint = Some(constraint.into());
        self
    }

    /// Says where the fault is, unless that is known already: the first to tell is the nearest.
    pub fn at(mut self, location: Location) -> Self {
        if self.location.is_none() && location.line > 0 {
            self.location = Some(location);
        }
        self
    }

    /// Works out the position from the location, given the text that it refers to.
    pub fn locate(mut self, sql: &str) -> Self {
        if let (Some(Location { line, column }), None) = (self.location, self.position) {
            let earlier_lines = sql.split_inclusive('\n').take(line.saturating_sub(1) as usize);
            let skipped: usize = earlier_lines.map(|line| line.chars().count()).sum();
            self.position = u32::try_from(skipped + column as usize).ok();
        }
        self
    }
}

impl Deref for SqlError {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl DerefMut for SqlError {
    fn deref_mut(&mut self) -> &mut Report {
        &mut self.0
    }
}

impl Notice {
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self { severity: Severity::Notice, report: SqlError::new(state, message) }
    }

    pub fn warning(state: SqlState, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, report: SqlError::new(state, message) }
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Notice => "NOTICE",
            Self::Warning => "WARNING",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_location_becomes_a_position_in_characters() {
        let error = SqlError::internal("fault")
            .at(Location { line: 0, column: 0 })
            .at(Location { line: 2, column: 6 })
            .at(Location { line: 1, column: 1 });
        assert_eq!(error.locate("SELECT 'é'\nFROM t").position, Some(17));
    }
}
