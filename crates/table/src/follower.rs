//! The catalog of a store that another process writes.
//!
//! Snapshots there advance unasked, so each new one is asked when its catalog last changed, and the
//! catalog is read again if that is news. The catalog that is kept never goes back in time.

use std::sync::Arc;

use arc_swap::ArcSwap;
use bennu_kv::{Snapshot, Store, Version};
use bennu_types::{Result, SqlError, SqlState};

use crate::{
    Catalog,
    catalog::stored::{self, Head},
};

pub(crate) struct Follower(ArcSwap<Followed>);

struct Followed {
    catalog: Catalog,
    /// Of the commit that made the catalog.
    made: Version,
    /// Of the newest snapshot that is known to hold it.
    checked: Version,
}

impl Follower {
    pub async fn open(store: &dyn Store) -> Result<Self> {
        Ok(Self(ArcSwap::from_pointee(Followed::at(store, &store.snapshot(), None).await?)))
    }

    /// The newest that any snapshot has been found to hold.
    pub fn catalog(&self) -> Catalog {
        self.0.load().catalog.clone()
    }

    /// The newest snapshot, and the catalog that it holds.
    pub async fn newest(&self, store: &dyn Store) -> Result<(Snapshot, Catalog)> {
        // In this order, so that the snapshot is not the older of the two.
        let known = self.0.load_full();
        let snapshot = store.snapshot();
        if snapshot.version() == known.checked {
            return Ok((snapshot, known.catalog.clone()));
        }
        let found = Arc::new(Followed::at(store, &snapshot, Some(&known)).await?);
        // Statements that read the same catalog at once keep one copy, and so share their plans.
        let before = self.0.rcu(|now| match now {
            _ if now.checked >= found.checked => now.clone(),
            _ if now.made == found.made => {
                Arc::new(Followed { catalog: now.catalog.clone(), ..*found })
            }
            _ => found.clone(),
        });
        let kept = if before.made == found.made { &before } else { &found };
        Ok((snapshot, kept.catalog.clone()))
    }
}

impl Followed {
    async fn at(store: &dyn Store, snapshot: &Snapshot, known: Option<&Self>) -> Result<Self> {
        let reader = store.reader(snapshot);
        let Some((_, made)) = Head::read_with_version(&*reader).await? else {
            let message = "the store holds no database yet, and a read-only server cannot make one";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Start a writer on it first."));
        };
        let catalog = match known.filter(|known| known.made == made) {
            Some(known) => known.catalog.clone(),
            None => stored::read_catalog(&*reader).await?,
        };
        Ok(Self { catalog, made, checked: snapshot.version() })
    }
}
