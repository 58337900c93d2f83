//! The conformance suite, with budgets so small that every path is taken, and what it leaves out.

use std::time::Duration;

use bennu_hbase::Options;
use bennu_kv::{MAX_KEY_BYTES, MAX_ROW_BYTES, RowBuilder, Span, conformance::Suite};

use crate::fixture::{COLUMN, Namespace, SPACE, now, seeds, write};

fn options(namespace: &Namespace, seed: u64) -> Options {
    let memory_bytes = [64 << 10, 4 << 20, 1 << 30][(seed % 3) as usize];
    Options { memory_bytes, purge_delay: Duration::ZERO, ..namespace.options() }
}

pub async fn agrees_with_the_model_across_writers(namespace: &Namespace) {
    let mut suites: Vec<_> = seeds(8).map(Suite::new).collect();
    for round in 0..3 {
        let store = namespace.open(options(namespace, round)).await.unwrap();
        for suite in &mut suites {
            suite.compare_all(&*store).await.unwrap();
            suite.run(&*store, 60).await.unwrap();
        }
        if round == 1 {
            store.close().await.unwrap();
        }
    }
    let (writer, reader) = (namespace.writer().await, namespace.reader().await);
    writer.checkpoint().await.unwrap();
    let last = writer.snapshot().version();
    let has_caught_up = async || reader.snapshot().version() == last;
    crate::fixture::eventually("the reader catches up", has_caught_up).await;
    for suite in &mut suites {
        suite.compare_all(&*reader).await.unwrap();
    }
}

pub async fn agrees_with_the_model_while_regions_change(namespace: &Namespace) {
    let (client, table) = (&namespace.client, namespace.table("data"));
    let store = namespace.open(options(namespace, 1)).await.unwrap();
    for seed in seeds(2).map(|seed| seed % 15 + 1) {
        let mut suite = Suite::new(seed + (fastrand::u64(1..1 << 20) << 4));
        suite.run(&*store, 100).await.unwrap();
        store.checkpoint().await.unwrap();
        client.compact(&table).await.unwrap();
        let page = client.scan(&table, Default::default(), true, 20, &Default::default()).await;
        let rows = page.unwrap().rows;
        let key = rows.key(rows.len() - 1);
        // A daughter of the last split may not be ready for another.
        client.split(&table, key).await.ok();
        suite.run(&*store, 100).await.unwrap();
        let (moved, ran) = futures::join!(client.move_region(&table, key), suite.run(&*store, 100));
        moved.unwrap();
        ran.unwrap();
        suite.compare_all(&*store).await.unwrap();
    }
    assert!(client.regions(&table).await.unwrap().len() > 1);
}

pub async fn the_largest_key_and_row_are_stored(namespace: &Namespace) {
    let (key, mut row) = (vec![0xff; MAX_KEY_BYTES], RowBuilder::default());
    row.push(COLUMN, &vec![7; MAX_ROW_BYTES - 5]);
    assert_eq!(row.row().bytes().len(), MAX_ROW_BYTES);
    let store = namespace.writer().await;
    let mut draft = store.draft();
    draft.write(SPACE, &key, Some(row.row())).unwrap();
    assert!(draft.write(SPACE, &Span::after(&key), None).is_err());
    draft.commit().await.unwrap();
    store.checkpoint().await.unwrap();
    let reader = namespace.reader().await;
    assert!(now(&*reader).get(SPACE, &key).await.unwrap().unwrap().row == row.finish());
}

pub async fn estimates_follow_writes_and_outlive_the_writer(namespace: &Namespace) {
    let first = namespace.writer().await;
    write(&*first, SPACE, (0..40_000).map(|key| (key, Some(0)))).await.unwrap();
    write(&*first, SPACE, (0..10_000).map(|key| (key, None))).await.unwrap();
    first.checkpoint().await.unwrap();
    let below = |key: u32| Span { start: Vec::new(), end: Some(key.to_be_bytes().into()) };
    for store in [first, namespace.reader().await, namespace.writer().await] {
        let estimate = |span| now(&*store).estimate(SPACE, &[span]);
        assert!((27_000..33_000).contains(&estimate(Span::all())));
        assert!((8_000..12_000).contains(&estimate(below(20_000))));
        assert!(estimate(below(10_000)) < 10);
        assert_eq!(now(&*store).split_points(SPACE, &Span::all(), 4).len(), 3);
    }
}
