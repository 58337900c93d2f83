//! Many writers at once, interleaved at random by a seed.

use std::{num::NonZeroU64, sync::Arc, time::Duration};

use bennu_kv::model::MemoryStore;
use bennu_table::*;
use bennu_types::{Result, SqlState, Value};
use fastrand::Rng;
use futures::future::join_all;

use crate::{builds::register, support::*};

/// The errors that rivals may cause each other.
const EXPECTED: [SqlState; 4] = [
    SqlState::UNIQUE_VIOLATION,
    SqlState::FOREIGN_KEY_VIOLATION,
    SqlState::SERIALIZATION_FAILURE,
    SqlState::DEADLOCK_DETECTED,
];

async fn dawdle(random: &mut Rng) {
    for _ in 0..random.u8(..4) {
        tokio::task::yield_now().await;
    }
}

/// One transaction of two random writes. Keys are below 12, and second columns below `spread`.
async fn scribble(tables: &Tables, targets: &[Oid], spread: i32, random: &mut Rng) {
    let isolation =
        if random.u8(..4) == 0 { Isolation::RepeatableRead } else { Isolation::default() };
    let mut transaction = tables.begin(isolation);
    let outcome: Result<()> = async {
        for _ in 0..2 {
            let (table, key) = (*random.choice(targets).unwrap(), random.i32(0..12));
            let position = random.usize(..3);
            let value = random.i32(0..if position == 1 { spread } else { 12 });
            let set = |row: &mut [Value]| {
                row[position] = Value::Int4(value);
                true
            };
            match random.u8(..5) {
                0 => drop(delete(&mut transaction, table, &[key]).await?),
                1 | 2 => {
                    insert(&mut transaction, table, &[&[key, random.i32(0..spread), 0]]).await?
                }
                _ => drop(modify(&mut transaction, table, &[key], set).await?),
            }
            dawdle(random).await;
        }
        transaction.commit().await
    }
    .await;
    assert!(
        outcome.as_ref().err().is_none_or(|error| EXPECTED.contains(&error.state)),
        "{outcome:?}"
    );
    tokio::task::yield_now().await;
}

#[tokio::test]
async fn an_index_built_under_writes_is_right_or_not_used() {
    let (mut built, mut refused) = (0, 0);
    for seed in 0..18 * effort() {
        let limits = Limits { batch_bytes: 100, ..Limits::default() };
        let tables = open_on(Arc::new(MemoryStore::default()), limits).await;
        let rows: Vec<_> = (0..12).map(|key| [key, key, 0]).collect();
        let rows: Vec<_> = rows.iter().map(|row| &row[..]).collect();
        let table =
            create(&tables, "t", 3, &rows, |_, table| table.regions = Regions::Salted(2)).await;
        let index = register(&tables, table, |index| match seed % 3 {
            0 => index.kind = IndexKind::Local,
            _ => index.unique = true,
        })
        .await;
        let spread = if seed % 3 == 1 { 14 } else { 10_000 };
        let builder = tables.clone();
        let build = tokio::spawn(async move {
            builder.build_index_online(index, &Expressions, NonZeroU64::new(2000)).await
        });
        let writers = (0..3).map(|writer| {
            let (tables, build) = (&tables, &build);
            async move {
                let mut random = Rng::with_seed(seed * 3 + writer);
                while !build.is_finished() {
                    scribble(tables, &[table], spread, &mut random).await;
                }
            }
        });
        join_all(writers).await;
        match build.await.unwrap() {
            Ok(()) => built += 1,
            Err(error) => {
                assert!(
                    error.state == SqlState::UNIQUE_VIOLATION && seed % 3 > 0,
                    "{seed} {error}"
                );
                refused += 1;
            }
        }
        assert_indexes_are_right(&mut begin(&tables).await, table).await;
    }
    assert!(built > refused / 2, "{built} built, {refused} refused");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_child_is_orphaned_and_no_unique_value_is_shared() {
    for seed in 0..4 * effort() {
        let limits = Limits { key_locks: if seed % 4 == 3 { 3 } else { 100 }, ..Limits::default() };
        let tables = open_on(Arc::new(MemoryStore::default()), limits).await;
        let parent = create(&tables, "p", 3, &[], |transaction, table| {
            table.indexes.push(index(transaction, "u", 2, true));
        })
        .await;
        let child = create(&tables, "c", 3, &[], |transaction, table| {
            let parent = definition(transaction, parent);
            let action = [Action::Cascade, Action::NoAction][seed as usize % 2];
            table.foreign_keys.push(ForeignKey {
                parent_columns: vec![2],
                parent_key: parent.indexes[0].oid,
                ..crate::foreign_keys::reference(transaction, &parent, action)
            });
        })
        .await;
        let writers = (0..4).map(|writer| {
            let tables = tables.clone();
            tokio::spawn(async move {
                let mut random = Rng::with_seed(seed * 4 + writer);
                for _ in 0..60 {
                    scribble(&tables, &[parent, child], 8, &mut random).await;
                    let mut reader = begin_at(&tables, Isolation::RepeatableRead).await;
                    let parents = rows(&mut reader, parent).await;
                    for row in rows(&mut reader, child).await.iter().chain(&parents) {
                        assert_eq!(parents.iter().filter(|parent| parent[1] == row[1]).count(), 1);
                    }
                }
            })
        });
        let all = tokio::time::timeout(Duration::from_secs(120), join_all(writers)).await.unwrap();
        assert!(all.iter().all(|writer| writer.is_ok()), "seed {seed}");
        assert_indexes_are_right(&mut begin(&tables).await, parent).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_upserts_lose_no_increment() {
    let tables = open().await;
    let table = create(&tables, "t", 2, &[], |_, _| ()).await;
    let writers = (0..8).map(|_| {
        let tables = tables.clone();
        tokio::spawn(async move {
            for key in 0..50 {
                let (mut transaction, mut row) = (begin(&tables).await, values(&[key, 1]));
                let mut writer = transaction.writer(table, &Expressions).await.unwrap();
                if let Some(old) = writer.insert_or_lock(&mut row, Arbiters::All).await.unwrap() {
                    let count = old.values[1].as_i64().unwrap() as i32;
                    writer.update(&old, &mut values(&[key, count + 1])).await.unwrap();
                }
                writer.finish().await.unwrap();
                tokio::task::yield_now().await;
                transaction.commit().await.unwrap();
            }
        })
    });
    assert!(join_all(writers).await.iter().all(|writer| writer.is_ok()));
    let expected: Vec<_> = (0..50).map(|key| [key, 8]).collect();
    assert_eq!(committed_rows(&tables, table).await, expected);
}
