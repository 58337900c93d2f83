//! Small stores whose rows are a number and a text, and ways to read them back.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bennu_engine::{Engine, Options, disk::SimulatedDisk};
use bennu_kv::{
    ColumnId, Direction, Draft, Projection, Reader, Result, Row, RowBuffer, RowBuilder, Scan,
    SpaceId, Span, StorageId, Store, Version,
};

pub const NUMBER: ColumnId = ColumnId { family: 0, qualifier: 0 };
pub const TEXT: ColumnId = ColumnId { family: 1, qualifier: 0 };

/// Each row's key and number.
pub type Rows = BTreeMap<u64, u64>;

pub fn effort() -> u64 {
    std::env::var("EFFORT").map_or(1, |effort| effort.parse().expect("a number"))
}

pub fn seeds(usual: u64) -> Range<u64> {
    0..usual * effort()
}

/// A store that does nothing unasked.
pub fn manual(memory_bytes: usize, block_rows: usize) -> Options {
    Options { memory_bytes, block_rows, background_upkeep: false }
}

pub fn open(disk: &SimulatedDisk, options: &Options) -> Result<Engine> {
    Engine::open_on(Arc::new(disk.clone()), options.clone())
}

pub fn space(storage: u64) -> SpaceId {
    SpaceId::rows(StorageId(storage))
}

pub fn row(number: u64) -> Row {
    let mut row = RowBuilder::default();
    row.push(NUMBER, &number.to_be_bytes());
    row.push(TEXT, format!("row {number}").as_bytes());
    row.finish()
}

pub fn number(bytes: Option<&[u8]>) -> u64 {
    u64::from_be_bytes(bytes.unwrap().try_into().unwrap())
}

pub fn span(keys: Range<u64>) -> Span {
    Span { start: keys.start.to_be_bytes().into(), end: Some(keys.end.to_be_bytes().into()) }
}

pub fn write(draft: &mut dyn Draft, storage: u64, key: u64, number: Option<u64>) {
    let row = number.map(row);
    draft.write(space(storage), &key.to_be_bytes(), row.as_ref().map(Row::as_ref)).unwrap();
}

pub async fn put(
    engine: &Engine,
    storage: u64,
    keys: impl IntoIterator<Item = u64>,
    number: Option<u64>,
) -> Result<Version> {
    let mut draft = engine.draft();
    keys.into_iter().for_each(|key| write(&mut *draft, storage, key, number));
    draft.commit().await
}

pub fn buffer(rows: impl IntoIterator<Item = (u64, u64)>) -> RowBuffer {
    let mut buffer = RowBuffer::default();
    for (key, number) in rows {
        buffer.push(&key.to_be_bytes(), Some(row(number).as_ref()), 0);
    }
    buffer
}

pub fn whole(storage: u64) -> Scan {
    Scan {
        space: space(storage),
        spans: vec![Span::all()],
        projection: Arc::new(Projection { keys: true, columns: vec![NUMBER, TEXT] }),
        filter: None,
        direction: Direction::Forward,
        limit: None,
    }
}

/// The rows, and how many were examined.
pub async fn run_scan(reader: &dyn Reader, scan: Scan) -> Result<(Rows, u64)> {
    let (mut cursor, mut rows) = (reader.scan(scan), Rows::new());
    while let Some(batch) = cursor.next(4096).await? {
        for index in 0..batch.rows {
            let value = number(batch.columns[0].get(index));
            assert_eq!(batch.columns[1].get(index), row(value).as_ref().get(TEXT));
            assert_eq!(rows.insert(number(batch.keys.get(index)), value), None);
        }
    }
    Ok((rows, cursor.examined()))
}

pub fn latest(engine: &Engine) -> Arc<dyn Reader> {
    engine.reader(&engine.snapshot())
}

pub async fn read(reader: &dyn Reader, storage: u64) -> Result<Rows> {
    Ok(run_scan(reader, whole(storage)).await?.0)
}

/// The names and sizes of the files with this ending.
pub fn files(disk: &SimulatedDisk, ending: &str) -> BTreeMap<String, usize> {
    let files = disk.files().into_iter().filter(|(name, _)| name.ends_with(ending));
    files.map(|(name, bytes)| (name, bytes.len())).collect()
}
