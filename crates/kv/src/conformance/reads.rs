//! Asks a store's reader and the model's the same random questions.

use std::sync::Arc;

use super::{Suite, data::COLUMNS};
use crate::{Batch, Direction, Projection, Reader, Result, Scan, SpaceId, Span, StoredRow};

/// The store's reader and the model's, of the same moment.
pub struct Readers(pub [Arc<dyn Reader>; 2]);

/// For each row its key, if asked for, and its cells.
type Rows = Vec<Vec<Option<Vec<u8>>>>;

fn rows_of(batch: &Batch, projection: &Projection) -> Rows {
    let columns: Vec<_> =
        projection.keys.then_some(&batch.keys).into_iter().chain(&batch.columns).collect();
    assert_eq!(batch.columns.len(), projection.columns.len());
    assert!(columns.iter().all(|cells| cells.len() == batch.rows));
    let row = |row| columns.iter().map(|cells| cells.get(row).map(<[u8]>::to_vec)).collect();
    (0..batch.rows).map(row).collect()
}

/// The rows, and how many were examined.
async fn read_all(reader: &dyn Reader, scan: &Scan, max_rows: usize) -> Result<(Rows, u64)> {
    let (mut cursor, mut rows) = (reader.scan(scan.clone()), Vec::new());
    while let Some(batch) = cursor.next(max_rows).await? {
        assert!(batch.rows <= max_rows);
        rows.extend(rows_of(&batch, &scan.projection));
    }
    Ok((rows, cursor.examined()))
}

impl Suite {
    /// Gives a row of the model the version that its commit has in the store.
    pub(super) fn translate(&self, row: Option<StoredRow>) -> Option<StoredRow> {
        row.map(|row| StoredRow {
            version: *self.versions.get(&row.version).unwrap_or(&row.version),
            ..row
        })
    }

    pub(super) async fn compare(&mut self, readers: &Readers) -> Result<()> {
        let (seed, space, [ours, models]) = (self.seed, self.space(), &readers.0);
        let keys: Vec<Vec<u8>> = (0..self.below(30)).map(|_| self.generator.key()).collect();
        let keys: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
        for key in keys.iter().take(8) {
            let expected = self.translate(models.get(space, key).await?);
            assert_eq!(ours.get(space, key).await?, expected, "seed {seed}: get {key:?}");
        }

        let projection = self.generator.projection();
        let filter = (self.below(3) > 0).then(|| self.generator.filter(2));
        let found = ours.multi_get(space, &keys, &projection, filter.as_ref()).await?;
        let expected = models.multi_get(space, &keys, &projection, filter.as_ref()).await?;
        let [found, expected] =
            [found, expected].map(|(batch, places)| (rows_of(&batch, &projection), places));
        assert_eq!(found, expected, "seed {seed}: multi-get {keys:?} {filter:?}");

        let spans = self.generator.spans();
        for span in spans.iter().take(1) {
            let parts = self.below(6);
            let points = ours.split_points(space, span, parts);
            assert!(points.len() < parts.max(1), "seed {seed}: too many split points");
            assert!(points.is_sorted_by(|a, b| a < b), "seed {seed}: split points must rise");
            assert!(points.iter().all(|point| span.contains(point)), "seed {seed}");
        }
        let (estimate, rows) = (ours.estimate(space, &spans), models.estimate(space, &spans));
        assert!(rows <= 4 * estimate + 500, "seed {seed}: {estimate} estimated of {rows} rows");

        let direction = [Direction::Forward, Direction::Reverse][self.below(2)];
        let limit = (self.below(3) == 0).then(|| self.below(40));
        let scan =
            Scan { space, spans, projection: Arc::new(projection), filter, direction, limit };
        self.compare_scan(readers, &scan).await
    }

    pub(super) async fn compare_space(&mut self, readers: &Readers, space: SpaceId) -> Result<()> {
        let projection = Arc::new(Projection { keys: true, columns: COLUMNS.to_vec() });
        let (spans, direction) = (vec![Span::all()], Direction::Forward);
        let scan = Scan { space, spans, projection, filter: None, direction, limit: None };
        self.compare_scan(readers, &scan).await
    }

    async fn compare_scan(&mut self, Readers([ours, models]): &Readers, scan: &Scan) -> Result<()> {
        let (seed, max_rows) = (self.seed, [1, 7, 100, 8192][self.below(4)]);
        let (found, examined) = read_all(&**ours, scan, max_rows).await?;
        let (expected, live) = read_all(&**models, scan, usize::MAX).await?;
        for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_eq!(found, expected, "seed {seed}: row {index} of {scan:?}");
        }
        assert_eq!(found.len(), expected.len(), "seed {seed}: {scan:?}");
        let allowed = match (&scan.filter, scan.limit) {
            (None, None) => live..=live,
            // A server that filters cannot tell which of the rows that it drops are live.
            (Some(_), _) if self.is_remote => found.len() as u64..=u64::MAX,
            (Some(_), None) => found.len() as u64..=live,
            (_, Some(_)) => found.len() as u64..=live + 1000,
        };
        assert!(allowed.contains(&examined), "seed {seed}: examined {examined} in {scan:?}");
        Ok(())
    }
}
