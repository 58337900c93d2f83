//! Servers started with `--read-only`.

use std::thread;

use libtest_mimic::Trial;
use rustix::process::Signal;

use super::{Namespace, await_rows};
use crate::chance::rounds;
use crate::concurrency::check_table;
use crate::server::{Server, connect};

pub fn trials() -> Vec<Trial> {
    trials![
        every_write_is_refused,
        definitions_follow_the_writer,
        a_catalog_never_meets_the_rows_of_another_moment,
        an_unfinished_build_is_left_to_the_writer,
    ]
}

/// A writer that has run the SQL, and a reader that sees it.
fn pair(sql: &str) -> (Server, Server) {
    let namespace = Namespace::fresh().unwrap();
    let writer = Server::on(&namespace, &[]);
    writer.connect().lines(sql);
    writer.connect().lines("CHECKPOINT");
    (writer, Server::on(&namespace, &["--read-only"]))
}

fn every_write_is_refused() {
    let (writer, mut reader) = pair(
        "CREATE TABLE t (id serial PRIMARY KEY, v int) TTL = 1000; CREATE INDEX by_v ON t (v);
         INSERT INTO t (v) VALUES (7)",
    );
    let mut client = reader.connect();
    let writes = [
        "INSERT INTO t VALUES (2, 2)",
        "UPSERT INTO t VALUES (1, 2)",
        "UPDATE t SET v = 2",
        "DELETE FROM t WHERE false",
        "WITH gone AS (DELETE FROM t RETURNING *) TABLE gone",
        "EXPLAIN ANALYZE DELETE FROM t",
        "COPY t FROM STDIN",
        "SELECT * FROM t FOR UPDATE",
        "SELECT * FROM t FOR KEY SHARE",
        "SELECT nextval('t_id_seq')",
        "SELECT setval('t_id_seq', 5)",
        "CREATE TABLE u (a int)",
        "CREATE TABLE u AS TABLE t",
        "CREATE INDEX CONCURRENTLY ON t (v)",
        "CREATE DATABASE d",
        "COMMENT ON TABLE t IS 'x'",
        "REINDEX TABLE t",
        "TRUNCATE t",
        "DROP TABLE t",
        "VACUUM",
        "ANALYZE t",
        "UPDATE STATISTICS t",
        "FLUSH TABLE t",
        "COMPACT TABLE t",
        "SELECT 1; LOCK TABLE t",
    ];
    client.lines("SET default_transaction_read_only = off; RESET ALL");
    for sql in writes {
        assert_eq!(client.run(sql).state(), "25006", "{sql}");
    }
    for sql in ["BEGIN READ WRITE", "SET transaction_read_only = off"] {
        assert_eq!(client.run(sql).state(), "0A000", "{sql}");
    }
    client.lines("CHECKPOINT; LOCK TABLE t IN ROW EXCLUSIVE MODE; EXPLAIN DELETE FROM t");
    check_table(&mut client, "t");

    let role = "SELECT pg_is_in_recovery(), current_setting('in_hot_standby'),
        current_setting('transaction_read_only'), * FROM t";
    assert_eq!(client.lines(role), ["t on on 1 7"]);
    assert_eq!(client.parameters["in_hot_standby"], "on");
    assert_eq!(reader.stop(Signal::TERM).code(), Some(0));
    assert_eq!(writer.connect().lines(role), ["f off off 1 7"]);
}

fn definitions_follow_the_writer() {
    let (writer, reader) = pair("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (mut writing, [mut reading, mut pinned]) =
        (writer.connect(), [(); 2].map(|()| reader.connect()));
    reading.lines("PREPARE total AS SELECT sum(id) FROM t; EXECUTE total");
    assert_eq!(pinned.lines("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t"), ["1"]);

    writing.lines("ALTER TABLE t ADD v int DEFAULT 5");
    await_rows(&mut reading, "SELECT * FROM t", &["1 5"]);
    writing.lines("TRUNCATE t; INSERT INTO t VALUES (2, 6); CREATE INDEX by_v ON t (v)");
    await_rows(&mut reading, "EXECUTE total", &["2"]);
    assert!(reading.lines("EXPLAIN SELECT id FROM t WHERE v = 6")[0].contains("by_v"));
    assert_eq!(pinned.lines("SELECT id FROM t"), ["1"]);
    assert_eq!(pinned.lines("COMMIT; SELECT id FROM t"), ["2"]);

    writing.lines("CREATE SEQUENCE s; SELECT setval('s', 40)");
    await_rows(&mut reading, "SELECT last_value FROM s", &["40"]);
    writing.lines("SELECT setval('s', 50)");
    await_rows(&mut reading, "SELECT last_value FROM s", &["50"]);

    writing.lines("DROP TABLE t");
    writing.lines("CREATE DATABASE other");
    await_rows(&mut reading, "SELECT count(*) FROM pg_database WHERE datname = 'other'", &["1"]);
    assert_eq!(reading.run("EXECUTE total").state(), "42P01");
    assert_eq!(connect(reader.address, "other", "").lines("SELECT current_database()"), ["other"]);
}

/// Each change moves the rows or the entries to a new storage, which an older catalog does not know
/// and an older snapshot does not have.
fn a_catalog_never_meets_the_rows_of_another_moment() {
    const FILL: &str = "INSERT INTO t SELECT n, n FROM generate_series(1, 100) n";
    let (writer, reader) = pair(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, v int) SALT_BUCKETS = 3;
         CREATE INDEX by_v ON t (v); {FILL}"
    ));
    let changes = [
        &format!("TRUNCATE t; {FILL}"),
        "ALTER TABLE t ALTER v TYPE numeric",
        "REINDEX TABLE t",
        "DROP INDEX by_v",
        "CREATE INDEX CONCURRENTLY by_v ON t (v)",
        "ALTER TABLE t ALTER v TYPE int",
    ];
    thread::scope(|scope| {
        let changer = scope.spawn(|| {
            let (mut writing, mut reading) = (writer.connect(), reader.connect());
            for (step, change) in (0..rounds(12)).zip(changes.iter().cycle()) {
                writing.lines(change);
                writing.lines(&format!("COMMENT ON TABLE t IS '{step}'"));
                let seen = "SELECT obj_description('t'::regclass)";
                await_rows(&mut reading, seen, &[&step.to_string()]);
            }
        });
        let mut clients = ["READ COMMITTED", "REPEATABLE READ"].map(|it| (it, reader.connect()));
        while !changer.is_finished() {
            for (isolation, client) in &mut clients {
                client.lines(&format!("BEGIN ISOLATION LEVEL {isolation}"));
                for hint in ["NO_INDEX", "INDEX(t by_v)"].repeat(3) {
                    let sql = format!("SELECT /*+ {hint} */ count(*), sum(v) FROM t WHERE v > 0");
                    assert_eq!(client.lines(&sql), ["100 5050"], "{isolation}: {sql}");
                }
                client.lines("COMMIT");
            }
        }
    });
}

fn an_unfinished_build_is_left_to_the_writer() {
    let (mut writer, mut reader) = pair(
        "CREATE TABLE t (id int PRIMARY KEY, v int);
         INSERT INTO t SELECT n, n FROM generate_series(1, 1000) n;
         SET index_build_rate = 1; CREATE INDEX by_v ON t (v) ASYNC",
    );
    let is_valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_v'::regclass";
    writer.stop(Signal::KILL);
    assert_eq!(reader.connect().lines(is_valid), ["f"]);
    writer.start_again().unwrap();
    await_rows(&mut reader.connect(), is_valid, &["t"]);
    check_table(&mut reader.connect(), "t");
    assert_eq!(reader.stop(Signal::TERM).code(), Some(0));
    assert!(!reader.log().contains("WARN"), "{}", reader.log());
}
