//! `CREATE INDEX`.

use bennu_binder::{Purpose, bind_expression};
use bennu_syntax::{Build, CreateIndex, IndexElement, IndexKey, Name, RelationKind};
use bennu_table::{
    ColumnNumber, Index, IndexKind, IndexPart, IndexState, Oid, PartSource, Regions, Table,
    TableLock,
};
use bennu_types::{NullsOrder, Privileges, Result, SortOrder, SqlError, SqlState, Type};

use super::Context;
use super::column::check_column_type;
use super::context::{Demand, fail, find_column, holder, noun, placed};
use super::naming::relation_name;
use super::rebuild::emptied;
use crate::system::{ClassFit, class_fit};

const MAX_INDEX_COLUMNS: usize = 32;

pub(super) fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_INDEX_COLUMNS {
        return fail(
            SqlState::TOO_MANY_COLUMNS,
            format!("cannot use more than {MAX_INDEX_COLUMNS} columns in an index"),
        );
    }
    Ok(())
}

fn default_nulls(order: SortOrder) -> NullsOrder {
    match order {
        SortOrder::Ascending => NullsOrder::Last,
        SortOrder::Descending => NullsOrder::First,
    }
}

/// As in Phoenix, a global index has its table's salt unless it says otherwise.
pub fn inherited_regions(table: &Table) -> Regions {
    match table.regions {
        Regions::Salted(buckets) => Regions::Salted(buckets),
        Regions::Single | Regions::Split(_) => Regions::Single,
    }
}

pub(super) fn salted(table: &Table, buckets: Option<u16>) -> Regions {
    match buckets {
        None => inherited_regions(table),
        Some(0) => Regions::Single,
        Some(buckets) => Regions::Salted(buckets),
    }
}

pub(super) fn require_order(ty: Type) -> Result<()> {
    if ty.is_orderable() {
        return Ok(());
    }
    let message =
        format!("data type {ty} has no default operator class for access method \"btree\"");
    fail(SqlState::UNDEFINED_OBJECT, message)
}

/// The class to be kept, which is none if it is the type's own.
fn operator_class(name: Option<&String>, ty: Type) -> Result<Option<String>> {
    let Some(name) = name else { return require_order(ty).map(|()| None) };
    match class_fit(name, ty) {
        ClassFit::Own => Ok(None),
        ClassFit::Alternative => Ok(Some(name.clone())),
        ClassFit::OtherType => fail(
            SqlState::DATATYPE_MISMATCH,
            format!("operator class \"{name}\" does not accept data type {}", ty.unconstrained()),
        ),
        ClassFit::Unknown => fail(
            SqlState::UNDEFINED_OBJECT,
            format!("operator class \"{name}\" does not exist for access method \"btree\""),
        ),
    }
}

/// The lock under which an index is added or refilled.
pub(super) fn lock_for(build: Build) -> TableLock {
    match build {
        Build::Blocking => TableLock::Share,
        Build::Concurrently | Build::Async => TableLock::ShareUpdateExclusive,
    }
}

fn column_number(table: &Table, name: &str) -> Result<ColumnNumber> {
    match find_column(table, name) {
        Some(column) => Ok(column.number),
        None => fail(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist")),
    }
}

fn regions(table: &Table, statement: &CreateIndex) -> Result<Regions> {
    // A global index drops its split points, which cannot change a result.
    if statement.local && !statement.distribution.split_points.is_empty() {
        let message = "a local index has its table's regions and cannot be split";
        return fail(SqlState::INVALID_OBJECT_DEFINITION, message);
    }
    match (statement.distribution.salt_buckets, statement.local) {
        (Some(1..), true) => fail(
            SqlState::INVALID_OBJECT_DEFINITION,
            "a local index has its table's regions and cannot be salted",
        ),
        (_, true) => Ok(Regions::Single),
        (buckets, false) => Ok(salted(table, buckets)),
    }
}

/// Numbers the labels that repeat an earlier one.
pub(super) fn distinct_labels(labels: impl Iterator<Item = String>) -> Vec<String> {
    labels.fold(Vec::new(), |mut distinct, label| {
        let numbered = (1..).map(|number| format!("{label}{number}"));
        let free =
            std::iter::once(label.clone()).chain(numbered).find(|label| !distinct.contains(label));
        distinct.extend(free);
        distinct
    })
}

impl Context<'_> {
    pub(super) async fn create_index(&mut self, statement: &CreateIndex) -> Result<()> {
        let Some(oid) = self.open(&statement.table, false, lock_for(statement.build)).await? else {
            return Ok(());
        };
        let schema = self.catalog().relation(oid).map(|it| it.schema()).unwrap_or_default();
        self.rights().require(schema, Privileges::CREATE)?;
        let kind = self.kind(oid)?;
        if kind != RelationKind::Table {
            let message = format!("cannot create index on relation \"{}\"", statement.table.name);
            let plural = if kind == RelationKind::Index {
                "indexes".into()
            } else {
                format!("{}s", noun(kind))
            };
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
                .with_detail(format!("This operation is not supported for {plural}.")));
        }
        self.transaction.require_no_pending_checks(oid, "CREATE INDEX")?;
        self.transaction.lock_definition(oid).await?;
        let mut table = self.draft(oid)?;
        let mut index = self.define_index(&table, statement)?;
        // An online build that failed has left its index disabled, and may be run again as it was.
        let is_failed_twin = |old: &Index| {
            old.state == IndexState::Disabled && emptied(old, index.oid, index.state) == index
        };
        if let Some(twin) = table
            .indexes
            .iter()
            .position(is_failed_twin)
            .filter(|_| statement.build != Build::Blocking)
        {
            table.indexes.remove(twin);
        } else if !self.claim_name(table.schema, &index.name, statement.if_not_exists).await? {
            return Ok(());
        }
        if statement.build != Build::Blocking {
            index.state = IndexState::Building { resumes: statement.build == Build::Async };
        }
        let index_oid = index.oid;
        table.indexes.push(index);
        self.transaction.put(table).await?;
        self.fill_index(index_oid, statement.build).await
    }

    fn define_index(&self, table: &Table, statement: &CreateIndex) -> Result<Index> {
        if statement.unique && statement.local {
            return Err(SqlError::unsupported("a unique local index")
                .with_hint("A local index sees one region at a time. Use a global index to enforce uniqueness."));
        }
        check_width(statement.elements.len() + statement.include.len())?;
        let parts = statement.elements.iter().map(|element| self.index_part(table, element));
        let (parts, labels): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        let name = statement.name.clone().unwrap_or_else(|| {
            let labels =
                distinct_labels(labels.into_iter().chain(statement.include.iter().cloned()));
            relation_name(
                &self.catalog(),
                table,
                &labels.iter().map(String::as_str).collect::<Vec<_>>(),
                "idx",
            )
        });
        let mut index = Index::new(self.transaction.new_oid(), name, parts);
        for (position, (part, element)) in index.parts.iter().zip(&statement.elements).enumerate() {
            let class = operator_class(element.operator_class.as_ref(), table.type_of(part))?;
            index.operator_classes.extend(class.map(|class| (position, class)));
        }
        index.kind = if statement.local { IndexKind::Local } else { IndexKind::Global };
        index.unique = statement.unique;
        index.nulls_not_distinct = statement.unique && statement.nulls_not_distinct;
        index.regions = regions(table, statement)?;
        index.include = statement
            .include
            .iter()
            .map(|name| column_number(table, name))
            .collect::<Result<_>>()?;
        if let Some(predicate) = &statement.predicate {
            let bound = bind_expression(
                &self.names(),
                &predicate.ast,
                Some(table),
                Purpose::IndexPredicate,
            )?;
            index.predicate = Some(bound.stored(&predicate.text));
        }
        Ok(index)
    }

    /// A part of the key, and what it adds to the index's default name.
    fn index_part(&self, table: &Table, element: &IndexElement) -> Result<(IndexPart, String)> {
        let (source, label) = match &element.key {
            IndexKey::Column(name) => {
                // What stands before a dot may also be the table's name.
                let own = name.strip_prefix(&table.name).and_then(|rest| rest.strip_prefix('.'));
                let name = own.filter(|_| find_column(table, name).is_none()).unwrap_or(name);
                let number =
                    column_number(table, name).map_err(|error| placed(error, element.location))?;
                (
                    PartSource::Column(number),
                    table.column(number).map_or(name, |it| &it.name).to_owned(),
                )
            }
            IndexKey::Expression(expression) => {
                let bound = bind_expression(
                    &self.names(),
                    &expression.ast,
                    Some(table),
                    Purpose::IndexExpression,
                )?;
                let label =
                    if bound.name == "?column?" { "expr".into() } else { bound.name.clone() };
                check_column_type(&label, bound.ty)?;
                (
                    PartSource::Expression { sql: bound.stored(&expression.text), ty: bound.ty },
                    label,
                )
            }
        };
        let nulls = element.nulls.unwrap_or(default_nulls(element.order));
        Ok((IndexPart { source, order: element.order, nulls }, label))
    }

    /// Looks up the index of Phoenix's `i ON t`, which is in the schema of its table.
    pub(super) async fn find_index_on(
        &mut self,
        index: &Name,
        table: &Name,
        demand: impl Into<Demand>,
    ) -> Result<Option<Oid>> {
        let Some(table) = self.find_and_lock(table, demand).await? else { return Ok(None) };
        self.require_kind(table, RelationKind::Table)?;
        let (catalog, table) = (self.catalog(), self.table(table)?);
        let in_schema = index
            .schema
            .as_deref()
            .is_none_or(|schema| self.find_schema(schema) == Some(table.schema));
        let found = catalog.find_relation(table.schema, &index.name);
        Ok(found.filter(|&found| in_schema && holder(found) == table.oid).map(|found| found.oid()))
    }

    pub(super) async fn find_index(
        &mut self,
        index: &Name,
        table: Option<&Name>,
        demand: impl Into<Demand>,
    ) -> Result<Option<Oid>> {
        let found = match table {
            Some(table) => self.find_index_on(index, table, demand).await?,
            None => self.find_and_lock(index, demand).await?,
        };
        found.map(|oid| self.require_kind(oid, RelationKind::Index).map(|()| oid)).transpose()
    }
}
