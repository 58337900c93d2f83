//! The functions that exist only as window functions. Each is given its whole partition at once,
//! but `row_number` can also count through one that does not fit in memory.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int32Array, Int64Array, new_null_array,
};
use arrow::compute::interleave;
use arrow::datatypes::{Field, FieldRef, Int32Type};
use bennu_types::{Result, SqlError, SqlState, Type};
use datafusion_common::{Result as FusionResult, ScalarValue};
use datafusion_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{PartitionEvaluator, Volatility, WindowUDF, WindowUDFImpl};

use crate::signature::Parameter::{self, Common, Of};
use crate::signature::{Declared, Signature, choose, function_error, signature};
use crate::{bridge, to_datafusion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operation {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    Tile,
    Lag,
    Lead,
    /// The first value of the frame, unless a second argument gives another place.
    Nth,
    Last,
}

struct Overload(&'static str, Operation, Signature);

impl Declared for Overload {
    fn signature(&self) -> Signature {
        self.2
    }
}

const INTEGER: Parameter = Of(Type::Int4);

static OVERLOADS: &[Overload] = &[
    Overload("row_number", Operation::RowNumber, signature(&[], Of(Type::Int8))),
    Overload("rank", Operation::Rank, signature(&[], Of(Type::Int8))),
    Overload("dense_rank", Operation::DenseRank, signature(&[], Of(Type::Int8))),
    Overload("percent_rank", Operation::PercentRank, signature(&[], Of(Type::Float8))),
    Overload("cume_dist", Operation::CumulativeShare, signature(&[], Of(Type::Float8))),
    Overload("ntile", Operation::Tile, signature(&[INTEGER], INTEGER)),
    Overload("lag", Operation::Lag, signature(&[Common], Common)),
    Overload("lag", Operation::Lag, signature(&[Common, INTEGER], Common)),
    Overload("lag", Operation::Lag, signature(&[Common, INTEGER, Common], Common)),
    Overload("lead", Operation::Lead, signature(&[Common], Common)),
    Overload("lead", Operation::Lead, signature(&[Common, INTEGER], Common)),
    Overload("lead", Operation::Lead, signature(&[Common, INTEGER, Common], Common)),
    Overload("first_value", Operation::Nth, signature(&[Common], Common)),
    Overload("nth_value", Operation::Nth, signature(&[Common, INTEGER], Common)),
    Overload("last_value", Operation::Last, signature(&[Common], Common)),
];

/// One overload, resolved for particular argument types.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Window {
    name: &'static str,
    operation: Operation,
    arguments: Vec<Type>,
    returns: Type,
}

/// The window function that a call with these argument types means.
pub fn resolve_window(name: &str, given: &[Type]) -> Result<Arc<Window>> {
    let chosen = choose(OVERLOADS.iter().filter(|overload| overload.0 == name), given);
    let &Overload(name, operation, signature) =
        chosen.map_err(|mismatch| function_error(mismatch, name, given))?;
    let (arguments, returns) = signature.instantiate(name, given)?;
    Ok(Arc::new(Window { name, operation, arguments, returns }))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    OVERLOADS.iter().map(|overload| overload.0)
}

pub(crate) fn exists(name: &str) -> bool {
    OVERLOADS.iter().any(|overload| overload.0 == name)
}

impl Window {
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The types to which the caller casts the arguments.
    pub fn arguments(&self) -> &[Type] {
        &self.arguments
    }

    pub fn returns(&self) -> Type {
        self.returns
    }

    pub fn udf(self: &Arc<Self>) -> Arc<WindowUDF> {
        let signature = bridge::signature(self.arguments.len(), Volatility::Immutable);
        Arc::new(WindowUDF::new_from_impl(Udf { window: Arc::clone(self), signature }))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udf {
    window: Arc<Window>,
    signature: datafusion_expr::Signature,
}

impl WindowUDFImpl for Udf {
    fn name(&self) -> &str {
        self.window.name
    }

    fn signature(&self) -> &datafusion_expr::Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> FusionResult<FieldRef> {
        Ok(Arc::new(Field::new(call.name(), self.window.returns.arrow(), true)))
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> FusionResult<Box<dyn PartitionEvaluator>> {
        Ok(match self.window.operation {
            Operation::RowNumber => Box::new(RowNumbers(0)),
            _ => Box::new(Evaluator(Arc::clone(&self.window))),
        })
    }
}

#[derive(Debug)]
struct RowNumbers(i64);

impl PartitionEvaluator for RowNumbers {
    fn supports_bounded_execution(&self) -> bool {
        true
    }

    fn is_causal(&self) -> bool {
        true
    }

    fn evaluate(&mut self, _: &[ArrayRef], _: &Range<usize>) -> FusionResult<ScalarValue> {
        self.0 += 1;
        Ok(ScalarValue::Int64(Some(self.0)))
    }

    fn evaluate_all(&mut self, _: &[ArrayRef], rows: usize) -> FusionResult<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(1..=rows as i64)))
    }
}

#[derive(Debug)]
struct Evaluator(Arc<Window>);

/// Where a row's result comes from.
enum Pick {
    Row(usize),
    Default,
    Null,
}

impl Evaluator {
    /// The integer argument at a position, which is 1 if the call has none.
    fn integer(&self, arrays: &[ArrayRef], position: usize, row: usize) -> Option<i32> {
        if position >= self.0.arguments.len() {
            return Some(1);
        }
        let array = arrays[position].as_primitive_opt::<Int32Type>()?;
        array.is_valid(row).then(|| array.value(row))
    }

    fn positive(&self, number: i32, state: SqlState) -> FusionResult<usize> {
        let message = || format!("argument of {} must be greater than zero", self.0.name);
        if number > 0 {
            Ok(number as usize)
        } else {
            Err(to_datafusion(SqlError::new(state, message())))
        }
    }

    fn gather(
        &self,
        arrays: &[ArrayRef],
        rows: usize,
        pick: impl Fn(usize) -> FusionResult<Pick>,
    ) -> FusionResult<ArrayRef> {
        let null = new_null_array(arrays[0].data_type(), 1);
        let has_default = self.0.arguments.len() == 3;
        let defaults = if has_default { &arrays[2] } else { &null };
        let place = |row| {
            Ok(match pick(row)? {
                Pick::Row(other) => (0, other),
                Pick::Default if has_default => (1, row),
                _ => (2, 0),
            })
        };
        let places: Vec<_> = (0..rows).map(place).collect::<FusionResult<_>>()?;
        Ok(interleave(&[arrays[0].as_ref(), defaults.as_ref(), null.as_ref()], &places)?)
    }

    /// The first argument that is not NULL sets the number of tiles, and the first tiles take the
    /// rows that are left over.
    fn tiles(&self, arrays: &[ArrayRef], rows: usize) -> FusionResult<ArrayRef> {
        let first = (0..rows).find_map(|row| Some((row, self.integer(arrays, 0, row)?)));
        let (skipped, tiles) = first.unwrap_or((rows, 1));
        let tiles = self.positive(tiles, SqlState::INVALID_ARGUMENT_FOR_NTILE_FUNCTION)?;
        let size = |tile: usize| rows / tiles + usize::from(tile <= rows % tiles);
        let numbers = (1..=tiles).flat_map(|tile| repeat_n(Some(tile as i32), size(tile)));
        Ok(Arc::new(repeat_n(None, skipped).chain(numbers).take(rows).collect::<Int32Array>()))
    }
}

impl PartitionEvaluator for Evaluator {
    fn include_rank(&self) -> bool {
        use Operation::{CumulativeShare, DenseRank, PercentRank, Rank};
        matches!(self.0.operation, Rank | DenseRank | PercentRank | CumulativeShare)
    }

    fn uses_window_frame(&self) -> bool {
        matches!(self.0.operation, Operation::Nth | Operation::Last)
    }

    fn evaluate_all_with_rank(
        &self,
        rows: usize,
        peers: &[Range<usize>],
    ) -> FusionResult<ArrayRef> {
        let each_row = peers.iter().zip(1..).flat_map(|group| repeat_n(group, group.0.len()));
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        Ok(match self.0.operation {
            Operation::Rank => Arc::new(Int64Array::from_iter_values(
                each_row.map(|(peers, _)| peers.start as i64 + 1),
            )),
            Operation::DenseRank => {
                Arc::new(Int64Array::from_iter_values(each_row.map(|(_, number)| number)))
            }
            Operation::PercentRank => Arc::new(Float64Array::from_iter_values(
                each_row.map(|(peers, _)| share(peers.start, rows - 1)),
            )),
            _ => Arc::new(Float64Array::from_iter_values(
                each_row.map(|(peers, _)| share(peers.end, rows)),
            )),
        })
    }

    fn evaluate_all(&mut self, arrays: &[ArrayRef], rows: usize) -> FusionResult<ArrayRef> {
        let direction = match self.0.operation {
            Operation::Tile => return self.tiles(arrays, rows),
            Operation::Lag => -1,
            _ => 1,
        };
        self.gather(arrays, rows, |row| {
            let Some(offset) = self.integer(arrays, 1, row) else { return Ok(Pick::Null) };
            let other = row.checked_add_signed(offset as isize * direction);
            Ok(other.filter(|&other| other < rows).map_or(Pick::Default, Pick::Row))
        })
    }

    fn evaluate_ranges(
        &mut self,
        arrays: &[ArrayRef],
        frames: &[Range<usize>],
    ) -> FusionResult<ArrayRef> {
        self.gather(arrays, frames.len(), |row| {
            let mut frame = frames[row].clone();
            let other = match (self.0.operation, self.integer(arrays, 1, row)) {
                (Operation::Last, _) => frame.next_back(),
                (_, None) => None,
                (_, Some(place)) => frame.nth(
                    self.positive(place, SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION)? - 1,
                ),
            };
            Ok(other.map_or(Pick::Null, Pick::Row))
        })
    }
}
