//! Which spaces a layout has, and which of them can hold given keys.

use bennu_kv::{SpaceId, Span, StorageId};
use bennu_types::{Result, SqlError, SqlState, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::Layout;
use crate::{Index, Oid, Regions, Table};

#[derive(Clone, Debug)]
pub(super) struct Placement {
    storage: StorageId,
    /// Not zero for a local index, whose regions are chosen by its table's keys, not its own.
    space: u32,
    regions: Regions,
}

impl Placement {
    fn new(storage: Oid, regions: &Regions) -> Self {
        Self { storage: StorageId(storage.0.into()), space: 0, regions: regions.clone() }
    }

    pub fn of_rows(table: &Table) -> Self {
        Self::new(table.storage, &table.regions)
    }

    pub fn of_global(index: &Index) -> Self {
        Self::new(index.storage, &index.regions)
    }

    pub fn beside(&self, index: &Index) -> Self {
        Self { space: index.storage.0, ..self.clone() }
    }
}

impl Regions {
    pub fn count(&self) -> u16 {
        match self {
            Self::Single => 1,
            Self::Split(starts) => starts.len() as u16 + 1,
            Self::Salted(buckets) => *buckets,
        }
    }

    #[inline]
    fn of_key(&self, key: &[u8]) -> u16 {
        match self {
            Self::Single => 0,
            Self::Split(starts) => starts.partition_point(|start| **start <= *key) as u16,
            Self::Salted(buckets) => (xxh3_64(key) % u64::from(*buckets)) as u16,
        }
    }
}

impl Layout {
    pub fn regions(&self) -> &Regions {
        &self.placement.regions
    }

    pub fn is_local(&self) -> bool {
        self.placement.space != 0
    }

    /// Whether reading the regions one after another gives key order, so that they need no merge.
    pub fn regions_are_ordered(&self) -> bool {
        let is_by_range = matches!(self.regions(), Regions::Split(_)) && !self.is_local();
        is_by_range || self.regions().count() == 1
    }

    #[inline]
    pub fn space(&self, region: u16) -> SpaceId {
        SpaceId { storage: self.placement.storage, region, space: self.placement.space }
    }

    pub fn spaces(&self) -> impl Iterator<Item = SpaceId> {
        (0..self.regions().count()).map(|region| self.space(region))
    }

    /// The space of a whole key. A local index's key does not tell, if there are several.
    #[inline]
    pub fn space_of(&self, key: &[u8]) -> Option<SpaceId> {
        let is_known = !self.is_local() || self.regions().count() == 1;
        is_known.then(|| self.space(self.regions().of_key(key)))
    }

    /// The regions that can hold keys of the spans, rising. To narrow a local index, ask its table's
    /// layout with spans of the table's key: the two number their regions alike.
    pub fn regions_for(&self, spans: &[Span]) -> Vec<u16> {
        let regions = self.regions();
        let mut found = Vec::new();
        for span in spans.iter().filter(|span| !span.is_empty()) {
            match regions {
                Regions::Split(starts) if !self.is_local() => {
                    let last = starts.partition_point(|start| !span.ends_before(start));
                    found.extend(regions.of_key(&span.start)..=last as u16);
                }
                Regions::Salted(_) if !self.is_local() && self.holds_one_key(span) => {
                    found.push(regions.of_key(&span.start));
                }
                _ => return (0..regions.count()).collect(),
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    fn holds_one_key(&self, span: &Span) -> bool {
        let mut rest = &span.start[..];
        for key in &self.key {
            match key.part.length(rest) {
                Ok(length) if length <= rest.len() && !key.part.is_null(rest) => {
                    rest = &rest[length..];
                }
                _ => return false,
            }
        }
        let past_key = Span::after_prefix(&span.start);
        rest.is_empty() && past_key.is_none_or(|past| span.ends_before(&past))
    }
}

impl Table {
    /// The most regions that SPLIT ON may make.
    pub const MAX_REGIONS: usize = 4096;

    /// Cuts the table at these points, in any order. Each has values, of the columns' own types
    /// and not NULL, for the first columns of the key. Stored rows need a rewrite.
    pub fn split_on(&mut self, points: &[Vec<Value>]) -> Result<()> {
        if points.len() >= Self::MAX_REGIONS {
            let message = format!("tables can have at most {} regions", Self::MAX_REGIONS);
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let layout = Layout::for_rows(self);
        let mut starts: Vec<_> = points.iter().map(|point| layout.key_prefix(point)).collect();
        starts.sort_unstable();
        starts.dedup();
        self.regions = if starts.is_empty() { Regions::Single } else { Regions::Split(starts) };
        Ok(())
    }

    /// The points at which it is cut, in key order.
    pub fn split_points(&self) -> Result<Vec<Vec<Value>>> {
        let Regions::Split(starts) = &self.regions else { return Ok(Vec::new()) };
        let layout = Layout::for_rows(self);
        let decode = |start: &Vec<u8>| {
            let mut rest = &start[..];
            let parts = layout.key.iter();
            parts.map_while(|key| (!rest.is_empty()).then(|| key.part.decode(&mut rest))).collect()
        };
        starts.iter().map(decode).collect()
    }
}
