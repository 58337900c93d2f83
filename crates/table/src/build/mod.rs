//! Schema changes that read or replace a table's rows: index builds, rewrites and validation.
//!
//! All of them read the newest commit, not the statement's snapshot, and write to a storage with a
//! new id. Older snapshots therefore keep what they had, and a rollback has nothing to undo.

mod check;
mod online;

use std::{collections::VecDeque, sync::Arc};

use bennu_kv::{Batch, Projection, Reader};
use bennu_types::{Result, Value};

pub use check::IndexReport;
pub(crate) use online::Progress;
pub use online::{BuildPhase, BuildStatus};

use crate::{
    Catalog, Check, Decoder, Evaluator, Field, IndexState, Oid, Relation, RowKey, Table, TableLock,
    Transaction,
    bulk::{Chunk, Duplicates, Encoder, Loader},
    catalog::LAST_WRITE,
    entries::columns_needed,
    error::concurrent_definition,
    scan::{BATCH_ROWS, Sweep},
    transaction::check_soundness,
    violation::Occasion,
    wide::{HAS_CELLS, Marks},
    work::{THREADS, Work},
    write::Rules,
};

/// A batch of fewer rows is encoded without another thread.
const FEW_ROWS: usize = 256;

impl Transaction {
    /// Fills an index that has been stored, or fills it anew, and makes it `Ready`. Writers of the
    /// table wait until the transaction ends.
    pub async fn build_index(&mut self, index: Oid, evaluator: &dyn Evaluator) -> Result<()> {
        let table = table_of(self.catalog(), index)?;
        let (catalog, table) = self.lock_for_change(table, TableLock::Share).await?;
        let (mut table, storage) = (Table::clone(&table), self.new_oid());
        let definition = table.index_mut(index).ok_or_else(concurrent_definition)?;
        (definition.storage, definition.state) = (storage, IndexState::Ready);
        let snapshot = self.tables.store().snapshot();
        let stored = self.reader_at(&snapshot);
        let reader = self.unexpired(stored, catalog.clone());
        let rules = index_rules(catalog, Arc::new(table.clone()), index, evaluator)?;
        let mut entries = Entries::new(reader, rules);
        let mut loader = Loader::new(entries.encoder.clone(), Duplicates::Private);
        while let Some(chunk) = entries.next(BATCH_ROWS).await? {
            loader.add(self, chunk).await?;
        }
        loader.flush(self).await?;
        self.note_build(storage, &snapshot);
        self.put(table).await
    }

    /// Empties a table and its indexes.
    pub async fn truncate(&mut self, table: Oid) -> Result<()> {
        let (_, table) = self.lock_for_change(table, TableLock::AccessExclusive).await?;
        self.require_no_pending_checks(table.oid, "TRUNCATE")?;
        let emptied = self.with_new_storages(Table::clone(&table));
        self.move_horizon(&emptied, None)?;
        self.put(emptied).await
    }

    /// Replaces a table's definition by `new`, and each row by what `convert` makes of it, under all
    /// of the new constraints but the foreign keys. `convert` gets a row of the definition that is
    /// stored now, and gives a value for each visible column of `new`. Dynamic cells go with their
    /// rows. Old versions do not.
    pub async fn rewrite(
        &mut self,
        new: Table,
        evaluator: &dyn Evaluator,
        convert: impl Fn(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<()> {
        let (catalog, old) = self.lock_for_change(new.oid, TableLock::AccessExclusive).await?;
        let new = self.with_new_storages(new);
        check_soundness(&new)?;
        let rules = Rules::bare(catalog, Arc::new(new.clone()), Occasion::SchemaChange);
        let rules = rules.with_generated_columns(evaluator)?;
        let rules = rules.with_checks(evaluator, |check| check.validated)?;
        let mut rules = rules.with_indexes(evaluator, |index| index.state.is_kept())?;
        if new.has_row_id() {
            rules.row_ids = Some(self.tables.row_ids(&rules.table).await?);
        }
        let mut loader = Loader::new(Encoder::of_rows(rules), Duplicates::Private);
        let (reader, decoder) = (self.newest_reader(), old.layouts().whole_row.clone().with_keys());
        let mut projection = Projection::clone(decoder.projection());
        projection.columns.push(HAS_CELLS);
        let mut sweep = Sweep::new(reader.clone(), &old.layouts().rows, &Arc::new(projection));
        let last_write = old.position(LAST_WRITE).zip(new.position(LAST_WRITE));
        let (mut old_row, mut count) = (Vec::new(), 0);
        while let Some((space, batch)) = sweep.next(BATCH_ROWS).await? {
            let mut chunk = loader.encoder().chunk(batch.rows);
            for row in 0..batch.rows {
                old_row.clear();
                decoder.values(&batch, row, &mut old_row)?;
                let mut new_row = convert(&old_row)?;
                new_row.resize(new.columns.len(), Value::Null);
                last_write.into_iter().for_each(|(from, to)| new_row[to] = old_row[from].clone());
                count += 1;
                let has_cells = batch.columns.last().is_some_and(|marks| marks.get(row).is_some());
                let mut destination = None;
                chunk.push_marked(&mut new_row, count, |entry| {
                    Marks { has_cells, ..Marks::default() }.append_to(&mut entry.cells);
                    destination = has_cells.then(|| entry.place());
                })?;
                if let (Some(to), Some(key)) = (destination, batch.keys.get(row)) {
                    self.copy_cells(&*reader, &RowKey { space, bytes: key.to_vec() }, &to).await?;
                }
            }
            loader.add(self, chunk).await?;
        }
        self.move_horizon(&new, None)?;
        loader.flush(self).await?;
        self.put(new).await
    }

    /// Tests every row against the stored definition's NOT NULL columns and validated checks.
    pub async fn validate_rows(&mut self, table: Oid, evaluator: &dyn Evaluator) -> Result<()> {
        let newest = self.lock_newest(table, TableLock::RowShare).await?;
        let (catalog, table) = newest.ok_or_else(concurrent_definition)?;
        let rules = Rules::bare(catalog, table.clone(), Occasion::SchemaChange);
        let rules = rules.with_checks(evaluator, |check: &Check| check.validated)?;
        let decoder = &table.layouts().whole_row;
        let mut sweep = Sweep::new(self.newest_reader(), rules.rows(), decoder.projection());
        let mut values = Vec::new();
        while let Some((_, batch)) = sweep.next(BATCH_ROWS).await? {
            for row in 0..batch.rows {
                values.clear();
                decoder.values(&batch, row, &mut values)?;
                rules.check(&values)?;
            }
        }
        Ok(())
    }

    pub(crate) async fn lock_for_change(
        &mut self,
        table: Oid,
        lock: TableLock,
    ) -> Result<(Catalog, Arc<Table>)> {
        self.require_writable()?;
        self.lock_newest(table, lock).await?;
        self.lock_definition(table).await?;
        self.lock_newest(table, lock).await?.ok_or_else(concurrent_definition)
    }

    /// The definition on empty storages, for which every index that is kept is also whole.
    fn with_new_storages(&self, table: Table) -> Table {
        let mut table = Table { storage: self.new_oid(), layouts: Default::default(), ..table };
        table.columns.iter_mut().for_each(|column| column.backfill = None);
        for index in &mut table.indexes {
            index.storage = self.new_oid();
            if matches!(index.state, IndexState::Building { .. }) {
                index.state = IndexState::Ready;
            }
        }
        table
    }
}

fn table_of(catalog: &Catalog, index: Oid) -> Result<Oid> {
    match catalog.relation(index) {
        Some(Relation::Index(table, _)) => Ok(table.oid),
        _ => Err(concurrent_definition()),
    }
}

/// Rules that keep just one index.
fn index_rules(
    catalog: Catalog,
    table: Arc<Table>,
    index: Oid,
    evaluator: &dyn Evaluator,
) -> Result<Rules> {
    let rules = Rules::bare(catalog, table, Occasion::SchemaChange);
    let rules = rules.with_indexes(evaluator, |own| own.oid == index)?;
    if rules.indexers.is_empty() { Err(concurrent_definition()) } else { Ok(rules) }
}

/// Reads just the columns that an index needs into rows that are NULL elsewhere.
struct SparseRows {
    decoder: Decoder,
    positions: Vec<usize>,
    width: usize,
}

impl SparseRows {
    fn new(rules: &Rules) -> Self {
        let positions = columns_needed(&rules.table, rules.index(&rules.indexers[0]));
        let fields: Vec<_> = positions.iter().copied().map(Field::Column).collect();
        Self { decoder: rules.rows().decoder(&fields), positions, width: rules.table.columns.len() }
    }

    #[inline]
    fn read(&self, batch: &Batch, row: usize, out: &mut Vec<Value>) -> Result<()> {
        out.resize(self.width, Value::Null);
        for (place, &position) in self.positions.iter().enumerate() {
            out[position] = self.decoder.value(batch, row, place)?;
        }
        Ok(())
    }
}

/// The entries that one index should have, computed from the table on several threads.
struct Entries {
    encoder: Encoder,
    rows: Arc<SparseRows>,
    sweep: Sweep,
    encoding: VecDeque<Work<Chunk>>,
    rows_read: u64,
}

impl Entries {
    fn new(reader: Arc<dyn Reader>, rules: Rules) -> Self {
        let rows = Arc::new(SparseRows::new(&rules));
        Self {
            sweep: Sweep::new(reader, rules.rows(), rows.decoder.projection()),
            encoder: Encoder::of_entries(rules),
            rows,
            encoding: VecDeque::new(),
            rows_read: 0,
        }
    }

    /// The entries of some further rows.
    async fn next(&mut self, batch_rows: usize) -> Result<Option<Chunk>> {
        while self.encoding.len() <= *THREADS
            && let Some((space, batch)) = self.sweep.next(batch_rows).await?
        {
            let (rows, mut chunk) = (self.rows.clone(), self.encoder.chunk(0));
            let (first_tag, count) = (self.rows_read, batch.rows);
            self.rows_read += count as u64;
            let encode = move || {
                let mut values = Vec::new();
                for row in 0..batch.rows {
                    rows.read(&batch, row, &mut values)?;
                    chunk.push_entries(&values, space.region, first_tag + row as u64)?;
                }
                Ok(chunk)
            };
            self.encoding.push_back(Work::start(count < FEW_ROWS, encode));
        }
        match self.encoding.pop_front() {
            Some(encoding) => encoding.finish().await.map(Some),
            None => Ok(None),
        }
    }
}
