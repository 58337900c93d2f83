//! The places in a statement where an expression can stand, and what each of them forbids.

use bennu_types::Result;

use crate::errors::error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clause {
    /// The select list, ORDER BY and DISTINCT ON.
    Select,
    From,
    FromFunction,
    JoinCondition,
    Where,
    GroupBy,
    Having,
    Filter,
    WindowDefinition,
    Limit,
    Offset,
    Values,
    /// The only row of an INSERT.
    InsertedRow,
    Set,
    Returning,
    Default,
    Generation,
    Check,
    IndexExpression,
    IndexPredicate,
    CopyCondition,
    Transform,
    Argument,
}

impl Clause {
    /// As in "... are not allowed in".
    fn description(self) -> &'static str {
        match self {
            Clause::Select => "SELECT",
            Clause::From => "FROM clause of their own query level",
            Clause::FromFunction => "functions in FROM",
            Clause::JoinCondition => "JOIN conditions",
            Clause::Where => "WHERE",
            Clause::GroupBy => "GROUP BY",
            Clause::Having => "HAVING",
            Clause::Filter => "FILTER",
            Clause::WindowDefinition => "window definitions",
            Clause::Limit => "LIMIT",
            Clause::Offset => "OFFSET",
            Clause::Values | Clause::InsertedRow => "VALUES",
            Clause::Set => "UPDATE",
            Clause::Returning => "RETURNING",
            Clause::Default => "DEFAULT expressions",
            Clause::Generation => "column generation expressions",
            Clause::Check => "check constraints",
            Clause::IndexExpression => "index expressions",
            Clause::IndexPredicate => "index predicates",
            Clause::CopyCondition => "COPY FROM WHERE conditions",
            Clause::Transform => "transform expressions",
            Clause::Argument => "EXECUTE parameters",
        }
    }

    pub fn allow_aggregate(self) -> Result<()> {
        if matches!(self, Clause::Select | Clause::Having | Clause::WindowDefinition) {
            return Ok(());
        }
        Err(error!(GROUPING_ERROR, "aggregate functions are not allowed in {}", self.description()))
    }

    pub fn allow_grouping(self) -> Result<()> {
        self.allow_aggregate().map_err(|_| {
            error!(GROUPING_ERROR, "grouping operations are not allowed in {}", self.description())
        })
    }

    pub fn allow_window(self) -> Result<()> {
        if self == Clause::Select {
            return Ok(());
        }
        Err(error!(WINDOWING_ERROR, "window functions are not allowed in {}", self.description()))
    }

    pub fn allow_set_function(self) -> Result<()> {
        let message = match self {
            Clause::Select | Clause::GroupBy | Clause::InsertedRow => return Ok(()),
            Clause::FromFunction => "must appear at top level of FROM".to_owned(),
            _ => format!("are not allowed in {}", self.description()),
        };
        Err(error!(FEATURE_NOT_SUPPORTED, "set-returning functions {message}"))
    }

    pub fn allow_subquery(self) -> Result<()> {
        let place = match self {
            Clause::Default => "DEFAULT expression",
            Clause::Generation => "column generation expression",
            Clause::Check => "check constraint",
            Clause::IndexExpression => "index expression",
            Clause::IndexPredicate => "index predicate",
            Clause::CopyCondition => "COPY FROM WHERE condition",
            Clause::Transform => "transform expression",
            Clause::Argument => "EXECUTE parameter",
            _ => return Ok(()),
        };
        Err(error!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {place}"))
    }
}
