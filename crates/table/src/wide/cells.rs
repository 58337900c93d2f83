//! A table as HBase would show it: rows of cells, declared and dynamic alike, for filters to run on.
//!
//! Key columns and NULLs are not cells. The declared cells of one version of a row share that
//! version. A row is fetched only once its cells are asked for, and its dynamic cells only as far as
//! they are.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use bennu_filters::{Cell, Rows};
use bennu_kv::{Direction, Reader, RowRef, SpaceId, Span, StoredRow};
use bennu_types::{Result, SqlError};

use super::{
    CELLS, Marks, VALUE, beside,
    dynamic::{cell_key, split_name},
    expiry::system_time,
    history::versions,
    keys::Keys,
};
use crate::{Field, Layout, RowKey, Table, error::FromStore};

/// Runs a read to its end on the caller's thread, unless the statement is cancelled.
pub trait Waiter {
    fn wait<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T>;
}

#[derive(Clone, Debug)]
pub struct CellRequest {
    /// Of keys as they are shown: sorted, disjoint and rising.
    pub spans: Vec<Span>,
    pub is_reverse: bool,
    /// The most versions of a row or a dynamic cell, among those within `times`.
    pub versions: usize,
    /// In microseconds since 1970.
    pub times: Option<Range<u64>>,
}

pub struct CellRows<W> {
    waiter: W,
    source: Source,
}

struct Source {
    reader: Arc<dyn Reader>,
    layout: Arc<Layout>,
    /// The family, the qualifier and the cell of each declared column, in their order as bytes.
    declared: Vec<(Vec<u8>, Vec<u8>, crate::Cell)>,
    request: CellRequest,
    table: Arc<Table>,
    /// What an uncommitted version is shown as.
    now: u64,
    direction: Direction,
    /// Of stored keys.
    spans: Vec<Span>,
    waiting: VecDeque<SpaceId>,
    /// One region at a time, or all salt buckets.
    open: Vec<(SpaceId, Keys)>,
    row: Option<RowKey>,
    /// The current row's versions, once they have been read.
    loaded: Option<Vec<StoredRow>>,
    examined: u64,
}

impl<W> CellRows<W> {
    pub fn new(
        table: &Arc<Table>,
        reader: Arc<dyn Reader>,
        request: CellRequest,
        waiter: W,
    ) -> Self {
        let layout = Layout::of_table(table);
        let columns = table.visible_columns().iter().enumerate();
        let declared = columns.filter(|(_, column)| !table.is_in_key(column));
        let declared = declared.filter_map(|(position, column)| {
            let cell = layout.cell_filter(Field::Column(position))?.clone();
            Some((table.family_of(column).into(), table.qualifier_of(column).into(), cell))
        });
        let mut declared: Vec<(Vec<u8>, Vec<u8>, _)> = declared.collect();
        declared.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        let is_reverse = request.is_reverse != layout.shows_keys_reversed();
        let spans = stored_spans(&layout, &request.spans);
        let mut waiting: Vec<_> = layout.regions_for(&spans);
        if is_reverse {
            waiting.reverse();
        }
        let source = Source {
            waiting: waiting.into_iter().map(|region| layout.space(region)).collect(),
            reader,
            layout,
            declared,
            request,
            table: table.clone(),
            now: system_time() as u64,
            direction: if is_reverse { Direction::Reverse } else { Direction::Forward },
            spans,
            open: Vec::new(),
            row: None,
            loaded: None,
            examined: 0,
        };
        Self { waiter, source }
    }

    /// How many rows and dynamic cells it has come to.
    pub fn examined(&self) -> u64 {
        self.source.examined
    }

    /// About how many rows its spans hold.
    pub fn estimate(&self) -> u64 {
        let Source { reader, waiting, spans, .. } = &self.source;
        waiting.iter().map(|&space| reader.estimate(space, spans)).sum()
    }
}

fn stored_spans(layout: &Layout, shown: &[Span]) -> Vec<Span> {
    let spans = shown.iter().filter(|span| !span.is_empty());
    let mut spans: Vec<_> = spans.map(|span| layout.stored_span(span)).collect();
    if layout.shows_keys_reversed() {
        spans.reverse();
    }
    spans
}

impl<W: Waiter> Rows for CellRows<W> {
    type Error = SqlError;

    fn next_row(&mut self, seek: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        self.waiter.wait(self.source.next_row(seek))
    }

    fn cells(&mut self, family: &[u8], qualifier: &[u8], columns: usize) -> Result<Vec<Cell>> {
        self.waiter.wait(self.source.cells(family, qualifier, columns))
    }
}

impl Source {
    async fn next_row(&mut self, seek: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        if let Some(target) = seek {
            self.seek(target).await?;
        }
        (self.row, self.loaded) = (None, None);
        loop {
            for (_, keys) in &mut self.open {
                keys.peek().await.or_sql()?;
            }
            self.open.retain(|(_, keys)| keys.head().is_some());
            let by_key = |a: &&mut (_, Keys), b: &&mut (_, Keys)| a.1.head().cmp(&b.1.head());
            let first = match self.direction {
                Direction::Forward => self.open.iter_mut().min_by(by_key),
                Direction::Reverse => self.open.iter_mut().max_by(by_key),
            };
            if let Some((space, keys)) = first
                && let Some(bytes) = keys.next().await.or_sql()?
            {
                keys.warm(&*self.reader).await.or_sql()?;
                let shown = self.layout.shown_key(&bytes)?;
                self.row = Some(RowKey { space: *space, bytes });
                self.examined += 1;
                return Ok(Some(shown));
            }
            if self.waiting.is_empty() {
                return Ok(None);
            }
            let count = if self.layout.regions_are_ordered() { 1 } else { self.waiting.len() };
            let spaces: Vec<_> = self.waiting.drain(..count).collect();
            self.open = spaces.into_iter().map(|space| (space, self.keys_of(space))).collect();
        }
    }

    fn keys_of(&self, space: SpaceId) -> Keys {
        Keys::new(&*self.reader, space, self.spans.clone(), self.direction, None)
    }

    /// Leaves out the keys that are shown as less than `target`.
    async fn seek(&mut self, target: &[u8]) -> Result<()> {
        let shown = &mut self.request.spans;
        shown.drain(..shown.partition_point(|span| span.ends_before(target)));
        if let Some(first) = shown.first_mut().filter(|first| *first.start < *target) {
            first.start = target.to_vec();
        }
        self.spans = stored_spans(&self.layout, shown);
        for place in 0..self.open.len() {
            let (space, keys) = &mut self.open[place];
            let (space, head) = (*space, keys.peek().await.or_sql()?);
            if head.is_some_and(|head| !Span::any_contains(&self.spans, head)) {
                self.open[place].1 = self.keys_of(space);
            }
        }
        Ok(())
    }

    /// As many as may be wanted, newest first.
    async fn versions(&self, space: SpaceId, key: &[u8]) -> Result<Vec<StoredRow>> {
        let wanted = if self.request.times.is_some() { usize::MAX } else { self.request.versions };
        let count = wanted.min(self.table.most_versions() as usize);
        versions(&*self.reader, space, key, count).await.or_sql()
    }

    /// Adds the cells of one column, of which `value` finds the value in each version.
    fn add_column<'a>(
        &self,
        (family, qualifier): (&[u8], &[u8]),
        versions: &'a [StoredRow],
        value: impl Fn(RowRef<'a>) -> Option<&'a [u8]>,
        cells: &mut Vec<Cell>,
    ) {
        let kept = self.table.versions_of(&String::from_utf8_lossy(family)) as usize;
        let dated = versions.iter().take(kept).map(|stored| match stored.version {
            StoredRow::UNCOMMITTED => (self.now, stored.row.as_ref()),
            version => (version.0, stored.row.as_ref()),
        });
        let is_wanted =
            |it: &(u64, _)| self.request.times.as_ref().is_none_or(|times| times.contains(&it.0));
        for (version, row) in dated.filter(is_wanted).take(self.request.versions) {
            let (family, qualifier) = (family.to_vec(), qualifier.to_vec());
            cells.extend(value(row).map(|value| Cell {
                family,
                qualifier,
                version,
                value: value.to_vec(),
            }));
        }
    }

    async fn cells(
        &mut self,
        family: &[u8],
        qualifier: &[u8],
        columns: usize,
    ) -> Result<Vec<Cell>> {
        let Some(row) = &self.row else { return Ok(Vec::new()) };
        if self.loaded.is_none() {
            self.loaded = Some(self.versions(row.space, &row.bytes).await?);
        }
        let own = self.loaded.as_deref().unwrap_or_default();
        let has_cells = own.first().is_some_and(|newest| Marks::of(newest).has_cells);
        let first = self.declared.partition_point(|it| (&*it.0, &*it.1) < (family, qualifier));
        let mut declared = self.declared[first..].iter().peekable();
        let space = beside(row.space, CELLS);
        let mut dynamic = has_cells.then(|| {
            let start = cell_key(&row.bytes, family, qualifier);
            Keys::rising(&*self.reader, space, Span { start, end: Span::after_prefix(&row.bytes) })
        });
        let (mut cells, mut found) = (Vec::new(), 0);
        while found < columns {
            let key = match &mut dynamic {
                Some(keys) => keys.peek().await.or_sql()?,
                None => None,
            };
            let name = key.map(|key| split_name(&key[row.bytes.len()..])).transpose()?;
            let comes_first = |(family, qualifier, _): &&(Vec<u8>, Vec<u8>, _)| {
                name.as_ref().is_none_or(|name| (family, qualifier) < (&name.0, &name.1))
            };
            let before = cells.len();
            if let Some((family, qualifier, cell)) = declared.next_if(comes_first) {
                self.add_column((family, qualifier), own, |row| cell.stored_in(row), &mut cells);
            } else if let (Some((family, qualifier)), Some(keys)) = (name, &mut dynamic) {
                let key = keys.next().await.or_sql()?.unwrap_or_default();
                keys.warm(&*self.reader).await.or_sql()?;
                self.examined += 1;
                let versions = self.versions(space, &key).await?;
                self.add_column((&family, &qualifier), &versions, |row| row.get(VALUE), &mut cells);
            } else {
                break;
            }
            found += usize::from(cells.len() > before);
        }
        Ok(cells)
    }
}
