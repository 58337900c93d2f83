//! What the scripts in `tests/sql/copy` cannot say: exact bytes, COPY's messages, and files of
//! many blocks.

use libtest_mimic::Trial;

use crate::chance::Seed;
use crate::server::Database;
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![
        any_text_comes_back_from_its_copy,
        line_ends_and_encodings_are_read,
        a_client_can_give_up_or_go_on_sending,
        the_extended_protocol_can_copy,
        a_long_file_keeps_its_order_and_reports_its_first_bad_line,
    ]
}

pub fn particular_trials() -> Vec<Trial> {
    trials![a_byte_order_mark_is_dropped, another_encoding_is_named]
}

fn with_table(database: &Database) -> Connection {
    let mut client = database.connect();
    client.lines("CREATE TABLE t (a int PRIMARY KEY, b text)");
    client
}

fn any_text_comes_back_from_its_copy() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let database = Database::fresh();
    let mut client = with_table(&database);
    let pieces =
        ["\\", "\"", "'", ",", ";", "\t", "\n", "\r", "\r\n", ".", "N", " ", "é", "\u{8}", "-"];
    client.parse("", "INSERT INTO t VALUES ($1, $2)", &[]);
    for key in 0..300 {
        let text: String = (0..random.u8(..6)).map(|_| random.choice(pieces).unwrap()).collect();
        client.bind("", "", &[&key.to_string(), &text]).execute("", 0);
    }
    assert_eq!(client.sync().state(), "00000");
    client.lines("INSERT INTO t VALUES (-1, NULL)");
    let rows = client.run("SELECT * FROM t ORDER BY a").rows;

    let dialects = [
        "FORMAT text",
        "FORMAT text, DELIMITER ';', NULL '\\0'",
        "FORMAT csv, HEADER",
        "FORMAT csv, QUOTE '''', ESCAPE '\\', NULL 'N', ENCODING 'latin1'",
    ];
    for options in dialects {
        let lines = client.run(&format!("COPY t TO STDOUT ({options})")).rows.into_iter().flatten();
        let file: Vec<u8> = lines.flat_map(|line| [line.unwrap(), vec![b'\n']].concat()).collect();
        client.lines("DELETE FROM t");
        let sql = format!("COPY t FROM STDIN ({options})");
        assert_eq!(client.copy(&sql, file.chunks(random.usize(1..50))).tags, ["COPY 301"]);
        assert_eq!(client.run("SELECT * FROM t ORDER BY a").rows, rows, "{options}");
    }
}

/// The rows that a file loads, or else the SQLSTATE and the rest of the error.
fn load(client: &mut Connection, options: &str, file: &[u8]) -> Vec<String> {
    client.lines("DELETE FROM t");
    match client.copy(&format!("COPY t FROM STDIN ({options})"), [file]).error {
        Some(error) => [vec![error.field('C').to_owned()], error.lines()].concat(),
        None => client.lines("SELECT * FROM t ORDER BY a"),
    }
}

fn line_ends_and_encodings_are_read() {
    let database = Database::fresh();
    let mut client = with_table(&database);
    let mut load = |options, file: &[u8]| load(&mut client, options, file);
    assert_eq!(load("FORMAT csv", b"1,a\r\n2,\"b\r\nc\"\r\n3,d"), ["1 a", "2 b\r\nc", "3 d"]);
    assert_eq!(load("FORMAT text", b"1\ta\r2\tb\r"), ["1 a", "2 b"]);
    assert_eq!(load("FORMAT csv", b"1,a\n2,b\r\n")[0], "22P04");
    assert_eq!(load("FORMAT text", b"1\ta\r\n2\tb\n")[0], "22P04");
    assert_eq!(load("FORMAT csv, ENCODING 'WIN1252'", b"1,\x80 caf\xE9\n"), ["1 € café"]);
    assert_eq!(load("FORMAT csv, ENCODING 'WIN1252'", b"1,\x81\n")[0], "22P05");
    assert_eq!(load("FORMAT csv", b"1,a\0b\n")[0], "22021");
    assert_eq!(load("FORMAT text", b"1\t\\377\n")[0], "22021");
    assert_eq!(load("FORMAT csv", b""), [""; 0]);
}

fn a_byte_order_mark_is_dropped() {
    let database = Database::fresh();
    let mut client = with_table(&database);
    assert_eq!(load(&mut client, "FORMAT csv", b"\xEF\xBB\xBF\"1\",a\r\n\r\n  \r\n"), ["1 a"]);
    assert_eq!(load(&mut client, "FORMAT csv, HEADER MATCH", b"\xEF\xBB\xBFa,b\n1,a\n"), ["1 a"]);
}

fn another_encoding_is_named() {
    let database = Database::fresh();
    let mut client = with_table(&database);
    let report = load(&mut client, "FORMAT csv", b"1,tea\n2,caf\xE9\n");
    assert_eq!((&report[0][..], &report[3][..]), ("22021", "CONTEXT: COPY t, line 2"));
    assert!(report[2].contains("ENCODING 'WIN1252'"), "{report:?}");

    for text in ["\u{feff}1,a\r\n", "1,a\n"] {
        let file: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let report = load(&mut client, "FORMAT csv", &file);
        assert!(report[0] == "22021" && report[2].contains("UTF-16"), "{report:?}");
    }
}

fn a_client_can_give_up_or_go_on_sending() {
    let database = Database::fresh();
    let mut client = with_table(&database);
    client.query("COPY t FROM STDIN").answer_until(b'G');
    let answer = client.message(b'd', b"1\ta\n").message(b'f', b"no more\0").answer();
    assert_eq!(answer.error.unwrap().field('M'), "COPY from stdin failed: no more");

    let rest = "2\tb\n".repeat(1 << 20);
    assert_eq!(
        client.copy("COPY t FROM STDIN", [b"x\ta\n", rest.as_bytes(), b"3"]).state(),
        "22P02"
    );

    let mut lost = database.connect();
    lost.query("COPY t FROM STDIN").answer_until(b'G');
    lost.message(b'd', b"1\ta\n").send();
    drop(lost);
    assert_eq!(client.lines("INSERT INTO t VALUES (1, 'mine'); TABLE t"), ["1 mine"]);
}

fn the_extended_protocol_can_copy() {
    let database = Database::fresh();
    let mut client = with_table(&database);
    client.parse("", "COPY t FROM STDIN", &[]).bind("", "", &[]).describe('P', "");
    assert_eq!(client.execute("", 0).message(b'S', &[]).answer_until(b'G').kinds, "12nG");
    assert_eq!(client.message(b'd', b"1\ta\n").message(b'c', &[]).sync().kinds, "CZ");

    let answer = client.parse("", "COPY t TO STDOUT", &[]).bind("", "", &[]).execute("", 0).sync();
    assert_eq!((answer.kinds.as_str(), answer.lines()), ("12HdcCZ", vec!["1\ta".to_owned()]));
}

fn a_long_file_keeps_its_order_and_reports_its_first_bad_line() {
    const ROWS: usize = 20_000;
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("CREATE TABLE t (id serial, line int UNIQUE, filler text)");
    let mut load = |changes: &[(usize, &str)]| {
        let mut lines: Vec<_> = (1..=ROWS).map(|n| format!("{n},\"{n:120}\"\n")).collect();
        changes.iter().for_each(|&(line, text)| lines[line - 1] = format!("{text}\n"));
        client.lines("TRUNCATE t RESTART IDENTITY");
        let answer =
            client.copy("COPY t (line, filler) FROM STDIN CSV", lines.iter().map(String::as_bytes));
        let place = answer.error.as_ref().map_or("", |error| error.field('W'));
        let count = client.lines("SELECT count(*), count(*) FILTER (WHERE id = line) FROM t");
        format!("{} {place} {}", answer.state(), count[0])
    };
    assert_eq!(load(&[]), "00000  20000 20000");
    assert_eq!(
        load(&[(9_000, "x,"), (15_000, "y,")]),
        "22P02 COPY t, line 9000, column line: \"x\" 0 0"
    );
    assert_eq!(load(&[(12_000, "7,"), (19_000, "y,")]), "23505 COPY t, line 12000 0 0");
}
