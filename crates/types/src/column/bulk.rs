//! Whole columns of stored forms or keys into arrays, with one loop for each width.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray};
use arrow::array::{StringArray, new_null_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type};
use arrow::datatypes::{Int16Type, Int32Type, Int64Type, UInt8Type, UInt32Type};
use arrow::datatypes::{Time64MicrosecondType, TimestampMicrosecondType};

use super::Builder;
use crate::key::PRESENT;
use crate::stored::{INTERVAL_WIDTH, Ordered, widen_decimal};
use crate::{KeyPart, Result, Type};

/// From stored forms that lie back to back in `data`.
///
/// `ends` tells where each one ends. Without it they all have one width, also the absent ones.
/// `present` is None if none is absent.
pub fn from_stored(
    ty: Type,
    rows: usize,
    data: &[u8],
    ends: Option<&[u32]>,
    present: Option<&[bool]>,
) -> Result<ArrayRef> {
    let is_consistent = present.is_none_or(|present| present.len() == rows)
        && ends.map_or(data.len().is_multiple_of(rows), |ends| {
            let is_within = ends.last().is_none_or(|&last| last as usize <= data.len());
            ends.len() == rows && is_within && ends.is_sorted()
        });
    if !is_consistent {
        return Err(ty.damaged());
    }
    let nulls = present.and_then(|present| null_buffer(rows, |row| present[row]));
    if nulls.as_ref().map_or(0, NullBuffer::null_count) == rows {
        return Ok(new_null_array(&ty.arrow(), rows));
    }
    let width = data.len() / rows;
    if ends.is_none() && ty.stored_width() == Some(width) {
        return Ok(fixed_width_array(ty, data, nulls));
    }
    if matches!(ty, Type::Text | Type::Varchar(_) | Type::Char(None) | Type::Bytea) {
        i32::try_from(data.len()).map_err(|_| crate::size::too_large_together())?;
        let offsets = match ends {
            Some(ends) => {
                OffsetBuffer::new([0].iter().chain(ends).map(|&end| end as i32).collect())
            }
            None => OffsetBuffer::from_lengths(std::iter::repeat_n(width, rows)),
        };
        if ty == Type::Bytea {
            return Ok(Arc::new(BinaryArray::new(offsets, data.into(), nulls)));
        }
        // The bytes of absent cells need not be UTF-8. Then the rows are taken one by one.
        if let Ok(array) = StringArray::try_new(offsets, data.into(), nulls) {
            return Ok(Arc::new(array));
        }
    }
    let (mut builder, mut start) = (Builder::new(ty, rows), 0);
    for row in 0..rows {
        let end = ends.map_or(start + width, |ends| ends[row] as usize);
        builder.push_stored(present.is_none_or(|it| it[row]).then(|| &data[start..end]))?;
        start = end;
    }
    Ok(builder.finish())
}

/// From keys of `stride` bytes each. `offset` is where the part begins, marker included.
pub fn from_keys(
    part: &KeyPart,
    rows: usize,
    data: &[u8],
    stride: usize,
    offset: usize,
) -> Result<ArrayRef> {
    if rows == 0 {
        return Ok(new_null_array(&part.ty.arrow(), 0));
    }
    let fits = offset + part.fixed_width().unwrap_or(1) <= stride;
    let keys = data.get(..rows * stride).filter(|_| fits).ok_or_else(|| part.ty.damaged())?;
    if part.fixed_width().is_none() || part.ty.unconstrained() == Type::Interval {
        let mut builder = Builder::new(part.ty, rows);
        for key in keys.chunks_exact(stride) {
            builder.push_key(part, &mut &key[offset..])?;
        }
        return Ok(builder.finish());
    }
    let nulls =
        part.nulls.and_then(|_| null_buffer(rows, |row| keys[row * stride + offset] == PRESENT));
    let source =
        KeyColumn { keys, stride, offset: offset + part.marker_width(), mask: part.mask() };
    Ok(fixed_width_array(part.ty, source, nulls))
}

fn null_buffer(rows: usize, is_present: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(rows, is_present));
    (nulls.null_count() > 0).then_some(nulls)
}

/// Where stored forms of one width come from.
pub(super) trait Source: Copy {
    fn forms<const N: usize>(self) -> impl Iterator<Item = [u8; N]>;
}

impl Source for &[u8] {
    fn forms<const N: usize>(self) -> impl Iterator<Item = [u8; N]> {
        self.as_chunks().0.iter().copied()
    }
}

#[derive(Clone, Copy)]
struct KeyColumn<'a> {
    keys: &'a [u8],
    stride: usize,
    offset: usize,
    mask: u8,
}

impl Source for KeyColumn<'_> {
    fn forms<const N: usize>(self) -> impl Iterator<Item = [u8; N]> {
        self.keys.chunks_exact(self.stride).map(move |key| {
            let mut form = [0; N];
            form.copy_from_slice(&key[self.offset..][..N]);
            form.map(|byte| byte ^ self.mask)
        })
    }
}

/// For a type that has a stored width.
pub(super) fn fixed_width_array(
    ty: Type,
    source: impl Source,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let parts = Parts { ty, source, nulls };
    match (ty, ty.stored_width()) {
        (Type::Bool, _) => {
            let truths = source.forms().map(|[truth]| truth != 0).collect();
            Arc::new(BooleanArray::new(truths, parts.nulls))
        }
        (Type::Int2, _) => parts.numbers::<Int16Type, 2>(i16::from_ordered),
        (Type::Int4, _) => parts.numbers::<Int32Type, 4>(i32::from_ordered),
        (Type::Int8, _) => parts.numbers::<Int64Type, 8>(i64::from_ordered),
        (Type::Oid | Type::Xid, _) => parts.numbers::<UInt32Type, 4>(u32::from_ordered),
        (Type::InternalChar, _) => parts.numbers::<UInt8Type, 1>(u8::from_ordered),
        (Type::Float4, _) => parts.numbers::<Float32Type, 4>(f32::from_ordered),
        (Type::Float8, _) => parts.numbers::<Float64Type, 8>(f64::from_ordered),
        (Type::Numeric(_), Some(2)) => parts.numbers::<Decimal128Type, 2>(widen_decimal::<2, i16>),
        (Type::Numeric(_), Some(4)) => parts.numbers::<Decimal128Type, 4>(widen_decimal::<4, i32>),
        (Type::Numeric(_), Some(8)) => parts.numbers::<Decimal128Type, 8>(widen_decimal::<8, i64>),
        (Type::Numeric(_), _) => parts.numbers::<Decimal128Type, 16>(i128::from_ordered),
        (Type::Date, _) => parts.numbers::<Date32Type, 4>(i32::from_ordered),
        (Type::Time(_), _) => parts.numbers::<Time64MicrosecondType, 8>(i64::from_ordered),
        (Type::Timestamp(_) | Type::TimestampTz(_), _) => {
            parts.numbers::<TimestampMicrosecondType, 8>(i64::from_ordered)
        }
        (Type::Interval | Type::LimitedInterval(_), _) => parts.opaque::<INTERVAL_WIDTH>(),
        _ => parts.opaque::<16>(),
    }
}

struct Parts<S> {
    ty: Type,
    source: S,
    nulls: Option<NullBuffer>,
}

impl<S: Source> Parts<S> {
    fn numbers<T: ArrowPrimitiveType, const N: usize>(
        self,
        read: impl Fn([u8; N]) -> T::Native,
    ) -> ArrayRef {
        let numbers: Vec<_> = self.source.forms().map(read).collect();
        Arc::new(
            PrimitiveArray::<T>::new(numbers.into(), self.nulls).with_data_type(self.ty.arrow()),
        )
    }

    fn opaque<const N: usize>(self) -> ArrayRef {
        let bytes = self.source.forms::<N>().collect::<Vec<_>>().into_flattened();
        Arc::new(FixedSizeBinaryArray::new(N as i32, Buffer::from_vec(bytes), self.nulls))
    }
}
