//! Random verbs against a map of maps, on a salted table with every kind of index.

use std::collections::{BTreeMap, BTreeSet};

use bennu::{Append, Check, Codec, Delete, Get, Increment, Mutation, Put, Row, Scan};
use fastrand::Rng;
use libtest_mimic::Trial;

use super::{lines, start};
use crate::chance::{Seed, rounds};

pub fn trials() -> Vec<Trial> {
    trials![random_verbs_agree_with_a_model]
}

const SCHEMA: &str = "
    CREATE TABLE t (k text PRIMARY KEY, f.n bigint, f.s text, g.u bigint) SALT_BUCKETS=4, VERSIONS=2;
    CREATE INDEX by_n ON t (n) INCLUDE (s);
    CREATE LOCAL INDEX by_s ON t (s);
    CREATE UNIQUE INDEX by_u ON t (u)";

type Name = (&'static str, &'static str);
const UNIQUE: Name = ("g", "u");
const NUMBERS: [Name; 4] = [("f", "n"), UNIQUE, ("f", "count"), ("g", "count")];
const TEXTS: [Name; 2] = [("f", "s"), ("g", "log")];

/// Each cell as text.
type Cells = BTreeMap<Name, String>;
type Model = BTreeMap<String, Cells>;

fn key(rng: &mut Rng) -> String {
    format!("r{}", rng.u8(..12))
}

fn put(rng: &mut Rng, key: &str, cells: &mut Cells) -> Put {
    let (name, value) = (NUMBERS[rng.usize(..4)], rng.i64(0..6));
    let (text, letter) = (TEXTS[rng.usize(..2)], rng.bool().then(|| rng.lowercase().to_string()));
    cells.insert(name, value.to_string());
    match &letter {
        Some(letter) => cells.insert(text, letter.clone()),
        None => cells.remove(&text),
    };
    Put::new(key).cell(name.0, name.1, value).cell(text.0, text.1, letter)
}

/// Applies it to the model too.
fn mutation(rng: &mut Rng, model: &mut Model) -> Mutation {
    let (key, name, text) = (key(rng), NUMBERS[rng.usize(..4)], TEXTS[rng.usize(..2)]);
    match rng.u8(..10) {
        0 => {
            model.remove(&key);
            Delete::new(key).into()
        }
        1 => {
            model.entry(key.clone()).and_modify(|cells| cells.retain(|own, _| own.0 != name.0));
            Delete::new(key).family(name.0).into()
        }
        2 => {
            model.entry(key.clone()).and_modify(|cells| _ = cells.remove(&name));
            Delete::new(key).column(name.0, name.1).into()
        }
        3 | 4 => {
            let amount = rng.i64(-2..3);
            let cell = model.entry(key.clone()).or_default().entry(name).or_insert("0".into());
            *cell = (cell.parse::<i64>().unwrap() + amount).to_string();
            Increment::new(key).cell(name.0, name.1, amount).into()
        }
        5 => {
            model.entry(key.clone()).or_default().entry(text).or_default().push('+');
            Append::new(key).cell(text.0, text.1, "+").into()
        }
        _ => put(rng, &key, model.entry(key.clone()).or_default()).into(),
    }
}

fn is_unique(model: &Model) -> bool {
    let mut seen = BTreeSet::new();
    model.values().filter_map(|cells| cells.get(&UNIQUE)).all(|value| seen.insert(value))
}

fn read(codec: &Codec, row: &Row) -> Cells {
    let cell = |name: Name| row.cell(name.0, name.1);
    let number = |name| Some((name, codec.decode::<i64>(cell(name)?).unwrap().to_string()));
    let text = |name| Some((name, codec.decode::<String>(cell(name)?).unwrap()));
    NUMBERS.map(number).into_iter().chain(TEXTS.map(text)).flatten().collect()
}

fn random_verbs_agree_with_a_model() {
    let seed = Seed::choose();
    let (rng, mut model) = (&mut seed.generator(), Model::new());
    let (_database, mut connection) = start(SCHEMA);
    let codec = connection.codec("t").unwrap();
    for _ in 0..rounds(400) {
        let (mut next, mut is_legal) = (model.clone(), true);
        let outcome = if rng.u8(..4) == 0 {
            let (key, name) = (key(rng), NUMBERS[rng.usize(..4)]);
            let expected = rng.bool().then(|| rng.i64(0..6));
            let found = model.get(&key).and_then(|cells| cells.get(&name));
            let holds = found == expected.map(|it| it.to_string()).as_ref();
            let put = put(rng, &key, next.entry(key.clone()).or_default());
            if !holds {
                next.clone_from(&model);
            }
            is_legal = is_unique(&next);
            let check = Check::equals(name.0, name.1, expected);
            connection.check_and_put("t", check, put).map(|held| assert_eq!(held, holds))
        } else {
            let mut batch = Vec::new();
            for _ in 0..rng.u8(1..4) {
                batch.push(mutation(rng, &mut next));
                is_legal &= is_unique(&next);
            }
            connection.batch("t", batch)
        };
        let state = outcome.as_ref().err().map(|error| error.sqlstate());
        assert_eq!(state, (!is_legal).then_some("23505"));
        if is_legal {
            model = next;
        }

        let (from, limit, is_reverse) = (key(rng), rng.usize(1..14), rng.bool());
        let row = connection.get("t", Get::new(&from)).unwrap();
        let cells = row.map(|row| read(&codec, &row)).unwrap_or_default();
        assert_eq!(cells, model.get(&from).cloned().unwrap_or_default());

        let rows = model.range(from.clone()..).filter(|(_, cells)| !cells.is_empty());
        let mut expected: Vec<_> = rows.map(|row| (row.0.clone().into(), row.1.clone())).collect();
        let mut scan = Scan::new().keys_from(from).limit(limit as u64);
        if is_reverse {
            expected.reverse();
            scan = scan.reverse();
        }
        expected.truncate(limit);
        let rows = connection.scan("t", scan).unwrap().map(Result::unwrap);
        let rows: Vec<_> = rows.map(|row| (row.key().to_vec(), read(&codec, &row))).collect();
        assert_eq!(rows, expected);
    }
    assert_eq!(
        lines(&mut connection, "SELECT k FROM t ORDER BY k"),
        Vec::from_iter(model.into_keys())
    );
    let reports = lines(&mut connection, "CHECK TABLE t");
    assert!(reports.len() == 3 && reports.iter().all(|it| it.ends_with("|0|0|0")), "{reports:?}");
}
