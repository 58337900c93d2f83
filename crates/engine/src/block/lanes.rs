//! Small unsigned numbers: bit-packed on disk, and in the narrowest machine integers in memory,
//! where the compiler can test many at once.

use std::ops::{Range, RangeInclusive};

use super::mask::{Mask, words_of};
use crate::codec::{Input, Put};

pub enum Lanes {
    U8(Box<[u8]>),
    U16(Box<[u16]>),
    U32(Box<[u32]>),
    U64(Box<[u64]>),
}

/// Evaluates `$body` with `$values` bound to the slice, whatever its width.
macro_rules! with_lanes {
    ($lanes:expr, $values:ident => $body:expr) => {
        match $lanes {
            Lanes::U8($values) => $body,
            Lanes::U16($values) => $body,
            Lanes::U32($values) => $body,
            Lanes::U64($values) => $body,
        }
    };
}
pub(super) use with_lanes;

pub trait Lane: Copy + Ord {
    fn narrow(value: u64) -> Self;
    fn widen(self) -> u64;
    fn minus(self, other: Self) -> Self;
}

macro_rules! lane {
    ($($type:ty),*) => {$(
        impl Lane for $type {
            #[inline]
            fn narrow(value: u64) -> Self {
                value as Self
            }

            #[inline]
            fn widen(self) -> u64 {
                self.into()
            }

            #[inline]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}
lane!(u8, u16, u32, u64);

pub fn least_and_greatest(values: &[u64]) -> (u64, u64) {
    let first = values.first().copied().unwrap_or(0);
    values.iter().fold((first, first), |(low, high), &value| (low.min(value), high.max(value)))
}

pub fn bits_for(greatest: u64) -> usize {
    (u64::BITS - greatest.leading_zeros()) as usize
}

/// Writes the least value, the spread, and each value's offset from the least in as few bits as
/// the spread needs.
pub fn pack(values: &[u64], out: &mut Vec<u8>) {
    let (base, greatest) = least_and_greatest(values);
    out.put_number(base);
    out.put_number(greatest - base);
    let bits = bits_for(greatest - base);
    if bits == 0 {
        return;
    }
    let (mut word, mut filled) = (0, 0);
    for value in values {
        let offset = value - base;
        word |= offset << filled;
        filled += bits;
        if filled >= 64 {
            out.put_u64(word);
            filled -= 64;
            word = offset.unbounded_shr((bits - filled) as u32);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..filled.div_ceil(8)]);
}

/// Numbers that are `base` plus an offset of at most `spread`.
pub struct Numbers {
    pub base: u64,
    pub spread: u64,
    pub offsets: Lanes,
}

impl Numbers {
    pub fn unpack(input: &mut Input<'_>, count: usize) -> Option<Self> {
        let (base, spread): (u64, u64) = (input.number()?, input.number()?);
        base.checked_add(spread)?;
        let bits = bits_for(spread);
        let padded = [input.take((count * bits).div_ceil(8))?, &[0; 16]].concat();
        let offsets = match bits {
            0..=8 => Lanes::U8(unpack(&padded, count, bits)),
            9..=16 => Lanes::U16(unpack(&padded, count, bits)),
            17..=32 => Lanes::U32(unpack(&padded, count, bits)),
            _ => Lanes::U64(unpack(&padded, count, bits)),
        };
        let greatest = with_lanes!(&offsets, lanes => lanes.iter().copied().max().map(Lane::widen));
        (greatest <= Some(spread)).then_some(Self { base, spread, offsets })
    }

    #[inline]
    pub fn get(&self, row: usize) -> u64 {
        self.base + with_lanes!(&self.offsets, offsets => offsets[row].widen())
    }

    pub fn memory_bytes(&self) -> usize {
        with_lanes!(&self.offsets, offsets => size_of_val(&**offsets))
    }

    /// Adds to `mask` those of `rows` whose number is wanted, and perhaps their neighbours.
    pub fn select(&self, wanted: RangeInclusive<u64>, rows: &Range<usize>, mask: &mut Mask) {
        let Some(high) = wanted.end().checked_sub(self.base) else { return };
        let (low, high) = (wanted.start().saturating_sub(self.base), high.min(self.spread));
        if low <= high {
            with_lanes!(&self.offsets, offsets => select(offsets, low, high - low, rows, mask));
        }
    }
}

fn unpack<T: Lane>(padded: &[u8], count: usize, bits: usize) -> Box<[T]> {
    let ones = u64::MAX.unbounded_shr(64 - bits as u32);
    let value = |index: usize| {
        let (bytes, shift) = (&padded[index * bits / 8..], index * bits % 8);
        let word = if size_of::<T>() < 8 {
            bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word) >> shift)
        } else {
            bytes.first_chunk().map_or(0, |word| (u128::from_le_bytes(*word) >> shift) as u64)
        };
        T::narrow(word & ones)
    };
    (0..count).map(value).collect()
}

fn select<T: Lane>(values: &[T], low: u64, spread: u64, rows: &Range<usize>, mask: &mut Mask) {
    let (low, spread) = (T::narrow(low), T::narrow(spread));
    let passes = |value: T| value.minus(low) <= spread;
    for word in words_of(rows) {
        match values[word * 64..].first_chunk::<64>().filter(|_| rows.len() > 8) {
            Some(values) => {
                let mut flags = [0u8; 64];
                flags
                    .iter_mut()
                    .zip(values)
                    .for_each(|(flag, &value)| *flag = passes(value).into());
                // The product gathers the low bits of eight bytes in its top byte.
                let gather = |flags| u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080);
                let eights = flags.as_chunks::<8>().0.iter().rev();
                mask.0[word] |= eights.fold(0, |bits, &flags| bits << 8 | gather(flags) >> 56);
            }
            None => (rows.start.max(word * 64)..rows.end.min(word * 64 + 64))
                .filter(|&row| passes(values[row]))
                .for_each(|row| mask.insert(row)),
        }
    }
}
