//! Many writes to one space in a single allocation, sorted in place for [`crate::Draft::load`].

use crate::RowRef;

#[derive(Debug, Default)]
pub struct RowBuffer {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    offset: usize,
    key_length: u32,
    /// `TOMBSTONE` for a delete.
    row_length: u32,
    tag: u64,
}

impl Entry {
    #[inline]
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.offset..][..self.key_length as usize]
    }
}

const TOMBSTONE: u32 = u32::MAX;

impl RowBuffer {
    /// Room for this many writes, and this many bytes of keys and rows.
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), entries: Vec::with_capacity(rows) }
    }

    /// Adds a row, or a tombstone for `None`. The `tag` is the caller's own, such as a line number.
    #[inline]
    pub fn push(&mut self, key: &[u8], row: Option<RowRef<'_>>, tag: u64) {
        let row_length = row.map_or(TOMBSTONE, |row| row.bytes().len() as u32);
        self.entries.push(Entry {
            offset: self.bytes.len(),
            key_length: key.len() as u32,
            row_length,
            tag,
        });
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(row.unwrap_or_default().bytes());
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<Entry>()
    }

    /// Moves the writes of `other` to the end of this buffer.
    pub fn append(&mut self, other: RowBuffer) {
        if self.entries.capacity() == 0 {
            *self = other;
            return;
        }
        let shift = self.bytes.len();
        self.bytes.extend_from_slice(&other.bytes);
        let shifted = |entry: &Entry| Entry { offset: entry.offset + shift, ..*entry };
        self.entries.extend(other.entries.iter().map(shifted));
    }

    /// Sorts by key. Equal keys stay in the order in which they were pushed.
    pub fn sort(&mut self) {
        sort(&mut self.entries, &self.bytes, 0, MAX_SORT_ROUNDS);
    }

    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        self.entries[index].key(&self.bytes)
    }

    #[inline]
    pub fn row(&self, index: usize) -> Option<RowRef<'_>> {
        let entry = self.entries[index];
        let start = entry.offset + entry.key_length as usize;
        (entry.row_length != TOMBSTONE)
            .then(|| RowRef::from_bytes(&self.bytes[start..][..entry.row_length as usize]))
    }

    #[inline]
    pub fn tag(&self, index: usize) -> u64 {
        self.entries[index].tag
    }
}

/// How many bytes of each key one round of the sort looks at.
const WINDOW: usize = 32;
/// How many of those fit in a `u128` beside the position of the entry.
const DIGEST_BYTES: usize = 12;
const MAX_SORT_ROUNDS: usize = 8;

/// Sorts entries whose keys agree in their first `depth` bytes.
///
/// Encoded keys are mostly padding and shared prefixes. A round picks out the first bytes that
/// differ at all, sorts those as integers without touching the keys, and recurses into the ties.
fn sort(entries: &mut [Entry], bytes: &[u8], depth: usize, rounds: usize) {
    if entries.is_sorted_by_key(|entry| entry.key(bytes)) {
        return;
    }
    if rounds == 0 || entries.len() < 32 || u32::try_from(entries.len()).is_err() {
        return entries.sort_by_key(|entry| entry.key(bytes));
    }
    let first = window(&entries[0], bytes, depth);
    let mut differences = [0; WINDOW];
    for entry in entries.iter() {
        let window = window(entry, bytes, depth);
        (0..WINDOW).for_each(|place| differences[place] |= window[place] ^ first[place]);
    }
    let places: Vec<usize> =
        (0..WINDOW).filter(|&place| differences[place] != 0).take(DIGEST_BYTES).collect();

    let digest = |(position, entry): (usize, &Entry)| {
        let window = window(entry, bytes, depth);
        let digest = places.iter().fold(0, |sum, &place| sum << 8 | u128::from(window[place]));
        digest << 32 | position as u128
    };
    let mut order: Vec<u128> = entries.iter().enumerate().map(digest).collect();
    order.sort_unstable();
    let sorted: Vec<Entry> = order.iter().map(|&item| entries[item as u32 as usize]).collect();
    entries.copy_from_slice(&sorted);
    drop(sorted);

    let depth = depth + places.get(DIGEST_BYTES - 1).map_or(WINDOW, |last| last + 1);
    let mut start = 0;
    for ties in order.chunk_by(|a, b| a >> 32 == b >> 32) {
        if ties.len() > 1 {
            sort(&mut entries[start..][..ties.len()], bytes, depth, rounds - 1);
        }
        start += ties.len();
    }
}

/// The bytes of a key from `depth` on, padded with zeros.
#[inline]
fn window(entry: &Entry, bytes: &[u8], depth: usize) -> [u8; WINDOW] {
    let rest = entry.key(bytes).get(depth..).unwrap_or_default();
    let length = rest.len().min(WINDOW);
    let mut window = [0; WINDOW];
    window[..length].copy_from_slice(&rest[..length]);
    window
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appended_buffers_sort_stably() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (shared, longest) = (random.usize(..300), random.usize(1..60));
            let (mut buffer, mut expected) = (RowBuffer::default(), Vec::new());
            for _ in 0..3 {
                let mut part = RowBuffer::default();
                for _ in 0..random.usize(..300) {
                    let mut key = vec![7; shared * random.usize(..2)];
                    let byte = |random: &mut fastrand::Rng| [0, 0, 0, 0, 1, 255][random.usize(..6)];
                    key.extend((0..random.usize(..longest)).map(|_| byte(&mut random)));
                    let tag = expected.len() as u64;
                    let row = random.bool().then(|| tag.to_be_bytes().to_vec());
                    part.push(&key, row.as_deref().map(RowRef::from_bytes), tag);
                    expected.push((key, tag, row));
                }
                buffer.append(part);
            }
            buffer.sort();
            expected.sort();
            let row = |index| buffer.row(index).map(|row| row.bytes().to_vec());
            let entry = |index| (buffer.key(index).to_vec(), buffer.tag(index), row(index));
            assert_eq!((0..buffer.len()).map(entry).collect::<Vec<_>>(), expected, "seed {seed}");
        }
    }
}
