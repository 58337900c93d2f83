//! Writes of many rows on a server that has nothing cached, which fetch their rows ahead.

use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::concurrency::check_table;
use crate::server::Server;

pub fn trials() -> Vec<Trial> {
    trials![fetching_ahead_changes_no_outcome]
}

fn fetching_ahead_changes_no_outcome() {
    let mut server = Server::start();
    server.connect().lines(
        "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE, v int) SALT_BUCKETS = 4;
         CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE);
         CREATE INDEX ON child (parent); CREATE SEQUENCE s START 100000;
         INSERT INTO t SELECT 2 * n, 2 * n, 0 FROM generate_series(1, 1500) n",
    );
    let steps = [
        (
            "INSERT INTO t SELECT n, n, 1 FROM generate_series(1, 3000) n ON CONFLICT DO NOTHING",
            1500,
        ),
        ("INSERT INTO child SELECT n, n FROM generate_series(1, 3000) n", 3000),
        (
            "INSERT INTO t SELECT -n, n, 0 FROM generate_series(1, 1200) n
             ON CONFLICT (u) DO UPDATE SET v = t.v + 10",
            1200,
        ),
        ("UPDATE t SET u = -u", 3000),
        ("UPDATE t SET u = nextval('s') WHERE id <= 100", 100),
        ("DELETE FROM t WHERE id > 1200", 1800),
    ];
    for (sql, count) in steps {
        assert_eq!(server.stop(Signal::TERM).code(), Some(0));
        server.start_again().unwrap();
        let answer = server.connect().run(sql);
        assert!(answer.tags.concat().ends_with(&format!(" {count}")), "{sql}: {answer:?}");
    }
    let mut client = server.connect();
    // The first fault is reported, though a later row's is met first on looking ahead.
    let faulty = "INSERT INTO t VALUES (5000, -200, 0), (NULL, 1, 0)";
    assert_eq!(client.run(faulty).state(), "23505");
    let summary = "SELECT count(*), sum(v), min(u), max(u), (SELECT count(*) FROM child) FROM t";
    assert_eq!(client.lines(summary), ["1200 12600 -1200 100099 1200"]);
    check_table(&mut client, "t");
}
