//! Which memtables and levels make up each space at one moment.
//!
//! A tree is immutable and cheap to copy. A snapshot holds one, and with it the memtables and
//! files that it names, so flushes and compactions need not know who is reading.
//!
//! The layers of a space are ordered by version: of two that hold a key, the first decides.

use std::sync::Arc;

use bennu_kv::{SpaceId, StorageId};
use imbl::{GenericHashMap, shared_ptr::DefaultSharedPtr};

use crate::{level::Level, memtable::Memtable, run::Run};

pub type SpaceMap<T> = GenericHashMap<SpaceId, T, foldhash::fast::FixedState, DefaultSharedPtr>;

#[derive(Clone)]
pub enum Content {
    Memory(Arc<Memtable>),
    Runs(Level),
}

#[derive(Clone)]
pub struct Layer {
    pub content: Content,
    /// The last log segment that has a part in the layer. Once the log no longer begins at or
    /// before it, the layer is *settled*: the manifest lists it, and compaction may rewrite it.
    pub segment: u64,
}

impl Layer {
    pub fn level(&self) -> Option<&Level> {
        match &self.content {
            Content::Memory(_) => None,
            Content::Runs(level) => Some(level),
        }
    }

    pub fn memtable(&self) -> Option<&Arc<Memtable>> {
        match &self.content {
            Content::Memory(memtable) => Some(memtable),
            Content::Runs(_) => None,
        }
    }
}

/// One space of every region of a storage, or all of its spaces.
#[derive(Clone, Copy)]
pub struct Discard {
    pub storage: StorageId,
    pub space: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Tree(SpaceMap<Arc<[Layer]>>);

impl Tree {
    /// Newest first.
    #[inline]
    pub fn layers(&self, space: SpaceId) -> &[Layer] {
        self.0.get(&space).map_or(&[], |layers| layers)
    }

    /// In the order of their ids.
    pub fn spaces(&self) -> Vec<(SpaceId, &[Layer])> {
        let mut spaces: Vec<_> = self.0.iter().map(|(space, layers)| (*space, &**layers)).collect();
        spaces.sort_unstable_by_key(|(space, _)| *space);
        spaces
    }

    /// The settled levels of each space that has any, newest first.
    pub fn settled(&self, first_segment: u64) -> Vec<(SpaceId, Vec<&Level>)> {
        let mut settled = Vec::new();
        for (space, layers) in self.spaces() {
            let layers = layers.iter().filter(|layer| layer.segment < first_segment);
            settled.push((space, layers.filter_map(Layer::level).collect::<Vec<_>>()));
        }
        settled.retain(|(_, levels)| !levels.is_empty());
        settled
    }

    pub fn runs(&self) -> impl Iterator<Item = &Arc<Run>> {
        self.0
            .values()
            .flat_map(|layers| layers.iter())
            .filter_map(Layer::level)
            .flat_map(Level::runs)
    }

    pub fn set(&mut self, space: SpaceId, layers: Vec<Layer>) {
        if layers.is_empty() {
            self.0.remove(&space);
        } else {
            self.0.insert(space, layers.into());
        }
    }

    pub fn push_newest(&mut self, space: SpaceId, layer: Layer) {
        self.set(space, [layer].into_iter().chain(self.layers(space).iter().cloned()).collect());
    }

    /// Puts `level`, or nothing, in the place of a layer, unless that has been discarded.
    pub fn replace(&mut self, space: SpaceId, old: &Content, level: Option<Level>) {
        let is_old = |layer: &Layer| match (&layer.content, old) {
            (Content::Memory(a), Content::Memory(b)) => Arc::ptr_eq(a, b),
            (Content::Runs(a), Content::Runs(b)) => a.is(b),
            _ => false,
        };
        let mut layers = self.layers(space).to_vec();
        let Some(index) = layers.iter().position(is_old) else { return };
        match level {
            Some(level) => layers[index].content = Content::Runs(level),
            None => drop(layers.remove(index)),
        }
        self.set(space, layers);
    }

    /// Returns whether any runs went.
    pub fn discard(&mut self, discard: Discard) -> bool {
        let is_discarded = |id: &SpaceId| {
            id.storage == discard.storage && discard.space.is_none_or(|space| id.space == space)
        };
        let spaces: Vec<SpaceId> = self.0.keys().copied().filter(is_discarded).collect();
        let removed: Vec<_> = spaces.iter().filter_map(|space| self.0.remove(space)).collect();
        removed.iter().flat_map(|layers| layers.iter()).any(|layer| layer.level().is_some())
    }
}
