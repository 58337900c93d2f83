//! The statistics views, the log, and what `--http` serves.

mod browser;
mod http;

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::server::{Server, connect};
use crate::wire::{Connection, PROTOCOL_3_0};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let own = trials![
        a_terminated_session_is_told_and_rolled_back,
        force_ends_the_sessions_of_a_database,
        activity_names_the_client,
        roles_see_and_stop_only_what_they_may,
        a_portal_counts_once_however_it_is_fetched,
        counts_of_concurrent_sessions_add_up,
        the_statements_kept_are_bounded,
        slow_statements_are_logged_with_their_plans,
    ];
    [own, http::trials(), browser::trials()].into_iter().flatten().collect()
}

/// Waits until a query gives this one row.
#[track_caller]
fn await_row(client: &mut Connection, sql: &str, row: &str) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while let rows = client.lines(sql)
        && rows != [row]
    {
        assert!(Instant::now() < deadline, "{sql} still gives {rows:?}");
        sleep(Duration::from_millis(20));
    }
}

fn pid(client: &mut Connection) -> String {
    client.lines("SELECT pg_backend_pid()").concat()
}

/// Reads until the server hangs up, and gives its last error.
fn last_words(client: &mut Connection) -> String {
    let mut answer = client.answer();
    while answer.status.is_some() {
        answer = client.answer();
    }
    format!("{} {}", answer.error.as_ref().map_or("", |error| error.field('S')), answer.state())
}

fn a_terminated_session_is_told_and_rolled_back() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines("CREATE TABLE t (k int PRIMARY KEY); CREATE TABLE held ()");
    admin.lines("BEGIN; LOCK held");
    let endless = "SELECT count(*) FROM generate_series(1, 1e15::int8)";
    for work in [None, Some("SELECT pg_sleep(1000)"), Some(endless), Some("LOCK held")] {
        let mut victim = server.connect();
        let pid = pid(&mut victim);
        victim.lines("BEGIN; INSERT INTO t VALUES (1)");
        if let Some(work) = work {
            victim.query(work).send();
            await_row(
                &mut admin,
                &format!("SELECT query FROM pg_stat_activity WHERE pid = {pid}"),
                work,
            );
        }
        assert_eq!(admin.lines(&format!("SELECT pg_terminate_backend({pid}, 100000)")), ["t"]);
        assert_eq!(admin.lines(&format!("SELECT count(*) FROM pg_locks WHERE pid = {pid}")), ["0"]);
        assert_eq!(last_words(&mut victim), "FATAL 57P01", "{work:?}");
    }
    admin.query("SELECT pg_terminate_backend(pg_backend_pid())");
    assert_eq!(last_words(&mut admin), "FATAL 57P01");
    assert_eq!(server.connect().lines("SELECT count(*) FROM t"), ["0"]);
}

fn force_ends_the_sessions_of_a_database() {
    let server = Server::start();
    let (mut admin, mut bystander) = (server.connect(), server.connect());
    admin.lines("CREATE ROLE keeper");
    admin.lines("CREATE DATABASE doomed OWNER keeper");
    let mut inside = connect(server.address, "doomed", "");
    inside.lines("BEGIN; CREATE TABLE t ()");
    admin.lines("SET ROLE keeper");
    assert_eq!(admin.run("DROP DATABASE doomed WITH (FORCE)").state(), "42501");
    assert_eq!(inside.lines("SELECT 1"), ["1"]);
    admin.lines("RESET ROLE");
    admin.lines("DROP DATABASE doomed WITH (FORCE)");
    assert_eq!(last_words(&mut inside), "FATAL 57P01");
    assert_eq!(bystander.lines("SELECT count(*) FROM pg_database WHERE datname = 'doomed'"), ["0"]);
}

fn activity_names_the_client() {
    let server = Server::start();
    let (mut admin, mut client) = (server.connect(), server.connect());
    let pid = pid(&mut client);
    let shown = |columns| format!("SELECT {columns} FROM pg_stat_activity WHERE pid = {pid}");
    assert_eq!(admin.lines(&shown("client_addr, client_port > 0")), ["127.0.0.1 t"]);

    // The cut falls inside a character.
    client.lines(&format!("SELECT  '{}'", "é".repeat(2000)));
    assert_eq!(admin.lines(&shown("octet_length(query), state")), ["1023 idle"]);

    client.parse("", "SELECT $1::int", &[]).bind("", "", &["1"]).execute("", 0).message(b'H', &[]);
    client.answer_until(b'C');
    assert_eq!(admin.lines(&shown("state, query")), ["active SELECT $1::int"]);
    client.sync();
    assert_eq!(admin.lines(&shown("state, xact_start")), ["idle NULL"]);
}

fn roles_see_and_stop_only_what_they_may() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines(
        "CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE heir LOGIN IN ROLE bob; \
         CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats; \
         CREATE ROLE stopper LOGIN IN ROLE pg_signal_backend",
    );
    let log_in = |role| {
        let mut client = Connection::open(server.address).unwrap();
        let answer = client.start_up(PROTOCOL_3_0, &[("user", role), ("database", "postgres")]);
        assert_eq!(answer.status, Some('I'), "{answer:?}");
        client
    };
    // It stays a superuser's session.
    admin.lines("SET SESSION AUTHORIZATION bob");
    for (role, sees, stops) in [
        ("ann", [false, false], [false, false]),
        ("bob", [true, false], [true, false]),
        ("heir", [true, false], [true, false]),
        ("watcher", [true, true], [false, false]),
        ("stopper", [false, false], [true, false]),
    ] {
        let (mut client, mut bob) = (log_in(role), log_in("bob"));
        for (place, other) in [&mut bob, &mut admin].into_iter().enumerate() {
            let pid = pid(other);
            let shown = client.lines(&format!(
                "SELECT query, state, num_nonnulls(query_start, client_addr, query_id, wait_event) \
                 FROM pg_stat_activity WHERE pid = {pid}"
            ));
            let expected = match sees[place] {
                true => "SELECT pg_backend_pid() idle 4",
                false => "<insufficient privilege> NULL 0",
            };
            assert_eq!(shown, [expected], "{role} {place}");
            for function in ["pg_cancel_backend", "pg_terminate_backend"] {
                let answer = client.run(&format!("SELECT {function}({pid})"));
                assert_eq!(answer.state(), if stops[place] { "00000" } else { "42501" }, "{role}");
            }
            assert_eq!(other.run("SELECT 1").state(), if stops[place] { "57P01" } else { "00000" });
        }
        for sql in [
            "SELECT pg_stat_reset()",
            "SELECT pg_stat_statements_reset()",
            "SET log_min_duration_statement = 0",
            "SELECT set_config('log_min_duration_statement', '-1', false)",
        ] {
            assert_eq!(client.run(sql).state(), "42501", "{role}: {sql}");
        }
    }
}

fn a_portal_counts_once_however_it_is_fetched() {
    let server = Server::start();
    let mut client = server.connect();
    let counted = "SELECT calls, rows, total_exec_time >= max_exec_time FROM pg_stat_statements \
                   WHERE query = 'SELECT generate_series($2, $1::int)'";
    client.parse("s", "SELECT generate_series(1, $1::int)", &[]);
    client.bind("", "s", &["5"]).execute("", 0).sync();
    assert_eq!(client.lines(counted), ["1 5 t"]);
    client.bind("", "s", &["5"]).execute("", 2).execute("", 2).execute("", 2).execute("", 2).sync();
    assert_eq!(client.lines(counted), ["2 10 t"]);
    client.bind("", "s", &["5"]).execute("", 1).sync();
    assert_eq!(client.lines(counted), ["3 11 t"]);
}

fn counts_of_concurrent_sessions_add_up() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines("CREATE TABLE t (k int PRIMARY KEY)");
    let counted = "SELECT n_tup_ins, idx_scan, \
        (SELECT sum(calls) FROM pg_stat_statements WHERE query = 'SELECT k FROM t WHERE k = $1') \
        FROM pg_stat_user_tables";
    std::thread::scope(|scope| {
        for first in [0, 100, 200, 300] {
            let mut client = server.connect();
            scope.spawn(move || {
                for key in first..first + 100 {
                    client.lines(&format!("INSERT INTO t VALUES ({key})"));
                    client.lines(&format!("SELECT k FROM t WHERE k = {key}"));
                }
            });
        }
        // Each of these collects the counts while they are being made, and the sessions end.
        await_row(&mut admin, counted, "400 400 400");
    });
    assert_eq!(admin.lines(counted), ["400 400 400"]);
}

fn the_statements_kept_are_bounded() {
    let server = Server::start();
    let mut client = server.connect();
    for round in 0..12 {
        let distinct = (0..500).map(|number| format!("RESET a.n{round}_{number};"));
        client.lines(&format!("{} SELECT 1 AS often", distinct.collect::<String>()));
    }
    let kept = "SELECT count(*) BETWEEN 4500 AND 5000, max(calls), \
                (SELECT dealloc > 0 FROM pg_stat_statements_info) FROM pg_stat_statements";
    assert_eq!(client.lines(kept), ["t 12 t"]);
}

fn slow_statements_are_logged_with_their_plans() {
    let server = Server::start();
    let mut client = server.connect();
    let logged = || {
        let log = server.log();
        log.lines()
            .filter(|line| line.contains("a slow statement"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    client.lines("CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    client.lines("SET log_min_duration_statement = '1h'");
    client.lines("SELECT * FROM t");
    client.lines("SET log_min_duration_statement = 0");
    assert_eq!(logged(), [""; 0]);

    client.lines("SELECT k FROM t WHERE v = 'a\nforged \u{1b}[31m'");
    client.parse("", "UPDATE t SET v = 'b' WHERE k = $1", &[]).bind("", "", &["1"]);
    client.execute("", 0).sync();
    client.lines("CREATE ROLE ann PASSWORD 'hunter2'");
    client.parse("", "ALTER ROLE ann PASSWORD 'hunter2'", &[]).bind("", "", &[]);
    client.execute("", 0).sync();
    let expected: [&[&str]; 4] = [
        &["duration_ms=", "v = 'a\\nforged", "FULL SCAN OVER t", "SUGGEST CREATE INDEX ON t (v)"],
        &["WHERE k = $1", "POINT LOOKUP OVER t", "KEY k = 1"],
        &["CREATE ROLE ann"],
        &["ALTER ROLE ann"],
    ];
    assert_eq!(logged().len(), expected.len(), "{}", server.log());
    for (line, parts) in logged().iter().zip(expected) {
        assert!(parts.iter().all(|part| line.contains(part)), "{line}");
    }
    assert!(!["hunter2", "\u{1b}", "\nforged"].iter().any(|it| server.log().contains(it)));
}
