//! Deletes the versions that no snapshot needs, dead rows, and the rows of discarded spaces.
//!
//! HBase cannot do this itself, since it does not know which versions a snapshot needs. A sweep logs
//! a floor, and then leaves each row the version that it had there and all later ones. Once a major
//! compaction has dropped a Delete, a late Put would revive its row, so the floor trails by a delay.

use std::{
    collections::VecDeque,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use bennu_hbase_rpc::{Cell, Filter, Mutations, Read};
use bennu_kv::{Result, SpaceId, Span, Version};

use crate::{
    error::FromRpc,
    layout::{DATA_FAMILY, Prefix},
    lease::LEASE,
    remote::read_at,
    writer::Writer,
};

const PAGE_ROWS: usize = 4096;

/// What had been applied at past moments, oldest first.
#[derive(Default)]
pub struct Trail(VecDeque<(Instant, Version)>);

impl Trail {
    /// Notes what is applied now, and gives what was at least `delay` ago.
    fn advance(&mut self, applied: Version, delay: Duration) -> Option<Version> {
        if self.0.back().is_none_or(|(_, last)| *last < applied) {
            self.0.push_back((Instant::now(), applied));
        }
        let old = self.0.partition_point(|(moment, _)| moment.elapsed() >= delay);
        self.0.drain(..old.checked_sub(1)?);
        Some(self.0[0].1)
    }
}

/// Up to which timestamp a row's cells can go, given two versions of each with lengths for values.
fn garbage<'a>(mut cells: impl Iterator<Item = Cell<'a>>) -> Option<u64> {
    let first = cells.next()?;
    match first.value == [0; 4] {
        true => Some(first.timestamp),
        false => cells.any(|cell| cell.timestamp < first.timestamp).then(|| first.timestamp - 1),
    }
}

impl Writer {
    pub async fn purge(&self, trail: &mut Trail) -> Result<()> {
        let (shared, applied) = (&self.shared, Version(self.logged.borrow().applied));
        let Some(aged) = trail.advance(applied, shared.options.purge_delay) else { return Ok(()) };
        let floor = aged.min(shared.overlay.oldest_snapshot());
        let due = shared.census.due(floor);
        if due.is_empty() {
            return Ok(());
        }
        self.wanted_floor.fetch_max(floor.0, Relaxed);
        self.wake_committer.notify_one();
        self.await_head(|head| head.floor >= floor.0).await?;
        tokio::time::sleep(LEASE).await;
        for (space, is_discarded) in due {
            let rows = self.sweep(space, floor, is_discarded).await?;
            tracing::debug!(?space, rows, "swept");
            shared.census.note_swept(space, is_discarded, shared.overlay.applied());
            shared.cache.iter().filter(|_| is_discarded).for_each(|cache| cache.forget(space));
        }
        Ok(())
    }

    /// Returns how many rows had something to delete.
    async fn sweep(&self, space: SpaceId, floor: Version, is_discarded: bool) -> Result<usize> {
        let (client, table) = (&self.shared.client, &self.shared.tables.data);
        let filter = Some(Filter::LengthsOnly);
        let read = Read { versions: Some(2), filter, skips_cache: true, ..read_at(floor) };
        let (mut rest, mut swept) = (Some(Prefix::of(space).range(&Span::all())), 0);
        while let Some(range) = rest {
            let page = client.scan(table, range, false, PAGE_ROWS, &read).await.or_store()?;
            let mut deletes = Mutations::default();
            for index in 0..page.rows.len() {
                let last =
                    if is_discarded { Some(floor.0) } else { garbage(page.rows.cells(index)) };
                if let Some(last) = last {
                    deletes.delete_family(page.rows.key(index), DATA_FAMILY, last);
                }
            }
            client.mutate(table, &deletes).await.or_store()?;
            (rest, swept) = (page.rest, swept + deletes.len());
        }
        Ok(swept)
    }
}
