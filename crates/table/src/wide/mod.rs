//! What a table keeps beside its declared columns: dynamic cells, old versions and expiry.
//!
//! All of it is ordinary rows in further spaces of the row's region, written in the row's commit and
//! under the row's lock. So it needs nothing of a store, and rolls back like any write.
//!
//! | space | key | its version in the store is |
//! |---|---|---|
//! | [`CELLS`] | the row's key, the family, the qualifier | the cell's |
//! | [`OLD_ROWS`], [`OLD_CELLS`] | the same key, then the inverted version | when it was replaced |

mod adoption;
mod cells;
mod dynamic;
mod expiry;
mod history;
mod keys;
mod past;
mod reclaim;
mod row_key;

use bennu_kv::{ColumnId, RowBuilder, SpaceId, StoredRow, Version};

pub use cells::{CellRequest, CellRows, Waiter};
pub use dynamic::{CellName, CellWrite, DynamicColumn};
pub use expiry::Clock;
pub(crate) use expiry::{Unexpired, evict};
pub(crate) use history::check_key_size;
pub use past::Past;

const CELLS: u32 = 1;
const OLD_ROWS: u32 = 2;
const OLD_CELLS: u32 = 3;

/// The only cell of a dynamic cell's own row.
const VALUE: ColumnId = ColumnId { family: 0, qualifier: 0 };
const SINCE: ColumnId = ColumnId { family: u8::MAX, qualifier: 0 };
pub(crate) const HAS_CELLS: ColumnId = ColumnId { family: u8::MAX, qualifier: 1 };
const FOLLOWS: ColumnId = ColumnId { family: u8::MAX, qualifier: 2 };

fn beside(rows: SpaceId, space: u32) -> SpaceId {
    SpaceId { space, ..rows }
}

/// What a row says of itself, in cells after those of its columns.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    /// Its version, if it was stored again later with the same declared columns.
    pub since: Option<Version>,
    /// Whether it may have dynamic cells. Other rows are spared the search for them.
    pub has_cells: bool,
    /// Whether it replaced a version that was kept. Times cannot tell, since one commit may delete
    /// a row and insert another with its key.
    pub follows: bool,
}

impl Marks {
    #[inline]
    pub fn of(stored: &StoredRow) -> Self {
        let mut marks = Self::default();
        for (id, bytes) in stored.row.as_ref().cells() {
            match id {
                SINCE => marks.since = bytes.try_into().ok().map(u64::from_be_bytes).map(Version),
                HAS_CELLS => marks.has_cells = true,
                FOLLOWS => marks.follows = true,
                _ => {}
            }
        }
        marks
    }

    /// For storing the row again without making a new version of it.
    pub fn keeping_version(stored: &StoredRow) -> Self {
        let since = Some(version_of(stored)).filter(|since| *since != StoredRow::UNCOMMITTED);
        Self { since, ..Self::of(stored) }
    }

    /// For the next version of a row or a dynamic cell.
    #[inline]
    pub fn replacing(stored: &StoredRow, keeps_old_versions: bool) -> Self {
        let old = Self::of(stored);
        let is_committed = old.since.unwrap_or(stored.version) != StoredRow::UNCOMMITTED;
        Self { since: None, follows: keeps_old_versions && (is_committed || old.follows), ..old }
    }

    #[inline]
    pub fn append_to(self, row: &mut RowBuilder) {
        if let Some(since) = self.since {
            row.push(SINCE, &since.0.to_be_bytes());
        }
        if self.has_cells {
            row.push(HAS_CELLS, &[]);
        }
        if self.follows {
            row.push(FOLLOWS, &[]);
        }
    }
}

/// The version that users see.
fn version_of(stored: &StoredRow) -> Version {
    Marks::of(stored).since.unwrap_or(stored.version)
}
