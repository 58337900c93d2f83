//! The cache of where regions are.
//!
//! A stale entry costs a retry and never a wrong answer: a request names its region, a region's
//! bounds never change, and a server refuses a region that it does not have.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, RwLock};

use crate::{
    Client, TableName,
    failure::{Failure, Remedy, Tried},
    messages::{RegionInfo, RegionSpecifier},
    retry::Budget,
};

const BY_NAME: i32 = 1;
const BY_HASH: i32 = 2;
const META_NAME: &[u8] = b"hbase:meta,,1";
/// Puts a call in the queue that servers keep for system tables.
const META_PRIORITY: u32 = 200;
/// How long a miss waits for another's lookup, whose caller may have stopped polling it.
const LOOKUP_PATIENCE: Duration = Duration::from_millis(250);

/// Which region of a table is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Holding(&'a [u8]),
    /// That of the keys just below this one, which is not empty.
    Before(&'a [u8]),
    Last,
}

#[derive(Debug)]
pub struct Location {
    pub specifier: RegionSpecifier,
    pub info: RegionInfo,
    pub server: String,
    pub priority: u32,
}

impl Location {
    pub fn new(name: &[u8], info: RegionInfo, server: String) -> Self {
        let specifier = RegionSpecifier { kind: BY_NAME, value: name.into() };
        Self { specifier, info, server, priority: 0 }
    }

    pub fn of_meta(server: String) -> Self {
        Self { priority: META_PRIORITY, ..Self::new(META_NAME, RegionInfo::default(), server) }
    }

    /// The master knows a region by the hash that ends its name. Region servers take any specifier
    /// for a whole name, whatever its kind.
    pub fn hash(&self) -> RegionSpecifier {
        match self.specifier.value.last_chunk::<34>() {
            Some([b'.', hash @ .., b'.']) => RegionSpecifier { kind: BY_HASH, value: hash.into() },
            _ => self.specifier.clone(),
        }
    }

    pub fn is(&self, target: Target<'_>) -> bool {
        let (start, end) = (&self.info.start[..], &self.info.end[..]);
        match target {
            Target::Holding(key) => start <= key && (end.is_empty() || key < end),
            Target::Before(key) => start < key && (end.is_empty() || key <= end),
            Target::Last => end.is_empty(),
        }
    }
}

/// By start key. They do not overlap.
type Regions = BTreeMap<Vec<u8>, Arc<Location>>;

#[derive(Default)]
pub struct Locations {
    pub meta: Mutex<Option<Arc<Location>>>,
    tables: RwLock<HashMap<TableName, Regions>>,
    /// Held during a lookup, so that the calls which miss together ask once.
    turn: tokio::sync::Mutex<()>,
}

impl Locations {
    pub fn cached(&self, table: &TableName, target: Target<'_>) -> Option<Arc<Location>> {
        let upper = match target {
            Target::Holding(key) => Included(key),
            Target::Before(key) => Excluded(key),
            Target::Last => Unbounded,
        };
        let tables = self.tables.read();
        let (_, location) = tables.get(table)?.range::<[u8], _>((Unbounded, upper)).next_back()?;
        location.is(target).then(|| location.clone())
    }

    fn insert(&self, table: &TableName, location: Arc<Location>) {
        let mut tables = self.tables.write();
        let regions = tables.entry(table.clone()).or_default();
        let start = &location.info.start;
        regions.retain(|other_start, other| {
            !location.is(Target::Holding(other_start)) && !other.is(Target::Holding(start))
        });
        regions.insert(start.clone(), location);
    }

    /// Forgets a location if the failure casts doubt on it, unless a newer has taken its place.
    pub fn report(&self, table: &TableName, location: &Arc<Location>, failure: &Failure) {
        if failure.remedy() == Remedy::Relocate
            && let Some(regions) = self.tables.write().get_mut(table)
            && regions.get(&location.info.start).is_some_and(|held| Arc::ptr_eq(held, location))
        {
            regions.remove(&location.info.start);
        }
    }

    pub fn forget_namespace(&self, namespace: &str) {
        self.tables.write().retain(|table, _| table.namespace() != namespace);
    }
}

impl Client {
    pub(crate) async fn locate(
        &self,
        table: &TableName,
        target: Target<'_>,
        budget: &Budget<'_>,
    ) -> Tried<Arc<Location>> {
        match self.shared.locations.cached(table, target) {
            Some(location) => Ok(location),
            // Boxed, or every call's future would be as large as this rare path.
            None => Box::pin(self.locate_anew(table, target, budget)).await,
        }
    }

    async fn locate_anew(
        &self,
        table: &TableName,
        target: Target<'_>,
        budget: &Budget<'_>,
    ) -> Tried<Arc<Location>> {
        let locations = &self.shared.locations;
        let _turn = tokio::select! {
            biased;
            turn = locations.turn.lock() => Some(turn),
            () = self.shared.transport.sleep(LOOKUP_PATIENCE) => None,
        };
        if let Some(location) = locations.cached(table, target) {
            return Ok(location);
        }
        let location = self.look_up(table, target, budget).await.map_err(|failure| {
            // Whatever befell the lookup, the request that waits for it has not been sent.
            if failure.remedy() == Remedy::GiveUp || matches!(failure, Failure::Unsent(_)) {
                return failure;
            }
            Failure::Unsent(format!("cannot read hbase:meta: {failure}"))
        })?;
        self.shared.registry.remember(&location.server);
        let location = Arc::new(location);
        locations.insert(table, location.clone());
        Ok(location)
    }
}
