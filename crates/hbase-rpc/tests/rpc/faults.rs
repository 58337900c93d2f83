//! Conditional writes, and calls whose requests or replies go astray.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use bennu_hbase_rpc::{
    Cell, Checked, Client, Condition, Error, KeyRange, Mutations, Read, Result, TableName,
};
use futures::FutureExt;

use crate::{
    fixture::{Fixture, NOW, cell, connect_through, scan_all},
    proxy::Proxy,
};

const HEAD: &[u8] = b"the head";

/// Swaps the head from one step to the next. Before step 1 it is absent.
async fn advance(client: &Client, table: &TableName, to: u8) -> Result<Checked> {
    let mut mutations = Mutations::default();
    mutations.put(HEAD, [cell(NOW + u64::from(to), &[to])]);
    let equals: &[u8] = if to == 1 { &[] } else { &[to - 1] };
    let condition = Condition { row: HEAD, family: b"a", qualifier: b"q", equals };
    client.check_and_mutate(table, condition, &mutations).await
}

fn wait_until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30));
        sleep(Duration::from_millis(10));
    }
}

pub async fn conditions_are_tested() {
    let fixture = Fixture::new().await;
    let Fixture { client, table } = &fixture;
    assert_eq!(advance(client, table, 2).await.unwrap(), Checked::Refused);
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::Applied);
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::Refused);

    let mut several = Mutations::default();
    several.put(HEAD, [Cell { family: b"b", ..cell(NOW, b"added") }]);
    several.delete_family(HEAD, b"a", NOW + 1);
    let on = |equals| Condition { row: HEAD, family: b"a", qualifier: b"q", equals };
    let check =
        async |equals, mutations| client.check_and_mutate(table, on(equals), mutations).await;
    assert_eq!(check(&[9], &several).await.unwrap(), Checked::Refused);
    assert_eq!(fixture.value(HEAD).await.unwrap(), [1]);
    assert_eq!(check(&[1], &several).await.unwrap(), Checked::Applied);
    assert_eq!(fixture.value(HEAD).await.unwrap(), b"added");

    let (none, mut stray) = (Mutations::default(), Mutations::default());
    stray.put(b"another row", [cell(NOW, b"")]);
    assert!(matches!(check(&[], &none).await, Err(Error::Refused(_))));
    assert!(matches!(check(&[], &stray).await, Err(Error::Refused(_))));

    // A try that a server turned away casts no doubt.
    client.move_region(table, HEAD).await.unwrap();
    assert_eq!(advance(client, table, 9).await.unwrap(), Checked::Refused);
}

pub async fn a_lost_reply_casts_doubt_on_a_refusal() {
    let (fixture, proxy) = (Fixture::new().await, Proxy::new());
    let (client, table) = (&connect_through(&proxy).await, &fixture.table);
    proxy.drop_replies(1, b"Multi");
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::RefusedAfterResend);
    assert_eq!((fixture.value(HEAD).await.unwrap(), proxy.dropped()), (vec![1], 1));
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::Refused);
}

pub async fn doubt_outlasts_a_failed_call() {
    let (fixture, proxy) = (Fixture::new().await, Proxy::new());
    let (client, table) = (&connect_through(&proxy).await, &fixture.table);
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::Applied);

    proxy.drop_replies(1, b"Multi");
    let hasty = client.with_deadline(Duration::from_millis(1500));
    assert!(matches!(advance(&hasty, table, 2).await, Err(Error::Unavailable(_))));
    wait_until(|| proxy.dropped() == 1);
    assert_eq!(advance(client, table, 2).await.unwrap(), Checked::RefusedAfterResend);

    proxy.drop_replies(1, b"Multi");
    assert!(advance(client, table, 3).now_or_never().is_none());
    wait_until(|| proxy.dropped() == 2);
    assert_eq!(advance(client, table, 3).await.unwrap(), Checked::RefusedAfterResend);
    assert_eq!(fixture.value(HEAD).await.unwrap(), [3]);
}

pub async fn a_late_request_is_refused() {
    let (fixture, proxy) = (Fixture::new().await, Proxy::new());
    let (client, table) = (&connect_through(&proxy).await, &fixture.table);
    proxy.hold_requests(1, b"Multi");
    proxy.drop_replies(1, b"Multi");
    assert_eq!(advance(client, table, 1).await.unwrap(), Checked::Applied);
    assert_eq!(advance(client, table, 2).await.unwrap(), Checked::Applied);
    assert_eq!((proxy.held(), proxy.dropped()), (1, 0));
    proxy.release();
    wait_until(|| proxy.dropped() == 1);
    assert_eq!(fixture.value(HEAD).await.unwrap(), [2]);
}

pub async fn calls_ride_out_lost_replies_and_cuts() {
    let (fixture, proxy) = (Fixture::new().await, Proxy::new());
    let (client, table) = (&connect_through(&proxy).await, &fixture.table);
    let read = &Read::default();
    let write_and_read = async |number: u32| {
        let key = number.to_be_bytes();
        let value = key.repeat(if number.is_multiple_of(10) { 50_000 } else { 1 });
        let mut mutations = Mutations::default();
        mutations.put(&key, [cell(NOW, &value)]);
        client.mutate(table, &mutations).await.unwrap();
        assert!(client.get(table, &[&key], read).await.unwrap().cells(0).eq([cell(NOW, &value)]));
        let range = KeyRange { start: vec![], end: Some((number + 1).to_be_bytes().into()) };
        assert_eq!(client.scan(table, range, true, 1, read).await.unwrap().rows.key(0), key);
    };

    for (number, method) in (1..).zip(["Scan", "Multi", "Get"]) {
        proxy.drop_replies(1, method.as_bytes());
        write_and_read(number).await;
        wait_until(|| proxy.dropped() == number as usize);
    }

    // Threads share the connections, and each must get its own replies.
    proxy.delay_replies(Duration::from_millis(5));
    std::thread::scope(|scope| {
        let work = |first: u32| {
            let calls = (first..first + 25).map(&write_and_read);
            futures::executor::block_on(futures::future::join_all(calls));
        };
        let threads = [100, 200, 300, 400].map(|first| scope.spawn(move || work(first)));
        let mut pause = Duration::from_millis(5);
        while !threads.iter().all(|thread| thread.is_finished()) {
            sleep(pause);
            pause = pause * 5 / 4;
            proxy.cut();
        }
    });
    assert_eq!(scan_all(client, table, KeyRange::default(), false, 50, read).await.len(), 103);
}

pub async fn an_outage_ends_at_the_deadline() {
    let (fixture, proxy) = (Fixture::new().await, Proxy::new());
    let (client, table) = (&connect_through(&proxy).await, &fixture.table);
    let (hasty, read) = (client.with_deadline(Duration::from_secs(1)), &Read::default());
    let outages: [&dyn Fn(bool); 2] = [&|is_on| proxy.set_down(is_on), &|is_on| {
        proxy.delay_replies(Duration::from_secs(if is_on { 30 } else { 0 }));
    }];
    for set_outage in outages {
        set_outage(true);
        let began = Instant::now();
        assert!(matches!(hasty.get(table, &[b"k"], read).await, Err(Error::Unavailable(_))));
        assert!((1.0..4.0).contains(&began.elapsed().as_secs_f64()), "{:?}", began.elapsed());
        set_outage(false);
        client.get(table, &[b"k"], read).await.unwrap();
    }
}
