//! Statements that change the catalog.

use bennu_types::{Location, NullsOrder, SortOrder, Type};
use sqlparser::ast;

use crate::{AlterTable, CreateTable, DataStatement, Name, Written};

#[derive(Clone, Debug, PartialEq)]
pub enum Ddl {
    CreateDatabase { name: String, if_not_exists: bool },
    DropDatabase { name: String, if_exists: bool },
    CreateSchema { name: String, if_not_exists: bool },
    DropSchemas { names: Vec<String>, if_exists: bool, behavior: DropBehavior },
    CreateTable(CreateTable),
    CreateIndex(CreateIndex),
    CreateView(CreateView),
    CreateSequence { name: Name, if_not_exists: bool, options: SequenceOptions },
    AlterSequence { name: Name, if_exists: bool, options: SequenceOptions },
    AlterTable(AlterTable),
    AlterRelation(AlterRelation),
    DropRelations(DropRelations),
    Truncate(Truncate),
}

impl Ddl {
    /// The command tag, which also names the statement in errors.
    pub fn tag(&self) -> &'static str {
        match self {
            Ddl::CreateDatabase { .. } => "CREATE DATABASE",
            Ddl::DropDatabase { .. } => "DROP DATABASE",
            Ddl::CreateSchema { .. } => "CREATE SCHEMA",
            Ddl::DropSchemas { .. } => "DROP SCHEMA",
            Ddl::CreateTable(_) => "CREATE TABLE",
            Ddl::CreateIndex(_) => "CREATE INDEX",
            Ddl::CreateView(_) => "CREATE VIEW",
            Ddl::CreateSequence { .. } => "CREATE SEQUENCE",
            Ddl::AlterSequence { .. } => "ALTER SEQUENCE",
            Ddl::AlterTable(_) => "ALTER TABLE",
            Ddl::AlterRelation(alter) => match alter.kind {
                RelationKind::Table => "ALTER TABLE",
                RelationKind::Index => "ALTER INDEX",
                RelationKind::View => "ALTER VIEW",
                RelationKind::Sequence => "ALTER SEQUENCE",
            },
            Ddl::DropRelations(drop) => match drop.kind {
                RelationKind::Table => "DROP TABLE",
                RelationKind::Index => "DROP INDEX",
                RelationKind::View => "DROP VIEW",
                RelationKind::Sequence => "DROP SEQUENCE",
            },
            Ddl::Truncate(_) => "TRUNCATE TABLE",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelationKind {
    Table,
    Index,
    View,
    Sequence,
}

/// What becomes of the objects that depend on a dropped one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropBehavior {
    Restrict,
    Cascade,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DropRelations {
    pub kind: RelationKind,
    pub names: Vec<Name>,
    pub if_exists: bool,
    pub behavior: DropBehavior,
    /// The table of Phoenix's `DROP INDEX i ON t`.
    pub table: Option<Name>,
}

/// The forms of `ALTER` that change only what something is called or where it is found.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterRelation {
    pub kind: RelationKind,
    pub name: Name,
    pub if_exists: bool,
    pub change: NameChange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameChange {
    Relation(String),
    Column { from: String, to: String },
    Constraint { from: String, to: String },
    Schema(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTableAs {
    pub name: Name,
    pub if_not_exists: bool,
    /// Names for the first columns, in place of the query's.
    pub columns: Vec<String>,
    pub query: DataStatement,
    pub with_data: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub if_not_exists: bool,
    pub unique: bool,
    pub table: Name,
    pub columns: Vec<OrderedColumn>,
    pub include: Vec<String>,
}

/// A column of a primary key or an index.
#[derive(Clone, Debug, PartialEq)]
pub struct OrderedColumn {
    pub name: String,
    pub order: SortOrder,
    pub nulls: Option<NullsOrder>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub or_replace: bool,
    /// Names for the first columns, in place of the query's.
    pub columns: Vec<String>,
    pub query: Written<ast::Query>,
}

/// `None` where the statement is silent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SequenceOptions {
    pub ty: Option<Type>,
    pub increment: Option<i64>,
    pub minimum: Option<OrDefault<i64>>,
    pub maximum: Option<OrDefault<i64>>,
    pub start: Option<i64>,
    pub restart: Option<OrDefault<i64>>,
    pub cache: Option<i64>,
    pub cycle: Option<bool>,
    pub owner: Option<SequenceOwner>,
    /// `SEQUENCE NAME`, of an identity column.
    pub name: Option<Name>,
}

/// An option's value, or a form such as `NO MINVALUE` that asks for its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrDefault<T> {
    Given(T),
    Default,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SequenceOwner {
    None,
    Column { table: Name, column: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Truncate {
    pub tables: Vec<Name>,
    pub restart_identity: bool,
    pub behavior: DropBehavior,
}
