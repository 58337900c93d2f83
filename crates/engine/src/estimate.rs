//! Row counts and split points, from block indexes and samples.
//!
//! A row counts once for each layer that has it live, so after updates and deletes an estimate is
//! too high until compaction; so is the work of a scan. A part that cannot be read is left to the
//! scan to report.

use bennu_kv::{Result, Span};

use crate::{
    block::{Caching, OpenBlock},
    level::{Level, Position},
    tree::Content,
};

/// Of more spans than this, only a sample is counted.
const MAX_COUNTED_SPANS: usize = 512;
/// A span of more blocks than this is counted without reading those at its ends.
const WIDE_SPAN_BLOCKS: usize = 32;

pub fn estimate(content: &Content, version: u64, spans: &[Span]) -> u64 {
    let sample = spans.iter().step_by(spans.len().div_ceil(MAX_COUNTED_SPANS).max(1));
    let (sampled, sample) = (sample.len().max(1), sample.filter(|span| !span.is_empty()));
    let rows: u64 = match content {
        Content::Memory(memtable) => {
            sample.map(|span| memtable.read().estimate(span, version)).sum()
        }
        Content::Runs(level) => sample.map(|span| count(level, span).unwrap_or(level.rows())).sum(),
    };
    rows.saturating_mul(spans.len() as u64) / sampled as u64
}

/// Where a key falls in a level: in a block, or else just before a run.
fn locate(level: &Level, key: Option<&[u8]>) -> Result<(Position, bool)> {
    let Some(key) = key else { return Ok((Position { run: level.runs().len(), block: 0 }, false)) };
    Ok(match level.block_for(key)? {
        Some(position) => (position, true),
        None => (Position { run: level.run_reaching(key), block: 0 }, false),
    })
}

fn count(level: &Level, span: &Span) -> Result<u64> {
    let (start, starts_inside) = locate(level, Some(&span.start))?;
    let (end, ends_inside) = locate(level, span.end.as_deref())?;
    let end_key = span.end.as_deref().unwrap_or_default();
    let live_before_key =
        |block: &OpenBlock, key| Ok(block.count_live(&(0..block.count_before(key)?)) as u64);
    if start == end && starts_inside && ends_inside {
        let block = level.open(start, Caching::Use)?;
        return Ok(live_before_key(&block, end_key)? - live_before_key(&block, &span.start)?);
    }
    let runs = level.runs();
    let whole_runs: u64 = runs[start.run..end.run].iter().map(|run| run.live_rows()).sum();
    let is_wide = start.run == end.run && end.block - start.block > WIDE_SPAN_BLOCKS;
    let within_run = |position: Position, is_inside: bool, key| {
        if !is_inside {
            return Ok(0);
        }
        let run = &runs[position.run];
        let before = run.live_before(position.block)?;
        if is_wide {
            return Ok(before.midpoint(run.live_before(position.block + 1)?));
        }
        Ok(before + live_before_key(&level.open(position, Caching::Use)?, key)?)
    };
    let up_to_end = whole_runs + within_run(end, ends_inside, end_key)?;
    Ok(up_to_end.saturating_sub(within_run(start, starts_inside, &span.start)?))
}

pub fn split_points<'a>(
    layers: impl Iterator<Item = &'a Content>,
    span: &Span,
    parts: usize,
) -> Vec<Vec<u8>> {
    if parts < 2 || span.is_empty() {
        return Vec::new();
    }
    // Keys, each with the number of rows between it and the one before it in its layer.
    let mut landmarks: Vec<(Vec<u8>, u64)> = Vec::new();
    for content in layers {
        match content {
            Content::Memory(memtable) => {
                let (keys, weight) = memtable.read().landmarks(span);
                landmarks.extend(keys.into_iter().map(|key| (key, weight)));
            }
            Content::Runs(level) => add_landmarks(level, span, parts, &mut landmarks),
        }
    }
    landmarks.sort();
    let total: u128 = landmarks.iter().map(|(_, rows)| u128::from(*rows)).sum();
    let (mut points, mut passed) = (Vec::<Vec<u8>>::new(), 0);
    for (key, rows) in landmarks {
        passed += u128::from(rows);
        let is_due = passed * parts as u128 >= total * (points.len() as u128 + 1);
        if is_due && passed < total && key > *points.last().unwrap_or(&span.start) {
            points.push(key);
        }
    }
    points
}

fn add_landmarks(level: &Level, span: &Span, parts: usize, landmarks: &mut Vec<(Vec<u8>, u64)>) {
    let runs = level.runs()[level.run_reaching(&span.start)..].iter();
    for run in runs.take_while(|run| !span.ends_before(&run.summary.first)) {
        let Ok(index) = run.index() else { continue };
        let keys = &index.last_keys;
        let end = span.end.as_ref().map_or(index.blocks(), |end| keys.count_before(end));
        let blocks = keys.count_before(&span.start)..end;
        let stride = (blocks.len() / parts / 16).max(1);
        let rows = (run.summary.rows * stride as u64).div_ceil(index.blocks() as u64);
        let chosen = blocks.skip(stride - 1).step_by(stride);
        landmarks.extend(chosen.map(|block| (keys.get(block).to_vec(), rows)));
    }
}
