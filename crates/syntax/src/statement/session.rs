//! Statements that act on the session: transactions, settings, cursors and prepared statements.

use bennu_types::Type;
use sqlparser::ast;

use crate::{DataStatement, Name};

#[derive(Clone, Debug, PartialEq)]
pub enum TransactionControl {
    Begin(TransactionModes),
    /// `START TRANSACTION`, which differs from `BEGIN` in its tag.
    Start(TransactionModes),
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// `SET TRANSACTION`
    SetModes(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`
    SetDefaultModes(TransactionModes),
    /// No names means `ALL`.
    SetConstraints {
        names: Vec<Name>,
        deferred: bool,
    },
}

/// `None` where the statement is silent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<IsolationLevel>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsolationLevel {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub tables: Vec<Name>,
    pub mode: LockMode,
    pub nowait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

/// `SET`. Its special forms are given by their setting: `TIME ZONE` is `timezone`, `NAMES` is
/// `client_encoding` and `SCHEMA` is `search_path`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Set {
    pub name: String,
    /// Folded words, strings and numbers. None at all means `DEFAULT`.
    pub values: Vec<String>,
    pub local: bool,
}

/// Which settings, cursors or prepared statements are meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    All,
    Named(String),
}

/// Phoenix's `SHOW TABLES` and `SHOW SCHEMAS`. A pattern is one for `LIKE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listing {
    Tables { schema: Option<String>, pattern: Option<String> },
    Schemas { pattern: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declare {
    pub name: String,
    pub binary: bool,
    /// `SCROLL`, `NO SCROLL` or neither.
    pub scroll: Option<bool>,
    pub hold: bool,
    pub query: DataStatement,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetch {
    pub cursor: String,
    pub direction: FetchDirection,
}

/// `NEXT`, `PRIOR`, `FIRST` and `LAST` are given in these terms, and a negative count as the
/// opposite direction. `ALL` is a count of `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchDirection {
    Forward(u64),
    Backward(u64),
    Absolute(i64),
    Relative(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prepare {
    pub name: String,
    pub parameters: Vec<Type>,
    pub statement: DataStatement,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Execute {
    pub name: String,
    pub arguments: Vec<ast::Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}
