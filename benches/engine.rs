//! The engine alone, on two million orders with three indexes: one thread, and a warm cache.

use std::{hint::black_box, sync::Arc};

use bennu_engine::{Engine, Options};
use bennu_kv::{
    ColumnId, Direction, Filter, Projection, Reader, Result, RowBuffer, RowBuilder, RowRef, Scan,
    SpaceId, Span, StorageId, Store,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures::executor::block_on;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

fn load(engine: &Engine) -> Result<()> {
    let mut draft = engine.draft();
    for first in (0..ROWS).step_by(ROWS_PER_LOAD as usize) {
        let mut buffers: [RowBuffer; 4] = Default::default();
        for id in first..first + ROWS_PER_LOAD {
            make_order(id, |space, key, row| buffers[space].push(key, Some(row), id));
        }
        for (number, mut buffer) in buffers.into_iter().enumerate() {
            buffer.sort();
            block_on(draft.load(space(number), buffer))?;
        }
    }
    block_on(draft.commit())?;
    block_on(engine.compact(&STORAGES))
}

fn update_a_tenth(engine: &Engine) -> Result<()> {
    for _ in 0..ROWS / 10 / 1000 {
        let (mut draft, mut outcomes) = (engine.draft(), Vec::new());
        for _ in 0..1000 {
            let id = fastrand::u64(..ROWS);
            make_order(id, |number, key, row| {
                outcomes.push(draft.write(space(number), key, Some(row)))
            });
        }
        outcomes.into_iter().collect::<Result<()>>()?;
        block_on(draft.commit())?;
    }
    Ok(())
}

fn drain(
    reader: &dyn Reader,
    number: usize,
    span: Span,
    projection: &Arc<Projection>,
    filter: Option<Filter>,
) {
    let (space, spans, projection) = (space(number), vec![span], projection.clone());
    let mut cursor = reader.scan(Scan {
        space,
        spans,
        projection,
        filter,
        direction: Direction::Forward,
        limit: None,
    });
    while let Some(batch) = block_on(cursor.next(8192)).unwrap() {
        black_box(batch);
    }
}

fn read(criterion: &mut Criterion, engine: &Engine, state: &str) {
    let reader = &*engine.reader(&engine.snapshot());
    let wanting = |columns: &[u32]| {
        Arc::new(Projection { keys: false, columns: columns.iter().copied().map(column).collect() })
    };
    let (covered, three) = (wanting(&[STATUS, AMOUNT]), wanting(&[STATUS, AMOUNT, QUANTITY]));
    let order = || bigint(fastrand::u64(..ROWS));
    let user = || Span::prefix([&[1][..], &bigint(fastrand::u64(..USERS))].concat());

    let mut group = criterion.benchmark_group(state);
    group.bench_function("get", |run| {
        run.iter(|| block_on(reader.get(space(0), &order())).unwrap())
    });
    group.bench_function("multi-get of 20", |run| {
        run.iter(|| {
            let keys: [_; 20] = std::array::from_fn(|_| order());
            block_on(reader.multi_get(space(0), &keys.each_ref().map(|key| &key[..]), &three, None))
                .unwrap()
        });
    });
    group.bench_function("20 index entries", |run| {
        run.iter(|| drain(reader, 1, user(), &covered, None))
    });
    group.bench_function("estimate", |run| run.iter(|| reader.estimate(space(1), &[user()])));

    let seven = Filter::Within(column(QUANTITY), vec![Span::only(7u32.to_be_bytes().into())]);
    let filter = Filter::And(vec![seven, Filter::present(column(NOTE))]);
    group.throughput(Throughput::Elements(ROWS)).sample_size(10);
    for (name, projection, filter) in
        [("filter scan", wanting(&[AMOUNT]), Some(filter)), ("three columns", three, None)]
    {
        group.bench_function(name, |run| {
            run.iter(|| drain(reader, 0, Span::all(), &projection, filter.clone()))
        });
    }
}

fn engine(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    // Without upkeep, each state lasts while it is measured.
    let engine =
        Engine::open(folder.path(), Options { background_upkeep: false, ..Options::default() })
            .unwrap();
    load(&engine).unwrap();
    read(criterion, &engine, "compacted");
    update_a_tenth(&engine).unwrap();
    read(criterion, &engine, "a tenth updated");
    block_on(engine.checkpoint()).unwrap();
    read(criterion, &engine, "a tenth updated and flushed");
}

criterion_group!(benches, engine);
criterion_main!(benches);
