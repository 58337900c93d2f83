//! The commits that are logged and not yet applied, and the snapshots that are made of them.
//!
//! A snapshot is a version and the layers of its moment, which it keeps. Under them, the data table
//! at that version has every earlier commit. So of a layer's writes to one key only the last is ever
//! applied: a snapshot between two of them has its own copy of the first.

use std::{
    collections::VecDeque,
    ops::Bound,
    sync::{Arc, Weak},
};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bennu_kv::{Direction, Result, RowBuffer, RowRef, SpaceId, Span, StoredRow, Version};
use bytes::Bytes;
use imbl::OrdMap;
use parking_lot::Mutex;

use crate::{
    records::Piece,
    scan::Feed,
    scratch::{Found, Frozen, Writes},
};

/// With more layers than this, commits wait.
const MAX_LAYERS: usize = 16;

/// What a write costs in memory.
pub fn weight(key: &[u8], row: &[u8]) -> usize {
    key.len() + row.len() + 96
}

#[derive(Clone)]
pub struct Entry {
    pub version: Version,
    row: Option<Bytes>,
}

impl Entry {
    pub fn row(&self) -> Option<RowRef<'_>> {
        self.row.as_deref().map(RowRef::from_bytes)
    }
}

/// A large commit, in memory or in spill files.
pub struct Large {
    pub rows: Frozen,
    /// Keeps its memory charged to the budget.
    writes: Writes,
}

impl Large {
    pub fn new(mut writes: Writes) -> Arc<Self> {
        Arc::new(Self { rows: writes.freeze(), writes })
    }
}

#[derive(Clone)]
pub enum Content {
    Small(OrdMap<SpaceId, OrdMap<Bytes, Entry>>),
    Large(Arc<Large>),
}

#[derive(Clone)]
pub struct Layer {
    /// Of its last commit.
    pub version: Version,
    pub content: Content,
    pub commits: u64,
    /// The weight of its commits' writes.
    pub bytes: usize,
}

impl Layer {
    pub async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Found> {
        Ok(match &self.content {
            Content::Small(spaces) => spaces.get(&space).and_then(|it| it.get(key)).map(|entry| {
                entry.row().map(|row| StoredRow { version: entry.version, row: row.to_row() })
            }),
            Content::Large(large) => {
                let found = large.rows.get(space, key).await?;
                found.map(|row| row.map(|row| StoredRow { version: self.version, ..row }))
            }
        })
    }

    pub fn spaces(&self) -> Vec<SpaceId> {
        match &self.content {
            Content::Small(spaces) => spaces.keys().copied().collect(),
            Content::Large(large) => large.rows.spaces(),
        }
    }

    pub fn feed(&self, space: SpaceId, spans: &[Span], way: Direction) -> Option<Box<dyn Feed>> {
        Some(match &self.content {
            Content::Small(spaces) => Box::new(SmallFeed {
                entries: spaces.get(&space)?.clone(),
                spans: in_order(spans, way).cloned().collect(),
                direction: way,
            }),
            Content::Large(large) => Box::new(large.rows.feed(space, spans, way)?.at(self.version)),
        })
    }
}

/// The spans that are not empty, as a scan comes to them.
pub fn in_order(spans: &[Span], direction: Direction) -> impl Iterator<Item = &Span> {
    let place = move |step| match direction {
        Direction::Forward => &spans[step],
        Direction::Reverse => &spans[spans.len() - 1 - step],
    };
    (0..spans.len()).map(place).filter(|span| !span.is_empty())
}

/// The pin of a snapshot.
#[derive(Clone, Default)]
pub struct View {
    pub version: Version,
    /// Newest first.
    pub layers: VecDeque<Layer>,
}

pub struct Overlay {
    view: ArcSwap<View>,
    state: Mutex<State>,
    layer_bytes: usize,
}

#[derive(Default)]
struct State {
    /// Whether further commits may join the newest layer.
    is_open: bool,
    applied: Version,
    /// Every view that may be in use, oldest first.
    views: Vec<Weak<View>>,
}

impl Overlay {
    pub fn new(layer_bytes: usize) -> Self {
        Self { view: ArcSwap::default(), state: Mutex::default(), layer_bytes }
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn layers(&self) -> usize {
        self.view.load().layers.len()
    }

    pub fn is_full(&self) -> bool {
        self.layers() > MAX_LAYERS
    }

    pub fn applied(&self) -> Version {
        self.state.lock().applied
    }

    pub fn oldest_snapshot(&self) -> Version {
        let state = self.state.lock();
        state.views.iter().find_map(Weak::upgrade).map_or(Version(0), |view| view.version)
    }

    fn change(&self, change: impl FnOnce(&mut View, &mut State)) {
        let mut state = self.state.lock();
        let mut view = View::clone(&self.view.load());
        change(&mut view, &mut state);
        if state.views.len() == state.views.capacity() {
            state.views.retain(|view| view.strong_count() > 0);
        }
        let view = Arc::new(view);
        state.views.push(Arc::downgrade(&view));
        let old = self.view.swap(view);
        drop(state);
        drop(old);
    }

    /// Shows commits to new snapshots, all at once.
    pub fn publish(&self, commits: Vec<(Version, Vec<Piece>, Option<Arc<Large>>)>) {
        self.change(|view, state| {
            for (version, pieces, large) in commits {
                view.version = version;
                if let Some(large) = large {
                    let (bytes, content) = (large.writes.bytes(), Content::Large(large));
                    view.layers.push_front(Layer { version, content, commits: 1, bytes });
                    state.is_open = false;
                    continue;
                }
                if !state.is_open {
                    let content = Content::Small(OrdMap::new());
                    view.layers.push_front(Layer { version, content, commits: 0, bytes: 0 });
                }
                add(&mut view.layers[0], version, pieces);
                state.is_open = view.layers[0].bytes < self.layer_bytes;
            }
        });
    }

    /// The next layer to apply, which no further commit joins.
    pub fn seal_oldest(&self) -> Option<Layer> {
        let mut state = self.state.lock();
        let view = self.view.load();
        state.is_open &= view.layers.len() != 1;
        view.layers.back().cloned()
    }

    /// The data table has every commit up to `version`.
    pub fn note_applied(&self, version: Version) {
        self.change(|view, state| {
            state.applied = version;
            view.version = view.version.max(version);
            view.layers.retain(|layer| layer.version > version);
        });
    }
}

fn add(layer: &mut Layer, version: Version, pieces: Vec<Piece>) {
    let Content::Small(spaces) = &mut layer.content else { unreachable!("it would not be open") };
    layer.version = version;
    layer.commits += 1;
    for piece in pieces {
        let entries = spaces.entry(piece.space.id()).or_default();
        for write in piece.writes {
            layer.bytes += weight(&write.key, write.row.as_deref().unwrap_or_default());
            entries.insert(write.key, Entry { version, row: write.row });
        }
    }
}

struct SmallFeed {
    entries: OrdMap<Bytes, Entry>,
    /// What is left, in the scan's order.
    spans: VecDeque<Span>,
    direction: Direction,
}

#[async_trait]
impl Feed for SmallFeed {
    async fn next(&mut self, max_rows: usize) -> Result<RowBuffer> {
        let mut rows = RowBuffer::default();
        while let Some(span) = self.spans.pop_front() {
            let end = span.end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
            let mut range = self.entries.range::<_, [u8]>((Bound::Included(&span.start[..]), end));
            while let Some((key, entry)) = match self.direction {
                Direction::Forward => range.next(),
                Direction::Reverse => range.next_back(),
            } {
                if rows.len() == max_rows {
                    self.spans.push_front(match self.direction {
                        Direction::Forward => Span { start: key.to_vec(), end: span.end.clone() },
                        Direction::Reverse => {
                            Span { start: span.start.clone(), end: Some(Span::after(key)) }
                        }
                    });
                    return Ok(rows);
                }
                rows.push(key, entry.row(), entry.version.0);
            }
        }
        Ok(rows)
    }

    fn has_ended(&self) -> bool {
        self.spans.is_empty()
    }
}
