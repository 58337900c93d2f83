//! The running states of an aggregate's groups, and their two faces towards DataFusion.

use std::fmt;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use bennu_types::Result;
use datafusion_common::{Result as FusionResult, ScalarValue};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};

use crate::to_datafusion;

/// The group of each row of a batch.
#[derive(Clone, Copy)]
pub(super) enum Grouping<'a> {
    One,
    Each(&'a [usize]),
}

impl Grouping<'_> {
    pub(super) fn of(self, row: usize) -> usize {
        match self {
            Grouping::One => 0,
            Grouping::Each(groups) => groups[row],
        }
    }
}

/// A state for each group. Methods that take a `count` act on that many groups from the first.
pub(super) trait States: Send + Sync {
    /// States of the same aggregate, with no groups yet.
    fn fresh(&self) -> Box<dyn States>;
    fn saved_types(&self) -> Vec<DataType>;
    fn len(&self) -> usize;
    fn grow(&mut self, count: usize);
    /// Adds the rows that are valid in `chosen`, or all rows without it.
    fn add(
        &mut self,
        arguments: &[ArrayRef],
        grouping: Grouping,
        chosen: Option<&NullBuffer>,
    ) -> Result<()>;
    fn merge(&mut self, saved: &[ArrayRef], grouping: Grouping) -> Result<()>;
    fn save(&self, count: usize) -> Result<Vec<ArrayRef>>;
    fn finish(&self, count: usize) -> Result<ArrayRef>;
    fn discard(&mut self, count: usize);
    fn bytes(&self) -> usize;
}

pub(super) struct ManyGroups(pub Box<dyn States>);

impl ManyGroups {
    fn emit<T>(
        &mut self,
        emit_to: EmitTo,
        read: impl Fn(&dyn States, usize) -> Result<T>,
    ) -> FusionResult<T> {
        let count = match emit_to {
            EmitTo::All => self.0.len(),
            EmitTo::First(count) => count,
        };
        let emitted = read(self.0.as_ref(), count).map_err(to_datafusion)?;
        match emit_to {
            EmitTo::All => self.0 = self.0.fresh(),
            EmitTo::First(count) => self.0.discard(count),
        }
        Ok(emitted)
    }
}

impl GroupsAccumulator for ManyGroups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> FusionResult<()> {
        let chosen = filter.and_then(|filter| {
            NullBuffer::union(Some(&NullBuffer::new(filter.values().clone())), filter.nulls())
        });
        self.0.grow(group_count);
        self.0.add(values, Grouping::Each(groups), chosen.as_ref()).map_err(to_datafusion)
    }

    fn merge_batch(
        &mut self,
        saved: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> FusionResult<()> {
        self.0.grow(group_count);
        self.0.merge(saved, Grouping::Each(groups)).map_err(to_datafusion)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> FusionResult<ArrayRef> {
        self.emit(emit_to, |states, count| states.finish(count))
    }

    fn state(&mut self, emit_to: EmitTo) -> FusionResult<Vec<ArrayRef>> {
        self.emit(emit_to, |states, count| states.save(count))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> FusionResult<Vec<ArrayRef>> {
        let groups: Vec<usize> = (0..values[0].len()).collect();
        let mut one_each = ManyGroups(self.0.fresh());
        one_each.update_batch(values, &groups, filter, groups.len())?;
        one_each.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.0.bytes()
    }
}

/// Its result can be read at any time, as a window whose frame only grows needs.
pub(super) struct OneGroup(Box<dyn States>);

impl OneGroup {
    pub(super) fn new(mut states: Box<dyn States>) -> Self {
        states.grow(1);
        OneGroup(states)
    }
}

impl fmt::Debug for OneGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneGroup").finish_non_exhaustive()
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> FusionResult<()> {
        self.0.add(values, Grouping::One, None).map_err(to_datafusion)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> FusionResult<()> {
        self.0.merge(saved, Grouping::One).map_err(to_datafusion)
    }

    fn evaluate(&mut self) -> FusionResult<ScalarValue> {
        ScalarValue::try_from_array(&self.0.finish(1).map_err(to_datafusion)?, 0)
    }

    fn state(&mut self) -> FusionResult<Vec<ScalarValue>> {
        let saved = self.0.save(1).map_err(to_datafusion)?;
        saved.iter().map(|array| ScalarValue::try_from_array(array, 0)).collect()
    }

    fn size(&self) -> usize {
        self.0.bytes()
    }
}
