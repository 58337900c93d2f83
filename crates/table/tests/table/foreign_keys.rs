//! Foreign keys: their actions, their deferral, and their locks.

use bennu_table::{Action::*, *};
use bennu_types::{SqlState, Type, Value};

use crate::support::*;

/// From the second column to the parent's primary key, which is its first.
pub fn reference(transaction: &Transaction, parent: &Table, action: Action) -> ForeignKey {
    ForeignKey {
        oid: transaction.new_oid(),
        name: "fk".into(),
        columns: vec![2],
        parent: parent.oid,
        parent_columns: vec![1],
        parent_key: parent.primary_key.as_ref().unwrap().oid,
        match_full: false,
        on_delete: action,
        on_delete_columns: Vec::new(),
        on_update: action,
        deferral: Deferral::NotDeferrable,
        validated: true,
    }
}

/// Parents 1 to 3, and children 10 of parent 1 and 20 of parent 2.
async fn family(action: Action, edit: impl FnOnce(&Transaction, &mut Table)) -> (Tables, Oid, Oid) {
    let tables = open().await;
    let parent = create(&tables, "p", 2, &[&[1, 0], &[2, 0], &[3, 0]], |_, _| ()).await;
    let child = create(&tables, "c", 2, &[&[10, 1], &[20, 2]], |transaction, table| {
        table.foreign_keys.push(reference(transaction, &definition(transaction, parent), action));
        table.columns[1].default = Some(StoredSql { text: "3".into(), relations: Vec::new() });
        edit(transaction, table);
    })
    .await;
    (tables, parent, child)
}

#[tokio::test]
async fn actions_reach_children_with_or_without_an_index() {
    let cases: [(Action, &[[i32; 2]]); 3] = [
        (Cascade, &[[20, 7]]),
        (SetNull, &[[10, NULL], [20, NULL]]),
        (SetDefault, &[[10, 3], [20, 3]]),
    ];
    for ((action, expected), is_indexed) in cases.into_iter().flat_map(|c| [(c, false), (c, true)])
    {
        let (tables, parent, child) = family(action, |transaction, table| {
            table.indexes.extend(is_indexed.then(|| index(transaction, "i", 2, false)));
        })
        .await;
        let mut transaction = begin(&tables).await;
        delete(&mut transaction, parent, &[1]).await.unwrap();
        add(&mut transaction, parent, &[2], 0, 5).await.unwrap();
        assert_eq!(rows(&mut transaction, child).await, expected);
        assert_indexes_are_right(&mut transaction, child).await;
        assert_eq!(delete(&mut transaction, parent, &[3]).await.is_err(), action == SetDefault);
    }
}

#[tokio::test]
async fn violations_are_worded_as_in_postgresql() {
    let (tables, parent, child) = family(NoAction, |_, _| ()).await;
    assert_eq!(
        words(insert(&mut begin(&tables).await, child, &[&[30, NULL], &[40, 9], &[5, 8]]).await),
        "insert or update on table \"c\" violates foreign key constraint \"fk\" \
         | Key (c2)=(9) is not present in table \"p\"."
    );
    assert_eq!(
        words(delete(&mut begin(&tables).await, parent, &[3, 2]).await),
        "update or delete on table \"p\" violates foreign key constraint \"fk\" on table \"c\" \
         | Key (c1)=(2) is still referenced from table \"c\"."
    );
    // Another row takes over each key, which is enough for NO ACTION but not for RESTRICT.
    add(&mut begin(&tables).await, parent, &[1, 2, 3], 0, -1).await.unwrap();
    let (tables, parent, _) = family(Restrict, |_, _| ()).await;
    assert_eq!(
        words(add(&mut begin(&tables).await, parent, &[1, 2, 3], 0, -1).await),
        "update or delete on table \"p\" violates RESTRICT setting of foreign key constraint \"fk\" \
         on table \"c\" | Key (c1)=(1) is referenced from table \"c\"."
    );
}

#[tokio::test]
async fn shifting_keys_cascades_in_the_order_of_the_parents() {
    let (tables, parent, child) =
        family(Cascade, |transaction, table| set_key(transaction, table, &[2])).await;
    let mut transaction = begin(&tables).await;
    add(&mut transaction, parent, &[3, 2, 1], 0, 1).await.unwrap();
    assert_eq!(rows(&mut transaction, child).await, [[10, 2], [20, 3]]);
}

#[tokio::test]
async fn a_table_may_refer_to_itself() {
    let tables = open().await;
    let tree = create(&tables, "t", 2, &[&[3, 2], &[2, 1], &[1, 1], &[4, NULL]], |own, table| {
        table.foreign_keys.push(reference(own, table, Cascade));
    })
    .await;
    let mut transaction = begin(&tables).await;
    add(&mut transaction, tree, &[1, 2], 0, 10).await.unwrap();
    assert_eq!(rows(&mut transaction, tree).await, [[3, 12], [4, NULL], [11, 11], [12, 11]]);
    delete(&mut transaction, tree, &[11]).await.unwrap();
    assert_eq!(rows(&mut transaction, tree).await, [[4, NULL]]);
}

#[tokio::test]
async fn keys_may_have_several_columns_of_other_types_in_a_unique_index() {
    let tables = open().await;
    let parent = create(&tables, "p", 1, &[], |transaction, table| {
        table.add_column("code", Type::Char(Some(3)), &Value::Null);
        let mut unique = index(transaction, "u", 2, true);
        unique.parts.push(IndexPart::ascending(1));
        table.indexes.push(unique);
    })
    .await;
    let child = create(&tables, "c", 1, &[], |transaction, table| {
        table.add_column("wide", Type::Int8, &Value::Null);
        table.add_column("code", Type::Text, &Value::Null);
        let parent = definition(transaction, parent);
        table.foreign_keys.push(ForeignKey {
            columns: vec![2, 3],
            parent_columns: vec![1, 2],
            parent_key: parent.indexes[0].oid,
            match_full: true,
            ..reference(transaction, &parent, Cascade)
        });
    })
    .await;
    let mut transaction = begin(&tables).await;
    let mut put = async |table, mut row: Vec<Value>| {
        let savepoint = transaction.savepoint();
        let mut writer = transaction.writer(table, &Expressions).await?;
        writer.insert(&mut row).await?;
        writer.finish().await.inspect_err(|_| transaction.roll_back_to(&savepoint))
    };
    put(parent, vec![Value::Int4(1), Value::text("a  ")]).await.unwrap();
    put(child, vec![Value::Int4(1), Value::Int8(1), Value::text("a ")]).await.unwrap();
    let too_wide = put(child, vec![Value::Int4(2), Value::Int8((1 << 32) + 1), Value::text("a")]);
    assert_eq!(state(too_wide.await), SqlState::FOREIGN_KEY_VIOLATION);
    let partly_null = put(child, vec![Value::Int4(3), Value::Int8(1), Value::Null]).await;
    assert!(words(partly_null).ends_with("mixing of null and nonnull key values."));
    add(&mut transaction, parent, &[1], 0, 1).await.unwrap();
    assert_eq!(rows(&mut transaction, child).await[0][..2], [1, 2]);
}

#[tokio::test]
async fn deferred_checks_wait_for_the_commit_or_for_set_constraints() {
    let defer = |_: &Transaction, table: &mut Table| {
        table.foreign_keys[0].deferral = Deferral::InitiallyDeferred;
    };
    let (tables, parent, child) = family(NoAction, defer).await;
    let mut transaction = begin(&tables).await;
    insert(&mut transaction, child, &[&[30, 8], &[40, 9]]).await.unwrap();
    assert_eq!(state(transaction.truncate(child).await), SqlState::OBJECT_IN_USE);
    insert(&mut transaction, parent, &[&[8]]).await.unwrap();
    let savepoint = transaction.savepoint();
    delete(&mut transaction, child, &[40]).await.unwrap();
    transaction.set_constraints(None, false).await.unwrap();
    assert_eq!(
        state(delete(&mut transaction, parent, &[1]).await),
        SqlState::FOREIGN_KEY_VIOLATION
    );
    transaction.roll_back_to(&savepoint);
    assert!(words(transaction.commit().await).ends_with("(9) is not present in table \"p\"."));
    assert_eq!(committed_rows(&tables, child).await.len(), 2);
}

#[tokio::test]
async fn a_child_holds_only_its_parents_key() {
    let (tables, parent, child) = family(NoAction, |_, _| ()).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    insert(&mut first, child, &[&[30, 3]]).await.unwrap();
    add(&mut second, parent, &[3], 1, 1).await.unwrap();
    let blocked = waiting(delete(&mut second, parent, &[3])).await;
    first.commit().await.unwrap();
    assert_eq!(state(blocked.await), SqlState::FOREIGN_KEY_VIOLATION);
}

#[tokio::test]
async fn a_child_waits_for_its_parents_delete() {
    let (tables, parent, child) = family(NoAction, |_, _| ()).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    let mut old = begin_at(&tables, Isolation::RepeatableRead).await;
    delete(&mut first, parent, &[3]).await.unwrap();
    let blocked = waiting(insert(&mut second, child, &[&[30, 3]])).await;
    first.commit().await.unwrap();
    assert_eq!(state(blocked.await), SqlState::FOREIGN_KEY_VIOLATION);
    assert_eq!(state(insert(&mut old, child, &[&[40, 3]]).await), SqlState::SERIALIZATION_FAILURE);
}

#[tokio::test]
async fn a_cascade_follows_a_child_that_moves_meanwhile() {
    let (tables, parent, child) = family(Cascade, |_, _| ()).await;
    let (mut mover, mut deleter) = (begin(&tables).await, begin(&tables).await);
    add(&mut mover, child, &[10], 0, 1).await.unwrap();
    let blocked = waiting(delete(&mut deleter, parent, &[1])).await;
    mover.commit().await.unwrap();
    blocked.await.unwrap();
    assert_eq!(rows(&mut deleter, child).await, [[20, 2]]);
}

#[tokio::test]
async fn a_new_key_is_tested_on_stored_rows() {
    let (tables, parent, _) = family(NoAction, |_, _| ()).await;
    let other = create(&tables, "o", 2, &[&[1, 2], &[2, NULL], &[3, 7], &[4, 5]], |_, _| ()).await;
    let mut transaction = begin(&tables).await;
    let mut table = definition(&transaction, other);
    let key = reference(&transaction, &definition(&transaction, parent), NoAction);
    let key = table.foreign_keys.push_mut(key).oid;
    transaction.put(table).await.unwrap();
    let outcome = transaction.validate_foreign_key(other, key).await;
    assert!(words(outcome).ends_with("Key (c2)=(7) is not present in table \"p\"."));
    delete(&mut transaction, other, &[3, 4]).await.unwrap();
    transaction.validate_foreign_key(other, key).await.unwrap();
}
