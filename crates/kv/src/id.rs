//! The names of things in a store. All are plain numbers, so that a rename never moves data.

/// The data of one table or global index. An id is never used again once it has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StorageId(pub u64);

/// One sorted map of keys to rows. A space exists, empty, until something is written to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId {
    pub storage: StorageId,
    pub region: u16,
    /// Zero for the region's rows; further spaces hold what must stay beside them.
    pub space: u32,
}

impl SpaceId {
    /// The rows of a storage that has a single region.
    pub fn rows(storage: StorageId) -> Self {
        Self { storage, region: 0, space: 0 }
    }
}

/// The place of a cell in its row. Cells sort by family, then by qualifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId {
    pub family: u8,
    pub qualifier: u32,
}

/// The time of a commit in microseconds since 1970, made strictly rising.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u64);
