//! That files come and go as they should: few of them, and none that nothing needs.

use std::time::Duration;

use bennu_engine::{Options, disk::SimulatedDisk};
use bennu_kv::{Figures, StorageId, Store};

use crate::support::*;

fn bytes(disk: &SimulatedDisk, ending: &str) -> usize {
    files(disk, ending).values().sum()
}

/// Waits for background work. The bound only keeps a failure from hanging.
async fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never happened: {what}");
}

#[tokio::test]
async fn a_thousand_small_tables_share_a_file() {
    let (disk, options) = (SimulatedDisk::new(0), manual(1 << 30, 1024));
    let engine = open(&disk, &options).unwrap();
    for storage in 0..1000 {
        put(&engine, storage, 0..3, Some(storage)).await.unwrap();
    }
    let before = disk.operations();
    engine.close().await.unwrap();
    assert!(disk.operations() - before < 1020, "a write for each, and no sync");
    assert_eq!(files(&disk, ".runs").len(), 1);
    assert!(bytes(&disk, "") < 300_000);

    let before = disk.operations();
    let engine = open(&disk, &options).unwrap();
    assert!(disk.operations() - before < 30, "a start reads no run");
    assert_eq!(read(&*latest(&engine), 777).await.unwrap()[&2], 777);
}

#[tokio::test]
async fn discarded_files_go_with_the_last_snapshot() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &manual(1 << 20, 16)).unwrap();
    put(&engine, 1, 0..100, Some(1)).await.unwrap();
    engine.checkpoint().await.unwrap();
    let snapshot = engine.snapshot();
    let mut draft = engine.draft();
    draft.discard(StorageId(1), None);
    draft.commit().await.unwrap();
    engine.checkpoint().await.unwrap();
    assert_eq!(read(&*engine.reader(&snapshot), 1).await.unwrap().len(), 100);
    assert!(bytes(&disk, ".runs") > 0);
    drop(snapshot);
    eventually("the file goes", || files(&disk, ".runs").is_empty()).await;
}

#[tokio::test]
async fn spill_files_go_with_their_draft_and_after_a_crash() {
    let (disk, options) = (SimulatedDisk::new(0), manual(64 << 10, 16));
    let engine = open(&disk, &options).unwrap();
    let mut draft = engine.draft();
    for key in 0..500 {
        write(&mut *draft, 1, key, Some(key));
        draft.spill_if_large().await.unwrap();
    }
    assert_eq!(read(&*draft.reader(&engine.snapshot()), 1).await.unwrap().len(), 500);
    assert!(bytes(&disk, ".runs") > 0);

    let killed = SimulatedDisk::new(0);
    disk.files().into_iter().for_each(|(name, bytes)| killed.set_file(&name, bytes));
    drop(open(&killed, &options).unwrap());
    assert!(files(&killed, ".runs").is_empty());
    drop(draft);
    eventually("the files go", || files(&disk, ".runs").is_empty()).await;
}

#[tokio::test]
async fn compaction_leaves_nothing_of_deleted_rows() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &manual(1 << 20, 16)).unwrap();
    put(&engine, 1, 0..1000, Some(1)).await.unwrap();
    put(&engine, 1, 0..1000, None).await.unwrap();
    engine.compact(&[StorageId(1)]).await.unwrap();
    eventually("the files go", || files(&disk, ".runs").is_empty()).await;
}

#[tokio::test]
async fn stalls_bound_the_log_and_the_levels_when_upkeep_falls_behind() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &manual(32 << 10, 16)).unwrap();
    for round in 0..2000 {
        put(&engine, 1, [round % 50, round % 7], Some(round)).await.unwrap();
    }
    assert!(bytes(&disk, ".log") <= 8 << 10);
    assert!(files(&disk, ".runs").len() <= 26);
}

#[tokio::test]
async fn an_idle_store_flushes_and_merges_unasked() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &Options { background_upkeep: true, ..manual(4 << 20, 64) }).unwrap();
    put(&engine, 1, 0..2000, Some(1)).await.unwrap();
    put(&engine, 1, (0..2000).step_by(10), None).await.unwrap();
    eventually("one level", || latest(&engine).estimate(space(1), &[span(0..2000)]) == 1800).await;
}

#[tokio::test]
async fn a_small_table_does_not_keep_a_dead_neighbours_space() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &Options { background_upkeep: true, ..manual(4 << 20, 64) }).unwrap();
    let mut draft = engine.draft();
    (0..100).for_each(|storage| write(&mut *draft, storage, 0, Some(storage)));
    draft.commit().await.unwrap();
    engine.checkpoint().await.unwrap();
    let mut draft = engine.draft();
    (1..100).for_each(|storage| draft.discard(StorageId(storage), None));
    draft.commit().await.unwrap();
    eventually("the file shrinks", || bytes(&disk, ".runs") < 500).await;
    assert_eq!(read(&*latest(&engine), 0).await.unwrap(), Rows::from([(0, 0)]));
}

#[tokio::test]
async fn many_overlapping_loads_are_not_rewritten_over_and_over() {
    const LOADS: u64 = 120;
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &manual(16 << 10, 16)).unwrap();
    let mut draft = engine.draft();
    for load in 0..LOADS {
        draft.load(space(1), buffer((0..64).map(|key| (key * LOADS + load, load)))).await.unwrap();
    }
    draft.commit().await.unwrap();
    engine.checkpoint().await.unwrap();

    // A large commit first works off the backlog.
    let start = disk.operations();
    put(&engine, 2, 0..20, Some(0)).await.unwrap();
    let backlog = disk.operations() - start;
    engine.compact(&[StorageId(1)]).await.unwrap();
    let one_rewrite = disk.operations() - start - backlog;
    assert!((one_rewrite / 2..one_rewrite * 3).contains(&backlog), "{backlog} {one_rewrite}");
    assert_eq!(read(&*latest(&engine), 1).await.unwrap().len() as u64, 64 * LOADS);
}

#[tokio::test]
async fn a_level_too_large_for_one_job_moves_down_run_by_run() {
    let disk = SimulatedDisk::new(0);
    let options = manual(16 << 10, 16);
    let engine = open(&disk, &options).unwrap();
    put(&engine, 1, 0..4000, Some(1)).await.unwrap();
    put(&engine, 1, (0..4000).filter(|key| key % 4 > 0), None).await.unwrap();
    put(&engine, 1, (0..8000).step_by(2), Some(2)).await.unwrap();
    engine.close().await.unwrap();

    let engine = open(&disk, &Options { background_upkeep: true, ..options }).unwrap();
    eventually("a merge", || latest(&engine).estimate(space(1), &[span(0..8000)]) < 4500).await;
    let expected = Rows::from_iter((0..8000).step_by(2).map(|key| (key, 2)));
    assert_eq!(read(&*latest(&engine), 1).await.unwrap(), expected);
}

#[tokio::test]
async fn a_draft_that_is_read_merges_its_parts_after_the_last_mark() {
    for seed in seeds(3) {
        let disk = SimulatedDisk::new(seed);
        let engine = open(&disk, &manual(64 << 10, 16)).unwrap();
        put(&engine, 1, 0..300, Some(0)).await.unwrap();
        let (snapshot, mut draft) = (engine.snapshot(), engine.draft());
        let (mut random, mut marked) = (fastrand::Rng::with_seed(seed), None);
        let mut expected: Rows = (0..300).map(|key| (key, 0)).collect();
        for step in 1..4000 {
            let key = random.u64(..300);
            let found = draft.get(&snapshot, space(1), &key.to_be_bytes()).await.unwrap();
            let found = found.map(|stored| number(stored.row.as_ref().get(NUMBER)));
            assert_eq!(found, expected.remove(&key), "seed {seed}");
            let value = (random.u8(..4) > 0).then_some(step);
            write(&mut *draft, 1, key, value);
            expected.extend(value.map(|value| (key, value)));
            draft.spill_if_large().await.unwrap();
            if step == 2000 {
                marked = Some((draft.mark(), expected.clone()));
            }
        }
        let (rows, _) = run_scan(&*draft.reader(&snapshot), whole(1)).await.unwrap();
        assert_eq!(rows, expected, "seed {seed}");
        let stored = draft.reader(&snapshot).estimate(space(1), &[bennu_kv::Span::all()]);
        assert!(stored < 2000, "{stored} versions are kept of 3000 that were written");

        let (mark, expected) = marked.unwrap();
        draft.roll_back_to(mark);
        draft.commit().await.unwrap();
        assert_eq!(read(&*latest(&engine), 1).await.unwrap(), expected, "seed {seed}");
    }
}

#[tokio::test]
async fn figures_follow_the_work() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &manual(1 << 24, 16)).unwrap();
    assert_eq!(engine.figures(), Figures::default());
    for round in 0..3 {
        put(&engine, 1, 0..160, Some(round)).await.unwrap();
        assert!(engine.figures().memtable_bytes > 160 * 16);
        engine.checkpoint().await.unwrap();
    }
    let run_bytes = bytes(&disk, ".runs") as u64;
    assert_eq!(
        engine.figures(),
        Figures { commits: 3, flushes: 3, run_bytes, ..Figures::default() }
    );

    engine.compact(&[StorageId(1)]).await.unwrap();
    let (figures, run_bytes) = (engine.figures(), bytes(&disk, ".runs") as u64);
    assert_eq!((figures.compactions, figures.compacted_bytes), (1, run_bytes));
    assert_eq!(figures.run_bytes, run_bytes);

    for hits in [0, 10] {
        read(&*latest(&engine), 1).await.unwrap();
        let figures = engine.figures();
        assert_eq!((figures.cache_hits, figures.cache_misses), (hits, 10));
        assert!(figures.cache_bytes > 160 * 8);
    }
    engine.health().unwrap();
    engine.close().await.unwrap();
    engine.health().unwrap_err();
}
