//! More than one server on a namespace.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use bennu_hbase::Options;
use bennu_hbase_rpc::{FamilySchema, TableSchema};
use bennu_kv::Error;

use crate::{
    fixture::{Namespace, SPACE, block_on, eventually, now, rows, set, write},
    proxy::Proxy,
};

pub async fn a_busy_writer_is_deposed_and_loses_nothing(namespace: &Namespace) {
    let old = namespace.writer().await;
    let (new, counts) = thread::scope(|scope| {
        let count_up = |key| {
            let old = &*old;
            scope.spawn(move || {
                let fails = |value| block_on(set(old, key, value)).err().map(|it| (value, it));
                let (refused, error) = (0..).find_map(fails).unwrap();
                assert!(matches!(error, Error::Deposed { .. }), "{error}");
                (key, refused - 1)
            })
        };
        let counters = [0, 1, 2].map(count_up);
        let take_over = async {
            while rows(&*now(&*old)).await.unwrap().len() < 3 {}
            namespace.writer().await
        };
        let new = scope.spawn(|| block_on(take_over)).join().unwrap();
        (new, counters.map(|counter| counter.join().unwrap()))
    });
    assert_eq!(rows(&*now(&*new)).await.unwrap(), counts);
    assert!(matches!(rows(&*now(&*old)).await, Err(Error::Deposed { .. })));
    assert!(matches!(old.health(), Err(Error::Deposed { .. })));
    old.close().await.unwrap();
    set(&*new, 0, 0).await.unwrap();
    new.health().unwrap();
}

pub async fn unapplied_commits_of_any_size_are_taken_over(namespace: &Namespace) {
    let proxy = Proxy::new();
    let old = namespace.open_through(&proxy, namespace.options()).await;
    proxy.hold_requests(usize::MAX, format!("{}:data,", namespace.name).as_bytes());
    set(&*old, 0, -1).await.unwrap();
    write(&*old, SPACE, (0..60_000).map(|key| (key, Some(key.into())))).await.unwrap();
    write(&*old, SPACE, [(1, None), (2, Some(-2))]).await.unwrap();
    let figures = old.figures();
    assert_eq!((figures.commits, figures.backlog_commits), (3, 3));
    assert!(figures.backlog_bytes > 60_000 * 12);
    drop(old);
    assert_eq!(namespace.stored("data").await.0, 0);

    let expected: Vec<_> =
        [(0, 0), (2, -2)].into_iter().chain((3..60_000).map(|key| (key, key.into()))).collect();
    let new = namespace.writer().await;
    assert!(rows(&*now(&*new)).await.unwrap() == expected);
    new.checkpoint().await.unwrap();
    let figures = new.figures();
    assert_eq!((figures.commits, figures.backlog_commits, figures.backlog_bytes), (0, 0, 0));
    let reader = namespace.reader().await;
    assert!(rows(&*now(&*reader)).await.unwrap() == expected);
    let is_tidy = async || namespace.stored("log").await.1 < 100_000;
    eventually("the staged pieces are deleted", is_tidy).await;
}

pub async fn a_reader_sees_only_whole_commits(namespace: &Namespace) {
    let writer = namespace.writer().await;
    let (reader, is_done) = (namespace.reader().await, AtomicBool::new(false));
    assert!(matches!(set(&*reader, 0, 0).await, Err(Error::ReadOnly)));
    // Every fourth is large enough to be staged, and to be applied in several requests.
    let size = |round: i64| if round % 4 == 0 { 9000 } else { 50 };
    let (mut rounds_seen, mut last) = (0, -1);
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..).take_while(|_| !is_done.load(SeqCst)) {
                let values = (0..size(round)).map(|key| (key, Some(round)));
                block_on(write(&*writer, SPACE, values)).unwrap();
                thread::sleep(std::time::Duration::from_millis(40));
            }
        });
        let watch = scope.spawn(|| {
            while rounds_seen < 12 {
                let found = block_on(rows(&*now(&*reader))).unwrap();
                let Some(&(_, round)) = found.first() else { continue };
                let value = |key| if key < 50 { round } else { round / 4 * 4 };
                assert!(found.iter().copied().eq((0..9000).map(|key| (key, value(key)))));
                assert!(round >= last);
                (rounds_seen, last) = (rounds_seen + usize::from(round > last), round);
            }
        });
        let outcome = watch.join();
        is_done.store(true, SeqCst);
        outcome.unwrap();
    });
}

pub async fn a_namespace_that_is_not_ours_is_refused(namespace: &Namespace) {
    let refusal = async |is_read_only| {
        let opened = namespace.open(Options { is_read_only, ..namespace.options() }).await;
        opened.err().unwrap().to_string()
    };
    assert!(refusal(true).await.contains("start its writer first"));
    namespace.client.create_namespace(&namespace.name).await.unwrap();
    let families = vec![FamilySchema { name: b"f".to_vec(), attributes: Vec::new() }];
    let schema = TableSchema { attributes: Vec::new(), families };
    namespace.client.create_table(&namespace.table("log"), &schema).await.unwrap();
    assert!(refusal(false).await.contains("bennu did not make"));
    assert!(!namespace.client.has_table(&namespace.table("data")).await.unwrap());
}
