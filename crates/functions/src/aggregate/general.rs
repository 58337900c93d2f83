//! Any aggregate on arrays, with a fold for each group.
//!
//! A saved fold travels as one binary string, in which each value tells its type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryBuilder};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use bennu_types::column::{Builder, Values};
use bennu_types::{Result, SqlError, Value};

use super::buffered::Buffered;
use super::grouped::{Grouping, States};
use super::{Aggregate, Partial, folds};

/// A fold's own size, roughly.
const FOLD_BYTES: usize = 96;

pub(super) struct Folds {
    aggregate: Arc<Aggregate>,
    distinct: bool,
    order: Arc<[SortOptions]>,
    folds: Vec<Box<dyn Partial>>,
    heap_bytes: usize,
}

impl Folds {
    pub(super) fn new(
        aggregate: Arc<Aggregate>,
        distinct: bool,
        order: Arc<[SortOptions]>,
    ) -> Self {
        Folds { aggregate, distinct, order, folds: Vec::new(), heap_bytes: 0 }
    }

    fn change(
        &mut self,
        group: usize,
        change: impl FnOnce(&mut dyn Partial) -> Result<()>,
    ) -> Result<()> {
        let fold = self.folds[group].as_mut();
        let before = fold.heap_bytes();
        change(fold)?;
        self.heap_bytes += fold.heap_bytes() - before;
        Ok(())
    }
}

/// Calls `visit` with the number and the values of each row that is valid in `chosen`.
pub(super) fn for_each_row(
    arrays: &[ArrayRef],
    chosen: Option<&NullBuffer>,
    mut visit: impl FnMut(usize, &[Value]) -> Result<()>,
) -> Result<()> {
    let columns: Vec<Values> =
        arrays.iter().map(|array| Values::new(array.as_ref())).collect::<Result<_>>()?;
    let mut values = vec![Value::Null; columns.len()];
    for row in (0..arrays[0].len()).filter(|&row| chosen.is_none_or(|chosen| chosen.is_valid(row)))
    {
        for (value, column) in values.iter_mut().zip(&columns) {
            *value = column.get(row)?;
        }
        visit(row, &values)?;
    }
    Ok(())
}

impl States for Folds {
    fn fresh(&self) -> Box<dyn States> {
        Box::new(Folds::new(Arc::clone(&self.aggregate), self.distinct, Arc::clone(&self.order)))
    }

    fn saved_types(&self) -> Vec<DataType> {
        vec![DataType::LargeBinary]
    }

    fn len(&self) -> usize {
        self.folds.len()
    }

    fn grow(&mut self, count: usize) {
        self.folds.resize_with(count.max(self.folds.len()), || {
            if self.distinct || !self.order.is_empty() {
                Box::new(Buffered::new(
                    Arc::clone(&self.aggregate),
                    self.distinct,
                    Arc::clone(&self.order),
                ))
            } else {
                folds::start(&self.aggregate)
            }
        });
    }

    fn add(
        &mut self,
        arguments: &[ArrayRef],
        grouping: Grouping,
        chosen: Option<&NullBuffer>,
    ) -> Result<()> {
        for_each_row(arguments, chosen, |row, values| {
            self.change(grouping.of(row), |fold| fold.add(values))
        })
    }

    fn merge(&mut self, saved: &[ArrayRef], grouping: Grouping) -> Result<()> {
        for (row, bytes) in saved[0].as_binary_opt::<i64>().ok_or_else(damaged)?.iter().enumerate()
        {
            let values = unpack(bytes.ok_or_else(damaged)?)?;
            self.change(grouping.of(row), |fold| fold.merge(&values))?;
        }
        Ok(())
    }

    fn save(&self, count: usize) -> Result<Vec<ArrayRef>> {
        let (mut saved, mut bytes) = (LargeBinaryBuilder::new(), Vec::new());
        for fold in &self.folds[..count] {
            bytes.clear();
            fold.save().iter().for_each(|value| value.write_tagged(&mut bytes));
            saved.append_value(&bytes);
        }
        Ok(vec![Arc::new(saved.finish())])
    }

    fn finish(&self, count: usize) -> Result<ArrayRef> {
        let mut results = Builder::new(self.aggregate.returns, count);
        self.folds[..count].iter().try_for_each(|fold| results.push(&fold.finish()?))?;
        Ok(results.finish())
    }

    fn discard(&mut self, count: usize) {
        self.heap_bytes -= self.folds.drain(..count).map(|fold| fold.heap_bytes()).sum::<usize>();
    }

    fn bytes(&self) -> usize {
        self.folds.len() * FOLD_BYTES + self.heap_bytes
    }
}

pub(super) fn damaged() -> SqlError {
    SqlError::internal("an aggregate was given an array of the wrong form")
}

fn unpack(mut bytes: &[u8]) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    while !bytes.is_empty() {
        values.push(Value::read_tagged(&mut bytes)?);
    }
    Ok(values)
}
