//! All rows of a snapshot with their versions, from which any store can be made again.
//!
//! A row's version is data: it is the time of its cells, and ends the life of an old version. So a
//! copy cannot be made by commits, which would give every row a new one.

use async_trait::async_trait;

use crate::{Result, RowBuffer, SpaceId, Version};

/// Says which spaces to export. It must refuse discarded ones, which a store may still hold.
pub type SpaceTest = Box<dyn Fn(SpaceId) -> bool + Send + Sync>;

#[async_trait]
pub trait Export: Send {
    /// Of the snapshot. No row has a later one.
    fn version(&self) -> Version;

    /// Further live rows of one space, each tagged with its version, or `None` at the end. Spaces
    /// rise, and so do the keys of each. The work of one call is bounded, so there may be no rows.
    async fn next(&mut self) -> Result<Option<(SpaceId, RowBuffer)>>;
}
