//! A scan's lines in EXPLAIN, with the reasons why a full scan used no index.

use bennu_functions::{Kind, Volatility};
use bennu_kv::{Direction, Span};
use bennu_plan::{
    Access, Actual, Condition, Explained, KeySpans, PathScan, Reason, Role, ScanKind, TABLE,
    suggest,
};
use bennu_table::{Index, IndexKind, IndexState, Regions};
use bennu_types::quote_identifier;

use super::decide::enabled;
use super::{ScanDecision, TableScan};
use crate::execution::Execution;
use crate::profile::Part;
use crate::scalar::{Operator, Printer, Scalar};

impl TableScan {
    /// `whole` is what the scan did as a node, if it has been run.
    pub fn explain(
        &self,
        decision: &ScanDecision,
        whole: Option<Actual>,
        printer: Printer,
        execution: &Execution,
    ) -> Explained {
        let printer = Printer { own_table: Some(&self.name), ..printer };
        let tests = |each: &mut dyn Iterator<Item = usize>| {
            printer.conjunction(each.map(|each| &self.conjuncts[each].test))
        };
        let measured = |part| {
            Some(Actual { loops: whole?.loops, ..execution.profile.as_ref()?.get(self, part) })
        };
        let as_whole = |part| Some(Actual { read: measured(part)?.read, ..whole? });
        let lookup = |input, late: String| {
            let mut lookup = Explained::new("LOOKUP ROWS", format!("IN {}", self.shown_name()));
            lookup.detail("SERVER FILTER BY", late);
            Explained { actual: as_whole(Part::Lookup), inputs: vec![input], ..lookup }
        };
        let explained = match &decision.choice.access {
            Access::Empty => Explained {
                actual: whole,
                ..Explained::new("EMPTY SCAN", format!("OVER {}", self.shown_name()))
            },
            Access::Path(path) => {
                let mut line = self.scan_line(decision, path);
                let roles = &path.spans.roles;
                let is_implied = |each: usize| {
                    self.paths[path.path]
                        .predicate
                        .as_ref()
                        .is_some_and(|p| p.implies(&decision.conditions[each]))
                };
                line.detail(
                    "KEY",
                    tests(
                        &mut (0..roles.len())
                            .filter(|&each| roles[each] != Role::Unused && !is_implied(each)),
                    ),
                );
                let (early, late) = self.split_tests(decision, path);
                line.detail("SERVER FILTER BY", tests(&mut early.into_iter()));
                line.detail(
                    "AS OF",
                    self.as_of.as_ref().map(|it| printer.print(it)).unwrap_or_default(),
                );
                if path.kind == ScanKind::Full && self.as_of.is_none() && !self.table.is_foreign() {
                    self.advise(&mut line, decision, path, printer, execution);
                }
                line.actual = if path.is_covering {
                    as_whole(Part::Branch(0))
                } else {
                    measured(Part::Branch(0))
                };
                if path.is_covering {
                    line.rows = Some(decision.choice.rows);
                }
                let regions = self.regions(decision, path).len();
                if self.is_merged(decision, path) && regions > 1 {
                    let actual =
                        line.actual.map(|actual| Actual { read: actual.returned, ..actual });
                    let merge = Explained::new("MERGE", self.regions_shown(path, regions));
                    line = Explained { rows: line.rows, actual, inputs: vec![line], ..merge };
                }
                if path.is_covering { line } else { lookup(line, tests(&mut late.into_iter())) }
            }
            Access::Union(branches) => {
                let mut union = Explained {
                    rows: Some(decision.choice.rows),
                    ..Explained::new("UNION", "OF KEYS")
                };
                for (number, (case, path)) in branches.iter().enumerate() {
                    let key = &self.paths[path.path].key[..path.spans.narrowed];
                    let name = |term| {
                        key.iter()
                            .any(|column| column.term == term)
                            .then(|| printer.print(self.terms.scalar(term)))
                    };
                    let others =
                        decision.conditions.iter().filter(|each| !matches!(each, Condition::Or(_)));
                    let bounds = Condition::all(others.chain([case]).cloned());
                    let mut line = self.scan_line(decision, path);
                    line.detail("KEY", bounds.describe(&name).unwrap_or_default());
                    union.inputs.push(Explained { actual: measured(Part::Branch(number)), ..line });
                }
                let found = union
                    .inputs
                    .iter()
                    .filter_map(|line| line.actual)
                    .map(|actual| actual.returned)
                    .sum();
                union.actual = measured(Part::Lookup).map(|lookup| Actual {
                    read: found,
                    returned: lookup.read,
                    ..lookup
                });
                lookup(union, tests(&mut decision.remaining(None)))
            }
        };
        Explained { rows: Some(decision.choice.rows), ..explained }
    }

    fn shown_name(&self) -> String {
        quote_identifier(&self.table.name).into_owned()
    }

    fn regions_shown(&self, path: &PathScan, count: usize) -> String {
        let layout = &self.sources[path.path].layout;
        let is_salted = matches!(layout.regions(), Regions::Salted(_)) && !layout.is_local();
        format!(
            "{count} {}{}",
            if is_salted { "BUCKET" } else { "REGION" },
            if count == 1 { "" } else { "S" }
        )
    }

    fn scan_line(&self, decision: &ScanDecision, path: &PathScan) -> Explained {
        let layout = &self.sources[path.path].layout;
        let index = self.index(path.path);
        let mut notes = Vec::new();
        notes.extend(self.table.is_foreign().then(|| "FOREIGN".to_owned()));
        if let Some(index) = index {
            let kind = if index.kind == IndexKind::Local { "LOCAL" } else { "GLOBAL" };
            notes.push(format!("{kind} INDEX ON {}", self.shown_name()));
            notes.extend(path.is_covering.then(|| "COVERING".to_owned()));
        }
        if layout.is_local() || layout.regions().count() > 1 {
            notes.push(self.regions_shown(path, self.regions(decision, path).len()));
        }
        notes.extend((path.direction == Direction::Reverse).then(|| "REVERSE".to_owned()));
        let name = quote_identifier(index.map_or(&self.table.name, |index| &index.name));
        let notes =
            if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        Explained {
            rows: Some(path.entries),
            ..Explained::new(path.kind.words(), format!("OVER {name}{notes}"))
        }
    }

    fn advise(
        &self,
        line: &mut Explained,
        decision: &ScanDecision,
        chosen: &PathScan,
        printer: Printer,
        execution: &Execution,
    ) {
        for (place, index) in self.table.indexes.iter().enumerate() {
            let path = self.sources.iter().position(|source| source.index == Some(place));
            let reason = match (path, index.state) {
                (Some(path), _) if path == chosen.path => continue,
                (Some(path), _) => self.reason(decision, index, path, printer, execution),
                (None, IndexState::Disabled) => Reason::Disabled,
                (None, IndexState::Unusable) => Reason::Unusable,
                (None, IndexState::Building { .. }) => Reason::Building,
                (None, _) => Reason::NewerThanSnapshot,
            };
            line.detail("NOT USED", format!("{}: {reason}", quote_identifier(&index.name)));
        }
        if let Some(key) = self.suggested_key(decision, printer) {
            let table = execution.context.name_of(&self.table);
            line.detail("SUGGEST", format!("CREATE INDEX ON {table} ({key})"));
        }
    }

    /// The parts of an index that would spare a full scan.
    pub(super) fn suggested_key(
        &self,
        decision: &ScanDecision,
        printer: Printer,
    ) -> Option<String> {
        let order = self.order.as_deref().unwrap_or_default();
        let key = suggest(&decision.conditions, order, &self.paths).unwrap_or_default();
        // One that exists and cannot be read has had its own line.
        let leads_with_key = |index: &Index| {
            let columns = index.parts.iter().map(|part| self.table.position(part.column()?));
            columns.take(key.len()).eq(key.iter().copied().map(Some))
        };
        if self
            .table
            .indexes
            .iter()
            .any(|index| !index.state.is_readable() && leads_with_key(index))
        {
            return None;
        }
        let parts = key
            .into_iter()
            .map(|term| self.terms.scalar(term))
            .filter(|part| self.can_be_indexed(part));
        let parts = parts.map(|part| match part {
            Scalar::Variable(_) => printer.print(part),
            Scalar::Apply(Operator::Call(function), _)
                if matches!(function.kind(), Kind::Named(_)) =>
            {
                printer.print(part)
            }
            _ => format!("({})", printer.print(part)),
        });
        Some(parts.collect::<Vec<_>>().join(", ")).filter(|parts| !parts.is_empty())
    }

    fn can_be_indexed(&self, part: &Scalar) -> bool {
        !part.any(&mut |part| match part {
            Scalar::Variable(variable) => !self.columns.contains(variable),
            Scalar::Apply(Operator::Cell(_), _) => true,
            Scalar::Apply(Operator::Call(function), _) => {
                function.volatility() != Volatility::Immutable
            }
            _ => false,
        })
    }

    fn reason(
        &self,
        decision: &ScanDecision,
        index: &Index,
        position: usize,
        printer: Printer,
        execution: &Execution,
    ) -> Reason {
        let path = &self.paths[position];
        if let Some(predicate) =
            index.predicate.as_ref().filter(|_| !path.holds_all(&decision.conditions))
        {
            let scalar = self.over_own_columns(predicate, &execution.context);
            let predicate =
                scalar.map_or_else(|_| predicate.text.clone(), |scalar| printer.print(&scalar));
            return Reason::PredicateNotImplied { predicate };
        }
        let spans = KeySpans::build(&path.key[..path.searchable], &decision.conditions);
        if spans.narrowed > 0 {
            if !enabled(execution).spans || !self.hints.paths.is_empty() {
                return Reason::Overridden;
            }
            let matching = self.estimate(decision, execution, position, &spans.spans) as u64;
            return Reason::TooManyRows {
                matching,
                of: self.estimate(decision, execution, TABLE, &[Span::all()]) as u64,
            };
        }
        let first = self.terms.scalar(path.key[0].term);
        let first_column = printer.print(first);
        let (mut is_mentioned, mut wrapper) = (false, None);
        for conjunct in &self.conjuncts {
            conjunct.test.visit(&mut |part| {
                is_mentioned |= part == first;
                if let Scalar::Apply(Operator::Call(function), operands) = part
                    && operands.iter().any(|operand| operand.ordered_core() == first)
                    && part.ordered_core() != first
                    && function.returns() != bennu_types::Type::Bool
                {
                    wrapper = wrapper.take().or(Some(match function.kind() {
                        Kind::Cast { to, .. } => format!("CAST({first_column} AS {to})"),
                        _ => printer.print(part),
                    }));
                }
            });
        }
        match wrapper {
            Some(expression) => Reason::Wrapped { first_column, expression },
            None if is_mentioned => Reason::Unbounded { first_column },
            None => Reason::NoCondition { first_column },
        }
    }
}
