//! The wide-column model, and the seam between SQL and whatever stores its bytes.
//!
//! A table is a [`StorageId`] cut into regions; each region holds one or more sorted spaces of
//! rows. A row is a key and a sparse set of cells. Nothing here knows SQL, indexes, files or sockets.
//!
//! Invariants that every [`Store`] keeps:
//! - A write stores a whole row or a tombstone, so the newest version alone decides what a row is.
//! - A commit is atomic across spaces, and its version is greater than that of every earlier one.
//! - A [`Reader`] never changes its answers.

mod batch;
mod cells;
pub mod conformance;
mod error;
mod export;
mod figures;
mod filter;
mod id;
mod mapped;
pub mod model;
mod row;
mod row_buffer;
mod span;
mod store;

pub use batch::Batch;
pub use cells::Cells;
pub use error::{Error, Result, is_out_of_room};
pub use export::{Export, SpaceTest};
pub use figures::{Counter, Figures};
pub use filter::Filter;
pub use id::{ColumnId, SpaceId, StorageId, Version};
pub use mapped::{
    Mapped, MappedCell, MappedColumn, MappedFilter, MappedPage, MappedRead, MappedRows,
    MappingFault,
};
pub use row::{Row, RowBuilder, RowRef};
pub use row_buffer::RowBuffer;
pub use span::Span;
pub use store::{
    Cursor, Direction, Draft, Mark, Projection, Reader, Scan, Snapshot, Store, StoredRow,
};

/// The longest key that a store accepts.
pub const MAX_KEY_BYTES: usize = 16 << 10;
/// The largest encoded row that a store accepts.
pub const MAX_ROW_BYTES: usize = 32 << 20;

/// Refuses a write that is past the limits, in the same words on every store.
#[inline]
pub fn check_sizes(key: &[u8], row: Option<RowRef<'_>>) -> Result<()> {
    let row = row.unwrap_or_default().bytes();
    if key.len() > MAX_KEY_BYTES {
        Err(Error::TooLarge { what: "key", size: key.len(), limit: MAX_KEY_BYTES })
    } else if row.len() > MAX_ROW_BYTES {
        Err(Error::TooLarge { what: "row", size: row.len(), limit: MAX_ROW_BYTES })
    } else {
        Ok(())
    }
}
