//! Reading several regions as one: in turn, merged by key, or by a list of keys.
//!
//! A remote store is asked about several regions at once, since its time goes in round trips.

use std::cmp::Ordering;
use std::collections::VecDeque;

use bennu_kv::{Batch, Cursor, Direction, Filter, Projection, Reader, Scan, SpaceId};
use bennu_types::Result;
use futures::future::try_join_all;

use crate::execution::Execution;

/// How many regions of a remote store are opened together when they are read in turn.
const OPENED_TOGETHER: usize = 16;

/// Scans that are read one after another, or merged.
pub(super) struct Cursors {
    waiting: VecDeque<Scan>,
    open: Vec<Head>,
    merged: Option<Direction>,
    /// Whether the consumer is likely to stop before it comes to the later regions.
    is_limited: bool,
    /// By the cursors that have ended.
    examined: u64,
}

struct Head {
    cursor: Box<dyn Cursor>,
    batch: Batch,
    row: usize,
}

impl Head {
    fn open(scan: Scan, reader: &dyn Reader) -> Self {
        Self { cursor: reader.scan(scan), batch: Batch::default(), row: 0 }
    }

    fn key(&self) -> Option<&[u8]> {
        self.batch.keys.get(self.row)
    }
}

impl Cursors {
    /// Scans that are to be merged must ask for keys. With `defers_filters` they lose their filters,
    /// under which each would read on to a match of its own, however far that is.
    pub fn new(
        mut scans: Vec<Scan>,
        is_merged: bool,
        defers_filters: bool,
        is_limited: bool,
    ) -> Self {
        let merged =
            scans.first().map(|scan| scan.direction).filter(|_| is_merged && scans.len() > 1);
        if defers_filters && merged.is_some() {
            scans.iter_mut().for_each(|scan| scan.filter = None);
        }
        Self { waiting: scans.into(), open: Vec::new(), merged, is_limited, examined: 0 }
    }

    pub fn examined(&self) -> u64 {
        self.examined + self.open.iter().map(|head| head.cursor.examined()).sum::<u64>()
    }

    pub fn next(
        &mut self,
        max_rows: usize,
        reader: &dyn Reader,
        execution: &Execution,
    ) -> Result<Option<Batch>> {
        let open = |scan| Head::open(scan, reader);
        if let Some(direction) = self.merged {
            if reader.is_remote() && !self.waiting.is_empty() {
                execution.read(self.fetch_ahead(max_rows, reader))?;
            }
            self.open.extend(self.waiting.drain(..).map(open));
            return self.merge(max_rows, self.share(max_rows, reader), direction, execution);
        }
        loop {
            if self.open.is_empty()
                && self.waiting.len() > 1
                && !self.is_limited
                && reader.is_remote()
            {
                execution.read(self.fetch_ahead(max_rows, reader))?;
                continue;
            }
            if self.open.is_empty() {
                self.open.extend(self.waiting.pop_front().map(open));
            }
            let Some(head) = self.open.first_mut() else { return Ok(None) };
            if head.batch.rows > 0 {
                return Ok(Some(std::mem::take(&mut head.batch)));
            }
            match execution.read(head.cursor.next(max_rows))? {
                Some(batch) => return Ok(Some(batch)),
                None => self.close(0),
            }
        }
    }

    /// How many rows a merge asks of each region.
    fn share(&self, max_rows: usize, reader: &dyn Reader) -> usize {
        let share = (max_rows / self.open.len().max(1)).max(2);
        // Regions do not give equal shares, and a few rows more cost less than a call.
        if reader.is_remote() { (2 * share).min(max_rows.max(2)) } else { share }
    }

    /// Opens the next regions of a remote store, and fetches a batch of each, all at once. None may
    /// be open yet.
    pub async fn fetch_ahead(
        &mut self,
        max_rows: usize,
        reader: &dyn Reader,
    ) -> bennu_kv::Result<()> {
        let together = match (self.merged, self.is_limited) {
            (Some(_), _) => usize::MAX,
            (None, false) => OPENED_TOGETHER,
            (None, true) => 1,
        };
        let scans = self.waiting.drain(..together.min(self.waiting.len()));
        self.open.extend(scans.map(|scan| Head::open(scan, reader)));
        let rows = match self.merged {
            Some(_) => self.share(max_rows, reader),
            None => max_rows.min(super::read::SMALL_BATCH_ROWS),
        };
        let batches = try_join_all(self.open.iter_mut().map(|head| head.cursor.next(rows))).await?;
        for (place, batch) in batches.into_iter().enumerate().rev() {
            match batch {
                Some(batch) => self.open[place].batch = batch,
                None => self.close(place),
            }
        }
        Ok(())
    }

    fn close(&mut self, place: usize) {
        self.examined += self.open.remove(place).cursor.examined();
    }

    /// Keeps the heads sorted with the next row's last. Only that one can run out of rows.
    fn merge(
        &mut self,
        max_rows: usize,
        share: usize,
        direction: Direction,
        execution: &Execution,
    ) -> Result<Option<Batch>> {
        let later_first = |a: &Head, b: &Head| match direction {
            Direction::Forward => b.key().cmp(&a.key()),
            Direction::Reverse => a.key().cmp(&b.key()),
        };
        for place in (0..self.open.len()).rev() {
            self.refill(place, share, execution)?;
        }
        self.open.sort_by(later_first);
        let mut merged = Batch::default();
        while let Some(head) = self.open.last_mut().filter(|_| merged.rows < max_rows) {
            merged.keys.push(head.key());
            copy_cells(&head.batch, head.row, &mut merged);
            head.row += 1;
            if self.refill(self.open.len() - 1, share, execution)?
                && let Some((moved, others)) = self.open.split_last()
            {
                let place =
                    others.partition_point(|other| later_first(other, moved) != Ordering::Greater);
                self.open[place..].rotate_right(1);
            }
        }
        Ok((merged.rows > 0).then_some(merged))
    }

    /// Gives a head a current row, or closes it and returns false.
    fn refill(&mut self, place: usize, rows: usize, execution: &Execution) -> Result<bool> {
        let head = &mut self.open[place];
        while head.row == head.batch.rows {
            execution.spend(rows)?;
            let Some(batch) = execution.read(head.cursor.next(rows))? else {
                self.close(place);
                return Ok(false);
            };
            (head.batch, head.row) = (batch, 0);
        }
        Ok(true)
    }
}

/// The rows with these keys that exist and pass the filter, in the order of the keys.
pub(super) fn fetch(
    spaces: &[SpaceId],
    keys: &[&[u8]],
    projection: &Projection,
    filter: Option<&Filter>,
    reader: &dyn Reader,
    execution: &Execution,
) -> Result<Batch> {
    match spaces {
        [] => return Ok(Batch::new(projection)),
        [first, others @ ..] if others.iter().all(|space| space == first) => {
            return Ok(execution.read(reader.multi_get(*first, keys, projection, filter))?.0);
        }
        _ => {}
    }
    let mut by_space: Vec<usize> = (0..keys.len()).collect();
    by_space.sort_by_key(|&key| spaces[key]);
    let groups: Vec<_> = by_space.chunk_by(|&a, &b| spaces[a] == spaces[b]).collect();
    let calls = groups.iter().map(|group| async move {
        let keys: Vec<_> = group.iter().map(|&key| keys[key]).collect();
        reader.multi_get(spaces[group[0]], &keys, projection, filter).await
    });
    let answers = match reader.is_remote() {
        true => execution.read(try_join_all(calls))?,
        false => calls.map(|call| execution.read(call)).collect::<Result<_>>()?,
    };
    let (mut batches, mut found) = (Vec::new(), vec![None; keys.len()]);
    for (group, (batch, hits)) in groups.iter().zip(answers) {
        for (row, hit) in hits.into_iter().enumerate() {
            found[group[hit as usize]] = Some((batches.len(), row));
        }
        batches.push(batch);
    }
    let mut rows = Batch::new(projection);
    for (batch, row) in found.into_iter().flatten() {
        if projection.keys {
            rows.keys.push(batches[batch].keys.get(row));
        }
        copy_cells(&batches[batch], row, &mut rows);
    }
    Ok(rows)
}

fn copy_cells(from: &Batch, row: usize, to: &mut Batch) {
    to.columns.resize_with(from.columns.len(), Default::default);
    for (source, target) in from.columns.iter().zip(&mut to.columns) {
        target.push(source.get(row));
    }
    to.rows += 1;
}
