//! The definition of a table, with its indexes and constraints.
//!
//! Definitions refer to columns by [`ColumnNumber`], which survives renames and drops. A row in
//! memory is a slice of values by position in [`Table::columns`].

use std::collections::BTreeMap;

use bennu_kv::StorageId;
use bennu_types::{NullsOrder, PhoenixType, SortOrder, Type, Value};
use serde::{Deserialize, Serialize};

use super::{Access, Comments, DEFAULT_FAMILY, Oid, Retention, StoredSql};
use crate::layout::LayoutCache;

/// PostgreSQL's `attnum`: counted from 1, and never used again after a drop.
pub type ColumnNumber = u16;

/// The number of the hidden column that keys a table without a primary key.
pub const ROW_ID: ColumnNumber = 0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    /// The live columns in the order of their numbers, then the hidden ones, the row id last.
    pub columns: Vec<Column>,
    /// The columns of the primary key, or else the row id.
    pub key: Vec<KeyColumn>,
    /// A table whose primary key was dropped must be rewritten with a row id.
    pub primary_key: Option<PrimaryKey>,
    pub regions: Regions,
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    #[serde(default)]
    pub awaited_key: AwaitedKey,
    pub access: Access,
    #[serde(default)]
    pub comments: Comments,
    /// The options that cannot change a result, kept only to be shown.
    pub inert_options: BTreeMap<String, String>,
    /// The families that keep another number of versions than the table does.
    pub family_versions: BTreeMap<String, u32>,
    /// For a foreign table, what its store calls it.
    #[serde(default)]
    pub foreign_name: Option<String>,
    /// By id.
    pub(crate) families: Vec<String>,
    pub(crate) retention: Retention,
    /// How often a new column has taken over dynamic cells, which older snapshots still hold as such.
    #[serde(default)]
    pub(crate) adoptions: u32,
    pub(crate) storage: Oid,
    pub(crate) last_column: ColumnNumber,
    /// Counts committed changes, so that a stale copy cannot be stored over a newer one.
    pub(crate) revision: u64,
    #[serde(skip)]
    pub(crate) layouts: LayoutCache,
}

/// What was said of the primary key before the table had one, as a restore does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwaitedKey {
    pub descending: Vec<ColumnNumber>,
    /// Each value is the text of an expression.
    pub split_points: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Stands for its default and for its `NOT NULL` in `pg_catalog`. Zero until DDL gives it one.
    #[serde(default)]
    pub oid: Oid,
    pub number: ColumnNumber,
    pub name: String,
    /// Its place in [`Table::families`].
    pub family: u8,
    pub ty: Type,
    /// The type of Phoenix's that it was declared as, whose range every write tests.
    pub narrowed: Option<PhoenixType>,
    pub not_null: bool,
    #[serde(default)]
    pub not_null_name: Option<String>,
    pub default: Option<StoredSql>,
    /// What every write computes it from: other columns of the row, none of them generated.
    #[serde(default)]
    pub generation: Option<StoredSql>,
    pub identity: Option<Identity>,
    pub hidden: bool,
    /// The stored form of what rows older than the column hold in it, unless that is NULL.
    pub(crate) backfill: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub sequence: Oid,
    /// GENERATED ALWAYS, as opposed to BY DEFAULT.
    pub always: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyColumn {
    pub column: ColumnNumber,
    pub order: SortOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrimaryKey {
    pub oid: Oid,
    pub name: String,
}

/// How the keys of a table or a global index are dealt to regions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Regions {
    #[default]
    Single,
    /// The rising keys at which the second and later regions begin.
    Split(Vec<Vec<u8>>),
    /// So many buckets, chosen by a hash of the whole key.
    Salted(u16),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub oid: Oid,
    pub name: String,
    pub kind: IndexKind,
    pub unique: bool,
    /// Whether a unique index counts NULLs as equal.
    pub nulls_not_distinct: bool,
    /// Whether it was declared as a UNIQUE constraint, which has the index's name.
    pub is_constraint: bool,
    pub parts: Vec<IndexPart>,
    /// The parts, by position, that were declared with an operator class other than their type's
    /// own. Every such class orders as that does, so they are kept only to be shown.
    #[serde(default)]
    pub operator_classes: Vec<(usize, String)>,
    pub include: Vec<ColumnNumber>,
    pub predicate: Option<StoredSql>,
    /// A local index has its table's regions, whatever this says.
    pub regions: Regions,
    pub state: IndexState,
    /// The storage of a global index, or the space that a local one has in each region.
    pub(crate) storage: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexKind {
    Global,
    Local,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexPart {
    pub source: PartSource,
    pub order: SortOrder,
    pub nulls: NullsOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PartSource {
    Column(ColumnNumber),
    Expression { sql: StoredSql, ty: Type },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexState {
    Ready,
    /// Kept by writers but not yet whole. With `resumes`, its build starts again after a restart.
    Building {
        resumes: bool,
    },
    /// Whole and kept, but not read.
    Unusable,
    /// Neither kept nor read, until it is rebuilt.
    Disabled,
    /// Whole and kept, but younger than the snapshot of the transaction that sees this state.
    /// It is never stored.
    NewerThanSnapshot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub oid: Oid,
    pub name: String,
    pub condition: StoredSql,
    /// False after NOT VALID: older rows may break it.
    pub validated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub oid: Oid,
    pub name: String,
    pub columns: Vec<ColumnNumber>,
    pub parent: Oid,
    /// One for each of `columns`. In some order, they are the columns of `parent_key`.
    pub parent_columns: Vec<ColumnNumber>,
    /// The parent's primary key, or a unique index of it on plain columns with no predicate.
    pub parent_key: Oid,
    pub match_full: bool,
    pub on_delete: Action,
    /// The columns that ON DELETE SET NULL or SET DEFAULT sets; none means all.
    pub on_delete_columns: Vec<ColumnNumber>,
    pub on_update: Action,
    pub deferral: Deferral,
    pub validated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deferral {
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

impl Table {
    /// A table with no columns but its row id.
    pub fn new(oid: Oid, schema: Oid, name: impl Into<String>) -> Self {
        let mut table = Self {
            oid,
            schema,
            name: name.into(),
            columns: Vec::new(),
            key: Vec::new(),
            primary_key: None,
            regions: Regions::Single,
            indexes: Vec::new(),
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            awaited_key: AwaitedKey::default(),
            access: Access::default(),
            comments: Comments::default(),
            inert_options: BTreeMap::new(),
            family_versions: BTreeMap::new(),
            foreign_name: None,
            families: vec![DEFAULT_FAMILY.to_owned()],
            retention: Retention::default(),
            adoptions: 0,
            storage: oid,
            last_column: 0,
            revision: 0,
            layouts: LayoutCache::default(),
        };
        table.drop_primary_key();
        table
    }

    /// Adds a nullable column, in which the rows stored so far will read as `backfill`.
    /// The caller keeps [`Table::columns_ever`] within PostgreSQL's limit.
    pub fn add_column(
        &mut self,
        name: impl Into<String>,
        ty: Type,
        backfill: &Value,
    ) -> &mut Column {
        self.last_column += 1;
        let mut column = Column::new(self.last_column, name.into(), ty);
        if !backfill.is_null() {
            ty.encode_stored(backfill, column.backfill.insert(Vec::new()));
        }
        let position = self.visible_columns().len();
        self.columns.insert_mut(position, column)
    }

    /// How many columns have been added, dropped ones included.
    pub fn columns_ever(&self) -> usize {
        self.last_column.into()
    }

    /// Keys the table by these columns, which become NOT NULL. Stored rows need a rewrite.
    pub fn set_primary_key(&mut self, primary_key: PrimaryKey, key: Vec<KeyColumn>) {
        self.columns.retain(|column| column.number != ROW_ID);
        for column in &mut self.columns {
            column.not_null |= key.iter().any(|part| part.column == column.number);
        }
        (self.primary_key, self.key) = (Some(primary_key), key);
    }

    /// Keys the table by a row id. Stored rows need a rewrite.
    pub fn drop_primary_key(&mut self) {
        if !self.has_row_id() {
            self.columns.push(Column::hidden(ROW_ID, "row id", Type::Int8));
        }
        self.primary_key = None;
        self.key = vec![KeyColumn { column: ROW_ID, order: SortOrder::Ascending }];
        if matches!(self.regions, Regions::Split(_)) {
            self.regions = Regions::Single;
        }
    }

    pub fn has_row_id(&self) -> bool {
        self.columns.last().is_some_and(|column| column.number == ROW_ID)
    }

    /// The columns that SQL can name. They come first, so their positions are those of a row.
    pub fn visible_columns(&self) -> &[Column] {
        let hidden = self.columns.iter().rev().take_while(|column| column.hidden).count();
        &self.columns[..self.columns.len() - hidden]
    }

    pub fn position(&self, number: ColumnNumber) -> Option<usize> {
        self.columns.iter().position(|column| column.number == number)
    }

    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.visible_columns().iter().position(|column| column.name == name)
    }

    pub fn column(&self, number: ColumnNumber) -> Option<&Column> {
        self.columns.iter().find(|column| column.number == number)
    }

    pub fn index(&self, oid: Oid) -> Option<&Index> {
        self.indexes.iter().find(|index| index.oid == oid)
    }

    /// The type of a part of one of its indexes.
    pub fn type_of(&self, part: &IndexPart) -> Type {
        match part.source {
            PartSource::Column(number) => self.column(number).map_or(Type::Unknown, |it| it.ty),
            PartSource::Expression { ty, .. } => ty,
        }
    }

    /// The unique index that PostgreSQL would have for the primary key.
    pub fn key_as_index(&self) -> Option<Index> {
        let PrimaryKey { oid, name } = self.primary_key.as_ref()?;
        let parts = self.key.iter().map(|part| IndexPart::ordered(part.column, part.order));
        Some(Index { unique: true, is_constraint: true, ..Index::new(*oid, name, parts.collect()) })
    }

    pub fn index_mut(&mut self, oid: Oid) -> Option<&mut Index> {
        self.indexes.iter_mut().find(|index| index.oid == oid)
    }

    /// The storages of its rows and of its global indexes.
    pub fn storages(&self) -> Vec<StorageId> {
        let global = self.indexes.iter().filter(|index| index.kind == IndexKind::Global);
        let ids = std::iter::once(self.storage).chain(global.map(|index| index.storage));
        ids.map(|id| StorageId(id.0.into())).collect()
    }

    /// Its defaults, generated columns, checks, index expressions and predicates.
    pub fn stored_sql(&self) -> impl Iterator<Item = &StoredSql> {
        let defaults = self.columns.iter().filter_map(Column::stored_sql);
        let checks = self.checks.iter().map(|check| &check.condition);
        defaults.chain(checks).chain(self.indexes.iter().flat_map(Index::stored_sql))
    }
}

impl Column {
    /// Its default, or what generates it.
    pub fn stored_sql(&self) -> Option<&StoredSql> {
        self.default.as_ref().or(self.generation.as_ref())
    }

    pub(super) fn hidden(number: ColumnNumber, name: &str, ty: Type) -> Self {
        Self { not_null: true, hidden: true, ..Self::new(number, name.into(), ty) }
    }

    pub(crate) fn new(number: ColumnNumber, name: String, ty: Type) -> Self {
        Self {
            oid: Oid::default(),
            number,
            name,
            family: 0,
            ty,
            narrowed: None,
            not_null: false,
            not_null_name: None,
            default: None,
            generation: None,
            identity: None,
            hidden: false,
            backfill: None,
        }
    }
}

impl Index {
    /// A plain global index that is `Ready`, as is right only for an empty table until it is built.
    pub fn new(oid: Oid, name: impl Into<String>, parts: Vec<IndexPart>) -> Self {
        Self {
            oid,
            name: name.into(),
            kind: IndexKind::Global,
            unique: false,
            nulls_not_distinct: false,
            is_constraint: false,
            parts,
            operator_classes: Vec::new(),
            include: Vec::new(),
            predicate: None,
            regions: Regions::Single,
            state: IndexState::Ready,
            storage: oid,
        }
    }

    /// Its expressions and its predicate.
    pub fn stored_sql(&self) -> impl Iterator<Item = &StoredSql> {
        let expressions = self.parts.iter().filter_map(|part| match &part.source {
            PartSource::Column(_) => None,
            PartSource::Expression { sql, .. } => Some(sql),
        });
        expressions.chain(&self.predicate)
    }

    /// Its key columns, unless a part is an expression.
    pub fn plain_columns(&self) -> Option<Vec<ColumnNumber>> {
        self.parts.iter().map(IndexPart::column).collect()
    }

    /// Every column of `table` that its definition mentions, perhaps more than once.
    pub fn columns_used(&self, table: Oid) -> impl Iterator<Item = ColumnNumber> {
        let plain = self.parts.iter().filter_map(IndexPart::column);
        let computed = self.stored_sql().flat_map(move |sql| sql.columns_used(table));
        plain.chain(self.include.iter().copied()).chain(computed)
    }
}

impl IndexPart {
    /// A column in PostgreSQL's default order.
    pub fn ascending(column: ColumnNumber) -> Self {
        Self::ordered(column, SortOrder::Ascending)
    }

    /// With NULL as the greatest value.
    pub fn ordered(column: ColumnNumber, order: SortOrder) -> Self {
        let nulls = match order {
            SortOrder::Ascending => NullsOrder::Last,
            SortOrder::Descending => NullsOrder::First,
        };
        Self { source: PartSource::Column(column), order, nulls }
    }

    pub fn column(&self) -> Option<ColumnNumber> {
        match self.source {
            PartSource::Column(number) => Some(number),
            PartSource::Expression { .. } => None,
        }
    }
}

impl IndexState {
    pub fn is_readable(self) -> bool {
        self == Self::Ready
    }

    /// Whether writes keep it up to date.
    pub fn is_kept(self) -> bool {
        self != Self::Disabled
    }

    /// Whether its newest version has an entry for every row.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Ready | Self::Unusable | Self::NewerThanSnapshot)
    }
}
