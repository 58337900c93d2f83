//! Commits too large for the log's row. Their pieces are rows of their own, which a record names.
//!
//! Only a takeover reads them. They must outlive any chance that the log names them as unapplied,
//! and a writer deletes none of a later epoch, so a deposed one cannot harm its successor.

use std::collections::BTreeMap;

use bennu_hbase_rpc::{Cell, Filter, Mutations, Read};
use bennu_kv::{Result, RowBuffer, SpaceId, Version};
use bytes::BytesMut;
use futures::{StreamExt, stream::FuturesUnordered};
use prost::Message;

use crate::{
    error::{FromRpc, damaged},
    layout::{COMMIT_FAMILY, STAGED_ROWS, rows_of_kind},
    records::{Piece, Space, Stage, Write, decode},
    scan::Feed,
    scratch::{Frozen, FrozenFeed, Writes},
    writer::Writer,
};

const PIECE_BYTES: usize = 1 << 20;
const PIECES_IN_FLIGHT: usize = 3;
const READ_ROWS: usize = 1024;
/// A staged row is written once, so any timestamp does.
const TIMESTAMP: u64 = 1;

/// All of some writes, about a megabyte at a time.
pub struct Pieces {
    writes: Frozen,
    spaces: std::vec::IntoIter<SpaceId>,
    feed: Option<(SpaceId, FrozenFeed)>,
    rows: RowBuffer,
    next: usize,
}

impl Pieces {
    pub fn new(writes: Frozen) -> Self {
        let spaces = writes.spaces().into_iter();
        Self { writes, spaces, feed: None, rows: RowBuffer::default(), next: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Piece>> {
        let (mut writes, mut bytes, mut buffer) = (Vec::new(), 0, BytesMut::new());
        loop {
            let Some((space, feed)) = &mut self.feed else {
                let Some(space) = self.spaces.next() else { return Ok(None) };
                self.feed = self.writes.feed_all(space).map(|feed| (space, feed));
                continue;
            };
            let space = Space::of(*space);
            while self.next < self.rows.len() {
                let (key, row) = (self.rows.key(self.next), self.rows.row(self.next));
                bytes += key.len() + row.unwrap_or_default().bytes().len() + 8;
                let mut keep = |part: &[u8]| {
                    buffer.extend_from_slice(part);
                    buffer.split().freeze()
                };
                writes.push(Write { key: keep(key), row: row.map(|row| keep(row.bytes())) });
                self.next += 1;
                if bytes >= PIECE_BYTES {
                    return Ok(Some(Piece { space, writes }));
                }
            }
            if !feed.has_ended() {
                (self.rows, self.next) = (feed.next(READ_ROWS).await?, 0);
                buffer.reserve(self.rows.memory_bytes());
                continue;
            }
            self.feed = None;
            if !writes.is_empty() {
                return Ok(Some(Piece { space, writes }));
            }
        }
    }
}

type StageId = (u64, u64);

/// The stages that must be kept, each with its commit's version once it has one.
#[derive(Default)]
pub struct Stages {
    kept: BTreeMap<StageId, Option<Version>>,
    last_number: u64,
    is_tidy: bool,
}

impl Stages {
    pub fn keep_until_applied(&mut self, stage: Stage, version: Version) {
        self.kept.insert((stage.epoch, stage.number), Some(version));
    }

    /// For a stage that the log is known not to name.
    pub fn abandon(&mut self, stage: Stage) {
        self.keep_until_applied(stage, Version(0));
    }
}

fn row_of(stage: Stage, piece: u64) -> Vec<u8> {
    let numbers = [stage.epoch, stage.number, piece].map(u64::to_be_bytes);
    [&[STAGED_ROWS], numbers.as_flattened()].concat()
}

fn stage_of(row: &[u8]) -> Option<StageId> {
    let ([epoch, number, _], []) = row.get(1..)?.as_chunks() else { return None };
    Some((u64::from_be_bytes(*epoch), u64::from_be_bytes(*number)))
}

impl Writer {
    pub async fn stage(&self, writes: &Frozen) -> Result<Stage> {
        let mut stage = {
            let mut stages = self.stages.lock();
            stages.last_number += 1;
            let stage = Stage { epoch: self.claim.epoch, number: stages.last_number, pieces: 0 };
            stages.kept.insert((stage.epoch, stage.number), None);
            stage
        };
        let outcome = self.put_pieces(writes, &mut stage).await;
        outcome.map(|()| stage).inspect_err(|_| self.stages.lock().abandon(stage))
    }

    async fn put_pieces(&self, writes: &Frozen, stage: &mut Stage) -> Result<()> {
        let shared = &self.shared;
        let (mut pieces, mut puts) = (Pieces::new(writes.clone()), FuturesUnordered::new());
        while let Some(piece) = pieces.next().await? {
            // Should the commit fail after this, only estimates suffer.
            shared.census.note(&piece);
            let (mut put, value) = (Mutations::default(), &piece.encode_to_vec());
            let cell = Cell { family: COMMIT_FAMILY, qualifier: &[], timestamp: TIMESTAMP, value };
            put.put(&row_of(*stage, stage.pieces), [cell]);
            stage.pieces += 1;
            puts.push(async move { shared.client.mutate(&shared.tables.log, &put).await });
            if puts.len() == PIECES_IN_FLIGHT {
                puts.next().await.transpose().or_store()?;
            }
        }
        while puts.next().await.transpose().or_store()?.is_some() {}
        Ok(())
    }

    pub async fn read_stage(&self, stage: Stage) -> Result<Writes> {
        let (shared, table) = (&self.shared, &self.shared.tables.log);
        let mut writes = Writes::new(shared.scratch.clone());
        let read = Read { skips_cache: true, ..Read::default() };
        for number in 0..stage.pieces {
            let found = shared.client.get(table, &[&row_of(stage, number)], &read).await;
            let piece: Piece = match found.or_store()?.cells(0).next() {
                Some(cell) => decode(table, cell.value)?,
                None => return Err(damaged(table, "a piece of a large commit is missing")),
            };
            shared.census.note(&piece);
            for write in &piece.writes {
                writes.write(piece.space.id(), &write.key, write.row_ref())?;
            }
            writes.spill_if_large().await?;
        }
        Ok(writes)
    }

    /// Deletes the stages that are applied, and those that a failure or an earlier writer left.
    pub async fn tidy_stages(&self) -> Result<()> {
        let (shared, applied) = (&self.shared, Version(self.logged.borrow().applied));
        {
            let mut stages = self.stages.lock();
            let before = stages.kept.len();
            stages.kept.retain(|_, version| version.is_none_or(|version| version > applied));
            stages.is_tidy &= stages.kept.len() == before;
            if stages.is_tidy {
                return Ok(());
            }
        }
        let read = Read { filter: Some(Filter::LengthsOnly), skips_cache: true, ..Read::default() };
        let mut rest = Some(rows_of_kind(STAGED_ROWS));
        while let Some(range) = rest {
            let page = shared.client.scan(&shared.tables.log, range, false, 256, &read).await;
            let (page, mut deletes) = (page.or_store()?, Mutations::default());
            for row in (0..page.rows.len()).map(|index| page.rows.key(index)) {
                let ours = stage_of(row).filter(|(epoch, _)| *epoch <= self.claim.epoch);
                if ours.is_some_and(|id| !self.stages.lock().kept.contains_key(&id)) {
                    deletes.delete_family(row, COMMIT_FAMILY, TIMESTAMP);
                }
            }
            shared.client.mutate(&shared.tables.log, &deletes).await.or_store()?;
            rest = page.rest;
        }
        self.stages.lock().is_tidy = true;
        Ok(())
    }
}
