//! Requests and replies that are lost or late, through a proxy.

use std::{pin::pin, thread::sleep, time::Duration};

use bennu_kv::Error;
use futures::poll;

use crate::{
    fixture::{Namespace, SPACE, eventually, now, rows, set, write},
    proxy::Proxy,
};

/// Found only in the requests that carry it, first to the log and then to the data table.
const MARKED: i64 = 0x5a5a_1234_5678_5a5a;

pub async fn a_commit_whose_reply_is_lost_happens_once(namespace: &Namespace) {
    let proxy = Proxy::new();
    let store = namespace.open_through(&proxy, namespace.options()).await;
    proxy.drop_replies(1, &MARKED.to_be_bytes());
    let version = set(&*store, 1, MARKED).await.unwrap();
    assert_eq!(proxy.dropped(), 1);
    proxy.delay_replies(Duration::from_millis(300));
    assert!(set(&*store, 2, 2).await.unwrap() > version);
    store.checkpoint().await.unwrap();
    assert_eq!(namespace.stored("data").await.0, 2);
    let next = namespace.writer().await;
    assert_eq!(rows(&*now(&*next)).await.unwrap(), [(1, MARKED), (2, 2)]);
}

pub async fn a_late_append_or_put_changes_nothing(namespace: &Namespace) {
    let proxy = Proxy::new();
    let store = namespace.open_through(&proxy, namespace.options()).await;
    proxy.hold_requests(1, &MARKED.to_be_bytes());
    set(&*store, 1, MARKED).await.unwrap();
    store.checkpoint().await.unwrap();
    proxy.hold_requests(1, format!("{}:data,", namespace.name).as_bytes());
    set(&*store, 2, 2).await.unwrap();
    store.checkpoint().await.unwrap();
    write(&*store, SPACE, [(1, Some(1)), (2, None)]).await.unwrap();
    store.close().await.unwrap();

    assert_eq!(proxy.held(), 2);
    proxy.release();
    sleep(Duration::from_millis(500));
    for store in [namespace.reader().await, namespace.writer().await] {
        assert_eq!(rows(&*now(&*store)).await.unwrap(), [(1, 1)]);
    }
}

pub async fn a_commit_in_doubt_when_deposed_says_so(namespace: &Namespace) {
    let proxy = Proxy::new();
    let old = namespace.open_through(&proxy, namespace.options()).await;
    proxy.drop_replies(usize::MAX, &MARKED.to_be_bytes());
    let mut commit = pin!(set(&*old, 1, MARKED));
    assert!(poll!(&mut commit).is_pending());
    eventually("the reply is lost", async || proxy.dropped() > 0).await;
    let new = namespace.writer().await;
    proxy.drop_replies(0, b"");
    assert!(matches!(commit.await, Err(Error::OutcomeUnknown { .. })));
    assert_eq!(rows(&*now(&*new)).await.unwrap(), [(1, MARKED)]);
}

pub async fn a_writer_without_a_lease_answers_nothing(namespace: &Namespace) {
    let (proxy, key) = (Proxy::new(), 1u32.to_be_bytes());
    let old = namespace.open_through(&proxy, namespace.options()).await;
    set(&*old, 1, 1).await.unwrap();
    old.checkpoint().await.unwrap();
    let reader = now(&*old);
    let cached = reader.get(SPACE, &key).await.unwrap();

    proxy.set_down(true);
    eventually("the lease lapses", async || !old.stalled_for().is_zero()).await;
    let mut read = reader.get(SPACE, &key);
    assert!(poll!(&mut read).is_pending());
    proxy.set_down(false);
    assert_eq!(read.await.unwrap(), cached);

    proxy.set_down(true);
    set(&*namespace.writer().await, 1, 2).await.unwrap();
    let mut read = reader.get(SPACE, &key);
    assert!(poll!(&mut read).is_pending());
    proxy.set_down(false);
    assert!(matches!(read.await, Err(Error::Deposed { .. })));
}
