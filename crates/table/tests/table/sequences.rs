//! Sequences, across restarts with and without a clean stop.

use std::sync::Arc;

use bennu_kv::{Store, model::MemoryStore};
use bennu_table::*;
use bennu_types::{SqlState, Type};

use crate::support::*;

fn sequence(oid: Oid, minimum: i64, maximum: i64, increment: i64) -> Sequence {
    let start = if increment > 0 { minimum } else { maximum };
    Sequence {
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
            let value = tables.sequences().next(&sequence).unwrap();
            assert!(value > last);
            last = value;
        }
        assert!(store.snapshot().version().0 - commits_before <= count / 32 + 1);
        tables = open_on(store.clone(), Limits::default()).await;
    }
    last = tables.sequences().next(&sequence).unwrap();
    tables.close().await.unwrap();
    let tables = open_on(store, Limits::default()).await;
    assert_eq!(tables.sequences().next(&sequence).unwrap(), last + 1);
}

#[tokio::test]
async fn a_sequence_that_was_never_committed_leaves_no_position_to_its_id() {
    let store = Arc::new(MemoryStore::default());
    for _ in 0..2 {
        let tables = open_on(store.clone(), Limits::default()).await;
        let sequence = sequence(begin(&tables).await.new_oid(), 1, 100, 1);
        assert_eq!(tables.sequences().next(&sequence).unwrap(), 1);
    }
}

#[tokio::test]
async fn a_sequence_stops_or_cycles_at_its_limit() {
    let tables = open().await;
    let sequences = tables.sequences();
    let rising = sequence(Oid(1), i64::MAX - 3, i64::MAX, 2);
    assert_eq!([(); 2].map(|()| sequences.next(&rising).unwrap()), [i64::MAX - 3, i64::MAX - 1]);
    assert_eq!(state(sequences.next(&rising)), SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED);
    let falling = Sequence { cycle: true, ..sequence(Oid(2), 1, 3, -1) };
    assert_eq!([(); 5].map(|()| sequences.next(&falling).unwrap()), [3, 2, 1, 3, 2]);
    sequences.set(&falling, 2, false).unwrap();
    assert_eq!(sequences.next(&falling).unwrap(), 2);
    assert_eq!(
        words(sequences.set(&falling, 5, true)),
        "setval: value 5 is out of bounds for sequence \"s\" (1..3) | "
    );
}
