//! Each of HBase's verbs, and what the table's rules make of it.

use std::thread;

use bennu::{Append, Cell, Check, Comparator, CompareOp, Connection, CustomFilter, Delete, Filter};
use bennu::{Get, Increment, Mutation, Put, Row, Scan, Verdict};
use libtest_mimic::Trial;

use super::{lines, start, state};

pub fn trials() -> Vec<Trial> {
    trials![
        puts_obey_the_table,
        keys_and_cells_convert_both_ways,
        generated_keys_must_agree,
        deletes_take_a_column_a_family_or_a_row,
        scans_narrow_and_order,
        reads_reach_old_versions,
        increments_and_appends_are_typed,
        checks_decide_puts,
        batches_are_atomic_and_keep_foreign_keys,
        rival_increments_and_checks_lose_nothing,
        a_filter_that_panics_fails_its_scan,
        verbs_need_the_privileges_of_their_sql,
    ]
}

/// Such as `a f.x g.y`: a key, and its cells' names.
fn outline(row: &Row) -> String {
    let name = |cell: &Cell| [&b" "[..], &cell.family, b".", &cell.qualifier].concat();
    let names = row.cells().iter().flat_map(name);
    String::from_utf8(row.key().iter().copied().chain(names).collect()).unwrap()
}

#[track_caller]
fn scanned(connection: &mut Connection, scan: Scan) -> Vec<String> {
    connection.scan("t", scan).unwrap().map(|row| outline(&row.unwrap())).collect()
}

fn puts_obey_the_table() {
    let (_database, mut connection) = start(
        "CREATE TABLE t (k text PRIMARY KEY, n int NOT NULL CHECK (n > 0), u varchar(2) UNIQUE,
             d int DEFAULT 7, s serial, g int GENERATED ALWAYS AS (n * 2) STORED, p unsigned_int);
         CREATE TABLE heap (v int); CREATE VIEW v AS TABLE t",
    );
    let put = |key| Put::new(key).cell("0", "n", 1);
    connection.put("t", put("a").cell("0", "u", "x").cell("0", "extra", 5)).unwrap();
    connection.put("T", put("b").cell("0", "d", None::<i32>)).unwrap();
    connection.put("public.t", Put::new("a").cell("0", "n", "4")).unwrap();
    let all = "SELECT * FROM t (extra int) ORDER BY k";
    assert_eq!(lines(&mut connection, all), ["a|4|x|7|1|8||5", "b|1|||2|2||"]);
    for (put, expected) in [
        (Put::new("c"), "23502"),
        (put("c").cell("0", "n", 0), "23514"),
        (put("c").cell("0", "u", "x"), "23505"),
        (put("c").cell("0", "u", "xyz"), "22001"),
        (put("c").cell("0", "u", b"\xff"), "22P03"),
        (put("c").cell("0", "d", b"12"), "22P03"),
        (put("c").cell("0", "d", true), "42804"),
        (put("c").cell("0", "d", i64::MAX), "22003"),
        (put("c").cell("0", "p", -1), "22003"),
        (put("c").cell("0", "g", 2), "428C9"),
        (put("c").cell("0", "k", "c"), "42809"),
        (put("c").cell("none", "x", 1), "42703"),
        (put("c").cell("0", "x\0", 1), "22021"),
        (put("c\0"), "22P03"),
    ] {
        assert_eq!(state(connection.put("t", put.clone())), expected, "{put:?}");
    }
    assert_eq!(state(connection.put("heap", Put::new("a"))), "55000");
    assert_eq!(state(connection.put("v", put("c"))), "0A000");
    assert_eq!(lines(&mut connection, "SELECT count(*) FROM t"), ["2"]);
    connection.execute("INSERT INTO heap VALUES (1)", &[]).unwrap();
    assert_eq!(connection.scan("heap", Scan::new()).unwrap().flatten().count(), 1);
}

fn keys_and_cells_convert_both_ways() {
    let (_database, mut connection) = start(
        "CREATE TABLE t (day date, n bigint, price numeric(6,2), j jsonb, PRIMARY KEY (day, n DESC))",
    );
    let codec = connection.codec("t").unwrap();
    let key = codec.row_key(&[&"2025-01-02", &3]).unwrap();
    assert!(key.starts_with(&codec.row_key(&[&"2025-01-02"]).unwrap()));
    assert_eq!(codec.key_part::<String>(&key, 0).unwrap(), "2025-01-02");
    assert_eq!(codec.key_part::<i64>(&key, 1).unwrap(), 3);
    let price = codec.encode("0", "price", "1.5").unwrap();
    let put = Put::new(&key).cell("0", "price", &price).cell("0", "j", "[1,2]");
    connection.put("t", put.cell("0", "list", vec![1.5, 2.0])).unwrap();
    assert_eq!(lines(&mut connection, "TABLE t"), ["2025-01-02|3|1.50|[1, 2]"]);
    let row = connection.get("t", Get::new(&key)).unwrap().unwrap();
    let cell = |name| row.cell("0", name).unwrap();
    assert_eq!(cell("price").value, price);
    assert_eq!(codec.decode::<f64>(cell("price")).unwrap(), 1.5);
    assert_eq!(codec.decode::<String>(cell("j")).unwrap(), "[1, 2]");
    assert_eq!(codec.decode::<Vec<f64>>(cell("list")).unwrap(), [1.5, 2.0]);
    assert_eq!(state(codec.decode::<bool>(cell("price"))), "42804");
    assert_eq!(state(codec.decode::<bool>(cell("list"))), "22P03");
    assert_eq!(state(codec.row_key(&[])), "22023");
    assert_eq!(state(codec.row_key(&[&None::<i32>])), "22004");
    assert_eq!(state(codec.key_part::<i64>(&key, 2)), "22023");
    assert_eq!(state(connection.put("t", Put::new(&key[1..]))), "22P03");
    assert_eq!(connection.get("t", Get::new(&key[1..])).unwrap(), None);
}

fn generated_keys_must_agree() {
    let (_database, mut connection) = start(
        "CREATE TABLE t (k text GENERATED ALWAYS AS (reverse(id)) STORED PRIMARY KEY, id text)",
    );
    connection.put("t", Put::new("ba").cell("0", "id", "ab")).unwrap();
    connection.put("t", Put::new("ba").cell("0", "x", 1)).unwrap();
    for key in ["ba", "cd"] {
        assert_eq!(state(connection.put("t", Put::new(key).cell("0", "id", "cd"))), "428C9");
    }
    assert_eq!(scanned(&mut connection, Scan::new()), ["ba 0.id 0.x"]);
}

fn deletes_take_a_column_a_family_or_a_row() {
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, f.a int, ff.b int)");
    let put = Put::new("r").cell("f", "a", 1).cell("ff", "b", 1).cell("ff", "y", 1);
    let put = (0..3000).fold(put, |put, n| put.cell("f", &format!("x{n}"), n));
    connection.put("t", put.cell("0", "z", 1)).unwrap();
    for (delete, left) in [
        (Delete::new("r").family("f"), &["r 0.z ff.b ff.y"][..]),
        (Delete::new("none").column("f", "a"), &["r 0.z ff.b ff.y"]),
        (Delete::new("r").column("ff", "b").column("0", "z"), &["r ff.y"]),
        (Delete::new("r"), &[]),
        (Delete::new("r"), &[]),
    ] {
        connection.delete("t", delete).unwrap();
        assert_eq!(scanned(&mut connection, Scan::new()), left);
    }
    assert!(lines(&mut connection, "TABLE t").is_empty());
    assert_eq!(state(connection.delete("t", Delete::new("r").family("none"))), "42703");
}

fn scans_narrow_and_order() {
    let (_database, mut connection) = start(
        "CREATE TABLE t (k text PRIMARY KEY, f.x int, g.y int) SALT_BUCKETS=3;
         INSERT INTO t VALUES ('a', 1, NULL), ('b', 2, 2), ('c', NULL, 3), ('d', 4, 4)",
    );
    let four = Comparator::binary(connection.codec("t").unwrap().encode("f", "x", 4).unwrap());
    let all = Scan::new;
    for (scan, expected) in [
        (all().keys_from("b").keys_before("d"), &["b f.x g.y", "c g.y"][..]),
        (all().keys_after("b").reverse(), &["d f.x g.y", "c g.y"]),
        (all().keys_from("d").keys_before("b"), &[]),
        (all().family("g").limit(2), &["b g.y", "c g.y"]),
        (all().column("f", "x").reverse().limit(2), &["d f.x", "b f.x"]),
        (all().limit(0), &[]),
        (all().filter(Filter::value(CompareOp::Equal, four)), &["d f.x g.y"]),
        (all().filter(Filter::parse("PrefixFilter('c')").unwrap()), &["c g.y"]),
        (all().pieces_of(1).limit(2), &["a f.x", "b f.x", "b g.y"]),
    ] {
        assert_eq!(scanned(&mut connection, scan.clone()), expected, "{scan:?}");
    }
    let gets = [Get::new("d").family("g"), Get::new("none"), Get::new("a").family("g")];
    let rows = connection.multi_get("t", gets).unwrap();
    let rows: Vec<_> = rows.iter().map(|row| row.as_ref().map(outline)).collect();
    assert_eq!(rows, [Some("d g.y".to_owned()), None, None]);
    assert_eq!(state(connection.scan("t", all().versions(0))), "22023");
    assert_eq!(state(connection.scan("t", all().family("none"))), "42703");

    let more = "BEGIN; INSERT INTO t SELECT n::text, n FROM generate_series(1, 600) n";
    connection.execute_script(more).unwrap();
    assert!(connection.scan("t", all()).unwrap().next().is_some());
    assert_eq!(scanned(&mut connection, all()).len(), 604);
}

fn reads_reach_old_versions() {
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, v text) VERSIONS=2, TTL=3600");
    for value in ["1", "2", "3"] {
        connection.put("t", Put::new("r").cell("0", "v", value)).unwrap();
    }
    connection.put("t", Put::new("r").cell("0", "dynamic", "x")).unwrap();
    let mut cells = |get: Get| connection.get("t", get.column("0", "v")).unwrap().unwrap();
    let row = cells(Get::new("r").versions(5));
    let [newest, older] = row.cells() else { panic!("{row:?}") };
    assert_eq!((&newest.value[..], &older.value[..]), (&b"3"[..], &b"2"[..]));
    assert_eq!(cells(Get::new("r").time_range(0..newest.version)).cell("0", "v"), Some(older));
}

fn increments_and_appends_are_typed() {
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, n smallint, s varchar(3))");
    let add = |name, amount| Increment::new("r").cell("0", name, amount);
    let three = add("n", 2).cell("0", "hits", -5).cell("0", "hits", 1);
    assert_eq!(connection.increment("t", three).unwrap(), [2, -5, -4]);
    let append = |name, text| Append::new("r").cell("0", name, text);
    connection.append("t", append("s", "a").cell("0", "log", "x")).unwrap();
    let both = connection.append("t", append("s", "b").cell("0", "log", "y")).unwrap();
    assert_eq!(both, [b"ab", b"xy"]);
    assert_eq!(state(connection.increment("t", add("n", 32766))), "22003");
    assert_eq!(state(connection.increment("t", add("hits", i64::MIN))), "22003");
    assert_eq!(state(connection.increment("t", add("s", 1))), "42804");
    assert_eq!(state(connection.increment("t", add("log", 1))), "22P03");
    assert_eq!(state(connection.append("t", append("s", "cd"))), "22001");
    assert_eq!(state(connection.append("t", append("n", ""))), "42804");
    let all = "SELECT * FROM t (hits bigint, log text)";
    assert_eq!(lines(&mut connection, all), ["r|2|ab|-4|xy"]);
}

fn checks_decide_puts() {
    let (_database, mut connection) = start("CREATE TABLE t (k text PRIMARY KEY, n bigint)");
    let two = Comparator::binary(connection.codec("t").unwrap().encode("0", "n", 2).unwrap());
    let less = Check::compares("0", "n", CompareOp::Less, two);
    for (check, value, holds) in [
        (Check::equals("0", "n", 0), 9, false),
        (less.clone(), 9, false),
        (Check::absent("0", "n"), 0, true),
        (Check::absent("0", "n"), 9, false),
        (Check::equals("0", "n", 0), 1, true),
        (less.clone(), 2, true),
        (less, 9, false),
    ] {
        let put = Put::new("r").cell("0", "n", value);
        assert_eq!(connection.check_and_put("t", check, put).unwrap(), holds);
    }
    assert_eq!(lines(&mut connection, "TABLE t"), ["r|2"]);
}

fn batches_are_atomic_and_keep_foreign_keys() {
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, parent text REFERENCES t ON DELETE CASCADE)");
    let child = |key, parent| Mutation::from(Put::new(key).cell("0", "parent", parent));
    assert_eq!(state(connection.batch("t", [child("a", "a"), child("b", "none")])), "23503");
    assert!(lines(&mut connection, "TABLE t").is_empty());
    let batch = [child("a", "a"), child("b", "a"), Delete::new("a").into(), child("c", "c")];
    connection.batch("t", batch).unwrap();
    assert_eq!(lines(&mut connection, "TABLE t"), ["c|c"]);
}

fn rival_increments_and_checks_lose_nothing() {
    let (database, mut connection) = start("CREATE TABLE t (k text PRIMARY KEY, n bigint)");
    let rival = || {
        let (mut connection, mut known, mut wins) = (database.connect().unwrap(), None, 0);
        let codec = connection.codec("t").unwrap();
        while wins < 25 {
            let put = Put::new("checked").cell("0", "n", known.unwrap_or(0) + 1);
            if connection.check_and_put("t", Check::equals("0", "n", known), put).unwrap() {
                let both = Increment::new("added").cell("0", "n", 1).cell("0", "dynamic", 2);
                let sums = connection.increment("t", both).unwrap();
                assert_eq!(sums[0] * 2, sums[1]);
                wins += 1;
            }
            let row = connection.get("t", Get::new("checked")).unwrap().unwrap();
            known = Some(codec.decode::<i64>(&row.cells()[0]).unwrap());
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(rival)));
    let all = "SELECT * FROM t (dynamic bigint) ORDER BY k";
    assert_eq!(lines(&mut connection, all), ["added|100|200", "checked|100|"]);
}

fn a_filter_that_panics_fails_its_scan() {
    #[derive(Clone)]
    struct Faulty;
    impl CustomFilter for Faulty {
        fn judge_cell(&mut self, _: &[u8], _: &Cell) -> Verdict {
            std::panic::resume_unwind(Box::new("a fault"))
        }
    }
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 1)");
    let mut rows = connection.scan("t", Scan::new().filter(Filter::custom(Faulty))).unwrap();
    assert_eq!(state(rows.next().unwrap()), "XX000");
    assert!(rows.next().is_none());
    drop(rows);
    assert_eq!(scanned(&mut connection, Scan::new()), ["a 0.n"]);
}

fn verbs_need_the_privileges_of_their_sql() {
    let (_database, mut connection) =
        start("CREATE TABLE t (k text PRIMARY KEY, n bigint); CREATE ROLE guest; SET ROLE guest");
    let put = || Put::new("r").cell("0", "n", 1);
    assert_eq!(state(connection.put("t", put())), "42501");
    connection
        .execute_script("RESET ROLE; GRANT INSERT, UPDATE ON t TO guest; SET ROLE guest")
        .unwrap();
    connection.put("t", put()).unwrap();
    assert_eq!(state(connection.get("t", Get::new("r"))), "42501");
    assert_eq!(state(connection.scan("t", Scan::default())), "42501");
    assert_eq!(state(connection.check_and_put("t", Check::absent("0", "n"), put())), "42501");
    assert_eq!(state(connection.increment("t", Increment::new("r").cell("0", "n", 0))), "42501");
    assert_eq!(state(connection.delete("t", Delete::new("r"))), "42501");
}
