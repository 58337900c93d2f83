//! What the sweep deletes, and what it must leave.

use std::time::Duration;

use bennu_hbase::Options;
use bennu_kv::{Error, SpaceId, StorageId};

use crate::fixture::{Namespace, SPACE, eventually, now, rows, set, write};

fn hasty(namespace: &Namespace) -> Options {
    Options { purge_delay: Duration::ZERO, ..namespace.options() }
}

pub async fn deleted_rows_stay_deleted_and_free_their_space(namespace: &Namespace) {
    let (store, dropped) = (namespace.open(hasty(namespace)).await.unwrap(), StorageId(8));
    let all = |value| (0..600).map(move |key| (key, Some(value)));
    write(&*store, SpaceId::rows(dropped), all(0)).await.unwrap();
    let mut draft = store.draft();
    draft.discard(dropped, None);
    draft.commit().await.unwrap();
    for value in [1, 2] {
        write(&*store, SPACE, all(value)).await.unwrap();
        store.checkpoint().await.unwrap();
    }
    let held = now(&*store);
    write(&*store, SPACE, (0..600).map(|key| (key, (key < 10).then_some(3)))).await.unwrap();
    store.compact(&[SPACE.storage]).await.unwrap();

    let has_cells = async |count| namespace.stored("data").await.0 == count;
    eventually("all that the snapshot does not need goes", async || has_cells(1200).await).await;
    namespace.client.compact(&namespace.table("data")).await.unwrap();
    assert!(rows(&*held).await.unwrap().into_iter().eq((0..600).map(|key| (key, 2))));
    drop(held);
    eventually("only the live rows are left", async || has_cells(10).await).await;
    store.close().await.unwrap();

    namespace.client.compact(&namespace.table("data")).await.unwrap();
    let store = namespace.writer().await;
    assert!(rows(&*now(&*store)).await.unwrap().into_iter().eq((0..10).map(|key| (key, 3))));
    assert!(has_cells(10).await);
}

pub async fn a_reader_left_behind_is_told(namespace: &Namespace) {
    let writer = namespace.open(hasty(namespace)).await.unwrap();
    set(&*writer, 1, 1).await.unwrap();
    writer.checkpoint().await.unwrap();
    let reader = namespace.reader().await;
    let old = now(&*reader);
    set(&*writer, 1, 2).await.unwrap();
    writer.compact(&[SPACE.storage]).await.unwrap();
    let is_swept = async || {
        let is_swept = namespace.stored("data").await.0 == 1;
        match rows(&*old).await {
            Ok(found) => assert!(found == [(1, 1)] && !is_swept),
            Err(error) => assert!(matches!(error, Error::SnapshotTooOld), "{error}"),
        }
        is_swept
    };
    eventually("the old version goes", is_swept).await;
    assert_eq!(rows(&*now(&*reader)).await.unwrap(), [(1, 2)]);
}
