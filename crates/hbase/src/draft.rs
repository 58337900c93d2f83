//! The uncommitted writes of one transaction, which stay on this machine until it commits.

use std::sync::Arc;

use async_trait::async_trait;
use bennu_kv::{
    Draft, Error, Mark, Reader, Result, RowBuffer, RowRef, Snapshot, SpaceId, StorageId, StoredRow,
    Version,
};
use tokio::sync::oneshot;

use crate::{
    committer::Submission,
    error::closed,
    overlay::Large,
    reader::{HBaseReader, view_of},
    records::{Commit, Discard},
    scratch::Writes,
    shared::Shared,
    staging::Pieces,
    writer::Writer,
};

pub struct HBaseDraft {
    shared: Arc<Shared>,
    writer: Option<Arc<Writer>>,
    writes: Writes,
    discards: Vec<Discard>,
    /// The mark of the writes, and the number of discards, at each of our own marks.
    marks: Vec<(Mark, usize)>,
}

impl HBaseDraft {
    pub fn new(shared: Arc<Shared>, writer: Option<Arc<Writer>>) -> Self {
        let writes = Writes::new(shared.scratch.clone());
        Self { shared, writer, writes, discards: Vec::new(), marks: Vec::new() }
    }
}

#[async_trait]
impl Draft for HBaseDraft {
    fn write(&mut self, space: SpaceId, key: &[u8], row: Option<RowRef<'_>>) -> Result<()> {
        self.writes.write(space, key, row)
    }

    async fn load(&mut self, space: SpaceId, rows: RowBuffer) -> Result<()> {
        self.writes.load(space, rows).await
    }

    async fn spill_if_large(&mut self) -> Result<()> {
        self.writes.spill_if_large().await
    }

    fn discard(&mut self, storage: StorageId, space: Option<u32>) {
        self.discards.push(Discard { storage: storage.0, space });
    }

    fn mark(&mut self) -> Mark {
        self.marks.push((self.writes.mark(), self.discards.len()));
        Mark(self.marks.len() as u64 - 1)
    }

    fn roll_back_to(&mut self, Mark(place): Mark) {
        let (mark, discards) = self.marks[place as usize];
        self.marks.truncate(place as usize + 1);
        self.writes.roll_back_to(mark);
        self.discards.truncate(discards);
    }

    fn reader(&mut self, snapshot: &Snapshot) -> Arc<dyn Reader> {
        let (shared, own) = (self.shared.clone(), Some(self.writes.freeze()));
        Arc::new(HBaseReader { shared, view: view_of(snapshot), own })
    }

    async fn get(
        &self,
        snapshot: &Snapshot,
        space: SpaceId,
        key: &[u8],
    ) -> Result<Option<StoredRow>> {
        let mut found = [self.writes.get(space, key).await?];
        self.shared.find(&view_of(snapshot), space, &[key], &mut found).await?;
        Ok(found[0].take().flatten())
    }

    async fn commit(self: Box<Self>) -> Result<Version> {
        let Self { shared, writer, mut writes, discards, .. } = *self;
        let (writer, (reply, answer)) = (writer.ok_or(Error::ReadOnly)?, oneshot::channel());
        let (mut commit, bytes) = (Commit { discards, ..Commit::default() }, writes.bytes());
        if bytes <= shared.options.layer_bytes() {
            let mut pieces = Pieces::new(writes.freeze());
            while let Some(piece) = pieces.next().await? {
                commit.pieces.push(piece);
            }
            drop(writes);
            writer.submit(Submission::new(commit, None, bytes, reply));
        } else {
            shared.spawn_apart(async move {
                let large = Large::new(writes);
                match writer.shared.lease.guard(writer.stage(&large.rows)).await {
                    Ok(stage) => {
                        commit.stage = Some(stage);
                        writer.submit(Submission::new(commit, Some(large), bytes, reply));
                    }
                    Err(error) => drop(reply.send(Err(error))),
                }
            });
        }
        answer.await.map_err(|_| closed())?
    }
}
