//! Fails each file operation of a workload in turn, cuts the power there, and does so again
//! during recovery. Every acknowledged commit must survive, and every other be whole or absent.

use std::collections::BTreeMap;

use bennu_engine::{
    Engine, Options,
    disk::{Fault, SimulatedDisk},
};
use bennu_kv::{Error, Result, StorageId, Store};
use fastrand::Rng;

use crate::support::*;

/// The rows of each storage that has any.
type State = BTreeMap<u64, Rows>;

const STORAGES: u64 = 8;

fn options() -> Options {
    manual(160 << 10, 8)
}

/// What a client may believe of the store.
#[derive(Clone, Default)]
struct Belief {
    acknowledged: State,
    /// What the store holds if a commit that failed since the last success took effect after all.
    in_doubt: Vec<State>,
    /// Storages before this one have been discarded, or may have been.
    first_storage: u64,
}

async fn state_of(engine: &Engine) -> Result<State> {
    let (reader, mut state) = (latest(engine), State::new());
    for storage in 0..STORAGES {
        state.insert(storage, read(&*reader, storage).await?);
    }
    state.retain(|_, rows| !rows.is_empty());
    Ok(state)
}

impl Belief {
    async fn commit(&mut self, engine: &Engine, random: &mut Rng) -> Result<()> {
        let (mut draft, mut next) = (engine.draft(), self.acknowledged.clone());
        let value = random.u64(..);
        for _ in 0..[1, 3, 12, 50][random.usize(..4)] {
            let (storage, key) = (self.first_storage + random.u64(..3), random.u64(..60));
            let value = (random.usize(..5) > 0).then_some(value);
            write(&mut *draft, storage, key, value);
            let rows = next.entry(storage).or_default();
            rows.remove(&key);
            rows.extend(value.map(|value| (key, value)));
        }
        if random.usize(..3) == 0 {
            let storage = self.first_storage + random.u64(..3);
            let rows = (random.u64(..40)..70).step_by(2).map(|key| (key, value));
            next.entry(storage).or_default().extend(rows.clone());
            draft.load(space(storage), buffer(rows)).await?;
        }
        if random.usize(..8) == 0 && self.first_storage + 3 < STORAGES {
            draft.discard(StorageId(self.first_storage), None);
            next.remove(&self.first_storage);
            self.first_storage += 1;
        }
        next.retain(|_, rows| !rows.is_empty());
        if let Err(error) = draft.commit().await {
            self.in_doubt.push(next);
            return Err(error);
        }
        self.acknowledged = next;
        self.in_doubt.clear();
        Ok(())
    }

    /// Goes on after errors, as clients would.
    async fn work(&mut self, engine: &Engine, seed: u64, steps: u64) {
        for step in 0..steps {
            let random = &mut Rng::with_seed(seed << 8 | step);
            let outcome = match random.usize(..8) {
                0 => engine.checkpoint().await,
                1 => engine.compact(&Vec::from_iter((0..STORAGES).map(StorageId))).await,
                _ => self.commit(engine, random).await,
            };
            assert!(
                matches!(outcome, Ok(()) | Err(Error::Io { .. } | Error::Stopped { .. })),
                "{outcome:?}"
            );
        }
    }

    /// Checks a recovered store, whose state is from then on certain.
    async fn settle(&mut self, engine: &Engine, case: &str) {
        let found = state_of(engine).await.unwrap_or_else(|error| panic!("{case}: {error}"));
        if !self.in_doubt.contains(&found) {
            assert_eq!(found, self.acknowledged, "{case}");
        }
        self.acknowledged = found;
        self.in_doubt.clear();
    }

    /// The store must open, hold what is believed, and keep it and a new commit through a power cut.
    async fn verify(mut self, mut disk: SimulatedDisk, case: &str) {
        for round in 0..2 {
            let engine = open(&disk, &options()).unwrap_or_else(|error| panic!("{case}: {error}"));
            self.settle(&engine, case).await;
            if round == 0 {
                self.commit(&engine, &mut Rng::with_seed(disk.operations())).await.unwrap();
                disk = disk.after_power_cut();
            }
        }
    }
}

/// Starts a new store, works, is killed, starts again, works and stops. Ends at a failed start.
async fn live(disk: &SimulatedDisk, seed: u64, case: &str) -> Belief {
    let mut belief = Belief::default();
    for life in 0..2 {
        let Ok(engine) = open(disk, &options()) else { break };
        if !belief.in_doubt.is_empty() {
            // The one fault is spent, or reads fail for good and the doubt stays.
            if state_of(&engine).await.is_err() {
                break;
            }
            belief.settle(&engine, case).await;
        }
        belief.work(&engine, seed * 2 + life, 7).await;
        if life == 1 {
            engine.close().await.ok();
        }
    }
    belief
}

async fn sweep(fault: Fault) {
    for seed in seeds(1).map(|seed| seed * 3 + fault as u64) {
        let rehearsal = SimulatedDisk::new(seed);
        live(&rehearsal, seed, "no fault").await;
        assert!(rehearsal.operations() > 60);
        for point in 0..=rehearsal.operations() {
            let case = format!("seed {seed}, {fault:?} at operation {point}");
            let disk = SimulatedDisk::new(seed << 16 | point);
            disk.fail_after(point, fault);
            let belief = live(&disk, seed, &case).await;
            belief.clone().verify(disk.after_power_cut(), &case).await;
            // Without the power cut, what was never synced is still there to be read.
            disk.mend();
            belief.verify(disk, &case).await;
        }
    }
}

#[tokio::test]
async fn survives_a_power_cut_at_each_operation() {
    sweep(Fault::Halt).await;
}

#[tokio::test]
async fn survives_the_failure_of_each_operation() {
    sweep(Fault::Once).await;
}

#[tokio::test]
async fn survives_a_disk_that_fills_at_each_operation() {
    sweep(Fault::Full).await;
}

#[tokio::test]
async fn survives_faults_at_each_operation_of_recovery() {
    for seed in seeds(8) {
        let crashed = SimulatedDisk::new(seed);
        crashed.fail_after(Rng::with_seed(seed).u64(20..120), Fault::Halt);
        let belief = live(&crashed, seed, "first crash").await;
        for fault in [Fault::Halt, Fault::Once] {
            for point in 0.. {
                let disk = crashed.after_power_cut();
                disk.fail_after(point, fault);
                drop(open(&disk, &options()));
                let case = format!("seed {seed}, {fault:?} at operation {point} of recovery");
                belief.clone().verify(disk.after_power_cut(), &case).await;
                if disk.operations() <= point {
                    break;
                }
            }
        }
    }
}

/// A flush that stops between a rename and the folder's sync leaves names that are not durable.
#[tokio::test]
async fn trusts_no_name_that_an_interrupted_flush_left() {
    for fault in [Fault::Halt, Fault::Once] {
        for (in_flush, in_restart) in (0..20).flat_map(|a| (10..22).map(move |b| (a, b))) {
            let case =
                format!("{fault:?} at {in_flush} of a flush, halt at {in_restart} of a start");
            let (disk, mut belief) =
                (SimulatedDisk::new(in_flush << 8 | in_restart), Belief::default());
            let (engine, random) = (open(&disk, &options()).unwrap(), &mut Rng::with_seed(1));
            belief.commit(&engine, random).await.unwrap();
            disk.fail_after(in_flush, fault);
            engine.checkpoint().await.ok();
            belief.commit(&engine, random).await.ok();
            drop(engine);
            disk.fail_after(in_restart, Fault::Halt);
            drop(open(&disk, &options()));
            for _ in 0..2 + effort() / 4 {
                belief.clone().verify(disk.after_power_cut(), &case).await;
            }
        }
    }
}

#[tokio::test]
async fn survives_power_cuts_amid_background_work() {
    for seed in seeds(12) {
        let (disk, mut belief) = (SimulatedDisk::new(seed), Belief::default());
        let engine = open(&disk, &Options { background_upkeep: true, ..options() }).unwrap();
        disk.fail_after(Rng::with_seed(seed).u64(..900), Fault::Halt);
        belief.work(&engine, seed, 60).await;
        belief.verify(disk.after_power_cut(), &format!("seed {seed}")).await;
    }
}

#[tokio::test]
async fn a_failed_sync_stops_writes_but_not_reads() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &options()).unwrap();
    put(&engine, 1, [1], Some(1)).await.unwrap();
    disk.fail_after(1, Fault::Once);
    let error = put(&engine, 1, [2], Some(2)).await.unwrap_err();
    assert_eq!(error.to_string(), r#"could not sync "simulated/00000001.log": injected fault"#);
    assert!(matches!(put(&engine, 1, [3], Some(3)).await, Err(Error::Stopped { .. })));
    assert!(matches!(engine.checkpoint().await, Err(Error::Stopped { .. })));
    assert_eq!(read(&*latest(&engine), 1).await.unwrap(), Rows::from([(1, 1)]));
}

#[tokio::test]
async fn writes_go_on_when_a_full_disk_has_room_again() {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &options()).unwrap();
    disk.fail_after(0, Fault::Full);
    assert!(matches!(put(&engine, 1, [1], Some(1)).await, Err(Error::Io { .. })));
    assert!(matches!(put(&engine, 1, 0..500, Some(1)).await, Err(Error::Io { .. })));
    disk.mend();
    put(&engine, 1, [2], Some(2)).await.unwrap();
    assert_eq!(read(&*latest(&engine), 1).await.unwrap(), Rows::from([(2, 2)]));
}

#[tokio::test]
async fn a_store_stops_starts_and_reads_on_a_full_disk() {
    for was_clean in [false, true] {
        let disk = SimulatedDisk::new(0);
        let engine = open(&disk, &options()).unwrap();
        put(&engine, 1, [1], Some(1)).await.unwrap();
        disk.fail_after(if was_clean { 1000 } else { 0 }, Fault::Full);
        engine.close().await.unwrap();

        disk.fail_after(0, Fault::Full);
        for is_last in [false, true] {
            let engine = open(&disk, &options()).unwrap();
            assert!(engine.health().unwrap_err().is_out_of_room());
            assert!(put(&engine, 1, [2], Some(2)).await.unwrap_err().is_out_of_room());
            assert!(engine.checkpoint().await.unwrap_err().is_out_of_room());
            assert_eq!(read(&*latest(&engine), 1).await.unwrap(), Rows::from([(1, 1)]));
            if is_last {
                disk.mend();
                put(&engine, 1, [3], Some(3)).await.unwrap();
                engine.health().unwrap();
            } else {
                engine.close().await.unwrap();
            }
        }
        let engine = open(&disk.after_power_cut(), &options()).unwrap();
        assert_eq!(read(&*latest(&engine), 1).await.unwrap(), Rows::from([(1, 1), (3, 3)]));
    }
}

#[tokio::test]
async fn a_commit_that_found_no_room_half_way_never_appears() {
    for seed in seeds(300) {
        let disk = SimulatedDisk::new(seed);
        let engine = open(&disk, &options()).unwrap();
        put(&engine, 1, [1], Some(1)).await.unwrap();
        disk.fail_after(0, Fault::Tight);
        assert!(put(&engine, 1, [2], Some(2)).await.unwrap_err().is_out_of_room());
        let recovered = open(&disk.after_power_cut(), &options()).unwrap();
        assert_eq!(read(&*latest(&recovered), 1).await.unwrap(), Rows::from([(1, 1)]));
        let mut draft = engine.draft();
        write(&mut *draft, 1, 1, None);
        draft.commit().await.unwrap();
        drop(engine);
        let recovered = open(&disk, &options()).unwrap();
        assert_eq!(read(&*latest(&recovered), 1).await.unwrap(), Rows::new(), "seed {seed}");
    }
}
