//! All that the catalog of one snapshot names, as the rows from which a store can be made again.
//!
//! A copy is what a crash at that moment would leave, without the spaces that were discarded, and with
//! the sequences at their exact positions.

use async_trait::async_trait;
use bennu_kv::{Export, RowBuffer, RowBuilder, SpaceId, StorageId, Version};
use bennu_types::Result;
use foldhash::HashMap;

use crate::{Catalog, Object, Oid, Position, Tables, catalog::stored::COUNTERS};

/// Lower storages and spaces are built in. The others bear the id of a table's or an index's storage.
const FIRST_DEFINED: u32 = 16384;

/// Which table or index each space belongs to.
pub struct Owners(HashMap<StorageId, Oid>);

impl Owners {
    pub fn of(catalog: &Catalog) -> Self {
        let mut owners = HashMap::default();
        for object in catalog.objects() {
            let Object::Table(table) = object else { continue };
            let indexes = table.indexes.iter().map(|index| (index.storage, index.oid));
            let all = indexes.chain([(table.storage, table.oid)]);
            owners.extend(all.map(|(storage, oid)| (StorageId(storage.0.into()), oid)));
        }
        Self(owners)
    }

    /// Whether it holds the catalog or the positions of sequences.
    pub fn is_built_in(space: SpaceId) -> bool {
        space.storage.0 < FIRST_DEFINED.into()
    }

    /// `None` for a space that is built in or discarded.
    pub fn get(&self, space: SpaceId) -> Option<Oid> {
        let owner = self.0.get(&space.storage)?;
        match space.space {
            ..FIRST_DEFINED => Some(*owner),
            local_index => self.0.get(&StorageId(local_index.into())).copied(),
        }
    }
}

impl Tables {
    /// At the newest commit. It takes no lock.
    pub async fn export(&self) -> Result<Box<dyn Export>> {
        let (snapshot, catalog) = self.newest().await?;
        // After the snapshot, so that no row of it holds a later value.
        let positions = match self.store().is_read_only() {
            true => HashMap::default(),
            false => self.sequences().positions(),
        };
        let owners = Owners::of(&catalog);
        let is_wanted = move |space| Owners::is_built_in(space) || owners.get(space).is_some();
        let stored = self.store().export(&snapshot, Box::new(is_wanted));
        Ok(Box::new(WithPositions { stored, positions }))
    }
}

/// Gives back the values that sequences have reserved, as a clean stop does.
struct WithPositions {
    stored: Box<dyn Export>,
    positions: HashMap<Oid, Position>,
}

#[async_trait]
impl Export for WithPositions {
    fn version(&self) -> Version {
        self.stored.version()
    }

    async fn next(&mut self) -> bennu_kv::Result<Option<(SpaceId, RowBuffer)>> {
        let stored = match self.stored.next().await? {
            Some((COUNTERS, stored)) => stored,
            other => return Ok(other),
        };
        let mut rows = RowBuffer::default();
        for index in 0..stored.len() {
            let (key, row) = (stored.key(index), stored.row(index));
            let id = key.try_into().ok().map(|id| Oid(u32::from_be_bytes(id)));
            let exact = id.and_then(|id| serde_json::to_vec(self.positions.get(&id)?).ok());
            let mut changed = RowBuilder::default();
            let cells = row.into_iter().flat_map(|row| row.cells());
            cells.for_each(|(column, value)| {
                changed.push(column, exact.as_deref().unwrap_or(value))
            });
            rows.push(key, Some(changed.row()), stored.tag(index));
        }
        Ok(Some((COUNTERS, rows)))
    }
}
