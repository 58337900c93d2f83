//! What a reader sees: the tree of one commit, and perhaps a draft's writes on top of it.
//!
//! A view is the pin of a snapshot and its reader at once. Reads run on the caller's thread.

use std::sync::Arc;

use async_trait::async_trait;
use bennu_kv::{
    Batch, Cursor, Filter, Projection, Reader, Result, Scan, Snapshot, SpaceId, Span, StoredRow,
    Version,
};

use crate::{
    block::Caching,
    draft::Overlay,
    estimate,
    level::Level,
    lookup,
    memtable::Memtable,
    scan::{ScanCursor, Source},
    tree::{Content, Layer, Tree},
};

pub struct View {
    pub version: Version,
    pub tree: Tree,
    pub overlay: Option<Overlay>,
}

/// The layers of one space that a read must consult.
struct Stack<'a> {
    own: Vec<Content>,
    own_version: u64,
    committed: &'a [Layer],
    version: u64,
}

impl Stack<'_> {
    /// Newest first, each with the version up to which it is seen.
    #[inline]
    fn layers(&self) -> impl Iterator<Item = (&Content, u64)> {
        let own = self.own.iter().map(|content| (content, self.own_version));
        own.chain(self.committed.iter().map(|layer| (&layer.content, self.version)))
    }
}

/// What one layer has for a key: nothing, a tombstone, or a row.
pub type Found = Option<Option<StoredRow>>;

pub fn get_from_memtable(memtable: &Memtable, version: u64, key: &[u8]) -> Found {
    memtable.read().get(key, version).map(|entry| {
        entry.row().map(|row| StoredRow { version: Version(entry.version), row: row.to_row() })
    })
}

pub fn get_from_level(level: &Level, key: &[u8], is_likely: bool) -> Result<Found> {
    let Some(position) = level.block_for(key)? else { return Ok(None) };
    let block = level.open(position, Caching::Use)?;
    let Some(row) = block.find(key, is_likely)? else { return Ok(None) };
    Ok(Some((!block.is_tombstone(row)).then(|| block.row(row)).transpose()?))
}

const FOREIGN_SNAPSHOT: &str = "a snapshot is used with the store that made it";

impl View {
    pub fn of(snapshot: &Snapshot) -> &Self {
        snapshot.pin().downcast_ref().expect(FOREIGN_SNAPSHOT)
    }

    pub fn shared(snapshot: &Snapshot) -> Arc<Self> {
        snapshot.pin().clone().downcast().expect(FOREIGN_SNAPSHOT)
    }

    pub fn get_committed(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        let layers = self.tree.layers(space);
        for (index, layer) in layers.iter().enumerate() {
            let found = match &layer.content {
                Content::Memory(memtable) => get_from_memtable(memtable, self.version.0, key),
                Content::Runs(level) => get_from_level(level, key, index + 1 == layers.len())?,
            };
            if let Some(row) = found {
                return Ok(row);
            }
        }
        Ok(None)
    }

    fn committed_stack(&self, space: SpaceId) -> Stack<'_> {
        let committed = self.tree.layers(space);
        Stack { own: Vec::new(), own_version: 0, committed, version: self.version.0 }
    }

    /// `bounds` gives the least key that may be read, and the greatest if there is one.
    #[inline]
    fn stack<'k>(
        &self,
        space: SpaceId,
        bounds: impl FnOnce() -> Option<(&'k [u8], Option<&'k [u8]>)>,
    ) -> Result<Stack<'_>> {
        let mut stack = self.committed_stack(space);
        if let Some(overlay) = &self.overlay
            && let Some((least, greatest)) = bounds()
        {
            stack.own = overlay.layers(space, least, greatest)?;
            stack.own_version = overlay.writes;
        }
        Ok(stack)
    }

    fn stack_for(&self, space: SpaceId, spans: &[Span]) -> Result<Stack<'_>> {
        self.stack(space, || {
            let mut spans = spans.iter().filter(|span| !span.is_empty());
            let first = spans.next()?;
            Some((&*first.start, spans.next_back().unwrap_or(first).end.as_deref()))
        })
    }
}

#[async_trait]
impl Reader for View {
    async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        match self.overlay.as_ref().map_or(Ok(None), |overlay| overlay.get(space, key))? {
            Some(row) => Ok(row),
            None => self.get_committed(space, key),
        }
    }

    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> Result<(Batch, Vec<u32>)> {
        let stack =
            self.stack(space, || Some((*keys.iter().min()?, keys.iter().max().copied())))?;
        lookup::multi_get(stack.layers(), keys, projection, filter)
    }

    fn scan(&self, scan: Scan) -> Box<dyn Cursor> {
        let (stack, failure) = match self.stack_for(scan.space, &scan.spans) {
            Ok(stack) => (stack, None),
            Err(failure) => (self.committed_stack(scan.space), Some(failure)),
        };
        let has_memtable = stack.layers().any(|(content, _)| matches!(content, Content::Memory(_)));
        let sources =
            stack.layers().map(|(content, version)| Source::new(content.clone(), version));
        Box::new(ScanCursor::new(scan, sources, has_memtable, failure))
    }

    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        let stack = self.stack_for(space, spans).unwrap_or_else(|_| self.committed_stack(space));
        stack.layers().map(|(content, version)| estimate::estimate(content, version, spans)).sum()
    }

    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        let stack = self.stack_for(space, std::slice::from_ref(span));
        let stack = stack.unwrap_or_else(|_| self.committed_stack(space));
        estimate::split_points(stack.layers().map(|(content, _)| content), span, parts)
    }
}
