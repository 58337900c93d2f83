//! The simple query protocol.

use libtest_mimic::Trial;

use crate::server::Database;

pub fn trials() -> Vec<Trial> {
    trials![
        each_statement_gets_its_result_until_one_fails,
        the_status_follows_the_transaction,
        columns_name_their_types_and_origins,
        errors_carry_their_fields,
        an_error_points_at_the_slip,
        an_endless_result_streams_at_the_readers_pace,
        a_large_value_goes_both_ways,
    ]
}

fn each_statement_gets_its_result_until_one_fails() {
    let database = Database::fresh();
    let mut client = database.connect();
    assert_eq!(client.run(" ; -- nothing").kinds, "IZ");
    client.lines("CREATE TABLE t (a int PRIMARY KEY)");

    let answer =
        client.run("INSERT INTO t VALUES (1); TABLE t; INSERT INTO t VALUES (1); SELECT 2");
    assert_eq!((answer.kinds.as_str(), answer.state()), ("CTDCEZ", "23505"));
    assert_eq!(answer.tags, ["INSERT 0 1", "SELECT 1"]);
    assert_eq!(client.lines("SELECT count(*) FROM t"), ["0"]);

    assert_eq!(client.run("INSERT INTO t VALUES (1); SELEC").kinds, "EZ");
}

fn the_status_follows_the_transaction() {
    let database = Database::fresh();
    let mut client = database.connect();
    let steps = [
        ("BEGIN; SAVEPOINT s", 'T'),
        ("SELECT 1 / 0", 'E'),
        ("SELECT 1", 'E'),
        ("ROLLBACK TO s", 'T'),
        ("not sql", 'E'),
        ("COMMIT", 'I'),
    ];
    for (sql, status) in steps {
        assert_eq!(client.run(sql).status, Some(status), "{sql}");
    }
}

fn columns_name_their_types_and_origins() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("CREATE TABLE t (a int PRIMARY KEY, b varchar(12), c numeric(12, 2))");
    let columns = client.run("SELECT c, b AS label, a + 1 FROM t").columns;
    let facts: Vec<_> = columns
        .iter()
        .map(|c| (c.name.as_str(), c.table != 0, c.number, c.type_oid, c.modifier))
        .collect();
    let expected = [
        ("c", true, 3, 1700, 786_438),
        ("label", true, 2, 1043, 16),
        ("?column?", false, 0, 23, -1),
    ];
    assert_eq!(facts, expected);
}

fn errors_carry_their_fields() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL); INSERT INTO t VALUES (1, 1)");
    let mut fields = |sql: &str, kinds: &str| {
        let error = client.run(sql).error.unwrap();
        kinds.chars().map(|kind| error.field(kind).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        fields("INSERT INTO t VALUES (1, 2)", "VCDstn"),
        ["ERROR", "23505", "Key (a)=(1) already exists.", "public", "t", "t_pkey"]
    );
    assert_eq!(fields("INSERT INTO t VALUES (2, NULL)", "Ctc"), ["23502", "t", "b"]);
    assert_eq!(fields("SELECT 'é';\nSELECT missing FROM t", "CP"), ["42703", "20"]);
}

fn an_error_points_at_the_slip() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("CREATE TABLE t (a int, b text, c date)");
    for marked in [
        "SELECT a FROM t WHERE a ^LIKE '1%'",
        "SELECT a FROM t WHERE a ^IN (b, c)",
        "SELECT a FROM t WHERE a ^NOT IN (SELECT b FROM t)",
        "SELECT a FROM t WHERE a ^IN (SELECT a, b FROM t)",
        "SELECT a FROM t WHERE a ^= (SELECT max(b) FROM t)",
        "SELECT coalesce(a, 1, ^b) FROM t",
        "SELECT c FROM t UNION SELECT ^localtime",
        "SELECT c^::integer FROM t",
        "SELECT ^CAST(c AS integer) FROM t",
        "SELECT DISTINCT ON (a, ^b) c FROM t ORDER BY a, c",
        "INSERT INTO t (a) VALUES (1, ^2)",
    ] {
        let error = client.run(&marked.replace('^', "")).error.unwrap();
        assert_eq!(error.field('P'), (marked.find('^').unwrap() + 1).to_string(), "{marked}");
    }
}

/// The result would fill any memory, so its first row can only come if nothing collects it.
fn an_endless_result_streams_at_the_readers_pace() {
    let database = Database::fresh();
    let mut client = database.connect();
    let first = client.query("SELECT generate_series(1, 1000000000000)").answer_until(b'D');
    assert_eq!(first.lines(), ["1"]);
    assert_eq!(database.connect().lines("SELECT 1"), ["1"]);

    client.cancel(&client.cancel_key);
    let rest = client.answer();
    assert_eq!((rest.state(), rest.status), ("57014", Some('I')));
    assert!(rest.lines().into_iter().eq((2..).take(rest.rows.len()).map(|n| n.to_string())));
}

fn a_large_value_goes_both_ways() {
    let database = Database::fresh();
    let mut client = database.connect();
    let value = "é0123456789".repeat(300_000);
    let answer =
        client.parse("", "SELECT $1::text", &[]).bind("", "", &[&value]).execute("", 0).sync();
    assert!(answer.lines() == [value]);
    assert_eq!(client.lines("SELECT 1"), ["1"]);
}
