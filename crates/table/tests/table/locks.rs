//! Who waits for whom.

use std::{sync::Arc, time::Duration};

use bennu_kv::model::MemoryStore;
use bennu_table::*;
use bennu_types::{Result, SqlState};

use crate::{gate::GatedStore, support::*};

async fn accounts(tables: &Tables) -> Oid {
    create(tables, "t", 3, &[&[1, 10, 0], &[2, 20, 0], &[3, 30, 0]], |transaction, table| {
        table.indexes.push(index(transaction, "t_c2_key", 2, true));
    })
    .await
}

async fn select_for(
    transaction: &mut Transaction,
    table: Oid,
    key: i32,
    lock: RowLock,
    wait: Wait,
) -> Result<Locked> {
    transaction.start_statement().await?;
    let key = Layout::of_table(&definition(transaction, table)).row_key(&values(&[key]));
    transaction.row_locker(table).await?.lock(&key, lock, wait).await
}

#[tokio::test]
async fn a_second_insert_of_a_key_waits_for_the_first_to_end() {
    let tables = open().await;
    let table = accounts(&tables).await;
    for (rival, commits) in [([4, 41], false), ([5, 40], false), ([5, 40], true)] {
        let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
        insert(&mut first, table, &[&[4, 40]]).await.unwrap();
        let rows = [&rival[..]];
        let blocked = waiting(insert(&mut second, table, &rows)).await;
        if commits {
            first.commit().await.unwrap();
            let expected = "duplicate key value violates unique constraint \"t_c2_key\" \
                            | Key (c2)=(40) already exists.";
            assert_eq!(words(blocked.await), expected);
        } else {
            drop(first);
            blocked.await.unwrap();
        }
    }
}

#[tokio::test]
async fn an_insert_waits_for_a_delete_of_its_key_but_not_for_a_lock_on_its_row() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    select_for(&mut first, table, 2, RowLock::Update, Wait::Block).await.unwrap();
    let duplicate = insert(&mut begin(&tables).await, table, &[&[2, 99]]).await;
    assert_eq!(state(duplicate), SqlState::UNIQUE_VIOLATION);
    delete(&mut first, table, &[1]).await.unwrap();
    let blocked = waiting(insert(&mut second, table, &[&[9, 10]])).await;
    first.commit().await.unwrap();
    blocked.await.unwrap();
}

#[tokio::test]
async fn nowait_fails_skip_locked_skips_and_a_timeout_expires() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    select_for(&mut first, table, 1, RowLock::Share, Wait::Block).await.unwrap();
    let shared = select_for(&mut second, table, 1, RowLock::Share, Wait::NoWait).await;
    assert!(matches!(shared, Ok(Locked::Unchanged(_))));
    let refused = select_for(&mut second, table, 1, RowLock::Update, Wait::NoWait).await;
    assert_eq!(words(refused), "could not obtain lock on row in relation \"t\" | ");
    let skipped = select_for(&mut second, table, 1, RowLock::Update, Wait::SkipLocked).await;
    assert!(matches!(skipped, Ok(Locked::Gone)));
    let refused = second.lock_table(table, TableLock::Exclusive, Wait::NoWait).await;
    assert_eq!(words(refused), "could not obtain lock on relation \"t\" | ");
    second.set_lock_timeout(Some(Duration::from_millis(1)));
    let expired = delete(&mut second, table, &[1]).await;
    assert_eq!(words(expired), "canceling statement due to lock timeout | ");
}

#[tokio::test]
async fn a_deadlock_has_exactly_one_victim() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let mut ring = Vec::new();
    for key in 1..=3 {
        let mut transaction = begin(&tables).await;
        add(&mut transaction, table, &[key], 2, 1).await.unwrap();
        ring.push(async move {
            add(&mut transaction, table, &[key % 3 + 1], 2, 1).await?;
            transaction.commit().await
        });
    }
    let outcomes = futures::future::join_all(ring.into_iter().map(tokio::spawn)).await;
    let failures = outcomes.into_iter().filter_map(|outcome| outcome.unwrap().err());
    assert_eq!(
        failures.map(|error| error.state).collect::<Vec<_>>(),
        [SqlState::DEADLOCK_DETECTED]
    );
    assert_eq!(committed_rows(&tables, table).await.iter().map(|row| row[2]).sum::<i32>(), 4);
}

#[tokio::test]
async fn newcomers_queue_behind_a_waiter_until_it_leaves() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let (mut reader, mut changer, mut late) =
        (begin(&tables).await, begin(&tables).await, begin(&tables).await);
    reader.lock_table(table, TableLock::AccessShare, Wait::Block).await.unwrap();
    let exclusive =
        waiting(changer.lock_table(table, TableLock::AccessExclusive, Wait::Block)).await;
    let shared = waiting(late.lock_table(table, TableLock::AccessShare, Wait::Block)).await;
    insert(&mut reader, table, &[&[4, 40]]).await.unwrap();
    drop(exclusive);
    shared.await.unwrap();
}

#[tokio::test]
async fn a_cycle_through_a_queue_is_no_deadlock() {
    let tables = open().await;
    let (one, two) = (accounts(&tables).await, create(&tables, "u", 1, &[], |_, _| ()).await);
    let (mut a, mut b, mut c) = (begin(&tables).await, begin(&tables).await, begin(&tables).await);
    a.lock_table(one, TableLock::AccessShare, Wait::Block).await.unwrap();
    c.lock_table(two, TableLock::AccessExclusive, Wait::Block).await.unwrap();
    let _b_waits = waiting(b.lock_table(one, TableLock::AccessExclusive, Wait::Block)).await;
    let _a_waits = waiting(a.lock_table(two, TableLock::AccessShare, Wait::Block)).await;
    c.lock_table(one, TableLock::AccessShare, Wait::Block).await.unwrap();
}

#[tokio::test]
async fn rolling_back_to_a_savepoint_frees_only_the_later_locks() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    add(&mut first, table, &[1], 2, 1).await.unwrap();
    let savepoint = first.savepoint();
    add(&mut first, table, &[1, 2], 2, 1).await.unwrap();
    let blocked = waiting(add(&mut second, table, &[2], 2, 5)).await;
    first.roll_back_to(&savepoint);
    blocked.await.unwrap();
    let blocked = waiting(add(&mut second, table, &[1], 2, 5)).await;
    first.commit().await.unwrap();
    blocked.await.unwrap();
    assert_eq!(rows(&mut second, table).await, [[1, 10, 6], [2, 20, 5], [3, 30, 0]]);
}

#[tokio::test]
async fn locks_outlast_a_commit_that_nobody_waits_for() {
    let store = GatedStore::default();
    let tables = open_on(Arc::new(store.clone()), Limits::default()).await;
    let table = accounts(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    add(&mut first, table, &[1], 2, 1).await.unwrap();
    let gate = store.before.write().await;
    drop(waiting(first.commit()).await);
    let blocked = waiting(add(&mut second, table, &[1], 2, 1)).await;
    drop(gate);
    blocked.await.unwrap();
    assert_eq!(rows(&mut second, table).await[0], [1, 10, 2]);
}

#[tokio::test]
async fn past_the_bound_all_keys_are_locked_unless_another_holds_one() {
    let limits = Limits { key_locks: 4, ..Limits::default() };
    let tables = open_on(Arc::new(MemoryStore::default()), limits).await;
    let table = create(&tables, "t", 2, &[&[0, 0]], |_, _| ()).await;
    let many: &[&[i32]] = &[&[1], &[2], &[3], &[4], &[5], &[6]];

    let (mut large, mut small) = (begin(&tables).await, begin(&tables).await);
    insert(&mut large, table, many).await.unwrap();
    assert_eq!(add(&mut small, table, &[0], 1, 1).await.unwrap(), 1);
    let blocked = waiting(insert(&mut small, table, &[&[7]])).await;
    drop(large);
    blocked.await.unwrap();

    let mut large = begin(&tables).await;
    insert(&mut large, table, many).await.unwrap();
    insert(&mut small, table, &[&[8]]).await.unwrap();
    drop(waiting(insert(&mut small, table, &[&[6]])).await);
}

#[tokio::test]
async fn every_wait_can_move_between_threads() {
    let tables = open().await;
    let table = accounts(&tables).await;
    let work = async move {
        let mut transaction = begin(&tables).await;
        select_for(&mut transaction, table, 1, RowLock::Update, Wait::Block).await?;
        let mut writer = transaction.writer(table, &Expressions).await?;
        writer.insert_unless_conflict(&mut values(&[1, 1, 1]), Arbiters::All).await?;
        writer.lock_or_reserve(&mut values(&[1, 1, 1])).await?;
        writer.finish_part().await?;
        transaction.validate_rows(table, &Expressions).await?;
        assert!(transaction.validate_foreign_key(table, table).await.is_err());
        transaction.truncate(table).await?;
        transaction.remove(table).await?;
        transaction.commit().await?;
        tables.close().await
    };
    tokio::spawn(work).await.unwrap().unwrap();
}
