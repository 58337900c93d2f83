//! Counting what a scan has read, towards the statistics of its table and indexes.

use std::sync::Arc;

use bennu_plan::{PathScan, ScanKind, TABLE};
use bennu_types::Value;

use super::{ScanDecision, TableScan};
use crate::execution::Execution;
use crate::scalar::{Label, Printer};
use crate::statistics::{Advice, FullScans, Scans, Tally};

/// What one reader did on one path.
pub(super) struct PathUse<'a> {
    pub path: &'a PathScan,
    /// False for the further readers of a scan that several threads share.
    pub is_first: bool,
    pub read: u64,
    pub passed: u64,
}

impl TableScan {
    #[inline]
    pub(super) fn count(
        &self,
        decision: &ScanDecision,
        PathUse { path, is_first, read, passed }: PathUse,
        execution: &Execution,
        tally: &mut Tally,
    ) {
        let count = u64::from(is_first);
        tally.counters.scans[path.kind as usize] += count;
        tally.counters.rows_read += read;
        tally.counters.rows_filtered += read.saturating_sub(passed);
        let is_full = path.kind == ScanKind::Full;
        let (relation, fetched) = match (self.index(path.path), &self.table.primary_key) {
            (Some(index), _) => (index.oid, if path.is_covering { 0 } else { passed }),
            (None, Some(key)) if !is_full => (key.oid, read),
            (None, _) => (self.table.oid, 0),
        };
        let scans = Scans { count, read, fetched, last: Some(execution.context.statement_time) };
        tally.relations.entry(relation).or_default().scans.add(scans);
        if is_full {
            let advice =
                self.advice.get_or_init(|| Arc::new(self.advice(decision, &execution.parameters)));
            let new = || FullScans { advice: advice.clone(), scans: Scans::default() };
            let full =
                tally.full_scans.entry((self.table.oid, execution.query_id)).or_insert_with(new);
            if !Arc::ptr_eq(&full.advice, advice) {
                full.advice = advice.clone();
            }
            full.scans.add(scans);
        }
    }

    fn advice(&self, decision: &ScanDecision, parameters: &[Value]) -> Advice {
        let slots = self.columns.iter().map(|variable| variable.slot + 1).max().unwrap_or(0);
        let mut labels = vec![Label::default(); slots];
        for (variable, column) in self.columns.iter().zip(&self.table.columns) {
            labels[variable.slot] = Label { table: Some(String::new()), name: column.name.clone() };
        }
        let printer = Printer { labels: &labels, parameters, own_table: Some("") };
        let can_have_index = self.as_of.is_none() && !self.table.is_foreign();
        let indexes = (TABLE + 1..self.paths.len()).filter_map(|path| self.index(path));
        Advice {
            suggestion: can_have_index.then(|| self.suggested_key(decision, printer)).flatten(),
            indexes: indexes.map(|index| index.oid).collect(),
        }
    }
}
