//! SIGKILL under eight writers, again and again, while indexes are built and files compacted.
//!
//! Each writer owns a range of keys in two tables, and keeps a model of its rows. After a restart
//! they must equal the model as of the last acknowledged commit, or as of the one commit that was
//! under way. So nothing acknowledged is lost, and every transaction is whole or absent.
//!
//! Rows have families and a dynamic cell. The clock moves on at each kill, so that a row of the
//! table with a TTL outlives one kill after its last write, and not two.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::thread;

use fastrand::Rng;
use libtest_mimic::Trial;

use crate::chance::{Seed, rounds};
use crate::concurrency::check_table;
use crate::server::Server;
use crate::wire::{Answer, Connection};

const WRITERS: u32 = 8;
const KEYS_EACH: u32 = 100;
const TABLES: [&str; 2] = ["split", "salted"];

const EXPIRING: &str = "salted";
const SECONDS_PER_KILL: u64 = 600;

const SCHEMA: &str = "
    CREATE TABLE split (id int PRIMARY KEY, f.token bigint, amount int)
        VERSIONS = 2 SPLIT ON (150, 420, 600);
    CREATE TABLE salted (id int PRIMARY KEY, f.token bigint, g.amount int)
        TTL = 1000, SALT_BUCKETS = 4;
    CREATE UNIQUE INDEX ON split (token);
    CREATE LOCAL INDEX ON split (amount DESC) INCLUDE (token);
    CREATE INDEX ON split ((amount % 10), id) WHERE amount > 500;
    CREATE UNIQUE INDEX ON salted ((token + 1)) INCLUDE (amount);
    CREATE INDEX ON salted (amount) WITH (salt_buckets = 3);
    CREATE LOCAL INDEX ON salted (token) WHERE amount < 500";

const BUILDS: [&str; 4] = [
    "CREATE INDEX CONCURRENTLY online ON split (token, amount)",
    "CREATE UNIQUE INDEX CONCURRENTLY online ON salted (token) INCLUDE (amount)",
    "CREATE LOCAL INDEX CONCURRENTLY online ON split (token) INCLUDE (amount)",
    "CREATE INDEX online ON salted (token) INCLUDE (amount) ASYNC",
];

pub fn trials() -> Vec<Trial> {
    trials![single_statements_survive, transactions_are_whole_or_absent]
}

fn single_statements_survive() {
    kill_repeatedly(1);
}

fn transactions_are_whole_or_absent() {
    kill_repeatedly(6);
}

fn kill_repeatedly(most_statements: usize) {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let mut server = Server::start();
    server.connect().lines(SCHEMA);
    let mut writers: Vec<_> = (0..WRITERS).map(|n| Writer::new(n, random.fork())).collect();
    for _ in 0..rounds(6) {
        let commits = random.usize(1..400);
        let (acknowledge, acknowledged) = mpsc::channel();
        thread::scope(|scope| {
            for writer in &mut writers {
                let (client, acknowledge) = (server.connect(), acknowledge.clone());
                scope.spawn(move || {
                    writer.write_until_killed(client, most_statements, &acknowledge)
                });
            }
            drop(acknowledge);
            let (client, random) = (server.connect(), random.fork());
            scope.spawn(|| keep_house_until_killed(client, random));
            acknowledged.iter().take(commits).for_each(drop);
            server.stop(rustix::process::Signal::KILL);
        });
        server.advance_clock(SECONDS_PER_KILL);
        server.start_again().unwrap();

        let mut client = server.connect();
        writers.iter_mut().for_each(|writer| writer.verify(&mut client));
        for table in TABLES {
            check_table(&mut client, table);
            // A half-built index must not be read, even when it is asked for.
            let read =
                |hint| format!("SELECT /*+ {hint} */ * FROM {table} WHERE token > 0 ORDER BY id");
            let (indexed, scanned) =
                (read(format!("INDEX({table} online)")), read("NO_INDEX".into()));
            assert_eq!(client.lines(&indexed), client.lines(&scanned));
        }
    }
}

/// Whether the server lived to answer. It must not have refused.
#[track_caller]
fn is_answered(answer: &Answer, sql: &str) -> bool {
    assert!(answer.error.is_none(), "{sql}: {:?}", answer.error);
    answer.status.is_some()
}

fn keep_house_until_killed(mut client: Connection, mut random: Rng) {
    loop {
        let table = random.choice(TABLES).unwrap();
        let chores = [
            format!("SET index_build_rate = {}", random.choice([0, 2000, 20_000]).unwrap()),
            "DROP INDEX IF EXISTS online".to_owned(),
            random.choice(BUILDS).unwrap().to_owned(),
            format!("{} TABLE {table}", random.choice(["FLUSH", "COMPACT"]).unwrap()),
        ];
        if !chores.iter().all(|sql| is_answered(&client.run(sql), sql)) {
            return;
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Row {
    token: u64,
    amount: u32,
    cell: Option<u64>,
    /// Whether it has been written since the last kill.
    is_fresh: bool,
}

/// By table and key.
type Rows = BTreeMap<(&'static str, u32), Row>;

/// What is left once the clock has moved on.
fn aged(mut rows: Rows) -> Rows {
    rows.retain(|&(table, _), row| std::mem::take(&mut row.is_fresh) || table != EXPIRING);
    rows
}

struct Writer {
    keys: Range<u32>,
    random: Rng,
    last_token: u64,
    acknowledged: Rows,
    /// What the rows are if the commit that got no answer went through.
    in_doubt: Option<Rows>,
}

impl Writer {
    fn new(number: u32, random: Rng) -> Writer {
        let keys = number * KEYS_EACH..(number + 1) * KEYS_EACH;
        let last_token = u64::from(number) << 40;
        Writer { keys, random, last_token, acknowledged: Rows::new(), in_doubt: None }
    }

    fn write_until_killed(&mut self, mut client: Connection, most: usize, progress: &Sender<()>) {
        loop {
            let mut rows = self.acknowledged.clone();
            let count = self.random.usize(1..=most);
            let mut steps: Vec<_> = (0..count).map(|_| self.change(&mut rows)).collect();
            if most > 1 {
                let end = if self.random.u8(..6) > 0 { "COMMIT" } else { "ROLLBACK" };
                if end == "ROLLBACK" {
                    rows = self.acknowledged.clone();
                }
                steps.insert(0, ("BEGIN".to_owned(), String::new()));
                steps.push((end.to_owned(), String::new()));
            }
            for (index, (sql, data)) in steps.iter().enumerate() {
                if !is_answered(&client.copy(sql, [data.as_bytes()]), sql) {
                    self.in_doubt = (index + 1 == steps.len()).then_some(rows);
                    return;
                }
            }
            self.acknowledged = rows;
            progress.send(()).unwrap();
        }
    }

    /// Changes the model, and returns the statement and the COPY data that do the same.
    fn change(&mut self, rows: &mut Rows) -> (String, String) {
        let table = self.random.choice(TABLES).unwrap();
        let low = self.random.u32(self.keys.clone());
        let high = (low + self.random.u32(..8)).min(self.keys.end - 1);
        let span = format!("id BETWEEN {low} AND {high}");
        let sql = match self.random.u8(..8) {
            0 => {
                rows.retain(|&(name, id), _| name != table || !(low..=high).contains(&id));
                format!("DELETE FROM {table} WHERE {span}")
            }
            1 | 2 => {
                for (_, row) in rows.range_mut((table, low)..=(table, high)) {
                    (row.amount, row.is_fresh) = ((row.amount + 377) % 1000, true);
                }
                format!("UPDATE {table} SET amount = (amount + 377) % 1000 WHERE {span}")
            }
            3 => {
                let absent = self.keys.clone().filter(|&id| !rows.contains_key(&(table, id)));
                let absent: Vec<_> = absent.take(20).collect();
                let data = absent.into_iter().map(|id| self.put(rows, table, id) + "\n").collect();
                return (format!("COPY {table} FROM STDIN CSV"), data);
            }
            4 | 5 => {
                self.last_token += 1;
                for (_, row) in rows.range_mut((table, low)..=(table, high)) {
                    (row.cell, row.is_fresh) = (Some(self.last_token), true);
                }
                format!(
                    "UPDATE {table} (f.cell bigint) SET cell = {} WHERE {span}",
                    self.last_token
                )
            }
            _ => {
                let values: Vec<_> = (low..=high).map(|id| self.put(rows, table, id)).collect();
                format!("UPSERT INTO {table} VALUES ({})", values.join("), ("))
            }
        };
        (sql, String::new())
    }

    /// Gives a row of the model new values, and returns them with commas between.
    fn put(&mut self, rows: &mut Rows, table: &'static str, id: u32) -> String {
        self.last_token += 1;
        let amount = self.random.u32(..1000);
        let row = rows.entry((table, id)).or_default();
        *row = Row { token: self.last_token, amount, is_fresh: true, ..*row };
        format!("{id},{},{amount}", self.last_token)
    }

    fn verify(&mut self, client: &mut Connection) {
        let Range { start, end } = self.keys;
        let mut found = Rows::new();
        for table in TABLES {
            let sql =
                format!("SELECT * FROM {table} (f.cell bigint) WHERE id >= {start} AND id < {end}");
            for line in client.lines(&sql) {
                let numbers: Vec<u64> = line.split(' ').map_while(|n| n.parse().ok()).collect();
                let (token, amount, cell) =
                    (numbers[1], numbers[2] as u32, numbers.get(3).copied());
                let row = Row { token, amount, cell, is_fresh: false };
                let earlier = found.insert((table, numbers[0] as u32), row);
                assert_eq!(earlier, None, "{line} is there twice");
            }
        }
        if self.in_doubt.take().map(aged).as_ref() != Some(&found) {
            assert_eq!(found, aged(self.acknowledged.clone()));
        }
        self.acknowledged = found;
    }
}
