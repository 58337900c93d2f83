//! Filling indexes, at once or beside writers, and switching them off and on.

use std::num::NonZeroU64;
use std::sync::Arc;

use bennu_syntax::{AlterIndex, Build, IndexAction, Reindex, ReindexTarget, RelationKind};
use bennu_table::{Evaluator, Index, IndexState, Oid, Relation, Role, Table, TableLock, Tables};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::context::{Demand, Right, absent_schema, fail, vanished};
use super::index::lock_for;

/// The part of a statement that runs in transactions of its own, after the statement's commit.
pub struct OnlineBuild {
    tables: Tables,
    evaluator: Arc<dyn Evaluator>,
    index: Oid,
    rows_per_second: Option<NonZeroU64>,
    in_background: bool,
}

impl OnlineBuild {
    /// Dropping the future cancels the build, unless that goes on in the background.
    pub async fn run(self) -> Result<()> {
        if self.in_background {
            self.spawn();
            return Ok(());
        }
        self.build().await
    }

    async fn build(&self) -> Result<()> {
        self.tables.build_index_online(self.index, &*self.evaluator, self.rows_per_second).await
    }

    pub fn spawn(self) {
        tokio::spawn(async move {
            if let Err(error) = self.build().await {
                tracing::warn!(index = self.index.0, %error, "a background index build failed");
            }
        });
    }
}

/// Starts again the background builds that a stop interrupted.
pub fn resume_builds(tables: &Tables, evaluator: Arc<dyn Evaluator>) {
    for index in tables.unfinished_builds() {
        let (tables, evaluator) = (tables.clone(), evaluator.clone());
        OnlineBuild { tables, evaluator, index, rows_per_second: None, in_background: true }
            .spawn();
    }
}

/// The same definition with another id, and so with no entries.
pub(super) fn emptied(index: &Index, oid: Oid, state: IndexState) -> Index {
    let mut empty = Index::new(oid, &index.name, index.parts.clone());
    (empty.kind, empty.regions, empty.state) = (index.kind, index.regions.clone(), state);
    (empty.unique, empty.nulls_not_distinct, empty.is_constraint) =
        (index.unique, index.nulls_not_distinct, index.is_constraint);
    (empty.include, empty.predicate) = (index.include.clone(), index.predicate.clone());
    empty
}

fn unfit(index: &str, problem: &str) -> SqlError {
    SqlError::new(
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("index \"{index}\" {problem}"),
    )
}

impl Context<'_> {
    pub(super) async fn fill_index(&mut self, index: Oid, build: Build) -> Result<()> {
        if build == Build::Blocking {
            return self.transaction.build_index(index, &*self.evaluator).await;
        }
        self.builds.push(OnlineBuild {
            tables: self.tables.clone(),
            evaluator: self.evaluator.clone(),
            index,
            rows_per_second: self.settings.index_build_rate.map(NonZeroU64::from),
            in_background: build == Build::Async,
        });
        Ok(())
    }

    pub(super) async fn alter_index(&mut self, statement: &AlterIndex) -> Result<()> {
        let lock = match statement.action {
            IndexAction::Rebuild(build) => lock_for(build),
            _ => TableLock::ShareRowExclusive,
        };
        let Some(oid) = self.find_index(&statement.name, statement.table.as_ref(), lock).await?
        else {
            return self.skip_if(statement.if_exists, self.absent("index", &statement.name));
        };
        match statement.action {
            IndexAction::Rebuild(build) => self.rebuild(oid, build).await,
            IndexAction::Disable => self.switch(oid, IndexState::Disabled).await,
            IndexAction::Unusable => self.switch(oid, IndexState::Unusable).await,
            IndexAction::Usable => self.switch(oid, IndexState::Ready).await,
            IndexAction::SetOptions => Ok(()),
        }
    }

    async fn switch(&mut self, oid: Oid, state: IndexState) -> Result<()> {
        let name = self.relation_name(oid);
        let enforces = || unfit(&name, "enforces a constraint and cannot be switched off");
        let Some(mut table) = self.edit_table_of(oid).await? else {
            return if state == IndexState::Ready { Ok(()) } else { Err(enforces()) };
        };
        let index = table.index_mut(oid).ok_or_else(vanished)?;
        match (index.state, state) {
            (old, IndexState::Disabled) if index.unique && old.is_whole() => return Err(enforces()),
            (_, IndexState::Disabled) => {}
            (IndexState::Disabled, _) => {
                return Err(unfit(&name, "is disabled")
                    .with_hint("ALTER INDEX ... REBUILD brings it back."));
            }
            (IndexState::Building { .. }, _) => return Err(unfit(&name, "is still being built")),
            _ => {}
        }
        index.state = state;
        self.transaction.put(table).await
    }

    /// The table of an index, to be changed. `None` for a primary key, which has no entries.
    async fn edit_table_of(&mut self, index: Oid) -> Result<Option<Table>> {
        let table = match self.catalog().relation(index).ok_or_else(vanished)? {
            Relation::Index(table, _) => table.oid,
            _ => return Ok(None),
        };
        self.transaction.lock_definition(table).await?;
        self.draft(table).map(Some)
    }

    /// Online, an index that is whole stays in use and is repaired in place.
    async fn rebuild(&mut self, mut oid: Oid, build: Build) -> Result<()> {
        let Some(mut table) = self.edit_table_of(oid).await? else { return Ok(()) };
        let index = table.index_mut(oid).ok_or_else(vanished)?;
        if build != Build::Blocking && !index.state.is_whole() {
            oid = self.transaction.new_oid();
            *index = emptied(index, oid, IndexState::Building { resumes: build == Build::Async });
            self.transaction.put(table).await?;
        }
        self.fill_index(oid, build).await
    }

    /// For upkeep of all that is in a schema or a database.
    fn require_keeper(&self, oid: Oid) -> Result<()> {
        let rights = self.rights();
        if rights.has_rights_of(Role::MAINTAIN) { Ok(()) } else { rights.require_owner(oid) }
    }

    pub(super) async fn reindex(&mut self, statement: &Reindex) -> Result<()> {
        let build = if statement.concurrently { Build::Concurrently } else { Build::Blocking };
        let (catalog, lock) = (self.catalog(), lock_for(build));
        let demand = Demand(lock, Right::Privilege(Privileges::MAINTAIN));
        let tables_in = |schema| {
            catalog
                .relations(schema)
                .filter_map(|found| catalog.table(found.oid()))
                .map(|table| table.oid)
        };
        let tables: Vec<Oid> = match &statement.target {
            ReindexTarget::Index(name) => {
                let index = self.open_kind(name, RelationKind::Index, demand).await?;
                return self.rebuild(index, build).await;
            }
            ReindexTarget::Table(name) => {
                vec![self.open_kind(name, RelationKind::Table, demand).await?]
            }
            ReindexTarget::Schema(name) => {
                let schema = self.find_schema(name).ok_or_else(|| absent_schema(name))?;
                self.require_keeper(schema)?;
                tables_in(schema).collect()
            }
            ReindexTarget::Database(Some(name))
                if catalog
                    .find_database(name)
                    .is_none_or(|named| named.oid != self.names.database) =>
            {
                return fail(
                    SqlState::FEATURE_NOT_SUPPORTED,
                    "can only reindex the currently open database",
                );
            }
            ReindexTarget::Database(_) => {
                self.require_keeper(self.names.database)?;
                catalog
                    .schemas(self.names.database)
                    .flat_map(|schema| tables_in(schema.oid))
                    .collect()
            }
        };
        for table in tables {
            self.lock(table, lock).await?;
            let Ok(table) = self.table(table) else { continue };
            for index in &table.indexes {
                self.rebuild(index.oid, build).await?;
            }
        }
        Ok(())
    }
}
