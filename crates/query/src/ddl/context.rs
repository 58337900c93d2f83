//! What every schema change works with: lookups that lock, and the errors of failed ones.

use std::sync::Arc;

use bennu_binder::Names;
use bennu_syntax::{Name, RelationKind, Role};
use bennu_table::{
    Catalog, Column, Evaluator, Object, Oid, Relation, Rights, Table, TableLock, Tables,
    Transaction, Wait,
};
use bennu_types::{Location, Notice, Privileges, Result, SqlError, SqlState, Value};

use super::OnlineBuild;
use crate::settings::Values;

pub struct Context<'a> {
    pub transaction: &'a mut Transaction,
    pub tables: &'a Tables,
    pub session: &'a Arc<crate::context::Shared>,
    /// Its catalog is not used: the transaction's is.
    pub names: Names,
    pub evaluator: Arc<dyn Evaluator>,
    pub settings: &'a Values,
    pub notices: &'a mut Vec<Notice>,
    /// What is to be run once the transaction has committed.
    pub builds: &'a mut Vec<OnlineBuild>,
}

/// A lock, and the right without which a statement does not even wait for it. A lock alone asks for
/// ownership.
#[derive(Clone, Copy)]
pub(super) struct Demand(pub TableLock, pub Right);

#[derive(Clone, Copy)]
pub(super) enum Right {
    Ownership,
    /// Ownership of the relation or of its schema.
    Dropping,
    Privilege(Privileges),
}

impl From<TableLock> for Demand {
    fn from(lock: TableLock) -> Self {
        Self(lock, Right::Ownership)
    }
}

impl Context<'_> {
    pub(super) fn rights(&self) -> Rights<'_> {
        self.transaction.catalog().rights(self.names.role, self.names.database)
    }

    fn require_right(&self, relation: Relation, right: Right) -> Result<()> {
        let rights = self.rights();
        match right {
            Right::Dropping if rights.require_owner(relation.schema()).is_ok() => Ok(()),
            Right::Ownership | Right::Dropping => rights.require_owner(relation.oid()),
            Right::Privilege(privileges) => rights.require(holder(relation), privileges),
        }
    }

    pub(super) fn catalog(&self) -> Catalog {
        self.transaction.catalog().clone()
    }

    pub(super) fn names(&self) -> Names {
        Names { catalog: self.catalog(), ..self.names.clone() }
    }

    pub(super) fn table(&self, oid: Oid) -> Result<Arc<Table>> {
        self.transaction.catalog().table(oid).cloned().ok_or_else(vanished)
    }

    /// A copy of a table's definition, to be changed and put back.
    pub(super) fn draft(&self, oid: Oid) -> Result<Table> {
        self.table(oid).map(Arc::unwrap_or_clone)
    }

    pub(super) async fn lock(&mut self, oid: Oid, lock: TableLock) -> Result<()> {
        self.transaction.lock_table(oid, lock, Wait::Block).await
    }

    /// Locks what the name stands for once the lock is held, or the table of an index.
    pub(super) async fn find_and_lock(
        &mut self,
        name: &Name,
        demand: impl Into<Demand>,
    ) -> Result<Option<Oid>> {
        let (Demand(lock, right), mut locked) = (demand.into(), None);
        loop {
            let names = self.names();
            let found = names.find_relation(name).map_err(crate::session::without_place)?;
            found.map_or(Ok(()), |found| self.require_right(found, right))?;
            let found = found.map(|found| (found.oid(), holder(found)));
            match found {
                Some((oid, holder)) if locked != Some(oid) => {
                    self.lock(holder, lock).await?;
                    locked = Some(oid);
                }
                _ => return Ok(found.map(|(oid, _)| oid)),
            }
        }
    }

    /// As [`Self::find_and_lock`], where absence is an error, or with `if_exists` a notice.
    pub(super) async fn open(
        &mut self,
        name: &Name,
        if_exists: bool,
        demand: impl Into<Demand>,
    ) -> Result<Option<Oid>> {
        let found = self.find_and_lock(name, demand).await?;
        if found.is_none() {
            self.skip_if(if_exists, self.absent("relation", name))?;
        }
        Ok(found)
    }

    pub(super) async fn open_kind(
        &mut self,
        name: &Name,
        kind: RelationKind,
        demand: impl Into<Demand>,
    ) -> Result<Oid> {
        let oid =
            self.find_and_lock(name, demand).await?.ok_or_else(|| self.absent("relation", name))?;
        self.require_kind(oid, kind)?;
        Ok(oid)
    }

    pub(super) fn kind(&self, oid: Oid) -> Result<RelationKind> {
        self.transaction.catalog().relation(oid).map(kind_of).ok_or_else(vanished)
    }

    pub(super) fn relation_name(&self, oid: Oid) -> String {
        self.transaction
            .catalog()
            .relation(oid)
            .map_or_else(String::new, |found| found.name().to_owned())
    }

    pub(super) fn require_kind(&self, oid: Oid, kind: RelationKind) -> Result<()> {
        if self.kind(oid)? == kind {
            return Ok(());
        }
        let message = format!("\"{}\" is not {}", self.relation_name(oid), with_article(kind));
        Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message))
    }

    /// The error for a name that stands for nothing, which blames the schema if that is missing.
    pub(super) fn absent(&self, noun: &str, name: &Name) -> SqlError {
        match &name.schema {
            Some(schema) if self.find_schema(schema).is_none() => absent_schema(schema),
            _ if noun == "relation" => SqlError::new(
                SqlState::UNDEFINED_TABLE,
                format!("relation \"{name}\" does not exist"),
            ),
            _ => {
                let state = if noun == "index" {
                    SqlState::UNDEFINED_OBJECT
                } else {
                    SqlState::UNDEFINED_TABLE
                };
                SqlError::new(state, format!("{noun} \"{}\" does not exist", name.name))
            }
        }
    }

    pub(super) fn creation_schema(&self, name: &Name) -> Result<Oid> {
        if name.schema.as_deref() == Some("pg_catalog") {
            return fail(
                SqlState::INSUFFICIENT_PRIVILEGE,
                format!("permission denied to create \"{name}\""),
            );
        }
        // A role that has been dropped must not come to own anything.
        self.resolve(&Role::Current)?;
        self.names().creation_schema(name).map(|schema| schema.oid)
    }

    /// Edits the definition of an object that the statement has locked.
    pub(super) async fn edit(&mut self, oid: Oid, change: impl FnOnce(&mut Object)) -> Result<()> {
        self.transaction.lock_definition(oid).await?;
        let mut object = self.catalog().object(oid).cloned().ok_or_else(vanished)?;
        change(&mut object);
        self.transaction.put(object).await
    }

    pub(super) fn warn(&mut self, state: SqlState, message: String) {
        self.notices.push(Notice::warning(state, message));
    }

    pub(super) fn find_schema(&self, name: &str) -> Option<Oid> {
        self.transaction.catalog().find_schema(self.names.database, name).map(|schema| schema.oid)
    }

    /// Reserves a relation's name. False if it is taken and the statement says `IF NOT EXISTS`.
    pub(super) async fn claim_name(
        &mut self,
        schema: Oid,
        name: &str,
        if_not_exists: bool,
    ) -> Result<bool> {
        self.transaction.lock_name(schema, name).await?;
        let free = self.transaction.catalog().find_relation(schema, name).is_none();
        if !free {
            let taken = SqlError::new(
                SqlState::DUPLICATE_TABLE,
                format!("relation \"{name}\" already exists"),
            );
            self.skip_if(if_not_exists, taken)?;
        }
        Ok(free)
    }

    /// Raises the error or, under `IF [NOT] EXISTS`, makes a notice of it.
    pub(super) fn skip_if(&mut self, tolerated: bool, error: SqlError) -> Result<()> {
        if !tolerated {
            return Err(error);
        }
        let is_duplicate = error.message.ends_with("already exists");
        let state = if is_duplicate { error.state } else { SqlState::SUCCESSFUL_COMPLETION };
        self.notices.push(Notice::new(state, format!("{}, skipping", error.message)));
        Ok(())
    }

    /// Stores the rows again under a new definition. Columns keep their values by number, and then
    /// `adjust` is given the old row and the new.
    pub(super) async fn rewrite(
        &mut self,
        new: Table,
        adjust: impl Fn(&[Value], &mut [Value]) -> Result<()> + Send + Sync,
    ) -> Result<()> {
        let old = self.table(new.oid)?;
        let sources: Vec<_> =
            new.visible_columns().iter().map(|column| old.position(column.number)).collect();
        let convert = move |old_row: &[Value]| {
            let carried =
                |source: &Option<usize>| source.map_or(Value::Null, |at| old_row[at].clone());
            let mut row: Vec<_> = sources.iter().map(carried).collect();
            adjust(old_row, &mut row)?;
            Ok(row)
        };
        self.transaction.rewrite(new, &*self.evaluator, convert).await
    }

    pub(super) async fn validate_rows(&mut self, table: Oid) -> Result<()> {
        self.transaction.validate_rows(table, &*self.evaluator).await
    }
}

/// The object in whose definition a relation is kept, and whose lock guards it.
pub(super) fn holder(relation: Relation<'_>) -> Oid {
    match relation {
        Relation::Index(table, _) | Relation::PrimaryKey(table) => table.oid,
        other => other.oid(),
    }
}

pub(super) fn kind_of(relation: Relation<'_>) -> RelationKind {
    match relation {
        Relation::Table(table) if table.is_foreign() => RelationKind::ForeignTable,
        Relation::Table(_) => RelationKind::Table,
        Relation::View(_) => RelationKind::View,
        Relation::Sequence(_) => RelationKind::Sequence,
        Relation::Index(..) | Relation::PrimaryKey(_) => RelationKind::Index,
    }
}

pub(super) fn noun(kind: RelationKind) -> &'static str {
    match kind {
        RelationKind::Table => "table",
        RelationKind::ForeignTable => "foreign table",
        RelationKind::Index => "index",
        RelationKind::View => "view",
        RelationKind::Sequence => "sequence",
    }
}

pub(super) fn with_article(kind: RelationKind) -> String {
    format!("{} {}", if kind == RelationKind::Index { "an" } else { "a" }, noun(kind))
}

pub(super) fn fail<T>(state: SqlState, message: impl Into<String>) -> Result<T> {
    Err(SqlError::new(state, message))
}

pub(super) fn placed(error: SqlError, location: Option<Location>) -> SqlError {
    location.into_iter().fold(error, SqlError::at)
}

pub(super) fn vanished() -> SqlError {
    SqlError::new(
        SqlState::SERIALIZATION_FAILURE,
        "could not serialize access due to a concurrent drop",
    )
}

pub(super) fn absent_schema(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{name}\" does not exist"))
}

/// `name` may be `family.qualifier`.
fn find_position(table: &Table, name: &str) -> Option<usize> {
    let in_family = |(family, qualifier)| table.position_in(family, qualifier);
    table.position_of(name).or_else(|| name.split_once('.').and_then(in_family))
}

pub(super) fn find_column<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    find_position(table, name).map(|position| &table.columns[position])
}

pub(crate) fn column_position(table: &Table, name: &str) -> Result<usize> {
    find_position(table, name).ok_or_else(|| {
        if table.visible_columns().iter().any(|column| table.qualifier_of(column) == name) {
            let message = format!("column reference \"{name}\" is ambiguous");
            return SqlError::new(SqlState::AMBIGUOUS_COLUMN, message);
        }
        let message = format!("column \"{name}\" of relation \"{}\" does not exist", table.name);
        SqlError::new(SqlState::UNDEFINED_COLUMN, message)
    })
}

pub(super) fn first_repeated<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = foldhash::HashSet::default();
    names.into_iter().find(|name| !seen.insert(*name))
}
