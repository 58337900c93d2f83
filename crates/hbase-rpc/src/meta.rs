//! Reads `hbase:meta`, the table of all regions.
//!
//! A region's row there is `table,start key,id`. Meta sorts by those three parts and not by bytes,
//! so any key, commas and all, can stand in the middle.

use std::sync::Arc;

use prost::Message;

use crate::{
    Client, Error, MAX_KEY_BYTES, Read, Result, Rows, TableName,
    failure::{Failure, Tried},
    locator::{Location, Target},
    messages::RegionInfo,
    retry::Budget,
    scanner::{Bound, Ending, Sweep, Swept},
};

/// Parents of splits linger in meta, and may stand between a key and its region.
const LOOKUP_ROWS: usize = 8;
const LISTING_ROWS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Vec<u8>,
    /// Empty for the last.
    pub end: Vec<u8>,
    /// `host:port`.
    pub server: String,
}

impl Client {
    /// Asks `hbase:meta`, so it needs no master.
    pub async fn has_table(&self, table: &TableName) -> Result<bool> {
        let mut budget = Budget::new(self);
        let (first, last) = (first_row(table), last_row(table));
        loop {
            match self.read_meta(&first, &last, false, 1, &budget).await {
                Ok(swept) => return Ok(!swept.rows.is_empty()),
                Err(failure) => budget.recover(failure).await?,
            }
        }
    }

    /// Rising, and fresh from `hbase:meta`.
    pub async fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        let mut budget = Budget::new(self);
        loop {
            match self.list_regions(table, &budget).await {
                Ok(regions) => return Ok(regions),
                Err(failure) => budget.recover(failure).await?,
            }
        }
    }

    async fn list_regions(&self, table: &TableName, budget: &Budget<'_>) -> Tried<Vec<Region>> {
        let (mut from, last) = (first_row(table), last_row(table));
        let mut regions = Vec::new();
        loop {
            let Swept { rows, ending, .. } =
                self.read_meta(&from, &last, false, LISTING_ROWS, budget).await?;
            for row in 0..rows.len() {
                if let Some(location) = parse(&rows, row)? {
                    let Location { info, server, .. } = served(table, location)?;
                    regions.push(Region { start: info.start, end: info.end, server });
                }
            }
            match (ending, rows.len().checked_sub(1)) {
                (Ending::AfterLastRow, Some(row)) => from = rows.key(row).to_vec(),
                _ => break,
            }
        }
        let (Some(first), Some(last)) = (regions.first(), regions.last()) else {
            return Err(Error::NoSuchTable(table.to_string()).into());
        };
        let are_adjacent = regions.windows(2).all(|pair| pair[0].end == pair[1].start);
        if !(first.start.is_empty() && last.end.is_empty() && are_adjacent) {
            return Err(Failure::Unsent(format!("the regions of \"{table}\" are changing")));
        }
        Ok(regions)
    }

    /// Where meta says that a region is now.
    pub(crate) async fn look_up(
        &self,
        table: &TableName,
        target: Target<'_>,
        budget: &Budget<'_>,
    ) -> Tried<Location> {
        // Ids are digits: a colon sorts after them all, and nothing before them all.
        let mut from = match target {
            Target::Holding(key) => row_for(table, key, ":"),
            Target::Before(key) => row_for(table, key, ""),
            Target::Last => last_row(table),
        };
        let first = first_row(table);
        let mut has_regions = false;
        loop {
            let rows = self.read_meta(&from, &first, true, LOOKUP_ROWS, budget).await?.rows;
            for row in 0..rows.len() {
                match parse(&rows, row)? {
                    Some(location) if location.is(target) => return served(table, location),
                    Some(_) => return Err(offline(table)),
                    None => has_regions = true,
                }
            }
            match rows.len().checked_sub(1) {
                Some(row) => from = rows.key(row).to_vec(),
                None if has_regions => return Err(offline(table)),
                None => return Err(Error::NoSuchTable(table.to_string()).into()),
            }
        }
    }

    /// The rows strictly between two keys of meta. There are none only if the range has none.
    async fn read_meta(
        &self,
        from: &[u8],
        to: &[u8],
        is_reverse: bool,
        max_rows: usize,
        budget: &Budget<'_>,
    ) -> Tried<Swept> {
        let cached = self.shared.locations.meta.lock().clone();
        let meta = match cached {
            Some(meta) => meta,
            None => Arc::new(Location::of_meta(self.find_meta(budget.timeout()).await?)),
        };
        let qualifiers = vec![b"regioninfo".to_vec(), b"server".to_vec(), b"state".to_vec()];
        let sweep = Sweep {
            from: Bound { key: from, is_included: false },
            to: Bound { key: to, is_included: false },
            is_reverse,
            max_rows,
            read: &Read { columns: vec![(b"info".to_vec(), qualifiers)], ..Read::default() },
            may_end_at_cursor: false,
        };
        let swept = self.sweep(&meta, &sweep, budget).await;
        *self.shared.locations.meta.lock() = swept.is_ok().then_some(meta);
        swept
    }
}

/// A key too long for meta is cut. It is then still longer than any region's start, whose own row
/// has a longer ending, so it stays in its region.
fn row_for(table: &TableName, key: &[u8], id: &str) -> Vec<u8> {
    let table = table.in_meta();
    let room = MAX_KEY_BYTES.saturating_sub(table.len() + 3);
    [table.as_bytes(), b",", &key[..key.len().min(room)], b",", id.as_bytes()].concat()
}

/// Sorts just before the table's regions.
fn first_row(table: &TableName) -> Vec<u8> {
    row_for(table, &[], "")
}

/// Sorts just after them.
fn last_row(table: &TableName) -> Vec<u8> {
    [table.in_meta().as_bytes(), b"\0,,"].concat()
}

/// `None` for a region that is gone for good. One that is closed has no server.
pub(crate) fn parse(rows: &Rows, row: usize) -> Result<Option<Location>> {
    let value = |name: &[u8]| rows.cells(row).find(|cell| cell.qualifier == name).map(|c| c.value);
    let Some(info) = value(b"regioninfo").filter(|info| !info.is_empty()) else {
        return Ok(None);
    };
    let info = info.strip_prefix(b"PBUF").ok_or_else(|| Error::malformed("a region's record"))?;
    let info = RegionInfo::decode(info).map_err(Error::malformed)?;
    if info.is_split {
        return Ok(None);
    }
    let is_closed = info.is_offline || value(b"state") == Some(b"CLOSED");
    let server = value(b"server").filter(|_| !is_closed).unwrap_or_default();
    Ok(Some(Location::new(rows.key(row), info, String::from_utf8_lossy(server).into_owned())))
}

fn served(table: &TableName, location: Location) -> Tried<Location> {
    if location.server.is_empty() { Err(offline(table)) } else { Ok(location) }
}

fn offline(table: &TableName) -> Failure {
    Failure::Unsent(format!("a region of \"{table}\" is offline, or the table is disabled"))
}
