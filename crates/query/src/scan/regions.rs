//! Reading several regions as one: in turn, merged by key, or by a list of keys.

use std::cmp::Ordering;
use std::collections::VecDeque;

use bennu_kv::{Batch, Cursor, Direction, Filter, Projection, Reader, Scan, SpaceId};
use bennu_types::Result;

use crate::execution::Execution;

/// Scans that are read one after another, or merged.
pub(super) struct Cursors {
    waiting: VecDeque<Scan>,
    open: Vec<Head>,
    merged: Option<Direction>,
    /// By the cursors that have ended.
    examined: u64,
}

struct Head {
    cursor: Box<dyn Cursor>,
    batch: Batch,
    row: usize,
}

impl Head {
    fn key(&self) -> Option<&[u8]> {
        self.batch.keys.get(self.row)
    }
}

impl Cursors {
    /// Scans that are to be merged must ask for keys. With `defers_filters` they lose their filters,
    /// under which each would read on to a match of its own, however far that is.
    pub fn new(mut scans: Vec<Scan>, is_merged: bool, defers_filters: bool) -> Self {
        let merged =
            scans.first().map(|scan| scan.direction).filter(|_| is_merged && scans.len() > 1);
        if defers_filters && merged.is_some() {
            scans.iter_mut().for_each(|scan| scan.filter = None);
        }
        Self { waiting: scans.into(), open: Vec::new(), merged, examined: 0 }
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
        let open = |scan| Head { cursor: reader.scan(scan), batch: Batch::default(), row: 0 };
        if let Some(direction) = self.merged {
            self.open.extend(self.waiting.drain(..).map(open));
            return self.merge(max_rows, direction, execution);
        }
        loop {
            if self.open.is_empty() {
                self.open.extend(self.waiting.pop_front().map(open));
            }
            let Some(head) = self.open.first_mut() else { return Ok(None) };
            match execution.read(head.cursor.next(max_rows))? {
                Some(batch) => return Ok(Some(batch)),
                None => self.close(0),
            }
        }
    }

    fn close(&mut self, place: usize) {
        self.examined += self.open.remove(place).cursor.examined();
    }

    /// Keeps the heads sorted with the next row's last. Only that one can run out of rows.
    fn merge(
        &mut self,
        max_rows: usize,
        direction: Direction,
        execution: &Execution,
    ) -> Result<Option<Batch>> {
        let later_first = |a: &Head, b: &Head| match direction {
            Direction::Forward => b.key().cmp(&a.key()),
            Direction::Reverse => a.key().cmp(&b.key()),
        };
        let share = (max_rows / self.open.len().max(1)).max(2);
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
    let get =
        |space, keys: &[&[u8]]| execution.read(reader.multi_get(space, keys, projection, filter));
    match spaces {
        [] => return Ok(Batch::new(projection)),
        [first, others @ ..] if others.iter().all(|space| space == first) => {
            return Ok(get(*first, keys)?.0);
        }
        _ => {}
    }
    let mut by_space: Vec<usize> = (0..keys.len()).collect();
    by_space.sort_by_key(|&key| spaces[key]);
    let (mut batches, mut found) = (Vec::new(), vec![None; keys.len()]);
    for group in by_space.chunk_by(|&a, &b| spaces[a] == spaces[b]) {
        let (batch, hits) =
            get(spaces[group[0]], &group.iter().map(|&key| keys[key]).collect::<Vec<_>>())?;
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
