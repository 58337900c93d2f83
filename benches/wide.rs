//! A write to, and a page of ten columns from, a row of a thousand cells and one of a million.

use bennu::{Connection, Database, Filter, Get, Options, Put};
use criterion::{Criterion, criterion_group, criterion_main};

const CELLS_PER_PUT: usize = 1000;
const PAGE_COLUMNS: usize = 10;

fn qualifier(place: usize) -> String {
    format!("c{place:07}")
}

fn load(connection: &mut Connection, key: &str, width: usize) {
    for first in (0..width).step_by(CELLS_PER_PUT) {
        let cell = |put: Put, place| put.cell("0", &qualifier(place), place as i64);
        let put = (first..first + CELLS_PER_PUT).fold(Put::new(key), cell);
        connection.put("wide", put).unwrap();
    }
}

fn wide(criterion: &mut Criterion) {
    let database = Database::temporary(Options::default()).unwrap();
    let mut connection = database.connect().unwrap();
    connection.execute("CREATE TABLE wide (k text PRIMARY KEY)", &[]).unwrap();
    // A run that only tests the benchmark need not wait for a million cells.
    let has = |flag| std::env::args().any(|argument| argument == flag);
    let widest = if has("--bench") && !has("--test") && !has("--list") { 1_000_000 } else { 2000 };
    let widths = [1000, widest];
    for width in widths {
        load(&mut connection, &width.to_string(), width);
    }
    for width in widths {
        let (key, mut rng) = (width.to_string(), fastrand::Rng::with_seed(0));
        let mut group = criterion.benchmark_group(format!("row of {width} cells"));
        group.bench_function("page of ten", |run| {
            run.iter(|| {
                let first = qualifier(rng.usize(..width - PAGE_COLUMNS)).into_bytes();
                let page = Filter::column_pagination(PAGE_COLUMNS as u64, 0);
                let get =
                    Get::new(&key).family("0").filter(Filter::column_range(first..).and(page));
                let row = connection.get("wide", get).unwrap().unwrap();
                assert_eq!(row.cells().len(), PAGE_COLUMNS);
            });
        });
        let mut put = || Put::new(&key).cell("0", &qualifier(rng.usize(..width)), 0i64);
        group.bench_function("write", |run| run.iter(|| connection.put("wide", put()).unwrap()));
        // A commit's wait for the disk is the same for any row, and hides the rest.
        group.bench_function("write and roll back", |run| {
            run.iter(|| {
                connection.execute("BEGIN", &[]).unwrap();
                connection.put("wide", put()).unwrap();
                connection.execute("ROLLBACK", &[]).unwrap();
            });
        });
    }
}

criterion_group!(benches, wide);
criterion_main!(benches);
