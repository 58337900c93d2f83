//! Many writers and readers at once, while flushes and compactions go on.

use std::{future::poll_fn, sync::Arc, task::Poll};

use bennu_engine::{Options, disk::SimulatedDisk};
use bennu_kv::{Error, Store};

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_snapshot_shows_whole_commits() {
    const WRITERS: u64 = 6;
    let rounds = 100 * effort();
    let disk = SimulatedDisk::new(0);
    let options = Options { background_upkeep: true, ..manual(256 << 10, 8) };
    let engine = Arc::new(open(&disk, &options).unwrap());
    let client = |writer: u64| {
        let engine = engine.clone();
        tokio::spawn(async move {
            for round in 1..=rounds {
                let mut draft = engine.draft();
                let keys = (0..5).map(|key| key * WRITERS + writer);
                keys.clone().for_each(|key| write(&mut *draft, 1, key, Some(round)));
                if round % 7 == 0 {
                    draft.load(space(2), buffer(keys.map(|key| (key, round)))).await.unwrap();
                    draft.load(space(3), buffer((0..20).map(|key| (key, round)))).await.unwrap();
                } else {
                    keys.for_each(|key| write(&mut *draft, 2, key, Some(round)));
                }
                draft.commit().await.unwrap();
                let reader = latest(&engine);
                let rows = read(&*reader, 1).await.unwrap();
                assert_eq!(rows[&writer], round);
                assert!(rows.iter().all(|(key, round)| rows[&(key % WRITERS)] == *round));
                assert_eq!(read(&*reader, 2).await.unwrap(), rows);
            }
        })
    };
    for client in Vec::from_iter((0..WRITERS).map(client)) {
        client.await.unwrap();
    }
    let engine = open(&disk.after_power_cut(), &options).unwrap();
    let expected = Rows::from_iter((0..5 * WRITERS).map(|key| (key, rounds)));
    assert_eq!(read(&*latest(&engine), 2).await.unwrap(), expected);
}

#[tokio::test]
async fn a_commit_runs_to_its_end_when_the_caller_leaves() {
    let engine = open(&SimulatedDisk::new(0), &manual(1 << 20, 64)).unwrap();
    for (storage, rows) in [(1, 3), (2, 3000)] {
        let mut commit = Box::pin(put(&engine, storage, 0..rows, Some(7)));
        poll_fn(|context| Poll::Ready(commit.as_mut().poll(context).is_ready())).await;
        drop(commit);
        while engine.reader(&engine.snapshot()).estimate(space(storage), &[span(0..rows)]) == 0 {
            put(&engine, 9, [0], None).await.unwrap();
        }
        assert_eq!(read(&*latest(&engine), storage).await.unwrap().len() as u64, rows);
    }
}

#[tokio::test]
async fn one_engine_at_a_time_owns_a_folder() {
    let dir = tempfile::tempdir().unwrap();
    let open = || bennu_engine::Engine::open(dir.path(), Options::default());
    let first = open().unwrap();
    let version = put(&first, 1, [1], Some(1)).await.unwrap();
    assert!(matches!(open(), Err(Error::InUse { .. })));
    first.close().await.unwrap();
    assert!(matches!(put(&first, 1, [2], Some(2)).await, Err(Error::Stopped { .. })));

    let second = open().unwrap();
    drop(first);
    assert_eq!(second.snapshot().version(), version);
    assert_eq!(read(&*latest(&second), 1).await.unwrap(), Rows::from([(1, 1)]));
}
