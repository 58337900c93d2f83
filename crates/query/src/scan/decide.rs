//! Choosing a scan's path for one execution, with the store's estimates.

use std::sync::Arc;

use bennu_kv::{Direction, Projection, Reader, Scan, SpaceId, Span};
use bennu_plan::{
    Access, Choice, Condition, Enabled, KeyColumn, KeySpans, PathScan, Request, Role, Statistics,
    TABLE, choose,
};
use bennu_table::{ForeignReader, Past, Regions};
use bennu_types::{Result, SqlError, SqlState, Value};

use super::TableScan;
use crate::decision::Deciding;
use crate::execution::{Execution, Frame};
use crate::scalar::Scalar;

/// Buckets fill evenly, so a few stand for all.
const SAMPLED_BUCKETS: usize = 4;
const SAMPLED_KEYS: usize = 6;
/// How many values to list before judging from their rows whether there will be too many.
const VALUES_BEFORE_JUDGING: usize = 8;

#[derive(Debug)]
pub(crate) struct ScanDecision {
    pub choice: Choice,
    pub is_ordered: bool,
    /// One for each conjunct.
    pub(super) conditions: Vec<Condition>,
    /// How many rows the consumer is likely to take.
    pub limit: Option<u64>,
    /// The regions that the conditions on the table's key leave to local indexes.
    local_regions: Vec<u16>,
    /// How many of the conditions are the statement's own, and so must hold.
    stated: usize,
    /// What is read under AS OF, once its time is known. A failure waits for the first read.
    past: Option<Box<Result<Past>>>,
    /// What is read of a foreign table.
    foreign: Option<Result<ForeignReader>>,
}

impl ScanDecision {
    pub fn rows_taken(&self) -> f64 {
        self.limit.map_or(self.choice.rows, |limit| self.choice.rows.min(limit as f64))
    }

    pub fn is_keyed(&self) -> bool {
        let awaits = |scan: &PathScan| scan.spans.awaited.is_some();
        match &self.choice.access {
            Access::Empty => false,
            Access::Path(scan) => awaits(scan),
            Access::Union(branches) => branches.iter().any(|(_, scan)| awaits(scan)),
        }
    }

    pub(super) fn reader<'a>(&'a self, execution: &'a Execution) -> Result<&'a dyn Reader> {
        match (self.past.as_deref(), &self.foreign) {
            (None, None) => Ok(&*execution.reader),
            (Some(Ok(past)), _) => Ok(past),
            (_, Some(Ok(foreign))) => Ok(foreign),
            (Some(Err(error)), _) | (_, Some(Err(error))) => Err(error.clone()),
        }
    }

    /// Whether it reads the past or a foreign table, and so not the statement's own reader.
    pub(super) fn is_indirect(&self) -> bool {
        self.past.is_some() || self.foreign.is_some()
    }

    /// Rising keys that cut a span into at most `parts` pieces.
    pub(super) fn split_points(
        &self,
        execution: &Execution,
        space: SpaceId,
        span: &Span,
        parts: usize,
    ) -> Vec<Vec<u8>> {
        match &self.foreign {
            Some(Ok(foreign)) => {
                execution.context.wait(foreign.region_cuts(span, parts)).unwrap_or_default()
            }
            _ => execution.reader.split_points(space, span, parts),
        }
    }

    /// The conjuncts that the spans of `scan` leave to be tested.
    pub(super) fn remaining(&self, scan: Option<&PathScan>) -> impl Iterator<Item = usize> {
        (0..self.stated).filter(move |&each| {
            !matches!(self.conditions[each], Condition::Constant(true))
                && scan.is_none_or(|scan| scan.spans.roles[each] != Role::Enforced)
        })
    }
}

impl TableScan {
    pub fn decide(&self, frame: &mut Frame, deciding: Deciding) -> ScanDecision {
        let resolve = |conjunct: &super::Conjunct| {
            conjunct.predicate.resolve(&self.terms, frame, Some(deciding))
        };
        let mut conditions: Vec<_> = self.conjuncts.iter().map(resolve).collect();
        if !self.derived.is_empty() {
            self.derive(&mut conditions, &frame.execution.context);
        }
        let past = self.as_of.as_ref().map(|time| Box::new(self.past(time, frame, deciding)));
        let limit = self.limit.as_ref().filter(|_| self.order.is_some());
        let limit = limit.and_then(|limit| deciding.rows_taken(limit, frame));
        let mut local_regions = Vec::new();
        if self.sources.iter().any(|source| source.layout.is_local()) {
            let of_rows = KeySpans::build(&self.paths[TABLE].key, &conditions);
            local_regions = self.sources[TABLE].layout.regions_for(&of_rows.spans);
        }
        let foreign = self.table.is_foreign().then(|| frame.execution.foreign_reader(&self.table));
        let mut enabled = enabled(&frame.execution);
        // A union fetches rows by their keys, which must identify them.
        enabled.unions &= foreign.is_none() || self.paths[TABLE].is_unique;
        let request = Request {
            paths: &self.paths,
            conjuncts: &conditions,
            order: self.order.as_deref().unwrap_or_default(),
            limit,
            enabled,
            hints: &self.hints,
        };
        let choice = choose(
            request,
            &Sampler { scan: self, execution: &frame.execution, local_regions: &local_regions },
        );
        if !choice.follows_hints {
            frame
                .execution
                .warn_once(format!("a hint cannot be followed for table \"{}\"", self.table.name));
        }
        let is_ordered = choice.is_ordered && self.order.is_some();
        ScanDecision {
            choice,
            is_ordered,
            stated: conditions.len() - self.derived.len(),
            past,
            foreign,
            conditions,
            limit: limit.filter(|_| is_ordered),
            local_regions,
        }
    }

    fn past(&self, time: &Scalar, frame: &mut Frame, deciding: Deciding) -> Result<Past> {
        if !deciding.knows(time) {
            return Err(SqlError::internal("an estimate of a scan was run"));
        }
        let Value::TimestampTz(time) = time.evaluate(frame)? else {
            return Err(SqlError::new(
                SqlState::NULL_VALUE_NOT_ALLOWED,
                "the time of AS OF cannot be null",
            ));
        };
        let Execution { context, reader, with_expired, snapshot_time, .. } = &*frame.execution;
        let stored = with_expired.as_ref().unwrap_or(reader).clone();
        context.wait(Past::of(
            &self.table,
            stored,
            time,
            context.statement_time,
            *snapshot_time,
            &context.settings.style,
        ))?
    }

    /// The regions that a scan visits, rising.
    pub(super) fn regions(&self, decision: &ScanDecision, scan: &PathScan) -> Vec<u16> {
        self.regions_of(scan.path, &scan.spans.spans, &decision.local_regions)
    }

    fn regions_of(&self, path: usize, spans: &[Span], local_regions: &[u16]) -> Vec<u16> {
        let layout = &self.sources[path].layout;
        if layout.is_local() { local_regions.to_vec() } else { layout.regions_for(spans) }
    }

    pub(super) fn estimate(
        &self,
        decision: &ScanDecision,
        execution: &Execution,
        path: usize,
        spans: &[Span],
    ) -> f64 {
        Sampler { scan: self, execution, local_regions: &decision.local_regions }.rows(path, spans)
    }
}

pub(super) fn enabled(execution: &Execution) -> Enabled {
    let settings = &execution.context.settings;
    Enabled {
        full_scans: settings.enable_seqscan,
        spans: settings.enable_indexscan,
        covering_scans: settings.enable_indexonlyscan,
        unions: settings.enable_bitmapscan,
    }
}

struct Sampler<'a> {
    scan: &'a TableScan,
    execution: &'a Execution,
    local_regions: &'a [u16],
}

impl Sampler<'_> {
    fn reader(&self) -> &dyn Reader {
        &*self.execution.reader
    }

    /// The first key within the spans. A failed read counts as no answer; the scan will report it.
    fn first_key(&self, space: SpaceId, spans: &[Span]) -> Option<Option<Vec<u8>>> {
        let projection = Arc::new(Projection { keys: true, columns: Vec::new() });
        let (spans, direction) = (spans.to_vec(), Direction::Forward);
        let mut cursor = self.reader().scan(Scan {
            space,
            spans,
            projection,
            filter: None,
            direction,
            limit: Some(1),
        });
        while let Some(batch) = self.execution.read(cursor.next(1)).ok()? {
            if batch.rows > 0 {
                return Some(batch.keys.get(0).map(<[u8]>::to_vec));
            }
        }
        Some(None)
    }
}

impl Statistics for Sampler<'_> {
    fn rows(&self, path: usize, spans: &[Span]) -> f64 {
        if self.scan.table.is_foreign() {
            return ForeignReader::guess_rows(spans) as f64;
        }
        let layout = &self.scan.sources[path].layout;
        let in_region = |region: u16| self.reader().estimate(layout.space(region), spans) as f64;
        if matches!(layout.regions(), Regions::Single) {
            return in_region(0);
        }
        let regions = self.scan.regions_of(path, spans, self.local_regions);
        if matches!(layout.regions(), Regions::Salted(_)) && regions.len() > 2 * SAMPLED_BUCKETS {
            let sampled: f64 = regions[..SAMPLED_BUCKETS].iter().copied().map(in_region).sum();
            return sampled * regions.len() as f64 / SAMPLED_BUCKETS as f64;
        }
        regions.into_iter().map(in_region).sum()
    }

    fn is_remote(&self) -> bool {
        self.reader().is_remote()
    }

    fn rows_per_value(&self, path: usize, columns: usize) -> f64 {
        if self.scan.table.is_foreign() {
            return ForeignReader::ROWS_PER_VALUE;
        }
        let source = &self.scan.sources[path];
        if let Some(&known) = source.rows_per_value[columns].get() {
            return known;
        }
        let everything = [Span::all()];
        let sample = |space| {
            let first = self.first_key(space, &everything)??;
            Some(
                [vec![first], self.reader().split_points(space, &everything[0], SAMPLED_KEYS)]
                    .concat(),
            )
        };
        let keys = source.layout.spaces().find_map(sample).unwrap_or_default();
        let prefixes =
            keys.iter().filter_map(|key| prefix(&self.scan.paths[path].key[..columns], key));
        let mut counts: Vec<f64> =
            prefixes.map(|prefix| self.rows(path, &[Span::prefix(prefix.to_vec())])).collect();
        counts.sort_by(f64::total_cmp);
        let median = counts.get(counts.len().saturating_sub(1) / 2);
        median.map_or(1.0, |median| *source.rows_per_value[columns].get_or_init(|| median.max(1.0)))
    }

    fn values(
        &self,
        path: usize,
        spans: &[Span],
        column: usize,
        at_most: usize,
    ) -> Option<Vec<Value>> {
        // The values that a column has now say nothing of those that it had, or of those that
        // another application is about to write.
        let is_settled = self.scan.as_of.is_none() && !self.scan.table.is_foreign();
        let key = is_settled.then_some(&self.scan.paths[path].key)?;
        let mut values = Vec::new();
        for region in self.scan.regions_of(path, spans, self.local_regions) {
            let space = self.scan.sources[path].layout.space(region);
            let (mut rest, mut seen) = (spans.to_vec(), 0);
            while let Some(first) = self.first_key(space, &rest)? {
                let start = prefix(&key[..column], &first)?.len();
                values.push(key[column].part.decode(&mut &first[start..]).ok()?);
                let Some(next) = Span::after_prefix(prefix(&key[..=column], &first)?) else {
                    break;
                };
                rest.retain(|span| !span.ends_before(&next));
                let Some(span) = rest.first_mut() else { break };
                span.start = next.max(std::mem::take(&mut span.start));
                seen += 1;
                if seen == VALUES_BEFORE_JUDGING {
                    let total = self.reader().estimate(space, spans) as f64;
                    let passed =
                        (total - self.reader().estimate(space, &rest) as f64).max(seen as f64);
                    seen = if seen as f64 * total / passed > 4.0 * at_most as f64 {
                        usize::MAX
                    } else {
                        seen
                    };
                }
                if seen > at_most {
                    return None;
                }
            }
            values.sort_unstable();
            values.dedup();
            if values.len() > at_most {
                return None;
            }
        }
        Some(values)
    }
}

/// The bytes that the columns take at the start of `key`.
fn prefix<'a>(columns: &[KeyColumn], key: &'a [u8]) -> Option<&'a [u8]> {
    let add = |length: usize, column: &KeyColumn| {
        Some(length + column.part.length(key.get(length..)?).ok()?)
    };
    key.get(..columns.iter().try_fold(0, add)?)
}
