//! With any one byte of a stopped store flipped, bennu refuses to start, gives an error that names
//! the file, or answers rightly.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::chance::{Seed, rounds};
use crate::server::Server;

const SETUP: &str = "
    CREATE TABLE t (id int PRIMARY KEY, kind int, name text);
    CREATE INDEX by_kind ON t (kind) INCLUDE (name);
    CREATE LOCAL INDEX by_name ON t (name);
    INSERT INTO t SELECT n, n % 7, 'name ' || n * 7919 FROM generate_series(1, 1500) n";

/// Between them they read every file, before and after a compaction.
const STATEMENTS: [&str; 7] = [
    "SELECT * FROM t ORDER BY id",
    "SELECT name FROM t WHERE kind = 3 ORDER BY id",
    "SELECT kind FROM t WHERE name = 'name 7919'",
    "CHECK TABLE t",
    "COMPACT TABLE t",
    "SELECT * FROM t ORDER BY id",
    "CHECK TABLE t",
];

pub fn trials() -> Vec<Trial> {
    trials![a_flipped_byte_is_named_or_harmless]
}

fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => vec![(path.clone(), fs::read(path).unwrap())],
    };
    let mut files: Vec<_> = paths.flat_map(read).collect();
    files.sort();
    files
}

fn restore(folder: &Path, files: &[(PathBuf, Vec<u8>)]) {
    fs::remove_dir_all(folder).unwrap();
    for (path, bytes) in files {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn a_flipped_byte_is_named_or_harmless() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let mut server = Server::start();
    for sql in [SETUP, "FLUSH TABLE t", "UPDATE t SET kind = 3 WHERE id % 50 = 0"] {
        server.connect().lines(sql);
    }
    server.stop(Signal::TERM);
    let sound = files(&server.data());
    server.start_again().unwrap();
    let answers = STATEMENTS.map(|sql| server.connect().lines(sql));
    server.stop(Signal::KILL);

    let mut noticed = 0;
    let victims = sound.iter().filter(|(_, bytes)| !bytes.is_empty());
    for (path, bytes) in (0..rounds(2)).flat_map(|_| victims.clone()) {
        let (mut damaged, at) = (bytes.clone(), random.usize(..bytes.len()));
        damaged[at] ^= random.u8(1..);
        restore(&server.data(), &sound);
        fs::write(path, damaged).unwrap();

        let complaints = complaints(&mut server, &answers);
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            complaints.iter().all(|text| text.contains(name)),
            "{name} at {at}: {complaints:?}"
        );
        noticed += complaints.len();
    }
    assert!(noticed > 0);
}

/// Starts the server, checks each answer that it gives, and returns its errors.
fn complaints(server: &mut Server, answers: &[Vec<String>]) -> Vec<String> {
    if let Err(refusal) = server.start_again() {
        assert!(refusal.starts_with("exit status: 1"), "{refusal}");
        return vec![refusal];
    }
    let mut client = server.connect();
    let mut complaints = Vec::new();
    for (sql, expected) in STATEMENTS.iter().zip(answers) {
        let answer = client.run(sql);
        assert_eq!(answer.status, Some('I'), "{sql}: {:?}", answer.error);
        match &answer.error {
            Some(error) => complaints.push(error.field('M').to_owned()),
            None => assert!(answer.lines() == *expected, "{sql} gave another answer"),
        }
    }
    server.stop(Signal::KILL);
    complaints
}
