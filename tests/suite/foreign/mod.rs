//! Foreign tables. Without `HBASE_URL`, the tests that read one are listed as ignored.

mod legacy;
mod random;

use std::env;

use libtest_mimic::Trial;

use self::legacy::Legacy;
use self::random::random_queries_agree_with_an_ordinary_copy;
use crate::docs::run_examples;
use crate::hbase::Namespace;
use crate::programs::run;
use crate::server::{Database, Server};
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    let lacks = |variable| env::var_os(variable).is_none();
    let on_hbase = trials![
        random_queries_agree_with_an_ordinary_copy,
        values_and_cells_are_read_as_java_wrote_them,
        what_cannot_be_read_is_named,
        plans_use_the_key,
        a_mapping_is_part_of_the_schema,
        the_page_shows_what_its_examples_give,
    ];
    let with_programs = trials![psql_describes_and_pg_dump_restores_a_mapping];
    let ignored =
        |trials: Vec<Trial>, flag| trials.into_iter().map(move |it| it.with_ignored_flag(flag));
    ignored(on_hbase, lacks("HBASE_URL"))
        .chain(ignored(with_programs, lacks("HBASE_URL") || lacks("PG_BIN")))
        .chain(ignored(trials![the_embedded_store_has_no_foreign_tables], !lacks("HBASE_URL")))
        .collect()
}

#[track_caller]
fn fails(client: &mut Connection, sql: &str, state: &str, words: &str) {
    let answer = client.run(sql);
    let report = answer.error.as_ref().map(|error| error.lines().join("\n")).unwrap_or_default();
    assert!(
        answer.state() == state && report.contains(words),
        "{sql}: {} {report}",
        answer.state()
    );
}

fn the_embedded_store_has_no_foreign_tables() {
    let server = Server::start();
    let mut client = server.connect();
    let sql = "CREATE FOREIGN TABLE t (id text PRIMARY KEY) SERVER hbase OPTIONS (table 't')";
    fails(&mut client, sql, "0A000", "a foreign table on the embedded store");
    fails(&mut client, "TABLE t", "42P01", "does not exist");
}

/// Three people, of whom the last has no cell that is declared.
fn people(legacy: &Legacy) -> String {
    legacy.create("people", &["info", "misc"]);
    legacy.put(
        "people",
        &[
            (b"ann", &[("info:name", b"Ann"), ("info:n", &7_i64.to_be_bytes())]),
            (b"bob", &[("info:name", b"Bob"), ("info:n", &(-2_i64).to_be_bytes())]),
            (b"cy", &[("misc:seen", b"yes")]),
        ],
    );
    let columns = "id text PRIMARY KEY, info.name text, info.n bigint";
    format!("CREATE FOREIGN TABLE people ({columns}) {}", legacy.server("people"))
}

fn values_and_cells_are_read_as_java_wrote_them() {
    let (legacy, server) = (Legacy::new(), Server::start());
    let mut client = server.connect();
    legacy.create("t", &["F", "f", "g"]);
    let huge = [&[0, 0, 0, 1, 0xFF][..], &[0; 17]].concat();
    legacy.put("t", &[(b"r1", &[("f:Text", b"old")])]);
    legacy.put(
        "t",
        &[
            (
                b"r1",
                &[
                    ("f:Text", "né".as_bytes()),
                    ("f:text", b""),
                    ("F:text", b"upper"),
                    ("f:truth", &[0xFF]),
                    ("f:small", &[0xFF, 0xFE]),
                    ("f:single", &[0xBF, 0xC0, 0, 0]),
                    ("f:twice", &[0x40, 0x09, 0x21, 0xFB, 0x54, 0x44, 0x2D, 0x18]),
                    ("f:exact", &[0, 0, 0, 3, 0xCF, 0xC7]),
                    ("f:cents", &[0, 0, 0, 3, 0x30, 0x39]),
                    ("f:day", &[0xFF; 8]),
                    ("f:at", &[0, 0, 0x01, 0x8C, 0xC2, 0x51, 0xF4, 0x7B]),
                ],
            ),
            (b"r2", &[("f:exact", &huge)]),
        ],
    );
    legacy.put_at("t", i64::MAX as u64 - 9, &[(b"r3", &[("g:late", b"1")])]);
    client.lines(&format!(
        r#"CREATE FOREIGN TABLE t (id varchar(2) PRIMARY KEY, f."Text" text, f.text text,
             "F".text text, f.truth boolean, f.small smallint, f.single real, f.twice float8,
             f.exact numeric, f.cents numeric(5, 2), f.day date, f.at timestamptz) {}"#,
        legacy.server("t")
    ));
    let first = "r1 né (empty) upper t -2 -1.5 3.141592653589793 -12.345 12.35 1969-12-31 \
                 2024-01-01 00:00:00.123+00";
    assert_eq!(client.lines("SELECT * FROM t WHERE id = 'r1'"), [first]);
    let exact = ["-12.345", "-8711228593176024664662389950253266213273.6", "NULL"];
    assert_eq!(client.lines("SELECT exact FROM t"), exact);
    assert_eq!(client.lines(r#"SELECT id FROM t WHERE f.text = '' AND "F".text > 'a'"#), ["r1"]);
    assert_eq!(client.lines("SELECT count(*), count(small) FROM t"), ["3 1"]);
    // HBase would refuse these as keys.
    let long = "repeat('r', 40000)";
    assert_eq!(client.lines(&format!("SELECT id FROM t WHERE id IN ('', 'r2', {long})")), ["r2"]);
    assert_eq!(client.lines(&format!("SELECT count(*) FROM t WHERE id < {long}")), ["3"]);
    assert_eq!(client.lines(&format!("SELECT count(*) FROM t WHERE id > {long}")), ["0"]);
    assert_eq!(client.lines("SELECT count(*) FROM t WHERE id <= ''"), ["0"]);

    let mut cells = |rest: &str| {
        let columns = "encode(row_key, 'escape'), family, qualifier, version, value";
        client.lines(&format!("SELECT {columns} FROM cells('t'{rest}"))
    };
    assert_eq!(cells(")").len(), 13);
    assert_eq!(
        cells(", versions => 5) WHERE qualifier = 'Text'"),
        [
            r"r1 f Text 2024-01-01 00:00:01.123+00 \x6ec3a9",
            r"r1 f Text 2024-01-01 00:00:00.123+00 \x6f6c64"
        ]
    );
    assert_eq!(
        cells(", 'TimestampsFilter(1704067200123)', 3)"),
        [r"r1 f Text 2024-01-01 00:00:00.123+00 \x6f6c64"]
    );
    assert_eq!(cells(", start_row => 'r3')"), [r"r3 g late NULL \x31"]);
    assert_eq!(cells(", 'FirstKeyOnlyFilter()', stop_row => 'r3')").len(), 2);
    assert_eq!(cells(", 'PrefixFilter(''r2'')')").len(), 1);
    legacy.put_at("t", 5, &[(b"r3", &[("g:late", b"0")])]);
    for (nulls, values) in [("FIRST", [r"\x31", r"\x30"]), ("LAST", [r"\x30", r"\x31"])] {
        let sql = format!(
            "SELECT value FROM cells('t', start_row => 'r3', versions => 2)
             ORDER BY row_key, family, qualifier, version DESC NULLS {nulls}"
        );
        assert_eq!(client.lines(&sql), values);
    }

    // There is no snapshot.
    client.lines("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t");
    legacy.put("t", &[(b"r4", &[("g:\0", b"")])]);
    assert_eq!(client.lines("SELECT count(*) FROM t; COMMIT"), ["4"]);
    fails(&mut client, "SELECT * FROM cells('t')", "22021", r#"Row "r4" has a cell "g:\x00""#);
}

fn what_cannot_be_read_is_named() {
    let namespace = Namespace::fresh().unwrap();
    let (legacy, server) = (Legacy::new(), Server::on(&namespace, &[]));
    let mut client = server.connect();
    client.lines(&people(&legacy));
    legacy.put(
        "people",
        &[(b"dee", &[("info:n", &5_i32.to_be_bytes())]), (b"eve", &[("info:name", b"\xC3(")])],
    );
    let short =
        r#"column "info.n" of foreign table "people" in row "dee" (id = 'dee'): its length is 4"#;
    for route in ["on", "off"] {
        client.lines(&format!("SET short_route = {route}"));
        fails(&mut client, "SELECT n FROM people", "22P03", short);
        fails(&mut client, "SELECT n FROM people WHERE id = 'dee'", "22P03", short);
        fails(&mut client, "SELECT count(*) FROM people WHERE n = 5", "22P03", short);
        fails(
            &mut client,
            "SELECT name FROM people",
            "22P03",
            "(id = 'eve'): invalid byte sequence",
        );
        assert_eq!(client.lines("SELECT count(*) FROM people"), ["5"]);
        assert_eq!(
            client.lines("SELECT name FROM people WHERE id < 'e' AND n IS NULL AND id <> 'dee'"),
            ["NULL"]
        );
    }

    let place = legacy.server("people");
    for (columns, words) in [
        (
            "id integer PRIMARY KEY",
            r#"key column "id" of foreign table "bad" in row "ann": its length is 3"#,
        ),
        ("a smallint, b smallint, PRIMARY KEY (a, b)", r#"key column "b""#),
        ("id varchar(2) PRIMARY KEY", "too long"),
        ("id text PRIMARY KEY, info.name numeric", "needs at least 5"),
        ("id text PRIMARY KEY, info.name boolean", "needs 1"),
    ] {
        let sql = format!("CREATE FOREIGN TABLE bad ({columns}) {place}; TABLE bad");
        fails(&mut client, &sql, "22P03", words);
    }
    legacy.put("people", &[(b"a", &[("misc:far", &[0x7F; 8])])]);
    for ty in ["date", "timestamp", "numeric"] {
        let sql = format!(
            "CREATE FOREIGN TABLE bad (id text PRIMARY KEY, misc.far {ty}) {place}; TABLE bad"
        );
        fails(&mut client, &sql, "22P03", "out of range");
    }

    for (columns, state, words) in [
        ("id text PRIMARY KEY, \"Info\".n int", "42703", "has no column family \"Info\""),
        ("id text, info.n int", "42P16", "needs a primary key"),
        ("id text PRIMARY KEY, n int", "42P16", "is in no column family"),
        ("info.id text PRIMARY KEY", "42P16", "cannot be in a column family"),
        ("id text PRIMARY KEY, info.n uuid", "0A000", "type uuid in a foreign table"),
        ("id char(3) PRIMARY KEY", "0A000", "type character(3)"),
        ("id text PRIMARY KEY, info.n int[]", "0A000", "type integer[]"),
        ("id text PRIMARY KEY, info.n timestamp(0)", "0A000", "type timestamp(0)"),
        ("id text PRIMARY KEY, info.n unsigned_int", "0A000", "in a foreign table"),
        ("a text, b int, PRIMARY KEY (a, b)", "0A000", "\"a\" of a foreign table must come last"),
        ("id text PRIMARY KEY DESC", "0A000", "a descending key"),
        ("id text PRIMARY KEY, info.n int NOT NULL", "0A000", "NOT NULL"),
        ("id text PRIMARY KEY, info.n int DEFAULT 1", "0A000", "a default"),
        ("id serial PRIMARY KEY", "0A000", "a default"),
        ("id text PRIMARY KEY, info.n int UNIQUE", "0A000", "a unique constraint"),
        ("id text PRIMARY KEY CHECK (id > '')", "0A000", "a check constraint"),
        ("id text PRIMARY KEY REFERENCES people", "0A000", "a foreign key"),
        ("id text PRIMARY KEY, info.\"info.n\" int", "0A000", "a qualifier that begins"),
    ] {
        fails(&mut client, &format!("CREATE FOREIGN TABLE bad ({columns}) {place}"), state, words);
    }
    let url = namespace.url();
    let own = url.rsplit('/').next().unwrap();
    for (rest, state, words) in [
        ("other OPTIONS (table 't')", "42704", "server \"other\" does not exist"),
        ("hbase", "HV00J", "option \"table\" is required"),
        ("hbase OPTIONS (tabel 't')", "HV00D", "invalid option \"tabel\""),
        ("hbase OPTIONS (table 't', table 't')", "42710", "more than once"),
        ("hbase OPTIONS (table 't', families 'x')", "22023", "option \"families\""),
        ("hbase OPTIONS (table 't', key 'id')", "42P16", "multiple primary keys"),
        ("hbase OPTIONS (table 'a b')", "42602", "no valid name"),
        ("hbase OPTIONS (table '')", "42602", "no valid name"),
        ("hbase OPTIONS (table 'nothing_here')", "42P01", "nothing_here"),
        ("hbase OPTIONS (table 'nowhere:t')", "42P01", "nowhere:t"),
        ("hbase OPTIONS (table 'hbase:meta')", "42501", "cannot be mapped"),
        (&format!("hbase OPTIONS (table '{own}:data')"), "42501", "cannot be mapped"),
        (&format!("hbase OPTIONS (table '{own}:log')"), "42501", "cannot be mapped"),
    ] {
        let sql = format!("CREATE FOREIGN TABLE bad (id text PRIMARY KEY) SERVER {rest}");
        fails(&mut client, &sql, state, words);
    }

    let reads = [
        "TABLE people",
        "SELECT name FROM people WHERE id = 'ann'",
        "SELECT * FROM cells('people')",
    ];
    legacy.drop_tables();
    let missing = format!("HBase has no table \"{}:people\"", legacy.namespace());
    reads.iter().for_each(|sql| fails(&mut client, sql, "42P01", &missing));
    legacy.create("people", &["misc"]);
    reads.iter().for_each(|sql| fails(&mut client, sql, "42703", "no column family \"info\""));
    client.lines("ALTER TABLE people DROP name, DROP n");
    assert_eq!(client.lines("SELECT count(*) FROM people"), ["0"]);
}

fn plans_use_the_key() {
    let (legacy, server) = (Legacy::new(), Server::start());
    let mut client = server.connect();
    legacy.create("t", &["f"]);
    legacy.split("t", &[0x80]);
    let keys = (-15_i32..15).flat_map(|a| (-50_i32..50).map(move |b| [a, b].map(i32::to_be_bytes)));
    let keys: Vec<_> = keys.map(|[a, b]| ([a, b].concat(), b)).collect();
    let cells: Vec<_> = keys.iter().map(|(_, b)| [("f:v", &b[..])]).collect();
    legacy.put("t", &keys.iter().zip(&cells).map(|it| (&*it.0.0, &it.1[..])).collect::<Vec<_>>());
    client.lines(&format!(
        "CREATE FOREIGN TABLE t (a int, b int, f.v int, PRIMARY KEY (a, b)) {0};
         CREATE FOREIGN TABLE inexact (a int, b real, f.v int, PRIMARY KEY (a, b)) {0};
         CREATE TABLE own (a int PRIMARY KEY); INSERT INTO own VALUES (-1), (3)",
        legacy.server("t")
    ));
    for (query, sights) in [
        (
            "* FROM t WHERE a = -1 AND b IN (-2, 2, 99)",
            &["POINT LOOKUP OVER t (FOREIGN)", "read=2 returned=2"][..],
        ),
        (
            "* FROM t WHERE a = -1 AND b BETWEEN -2 AND 2",
            &["RANGE SCAN OVER t (FOREIGN)", "read=5 returned=5"],
        ),
        ("* FROM t WHERE a BETWEEN -1 AND 0", &["RANGE SCAN", "read=200 returned=200"]),
        ("* FROM t WHERE (a, b) > (14, 45)", &["read=4 returned=4"]),
        (
            "* FROM t WHERE v = -7",
            &["FULL SCAN", "SERVER FILTER BY v = -7", "read=3000 returned=30"],
        ),
        ("* FROM own JOIN t USING (a)", &["LOOKUP JOIN", "read=200 returned=200"]),
        ("* FROM inexact WHERE a = 1 ORDER BY b", &["SORT", "RANGE SCAN", "read=100 "]),
        (
            "* FROM cells('t') WHERE row_key = '\\x0000000100000001'",
            &["POINT LOOKUP OVER t (CELLS)", "read=1 "],
        ),
    ] {
        let plan = client.lines(&format!("EXPLAIN ANALYZE SELECT {query}")).join("\n");
        assert!(sights.iter().all(|it| plan.contains(it)) && !plan.contains("SUGGEST"), "{plan}");
    }
    for (query, expected) in [
        ("SELECT a, b FROM t ORDER BY a, b LIMIT 2", &["-15 -50", "-15 -49"][..]),
        ("SELECT a, b FROM t ORDER BY a DESC, b DESC LIMIT 1", &["14 49"]),
        ("SELECT a, b FROM t WHERE (a, b) > (-1, 48) ORDER BY a, b LIMIT 2", &["-1 49", "0 -50"]),
        ("SELECT min(a) FROM t", &["-15"]),
        ("SELECT max(b) FROM t WHERE a = -3", &["49"]),
    ] {
        assert_eq!(client.lines(query), expected);
        let plan = client.lines(&format!("EXPLAIN ANALYZE {query}")).join("\n");
        let read = plan.rsplit_once("read=").unwrap().1.split(' ').next().unwrap();
        assert!(!plan.contains("SORT") && read.parse::<u32>().unwrap() < 500, "{plan}");
    }
    let in_order =
        "SELECT a, b FROM generate_series(-15, 14) a, generate_series(-50, 49) b ORDER BY 1, 2";
    assert_eq!(client.lines("SELECT a, b FROM t"), client.lines(in_order));
    assert_eq!(client.lines("SELECT a, b, v FROM t WHERE a = 0 GROUP BY a, b").len(), 100);
    fails(&mut client, "SELECT a, b, v FROM inexact GROUP BY a, b", "42803", "GROUP BY");

    // Only a filter that the region server applies can pass over this.
    legacy.put("t", &[(&[0, 0, 0, 14, 0, 0, 0, 50], &[("f:v", b"?")])]);
    assert_eq!(client.lines("SELECT count(*) FROM t WHERE v = -7"), ["30"]);
    fails(&mut client, "SELECT count(v) FROM t", "22P03", "(a = 14, b = 50)");
}

fn a_mapping_is_part_of_the_schema() {
    let (legacy, mut server) = (Legacy::new(), Server::start());
    let mut client = server.connect();
    let (create, rows) = (people(&legacy), ["ann Ann 7", "bob Bob -2", "cy NULL NULL"]);
    client.lines(&format!("BEGIN; {create}; SELECT * FROM people; ROLLBACK"));
    fails(&mut client, "TABLE people", "42P01", "does not exist");
    assert_eq!(client.run(&create).tags, ["CREATE FOREIGN TABLE"]);
    fails(&mut client, &create, "42P07", "already exists");
    assert_eq!(client.run(&create.replace("TABLE", "TABLE IF NOT EXISTS")).notices.len(), 1);
    client.lines(
        "CREATE VIEW shown AS SELECT * FROM people;
         CREATE TABLE made AS SELECT * FROM people;
         CREATE TABLE moved (LIKE people, PRIMARY KEY (id));
         INSERT INTO moved SELECT * FROM people",
    );
    client.lines("BEGIN; DROP FOREIGN TABLE people CASCADE; ROLLBACK");
    server.crash_and_restart();
    let mut client = server.connect();
    for table in ["people", "shown", "made", "moved"] {
        assert_eq!(client.lines(&format!("TABLE {table}")), rows);
    }
    assert_eq!(
        client.lines("SELECT p.n + m.n FROM moved m JOIN people p USING (id)"),
        ["14", "-4", "NULL"]
    );
    assert_eq!(client.run("COPY (SELECT n FROM people) TO STDOUT").copied, b"7\n-2\n\\N\n");

    for (sql, state, words) in [
        ("INSERT INTO people VALUES ('x')", "0A000", "writing to foreign table \"people\""),
        ("UPSERT INTO people VALUES ('x')", "0A000", "writing to"),
        ("UPDATE people SET n = 1", "0A000", "writing to"),
        ("DELETE FROM shown", "0A000", "writing to"),
        ("WITH gone AS (DELETE FROM people) SELECT 1", "0A000", "writing to"),
        ("COPY people FROM STDIN", "0A000", "writing to"),
        ("COPY people TO STDOUT", "42809", "cannot copy from foreign table"),
        ("TRUNCATE people", "0A000", "truncating"),
        ("CREATE INDEX ON people (n)", "42809", "not supported for foreign tables"),
        ("CREATE TABLE child (id text REFERENCES people (id))", "42809", "is not a table"),
        ("SELECT * FROM people FOR UPDATE", "0A000", "a foreign table"),
        ("SELECT * FROM people FOR SYSTEM_TIME AS OF now()", "0A000", "AS OF on foreign table"),
        ("SELECT * FROM people (info.extra int)", "0A000", "a dynamic column"),
        ("SELECT * FROM shown (info.extra int)", "0A000", "a dynamic column"),
        ("COMPACT TABLE people", "42809", "foreign tables"),
        ("CHECK TABLE people", "42809", "is not a table"),
        ("SELECT 1; LOCK TABLE people", "42809", "cannot lock"),
        ("DROP TABLE people", "42809", "Use DROP FOREIGN TABLE"),
        ("DROP FOREIGN TABLE moved", "42809", "is not a foreign table"),
        ("DROP FOREIGN TABLE people", "2BP01", "depends on foreign table people"),
        ("ALTER FOREIGN TABLE moved ADD x int", "42809", "is not a foreign table"),
        ("ALTER FOREIGN TABLE moved RENAME TO x", "42809", "is not a foreign table"),
        ("ALTER FOREIGN TABLE people OPTIONS (SET table 'x')", "0A000", "OPTIONS"),
        ("ALTER TABLE people RENAME n TO m", "0A000", "renaming a column"),
        ("ALTER TABLE people ALTER n TYPE int", "0A000", "a column's type"),
        ("ALTER TABLE people ALTER n SET NOT NULL", "0A000", "altering a column"),
        ("ALTER TABLE people ADD UNIQUE (n)", "0A000", "adding a constraint"),
        ("ALTER TABLE people SET TTL = 5", "0A000", "setting an option"),
        ("ALTER TABLE people DROP id", "0A000", "a column of the key"),
        ("ALTER TABLE people DROP n", "2BP01", "view shown"),
        ("ALTER TABLE people ADD x int", "42P16", "no column family"),
        ("ALTER TABLE people ADD nothing.x int", "42703", "no column family \"nothing\""),
        ("ALTER TABLE people ADD info.x jsonb", "0A000", "type jsonb"),
    ] {
        fails(&mut client, sql, state, words);
    }

    client.lines("DROP VIEW shown; CREATE SCHEMA old; ANALYZE people");
    client.lines(
        "ALTER FOREIGN TABLE people ADD misc.seen text, DROP name;
         ALTER FOREIGN TABLE people RENAME TO folk; ALTER TABLE folk SET SCHEMA old;
         COMMENT ON FOREIGN TABLE old.folk IS 'theirs'",
    );
    let rows = ["ann 7 NULL", "bob -2 NULL", "cy NULL yes"];
    assert_eq!(client.lines("TABLE old.folk"), rows);
    let listed = "SELECT relkind, relhasindex, table_type, is_insertable_into, foreign_server_name,
             obj_description(oid), (SELECT count(*) FROM information_schema.columns
                 WHERE table_name = relname)
         FROM pg_class JOIN information_schema.tables ON table_name = relname
             JOIN information_schema.foreign_tables ON foreign_table_name = relname";
    assert_eq!(client.lines(listed), ["f f FOREIGN NO hbase theirs 3"]);
    let options = "SELECT option_value FROM information_schema.foreign_table_options";
    let name = format!("{}:people", legacy.namespace());
    assert_eq!(client.lines(options), [&name, "id", "info.n, misc.seen"]);
    let again = client.lines("SHOW CREATE TABLE old.folk").concat();
    assert_eq!(client.run("DROP FOREIGN TABLE old.folk").tags, ["DROP FOREIGN TABLE"]);
    assert_eq!(client.run("DROP FOREIGN TABLE IF EXISTS old.folk").notices.len(), 1);
    assert_eq!(client.lines(&format!("{again}; TABLE old.folk")), rows);
}

fn the_page_shows_what_its_examples_give() {
    let (legacy, server) = (Legacy::new(), Server::start());
    people(&legacy);
    let page = include_str!("../../../docs/foreign-tables.md");
    let page = page.replace("'crm:", &format!("'{}:", legacy.namespace()));
    assert!(run_examples(&page, &mut server.connect()) > 0);
}

fn psql_describes_and_pg_dump_restores_a_mapping() {
    let (legacy, database) = (Legacy::new(), Database::fresh());
    let psql = |database: &Database, script: &str| {
        run(
            "psql",
            database,
            &[("script", script)],
            &["-XqA", "-v", "ON_ERROR_STOP=1", "-f", "script"],
        )
    };
    psql(
        &database,
        &format!(
            r#"{}; CREATE VIEW shown AS SELECT name FROM people;
               CREATE FOREIGN TABLE was (info.id text, "A" smallint, id bytea, info.name text,
                   misc.name text, misc."it's" text, PRIMARY KEY ("A", id)) {};
               ALTER TABLE was RENAME TO odd; COMMENT ON FOREIGN TABLE odd IS 'theirs';"#,
            people(&legacy),
            legacy.server("people")
        ),
    );
    let script = "\\d\n\\dE+\n\\det+\n\\des\n\\d people\n\\d+ odd\nSHOW CREATE TABLE odd; TABLE odd; TABLE shown;";
    let described = psql(&database, script);
    for sight in [
        "public|people|foreign table|postgres",
        "Foreign table \"public.people\"",
        "Server: hbase",
        "key 'id'",
        "Ann",
    ] {
        assert!(described.contains(sight), "{described}");
    }
    let dump = run("pg_dump", &database, &[], &[]);
    assert!(!dump.contains("COPY") && !dump.contains("CREATE SERVER"), "{dump}");
    let restored = Database::fresh();
    psql(&restored, &dump);
    assert_eq!(psql(&restored, script), described);
}
