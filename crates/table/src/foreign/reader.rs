//! A foreign table behind the store's [`Reader`], for one statement.
//!
//! Unlike a store's readers it has no snapshot, and its estimates are only guesses.

use std::{collections::VecDeque, fmt, sync::Arc};

use async_trait::async_trait;
use bennu_kv::{
    Batch, Cursor, Direction, Error, Filter, Mapped, MappedPage, MappedRead, Projection, Reader,
    Result, RowBuilder, Scan, SpaceId, Span, Store, StoredRow, Version,
};
use bennu_types::SqlError;
use tokio::sync::OnceCell;

use super::{
    KeyOrder,
    order::Stretch,
    reading::{Key, Reading},
};
use crate::{Layout, Table};

/// The rows that are assumed of the table, of a range with one end, of one with two, and of one
/// value of the leading key columns.
const TABLE_ROWS: u64 = 100_000;
const OPEN_RANGE_ROWS: u64 = 30_000;
const RANGE_ROWS: u64 = 1000;
const PREFIX_ROWS: u64 = 20;

#[derive(Clone)]
pub struct ForeignReader(Arc<Source>);

struct Source {
    mapped: Arc<dyn Mapped>,
    table: Arc<Table>,
    name: String,
    order: KeyOrder,
    checked: OnceCell<()>,
}

impl ForeignReader {
    /// About how many rows share one value of the leading key columns.
    pub const ROWS_PER_VALUE: f64 = PREFIX_ROWS as f64;

    pub fn new(table: &Arc<Table>, store: &dyn Store) -> bennu_types::Result<Self> {
        let (Some(mapped), Some(name)) = (store.mapped(), table.foreign_name.clone()) else {
            return Err(SqlError::unsupported("a foreign table on the embedded store")
                .with_hint("Foreign tables are read from the HBase cluster that --store names."));
        };
        let (order, checked) = (KeyOrder::of(table), OnceCell::new());
        Ok(Self(Arc::new(Source { mapped, table: table.clone(), name, order, checked })))
    }

    /// Fails unless the table and the families of its columns exist.
    pub async fn check(&self) -> Result<()> {
        let Source { mapped, table, name, checked, .. } = &*self.0;
        let check = || async { mapped.check(name, &table.families_in_use()).await };
        checked.get_or_try_init(check).await.copied()
    }

    /// A read of whole rows would show a family that has been dropped as NULLs.
    async fn checking<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let (checked, read) = futures::join!(self.check(), read);
        checked.and(read)
    }

    /// Some rows of a range of foreign keys.
    pub(super) async fn page(
        &self,
        range: &Span,
        direction: Direction,
        max_rows: usize,
        read: &MappedRead,
    ) -> Result<MappedPage> {
        self.checking(self.0.mapped.scan(&self.0.name, range, direction, max_rows, read)).await
    }

    /// Rising keys that cut `span` into at most `parts` pieces, each of whole regions.
    pub async fn region_cuts(&self, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        let starts = self.0.mapped.region_starts(&self.0.name).await;
        let cuts = starts.iter().map(|start| self.0.order.bound_near(start));
        let mut cuts: Vec<_> = cuts.filter(|cut| *cut > span.start && span.contains(cut)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let regions = (cuts.len() + 1).div_ceil(parts.max(1));
        cuts.into_iter().skip(regions - 1).step_by(regions).collect()
    }

    pub fn guess_rows(spans: &[Span]) -> u64 {
        let guess = |Span { start, end }: &Span| match (start.is_empty(), end) {
            (true, None) => TABLE_ROWS,
            (true, _) | (_, None) => OPEN_RANGE_ROWS,
            _ if *end == Span::after_prefix(start) || *end == Some(Span::after(start)) => {
                PREFIX_ROWS
            }
            _ => RANGE_ROWS,
        };
        spans.iter().map(guess).sum::<u64>().min(TABLE_ROWS)
    }
}

impl fmt::Debug for ForeignReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ForeignReader").field(&self.0.name).finish()
    }
}

#[async_trait]
impl Reader for ForeignReader {
    async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        let columns = Layout::of_table(&self.0.table).cell_ids();
        let projection = Projection { keys: false, columns };
        let (batch, _) = self.multi_get(space, &[key], &projection, None).await?;
        Ok((batch.rows > 0).then(|| {
            let mut row = RowBuilder::default();
            for (&id, cells) in projection.columns.iter().zip(&batch.columns) {
                cells.get(0).into_iter().for_each(|value| row.push(id, value));
            }
            StoredRow { version: Version::default(), row: row.finish() }
        }))
    }

    async fn multi_get(
        &self,
        _: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> Result<(Batch, Vec<u32>)> {
        let Source { mapped, table, name, order, .. } = &*self.0;
        if !table.key_is_unique() {
            let reason = format!("a key does not identify a row of \"{}\"", table.name);
            return Err(Error::Refused { reason });
        }
        let reading = Reading::new(table, Arc::new(projection.clone()), filter.cloned());
        let possible = (0..).zip(keys).filter_map(|(at, key)| Some((at, order.foreign_key(key)?)));
        let (places, foreign): (Vec<u32>, Vec<_>) = possible.unzip();
        let foreign: Vec<&[u8]> = foreign.iter().map(Vec::as_slice).collect();
        let rows = self.checking(mapped.get(name, &foreign, &reading.request)).await?;
        let (mut batch, mut hits) = (reading.batch(), Vec::new());
        for (row, (place, key)) in places.into_iter().zip(foreign).enumerate() {
            let cells = rows.cells(row);
            if !cells.is_empty() && reading.add(&reading.key(key)?, &cells, &mut batch)? {
                hits.push(place);
            }
        }
        Ok((batch, hits))
    }

    fn scan(&self, scan: Scan) -> Box<dyn Cursor> {
        let Scan { spans, projection, filter, direction, limit, .. } = scan;
        let mut cursor = ForeignCursor {
            reader: self.clone(),
            reading: Reading::new(&self.0.table, projection, filter),
            direction,
            waiting: VecDeque::new(),
            wanted: limit.unwrap_or(usize::MAX),
            examined: 0,
        };
        cursor.read_next(spans.iter().flat_map(|span| self.0.order.stretches(span)).collect());
        Box::new(cursor)
    }

    fn estimate(&self, _: SpaceId, spans: &[Span]) -> u64 {
        Self::guess_rows(spans)
    }

    /// Where the regions begin takes a request to find out: see [`Self::region_cuts`].
    fn split_points(&self, _: SpaceId, _: &Span, _: usize) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

struct ForeignCursor {
    reader: ForeignReader,
    reading: Reading,
    direction: Direction,
    /// In the scan's direction.
    waiting: VecDeque<Stretch>,
    wanted: usize,
    examined: u64,
}

impl ForeignCursor {
    /// Puts these, which rise, before all that wait.
    fn read_next(&mut self, mut stretches: Vec<Stretch>) {
        if self.direction == Direction::Forward {
            stretches.reverse();
        }
        let stretches = stretches.into_iter().filter(|stretch| !stretch.range.is_empty());
        stretches.for_each(|stretch| self.waiting.push_front(stretch));
    }

    /// Keeps the rest of a stretch for later. If that begins inside a group, the whole group is
    /// left for later too, and its prefix is returned.
    fn postpone(&mut self, mut rest: Span, grouped_by: Option<usize>) -> Option<Vec<u8>> {
        let source = self.reader.0.clone();
        let edge = match self.direction {
            Direction::Forward => &rest.start[..],
            Direction::Reverse => rest.end.as_deref().unwrap_or_default(),
        };
        let cut = grouped_by.map(|columns| (columns, source.order.width(columns)));
        let Some((columns, width)) = cut.filter(|(_, width)| edge.len() > *width) else {
            self.read_next(vec![Stretch { range: rest, grouped_by }]);
            return None;
        };
        let group = edge[..width].to_vec();
        match (self.direction, Span::after_prefix(&group)) {
            (Direction::Forward, Some(next)) => rest.start = next,
            (Direction::Forward, None) => rest.end = Some(Vec::new()),
            (Direction::Reverse, _) => rest.end = Some(group.clone()),
        }
        self.read_next(vec![Stretch { range: rest, grouped_by }]);
        self.read_next(source.order.stretches_of_group(&group, columns));
        Some(group)
    }
}

#[async_trait]
impl Cursor for ForeignCursor {
    async fn next(&mut self, max_rows: usize) -> Result<Option<Batch>> {
        let Some(Stretch { range, grouped_by }) = self.waiting.front().filter(|_| self.wanted > 0)
        else {
            return Ok(None);
        };
        // The store's filter would drop the values of a column that was declared with the wrong
        // type. The first rows come without it, so that such a mistake is an error.
        let read = if self.examined == 0 { &self.reading.request } else { &self.reading.thinned };
        let (grouped_by, max_rows) = (*grouped_by, max_rows.min(self.wanted));
        let MappedPage { rows, rest, filtered } =
            self.reader.page(range, self.direction, max_rows, read).await?;
        self.waiting.pop_front();
        let postponed = rest.and_then(|rest| self.postpone(rest, grouped_by));

        let is_due =
            |&row: &usize| postponed.as_ref().is_none_or(|it| !rows.key(row).starts_with(it));
        let keyed = (0..rows.count()).filter(is_due);
        let keyed = keyed.map(|row| Ok((self.reading.key(rows.key(row))?, row)));
        let mut keyed: Vec<(Key, usize)> = keyed.collect::<Result<_>>()?;
        match (grouped_by, self.direction) {
            (None, _) => {}
            (_, Direction::Forward) => keyed.sort_by(|a, b| a.0.own.cmp(&b.0.own)),
            (_, Direction::Reverse) => keyed.sort_by(|a, b| b.0.own.cmp(&a.0.own)),
        }
        let mut batch = self.reading.batch();
        for (key, row) in &keyed {
            self.reading.add(key, &rows.cells(*row), &mut batch)?;
        }
        self.examined += filtered + keyed.len() as u64;
        self.wanted -= batch.rows;
        Ok(Some(batch))
    }

    fn examined(&self) -> u64 {
        self.examined
    }
}
