//! Fetching many keys at once.
//!
//! Scattered keys miss the processor's cache at every step. So each step is done for all keys
//! before the next begins: the loads of one loop are independent, and their misses overlap.

use std::hint::black_box;

use bennu_kv::{Batch, Error, Filter, Projection, Result, Row};
use smallvec::{SmallVec, smallvec};

use crate::{
    block::{Caching, OpenBlock},
    level::{Level, Position},
    tree::Content,
};

/// A column of a batch counts its bytes in 32 bits.
const MAX_BATCH_BYTES: usize = 2 << 30;
/// How many keys go through the steps together. Their blocks stay in memory meanwhile.
const GROUP_KEYS: usize = 32;

type Group<T> = SmallVec<[T; 2]>;

/// What is known of a key.
#[derive(Clone)]
enum Place {
    Unknown,
    /// Deleted, or refused by the filter.
    Nowhere,
    Memory(Row),
    Block {
        block: usize,
        row: u16,
    },
}

/// `layers` come newest first, each with the version up to which it is seen.
pub fn multi_get<'a>(
    layers: impl Iterator<Item = (&'a Content, u64)>,
    keys: &[&[u8]],
    projection: &Projection,
    filter: Option<&Filter>,
) -> Result<(Batch, Vec<u32>)> {
    let layers: SmallVec<[_; 8]> = layers.collect();
    let (mut batch, mut found) = (Batch::new(projection), Vec::with_capacity(keys.len()));
    if keys.len() > 1 {
        batch.columns.iter_mut().for_each(|cells| cells.reserve(8 * keys.len()));
    }
    for (keys, first) in keys.chunks(GROUP_KEYS).zip((0..).step_by(GROUP_KEYS)) {
        let mut places: Group<Place> = smallvec![Place::Unknown; keys.len()];
        let mut blocks = Group::with_capacity(keys.len());
        for (number, &(content, version)) in layers.iter().enumerate() {
            match content {
                Content::Runs(level) => {
                    let is_oldest = number + 1 == layers.len();
                    search(level, is_oldest, keys, filter, &mut places, &mut blocks)?;
                }
                Content::Memory(memtable) => {
                    let rows = memtable.read();
                    for (place, key) in places.iter_mut().zip(keys) {
                        if let Place::Unknown = place
                            && let Some(entry) = rows.get(key, version)
                        {
                            let row = entry
                                .row()
                                .filter(|&row| filter.is_none_or(|filter| filter.matches(row)));
                            *place = row.map_or(Place::Nowhere, |row| Place::Memory(row.to_row()));
                        }
                    }
                }
            }
        }
        for (cells, &id) in batch.columns.iter_mut().zip(&projection.columns) {
            if keys.len() > 1 {
                let in_block = |place: &Place| match *place {
                    Place::Block { block, row } => Some((&blocks[block], row)),
                    _ => None,
                };
                OpenBlock::warm(id, places.iter().filter_map(in_block));
            }
            for place in &places {
                match place {
                    Place::Unknown | Place::Nowhere => {}
                    Place::Memory(row) => cells.push(row.as_ref().get(id)),
                    Place::Block { block, row } => {
                        blocks[*block].gather_column(id, &[*row], cells)?
                    }
                }
            }
        }
        for ((place, key), index) in places.iter().zip(keys).zip(first..) {
            if let Place::Memory(_) | Place::Block { .. } = place {
                found.push(index);
                if projection.keys {
                    batch.keys.push(Some(key));
                }
            }
        }
        if let size @ MAX_BATCH_BYTES.. = batch.data_bytes() {
            return Err(Error::TooLarge { what: "batch of rows", size, limit: MAX_BATCH_BYTES });
        }
    }
    batch.rows = found.len();
    Ok((batch, found))
}

/// Looks in one level for the keys whose place is still unknown.
fn search(
    level: &Level,
    is_likely: bool,
    keys: &[&[u8]],
    filter: Option<&Filter>,
    places: &mut [Place],
    blocks: &mut Group<OpenBlock>,
) -> Result<()> {
    let mut candidates: Group<(usize, usize)> = Group::with_capacity(keys.len());
    // Sorted keys often fall in the same block.
    let mut last: Option<Position> = None;
    for index in (0..keys.len()).filter(|&index| matches!(places[index], Place::Unknown)) {
        let Some(position) = level.block_for(keys[index])? else { continue };
        if last.replace(position) != Some(position) {
            blocks.push(level.open(position, Caching::Use)?);
        }
        candidates.push((index, blocks.len() - 1));
    }
    if is_likely && candidates.len() > 1 {
        let touch = |&(index, block): &(usize, usize)| blocks[block].touch_key(keys[index]);
        black_box(candidates.iter().map(touch).fold(0, |sum, byte| sum ^ byte));
    }
    for (index, number) in candidates {
        let block = &blocks[number];
        let Some(row) = block.find(keys[index], is_likely)? else { continue };
        let passes = match filter {
            None => !block.is_tombstone(row),
            Some(filter) => {
                let mut mask = block.live(&(row..row + 1));
                block.retain(filter, &(row..row + 1), &mut mask)?;
                mask.contains(row)
            }
        };
        places[index] =
            if passes { Place::Block { block: number, row: row as u16 } } else { Place::Nowhere };
    }
    Ok(())
}
