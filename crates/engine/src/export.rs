//! The rows of a view with their versions, read from the files and verified, past the cache.

use std::sync::Arc;

use async_trait::async_trait;
use bennu_kv::{Export, Result, RowBuffer, SpaceId, SpaceTest, Span, StoredRow, Version};

use crate::{
    block::MAX_BLOCK_ROWS,
    scan::{Merge, Request, Source, Wanted},
    view::View,
};

pub struct ViewExport {
    view: Arc<View>,
    /// Falling.
    spaces: Vec<SpaceId>,
    /// Of the last of `spaces`.
    merge: Option<Merge>,
}

impl ViewExport {
    pub fn new(view: Arc<View>, is_wanted: SpaceTest) -> Self {
        let spaces = view.tree.spaces().into_iter().rev().map(|(space, _)| space);
        Self { spaces: spaces.filter(|&space| is_wanted(space)).collect(), view, merge: None }
    }
}

#[async_trait]
impl Export for ViewExport {
    fn version(&self) -> Version {
        self.view.version
    }

    async fn next(&mut self) -> Result<Option<(SpaceId, RowBuffer)>> {
        let Some(&space) = self.spaces.last() else { return Ok(None) };
        let merge = self.merge.get_or_insert_with(|| {
            let (layers, Version(version)) = (self.view.tree.layers(space), self.view.version);
            let sources = layers.iter().map(|layer| Source::new(layer.content.clone(), version));
            let mut merge = Merge::new(sources, Request::WHOLE_ROWS);
            merge.begin_span();
            merge
        });
        let mut rows = RowBuffer::default();
        if merge.advance(&Span::all(), MAX_BLOCK_ROWS, Wanted::Live(None))?.is_none() {
            self.spaces.pop();
            self.merge = None;
            return Ok(Some((space, rows)));
        }
        while let Some(picked) = merge.take(MAX_BLOCK_ROWS) {
            for (block, place) in picked.each() {
                let StoredRow { version, row } = block.row(place)?;
                rows.push(block.key(place)?, Some(row.as_ref()), version.0);
            }
        }
        Ok(Some((space, rows)))
    }
}
