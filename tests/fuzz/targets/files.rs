//! The embedded store's files, with checksums that match whatever they hold. Each four bytes of the
//! input change one byte of a small store. Opening, reading and compacting it may give wrong rows,
//! which only a checksum could tell, but must end, and fail only by blaming the files.

#![no_main]

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::{Arc, LazyLock};

use bennu_engine::disk::SimulatedDisk;
use bennu_engine::{Engine, Options};
use bennu_kv::{
    ColumnId, Direction, Error, Filter, Projection, Result, Row, RowBuffer, RowBuilder, Scan,
    SpaceId, Span, StorageId, Store,
};
use tokio::runtime::{Builder, Runtime};

/// Several times the rows of the store, in any one answer.
const MOST_BATCHES: usize = 1000;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
static FILES: LazyLock<BTreeMap<String, Vec<u8>>> =
    LazyLock::new(|| RUNTIME.block_on(sound_store()).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut files: Vec<_> = FILES.clone().into_iter().collect();
    for &[file, low, high, byte] in input.as_chunks().0 {
        let (_, bytes) = &mut files[usize::from(file) % FILES.len()];
        let offset = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[offset] = byte;
    }
    let disk = SimulatedDisk::new(0);
    files.into_iter().for_each(|(name, bytes)| disk.set_file(&name, bytes));
    match RUNTIME.block_on(use_store(&disk)) {
        Ok(()) => {}
        Err(Error::Damaged { .. } | Error::UnknownFormat { .. }) if input.len() >= 4 => {}
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => {}
        Err(error) => panic!("{error:?}"),
    }
});

fn open(disk: &SimulatedDisk) -> Result<Engine> {
    let options = Options { memory_bytes: 1 << 20, block_rows: 16, background_upkeep: false };
    Engine::open_on(Arc::new(disk.clone()), options)
}

fn space(storage: u64) -> SpaceId {
    SpaceId::rows(StorageId(storage))
}

fn column(qualifier: u32) -> ColumnId {
    ColumnId { family: 0, qualifier }
}

/// Its columns invite each encoding: numbers, few values, long repetitive strings, and gaps.
fn row(key: u64) -> Row {
    let mut row = RowBuilder::default();
    row.push(column(0), &(key * key).to_be_bytes());
    row.push(column(1), ["red", "green", "blue"][key as usize % 3].as_bytes());
    row.push(column(2), format!("{key} {}", "and again ".repeat(key as usize % 5)).as_bytes());
    if key.is_multiple_of(4) {
        row.push(column(3), b"constant");
    }
    row.finish()
}

/// Runs with tombstones, and a log with writes and with a link to a loaded run.
async fn sound_store() -> Result<BTreeMap<String, Vec<u8>>> {
    // The salt of the log is random, and an input must mean the same in every process.
    fastrand::seed(1);
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk)?;
    for (round, keys) in [0..24u64, 20..28, 2..8].into_iter().enumerate() {
        let mut draft = engine.draft();
        for key in keys {
            let row = (round == 0 || key.is_multiple_of(2)).then(|| row(key));
            draft.write(space(1), &key.to_be_bytes(), row.as_ref().map(Row::as_ref))?;
        }
        draft.commit().await?;
        if round < 2 {
            engine.checkpoint().await?;
        }
    }
    let (mut draft, mut rows) = (engine.draft(), RowBuffer::default());
    (0..60)
        .for_each(|key| rows.push(format!("key {key:02}").as_bytes(), Some(row(key).as_ref()), 0));
    draft.load(space(2), rows).await?;
    draft.commit().await?;
    drop(engine);
    let mut files = disk.files();
    // The zeros that a log is written ahead with would draw most of the changes.
    for (_, log) in files.iter_mut().filter(|(name, _)| name.ends_with(".log")) {
        log.truncate(log.iter().rposition(|&byte| byte != 0).unwrap_or(0) + 32);
    }
    files.retain(|_, bytes| !bytes.is_empty());
    Ok(files)
}

async fn use_store(disk: &SimulatedDisk) -> Result<()> {
    let engine = open(disk)?;
    read_store(&engine).await?;
    engine.compact(&[StorageId(1), StorageId(2)]).await?;
    read_store(&engine).await?;
    engine.close().await
}

async fn read_store(engine: &Engine) -> Result<()> {
    let reader = engine.reader(&engine.snapshot());
    let span = |start: &[u8], end: &[u8]| Span { start: start.into(), end: Some(end.into()) };
    let numbers = vec![span(&3u64.to_be_bytes(), &22u64.to_be_bytes())];
    let keys = [numbers.clone(), vec![span(b"key 1", b"key 4")]].concat();
    let colours = vec![span(b"green", b"h")];
    let projection = Arc::new(Projection { keys: true, columns: (0..4).map(column).collect() });
    for space in [space(1), space(2)] {
        reader.estimate(space, &keys);
        reader.split_points(space, &Span::all(), 4);
        for key in [&4u64.to_be_bytes()[..], &21u64.to_be_bytes(), b"key 33"] {
            reader.get(space, key).await?;
        }
        let scans = [
            (vec![Span::all()], None, Direction::Forward),
            (keys.clone(), Some(Filter::Within(column(0), numbers.clone())), Direction::Reverse),
            (keys.clone(), Some(Filter::Within(column(1), colours.clone())), Direction::Forward),
        ];
        for (spans, filter, direction) in scans {
            let projection = projection.clone();
            let mut cursor =
                reader.scan(Scan { space, spans, projection, filter, direction, limit: None });
            let mut batches = 0;
            while let Some(batch) = cursor.next(64).await? {
                batches += 1;
                assert!(batches < MOST_BATCHES, "the scan does not end");
                for row in 0..batch.rows {
                    assert!(batch.keys.get(row).is_some());
                    batch.columns.iter().for_each(|cells| _ = cells.get(row));
                }
            }
        }
    }
    Ok(())
}
