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

const TOMBSTONE: u32 = u32::MAX;

impl RowBuffer {
    /// Adds a row, or a tombstone for `None`. The `tag` is the caller's own, such as a line number.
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

    /// Sorts by key. Equal keys stay in the order in which they were pushed.
    pub fn sort(&mut self) {
        let bytes = &self.bytes;
        self.entries.sort_by_key(|entry| &bytes[entry.offset..][..entry.key_length as usize]);
    }

    pub fn key(&self, index: usize) -> &[u8] {
        let entry = self.entries[index];
        &self.bytes[entry.offset..][..entry.key_length as usize]
    }

    pub fn row(&self, index: usize) -> Option<RowRef<'_>> {
        let entry = self.entries[index];
        let start = entry.offset + entry.key_length as usize;
        (entry.row_length != TOMBSTONE)
            .then(|| RowRef::from_bytes(&self.bytes[start..][..entry.row_length as usize]))
    }

    pub fn tag(&self, index: usize) -> u64 {
        self.entries[index].tag
    }
}
