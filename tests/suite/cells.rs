//! Random filter trees through `cells()` give what the model of their rules says, wherever the
//! cells are stored and whether or not the scan seeks.

use std::collections::BTreeMap;

use bennu_filters::{Cell, Filter, Options, model};
use fastrand::Rng;
use libtest_mimic::Trial;

use crate::chance::{Seed, rounds};
use crate::server::Server;
use crate::wire::Connection;

const VERSIONS: usize = 3;
const FILTERS_PER_TABLE: usize = 60;
const LAYOUTS: [(&str, &str); 4] = [
    ("", "SALT_BUCKETS=3"),
    ("DESC", "SALT_BUCKETS=2"),
    ("", "SPLIT ON ('ab', 'b')"),
    ("DESC", "SPLIT ON ('b', 'ab')"),
];
/// Dynamic columns sort before, between and after the declared ones.
const DECLARED: [(&str, &str); 3] = [("f", "ab"), ("f", "b"), ("g", "ba")];
const DYNAMIC: [(&str, &str); 6] =
    [("f", "a"), ("f", "abc"), ("f", "c"), ("g", "aa"), ("g", "bb"), ("g", "ca")];

type Rows = Vec<(Vec<u8>, Vec<Cell>)>;
/// By key, family and qualifier, the values that were written, the newest first.
type Written = BTreeMap<(String, &'static str, &'static str), Vec<Option<String>>>;

pub fn trials() -> Vec<Trial> {
    trials![random_filters_agree_with_the_model]
}

fn random_filters_agree_with_the_model() {
    let seed = Seed::choose();
    let mut rng = seed.generator();
    let server = Server::start();
    let mut client = server.connect();
    let mut with_cells = 0;
    for (order, regions) in (0..rounds(1)).flat_map(|_| LAYOUTS) {
        client.lines(&format!(
            "CREATE TABLE t (k text PRIMARY KEY {order}, f.ab text, f.b text, g.ba text)
                 VERSIONS={VERSIONS} {regions}"
        ));
        let written = fill(&mut client, &mut rng);
        let tables: Vec<_> = (1..=VERSIONS).map(|n| stored(&mut client, &written, n)).collect();
        for _ in 0..FILTERS_PER_TABLE {
            let versions = rng.usize(1..=VERSIONS);
            with_cells += compare(&mut client, &mut rng, &tables[versions - 1], versions).min(1);
        }
        client.lines("DROP TABLE t");
    }
    assert!(with_cells > FILTERS_PER_TABLE / 2, "only {with_cells} scans kept a cell");
}

/// Short and of few letters, so that words collide and are prefixes of each other.
fn word(rng: &mut Rng, longest: usize) -> String {
    (0..rng.usize(..=longest))
        .map(|_| rng.choice(['a', 'a', 'b', 'b', 'c', 'é']).unwrap())
        .collect()
}

/// Leaves cells in a compacted run, in two flushed ones and in memory.
fn fill(client: &mut Connection, rng: &mut Rng) -> Written {
    let mut written = Written::new();
    for step in 1..=120 {
        let key = word(rng, 3);
        if rng.u8(..12) == 0 {
            written.retain(|column, _| column.0 != key);
            client.lines(&format!("DELETE FROM t WHERE k = '{key}'"));
        } else {
            upsert(client, rng, &key, &mut written);
        }
        match step {
            30 => drop(client.lines("COMPACT TABLE t")),
            60 | 90 => drop(client.lines("FLUSH TABLE t")),
            _ => {}
        }
    }
    written
}

fn upsert(client: &mut Connection, rng: &mut Rng, key: &str, written: &mut Written) {
    let (mut names, mut values) = ("k".to_owned(), format!("'{key}'"));
    let dynamic: Vec<_> = DYNAMIC.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let declared = DECLARED.iter().filter(|_| dynamic.is_empty() || key.len() != 2);
    for column @ &(family, qualifier) in declared.chain(&dynamic) {
        let value = (rng.u8(..5) > 0).then(|| word(rng, 2));
        let is_dynamic = dynamic.contains(column);
        names += &format!(", {family}.{qualifier}{}", if is_dynamic { " text" } else { "" });
        values += &value.as_ref().map_or(", NULL".to_owned(), |value| format!(", '{value}'"));
        let versions = written.entry((key.to_owned(), family, qualifier)).or_default();
        // NULL deletes a dynamic cell, but is one more version of a declared one.
        match value {
            None if is_dynamic => versions.clear(),
            value => versions.insert(0, value),
        }
    }
    client.lines(&format!("UPSERT INTO t ({names}) VALUES ({values})"));
}

fn read(client: &mut Connection, call: &str) -> Vec<(Vec<u8>, Cell)> {
    let answer = client.run(&format!(
        "SELECT convert_from(row_key, 'UTF8'), family, qualifier,
             (extract(epoch FROM version) * 1000000)::bigint, encode(value, 'hex') FROM {call}"
    ));
    assert!(answer.error.is_none(), "{call}: {:?}", answer.error);
    let cell = |row: Vec<Option<Vec<u8>>>| {
        let row: Vec<_> = row.into_iter().flatten().collect();
        let [key, family, qualifier, version, value] = row.try_into().unwrap();
        let byte = |hex| u8::from_str_radix(str::from_utf8(hex).unwrap(), 16).unwrap();
        let version = String::from_utf8(version).unwrap().parse().unwrap();
        (key, Cell { family, qualifier, version, value: value.chunks(2).map(byte).collect() })
    };
    answer.rows.into_iter().map(cell).collect()
}

/// The table, which must be as it was written. Only the server knows the times.
fn stored(client: &mut Connection, written: &Written, versions: usize) -> Rows {
    let cells = read(client, &format!("cells('t', versions => {versions})"));
    let found = cells.iter().map(|(key, it)| [key, &it.family, &it.qualifier, &it.value]);
    let wanted = written.iter().flat_map(|((key, family, qualifier), values)| {
        let values = values.iter().take(versions).flatten();
        values.map(move |value| [key.as_str(), family, qualifier, value.as_str()])
    });
    let found = found.map(|cell| cell.map(|bytes| str::from_utf8(bytes).unwrap()));
    assert_eq!(found.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
    let mut rows: BTreeMap<_, Vec<_>> =
        written.keys().map(|column| (column.0.clone().into_bytes(), Vec::new())).collect();
    cells.into_iter().for_each(|(key, cell)| rows.entry(key).or_default().push(cell));
    rows.into_iter().collect()
}

/// Runs one random call, and returns how many cells it kept.
fn compare(client: &mut Connection, rng: &mut Rng, rows: &Rows, versions: usize) -> usize {
    let text = model::random_filter(rng, rows);
    let [start, stop] =
        [(); 2].map(|()| if rng.u8(..5) == 0 { word(rng, 2) } else { String::new() });
    let is_within =
        |key: &[u8]| key >= start.as_bytes() && (stop.is_empty() || key < stop.as_bytes());
    let rows: Rows = rows.iter().filter(|row| is_within(&row.0)).cloned().collect();
    let options = Options { is_reverse: false, seeks: false, versions };
    let mut wanted = model::scan(&rows, Some(&Filter::parse(&text).unwrap()), options);
    let mut call = format!("cells('t', $f${text}$f$, {versions}, '{start}', '{stop}') WHERE true");
    for (place, column) in ["row_key", "family", "qualifier"].into_iter().enumerate() {
        if rng.u8(..4) > 0 {
            continue;
        }
        let [one, other] = [(); 2].map(|()| match column {
            "family" => rng.char('e'..='g').to_string(),
            _ => word(rng, 2),
        });
        let (low, high) = (one.as_bytes(), other.as_bytes());
        type Holds<'a> = &'a dyn Fn(&[u8]) -> bool;
        let (test, holds): (_, Holds) = match rng.u8(..5) {
            0 => (format!("IN ('{one}', '{other}')"), &|it| it == low || it == high),
            1 => (format!("BETWEEN '{one}' AND '{other}'"), &|it| low <= it && it <= high),
            2 => (format!("> '{one}'"), &|it| it > low),
            3 => (format!("< '{one}'"), &|it| it < low),
            _ => (format!("<> '{one}'"), &|it| it != low),
        };
        call += &format!(" AND {column} {test}");
        wanted.retain(|(key, cell)| holds([key, &cell.family, &cell.qualifier][place]));
    }
    for seeks in ["on", "off"] {
        client.lines(&format!("SET enable_indexscan = {seeks}"));
        assert_eq!(read(client, &call), wanted, "{call} with seeks {seeks}");
    }
    wanted.len()
}
