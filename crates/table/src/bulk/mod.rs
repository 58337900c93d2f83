//! Inserting many rows: encoded on any thread, sorted in large batches, and loaded past the log.
//!
//! The locks and constraints are those of single inserts, but keys are tested a sorted batch at a
//! time, so a duplicate is reported some rows late. Each row carries a tag that the error names.

mod loader;

use std::{ops::Range, sync::Arc};

use bennu_kv::{RowBuffer, check_sizes};
use bennu_types::{Result, SqlError, Value};

pub(crate) use loader::{Duplicates, Loader};

use crate::{
    Layout, RowError, Writer,
    entries::{Entry, Indexer},
    error::FromStore,
    references::Events,
    violation::Occasion,
    wide::check_key_size,
    write::Rules,
};

/// Makes the chunks of one writer.
#[derive(Clone)]
pub struct Encoder(Arc<Plan>);

struct Plan {
    rules: Rules,
    /// False when only index entries are wanted.
    stores_rows: bool,
}

/// Rows that have been checked and encoded, with their index entries.
pub struct Chunk {
    encoder: Encoder,
    /// For the table and then each index, a buffer for each region.
    buffers: Vec<Vec<RowBuffer>>,
    row_ids: Range<i64>,
    rows: usize,
    events: Events,
    entry: Entry,
}

impl Encoder {
    pub(crate) fn of_rows(rules: Rules) -> Self {
        Self(Arc::new(Plan { rules, stores_rows: true }))
    }

    pub(crate) fn of_entries(rules: Rules) -> Self {
        Self(Arc::new(Plan { rules, stores_rows: false }))
    }

    /// Rows of a table without a primary key keep the order in which their chunks were made, as long
    /// as no chunk gets more than `at_most_rows`.
    pub fn chunk(&self, at_most_rows: usize) -> Chunk {
        let first = self.rules().reserve_row_ids(at_most_rows);
        Chunk {
            encoder: self.clone(),
            buffers: self.for_each_space(),
            row_ids: first.map_or(0..0, |first| first..first + at_most_rows as i64),
            rows: 0,
            events: Events::default(),
            entry: Entry::default(),
        }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    /// Target 0 is the table, and the others are its indexes.
    fn target(&self, target: usize) -> (Option<&Indexer>, &Layout) {
        let indexer = target.checked_sub(1).map(|place| &self.rules().indexers[place]);
        (indexer, indexer.map_or(self.rules().rows(), |indexer| &indexer.layout))
    }

    fn for_each_space<T: Default>(&self) -> Vec<Vec<T>> {
        let spaces = |target| self.target(target).1.spaces().map(|_| T::default()).collect();
        (0..=self.rules().indexers.len()).map(spaces).collect()
    }
}

impl Chunk {
    /// Adds a row, and fills in its row id if the table has one. Tags must rise from row to row, as
    /// line numbers do. After an error the chunk still serves to report an earlier duplicate.
    pub fn push(&mut self, row: &mut [Value], tag: u64) -> Result<()> {
        self.push_marked(row, tag, |_| ())
    }

    /// `mark` sees the row once it is encoded, and may add to its cells.
    #[inline]
    pub(crate) fn push_marked(
        &mut self,
        row: &mut [Value],
        tag: u64,
        mark: impl FnOnce(&mut Entry),
    ) -> Result<()> {
        let rules = self.encoder.rules();
        let id = self.row_ids.next().or_else(|| rules.reserve_row_ids(1));
        if let (Some(id), Some(place)) = (id, row.last_mut()) {
            *place = Value::Int8(id);
        }
        rules.complete(row)?;
        if rules.occasion == Occasion::Write {
            self.events.note_child(rules, None, row)?;
        }
        self.entry.set_to_row(rules.rows(), row);
        check_key_size(&self.entry.key)?;
        mark(&mut self.entry);
        add(&mut self.buffers[0], &self.entry, tag)?;
        self.push_entries(row, self.entry.space.region, tag)
    }

    /// Adds only the index entries of a row.
    #[inline]
    pub(crate) fn push_entries(&mut self, row: &[Value], region: u16, tag: u64) -> Result<()> {
        for (indexer, buffers) in self.encoder.rules().indexers.iter().zip(&mut self.buffers[1..]) {
            if indexer.entry((row, region), &mut self.entry)? {
                add(buffers, &self.entry, tag)?;
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The entries of its only index, a buffer for each region.
    pub(crate) fn into_entries(mut self) -> Vec<RowBuffer> {
        self.buffers.swap_remove(1)
    }
}

#[inline]
fn add(buffers: &mut [RowBuffer], entry: &Entry, tag: u64) -> Result<()> {
    check_sizes(&entry.key, Some(entry.cells.row())).or_sql()?;
    buffers[usize::from(entry.space.region)].push(&entry.key, Some(entry.cells.row()), tag);
    Ok(())
}

impl Writer<'_> {
    pub fn encoder(&mut self) -> Encoder {
        let Self { loader, rules, .. } = self;
        let new = || Box::new(Loader::new(Encoder::of_rows(rules.clone()), Duplicates::Contended));
        loader.get_or_insert_with(new).encoder().clone()
    }

    /// Takes a chunk of this writer's encoder. Its rows are written by the next flush at the latest.
    pub async fn write_chunk(&mut self, mut chunk: Chunk) -> Result<(), RowError> {
        let loader = self.loader.as_mut();
        let loader = loader.filter(|loader| Arc::ptr_eq(&loader.encoder().0, &chunk.encoder.0));
        let loader = loader.ok_or_else(|| SqlError::internal("a chunk came to another writer"))?;
        self.transaction.events.append(std::mem::take(&mut chunk.events));
        let entries = chunk.buffers[1..].iter().flatten().map(RowBuffer::len).sum::<usize>();
        self.meter.counts.inserted += chunk.rows as u64;
        self.meter.counts.index_entries += entries as u64;
        loader.add(self.transaction, chunk).await?;
        if self.transaction.events.are_many() {
            self.transaction.thin_events().await?;
        }
        Ok(())
    }

    /// Tests and writes every chunk so far. Of several duplicates, the error names the lowest tag.
    pub async fn flush(&mut self) -> Result<(), RowError> {
        match &mut self.loader {
            Some(loader) => loader.flush(self.transaction).await,
            None => Ok(()),
        }
    }
}
