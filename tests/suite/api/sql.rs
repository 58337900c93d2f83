//! Opening and closing, parameters, Arrow's types, and streams.

use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use bennu::arrow::array::AsArray;
use bennu::{Database, Options, Put, ToValue};
use libtest_mimic::Trial;

use super::{lines, options, start, state};

pub fn trials() -> Vec<Trial> {
    trials![
        closing_or_dropping_frees_the_folder,
        closing_cancels_a_running_statement,
        parameters_take_their_types,
        results_are_in_standard_types,
        errors_fail_only_their_transaction,
        a_stream_can_be_dropped,
        calls_need_no_stack_and_suffer_a_runtime,
    ]
}

fn closing_or_dropping_frees_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Database::open(folder.path(), options());
    let database = open().unwrap();
    assert_eq!(state(open()), "55006");
    assert_eq!(state(database.connect_to("none")), "3D000");
    let mut connection = database.connect().unwrap();
    connection.execute_script("CREATE TABLE t (k int); INSERT INTO t VALUES (1)").unwrap();
    connection.execute_script("BEGIN; INSERT INTO t VALUES (2)").unwrap();
    database.close().unwrap();
    assert_eq!(state(connection.execute("COMMIT", &[])), "57P01");
    for _ in 0..2 {
        let database = open().unwrap();
        connection = database.connect().unwrap();
        assert_eq!(lines(&mut connection, "TABLE t"), ["1"]);
    }
    assert_eq!(state(Database::temporary(Options::default().memory_bytes(1))), "22023");
}

fn closing_cancels_a_running_statement() {
    let (database, mut connection) = start("");
    let sleeper = thread::spawn(move || state(connection.execute("SELECT pg_sleep(600)", &[])));
    thread::sleep(Duration::from_millis(50));
    database.close().unwrap();
    assert!(sleeper.join().unwrap().starts_with("57"));
}

fn parameters_take_their_types() {
    let (_database, mut connection) = start(
        "CREATE TABLE t (a int, b numeric(5,2), c date, d bytea, e timestamptz, f text[], g bool)",
    );
    let (time, texts) = (UNIX_EPOCH - Duration::from_secs(1), vec!["x".to_owned()]);
    let values: [&dyn ToValue; 7] =
        [&1i64, &2.5, &"2024-02-29", b"\0\xff", &time, &texts, &None::<bool>];
    let insert = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7)";
    assert_eq!(connection.execute(insert, &values).unwrap(), 1);
    assert_eq!(
        lines(&mut connection, "TABLE t"),
        ["1|2.50|2024-02-29|00ff|1969-12-31T23:59:59Z|[x]|"]
    );
    assert_eq!(connection.execute("SELECT FROM t WHERE a = ANY($1)", &[&vec![1, 2]]).unwrap(), 1);
    assert_eq!(state(connection.execute("INSERT INTO t (a) VALUES ($1)", &[&true])), "42804");
    assert_eq!(state(connection.execute("SELECT $1::int, $2::int", &[&1])), "42P02");
    assert_eq!(state(connection.execute("SELECT $1::text", &[&"a\0"])), "22021");
}

fn results_are_in_standard_types() {
    let (_database, mut connection) = start("");
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (expression, ty, shown) in [
        ("date '1970-01-02'", "Date32", "1970-01-02"),
        ("timestamp '2001-02-03 04:05:06.5'", "Timestamp(µs)", "2001-02-03T04:05:06.500"),
        ("time '04:05'", "Time64(µs)", "04:05:00"),
        ("interval '1 month 2 days'", "Interval(MonthDayNano)", "1 mons 2 days"),
        ("1.5::numeric(4,2)", "Decimal128(4, 2)", "1.50"),
        ("1e40 + 0.5", "Utf8", "10000000000000000000000000000000000000000.5"),
        (r#"'{"a":1}'::jsonb"#, "Utf8", r#"{"a": 1}"#),
        (&format!("'{uuid}'::uuid"), "Utf8", uuid),
        ("ARRAY[date '2000-01-01', NULL]", "List(Date32)", "[2000-01-01, ]"),
        ("ARRAY[1.5::numeric(4,2)]::numeric(4,2)[]", "List(Decimal128(4, 2))", "[1.50]"),
        ("NULL::int[]", "List(Int32)", ""),
        ("'pg_class'::regclass", "Utf8", "pg_class"),
        ("ROW(1, 'a')", "Utf8", "(1,a)"),
    ] {
        let sql = format!("SELECT {expression}");
        let schema = connection.query(&sql, &[]).unwrap().schema();
        assert_eq!(schema.field(0).data_type().to_string(), ty);
        assert_eq!(lines(&mut connection, &sql), [shown]);
    }
    for unfit in ["'NaN'::numeric(4,2)", "interval 'infinity'", "timestamp '294276-01-01'"] {
        assert_eq!(state(connection.query(&format!("SELECT {unfit}"), &[])), "22000");
    }
    assert_eq!(lines(&mut connection, "SELECT FROM generate_series(1, 2)"), ["", ""]);
    assert_eq!(lines(&mut connection, "SHOW search_path").len(), 1);
    assert!(lines(&mut connection, "").is_empty());
}

fn errors_fail_only_their_transaction() {
    let (_database, mut connection) = start("CREATE TABLE t (k text PRIMARY KEY)");
    connection.put("t", Put::new("a")).unwrap();
    let error = connection.execute("INSERT INTO t VALUES ('a')", &[]).unwrap_err();
    assert_eq!((error.sqlstate(), error.constraint()), ("23505", Some("t_pkey")));
    assert_eq!(error.detail(), Some("Key (k)=(a) already exists."));
    for copy in ["COPY t FROM STDIN", "COPY t TO STDOUT"] {
        assert_eq!(state(connection.execute(copy, &[])), "0A000");
        assert_eq!(state(connection.execute_script(copy)), "0A000");
    }
    connection.execute("BEGIN", &[]).unwrap();
    connection.put("t", Put::new("b")).unwrap();
    connection.execute("SAVEPOINT s", &[]).unwrap();
    connection.put("t", Put::new("c")).unwrap();
    assert_eq!(state(connection.put("none", Put::new("d"))), "42P01");
    assert_eq!(state(connection.put("t", Put::new("d"))), "25P02");
    connection.execute_script("ROLLBACK TO s; COMMIT").unwrap();
    assert_eq!(lines(&mut connection, "TABLE t ORDER BY k"), ["a", "b"]);
    connection.execute("BEGIN READ ONLY", &[]).unwrap();
    assert_eq!(state(connection.put("t", Put::new("d"))), "25006");
}

fn a_stream_can_be_dropped() {
    let (database, mut connection) = start("CREATE TABLE t (k int)");
    assert_eq!(lines(&mut connection, "SELECT generate_series(1, 4096)").len(), 4096);
    let endless = "SELECT * FROM generate_series(1, 1000000000000)";
    connection.execute_script("BEGIN; INSERT INTO t VALUES (0)").unwrap();
    assert_eq!(connection.query(endless, &[]).unwrap().take(2).flatten().count(), 2);
    std::mem::forget(connection.query(endless, &[]).unwrap());
    connection.execute("COMMIT", &[]).unwrap();
    let insert = "INSERT INTO t SELECT generate_series(1, 3000) RETURNING k";
    connection.query(insert, &[]).unwrap().close().unwrap();
    assert_eq!(lines(&mut database.connect().unwrap(), "SELECT count(*) FROM t"), ["3001"]);
    let failing = "SELECT 1 / (100000 - n) FROM generate_series(1, 100000) n";
    assert_eq!(state(connection.query(failing, &[]).unwrap().last().unwrap()), "22012");
}

fn calls_need_no_stack_and_suffer_a_runtime() {
    let calls = async {
        let (_database, mut connection) = start("CREATE TABLE t (k text PRIMARY KEY, j jsonb)");
        let sum = format!("SELECT ({}0)::text", "1 + ".repeat(500));
        let batch = connection.query(&sum, &[]).unwrap().next().unwrap().unwrap();
        assert_eq!(batch.column(0).as_string::<i32>().value(0), "500");
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let codec = connection.codec("t").unwrap();
        codec.encode("0", "j", nested(200)).unwrap();
        assert_eq!(state(codec.encode("0", "j", nested(1_000_000))), "54001");
    };
    let run = || tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(calls);
    thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
}
