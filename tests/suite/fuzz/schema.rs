//! A random table and its indexes, each as bennu's statement and as plain PostgreSQL's.

use fastrand::Rng;

use super::condition::{Condition, Term};
use super::values::{KINDS, Kind};

/// No row lives long enough to expire.
const OPTIONS: [&str; 5] =
    ["VERSIONS=1", "VERSIONS=1", "TTL=86400", "VERSIONS=3", "TTL=86400, HISTORY='1 hour'"];

pub struct Schema {
    /// After `id`, which is unique and never changes.
    pub columns: Vec<Term>,
    /// The positions of the columns that precede `id` in the primary key, if there is one.
    pub key: Option<Vec<usize>>,
    /// The columns, `id`, and the expressions that have an index.
    pub terms: Vec<Term>,
    /// The terms of the primary key and of each index.
    pub keys: Vec<Vec<Term>>,
    /// Those of the partial indexes.
    pub predicates: Vec<Condition>,
    pub indexes: usize,
    pub has_partial_unique_index: bool,
}

/// What bennu runs, and what gives the same rows anywhere, if anything has to.
pub type Statements = (String, Option<String>);

impl Schema {
    pub fn random(rng: &mut Rng) -> Self {
        let column = |number| Term { sql: format!("c{number}"), kind: rng.choice(KINDS).unwrap() };
        let columns: Vec<Term> = (0..4).map(column).collect();
        let key: Option<Vec<usize>> = (rng.u8(..5) > 0).then(|| (0..rng.usize(..3)).collect());
        let id = Term { sql: "id".to_owned(), kind: Kind::named("int4") };
        let keyed = key.iter().flatten().map(|&column| &columns[column]);
        Self {
            keys: vec![keyed.chain([&id]).cloned().collect()],
            terms: [&columns[..], &[id]].concat(),
            columns,
            key,
            predicates: Vec::new(),
            indexes: 0,
            has_partial_unique_index: false,
        }
    }

    pub fn is_nullable(&self, column: usize) -> bool {
        self.key.as_ref().is_none_or(|key| !key.contains(&column))
    }

    pub fn literal(&self, rng: &mut Rng, column: usize) -> String {
        if self.is_nullable(column) && rng.u8(..6) == 0 {
            return "NULL".to_owned();
        }
        format!("'{}'", self.columns[column].kind.value(rng))
    }

    pub fn key_names(&self) -> Vec<&str> {
        let columns = self.key.iter().flatten().map(|&column| self.columns[column].sql.as_str());
        columns.chain(["id"]).collect()
    }

    pub fn create_table(&self, rng: &mut Rng) -> Statements {
        let (mut ours, mut plain) = (String::new(), String::new());
        for (place, Term { sql, kind }) in self.columns.iter().enumerate() {
            let family = rng.choice(["", "f.", "g."]).filter(|_| self.is_nullable(place));
            ours += &format!(", {}{sql} {}", family.unwrap_or_default(), kind.name);
            plain += &format!(", {sql} {}", kind.name);
        }
        let table = |columns: &str, key: &[&str]| {
            let key = self.key.as_ref().map(|_| format!(", PRIMARY KEY ({})", key.join(", ")));
            let hash = "hash int4 GENERATED ALWAYS AS (id % 7) STORED";
            format!("CREATE TABLE t (id int4 NOT NULL{columns}, {hash}{})", key.unwrap_or_default())
        };
        // `id` decides `hash`, so the key is as unique with it as without.
        let (names, is_hashed) = (self.key_names(), rng.u8(..4) == 0);
        let ordered = is_hashed.then_some(&"hash").into_iter().chain(&names);
        let ordered: Vec<_> = ordered
            .map(|name| format!("{name}{}", if rng.bool() { " DESC" } else { "" }))
            .collect();
        let options = rng.choice(OPTIONS).unwrap();
        let regions = match (rng.u8(..3), self.key.as_deref()) {
            (0, _) => format!(", SALT_BUCKETS = {}", rng.u8(1..7)),
            (1, Some(_)) if is_hashed => " SPLIT ON (2, 5)".to_owned(),
            (1, Some([])) => " SPLIT ON (2, 20, 300)".to_owned(),
            (1, Some([first, ..])) => {
                format!(" SPLIT ON ({}, {})", self.literal(rng, *first), self.literal(rng, *first))
            }
            _ => String::new(),
        };
        let ours = table(&ours, &ordered.iter().map(String::as_str).collect::<Vec<_>>());
        (format!("{ours} {options}{regions}"), Some(table(&plain, &names)))
    }

    pub fn create_index(&mut self, rng: &mut Rng, may_be_online: bool) -> Statements {
        let mut places: Vec<usize> = (0..self.columns.len()).collect();
        rng.shuffle(&mut places);
        let (keyed, others) = places.split_at(rng.usize(1..4));
        let mut key = Vec::new();
        for mut term in keyed.iter().map(|&place| self.columns[place].clone()) {
            if let Some((expression, ty)) = term.kind.expression.filter(|_| rng.u8(..4) == 0) {
                term = Term { sql: expression.replace('@', &term.sql), kind: Kind::named(ty) };
                self.terms.push(term.clone());
            }
            key.push(term);
        }
        let orders = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"];
        let parts: Vec<_> =
            key.iter().map(|term| term.sql.clone() + rng.choice(orders).unwrap()).collect();
        self.keys.push(key);
        let mut definition = format!("i{} ON t ({})", self.indexes, parts.join(", "));
        self.indexes += 1;
        let included: Vec<_> =
            others.iter().filter(|_| rng.bool()).map(|&place| &*self.columns[place].sql).collect();
        if !included.is_empty() {
            definition += &format!(" INCLUDE ({})", included.join(", "));
        }
        if rng.u8(..4) == 0 {
            // Comparing instants of different types depends on the time zone, which no index may.
            let is_plain =
                |term: &&Term| !["date", "timestamp", "timestamptz"].contains(&term.kind.name);
            let plain: Vec<_> = self.terms.iter().filter(is_plain).cloned().collect();
            let predicate = Condition::random(rng, &plain, 1);
            definition += &format!(" WHERE {}", predicate.with_literals());
            self.predicates.push(predicate);
        }
        let online = if may_be_online && rng.bool() { "CONCURRENTLY " } else { "" };
        match rng.u8(..10) {
            0 => {
                self.has_partial_unique_index |= definition.contains(" WHERE ");
                let statement = format!("CREATE UNIQUE INDEX {definition}");
                (statement.clone(), Some(statement))
            }
            1..=3 => (format!("CREATE LOCAL INDEX {online}{definition}"), None),
            4 if !definition.contains(" WHERE ") => {
                (format!("CREATE INDEX {definition} SALT_BUCKETS = 3"), None)
            }
            _ => (format!("CREATE INDEX {online}{definition}"), None),
        }
    }
}
