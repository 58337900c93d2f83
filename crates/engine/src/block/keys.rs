//! Sorted keys and the search in them.
//!
//! A search guesses a position from the first bytes in which the keys differ, and gallops from
//! there. Evenly spread keys take two or three probes, and the worst case is twice a binary search.

use std::cmp::Ordering;

use bennu_kv::Cells;

/// Compares as slices do, but inline and a word at a time, which suits short keys.
#[inline]
pub fn compare(mut a: &[u8], mut b: &[u8]) -> Ordering {
    while let (Some((x, a_rest)), Some((y, b_rest))) =
        (a.split_first_chunk(), b.split_first_chunk())
    {
        if x != y {
            return u64::from_be_bytes(*x).cmp(&u64::from_be_bytes(*y));
        }
        (a, b) = (a_rest, b_rest);
    }
    a.iter().cmp(b)
}

#[inline]
pub fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let mut length = 0;
    for (x, y) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let difference = u64::from_be_bytes(*x) ^ u64::from_be_bytes(*y);
        if difference != 0 {
            return length + difference.leading_zeros() as usize / 8;
        }
        length += 8;
    }
    length + a[length..].iter().zip(&b[length..]).take_while(|(x, y)| x == y).count()
}

/// The eight bytes of `key` from `start` on, padded with zeros.
#[inline]
pub fn word_at(key: &[u8], start: usize) -> u64 {
    let rest = key.get(start..).unwrap_or_default();
    match (rest.first_chunk(), key.last_chunk()) {
        (Some(word), _) => u64::from_be_bytes(*word),
        _ if rest.is_empty() => 0,
        (None, Some(last)) => u64::from_be_bytes(*last) << (64 - 8 * rest.len()),
        (None, None) => {
            rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)) << (64 - 8 * rest.len())
        }
    }
}

/// At least one key, strictly rising.
pub struct Keys {
    cells: Cells,
    shared: usize,
    first_word: u64,
    rows_per_unit: f64,
}

impl Keys {
    pub fn new(cells: Cells) -> Self {
        let last_row = cells.len() - 1;
        let [first, last] = [0, last_row].map(|row| cells.get(row).unwrap_or_default());
        let shared = shared_length(first, last);
        let first_word = word_at(first, shared) >> 1;
        let spread = (word_at(last, shared) >> 1).saturating_sub(first_word).max(1);
        Self { shared, first_word, rows_per_unit: last_row as f64 / spread as f64, cells }
    }

    /// For keys from a file, which may not rise.
    pub fn checked(cells: Cells) -> Option<Self> {
        let keys = (0..cells.len()).map(|row| cells.get(row).unwrap_or_default());
        keys.is_sorted_by(|a, b| compare(a, b).is_lt()).then(|| Self::new(cells))
    }

    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.cells.get(row).unwrap_or_default()
    }

    /// Where `key` is, or else where it would go.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Result<usize, usize> {
        let (data, rows) = (self.cells.data(), self.cells.len());
        let guess = self.guess(key);
        match self.cells.fixed_width() {
            Some(width) => gallop(rows, guess, |row| compare(&data[row * width..][..width], key)),
            None => gallop(rows, guess, |row| compare(self.get(row), key)),
        }
    }

    /// The row at which `key` would be if the keys were evenly spread.
    #[inline]
    pub fn guess(&self, key: &[u8]) -> usize {
        let units = (word_at(key, self.shared) >> 1).saturating_sub(self.first_word) as i64;
        ((units as f64 * self.rows_per_unit + 0.5) as u32 as usize).min(self.cells.len() - 1)
    }

    /// How many keys are less than `key`.
    #[inline]
    pub fn count_before(&self, key: &[u8]) -> usize {
        self.find(key).unwrap_or_else(|row| row)
    }
}

#[inline]
fn gallop(rows: usize, guess: usize, probe: impl Fn(usize) -> Ordering) -> Result<usize, usize> {
    let (mut low, mut high, mut row, mut step) = (0, rows, guess, 1);
    loop {
        let next = match probe(row) {
            Ordering::Equal => return Ok(row),
            Ordering::Less => {
                low = row + 1;
                row + step
            }
            Ordering::Greater => {
                high = row;
                row.wrapping_sub(step)
            }
        };
        if low == high {
            return Err(low);
        }
        // Once a step overshoots, all later ones do, and the search is a binary one.
        row = if (low..high).contains(&next) { next } else { low.midpoint(high - 1) };
        step = (step * 4).min(rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_from_a_file_must_rise() {
        let rise = |keys: [&[u8]; 3]| {
            let mut cells = Cells::default();
            keys.into_iter().for_each(|key| cells.push(Some(key)));
            Keys::checked(cells).is_some()
        };
        assert!(rise([b"a", b"ab", b"b"]));
        assert!(!rise([b"a", b"a", b"b"]) && !rise([b"a", b"c", b"b"]));
    }
}
