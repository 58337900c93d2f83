//! `CREATE TABLE` and `ALTER TABLE`.
//!
//! A constraint that was written on a column is given as the table constraint that it stands for.

use bennu_types::{Location, PhoenixType, Type};
use sqlparser::ast::Expr;

use crate::{DropBehavior, Name, OrderedColumn, RelationKind, SequenceOptions, Written};

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: Name,
    pub if_not_exists: bool,
    pub columns: Vec<ColumnDefinition>,
    pub likes: Vec<Like>,
    /// In the order written.
    pub constraints: Vec<Constraint>,
    pub distribution: Distribution,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateForeignTable {
    pub name: Name,
    pub if_not_exists: bool,
    pub columns: Vec<ColumnDefinition>,
    /// The option `key` is given as a primary key.
    pub constraints: Vec<Constraint>,
    pub server: String,
    /// What the server calls it.
    pub table: Option<String>,
    /// Families, each with a column that is in it, as a dump gives them.
    pub families: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Like {
    pub source: Name,
    /// How many of the statement's own columns come before the copied ones.
    pub position: usize,
    pub included: Vec<Copied>,
}

/// What `LIKE` can copy besides the columns' names, types and `NOT NULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copied {
    Comments,
    Constraints,
    Defaults,
    Generated,
    Identity,
    Indexes,
}

/// How the rows of a table, or the entries of a global index, are spread over regions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Distribution {
    /// From 0, which means no salt, to 256.
    pub salt_buckets: Option<u16>,
    /// The points of `SPLIT ON`, each a value for one or more leading key columns.
    pub split_points: Vec<Vec<Written<Expr>>>,
    /// Whether the points were an option in `WITH`, which may come before there is a key.
    pub awaits_key: bool,
    /// The key's columns that are in falling order, whatever the key itself says.
    pub descending: Vec<String>,
    pub local: bool,
    pub wide: WideOptions,
}

/// The options that concern families and what is kept. `None` where the statement is silent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WideOptions {
    /// Each for a family or for the table. Without a count, it is reset.
    pub versions: Vec<(Option<String>, Option<u32>)>,
    /// In microseconds.
    pub history: Option<Option<u64>>,
    /// In seconds.
    pub ttl: Option<Option<u32>>,
    pub default_family: Option<String>,
    /// Families, each perhaps with a column that is in it, as a dump gives them.
    pub families: Vec<(String, Option<String>)>,
    /// The columns that have one of Phoenix's types, as a dump gives them.
    pub phoenix_types: Vec<(String, PhoenixType)>,
    /// Those that cannot change a result. Without a value, one is reset.
    pub inert: Vec<(String, Option<String>)>,
    /// The families that options are for, which must exist.
    pub families_named: Vec<String>,
    /// The name of each option, with its family.
    pub given: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub family: Option<String>,
    pub name: String,
    pub ty: Type,
    pub narrowed: Option<PhoenixType>,
    pub not_null: bool,
    pub default: Option<ColumnDefault>,
}

/// Where a column's value comes from when a write gives none.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnDefault {
    Expression(Written<Expr>),
    Serial,
    Identity(Box<Identity>),
    /// `GENERATED ALWAYS AS (...) STORED`.
    Computed(Written<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub generated: Generated,
    pub options: SequenceOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    Always,
    ByDefault,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: Option<String>,
    pub kind: ConstraintKind,
    /// `NOT VALID`: the rows that are already there are not checked.
    pub not_valid: bool,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintKind {
    PrimaryKey(Vec<OrderedColumn>),
    Unique {
        columns: Vec<OrderedColumn>,
        include: Vec<String>,
        nulls_not_distinct: bool,
        salt_buckets: Option<u16>,
    },
    Check(Written<Expr>),
    /// `NOT NULL column`, or a column's `NOT NULL` that was given a name.
    NotNull(String),
    ForeignKey(Box<ForeignKey>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: Name,
    /// None at all means the parent's primary key.
    pub parent_columns: Vec<String>,
    pub match_full: bool,
    pub on_delete: ReferentialAction,
    /// The columns that `ON DELETE SET NULL` or `SET DEFAULT` sets. None at all means every one.
    pub on_delete_columns: Vec<String>,
    pub on_update: ReferentialAction,
    pub deferral: Deferral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferentialAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deferral {
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AlterTable {
    /// Whether it was written as of a table or of a foreign table.
    pub kind: RelationKind,
    pub name: Name,
    pub if_exists: bool,
    pub actions: Vec<TableAction>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableAction {
    AddColumn { column: ColumnDefinition, constraints: Vec<Constraint>, if_not_exists: bool },
    DropColumn { name: String, if_exists: bool, behavior: DropBehavior },
    AlterColumn { name: String, action: ColumnAction },
    AddConstraint(Constraint),
    DropConstraint { name: String, if_exists: bool, behavior: DropBehavior },
    AlterConstraint { name: String, deferral: Deferral },
    ValidateConstraint(String),
    SetOptions(Box<WideOptions>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnAction {
    SetType { ty: Type, narrowed: Option<PhoenixType>, using: Option<Written<Expr>> },
    SetDefault(Written<Expr>),
    DropDefault,
    SetNotNull,
    DropNotNull,
    AddIdentity(Box<Identity>),
    SetIdentity { generated: Option<Generated>, options: Box<SequenceOptions> },
    DropIdentity { if_exists: bool },
    SetExpression(Written<Expr>),
    DropExpression { if_exists: bool },
}
