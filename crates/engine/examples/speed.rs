//! Measures the engine alone, on two million orders with three indexes:
//! `cargo run --release -p bennu-engine --example speed`.
//!
//! A read's figure is the best of many short rounds on one thread, with a warm cache.

use std::{error::Error, hint::black_box, path::Path, sync::Arc, time::Instant};

use bennu_engine::{Engine, Options};
use bennu_kv::{
    ColumnId, Direction, Filter, Projection, Reader, RowBuffer, RowBuilder, RowRef, Scan, SpaceId,
    Span, StorageId, Store,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const ROWS: u64 = 2_000_000;
const USERS: u64 = ROWS / 20;
const ROWS_PER_LOAD: u64 = 250_000;
const STORAGES: [StorageId; 4] = [StorageId(0), StorageId(1), StorageId(2), StorageId(3)];
const STATUS: u32 = 2;
const AMOUNT: u32 = 3;
const QUANTITY: u32 = 4;
const NOTE: u32 = 6;

fn space(number: usize) -> SpaceId {
    SpaceId::rows(STORAGES[number])
}

fn column(qualifier: u32) -> ColumnId {
    ColumnId { family: 0, qualifier }
}

fn bigint(value: u64) -> [u8; 8] {
    (value ^ 1 << 63).to_be_bytes()
}

/// Hands an order's row and its three index entries to `write`.
fn make_order(id: u64, mut write: impl FnMut(usize, &[u8], RowRef<'_>)) {
    let statuses = ["new", "paid", "shipped", "delivered", "returned"];
    let (key, user) = (bigint(id), fastrand::u64(..USERS));
    let phone = (13_000_000_000 + user * 7919).to_string();
    let (phone, status) = (phone.as_bytes(), statuses[fastrand::usize(..5)].as_bytes());
    let (amount, quantity) = (bigint(fastrand::u64(100..500_000)), fastrand::u32(1..=20));
    let created = (757_382_400 + id * 15 + fastrand::u64(..15)) * 1_000_000;
    let mut row = RowBuilder::default();
    let cells = [&bigint(user), phone, status, &amount, &quantity.to_be_bytes(), &bigint(created)];
    cells.into_iter().zip(0..).for_each(|(cell, number)| row.push(column(number), cell));
    if fastrand::u8(..5) == 0 {
        row.push(column(NOTE), format!("gift wrap {:x}", fastrand::u64(..1 << 48)).as_bytes());
    }
    write(0, &key, row.row());
    row.clear();
    write(2, &[&[1], phone, &[0, 1], &key].concat(), row.row());
    write(3, &[&[1], status, &[0, 1, 1], &bigint(!created), &key].concat(), row.row());
    row.push(column(STATUS), status);
    row.push(column(AMOUNT), &amount);
    write(1, &[&[1][..], &bigint(user), &key].concat(), row.row());
}

async fn load(engine: &Engine) -> Outcome {
    let mut buffers = Vec::new();
    for first in (0..ROWS).step_by(ROWS_PER_LOAD as usize) {
        let mut four: [RowBuffer; 4] = Default::default();
        for id in first..first + ROWS_PER_LOAD {
            make_order(id, |space, key, row| four[space].push(key, Some(row), id));
        }
        buffers.extend(four.into_iter().enumerate());
    }
    let rate = |start: Instant| ROWS as f64 / start.elapsed().as_secs_f64() / 1e6;
    let start = Instant::now();
    buffers.iter_mut().for_each(|(_, buffer)| buffer.sort());
    println!("sort, with indexes {:.1} M rows/s", rate(start));
    let (start, mut draft) = (Instant::now(), engine.draft());
    for (number, buffer) in buffers {
        draft.load(space(number), buffer).await?;
    }
    draft.commit().await?;
    println!("load, with indexes {:.1} M rows/s", rate(start));
    let start = Instant::now();
    engine.compact(&STORAGES).await?;
    println!("compact, with indexes {:.1} M rows/s", rate(start));
    Ok(())
}

/// Microseconds for one call.
async fn best(calls: u32, rounds: u32, mut call: impl AsyncFnMut() -> Outcome) -> Outcome<f64> {
    let mut best = f64::MAX;
    for _ in 0..rounds {
        let start = Instant::now();
        for _ in 0..calls {
            call().await?;
        }
        best = best.min(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls));
    }
    Ok(best)
}

async fn drain(reader: &dyn Reader, scan: Scan) -> Outcome {
    let mut cursor = reader.scan(scan);
    while let Some(batch) = cursor.next(8192).await? {
        black_box(batch);
    }
    Ok(())
}

async fn read(reader: &dyn Reader, state: &str) -> Outcome {
    let wanting = |columns: &[u32]| {
        Arc::new(Projection { keys: false, columns: columns.iter().copied().map(column).collect() })
    };
    let scan = |number, span, projection: &Arc<Projection>, filter| Scan {
        space: space(number),
        spans: vec![span],
        projection: projection.clone(),
        filter,
        direction: Direction::Forward,
        limit: None,
    };
    let (covered, three) = (wanting(&[STATUS, AMOUNT]), wanting(&[STATUS, AMOUNT, QUANTITY]));
    let order = || bigint(fastrand::u64(..ROWS));
    let user = || Span::prefix([&[1][..], &bigint(fastrand::u64(..USERS))].concat());
    println!("{state}:");

    let get = async || {
        black_box(reader.get(space(0), &order()).await?);
        Ok(())
    };
    println!("  get {:.2} us", best(500, 200, get).await?);
    let lookups = async || {
        let keys: [_; 20] = std::array::from_fn(|_| order());
        let keys = keys.each_ref().map(|key| &key[..]);
        black_box(reader.multi_get(space(0), &keys, &three, None).await?);
        Ok(())
    };
    println!("  multi-get of 20 {:.2} us", best(50, 200, lookups).await?);
    let range = async || drain(reader, scan(1, user(), &covered, None)).await;
    println!("  20 index entries {:.2} us", best(300, 200, range).await?);
    let estimate = async || {
        black_box(reader.estimate(space(1), &[user()]));
        Ok(())
    };
    println!("  estimate {:.2} us", best(500, 100, estimate).await?);

    let seven = Filter::Within(column(QUANTITY), vec![Span::only(7u32.to_be_bytes().into())]);
    let filter = Filter::And(vec![seven, Filter::present(column(NOTE))]);
    let scans = [("filter scan", wanting(&[AMOUNT]), Some(filter)), ("three columns", three, None)];
    for (name, projection, filter) in scans {
        let all = async || drain(reader, scan(0, Span::all(), &projection, filter.clone())).await;
        println!("  {name} {:.0} M rows/s", ROWS as f64 / best(1, 12, all).await?);
    }
    Ok(())
}

fn megabytes(dir: &Path) -> Outcome<f64> {
    let sizes = std::fs::read_dir(dir)?.map(|entry| Ok(entry?.metadata()?.len() as f64 / 1e6));
    sizes.sum()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let dir = tempfile::tempdir()?;
    // Without upkeep, each state lasts while it is measured.
    let options = Options { background_upkeep: false, ..Options::default() };
    let mut engine = Engine::open(dir.path(), options.clone())?;
    load(&engine).await?;
    println!("on disk {:.0} MB", megabytes(dir.path())?);
    read(&*engine.reader(&engine.snapshot()), "compacted").await?;

    for _ in 0..ROWS / 10 / 1000 {
        let mut draft = engine.draft();
        let mut outcome = Ok(());
        for _ in 0..1000 {
            make_order(fastrand::u64(..ROWS), |number, key, row| {
                if number < 2 && outcome.is_ok() {
                    outcome = draft.write(space(number), key, Some(row));
                }
            });
        }
        outcome?;
        draft.commit().await?;
    }
    drop(engine);
    let start = Instant::now();
    engine = Engine::open(dir.path(), options)?;
    println!("replay of the log {:.2} s", start.elapsed().as_secs_f64());
    read(&*engine.reader(&engine.snapshot()), "a tenth updated, in memtables").await?;
    engine.checkpoint().await?;
    read(&*engine.reader(&engine.snapshot()), "a tenth updated, flushed").await
}
