//! What a statement sees and does when another has written since its snapshot.

use bennu_table::{Isolation::RepeatableRead, *};
use bennu_types::{SqlState, Value};

use crate::support::*;

async fn pair(tables: &Tables) -> Oid {
    create(tables, "t", 3, &[&[1, 10, 0], &[2, 20, 0]], |transaction, table| {
        table.indexes.push(index(transaction, "t_c2_key", 2, true));
        let (oid, condition) = (transaction.new_oid(), sql("positive", table, 2));
        table.checks.push(Check { oid, name: "t_c2_check".into(), condition, validated: true });
    })
    .await
}

#[tokio::test]
async fn read_committed_writes_over_the_newest_version() {
    let tables = open().await;
    let table = pair(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    add(&mut first, table, &[1], 2, 1).await.unwrap();
    delete(&mut first, table, &[2]).await.unwrap();
    let blocked = waiting(add(&mut second, table, &[1, 2], 2, 1)).await;
    first.commit().await.unwrap();
    assert_eq!(blocked.await.unwrap(), 1);
    assert_eq!(rows(&mut second, table).await, [[1, 10, 2]]);
}

#[tokio::test]
async fn repeatable_read_keeps_its_snapshot_and_refuses_to_write_past_it() {
    let tables = open().await;
    let table = pair(&tables).await;
    let (mut old, mut other) = (begin_at(&tables, RepeatableRead).await, begin(&tables).await);
    add(&mut other, table, &[1], 2, 1).await.unwrap();
    delete(&mut other, table, &[2]).await.unwrap();
    other.commit().await.unwrap();
    assert_eq!(rows(&mut old, table).await, [[1, 10, 0], [2, 20, 0]]);
    let prefix = "could not serialize access due to concurrent";
    assert_eq!(words(delete(&mut old, table, &[1]).await), format!("{prefix} update | "));
    assert_eq!(words(delete(&mut old, table, &[2]).await), format!("{prefix} delete | "));
    for reuse in [[2, 99], [9, 20]] {
        assert_eq!(
            state(insert(&mut old, table, &[&reuse]).await),
            SqlState::SERIALIZATION_FAILURE
        );
    }
}

#[tokio::test]
async fn a_statement_writes_a_row_once() {
    let tables = open().await;
    let table = pair(&tables).await;
    let mut transaction = begin(&tables).await;
    assert_eq!(add(&mut transaction, table, &[1, 1], 2, 1).await.unwrap(), 1);
    assert_eq!(add(&mut transaction, table, &[2, 1, 2], 0, 1).await.unwrap(), 2);
    assert_eq!(rows(&mut transaction, table).await, [[2, 10, 1], [3, 20, 0]]);
}

#[tokio::test]
async fn broken_constraints_are_worded_as_in_postgresql() {
    let tables = open().await;
    let table = pair(&tables).await;
    let mut transaction = begin(&tables).await;
    assert_eq!(
        words(insert(&mut transaction, table, &[&[NULL, 1]]).await),
        "null value in column \"c1\" of relation \"t\" violates not-null constraint \
         | Failing row contains (null, 1, null)."
    );
    assert_eq!(
        words(insert(&mut transaction, table, &[&[3, -1, 2]]).await),
        "new row for relation \"t\" violates check constraint \"t_c2_check\" \
         | Failing row contains (3, -1, 2)."
    );
    let error = insert(&mut transaction, table, &[&[1, 5]]).await.unwrap_err();
    let fields = [&error.schema, &error.table, &error.constraint].map(Option::as_deref);
    assert_eq!(fields, [Some("public"), Some("t"), Some("t_pkey")]);
    insert(&mut transaction, table, &[&[3, NULL], &[4, NULL]]).await.unwrap();
    transaction.set_read_only(true);
    let refused = insert(&mut transaction, table, &[&[5]]).await;
    assert_eq!(state(refused), SqlState::READ_ONLY_SQL_TRANSACTION);
}

#[tokio::test]
async fn conflicts_are_skipped_or_locked_only_on_their_arbiters() {
    let tables = open().await;
    let table = pair(&tables).await;
    let mut transaction = begin(&tables).await;
    let unique = [definition(&transaction, table).indexes[0].oid];
    let mut writer = transaction.writer(table, &Expressions).await.unwrap();
    let on_unique = Arbiters::Only(&unique);
    assert!(!writer.insert_unless_conflict(&mut values(&[7, 10, 0]), Arbiters::All).await.unwrap());
    let other_key = writer.insert_unless_conflict(&mut values(&[1, 70, 0]), on_unique).await;
    assert_eq!(state(other_key), SqlState::UNIQUE_VIOLATION);
    let on_primary = Arbiters::Only(std::slice::from_ref(&table));
    assert!(!writer.insert_unless_conflict(&mut values(&[1, 70, 0]), on_primary).await.unwrap());
    let holder = writer.insert_or_lock(&mut values(&[8, 20, 0]), on_unique).await.unwrap().unwrap();
    assert_eq!(holder.values, values(&[2, 20, 0]));
    assert!(writer.insert_or_lock(&mut values(&[9, 90, 0]), on_unique).await.unwrap().is_none());
    let again = writer.insert_or_lock(&mut values(&[10, 90, 0]), on_unique).await;
    assert_eq!(state(again), SqlState::CARDINALITY_VIOLATION);
    let own = writer.lock_or_reserve(&mut values(&[9, NULL, NULL])).await.unwrap().unwrap();
    assert_eq!(own.values[1], Value::Int4(90));
    assert!(writer.lock_or_reserve(&mut values(&[11, NULL, NULL])).await.unwrap().is_none());
    // The skipped row's key is not kept from others.
    insert(&mut begin(&tables).await, table, &[&[7, 77]]).await.unwrap();
}

#[tokio::test]
async fn a_conflict_that_goes_away_during_the_wait_becomes_an_insert() {
    let tables = open().await;
    let table = pair(&tables).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    add(&mut first, table, &[1], 2, 1).await.unwrap();
    let (mut writer, mut row) =
        (second.writer(table, &Expressions).await.unwrap(), values(&[5, 10, 0]));
    let blocked = waiting(writer.insert_or_lock(&mut row, Arbiters::All)).await;
    add(&mut first, table, &[1], 1, 1).await.unwrap();
    first.commit().await.unwrap();
    assert!(blocked.await.unwrap().is_none());
    writer.finish().await.unwrap();
    assert_eq!(rows(&mut second, table).await, [[1, 11, 1], [2, 20, 0], [5, 10, 0]]);
}
