//! Random queries of a foreign table, held to those of an ordinary copy that has no key.
//!
//! The copy is made from literals, so it shares neither decoding nor spans with the foreign table.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::legacy::{Legacy, Row};
use crate::chance::{Seed, rounds};
use crate::server::Server;
use crate::wire::Connection;

const ROWS: usize = 1100;
const FAMILIES: [&str; 3] = ["a", "b", "other"];
const DAY: i64 = 86_400_000;

const KEYS: &[&[&str]] = &[
    &["text"],
    &["bigint"],
    &["integer", "integer"],
    &["smallint", "timestamptz", "integer"],
    &["integer", "bytea"],
    &["timestamp", "text"],
    &["date", "smallint"],
    &["integer", "boolean", "bigint"],
    &["smallint", "date"],
    &["float8"],
    &["integer", "real", "text"],
    &["bigint", "numeric"],
];

/// The family, the qualifier and the type of each column outside the key.
const CELLS: [(&str, &str, &str); 11] = [
    ("a", "t", "text"),
    ("a", "y", "bytea"),
    ("a", "f", "boolean"),
    ("a", "s", "smallint"),
    ("a", "i", "integer"),
    ("b", "l", "bigint"),
    ("b", "r", "real"),
    ("b", "d", "float8"),
    ("b", "n", "numeric"),
    ("b", "e", "date"),
    ("b", "z", "timestamptz"),
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Mostly near zero, and otherwise at the edges of a type of so many bits, or of its bytes.
fn integer(random: &mut Rng, bits: u32, spread: i64) -> i64 {
    let (least, greatest) = (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits));
    match random.u8(..10) {
        0 => pick(random, &[least, least + 1, greatest - 1, greatest, 255, 256, -256, -257]),
        1..5 => random.i64(-2..=2),
        _ => random.i64(-spread..=spread),
    }
}

/// A value as SQL and as Java writes it.
fn value(random: &mut Rng, ty: &str, spread: i64) -> (String, Vec<u8>) {
    let (sql, bytes) = match ty {
        "text" => {
            let letters = ["a", "b", "c", "é", "\u{1}", "\u{2}", " "];
            let text: String = (0..random.usize(..5)).map(|_| pick(random, &letters)).collect();
            (format!("'{text}'"), text.into_bytes())
        }
        "bytea" => {
            let bytes: Vec<u8> =
                (0..random.usize(..4)).map(|_| pick(random, &[0, 1, 2, 0x80, 0xFF])).collect();
            let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            (format!("'\\x{}'", digits.concat()), bytes)
        }
        "boolean" => {
            let byte = pick(random, &[0, 0, 1, 0xFF]);
            ((byte != 0).to_string(), vec![byte])
        }
        "smallint" | "integer" | "bigint" => {
            let width =
                [("smallint", 2), ("integer", 4)].iter().find(|it| it.0 == ty).map_or(8, |it| it.1);
            let number = integer(random, 8 * width as u32, spread);
            (format!("'{number}'"), number.to_be_bytes()[8 - width..].to_vec())
        }
        "real" | "float8" => {
            let number = match random.u8(..5) {
                0 => pick(random, &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, -f64::INFINITY]),
                _ => random.i64(-spread..=spread) as f64 / 4.0,
            };
            let (double, single) = (number.to_be_bytes(), (number as f32).to_be_bytes());
            (format!("'{number}'"), if ty == "real" { single.to_vec() } else { double.to_vec() })
        }
        "numeric" => {
            let (unscaled, scale) =
                (random.i16(-30..30) * pick(random, &[1, 10]), random.i32(-1..3));
            let bytes = [&scale.to_be_bytes()[..], &unscaled.to_be_bytes()].concat();
            (format!("'{unscaled}e{}'", -scale), bytes)
        }
        "date" => {
            let days = random.i64(-4..4);
            let millis = days * DAY + pick(random, &[0, 0, 1, DAY - 1]);
            (format!("date '1970-01-01' + {days}"), millis.to_be_bytes().to_vec())
        }
        _ => {
            let millis = random.i64(-spread..=spread) + pick(random, &[0, 0, 0, 20_000 * DAY]);
            (format!("{ty} '1970-01-01' + interval '{millis} ms'"), millis.to_be_bytes().to_vec())
        }
    };
    (format!("({sql})::{ty}"), bytes)
}

#[derive(Clone)]
struct Column {
    name: String,
    ty: &'static str,
    spread: i64,
}

impl Column {
    /// Sometimes one that the column cannot hold.
    fn constant(&self, random: &mut Rng) -> String {
        let (sql, _) = value(random, self.ty, self.spread);
        match (self.ty, random.u8(..8)) {
            ("timestamp" | "timestamptz", 0) => format!("{sql} + interval '0.5 ms'"),
            ("timestamp" | "timestamptz" | "date", 1) => {
                pick(random, &["'infinity'", "'-infinity'"]).to_owned()
            }
            ("smallint" | "integer" | "bigint", 0) => format!("{sql} + 0.5"),
            _ => sql,
        }
    }

    /// An expression over it, in which equal values look alike.
    fn shown(&self, expression: &str) -> String {
        match self.ty {
            "real" | "float8" => format!("{expression} + 0"),
            "numeric" => format!("trim_scale({expression})"),
            _ => expression.to_owned(),
        }
    }

    fn test(&self, random: &mut Rng) -> String {
        let ([one, two, three], name) = ([(); 3].map(|()| self.constant(random)), &self.name);
        match random.u8(..12) {
            0 => format!("{name} IS {}NULL", pick(random, &["", "NOT "])),
            1 => format!("{name} {}IN ({one}, {two}, {three})", pick(random, &["", "", "NOT "])),
            2 => format!("{name} BETWEEN SYMMETRIC {one} AND {two}"),
            3 if self.ty == "text" => format!("{name} LIKE {one} || '%'"),
            _ => format!("{name} {} {one}", pick(random, &["=", "=", "<", "<=", ">", ">=", "<>"])),
        }
    }
}

fn condition(random: &mut Rng, key: &[Column], cells: &[Column], depth: u8) -> String {
    let part = |random: &mut Rng| condition(random, key, cells, depth + 1);
    match random.u8(if depth < 2 { 0..12 } else { 5..12 }) {
        0..2 => format!("({} AND {})", part(random), part(random)),
        2..4 => format!("({} OR {})", part(random), part(random)),
        4 => format!("NOT ({})", part(random)),
        5..8 => {
            let last = random.usize(..key.len());
            let fixed =
                key[..last].iter().map(|it| format!("{} = {}", it.name, it.constant(random)));
            let mut tests: Vec<_> = fixed.collect();
            tests.push(key[last].test(random));
            format!("({})", tests.join(" AND "))
        }
        8 => {
            let (names, constants): (Vec<_>, Vec<_>) =
                key.iter().map(|it| (it.name.clone(), it.constant(random))).unzip();
            let comparison = pick(random, &["<", "<=", ">", ">="]);
            format!("({}) {comparison} ({})", names.join(", "), constants.join(", "))
        }
        _ => cells[random.usize(..cells.len())].test(random),
    }
}

/// A query of `{}`, and whether the order of its rows is fixed.
fn query(random: &mut Rng, key: &[Column], cells: &[Column]) -> (String, bool) {
    let condition =
        if random.u8(..8) == 0 { "true".into() } else { condition(random, key, cells, 0) };
    let (some_key, cell) = (&key[random.usize(..key.len())], &cells[random.usize(..cells.len())]);
    match random.u8(..8) {
        0 => (format!("SELECT * FROM {{}} WHERE {condition}"), false),
        1 => (format!("SELECT {} FROM {{}} WHERE {condition}", cell.name), false),
        2 if !["boolean", "bytea"].contains(&some_key.ty) => {
            let end = format!("{}({})", pick(random, &["min", "max"]), some_key.name);
            (format!("SELECT {} FROM {{}} WHERE {condition}", some_key.shown(&end)), true)
        }
        2 | 3 => (format!("SELECT count(*) FROM {{}} WHERE {condition}"), true),
        4 => {
            let values = [(); 3].map(|()| value(random, key[0].ty, key[0].spread).0).join("), (");
            let join = format!("(VALUES ({values})) v (x) JOIN {{}} ON k0 = x");
            (
                format!("SELECT {}, {} FROM {join} WHERE {condition}", some_key.name, cell.name),
                false,
            )
        }
        _ => {
            let mut sorted: Vec<_> = key.iter().skip(random.usize(..4) / 3).collect();
            sorted.truncate(random.usize(1..6));
            sorted.extend((sorted.is_empty() || random.u8(..4) == 0).then_some(cell));
            let direction = pick(random, &["", " DESC"]);
            let shown = sorted.iter().map(|it| it.shown(&it.name) + " AS shown");
            let order = sorted.iter().map(|it| format!("{}{direction}", it.name));
            let [shown, order] = [shown.collect(), order.collect()].map(|it: Vec<_>| it.join(", "));
            let limit = pick(random, &["1", "2", "7", "40", "600", "ALL"]);
            let sql = format!(
                "SELECT {shown} FROM {{}} WHERE {condition} ORDER BY {order} LIMIT {limit}"
            );
            (sql, true)
        }
    }
}

/// Writes the same rows to HBase and to the copy, and returns their keys.
fn load(
    random: &mut Rng,
    legacy: &Legacy,
    client: &mut Connection,
    key: &[Column],
) -> Vec<Vec<u8>> {
    let mut rows = BTreeMap::new();
    for _ in 0..ROWS {
        let (mut literals, bytes): (Vec<_>, Vec<_>) =
            key.iter().map(|column| value(random, column.ty, column.spread)).unzip();
        let (mut cells, share) = (Vec::new(), pick(random, &[0, 3, 9, 9]));
        for (family, qualifier, ty) in CELLS {
            let (literal, bytes) = value(random, ty, 9);
            let is_present = random.u8(..10) < share;
            literals.push(if is_present { literal } else { format!("NULL::{ty}") });
            cells.extend(is_present.then(|| (format!("{family}:{qualifier}"), bytes)));
        }
        if cells.is_empty() || random.bool() {
            cells.push((pick(random, &["a:undeclared", "other:t"]).to_owned(), vec![0xFF]));
        }
        rows.insert(bytes.concat(), (literals.join(", "), cells));
    }
    rows.remove(&Vec::new());
    // Older versions hold other values, which no filter may see.
    let older: Vec<_> = CELLS.iter().map(|&(_, _, ty)| value(random, ty, 2).1).collect();
    for is_older in [true, false] {
        let named = rows.values().map(|(_, cells)| {
            let with_value = |(name, own): &'_ (String, Vec<u8>)| {
                let place = CELLS.iter().position(|it| *name == format!("{}:{}", it.0, it.1));
                (name.clone(), place.filter(|_| is_older).map_or(own, |at| &older[at]).clone())
            };
            cells.iter().map(with_value).collect()
        });
        let named: Vec<Vec<_>> = named.collect();
        let borrowed = named.iter().map(|cells| cells.iter().map(|it| (&*it.0, &*it.1)).collect());
        let borrowed: Vec<Vec<_>> = borrowed.collect();
        let written: Vec<Row> = rows.keys().zip(&borrowed).map(|it| (&**it.0, &**it.1)).collect();
        legacy.put("t", &written);
    }
    let literals: Vec<_> = rows.values().map(|(literals, _)| literals.as_str()).collect();
    client.lines(&format!("INSERT INTO copy VALUES ({})", literals.join("), (")));
    rows.into_keys().collect()
}

pub fn random_queries_agree_with_an_ordinary_copy() {
    let (seed, legacy, server) = (Seed::choose(), Legacy::new(), Server::start());
    let (random, mut client) = (&mut seed.generator(), server.connect());
    legacy.create("t", &FAMILIES);
    for start in [&b"b"[..], &[0, 0, 0, 1, 0], &[0xFF, 0xFF, 0xFF, 0xFE], &[0, 0, 0, 0, 0, 0, 0, 2]]
    {
        legacy.split("t", start);
    }
    let cells = CELLS.map(|(_, name, ty)| Column { name: name.to_owned(), ty, spread: 9 });
    let mut rows_seen = 0;
    for types in KEYS {
        let spread = [900, 40, 6][types.len() - 1];
        let key = (0..).zip(*types).map(|(at, &ty)| Column { name: format!("k{at}"), ty, spread });
        let key: Vec<_> = key.collect();
        let names = key.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
        let head: Vec<_> = key.iter().map(|it| format!("{} {}", it.name, it.ty)).collect();
        let tail = CELLS.map(|(family, name, ty)| format!("{family}.{name} {ty}"));
        let columns = [&head[..], &tail].concat().join(", ");
        client.lines(&format!(
            "CREATE TABLE copy ({columns});
             CREATE FOREIGN TABLE mapped ({columns}, PRIMARY KEY ({names})) {}",
            legacy.server("t")
        ));
        let keys = load(random, &legacy, &mut client, &key);
        let whole = ("SELECT * FROM {}".to_owned(), false);
        let queries = (0..rounds(25)).map(|_| query(random, &key, &cells));
        for (sql, is_ordered) in queries.chain([whole]) {
            let mut answer = |route, table| {
                let sql = sql.replace("{}", table);
                let mut lines = client.lines(&format!("SET short_route = {route}; {sql}"));
                if !is_ordered {
                    lines.sort_unstable();
                }
                lines
            };
            let expected = answer("on", "copy");
            rows_seen += expected.len();
            for route in ["on", "off"] {
                assert_eq!(
                    answer(route, "mapped"),
                    expected,
                    "{types:?}, short route {route}: {sql}"
                );
            }
        }
        client.lines("DROP TABLE copy; DROP FOREIGN TABLE mapped");
        legacy.delete("t", keys.iter().map(Vec::as_slice), &FAMILIES);
    }
    assert!(rows_seen > ROWS * KEYS.len(), "the queries found only {rows_seen} rows");
}
