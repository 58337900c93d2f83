//! Where the values of a row or an index entry are, in its key and its cells.
//!
//! Invariants:
//! - A key is its parts back to back, so no key is a prefix of another. Region and salt are in the
//!   [`SpaceId`], never in the key, so the same spans serve every region.
//! - A value is in a cell unless the key holds it and its key form loses nothing.
//! - An absent cell is NULL, except in a column that was added with a default: there it is that
//!   default, and NULL is a marker cell of its own.

mod decoder;
mod regions;
mod row_keys;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use bennu_kv::{ColumnId, Filter, RowBuilder, RowRef, SpaceId, Span};
use bennu_types::{KeyPart, Type, Value};

pub use decoder::Decoder;
use regions::Placement;
pub use row_keys::{RowKey, RowKeys};

use crate::{ColumnNumber, Index, IndexKind, PartSource, Table, catalog::LAST_WRITE};

/// The qualifiers of index expressions begin above those of every column.
const FIRST_EXPRESSION_QUALIFIER: u32 = 1 << 17;

/// A value that a layout may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// By position in [`Table::columns`].
    Column(usize),
    /// By position in [`Index::parts`].
    Expression(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyField {
    pub part: KeyPart,
    pub field: Field,
}

/// The stored shape of a table's rows or of an index's entries.
#[derive(Debug)]
pub struct Layout {
    placement: Placement,
    key: Vec<KeyField>,
    /// What a unique index appends to a key that has a NULL, to tell such entries apart.
    after_null: Vec<KeyField>,
    /// In the order of their ids.
    cells: Vec<Cell>,
    /// For an index, the layout of its table.
    rows: Option<Arc<Layout>>,
}

/// A value that is kept in a cell, where the store's filters can test it.
#[derive(Clone, Debug)]
pub struct Cell {
    field: Field,
    ty: Type,
    id: ColumnId,
    backfill: Option<Vec<u8>>,
}

impl Layout {
    pub fn of_table(table: &Table) -> Arc<Self> {
        table.layouts().rows.clone()
    }

    /// # Panics
    /// If the index is not one of the table's.
    pub fn of_index(table: &Table, index: &Index) -> Arc<Self> {
        let position = table.indexes.iter().position(|own| own.oid == index.oid);
        table.layouts().indexes[position.expect("the index belongs to the table")].clone()
    }

    /// The parts that every key begins with. For an index these are its own parts and then, unless
    /// it is unique, the rest of the table's key. Values for all of them, none NULL, are one whole
    /// key, which a get can fetch.
    pub fn key(&self) -> &[KeyField] {
        &self.key
    }

    /// Whether the field can be read without going to the table.
    pub fn yields(&self, field: Field) -> bool {
        self.cell_filter(field).is_some() || self.key.iter().any(|key| key.field == field)
    }

    /// Makes filters on the field, if it is in a cell.
    pub fn cell_filter(&self, field: Field) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.field == field)
    }

    /// The positions of the columns that it holds, perhaps more than once.
    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> {
        let in_key = self.key.iter().map(|key| key.field);
        in_key.chain(self.cells.iter().map(|cell| cell.field)).filter_map(|field| match field {
            Field::Column(position) => Some(position),
            Field::Expression(_) => None,
        })
    }

    /// The position of the column that is kept in a cell.
    pub(crate) fn column_in(&self, id: ColumnId) -> Option<usize> {
        match self.cells[self.cells.binary_search_by_key(&id, |cell| cell.id).ok()?].field {
            Field::Column(position) => Some(position),
            Field::Expression(_) => None,
        }
    }

    pub(crate) fn cell_ids(&self) -> Vec<ColumnId> {
        self.cells.iter().map(|cell| cell.id).collect()
    }

    /// Appends the key of a row, given the values of the index's expressions.
    /// Returns whether a part is NULL.
    #[inline]
    pub(crate) fn encode_key(&self, row: &[Value], computed: &[Value], out: &mut Vec<u8>) -> bool {
        let mut has_null = false;
        for key in &self.key {
            let value = key.field.of(row, computed);
            has_null |= value.is_null();
            key.part.encode(value, out);
        }
        if has_null {
            for key in &self.after_null {
                key.part.encode(key.field.of(row, computed), out);
            }
        }
        has_null
    }

    #[inline]
    pub(crate) fn encode_cells(
        &self,
        row: &[Value],
        computed: &[Value],
        scratch: &mut Vec<u8>,
        out: &mut RowBuilder,
    ) {
        out.clear();
        for cell in &self.cells {
            let value = cell.field.of(row, computed);
            if !value.is_null() {
                scratch.clear();
                cell.ty.encode_stored(value, scratch);
                out.push(cell.id, scratch);
            } else if cell.backfill.is_some() {
                out.push(cell.null_marker(), &[]);
            }
        }
    }

    /// The space of a row or an entry. `row_region` matters only to a local index.
    #[inline]
    pub(crate) fn space_for(&self, key: &[u8], row_region: u16) -> SpaceId {
        self.space_of(key).unwrap_or_else(|| self.space(row_region))
    }

    fn for_rows(table: &Table) -> Self {
        let key: Vec<_> = table
            .key
            .iter()
            .map(|key| {
                let position = position(table, key.column);
                let part =
                    KeyPart { ty: table.columns[position].ty, order: key.order, nulls: None };
                KeyField { part, field: Field::Column(position) }
            })
            .collect();
        let cells = table.columns.iter().enumerate().map(|(position, column)| Cell {
            backfill: column.backfill.clone(),
            ..Cell::of_column(table, position)
        });
        let cells = cells_beside(&key, cells);
        Self {
            placement: Placement::of_rows(table),
            key,
            after_null: Vec::new(),
            cells,
            rows: None,
        }
    }

    fn for_entries(table: &Table, index: &Index, rows: &Arc<Self>) -> Self {
        let (mut key, mut cells) = (Vec::new(), Vec::new());
        for (place, part) in index.parts.iter().enumerate() {
            let cell = match part.source {
                PartSource::Column(number) => Cell::of_column(table, position(table, number)),
                PartSource::Expression { ty, .. } => {
                    let qualifier = FIRST_EXPRESSION_QUALIFIER + place as u32;
                    Cell::new(Field::Expression(place), ty, qualifier)
                }
            };
            // Even a NOT NULL column gets a NULL marker, so DROP NOT NULL rewrites nothing.
            let part = KeyPart { ty: cell.ty, order: part.order, nulls: Some(part.nulls) };
            key.push(KeyField { part, field: cell.field });
            cells.push(cell);
        }
        let is_missing = |part: &&KeyField| key.iter().all(|own| own.field != part.field);
        let mut rest_of_key: Vec<_> = rows.key.iter().filter(is_missing).copied().collect();
        if !index.unique {
            key.append(&mut rest_of_key);
        } else if index.nulls_not_distinct {
            rest_of_key.clear();
        }
        let carried = table.key.iter().map(|key| key.column).chain(index.include.iter().copied());
        let carried = carried.chain(table.retention.ttl.map(|_| LAST_WRITE));
        cells.extend(carried.map(|number| Cell::of_column(table, position(table, number))));
        let placement = match index.kind {
            IndexKind::Global => Placement::of_global(index),
            IndexKind::Local => rows.placement.beside(index),
        };
        let cells = cells_beside(&key, cells);
        Self { placement, key, after_null: rest_of_key, cells, rows: Some(rows.clone()) }
    }
}

/// Those of `cells` that the key does not make needless, each once and in order.
fn cells_beside(key: &[KeyField], cells: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
    let is_needed =
        |cell: &Cell| !cell.ty.key_is_lossless() || key.iter().all(|key| key.field != cell.field);
    let mut cells: Vec<_> = cells.into_iter().filter(is_needed).collect();
    cells.sort_by_key(|cell| cell.id);
    cells.dedup_by_key(|cell| cell.id);
    cells
}

/// The position of a column that a definition in the catalog refers to.
pub(crate) fn position(table: &Table, number: ColumnNumber) -> usize {
    table.position(number).expect("a stored definition refers only to live columns")
}

impl Field {
    #[inline]
    pub(crate) fn of<'a>(self, row: &'a [Value], computed: &'a [Value]) -> &'a Value {
        match self {
            Self::Column(position) => &row[position],
            Self::Expression(place) => &computed[place],
        }
    }
}

impl Cell {
    fn new(field: Field, ty: Type, qualifier: u32) -> Self {
        Self { field, ty, id: ColumnId { family: 0, qualifier }, backfill: None }
    }

    fn of_column(table: &Table, position: usize) -> Self {
        let column = &table.columns[position];
        let id = ColumnId { family: column.family, qualifier: u32::from(column.number) * 2 };
        Self { field: Field::Column(position), ty: column.ty, id, backfill: None }
    }

    /// The stored form of its value in a row, unless that is NULL.
    pub(crate) fn stored_in<'a>(&'a self, row: RowRef<'a>) -> Option<&'a [u8]> {
        let is_older_than_column = |_: &&[u8]| row.get(self.null_marker()).is_none();
        row.get(self.id).or_else(|| self.backfill.as_deref().filter(is_older_than_column))
    }

    fn null_marker(&self) -> ColumnId {
        ColumnId { qualifier: self.id.qualifier + 1, ..self.id }
    }

    /// The value's stored form lies in one of the spans, which are sorted and disjoint.
    pub fn within(&self, spans: Vec<Span>) -> Filter {
        let old_rows_pass =
            self.backfill.as_ref().is_some_and(|value| Span::any_contains(&spans, value));
        let within = Filter::Within(self.id, spans);
        if !old_rows_pass {
            return within;
        }
        let is_old = vec![Filter::Absent(self.id), Filter::Absent(self.null_marker())];
        Filter::Or(vec![within, Filter::And(is_old)])
    }

    pub fn is_null(&self) -> Filter {
        match self.backfill {
            None => Filter::Absent(self.id),
            Some(_) => Filter::present(self.null_marker()),
        }
    }

    pub fn is_not_null(&self) -> Filter {
        match self.backfill {
            None => Filter::present(self.id),
            Some(_) => Filter::Absent(self.null_marker()),
        }
    }
}

/// The layouts of a table and of each of its indexes.
pub(crate) struct Layouts {
    pub rows: Arc<Layout>,
    pub indexes: Vec<Arc<Layout>>,
    pub whole_row: Decoder,
}

/// Layouts, worked out on first use. A clone starts empty, since it is made to be edited.
#[derive(Default)]
pub(crate) struct LayoutCache(OnceLock<Layouts>);

impl Table {
    pub(crate) fn layouts(&self) -> &Layouts {
        self.layouts.0.get_or_init(|| {
            let rows = Arc::new(Layout::for_rows(self));
            let entries = |index| Arc::new(Layout::for_entries(self, index, &rows));
            let fields: Vec<_> = (0..self.columns.len()).map(Field::Column).collect();
            let indexes = self.indexes.iter().map(entries).collect();
            Layouts { whole_row: rows.decoder(&fields), indexes, rows }
        })
    }
}

impl Clone for LayoutCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for LayoutCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for LayoutCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
