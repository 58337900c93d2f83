//! Clients that promise much, send much or ask for much, and then do not read or do not stay.

use std::time::Duration;

use libtest_mimic::Trial;

use super::bystander::{MEGABYTE, Watched, about};
use crate::wire::Connection;

const MOMENT: Duration = Duration::from_millis(200);

pub fn trials() -> Vec<Trial> {
    trials![
        a_declared_length_costs_nothing,
        large_messages_share_one_allowance,
        an_enormous_fetch_size_is_answered,
        clients_that_never_read_cost_little,
        replies_without_rows_do_not_pile_up,
        work_stops_when_its_client_has_gone,
        a_hang_up_is_seen_behind_unread_messages,
        an_idle_connection_is_probed,
    ]
}

/// Sends a Query of this length up to its first megabytes, which are zeros.
fn begin_message(client: &mut Connection, megabytes: usize, sent_megabytes: usize) {
    client.raw(b"Q").raw(&((megabytes * MEGABYTE + 4) as u32).to_be_bytes()).send();
    continue_message(client, sent_megabytes);
}

fn continue_message(client: &mut Connection, megabytes: usize) {
    let zeros = vec![0; MEGABYTE];
    for _ in 0..megabytes {
        client.raw(&zeros).send();
    }
}

fn a_declared_length_costs_nothing() {
    let mut watched = Watched::start(&[]);
    let mut promisers: Vec<_> = (0..200).map(|_| watched.connect()).collect();
    for client in &mut promisers {
        begin_message(client, 256, 0);
        client.raw(b"SELECT").send();
    }
    assert!(promisers[199].is_silent_for(MOMENT));
    let (mut client, value) = (watched.connect(), "x".repeat(4 * MEGABYTE));
    client.parse("", "SELECT octet_length($1::text)", &[]).bind("", "", &[&value]);
    assert_eq!(client.execute("", 0).sync().lines(), [value.len().to_string()]);
    watched.check();
}

/// A message that has come whole gets 08P01, since there is more behind its first zero.
fn large_messages_share_one_allowance() {
    let mut watched = Watched::start(&[]);
    watched.leeway_bytes = 640 * MEGABYTE;
    let mut holder = watched.connect();
    begin_message(&mut holder, 250, 200);
    let mut others: Vec<_> = (0..10).map(|_| watched.connect()).collect();
    others.iter_mut().for_each(|client| begin_message(client, 100, 99));
    watched.check();
    for client in &mut others {
        continue_message(client, 1);
        let error = client.answer().error.unwrap();
        assert!(error.field('C') == "53200" && error.field('D').contains("268435456"), "{error:?}");
        assert_eq!(client.lines("SELECT 1"), ["1"]);
    }

    // Room comes back when a connection ends, and when a message has been dealt with.
    assert_eq!(holder.cut_off().answer().state(), "08006");
    assert_eq!(holder.answer().kinds, "");
    watched.await_rest();
    for client in &mut others[..2] {
        begin_message(client, 130, 130);
        assert_eq!(client.answer().state(), "08P01");
    }
    watched.check();
}

fn an_enormous_fetch_size_is_answered() {
    let mut watched = Watched::start(&[]);
    let mut client = watched.connect();
    for is_short in [true, false] {
        client.lines(&format!("SET short_route = {is_short}"));
        client.parse("", "SELECT generate_series(1, 3) LIMIT 9223372036854775807", &[]);
        for max_rows in [i32::MAX, -1, i32::MIN] {
            let answer = client.bind("", "", &[]).execute("", max_rows).sync();
            assert_eq!(answer.lines(), ["1", "2", "3"]);
        }
        client.lines("BEGIN; DECLARE c CURSOR FOR SELECT generate_series(1, 3)");
        assert_eq!(client.lines("FETCH 2147483647 FROM c; COMMIT"), ["1", "2", "3"]);
    }
    watched.check();
}

fn clients_that_never_read_cost_little() {
    let mut watched = Watched::start(&[]);
    let endless = "SELECT repeat('x', 200) FROM generate_series(1, 1000000000000)";
    let columns: Vec<_> = (0..100).map(|number| format!("c{number:060} int")).collect();
    watched.connect().lines(&format!("CREATE TABLE wide ({})", columns.join(", ")));
    let mut deaf: Vec<_> = (0..8).map(|_| watched.connect()).collect();
    for clients in deaf.chunks_mut(4) {
        clients[0].query(endless).send();
        clients[1].query(&format!("COPY ({endless}) TO STDOUT")).send();
        clients[2].parse("", endless, &[]).bind("", "", &[]).execute("", i32::MAX).send();
        // Seven bytes ask for eight thousand.
        clients[3].parse("", "TABLE wide", &[]);
        (0..20_000).for_each(|_| _ = clients[3].describe('S', ""));
        clients[3].send();
    }
    watched.await_rest();
    watched.check();
}

/// The replies would come to 160 MB, and the text is one message.
fn replies_without_rows_do_not_pile_up() {
    let mut watched = Watched::start(&[]);
    let mut deaf = watched.connect();
    let columns: Vec<_> = (0..1000).map(|number| format!("c{number:060} int")).collect();
    deaf.lines(&format!("CREATE TABLE wide ({})", columns.join(", ")));
    deaf.query(&"TABLE wide;".repeat(2000)).send();
    watched.await_rest();
    watched.check();
}

fn work_stops_when_its_client_has_gone() {
    let mut watched = Watched::start(&[]);
    let mut client = watched.connect();
    client.lines("CREATE TABLE t (a bigint PRIMARY KEY); CREATE SEQUENCE s");
    let numbers = "generate_series(1, 1000000000000)";
    let statements = [
        format!("SELECT count(*) FROM {numbers}"),
        format!("SELECT count(*) FROM {numbers} n WHERE nextval('s') < 0"),
        format!(
            "SELECT (SELECT count(*) FROM {numbers} m WHERE m > n) FROM generate_series(1, 2) n"
        ),
        format!("INSERT INTO t SELECT n FROM {numbers} n WHERE n % 1000 = 0"),
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r"
            .into(),
        "SELECT pg_sleep(1000)".into(),
    ];
    for sql in statements {
        let mut leaver = watched.connect();
        leaver.lines("SELECT pg_advisory_lock(1)");
        assert!(leaver.query(&sql).is_silent_for(MOMENT), "{sql}");
        watched.check();
        drop(leaver);
        client.lines("SELECT pg_advisory_xact_lock(1)");
        watched.await_rest();
    }
    assert_eq!(client.lines("SELECT count(*) FROM t"), ["0"]);
}

fn a_hang_up_is_seen_behind_unread_messages() {
    let mut watched = Watched::start(&[]);
    let mut leaver = watched.connect();
    leaver.lines("SELECT pg_advisory_lock(1)");
    assert!(leaver.query("SELECT pg_sleep(1000)").is_silent_for(MOMENT));
    leaver.query("DROP TABLE checks").message(b'X', &[]).send();
    drop(leaver);
    watched.connect().lines("SELECT pg_advisory_lock(1)");
    watched.check();
}

/// Linux lists each socket's timer, and 2 is the one for keepalives.
fn an_idle_connection_is_probed() {
    let watched = Watched::start(&[]);
    let client = watched.connect();
    watched.await_rest();
    let ports = [watched.server.address, client.socket().local_addr().unwrap()].map(|it| it.port());
    let ends = format!(":{:04X} 0100007F:{:04X} ", ports[0], ports[1]);
    let sockets = about(&watched.server, "net/tcp");
    let timer = sockets.split_once(&ends).unwrap().1.split(' ').nth(2).unwrap();
    assert!(timer.starts_with("02:"), "{timer}");
}
