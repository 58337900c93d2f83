//! The extended query protocol.

use libtest_mimic::Trial;

use crate::server::Database;
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![
        statements_and_portals_describe_themselves,
        values_travel_as_text_or_binary,
        portals_stop_at_their_row_limits,
        a_portal_writes_once,
        a_failed_pipeline_is_skipped_and_rolled_back,
        flush_shows_results_before_the_commit,
        names_and_counts_are_checked,
        a_prepared_statement_notices_a_changed_table,
    ]
}

fn with_numbers(database: &Database) -> Connection {
    let mut client = database.connect();
    client.lines("CREATE TABLE t (a int PRIMARY KEY, b text)");
    client.lines("INSERT INTO t SELECT n, 'n' || n FROM generate_series(1, 5) n");
    client
}

fn statements_and_portals_describe_themselves() {
    let database = Database::fresh();
    let mut client = with_numbers(&database);
    let sql = "SELECT b FROM t WHERE a = $1 AND b <> $2 LIMIT $3";
    let answer = client.parse("s", sql, &[21]).describe('S', "s").sync();
    assert_eq!((answer.kinds.as_str(), answer.parameter_types), ("1tTZ", vec![21, 25, 20]));

    let answer = client.bind("", "s", &["2", "", "9"]).describe('P', "").execute("", 0).sync();
    assert_eq!((answer.kinds.as_str(), answer.lines()), ("2TDCZ", vec!["n2".to_owned()]));

    client.parse("", "DELETE FROM t", &[]).describe('S', "");
    assert_eq!(client.bind("", "", &[]).describe('P', "").sync().kinds, "1tn2nZ");
    client.parse("", "", &[]).bind("", "", &[]).describe('P', "");
    assert_eq!(client.execute("", 0).sync().kinds, "12nIZ");
    client.parse("", "SHOW DateStyle", &[]).bind("", "", &[]).describe('P', "");
    assert_eq!(client.execute("", 0).sync().kinds, "12TDCZ");
}

fn values_travel_as_text_or_binary() {
    let database = Database::fresh();
    let mut client = database.connect();
    let cases: [(&str, &str, &[u8]); 9] = [
        ("boolean", "t", &[1]),
        ("smallint", "-2", &[0xFF, 0xFE]),
        ("bigint", "258", &[0, 0, 0, 0, 0, 0, 1, 2]),
        ("real", "1.5", &[0x3F, 0xC0, 0, 0]),
        ("numeric", "-12.50", &[0, 2, 0, 0, 0x40, 0, 0, 2, 0, 12, 0x13, 0x88]),
        ("text", "é", &[0xC3, 0xA9]),
        ("bytea", "\\x00ff", &[0, 0xFF]),
        ("date", "1999-12-31", &[0xFF; 4]),
        ("timestamptz", "2000-01-01 00:00:01+00", &[0, 0, 0, 0, 0, 0x0F, 0x42, 0x40]),
    ];
    for (ty, text, binary) in cases {
        let values = [Some(text.as_bytes()), Some(binary), None];
        client.parse("", &format!("SELECT $1::{ty}, $2::{ty}, $3::{ty}"), &[]);
        client.bind_formats("", "", &[0, 1, 1], &values, &[1, 0, 1]);
        let answer = client.describe('P', "").execute("", 0).sync();
        assert_eq!(answer.rows, [[Some(binary.to_vec()), Some(text.into()), None]], "{ty}");
        assert_eq!(answer.columns.iter().map(|c| c.format).collect::<Vec<_>>(), [1, 0, 1]);
    }
}

fn portals_stop_at_their_row_limits() {
    let database = Database::fresh();
    let mut client = with_numbers(&database);
    client.lines("BEGIN");
    client.parse("s", "SELECT a FROM t WHERE a >= $1 ORDER BY a", &[]);
    client.bind("low", "s", &["1"]).bind("high", "s", &["4"]);
    let answer = client.execute("low", 2).execute("high", 2).sync();
    assert_eq!((answer.kinds.as_str(), answer.lines().concat()), ("122DDsDDsZ", "1245".into()));

    client.lines("DELETE FROM t");
    let answer = client.execute("high", 1).execute("low", i32::MAX).execute("low", 0).sync();
    assert_eq!(answer.lines(), ["3", "4", "5"]);
    assert_eq!(answer.tags, ["SELECT 0", "SELECT 3", "SELECT 0"]);

    client.lines("COMMIT");
    assert_eq!(client.execute("low", 0).sync().state(), "34000");
}

fn a_portal_writes_once() {
    let database = Database::fresh();
    let mut client = with_numbers(&database);
    client.parse("", "UPDATE t SET b = 'new' RETURNING b", &[]).bind("", "", &[]);
    assert_eq!(client.execute("", 1).sync().kinds, "12DsZ");
    assert_eq!(client.lines("SELECT count(*) FROM t WHERE b = 'new'"), ["5"]);

    client.parse("", "UPDATE t SET b = b || '!'", &[]).bind("", "", &[]);
    assert_eq!(client.execute("", 0).execute("", 0).sync().state(), "55000");
}

fn a_failed_pipeline_is_skipped_and_rolled_back() {
    let database = Database::fresh();
    let mut client = with_numbers(&database);
    client.parse("s", "INSERT INTO t VALUES ($1)", &[]);
    for key in ["6", "1", "7"] {
        client.bind("", "s", &[key]).execute("", 0);
    }
    let answer = client.query("INSERT INTO t VALUES (8)").sync();
    assert_eq!((answer.kinds.as_str(), answer.status), ("12C2EZ", Some('I')));
    assert_eq!(client.bind("", "s", &["9"]).execute("", 0).sync().kinds, "2CZ");
    assert_eq!(client.lines("SELECT a FROM t WHERE a > 5"), ["9"]);
}

fn flush_shows_results_before_the_commit() {
    let database = Database::fresh();
    let (mut client, mut other) = (with_numbers(&database), database.connect());
    client.parse("", "DELETE FROM t", &[]).bind("", "", &[]).execute("", 0);
    assert_eq!(client.message(b'H', &[]).answer_until(b'C').tags, ["DELETE 5"]);
    assert_eq!(other.lines("SELECT count(*) FROM t"), ["5"]);
    client.sync();
    assert_eq!(other.lines("SELECT count(*) FROM t"), ["0"]);
}

fn names_and_counts_are_checked() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.parse("s", "SELECT $1::int, 2, 3", &[]).sync();
    let one = [Some(&b"1"[..])];
    let mut check = |state: &str, send: &dyn Fn(&mut Connection) -> &mut Connection| {
        let answer = send(&mut client).sync();
        assert_eq!((answer.state(), answer.status), (state, Some('I')), "{answer:?}");
    };
    check("42P05", &|c| c.parse("s", "SELECT 1", &[]));
    check("42601", &|c| c.parse("", "SELECT 1; SELECT 2", &[]));
    check("26000", &|c| c.bind("", "missing", &[]));
    check("26000", &|c| c.describe('S', "missing"));
    check("34000", &|c| c.describe('P', "missing"));
    check("42P03", &|c| c.bind("p", "s", &["1"]).bind("p", "s", &["1"]));
    check("08P01", &|c| c.bind("", "s", &[]));
    check("08P01", &|c| c.bind_formats("", "s", &[0, 0], &one, &[]));
    check("08P01", &|c| c.bind_formats("", "s", &[], &one, &[0, 1]));
    check("22023", &|c| c.bind_formats("", "s", &[7], &one, &[]));
    check("22P02", &|c| c.bind("", "s", &["one"]));
    check("22P03", &|c| c.bind_formats("", "s", &[1], &[Some(&[0; 5])], &[]));
    check("00000", &|c| c.close('S', "missing").close('P', "missing").close('S', "s"));
    check("26000", &|c| c.bind("", "s", &["1"]));
}

fn a_prepared_statement_notices_a_changed_table() {
    let database = Database::fresh();
    let (mut client, mut other) = (with_numbers(&database), database.connect());
    client.parse("all", "SELECT * FROM t", &[]).parse("one", "SELECT b FROM t WHERE a = 1", &[]);
    assert_eq!(client.bind("", "one", &[]).execute("", 0).sync().lines(), ["n1"]);

    other.lines(
        "DROP TABLE t; CREATE TABLE t (c int, b text, a int); INSERT INTO t VALUES (0, 'x', 1)",
    );
    assert_eq!(client.bind("", "one", &[]).execute("", 0).sync().lines(), ["x"]);
    let error = client.bind("", "all", &[]).execute("", 0).sync().error.unwrap();
    assert_eq!((error.field('C'), error.field('R')), ("0A000", "RevalidateCachedQuery"));
}
