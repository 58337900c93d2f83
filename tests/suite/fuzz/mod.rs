//! The differential fuzzer: whatever its keys, indexes, families and options, a table answers as a
//! plain one does.
//!
//! The same writes go to bennu and to a reference that has no index beyond its constraints. That is
//! PostgreSQL if `POSTGRES` is set, and otherwise a second bennu, given each condition in a form
//! that it can only evaluate row by row.

mod condition;
mod schema;
mod values;
mod wide;

use fastrand::Rng;
use libtest_mimic::Trial;

use self::condition::Condition;
use self::schema::{Schema, Statements};
use self::wide::wide_tables_agree_with_a_model;
use crate::chance::{Seed, rounds};
use crate::server::{Database, Server};
use crate::wire::{Answer, Connection};

const STEPS_PER_TABLE: usize = 40;
const SETTINGS: [&str; 5] = [
    "enable_seqscan",
    "enable_indexscan",
    "enable_indexonlyscan",
    "enable_bitmapscan",
    "short_route",
];
const ZONES: [&str; 3] = ["UTC", "Asia/Kolkata", "America/New_York"];
const WITHOUT_MIN: [&str; 3] = ["bool", "uuid", "\"char\""];
/// Stands for the condition in a statement.
const WHERE: &str = "{where}";

pub fn trials() -> Vec<Trial> {
    trials![indexes_never_change_an_answer]
}

pub fn particular_trials() -> Vec<Trial> {
    trials![wide_tables_agree_with_a_model]
}

fn indexes_never_change_an_answer() {
    let seed = Seed::choose();
    let mut rng = seed.generator();
    let (server, reference) = (Server::start(), Database::fresh());
    let (mut subject, mut reference) = (server.connect(), reference.connect());
    for _ in 0..rounds(25) {
        let schema = Schema::random(&mut rng);
        let (subject, reference, rng) = (&mut subject, &mut reference, &mut rng);
        Run {
            subject,
            reference,
            rng,
            schema,
            last_id: 0,
            in_transaction: false,
            history: Vec::new(),
        }
        .run();
    }
}

struct Run<'a> {
    subject: &'a mut Connection,
    reference: &'a mut Connection,
    rng: &'a mut Rng,
    schema: Schema,
    last_id: usize,
    in_transaction: bool,
    /// What bennu has been sent for this table, apart from queries.
    history: Vec<String>,
}

impl Run<'_> {
    fn run(&mut self) {
        let zone = self.rng.choice(ZONES).unwrap();
        self.both(&format!("SET TIME ZONE '{zone}'"));
        let table = self.schema.create_table(self.rng);
        self.change(table);
        for _ in 0..self.rng.usize(1..4) {
            self.add_index();
        }
        let rows = self.rng.choice([10, 60, 60, 200, 1500]).unwrap();
        self.insert(rows);
        for _ in 0..STEPS_PER_TABLE {
            match self.rng.u8(..20) {
                0 => self.insert(5),
                1..=3 => self.update_or_delete(),
                4 => self.upsert(),
                5 => self.step_transaction(),
                6 if self.schema.indexes < 5 && !self.in_transaction => self.add_index(),
                7 => {
                    let upkeep = self.rng.choice(["FLUSH TABLE t", "COMPACT TABLE t"]).unwrap();
                    self.change((upkeep.to_owned(), None));
                }
                _ => self.query(),
            }
        }
        for line in self.subject.lines("CHECK TABLE t") {
            assert!(line.ends_with(" 0 0 0"), "{line} after\n{}", self.history.join(";\n"));
        }
        if self.in_transaction {
            self.both("COMMIT");
        }
        self.compare("SELECT * FROM t ORDER BY id");
        self.both("DROP TABLE t");
    }

    fn add_index(&mut self) {
        let index = self.schema.create_index(self.rng, !self.in_transaction);
        self.change(index);
    }

    fn insert(&mut self, rows: usize) {
        let rows: Vec<_> = (0..rows).map(|_| self.new_row()).collect();
        let on_conflict = if self.rng.u8(..3) > 0 { " ON CONFLICT DO NOTHING" } else { "" };
        self.both(&format!("INSERT INTO t VALUES {}{on_conflict}", rows.join(", ")));
    }

    fn new_row(&mut self) -> String {
        self.last_id += 1;
        let values =
            (0..self.schema.columns.len()).map(|column| self.schema.literal(self.rng, column));
        format!("({}, {})", self.last_id, values.collect::<Vec<_>>().join(", "))
    }

    fn upsert(&mut self) {
        if self.schema.key.is_none() {
            return;
        }
        let key = self.schema.key_names().join(", ");
        let (value, ty) = (self.schema.literal(self.rng, 3), self.schema.columns[3].kind.name);
        let rows = format!(
            "INTO t ({key}, c3) SELECT {key}, {value}::{ty} FROM t WHERE id = {}",
            self.rng.usize(..20)
        );
        let plain = format!("INSERT {rows} ON CONFLICT ({key}) DO UPDATE SET c3 = excluded.c3");
        self.change((format!("UPSERT {rows}"), Some(plain)));
    }

    fn update_or_delete(&mut self) {
        let column = self.rng.usize(..self.schema.columns.len());
        // If one row enters a partial unique index as another leaves it, their order decides.
        let rows = match self.schema.has_partial_unique_index {
            true => format!("id = {}", self.rng.usize(..20)),
            false => format!("id % 2 = {}", self.rng.u8(..2)),
        };
        let statement = match self.rng.u8(..4) {
            0 => format!("DELETE FROM t WHERE {WHERE} AND id % 4 = {}", self.rng.u8(..4)),
            _ => format!(
                "UPDATE t SET c{column} = {} WHERE {WHERE} AND {rows}",
                self.schema.literal(self.rng, column),
            ),
        };
        let condition = self.condition().with_literals();
        self.change((
            statement.replace(WHERE, &condition),
            Some(statement.replace(WHERE, &opaque(&condition))),
        ));
    }

    fn step_transaction(&mut self) {
        let steps: &[&str] = match self.in_transaction {
            false => &["BEGIN; SAVEPOINT s", "BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s"],
            true => &["COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s"],
        };
        let step = self.rng.choice(steps).unwrap();
        self.both(step);
    }

    fn condition(&mut self) -> Condition {
        // Terms drawn freely seldom narrow several columns of one key, where spans are hardest.
        let condition = match self.rng.choice(&self.schema.keys).filter(|_| self.rng.bool()) {
            Some(key) => key.chunks(1).fold(Condition::random(self.rng, key, 0), |all, term| {
                let depth = self.rng.u32(..3).saturating_sub(1);
                let test = Condition::random(self.rng, term, depth);
                if self.rng.u8(..3) > 0 { all.and(&test) } else { all }
            }),
            None => Condition::random(self.rng, &self.schema.terms, 2),
        };
        match self.rng.choice(&self.schema.predicates).filter(|_| self.rng.bool()) {
            Some(predicate) => condition.and(predicate),
            None => condition,
        }
    }

    fn query(&mut self) {
        let term = self.rng.choice(&self.schema.terms).unwrap().clone();
        let (name, column) =
            (&term.sql, self.rng.choice(&self.schema.columns).unwrap().sql.clone());
        let direction = self.rng.choice(["", " DESC", " NULLS FIRST", " DESC NULLS LAST"]).unwrap();
        let tie =
            self.schema.key_names().join(if direction.contains("DESC") { " DESC, " } else { ", " })
                + direction;
        let limit = self.rng.choice(["", " LIMIT 1", " LIMIT 7 OFFSET 2"]).unwrap();
        let few = "(SELECT * FROM t WHERE id % 50 = 3 AND id < 200)";
        let query = match self.rng.u8(..10) {
            0 => format!("SELECT * FROM t WHERE {WHERE} ORDER BY id + 0"),
            1 | 2 => format!("SELECT id, {column} FROM t WHERE {WHERE} ORDER BY id + 0"),
            3 if term.kind.is_lossless && !WITHOUT_MIN.contains(&term.kind.name) => {
                format!("SELECT min({name}), max({name}) FROM t WHERE {WHERE}")
            }
            4 => format!(
                "SELECT a.id, count(b.id) FROM {few} a LEFT JOIN (SELECT * FROM t WHERE {WHERE}) b USING ({column}) GROUP BY 1 ORDER BY 1"
            ),
            5 => format!(
                "SELECT count(*) FROM t WHERE {column} IN (SELECT {column} FROM {few} a) AND {WHERE}"
            ),
            6 => format!(
                "SELECT id FROM {few} a WHERE NOT EXISTS (SELECT FROM t WHERE t.{column} > a.{column} AND {WHERE}) ORDER BY 1"
            ),
            7 => format!("SELECT id FROM t WHERE {WHERE} ORDER BY {tie}{limit}"),
            _ => format!(
                "SELECT id, {column} FROM t WHERE {WHERE} ORDER BY {name}{direction}, {tie}{limit}"
            ),
        };
        let condition = self.condition();
        let wanted = self.reference.run(&query.replace(WHERE, &opaque(&condition.with_literals())));

        let switch = |setting| format!("SET {setting} = {}", self.rng.u8(..4) > 0);
        let settings = SETTINGS.map(switch).join("; ");
        self.subject.lines(&settings);
        let hint = self
            .rng
            .choice(["", "", "", "", "/*+ SKIP_SCAN */", "/*+ RANGE_SCAN */", "/*+ INDEX(t i0) */"])
            .unwrap();
        let query = query.replacen("SELECT", &format!("SELECT {hint}"), 1);
        let literal = query.replace(WHERE, &condition.with_literals());
        let got = self.subject.run(&literal);
        self.require_same(&format!("{settings};\n{literal}"), &got, &wanted);
        if wanted.error.is_none() {
            let (text, values) = condition.with_parameters();
            let prepared = query.replace(WHERE, &text);
            let got = self
                .subject
                .parse("", &prepared, &[])
                .bind_formats("", "", &[], &values, &[])
                .execute("", 0)
                .sync();
            self.require_same(
                &format!("{settings};\n{prepared}\n-- with the values of {literal}"),
                &got,
                &wanted,
            );
        }
        self.recover(&wanted);
    }

    fn compare(&mut self, sql: &str) {
        let (got, wanted) = (self.subject.run(sql), self.reference.run(sql));
        self.require_same(sql, &got, &wanted);
    }

    fn both(&mut self, sql: &str) {
        self.change((sql.to_owned(), Some(sql.to_owned())));
    }

    fn change(&mut self, (ours, plain): Statements) {
        let got = self.subject.run(&ours);
        match plain {
            Some(plain) => {
                let wanted = self.reference.run(&plain);
                self.require_same(&ours, &got, &wanted);
            }
            None => {
                assert!(got.error.is_none(), "{ours}: {got:?} after\n{}", self.history.join(";\n"))
            }
        }
        self.history.push(ours);
        self.recover(&got);
    }

    fn recover(&mut self, answer: &Answer) {
        self.in_transaction = answer.status != Some('I');
        if answer.status == Some('E') {
            self.both("ROLLBACK TO s");
        }
    }

    fn require_same(&self, sql: &str, got: &Answer, wanted: &Answer) {
        let seen =
            |answer: &Answer| (answer.state().to_owned(), answer.tags.clone(), answer.lines());
        let is_expected = ["00000", "23505"].contains(&wanted.state());
        assert!(
            seen(got) == seen(wanted) && is_expected,
            "{};\n{sql};\n-- got {:?} {:?}\n-- not {:?} {:?}",
            self.history.join(";\n"),
            seen(got),
            got.error,
            seen(wanted),
            wanted.error,
        );
    }
}

/// The same condition, out of the planner's sight.
fn opaque(condition: &str) -> String {
    format!("CASE WHEN {condition} THEN true END")
}
