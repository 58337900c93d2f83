//! What reads promise beyond their rows: how little they touch, and how well they estimate.

use bennu_engine::{Engine, disk::SimulatedDisk};
use bennu_kv::{Direction, Error, Filter, MAX_KEY_BYTES, RowBuilder, RowRef, Scan, Span, Store};

use crate::support::*;

const ROWS: u64 = 20_000;

/// Each row's number is its key.
async fn loaded(disk: &SimulatedDisk) -> Engine {
    let engine = open(disk, &manual(1 << 30, 256)).unwrap();
    let mut draft = engine.draft();
    draft.load(space(1), buffer((0..ROWS).map(|key| (key, key)))).await.unwrap();
    draft.commit().await.unwrap();
    engine
}

#[tokio::test]
async fn a_filter_skips_blocks_and_still_sees_newer_rows() {
    let engine = loaded(&SimulatedDisk::new(0)).await;
    put(&engine, 1, [1001], Some(5)).await.unwrap();
    put(&engine, 1, [9000], Some(1002)).await.unwrap();
    let scan = Scan { filter: Some(Filter::Within(NUMBER, vec![span(1000..1003)])), ..whole(1) };
    for _ in 0..2 {
        let (rows, examined) = run_scan(&*latest(&engine), scan.clone()).await.unwrap();
        assert_eq!(rows, Rows::from([(1000, 1000), (1002, 1002), (9000, 1002)]));
        assert_eq!(examined, 257, "one block and one newer row");
        engine.checkpoint().await.unwrap();
    }
}

#[tokio::test]
async fn a_read_touches_only_the_chunks_that_it_needs_and_only_once() {
    let disk = SimulatedDisk::new(0);
    let reader = latest(&loaded(&disk).await);
    let mut scan = Scan { spans: vec![span(300..320)], ..whole(1) };
    std::sync::Arc::make_mut(&mut scan.projection).columns = vec![NUMBER];
    for expected_reads in [4, 0] {
        let before = disk.operations();
        let batch = reader.scan(scan.clone()).next(100).await.unwrap().unwrap();
        assert_eq!(batch.rows, 20);
        assert_eq!(disk.operations() - before, expected_reads, "index, header, keys, one column");
    }
}

#[tokio::test]
async fn a_limit_stops_the_scan_at_either_end() {
    let engine = loaded(&SimulatedDisk::new(0)).await;
    put(&engine, 1, [0, ROWS - 1], None).await.unwrap();
    for (direction, key) in [(Direction::Forward, 1), (Direction::Reverse, ROWS - 2)] {
        let scan = Scan { direction, limit: Some(1), ..whole(1) };
        assert_eq!(run_scan(&*latest(&engine), scan).await.unwrap(), (Rows::from([(key, key)]), 1));
    }
}

#[tokio::test]
async fn estimates_and_split_points_are_close() {
    let engine = loaded(&SimulatedDisk::new(0)).await;
    put(&engine, 2, 0..ROWS, Some(0)).await.unwrap();
    let reader = latest(&engine);
    for (storage, tolerance) in [(1, 0.05), (2, 0.4)] {
        let estimate = |spans: &[Span]| reader.estimate(space(storage), spans);
        assert_eq!(estimate(&[Span::all()]), ROWS);
        assert_eq!(estimate(&[span(250..270), span(900..901), span(ROWS..ROWS + 9)]), 21);
        let is_close =
            |found: u64, exact: u64| found.abs_diff(exact) as f64 <= exact as f64 * tolerance;
        for keys in [100..1100, 5000..17_000] {
            let found = estimate(&[span(keys.clone())]);
            assert!(is_close(found, keys.end - keys.start), "{found} in {keys:?}");
        }
        let points = reader.split_points(space(storage), &Span::all(), 4);
        assert_eq!(points.len(), 3);
        for (point, quarter) in points.iter().zip(1..) {
            assert!(is_close(number(Some(point)), ROWS / 4 * quarter), "{points:?}");
        }
    }
}

#[tokio::test]
async fn the_longest_keys_and_large_rows_come_back_whole() {
    let (disk, options) = (SimulatedDisk::new(0), manual(1 << 30, 1024));
    let engine = open(&disk, &options).unwrap();
    let key = |last: u8| [vec![9; MAX_KEY_BYTES - 1], vec![last]].concat();
    let mut row = RowBuilder::default();
    row.push(TEXT, &vec![1; 300_000]);
    let mut draft = engine.draft();
    let refused = draft.write(space(1), &[0; MAX_KEY_BYTES + 1], Some(RowRef::default()));
    assert!(matches!(refused, Err(Error::TooLarge { what: "key", .. })));
    (0..3).for_each(|last| draft.write(space(1), &key(last), Some(row.row())).unwrap());
    draft.commit().await.unwrap();
    engine.close().await.unwrap();

    let reader = latest(&open(&disk, &options).unwrap());
    assert_eq!(reader.get(space(1), &key(1)).await.unwrap().unwrap().row, row.finish());
    assert_eq!(reader.get(space(1), &key(3)).await.unwrap(), None);
}
