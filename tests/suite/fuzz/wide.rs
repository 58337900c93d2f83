//! Dynamic cells, versions, history and expiry, which PostgreSQL lacks, against a plain model.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::chance::{Seed, rounds};
use crate::concurrency::check_table;
use crate::server::Server;
use crate::wire::Connection;

const STEPS_PER_TABLE: usize = 50;
const VERSIONS: usize = 3;
/// The clock moves in ticks. A row outlives two, with minutes to spare for the test's own time.
const TICK_SECONDS: u64 = 400;
const TICKS_LIVED: u32 = 2;
const DYNAMIC: &str = "(f.d0 text, f.d1 text)";

const KEYS: [&str; 4] = [
    "PRIMARY KEY (id)) SALT_BUCKETS=3,",
    "PRIMARY KEY (id DESC)) SALT_BUCKETS=0,",
    "PRIMARY KEY (reversed, id))",
    "PRIMARY KEY (reversed, id)) SALT_BUCKETS=2,",
];
const INDEXES: [&str; 4] = [
    "INDEX ON w (a) INCLUDE (u)",
    "LOCAL INDEX ON w (a DESC)",
    "INDEX CONCURRENTLY ON w (a, u) WHERE a > '2'",
    "UNIQUE INDEX CONCURRENTLY ON w (u DESC) INCLUDE (a)",
];

/// Values with the numbers of their commits, the newest first.
type Versions<T> = Vec<(usize, T)>;

fn write<T>(versions: &mut Versions<T>, commit: usize, value: T) {
    versions.retain(|version| version.0 != commit);
    versions.insert(0, (commit, value));
    versions.truncate(VERSIONS);
}

#[derive(Clone, Default)]
struct Row {
    /// Of `a` and `u`.
    declared: Versions<[Option<u8>; 2]>,
    dynamic: [Versions<u8>; 2],
    /// In ticks.
    age: u32,
}

impl Row {
    fn newest(&self) -> [Option<u8>; 2] {
        self.declared.first().map_or([None; 2], |version| version.1)
    }
}

type Rows = BTreeMap<u8, Row>;

fn shown(value: Option<u8>) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}

fn literal(value: Option<u8>) -> String {
    value.map_or("NULL".to_owned(), |value| format!("'{value}'"))
}

fn lines<'a>(rows: impl IntoIterator<Item = (&'a u8, &'a Row)>) -> Vec<String> {
    let line = |(id, row): (&u8, &Row)| {
        let dynamic = row.dynamic.iter().map(|cell| cell.first().map(|version| version.1));
        let values: Vec<_> = row.newest().into_iter().chain(dynamic).map(shown).collect();
        format!("{id} {}", values.join(" "))
    };
    rows.into_iter().map(line).collect()
}

pub fn wide_tables_agree_with_a_model() {
    let seed = Seed::choose();
    let mut rng = seed.generator();
    let server = Server::start();
    for _ in 0..rounds(4) {
        Run {
            client: server.connect(),
            server: &server,
            rng: &mut rng,
            rows: Rows::new(),
            past: Vec::new(),
            has_expired: false,
            history: Vec::new(),
        }
        .run();
    }
}

struct Run<'a> {
    server: &'a Server,
    client: Connection,
    rng: &'a mut Rng,
    rows: Rows,
    /// Times, with the rows of then.
    past: Vec<(String, Rows)>,
    /// AS OF does not go by the test clock, so no time is noted once that has taken a row.
    has_expired: bool,
    history: Vec<String>,
}

impl Run<'_> {
    fn run(&mut self) {
        let (key, has_ttl) = (self.rng.choice(KEYS).unwrap(), self.rng.u8(..4) > 0);
        let ttl = if has_ttl { ", TTL=1000" } else { "" };
        self.send(&format!(
            "CREATE TABLE w (id text, f.a text, g.u text UNIQUE,
                 reversed text GENERATED ALWAYS AS (reverse(id)) STORED,
                 {key} VERSIONS={VERSIONS}, HISTORY='1 hour'{ttl}"
        ));
        for commit in 0..STEPS_PER_TABLE {
            match self.rng.u8(..16) {
                0..=2 => self.tick(has_ttl),
                3 => self.send("COMPACT TABLE w"),
                4 => self.send("FLUSH TABLE w"),
                5 => {
                    let index = self.rng.choice(INDEXES).unwrap();
                    self.send(&format!("CREATE {index}"));
                }
                _ => self.transaction(commit),
            }
            if !self.has_expired {
                let now = self.client.lines("SELECT clock_timestamp()").remove(0);
                self.past.push((now, self.rows.clone()));
            }
            self.compare();
        }
        check_table(&mut self.client, "w");
        self.send("DROP TABLE w");
    }

    fn tick(&mut self, has_ttl: bool) {
        self.server.advance_clock(TICK_SECONDS);
        self.history.push(format!("-- advance {TICK_SECONDS}s"));
        self.rows.values_mut().for_each(|row| row.age += u32::from(has_ttl));
        self.has_expired |= self.rows.values().any(|row| row.age > TICKS_LIVED);
        self.rows.retain(|_, row| row.age <= TICKS_LIVED);
    }

    fn transaction(&mut self, commit: usize) {
        let level = self.rng.choice(["READ COMMITTED", "REPEATABLE READ"]).unwrap();
        self.send(&format!("BEGIN ISOLATION LEVEL {level}"));
        for _ in 0..self.rng.usize(1..6) {
            self.send("SAVEPOINT s");
            let before = self.rows.clone();
            let (sql, data, is_key_taken) = self.change(commit);
            let mut unique: Vec<_> = self.rows.values().filter_map(|row| row.newest()[1]).collect();
            unique.sort_unstable();
            let fails = is_key_taken || unique.windows(2).any(|pair| pair[0] == pair[1]);
            let answer = self.client.copy(&sql, [data.as_bytes()]);
            self.history.push(format!("{sql} {data}"));
            let state = if fails { "23505" } else { "00000" };
            assert!(answer.state() == state, "{}\n-- got {answer:?}", self.history.join(";\n"));
            if fails || self.rng.u8(..8) == 0 {
                self.send("ROLLBACK TO s");
                self.rows = before;
            }
        }
        self.send("COMMIT");
    }

    /// Changes the model. Returns the statement, its COPY data, and whether its key is taken.
    fn change(&mut self, commit: usize) -> (String, String, bool) {
        let (id, other) = (self.rng.u8(10..20), self.rng.u8(10..20));
        let [a, u, cell] =
            [5, 12, 99].map(|end| (self.rng.u8(..6) > 0).then(|| self.rng.u8(..end)));
        let (values, place) =
            (format!("'{id}', {}, {}", literal(a), literal(u)), self.rng.usize(..2));
        let (rows, exists) = (self.rows.clone(), self.rows.contains_key(&id));
        let mut put = |declared: Option<[Option<u8>; 2]>, cell: Option<Option<u8>>| {
            let row = self.rows.entry(id).or_default();
            if declared.is_some() || !exists {
                write(&mut row.declared, commit, declared.unwrap_or_default());
            }
            match cell {
                Some(Some(value)) => write(&mut row.dynamic[place], commit, value),
                Some(None) => row.dynamic[place].clear(),
                None => {}
            }
            row.age = 0;
        };
        let sql = match self.rng.u8(..9) {
            0 | 1 => {
                put(Some([a, u]), Some(cell));
                let cell = literal(cell);
                format!("UPSERT INTO w (id, a, u, f.d{place} text) VALUES ({values}, {cell})")
            }
            2 | 3 => {
                put(None, Some(cell));
                format!("UPSERT INTO w (id, f.d{place} text) VALUES ('{id}', {})", literal(cell))
            }
            4 => {
                put(Some([a, u]), None);
                let data = format!("{id},{},{}\n", shown(a), shown(u));
                return ("COPY w (id, a, u) FROM STDIN CSV NULL 'NULL'".to_owned(), data, exists);
            }
            5 => {
                if !exists && (u.is_none() || rows.values().all(|row| row.newest()[1] != u)) {
                    put(Some([a, u]), None);
                }
                format!("INSERT INTO w (id, a, u) VALUES ({values}) ON CONFLICT DO NOTHING")
            }
            6 => {
                if let Some(row) = rows.get(&id) {
                    put(Some([a, row.newest()[1]]), None);
                }
                format!("UPDATE w SET a = {} WHERE id = '{id}'", literal(a))
            }
            7 if id != other => {
                if let Some(mut row) = self.rows.remove(&id) {
                    (row.declared, row.age) = (vec![(commit, row.newest())], 0);
                    for versions in &mut row.dynamic {
                        *versions = versions.iter().take(1).map(|it| (commit, it.1)).collect();
                    }
                    self.rows.insert(other, row);
                }
                let sql = format!("UPDATE w SET id = '{other}' WHERE id = '{id}'");
                return (sql, String::new(), exists && rows.contains_key(&other));
            }
            _ => {
                self.rows.remove(&id);
                format!("DELETE FROM w WHERE id = '{id}'")
            }
        };
        (sql, String::new(), false)
    }

    fn compare(&mut self) {
        let select = format!("SELECT id, a, u, d0, d1 FROM w {DYNAMIC}");
        self.require(&format!("{select} ORDER BY id"), lines(&self.rows));
        let (place, value) = (self.rng.usize(..2), self.rng.u8(..5));
        let wanted = lines(self.rows.iter().filter(|(_, row)| row.newest()[place] == Some(value)));
        let column = ["a", "u"][place];
        self.require(&format!("{select} WHERE {column} = '{value}' ORDER BY id"), wanted);

        let (time, rows) = self.rng.choice(&self.past).unwrap();
        let (low, high) = (self.rng.u8(10..15), self.rng.u8(15..20));
        let (condition, mut wanted) = match self.rng.u8(..3) {
            0 => (format!("id > '{low}' AND id <= '{high}'"), lines(rows.range(low + 1..=high))),
            1 => {
                let found = [low, high].map(|id| rows.get_key_value(&id));
                (format!("id IN ('{low}', '{high}')"), lines(found.into_iter().flatten()))
            }
            _ => ("true".to_owned(), lines(rows)),
        };
        let order = self.rng.choice(["id", "id DESC"]).unwrap();
        if order != "id" {
            wanted.reverse();
        }
        let past = format!("{select} FOR SYSTEM_TIME AS OF '{time}'");
        self.require(&format!("{past} WHERE {condition} ORDER BY {order}"), wanted);

        let mut wanted = Vec::new();
        for (id, row) in &self.rows {
            let declared = |at: usize| row.declared.iter().filter_map(|it| it.1[at]).collect();
            let dynamic = |at: usize| row.dynamic[at].iter().map(|it| it.1).collect();
            let columns: [Vec<u8>; 4] = [declared(0), dynamic(0), dynamic(1), declared(1)];
            for (name, values) in ["a", "d0", "d1", "u"].into_iter().zip(columns) {
                wanted.extend(values.iter().map(|value| format!("{id} {name} {value}")));
            }
        }
        let cells = r"SELECT right(replace(encode(row_key, 'escape'), '\000', ''), 2), qualifier,
                encode(value, 'escape')
            FROM cells('w', versions => 9) WHERE family <> '0' ORDER BY 1, 2, version DESC";
        self.require(cells, wanted);
    }

    fn send(&mut self, sql: &str) {
        self.history.push(sql.to_owned());
        self.require(sql, Vec::new());
    }

    fn require(&mut self, sql: &str, wanted: Vec<String>) {
        let got = self.client.run(sql);
        assert!(
            got.error.is_none() && got.lines() == wanted,
            "{};\n{sql};\n-- got {:?} {:?}\n-- not {wanted:?}",
            self.history.join(";\n"),
            got.lines(),
            got.error,
        );
    }
}
