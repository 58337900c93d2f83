//! Roles, databases, schemas and what is in them, as one immutable value.
//!
//! A [`Catalog`] is cheap to clone and shares most of itself with its successors. Two catalogs with
//! the same [`Catalog::version`] have the same content, so a plan made from one suits the other.

mod access;
mod comment;
mod constraint;
mod object;
mod rights;
mod role;
pub(crate) mod stored;
mod table;
mod wide;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use bennu_kv::StorageId;
use imbl::{OrdMap, OrdSet};

pub use access::{Access, Grant};
pub use comment::{Comments, Subject};
pub use constraint::Constraint;
pub(crate) use object::ROOT;
pub use object::{
    Counter, Database, Object, Oid, Relation, RelationUse, Schema, Sequence, StoredSql, View,
    ViewColumn,
};
pub use rights::{Rights, denied};
pub use role::{Membership, Role, RoleSetting};
pub use table::{
    Action, AwaitedKey, Check, Column, ColumnNumber, Deferral, ForeignKey, Identity, Index,
    IndexKind, IndexPart, IndexState, KeyColumn, PartSource, PrimaryKey, ROW_ID, Regions, Table,
};
pub(crate) use wide::LAST_WRITE;
pub use wide::{DEFAULT_FAMILY, Retention};

/// The database that a new store has.
pub const FIRST_DATABASE: &str = "postgres";
/// The schema that a new database has.
pub const FIRST_SCHEMA: &str = "public";

#[derive(Clone, Debug, Default)]
pub struct Catalog(Arc<Content>);

#[derive(Clone, Debug, Default)]
struct Content {
    version: u64,
    objects: OrdMap<Oid, Object>,
    /// The names within each parent.
    names: OrdMap<Oid, OrdMap<String, Oid>>,
    /// The table of each column, index and constraint.
    member_tables: OrdMap<Oid, Oid>,
    /// Pairs of an object and one that needs it.
    dependents: OrdSet<(Oid, Oid)>,
    /// The TTL of each storage whose rows or entries expire.
    ttls: OrdMap<StorageId, u32>,
}

impl Catalog {
    /// What a new store holds. The ids are the ones that PostgreSQL gives the same objects.
    pub fn initial() -> Self {
        let database = Database::new(Oid(5), FIRST_DATABASE, Role::FIRST);
        let schema = Schema::first(Oid(2200), database.oid);
        Role::built_in().into_iter().fold(Self::default(), Self::with).with(database).with(schema)
    }

    /// Unique to this content within the process.
    pub fn version(&self) -> u64 {
        self.0.version
    }

    pub fn object(&self, oid: Oid) -> Option<&Object> {
        self.0.objects.get(&oid)
    }

    /// In the order of their ids.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.0.objects.values()
    }

    pub fn database(&self, oid: Oid) -> Option<&Arc<Database>> {
        if let Object::Database(database) = self.object(oid)? { Some(database) } else { None }
    }

    pub fn schema(&self, oid: Oid) -> Option<&Arc<Schema>> {
        if let Object::Schema(schema) = self.object(oid)? { Some(schema) } else { None }
    }

    pub fn table(&self, oid: Oid) -> Option<&Arc<Table>> {
        if let Object::Table(table) = self.object(oid)? { Some(table) } else { None }
    }

    pub fn view(&self, oid: Oid) -> Option<&Arc<View>> {
        if let Object::View(view) = self.object(oid)? { Some(view) } else { None }
    }

    pub fn sequence(&self, oid: Oid) -> Option<&Arc<Sequence>> {
        if let Object::Sequence(sequence) = self.object(oid)? { Some(sequence) } else { None }
    }

    pub fn relation(&self, oid: Oid) -> Option<Relation<'_>> {
        match self.object(oid) {
            Some(Object::Table(table)) => Some(Relation::Table(table)),
            Some(Object::View(view)) => Some(Relation::View(view)),
            Some(Object::Sequence(sequence)) => Some(Relation::Sequence(sequence)),
            Some(Object::Database(_) | Object::Schema(_) | Object::Role(_)) => None,
            None => {
                let table = self.table_of(oid)?;
                let key = table.primary_key.as_ref().filter(|key| key.oid == oid);
                let index = table.index(oid).map(|index| Relation::Index(table, index));
                index.or(key.map(|_| Relation::PrimaryKey(table)))
            }
        }
    }

    /// The table of a column, an index or a constraint.
    pub fn table_of(&self, member: Oid) -> Option<&Arc<Table>> {
        self.table(*self.0.member_tables.get(&member)?)
    }

    pub fn find_database(&self, name: &str) -> Option<&Arc<Database>> {
        self.database(self.find(ROOT, name)?)
    }

    pub fn find_schema(&self, database: Oid, name: &str) -> Option<&Arc<Schema>> {
        self.schema(self.find(database, name)?)
    }

    pub fn find_relation(&self, schema: Oid, name: &str) -> Option<Relation<'_>> {
        self.relation(self.find(schema, name)?)
    }

    /// In the order of their names, as for the other listings.
    pub fn databases(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.children(ROOT).filter_map(|oid| self.database(oid))
    }

    pub fn schemas(&self, database: Oid) -> impl Iterator<Item = &Arc<Schema>> {
        self.children(database).filter_map(|oid| self.schema(oid))
    }

    pub fn relations(&self, schema: Oid) -> impl Iterator<Item = Relation<'_>> {
        self.children(schema).filter_map(|oid| self.relation(oid))
    }

    /// The other objects that need this one, oldest first: those inside it, those whose stored SQL
    /// names it, tables with a foreign key to it, and sequences that it owns. For a role, they are
    /// those whose owner, grants or memberships name it.
    pub fn dependents(&self, oid: Oid) -> impl Iterator<Item = &Object> {
        let pairs = self.0.dependents.range((oid, Oid(0))..=(oid, Oid(u32::MAX)));
        pairs.filter_map(|&(_, dependent)| self.object(dependent))
    }

    /// The foreign keys whose parent is this table, each with its own table.
    pub fn foreign_keys_to(&self, parent: Oid) -> impl Iterator<Item = (&Arc<Table>, &ForeignKey)> {
        let others = self.dependents(parent).filter_map(|object| self.table(object.oid()));
        self.table(parent).into_iter().chain(others).flat_map(move |table| {
            let keys = table.foreign_keys.iter().filter(move |key| key.parent == parent);
            keys.map(move |key| (table, key))
        })
    }

    /// This catalog with an object added or replaced. Nothing is checked or stored.
    #[must_use]
    pub fn with(mut self, object: impl Into<Object>) -> Self {
        let object = object.into();
        self.set(object.oid(), Some(object));
        self
    }

    pub(crate) fn has_ttls(&self) -> bool {
        !self.0.ttls.is_empty()
    }

    pub(crate) fn ttl_of(&self, storage: StorageId) -> Option<u32> {
        self.0.ttls.get(&storage).copied()
    }

    pub(crate) fn find(&self, parent: Oid, name: &str) -> Option<Oid> {
        self.0.names.get(&parent)?.get(name).copied()
    }

    fn children(&self, parent: Oid) -> impl Iterator<Item = Oid> {
        self.0.names.get(&parent).into_iter().flat_map(|names| names.values().copied())
    }

    /// Adds, replaces or removes an object. A set of changes gives the same result in any order.
    pub(crate) fn set(&mut self, oid: Oid, object: Option<Object>) {
        static LAST_VERSION: AtomicU64 = AtomicU64::new(0);
        let content = Arc::make_mut(&mut self.0);
        content.version = LAST_VERSION.fetch_add(1, Ordering::Relaxed) + 1;
        if let Some(old) = content.objects.remove(&oid) {
            content.unlist(&old);
        }
        if let Some(object) = object {
            content.list(&object);
            content.objects.insert(oid, object);
        }
    }
}

impl Content {
    fn list(&mut self, object: &Object) {
        let names = self.names.entry(object.parent()).or_default();
        for (name, oid) in object.names() {
            names.insert(name.into(), oid);
        }
        self.member_tables.extend(object.members().into_iter().map(|oid| (oid, object.oid())));
        self.dependents.extend(object.references().into_iter().map(|oid| (oid, object.oid())));
        if let Object::Table(table) = object
            && let Some(ttl) = table.retention.ttl
        {
            self.ttls.extend(table.storages().into_iter().map(|storage| (storage, ttl)));
        }
    }

    fn unlist(&mut self, object: &Object) {
        for (name, oid) in object.names() {
            // Another object may have taken the name already.
            if let Some(names) = self.names.get_mut(&object.parent())
                && names.get(name) == Some(&oid)
            {
                names.remove(name);
            }
        }
        if let Object::Table(table) = object {
            table.storages().iter().for_each(|storage| _ = self.ttls.remove(storage));
        }
        for oid in object.members() {
            self.member_tables.remove(&oid);
        }
        for oid in object.references() {
            self.dependents.remove(&(oid, object.oid()));
        }
    }
}
