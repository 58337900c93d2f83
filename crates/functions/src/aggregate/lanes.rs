//! Counts, sums, averages and extremes of fixed-width values, with a small plain state, a lane, for
//! each group. Adding a value cannot fail: what went wrong is remembered, and raised at the end.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, Int64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use bennu_types::column::{Builder, DECIMAL_NAN};
use bennu_types::{Numeric, Result, Type, Value};

use super::Aggregate;
use super::folds::average;
use super::general::damaged;
use super::grouped::{Grouping, States};
use super::table::Operation::{Average, Count, Greatest, Least, Sum};

/// The aggregate's lanes, if it has any for its argument's type.
pub(super) fn start(aggregate: &Arc<Aggregate>) -> Option<Box<dyn States>> {
    fn lanes<L: Lane>(aggregate: &Arc<Aggregate>) -> Option<Box<dyn States>> {
        Some(Box::new(Lanes::<L> { aggregate: Arc::clone(aggregate), lanes: Vec::new() }))
    }
    fn extremes<T: ArrowPrimitiveType>(aggregate: &Arc<Aggregate>) -> Option<Box<dyn States>> {
        match aggregate.operation {
            Greatest => lanes::<Extreme<T, true>>(aggregate),
            _ => lanes::<Extreme<T, false>>(aggregate),
        }
    }
    let input = aggregate.arguments.first().map_or(DataType::Null, |ty| ty.arrow());
    let start = match (aggregate.operation, input) {
        (Count, _) => lanes::<Counter>,
        (Sum | Average, DataType::Int16) => lanes::<ExactSum<Int16Type>>,
        (Sum | Average, DataType::Int32) => lanes::<ExactSum<Int32Type>>,
        (Sum | Average, DataType::Int64) => lanes::<ExactSum<Int64Type>>,
        (Sum | Average, DataType::Decimal128(..)) => lanes::<ExactSum<Decimal128Type>>,
        (Sum, DataType::Float32) => lanes::<FloatSum<Float32Type, true>>,
        (Average, DataType::Float32) => lanes::<FloatSum<Float32Type, false>>,
        (Sum | Average, DataType::Float64) => lanes::<FloatSum<Float64Type, false>>,
        (Least | Greatest, DataType::Int16) => extremes::<Int16Type>,
        (Least | Greatest, DataType::Int32) => extremes::<Int32Type>,
        (Least | Greatest, DataType::Int64) => extremes::<Int64Type>,
        (Least | Greatest, DataType::Float32) => extremes::<Float32Type>,
        (Least | Greatest, DataType::Float64) => extremes::<Float64Type>,
        (Least | Greatest, DataType::Decimal128(..)) => extremes::<Decimal128Type>,
        (Least | Greatest, DataType::Date32) => extremes::<Date32Type>,
        (Least | Greatest, DataType::Timestamp(TimeUnit::Microsecond, _)) => {
            extremes::<TimestampMicrosecondType>
        }
        _ => return None,
    };
    start(aggregate)
}

trait Lane: Sized + Send + Sync + 'static {
    type Input: Copy;
    const EMPTY: Self;

    fn inputs(array: &dyn Array) -> Option<&[Self::Input]>;
    fn add(&mut self, input: Self::Input);
    fn merge(&mut self, later: Self);
    fn save(lanes: &[Self], aggregate: &Aggregate) -> Vec<ArrayRef>;
    fn load(saved: &[ArrayRef]) -> Option<Vec<Self>>;
    fn finish(lanes: &[Self], aggregate: &Aggregate) -> Result<ArrayRef>;
}

struct Lanes<L> {
    aggregate: Arc<Aggregate>,
    lanes: Vec<L>,
}

impl<L: Lane> States for Lanes<L> {
    fn fresh(&self) -> Box<dyn States> {
        Box::new(Lanes::<L> { aggregate: Arc::clone(&self.aggregate), lanes: Vec::new() })
    }

    fn saved_types(&self) -> Vec<DataType> {
        L::save(&[], &self.aggregate).iter().map(|array| array.data_type().clone()).collect()
    }

    fn len(&self) -> usize {
        self.lanes.len()
    }

    fn grow(&mut self, count: usize) {
        self.lanes.resize_with(count.max(self.lanes.len()), || L::EMPTY);
    }

    fn add(
        &mut self,
        arguments: &[ArrayRef],
        grouping: Grouping,
        chosen: Option<&NullBuffer>,
    ) -> Result<()> {
        let inputs = L::inputs(arguments[0].as_ref()).ok_or_else(damaged)?;
        let chosen = NullBuffer::union(arguments[0].logical_nulls().as_ref(), chosen);
        let lanes = &mut self.lanes[..];
        match (grouping, chosen.filter(|chosen| chosen.null_count() > 0)) {
            (Grouping::One, None) => {
                // Out of the vector, the lane can stay in registers.
                let mut lane = std::mem::replace(&mut lanes[0], L::EMPTY);
                inputs.iter().for_each(|&input| lane.add(input));
                lanes[0] = lane;
            }
            (Grouping::Each(groups), None) => {
                groups.iter().zip(inputs).for_each(|(&group, &input)| lanes[group].add(input));
            }
            (_, Some(chosen)) => {
                chosen.valid_indices().for_each(|row| lanes[grouping.of(row)].add(inputs[row]));
            }
        }
        Ok(())
    }

    fn merge(&mut self, saved: &[ArrayRef], grouping: Grouping) -> Result<()> {
        for (row, lane) in L::load(saved).ok_or_else(damaged)?.into_iter().enumerate() {
            self.lanes[grouping.of(row)].merge(lane);
        }
        Ok(())
    }

    fn save(&self, count: usize) -> Result<Vec<ArrayRef>> {
        Ok(L::save(&self.lanes[..count], &self.aggregate))
    }

    fn finish(&self, count: usize) -> Result<ArrayRef> {
        L::finish(&self.lanes[..count], &self.aggregate)
    }

    fn discard(&mut self, count: usize) {
        self.lanes.drain(..count);
    }

    fn bytes(&self) -> usize {
        self.lanes.capacity() * size_of::<L>()
    }
}

fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> Option<&[T::Native]> {
    array.as_primitive_opt::<T>().map(|array| &array.values()[..])
}

fn column<T: ArrowPrimitiveType, L>(lanes: &[L], field: impl Fn(&L) -> T::Native) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter_values(lanes.iter().map(field)))
}

/// Sums or averages, from each group's count and total.
fn totals(
    aggregate: &Aggregate,
    groups: impl ExactSizeIterator<Item = (i64, Result<Value>)>,
) -> Result<ArrayRef> {
    let mut results = Builder::new(aggregate.returns, groups.len());
    for (count, total) in groups {
        results.push(&match (count, aggregate.operation) {
            (0, _) => Value::Null,
            (_, Average) => average(&total?, count)?,
            _ => total?,
        })?;
    }
    Ok(results.finish())
}

struct Counter(i64);

impl Lane for Counter {
    type Input = ();
    const EMPTY: Self = Counter(0);

    fn inputs(array: &dyn Array) -> Option<&[()]> {
        [(); u32::MAX as usize].get(..array.len())
    }

    fn add(&mut self, (): ()) {
        self.0 += 1;
    }

    fn merge(&mut self, later: Self) {
        self.0 += later.0;
    }

    fn save(lanes: &[Self], _: &Aggregate) -> Vec<ArrayRef> {
        vec![column::<Int64Type, _>(lanes, |lane| lane.0)]
    }

    fn load(saved: &[ArrayRef]) -> Option<Vec<Self>> {
        Some(values::<Int64Type>(&saved[0])?.iter().copied().map(Counter).collect())
    }

    fn finish(lanes: &[Self], _: &Aggregate) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(lanes.iter().map(|lane| lane.0))))
    }
}

/// The sum is `total + wraps * 2^128`, in units of the argument's last digit.
struct ExactSum<T> {
    total: i128,
    count: i64,
    wraps: i32,
    is_nan: bool,
    input: PhantomData<fn(T)>,
}

impl<T> ExactSum<T> {
    fn include(&mut self, term: i128) {
        let wrapped;
        (self.total, wrapped) = self.total.overflowing_add(term);
        if wrapped {
            self.wraps += term.signum() as i32;
        }
    }

    fn total(&self, scale: u16, returns: Type) -> Result<Value> {
        if returns == Type::Int8 {
            return self.total.try_into().map(Value::Int8).map_err(|_| returns.out_of_range());
        }
        let mut total = Numeric::from_scaled(self.total, scale);
        if self.wraps != 0 {
            let wraps = Numeric::from_scaled(i128::from(self.wraps) << 64, scale);
            total = total.checked_add(&wraps.checked_mul(&(1_i128 << 64).into())?)?;
        }
        Ok(Value::Numeric(if self.is_nan { Numeric::NAN } else { total }))
    }
}

impl<T: ArrowPrimitiveType<Native: Into<i128>>> Lane for ExactSum<T> {
    type Input = T::Native;
    const EMPTY: Self =
        ExactSum { total: 0, count: 0, wraps: 0, is_nan: false, input: PhantomData };

    fn inputs(array: &dyn Array) -> Option<&[T::Native]> {
        values::<T>(array)
    }

    fn add(&mut self, input: T::Native) {
        self.count += 1;
        match input.into() {
            DECIMAL_NAN => self.is_nan = true,
            term => self.include(term),
        }
    }

    fn merge(&mut self, later: Self) {
        self.include(later.total);
        self.count += later.count;
        self.wraps += later.wraps;
        self.is_nan |= later.is_nan;
    }

    fn save(lanes: &[Self], _: &Aggregate) -> Vec<ArrayRef> {
        vec![
            column::<Decimal128Type, _>(lanes, |lane| lane.total),
            column::<Int64Type, _>(lanes, |lane| lane.count),
            column::<Int32Type, _>(lanes, |lane| lane.wraps),
            column::<Int8Type, _>(lanes, |lane| lane.is_nan.into()),
        ]
    }

    fn load(saved: &[ArrayRef]) -> Option<Vec<Self>> {
        let (totals, counts) =
            (values::<Decimal128Type>(&saved[0])?, values::<Int64Type>(&saved[1])?);
        let (wraps, nans) = (values::<Int32Type>(&saved[2])?, values::<Int8Type>(&saved[3])?);
        let lane = |row: usize| ExactSum {
            total: totals[row],
            count: counts[row],
            wraps: wraps[row],
            is_nan: nans[row] != 0,
            ..Self::EMPTY
        };
        Some((0..totals.len()).map(lane).collect())
    }

    fn finish(lanes: &[Self], aggregate: &Aggregate) -> Result<ArrayRef> {
        let scale = match aggregate.arguments[0] {
            Type::Numeric(Some(size)) => size.scale.unsigned_abs(),
            _ => 0,
        };
        totals(
            aggregate,
            lanes.iter().map(|lane| (lane.count, lane.total(scale, aggregate.returns))),
        )
    }
}

/// With `SINGLE`, every step is rounded to a `real`.
struct FloatSum<T, const SINGLE: bool> {
    total: f64,
    count: i64,
    /// Whether finite terms have had an infinite sum.
    overflowed: bool,
    input: PhantomData<fn(T)>,
}

impl<T: ArrowPrimitiveType<Native: Into<f64>>, const SINGLE: bool> Lane for FloatSum<T, SINGLE> {
    type Input = T::Native;
    // Adding -0 changes no number, not even -0.
    const EMPTY: Self = FloatSum { total: -0.0, count: 0, overflowed: false, input: PhantomData };

    fn inputs(array: &dyn Array) -> Option<&[T::Native]> {
        values::<T>(array)
    }

    fn add(&mut self, input: T::Native) {
        self.merge(FloatSum { total: input.into(), count: 1, ..Self::EMPTY });
    }

    fn merge(&mut self, later: Self) {
        let total = self.total + later.total;
        let total = if SINGLE { (total as f32).into() } else { total };
        let overflows = total.is_infinite() && self.total.is_finite() && later.total.is_finite();
        self.overflowed |= later.overflowed || overflows;
        self.total = total;
        self.count += later.count;
    }

    fn save(lanes: &[Self], _: &Aggregate) -> Vec<ArrayRef> {
        vec![
            column::<Float64Type, _>(lanes, |lane| lane.total),
            column::<Int64Type, _>(lanes, |lane| lane.count),
            column::<Int8Type, _>(lanes, |lane| lane.overflowed.into()),
        ]
    }

    fn load(saved: &[ArrayRef]) -> Option<Vec<Self>> {
        let (totals, counts) = (values::<Float64Type>(&saved[0])?, values::<Int64Type>(&saved[1])?);
        let overflows = values::<Int8Type>(&saved[2])?;
        let lane = |row: usize| FloatSum {
            total: totals[row],
            count: counts[row],
            overflowed: overflows[row] != 0,
            ..Self::EMPTY
        };
        Some((0..totals.len()).map(lane).collect())
    }

    fn finish(lanes: &[Self], aggregate: &Aggregate) -> Result<ArrayRef> {
        let total = |lane: &Self| match lane.overflowed {
            true => Err(Type::Float8.out_of_range()),
            false if SINGLE => Ok(Value::float4(lane.total as f32)),
            false => Ok(Value::float8(lane.total)),
        };
        totals(aggregate, lanes.iter().map(|lane| (lane.count, total(lane))))
    }
}

struct Extreme<T: ArrowPrimitiveType, const GREATEST: bool>(Option<T::Native>);

impl<T: ArrowPrimitiveType, const GREATEST: bool> Lane for Extreme<T, GREATEST> {
    type Input = T::Native;
    const EMPTY: Self = Extreme(None);

    fn inputs(array: &dyn Array) -> Option<&[T::Native]> {
        values::<T>(array)
    }

    fn add(&mut self, input: T::Native) {
        // Adding zero turns -0 into 0, and Arrow's order of floats is then SQL's.
        let plain = |number: T::Native| number.add_wrapping(T::Native::ZERO);
        let beaten = |best| {
            if GREATEST { plain(input).is_ge(plain(best)) } else { plain(input).is_le(plain(best)) }
        };
        if self.0.is_none_or(beaten) {
            self.0 = Some(input);
        }
    }

    fn merge(&mut self, later: Self) {
        later.0.into_iter().for_each(|best| self.add(best));
    }

    fn save(lanes: &[Self], aggregate: &Aggregate) -> Vec<ArrayRef> {
        let bests: PrimitiveArray<T> = lanes.iter().map(|lane| lane.0).collect();
        vec![Arc::new(bests.with_data_type(aggregate.returns.arrow()))]
    }

    fn load(saved: &[ArrayRef]) -> Option<Vec<Self>> {
        Some(saved[0].as_primitive_opt::<T>()?.iter().map(Extreme).collect())
    }

    fn finish(lanes: &[Self], aggregate: &Aggregate) -> Result<ArrayRef> {
        Self::save(lanes, aggregate).pop().ok_or_else(damaged)
    }
}
