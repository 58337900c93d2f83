//! Following a scan's decision: entries from the chosen path and, if need be, their rows.
//!
//! Each conjunct that the spans leave is tested once, as early as it can be: by the store, on an
//! index entry, or on the decoded row. Only the last is left to the route that reads the scan.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bennu_kv::{Batch, Direction, Filter, Reader, Scan, SpaceId, Span};
use bennu_plan::{Access, Actual, Condition, PathScan, ScanKind, TABLE, ValueSet};
use bennu_table::{Decoder, Field, RowKey, RowKeys, store_error};
use bennu_types::{Result, SqlError};
use smallvec::SmallVec;

use super::regions::{Cursors, fetch};
use super::usage::PathUse;
use super::{ScanDecision, TableScan};
use crate::execution::{Execution, Frame};
use crate::profile::Part;
use crate::rows::Rows;
use crate::scalar::{Scalar, Variable};

const BATCH_ROWS: usize = 8192;
/// For lookups, and for scans that may be stopped early. With the two rows that a merge holds of
/// each of 256 buckets, it stays under a thousand.
pub(super) const SMALL_BATCH_ROWS: usize = 480;

/// A decoder, and the variables that its fields are.
#[derive(Debug)]
pub(crate) struct Decoding {
    pub decoder: Decoder,
    pub variables: Vec<Variable>,
}

impl Decoding {
    /// Adds the batch's rows, with these of its variables as their columns.
    pub fn append(&self, batch: &Batch, columns: &[Variable], rows: &mut Rows) -> Result<()> {
        let place = |column| self.variables.iter().position(|own| own == column);
        let places: Option<SmallVec<[usize; 16]>> = columns.iter().map(place).collect();
        let places =
            places.ok_or_else(|| SqlError::internal("a scan lacks a column of its result"))?;
        (0..batch.rows).try_for_each(|row| {
            rows.try_push(|column| self.decoder.value(batch, row, places[column]))
        })
    }

    #[inline]
    pub fn load(&self, batch: &Batch, row: usize, frame: &mut Frame) -> Result<()> {
        for (place, &variable) in self.variables.iter().enumerate() {
            frame.set(variable, self.decoder.value(batch, row, place)?);
        }
        Ok(())
    }
}

/// What is read from one layout, and what is then tested.
struct Stage {
    filter: Option<Filter>,
    /// The conjuncts that the filter does not settle.
    tests: Vec<usize>,
    decoding: Arc<Decoding>,
}

enum Entries {
    Cursors(Cursors),
    /// The spans of a point lookup that are yet to be fetched, counted in the scan's direction.
    Points {
        left: Range<usize>,
        examined: u64,
    },
}

/// One path's entries.
struct PathReader {
    /// Its place among the branches of a union.
    branch: usize,
    entries: Entries,
    stage: Stage,
    row_keys: Option<RowKeys>,
    actual: Actual,
}

pub(crate) struct ScanReader {
    scan: Arc<TableScan>,
    decision: Arc<ScanDecision>,
    execution: Arc<Execution>,
    paths: Vec<PathReader>,
    /// Unless the path covers the query.
    lookup: Option<Stage>,
    /// The keys that a union has found and not yet looked up, last first.
    united: Option<Vec<RowKey>>,
    looked_up: u64,
    /// Those of the rows looked up that the store has not returned.
    rejected: u64,
    /// Whether it counts as the scan, of which others may read further parts.
    is_first: bool,
    batch_rows: usize,
}

impl ScanReader {
    /// Readers whose rows, one reader after another, are the scan's. None if it is empty.
    pub fn open(
        scan: &Arc<TableScan>,
        decision: &Arc<ScanDecision>,
        execution: &Arc<Execution>,
        at_most: usize,
    ) -> Vec<Self> {
        let reader = |paths, lookup| Self {
            scan: scan.clone(),
            decision: decision.clone(),
            execution: execution.clone(),
            paths,
            lookup,
            united: None,
            looked_up: 0,
            rejected: 0,
            is_first: false,
            batch_rows: decision
                .limit
                .map_or(SMALL_BATCH_ROWS, |limit| (limit as usize).clamp(1, SMALL_BATCH_ROWS)),
        };
        let mut readers = Vec::with_capacity(at_most);
        match &decision.choice.access {
            Access::Empty => {}
            Access::Path(path) => {
                let parts = if decision.limit.is_some() || scan.is_merged(decision, path) {
                    1
                } else {
                    at_most
                };
                for pieces in scan.pieces(decision, path, execution, parts) {
                    let (early, late) = scan.split_tests(decision, path);
                    let lookup =
                        (!path.is_covering).then(|| scan.stage(decision, TABLE, late, false));
                    readers.push(reader(
                        vec![scan.path_reader(decision, path, 0, early, pieces)],
                        lookup,
                    ));
                }
            }
            Access::Union(branches) => {
                let branch = |(number, (_, path)): (usize, &(Condition, PathScan))| {
                    let pieces =
                        scan.pieces(decision, path, execution, 1).into_iter().flatten().collect();
                    scan.path_reader(decision, path, number, Vec::new(), pieces)
                };
                let lookup = scan.stage(decision, TABLE, decision.remaining(None).collect(), false);
                readers
                    .push(reader(branches.iter().enumerate().map(branch).collect(), Some(lookup)));
            }
        }
        readers.iter_mut().take(1).for_each(|first| first.is_first = true);
        readers
    }

    /// For a scan that runs a row at a time: the reader that was opened [ahead](Self::ahead), or a new one.
    pub fn alone(
        scan: &Arc<TableScan>,
        decision: &Arc<ScanDecision>,
        execution: &Arc<Execution>,
    ) -> Vec<Self> {
        let is_meant = |ahead: &mut Box<Self>| Arc::ptr_eq(&ahead.decision, decision);
        let ahead = execution.read_ahead.lock().take_if(is_meant);
        ahead.map_or_else(|| Self::open(scan, decision, execution, 1), |ahead| vec![*ahead])
    }

    /// A reader that has its first entries already, if they are a remote store's and it reads ranges.
    pub async fn ahead(
        scan: &Arc<TableScan>,
        decision: &Arc<ScanDecision>,
        execution: &Arc<Execution>,
    ) -> Result<Option<Box<Self>>> {
        let reads_ranges =
            matches!(&decision.choice.access, Access::Path(path) if path.kind != ScanKind::Point);
        if !reads_ranges || decision.is_indirect() || decision.limit == Some(0) {
            return Ok(None);
        }
        let mut reader = Self::open(scan, decision, execution, 1).pop().map(Box::new);
        if let Some(Self { paths, batch_rows, .. }) = reader.as_deref_mut()
            && let [PathReader { entries: Entries::Cursors(cursors), .. }] = &mut paths[..]
        {
            cursors.fetch_ahead(*batch_rows, &*execution.reader).await.map_err(store_error)?;
        }
        Ok(reader)
    }

    fn last_stage(&self) -> &Stage {
        self.lookup.as_ref().unwrap_or_else(|| &self.paths[0].stage)
    }

    pub fn decoding(&self) -> &Decoding {
        &self.last_stage().decoding
    }

    /// What the decoded rows must still satisfy.
    pub fn tests(&self) -> impl Iterator<Item = &Scalar> {
        self.last_stage().tests.iter().map(|&each| &self.scan.conjuncts[each].test)
    }

    /// Some more rows, perhaps none, or `None` at the end.
    pub fn next(&mut self, frame: &mut Frame) -> Result<Option<Batch>> {
        let max_rows = self.batch_rows;
        let is_careful = self.lookup.is_some() || self.decision.limit.is_some();
        self.batch_rows =
            (max_rows * 4).min(if is_careful { SMALL_BATCH_ROWS } else { BATCH_ROWS });
        let (scan, execution) = (&self.scan, &*self.execution);
        let store = self.decision.reader(execution)?;
        if let (Access::Path(path), None) = (&self.decision.choice.access, &self.lookup) {
            return self.paths[0].next(scan, path, max_rows, store, execution);
        }
        let (mut spaces, mut bytes, mut ends) =
            (Vec::with_capacity(32), Vec::with_capacity(512), Vec::with_capacity(32));
        ends.push(0);
        match &self.decision.choice.access {
            Access::Empty => return Ok(None),
            Access::Path(path) => {
                let reader = &mut self.paths[0];
                let Some(batch) = reader.next(scan, path, max_rows, store, execution)? else {
                    return Ok(None);
                };
                let Some(row_keys) = &reader.row_keys else { return Ok(None) };
                for row in 0..batch.rows {
                    reader.stage.decoding.load(&batch, row, frame)?;
                    if Scalar::all_hold(
                        reader.stage.tests.iter().map(|&each| &scan.conjuncts[each].test),
                        frame,
                    )? {
                        spaces.push(row_keys.append(&batch, row, &mut bytes)?);
                        ends.push(bytes.len());
                    } else {
                        reader.actual.returned -= 1;
                    }
                }
            }
            Access::Union(branches) => {
                if self.united.is_none() {
                    self.united = Some(unite(scan, branches, &mut self.paths, store, execution)?);
                }
                let Some(united) = self.united.as_mut().filter(|keys| !keys.is_empty()) else {
                    return Ok(None);
                };
                for key in united.drain(united.len().saturating_sub(max_rows)..).rev() {
                    spaces.push(key.space);
                    bytes.extend(key.bytes);
                    ends.push(bytes.len());
                }
            }
        }
        let keys: Vec<&[u8]> = ends.windows(2).map(|ends| &bytes[ends[0]..ends[1]]).collect();
        self.looked_up += keys.len() as u64;
        let Stage { filter, decoding, .. } = self.last_stage();
        let batch = fetch(
            &spaces,
            &keys,
            decoding.decoder.projection(),
            filter.as_ref(),
            store,
            execution,
        )?;
        self.rejected += keys.len().saturating_sub(batch.rows) as u64;
        Ok(Some(batch))
    }

    fn count(&self) {
        let Self { scan, decision, execution, is_first, .. } = self;
        execution.context.session.activity.update(|_, tally| {
            tally.counters.rows_read += self.looked_up;
            tally.counters.rows_filtered += self.rejected;
            for reader in &self.paths {
                let path = match &decision.choice.access {
                    Access::Empty => continue,
                    Access::Path(path) => path,
                    Access::Union(branches) => &branches[reader.branch].1,
                };
                let (read, passed) = (reader.examined(), reader.actual.returned);
                let used = PathUse { path, is_first: *is_first, read, passed };
                scan.count(decision, used, execution, tally);
            }
        });
    }
}

impl Drop for ScanReader {
    fn drop(&mut self) {
        // A statement that has outrun the short route begins again, and counts that scan instead.
        if self.execution.budget() >= 0 && !std::thread::panicking() {
            self.count();
        }
        let Some(profile) = &self.execution.profile else { return };
        profile.add(
            &*self.scan,
            Part::Lookup,
            Actual { read: self.looked_up, ..Actual::default() },
        );
        for path in &self.paths {
            profile.add(
                &*self.scan,
                Part::Branch(path.branch),
                Actual { read: path.examined(), ..path.actual },
            );
        }
    }
}

/// Every key that a branch finds, once, in falling order.
fn unite(
    scan: &TableScan,
    branches: &[(Condition, PathScan)],
    readers: &mut [PathReader],
    store: &dyn Reader,
    execution: &Execution,
) -> Result<Vec<RowKey>> {
    let mut keys = Vec::new();
    for (reader, (_, path)) in readers.iter_mut().zip(branches) {
        while let Some(batch) = reader.next(scan, path, BATCH_ROWS, store, execution)? {
            let Some(row_keys) = &reader.row_keys else { break };
            for row in 0..batch.rows {
                keys.push(row_keys.of_batch(&batch, row)?);
            }
        }
    }
    keys.sort_unstable_by(|a, b| b.bytes.cmp(&a.bytes));
    keys.dedup();
    Ok(keys)
}

impl PathReader {
    fn examined(&self) -> u64 {
        match &self.entries {
            Entries::Cursors(cursors) => cursors.examined(),
            Entries::Points { examined, .. } => *examined,
        }
    }

    fn next(
        &mut self,
        scan: &TableScan,
        path: &PathScan,
        max_rows: usize,
        store: &dyn Reader,
        execution: &Execution,
    ) -> Result<Option<Batch>> {
        let (started, examined_before) =
            (execution.profile.as_ref().map(|_| Instant::now()), self.examined());
        let batch = match &mut self.entries {
            Entries::Cursors(cursors) => cursors.next(max_rows, store, execution)?,
            Entries::Points { left, .. } if left.start == left.end => None,
            Entries::Points { left, examined } => {
                let (spans, layout) = (&path.spans.spans, &scan.sources[path.path].layout);
                let key = |number: usize| match path.direction {
                    Direction::Forward => &spans[number].start[..],
                    Direction::Reverse => &spans[spans.len() - 1 - number].start[..],
                };
                let keys: SmallVec<[&[u8]; 1]> = left.take(max_rows).map(key).collect();
                let spaces: SmallVec<[SpaceId; 1]> =
                    keys.iter().filter_map(|key| layout.space_of(key)).collect();
                let Stage { filter, decoding, .. } = &self.stage;
                let batch = fetch(
                    &spaces,
                    &keys,
                    decoding.decoder.projection(),
                    filter.as_ref(),
                    store,
                    execution,
                )?;
                *examined += if filter.is_some() { keys.len() } else { batch.rows } as u64;
                Some(batch)
            }
        };
        let rows = batch.as_ref().map_or(0, |batch| batch.rows);
        execution.spend(rows + (self.examined() - examined_before) as usize / 16)?;
        self.actual.returned += rows as u64;
        self.actual.time =
            started.map(|started| self.actual.time.unwrap_or_default() + started.elapsed());
        Ok(batch)
    }
}

type Piece = (SpaceId, Vec<Span>);

impl TableScan {
    /// Whether regions must be merged to give the order that is wanted.
    pub(super) fn is_merged(&self, decision: &ScanDecision, path: &PathScan) -> bool {
        decision.is_ordered
            && path.kind != ScanKind::Point
            && self.order.as_ref().is_some_and(|order| !order.is_empty())
            && !self.sources[path.path].layout.regions_are_ordered()
    }

    /// Whether a path's rows may come unfiltered, since a limit is likely to stop their merge early.
    fn defers_filter(&self, decision: &ScanDecision, path: usize) -> bool {
        decision.limit.is_some()
            && matches!(&decision.choice.access, Access::Path(chosen)
                if chosen.path == path && self.is_merged(decision, chosen))
    }

    /// The remaining conjuncts that a path's entries can answer, and those that need the row.
    pub(super) fn split_tests(
        &self,
        decision: &ScanDecision,
        path: &PathScan,
    ) -> (Vec<usize>, Vec<usize>) {
        let covered = &self.paths[path.path].covers_conjunct;
        // A test that can fail must not overtake one that stands before it to guard it.
        let mut is_waiting = false;
        decision.remaining(Some(path)).partition(|&each| {
            let is_early = covered[each] && !(is_waiting && self.conjuncts[each].test.can_fail());
            is_waiting |= !is_early;
            is_early
        })
    }

    /// What a scan reads, in its direction, dealt into at most `parts` runs.
    fn pieces(
        &self,
        decision: &ScanDecision,
        path: &PathScan,
        execution: &Execution,
        parts: usize,
    ) -> SmallVec<[Vec<Piece>; 1]> {
        if path.kind == ScanKind::Point {
            return [Vec::new()].into();
        }
        let (spans, regions) = (&path.spans.spans, self.regions(decision, path));
        let cuts = parts.div_ceil(regions.len().max(1));
        let mut pieces = Vec::with_capacity(regions.len());
        for region in regions {
            let space = self.sources[path.path].layout.space(region);
            match &spans[..] {
                [span] if cuts > 1 => {
                    let mut start = span.start.clone();
                    for point in decision.split_points(execution, space, span, cuts) {
                        let start = std::mem::replace(&mut start, point.clone());
                        pieces.push((space, vec![Span { start, end: Some(point) }]));
                    }
                    pieces.push((space, vec![Span { start, end: span.end.clone() }]));
                }
                _ => pieces.extend(
                    spans
                        .chunks(spans.len().div_ceil(cuts).max(1))
                        .map(|spans| (space, spans.to_vec())),
                ),
            }
        }
        if path.direction == Direction::Reverse {
            pieces.reverse();
        }
        match parts {
            1 => [pieces].into(),
            _ => {
                pieces.chunks(pieces.len().div_ceil(parts).max(1)).map(<[Piece]>::to_vec).collect()
            }
        }
    }

    fn path_reader(
        &self,
        decision: &ScanDecision,
        path: &PathScan,
        branch: usize,
        tests: Vec<usize>,
        pieces: Vec<Piece>,
    ) -> PathReader {
        let is_merged =
            self.is_merged(decision, path) && matches!(decision.choice.access, Access::Path(_));
        let (stage, row_keys) = if path.is_covering {
            (self.stage(decision, path.path, tests, is_merged), None)
        } else {
            let (filter, tests) = self.push_down(decision, path.path, tests);
            let (fields, variables) = self.fields(&[], &tests);
            let (decoder, row_keys) = self.sources[path.path].layout.row_keys(&fields);
            (
                Stage { filter, tests, decoding: Arc::new(Decoding { decoder, variables }) },
                Some(row_keys),
            )
        };
        let scan = |(space, spans)| Scan {
            space,
            spans,
            projection: stage.decoding.decoder.projection().clone(),
            filter: stage.filter.clone(),
            direction: path.direction,
            limit: None,
        };
        let entries = match path.kind {
            ScanKind::Point => Entries::Points { left: 0..path.spans.spans.len(), examined: 0 },
            _ => Entries::Cursors(Cursors::new(
                pieces.into_iter().map(scan).collect(),
                is_merged,
                self.defers_filter(decision, path.path),
                decision.limit.is_some(),
            )),
        };
        PathReader { branch, entries, stage, row_keys, actual: Actual::default() }
    }

    /// The stage that yields the scan's outputs.
    fn stage(
        &self,
        decision: &ScanDecision,
        path: usize,
        tests: Vec<usize>,
        needs_keys: bool,
    ) -> Stage {
        let (filter, tests) = self.push_down(decision, path, tests);
        let decoding = || {
            let (fields, variables) = self.fields(&self.outputs, &tests);
            let decoder = self.sources[path].layout.decoder(&fields);
            Arc::new(Decoding {
                decoder: if needs_keys { decoder.with_keys() } else { decoder },
                variables,
            })
        };
        let is_usual = tests.is_empty() && !needs_keys;
        let decoding = if is_usual {
            self.sources[path].outputs.get_or_init(decoding).clone()
        } else {
            decoding()
        };
        Stage { filter, tests, decoding }
    }

    /// The store's filter for some conjuncts, and those of them that it does not settle.
    fn push_down(
        &self,
        decision: &ScanDecision,
        path: usize,
        mut tests: Vec<usize>,
    ) -> (Option<Filter>, Vec<usize>) {
        let of_set = |term, set: &ValueSet| {
            let cell = self.sources[path].layout.cell_filter(self.field(path, term)?)?;
            set.to_filter(self.terms.ty(term), |spans| cell.within(spans), || cell.is_null())
        };
        let (mut filters, is_deferred) = (Vec::new(), self.defers_filter(decision, path));
        tests.retain(|&each| {
            let whole = decision.conditions[each].to_filter(&of_set);
            let is_left = whole.is_none() || is_deferred;
            match (whole, &decision.conditions[each]) {
                (None, Condition::And(parts)) => {
                    filters.extend(parts.iter().filter_map(|part| part.to_filter(&of_set)))
                }
                (whole, _) => filters.extend(whole),
            }
            is_left
        });
        (if filters.len() > 1 { Some(Filter::And(filters)) } else { filters.pop() }, tests)
    }

    fn fields(&self, outputs: &[usize], tests: &[usize]) -> (Vec<Field>, Vec<Variable>) {
        let mut positions = outputs.to_vec();
        positions.extend(tests.iter().flat_map(|&each| &self.conjuncts[each].columns));
        positions.sort_unstable();
        positions.dedup();
        positions
            .into_iter()
            .map(|position| (Field::Column(position), self.columns[position]))
            .unzip()
    }
}
