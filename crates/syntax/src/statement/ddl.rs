//! Statements that change the catalog.

use bennu_types::{Location, SortOrder, Type};
use sqlparser::ast;

use crate::{
    AccessChange, AlterIndex, AlterTable, Build, CreateForeignTable, CreateIndex, CreateTable,
    DataStatement, Distribution, Name, Reindex, Role, Written,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Ddl {
    CreateDatabase {
        name: String,
        if_not_exists: bool,
        owner: Role,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
        force: bool,
    },
    /// Its only form is `OWNER TO`.
    AlterDatabase {
        name: String,
        owner: Role,
    },
    CreateSchema {
        /// `None` for the name of its owner.
        name: Option<String>,
        if_not_exists: bool,
        owner: Role,
    },
    AlterSchema {
        name: String,
        change: SchemaChange,
    },
    DropSchemas {
        names: Vec<String>,
        if_exists: bool,
        behavior: DropBehavior,
    },
    CreateTable(CreateTable),
    CreateForeignTable(CreateForeignTable),
    CreateIndex(CreateIndex),
    CreateView(CreateView),
    CreateSequence {
        name: Name,
        if_not_exists: bool,
        options: SequenceOptions,
    },
    AlterSequence {
        name: Name,
        if_exists: bool,
        options: SequenceOptions,
    },
    AlterTable(AlterTable),
    AlterView(AlterView),
    AlterIndex(AlterIndex),
    Reindex(Reindex),
    AlterRelation(AlterRelation),
    DropRelations(DropRelations),
    Truncate(Truncate),
    Comment {
        subject: Commented,
        text: Option<String>,
    },
    Access(AccessChange),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchemaChange {
    Name(String),
    Owner(Role),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Commented {
    Database(String),
    Schema(String),
    Role(String),
    Relation(RelationKind, Name),
    Column { relation: Name, name: String },
    Constraint { table: Name, name: String },
}

impl Ddl {
    /// The command tag, which also names the statement in errors.
    pub fn tag(&self) -> &'static str {
        match self {
            Ddl::CreateDatabase { .. } => "CREATE DATABASE",
            Ddl::DropDatabase { .. } => "DROP DATABASE",
            Ddl::AlterDatabase { .. } => "ALTER DATABASE",
            Ddl::AlterSchema { .. } => "ALTER SCHEMA",
            Ddl::Comment { .. } => "COMMENT",
            Ddl::CreateSchema { .. } => "CREATE SCHEMA",
            Ddl::DropSchemas { .. } => "DROP SCHEMA",
            Ddl::CreateTable(_) => "CREATE TABLE",
            Ddl::CreateForeignTable(_) => "CREATE FOREIGN TABLE",
            Ddl::CreateIndex(_) => "CREATE INDEX",
            Ddl::CreateView(_) => "CREATE VIEW",
            Ddl::CreateSequence { .. } => "CREATE SEQUENCE",
            Ddl::AlterSequence { .. } => "ALTER SEQUENCE",
            Ddl::AlterView(_) => "ALTER VIEW",
            Ddl::AlterIndex(_) => "ALTER INDEX",
            Ddl::Reindex(_) => "REINDEX",
            Ddl::AlterTable(AlterTable { kind, .. })
            | Ddl::AlterRelation(AlterRelation { kind, .. }) => match kind {
                RelationKind::Table => "ALTER TABLE",
                RelationKind::ForeignTable => "ALTER FOREIGN TABLE",
                RelationKind::Index => "ALTER INDEX",
                RelationKind::View => "ALTER VIEW",
                RelationKind::Sequence => "ALTER SEQUENCE",
            },
            Ddl::DropRelations(drop) => match drop.kind {
                RelationKind::Table => "DROP TABLE",
                RelationKind::ForeignTable => "DROP FOREIGN TABLE",
                RelationKind::Index => "DROP INDEX",
                RelationKind::View => "DROP VIEW",
                RelationKind::Sequence => "DROP SEQUENCE",
            },
            Ddl::Truncate(_) => "TRUNCATE TABLE",
            Ddl::Access(change) => change.tag(),
        }
    }

    /// What to call the statement in the error, if it cannot run inside a transaction block.
    pub fn forbidden_in_block(&self) -> Option<&'static str> {
        match self {
            Ddl::CreateDatabase { .. } | Ddl::DropDatabase { .. } => Some(self.tag()),
            Ddl::CreateIndex(CreateIndex { build: Build::Concurrently, .. }) => {
                Some("CREATE INDEX CONCURRENTLY")
            }
            Ddl::Reindex(Reindex { concurrently: true, .. }) => Some("REINDEX CONCURRENTLY"),
            Ddl::DropRelations(DropRelations { concurrently: true, .. }) => {
                Some("DROP INDEX CONCURRENTLY")
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelationKind {
    Table,
    ForeignTable,
    Index,
    View,
    Sequence,
}

impl RelationKind {
    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Table | Self::ForeignTable)
    }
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
    pub concurrently: bool,
    /// The table of Phoenix's `DROP INDEX i ON t`.
    pub table: Option<Name>,
}

/// The forms of `ALTER` that change only what something is called, where it is or whose it is.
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
    Column { from: String, family: Option<String>, to: String },
    Constraint { from: String, to: String },
    Schema(String),
    Owner(Role),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTableAs {
    pub name: Name,
    pub if_not_exists: bool,
    /// Names for the first columns, in place of the query's.
    pub columns: Vec<String>,
    pub distribution: Distribution,
    pub query: DataStatement,
    pub with_data: bool,
}

/// A column of a primary key or a unique constraint.
#[derive(Clone, Debug, PartialEq)]
pub struct OrderedColumn {
    pub name: String,
    pub order: SortOrder,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub or_replace: bool,
    pub if_not_exists: bool,
    /// Names for the first columns, in place of the query's.
    pub columns: Vec<String>,
    pub query: Written<ast::Query>,
}

/// Phoenix's forms of `ALTER VIEW`.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterView {
    pub name: Name,
    pub if_exists: bool,
    pub action: ViewAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewAction {
    Add {
        columns: Vec<AddedColumn>,
        if_not_exists: bool,
    },
    Drop {
        columns: Vec<String>,
        if_exists: bool,
    },
    /// None of a view's options has an effect.
    SetOptions,
}

/// A column that a view adds to its table.
#[derive(Clone, Debug, PartialEq)]
pub struct AddedColumn {
    pub family: Option<String>,
    pub name: String,
    /// As it was written.
    pub ty: String,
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
    pub drops_splits: bool,
    pub restart_identity: bool,
    pub behavior: DropBehavior,
}
