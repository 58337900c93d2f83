//! The things that a catalog holds, other than tables.

use std::borrow::Cow;
use std::sync::Arc;

use bennu_types::Type;
use serde::{Deserialize, Serialize};

use super::{Access, ColumnNumber, Comments, FIRST_SCHEMA, Index, Role, Table};

/// Names an object for its whole life, whatever it is called. An id is never used twice.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Oid(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub oid: Oid,
    pub name: String,
    pub access: Access,
    #[serde(default)]
    pub comments: Comments,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub oid: Oid,
    pub database: Oid,
    pub name: String,
    pub access: Access,
    #[serde(default)]
    pub comments: Comments,
}

impl Database {
    pub fn new(oid: Oid, name: &str, owner: Oid) -> Self {
        Self { oid, name: name.into(), access: Access::of(owner), comments: Comments::default() }
    }
}

impl Schema {
    /// The one that a new database has.
    pub fn first(oid: Oid, database: Oid) -> Self {
        // pg_dump writes out any other comment on this schema, and also the lack of one.
        let comments = Comments::on_whole("standard public schema");
        let access = Access::usable_by_all(Role::DATABASE_OWNER);
        Self { oid, database, name: FIRST_SCHEMA.into(), access, comments }
    }
}

/// An expression or a query, kept as text, with what its names meant when it was written.
/// Renames therefore leave it alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredSql {
    pub text: String,
    /// An expression over a table's row lists that table too.
    pub relations: Vec<RelationUse>,
}

/// A table, view or sequence that stored SQL names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RelationUse {
    pub oid: Oid,
    /// The parts of the name as the text has them. Empty in the further entry for a table to which
    /// the text gives dynamic columns, whose `used` are those that the table declares by now.
    pub written: Vec<String>,
    /// Every column that the relation had then, under the name that it had then.
    pub columns: Vec<(String, ColumnNumber)>,
    /// The columns that the text reads.
    pub used: Vec<ColumnNumber>,
    /// Whether the text reads a column that it does not group, having grouped the primary key.
    #[serde(default)]
    pub needs_key: bool,
}

impl RelationUse {
    /// The entry for a table that gets dynamic columns, some of which it may declare.
    pub fn widening(oid: Oid, declared: Vec<ColumnNumber>) -> Self {
        Self { oid, written: Vec::new(), columns: Vec::new(), used: declared, needs_key: false }
    }

    pub fn is_widening(&self) -> bool {
        self.written.is_empty()
    }
}

impl StoredSql {
    /// The columns of one relation that the text reads.
    pub fn columns_used(&self, relation: Oid) -> impl Iterator<Item = ColumnNumber> {
        let uses = self.relations.iter().filter(move |used| used.oid == relation);
        uses.flat_map(|used| used.used.iter().copied())
    }

    pub fn needs_key_of(&self, table: Oid) -> bool {
        self.relations.iter().any(|used| used.oid == table && used.needs_key)
    }

    pub fn mentions(&self, relation: Oid) -> bool {
        self.relations.iter().any(|used| used.oid == relation)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    /// Numbered from 1 in this order.
    pub columns: Vec<ViewColumn>,
    pub query: StoredSql,
    pub access: Access,
    #[serde(default)]
    pub comments: Comments,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewColumn {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sequence {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub ty: Type,
    pub increment: i64,
    pub minimum: i64,
    pub maximum: i64,
    pub start: i64,
    pub cache: i64,
    pub cycle: bool,
    /// The table and column with which it is dropped.
    pub owner: Option<(Oid, ColumnNumber)>,
    pub counter: Counter,
    pub access: Access,
    #[serde(default)]
    pub comments: Comments,
}

/// Where a sequence keeps its position. Positions ignore rollback, so RESTART, which must roll
/// back, moves the sequence to a counter with a new id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub id: Oid,
    /// The first value that it hands out.
    pub first: i64,
}

/// One row of the catalog. A table's row holds its indexes and constraints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Object {
    Database(Arc<Database>),
    Schema(Arc<Schema>),
    Table(Arc<Table>),
    View(Arc<View>),
    Sequence(Arc<Sequence>),
    Role(Arc<Role>),
}

/// What a name in a schema can stand for.
#[derive(Clone, Copy, Debug)]
pub enum Relation<'a> {
    Table(&'a Arc<Table>),
    View(&'a Arc<View>),
    Sequence(&'a Arc<Sequence>),
    Index(&'a Arc<Table>, &'a Index),
    /// The table's own order, which PostgreSQL shows as an index.
    PrimaryKey(&'a Arc<Table>),
}

impl<'a> Relation<'a> {
    pub fn oid(self) -> Oid {
        self.identity().0
    }

    pub fn schema(self) -> Oid {
        self.identity().1
    }

    pub fn name(self) -> &'a str {
        self.identity().2
    }

    /// For an index or a primary key, its table and its definition.
    pub fn as_index(self) -> Option<(&'a Arc<Table>, Cow<'a, Index>)> {
        match self {
            Self::Index(table, index) => Some((table, Cow::Borrowed(index))),
            Self::PrimaryKey(table) => Some((table, Cow::Owned(table.key_as_index()?))),
            _ => None,
        }
    }

    fn identity(self) -> (Oid, Oid, &'a str) {
        match self {
            Self::Table(table) => (table.oid, table.schema, &table.name),
            Self::View(view) => (view.oid, view.schema, &view.name),
            Self::Sequence(sequence) => (sequence.oid, sequence.schema, &sequence.name),
            Self::Index(table, index) => (index.oid, table.schema, &index.name),
            Self::PrimaryKey(table) => match &table.primary_key {
                Some(key) => (key.oid, table.schema, &key.name),
                None => Self::Table(table).identity(),
            },
        }
    }
}

/// The parent of every database.
pub(crate) const ROOT: Oid = Oid(0);

impl Object {
    pub fn oid(&self) -> Oid {
        self.identity().0
    }

    /// The schema of a relation, or the database of a schema.
    pub fn parent(&self) -> Oid {
        self.identity().1
    }

    pub fn name(&self) -> &str {
        self.identity().2
    }

    fn identity(&self) -> (Oid, Oid, &str) {
        match self {
            Self::Database(database) => (database.oid, ROOT, &database.name),
            Self::Schema(schema) => (schema.oid, schema.database, &schema.name),
            Self::Table(table) => Relation::Table(table).identity(),
            Self::View(view) => Relation::View(view).identity(),
            Self::Sequence(sequence) => Relation::Sequence(sequence).identity(),
            Self::Role(role) => (role.oid, Role::PARENT, &role.name),
        }
    }

    /// Every name that it takes in its parent, with the id that the name stands for.
    pub(crate) fn names(&self) -> Vec<(&str, Oid)> {
        let mut names = vec![(self.name(), self.oid())];
        if let Self::Table(table) = self {
            names.extend(table.primary_key.iter().map(|key| (&*key.name, key.oid)));
            names.extend(table.indexes.iter().map(|index| (&*index.name, index.oid)));
        }
        names
    }

    /// The ids of a table's columns, indexes and constraints.
    pub(crate) fn members(&self) -> Vec<Oid> {
        let Self::Table(table) = self else { return Vec::new() };
        let columns = table.columns.iter().map(|column| column.oid).filter(|&oid| oid != ROOT);
        columns
            .chain(table.primary_key.iter().map(|key| key.oid))
            .chain(table.indexes.iter().map(|index| index.oid))
            .chain(table.checks.iter().map(|check| check.oid))
            .chain(table.foreign_keys.iter().map(|key| key.oid))
            .collect()
    }

    /// The other objects that it needs, its parent among them.
    pub(crate) fn references(&self) -> Vec<Oid> {
        let mentioned = |sql: &StoredSql| sql.relations.iter().map(|used| used.oid).collect();
        let mut references: Vec<Oid> = match self {
            Self::Database(_) | Self::Schema(_) => Vec::new(),
            Self::Table(table) => {
                let parents = table.foreign_keys.iter().map(|key| key.parent);
                table.stored_sql().flat_map(mentioned).chain(parents).collect()
            }
            Self::View(view) => mentioned(&view.query),
            Self::Sequence(sequence) => sequence.owner.iter().map(|owner| owner.0).collect(),
            Self::Role(role) => {
                role.memberships.iter().flat_map(|it| [it.role, it.grantor]).collect()
            }
        };
        references.extend(self.access().into_iter().flat_map(Access::roles));
        references.push(self.parent());
        // These are never dropped, and nearly everything would list one.
        references.retain(|oid| ![self.oid(), ROOT, Role::PARENT, Role::FIRST].contains(oid));
        references.sort_unstable();
        references.dedup();
        references
    }
}

macro_rules! object_from {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(Arc::new(object))
            }
        }
    )*};
}

object_from!(Database, Schema, Table, View, Sequence, Role);
