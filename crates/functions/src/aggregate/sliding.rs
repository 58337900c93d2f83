//! An aggregate over a window frame whose start moves.
//!
//! Nothing is ever subtracted, which `max` could not do and a sum of floats would do inexactly.
//! The frame is a queue made of two stacks: the newer rows with one fold over them all, and for
//! each older row a saved fold from it to the newest of the older rows.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use bennu_types::{Result, Value};
use datafusion_common::{Result as FusionResult, ScalarValue, internal_err};
use datafusion_expr::Accumulator;

use super::general::for_each_row;
use super::{Aggregate, Partial, folds};
use crate::{to_datafusion, to_scalar};

pub struct Sliding {
    aggregate: Arc<Aggregate>,
    /// The oldest row's is last.
    older: Vec<Vec<Value>>,
    newer: VecDeque<Vec<Value>>,
    /// A fold over so many of the first newer rows.
    folded: (usize, Box<dyn Partial>),
}

impl Sliding {
    pub fn new(aggregate: Arc<Aggregate>) -> Self {
        let folded = (0, folds::start(&aggregate));
        Sliding { aggregate, older: Vec::new(), newer: VecDeque::new(), folded }
    }

    pub fn push(&mut self, arguments: &[Value]) {
        self.newer.push_back(arguments.to_vec());
    }

    pub fn drop_oldest(&mut self) -> Result<()> {
        if self.older.pop().is_some() {
            return Ok(());
        }
        self.newer.pop_front();
        self.folded = (0, folds::start(&self.aggregate));
        // Regrouping would change such an aggregate's rounding, so each frame is folded afresh.
        if self.aggregate.depends_on_order() {
            return Ok(());
        }
        while let Some(row) = self.newer.pop_back() {
            let mut fold = folds::start(&self.aggregate);
            fold.add(&row)?;
            self.older.last().map_or(Ok(()), |later| fold.merge(later))?;
            self.older.push(fold.save());
        }
        Ok(())
    }

    pub fn result(&mut self) -> Result<Value> {
        let (count, newer) = &mut self.folded;
        self.newer.range(*count..).try_for_each(|row| newer.add(row))?;
        *count = self.newer.len();
        let Some(older) = self.older.last() else { return newer.finish() };
        let mut whole = folds::start(&self.aggregate);
        whole.merge(older)?;
        whole.merge(&newer.save())?;
        whole.finish()
    }
}

impl fmt::Debug for Sliding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sliding").field(&self.aggregate).finish()
    }
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, values: &[ArrayRef]) -> FusionResult<()> {
        let keep = |_, row: &[Value]| {
            self.push(row);
            Ok(())
        };
        for_each_row(values, None, keep).map_err(to_datafusion)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> FusionResult<()> {
        (0..values[0].len()).try_for_each(|_| self.drop_oldest()).map_err(to_datafusion)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> FusionResult<ScalarValue> {
        self.result()
            .and_then(|value| to_scalar(&value, self.aggregate.returns))
            .map_err(to_datafusion)
    }

    fn size(&self) -> usize {
        (self.older.len() + self.newer.len()) * size_of::<[Value; 3]>()
    }

    fn state(&mut self) -> FusionResult<Vec<ScalarValue>> {
        internal_err!("a window frame is never split between partitions")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> FusionResult<()> {
        self.state().map(drop)
    }
}
