//! Statements whose rows outgrow the least memory that a server takes. They must answer as a
//! server with memory to spare does, and leave no file behind.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use libtest_mimic::Trial;

use crate::server::Server;
use crate::wire::Connection;

const LEAST_MEMORY: &str = "32MB";

/// Twelve megabytes. `pad` is unique, `pair` repeats and has NULLs, and most rows share a `skewed`.
const TABLE: &str = "
    CREATE TABLE t (id int PRIMARY KEY, pair int, skewed int, price numeric, pad text);
    INSERT INTO t SELECT n, nullif(n % 1500, 7), CASE WHEN n % 10 = 0 THEN n ELSE 0 END,
        n * 1.50, repeat(md5(n::text), 128)
    FROM generate_series(1, 3000) n";

pub fn trials() -> Vec<Trial> {
    trials![
        sorts_groups_and_windows_spill,
        joins_of_every_kind_spill,
        kept_rows_spill,
        several_statements_spill_at_once,
        what_cannot_spill_fails_alone,
        spill_files_go_with_their_statement_or_a_crash,
    ]
}

fn filled(memory: &'static str) -> Server {
    let server = Server::with_memory(memory);
    server.connect().lines(TABLE);
    server
}

fn count_files(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).unwrap().filter_map(Result::ok).map(|entry| entry.path());
    // On HBase, the store has a folder beside the queries', in which some files stay.
    let entries = entries.filter(|path| !path.ends_with("store"));
    entries.map(|path| if path.is_dir() { count_files(&path) } else { 1 }).sum()
}

fn spill_files(server: &Server) -> usize {
    count_files(&server.spill_folder())
}

/// The threads of a statement that was stopped take a moment to end.
#[track_caller]
fn await_no_spill_files(server: &Server) {
    for _ in 0..1000 {
        if spill_files(server) == 0 {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("spill files were left");
}

fn compare<Sql: AsRef<str>>(statements: impl IntoIterator<Item = Sql>) {
    let (tight, roomy) = (filled(LEAST_MEMORY), filled("4GB"));
    let (mut found, mut expected) = (tight.connect(), roomy.connect());
    for sql in statements {
        let sql = sql.as_ref();
        let (found, expected) = (found.run(sql), expected.lines(sql));
        assert!(found.error.is_none(), "{sql}: {:?}", found.error);
        assert!(found.lines() == expected, "{sql}: the answers differ");
    }
    await_no_spill_files(&tight);
}

fn sorts_groups_and_windows_spill() {
    compare([
        "SELECT id, price, pad FROM t ORDER BY pad",
        "SELECT id, pad FROM t ORDER BY pair DESC NULLS LAST, pad LIMIT 20000 OFFSET 2900",
        "SELECT left(pad, 9), sum(id), count(price) FROM t GROUP BY pad ORDER BY 1",
        "SELECT pair, left(max(pad), 9), count(*) FROM t GROUP BY pair ORDER BY 1",
        "SELECT count(*) FROM (SELECT DISTINCT pad FROM t, (VALUES (1), (2)) twice) own",
        "SELECT skewed = 0, count(DISTINCT pad) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT id, count(*) OVER own, rank() OVER (own ORDER BY pad) FROM t
         WINDOW own AS (PARTITION BY pair) ORDER BY id",
        "SELECT id, row_number() OVER own, sum(id) OVER own FROM t
         WINDOW own AS (PARTITION BY skewed ORDER BY pad) ORDER BY id",
    ]);
}

fn joins_of_every_kind_spill() {
    let conditions = [
        "a.pair + 0 = b.pair + 100 AND a.pad < b.pad",
        "a.pair IS NOT DISTINCT FROM b.pair AND a.pad < b.pad",
        "a.skewed = b.pair AND a.pad < b.pad",
        "a.pad = CASE WHEN b.id % 3 > 0 THEN b.pad END",
    ];
    let mut statements = Vec::new();
    for condition in conditions {
        for kind in ["INNER", "LEFT", "FULL"] {
            let pairs = format!("SELECT a.id, b.id FROM t a {kind} JOIN t b ON {condition}");
            statements.push(format!("{pairs} ORDER BY 1, 2"));
        }
        for test in ["EXISTS", "NOT EXISTS"] {
            let test = format!("{test} (SELECT FROM t b WHERE {condition})");
            statements.push(format!("SELECT id FROM t a WHERE {test} ORDER BY 1"));
        }
    }
    // The left side is held when it is thought to be the smaller, here wrongly.
    let few = "(SELECT * FROM t WHERE id + 0 > 0 OFFSET 0) a";
    let many = "(SELECT * FROM t, generate_series(1, 3) n) b";
    let condition = conditions[0];
    statements.extend([
        format!("SELECT a.id, b.id FROM {few} LEFT JOIN {many} ON {condition} ORDER BY 1, 2"),
        format!("SELECT id FROM {few} WHERE EXISTS (SELECT FROM {many} WHERE {condition}) ORDER BY 1"),
        format!("SELECT id FROM {few} WHERE NOT EXISTS (SELECT FROM {many} WHERE {condition}) ORDER BY 1"),
        "SELECT n, count(pad) FROM (VALUES ('0'), ('8')) v (n) FULL JOIN t ON pad < n
         GROUP BY 1 ORDER BY 1"
            .to_owned(),
    ]);
    compare(statements);
}

fn kept_rows_spill() {
    compare([
        "WITH own AS MATERIALIZED (SELECT * FROM t) SELECT * FROM own UNION ALL SELECT * FROM own",
        "WITH RECURSIVE r AS (SELECT id, pad FROM t UNION ALL SELECT -id, pad FROM r WHERE id > 0)
         SELECT count(*), sum(id), min(pad) FROM r",
        "UPDATE t SET pair = id RETURNING *",
        "BEGIN",
        "SELECT * FROM t FOR UPDATE",
        "DECLARE own SCROLL CURSOR WITH HOLD FOR SELECT * FROM t ORDER BY id",
        "FETCH 1500 FROM own",
        "COMMIT",
        "FETCH ALL FROM own",
        "FETCH BACKWARD 2000 FROM own",
        "FETCH ABSOLUTE 2222 FROM own",
        "FETCH FIRST FROM own",
    ]);
}

fn several_statements_spill_at_once() {
    let server = filled(LEAST_MEMORY);
    let sql = "SELECT count(*), sum(id) FROM (
        SELECT min(a.id) AS id FROM t a JOIN t b USING (pad) GROUP BY pad ORDER BY pad OFFSET 0) own";
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| assert_eq!(server.connect().lines(sql), ["3000 4501500"]));
        }
    });
    await_no_spill_files(&server);
}

fn what_cannot_spill_fails_alone() {
    let server = filled(LEAST_MEMORY);
    let mut connection = server.connect();
    for sql in [
        "SELECT 'a' NOT IN (SELECT pad FROM t)",
        "WITH RECURSIVE r AS (SELECT pad FROM t UNION SELECT pad FROM r) SELECT count(*) FROM r",
        "SELECT max(pad) OVER () FROM t",
    ] {
        assert_eq!(connection.run(sql).state(), "53200", "{sql}");
        assert_eq!(
            connection.lines("SELECT 'a' NOT IN (SELECT pad FROM t WHERE id < 2000)"),
            ["t"]
        );
    }
}

fn spill_files_go_with_their_statement_or_a_crash() {
    let open_cursor = |server: &Server| -> Connection {
        let mut connection = server.connect();
        connection.lines("BEGIN; DECLARE own CURSOR FOR SELECT * FROM t ORDER BY pad; MOVE own");
        assert!(spill_files(server) > 0);
        connection
    };
    let mut server = filled(LEAST_MEMORY);
    open_cursor(&server).lines("CLOSE own");
    await_no_spill_files(&server);
    drop(open_cursor(&server));
    await_no_spill_files(&server);

    let _connection = open_cursor(&server);
    server.crash_and_restart();
    assert_eq!(spill_files(&server), 0);
}
