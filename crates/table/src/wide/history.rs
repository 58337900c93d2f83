//! Old versions of rows and of dynamic cells: how they are stored, and found again.
//!
//! A write copies what it replaces or deletes. The copy's key says since when it held, and its own
//! version in the store says until when. Nothing is trimmed here: readers obey the table's limits,
//! and `reclaim` frees what is past them.

use bennu_kv::{Error, MAX_KEY_BYTES, Reader, RowBuilder, SpaceId, Span, StoredRow, Version};
use bennu_types::Result;

use super::{CELLS, Marks, OLD_CELLS, OLD_ROWS, VALUE, beside, keys::Keys, version_of};
use crate::{Table, Transaction, error::FromStore};

pub(super) const VERSION_BYTES: usize = size_of::<u64>();

/// The key of a row or a dynamic cell must leave room for a version, which any table may come to keep.
#[inline]
pub(crate) fn check_key_size(key: &[u8]) -> Result<()> {
    let (size, limit) = (key.len(), MAX_KEY_BYTES - VERSION_BYTES);
    if size > limit { Err(Error::TooLarge { what: "key", size, limit }).or_sql() } else { Ok(()) }
}

/// Where the old versions of a space of rows or of dynamic cells are.
pub(super) fn old_versions(space: SpaceId) -> SpaceId {
    beside(space, if space.space == CELLS { OLD_CELLS } else { OLD_ROWS })
}

fn old_key(key: &[u8], since: Version) -> Vec<u8> {
    [key, &(!since.0).to_be_bytes()].concat()
}

/// The key that an old version belongs to, and since when it held. `None` for the horizon's key.
pub(super) fn split_old_key(old_key: &[u8]) -> Option<(&[u8], Version)> {
    let (key, since) = old_key.split_last_chunk::<VERSION_BYTES>()?;
    Some((key, Version(!u64::from_be_bytes(*since))))
}

/// The row or dynamic cell as it was at a time.
pub(super) async fn get_as_of(
    reader: &dyn Reader,
    space: SpaceId,
    key: &[u8],
    time: Version,
) -> bennu_kv::Result<Option<StoredRow>> {
    if let Some(newest) = reader.get(space, key).await?
        && version_of(&newest) <= time
    {
        return Ok(Some(newest));
    }
    let span = Span { start: old_key(key, time), end: Span::after_prefix(key) };
    let Some(found) = Keys::rising(reader, old_versions(space), span).next().await? else {
        return Ok(None);
    };
    Ok(reader.get(old_versions(space), &found).await?.filter(|old| old.version > time))
}

/// At most `count` versions, newest first, as far back as the row or cell was last deleted.
pub(super) async fn versions(
    reader: &dyn Reader,
    space: SpaceId,
    key: &[u8],
    count: usize,
) -> bennu_kv::Result<Vec<StoredRow>> {
    let Some(newest) = reader.get(space, key).await? else { return Ok(Vec::new()) };
    let mut since = version_of(&newest);
    let mut found = vec![StoredRow { version: since, ..newest }];
    if count <= 1 {
        return Ok(found);
    }
    let mut keys = Keys::rising(reader, old_versions(space), Span::prefix(key.to_vec()));
    while found.len() < count
        && found.last().is_some_and(|newer| Marks::of(newer).follows)
        && let Some(next) = keys.next().await?
        && let Some(old) = reader.get(old_versions(space), &next).await?
        && let Some((_, old_since)) = split_old_key(&next).filter(|_| old.version == since)
    {
        since = old_since;
        found.push(StoredRow { version: since, ..old });
    }
    Ok(found)
}

/// The earliest time for which nothing is missing from the table's history.
///
/// It is a row with the empty key. Without a value it means the time of its own commit.
pub(super) async fn horizon(reader: &dyn Reader, table: &Table) -> Result<Version> {
    let Some(stored) = reader.get(horizon_space(table), &[]).await.or_sql()? else {
        return Ok(Version(0));
    };
    let written = stored.row.as_ref().get(VALUE).and_then(|bytes| bytes.try_into().ok());
    Ok(written.map_or(stored.version, |bytes| Version(u64::from_be_bytes(bytes))))
}

fn horizon_space(table: &Table) -> SpaceId {
    old_versions(table.layouts().rows.space(0))
}

impl Transaction {
    /// Keeps a version that is being replaced or deleted, unless this transaction wrote it.
    pub(crate) fn keep_version(
        &mut self,
        space: SpaceId,
        key: &[u8],
        old: &StoredRow,
    ) -> Result<()> {
        match version_of(old) {
            StoredRow::UNCOMMITTED => Ok(()),
            since => self.write(old_versions(space), &old_key(key, since), Some(old.row.as_ref())),
        }
    }

    /// Notes that a table's history begins at this time or, without one, with this commit.
    pub(crate) fn move_horizon(&mut self, table: &Table, time: Option<Version>) -> Result<()> {
        if table.retention.history.is_none() {
            return Ok(());
        }
        let mut row = RowBuilder::default();
        time.into_iter().for_each(|time| row.push(VALUE, &time.0.to_be_bytes()));
        self.write(horizon_space(table), &[], Some(row.row()))
    }
}
