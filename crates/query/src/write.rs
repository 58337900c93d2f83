//! INSERT, UPSERT, UPDATE and DELETE: what becomes of each row of a source.
//!
//! The source reads a snapshot from before the statement, so it never meets these writes. An update
//! or delete takes only keys from it, and works from the row as it is once locked.

use std::borrow::Cow;

use bennu_table::{Arbiters, Layout, Locked, LockedRow, RowLock, Table, Transaction, Writer};
use bennu_types::{Result, SqlError, SqlState, Value};

use crate::client::Tag;
use crate::execution::Frame;
use crate::memory::{Spool, row_weight};
use crate::planner::{Change, Conflict, Write};
use crate::route::RowStream;
use crate::rows::evaluate_all;
use crate::scalar::{Scalar, Variable};
use crate::write_ahead;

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
    /// How many more rows may be written before looking ahead again.
    foreseen: usize,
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
    let foreseen = if writer.reads_remotely() { 0 } else { usize::MAX };
    let returned = Spool::new(write.returning.len());
    let mut writing = Writing { write, writer, frame, returned, count: 0, foreseen };
    match &write.change {
        Change::Insert(Conflict::Fail)
            if write.returning.is_empty()
                && write.dynamic.is_empty()
                && write.view.is_none()
                && is_bulk(&mut source).await? =>
        {
            writing.count = Box::pin(load(&mut writing.writer, &mut source)).await?;
        }
        Change::Insert(conflict) => {
            while let Some(row) = writing.next(columns, &mut source).await? {
                writing.insert(row, conflict).await?;
            }
        }
        Change::Update { .. } | Change::Delete { .. } => {
            if place.meets_rows_once {
                writing.writer.targets_are_distinct();
            }
            while let Some(row) = writing.next(columns, &mut source).await? {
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
    async fn next<'s>(
        &mut self,
        columns: &[Variable],
        source: &'s mut RowStream,
    ) -> Result<Option<&'s mut [Value]>> {
        if self.foreseen == 0 {
            let ahead = write_ahead::look(self.write, columns, source, &self.writer, &self.frame);
            self.foreseen = Box::pin(ahead).await?;
        }
        self.foreseen = self.foreseen.saturating_sub(1);
        source.next().await
    }

    /// Where a row's dynamic columns begin.
    fn declared(&self) -> usize {
        self.write.table.columns.len()
    }

    /// Has the next row that is stored take these values, at those positions that are dynamic.
    fn stage(&mut self, row: &mut [Value], positions: impl Iterator<Item = usize>) -> Result<()> {
        let (dynamic, declared) = (&self.write.dynamic, self.declared());
        if !dynamic.is_empty() {
            let cell = |position: usize| {
                Some(dynamic[position.checked_sub(declared)?].encode(&mut row[position]))
            };
            self.writer.stage_cells(positions.filter_map(cell).collect::<Result<_>>()?);
        }
        Ok(())
    }

    /// The values of a locked row, with the newest of its dynamic columns.
    async fn widened<'r>(&self, old: &'r LockedRow) -> Result<Cow<'r, [Value]>> {
        self.partly_widened(old, |_| true).await
    }

    /// The same, with NULL at the dynamic positions that are not wanted.
    async fn partly_widened<'r>(
        &self,
        old: &'r LockedRow,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Cow<'r, [Value]>> {
        let mut values = Cow::Borrowed(&old.values[..]);
        for column in &self.write.dynamic {
            let bytes = match is_wanted(values.len()) {
                true => Box::pin(self.writer.cell(old, &column.name)).await?,
                false => None,
            };
            values.to_mut().push(bytes.map_or(Ok(Value::Null), |bytes| column.decode(&bytes))?);
        }
        Ok(values)
    }

    async fn insert(&mut self, row: &mut [Value], conflict: &Conflict) -> Result<()> {
        self.write.old_row.iter().for_each(|&column| self.frame.set(column, Value::Null));
        let declared = self.declared();
        let given: Vec<_> =
            (declared..row.len()).filter(|&position| !row[position].is_null()).collect();
        self.stage(row, given.into_iter())?;
        let own = &mut row[..declared];
        match conflict {
            Conflict::Fail => self.writer.insert(own).await?,
            Conflict::Nothing { arbiters } => {
                if !self.writer.insert_unless_conflict(own, Arbiters::Only(arbiters)).await? {
                    return self.frame.tick();
                }
            }
            Conflict::Upsert { named } => match self.writer.lock_or_reserve(own).await? {
                None => self.writer.insert(own).await?,
                Some(old) => {
                    self.require_in_view(&old).await?;
                    self.overwrite(&old, row, named).await?;
                }
            },
            Conflict::Duplicate { assignments, inserts } => {
                match self.writer.lock_or_reserve(own).await? {
                    None if *inserts => self.writer.insert(own).await?,
                    Some(old) if !assignments.is_empty() => {
                        self.require_in_view(&old).await?;
                        let values = self.widened(&old).await?;
                        self.frame.load(&self.write.row, &values);
                        return self.update(&old, &values, assignments).await;
                    }
                    _ => return self.frame.tick(),
                }
            }
            Conflict::Update { arbiters, excluded, assignments, condition } => {
                if let Some(old) = self.writer.insert_or_lock(own, Arbiters::Only(arbiters)).await?
                {
                    let values = self.widened(&old).await?;
                    self.frame.load(excluded, row);
                    self.frame.load(&self.write.row, &values);
                    if Scalar::all_hold(condition, &mut self.frame)? {
                        self.update(&old, &values, assignments).await?;
                    }
                    return self.frame.tick();
                }
            }
        }
        self.written(row)
    }

    async fn require_in_view(&mut self, old: &LockedRow) -> Result<()> {
        let Write { view: Some((view, condition)), is_confined: true, row, .. } = self.write else {
            return Ok(());
        };
        let values = self.widened(old).await?;
        self.frame.load(row, &values);
        if Scalar::all_hold([condition], &mut self.frame)? {
            return Ok(());
        }
        let message = format!("the key belongs to a row outside view \"{view}\"");
        Err(SqlError::new(SqlState::WITH_CHECK_OPTION_VIOLATION, message))
    }

    /// UPSERT of a row that exists: `row` keeps its `named` values, and takes the others from it.
    async fn overwrite(
        &mut self,
        old: &LockedRow,
        row: &mut [Value],
        named: &[usize],
    ) -> Result<()> {
        // A cell may be overwritten with another type, so its old bytes are read only if needed.
        let Write { old_row, returning, view, .. } = self.write;
        let is_read = !returning.is_empty() || view.is_some();
        let is_wanted =
            |position| !old_row.is_empty() || is_read && named.binary_search(&position).is_err();
        let values = self.partly_widened(old, is_wanted).await?;
        self.frame.load(&self.write.old_row, &values);
        for (position, value) in values.iter().enumerate() {
            if named.binary_search(&position).is_err() {
                row[position].clone_from(value);
            }
        }
        self.store(old, row, named.iter().copied()).await
    }

    /// Replaces a locked row by `new`, of which the statement has set these positions.
    async fn store(
        &mut self,
        old: &LockedRow,
        new: &mut [Value],
        set: impl Iterator<Item = usize> + Clone,
    ) -> Result<()> {
        let (table, declared) = (&self.write.table, self.declared());
        self.stage(new, set.clone())?;
        let leaves_declared = |position: usize| {
            table.columns.get(position).is_none_or(|it| {
                table.is_in_key(it) && new[position].is_identical(&old.values[position])
            })
        };
        if set.clone().any(|position| position >= declared) && set.clone().all(leaves_declared) {
            return Box::pin(self.writer.update_cells(old)).await;
        }
        self.writer.update(old, &mut new[..declared]).await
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
        let values = self.widened(&old).await?;
        self.frame.load(&self.write.row, &values);
        if !Scalar::all_hold(retested, &mut self.frame)? {
            return Ok(());
        }
        if let Change::Update { assignments, .. } = &self.write.change {
            return self.update(&old, &values, assignments).await;
        }
        self.writer.delete(&old).await?;
        self.written(&values)
    }

    async fn update(
        &mut self,
        old: &LockedRow,
        values: &[Value],
        assignments: &[(usize, Scalar)],
    ) -> Result<()> {
        self.frame.load(&self.write.old_row, values);
        let mut new = values.to_vec();
        for (position, value) in assignments {
            new[*position] = value.evaluate(&mut self.frame)?;
        }
        self.store(old, &mut new, assignments.iter().map(|(position, _)| *position)).await?;
        self.written(&new)
    }

    fn written(&mut self, row: &[Value]) -> Result<()> {
        self.count += 1;
        if let Some((view, condition)) = &self.write.view {
            self.frame.load(&self.write.row, row);
            if !Scalar::all_hold([condition], &mut self.frame)? {
                let message = format!("new row violates the condition of view \"{view}\"");
                return Err(SqlError::new(SqlState::WITH_CHECK_OPTION_VIOLATION, message));
            }
        }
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
