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
        each_code_page_has_its_characters,
        a_binary_file_is_checked,
        a_running_copy_shows_its_progress,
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
        "FORMAT binary",
        "FORMAT text",
        "FORMAT text, DELIMITER ';', NULL '\\0'",
        "FORMAT csv, HEADER",
        "FORMAT csv, QUOTE '''', ESCAPE '\\', NULL 'N', ENCODING 'latin1'",
    ];
    for options in dialects {
        let file = client.run(&format!("COPY t TO STDOUT ({options})")).copied;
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

/// For each encoding, how many bytes from 0x80 up are characters, and the sum of each such byte
/// times its code point.
fn each_code_page_has_its_characters() {
    let expected = "\
        WIN1252 123 24741580, WIN1250 123 26032236, WIN1251 127 42567587, \
        WIN1253 111 36566977, WIN1254 121 24739179, WIN1255 105 43515161, \
        WIN1256 128 48324387, WIN1257 116 25512483, WIN1258 119 27419281, \
        WIN866 128 114537888, WIN874 97 75600484, LATIN1 128 4868800, \
        LATIN2 128 6596371, LATIN3 121 5349442, LATIN4 128 6211738, \
        LATIN5 128 4980857, LATIN6 128 7387181, LATIN7 128 12020489, \
        LATIN8 128 35690046, LATIN9 128 6440058, LATIN10 128 10041962, \
        ISO_8859_5 128 23319458, ISO_8859_6 83 17176969, ISO_8859_7 125 22722664, \
        ISO_8859_8 92 17205788, KOI8R 128 100099749";
    let database = Database::fresh();
    let mut client = with_table(&database);
    let found = expected.split(", ").map(|entry| {
        let name = entry.split(' ').next().unwrap();
        let (mut file, sql) = (Vec::new(), format!("COPY t FROM STDIN (ENCODING '{name}')"));
        client.lines("BEGIN");
        for byte in 0x80..=0xFF {
            let line = [format!("{byte}\t").as_bytes(), &[byte, b'\n']].concat();
            client.lines("SAVEPOINT before");
            match client.copy(&sql, [&line[..]]).state() {
                "00000" => file.extend(line),
                "22P05" => drop(client.lines("ROLLBACK TO before")),
                other => panic!("{name} {byte}: {other}"),
            }
        }
        let saved = client.run(&format!("COPY (TABLE t ORDER BY a) TO STDOUT (ENCODING '{name}')"));
        assert_eq!(saved.copied, file, "{name}");
        let sums = client.lines("SELECT count(*), sum(a * ascii(b)) FROM t; ROLLBACK");
        format!("{name} {}", sums[0])
    });
    assert_eq!(found.collect::<Vec<_>>().join(", "), expected);
}

fn a_binary_file_is_checked() {
    const SIGNATURE: &[u8] = b"PGCOPY\n\xFF\r\n\0";
    const PLAIN: &[u8] = &[0; 8];
    const ROW: &[u8] = b"\0\x02\0\0\0\x04\0\0\0\x07\0\0\0\x02ab";
    const END: &[u8] = b"\xFF\xFF";
    let database = Database::fresh();
    let mut client = with_table(&database);
    let cases: [(&[&[u8]], &str); 14] = [
        (&[PLAIN, ROW, END], "7 ab"),
        (&[PLAIN, ROW], "7 ab"),
        (&[b"\0\0\0\x01\0\0\0\x03abc", ROW, END], "7 ab"),
        (&[b"\0\0"], "22P04 ERROR: invalid COPY file header (missing flags)"),
        (&[b"\0\x01\0\0\0\0\0\0"], "22P04 ERROR: invalid COPY file header (WITH OIDS)"),
        (&[b"\x01\0\0\0"], "22P04 ERROR: unrecognized critical flags in COPY file header"),
        (&[b"\0\0\0\0\0\0\0\x09a"], "22P04 ERROR: invalid COPY file header (wrong length)"),
        (&[PLAIN, ROW, b"\0\x01"], "22P04 ERROR: row field count is 1, expected 2 @line 2"),
        (&[PLAIN, ROW, END, b"x"], "22P04 ERROR: received copy data after EOF marker @line 2"),
        (&[PLAIN, &ROW[..15]], "22P04 ERROR: unexpected EOF in COPY data @line 1, column b"),
        (
            &[PLAIN, &ROW[..10], b"\xFF\xFF\xFF\xFE", ROW],
            "22P04 ERROR: invalid field size @line 1, column b",
        ),
        (
            &[PLAIN, b"\0\x02\0\0\0\x05abcde", &ROW[10..]],
            "22P03 ERROR: incorrect binary data format @line 1, column a",
        ),
        (
            &[PLAIN, &ROW[..15], b"\xFF"],
            "22021 ERROR: invalid byte sequence for encoding \"UTF8\": 0xff @line 1, column b",
        ),
        (
            &[PLAIN, ROW, ROW],
            "23505 ERROR: duplicate key value violates unique constraint \"t_pkey\" \
             DETAIL: Key (a)=(7) already exists. @line 2",
        ),
    ];
    for (parts, expected) in cases {
        let found = load(&mut client, "FORMAT binary", &[SIGNATURE, &parts.concat()].concat());
        assert_eq!(found.join(" ").replace("CONTEXT: COPY t, ", "@"), expected);
    }
    let found = load(&mut client, "FORMAT binary", b"1,a\n");
    assert_eq!(found, ["22P04", "ERROR: COPY file signature not recognized"]);
    let empty = client.run("COPY t TO STDOUT BINARY").copied;
    assert_eq!(empty, [SIGNATURE, PLAIN, END].concat());
}

fn a_running_copy_shows_its_progress() {
    let database = Database::fresh();
    let (mut client, mut watcher) = (with_table(&database), database.connect());
    let progress = "SELECT command, type, bytes_processed > 1000000, tuples_processed > 0,
        tuples_skipped FROM pg_stat_progress_copy WHERE datname = current_database()";
    client.query("COPY t FROM STDIN (ON_ERROR ignore)").answer_until(b'G');
    client.message(b'd', b"x\ty\n");
    let mut keys = 0..100_000;
    while watcher.lines(progress) != ["COPY FROM PIPE t t 1"] {
        let lines: String = keys.by_ref().take(100).map(|n| format!("{n}\t{n:1000}\n")).collect();
        assert!(!lines.is_empty(), "{:?}", watcher.lines(progress));
        client.message(b'd', lines.as_bytes()).send();
    }
    assert_eq!(client.message(b'c', &[]).answer().tags, [format!("COPY {}", keys.start)]);
    assert_eq!(watcher.lines(progress), [""; 0]);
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

    // psql cuts each line at its first zero byte, and so sends a UTF-16 file as one line.
    for (options, file, hint) in [
        ("FORMAT csv, HEADER", &b"\xFF\xFEa"[..], "UTF-16"),
        ("FORMAT csv", b"1,M\x81ller\n", "another encoding"),
        ("FORMAT csv, ENCODING 'WIN1252'", "1,Á\n".as_bytes(), "looks like UTF-8"),
    ] {
        let report = load(&mut client, options, file);
        assert!(report.get(2).is_some_and(|it| it.contains(hint)), "{report:?}");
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
