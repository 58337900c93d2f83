//! Gathers chunks into batches, and sorts one batch on other threads while the next fills.

use bennu_kv::{Direction, Projection, Reader, RowBuffer, SpaceId, Span};
use bennu_types::Result;

use super::{Chunk, Encoder};
use crate::{
    RowError, Transaction,
    entries::Indexer,
    error::{FromStore, concurrent},
    lock::{KeyLock, KeyRequest},
    scan::{BATCH_ROWS, end_key},
    work::{THREADS, Work},
    write::holder_of,
};

/// A smaller batch is sorted without another thread.
const SMALL_BYTES: usize = 64 << 10;
/// The first batches have this much for each target, so that encoding, sorting and writing soon
/// overlap and reuse each other's memory. Later ones grow, so that a long load leaves few levels.
const FIRST_BATCH_BYTES: usize = 12 << 20;

/// What a batch's unique keys are tested against, beside each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duplicates {
    /// Stored keys, under claims, since others may be writing too.
    Contended,
    /// Earlier batches, in a storage that nobody else knows yet.
    Private,
    /// Nothing: the index is checked once it has been loaded.
    CheckedLater,
}

pub(crate) struct Loader {
    encoder: Encoder,
    duplicates: Duplicates,
    /// For each target and region, the chunks' buffers.
    gathered: Vec<Vec<Vec<RowBuffer>>>,
    gathered_bytes: usize,
    /// Of all earlier batches.
    passed_bytes: usize,
    sorting: Vec<Work<Vec<Sorted>>>,
}

/// One space's share of a batch.
struct Sorted {
    target: usize,
    space: SpaceId,
    rows: RowBuffer,
    /// The row with the lowest tag among those that repeat the key before them.
    repeated: Option<usize>,
}

impl Sorted {
    fn new(target: usize, space: SpaceId, pieces: Vec<RowBuffer>, can_repeat: bool) -> Self {
        let count = pieces.iter().map(RowBuffer::len).sum();
        let mut rows =
            RowBuffer::with_capacity(count, pieces.iter().map(RowBuffer::memory_bytes).sum());
        pieces.into_iter().for_each(|piece| rows.append(piece));
        rows.sort();
        let candidates = 1..if can_repeat { count } else { 0 };
        let repeats = candidates.filter(|&row| rows.key(row - 1) == rows.key(row));
        Self { target, space, repeated: repeats.min_by_key(|&row| rows.tag(row)), rows }
    }

    /// The rows whose keys the reader holds.
    async fn found_in(&self, reader: &dyn Reader) -> Result<Vec<usize>> {
        let (rows, mut found) = (&self.rows, Vec::new());
        let end = Some(Span::after(rows.key(rows.len() - 1)));
        let span = Span { start: rows.key(0).to_vec(), end };
        if end_key(reader, self.space, span, Direction::Forward).await?.is_none() {
            return Ok(found);
        }
        let nothing = Projection::default();
        for start in (0..rows.len()).step_by(BATCH_ROWS) {
            let keys: Vec<_> =
                (start..rows.len()).take(BATCH_ROWS).map(|row| rows.key(row)).collect();
            let (_, places) = reader.multi_get(self.space, &keys, &nothing, None).await.or_sql()?;
            found.extend(places.into_iter().map(|place| start + place as usize));
            if keys.len() == BATCH_ROWS {
                tokio::task::yield_now().await;
            }
        }
        Ok(found)
    }
}

impl Loader {
    pub fn new(encoder: Encoder, duplicates: Duplicates) -> Self {
        let gathered = encoder.for_each_space();
        Self {
            encoder,
            duplicates,
            gathered,
            gathered_bytes: 0,
            passed_bytes: 0,
            sorting: Vec::new(),
        }
    }

    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    pub async fn add(
        &mut self,
        transaction: &mut Transaction,
        chunk: Chunk,
    ) -> Result<(), RowError> {
        let spaces = self.gathered.iter_mut().flatten().zip(chunk.buffers.into_iter().flatten());
        for (pieces, piece) in spaces.filter(|space| !space.1.is_empty()) {
            self.gathered_bytes += piece.memory_bytes();
            pieces.push(piece);
        }
        let targets = self.gathered.len() - usize::from(!self.encoder.0.stores_rows);
        let wanted = (FIRST_BATCH_BYTES * targets).max(self.passed_bytes / 4);
        if self.gathered_bytes >= wanted.min(transaction.tables.0.limits.batch_bytes) {
            self.advance(transaction).await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self, transaction: &mut Transaction) -> Result<(), RowError> {
        self.advance(transaction).await?;
        self.advance(transaction).await
    }

    /// Starts sorting what has been gathered, and stores the batch before it.
    async fn advance(&mut self, transaction: &mut Transaction) -> Result<(), RowError> {
        let started = self.start_sorting();
        let mut batch = Vec::new();
        for sorting in std::mem::replace(&mut self.sorting, started) {
            batch.extend(sorting.finish().await?);
        }
        self.refuse_duplicates(transaction, &batch).await?;
        for Sorted { space, rows, .. } in batch {
            transaction.draft().load(space, rows).await.or_sql()?;
            transaction.draft().spill_if_large().await.or_sql()?;
        }
        Ok(())
    }

    fn start_sorting(&mut self) -> Vec<Work<Vec<Sorted>>> {
        self.passed_bytes += self.gathered_bytes;
        let is_small = std::mem::take(&mut self.gathered_bytes) < SMALL_BYTES;
        let mut sorting = Vec::new();
        for target in 0..self.gathered.len() {
            let can_repeat = self.is_unique(target);
            let spaces = self.encoder.target(target).1.spaces().zip(&mut self.gathered[target]);
            let spaces = spaces.filter(|space| !space.1.is_empty());
            let mut spaces: Vec<_> =
                spaces.map(|(space, pieces)| (space, std::mem::take(pieces))).collect();
            let share = spaces.len().div_ceil(*THREADS);
            while !spaces.is_empty() {
                let share = spaces.split_off(spaces.len().saturating_sub(share));
                let sort = move |(space, pieces)| Sorted::new(target, space, pieces, can_repeat);
                sorting
                    .push(Work::start(is_small, move || Ok(share.into_iter().map(sort).collect())));
            }
        }
        sorting
    }

    fn is_unique(&self, target: usize) -> bool {
        let rules = self.encoder.rules();
        match self.encoder.target(target).0 {
            Some(indexer) => rules.index(indexer).unique,
            None => self.encoder.0.stores_rows && !rules.table.has_row_id(),
        }
    }

    async fn refuse_duplicates(
        &self,
        transaction: &mut Transaction,
        batch: &[Sorted],
    ) -> Result<(), RowError> {
        let unique: Vec<_> = batch.iter().filter(|sorted| self.is_unique(sorted.target)).collect();
        if self.duplicates == Duplicates::Contended && !unique.is_empty() {
            self.claim(transaction, &unique).await?;
        }
        let mut first: Option<(u64, &Sorted, usize)> = None;
        for sorted in unique {
            let indexer = self.encoder.target(sorted.target).0;
            let taken = self.first_taken(transaction, indexer, sorted).await?;
            for row in sorted.repeated.into_iter().chain(taken) {
                if first.is_none_or(|first| sorted.rows.tag(row) < first.0) {
                    first = Some((sorted.rows.tag(row), sorted, row));
                }
            }
        }
        let Some((tag, Sorted { target, rows, .. }, row)) = first else { return Ok(()) };
        let (indexer, cells) = (self.encoder.target(*target).0, rows.row(row).unwrap_or_default());
        let error = self.encoder.rules().duplicate(indexer, rows.key(row), cells);
        Err(RowError { tag: Some(tag), error })
    }

    async fn claim(&self, transaction: &mut Transaction, unique: &[&Sorted]) -> Result<()> {
        let table = self.encoder.rules().table.oid;
        let count = unique.iter().map(|sorted| sorted.rows.len()).sum();
        if transaction.locker().covers_keys(table, KeyLock::Claim, count).await {
            return Ok(());
        }
        for Sorted { space, rows, .. } in unique.iter().copied() {
            for row in 0..rows.len() {
                let claim = KeyRequest::new(table, *space, rows.key(row), KeyLock::Claim);
                transaction.lock_key(claim).await?;
            }
        }
        Ok(())
    }

    /// The row with the lowest tag among those whose key a stored row has.
    async fn first_taken(
        &self,
        transaction: &mut Transaction,
        indexer: Option<&Indexer>,
        sorted: &Sorted,
    ) -> Result<Option<usize>> {
        if self.duplicates == Duplicates::CheckedLater {
            return Ok(None);
        }
        let mut found = sorted.found_in(&*transaction.stored_reader()).await?;
        found.sort_by_key(|&row| sorted.rows.tag(row));
        if self.duplicates == Duplicates::Private {
            return Ok(found.first().copied());
        }
        for &row in &found {
            let (rules, key) = (self.encoder.rules(), sorted.rows.key(row));
            if holder_of(transaction, rules, indexer, sorted.space, key).await?.is_some() {
                return Ok(Some(row));
            }
        }
        // As for a single row, a key may not hide one that a fixed snapshot still shows.
        found.sort_unstable();
        if let Some(snapshot) = transaction.fixed_snapshot().cloned()
            && let stored = transaction.reader_at(&snapshot)
            && let reader = transaction.unexpired(stored, transaction.catalog().clone())
            && sorted.found_in(&*reader).await?.iter().any(|row| found.binary_search(row).is_err())
        {
            return Err(concurrent("delete"));
        }
        Ok(None)
    }
}
