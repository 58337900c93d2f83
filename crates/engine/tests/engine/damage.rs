//! Flips each byte of a store. The outcome is an error that names the file, or the right answers.

use bennu_engine::{Engine, Options, disk::SimulatedDisk};
use bennu_kv::{Error, Filter, Result, Scan, StorageId, Store};

use crate::support::*;

fn options() -> Options {
    manual(1 << 20, 16)
}

fn copy_with(disk: &SimulatedDisk, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> SimulatedDisk {
    let (copy, mut files) = (SimulatedDisk::new(0), disk.files());
    change(files.get_mut(name).unwrap());
    files.into_iter().for_each(|(name, bytes)| copy.set_file(&name, bytes));
    copy
}

/// Two levels with updates and tombstones in one storage, and a loaded one in another.
async fn stopped_store() -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &options()).unwrap();
    put(&engine, 1, 0..40, Some(1)).await.unwrap();
    engine.checkpoint().await.unwrap();
    put(&engine, 1, [3, 20, 50], Some(2)).await.unwrap();
    put(&engine, 1, [4, 21], None).await.unwrap();
    let mut draft = engine.draft();
    draft.load(space(2), buffer((0..30).map(|key| (key, key * key)))).await.unwrap();
    draft.commit().await.unwrap();
    engine.close().await.unwrap();
    disk
}

/// Asks in every way that reads a different part of the files.
async fn answers(engine: &Engine) -> Vec<Result<String>> {
    let (reader, mut answers) = (latest(engine), Vec::new());
    for storage in [1, 2] {
        reader.estimate(space(storage), &[span(2..30)]);
        reader.split_points(space(storage), &span(0..99), 4);
        for key in [3u64, 4, 10, 22, 35] {
            let row = reader.get(space(storage), &key.to_be_bytes()).await;
            answers.push(row.map(|row| format!("{row:?}")));
        }
        for filter in [None, Some(Filter::Within(NUMBER, vec![span(2..200)]))] {
            let rows = run_scan(&*reader, Scan { filter, ..whole(storage) }).await;
            answers.push(rows.map(|(rows, _)| format!("{rows:?}")));
        }
    }
    answers
}

fn assert_names(error: &Error, name: &str) {
    assert!(
        matches!(error, Error::Damaged { place, .. } if place.ends_with(name)),
        "{name}: {error}"
    );
}

#[tokio::test]
async fn no_flipped_byte_of_a_stopped_store_changes_an_answer() {
    let disk = stopped_store().await;
    assert!(files(&disk, ".log").is_empty());
    let expected = answers(&open(&disk.after_power_cut(), &options()).unwrap()).await;
    let mut random = fastrand::Rng::with_seed(0);
    for (name, size) in files(&disk, "") {
        for offset in (0..effort().min(8)).flat_map(|_| 0..size) {
            let damaged = copy_with(&disk, &name, |bytes| bytes[offset] ^= random.u8(1..));
            let engine = match open(&damaged, &options()) {
                Ok(engine) => engine,
                Err(error) => {
                    assert_names(&error, "MANIFEST");
                    continue;
                }
            };
            let before = answers(&engine).await;
            let compacted = engine.compact(&[StorageId(1), StorageId(2)]).await;
            let after = answers(&engine).await;
            // Either all that it read was whole, or it changed nothing.
            let failures =
                |answers: &[Result<String>]| answers.iter().filter(|a| a.is_err()).count();
            assert_eq!(failures(&after), if compacted.is_ok() { 0 } else { failures(&before) });
            for (answer, expected) in before.iter().chain(&after).zip(expected.iter().cycle()) {
                match answer {
                    Ok(answer) => assert_eq!(answer, expected.as_ref().unwrap(), "{name} {offset}"),
                    Err(error) => assert_names(error, &name),
                }
            }
            if let Err(error) = compacted {
                assert_names(&error, &name);
            }
        }
    }
}

#[tokio::test]
async fn a_missing_or_shortened_file_is_reported() {
    let disk = stopped_store().await;
    drop(open(&disk, &options()).unwrap());
    for name in disk.files().keys() {
        let without = SimulatedDisk::new(0);
        for (other, bytes) in disk.files().into_iter().filter(|(other, _)| other != name) {
            without.set_file(&other, bytes);
        }
        let before = without.files();
        let error = open(&without, &options()).err().unwrap();
        assert!(error.to_string().contains(name), "{name}: {error}");
        assert_eq!(without.files(), before, "a refusal changes nothing");

        let shortened = copy_with(&disk, name, |bytes| bytes.truncate(bytes.len() - 1));
        let error = match open(&shortened, &options()) {
            Ok(engine) => answers(&engine).await.into_iter().find_map(Result::err).unwrap(),
            Err(error) => error,
        };
        assert_names(&error, name);
    }
}

#[tokio::test]
async fn only_the_last_group_of_the_log_can_pass_for_a_torn_tail() {
    const LOG: &str = "00000001.log";
    let disk = SimulatedDisk::new(0);
    let engine = open(&disk, &options()).unwrap();
    let written = || disk.files()[LOG].iter().rposition(|&byte| byte != 0).unwrap() + 1;
    put(&engine, 1, [1], Some(1)).await.unwrap();
    put(&engine, 1, [2], Some(2)).await.unwrap();
    let last_group = written();
    put(&engine, 1, [3], Some(3)).await.unwrap();
    drop(engine);
    // A second start puts another segment behind this one.
    let restarted = disk.after_power_cut();
    drop(open(&restarted, &options()).unwrap());

    for offset in 0..written() + 16 {
        for (disk, may_be_torn) in [(&disk, offset >= last_group), (&restarted, false)] {
            match open(&copy_with(disk, LOG, |bytes| bytes[offset] ^= 0x10), &options()) {
                Ok(engine) => {
                    let keys =
                        Vec::from_iter(read(&*latest(&engine), 1).await.unwrap().into_keys());
                    assert!(keys == [1, 2, 3] || (may_be_torn && keys == [1, 2]), "{offset}");
                }
                Err(error) => assert_names(&error, LOG),
            }
        }
    }
}

#[tokio::test]
async fn a_later_format_is_refused_by_its_number() {
    let later = copy_with(&stopped_store().await, "MANIFEST", |bytes| {
        bytes[8] = 9;
        bytes.truncate(bytes.len() - 4);
        bytes.extend(crc32fast::hash(bytes).to_le_bytes());
    });
    let error = open(&later, &options()).err().unwrap();
    assert!(matches!(error, Error::UnknownFormat { found: 9, supported: 1, .. }), "{error}");
}

#[tokio::test]
async fn damage_in_one_storage_does_not_stall_writers() {
    let disk = stopped_store().await;
    let first_file = files(&disk, ".runs").into_keys().next().unwrap();
    let disk = copy_with(&disk, &first_file, |bytes| bytes.fill(0));
    let engine = open(&disk, &manual(16 << 10, 16)).unwrap();
    for round in 0..80 {
        put(&engine, 1, 0..20, Some(round)).await.unwrap();
    }
    assert_names(&read(&*latest(&engine), 1).await.unwrap_err(), &first_file);
    assert_eq!(read(&*latest(&engine), 2).await.unwrap().len(), 30);
}

#[tokio::test]
async fn a_malformed_manifest_with_a_good_checksum_causes_no_panic() {
    let disk = stopped_store().await;
    let mut refusals = 0;
    for offset in 0..files(&disk, "MANIFEST")["MANIFEST"] - 4 {
        for byte in [0, 0x7F, 0xFF] {
            let forged = copy_with(&disk, "MANIFEST", |bytes| {
                bytes[offset] = byte;
                bytes.truncate(bytes.len() - 4);
                bytes.extend(crc32fast::hash(bytes).to_le_bytes());
            });
            let Ok(engine) = open(&forged, &options()) else { continue };
            let answers = answers(&engine).await;
            let compacted = engine.compact(&[StorageId(1), StorageId(2)]).await;
            for error in answers.into_iter().filter_map(Result::err).chain(compacted.err()) {
                assert!(matches!(error, Error::Damaged { .. }), "{offset}: {error}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0);
}
