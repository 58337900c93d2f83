//! Changes of the catalog, racing each other and older snapshots.

use std::sync::Arc;

use bennu_kv::{Span, Store, model::MemoryStore};
use bennu_table::{Isolation::RepeatableRead, *};
use bennu_types::{SqlState, Type, Value};

use crate::{gate::GatedStore, support::*};

#[tokio::test]
async fn the_catalog_survives_a_restart_and_ids_are_not_reused() {
    let store = Arc::new(MemoryStore::default());
    let tables = open_on(store.clone(), Limits::default()).await;
    let kept = create(&tables, "kept", 2, &[&[1, 2]], |_, _| ()).await;
    let dropped = create(&tables, "dropped", 1, &[&[1]], |_, _| ()).await;
    let mut transaction = begin(&tables).await;
    let space = Layout::of_table(&definition(&transaction, dropped)).space(0);
    transaction.remove(dropped).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(store.reader(&store.snapshot()).estimate(space, &[Span::all()]), 0);

    let reopened = open_on(store, Limits::default()).await;
    let catalog = reopened.catalog();
    let database = catalog.find_database("postgres").unwrap();
    assert_eq!(catalog.find_schema(database.oid, "public").unwrap().oid, PUBLIC);
    let names: Vec<_> = catalog.relations(PUBLIC).map(Relation::name).collect();
    assert_eq!(names, ["kept", "kept_pkey"]);
    assert_eq!(catalog.table(kept), tables.catalog().table(kept));
    assert!(begin(&reopened).await.new_oid() > dropped);
}

#[tokio::test]
async fn a_name_has_one_taker_and_unrelated_changes_both_land() {
    let tables = open().await;
    let (mut first, mut second, mut third) =
        (begin(&tables).await, begin(&tables).await, begin(&tables).await);
    let (one, two, three) =
        (define(&first, "t", 1), define(&second, "t", 1), define(&third, "u", 1));
    first.put(one).await.unwrap();
    third.put(three).await.unwrap();
    let blocked = waiting(second.put(two)).await;
    first.commit().await.unwrap();
    assert_eq!(words(blocked.await), "relation \"t\" already exists | ");
    third.commit().await.unwrap();
    assert_eq!(tables.catalog().relations(PUBLIC).count(), 4);
}

#[tokio::test]
async fn a_stale_definition_cannot_be_stored() {
    let tables = open().await;
    let table = create(&tables, "t", 1, &[], |_, _| ()).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    let (mut one, mut two) = (definition(&first, table), definition(&second, table));
    one.add_column("one", Type::Text, &Value::Null);
    two.add_column("two", Type::Text, &Value::Null);
    first.put(one).await.unwrap();
    first.commit().await.unwrap();
    second.start_statement().await.unwrap();
    assert_eq!(state(second.put(two).await), SqlState::SERIALIZATION_FAILURE);
}

#[tokio::test]
async fn nothing_is_left_in_a_dropped_schema() {
    let tables = open().await;
    let (mut creator, mut dropper) = (begin(&tables).await, begin(&tables).await);
    creator.put(define(&creator, "t", 1)).await.unwrap();
    let blocked = waiting(dropper.remove(PUBLIC)).await;
    creator.commit().await.unwrap();
    blocked.await.unwrap();
    assert_eq!(state(dropper.commit().await), SqlState::DEPENDENT_OBJECTS_STILL_EXIST);
}

#[tokio::test]
async fn a_snapshot_and_its_catalog_agree_while_a_change_commits() {
    let store = GatedStore::default();
    let tables = open_on(Arc::new(store.clone()), Limits::default()).await;
    let table = create(&tables, "t", 1, &[&[1]], |_, _| ()).await;
    let mut changer = begin(&tables).await;
    let mut wider = definition(&changer, table);
    wider.add_column("c2", Type::Int4, &Value::Null);
    changer.rewrite(wider, &Expressions, |_| Ok(values(&[1, 2]))).await.unwrap();
    let (before, after) = (store.before.write().await, store.after.write().await);
    let commit = waiting(changer.commit()).await;
    assert_eq!(committed_rows(&tables, table).await, [[1]]);
    drop(before);
    let commit = waiting(commit).await;
    assert_eq!(committed_rows(&tables, table).await, [[1, 2]]);
    drop((commit, after));
    insert(&mut begin(&tables).await, table, &[&[2, 3]]).await.unwrap();
}

#[tokio::test]
async fn a_writer_that_waited_for_a_new_index_keeps_it() {
    let tables = open().await;
    let table = create(&tables, "t", 2, &[&[1, 1]], |_, _| ()).await;
    let (mut builder, mut writer) = (begin(&tables).await, begin(&tables).await);
    add_index(&mut builder, table).await;
    let blocked = waiting(insert(&mut writer, table, &[&[2, 2]])).await;
    builder.commit().await.unwrap();
    blocked.await.unwrap();
    writer.commit().await.unwrap();
    assert_indexes_are_right(&mut begin(&tables).await, table).await;
}

async fn add_index(transaction: &mut Transaction, table: Oid) -> Oid {
    let mut table = definition(transaction, table);
    let index = index(transaction, &format!("i{}", table.indexes.len()), 2, false);
    let oid = table.indexes.push_mut(index).oid;
    transaction.put(table).await.unwrap();
    transaction.build_index(oid, &Expressions).await.unwrap();
    oid
}

#[tokio::test]
async fn an_old_snapshot_keeps_but_does_not_read_newer_indexes() {
    let tables = open().await;
    let table = create(&tables, "t", 2, &[&[1, 1]], |_, _| ()).await;
    let (mut old, mut other) = (begin_at(&tables, RepeatableRead).await, begin(&tables).await);
    insert(&mut other, table, &[&[2, 2]]).await.unwrap();
    add_index(&mut other, table).await;
    other.commit().await.unwrap();
    insert(&mut old, table, &[&[3, 3]]).await.unwrap();
    add_index(&mut old, table).await;
    let states = |table: Table| table.indexes.iter().map(|index| index.state).collect::<Vec<_>>();
    assert_eq!(states(definition(&old, table)), [IndexState::NewerThanSnapshot; 2]);
    old.commit().await.unwrap();
    let mut later = begin(&tables).await;
    assert_eq!(states(definition(&later, table)), [IndexState::Ready; 2]);
    assert_indexes_are_right(&mut later, table).await;
}

#[tokio::test]
async fn an_old_snapshot_reads_but_does_not_write_a_truncated_table() {
    let tables = open().await;
    let table = create(&tables, "t", 1, &[&[1]], |_, _| ()).await;
    let (mut old, mut other) = (begin_at(&tables, RepeatableRead).await, begin(&tables).await);
    other.truncate(table).await.unwrap();
    other.commit().await.unwrap();
    assert_eq!(rows(&mut old, table).await, [[1]]);
    assert_eq!(state(insert(&mut old, table, &[&[2]]).await), SqlState::SERIALIZATION_FAILURE);
    assert!(committed_rows(&tables, table).await.is_empty());
}

#[tokio::test]
async fn new_constraints_are_tested_on_stored_rows() {
    let tables = open().await;
    let table = create(&tables, "t", 3, &[&[1, -1, NULL], &[2, -1, 0]], |_, _| ()).await;
    let mut transaction = begin(&tables).await;
    let (original, start) = (definition(&transaction, table), transaction.savepoint());

    let mut keyed = original.clone();
    set_key(&transaction, &mut keyed, &[2]);
    assert_eq!(
        words(transaction.rewrite(keyed, &Expressions, |row| Ok(row.to_vec())).await),
        "could not create unique index \"t_pkey\" | Key (c2)=(-1) is duplicated."
    );
    transaction.roll_back_to(&start);

    let mut strict = original.clone();
    strict.columns[2].not_null = true;
    transaction.put(strict).await.unwrap();
    assert_eq!(
        words(transaction.validate_rows(table, &Expressions).await),
        "column \"c3\" of relation \"t\" contains null values | "
    );

    let mut checked = original.clone();
    let (oid, condition) = (transaction.new_oid(), sql("positive", &original, 2));
    checked.checks.push(Check { oid, name: "c".into(), condition, validated: true });
    transaction.put(checked).await.unwrap();
    assert_eq!(
        words(transaction.validate_rows(table, &Expressions).await),
        "check constraint \"c\" of relation \"t\" is violated by some row | "
    );
}
