//! The catalog as rows of the store: one for each object, keyed by its id, and a head row.
//!
//! Each row is one cell of JSON. Every commit that changes the catalog rewrites the head, so a
//! snapshot can be asked which catalog it belongs to.

use std::sync::Arc;

use bennu_kv::{
    ColumnId, Direction, Draft, Projection, Reader, RowBuilder, Scan, SpaceId, Span, StorageId,
    Version,
};
use bennu_types::{Result, SqlError, SqlState};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Catalog, Object, Oid, ROOT};
use crate::{error::FromStore, scan::BATCH_ROWS};

const CATALOG: SpaceId = SpaceId { storage: StorageId(1), region: 0, space: 0 };
/// The positions of sequences, which are written outside transactions.
pub(crate) const COUNTERS: SpaceId = SpaceId { storage: StorageId(2), region: 0, space: 0 };
const CELL: ColumnId = ColumnId { family: 0, qualifier: 0 };
const FORMAT: u32 = 1;
/// Lower ids belong to what is built in, as in PostgreSQL.
const FIRST_OID: u32 = 16384;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    format: u32,
    /// Counts the commits that changed the catalog.
    pub generation: u64,
    pub next_oid: u32,
}

impl Head {
    pub fn new(generation: u64, next_oid: u32) -> Self {
        Self { format: FORMAT, generation, next_oid }
    }

    /// What a new store is given.
    pub fn first() -> Self {
        Self::new(0, FIRST_OID)
    }

    /// `None` in a new store.
    pub async fn read(reader: &dyn Reader) -> Result<Option<Self>> {
        Ok(Self::read_with_version(reader).await?.map(|(head, _)| head))
    }

    /// With the version of the last commit that changed the catalog.
    pub async fn read_with_version(reader: &dyn Reader) -> Result<Option<(Self, Version)>> {
        let stored = reader.get(CATALOG, &ROOT.0.to_be_bytes()).await.or_sql()?;
        let Some(stored) = stored else { return Ok(None) };
        // The rest of a newer head may have another shape.
        #[derive(Deserialize)]
        struct Numbered {
            format: u32,
        }
        let cell = stored.row.as_ref().get(CELL);
        let Numbered { format: found } = parse(cell)?;
        if found != FORMAT {
            return Err(damaged(format_args!(
                "its format is {found}, and this build reads {FORMAT}"
            )));
        }
        Ok(Some((parse(cell)?, stored.version)))
    }

    pub fn write(self, draft: &mut dyn Draft) -> Result<()> {
        write(draft, CATALOG, ROOT, Some(&self))
    }
}

pub(crate) fn write_object(draft: &mut dyn Draft, oid: Oid, object: Option<&Object>) -> Result<()> {
    write(draft, CATALOG, oid, object)
}

pub(crate) async fn read_catalog(reader: &dyn Reader) -> Result<Catalog> {
    let objects = read_all::<Object>(reader, CATALOG).await?;
    Ok(objects.into_iter().fold(Catalog::default(), |catalog, (_, object)| catalog.with(object)))
}

pub(crate) fn write(
    draft: &mut dyn Draft,
    space: SpaceId,
    oid: Oid,
    content: Option<&impl Serialize>,
) -> Result<()> {
    let mut row = RowBuilder::default();
    if let Some(content) = content {
        row.push(CELL, &serde_json::to_vec(content).map_err(SqlError::internal)?);
    }
    draft.write(space, &oid.0.to_be_bytes(), content.map(|_| row.row())).or_sql()
}

pub(crate) async fn read<T: DeserializeOwned>(
    reader: &dyn Reader,
    space: SpaceId,
    oid: Oid,
) -> Result<Option<T>> {
    let stored = reader.get(space, &oid.0.to_be_bytes()).await.or_sql()?;
    stored.map(|stored| parse(stored.row.as_ref().get(CELL))).transpose()
}

/// Every row of a space but the head.
pub(crate) async fn read_all<T: DeserializeOwned>(
    reader: &dyn Reader,
    space: SpaceId,
) -> Result<Vec<(Oid, T)>> {
    let mut cursor = reader.scan(Scan {
        space,
        spans: vec![Span { start: Span::after(&ROOT.0.to_be_bytes()), end: None }],
        projection: Arc::new(Projection { keys: true, columns: vec![CELL] }),
        filter: None,
        direction: Direction::Forward,
        limit: None,
    });
    let mut rows = Vec::new();
    while let Some(batch) = cursor.next(BATCH_ROWS).await.or_sql()? {
        for (key, cell) in batch.keys.iter().zip(batch.columns[0].iter()) {
            let id = key.unwrap_or_default().try_into().map_err(damaged)?;
            rows.push((Oid(u32::from_be_bytes(id)), parse(cell)?));
        }
    }
    Ok(rows)
}

fn parse<T: DeserializeOwned>(cell: Option<&[u8]>) -> Result<T> {
    serde_json::from_slice(cell.unwrap_or_default()).map_err(damaged)
}

fn damaged(reason: impl std::fmt::Display) -> SqlError {
    SqlError::new(SqlState::DATA_CORRUPTED, format!("the catalog cannot be read: {reason}"))
}
