//! Looking over all databases at once, for the commands that check or copy a stopped store.

use std::sync::Arc;

use bennu_kv::{Export, SpaceId};
use bennu_table::{Catalog, IndexReport, IndexState, Isolation, Object, Oid, Owners, Relation};
use bennu_types::Result;

use crate::Instance;
use crate::context::Context;

pub struct Inspection {
    instance: Arc<Instance>,
    catalog: Catalog,
    owners: Owners,
}

impl Inspection {
    pub fn new(instance: Arc<Instance>) -> Self {
        let catalog = instance.tables.catalog();
        Self { instance, owners: Owners::of(&catalog), catalog }
    }

    pub async fn export(&self) -> Result<Box<dyn Export>> {
        self.instance.tables.export().await
    }

    /// Each with whether it should be whole. One that is disabled or being built is never read.
    pub fn indexes(&self) -> Vec<(Oid, bool)> {
        let indexes = self.catalog.objects().flat_map(|object| match object {
            Object::Table(table) => &table.indexes[..],
            _ => &[],
        });
        let is_partial =
            |state| matches!(state, IndexState::Disabled | IndexState::Building { .. });
        indexes.map(|index| (index.oid, !is_partial(index.state))).collect()
    }

    pub async fn check_index(&self, index: Oid) -> Result<IndexReport> {
        let evaluator = Context::idle(self.instance.own_session()?);
        let mut transaction = self.instance.tables.begin(Isolation::ReadCommitted);
        transaction.start_utility().await?;
        transaction.check_index(index, &evaluator).await
    }

    /// Words for what a space holds.
    pub fn content_of(&self, space: SpaceId) -> String {
        match self.owners.get(space) {
            Some(relation) => self.describe(relation),
            None if Owners::is_built_in(space) => "the catalog".into(),
            None => format!("storage {}", space.storage.0),
        }
    }

    /// Words for a table or an index, on one line whatever its name.
    pub fn describe(&self, relation: Oid) -> String {
        let (kind, name, table) = match self.catalog.relation(relation) {
            Some(Relation::Table(table)) => ("table", &table.name, table),
            Some(Relation::Index(table, index)) => ("index", &index.name, table),
            _ => return format!("relation {}", relation.0),
        };
        let Some(schema) = self.catalog.schema(table.schema) else {
            return format!("{kind} {name:?}");
        };
        let database = self.catalog.database(schema.database).map_or("", |database| &database.name);
        format!("{kind} {:?}.{name:?} of database {database:?}", schema.name)
    }
}
