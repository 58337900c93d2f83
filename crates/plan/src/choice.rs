//! Choosing how to read a table.
//!
//! Costs are in units of one row passed over by a scan. Estimates only rank the paths: each of them
//! gives the same rows. Where a path that matches the conditions is cheap, no full scan is
//! considered, so that a plan checked on test data shows the index that real data will use.

use std::cell::OnceCell;

use bennu_kv::{Direction, Span};
use bennu_types::Value;
use smallvec::SmallVec;

use crate::{Awaited, Condition, KeySpans, Request, Role, SpanHint, TABLE, ValueSet};

const SEEK_COST: f64 = 20.0;
const LOOKUP_COST: f64 = 40.0;
const SORT_COST: f64 = 10.0;
/// A path is cheap if it finds this few rows, or its table has this few.
const FEW_MATCHES: f64 = 1000.0;
const SMALL_TABLE: f64 = 5000.0;
/// Smaller tables are costed as if filled up to this size with typical rows.
const ASSUMED_ROWS: f64 = 1000.0;
/// Skipping from one value of a column to the next must pass over this many rows to be worth it.
const ROWS_PER_SKIP: f64 = 32.0;
/// Listing a column's values takes some round trips to a remote store, which cost this much.
const REMOTE_LISTING_COST: f64 = 4000.0;
const MAX_SKIPS: usize = 1024;
const MAX_HINTED_SKIPS: usize = 20_000;
const MAX_UNION_BRANCHES: usize = 64;
/// Trying an OR as a union reads all conjuncts, so only the first few are tried.
const MAX_UNIONS_TRIED: usize = 16;

/// What the store can tell of a table's paths.
pub trait Statistics {
    /// About how many entries the spans hold.
    fn rows(&self, path: usize, spans: &[Span]) -> f64;

    /// Whether each read crosses a network.
    fn is_remote(&self) -> bool {
        false
    }

    /// About how many entries share one value of the first `columns` key columns.
    fn rows_per_value(&self, path: usize, columns: usize) -> f64;

    /// Every value that a key column has within the spans, unless there are more than `at_most`.
    fn values(
        &self,
        path: usize,
        spans: &[Span],
        column: usize,
        at_most: usize,
    ) -> Option<Vec<Value>>;
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub access: Access,
    /// About how many rows satisfy the conditions, whatever the limit.
    pub rows: f64,
    pub cost: f64,
    /// Whether rows come in the requested order.
    pub is_ordered: bool,
    pub follows_hints: bool,
}

#[derive(Clone, Debug)]
pub enum Access {
    /// The conditions contradict each other.
    Empty,
    Path(PathScan),
    /// The rows whose keys any of the scans finds, each with the case of an OR that it serves.
    Union(Vec<(Condition, PathScan)>),
}

#[derive(Clone, Debug)]
pub struct PathScan {
    pub path: usize,
    pub kind: ScanKind,
    pub spans: KeySpans,
    pub direction: Direction,
    /// Whether the table itself need not be read as well.
    pub is_covering: bool,
    /// About how many entries the spans hold.
    pub entries: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanKind {
    Point,
    Range,
    Skip,
    Full,
}

struct Candidate {
    scan: PathScan,
    is_ordered: bool,
}

struct Chooser<'a> {
    request: Request<'a>,
    statistics: &'a dyn Statistics,
    table_rows: OnceCell<f64>,
}

pub fn choose(request: Request, statistics: &dyn Statistics) -> Choice {
    Chooser { request, statistics, table_rows: OnceCell::new() }.choose()
}

impl Chooser<'_> {
    fn choose(&self) -> Choice {
        let Request { paths, conjuncts, enabled, hints, .. } = self.request;
        if is_contradiction(conjuncts) {
            return Choice::empty();
        }
        let is_hinted = |path: &usize| hints.paths.contains(path);
        let mut usable: SmallVec<[usize; 8]> =
            (0..paths.len()).filter(|&path| paths[path].holds_all(conjuncts)).collect();
        let follows_path_hint = usable.iter().any(is_hinted);
        if follows_path_hint {
            usable.retain(|path| is_hinted(path));
        } else if !enabled.spans && enabled.full_scans {
            let scan = self.candidate(TABLE, KeySpans::everything(conjuncts.len()), conjuncts);
            let is_ordered = self.request.order.is_empty();
            let scan = PathScan { direction: Direction::Forward, ..scan.scan };
            return self.finish(Candidate { scan, is_ordered }, None, false);
        }

        let mut candidates: SmallVec<[Candidate; 2]> = SmallVec::new();
        for &path in &usable {
            let Some(spans) = self.narrowing_spans(path, conjuncts) else { continue };
            if spans.spans.is_empty() {
                return Choice::empty();
            }
            let candidate = self.candidate(path, spans, conjuncts);
            if candidate.scan.kind == ScanKind::Point && candidate.scan.spans.spans.len() == 1 {
                return self.finish(candidate, None, follows_path_hint);
            }
            candidates.push(candidate);
        }
        let rows = candidates.iter().map(|each| self.matches(&each.scan)).reduce(f64::min);
        let has_cheap_match = candidates.iter().any(|each| self.is_cheap(each.scan.entries));
        if !has_cheap_match && (enabled.full_scans || candidates.is_empty()) {
            self.add_full_scans(&usable, follows_path_hint, &mut candidates);
        }

        let best = self.cheapest(candidates, rows);
        let best = self.skipping(&usable, &best, rows).unwrap_or(best);
        let choice = self.finish(best, rows, follows_path_hint);
        if has_cheap_match || follows_path_hint {
            return choice;
        }
        self.union(&choice).unwrap_or(choice)
    }

    fn narrowing_spans(&self, path: usize, conjuncts: &[Condition]) -> Option<KeySpans> {
        let path = &self.request.paths[path];
        let key = &path.key[..path.searchable];
        let first = key.first()?.term;
        if !conjuncts.iter().any(|conjunct| conjunct.narrows(first)) {
            return None;
        }
        let mut spans = KeySpans::build(key, conjuncts);
        if self.request.hints.spans == Some(SpanHint::Range) {
            spans.widen_to_one();
        }
        (spans.narrowed > 0).then_some(spans)
    }

    fn candidate(
        &self,
        position: usize,
        mut spans: KeySpans,
        conjuncts: &[Condition],
    ) -> Candidate {
        let Request { paths, order, enabled, .. } = self.request;
        let path = &paths[position];
        if let Some(predicate) = &path.predicate {
            for (role, conjunct) in spans.roles.iter_mut().zip(conjuncts) {
                if predicate.implies(conjunct) {
                    *role = Role::Enforced;
                }
            }
        }
        let kind = if spans.narrowed == 0 {
            ScanKind::Full
        } else if path.is_unique && spans.pinned == path.searchable {
            ScanKind::Point
        } else if spans.has_gaps() || spans.awaited == Some(Awaited::List) {
            ScanKind::Skip
        } else {
            ScanKind::Range
        };
        let entries = match (kind, spans.awaited) {
            (ScanKind::Point, _) => spans.spans.len() as f64,
            (ScanKind::Full, _) if path.predicate.is_none() => self.table_rows(),
            (_, None) => self.statistics.rows(position, &spans.spans),
            (_, Some(Awaited::Range)) => self.statistics.rows(position, &spans.spans) / 3.0,
            (_, Some(Awaited::Band)) => self.statistics.rows(position, &spans.spans) / 200.0,
            (_, Some(_)) => {
                spans.spans.len() as f64 * self.statistics.rows_per_value(position, spans.listed)
            }
        };
        let mut tested = spans.roles.iter().zip(&path.covers_conjunct);
        let is_covering = position == TABLE
            || enabled.covering_scans
                && path.covers_output
                && tested.all(|(role, &covered)| covered || *role == Role::Enforced);
        let direction = path.direction_for(order, conjuncts);
        let (is_ordered, direction) = (direction.is_some(), direction.unwrap_or_default());
        let scan = PathScan { path: position, kind, spans, direction, is_covering, entries };
        Candidate { scan, is_ordered }
    }

    /// Adds the table, and the indexes that give order or hold only some rows.
    fn add_full_scans(
        &self,
        usable: &[usize],
        is_hinted: bool,
        candidates: &mut SmallVec<[Candidate; 2]>,
    ) {
        let Request { paths, conjuncts, order, .. } = self.request;
        let serves = |path: usize| {
            paths[path].predicate.is_some()
                || !order.is_empty() && paths[path].direction_for(order, conjuncts).is_some()
        };
        let has_match = usable.iter().any(|&path| serves(path)) && self.table_rows() <= SMALL_TABLE;
        for &path in usable {
            let is_new = candidates.iter().all(|candidate| candidate.scan.path != path);
            if is_new && (is_hinted || serves(path) || path == TABLE && !has_match) {
                let spans = KeySpans::everything(conjuncts.len());
                candidates.push(self.candidate(path, spans, conjuncts));
            }
        }
    }

    fn cheapest(&self, mut candidates: SmallVec<[Candidate; 2]>, rows: Option<f64>) -> Candidate {
        let rank = |Candidate { scan, is_ordered }: &Candidate| {
            let KeySpans { listed, narrowed, .. } = scan.spans;
            let typical_share =
                0.002_f64.powi(listed as i32) * if narrowed > listed { 0.3 } else { 1.0 };
            let assumed = (ASSUMED_ROWS - self.table_rows()).max(0.0) * typical_share;
            self.cost(scan, scan.entries + assumed, *is_ordered, rows)
        };
        let positions = 0..candidates.len();
        let best = positions.min_by(|&a, &b| rank(&candidates[a]).total_cmp(&rank(&candidates[b])));
        candidates.swap_remove(best.unwrap_or_default())
    }

    /// A better path, found by listing the values of a column that keeps a later one from use.
    fn skipping(&self, usable: &[usize], best: &Candidate, rows: Option<f64>) -> Option<Candidate> {
        let Request { paths, conjuncts, hints, enabled, .. } = self.request;
        let mut least_cost = self.cost(&best.scan, best.scan.entries, best.is_ordered, rows);
        let at_most = match hints.spans {
            Some(SpanHint::Range) => return None,
            Some(SpanHint::Skip) => MAX_HINTED_SKIPS,
            None => MAX_SKIPS.min((least_cost / ROWS_PER_SKIP) as usize),
        };
        let is_worth_listing = match best.scan.kind != ScanKind::Full && self.statistics.is_remote()
        {
            true => least_cost >= REMOTE_LISTING_COST,
            false => least_cost >= FEW_MATCHES / 2.0,
        };
        let is_last_resort = !enabled.full_scans && best.scan.kind == ScanKind::Full;
        if is_last_resort || hints.spans.is_some() && best.scan.kind != ScanKind::Skip {
            least_cost = f64::INFINITY;
        } else if !is_worth_listing {
            return None;
        }
        let mut better = None;
        for &path in usable {
            let key = &paths[path].key[..paths[path].searchable];
            let is_narrowed = |column: usize| {
                key.get(column).is_some_and(|key| conjuncts.iter().any(|c| c.narrows(key.term)))
            };
            if !(1..key.len()).any(is_narrowed) {
                continue;
            }
            let spans = KeySpans::build(key, conjuncts);
            if spans.awaited.is_some() || !is_narrowed(spans.listed + 1) {
                continue;
            }
            let found = self.statistics.values(path, &spans.spans, spans.listed, at_most.max(2));
            let Some(values) = found else { continue };
            let column = key[spans.listed];
            let listing =
                Condition::within(column.term, ValueSet::of_column(column.part.ty, values));
            let mut spans = KeySpans::build(key, &[conjuncts, &[listing]].concat());
            spans.roles.pop();
            let mut candidate = self.candidate(path, spans, conjuncts);
            candidate.scan.kind = ScanKind::Skip;
            let cost =
                self.cost(&candidate.scan, candidate.scan.entries, candidate.is_ordered, rows);
            if cost < least_cost {
                (least_cost, better) = (cost, Some(candidate));
            }
        }
        better
    }

    /// A scan for each case of an OR, if that beats `rival`.
    fn union(&self, rival: &Choice) -> Option<Choice> {
        let Request { conjuncts, enabled, order, .. } = self.request;
        if !enabled.unions {
            return None;
        }
        let ors = (0..conjuncts.len()).filter(|&each| matches!(conjuncts[each], Condition::Or(_)));
        let unions = ors.take(MAX_UNIONS_TRIED).filter_map(|position| self.branches(position));
        let entries = |branches: &[(Condition, PathScan)]| -> f64 {
            branches.iter().map(|(_, scan)| scan.entries).sum()
        };
        let branches = unions.min_by(|a, b| entries(a).total_cmp(&entries(b)))?;
        let rows = entries(&branches);
        let cost = rows * (1.0 + SORT_COST + LOOKUP_COST) + branches.len() as f64 * SEEK_COST;
        let rival_is_full =
            matches!(&rival.access, Access::Path(scan) if scan.kind == ScanKind::Full);
        (cost < rival.cost || rival_is_full && (!enabled.full_scans || self.is_cheap(rows))).then(
            || {
                let access = Access::Union(branches);
                Choice { access, rows, cost, is_ordered: order.is_empty(), ..*rival }
            },
        )
    }

    fn branches(&self, position: usize) -> Option<Vec<(Condition, PathScan)>> {
        let Condition::Or(cases) = &self.request.conjuncts[position] else { return None };
        if cases.len() > MAX_UNION_BRANCHES {
            return None;
        }
        let mut conjuncts = self.request.conjuncts.to_vec();
        let branch = |case: &Condition| {
            conjuncts[position] = case.clone();
            let paths = self.request.paths.iter().enumerate();
            let scans =
                paths.filter(|(_, path)| path.holds_all(&conjuncts)).filter_map(|(path, _)| {
                    let spans = self.narrowing_spans(path, &conjuncts)?;
                    let serves_case =
                        spans.roles[position] != Role::Unused || spans.spans.is_empty();
                    serves_case.then(|| self.candidate(path, spans, &conjuncts).scan)
                });
            let scan = scans.min_by(|a, b| a.entries.total_cmp(&b.entries))?;
            Some((
                case.clone(),
                PathScan { direction: Direction::Forward, is_covering: false, ..scan },
            ))
        };
        cases.iter().map(branch).collect()
    }

    fn finish(&self, best: Candidate, rows: Option<f64>, follows_path_hint: bool) -> Choice {
        let Candidate { scan, is_ordered } = best;
        let hints = self.request.hints;
        let follows_span_hint = match hints.spans {
            None => true,
            Some(SpanHint::Skip) => matches!(scan.kind, ScanKind::Skip | ScanKind::Point),
            Some(SpanHint::Range) => matches!(scan.kind, ScanKind::Range | ScanKind::Point),
        };
        let own_estimate = self.matches(&scan);
        Choice {
            rows: if scan.kind == ScanKind::Full {
                rows.unwrap_or(own_estimate)
            } else {
                own_estimate
            },
            cost: self.cost(&scan, scan.entries, is_ordered, rows),
            access: Access::Path(scan),
            is_ordered,
            follows_hints: follows_span_hint && (follows_path_hint || hints.paths.is_empty()),
        }
    }

    fn cost(&self, scan: &PathScan, entries: f64, is_ordered: bool, rows: Option<f64>) -> f64 {
        let covered = &self.request.paths[scan.path].covers_conjunct;
        let looked_up = if scan.is_covering { 0.0 } else { self.share(scan, |each| covered[each]) };
        let reading = entries * (1.0 + looked_up * LOOKUP_COST);
        let rows = rows.unwrap_or_else(|| self.matches(scan));
        let seeking = scan.spans.spans.len() as f64 * SEEK_COST;
        match (is_ordered, self.request.limit) {
            (true, Some(limit)) => seeking + reading * (limit as f64 / rows.max(1.0)).min(1.0),
            (true, None) => seeking + reading,
            (false, _) => seeking + reading + rows * SORT_COST,
        }
    }

    fn matches(&self, scan: &PathScan) -> f64 {
        scan.entries * self.share(scan, |_| true)
    }

    /// The share of a scan's entries that pass those of its remaining conjuncts that are `tested`.
    fn share(&self, scan: &PathScan, tested: impl Fn(usize) -> bool) -> f64 {
        let conjuncts = self.request.conjuncts.iter().enumerate();
        let left =
            conjuncts.filter(|&(each, _)| scan.spans.roles[each] == Role::Unused && tested(each));
        left.map(|(_, conjunct)| conjunct.share()).product()
    }

    fn is_cheap(&self, entries: f64) -> bool {
        entries <= FEW_MATCHES || self.table_rows() <= SMALL_TABLE
    }

    fn table_rows(&self) -> f64 {
        *self.table_rows.get_or_init(|| self.statistics.rows(TABLE, &[Span::all()]))
    }
}

impl Choice {
    fn empty() -> Self {
        Self { access: Access::Empty, rows: 0.0, cost: 0.0, is_ordered: true, follows_hints: true }
    }
}

fn is_contradiction(conjuncts: &[Condition]) -> bool {
    match conjuncts {
        [] => false,
        [only] => matches!(only, Condition::Constant(false)),
        _ => matches!(Condition::all(conjuncts.iter().cloned()), Condition::Constant(false)),
    }
}
