//! Statements that make, switch, rebuild and check indexes.

use bennu_types::{Location, NullsOrder, SortOrder};
use sqlparser::ast::Expr;

use crate::{Distribution, Name, Written};

#[derive(Clone, Debug, PartialEq)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub if_not_exists: bool,
    pub unique: bool,
    pub nulls_not_distinct: bool,
    pub local: bool,
    pub table: Name,
    pub elements: Vec<IndexElement>,
    pub include: Vec<String>,
    pub predicate: Option<Written<Expr>>,
    pub build: Build,
    pub distribution: Distribution,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexElement {
    pub key: IndexKey,
    pub operator_class: Option<String>,
    pub order: SortOrder,
    pub nulls: Option<NullsOrder>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IndexKey {
    Column(String),
    Expression(Written<Expr>),
}

/// How an index is filled from the rows that are already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// Within the statement's transaction, while writers wait.
    Blocking,
    /// Beside writers, before the statement returns.
    Concurrently,
    /// Beside writers, after the statement has returned.
    Async,
}

/// Phoenix's `ALTER INDEX i ON t ...`. The table may be left out.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterIndex {
    pub name: Name,
    pub table: Option<Name>,
    pub if_exists: bool,
    pub action: IndexAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexAction {
    /// Neither kept nor read.
    Disable,
    /// Kept, but not read.
    Unusable,
    Usable,
    Rebuild(Build),
    /// Only options were given, and none of an index's has an effect.
    SetOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reindex {
    pub target: ReindexTarget,
    pub concurrently: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReindexTarget {
    Index(Name),
    Table(Name),
    Schema(String),
    Database(Option<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum CheckTarget {
    Index { name: Name, table: Option<Name> },
    Table(Name),
}
