//! Online builds, and the checker against an index damaged from below.

use std::{num::NonZeroU64, sync::Arc, time::Duration};

use bennu_kv::{Store, model::MemoryStore};
use bennu_table::*;

use crate::support::*;

/// Commits an index on the second column, covering the third, as still to be built.
pub async fn register(tables: &Tables, table: Oid, edit: impl FnOnce(&mut Index)) -> Oid {
    let mut transaction = begin(tables).await;
    let mut table = definition(&transaction, table);
    let mut index = index(&transaction, &format!("i{}", table.indexes.len()), 2, false);
    (index.state, index.include) = (IndexState::Building { resumes: false }, vec![3]);
    edit(&mut index);
    let oid = table.indexes.push_mut(index).oid;
    transaction.put(table).await.unwrap();
    transaction.commit().await.unwrap();
    oid
}

fn state_of(tables: &Tables, index: Oid) -> IndexState {
    let catalog = tables.catalog();
    let Some(Relation::Index(_, index)) = catalog.relation(index) else { panic!("no such index") };
    index.state
}

const ROWS: &[&[i32]] = &[&[1, 10, 0], &[2, 20, 0], &[3, 30, 0]];

#[tokio::test]
async fn each_kind_of_damage_is_counted_and_can_be_repaired() {
    for kind in [IndexKind::Global, IndexKind::Local] {
        let tables = open().await;
        let table = create(&tables, "t", 3, ROWS, |_, _| ()).await;
        let index = register(&tables, table, |index| index.kind = kind).await;
        tables.build_index_online(index, &Expressions, None).await.unwrap();
        let layout = layout_of(tables.catalog().table(table).unwrap(), Some(index));
        let (store, space) = (tables.store(), layout.space(0));
        let key = |parts: [i32; 2]| layout.row_key(&values(&parts)).bytes;
        let entry = store.reader(&store.snapshot()).get(space, &key([10, 1])).await;
        let entry = entry.unwrap().unwrap().row;
        let damage = [
            (key([10, 1]), None, [2, 1, 0, 0]),
            (key([11, 2]), Some(entry.as_ref()), [3, 1, 1, 0]),
            (key([12, 9]), Some(entry.as_ref()), [4, 1, 2, 0]),
            (vec![1], Some(entry.as_ref()), [5, 1, 3, 0]),
            (key([30, 3]), Some(Default::default()), [5, 1, 3, 1]),
        ];
        let counts = async || {
            let report = begin(&tables).await.check_index(index, &Expressions).await.unwrap();
            [report.entries, report.missing, report.stray, report.stale]
        };
        for (key, row, expected) in damage {
            let mut draft = store.draft();
            draft.write(space, &key, row).unwrap();
            draft.commit().await.unwrap();
            assert_eq!(counts().await, expected);
        }
        tables.build_index_online(index, &Expressions, None).await.unwrap();
        assert_eq!(counts().await, [3, 0, 0, 0]);
    }
}

#[tokio::test]
async fn a_build_outwaits_older_writers_and_holds_up_no_later_one() {
    let tables = open().await;
    let table = create(&tables, "t", 3, ROWS, |_, _| ()).await;
    let mut older = begin(&tables).await;
    insert(&mut older, table, &[&[4, 40]]).await.unwrap();
    let index = register(&tables, table, |_| ()).await;
    let build = waiting(tables.build_index_online(index, &Expressions, None)).await;
    assert_eq!(tables.builds()[0].phase, BuildPhase::WaitingBeforeBuild);
    let mut later = begin(&tables).await;
    add(&mut later, table, &[1], 1, 1).await.unwrap();
    later.commit().await.unwrap();
    older.commit().await.unwrap();
    build.await.unwrap();
    assert!(tables.builds().is_empty());
    assert_eq!(state_of(&tables, index), IndexState::Ready);
    assert_indexes_are_right(&mut begin(&tables).await, table).await;
}

#[tokio::test]
async fn a_duplicate_made_during_the_scan_fails_the_build_which_can_run_again() {
    let tables = open().await;
    let table = create(&tables, "t", 3, ROWS, |_, _| ()).await;
    let index = register(&tables, table, |index| index.unique = true).await;
    let build = waiting(tables.build_index_online(index, &Expressions, NonZeroU64::new(20))).await;
    let status = tables.builds()[0];
    assert_eq!((status.phase, status.rows_total, status.rows_done), (BuildPhase::Scanning, 3, 1));
    let mut writer = begin(&tables).await;
    insert(&mut writer, table, &[&[4, 30]]).await.unwrap();
    writer.commit().await.unwrap();
    assert_eq!(
        words(build.await),
        "could not create unique index \"i0\" | Key (c2)=(30) is duplicated."
    );
    assert_eq!(state_of(&tables, index), IndexState::Disabled);

    let mut writer = begin(&tables).await;
    delete(&mut writer, table, &[3]).await.unwrap();
    writer.commit().await.unwrap();
    tables.build_index_online(index, &Expressions, None).await.unwrap();
    assert_eq!(state_of(&tables, index), IndexState::Ready);
    assert_indexes_are_right(&mut begin(&tables).await, table).await;
}

#[tokio::test]
async fn an_interrupted_build_is_disabled_unless_it_resumes() {
    let store: Arc<dyn Store> = Arc::new(MemoryStore::default());
    let tables = open_on(store.clone(), Limits::default()).await;
    let table = create(&tables, "t", 3, ROWS, |_, _| ()).await;
    let cancelled = register(&tables, table, |_| ()).await;
    drop(waiting(tables.build_index_online(cancelled, &Expressions, NonZeroU64::new(1))).await);
    while state_of(&tables, cancelled) != IndexState::Disabled {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let killed = register(&tables, table, |_| ()).await;
    let resumes = |index: &mut Index| index.state = IndexState::Building { resumes: true };
    let resumed = register(&tables, table, resumes).await;
    let tables = open_on(store, Limits::default()).await;
    assert_eq!(state_of(&tables, killed), IndexState::Disabled);
    assert_eq!(tables.unfinished_builds(), [resumed]);
}
