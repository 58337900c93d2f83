//! A set of rows of one block, small enough to live on the stack.

use std::ops::{BitAndAssign, BitOrAssign, Range, SubAssign};

use super::MAX_BLOCK_ROWS;
use crate::codec::Input;

const WORDS: usize = MAX_BLOCK_ROWS / 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u64; WORDS]);

/// The words of a mask that hold any of these rows.
#[inline]
pub fn words_of(rows: &Range<usize>) -> Range<usize> {
    if rows.is_empty() { 0..0 } else { rows.start / 64..rows.end.div_ceil(64) }
}

/// The bits of one word that stand for these rows.
#[inline]
fn bits_of(rows: &Range<usize>, word: usize) -> u64 {
    let below_start = rows.start.saturating_sub(word * 64);
    let past_end = ((word + 1) * 64).saturating_sub(rows.end);
    (u64::MAX << below_start) & (u64::MAX >> past_end)
}

impl Mask {
    #[inline]
    pub fn of(rows: &Range<usize>) -> Self {
        let mut mask = Self::default();
        words_of(rows).for_each(|word| mask.0[word] = bits_of(rows, word));
        mask
    }

    pub fn from_flags(flags: &[bool]) -> Self {
        let mut mask = Self::default();
        for (word, flags) in mask.0.iter_mut().zip(flags.chunks(64)) {
            *word = flags.iter().rev().fold(0, |word, &flag| word << 1 | u64::from(flag));
        }
        mask
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    #[inline]
    pub fn remove(&mut self, row: usize) {
        self.0[row / 64] &= !(1 << (row % 64));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline]
    pub fn count(&self, rows: &Range<usize>) -> usize {
        words_of(rows).map(|word| (self.0[word] & bits_of(rows, word)).count_ones() as usize).sum()
    }

    /// Adds the members among `rows` to `out`, rising.
    #[inline]
    pub fn list(&self, rows: &Range<usize>, out: &mut Vec<u16>) {
        for word in words_of(rows) {
            let (mut bits, base) = (self.0[word] & bits_of(rows, word), word as u16 * 64);
            if bits == u64::MAX {
                out.extend(base..base + 64);
                continue;
            }
            while bits != 0 {
                out.push(base + bits.trailing_zeros() as u16);
                bits &= bits - 1;
            }
        }
    }

    pub fn encode(&self, rows: usize, out: &mut Vec<u8>) {
        out.extend(self.0.iter().flat_map(|word| word.to_le_bytes()).take(rows.div_ceil(8)));
    }

    pub fn decode(input: &mut Input<'_>, rows: usize) -> Option<Box<Self>> {
        let mut mask = Box::<Self>::default();
        for (word, bytes) in mask.0.iter_mut().zip(input.take(rows.div_ceil(8))?.chunks(8)) {
            *word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        Some(mask)
    }
}

impl BitAndAssign<&Mask> for Mask {
    #[inline]
    fn bitand_assign(&mut self, other: &Mask) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= other);
    }
}

impl BitOrAssign<&Mask> for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: &Mask) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

impl SubAssign<&Mask> for Mask {
    #[inline]
    fn sub_assign(&mut self, other: &Mask) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= !other);
    }
}
