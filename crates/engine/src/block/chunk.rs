//! One column of one block, decoded only as far as filtering and copying need.
//!
//! Numbers and dictionary codes keep the order of their values, so a span of byte strings becomes
//! a range of integers, and a filter on them never looks at bytes.

use std::{cmp::Ordering, ops::Range};

use bennu_kv::{Cells, Span};

use super::{
    keys::{compare, word_at},
    lanes::{Lane, Lanes, Numbers, with_lanes},
    mask::Mask,
};
use crate::codec::Input;

pub const NUMBERS: u8 = 0;
pub const DICTIONARY: u8 = 1;
pub const STRINGS: u8 = 2;
/// The widest values that may be stored as numbers.
pub const MAX_NUMBER_WIDTH: usize = 32;

pub enum Chunk {
    /// Values of one width that differ only in their last eight bytes, read as big-endian.
    Numbers {
        width: usize,
        prefix: Box<[u8]>,
        numbers: Numbers,
    },
    /// The distinct values, rising, and then an absent cell if any row lacks one.
    Dictionary {
        entries: Cells,
        codes: Numbers,
    },
    Strings(Cells),
}

impl Chunk {
    pub fn decode(bytes: &[u8], rows: usize, present: Option<&Mask>) -> Option<Self> {
        let input = &mut Input(bytes);
        Some(match input.byte()? {
            NUMBERS => {
                let width =
                    input.number().filter(|width| (1..=MAX_NUMBER_WIDTH).contains(width))?;
                let prefix = input.take(width.saturating_sub(8))?.into();
                Self::Numbers { width, prefix, numbers: Numbers::unpack(input, rows)? }
            }
            DICTIONARY => {
                let count = input.number().filter(|&count| count < 256)?;
                let mut entries = decode_strings(input, count, None)?;
                entries.extend_absent(present.is_some().into());
                let codes = Numbers::unpack(input, rows)?;
                (codes.base + codes.spread < entries.len() as u64).then_some(())?;
                Self::Dictionary { entries, codes }
            }
            STRINGS => Self::Strings(decode_strings(input, rows, present)?),
            _ => return None,
        })
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Numbers { numbers, .. } => numbers.memory_bytes(),
            Self::Dictionary { entries, codes } => entries.memory_bytes() + codes.memory_bytes(),
            Self::Strings(cells) => cells.memory_bytes(),
        }
    }

    /// The value of a row that has one.
    #[inline]
    pub fn value<'a>(&'a self, row: usize, buffer: &'a mut [u8; MAX_NUMBER_WIDTH]) -> &'a [u8] {
        match self {
            Self::Numbers { width, prefix, numbers } => {
                const LAST_WORD: usize = MAX_NUMBER_WIDTH - 8;
                buffer[LAST_WORD..].copy_from_slice(&numbers.get(row).to_be_bytes());
                if !prefix.is_empty() {
                    buffer[LAST_WORD - prefix.len()..LAST_WORD].copy_from_slice(prefix);
                }
                &buffer[MAX_NUMBER_WIDTH - width..]
            }
            Self::Dictionary { entries, codes } => {
                entries.get(codes.get(row) as usize).unwrap_or_default()
            }
            Self::Strings(cells) => cells.get(row).unwrap_or_default(),
        }
    }

    /// Reads from where a row's value is, for the sake of the read alone.
    #[inline]
    pub fn touch(&self, row: usize) -> u64 {
        match self {
            Self::Numbers { numbers, .. } | Self::Dictionary { codes: numbers, .. } => {
                numbers.get(row)
            }
            Self::Strings(cells) => {
                cells.get(row).and_then(<[u8]>::first).map_or(0, |&byte| byte.into())
            }
        }
    }

    /// Adds the cells of these rows to `out`.
    pub fn gather(&self, rows: &[u16], present: Option<&Mask>, out: &mut Cells) {
        let row = |index: usize| usize::from(rows[index]);
        match self {
            Self::Numbers { width, prefix, numbers } => {
                let is_present = present.map(|present| |index| present.contains(row(index)));
                out.extend_fixed(*width, rows.len(), is_present, |out| {
                    with_lanes!(&numbers.offsets, offsets => {
                        let number = |&row: &u16| numbers.base + offsets[usize::from(row)].widen();
                        write_numbers(rows.iter().map(number), *width, prefix, out);
                    });
                });
            }
            Self::Dictionary { entries, codes } => with_lanes!(&codes.offsets, offsets => {
                let code = |index| (codes.base + offsets[row(index)].widen()) as usize;
                out.extend_from(entries, rows.len(), code);
            }),
            Self::Strings(cells) => out.extend_from(cells, rows.len(), row),
        }
    }

    /// Those of `candidates`, which lie within `rows` and have values, whose value is in a span.
    pub fn select(&self, spans: &[Span], rows: &Range<usize>, candidates: &Mask) -> Mask {
        /// Past this many spans, a search for each row is faster than a pass for each span.
        const MAX_PASSES: usize = 32;
        let mut mask = Mask::default();
        match self {
            Self::Numbers { width, prefix, numbers } if spans.len() <= MAX_PASSES => {
                let rank = |bound: &[u8]| numbers_before(bound, *width, prefix);
                for span in spans {
                    let (low, end) = (rank(&span.start), span.end.as_deref().map_or(1 << 64, rank));
                    if low < end {
                        numbers.select(low as u64..=(end - 1) as u64, rows, &mut mask);
                    }
                }
            }
            Self::Dictionary { entries, codes } if entries.len() <= candidates.count(rows) => {
                let passes = |code| entries.get(code).is_some_and(|v| Span::any_contains(spans, v));
                let mut first = 0;
                for code in
                    (0..=entries.len()).filter(|&code| code == entries.len() || !passes(code))
                {
                    if first < code {
                        codes.select(first as u64..=code as u64 - 1, rows, &mut mask);
                    }
                    first = code + 1;
                }
            }
            _ => {
                let buffer = &mut [0; MAX_NUMBER_WIDTH];
                for row in rows.clone().filter(|&row| candidates.contains(row)) {
                    if is_within(self.value(row, buffer), spans) {
                        mask.insert(row);
                    }
                }
            }
        }
        mask &= candidates;
        mask
    }
}

#[inline]
fn is_within(value: &[u8], spans: &[Span]) -> bool {
    let [span] = spans else { return Span::any_contains(spans, value) };
    compare(&span.start, value).is_le()
        && span.end.as_ref().is_none_or(|end| compare(value, end).is_lt())
}

/// How many strings of this width and prefix are less than `bound`.
fn numbers_before(bound: &[u8], width: usize, prefix: &[u8]) -> u128 {
    let bits = 8 * (width - prefix.len());
    match compare(&bound[..bound.len().min(prefix.len())], prefix) {
        Ordering::Less => 0,
        Ordering::Greater => 1 << bits,
        Ordering::Equal => {
            u128::from(word_at(bound, prefix.len()) >> (64 - bits))
                + u128::from(bound.len() > width)
        }
    }
}

#[inline]
fn write_numbers(numbers: impl Iterator<Item = u64>, width: usize, prefix: &[u8], out: &mut [u8]) {
    #[inline(always)]
    fn write(numbers: impl Iterator<Item = u64>, width: usize, prefix: &[u8], out: &mut [u8]) {
        let shared = width.saturating_sub(8);
        for (cell, number) in out.chunks_exact_mut(width).zip(numbers) {
            cell[..shared].copy_from_slice(&prefix[..shared]);
            cell[shared..].copy_from_slice(&number.to_be_bytes()[8 + shared - width..]);
        }
    }
    // Each common width gets a loop of its own, with copies of known length.
    match width {
        1 => write(numbers, 1, prefix, out),
        2 => write(numbers, 2, prefix, out),
        4 => write(numbers, 4, prefix, out),
        8 => write(numbers, 8, prefix, out),
        16 => write(numbers, 16, prefix, out),
        _ => write(numbers, width, prefix, out),
    }
}

/// Strings that each repeat the start of the one before. Absent rows have none.
pub fn decode_strings(input: &mut Input<'_>, rows: usize, present: Option<&Mask>) -> Option<Cells> {
    let count = present.map_or(rows, |present| present.count(&(0..rows)));
    let (shared, lengths) = (Numbers::unpack(input, count)?, Numbers::unpack(input, count)?);
    let (mut cells, mut value, mut index) = (Cells::default(), Vec::new(), 0);
    for row in 0..rows {
        if present.is_some_and(|present| !present.contains(row)) {
            cells.push(None);
            continue;
        }
        value.truncate(shared.get(index) as usize);
        value.extend_from_slice(
            input.take((lengths.get(index) as usize).checked_sub(value.len())?)?,
        );
        cells.push(Some(&value));
        index += 1;
    }
    cells.shrink_to_fit();
    Some(cells)
}
