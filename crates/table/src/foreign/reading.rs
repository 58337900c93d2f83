//! One read of a foreign table: what to ask for, and how its rows become a batch.
//!
//! Every key that comes is checked. A cell is checked if the filter tests it, or if it is wanted of
//! a row that passes.

use std::sync::Arc;

use bennu_kv::{
    Batch, ColumnId, Error, Filter, MappedCell, MappedColumn, MappedFilter, MappedRead,
    MappingFault, Projection, Result, RowBuilder, Span,
};
use bennu_types::{Type, Value, quote_identifier};
use smallvec::SmallVec;

use super::{Form, KeyOrder, form, shown_bytes};
use crate::{Layout, Table};

/// Past this many ranges of one column, the store is asked only whether the cell is there.
const MAX_PUSHED_RANGES: usize = 64;

pub(super) struct Reading {
    table: Arc<Table>,
    layout: Arc<Layout>,
    projection: Arc<Projection>,
    filter: Option<Filter>,
    /// One for each column of the projection.
    outputs: Vec<Source>,
    /// The columns of the filter, in the order of their ids.
    tested: Vec<Source>,
    /// Brings every row that can pass the filter.
    pub request: MappedRead,
    /// The same, with as much of the filter as the store can apply.
    pub thinned: MappedRead,
}

/// Where one of our cells comes from.
struct Source {
    id: ColumnId,
    ty: Type,
    origin: Origin,
}

enum Origin {
    /// By its place in the key.
    Key(usize),
    Cell(MappedColumn),
}

/// A row's key in both forms, and the values in it.
pub(super) struct Key<'a> {
    foreign: &'a [u8],
    pub own: Vec<u8>,
    values: SmallVec<[Value; 2]>,
}

fn tested_ids(filter: &Filter, ids: &mut Vec<ColumnId>) {
    match filter {
        Filter::Absent(id) | Filter::Within(id, _) => ids.push(*id),
        Filter::And(parts) | Filter::Or(parts) => parts.iter().for_each(|it| tested_ids(it, ids)),
    }
}

fn joined(
    mut parts: Vec<MappedFilter>,
    join: fn(Vec<MappedFilter>) -> MappedFilter,
) -> Option<MappedFilter> {
    if parts.len() > 1 { Some(join(parts)) } else { parts.pop() }
}

/// A filter that passes at least the same rows, and none that lacks all the cells which it names.
fn pushed(filter: &Filter, tested: &[Source]) -> Option<MappedFilter> {
    let each = |part| pushed(part, tested);
    match filter {
        Filter::Absent(_) => None,
        Filter::And(parts) => joined(parts.iter().filter_map(each).collect(), MappedFilter::And),
        Filter::Or(parts) => {
            joined(parts.iter().map(each).collect::<Option<_>>()?, MappedFilter::Or)
        }
        Filter::Within(id, spans) => {
            let source = tested.iter().find(|source| source.id == *id)?;
            let Origin::Cell(column) = &source.origin else { return None };
            let mut ranges: Vec<Span> = match Form::of(source.ty)? {
                Form::String => spans.clone(),
                Form::Float(_) | Form::Decimal => vec![Span::all()],
                form => {
                    let order = KeyOrder::new([form]);
                    let stretches = spans.iter().flat_map(|span| order.stretches(span));
                    Span::union(stretches.map(|stretch| stretch.range))
                }
            };
            if ranges.len() > MAX_PUSHED_RANGES {
                ranges = vec![Span::all()];
            }
            let within = |range| MappedFilter::Within(column.clone(), range);
            joined(ranges.into_iter().map(within).collect(), MappedFilter::Or)
        }
    }
}

impl Reading {
    pub fn new(table: &Arc<Table>, projection: Arc<Projection>, filter: Option<Filter>) -> Self {
        let layout = Layout::of_table(table);
        let source = |&id: &ColumnId| {
            let column = &table.columns[layout.column_in(id)?];
            let origin = match table.key.iter().position(|part| part.column == column.number) {
                Some(place) => Origin::Key(place),
                None => Origin::Cell(MappedColumn {
                    family: table.family_of(column).into(),
                    qualifier: table.qualifier_of(column).into(),
                }),
            };
            Some(Source { id, ty: column.ty, origin })
        };
        let mut ids = Vec::new();
        filter.iter().for_each(|filter| tested_ids(filter, &mut ids));
        ids.sort_unstable();
        ids.dedup();
        let tested: Vec<_> = ids.iter().filter_map(source).collect();
        let outputs: Vec<_> = projection.columns.iter().filter_map(source).collect();

        let untested = outputs.iter().filter(|output| !ids.contains(&output.id));
        let columns = tested.iter().chain(untested).filter_map(|source| match &source.origin {
            Origin::Cell(column) => Some(column.clone()),
            Origin::Key(_) => None,
        });
        let columns: Vec<_> = columns.collect();
        let (request, thinned) = match filter.as_ref().and_then(|filter| pushed(filter, &tested)) {
            None if columns.is_empty() => (MappedRead::Keys, MappedRead::Keys),
            // A row that has only other cells still exists, and a read of some columns would miss it.
            None => (MappedRead::Rows { versions: 1 }, MappedRead::Rows { versions: 1 }),
            filter => (
                MappedRead::Columns { columns: columns.clone(), filter: None },
                MappedRead::Columns { columns, filter },
            ),
        };
        Self { table: table.clone(), layout, projection, filter, outputs, tested, request, thinned }
    }

    pub fn batch(&self) -> Batch {
        Batch::new(&self.projection)
    }

    pub fn key<'a>(&self, foreign: &'a [u8]) -> Result<Key<'a>> {
        let (mut own, mut values, mut rest) = (Vec::new(), SmallVec::new(), foreign);
        let parts = self.layout.key();
        for (place, (key, column)) in parts.iter().zip(self.table.key_columns()).enumerate() {
            let width =
                Form::of(column.ty).and_then(Form::width).filter(|_| place + 1 < parts.len());
            let bytes;
            (bytes, rest) = rest.split_at(width.unwrap_or(usize::MAX).min(rest.len()));
            let value = form::read(column.ty, bytes).map_err(|fault| {
                let row = format!("\"{}\"", shown_bytes(foreign));
                self.unreadable(&format!("key column \"{}\"", column.name), &row, &fault)
            })?;
            key.part.encode(&value, &mut own);
            values.push(value);
        }
        Ok(Key { foreign, own, values })
    }

    /// Adds a row to the batch if it passes the filter, and says whether it did.
    pub fn add(&self, key: &Key, cells: &[MappedCell], batch: &mut Batch) -> Result<bool> {
        let mut stored = Vec::new();
        if let Some(filter) = &self.filter {
            let mut row = RowBuilder::default();
            for source in &self.tested {
                if let Some(value) = self.stored(source, key, cells, &mut stored)? {
                    row.push(source.id, value);
                }
            }
            if !filter.matches(row.row()) {
                return Ok(false);
            }
        }
        for (source, column) in self.outputs.iter().zip(&mut batch.columns) {
            column.push(self.stored(source, key, cells, &mut stored)?);
        }
        if self.projection.keys {
            batch.keys.push(Some(&key.own));
        }
        batch.rows += 1;
        Ok(true)
    }

    /// Our form of one value of a row, unless it is NULL.
    fn stored<'a>(
        &self,
        source: &Source,
        key: &Key,
        cells: &[MappedCell],
        out: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>> {
        out.clear();
        match &source.origin {
            Origin::Key(place) => source.ty.encode_stored(&key.values[*place], out),
            Origin::Cell(MappedColumn { family, qualifier }) => {
                let name = (&family[..], &qualifier[..]);
                let Ok(at) = cells.binary_search_by_key(&name, |it| (it.family, it.qualifier))
                else {
                    return Ok(None);
                };
                let value = form::read(source.ty, cells[at].value).map_err(|fault| {
                    let [family, qualifier] =
                        [family, qualifier].map(|it| String::from_utf8_lossy(it));
                    let column = format!("column \"{family}.{qualifier}\"");
                    self.unreadable(&column, &self.describe(key), &fault)
                })?;
                source.ty.encode_stored(&value, out);
            }
        }
        Ok(Some(out))
    }

    fn describe(&self, key: &Key) -> String {
        let named = self.table.key_columns().zip(&key.values);
        let named = named
            .map(|(column, it)| format!("{} = {}", quote_identifier(&column.name), it.to_sql()));
        format!("\"{}\" ({})", shown_bytes(key.foreign), named.collect::<Vec<_>>().join(", "))
    }

    #[cold]
    fn unreadable(&self, column: &str, row: &str, fault: &str) -> Error {
        let table = &self.table.name;
        let reason =
            format!("cannot read {column} of foreign table \"{table}\" in row {row}: {fault}");
        Error::Mapping { fault: MappingFault::Unreadable, reason }
    }
}
