//! Chooses and writes the encoding of one column of one block, knowing nothing of its type.

use bennu_kv::Cells;
use foldhash::HashMap;

use super::{
    chunk::{DICTIONARY, MAX_NUMBER_WIDTH, NUMBERS, STRINGS},
    keys::{compare, shared_length, word_at},
    lanes::{bits_for, least_and_greatest, pack},
};
use crate::codec::Put;

/// Numbers that need no more bits than this would gain too little from a dictionary.
const NARROW_BITS: usize = 12;
const MAX_DICTIONARY_ENTRIES: usize = 255;

/// Scratch space that is reused from chunk to chunk.
#[derive(Default)]
pub struct Encoder {
    numbers: Vec<u64>,
    lengths: Vec<u64>,
}

impl Encoder {
    /// Returns the least and the greatest value. At least one cell must be present.
    pub fn encode<'a>(&mut self, cells: &'a Cells, out: &mut Vec<u8>) -> [&'a [u8]; 2] {
        let Some(sample) = self.read_numbers(cells) else {
            return encode_dictionary(cells, &mut self.lengths, out).unwrap_or_else(|| {
                self.encode_strings(cells.iter().flatten(), out);
                let values = cells.iter().flatten();
                let least = values.clone().min_by(|a, b| compare(a, b));
                [least, values.max_by(|a, b| compare(a, b))].map(Option::unwrap_or_default)
            });
        };
        let (least, greatest) = least_and_greatest(&self.numbers);
        if bits_for(greatest - least) > NARROW_BITS
            && let Some(bounds) = encode_dictionary(cells, &mut self.lengths, out)
        {
            return bounds;
        }
        self.encode_numbers(sample, out);
        [least, greatest].map(|bound| {
            let rows = (0..cells.len()).filter(|&row| self.numbers[row] == bound);
            rows.filter_map(|row| cells.get(row)).next().unwrap_or_default()
        })
    }

    /// Keys are distinct, so a dictionary is not worth trying.
    pub fn encode_keys(&mut self, keys: &Cells, out: &mut Vec<u8>) {
        match self.read_numbers(keys) {
            Some(sample) => self.encode_numbers(sample, out),
            None => {
                self.encode_strings(keys.iter().flatten(), out);
            }
        }
    }

    /// If the values can be stored as numbers, reads those and returns one of the values.
    fn read_numbers<'a>(&mut self, cells: &'a Cells) -> Option<&'a [u8]> {
        let sample = cells.iter().flatten().next()?;
        let (width, shared) = (sample.len(), sample.len().saturating_sub(8));
        if !(1..=MAX_NUMBER_WIDTH).contains(&width) {
            return None;
        }
        self.numbers.clear();
        let data = cells.data();
        match (cells.fixed_width(), cells.presence()) {
            (Some(8), None) => {
                self.numbers.extend(data.as_chunks().0.iter().map(|&v| u64::from_be_bytes(v)));
            }
            (Some(4), None) => {
                let values = data.as_chunks().0.iter();
                self.numbers.extend(values.map(|&v| u64::from(u32::from_be_bytes(v))));
            }
            _ => {
                for cell in cells.iter() {
                    let value = cell.unwrap_or(sample);
                    if value.len() != width || (shared > 0 && shared_length(value, sample) < shared)
                    {
                        return None;
                    }
                    self.numbers.push(word_at(value, shared) >> (64 - 8 * (width - shared)));
                }
            }
        }
        Some(sample)
    }

    fn encode_numbers(&self, sample: &[u8], out: &mut Vec<u8>) {
        out.push(NUMBERS);
        out.put_size(sample.len());
        out.extend_from_slice(&sample[..sample.len().saturating_sub(8)]);
        pack(&self.numbers, out);
    }

    fn encode_strings<'a>(
        &mut self,
        values: impl Iterator<Item = &'a [u8]> + Clone,
        out: &mut Vec<u8>,
    ) {
        out.push(STRINGS);
        write_strings(values, &mut self.numbers, &mut self.lengths, out);
    }
}

/// Writes, for all values, how much each shares with the one before; their lengths; and the rest.
pub fn write_strings<'a>(
    values: impl Iterator<Item = &'a [u8]> + Clone,
    shared: &mut Vec<u64>,
    lengths: &mut Vec<u64>,
    out: &mut Vec<u8>,
) {
    shared.clear();
    lengths.clear();
    let mut previous: &[u8] = &[];
    for value in values.clone() {
        shared.push(shared_length(previous, value) as u64);
        lengths.push(value.len() as u64);
        previous = value;
    }
    pack(shared, out);
    pack(lengths, out);
    for (value, &shared) in values.zip(shared.iter()) {
        out.extend_from_slice(&value[shared as usize..]);
    }
}

/// Writes nothing and returns `None` if there are too many distinct values.
fn encode_dictionary<'a>(
    cells: &'a Cells,
    codes: &mut Vec<u64>,
    out: &mut Vec<u8>,
) -> Option<[&'a [u8]; 2]> {
    const ABSENT: u64 = MAX_DICTIONARY_ENTRIES as u64;
    /// So many values in a row without a repeat all but prove that there are too many.
    const HOPELESS: usize = 64;
    let mut seen: HashMap<&[u8], u64> = HashMap::with_capacity_and_hasher(HOPELESS, <_>::default());
    let mut values = 0;
    codes.clear();
    for cell in cells.iter() {
        let next = seen.len() as u64;
        codes.push(cell.map_or(ABSENT, |value| *seen.entry(value).or_insert(next)));
        values += usize::from(cell.is_some());
        if seen.len() > MAX_DICTIONARY_ENTRIES || (values == HOPELESS && seen.len() == values) {
            return None;
        }
    }
    if seen.len() * 2 > values {
        return None;
    }
    let mut entries: Vec<(&[u8], u64)> = seen.into_iter().collect();
    entries.sort_unstable();
    let mut ranks = [entries.len() as u64; MAX_DICTIONARY_ENTRIES + 1];
    for (rank, &(_, code)) in entries.iter().enumerate() {
        ranks[code as usize] = rank as u64;
    }
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);

    out.push(DICTIONARY);
    out.put_size(entries.len());
    write_strings(entries.iter().map(|entry| entry.0), &mut Vec::new(), &mut Vec::new(), out);
    pack(codes, out);
    Some([entries[0].0, entries[entries.len() - 1].0])
}
