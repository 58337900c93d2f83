//! What filters and limits mean on a real server, and the sizes at which a call changes its ways.

use std::time::{Duration, Instant};

use bennu_hbase_rpc::{Cell, Error, Filter, KeyRange, MAX_KEY_BYTES, Mutations, Op, Options, Read};

use crate::{
    fixture::{Fixture, NOW, cell, connect, connect_through, filtered, owned, scan_all, test},
    proxy::Proxy,
};

/// The keys that pass, joined.
async fn passing(fixture: &Fixture, read: &Read) -> String {
    let rows = scan_all(&fixture.client, &fixture.table, KeyRange::default(), false, 9, read).await;
    rows.into_iter().map(|(key, _)| String::from_utf8(key).unwrap()).collect()
}

pub async fn comparisons_have_the_cell_on_the_left() {
    let fixture = Fixture::new().await;
    fixture.put(NOW, &[(b"1", b"x\x01y"), (b"2", b"x\x7fy"), (b"3", b"x\x80y")]).await;
    let mut other = Mutations::default();
    other.put(b"4", [Cell { qualifier: b"other", ..cell(NOW, b"x\x7fy") }]);
    fixture.client.mutate(&fixture.table, &other).await.unwrap();
    let cases = [
        (Op::Less, "1"),
        (Op::AtMost, "12"),
        (Op::Equal, "2"),
        (Op::AtLeast, "23"),
        (Op::Greater, "3"),
    ];
    for (op, keys) in cases {
        assert_eq!(passing(&fixture, &filtered(test(op, None, b"x\x7fy"))).await, keys);
        assert_eq!(passing(&fixture, &filtered(test(op, Some(1), b"\x7f"))).await, keys);
    }
    assert_eq!(passing(&fixture, &filtered(Filter::And(vec![]))).await, "1234");
    assert_eq!(passing(&fixture, &filtered(Filter::Or(vec![]))).await, "");

    let read = filtered(test(Op::Equal, None, b"x\x7fy"));
    let page = fixture.client.scan(&fixture.table, KeyRange::default(), false, 9, &read).await;
    assert_eq!(page.unwrap().filtered, 3);
}

pub async fn an_earlier_test_guards_a_later_one() {
    let fixture = Fixture::new().await;
    // So far outside any block of the server's that to look there would throw, or worse.
    const OFFSET: usize = 5 << 20;
    let long = |last: u8| [&vec![9; OFFSET][..], &[last]].concat();
    fixture.put(NOW - 1, &[(b"3", b"\x01"), (b"4", &long(7))]).await;
    fixture.put(NOW, &[(b"1", b""), (b"2", b"\x01"), (b"3", &long(7)), (b"4", b"\x02")]).await;
    fixture.put(NOW, &[(b"5", &long(8))]).await;
    let guarded = |last: u8| {
        let guard = test(Op::AtLeast, None, &[9]);
        Filter::And(vec![guard, test(Op::Equal, Some(OFFSET as u32), &[last])])
    };
    for _ in ["in memory", "in a file"] {
        assert_eq!(passing(&fixture, &filtered(guarded(7))).await, "3");
        let any = Filter::Or(vec![guarded(7), test(Op::Equal, None, &[1]), guarded(8)]);
        assert_eq!(passing(&fixture, &filtered(any)).await, "235");
        fixture.client.compact(&fixture.table).await.unwrap();
    }
}

pub async fn times_and_versions_select_cells() {
    let fixture = Fixture::new().await;
    for (age, value) in [(2, &b"old"[..]), (1, b"middle"), (0, b"new")] {
        fixture.put(NOW - age, &[(b"k", value)]).await;
    }
    let values = async |read: Read| {
        let rows = fixture.client.get(&fixture.table, &[b"k"], &read).await.unwrap();
        rows.cells(0).map(|cell| cell.value.to_vec()).collect::<Vec<_>>()
    };
    let all = || Read { versions: Some(u32::MAX), ..Read::default() };
    assert_eq!(values(Read::default()).await, [b"new"]);
    assert_eq!(values(Read { times: Some(0..NOW), ..all() }).await, [&b"middle"[..], b"old"]);
    assert_eq!(values(Read { times: Some(NOW..u64::MAX), ..all() }).await, [b"new"]);
    assert!(values(Read { times: Some(NOW..NOW), ..all() }).await.is_empty());
    assert_eq!(values(Read { filter: Some(Filter::FirstCell), ..all() }).await, [b"new"]);
    let lengths = values(Read { filter: Some(Filter::LengthsOnly), ..all() }).await;
    assert_eq!(lengths, [3u32, 6, 3].map(u32::to_be_bytes));

    // A filter sees the newest cell of the time range, and no other.
    let middle = || filtered(test(Op::Equal, None, b"middle"));
    assert_eq!(passing(&fixture, &middle()).await, "");
    assert_eq!(passing(&fixture, &Read { times: Some(0..NOW), ..middle() }).await, "k");
    assert_eq!(passing(&fixture, &Read { times: Some(0..NOW - 1), ..middle() }).await, "");
}

pub async fn small_calls_are_one_round_trip() {
    let fixture = Fixture::new().await;
    let (table, read) = (&fixture.table, &Read::default());
    fixture.put(NOW, &[(b"a", b"1"), (b"b", b"2"), (b"c", b"3")]).await;
    let proxy = Proxy::new();
    let client = connect_through(&proxy).await;

    // Calls that miss the cache together share a lookup.
    let before = proxy.requests();
    let gets = (0..50).map(|_| client.get(table, &[b"a"], read));
    futures::future::try_join_all(gets).await.unwrap();
    assert!(proxy.requests() - before < 100);

    let before = proxy.requests();
    let range = || KeyRange { start: b"a".into(), end: Some(b"c".into()) };
    for is_reverse in [false, true] {
        let short = client.scan(table, range(), is_reverse, 3, read).await.unwrap();
        assert_eq!((short.rows.len(), short.rest), (2, None));
        let full = client.scan(table, range(), is_reverse, 1, read).await.unwrap();
        assert!(full.rows.len() == 1 && full.rest.is_some());
    }
    let rows = client.get(table, &[b"c", b"", b"x", b"a", b"c"], read).await.unwrap();
    let keys: Vec<_> = (0..rows.len()).map(|row| rows.key(row)).collect();
    assert_eq!(keys, [&b"c"[..], b"", b"", b"a", b"c"]);
    assert_eq!(proxy.requests() - before, 5);
}

pub async fn huge_keys_rows_and_batches_arrive_whole() {
    let fixture = Fixture::new().await;
    let Fixture { client, table } = &fixture;
    let read = &Read::default();
    let (longest, long) = (vec![b'k'; MAX_KEY_BYTES], vec![b'k'; 20_000]);
    let (huge, large) = (vec![1; 34 << 20], vec![2; 3 << 20]);
    let mut mutations = Mutations::default();
    mutations.put(b"a", [cell(NOW, b"small")]);
    let wide = [b"1", b"2", b"3", b"4"].map(|qualifier| Cell { qualifier, ..cell(NOW, &large) });
    mutations.put(b"b", wide);
    mutations.put(b"c", [cell(NOW, &huge)]);
    mutations.put(&long, [cell(NOW, b"long")]);
    mutations.put(&longest, [cell(NOW, b"longest")]);
    client.mutate(table, &mutations).await.unwrap();

    let keys = [b"a", b"b", b"c", &long[..], &longest];
    let mut expected = owned(&client.get(table, &keys, read).await.unwrap());
    let sizes = expected.iter().map(|(_, cells)| cells.iter().map(|c| c.3.len()).sum::<usize>());
    assert_eq!(sizes.collect::<Vec<_>>(), [5, 12 << 20, 34 << 20, 4, 7]);
    for (is_reverse, max_rows) in [(false, 1), (true, 9)] {
        let range = KeyRange { start: vec![], end: Some(vec![b'k'; 40_000]) };
        assert!(scan_all(client, table, range, is_reverse, max_rows, read).await == expected);
        expected.reverse();
    }

    // More than a server puts in one reply.
    let rows = client.get(table, &[&b"c"[..]; 5], read).await.unwrap();
    assert!((0..5).all(|row| rows.cells(row).eq([cell(NOW, &huge)])));

    let keys: Vec<_> = (0..15_000u32).map(u32::to_be_bytes).collect();
    let keys: Vec<&[u8]> = keys.iter().map(|key| &key[..]).collect();
    fixture.put(NOW, &keys.iter().map(|&key| (key, key)).collect::<Vec<_>>()).await;
    let rows = client.get(table, &keys, read).await.unwrap();
    assert!(keys.iter().enumerate().all(|(row, key)| rows.cells(row).eq([cell(NOW, key)])));
}

pub async fn slow_filters_make_progress() {
    let fixture = Fixture::new().await;
    let keys: Vec<_> = (0..6000u32).map(u32::to_be_bytes).collect();
    let rows: Vec<(&[u8], &[u8])> = keys.iter().map(|key| (&key[..], &key[..])).collect();
    fixture.put(NOW, &rows).await;

    // Enough tests for each row that the scan outlasts several heartbeats.
    let wanted = [&keys[0], &keys[5900], &keys[5999]];
    let misses = (0..3000u16).map(|number| test(Op::Equal, None, &number.to_be_bytes()));
    let tests = misses.chain(wanted.map(|key| test(Op::Equal, None, key)));
    let mut read = filtered(Filter::Or(tests.collect()));
    let try_timeout = Duration::from_millis(300);
    let client = connect(Options { try_timeout, ..Options::default() }).await;
    let table = &fixture.table;
    for columns in [vec![], vec![(b"a".to_vec(), vec![])]] {
        read.columns = columns;
        for is_reverse in [false, true] {
            let rows = scan_all(&client, table, KeyRange::default(), is_reverse, 9, &read).await;
            let mut found: Vec<_> = rows.iter().map(|(key, _)| &key[..]).collect();
            if is_reverse {
                found.reverse();
            }
            assert_eq!(found, wanted);
        }
    }
    let range = KeyRange { start: keys[1].into(), end: Some(keys[5900].into()) };
    let page = client.scan(table, range, false, 9, &read).await.unwrap();
    assert!(page.rows.is_empty() && page.filtered > 0);
    assert!(page.rest.is_some_and(|rest| *rest.start > keys[1][..]));
}

pub async fn bad_requests_fail_at_once() {
    let fixture = Fixture::new().await;
    let Fixture { client, table } = &fixture;
    let began = Instant::now();
    let stray = Read { columns: vec![(b"nowhere".into(), vec![])], ..Read::default() };
    let mut errors = vec![
        client.get(table, &[b"k"], &stray).await.err(),
        client.get(table, &[b"k", b"l"], &stray).await.err(),
        client.scan(table, KeyRange::default(), false, 1, &stray).await.err(),
    ];
    let writes = [
        (&b"k"[..], Cell { family: b"nowhere", ..cell(NOW, b"") }),
        (b"k", Cell { family: &[b'f'; 300], ..cell(NOW, b"") }),
        (b"k", cell(u64::MAX, b"")),
        (b"", cell(NOW, b"")),
        (&[1; MAX_KEY_BYTES + 1], cell(NOW, b"")),
    ];
    for (key, cell) in writes {
        let mut mutations = Mutations::default();
        mutations.put(key, [cell]);
        errors.push(client.mutate(table, &mutations).await.err());
    }
    assert!(errors.iter().all(|error| matches!(error, Some(Error::Refused(_)))), "{errors:?}");
    assert!(began.elapsed() < Duration::from_secs(20));
}
