//! A snapshot, and perhaps a draft's writes on top of it, as a [`Reader`].

use std::sync::Arc;

use async_trait::async_trait;
use bennu_kv::{
    Batch, Cursor, Error, Filter, Projection, Reader, Result, Scan, Snapshot, SpaceId, Span,
    StoredRow,
};

use crate::{
    overlay::View,
    remote::RemoteFeed,
    scan::{Feed, Merge, MergeCursor},
    scratch::{Found, Frozen},
    shared::Shared,
};

/// Whole rows are fetched, so a multi-get takes a few first, and then about this many bytes at a time.
const FIRST_KEYS: usize = 128;
const FETCHED_BYTES: usize = 8 << 20;

/// A batch's offsets have 32 bits.
fn check_size(batch: &Batch) -> Result<()> {
    match (batch.data_bytes(), i32::MAX as usize) {
        (size, limit) if size > limit => Err(Error::TooLarge { what: "lookup", size, limit }),
        _ => Ok(()),
    }
}

pub fn view_of(snapshot: &Snapshot) -> Arc<View> {
    snapshot.pin().clone().downcast().expect("a snapshot is used with the store that made it")
}

pub struct HBaseReader {
    pub shared: Arc<Shared>,
    pub view: Arc<View>,
    pub own: Option<Frozen>,
}

impl HBaseReader {
    async fn find(&self, space: SpaceId, keys: &[&[u8]], found: &mut [Found]) -> Result<()> {
        if let Some(own) = &self.own {
            for (key, found) in keys.iter().zip(&mut *found) {
                *found = own.get(space, key).await?;
            }
        }
        self.shared.find(&self.view, space, keys, found).await
    }
}

#[async_trait]
impl Reader for HBaseReader {
    async fn get(&self, space: SpaceId, key: &[u8]) -> Result<Option<StoredRow>> {
        let mut found = [None];
        self.find(space, &[key], &mut found).await?;
        Ok(found[0].take().flatten())
    }

    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> Result<(Batch, Vec<u32>)> {
        let (mut batch, mut places) = (Batch::new(projection), Vec::new());
        let (mut done, mut count) = (0, FIRST_KEYS);
        while done < keys.len() {
            let some = &keys[done..keys.len().min(done + count)];
            let (mut found, mut bytes) = (vec![None; some.len()], 1);
            self.find(space, some, &mut found).await?;
            for (place, found) in (done..).zip(found) {
                let Some(Some(StoredRow { row, .. })) = found else { continue };
                bytes += row.as_ref().bytes().len();
                if filter.is_none_or(|filter| filter.matches(row.as_ref())) {
                    batch.push(projection, keys[place], row.as_ref());
                    places.push(place as u32);
                    check_size(&batch)?;
                }
            }
            done += some.len();
            count = (FETCHED_BYTES * some.len() / bytes).clamp(1, 8 * count.min(1024));
        }
        Ok((batch, places))
    }

    fn scan(&self, scan: Scan) -> Box<dyn Cursor> {
        let Scan { space, ref spans, direction, .. } = scan;
        let mut feeds: Vec<Box<dyn Feed>> = Vec::new();
        if let Some(feed) = self.own.as_ref().and_then(|own| own.feed(space, spans, direction)) {
            feeds.push(Box::new(feed));
        }
        feeds.extend(self.view.layers.iter().filter_map(|it| it.feed(space, spans, direction)));
        feeds.push(Box::new(RemoteFeed::new(&self.shared, &scan, self.view.version)));
        let merge =
            Merge::new(self.shared.clone(), self.view.clone(), direction, feeds.into_iter());
        Box::new(MergeCursor::new(merge, scan))
    }

    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        let own = self.own.as_ref().map_or(0, |own| own.estimate(space, spans));
        own + self.shared.census.estimate(space, spans)
    }

    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        let (census, spans) = (&self.shared.census, std::slice::from_ref(span));
        match &self.own {
            Some(own) if own.estimate(space, spans) > census.estimate(space, spans) => {
                own.split_points(space, span, parts)
            }
            _ => census.split_points(space, span, parts),
        }
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn keeps_fetched_rows(&self) -> bool {
        self.shared.cache.is_some()
    }
}
