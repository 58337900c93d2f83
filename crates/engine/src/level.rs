//! A level: runs of one space that do not overlap, read as if they were one.

use std::sync::Arc;

use bennu_kv::Result;

use crate::{
    block::{Caching, OpenBlock, compare},
    codec::{Input, Put},
    run::{OpenFiles, Run},
};

/// At least one run, rising.
#[derive(Clone)]
pub struct Level(Arc<[Arc<Run>]>);

/// A block of a level. Positions sort as their keys do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub run: usize,
    pub block: usize,
}

impl Level {
    /// `None` if there are no runs.
    pub fn new(mut runs: Vec<Arc<Run>>) -> Option<Self> {
        runs.sort_by(|a, b| a.summary.first.cmp(&b.summary.first));
        assert!(runs.windows(2).all(|pair| pair[0].summary.last < pair[1].summary.first));
        (!runs.is_empty()).then(|| Self(runs.into()))
    }

    /// Joins neighbours among levels that follow each other in time, where their keys lie apart.
    pub fn coalesce<'a>(levels: impl Iterator<Item = &'a Level>) -> Vec<Level> {
        let mut joined: Vec<Vec<Arc<Run>>> = Vec::new();
        for level in levels {
            let place = joined.last().and_then(|runs| {
                let place = runs.partition_point(|run| *run.summary.last < *level.first_key());
                let is_free =
                    runs.get(place).is_none_or(|run| *level.last_key() < *run.summary.first);
                is_free.then_some(place)
            });
            match (place, joined.last_mut()) {
                (Some(place), Some(runs)) => {
                    drop(runs.splice(place..place, level.0.iter().cloned()))
                }
                _ => joined.push(level.0.to_vec()),
            }
        }
        joined.into_iter().map(|runs| Self(runs.into())).collect()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_size(self.0.len());
        self.0.iter().for_each(|run| run.encode(out));
    }

    pub fn decode(input: &mut Input<'_>, files: &mut OpenFiles) -> Option<Self> {
        let runs = input.list(|input| Run::decode_summary(input, files))?;
        runs.is_sorted_by(|a, b| a.summary.last < b.summary.first).then(|| Self::new(runs))?
    }

    pub fn is(&self, other: &Level) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub fn runs(&self) -> &[Arc<Run>] {
        &self.0
    }

    pub fn first_key(&self) -> &[u8] {
        &self.0[0].summary.first
    }

    pub fn last_key(&self) -> &[u8] {
        &self.0[self.0.len() - 1].summary.last
    }

    pub fn rows(&self) -> u64 {
        self.0.iter().map(|run| run.summary.rows).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|run| run.bytes()).sum()
    }

    /// The first run whose last key is not less than `key`; one past the last if there is none.
    #[inline]
    pub fn run_reaching(&self, key: &[u8]) -> usize {
        self.0.partition_point(|run| compare(&run.summary.last, key).is_lt())
    }

    /// The only block that could hold `key`.
    #[inline]
    pub fn block_for(&self, key: &[u8]) -> Result<Option<Position>> {
        let number = self.run_reaching(key);
        let Some(run) = self.0.get(number).filter(|run| compare(&run.summary.first, key).is_le())
        else {
            return Ok(None);
        };
        Ok(Some(Position { run: number, block: run.index()?.last_keys.count_before(key) }))
    }

    pub fn last_block_of(&self, run: usize) -> Result<Position> {
        Ok(Position { run, block: self.0[run].index()?.blocks() - 1 })
    }

    #[inline]
    pub fn open(&self, position: Position, caching: Caching) -> Result<OpenBlock> {
        self.0[position.run].open_block(position.block, caching)
    }
}
