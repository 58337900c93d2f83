//! DISTINCT and ORDER BY inside an aggregate: the rows are kept, and folded only at the end.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::compute::SortOptions;
use bennu_types::{Result, Type, Value};
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::{Aggregate, Fold, Partial, folds};
use crate::conversion::unpadded;
use crate::scalar::heap_bytes;

/// The arguments, and then the sort keys.
type Row = SmallVec<[Value; 1]>;

enum Rows {
    All(Vec<Row>),
    Distinct(HashSet<Row, foldhash::fast::RandomState>),
}

pub(super) struct Buffered {
    aggregate: Arc<Aggregate>,
    order: Arc<[SortOptions]>,
    rows: Rows,
    bytes: usize,
}

impl Buffered {
    pub(super) fn new(
        aggregate: Arc<Aggregate>,
        distinct: bool,
        order: Arc<[SortOptions]>,
    ) -> Self {
        let rows =
            if distinct { Rows::Distinct(HashSet::default()) } else { Rows::All(Vec::new()) };
        Buffered { aggregate, order, rows, bytes: 0 }
    }

    fn rows(&self) -> Vec<&Row> {
        match &self.rows {
            Rows::All(rows) => rows.iter().collect(),
            Rows::Distinct(rows) => rows.iter().collect(),
        }
    }

    fn compare(&self, left: &Row, right: &Row) -> Ordering {
        let first_key = self.aggregate.arguments.len();
        let keys = left[first_key..].iter().zip(&right[first_key..]).zip(self.order.iter());
        let mut orderings = keys.map(|((left, right), options)| {
            let has_null = left.is_null() || right.is_null();
            let reversed = if has_null { options.nulls_first } else { options.descending };
            if reversed { right.cmp(left) } else { left.cmp(right) }
        });
        // Distinct rows have no order of arrival, so they are taken in the order of their values.
        orderings.find(|ordering| ordering.is_ne()).unwrap_or_else(|| match self.rows {
            Rows::All(_) => Ordering::Equal,
            Rows::Distinct(_) => left.cmp(right),
        })
    }
}

impl Fold for Buffered {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        if arguments.first().is_some_and(Value::is_null) && !self.aggregate.operation.keeps_nulls()
        {
            return Ok(());
        }
        let mut row: Row = arguments.iter().cloned().collect();
        let is_new = match &mut self.rows {
            Rows::All(rows) => {
                rows.push(row);
                true
            }
            Rows::Distinct(rows) => {
                if self.aggregate.arguments == [Type::Char(None)]
                    && self.aggregate.returns == Type::Int8
                {
                    row = row.into_iter().map(unpadded).collect();
                }
                rows.insert(row)
            }
        };
        if is_new {
            let size = |value| size_of::<Row>() + heap_bytes(value);
            self.bytes += arguments.iter().map(size).sum::<usize>();
        }
        Ok(())
    }

    fn finish(&self) -> Result<Value> {
        let mut rows = self.rows();
        if self.aggregate.depends_on_order() {
            rows.sort_by(|left, right| self.compare(left, right));
        }
        let mut fold = folds::start(&self.aggregate);
        rows.into_iter().try_for_each(|row| fold.add(row))?;
        fold.finish()
    }
}

impl Partial for Buffered {
    fn save(&self) -> Vec<Value> {
        self.rows().into_iter().flatten().cloned().collect()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let width = self.aggregate.arguments.len() + self.order.len();
        saved.chunks(width.max(1)).try_for_each(|row| self.add(row))
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

/// DISTINCT over rows that the caller has sorted already.
pub(super) struct FirstOfEach {
    seen: HashSet<Row, foldhash::fast::RandomState>,
    fold: Box<dyn Fold>,
}

impl FirstOfEach {
    pub(super) fn new(fold: Box<dyn Fold>) -> Self {
        FirstOfEach { seen: HashSet::default(), fold }
    }
}

impl Fold for FirstOfEach {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let is_new = self.seen.insert(arguments.iter().cloned().collect());
        if is_new { self.fold.add(arguments) } else { Ok(()) }
    }

    fn finish(&self) -> Result<Value> {
        self.fold.finish()
    }
}
