//! One commit, as the log records it and as it changes the tree.
//!
//! A live commit and a replayed one go through the same [`Commit::apply`].

use std::sync::Arc;

use bennu_kv::{RowRef, SpaceId, StorageId, Version};

use crate::{
    codec::{Input, Put},
    level::Level,
    memtable::{self, Memtable},
    run::OpenFiles,
    tree::{Content, Discard, Layer, Tree},
};

/// Writes in the order made, already in the form that the log wants.
#[derive(Default)]
pub struct Writes(Vec<u8>);

pub type Write<'a> = (SpaceId, &'a [u8], Option<RowRef<'a>>);

pub fn put_write(out: &mut Vec<u8>, key: &[u8], row: Option<RowRef<'_>>) {
    out.put_bytes(key);
    out.put_size(row.map_or(0, |row| row.bytes().len() + 1));
    out.extend_from_slice(row.unwrap_or_default().bytes());
}

#[inline]
pub fn take_write<'a>(input: &mut Input<'a>) -> Option<(&'a [u8], Option<RowRef<'a>>)> {
    let key = input.bytes()?;
    match input.number::<usize>()?.checked_sub(1) {
        None => Some((key, None)),
        Some(length) => Some((key, Some(RowRef::from_bytes(input.take(length)?)))),
    }
}

impl Writes {
    pub fn push(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) {
        /// Enough for a typical row and its index entries.
        const FIRST_CAPACITY: usize = 512;
        if self.0.capacity() == 0 {
            self.0.reserve(FIRST_CAPACITY);
        }
        self.0.put_space(space);
        put_write(&mut self.0, key, row);
    }

    pub fn iter(&self) -> impl Iterator<Item = Write<'_>> {
        let mut input = Input(&self.0);
        std::iter::from_fn(move || {
            let space = input.space()?;
            take_write(&mut input).map(|(key, row)| (space, key, row))
        })
    }
}

/// Takes effect in the order of its fields.
pub struct Commit {
    /// Runs that are already durable, oldest first.
    pub links: Vec<(SpaceId, Level)>,
    pub writes: Writes,
    pub discards: Vec<Discard>,
}

#[derive(Default)]
pub struct Effects {
    /// What the commits add to the memtables and to the time that recovery takes.
    pub bytes: usize,
    /// Whether runs came or went, which the manifest should soon record.
    pub changed_runs: bool,
}

impl Commit {
    pub fn encode(&self, version: Version, out: &mut Vec<u8>) {
        out.put_u64(version.0);
        out.put_size(self.links.len());
        for (space, level) in &self.links {
            out.put_space(*space);
            level.encode(out);
        }
        out.put_bytes(&self.writes.0);
        out.put_size(self.discards.len());
        for discard in &self.discards {
            out.put_number(discard.storage.0);
            out.put_number(discard.space.map_or(0, |space| u64::from(space) + 1));
        }
    }

    pub fn decode(input: &mut Input<'_>, files: &mut OpenFiles) -> Option<(Version, Self)> {
        let version = Version(input.fixed_quantity()?);
        let links = input.list(|input| Some((input.space()?, Level::decode(input, files)?)))?;
        let writes = Writes(input.bytes()?.to_vec());
        let rises = |row: RowRef| row.cells().is_sorted_by(|a, b| a.0 < b.0);
        writes.iter().all(|(_, _, row)| row.is_none_or(rises)).then_some(())?;
        let discards = input.list(|input| {
            let storage = StorageId(input.number()?);
            let space = input.number::<u64>()?.checked_sub(1).map(u32::try_from);
            Some(Discard { storage, space: space.transpose().ok()? })
        })?;
        Some((version, Self { links, writes, discards }))
    }

    /// Readers of older trees pass over what this adds to their memtables, by its version.
    pub fn apply(&self, tree: &mut Tree, version: Version, segment: u64, effects: &mut Effects) {
        effects.bytes += size_of::<Self>();
        for (space, level) in &self.links {
            level.runs().iter().for_each(|run| run.link(version));
            tree.push_newest(*space, Layer { content: Content::Runs(level.clone()), segment });
            effects.changed_runs = true;
        }
        for (space, key, row) in self.writes.iter() {
            let newest = tree.layers(space).first().filter(|layer| layer.segment == segment);
            if let Some(memtable) = newest.and_then(Layer::memtable) {
                memtable.write().insert(key, version.0, row);
            } else {
                let memtable = Arc::<Memtable>::default();
                memtable.write().insert(key, version.0, row);
                tree.push_newest(space, Layer { content: Content::Memory(memtable), segment });
            }
            effects.bytes += memtable::weight(key, row);
        }
        for &discard in &self.discards {
            effects.changed_runs |= tree.discard(discard);
        }
    }
}
