//! The rows of a snapshot with their versions, from the overlay and the data table.
//!
//! The spaces are found in the data table itself, since the census may lack one after a crash.

use std::{ops::ControlFlow, sync::Arc};

use async_trait::async_trait;
use bennu_hbase_rpc::{Filter, KeyRange, Read};
use bennu_kv::{Direction, Export, Result, RowBuffer, SpaceId, SpaceTest, Span, Version};

use crate::{
    error::FromRpc,
    layout::Prefix,
    overlay::{Layer, View},
    remote::{RemoteFeed, foreign_row, read_at},
    scan::{Feed, MAX_PAGE_ROWS, Merge},
    shared::Shared,
};

pub struct ViewExport {
    shared: Arc<Shared>,
    view: Arc<View>,
    is_wanted: SpaceTest,
    /// The last that was begun or passed over.
    space: Option<SpaceId>,
    /// Its rows, while there may be more.
    merge: Option<Merge>,
}

impl ViewExport {
    pub fn new(shared: Arc<Shared>, view: Arc<View>, is_wanted: SpaceTest) -> Self {
        Self { shared, view, is_wanted, space: None, merge: None }
    }

    fn merge_of(&self, space: SpaceId) -> Merge {
        let (shared, view, way) = (&self.shared, &self.view, Direction::Forward);
        let layers = view.layers.iter().filter_map(|layer| layer.feed(space, &[Span::all()], way));
        let stored: Box<dyn Feed> = Box::new(RemoteFeed::whole(shared, space, view.version));
        Merge::new(shared.clone(), view.clone(), way, layers.chain([stored]))
    }
}

/// The least space that has rows or tombstones, after `last`.
async fn space_after(
    shared: &Shared,
    view: &View,
    last: Option<SpaceId>,
) -> Result<Option<SpaceId>> {
    let start = last.map_or(Some(Vec::new()), |last| Span::after_prefix(Prefix::of(last).bytes()));
    let (mut rest, mut stored) = (start.map(|start| KeyRange { start, end: None }), None);
    let read =
        Read { filter: Some(Filter::LengthsOnly), skips_cache: true, ..read_at(view.version) };
    while let Some(range) = rest.take() {
        let page =
            shared.client.scan(&shared.tables.data, range, false, 1, &read).await.or_store()?;
        if page.rows.is_empty() {
            rest = page.rest;
        } else {
            let key = page.rows.key(0);
            stored = Some(Prefix::space_of(key).ok_or_else(|| foreign_row(shared, key))?);
        }
    }
    // A space that was swept away under this snapshot must not pass for empty.
    shared.lease.confirm(view.version).await?;
    let logged = view.layers.iter().flat_map(Layer::spaces).filter(|&space| Some(space) > last);
    Ok(logged.chain(stored).min())
}

#[async_trait]
impl Export for ViewExport {
    fn version(&self) -> Version {
        self.view.version
    }

    async fn next(&mut self) -> Result<Option<(SpaceId, RowBuffer)>> {
        let mut rows = RowBuffer::default();
        if let (Some(space), Some(merge)) = (self.space, &mut self.merge)
            && merge.fill(MAX_PAGE_ROWS).await?
        {
            merge.drain(|key, row, version| {
                rows.push(key, Some(row), version);
                ControlFlow::Continue(())
            });
            return Ok(Some((space, rows)));
        }
        let Some(space) = space_after(&self.shared, &self.view, self.space).await? else {
            return Ok(None);
        };
        self.space = Some(space);
        self.merge = (self.is_wanted)(space).then(|| self.merge_of(space));
        Ok(Some((space, rows)))
    }
}
