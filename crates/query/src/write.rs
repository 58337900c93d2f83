//! INSERT, UPSERT, UPDATE and DELETE: what becomes of each row of a source.
//!
//! The source reads a snapshot from before the statement, so it never meets these writes. An update
//! or delete takes only keys from it, and works from the row as it is once locked.

use bennu_table::{Arbiters, Layout, Locked, LockedRow, RowLock, Table, Transaction, Writer};
use bennu_types::{Result, Value};

use crate::client::Tag;
use crate::execution::Frame;
use crate::memory::{Spool, row_weight};
use crate::planner::{Change, Conflict, Write};
use crate::route::RowStream;
use crate::rows::evaluate_all;
use crate::scalar::{Scalar, Variable};

/// From this many rows, a plain insert is sorted and checked in chunks.
const BULK_ROWS: usize = 1024;
const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: usize = 2 << 20;

/// A write's place in its statement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// Whether no later write follows, so that foreign keys are now to be checked.
    pub is_last: bool,
    /// Whether it is the only write, and its source yields no row twice.
    pub meets_rows_once: bool,
}

struct Writing<'a> {
    write: &'a Write,
    writer: Writer<'a>,
    frame: Frame,
    returned: Spool,
    count: u64,
}

/// Returns the rows of RETURNING, and the tag.
pub(crate) async fn run(
    write: &Write,
    place: Place,
    columns: &[Variable],
    mut source: RowStream,
    frame: Frame,
    transaction: &mut Transaction,
) -> Result<(Spool, Tag)> {
    let context = frame.execution.context.clone();
    let writer = transaction.writer(write.table.oid, &*context).await?;
    let mut writing =
        Writing { write, writer, frame, returned: Spool::new(write.returning.len()), count: 0 };
    match &write.change {
        Change::Insert(Conflict::Fail)
            if write.returning.is_empty() && is_bulk(&mut source).await? =>
        {
            writing.count = Box::pin(load(&mut writing.writer, &mut source)).await?;
        }
        Change::Insert(conflict) => {
            while let Some(row) = source.next().await? {
                writing.insert(row, conflict).await?;
            }
        }
        Change::Update { .. } | Change::Delete { .. } => {
            if place.meets_rows_once {
                writing.writer.targets_are_distinct();
            }
            while let Some(row) = source.next().await? {
                writing.frame.load(columns, row);
                writing.change().await?;
            }
        }
    }
    let Writing { writer, returned, count, .. } = writing;
    if place.is_last {
        writer.finish().await?
    } else {
        writer.finish_part().await?
    }
    let tag = match write.change {
        Change::Insert(_) => Tag::Insert(count),
        Change::Update { .. } => Tag::Update(count),
        Change::Delete { .. } => Tag::Delete(count),
    };
    Ok((returned, tag))
}

async fn is_bulk(source: &mut RowStream) -> Result<bool> {
    Ok(source.known_length().await?.is_none_or(|rows| rows >= BULK_ROWS))
}

/// Inserts rows that have a value for each visible column, and returns their number.
pub(crate) async fn load(writer: &mut Writer<'_>, source: &mut RowStream) -> Result<u64> {
    let encoder = writer.encoder();
    let mut row = vec![Value::Null; writer.table().columns.len()];
    let mut count = 0;
    loop {
        let mut chunk = encoder.chunk(CHUNK_ROWS);
        let filling = async {
            let mut bytes = 0;
            while chunk.len() < CHUNK_ROWS && bytes < CHUNK_BYTES {
                let Some(values) = source.next().await? else { return Ok(false) };
                bytes += row_weight(values);
                row[..values.len()].swap_with_slice(values);
                chunk.push(&mut row, count)?;
                count += 1;
            }
            Ok(true)
        };
        let has_more: Result<bool> = filling.await;
        writer.write_chunk(chunk).await?;
        if has_more != Ok(true) {
            // A duplicate among the earlier rows is the first fault, and so the one to report.
            writer.flush().await?;
            return has_more.map(|_| count);
        }
    }
}

impl Writing<'_> {
    async fn insert(&mut self, row: &mut [Value], conflict: &Conflict) -> Result<()> {
        self.write.old_row.iter().for_each(|&column| self.frame.set(column, Value::Null));
        match conflict {
            Conflict::Fail => self.writer.insert(row).await?,
            Conflict::Nothing { arbiters } => {
                if !self.writer.insert_unless_conflict(row, Arbiters::Only(arbiters)).await? {
                    return self.frame.tick();
                }
            }
            Conflict::Upsert { named } => match self.writer.lock_or_reserve(row).await? {
                None => self.writer.insert(row).await?,
                Some(old) => {
                    self.frame.load(&self.write.old_row, &old.values);
                    for position in (0..row.len()).filter(|position| !named.contains(position)) {
                        row[position].clone_from(&old.values[position]);
                    }
                    self.writer.update(&old, row).await?;
                }
            },
            Conflict::Update { arbiters, excluded, assignments, condition } => {
                if let Some(old) = self.writer.insert_or_lock(row, Arbiters::Only(arbiters)).await?
                {
                    self.frame.load(excluded, row);
                    self.frame.load(&self.write.row, &old.values);
                    if Scalar::all_hold(condition, &mut self.frame)? {
                        self.update(&old, assignments).await?;
                    }
                    return self.frame.tick();
                }
            }
        }
        self.written(row)
    }

    /// Updates or deletes the row whose key is in the frame.
    async fn change(&mut self) -> Result<()> {
        let (lock, condition) = match &self.write.change {
            Change::Update { condition, .. } => (RowLock::NoKeyUpdate, condition),
            Change::Delete { condition } => (RowLock::Update, condition),
            Change::Insert(_) => return Ok(()),
        };
        let Some(key) = key_in(&self.write.table, &self.write.row, &self.frame) else {
            return Ok(());
        };
        let (old, retested) = match self.writer.lock_row(&key, lock).await? {
            Locked::Unchanged(row) => (row, None),
            Locked::Changed(row) => (row, condition.as_ref()),
            Locked::Gone | Locked::AlreadyWritten => return self.frame.tick(),
        };
        self.frame.load(&self.write.row, &old.values);
        if !Scalar::all_hold(retested, &mut self.frame)? {
            return Ok(());
        }
        if let Change::Update { assignments, .. } = &self.write.change {
            return self.update(&old, assignments).await;
        }
        self.writer.delete(&old).await?;
        self.written(&old.values)
    }

    async fn update(&mut self, old: &LockedRow, assignments: &[(usize, Scalar)]) -> Result<()> {
        self.frame.load(&self.write.old_row, &old.values);
        let mut new = old.values.clone();
        for (position, value) in assignments {
            new[*position] = value.evaluate(&mut self.frame)?;
        }
        self.writer.update(old, &mut new).await?;
        self.written(&new)
    }

    fn written(&mut self, row: &[Value]) -> Result<()> {
        self.count += 1;
        if !self.write.returning.is_empty() {
            self.frame.load(&self.write.row, row);
            let row = evaluate_all(&self.write.returning, &mut self.frame)?;
            self.returned.push(row, self.frame.execution.pool())?;
        }
        self.frame.tick()
    }
}

/// The key of the table's row whose columns are the variables `row`, unless a join found none.
pub(crate) fn key_in(
    table: &Table,
    row: &[Variable],
    frame: &Frame,
) -> Option<bennu_table::RowKey> {
    let value = |part: &bennu_table::KeyColumn| {
        Some(frame.get(row[table.position(part.column)?]).clone()).filter(|value| !value.is_null())
    };
    let values: Option<smallvec::SmallVec<[Value; 2]>> = table.key.iter().map(value).collect();
    Some(Layout::of_table(table).row_key(&values?))
}
