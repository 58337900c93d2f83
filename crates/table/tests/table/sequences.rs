//! Sequences, across restarts with and without a clean stop.

use std::sync::Arc;

use bennu_kv::{Store, model::MemoryStore};
use bennu_table::*;
use bennu_types::{SqlState, Type};
use futures::FutureExt;

use crate::{gate::GatedStore, support::*};

fn sequence(oid: Oid, minimum: i64, maximum: i64, increment: i64) -> Sequence {
    let start = if increment > 0 { minimum } else { maximum };
    Sequence {
        access: Default::default(),
        comments: Default::default(),
        oid,
        schema: PUBLIC,
        name: "s".into(),
        ty: Type::Int8,
        increment,
        minimum,
        maximum,
        start,
        cache: 1,
        cycle: false,
        owner: None,
        counter: Counter { id: oid, first: start },
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_crash_skips_values_and_a_clean_stop_does_not() {
    let store = Arc::new(MemoryStore::default());
    let mut tables = open_on(store.clone(), Limits::default()).await;
    let mut transaction = begin(&tables).await;
    let sequence = sequence(transaction.new_oid(), 1, i64::MAX, 1);
    transaction.put(sequence.clone()).await.unwrap();
    transaction.commit().await.unwrap();
    let mut last = 0;
    for count in [1, 32, 33, 34, 2000] {
        let commits_before = store.snapshot().version().0;
        for _ in 0..count {
            let value = tables.sequences().next(&sequence).await.unwrap();
            assert!(value > last);
            last = value;
        }
        assert!(store.snapshot().version().0 - commits_before <= count / 32 + 1);
        tables = open_on(store.clone(), Limits::default()).await;
    }
    last = tables.sequences().next(&sequence).await.unwrap();
    tables.close().await.unwrap();
    let tables = open_on(store, Limits::default()).await;
    assert_eq!(tables.sequences().next(&sequence).await.unwrap(), last + 1);
}

#[tokio::test]
async fn a_sequence_that_was_never_committed_leaves_no_position_to_its_id() {
    let store = Arc::new(MemoryStore::default());
    for _ in 0..2 {
        let tables = open_on(store.clone(), Limits::default()).await;
        let sequence = sequence(begin(&tables).await.new_oid(), 1, 100, 1);
        assert_eq!(tables.sequences().next(&sequence).await.unwrap(), 1);
    }
}

#[tokio::test]
async fn a_sequence_stops_or_cycles_at_its_limit() {
    let tables = open().await;
    let sequences = tables.sequences();
    let rising = sequence(Oid(1), i64::MAX - 3, i64::MAX, 2);
    for value in [i64::MAX - 3, i64::MAX - 1] {
        assert_eq!(sequences.next(&rising).await.unwrap(), value);
    }
    assert_eq!(state(sequences.next(&rising).await), SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED);
    let falling = Sequence { cycle: true, ..sequence(Oid(2), 1, 3, -1) };
    for value in [3, 2, 1, 3, 2] {
        assert_eq!(sequences.next(&falling).await.unwrap(), value);
    }
    sequences.set(&falling, 2, false).await.unwrap();
    assert_eq!(sequences.next(&falling).await.unwrap(), 2);
    assert_eq!(
        words(sequences.set(&falling, 5, true).await),
        "setval: value 5 is out of bounds for sequence \"s\" (1..3) | "
    );
}

#[tokio::test]
async fn a_write_that_nobody_waits_for_is_not_overtaken() {
    let store = GatedStore::default();
    let tables = open_on(Arc::new(store.clone()), Limits::default()).await;
    let (sequences, sequence) = (tables.sequences(), sequence(Oid(1), 1, 1000, 1));
    assert_eq!(sequences.next(&sequence).await.unwrap(), 1);
    let gate = store.before.write().await;
    assert!(sequences.set(&sequence, 500, true).now_or_never().is_none());
    assert!(sequences.next(&sequence).now_or_never().is_none());
    assert_eq!(sequences.position(&sequence).await.unwrap().value, 1);
    drop(gate);
    assert_eq!(sequences.next(&sequence).await.unwrap(), 501);
}
