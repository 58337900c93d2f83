//! Exports, imports, and stores that are opened only to be read.

use std::sync::Arc;

use bennu_engine::{
    Engine, Options,
    disk::{Fault, SimulatedDisk},
    import_on,
};
use bennu_kv::{Error, Export, Result, Store, conformance::exported};

use crate::support::*;

fn options() -> Options {
    manual(1 << 20, 16)
}

/// Rows in two levels, a loaded run and memtables, of which the newer hide some of the older.
async fn layered(disk: &SimulatedDisk) -> Engine {
    let engine = open(disk, &options()).unwrap();
    put(&engine, 1, 0..40, Some(1)).await.unwrap();
    put(&engine, 3, 0..5, Some(1)).await.unwrap();
    engine.checkpoint().await.unwrap();
    put(&engine, 1, (0..60).step_by(2), Some(2)).await.unwrap();
    put(&engine, 3, 0..5, None).await.unwrap();
    let mut draft = engine.draft();
    draft.load(space(2), buffer((0..200).map(|key| (key, key * key)))).await.unwrap();
    draft.commit().await.unwrap();
    put(&engine, 2, [4, 21], None).await.unwrap();
    engine
}

fn everything(engine: &Engine) -> Box<dyn Export> {
    engine.export(&engine.snapshot(), Box::new(|_| true))
}

async fn copy(engine: &Engine, disk: &SimulatedDisk) -> Result<()> {
    import_on(Arc::new(disk.clone()), &mut *everything(engine)).await
}

fn look_at(disk: &SimulatedDisk) -> Result<Engine> {
    Engine::open_read_only_on(Arc::new(disk.clone()), options())
}

fn faults(engine: &Engine) -> Vec<String> {
    let Ok(faults) = engine.verify(|_, _| Ok::<_, std::convert::Infallible>(()));
    faults.iter().map(|(_, fault)| fault.to_string()).collect()
}

#[tokio::test]
async fn a_copy_has_the_rows_and_versions_of_its_snapshot() {
    let (engine, disk) = (layered(&SimulatedDisk::new(0)).await, SimulatedDisk::new(0));
    let (snapshot, mut export) = (engine.snapshot(), everything(&engine));
    put(&engine, 1, 0..99, Some(3)).await.unwrap();
    engine.compact(&[space(1).storage]).await.unwrap();
    import_on(Arc::new(disk.clone()), &mut *export).await.unwrap();

    let copy = open(&disk.after_power_cut(), &options()).unwrap();
    assert_eq!(copy.snapshot().version(), snapshot.version());
    let rows = exported(&mut *everything(&copy)).await.unwrap();
    assert_eq!(rows.len(), 50 + 198);
    for (space, key, row) in rows {
        assert_eq!(engine.reader(&snapshot).get(space, &key).await.unwrap(), Some(row));
    }
}

#[tokio::test]
async fn a_copy_that_meets_a_fault_is_whole_or_does_not_open() {
    let (engine, rehearsal) = (layered(&SimulatedDisk::new(0)).await, SimulatedDisk::new(0));
    let expected = exported(&mut *everything(&engine)).await.unwrap();
    copy(&engine, &rehearsal).await.unwrap();
    for seed in seeds(8) {
        for point in 0..=rehearsal.operations() {
            for fault in [Fault::Halt, Fault::Once, Fault::Full] {
                let disk = SimulatedDisk::new(seed << 16 | point);
                let case = format!("seed {seed}, {fault:?} at operation {point}");
                disk.fail_after(point, fault);
                let is_done = copy(&engine, &disk).await.is_ok();
                assert!(is_done || fault == Fault::Halt || disk.files().is_empty(), "{case}");
                let left = disk.after_power_cut();
                if is_done || !left.files().is_empty() {
                    match open(&left, &options()) {
                        Ok(copy) => {
                            let found = exported(&mut *everything(&copy)).await.unwrap();
                            assert!(found == expected, "{case}");
                        }
                        Err(error) => assert!(!is_done, "{case}: {error}"),
                    }
                }
            }
        }
    }
}

#[tokio::test]
async fn a_folder_that_is_not_empty_is_left_alone() {
    let (own, other) = (SimulatedDisk::new(0), SimulatedDisk::new(0));
    let engine = layered(&own).await;
    other.set_file("notes", b"mine".to_vec());
    for disk in [own, other] {
        let before = disk.files();
        assert!(matches!(copy(&engine, &disk).await, Err(Error::NotEmpty { .. })));
        assert!(disk.files() == before);
    }
}

#[tokio::test]
async fn reading_a_crashed_store_changes_nothing() {
    let disk = SimulatedDisk::new(0);
    let engine = layered(&disk).await;
    let expected = exported(&mut *everything(&engine)).await.unwrap();
    assert!(matches!(look_at(&disk), Err(Error::InUse { .. })));
    drop(engine);
    disk.set_file("00000099.runs", b"left by a compaction".to_vec());

    let before = disk.files();
    let engine = look_at(&disk).unwrap();
    assert!(exported(&mut *everything(&engine)).await.unwrap() == expected);
    assert_eq!(faults(&engine), [""; 0]);
    put(&engine, 1, [1], Some(1)).await.unwrap_err();
    put(&engine, 1, 0..5000, Some(1)).await.unwrap_err();
    engine.checkpoint().await.unwrap_err();
    engine.close().await.unwrap();
    drop(engine);
    assert!(disk.files() == before);
}

#[tokio::test]
async fn every_flipped_byte_of_a_copy_is_found() {
    let disk = SimulatedDisk::new(0);
    copy(&layered(&SimulatedDisk::new(0)).await, &disk).await.unwrap();
    for (name, sound) in disk.files() {
        for offset in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[offset] ^= 1 << (offset % 8);
            disk.set_file(&name, bytes);
            let found =
                look_at(&disk).map_or_else(|error| vec![error.to_string()], |it| faults(&it));
            assert!(found.len() == 1 && found[0].contains(&name), "{name} at {offset}: {found:?}");
        }
        disk.set_file(&name, sound);
    }
}
