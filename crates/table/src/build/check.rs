//! Comparing an index with its table, both ways, at one snapshot.

use std::sync::Arc;

use bennu_kv::{Batch, Projection, Reader, RowBuffer, SpaceId};
use bennu_types::Result;

use super::{Entries, SparseRows, index_rules, table_of};
use crate::{
    Evaluator, Oid, RowKey, TableLock, Transaction,
    bulk::Chunk,
    entries::Entry,
    error::{FromStore, concurrent_definition},
    scan::{BATCH_ROWS, Sweep},
    wide::Unexpired,
    write::Rules,
};

/// Expected entries are looked up in sorted batches of this size, so that blocks are read in order.
const LOOKUP_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IndexReport {
    /// How many entries the index holds.
    pub entries: u64,
    /// Rows whose entry is not there.
    pub missing: u64,
    /// Entries with a key that their row, if it exists, does not give.
    pub stray: u64,
    /// Entries with the right key and wrong values.
    pub stale: u64,
}

/// A row whose entry is wrong, or an entry that should not be there and the row that it names.
pub(super) struct Fault {
    pub row: Option<RowKey>,
    pub stray: Option<RowKey>,
}

impl Transaction {
    /// Checks at the newest commit, with the transaction's own writes. Writers are not held up.
    pub async fn check_index(
        &mut self,
        index: Oid,
        evaluator: &dyn Evaluator,
    ) -> Result<IndexReport> {
        let table = table_of(self.catalog(), index)?;
        self.lock_newest(table, TableLock::AccessShare).await?;
        let (snapshot, committed) = self.tables.newest().await?;
        let catalog = self.over(&committed);
        let table = catalog.table(table).cloned().ok_or_else(concurrent_definition)?;
        let stored = self.reader_at(&snapshot);
        // The statement's instant may be older than this snapshot, in which keys have changed hands.
        let now = self.tables.clock().now();
        let reader = Arc::new(Unexpired { stored, catalog: catalog.clone(), now });
        compare(reader, &index_rules(catalog, table, index, evaluator)?, |_| ()).await
    }
}

/// `rules` keep just the index.
pub(super) async fn compare(
    reader: Arc<dyn Reader>,
    rules: &Rules,
    on_fault: impl FnMut(Fault),
) -> Result<IndexReport> {
    let mut checker = Checker { reader, rules, on_fault, report: IndexReport::default() };
    let found = checker.look_up_entries().await?;
    let layout = &rules.indexers[0].layout;
    let mut sweep = Sweep::new(checker.reader.clone(), layout, &Arc::default());
    while let Some((_, batch)) = sweep.next(BATCH_ROWS).await? {
        checker.report.entries += batch.rows as u64;
    }
    // Rows have distinct entries, so if every entry was found whole, none can be stray.
    if checker.report.entries != found || checker.report.stale > 0 {
        checker.look_up_rows().await?;
    }
    Ok(checker.report)
}

struct Checker<'a, F> {
    reader: Arc<dyn Reader>,
    rules: &'a Rules,
    on_fault: F,
    report: IndexReport,
}

impl<F: FnMut(Fault)> Checker<'_, F> {
    /// Looks for each row's entry, and returns how many were there.
    async fn look_up_entries(&mut self) -> Result<u64> {
        let layout = &self.rules.indexers[0].layout;
        let mut entries = Entries::new(self.reader.clone(), self.rules.clone());
        let mut gathered: Vec<_> = layout.spaces().map(|_| RowBuffer::default()).collect();
        let mut found = 0;
        loop {
            let next = entries.next(BATCH_ROWS).await?;
            let is_last = next.is_none();
            let pieces = next.into_iter().flat_map(Chunk::into_entries);
            gathered.iter_mut().zip(pieces).for_each(|(buffer, piece)| buffer.append(piece));
            if is_last || gathered.iter().map(RowBuffer::memory_bytes).sum::<usize>() > LOOKUP_BYTES
            {
                for (space, expected) in layout.spaces().zip(&mut gathered) {
                    found += self.look_up(space, std::mem::take(expected)).await?;
                }
            }
            if is_last {
                return Ok(found);
            }
        }
    }

    async fn look_up(&mut self, space: SpaceId, mut expected: RowBuffer) -> Result<u64> {
        let layout = &self.rules.indexers[0].layout;
        let row_keys = layout.row_keys_adding_to(&mut Projection::default());
        let projection = Projection { keys: false, columns: layout.cell_ids() };
        let mut found = 0;
        expected.sort();
        for start in (0..expected.len()).step_by(BATCH_ROWS) {
            let range = (start..expected.len()).take(BATCH_ROWS);
            let keys: Vec<_> = range.map(|entry| expected.key(entry)).collect();
            let stored = self.reader.multi_get(space, &keys, &projection, None).await;
            let (batch, places) = stored.or_sql()?;
            found += batch.rows as u64;
            let mut places = places.into_iter().enumerate().peekable();
            for (place, key) in keys.into_iter().enumerate() {
                let cells = expected.row(start + place).unwrap_or_default();
                let mut columns = projection.columns.iter().zip(&batch.columns);
                match places.next_if(|found| found.1 as usize == place) {
                    Some((row, _)) if columns.all(|(id, own)| own.get(row) == cells.get(*id)) => {
                        continue;
                    }
                    Some(_) => self.report.stale += 1,
                    None => self.report.missing += 1,
                }
                (self.on_fault)(Fault { row: Some(row_keys.of_stored(key, cells)?), stray: None });
            }
            tokio::task::yield_now().await;
        }
        Ok(found)
    }

    /// Looks for each entry's row.
    async fn look_up_rows(&mut self) -> Result<()> {
        let indexer = &self.rules.indexers[0];
        let (decoder, row_keys) = indexer.layout.row_keys(&[]);
        let rows = SparseRows::new(self.rules);
        let (mut values, mut entry) = (Vec::new(), Entry::default());
        let mut sweep = Sweep::new(self.reader.clone(), &indexer.layout, decoder.projection());
        while let Some((space, entries)) = sweep.next(BATCH_ROWS * 8).await? {
            let mut named = Vec::new();
            for place in 0..entries.rows {
                match row_keys.of_batch(&entries, place) {
                    Ok(row) => named.push((row, place)),
                    Err(_) => self.stray(space, &entries, place, None),
                }
            }
            named.sort_unstable();
            for group in named.chunk_by(|a, b| a.0.space == b.0.space) {
                let keys: Vec<_> = group.iter().map(|named| &named.0.bytes[..]).collect();
                let (row_space, projection) = (group[0].0.space, rows.decoder.projection());
                let stored = self.reader.multi_get(row_space, &keys, projection, None).await;
                let (batch, places) = stored.or_sql()?;
                let mut places = places.into_iter().enumerate().peekable();
                for (asked, (row_key, place)) in group.iter().enumerate() {
                    if let Some((row, _)) = places.next_if(|found| found.1 as usize == asked) {
                        rows.read(&batch, row, &mut values)?;
                        if indexer.entry((&values, row_space.region), &mut entry)?
                            && entry.space == space
                            && entries.keys.get(*place) == Some(&entry.key)
                        {
                            continue;
                        }
                    }
                    self.stray(space, &entries, *place, Some(row_key.clone()));
                }
            }
        }
        Ok(())
    }

    fn stray(&mut self, space: SpaceId, entries: &Batch, place: usize, row: Option<RowKey>) {
        let bytes = entries.keys.get(place).unwrap_or_default().to_vec();
        self.report.stray += 1;
        (self.on_fault)(Fault { row, stray: Some(RowKey { space, bytes }) });
    }
}
